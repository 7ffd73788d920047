//! Limits on buffers and dispatches, and splitting ranges to respect them.

use std::ops::Range;

use crate::engine::kernels::ROW_ALIGNMENT;

/// The side of a workgroup's tile. Mirrors `TILE` in `shaders/shared/block.wgsl`.
pub(super) const TILE: usize = ROW_ALIGNMENT;

/// The largest power of two that every device allows in one dimension of a dispatch.
pub(super) const MAX_WORKGROUPS: usize = 1 << 15;

/// Upper bounds on a job's resources. One tile is always allowed.
#[derive(Clone, Copy)]
pub(in crate::engine) struct Budget {
    /// The size of one buffer.
    pub buffer_bytes: usize,
    /// The total, over all jobs, of the memory that only saves recomputation.
    pub resident_bytes: usize,
    /// Multiply-adds per dispatch, in addition to the limit on its duration.
    pub dispatch_work: usize,
}

impl Budget {
    /// Leaves every bound to the device.
    pub const UNLIMITED: Self =
        Self { buffer_bytes: usize::MAX, resident_bytes: usize::MAX, dispatch_work: usize::MAX };

    /// Limits the budget to a device with `limits` and with `memory_bytes` for this process.
    pub(super) fn restrict(self, limits: &wgpu::Limits, memory_bytes: usize) -> Self {
        let max_buffer_bytes = limits.max_buffer_size.min(limits.max_storage_buffer_binding_size);
        // Shaders index buffers with 32 bits.
        let max_buffer_bytes = max_buffer_bytes.min(1 << 30) as usize;
        Self {
            buffer_bytes: self.buffer_bytes.min(max_buffer_bytes).min(memory_bytes / 8),
            resident_bytes: self.resident_bytes.min(memory_bytes / 2),
            ..self
        }
    }

    /// A quarter of the memory, or `None` if buffers are already at the size of about one tile.
    pub(super) fn shrink(self) -> Option<Self> {
        let (buffer_bytes, resident_bytes) = (self.buffer_bytes / 4, self.resident_bytes / 4);
        (buffer_bytes >= TILE * TILE).then_some(Self { buffer_bytes, resident_bytes, ..self })
    }

    /// The rows of `row_bytes` each that fit in one buffer, in whole tiles.
    pub(super) fn get_rows_per_buffer(&self, row_bytes: usize) -> usize {
        round_to_tiles(self.buffer_bytes / row_bytes.max(1))
    }
}

/// Rounds a row count down to whole tiles, from one tile to the maximum that a dispatch can cover.
pub(super) fn round_to_tiles(row_count: usize) -> usize {
    (row_count / TILE).clamp(1, MAX_WORKGROUPS) * TILE
}

/// Splits `range` at the multiples of `step`.
pub(super) fn split_range(range: Range<usize>, step: usize) -> impl Iterator<Item = Range<usize>> {
    let indices = range.start / step..range.end.div_ceil(step);
    indices.map(move |index| range.start.max(index * step)..range.end.min((index + 1) * step))
}
