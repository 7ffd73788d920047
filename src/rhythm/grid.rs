//! The global search. At a given period and damping the model is linear, so a block of rows is
//! fitted at every node of a grid by matrix products.
//!
//! A curve is an envelope times a wave. The envelopes go into the rows, so that one small table of
//! waves serves every damping.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par, c64};
use fearless_simd::{Level, dispatch, prelude::*};

use super::curve::wave;
use super::limits::Limits;
use super::series::Series;
use crate::Result;
use crate::error::ensure;
use crate::memory::{Bytes, Need};

/// Node spacing, as the angle between the curves of neighbouring nodes. The node nearest to an
/// optimum misses at most (0.15^2 + 0.1^2), or 3.3%, of what the optimum explains.
const FREQUENCY_ANGLE: f64 = 0.3;
const DAMPING_ANGLE: f64 = 0.2;
const FEWEST_STEPS: usize = 13;
/// A local maximum that explains this share of what the best node does may yet win when polished.
const CONTENDER: f32 = 0.95;
const MOST_CONTENDERS: usize = 3;
/// Keeps the normal equations solvable where rounding exceeds the smaller eigenvalue.
const RIDGE: f32 = 4e-6;
/// The most nodes times time points, at which a row takes 1 GFLOP.
const LARGEST: usize = 250_000_000;
/// Nodes are padded to whole vectors of any width.
const LANES: usize = 16;

/// Curves at evenly distinguishable periods and dampings.
pub(super) struct Grid {
    /// Frequency varies fastest.
    rates: Vec<c64>,
    frequencies: usize,
    times: usize,
    /// For each damping, exp(decay * time) at each time.
    envelopes: Vec<f32>,
    /// Five tables of times by frequencies: c, s, cc, cs and ss, for cosine c and sine s.
    waves: [Vec<f32>; 5],
    /// [`invert`] for the weights of a complete row.
    regular: Form,
}

/// At each node, the explained variance as a quadratic form in a row's two projections: the
/// coefficients of cc, cs and ss. They are padded with zeros.
type Form = [Vec<f32>; 3];

/// Buffers that one thread reuses.
#[derive(Default)]
pub(super) struct Scratch {
    damped: Vec<f32>,
    projections: [Vec<f32>; 2],
    moments: [Vec<f32>; 5],
    form: Form,
    scores: Vec<f32>,
}

impl Grid {
    /// `times` are centred, and `complete` is any row with nothing missing.
    pub fn new(times: &[f64], complete: &Series, limits: &Limits, memory: Bytes) -> Result<Self> {
        let [low, high] = limits.corners();
        // Curves part by the change in rate times the SD of time under their envelope, which
        // narrows as damping grows: hence even steps in asinh(damping).
        let spread = limits.span / 12_f64.sqrt();
        let reach = (limits.damping * spread).asinh();
        let steps = |angle: f64, spacing: f64| match (angle / spacing).ceil().min(1e9) as usize {
            0 => 1,
            steps => (steps + 1).max(FEWEST_STEPS),
        };
        let frequencies = steps((high.im - low.im) * spread, FREQUENCY_ANGLE);
        let dampings = steps(reach, DAMPING_ANGLE);
        ensure!(
            (frequencies * dampings).saturating_mul(times.len()) <= LARGEST,
            "there are too many periods from {} to {} to search; narrow --periods",
            limits.shortest,
            limits.longest
        );
        let bytes = 20 * frequencies * times.len() + 48 * frequencies * dampings;
        Need::new("the search for periods", bytes as f64).or("narrow --periods").check(memory)?;
        let node = |node: usize| {
            let along = |step: usize, steps: usize| step as f64 / (steps - 1).max(1) as f64;
            let (x, y) =
                (along(node / frequencies, dampings), along(node % frequencies, frequencies));
            let decay = (reach * (2.0 * x - 1.0)).sinh() / (2.0 * spread);
            c64::new(decay, low.im + y * (high.im - low.im))
        };
        let rates: Vec<c64> = (0..frequencies * dampings).map(node).collect();

        let envelope = |rate: &c64| {
            let decay = rate.re;
            times.iter().map(move |time| (decay * time).exp() as f32)
        };
        let envelopes = rates.iter().step_by(frequencies).flat_map(envelope).collect();
        let mut waves = std::array::from_fn(|_| vec![0.0; times.len() * frequencies]);
        for (frequency, rate) in rates[..frequencies].iter().enumerate() {
            for (time, z) in wave(c64::new(0.0, rate.im), times.iter().copied()).enumerate() {
                let terms = [z.re, z.im, z.re * z.re, z.re * z.im, z.im * z.im];
                for (table, term) in waves.iter_mut().zip(terms) {
                    table[time * frequencies + frequency] = term as f32;
                }
            }
        }
        let (times, regular) = (times.len(), Form::default());
        let mut grid = Self { rates, frequencies, times, envelopes, waves, regular };
        let Scratch { mut damped, mut moments, .. } = Scratch::default();
        grid.sum_over_times([&complete.weights].into_iter(), &mut damped, &mut moments);
        let nodes = grid.nodes();
        dispatch!(Level::new(), simd => invert(simd, &moments, 0..nodes, &mut grid.regular));
        Ok(grid)
    }

    pub fn nodes(&self) -> usize {
        self.rates.len()
    }

    /// The bytes of [`Scratch`] for each row of a block.
    pub fn bytes_per_row(&self) -> usize {
        size_of::<f32>() * (8 * self.nodes() + self.envelopes.len())
    }

    /// For each series, the nodes from which its best fit may be reached.
    pub fn starts(&self, block: &[&Series], scratch: &mut Scratch) -> Vec<Vec<c64>> {
        let Scratch { damped, projections, moments, form, scores } = scratch;
        self.sum_over_times(block.iter().map(|series| &series.weighted), damped, projections);
        // A series with the weights of the one before it reuses that one's form.
        let is_new = |row: usize| {
            let before = row.checked_sub(1).map(|before| block[before]);
            !block[row].regular
                && before.is_none_or(|b| b.regular || b.weights != block[row].weights)
        };
        let new = (0..block.len()).filter(|&row| is_new(row));
        self.sum_over_times(new.map(|row| &block[row].weights), damped, moments);
        scores.resize(self.nodes().next_multiple_of(LANES), 0.0);

        let (level, nodes, mut used) = (Level::new(), self.nodes(), 0);
        let search = |(row, series): (usize, &&Series)| {
            let best = dispatch!(level, simd => {
                if is_new(row) {
                    invert(simd, moments, used..used + nodes, form);
                    used += nodes;
                }
                let form = if series.regular { &self.regular } else { &*form };
                let own = projections.each_ref().map(|sums| &sums[row * nodes..]);
                let best = score(simd, own, form, scores);
                self.contenders(simd, scores, best)
            });
            best.into_iter().map(|node| self.rates[node]).collect()
        };
        block.iter().enumerate().map(search).collect()
    }

    /// Multiplies rows of one value per time by the first few of the damped waves. Each of `sums`
    /// gets rows by nodes, and room for a vector that overhangs the last.
    fn sum_over_times<'a>(
        &self,
        rows: impl Iterator<Item = &'a Vec<f64>>,
        damped: &mut Vec<f32>,
        sums: &mut [Vec<f32>],
    ) {
        let Self { frequencies, times, .. } = *self;
        damped.clear();
        for row in rows {
            let row: Vec<f32> = row.iter().map(|&value| value as f32).collect();
            for envelope in self.envelopes.chunks(times) {
                damped.extend(row.iter().zip(envelope).map(|(value, height)| value * height));
            }
        }
        let columns = damped.len() / times;
        for (term, (sums, waves)) in sums.iter_mut().zip(&self.waves).enumerate() {
            // The products of two waves have the envelope twice.
            for row in damped.chunks_mut(self.envelopes.len()).filter(|_| term == 2) {
                row.iter_mut().zip(&self.envelopes).for_each(|(value, height)| *value *= height);
            }
            sums.resize(sums.len().max(columns * frequencies + LANES), 0.0);
            let sums = &mut sums[..columns * frequencies];
            matmul(
                MatMut::from_column_major_slice_mut(sums, frequencies, columns),
                Accum::Replace,
                MatRef::from_column_major_slice(waves, frequencies, times),
                MatRef::from_column_major_slice(damped, times, columns),
                1.0,
                Par::Seq,
            );
        }
    }

    /// The highest local maxima among the scores near `best`. There is always one.
    #[inline(always)]
    fn contenders<S: Simd>(&self, simd: S, scores: &[f32], best: f32) -> Vec<usize> {
        let (across, nodes) = (self.frequencies, self.rates.len());
        let mut peaks = Vec::with_capacity(MOST_CONTENDERS);
        for (index, chunk) in scores.chunks_exact(S::f32s::LEN).enumerate() {
            let mut near = S::f32s::from_slice(simd, chunk).simd_ge(CONTENDER * best).to_bitmask();
            while near != 0 {
                let node = index * S::f32s::LEN + near.trailing_zeros() as usize;
                near &= near - 1;
                let beaten_by = |other: usize| other < nodes && scores[other] > scores[node];
                let beaten = beaten_by(node.wrapping_sub(across))
                    || beaten_by(node + across)
                    || (beaten_by(node.wrapping_sub(1)) && !node.is_multiple_of(across))
                    || (beaten_by(node + 1) && !(node + 1).is_multiple_of(across));
                if node < nodes && !beaten {
                    peaks.push(node);
                }
            }
        }
        peaks.sort_by(|&a, &b| scores[b].total_cmp(&scores[a]));
        peaks.resize(peaks.len().clamp(1, MOST_CONTENDERS), 0);
        peaks
    }
}

/// Solves the normal equations for one row's `nodes` among the weighted moments.
#[inline(always)]
fn invert<S: Simd>(simd: S, moments: &[Vec<f32>; 5], nodes: Range<usize>, form: &mut Form) {
    let (width, lanes) = (nodes.len().next_multiple_of(LANES), S::f32s::LEN);
    form.iter_mut().for_each(|coefficients| coefficients.resize(width, 0.0));
    let [c, s, cc, cs, ss] = moments.each_ref().map(|sums| &sums[nodes.start..][..width]);
    for node in (0..width).step_by(lanes) {
        let at = || node..node + lanes;
        let (c, s) = (load(simd, &c[at()]), load(simd, &s[at()]));
        let (cc, ss) = (load(simd, &cc[at()]), load(simd, &ss[at()]));
        let cs = load(simd, &cs[at()]) - c * s;
        let ridge = (cc + ss) * RIDGE;
        let (cc, ss) = (cc - c * c + ridge, ss - s * s + ridge);
        let scale = (cc * ss - cs * cs).max(f32::MIN_POSITIVE).recip();
        (ss * scale).store_slice(&mut form[0][at()]);
        (cs * scale * -2.0).store_slice(&mut form[1][at()]);
        (cc * scale).store_slice(&mut form[2][at()]);
    }
    form.iter_mut().for_each(|coefficients| coefficients[nodes.len()..].fill(0.0));
}

/// Writes the variance that each node explains, and returns the largest.
#[inline(always)]
fn score<S: Simd>(simd: S, projections: [&[f32]; 2], form: &Form, scores: &mut [f32]) -> f32 {
    let lanes = S::f32s::LEN;
    let [c, s] = projections.map(|sums| sums[..scores.len()].chunks_exact(lanes));
    let [cc, cs, ss] = form.each_ref().map(|coefficients| coefficients.chunks_exact(lanes));
    let mut best = S::f32s::splat(simd, 0.0);
    for ((out, (c, s)), ((cc, cs), ss)) in
        scores.chunks_exact_mut(lanes).zip(c.zip(s)).zip(cc.zip(cs).zip(ss))
    {
        let (c, s) = (load(simd, c), load(simd, s));
        let first = load(simd, cc).mul_add(c, load(simd, cs) * s);
        let score = first.mul_add(c, load(simd, ss) * s * s);
        score.store_slice(out);
        best = best.max(score);
    }
    best.reduce_max()
}

#[inline(always)]
fn load<S: Simd>(simd: S, values: &[f32]) -> S::f32s {
    S::f32s::from_slice(simd, values)
}
