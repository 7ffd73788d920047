//! The block of the score matrix that one dispatch covers.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use wgpu::Buffer;

use super::limits::{TILE, split_range};

/// Mirrors `TILE_ROWS_PER_GROUP` in `shaders/shared/block.wgsl`.
const TILE_ROWS_PER_GROUP: usize = 8;

/// Mirrors `Block` in `shaders/shared/block.wgsl`. Each array is the column's value, then the row's.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct BlockParameters {
    pub start: [u32; 2],
    pub end: [u32; 2],
    pub first_tile: [u32; 2],
    pub sample_count: [u32; 2],
    pub depth: [u32; 2],
    pub is_self_comparison: u32,
    pub is_upper_only: u32,
}

pub(super) struct Block<'a> {
    pub rows: Range<usize>,
    pub columns: Range<usize>,
    pub parameters: BlockParameters,
    /// The buffers that hold the series of the rows and of the columns.
    pub series: [&'a Buffer; 2],
}

impl Block<'_> {
    /// The tile counts of the rows and of the columns.
    pub fn count_tiles(&self) -> [usize; 2] {
        [&self.rows, &self.columns].map(|range| range.len().div_ceil(TILE))
    }

    /// The cells, with padding.
    pub fn count_cells(&self) -> usize {
        self.count_tiles().iter().product::<usize>() * TILE * TILE
    }

    /// The cells that are computed: those outside the padding and the skipped tiles.
    pub fn count_computed_cells(&self) -> usize {
        let count_in_tile_row = |rows: Range<usize>| {
            let first_column = if self.parameters.is_upper_only == 1 { rows.start } else { 0 };
            rows.len() * (self.columns.start.max(first_column)..self.columns.end).len()
        };
        split_range(self.rows.clone(), TILE).map(count_in_tile_row).sum()
    }

    /// The dispatch size for one workgroup per tile, as `get_tile` in the shader decodes it.
    pub fn get_workgroup_counts(&self) -> [usize; 3] {
        let [row_tiles, column_tiles] = self.count_tiles();
        [row_tiles.min(TILE_ROWS_PER_GROUP), column_tiles, row_tiles.div_ceil(TILE_ROWS_PER_GROUP)]
    }

    /// The bytes of `Parameters` in `shaders/shared/block.wgsl`.
    pub fn encode_immediates(&self, config: &impl Pod) -> Vec<u8> {
        [bytemuck::bytes_of(&self.parameters), bytemuck::bytes_of(config)].concat()
    }
}
