//! The checks of weights, and of their sums and products.

use ndarray::{Array2, ArrayView2, Axis, s};
use rand::RngExt;

use super::case::{Case, compare_values, get_max_error};
use super::reference::compute_overlap;
use crate::engine::kernels::{OVERLAP_BLOCK_ROWS, OverlapRequest};
use crate::engine::{CANDIDATE_POWERS, Sign, SoftThreshold};
use crate::error::invalid;
use crate::memory::Bytes;
use crate::{Result, random};

const WEIGHT_RULES: [(Sign, f64); 3] =
    [(Sign::Positive, 7.0), (Sign::Signed, 12.3), (Sign::Unsigned, 1.5)];

pub(super) fn check_weights(case: &Case) -> Result<f64> {
    WEIGHT_RULES.into_iter().try_fold(0.0, |max_error, (sign, power)| {
        let actual = case.kernels.compute_scores(
            0..case.rows.nrows(),
            Some(SoftThreshold::new(sign, power)?),
            false,
        )?;
        Ok(compare_values(actual.into_iter().zip(case.compute_weights(sign, power, true)), 2e-4)?
            .max(max_error))
    })
}

/// The largest error of sums over rows of weights, relative to 1 plus the sum of the weights.
fn compare_sums(
    actual: ArrayView2<f32>,
    weights: &Array2<f64>,
    vectors: &Array2<f64>,
) -> Result<f64> {
    let scale = (1.0 + weights.sum_axis(Axis(1))).insert_axis(Axis(1));
    let actual = (actual.mapv(f64::from) / &scale).mapv(|cell| cell as f32);
    compare_values(actual.into_iter().zip(weights.dot(vectors) / scale), 2e-5)
}

pub(super) fn check_connectivity(case: &Case) -> Result<f64> {
    let sign = WEIGHT_RULES[case.rows.nrows() % 3].0;
    let (actual, ones) =
        (case.kernels.sum_powers(sign, &())?, Array2::ones((case.expected.ncols(), 1)));
    let mut columns = CANDIDATE_POWERS.into_iter().zip(actual.axis_chunks_iter(Axis(1), 1));
    columns.try_fold(0.0, |max_error, (power, actual)| {
        Ok(compare_sums(actual, &case.compute_weights(sign, power.into(), false), &ones)?
            .max(max_error))
    })
}

pub(super) fn check_multiply(case: &Case) -> Result<f64> {
    let mut rng = random::stream(0, "vectors", &[]);
    WEIGHT_RULES.into_iter().zip([1, 30, 135]).try_fold(0.0, |max_error, ((sign, power), count)| {
        let vectors = Array2::from_shape_simple_fn((case.expected.ncols(), count), || {
            rng.random_range(-1.0..1.0)
        });
        let actual = case
            .kernels
            .load_weights(SoftThreshold::new(sign, power)?, Bytes(0))
            .multiply(vectors.view())?;
        let weights = case.compute_weights(sign, power, false);
        Ok(compare_sums(actual.view(), &weights, &vectors.mapv(f64::from))?.max(max_error))
    })
}

/// The largest error of the topological overlap, as a fraction of its value plus 0.001.
pub(super) fn check_overlap(case: &Case) -> Result<f64> {
    if case.against.is_some() {
        return Ok(0.0);
    }
    let (row_count, (sign, power)) = (case.rows.nrows(), WEIGHT_RULES[case.rows.nrows() % 3]);
    let (soft, weights) =
        (SoftThreshold::new(sign, power)?, case.compute_weights(sign, power, false));
    let expected = compute_overlap(&weights);
    let last_block = row_count / OVERLAP_BLOCK_ROWS * OVERLAP_BLOCK_ROWS;
    get_max_error([(0, true), (last_block, false)].map(|(first_row, is_upper_only)| {
        let request = OverlapRequest {
            soft,
            rows: first_row..row_count,
            is_upper_only,
            is_exactly_symmetric: false,
        };
        let mut actual = Array2::from_elem(expected.dim(), f32::NAN);
        case.kernels.stream_overlap(&request, &(), &mut |[row, column], block| {
            actual
                .slice_mut(s![row..row + block.nrows(), column..column + block.ncols()])
                .assign(&block);
            Ok(())
        })?;
        let cells = expected
            .indexed_iter()
            .filter(|&((i, j), _)| i >= first_row && (j >= i || !is_upper_only));
        let scale = |(cell, &expected): (_, &f64)| {
            (actual[cell] / (1e-3 + expected) as f32, expected / (1e-3 + expected))
        };
        compare_values(cells.map(scale), 1e-4)
    }))
}

/// The largest error of a chain of every operation on resident vectors, relative to its result.
pub(super) fn check_resident_vectors(case: &Case) -> Result<f64> {
    let (row_count, (sign, power)) = (case.rows.nrows(), WEIGHT_RULES[0]);
    let mut rng = random::stream(0, "vectors", &[]);
    let mut generate = |shape: (usize, usize)| {
        Array2::from_shape_simple_fn(shape, || rng.random_range(-1.0..1.0_f32))
    };
    let [scales, x, a, b] =
        [(row_count, 2), (row_count, 19), (19, 37), (19, 37)].map(&mut generate);
    let matrix = case.kernels.load_weights(SoftThreshold::new(sign, power)?, Bytes(0));
    let diagonals = Vec::from_iter(scales.rows().into_iter().map(|row| [row[0], row[1]]));
    let operator = matrix.create_operator(&diagonals, [19, 37])?;
    let operator = operator.ok_or_else(|| invalid!("the device keeps no vectors resident"))?;
    let vectors = operator.upload(x.view())?;
    let combined =
        operator.combine(&[(&vectors, a.view()), (&operator.apply(&vectors)?, b.view())])?;
    let actual =
        [operator.download(&combined)?, operator.compute_inner_products(&vectors, &combined)?];

    let [scales, x, a, b] = [scales, x, a, b].map(|matrix| matrix.mapv(f64::from));
    let (scale, self_loop) = scales.view().split_at(Axis(1), 1);
    let images =
        case.compute_weights(sign, power, false).dot(&(&x * &scale)) * scale + &x * &self_loop;
    let combined = x.dot(&a) + images.dot(&b);
    let inner_products = x.t().dot(&combined);
    get_max_error(actual.into_iter().zip([combined, inner_products]).map(|(actual, expected)| {
        let magnitude = expected.abs().fold(0.0, |a, &b| b.max(a));
        Ok(compare_values(actual.into_iter().zip(expected), 2e-5 * magnitude as f32)? / magnitude)
    }))
}
