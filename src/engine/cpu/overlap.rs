//! Topological overlap. The square of the adjacency matrix is a sum over blocks of its rows, so the
//! matrix itself is never resident.

use std::ops::Range;

use fearless_simd::Level;
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, azip, s};
use rayon::prelude::*;

use super::scorer::get_lane_count;
use super::vectors::Vectors;
use crate::engine::kernels::{OVERLAP_BLOCK_ROWS, OverlapRequest, OverlapSink};
use crate::{Progress, Result};

/// Products of smaller weights would be subnormal, which is slow.
const MIN_WEIGHT: f32 = 1e-18;

/// Columns per task. Their part of a row block of weights stays in the second-level cache.
const GROUP_COLUMNS: usize = 128;

/// `compute_adjacency` returns whole rows of the adjacency matrix, or only their upper triangle.
/// A cell and its mirror image add the same terms in the same order, so they have the same bits.
pub(super) fn stream_overlap(
    level: Level,
    row_count: usize,
    compute_adjacency: impl Fn(Range<usize>, bool) -> Array2<f32>,
    request: &OverlapRequest,
    progress: &dyn Progress,
    sink: &mut OverlapSink,
) -> Result<()> {
    let get_first_column = |first_row| if request.is_upper_only { first_row } else { 0 };
    // A negative zero is written to memory. Reading a fresh page first would fault twice, and
    // interrupt every thread.
    let allocate = |first_row: usize| {
        let height = OVERLAP_BLOCK_ROWS.min(request.rows.end - first_row);
        let width =
            (row_count - get_first_column(first_row)).next_multiple_of(get_lane_count(level));
        (first_row, Array2::from_elem((height, width), -0.0))
    };
    let first_rows = request.rows.clone().into_par_iter().step_by(OVERLAP_BLOCK_ROWS);
    let mut squares: Vec<(usize, Array2<f32>)> = first_rows.map(allocate).collect();
    let mut degrees = vec![0.0; row_count];

    for first_term in (0..row_count).step_by(OVERLAP_BLOCK_ROWS) {
        let mut weights =
            compute_adjacency(first_term..row_count.min(first_term + OVERLAP_BLOCK_ROWS), false);
        let pack = |(mut group, degrees): (ArrayViewMut2<f32>, &mut [f32])| {
            add_column_sums(group.view_mut(), degrees);
            Vectors::new(level, group.view())
        };
        let groups = weights.axis_chunks_iter_mut(Axis(1), GROUP_COLUMNS).into_par_iter();
        let groups: Vec<_> = groups.zip(degrees.par_chunks_mut(GROUP_COLUMNS)).map(pack).collect();

        squares.par_iter_mut().with_max_len(1).for_each(|(first_row, square)| {
            let left =
                transpose_block(weights.slice(s![.., *first_row..*first_row + square.nrows()]));
            let parts = square.axis_chunks_iter_mut(Axis(1), GROUP_COLUMNS).into_par_iter();
            (parts.zip(&groups[get_first_column(*first_row) / GROUP_COLUMNS..]).with_max_len(4))
                .for_each(|(part, group)| group.add_products(left.view(), 0, part));
        });
        progress.advance(
            squares.iter().map(|(_, square)| (square.len() * weights.nrows()) as u64).sum(),
        );
    }

    for (first_row, square) in squares {
        let first_column = get_first_column(first_row);
        let weights =
            compute_adjacency(first_row..first_row + square.nrows(), request.is_upper_only);
        let mut overlap = square.slice_move(s![.., ..row_count - first_column]);
        let rows = overlap.outer_iter_mut().into_par_iter().zip(weights.outer_iter()).enumerate();
        rows.for_each(|(offset, (mut cells, weights))| {
            let (row_degree, weights) =
                (degrees[first_row + offset], weights.slice(s![first_column..]));
            azip!((cell in &mut cells, &a in weights, &degree in &degrees[first_column..]) {
                *cell = ((*cell + a) / (row_degree.min(degree) + 1.0 - a)).min(1.0);
            });
            cells[first_row + offset - first_column] = 1.0;
        });
        sink([first_row, first_column], overlap.view())?;
    }
    Ok(())
}

/// Adds each column of a group of weights to its sum, and zeroes weights below [`MIN_WEIGHT`].
fn add_column_sums(mut group: ArrayViewMut2<f32>, sums: &mut [f32]) {
    // Summing in two stages loses less to rounding.
    let mut parts = [0.0; GROUP_COLUMNS];
    for row in group.outer_iter_mut() {
        for (weight, part) in
            row.into_slice().expect("rows are contiguous").iter_mut().zip(&mut parts)
        {
            *part += *weight;
            *weight = if *weight >= MIN_WEIGHT { *weight } else { 0.0 };
        }
    }
    sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += part);
}

fn transpose_block(block: ArrayView2<f32>) -> Array2<f32> {
    // Rows of a power of two in length would all compete for one set of the cache.
    let mut rows = Array2::zeros((block.ncols(), block.nrows() + 16));
    rows.slice_collapse(s![.., ..block.nrows()]);
    for (mut target, source) in
        rows.axis_chunks_iter_mut(Axis(1), 16).zip(block.axis_chunks_iter(Axis(0), 16))
    {
        target.assign(&source.t());
    }
    rows
}
