//! Fuzzy c-means (Bezdek 1981), with the fuzzifier of Schwämmle and Jensen (2010).

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatMut, MatRef, Par};
use fearless_simd::{Level, dispatch};
use ndarray::{Array1, Array2, ArrayView2, Axis, aview1};
use rand::RngExt;
use rayon::prelude::*;

use super::{Count, Method, Points, ROW_MAJOR};
use crate::error::ensure;
use crate::memory::Need;
use crate::stats::elementary::{exp2, log2};
use crate::{Partition, Result, random};

const MAX_STEPS: usize = 1000;
/// Steps end when the objective falls by less than this share.
const TOLERANCE: f64 = 1.490_116e-8;
/// The same for each start, before the best is taken further.
const ROUGH_TOLERANCE: f64 = 1e-5;
/// A membership below 2^-40 of a point's largest is zero. Subnormal numbers would be slow.
const NEGLIGIBLE_LOG2: f32 = -40.0;
/// Points that go through both products of a step while they are in cache.
const BLOCK: usize = 128;
/// Points whose sums one thread adds up.
const CHUNK: usize = 8 * BLOCK;

/// A fuzzy clustering.
#[derive(Clone, Debug, PartialEq)]
pub struct Fuzzy {
    /// Each point's cluster of largest membership. The last centres may have no point.
    pub partition: Partition,
    /// A row for each cluster. There are fewer than k only if there are fewer different points.
    pub centres: Array2<f64>,
    /// Points by clusters. Each row sums to 1.
    pub memberships: Array2<f32>,
    /// The exponent m of the memberships.
    pub fuzzifier: f64,
    /// The mean over points of Σ u^m D, with D the squared distance to a centre.
    pub objective: f64,
    /// Whether the objective stopped falling within the steps allowed.
    pub converged: bool,
    /// What each start came to, which shows how much the clusters owe to chance.
    pub starts: Vec<Partition>,
}

impl Fuzzy {
    /// The least fuzzifier that finds no clusters in random z-scored data of this shape.
    fn estimate_fuzzifier(points: usize, dimensions: usize) -> f64 {
        let (n, d) = (points as f64, dimensions as f64);
        1.0 + (1418.0 / n + 22.05) / (d * d)
            + (12.33 / n + 0.243) * d.powf(-0.0406 * n.ln() - 0.1134)
    }

    /// The memory that it takes to choose a number of clusters if need be, and to fit them.
    pub fn need(shape: (usize, usize), wanted: Count, starts: usize) -> Need {
        let (n, k) = (shape.0 as f64, wanted.most().min(shape.0) as f64);
        // Every start keeps its memberships and labels.
        let memberships = 4.0 * n * (k + 1.0) * (starts as f64 + 1.0);
        let need = Method::KMeans.need(shape, wanted, !matches!(wanted, Count::Exactly(_)));
        need.and(4.0 * n * shape.1 as f64 + memberships).or("make fewer clusters of fewer features")
    }

    /// Clusters the rows of `values`, keeping the best of several starts from k-means.
    /// Without a fuzzifier, it is estimated.
    ///
    /// # Errors
    /// If `k` is 0 or more than there are rows, a value is missing, or the fuzzifier is not over 1.
    pub fn fit(
        values: ArrayView2<f64>,
        k: usize,
        fuzzifier: Option<f64>,
        starts: usize,
        seed: u64,
    ) -> Result<Self> {
        let points = Points::new(values)?;
        let m = fuzzifier.unwrap_or(Self::estimate_fuzzifier(values.nrows(), values.ncols()));
        ensure!(m > 1.0 && m.is_finite(), "the fuzzifier must be more than 1, not {m}");
        let scaled = Scaled::new(values, m);
        let start = |index| {
            let hard = points.kmeans(k, 1, random::stream(seed, "c-means", &[index]).random())?;
            Ok(scaled.descend(scaled.scale(hard.centres.view()), ROUGH_TOLERANCE))
        };
        let runs = (0..starts.max(1) as u64).into_par_iter().map(start);
        let runs: Vec<Run> = runs.collect::<Result<_>>()?;
        let starts = runs.iter().map(|run| Partition::from_labels(run.labels())).collect();
        let best = runs.into_iter().min_by(|a, b| a.objective.total_cmp(&b.objective));
        let run = scaled.descend(best.expect("there is a start").centres, TOLERANCE);
        if !run.converged {
            log::warn!("fuzzy c-means had not settled after {MAX_STEPS} steps");
        }

        let labels = run.labels();
        let partition = Partition::from_labels(labels.clone());
        let mut order: Vec<_> =
            partition.members().iter().map(|m| labels[m[0] as usize] as usize).collect();
        order.extend((0..run.centres.nrows()).filter(|&c| !labels.contains(&(c as u32))));
        Ok(Self {
            partition,
            centres: run.centres.select(Axis(0), &order).mapv(f64::from) * scaled.spread
                + &scaled.mean,
            memberships: run.memberships.select(Axis(1), &order),
            fuzzifier: m,
            objective: run.objective * scaled.spread * scaled.spread,
            converged: run.converged,
            starts,
        })
    }
}

/// The points, centred and divided by `spread` so that f32 serves.
struct Scaled {
    points: Array2<f32>,
    squares: Vec<f32>,
    mean: Array1<f64>,
    spread: f64,
    fuzzifier: f64,
}

/// Centres, and the memberships and objective that they give, in the units of [`Scaled`].
struct Run {
    centres: Array2<f32>,
    memberships: Array2<f32>,
    objective: f64,
    converged: bool,
}

impl Run {
    fn labels(&self) -> Vec<u32> {
        let largest = |row: ndarray::ArrayView1<f32>| {
            (1..row.len()).fold(0, |best, at| if row[at] > row[best] { at } else { best }) as u32
        };
        self.memberships.rows().into_iter().map(largest).collect()
    }
}

/// Sums over some points: of u^m x and of u^m for each centre, and of the objective.
struct Sums {
    moments: Mat<f32>,
    weights: Vec<f64>,
    objective: f64,
}

impl Scaled {
    fn new(values: ArrayView2<f64>, fuzzifier: f64) -> Self {
        let mean = values.sum_axis(Axis(0)) / values.nrows() as f64;
        let widest = ndarray::Zip::from(values).and_broadcast(&mean);
        let spread = widest.fold(f64::MIN_POSITIVE, |most, x, mean| most.max((x - mean).abs()));
        let mut scaled =
            Self { points: Array2::default((0, 0)), squares: Vec::new(), mean, spread, fuzzifier };
        scaled.points = scaled.scale(values);
        scaled.squares = squared_lengths(&scaled.points);
        scaled
    }

    fn scale(&self, values: ArrayView2<f64>) -> Array2<f32> {
        let cell = |(row, axis)| ((values[[row, axis]] - self.mean[axis]) / self.spread) as f32;
        Array2::from_shape_fn(values.dim(), cell)
    }

    /// Alternates memberships and centres.
    fn descend(&self, mut centres: Array2<f32>, tolerance: f64) -> Run {
        let (n, k) = (self.points.nrows(), centres.nrows());
        let mut memberships = Array2::zeros((n, k));
        let (mut before, mut steps) = (f64::INFINITY, 0);
        loop {
            let chunks = memberships.as_slice_mut().expect(ROW_MAJOR).par_chunks_mut(CHUNK * k);
            let sum = |(index, memberships)| self.sum(index * CHUNK, &centres, memberships);
            let parts: Vec<Sums> = chunks.enumerate().map(sum).collect();
            let objective = parts.iter().map(|part| part.objective).sum::<f64>() / n as f64;
            // The objective cannot rise but by rounding, which ends the descent too.
            let converged = before - objective <= tolerance * objective;
            if converged || steps == MAX_STEPS {
                return Run { centres, memberships, objective, converged };
            }
            for (cluster, mut centre) in centres.rows_mut().into_iter().enumerate() {
                let weight: f64 = parts.iter().map(|part| part.weights[cluster]).sum();
                for (axis, value) in centre.iter_mut().enumerate().filter(|_| weight > 0.0) {
                    let moments = parts.iter().map(|part| f64::from(part.moments[(axis, cluster)]));
                    *value = (moments.sum::<f64>() / weight) as f32;
                }
            }
            (before, steps) = (objective, steps + 1);
        }
    }

    /// Finds the memberships of the points from `first` on, and their share of the next centres.
    fn sum(&self, first: usize, centres: &Array2<f32>, memberships: &mut [f32]) -> Sums {
        let (k, dimensions) = centres.dim();
        let lengths = squared_lengths(centres);
        let mut sums =
            Sums { moments: Mat::zeros(dimensions, k), weights: vec![0.0; k], objective: 0.0 };
        // A row for each cluster, so that loops over the points vectorise.
        let (mut cells, mut shares) = (vec![[0.0; BLOCK]; k], vec![[0.0; BLOCK]; k]);
        for (memberships, first) in memberships.chunks_mut(BLOCK * k).zip((first..).step_by(BLOCK))
        {
            let rows = memberships.len() / k;
            let points = as_matrix(&self.points).subrows(first, rows);
            let products = MatMut::from_column_major_slice_mut(cells.as_flattened_mut(), BLOCK, k);
            let (products, centres) = (products.subrows_mut(0, rows), as_matrix(centres));
            matmul(products, Accum::Replace, points, centres.transpose(), -2.0, Par::Seq);
            let squares = &self.squares[first..][..rows];
            sums.objective += dispatch!(Level::new(), _ => self.weigh(squares, &lengths, &mut cells, &mut shares));
            for (cluster, (cells, shares)) in cells.iter().zip(&shares).enumerate() {
                sums.weights[cluster] += f64::from(aview1(&cells[..rows]).sum());
                let column = memberships[cluster..].iter_mut().step_by(k);
                column.zip(shares).for_each(|(membership, &share)| *membership = share);
            }
            let weights = MatRef::from_column_major_slice(cells.as_flattened(), BLOCK, k);
            let weights = weights.subrows(0, rows);
            matmul(&mut sums.moments, Accum::Add, points.transpose(), weights, 1.0, Par::Seq);
        }
        sums
    }

    /// Turns the `cells` -2 x·c into weights u^m, given the squared lengths of points and centres,
    /// and returns Σ u^m D over the squared distances D. `shares` gets the memberships u.
    ///
    /// With q = min D / D and S = Σ q^(1/(m-1)), u is q^(1/(m-1)) / S and u^m is u q S^(1-m).
    /// Powers of D itself would overflow, as the exponent is near 100 for long series.
    #[inline(always)]
    fn weigh(
        &self,
        squares: &[f32],
        lengths: &[f32],
        cells: &mut [[f32; BLOCK]],
        shares: &mut [[f32; BLOCK]],
    ) -> f64 {
        let (excess, rows) = ((self.fuzzifier - 1.0) as f32, squares.len().min(BLOCK));
        let (mut least, mut totals) = ([f32::MAX; BLOCK], [0.0; BLOCK]);
        for (cells, length) in cells.iter_mut().zip(lengths) {
            for point in 0..rows {
                cells[point] = (cells[point] + squares[point] + length).max(f32::MIN_POSITIVE);
                least[point] = least[point].min(cells[point]);
            }
        }
        for (cells, shares) in cells.iter_mut().zip(&mut *shares) {
            for point in 0..rows {
                cells[point] = least[point] / cells[point];
                let exponent = log2(cells[point]) * excess.recip();
                let share = exp2(exponent.max(NEGLIGIBLE_LOG2));
                shares[point] = if exponent > NEGLIGIBLE_LOG2 { share } else { 0.0 };
                totals[point] += shares[point];
            }
        }
        let factors = totals.map(|total: f32| total.powf(-excess));
        for (cells, shares) in cells.iter_mut().zip(shares) {
            for point in 0..rows {
                shares[point] /= totals[point];
                cells[point] *= shares[point] * factors[point];
            }
        }
        (0..rows).map(|point| f64::from(least[point]) * f64::from(factors[point])).sum()
    }
}

fn as_matrix(values: &Array2<f32>) -> MatRef<'_, f32> {
    MatRef::from_row_major_slice(
        values.as_slice().expect(ROW_MAJOR),
        values.nrows(),
        values.ncols(),
    )
}

fn squared_lengths(values: &Array2<f32>) -> Vec<f32> {
    values.rows().into_iter().map(|row| row.dot(&row)).collect()
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn the_fuzzifier_is_the_published_one() {
        assert!((Fuzzy::estimate_fuzzifier(674, 17) - 1.173_159_154_3).abs() < 1e-9);
        assert!((Fuzzy::estimate_fuzzifier(17_879, 480) - 1.010_493_098).abs() < 1e-9);
    }

    #[test]
    fn results_satisfy_both_equations_of_the_method() {
        for (seed, m) in (0..).zip([1.01, 1.2, 2.0, 1.5]) {
            let mut rng = random::stream(seed, "blobs", &[]);
            let (k, n) = (rng.random_range(2..7), rng.random_range(50..1500));
            let cell = |(point, axis)| f64::from(point % k == axis) + 0.5 * rng.random::<f64>();
            let values = (Array2::from_shape_fn((n, k + 2), cell) + 1e5) * 1e3;
            let found = Fuzzy::fit(values.view(), k, Some(m), 3, seed).unwrap();
            let planted = Partition::from_labels((0..n).map(|point| (point % k) as u32).collect());
            assert!(found.converged && found.partition == planted, "seed {seed}");

            let squared = |(i, c)| (&values.row(i) - &found.centres.row(c)).pow2().sum();
            let d = Array2::from_shape_fn((n, k), squared);
            let share =
                |(i, c)| 1.0 / d.row(i).mapv(|x| (d[[i, c]] / x).powf(1.0 / (m - 1.0))).sum();
            let u = Array2::from_shape_fn((n, k), share);
            assert!(
                u.iter().zip(&found.memberships).all(|(a, &b)| (a - f64::from(b)).abs() < 1e-4)
            );
            let w = u.powf(m);
            let centres = w.t().dot(&values) / w.sum_axis(Axis(0)).insert_axis(Axis(1));
            assert!((centres - &found.centres).iter().all(|error| error.abs() < 1.0));
            assert!(((w * d).sum() / n as f64 / found.objective - 1.0).abs() < 1e-4);
        }
    }

    #[test]
    fn points_on_their_centres_belong_to_them_wholly() {
        let values = array![[0.0, 1.0], [0.0, 1.0], [4.0, 0.0]];
        let found = Fuzzy::fit(values.view(), 3, Some(1.5), 2, 0).unwrap();
        assert_eq!(found.memberships, array![[1.0, 0.0], [1.0, 0.0], [0.0, 1.0]]);
        assert!(Fuzzy::fit(values.view(), 2, Some(1.0), 1, 0).is_err());
    }
}
