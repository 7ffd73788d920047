//! Products of weights with a block of vectors.

use fearless_simd::{Level, dispatch, prelude::*};
use ndarray::{ArrayView2, ArrayViewMut2, Axis};

use super::arithmetic::{Float, compute_products};
use super::scorer::{BLOCK, CacheLine, STRIP, get_lane_count};

/// A block of vectors, as panels that are a few SIMD vectors wide.
pub(super) struct Vectors {
    level: Level,
    /// The width of each panel, and its words by row of the block.
    panels: Vec<(usize, Vec<CacheLine>)>,
    /// The number of vectors, with padding.
    pub width: usize,
}

impl Vectors {
    pub fn new(level: Level, vectors: ArrayView2<f32>) -> Self {
        let lanes = get_lane_count(level);
        let pack_panel = |source: ArrayView2<f32>| {
            let width = source.ncols().next_multiple_of(lanes);
            let mut lines: Vec<CacheLine> =
                bytemuck::zeroed_vec((source.nrows() * width).div_ceil(16));
            let cells: &mut [f32] = bytemuck::cast_slice_mut(&mut lines);
            for (cells, row) in cells.chunks_mut(width).zip(source.rows()) {
                row.assign_to(&mut cells[..row.len()]);
            }
            (width, lines)
        };
        let panels = vectors
            .axis_chunks_iter(Axis(1), get_max_panel_vectors(lanes) * lanes)
            .map(pack_panel)
            .collect();
        Self { level, panels, width: vectors.ncols().next_multiple_of(lanes) }
    }

    /// Adds to `output` the product of a strip of `weights` and the vectors' rows from `first_row`.
    pub fn add_product<'a>(
        &self,
        weights: [&[f32]; STRIP],
        first_row: usize,
        output: impl Iterator<Item = &'a mut [f32]>,
    ) {
        let mut rows: [&mut [f32]; STRIP] = Default::default();
        rows.iter_mut().zip(output).for_each(|(row, output)| *row = output);
        self.add_to_rows(weights.map(bytemuck::cast_slice), first_row, &mut rows);
    }

    /// Like [`Self::add_product`] for any number of contiguous rows, `BLOCK` columns at a time.
    pub fn add_products(
        &self,
        weights: ArrayView2<f32>,
        first_row: usize,
        mut output: ArrayViewMut2<f32>,
    ) {
        const CONTIGUOUS: &str = "rows are contiguous";
        let strips = weights.axis_chunks_iter(Axis(0), STRIP);
        for (strip, mut output) in strips.zip(output.axis_chunks_iter_mut(Axis(0), STRIP)) {
            let get_row = |row: usize| strip.row(row.min(strip.nrows() - 1)).to_slice();
            let rows: [&[f32]; STRIP] =
                std::array::from_fn(|index| get_row(index).expect(CONTIGUOUS));
            for start in (0..strip.ncols()).step_by(BLOCK) {
                let block = rows.map(|row| &row[start..row.len().min(start + BLOCK)]);
                let output = output.outer_iter_mut().map(|row| row.into_slice().expect(CONTIGUOUS));
                self.add_product(block, first_row + start, output);
            }
        }
    }

    fn add_to_rows(
        &self,
        weights: [&[u32]; STRIP],
        first_row: usize,
        rows: &mut [&mut [f32]; STRIP],
    ) {
        let mut column = 0;
        for (width, lines) in &self.panels {
            let panel =
                &bytemuck::cast_slice(lines)[first_row * width..][..weights[0].len() * width];
            dispatch!(self.level, simd => add_panel(simd, weights, (panel, *width), rows, column));
            column += width;
        }
    }
}

/// The maximum panel width in SIMD vectors. Its sums must fit the registers: 32 on AVX-512.
const fn get_max_panel_vectors(lanes: usize) -> usize {
    if lanes == 16 { 4 } else { 2 }
}

#[inline(always)]
fn add_panel<S: Simd>(
    simd: S,
    weights: [&[u32]; STRIP],
    (panel, width): (&[u32], usize),
    rows: &mut [&mut [f32]; STRIP],
    column: usize,
) {
    match (width / S::f32s::LEN).min(get_max_panel_vectors(S::f32s::LEN)) {
        1 => add_sums(simd, compute_products::<S, Float, 1>(simd, weights, panel), rows, column),
        2 => add_sums(simd, compute_products::<S, Float, 2>(simd, weights, panel), rows, column),
        3 => add_sums(simd, compute_products::<S, Float, 3>(simd, weights, panel), rows, column),
        4 => add_sums(simd, compute_products::<S, Float, 4>(simd, weights, panel), rows, column),
        _ => unreachable!("a panel is 1 to 4 vectors wide"),
    }
}

/// Adds `sums` to `rows` from `column`. Empty rows are past the end of the output, and are skipped.
#[inline(always)]
fn add_sums<S: Simd, const N: usize>(
    simd: S,
    sums: [[S::u32s; N]; STRIP],
    rows: &mut [&mut [f32]; STRIP],
    column: usize,
) {
    let lanes = S::f32s::LEN;
    for (row, sums) in rows.iter_mut().zip(sums) {
        if let Some(cells) = row.get_mut(column..column + N * lanes) {
            for (cells, sum) in cells.chunks_exact_mut(lanes).zip(sums) {
                (S::f32s::from_slice(simd, cells) + sum.bitcast::<S::f32s>()).store_slice(cells);
            }
        }
    }
}
