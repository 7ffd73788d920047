//! Topological overlap (Zhang and Horvath 2005): how much two features share their neighbours.
//!
//! With weights a, 0 on the diagonal, and their row sums k,
//! TOM_ij = ((a a)_ij + a_ij) / (min(k_i, k_j) + 1 - a_ij).

use std::collections::HashMap;

use ndarray::{Array2, ArrayView2, Zip, s};

use super::comparison::Comparison;
use super::kernels::{OVERLAP_BLOCK_ROWS, OverlapRequest, OverlapSink, ROW_ALIGNMENT};
use super::pairs::{Pairs, mirror_upper_triangle};
use super::soft_threshold::SoftThreshold;
use crate::error::ensure;
use crate::memory::{Bytes, Need};
use crate::{DeviceError, Progress, Result};

/// Row blocks of weights that are resident beside the overlap.
const SCRATCH_BLOCK_COUNT: u64 = 2;
/// The relative error that is allowed for the rounding of a long f32 sum.
const SUM_TOLERANCE: f64 = 1e-3;
/// Tensor cores that flush subnormal f16 numbers lose up to this much of each weight.
const FLUSHED_WEIGHT: f64 = 4e-9;

impl Comparison {
    /// The approximate cost of the topological overlap, in multiply-adds.
    pub fn estimate_overlap_work(&self) -> f64 {
        (self.shape().0 as f64).powi(3) / 2.0 + 2.0 * self.work()
    }
}

impl Pairs {
    /// The peak memory of [`Pairs::stream_overlap`]. It is freed as the blocks are streamed.
    pub fn estimate_overlap_memory(row_count: usize) -> Bytes {
        let block_count = row_count.div_ceil(OVERLAP_BLOCK_ROWS) as u64;
        let triangle = block_count + 1 + 2 * SCRATCH_BLOCK_COUNT;
        Bytes(get_row_block_bytes(row_count).saturating_mul(triangle) / 2)
    }

    /// Passes blocks of the topological overlap to `sink`, each with the row and column of its
    /// first cell, until they cover the upper triangle. Cells left of the diagonal are arbitrary,
    /// and after a GPU fault some cells are passed again.
    pub fn stream_overlap(
        &self,
        soft: SoftThreshold,
        progress: &dyn Progress,
        mut sink: impl FnMut([usize; 2], ArrayView2<f32>) -> Result<()>,
    ) -> Result<()> {
        let rows = 0..self.start_overlap(true, progress)?;
        let request =
            OverlapRequest { soft, rows, is_upper_only: true, is_exactly_symmetric: false };
        self.stream_checked_overlap(&request, progress, &mut sink)
    }

    /// The minimum memory of [`Pairs::stream_overlap_matrix`].
    pub fn estimate_overlap_matrix_memory(&self) -> Need {
        let block_bytes = get_row_block_bytes(self.comparison().shape().0);
        self.estimate_matrix_memory().and((block_bytes * (SCRATCH_BLOCK_COUNT + 1)) as f64)
    }

    /// Streams whole rows of the topological overlap to `sink`, with the index of the first. If
    /// `available_memory` cannot hold half of it, the same values take twice the time or more.
    pub fn stream_overlap_matrix(
        &self,
        soft: SoftThreshold,
        available_memory: Bytes,
        progress: &dyn Progress,
        mut sink: impl FnMut(usize, ArrayView2<f32>) -> Result<()>,
    ) -> Result<()> {
        let row_count = self.comparison().shape().0;
        let extra_blocks = available_memory.0 / get_row_block_bytes(row_count);
        let blocks_per_pass = 1 + extra_blocks.min(row_count as u64) as usize;
        let is_upper_only = 2 * blocks_per_pass > row_count.div_ceil(OVERLAP_BLOCK_ROWS);
        self.start_overlap(is_upper_only, progress)?;
        let height = if is_upper_only { row_count } else { blocks_per_pass * OVERLAP_BLOCK_ROWS };
        for start in (0..row_count).step_by(height) {
            let rows = start..row_count.min(start + height);
            let request = OverlapRequest { soft, rows, is_upper_only, is_exactly_symmetric: true };
            let row_blocks = self.collect_row_blocks(&request, progress)?;
            for (index, row_block) in row_blocks.iter().enumerate() {
                let first_row = start + index * OVERLAP_BLOCK_ROWS;
                if is_upper_only {
                    let mut whole_rows = Array2::zeros((row_block.nrows(), row_count));
                    whole_rows.slice_mut(s![.., first_row..]).assign(row_block);
                    mirror_upper_triangle(&mut whole_rows, &row_blocks[..index]);
                    sink(first_row, whole_rows.view())?;
                } else {
                    sink(first_row, row_block.view())?;
                }
            }
        }
        Ok(())
    }

    /// Starts the stage, and returns the row count.
    fn start_overlap(&self, is_upper_only: bool, progress: &dyn Progress) -> Result<usize> {
        self.require_correlation()?;
        let (comparison, row_count) = (self.comparison(), self.comparison().shape().0);
        ensure!(comparison.is_self_comparison(), "topological overlap is within one table");
        let mean_width =
            if is_upper_only { row_count.midpoint(OVERLAP_BLOCK_ROWS) } else { row_count };
        let cell_count = (row_count * mean_width.min(row_count)) as u64;
        progress.stage("topological overlap", cell_count.saturating_mul(row_count as u64));
        Ok(row_count)
    }

    /// The rows of `request`, in blocks. If it is upper-only, a block starts at its diagonal.
    fn collect_row_blocks(
        &self,
        request: &OverlapRequest,
        progress: &dyn Progress,
    ) -> Result<Vec<Array2<f32>>> {
        let (rows, column_count) = (&request.rows, self.comparison().shape().1);
        let first_rows = rows.clone().step_by(OVERLAP_BLOCK_ROWS);
        // Zeroed pages take no memory until they are written.
        let allocate = |first_row: usize| {
            let width = column_count - if request.is_upper_only { first_row } else { 0 };
            Array2::zeros((OVERLAP_BLOCK_ROWS.min(rows.end - first_row), width))
        };
        let mut row_blocks = Vec::from_iter(first_rows.clone().map(allocate));
        self.stream_checked_overlap(request, progress, &mut |[top, left], block| {
            for (first_row, target) in first_rows.clone().zip(&mut row_blocks) {
                let first_column = column_count - target.ncols();
                let rows =
                    top.max(first_row)..(top + block.nrows()).min(first_row + target.nrows());
                let columns = left.max(first_column)..left + block.ncols();
                if !rows.is_empty() && !columns.is_empty() {
                    let source =
                        block.slice(s![rows.start - top..rows.end - top, columns.start - left..]);
                    let mut target = target.slice_mut(s![
                        rows.start - first_row..rows.end - first_row,
                        columns.start - first_column..columns.end - first_column
                    ]);
                    Zip::from(target.rows_mut())
                        .and(source.rows())
                        .par_for_each(|mut target, source| target.assign(&source));
                }
            }
            Ok(())
        })?;
        Ok(row_blocks)
    }

    /// Compares the top right cell of each block with f64 before `sink` receives it.
    fn stream_checked_overlap(
        &self,
        request: &OverlapRequest,
        progress: &dyn Progress,
        sink: &mut OverlapSink,
    ) -> Result<()> {
        self.run_job(|kernels| {
            let mut weights_by_row = HashMap::new();
            kernels.stream_overlap(request, progress, &mut |[row, first_column], block| {
                let column = first_column + block.ncols() - 1;
                for row in [row, column] {
                    let compute =
                        || self.compute_weight_ranges(request.soft, row, kernels.get_error_bound());
                    weights_by_row.entry(row).or_insert_with(compute);
                }
                let [min, max] = match row == column {
                    true => [1.0; 2],
                    false => bound_overlap(&weights_by_row[&row], &weights_by_row[&column], column),
                };
                let actual = block[[0, block.ncols() - 1]].into();
                let name = format_args!("the overlap of rows {row} and {column}");
                DeviceError::check_value(
                    name,
                    actual,
                    min.midpoint(max),
                    (max - min) / 2.0 + 1e-7,
                )?;
                sink([row, first_column], block)
            })
        })
    }
}

/// The range of the overlap of two rows, from the ranges of their weights `x` and `y`.
fn bound_overlap(x: &[[f32; 2]], y: &[[f32; 2]], y_index: usize) -> [f64; 2] {
    [(0, -1.0), (1, 1.0)].map(|(end, direction)| {
        let product: f64 =
            x.iter().zip(y).map(|(x, y)| f64::from(x[end]) * f64::from(y[end])).sum();
        let [x_degree, y_degree] =
            [x, y].map(|row| row.iter().map(|range| f64::from(range[1 - end])).sum::<f64>());
        let weight = f64::from(x[y_index][end]);
        let denominator = (x_degree.min(y_degree) + 1.0 - weight).max(1.0);
        (((product + weight) * (1.0 + direction * SUM_TOLERANCE)
            + direction * FLUSHED_WEIGHT * (x_degree + y_degree))
            / denominator)
            .min(1.0)
    })
}

fn get_row_block_bytes(column_count: usize) -> u64 {
    let padded_count = column_count.next_multiple_of(ROW_ALIGNMENT);
    (OVERLAP_BLOCK_ROWS.min(padded_count) * padded_count * size_of::<f32>()) as u64
}
