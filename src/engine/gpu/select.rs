//! Selection on the device: estimate cutoffs, filter the scores, trim each list, and read it back.
//!
//! Rows are processed in row blocks, so that the host rescores one while the device filters the
//! next. The row blocks whose lists are resident together form a partition. Within it, a symmetric
//! comparison computes each pair once. If memory allows, the partition is the whole table.

pub(super) mod config;
pub(super) mod pairs;

use std::ops::Range;

use rayon::prelude::*;

use self::config::SelectionConfig;
use self::pairs::{PairCollector, PairList, PendingPairs};
use super::block::Block;
use super::grid::{Consumer, Grid, Scoring};
use super::kernel::Kernel;
use super::limits::{MAX_WORKGROUPS, TILE, split_range};
use super::pool::PooledBuffer;
use super::transfer::Readback;
use crate::engine::Neighbour;
use crate::engine::kernels::{Candidate, CandidateLists, Request, Rescorer};
use crate::engine::sampling::{GROUP_COUNT, Sampling};
use crate::{DeviceError, Progress, Result};

/// Bounds the loops of `shaders/trim_candidates.wgsl`. A row with more is scanned on the host.
const MAX_LIST_CAPACITY: usize = 1 << 16;
/// Bounds the factor by which the error margin enlarges a list.
const MAX_MARGIN_GROWTH: f32 = 64.0;
/// The initial capacity for pairs above the threshold. A row block with more is filtered again.
const PAIRS_PER_ROW: usize = 256;

/// The state of one selection.
pub(super) struct Selector<'a> {
    grid: Grid<'a>,
    /// The rows against the sampled columns.
    sample_grid: Option<Grid<'a>>,
    request: &'a Request,
    error_bound: f32,
    config: SelectionConfig,
    block_rows: usize,
}

/// The buffers of a partition.
struct Partition {
    rows: Range<usize>,
    cutoffs: PooledBuffer,
    counts: PooledBuffer,
    /// One buffer per row block.
    lists: Vec<PooledBuffer>,
}

impl<'a> Selector<'a> {
    /// `grid` is symmetric if it is marked as upper-only.
    pub fn new(
        grid: Grid<'a>,
        sample: Option<(Grid<'a>, &Sampling)>,
        request: &'a Request,
        error_bound: f32,
    ) -> Self {
        let (k, (sample_grid, sampling)) = (request.k, sample.unzip());
        // Unrelated rows of n samples correlate with a standard deviation of 1 / sqrt(n). In the tail,
        // a margin of m standard deviations multiplies the candidates by about exp(4 m).
        let is_correlation = matches!(grid.scoring, Scoring::Product(_) | Scoring::Pairwise(..));
        let deviations = 2.0 * error_bound * (grid.rows.sample_count as f32).sqrt();
        let growth =
            if is_correlation { (4.0 * deviations).exp().min(MAX_MARGIN_GROWTH) } else { 1.0 };
        let (add_margin, column_count) =
            (|count: usize| (count as f32 * growth) as usize, grid.columns.rows.end);
        let list_capacity =
            sampling.map_or(column_count, |plan| add_margin(plan.max_candidates).min(column_count));
        let list_capacity = if k == 0 { 0 } else { list_capacity.min(MAX_LIST_CAPACITY) };
        let row_bytes = size_of::<Candidate>() * GROUP_COUNT.max(list_capacity + 1);
        let block_rows = (grid.budget.get_rows_per_buffer(row_bytes).min(MAX_WORKGROUPS))
            .min(grid.rows.rows.end.next_multiple_of(TILE));
        // Longer series have a wider margin, with more candidates inside it.
        let trimmed_per_row =
            list_capacity.min(add_margin(k + k / 4 + 8) + grid.rows.sample_count / 32);
        let config = SelectionConfig {
            k: k as u32,
            cutoff_rank: sampling.map_or(0, |plan| plan.rank as u32),
            list_capacity: list_capacity as u32,
            trimmed_capacity: (trimmed_per_row * block_rows) as u32,
            pair_cutoff: request.get_threshold_cutoff(error_bound),
            margin: 2.0 * error_bound,
            is_symmetric: grid.is_upper_only.into(),
            ..Default::default()
        };
        Self { grid, sample_grid, request, error_bound, config, block_rows }
    }

    pub fn find_candidates(
        &self,
        rescore: &Rescorer,
        progress: &dyn Progress,
    ) -> Result<CandidateLists<Neighbour>> {
        let (gpu, row_count) = (self.grid.gpu, self.grid.rows.rows.end);
        let block_bytes =
            self.block_rows * self.config.list_capacity as usize * size_of::<Candidate>();
        let block_count =
            if self.grid.is_upper_only { row_count.div_ceil(self.block_rows) } else { 0 };
        let reservation = gpu.reserve_memory(self.grid.budget, block_count * block_bytes);
        let partition_blocks =
            reservation.byte_count.checked_div(block_bytes).unwrap_or(block_count);
        let partition_rows = partition_blocks.max(1) * self.block_rows;

        let mut current: Option<Partition> = None;
        let start_row_block = |rows: Range<usize>| {
            let partition =
                match current.take().filter(|partition| partition.rows.contains(&rows.start)) {
                    Some(partition) => partition,
                    None => self
                        .start_partition(rows.start..row_count.min(rows.start + partition_rows))?,
                };
            let partition = current.insert(partition);
            let pairs = self.filter_row_block(partition, &rows, progress)?;
            let trimmed = (self.config.k > 0).then(|| self.trim_lists(partition, &rows));
            Ok((rows, trimmed.transpose()?, pairs))
        };
        let row_blocks = split_range(0..row_count, self.block_rows).map(start_row_block);

        let mut nearest = Vec::with_capacity(row_count);
        let mut collector = PairCollector::new(self.grid, self.request, self.config.pair_cutoff);
        for row_block in gpu.prefetch_tasks(row_blocks) {
            let (rows, trimmed, pairs) = row_block?;
            match trimmed {
                Some(trimmed) => nearest.append(
                    &mut trimmed.read(|trimmed| self.rescore_rows(rows, trimmed, rescore))?,
                ),
                None => nearest.resize(rows.end, Vec::new()),
            }
            pairs.map(|pairs| collector.add_list(pairs)).transpose()?;
        }
        let above = collector.finish()?;
        Ok(CandidateLists { error_bound: self.error_bound, nearest, above })
    }

    fn start_partition(&self, rows: Range<usize>) -> Result<Partition> {
        let (gpu, padded_count) = (self.grid.gpu, rows.len().next_multiple_of(TILE));
        let list_len = self.block_rows * self.config.list_capacity as usize;
        let list_count = if list_len == 0 { 1 } else { rows.len().div_ceil(self.block_rows) };
        let partition = Partition {
            cutoffs: gpu.allocate_zeroed::<f32>(padded_count)?,
            counts: gpu.allocate_zeroed::<u32>(padded_count)?,
            lists: (0..list_count)
                .map(|_| gpu.allocate::<Candidate>(list_len))
                .collect::<Result<_>>()?,
            rows,
        };
        if self.config.k > 0 {
            split_range(partition.rows.clone(), self.block_rows)
                .try_for_each(|rows| self.estimate_cutoffs(&partition, rows))?;
        }
        Ok(partition)
    }

    fn get_config(&self, partition: &Partition, rows: &Range<usize>) -> SelectionConfig {
        let (partition_start, row_block_start) = (partition.rows.start as u32, rows.start as u32);
        SelectionConfig { partition_start, row_block_start, ..self.config }
    }

    /// The lists of the row block that contains `row`, or arbitrary ones outside the partition.
    fn get_lists<'p>(&self, partition: &'p Partition, row: usize) -> &'p PooledBuffer {
        let index = row.saturating_sub(partition.rows.start) / self.block_rows;
        partition.lists.get(index).unwrap_or(&partition.lists[0])
    }

    fn estimate_cutoffs(&self, partition: &Partition, rows: Range<usize>) -> Result<()> {
        let (gpu, config) = (self.grid.gpu, self.get_config(partition, &rows));
        let maxima = gpu.allocate_zeroed::<u32>(self.block_rows * GROUP_COUNT)?;
        if let Some(grid) = self.sample_grid {
            let consumer = Consumer { kernel: Kernel::SampleMaxima, config, buffers: &[&maxima] };
            grid.run_consumer(&consumer, [rows.clone(), grid.columns.rows.clone()], |_| {})?;
        }
        gpu.dispatch(
            Kernel::SelectCutoff,
            bytemuck::bytes_of(&config),
            &[&[&maxima, &partition.cutoffs]],
            [rows.len(), 1, 1],
            4 * rows.len() * GROUP_COUNT * GROUP_COUNT,
        )
    }

    /// Completes the lists of `rows`, and starts to list their pairs above the threshold.
    fn filter_row_block(
        &self,
        partition: &Partition,
        rows: &Range<usize>,
        progress: &dyn Progress,
    ) -> Result<Option<PendingPairs<'a>>> {
        let column_count = self.grid.columns.rows.end;
        let has_threshold = self.request.threshold.is_some();
        let pairs =
            PairList::new(self.grid, if has_threshold { rows.len() * PAIRS_PER_ROW } else { 0 })?;
        let mut parts = vec![(0..column_count, false)];
        if self.grid.is_upper_only {
            // Without neighbours, earlier columns have nothing to add.
            let end = if self.config.k > 0 { partition.rows.start } else { 0 };
            let mirrored = split_range(rows.start..partition.rows.end, self.block_rows);
            parts = vec![(0..end, false), (partition.rows.end..column_count, false)];
            parts.extend(mirrored.map(|columns| (columns, true)));
        }
        for (columns, is_upper_only) in parts {
            let config = SelectionConfig {
                column_block_start: columns.start as u32,
                pair_capacity: pairs.capacity as u32,
                ..self.get_config(partition, rows)
            };
            let [row_lists, column_lists] =
                [rows, &columns].map(|range| self.get_lists(partition, range.start));
            let Partition { cutoffs, counts, .. } = partition;
            let buffers = &[&**cutoffs, cutoffs, counts, row_lists, column_lists, &pairs.buffer];
            let report_progress = |block: &Block| {
                progress
                    .advance((block.count_computed_cells() << usize::from(is_upper_only)) as u64);
            };
            Grid { is_upper_only, ..self.grid }.run_consumer(
                &Consumer { kernel: Kernel::FilterCandidates, config, buffers },
                [rows.clone(), columns],
                report_progress,
            )?;
        }
        has_threshold
            .then(|| pairs.start_count(self.grid, [rows.clone(), 0..column_count]))
            .transpose()
    }

    fn trim_lists(
        &self,
        partition: &Partition,
        rows: &Range<usize>,
    ) -> Result<Readback<'a, Candidate>> {
        let (gpu, mut config) = (self.grid.gpu, self.get_config(partition, rows));
        config.trimmed_capacity =
            config.trimmed_capacity / self.block_rows as u32 * rows.len() as u32;
        let trimmed =
            gpu.allocate::<Candidate>(self.block_rows + self.config.trimmed_capacity as usize)?;
        let (lists, count) =
            (self.get_lists(partition, rows.start), gpu.allocate_zeroed::<u32>(1)?);
        gpu.dispatch(
            Kernel::TrimCandidates,
            bytemuck::bytes_of(&config),
            &[&[&partition.cutoffs, &partition.counts, lists, &count, &trimmed]],
            [rows.len(), 1, 1],
            rows.len() * 128 * (64 + config.list_capacity as usize),
        )?;
        gpu.start_readback(&trimmed, 0, rows.len() + config.trimmed_capacity as usize)
    }

    /// The neighbours of `rows`, from the output of `trim_candidates.wgsl`.
    fn rescore_rows(
        &self,
        rows: Range<usize>,
        trimmed: &[Candidate],
        rescore: &Rescorer,
    ) -> Result<Vec<Vec<Neighbour>>> {
        let (ranges, entries) = trimmed.split_at(rows.len());
        let rescore_row = |(row, &[start, count]): (usize, &[u32; 2])| {
            let candidates = entries.get(start as usize..start as usize + count as usize);
            let invalid_range = || {
                DeviceError::WrongResult(format!(
                    "it listed {count} candidates from index {start} for row {row}"
                ))
            };
            let candidates = candidates.ok_or_else(invalid_range)?;
            candidates.iter().try_for_each(|candidate| {
                self.grid.check_indices(row, candidate.column as usize)
            })?;
            Ok(rescore(row, candidates))
        };
        let ranges: &[[u32; 2]] = bytemuck::cast_slice(ranges);
        rows.into_par_iter().zip(ranges).map(rescore_row).collect()
    }
}
