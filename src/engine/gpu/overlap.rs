//! Topological overlap, finished on the device and read back once, a block at a time.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::adjacency::Adjacency;
use super::grid::{Consumer, Grid, Scoring};
use super::kernel::{Kernel, Tile};
use super::limits::TILE;
use super::scores::view_padded_block;
use super::series::Series;
use crate::engine::kernels::{OverlapRequest, OverlapSink};
use crate::{Progress, Result};

/// The side of a block. Its 1,024 tiles fill the largest GPU, and it is 64 MB to read back.
const MAX_PANEL_ROWS: usize = 4096;

/// Mirrors `Config` in `shaders/compute_overlap.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct OverlapConfig {
    pub origin: [u32; 2],
    pub panel_start: [u32; 2],
    pub row_stride: u32,
    pub padding: u32,
}

/// Passes the blocks that `request` covers to `sink`. `grid` is the table against itself, and
/// `select_tile` chooses the tile for the product of panels, given the grid of one block.
pub(super) fn stream_overlap(
    grid: Grid,
    request: &OverlapRequest,
    select_tile: impl Fn(Grid) -> Result<Tile>,
    progress: &dyn Progress,
    sink: &mut OverlapSink,
) -> Result<()> {
    let (gpu, row_count) = (grid.gpu, grid.rows.rows.end);
    let mut adjacency = Adjacency::new(grid, request.soft, MAX_PANEL_ROWS, true);
    let list_blocks = |rows: Range<usize>| {
        let first_column = if request.is_upper_only { rows.start } else { 0 };
        adjacency.split_rows(first_column..row_count).map(move |columns| [rows.clone(), columns])
    };
    let blocks = Vec::from_iter(adjacency.split_rows(request.rows.clone()).flat_map(list_blocks));

    // By the first row of their panel.
    let mut degrees = HashMap::new();
    let mut row_panel: Option<Series> = None;
    let start_block = |[rows, columns]: [Range<usize>; 2]| {
        let left = match row_panel.take().filter(|panel| panel.rows.contains(&rows.start)) {
            Some(panel) => panel,
            None => adjacency.get_panel(rows.start)?,
        };
        let left = &*row_panel.insert(left);
        let is_diagonal = left.rows.contains(&columns.start);
        let right = &if is_diagonal { left.clone() } else { adjacency.get_panel(columns.start)? };
        for panel in [left, right] {
            if let Entry::Vacant(entry) = degrees.entry(panel.rows.start) {
                entry.insert(adjacency.sum_rows(panel, None, 1)?);
            }
        }

        let row_stride = columns.len().next_multiple_of(TILE);
        let overlap = gpu.allocate::<f32>(rows.len().next_multiple_of(TILE) * row_stride)?;
        let config = OverlapConfig {
            origin: [columns.start as u32, rows.start as u32],
            panel_start: [right.rows.start as u32, left.rows.start as u32],
            row_stride: row_stride as u32,
            padding: 0,
        };
        let buffers = &[&*degrees[&left.rows.start], &degrees[&right.rows.start], &overlap];
        let panels =
            Grid { rows: left, columns: right, is_upper_only: request.is_upper_only, ..grid };
        Grid { scoring: Scoring::Product(select_tile(panels)?), ..panels }.run_consumer(
            &Consumer { kernel: Kernel::ComputeOverlap, config, buffers },
            [rows.clone(), columns.clone()],
            |block| progress.advance((block.count_computed_cells() * row_count) as u64),
        )?;
        Ok((gpu.start_readback(&overlap, 0, rows.len() * row_stride)?, rows, columns))
    };
    for block in gpu.prefetch_tasks(blocks.into_iter().map(start_block)) {
        let (readback, rows, columns) = block?;
        let shape = [rows.len(), columns.len()];
        readback
            .read(|cells| sink([rows.start, columns.start], view_padded_block(cells, shape)))?;
    }
    Ok(())
}
