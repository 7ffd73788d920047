//! Runs a kernel that consumes tiles over a part of the score matrix, in blocks that respect the
//! limits of the device.

use std::ops::Range;

use bytemuck::Pod;
use wgpu::Buffer;

use super::block::{Block, BlockParameters};
use super::device::Gpu;
use super::kernel::{Kernel, Tile};
use super::limits::{Budget, MAX_WORKGROUPS, TILE, round_to_tiles};
use super::pairwise::IndexMap;
use super::series::Series;
use super::{dtw, pairwise};
use crate::engine::{Comparison, Dtw, Norm};
use crate::{DeviceError, Result};

/// The cells of a block whose scores are stored: enough to fill the largest GPU.
const MAX_STORED_CELLS: usize = 1 << 24;
/// The rows or columns of a block. `score_pairwise.wgsl` has two workgroups per tile on each side.
const MAX_SIDE: usize = MAX_WORKGROUPS * TILE / 2;
/// What a consumer costs per cell, in multiply-adds.
const CONSUMER_WORK: usize = 16;

/// How the scores of a grid are computed.
#[derive(Clone, Copy)]
pub(super) enum Scoring<'a> {
    /// Dot products, by [`Tile::Dot`] or [`Tile::Cooperative`].
    Product(Tile),
    Norm(Norm),
    Dtw(Dtw),
    /// A correlation with missing values.
    Pairwise(&'a Comparison, IndexMap<'a>),
}

/// The matrix of scores between two sets of series.
#[derive(Clone, Copy)]
pub(super) struct Grid<'a> {
    pub gpu: &'a Gpu,
    pub budget: Budget,
    pub rows: &'a Series,
    pub columns: &'a Series,
    pub scoring: Scoring<'a>,
    pub is_self_comparison: bool,
    /// Whether the tiles left of the diagonal are skipped.
    pub is_upper_only: bool,
}

/// A kernel that consumes tiles, with its own parameters and buffers.
pub(super) struct Consumer<'a, C> {
    pub kernel: fn(Tile) -> Kernel,
    pub config: C,
    pub buffers: &'a [&'a Buffer],
}

impl<'a> Grid<'a> {
    /// The whole matrix between two tables.
    pub fn new(
        gpu: &'a Gpu,
        budget: Budget,
        [rows, columns]: [&'a Series; 2],
        scoring: Scoring<'a>,
    ) -> Self {
        Self {
            gpu,
            budget,
            rows,
            columns,
            scoring,
            is_self_comparison: false,
            is_upper_only: false,
        }
    }

    /// The grid of a symmetric score, with rows and columns exchanged.
    pub fn transpose(self) -> Self {
        Self { rows: self.columns, columns: self.rows, ..self.map_indices(IndexMap::Transposed) }
    }

    /// The grid of the rows against `series`, which holds the columns at `indices`.
    pub fn sample_columns(self, series: &'a Series, indices: &'a [u32]) -> Self {
        Self {
            columns: series,
            is_self_comparison: false,
            ..self.map_indices(IndexMap::Sampled(indices))
        }
    }

    /// Records the dispatches of `consumer` over `rows` and `columns`, which start on tile
    /// boundaries. `on_block` is called for each block that has been recorded.
    pub fn run_consumer<C: Pod>(
        &self,
        consumer: &Consumer<C>,
        [rows, columns]: [Range<usize>; 2],
        mut on_block: impl FnMut(&Block),
    ) -> Result<()> {
        let kernel = (consumer.kernel)(self.get_tile());
        let mut remaining_rows = rows;
        while !remaining_rows.is_empty() {
            // Square blocks reuse the most operands, unless there are few columns.
            let max_cells = self.get_max_cells(kernel);
            let height =
                max_cells.isqrt().max(max_cells / columns.len().next_multiple_of(TILE).max(1));
            let rows = self.rows.take_rows(&remaining_rows, round_to_tiles(height.min(MAX_SIDE)));
            let first_column = if self.is_upper_only { rows.start } else { 0 };
            let mut remaining_columns = columns.start.max(first_column)..columns.end;
            while !remaining_columns.is_empty() {
                let width = self.get_max_cells(kernel) / rows.len().next_multiple_of(TILE);
                let columns =
                    self.columns.take_rows(&remaining_columns, round_to_tiles(width.min(MAX_SIDE)));
                remaining_columns.start = columns.end;
                let block = self.create_block(rows.clone(), columns);
                self.dispatch_block(kernel, consumer, &block)?;
                on_block(&block);
            }
            remaining_rows.start = rows.end;
        }
        Ok(())
    }

    /// Checks a row and a column that the device has returned.
    pub fn check_indices(&self, row: usize, column: usize) -> Result<()> {
        let (row_count, column_count) = (self.rows.rows.end, self.columns.rows.end);
        if row < row_count && column < column_count {
            return Ok(());
        }
        let reason =
            format!("it returned cell ({row}, {column}) of a {row_count} x {column_count} matrix");
        Err(DeviceError::WrongResult(reason).into())
    }

    fn map_indices(mut self, index_map: IndexMap<'a>) -> Self {
        if let Scoring::Pairwise(_, current) = &mut self.scoring {
            *current = index_map;
        }
        self
    }

    fn get_tile(&self) -> Tile {
        match self.scoring {
            Scoring::Product(tile) => tile,
            Scoring::Norm(norm) => Tile::Norm(norm),
            Scoring::Dtw(_) | Scoring::Pairwise(..) => Tile::Stored,
        }
    }

    /// The multiply-adds per cell in the consumer's dispatch.
    fn get_cell_work(&self) -> usize {
        CONSUMER_WORK + if self.get_tile() == Tile::Stored { 0 } else { self.rows.sample_count }
    }

    fn get_max_cells(&self, kernel: Kernel) -> usize {
        let get_max_work = |kernel| self.gpu.get_max_work(self.budget, kernel);
        let storable_cells = (self.budget.buffer_bytes / size_of::<f32>()).min(MAX_STORED_CELLS);
        (get_max_work(kernel) / self.get_cell_work()).min(match self.scoring {
            Scoring::Product(_) | Scoring::Norm(_) => usize::MAX,
            Scoring::Dtw(_) => storable_cells,
            Scoring::Pairwise(..) => {
                let cell_work = pairwise::WORK_PER_SAMPLE * self.rows.sample_count;
                storable_cells.min(get_max_work(Kernel::ScorePairwise) / cell_work)
            }
        })
    }

    fn create_block(&self, rows: Range<usize>, columns: Range<usize>) -> Block<'a> {
        let (row_buffer, row_tile) = self.rows.locate_row(rows.start);
        let (column_buffer, column_tile) = self.columns.locate_row(columns.start);
        let parameters = BlockParameters {
            start: [columns.start as u32, rows.start as u32],
            end: [columns.end as u32, rows.end as u32],
            first_tile: [column_tile as u32, row_tile as u32],
            sample_count: [self.columns.sample_count as u32, self.rows.sample_count as u32],
            depth: [self.columns.depth as u32, self.rows.depth as u32],
            is_self_comparison: self.is_self_comparison.into(),
            is_upper_only: self.is_upper_only.into(),
        };
        Block { rows, columns, parameters, series: [row_buffer, column_buffer] }
    }

    fn dispatch_block<C: Pod>(
        &self,
        kernel: Kernel,
        consumer: &Consumer<C>,
        block: &Block,
    ) -> Result<()> {
        let stored_scores = match self.scoring {
            Scoring::Product(_) | Scoring::Norm(_) => None,
            Scoring::Dtw(dtw) => Some(dtw::score_block(self.gpu, self.budget, block, dtw)?),
            Scoring::Pairwise(comparison, index_map) => {
                Some(pairwise::score_block(self.gpu, block, comparison, index_map)?)
            }
        };
        let tile_inputs =
            stored_scores.as_deref().map_or(block.series.into(), |scores| vec![scores]);
        self.gpu.dispatch(
            kernel,
            &block.encode_immediates(&consumer.config),
            &[consumer.buffers, &tile_inputs],
            block.get_workgroup_counts(),
            block.count_cells() * self.get_cell_work(),
        )
    }
}
