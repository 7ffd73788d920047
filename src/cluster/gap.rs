//! The gap statistic (Tibshirani, Walther and Hastie 2001): how much tighter K clusters of the data
//! are than K clusters of points with no structure.

use faer::{ColRef, Mat};
use ndarray::{Array2, ArrayView2, Axis};
use rand::RngExt;
use rayon::prelude::*;
use serde::Serialize;

use super::{Points, subsample};
use crate::error::ensure;
use crate::stats::basis::{dot, principal_axes};
use crate::{Progress, Result, random};

/// A larger table is represented by this many random rows.
pub(super) const MAX_ROWS: usize = 2000;
/// Longer rows are clustered on this many principal axes. K centres span only K - 1.
pub(super) const MAX_AXES: usize = 100;
pub(super) const MAX_CLUSTERS: usize = 15;
const NULL_SETS: usize = 10;
const STARTS: usize = 10;
/// Uniform points have no poor local optima, so they need fewer starts.
const NULL_STARTS: usize = 2;

/// The gap statistic for each number of clusters, and the number that it suggests.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Gap {
    /// For K = 1, 2, ...
    pub curve: Vec<GapPoint>,
    /// The suggested K. It is 1 if the data show no clusters.
    pub chosen: usize,
}

/// The gap statistic at one number of clusters.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct GapPoint {
    /// K.
    pub clusters: usize,
    /// The null sets' mean log within-cluster sum of squares, less the data's.
    pub gap: f64,
    /// The standard deviation of a null set's log sum, times sqrt(1 + 1 / sets).
    pub error: f64,
}

/// The gap statistic of k-means on the rows of `values`, for K up to 15, from at most 2,000 rows.
///
/// # Errors
/// If there are fewer than three rows, a value is missing, or all rows are equal.
pub fn gap(values: ArrayView2<f64>, seed: u64, progress: &dyn Progress) -> Result<Gap> {
    gap_of(&Sample::new(values, seed, progress)?, seed, progress)
}

pub(super) fn gap_of(sample: &Sample, seed: u64, progress: &dyn Progress) -> Result<Gap> {
    let rows = sample.rows.len();
    // With only a few rows to a cluster, the sums say more about chance than about structure.
    let most = (rows / 3).clamp(2, MAX_CLUSTERS);
    let log_sums = |values: &Array2<f64>, left_out: f64, starts| {
        let points = Points::new(values.view())?;
        let log_sum =
            |k| Ok((points.kmeans(k, starts, seed)?.within + left_out).max(f64::MIN_POSITIVE).ln());
        let sums = (1..=most).into_par_iter().map(log_sum).collect::<Result<Vec<_>>>();
        progress.advance(1);
        sums
    };
    let observed = log_sums(&sample.points, sample.left_out, STARTS)?;

    // k-means does not notice a rotation, so the null sets stay on the principal axes.
    let (ranges, minor) = sample.ranges.split_at(sample.ranges.len().min(MAX_AXES));
    let left_out = dot(minor, minor) / 12.0 * rows as f64;
    let null = |set| {
        let mut rng = random::stream(seed, "gap", &[set]);
        let draw = |(_, axis): (usize, usize)| ranges[axis] * rng.random::<f64>();
        log_sums(&Array2::from_shape_fn((rows, ranges.len()), draw), left_out, NULL_STARTS)
    };
    let nulls = (0..NULL_SETS as u64).into_par_iter().map(null).collect::<Result<Vec<_>>>()?;

    let point = |index: usize| {
        let logs = ndarray::Array1::from_iter(nulls.iter().map(|null| null[index]));
        let (mean, sets) = (logs.sum() / NULL_SETS as f64, NULL_SETS as f64);
        let error = logs.std(1.0) * (1.0 + 1.0 / sets).sqrt();
        GapPoint { clusters: index + 1, gap: mean - observed[index], error }
    };
    let curve: Vec<_> = (0..most).map(point).collect();
    Ok(Gap { chosen: choose(&curve), curve })
}

/// The least K whose gap is within one error of the gaps of the next few. Tibshirani's rule looks
/// only one ahead, and stops at K = 1 or 2 whenever a single split of many clusters gains little.
fn choose(curve: &[GapPoint]) -> usize {
    const AHEAD: usize = 3;
    let is_enough = |&index: &usize| {
        let mut next = curve[index + 1..].iter().take(AHEAD);
        next.all(|next| curve[index].gap >= next.gap - next.error)
    };
    (0..curve.len()).find(is_enough).map_or(1, |index| index + 1)
}

/// The rows that stand for a table while its number of clusters is chosen.
pub(super) struct Sample {
    pub rows: Vec<usize>,
    /// Their values or, if they are long, their scores on the leading principal axes.
    pub points: Array2<f64>,
    /// The sum of squares on the other axes, which a few clusters hardly lower.
    left_out: f64,
    /// The extent along each principal axis.
    ranges: Vec<f64>,
}

impl Sample {
    pub fn new(values: ArrayView2<f64>, seed: u64, progress: &dyn Progress) -> Result<Self> {
        ensure!(values.nrows() >= 3, "choosing the number of clusters needs at least 3 features");
        progress.stage("choosing the number of clusters", 1 + NULL_SETS as u64);
        let rows = subsample(values.nrows(), MAX_ROWS, seed);
        let mut points = values.select(Axis(0), &rows);
        let scores = principal_scores(&points)?;
        let range =
            |axis: ColRef<f64>| axis.max().unwrap_or_default() - axis.min().unwrap_or_default();
        let ranges: Vec<f64> = scores.col_iter().map(range).collect();
        ensure!(ranges[0] > 0.0, "all features have the same values, so there are no clusters");
        let (leading, others) = scores.split_at_col(scores.ncols().min(MAX_AXES));
        if points.ncols() > MAX_AXES {
            points = Array2::from_shape_fn(leading.shape(), |cell| leading[cell]);
        }
        Ok(Self { rows, points, left_out: others.squared_norm_l2(), ranges })
    }
}

/// The points on their principal axes, strongest first, from the smaller Gram matrix.
fn principal_scores(values: &Array2<f64>) -> Result<Mat<f64>> {
    let ((n, dimensions), mean) = (values.dim(), values.sum_axis(Axis(0)) / values.nrows() as f64);
    let centred = Mat::from_fn(n, dimensions, |i, j| values[[i, j]] - mean[j]);
    let tall = if dimensions <= n { centred.as_ref() } else { centred.transpose() };
    let (squares, vectors) = principal_axes(tall)?;
    Ok(match dimensions <= n {
        true => &centred * vectors,
        false => Mat::from_fn(n, n, |i, j| vectors[(i, j)] * squares[j].max(0.0).sqrt()),
    })
}

#[cfg(test)]
mod tests {
    use rand_distr::StandardNormal;

    use super::*;

    fn blobs(clusters: usize, shape: (usize, usize), seed: u64) -> Array2<f64> {
        let mut rng = random::stream(seed, "blobs", &[]);
        let mut normal = || rng.sample::<f64, _>(StandardNormal);
        let centres = Array2::from_shape_simple_fn((clusters, shape.1), &mut normal);
        Array2::from_shape_fn(shape, |(row, axis)| centres[[row % clusters, axis]] + 0.3 * normal())
    }

    #[test]
    fn the_planted_number_is_chosen() {
        for clusters in 1..=12 {
            let values = blobs(clusters, (300, 16), clusters as u64);
            assert_eq!(gap(values.view(), 0, &()).unwrap().chosen, clusters);
        }
    }

    #[test]
    fn long_rows_are_judged_on_their_leading_axes() {
        for (clusters, shape) in [(1, (300, 200)), (7, (300, 200)), (4, (150, 400)), (3, (60, 400))]
        {
            let values = blobs(clusters, shape, 0);
            let sample = Sample::new(values.view(), 0, &()).unwrap();
            let squares = |x: &Array2<f64>| x.var_axis(Axis(0), 0.0).sum() * shape.0 as f64;
            let kept = (squares(&sample.points) + sample.left_out) / squares(&values);
            assert!(sample.points.ncols() <= MAX_AXES && (kept - 1.0).abs() < 1e-9);
            assert_eq!(gap_of(&sample, 0, &()).unwrap().chosen, clusters);
        }
    }

    #[test]
    fn uniform_points_have_no_gap() {
        let mut rng = random::stream(0, "uniform", &[]);
        let values = Array2::from_shape_simple_fn((3000, 1), || rng.random::<f64>());
        let found = gap(values.view(), 0, &()).unwrap();
        assert!(found.curve.iter().all(|point| point.gap.abs() < 0.1), "{found:?}");
    }

    #[test]
    fn degenerate_tables_are_handled() {
        let two_shapes = Array2::from_shape_fn((30, 4), |(row, axis)| (row % 2 * axis) as f64);
        assert_eq!(gap(two_shapes.view(), 0, &()).unwrap().chosen, 2);
        assert!(gap(Array2::ones((30, 4)).view(), 0, &()).is_err());
    }
}
