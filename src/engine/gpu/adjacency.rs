//! The adjacency matrix on the device, and sums over its rows.
//!
//! The matrix is divided into panels of whole rows. Those that the budget allows stay resident, and
//! the others are computed again whenever they are required.

use std::ops::Range;
use std::sync::Mutex;

use bytemuck::{Pod, Zeroable};
use ndarray::{Array2, ArrayView2, ArrayViewMut2, Axis, s};
use wgpu::Buffer;

use super::device::{Gpu, Reservation};
use super::grid::{Consumer, Grid};
use super::kernel::Kernel;
use super::limits::{TILE, split_range};
use super::pool::PooledBuffer;
use super::scores::{ScoresConfig, view_padded_block};
use super::series::Series;
use crate::engine::SoftThreshold;
use crate::{Progress, Result};

/// Mirrors `CHUNK` in `shaders/shared/row_sums.wgsl`.
const TERMS_PER_CHUNK: usize = 1024;
/// The sums that one thread of `shaders/shared/row_sums.wgsl` makes for a row.
const OUTPUTS_PER_GROUP: usize = 16;
/// Keeps the sums of a panel within one dimension of a dispatch.
const MAX_PANEL_ROWS: usize = 1 << 17;
/// Vectors per pass over the panels. Then no buffer of a pass is larger than a panel.
pub(super) const MAX_VECTORS: usize = TILE;

/// Mirrors `Config` in `shaders/shared/row_sums.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct RowSumsConfig {
    pub tile_count: u32,
    pub depth: u32,
    pub output_group_count: u32,
    pub first_chunk: u32,
}

/// Mirrors `Config` in `shaders/add_partial_sums.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct PartialSumsConfig {
    pub chunk_count: u32,
    pub chunk_len: u32,
}

/// The weights of a comparison, with zeros on the diagonal.
pub(super) struct Adjacency<'a> {
    /// The transpose of the comparison, since a tile yields adjacent columns and a panel stores
    /// adjacent rows.
    grid: Grid<'a>,
    soft: SoftThreshold,
    panel_rows: usize,
    /// An entry for each panel that may stay resident.
    resident_panels: Vec<Option<Series>>,
    _reservation: Reservation,
}

impl<'a> Adjacency<'a> {
    /// Panels have at most `max_panel_rows` rows, and stay resident only if `is_reused`.
    pub fn new(
        grid: Grid<'a>,
        soft: SoftThreshold,
        max_panel_rows: usize,
        is_reused: bool,
    ) -> Self {
        let grid = grid.transpose();
        let row_count = grid.columns.rows.end.next_multiple_of(TILE);
        let row_bytes = grid.rows.rows.end.next_multiple_of(TILE) * size_of::<f32>();
        let max_panel_rows =
            grid.budget.get_rows_per_buffer(row_bytes).min(max_panel_rows).min(MAX_PANEL_ROWS);
        let panel_count = row_count.div_ceil(max_panel_rows);
        let panel_rows = row_count.div_ceil(panel_count).next_multiple_of(TILE);
        let panel_bytes = panel_rows * row_bytes;
        let requested_bytes = if is_reused { panel_count * panel_bytes } else { 0 };
        let reservation = grid.gpu.reserve_memory(grid.budget, requested_bytes);
        let resident_panels = vec![None; reservation.byte_count / panel_bytes];
        Self { grid, soft, panel_rows, resident_panels, _reservation: reservation }
    }

    /// Splits `rows` at the boundaries of panels.
    pub fn split_rows(&self, rows: Range<usize>) -> impl Iterator<Item = Range<usize>> + use<> {
        split_range(rows, self.panel_rows)
    }

    /// The panel that contains `row`. Each of its series is a row of the matrix.
    pub fn get_panel(&mut self, row: usize) -> Result<Series> {
        let (index, row_count) = (row / self.panel_rows, self.grid.columns.rows.end);
        // The upper triangle uses the last panels most often, so those stay resident.
        let slot = row_count.div_ceil(self.panel_rows) - 1 - index;
        if let Some(Some(panel)) = self.resident_panels.get(slot) {
            return Ok(panel.clone());
        }
        let first_row = index * self.panel_rows;
        let panel = self.compute_panel(first_row..row_count.min(first_row + self.panel_rows))?;
        if let Some(resident) = self.resident_panels.get_mut(slot) {
            *resident = Some(panel.clone());
        }
        Ok(panel)
    }

    /// The product of the matrix and `vectors`.
    pub fn multiply(&mut self, vectors: ArrayView2<f32>) -> Result<Array2<f32>> {
        let mut product = Array2::zeros((self.grid.columns.rows.end, vectors.ncols()));
        let outputs = product.axis_chunks_iter_mut(Axis(1), MAX_VECTORS);
        for (vectors, output) in vectors.axis_chunks_iter(Axis(1), MAX_VECTORS).zip(outputs) {
            let vectors = upload_vectors(self.grid.gpu, vectors)?;
            self.read_row_sums(Some(&vectors), output, &())?;
        }
        Ok(product)
    }

    /// Fills `output` with each row's sums, as [`Adjacency::sum_rows`] defines them.
    pub fn read_row_sums(
        &mut self,
        vectors: Option<&Buffer>,
        mut output: ArrayViewMut2<f32>,
        progress: &dyn Progress,
    ) -> Result<()> {
        let (gpu, term_count, output_count) =
            (self.grid.gpu, self.grid.rows.rows.end, output.ncols());
        let panels = self.split_rows(0..output.nrows());
        let start_panel = |rows: Range<usize>| {
            let panel = self.get_panel(rows.start)?;
            let sums = self.sum_rows(&panel, vectors, output_count)?;
            let len = output_count * rows.len().next_multiple_of(TILE);
            Ok((gpu.start_readback(&sums, 0, len)?, rows))
        };
        for panel in gpu.prefetch_tasks(panels.map(start_panel)) {
            let (readback, rows) = panel?;
            progress.advance((rows.len() * term_count) as u64);
            readback.read(|sums| {
                let sums = view_padded_block(sums, [output_count, rows.len()]);
                output.slice_mut(s![rows, ..]).assign(&sums.t());
                Ok(())
            })?;
        }
        Ok(())
    }

    /// At least `output_count` sums of each row of `panel`, by output and then by padded row. They
    /// are its products with `vectors` or, without those, its sums at each candidate power.
    pub fn sum_rows(
        &self,
        panel: &Series,
        vectors: Option<&Buffer>,
        output_count: usize,
    ) -> Result<PooledBuffer> {
        let gpu = self.grid.gpu;
        let kernel = if vectors.is_some() { Kernel::MultiplyVectors } else { Kernel::SumPowers };
        let (tile_count, chunk_count) =
            (panel.rows.len().div_ceil(TILE), panel.depth.div_ceil(TERMS_PER_CHUNK));
        let output_group_count = output_count.div_ceil(OUTPUTS_PER_GROUP);
        let cells_per_chunk = output_group_count * OUTPUTS_PER_GROUP * tile_count * TILE;
        let partial_sums = gpu.allocate::<f32>(chunk_count * cells_per_chunk)?;
        let buffers =
            [panel.locate_row(panel.rows.start).0, &partial_sums].into_iter().chain(vectors);
        let (buffers, chunk_work) = (Vec::from_iter(buffers), cells_per_chunk * TERMS_PER_CHUNK);
        let chunks_per_dispatch = (gpu.get_max_work(self.grid.budget, kernel) / chunk_work).max(1);
        for chunks in split_range(0..chunk_count, chunks_per_dispatch) {
            let config = RowSumsConfig {
                tile_count: tile_count as u32,
                depth: panel.depth as u32,
                output_group_count: output_group_count as u32,
                first_chunk: chunks.start as u32,
            };
            let workgroup_counts = [output_group_count, tile_count.div_ceil(2), chunks.len()];
            let work = chunks.len() * chunk_work;
            gpu.dispatch(kernel, bytemuck::bytes_of(&config), &[&buffers], workgroup_counts, work)?;
        }
        add_partial_sums(gpu, &partial_sums, chunk_count, cells_per_chunk)
    }

    fn compute_panel(&self, rows: Range<usize>) -> Result<Series> {
        let terms = self.grid.rows.rows.clone();
        let depth = terms.len().next_multiple_of(TILE);
        let buffer = self.grid.gpu.allocate::<f32>(rows.len().next_multiple_of(TILE) * depth)?;
        let config = ScoresConfig {
            rule: self.soft.into(),
            origin: [rows.start as u32, 0],
            row_stride: depth as u32,
            padding: 0,
        };
        let consumer = Consumer { kernel: Kernel::WriteAdjacency, config, buffers: &[&buffer] };
        self.grid.run_consumer(&consumer, [terms.clone(), rows.clone()], |_| {})?;
        Ok(Series::from_buffer(buffer, rows, terms.len(), depth))
    }
}

/// An [`Adjacency`] that is kept between jobs.
pub(super) struct ResidentAdjacency<'a> {
    grid: Grid<'a>,
    soft: SoftThreshold,
    adjacency: Mutex<Option<Adjacency<'a>>>,
}

impl<'a> ResidentAdjacency<'a> {
    pub fn new(grid: Grid<'a>, soft: SoftThreshold) -> Self {
        Self { grid, soft, adjacency: Mutex::new(None) }
    }

    /// A job that fails discards the panels, since the budget may have shrunk.
    pub fn run_job<T>(&self, job: impl Fn(&mut Adjacency<'a>) -> Result<T>) -> Result<T> {
        let lock_adjacency = || self.adjacency.lock().expect("no thread has panicked");
        self.grid.gpu.run_job(|budget| {
            let resident = lock_adjacency().take();
            let create =
                || Adjacency::new(Grid { budget, ..self.grid }, self.soft, usize::MAX, true);
            let mut adjacency = resident.unwrap_or_else(create);
            job(&mut adjacency).inspect(|_| *lock_adjacency() = Some(adjacency))
        })
    }
}

/// The values per row of a block of `vector_count` vectors on the device.
pub(super) fn get_padded_width(vector_count: usize) -> usize {
    vector_count.next_multiple_of(OUTPUTS_PER_GROUP)
}

/// Uploads the columns of `vectors` row by row, padded with zeros to whole tiles of rows.
pub(super) fn upload_vectors(gpu: &Gpu, vectors: ArrayView2<f32>) -> Result<PooledBuffer> {
    let width = get_padded_width(vectors.ncols());
    gpu.upload_chunks(vectors.nrows().div_ceil(TILE), TILE * width, |tile, cells: &mut [f32]| {
        for (cells, row) in cells.chunks_mut(width).zip(vectors.slice(s![tile * TILE.., ..]).rows())
        {
            row.assign_to(&mut cells[..row.len()]);
        }
    })
}

/// Adds `chunk_count` consecutive chunks of `partial_sums`. `chunk_len` is a multiple of 4.
pub(super) fn add_partial_sums(
    gpu: &Gpu,
    partial_sums: &Buffer,
    chunk_count: usize,
    chunk_len: usize,
) -> Result<PooledBuffer> {
    let sums = gpu.allocate::<f32>(chunk_len)?;
    let config =
        PartialSumsConfig { chunk_count: chunk_count as u32, chunk_len: (chunk_len / 4) as u32 };
    gpu.dispatch(
        Kernel::AddPartialSums,
        bytemuck::bytes_of(&config),
        &[&[partial_sums, &sums]],
        [chunk_len.div_ceil(1024), 1, 1],
        32 * chunk_count * chunk_len,
    )?;
    Ok(sums)
}
