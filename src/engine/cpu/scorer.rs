//! Strips of similarities, blocked in registers.
//!
//! Operands are 32-bit words: one f32, or two i16. Fixed point multiplies twice as many values per
//! instruction, and its error is small enough to select candidates by correlation.

use std::ops::Range;
use std::sync::Arc;

use fearless_simd::{Level, Simd, SimdBase, dispatch};
use ndarray::Array2;
use rayon::prelude::*;

use super::arithmetic::{
    DifferenceNorm, Fixed, Float, fill, fill_dtw, fill_pairwise, take_cube_roots,
};
use super::pruning::{fill_bounds, score_scattered};
use crate::engine::comparison::get_row;
use crate::engine::correlation::get_pairwise_error_bound;
use crate::engine::{Comparison, Distance, Dtw, Norm};

/// Rows in a strip. With two vectors a row, its sums and operands fill AVX2's 16 registers.
pub(super) const STRIP: usize = 6;
/// Columns in a strip: a multiple of `STRIP`, of 64, and of two vectors of any width.
pub(super) const BLOCK: usize = 192;

/// The scores of `STRIP` rows with a block of columns. Cells outside the matrix are unspecified.
#[repr(C, align(64))]
pub(super) struct Strip {
    pub scores: [[f32; BLOCK]; STRIP],
    pub first_row: usize,
    pub columns: Range<usize>,
    /// Whether the cells left of the diagonal may be skipped.
    upper: bool,
}

impl Strip {
    pub fn new(upper: bool) -> Self {
        Self { scores: [[0.0; BLOCK]; STRIP], first_row: 0, columns: 0..0, upper }
    }

    /// Iterates over the offsets of the chunks of `width` columns that must be filled.
    #[inline(always)]
    pub fn iter_chunk_offsets(&self, width: usize) -> impl Iterator<Item = usize> + use<> {
        let skipped =
            if self.upper { self.first_row.saturating_sub(self.columns.start) } else { 0 };
        (skipped / width..self.columns.len().min(BLOCK).div_ceil(width)).map(move |run| run * width)
    }

    /// Zeroes the cells past the last column and, in a symmetric comparison, on the diagonal.
    pub fn clear_margins(&mut self, symmetric: bool) {
        for (row, scores) in (self.first_row..).zip(&mut self.scores) {
            if self.columns.len() < BLOCK {
                scores[self.columns.len()..].fill(0.0);
            }
            if symmetric && self.columns.contains(&row) {
                scores[row - self.columns.start] = 0.0;
            }
        }
    }
}

/// Series as rows of `depth` words, and then `STRIP` rows of zeros.
struct Words {
    words: Vec<u32>,
    row_count: usize,
    depth: usize,
}

impl Words {
    /// Fills each row's words with `encode`. Also returns the maximum error that `encode` returns.
    fn new(
        values: &Array2<f64>,
        depth: usize,
        encode: impl Fn(&[f64], &mut [u32]) -> f64 + Sync,
    ) -> (Self, f64) {
        let row_count = values.nrows();
        let mut words = vec![0; (row_count + STRIP) * depth];
        let encoded = words.par_chunks_mut(depth).take(row_count).enumerate();
        let errors = encoded.map(|(row, words)| encode(get_row(values, row), words));
        let max_error = errors.reduce(|| 0.0, f64::max);
        (Self { words, row_count, depth }, max_error)
    }

    #[inline(always)]
    fn get_words(&self, row: usize) -> &[u32] {
        &self.words[row * self.depth..][..self.depth]
    }
}

/// Columns regrouped so that the kernel reads them in order: panel, then word, then column.
pub(super) struct Panels {
    lines: Vec<CacheLine>,
    column_count: usize,
    /// The source column indices, or `None` for all columns.
    selected_columns: Option<Vec<u32>>,
    depth: usize,
}

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C, align(64))]
pub(super) struct CacheLine([u32; 16]);

impl Panels {
    pub fn count_blocks(&self) -> usize {
        self.column_count.div_ceil(BLOCK)
    }
}

pub(super) struct Scorer {
    pub level: Level,
    comparison: Arc<Comparison>,
    rows: Words,
    against: Option<Words>,
    /// The value of one unit of a fixed-point sum; `None` for floats.
    fixed_point_unit: Option<f32>,
    error_bound: f32,
}

impl Scorer {
    pub fn pack_floats(level: Level, comparison: &Arc<Comparison>) -> Self {
        if comparison.get_pairwise_correlation().is_some() {
            return Self::with_missing_values(level, comparison);
        }
        let encode = |values: &[f64], words: &mut [u32]| {
            words.iter_mut().zip(values).for_each(|(word, &x)| *word = (x as f32).to_bits());
            // Summing T products of unit vectors can lose T half-ulps.
            (values.len() + 2) as f64 * f64::from(f32::EPSILON) / 2.0
        };
        let scorer = Self::new(level, comparison, None, encode);
        let get_error =
            |distance: &Distance| distance.get_error_bound(comparison.rows(), comparison.columns());
        Self {
            error_bound: comparison.get_distance().map_or(scorer.error_bound, get_error),
            ..scorer
        }
    }

    fn with_missing_values(level: Level, comparison: &Arc<Comparison>) -> Self {
        let encode = |values: &[f64], words: &mut [u32]| {
            for (words, power) in words.chunks_mut(values.len()).zip([1, 2, 0]) {
                for (word, value) in words.iter_mut().zip(values).filter(|(_, x)| !x.is_nan()) {
                    *word = (value.powi(power) as f32).to_bits();
                }
            }
            0.0
        };
        Self {
            error_bound: get_pairwise_error_bound(comparison.samples()),
            ..Self::new(level, comparison, None, encode)
        }
    }

    /// Creates the fastest scorer that is accurate enough to select candidates.
    pub fn pack_for_selection(level: Level, comparison: &Arc<Comparison>) -> Self {
        if comparison.get_distance().is_some() || comparison.get_pairwise_correlation().is_some() {
            return Self::pack_floats(level, comparison);
        }
        let samples = comparison.samples();
        let get_max_bits = |values: &Array2<f64>| {
            let rows = (0..values.nrows()).into_par_iter().map(|row| get_row(values, row));
            rows.filter_map(|row| row.iter().map(|&x| (x as f32).abs().to_bits()).max()).max()
        };
        let against =
            (!comparison.is_self_comparison()).then(|| get_max_bits(comparison.columns()));
        let max_magnitude =
            f32::from_bits(get_max_bits(comparison.rows()).max(against.flatten()).unwrap_or(0));
        // Values must fit 16 bits, and the squared norm of a rounded row must fit 31.
        let scale = (32_766.0 / f64::from(max_magnitude)).min(46_340.0 - (samples as f64).sqrt());
        let encode = |values: &[f64], words: &mut [u32]| {
            let halves: &mut [i16] = bytemuck::cast_slice_mut(words);
            let mut squared_error = 0_u64;
            for (half, &value) in halves.iter_mut().zip(values) {
                // Adding 1.5 * 2^44 leaves the value in the low bits, in units of 1/256.
                let fixed_point =
                    (value * scale + f64::from(3 << 11) * 4_294_967_296.0).to_bits() as i32;
                *half = ((fixed_point + 128) >> 8) as i16;
                let rounding_error =
                    u64::from((fixed_point - (i32::from(*half) << 8)).unsigned_abs() + 1);
                squared_error += rounding_error * rounding_error;
            }
            // By Cauchy-Schwarz, this bounds the error that rounding the row adds to a score.
            (squared_error as f64).sqrt() / 256.0 / scale
        };
        Self::new(level, comparison, Some(scale.powi(-2) as f32), encode)
    }

    /// `encode` returns the row's contribution to the error of a score.
    fn new(
        level: Level,
        comparison: &Arc<Comparison>,
        fixed_point_unit: Option<f32>,
        encode: impl Fn(&[f64], &mut [u32]) -> f64 + Sync,
    ) -> Self {
        let values_per_word = if fixed_point_unit.is_some() { 2 } else { 1 };
        let part_count = if comparison.get_pairwise_correlation().is_some() { 3 } else { 1 };
        let encode_rows = |values: &Array2<f64>| {
            Words::new(values, part_count * values.ncols().div_ceil(values_per_word), &encode)
        };
        let (rows, row_error) = encode_rows(comparison.rows());
        let (against, column_error) =
            (!comparison.is_self_comparison()).then(|| encode_rows(comparison.columns())).unzip();
        let column_error = column_error.unwrap_or(row_error);
        let error_bound =
            (row_error + column_error + row_error * column_error) as f32 + 4.0 * f32::EPSILON;
        Self { level, comparison: comparison.clone(), rows, against, fixed_point_unit, error_bound }
    }

    /// Returns the maximum absolute error of a score.
    pub fn get_error_bound(&self) -> f32 {
        self.error_bound
    }

    /// Packs `selected_columns`, or all columns if it is `None`.
    pub fn pack_panels(&self, selected_columns: Option<&[u32]>) -> Panels {
        let source = self.against.as_ref().unwrap_or(&self.rows);
        let column_count = selected_columns.map_or(source.row_count, <[u32]>::len);
        let width = 2 * get_lane_count(self.level);
        let words = column_count.next_multiple_of(width) * source.depth;
        let mut lines: Vec<CacheLine> = bytemuck::zeroed_vec(words.div_ceil(16));
        let panels =
            bytemuck::cast_slice_mut(&mut lines)[..words].par_chunks_mut(width * source.depth);
        panels.enumerate().for_each(|(index, panel): (_, &mut [u32])| {
            for (lane, column) in (index * width..column_count).take(width).enumerate() {
                let words = source
                    .get_words(selected_columns.map_or(column, |indices| indices[column] as usize));
                panel
                    .chunks_exact_mut(width)
                    .zip(words)
                    .for_each(|(step, &word)| step[lane] = word);
            }
        });
        Panels {
            lines,
            column_count,
            selected_columns: selected_columns.map(<[u32]>::to_vec),
            depth: source.depth,
        }
    }

    /// Positions `strip` at `first_row` and `block`. Returns the words of its rows and columns.
    fn position_strip<'a>(
        &'a self,
        strip: &mut Strip,
        first_row: usize,
        panels: &'a Panels,
        block: usize,
    ) -> ([&'a [u32]; STRIP], &'a [u32]) {
        strip.first_row = first_row;
        strip.columns = block * BLOCK..panels.column_count.min((block + 1) * BLOCK);
        let left = std::array::from_fn(|offset| self.rows.get_words(first_row + offset));
        (left, &bytemuck::cast_slice(&panels.lines)[strip.columns.start * panels.depth..])
    }

    /// Returns the DTW settings if lower bounds can prune it: it is costly, and paths skip no
    /// layer.
    pub fn get_prunable_dtw(&self) -> Option<&Dtw> {
        let Some(Distance::Dtw(dtw)) = self.comparison.get_distance() else { return None };
        (dtw.pattern.is_symmetric() && self.comparison.is_costly()).then_some(dtw)
    }

    /// Like [`Scorer::fill`], with upper bounds on the similarities.
    pub fn fill_upper_bounds(
        &self,
        dtw: &Dtw,
        strip: &mut Strip,
        first_row: usize,
        panels: &Panels,
        block: usize,
    ) {
        let (left, right) = self.position_strip(strip, first_row, panels, block);
        dispatch!(self.level, simd => fill_bounds(simd, dtw, left, right, panels.depth, strip));
    }

    /// Scores `cells`, given as `[row, column]`. It is fastest if they are grouped by row.
    pub fn score_cells(&self, dtw: &Dtw, cells: &[[usize; 2]]) -> Vec<f32> {
        let source = self.against.as_ref().unwrap_or(&self.rows);
        let columns: Vec<_> = cells.iter().map(|&[_, column]| source.get_words(column)).collect();
        let mut remaining = columns.as_slice();
        let pairs = cells.chunk_by(|a, b| a[0] == b[0]).filter_map(|run| {
            Some((self.rows.get_words(run[0][0]), remaining.split_off(..run.len())?))
        });
        let pairs: Vec<_> = pairs.collect();
        dispatch!(self.level, simd => score_scattered(simd, dtw, &pairs))
    }

    /// Scores the rows from `first_row` against one block of the panels.
    pub fn fill(&self, strip: &mut Strip, first_row: usize, panels: &Panels, block: usize) {
        let (left, right) = self.position_strip(strip, first_row, panels, block);
        if let Some(kind) = self.comparison.get_pairwise_correlation() {
            dispatch!(self.level, simd => fill_pairwise(simd, kind, left, right, strip));
            return self.rescore_nan_cells(strip, panels);
        }
        macro_rules! fill {
            ($arithmetic:expr) => { dispatch!(self.level, simd => fill(simd, $arithmetic, left, right, strip)) };
        }
        match (self.comparison.get_distance(), self.fixed_point_unit) {
            (None, Some(fixed_point_unit)) => fill!(Fixed(fixed_point_unit)),
            (None, None) => fill!(Float),
            (Some(Distance::Norm(Norm::Chebyshev)), _) => fill!(DifferenceNorm::<0>),
            (Some(Distance::Norm(Norm::Manhattan)), _) => fill!(DifferenceNorm::<1>),
            (Some(Distance::Norm(Norm::Euclidean)), _) => fill!(DifferenceNorm::<2>),
            (Some(Distance::Norm(Norm::Cubic)), _) => {
                fill!(DifferenceNorm::<3>);
                dispatch!(self.level, _ => take_cube_roots(strip));
            }
            (Some(Distance::Dtw(dtw)), _) => {
                dispatch!(self.level, simd => fill_dtw(simd, dtw, left, right, panels.depth, strip));
            }
            // A custom distance is costly, so its panels are never a column sample.
            (Some(Distance::Custom { .. }), _) => {
                for (offset, row) in (first_row..self.rows.row_count).take(STRIP).enumerate() {
                    for cell in strip.iter_chunk_offsets(1) {
                        strip.scores[offset][cell] =
                            self.comparison.compute_similarity(row, strip.columns.start + cell)
                                as f32;
                    }
                }
            }
        }
    }

    /// Rescores in f64 the cells of `strip` that are NaN.
    fn rescore_nan_cells(&self, strip: &mut Strip, panels: &Panels) {
        let columns = strip.columns.clone();
        for (row, scores) in (strip.first_row..).zip(&mut strip.scores) {
            if !scores.iter().fold(false, |has_nan, score| has_nan | score.is_nan()) {
                continue;
            }
            for (column, score) in (columns.start..).zip(scores).filter(|(_, score)| score.is_nan())
            {
                *score = 0.0;
                if row < self.rows.row_count && column < columns.end {
                    let column = panels
                        .selected_columns
                        .as_ref()
                        .map_or(column, |indices| indices[column] as usize);
                    *score = self.comparison.compute_similarity(row, column) as f32;
                }
            }
        }
    }
}

/// Returns the number of f32 lanes in a vector.
pub(super) fn get_lane_count(level: Level) -> usize {
    fn get_len<S: Simd>(_: S) -> usize {
        S::f32s::LEN
    }
    dispatch!(level, simd => get_len(simd))
}
