//! Prunes DTW pairs with a lower bound on their distance (after Kim, Park and Chu 2001).
//!
//! A path starts at cell (0, 0) and includes a cell of every layer max(i, j) = l. The sum of the
//! minimum costs of the first and last few layers is therefore a lower bound on its cost.

use fearless_simd::prelude::*;

use super::arithmetic::{load_column_points, splat_points};
use super::scorer::{STRIP, Strip};
use crate::engine::Dtw;
use crate::engine::dtw::compute_local_cost;

/// Deeper layers add little to the bound.
const MAX_LAYERS: usize = 12;

/// Fills `strip` with upper bounds on its similarities. Columns have `length` points.
#[inline(always)]
pub(super) fn fill_bounds<S: Simd>(
    simd: S,
    dtw: &Dtw,
    left: [&[u32]; STRIP],
    right: &[u32],
    length: usize,
    strip: &mut Strip,
) {
    let (lanes, n, zero) = (S::f32s::LEN, left[0].len(), S::f32s::splat(simd, 0.0));
    let layer_count = (n.min(length) / 8).min(MAX_LAYERS);
    // The full DTW sum may round down where this partial sum rounds up.
    let rounding_factor = 1.0 - (n + length) as f32 * f32::EPSILON;
    for first_column in strip.iter_chunk_offsets(lanes) {
        let mut totals = [zero; STRIP];
        for from_end in [false, true] {
            let get_index =
                |index: usize, length: usize| if from_end { length - 1 - index } else { index };
            let (mut xs, mut ys) = ([[0.0; STRIP]; MAX_LAYERS], [zero; MAX_LAYERS]);
            for layer in 0..layer_count {
                let y =
                    load_column_points(simd, right, length, first_column, get_index(layer, length));
                let x = left.map(|row| f32::from_bits(row[get_index(layer, n)]));
                let mut min_differences = [zero; STRIP];
                for row in 0..STRIP {
                    min_differences[row] = (y - x[row]).abs();
                }
                for (previous_x, &previous_y) in xs.iter().zip(&ys).take(layer) {
                    for row in 0..STRIP {
                        let difference =
                            (y - previous_x[row]).abs().min((previous_y - x[row]).abs());
                        min_differences[row] = min_differences[row].min(difference);
                    }
                }
                for (total, difference) in totals.iter_mut().zip(min_differences) {
                    *total += compute_local_cost(dtw.pattern, difference);
                }
                (xs[layer], ys[layer]) = (x, y);
            }
        }
        for (scores, total) in strip.scores.iter_mut().zip(totals) {
            let distance = if dtw.pattern.is_squared() { total.sqrt() } else { total };
            (distance * -rounding_factor).store_slice(&mut scores[first_column..][..lanes]);
        }
    }
}

/// Computes the similarities of scattered `pairs`: each x with each of its ys, in order.
#[inline(always)]
pub(super) fn score_scattered<S: Simd>(
    simd: S,
    dtw: &Dtw,
    pairs: &[(&[u32], &[&[u32]])],
) -> Vec<f32> {
    let (lanes, infinity) = (S::f32s::LEN, S::f32s::splat(simd, f32::INFINITY));
    let vectors = pairs.iter().flat_map(|&(x, ys)| ys.chunks(lanes).map(move |ys| (x, ys)));
    let vectors: Vec<_> = vectors.collect();
    let (mut similarities, mut packed, mut scratch) = (Vec::new(), Vec::new(), Vec::new());
    for batch in vectors.chunks(STRIP) {
        let xs: [&[u32]; STRIP] = std::array::from_fn(|chain| batch[chain % batch.len()].0);
        packed.resize(batch[0].1[0].len(), [S::f32s::splat(simd, 0.0); STRIP]);
        for (chain, (_, ys)) in batch.iter().enumerate() {
            for (lane, y) in ys.iter().enumerate() {
                for (vectors, &word) in packed.iter_mut().zip(*y) {
                    vectors[chain].as_mut_slice()[lane] = f32::from_bits(word);
                }
            }
        }
        let distances = dtw.run::<S, _, true, STRIP, STRIP>(
            infinity,
            xs[0].len(),
            #[inline(always)]
            |i| splat_points(simd, xs, i),
            &packed,
            &mut scratch,
        );
        for (distances, (_, ys)) in distances.iter().zip(batch) {
            similarities.extend(distances.as_slice()[..ys.len()].iter().map(|distance| -distance));
        }
    }
    similarities
}
