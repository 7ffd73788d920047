//! The parameters that the kernels of selection share.

use bytemuck::{Pod, Zeroable};

/// Mirrors `Config` in `shaders/shared/candidates.wgsl`.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(C)]
pub(in crate::engine::gpu) struct SelectionConfig {
    pub partition_start: u32,
    pub column_block_start: u32,
    pub row_block_start: u32,
    pub k: u32,
    pub cutoff_rank: u32,
    pub list_capacity: u32,
    pub trimmed_capacity: u32,
    pub pair_capacity: u32,
    pub pair_cutoff: f32,
    pub margin: f32,
    pub is_symmetric: u32,
    pub padding: u32,
}
