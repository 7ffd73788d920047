//! The checks of the distances, against their definitions written out plainly.

use std::sync::Arc;

use ndarray::{Array2, ArrayView1, Axis};
use rand::RngExt;

use super::case::{Case, compare_values};
use super::selection::{check_nearest, check_threshold};
use crate::engine::{Comparison, Distance, Dtw, Engine, Norm, StepPattern};
use crate::{Result, random};

type Series<'a> = ArrayView1<'a, f64>;

/// The number of series in a table, and their length.
type Shape = (usize, usize);

pub(super) fn check_norms(engine: &Engine, seed: u64) -> Result<f64> {
    let orders = [
        (Norm::Chebyshev, 0.0),
        (Norm::Manhattan, 1.0),
        (Norm::Euclidean, 2.0),
        (Norm::Cubic, 3.0),
    ];
    orders.into_iter().try_fold(0.0, |max_error, (norm, order)| {
        let definition = |x: Series, y: Series| match (&x - &y).abs() {
            sizes if order == 0.0 => sizes.fold(0.0, |a, &b| b.max(a)),
            sizes => sizes.powf(order).sum().powf(order.recip()),
        };
        let against = (norm == Norm::Euclidean).then_some((600, 11));
        Ok(check_distance(engine, Distance::Norm(norm), (140, 11), against, seed, definition)?
            .max(max_error))
    })
}

pub(super) fn check_dtw(engine: &Engine, seed: u64) -> Result<f64> {
    use StepPattern::*;
    // The longer series cross the strip boundaries of both engines.
    let cases = [
        (Symmetric2, None, (140, 6), None),
        (Symmetric1, Some(4), (9, 101), None),
        (Asymmetric, None, (131, 7), None),
        (Asymmetric, Some(30), (7, 70), Some((10, 97))),
        (SymmetricP1, None, (7, 65), Some((10, 98))),
        (SymmetricP1, Some(3), (9, 100), None),
        (Squared, None, (5, 33), Some((4, 49))),
    ];
    cases.into_iter().try_fold(0.0, |max_error, (pattern, window, shape, against)| {
        let dtw = Dtw { pattern, window };
        Ok(check_distance(engine, Distance::Dtw(dtw), shape, against, seed, |x, y| {
            compute_dtw(dtw, x, y)
        })?
        .max(max_error))
    })
}

pub(super) fn check_long_dtw(engine: &Engine, seed: u64) -> Result<f64> {
    let dtw = Dtw::default();
    check_distance(engine, Distance::Dtw(dtw), (1, 1550), Some((2, 1400)), seed, |x, y| {
        compute_dtw(dtw, x, y)
    })
}

/// The largest error of the matrix, as a fraction of the largest distance. Selection is checked too.
fn check_distance(
    engine: &Engine,
    distance: Distance,
    shape: Shape,
    against: Option<Shape>,
    seed: u64,
    definition: impl Fn(Series, Series) -> f64,
) -> Result<f64> {
    let mut rng = random::stream(seed, "walks", &[]);
    let mut walks = |shape: Shape| {
        let mut steps = Array2::from_shape_simple_fn(shape, || rng.random_range(-1.0..1.0));
        steps.accumulate_axis_inplace(Axis(1), |before, step| *step += 0.9 * before);
        steps
    };
    let (rows, against) = (walks(shape), against.map(walks));
    let columns = against.as_ref().unwrap_or(&rows);
    let similarity = |(row, column)| -definition(rows.row(row), columns.row(column));
    let expected = Array2::from_shape_fn((rows.nrows(), columns.nrows()), similarity);
    let mut comparison = Comparison::distance(rows.clone(), distance)?;
    if let Some(against) = &against {
        comparison = comparison.against(against.clone())?;
    }

    let scale = -expected.fold(0.0, |a, &b| b.min(a));
    let exact = (0..rows.nrows())
        .flat_map(|row| comparison.compute_similarities(row, 0..columns.nrows() as u32));
    compare_values(
        exact.zip(&expected).map(|((_, exact), expected)| (0.0, exact - expected)),
        1e-12 * scale as f32,
    )?;
    let comparison = Arc::new(comparison);
    let case =
        Case { kernels: engine.backend.load(&comparison)?, rows, against, expected, comparison };
    check_nearest(&case).and(check_threshold(&case))?;
    let actual = case.kernels.compute_scores(0..shape.0, None, false)?;
    let bound = case.kernels.get_error_bound().min(2e-5 * scale as f32);
    Ok(compare_values(actual.into_iter().zip(case.expected), bound)? / scale)
}

/// The recursions as they are usually printed, on a full grid with two rows and columns of margin.
fn compute_dtw(Dtw { pattern, window }: Dtw, x: Series, y: Series) -> f64 {
    let power = if pattern == StepPattern::Squared { 2 } else { 1 };
    let d = |i: usize, j: usize| (x[i.max(2) - 2] - y[j.max(2) - 2]).abs().powi(power);
    let mut g = Array2::from_elem((x.len() + 2, y.len() + 2), f64::INFINITY);
    for i in 2..g.nrows() {
        for j in (2..g.ncols()).filter(|&j| window.is_none_or(|window| i.abs_diff(j) <= window)) {
            let [a, b, c] = match pattern {
                _ if (i, j) == (2, 2) => [0.0; 3],
                StepPattern::Symmetric2 => {
                    [g[[i - 1, j - 1]] + d(i, j), g[[i, j - 1]], g[[i - 1, j]]]
                }
                StepPattern::Symmetric1 | StepPattern::Squared => {
                    [g[[i - 1, j - 1]], g[[i, j - 1]], g[[i - 1, j]]]
                }
                StepPattern::Asymmetric => [g[[i - 1, j]], g[[i - 1, j - 1]], g[[i - 1, j - 2]]],
                StepPattern::SymmetricP1 => [
                    g[[i - 1, j - 2]] + 2.0 * d(i, j - 1),
                    g[[i - 1, j - 1]] + d(i, j),
                    g[[i - 2, j - 1]] + 2.0 * d(i - 1, j),
                ],
            };
            g[[i, j]] = d(i, j) + a.min(b).min(c);
        }
    }
    g[[x.len() + 1, y.len() + 1]].powf(1.0 / f64::from(power))
}
