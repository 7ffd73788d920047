//! Converts a strip's correlations to weights, and sums the weights.

use fearless_simd::{Level, dispatch, prelude::*};

use super::scorer::{BLOCK, Strip};
use crate::engine::soft_threshold::MIN_LOG2_WEIGHT;
use crate::engine::{CANDIDATE_POWERS, Sign, SoftThreshold};
use crate::stats::elementary::{exp2, log2};

/// Vectors per batch: enough to hide multiplication latency without spilling registers.
const BATCH_SIZE: usize = 6;

/// A [`SoftThreshold`] with its power split into integer and fractional parts.
#[derive(Clone, Copy)]
pub(super) struct WeightFunction {
    sign: Sign,
    /// A smaller base gives a weight of zero.
    min_base: f32,
    integer_power: u32,
    fractional_power: f32,
}

impl WeightFunction {
    pub fn new(soft_threshold: SoftThreshold) -> Self {
        let power = soft_threshold.power();
        Self {
            sign: soft_threshold.sign(),
            min_base: (MIN_LOG2_WEIGHT / power.max(1.0)).exp2() as f32,
            integer_power: power as u32,
            fractional_power: power.fract() as f32,
        }
    }

    /// Replaces each correlation by its weight.
    pub fn apply(self, level: Level, strip: &mut Strip) {
        dispatch!(level, simd => self.apply_simd(simd, strip.scores.as_flattened_mut()));
    }

    #[inline(always)]
    fn apply_simd<S: Simd>(self, simd: S, scores: &mut [f32]) {
        let (lanes, zero) = (S::f32s::LEN, S::f32s::splat(simd, 0.0));
        for batch in scores.chunks_exact_mut(BATCH_SIZE * lanes) {
            let mut bases = [zero; BATCH_SIZE];
            for (base, scores) in bases.iter_mut().zip(batch.chunks_exact(lanes)) {
                let r = S::f32s::from_slice(simd, scores);
                let r = match self.sign {
                    Sign::Positive => r,
                    Sign::Signed => r * 0.5 + 0.5,
                    Sign::Unsigned => r.abs(),
                };
                *base = r.simd_ge(self.min_base).select(r, zero);
            }
            let mut weights = if self.integer_power > 0 { bases } else { [zero + 1.0; BATCH_SIZE] };
            for bit in (0..self.integer_power.max(1).ilog2()).rev() {
                for weight in &mut weights {
                    *weight *= *weight;
                }
                if self.integer_power >> bit & 1 == 1 {
                    for (weight, base) in weights.iter_mut().zip(bases) {
                        *weight *= base;
                    }
                }
            }
            if self.fractional_power > 0.0 {
                store_vectors(simd, bases, batch);
                for cell in &mut *batch {
                    let root = exp2(self.fractional_power * log2(*cell));
                    *cell = if *cell > 0.0 { root } else { 0.0 };
                }
                for index in 0..BATCH_SIZE {
                    weights[index] *= S::f32s::from_slice(simd, &batch[index * lanes..][..lanes]);
                }
            }
            store_vectors(simd, weights, batch);
        }
    }
}

#[inline(always)]
fn store_vectors<S: Simd>(_: S, vectors: [S::f32s; BATCH_SIZE], cells: &mut [f32]) {
    for (index, vector) in vectors.into_iter().enumerate() {
        vector.store_slice(&mut cells[index * S::f32s::LEN..][..S::f32s::LEN]);
    }
}

/// Adds each row's sum of weights at every candidate power to its row of `sums`.
pub(super) fn add_connectivity(
    level: Level,
    sign: Sign,
    strip: &mut Strip,
    symmetric: bool,
    sums: &mut [f32],
) {
    let first_power = SoftThreshold::new(sign, 1.0).expect("1 is a valid power");
    WeightFunction { min_base: 1e-7, ..WeightFunction::new(first_power) }.apply(level, strip);
    strip.clear_margins(symmetric);
    for (bases, sums) in strip.scores.iter().zip(sums.as_chunks_mut().0) {
        dispatch!(level, simd => add_powers(simd, bases, sums));
    }
}

#[inline(always)]
fn add_powers<S: Simd>(simd: S, bases: &[f32; BLOCK], sums: &mut [f32; CANDIDATE_POWERS.len()]) {
    let mut totals = [S::f32s::splat(simd, 0.0); CANDIDATE_POWERS.len()];
    for bases in bases.chunks_exact(S::f32s::LEN) {
        // Unrolled, since a loop would keep the powers in memory.
        let p1 = S::f32s::from_slice(simd, bases);
        let p2 = p1 * p1;
        let [p3, p4] = [multiply_or_flush(simd, p1, p2), multiply_or_flush(simd, p2, p2)];
        let [p5, p6] = [multiply_or_flush(simd, p2, p3), multiply_or_flush(simd, p3, p3)];
        let [p7, p8] = [multiply_or_flush(simd, p3, p4), multiply_or_flush(simd, p4, p4)];
        let [p9, p10] = [multiply_or_flush(simd, p4, p5), multiply_or_flush(simd, p5, p5)];
        for (index, power) in [p1, p2, p3, p4, p5, p6, p7, p8, p9, p10].into_iter().enumerate() {
            totals[index] += power;
        }
        for (index, root) in [p6, p7, p8, p9, p10].into_iter().enumerate() {
            totals[10 + index] = root.mul_add(root, totals[10 + index]);
        }
    }
    for (sum, total) in sums.iter_mut().zip(totals) {
        *sum += total.reduce_sum();
    }
}

/// Returns a * b, or zero if the square of that product could be subnormal, which is slow.
#[inline(always)]
fn multiply_or_flush<S: Simd>(simd: S, a: S::f32s, b: S::f32s) -> S::f32s {
    let product = a * b;
    product.simd_gt(1e-18).select(product, S::f32s::splat(simd, 0.0))
}
