//! Dynamic time warping on the device.

use bytemuck::{Pod, Zeroable};

use super::block::Block;
use super::device::Gpu;
use super::kernel::{DtwShape, Kernel};
use super::limits::{Budget, MAX_WORKGROUPS, TILE, split_range};
use super::pool::PooledBuffer;
use crate::Result;
use crate::engine::Dtw;

/// Loop iterations per dispatch, well below where some drivers stop. It also bounds a series.
pub(super) const MAX_ITERATIONS: usize = 1 << 15;
/// The instructions per cell, each of which costs about one multiply-add.
const WORK_PER_CELL: usize = 4;

/// Mirrors `Config` in `shaders/score_dtw.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct DtwConfig {
    pub window: u32,
    pub first_workgroup: u32,
    pub first_point: u32,
    pub end_point: u32,
}

/// Writes the scores of `block` in the layout that `shaders/shared/stored_tile.wgsl` reads.
pub(super) fn score_block(
    gpu: &Gpu,
    budget: Budget,
    block: &Block,
    dtw: Dtw,
) -> Result<PooledBuffer> {
    let [y_len, x_len] = block.parameters.sample_count.map(|count| count as usize);
    let window = dtw.window.unwrap_or(usize::MAX).min(x_len.max(y_len));
    let [x_reach, y_reach] = dtw.pattern.get_reach();
    let is_banded = window < x_len.max(y_len);
    // A row of the strip takes two vector registers. A band or a longer step takes more, and a band
    // also makes tall strips compute cells outside it.
    let max_height = if is_banded || y_reach > 1 {
        24
    } else if x_len <= 48 {
        48
    } else {
        40
    };
    let height = x_len.div_ceil(x_len.div_ceil(max_height));
    let has_boundaries = x_len > height;
    let kernel =
        Kernel::ScoreDtw(DtwShape { pattern: dtw.pattern, height, is_banded, has_boundaries });

    let workgroup_count = block.rows.len() * block.count_tiles()[1];
    let boundary_len = if has_boundaries { TILE * y_len * x_reach } else { 0 };
    let max_workgroups = (budget.buffer_bytes / (boundary_len * size_of::<f32>()).max(1))
        .clamp(1, MAX_WORKGROUPS.min(workgroup_count));
    let boundaries = gpu.allocate::<f32>(max_workgroups * boundary_len)?;
    let scores = gpu.allocate::<f32>(block.count_cells())?;

    let strip_work = WORK_PER_CELL * TILE * height * y_len.min(height + 2 * window);
    let mut first_workgroup = 0;
    while first_workgroup < workgroup_count {
        let max_strips = gpu.get_max_work(budget, kernel) / strip_work;
        let dispatch_size =
            max_strips.clamp(1, max_workgroups.min(workgroup_count - first_workgroup));
        let strips_per_dispatch = (max_strips / dispatch_size).clamp(1, MAX_ITERATIONS / y_len);
        for points in split_range(0..x_len, strips_per_dispatch * height) {
            let config = DtwConfig {
                window: window as u32,
                first_workgroup: first_workgroup as u32,
                first_point: points.start as u32,
                end_point: points.end as u32,
            };
            gpu.dispatch(
                kernel,
                &block.encode_immediates(&config),
                &[&[&boundaries, &scores], &block.series],
                [dispatch_size, 1, 1],
                dispatch_size * points.len().div_ceil(height) * strip_work,
            )?;
        }
        first_workgroup += dispatch_size;
    }
    Ok(scores)
}
