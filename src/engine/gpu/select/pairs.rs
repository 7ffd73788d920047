//! The pairs whose score reaches a threshold, which the device appends to one list per row block.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};

use super::config::SelectionConfig;
use crate::engine::gpu::grid::{Consumer, Grid};
use crate::engine::gpu::kernel::Kernel;
use crate::engine::gpu::limits::{TILE, round_to_tiles, split_range};
use crate::engine::gpu::pool::PooledBuffer;
use crate::engine::gpu::transfer::Readback;
use crate::engine::kernels::{Candidate, Request};
use crate::{DeviceError, Result};

/// The maximum capacity of a list, which bounds its staging buffer.
const MAX_CAPACITY: usize = 1 << 23;

/// Mirrors `Pair` in `shaders/filter_candidates.wgsl`.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(in crate::engine::gpu) struct Pair {
    pub row: u32,
    pub candidate: Candidate,
}

/// `PairList` in `shaders/filter_candidates.wgsl`: a count, and then the pairs.
pub(in crate::engine::gpu) struct PairList {
    pub buffer: PooledBuffer,
    pub capacity: usize,
}

impl PairList {
    /// An empty list of about `capacity` pairs. Unless that is 0, all pairs of one tile fit.
    pub fn new(grid: Grid, capacity: usize) -> Result<Self> {
        let min_capacity = if capacity == 0 { 0 } else { TILE * TILE };
        let capacity = capacity.min(get_max_capacity(grid)).max(min_capacity);
        let buffer = grid.gpu.allocate::<Pair>(capacity + 1)?;
        grid.gpu.clear::<u32>(&buffer, 1);
        Ok(Self { buffer, capacity })
    }

    /// Appends the pairs in `ranges` whose score reaches `cutoff`. `grid` is symmetric if it is
    /// upper-only.
    pub fn filter_pairs(&self, grid: Grid, ranges: [Range<usize>; 2], cutoff: f32) -> Result<()> {
        let config = SelectionConfig {
            pair_capacity: self.capacity as u32,
            pair_cutoff: cutoff,
            is_symmetric: grid.is_upper_only.into(),
            ..Default::default()
        };
        // With k = 0, the kernel accesses neither cutoffs nor lists.
        let (input, output) = (grid.gpu.allocate::<f32>(4)?, grid.gpu.allocate::<f32>(4)?);
        let buffers = &[&*input, &input, &output, &output, &output, &self.buffer];
        grid.run_consumer(
            &Consumer { kernel: Kernel::FilterCandidates, config, buffers },
            ranges,
            |_| {},
        )
    }

    /// Starts to read the length of the list, which covers `ranges`.
    pub fn start_count<'a>(
        self,
        grid: Grid<'a>,
        ranges: [Range<usize>; 2],
    ) -> Result<PendingPairs<'a>> {
        Ok(PendingPairs { count: grid.gpu.start_readback(&self.buffer, 0, 1)?, list: self, ranges })
    }
}

pub(in crate::engine::gpu) struct PendingPairs<'a> {
    list: PairList,
    ranges: [Range<usize>; 2],
    count: Readback<'a, u32>,
}

/// Reads lists of pairs back, and groups them by row.
pub(in crate::engine::gpu) struct PairCollector<'a> {
    grid: Grid<'a>,
    request: &'a Request,
    cutoff: f32,
    pair_count: usize,
    /// The last list, which is still being read back.
    readback: Option<Readback<'a, Pair>>,
    pairs_by_row: Vec<Vec<Candidate>>,
}

impl<'a> PairCollector<'a> {
    pub fn new(grid: Grid<'a>, request: &'a Request, cutoff: f32) -> Self {
        let pairs_by_row = vec![Vec::new(); grid.rows.rows.end];
        Self { grid, request, cutoff, pair_count: 0, readback: None, pairs_by_row }
    }

    /// Adds a list. If it has overflowed, its ranges are filtered again in parts that fit.
    pub fn add_list(&mut self, PendingPairs { list, ranges, count }: PendingPairs) -> Result<()> {
        let count = count.into_vec()?[0] as usize;
        self.request.check_capacity(self.pair_count + count)?;
        if count <= list.capacity {
            self.pair_count += count;
            let readback =
                self.grid.gpu.start_readback(&list.buffer, size_of::<u32>() as u64, count)?;
            return self.collect_previous(Some(readback));
        }
        drop(list);
        let axis = usize::from(ranges[0].len() <= TILE);
        if ranges[axis].len() <= TILE {
            return Err(
                DeviceError::WrongResult(format!("it counted {count} pairs in one tile")).into()
            );
        }
        let max_capacity = get_max_capacity(self.grid);
        let part_count = if count <= max_capacity { 1 } else { (2 * count).div_ceil(max_capacity) };
        let part_len = ranges[axis].len().next_multiple_of(TILE) / part_count;
        for offsets in split_range(0..ranges[axis].len(), round_to_tiles(part_len)) {
            let mut part = ranges.clone();
            part[axis] = ranges[axis].start + offsets.start..ranges[axis].start + offsets.end;
            let list = PairList::new(self.grid, count)?;
            list.filter_pairs(self.grid, part.clone(), self.cutoff)?;
            self.add_list(list.start_count(self.grid, part)?)?;
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Vec<Vec<Candidate>>> {
        self.collect_previous(None).map(|()| self.pairs_by_row)
    }

    fn collect_previous(&mut self, next: Option<Readback<'a, Pair>>) -> Result<()> {
        let Some(previous) = std::mem::replace(&mut self.readback, next) else { return Ok(()) };
        previous.read(|pairs| {
            pairs.iter().try_for_each(|&Pair { row, candidate }| {
                self.grid.check_indices(row as usize, candidate.column as usize)?;
                self.pairs_by_row[row as usize].push(candidate);
                Ok(())
            })
        })
    }
}

fn get_max_capacity(grid: Grid) -> usize {
    (grid.budget.buffer_bytes / size_of::<Pair>())
        .saturating_sub(1)
        .clamp(TILE * TILE, MAX_CAPACITY)
}
