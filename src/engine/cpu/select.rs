//! Filters strips against each row's cutoff. In a symmetric comparison, each tile is computed once
//! and filtered for both its rows and its columns.

mod candidates;

use std::ops::Range;
use std::sync::atomic::{AtomicIsize, AtomicUsize, Ordering};
use std::sync::{Mutex, MutexGuard};

use fearless_simd::{dispatch, prelude::*};
use rayon::prelude::*;

use self::candidates::{CandidateBlock, Cell, REJECT_ALL, RetentionPolicy, filter_branchless};
use super::scorer::{BLOCK, Panels, STRIP, Scorer, Strip};
use crate::engine::Comparison;
use crate::engine::kernels::{Candidate, CandidateLists, Request};
use crate::engine::sampling::{GROUP_COUNT, Sampling};
use crate::{Progress, Result};

/// Probability that a row's sampled cutoff is too high. The resulting exact scan costs as much as
/// filtering about 50 rows.
const CUTOFF_FAILURE_PROBABILITY: f64 = 5e-4;

/// Multiply-adds in a task: a few milliseconds.
const TASK_WORK: usize = 1 << 29;

pub(super) fn find_candidates(
    scorer: &Scorer,
    comparison: &Comparison,
    request: &Request,
    progress: &dyn Progress,
) -> Result<CandidateLists> {
    let (row_count, column_count) = comparison.shape();
    // Longer series raise the cost of the sample relative to the candidates that it eliminates.
    let sample_fraction = (1.5 / comparison.get_pair_work() as f64).clamp(1.0 / 64.0, 1.0 / 16.0);
    let sampling =
        Sampling::plan(column_count, request.k, sample_fraction, CUTOFF_FAILURE_PROBABILITY)
            .filter(|_| !comparison.is_costly());
    let sample = sampling.map(|plan| (scorer.pack_panels(Some(&plan.columns)), plan.rank));
    let remaining_capacity = &AtomicIsize::new(request.max_pairs.clamp(1 << 20, 1 << 30) as isize);
    let policy = RetentionPolicy {
        k: request.k,
        margin: 2.0 * scorer.get_error_bound(),
        max_ties: 256.max(column_count / 64),
        remaining_capacity,
    };
    let create_block = |block: usize| {
        let rows = block * BLOCK..row_count.min((block + 1) * BLOCK);
        Mutex::new(CandidateBlock::new(&match &sample {
            Some((panels, rank)) => estimate_cutoffs(scorer, rows, panels, *rank, policy.margin),
            None => vec![if request.k > 0 { f32::MIN } else { REJECT_ALL }; rows.len()],
        }))
    };
    let pass = FilterPass {
        scorer,
        panels: scorer.pack_panels(None),
        blocks: (0..row_count.div_ceil(BLOCK)).into_par_iter().map(create_block).collect(),
        policy,
        threshold_cutoff: request.get_threshold_cutoff(scorer.get_error_bound()),
        is_self_comparison: comparison.is_self_comparison(),
        symmetric: comparison.is_symmetric(),
    };

    let pair_count = AtomicUsize::new(0);
    let filter = |block: usize| {
        request.check_capacity(pair_count.load(Ordering::Relaxed))?;
        let above = pass.filter_block(
            block,
            (TASK_WORK / comparison.get_pair_work()).div_ceil(BLOCK * BLOCK).max(1),
        );
        let block_pair_count = above.iter().map(Vec::len).sum();
        request.check_capacity(
            pair_count.fetch_add(block_pair_count, Ordering::Relaxed) + block_pair_count,
        )?;
        let covered_columns = if pass.symmetric {
            2 * (column_count - block * BLOCK) - above.len()
        } else {
            column_count
        };
        progress.advance((above.len() * covered_columns) as u64);
        Ok(above)
    };
    let blocks = (0..pass.blocks.len()).into_par_iter().with_max_len(1);
    let above: Vec<_> = blocks.map(filter).collect::<Result<_>>()?;
    let finish = |block: Mutex<CandidateBlock>| {
        block.into_inner().expect("no thread has panicked").finish(policy)
    };
    Ok(CandidateLists {
        error_bound: scorer.get_error_bound(),
        nearest: pass.blocks.into_par_iter().flat_map_iter(finish).collect(),
        above: above.into_iter().flatten().collect(),
    })
}

fn estimate_cutoffs(
    scorer: &Scorer,
    rows: Range<usize>,
    sample: &Panels,
    rank: usize,
    margin: f32,
) -> Vec<f32> {
    let mut maxima = vec![[f32::MIN; GROUP_COUNT]; rows.len()];
    let mut strip = Strip::new(false);
    for block in 0..sample.count_blocks() {
        for (first, maxima) in rows.clone().step_by(STRIP).zip(maxima.chunks_mut(STRIP)) {
            scorer.fill(&mut strip, first, sample, block);
            dispatch!(scorer.level, simd => update_maxima(simd, &strip, maxima));
        }
    }
    let get_cutoff = |mut maxima: [f32; GROUP_COUNT]| {
        *maxima.select_nth_unstable_by(GROUP_COUNT - rank, f32::total_cmp).1 - margin
    };
    maxima.into_iter().map(get_cutoff).collect()
}

#[inline(always)]
fn update_maxima<S: Simd>(simd: S, strip: &Strip, maxima: &mut [[f32; GROUP_COUNT]]) {
    let lanes = S::f32s::LEN;
    for (maxima, scores) in maxima.iter_mut().zip(&strip.scores) {
        for scores in scores[..strip.columns.len()].as_chunks::<GROUP_COUNT>().0 {
            for (maxima, scores) in maxima.chunks_exact_mut(lanes).zip(scores.chunks_exact(lanes)) {
                S::f32s::from_slice(simd, maxima)
                    .max(S::f32s::from_slice(simd, scores))
                    .store_slice(maxima);
            }
        }
    }
}

struct FilterPass<'a> {
    scorer: &'a Scorer,
    panels: Panels,
    blocks: Vec<Mutex<CandidateBlock>>,
    policy: RetentionPolicy<'a>,
    threshold_cutoff: f32,
    is_self_comparison: bool,
    symmetric: bool,
}

impl FilterPass<'_> {
    fn lock_block(&self, block: usize) -> MutexGuard<'_, CandidateBlock> {
        self.blocks[block].lock().expect("no thread has panicked")
    }

    /// Filters the tiles of a row `block`. Returns each row's candidates that reach
    /// `threshold_cutoff`.
    fn filter_block(&self, block: usize, tiles_per_task: usize) -> Vec<Vec<Candidate>> {
        let (start, end) = (if self.symmetric { block } else { 0 }, self.panels.count_blocks());
        let task_starts = (start..end).into_par_iter().step_by(tiles_per_task).with_max_len(1);
        let parts = task_starts
            .map(|first| self.filter_tiles(block, first..end.min(first + tiles_per_task)));
        let merge = |mut above: Vec<Vec<Candidate>>, additional: Vec<Vec<Candidate>>| {
            above
                .iter_mut()
                .zip(additional)
                .for_each(|(candidates, additional)| candidates.extend(additional));
            above
        };
        parts.reduce_with(merge).expect("there is a block of columns")
    }

    fn filter_tiles(&self, block: usize, column_blocks: Range<usize>) -> Vec<Vec<Candidate>> {
        let row_count = self.lock_block(block).lists.len();
        let mut above = vec![Vec::new(); row_count];
        let (mut strip, mut cells, mut scratch) =
            (Strip::new(self.symmetric), Vec::new(), Vec::new());
        for column_block in column_blocks {
            self.filter_tile([block, column_block], &mut strip, &mut cells);
            for cell in filter_branchless(
                cells.iter().copied(),
                |cell| cell.score >= self.threshold_cutoff,
                &mut scratch,
            ) {
                above[usize::from(cell.row)].push(cell.to_candidate(column_block * BLOCK));
            }
            self.lock_block(block).insert_cells(
                cells.iter().copied(),
                column_block * BLOCK,
                self.policy,
                &mut scratch,
            );
            if self.symmetric {
                let mirrored =
                    cells.iter().map(|&cell| Cell { row: cell.column, column: cell.row, ..cell });
                self.lock_block(column_block).insert_cells(
                    mirrored,
                    block * BLOCK,
                    self.policy,
                    &mut scratch,
                );
            }
        }
        above
    }

    /// Lists the cells of a tile that may reach their row's or column's cutoff, or
    /// `threshold_cutoff`.
    fn filter_tile(
        &self,
        [block, column_block]: [usize; 2],
        strip: &mut Strip,
        cells: &mut Vec<Cell>,
    ) {
        let (scorer, mut dtw) = (self.scorer, self.scorer.get_prunable_dtw());
        let get_cutoffs = |block| {
            let mut candidates = self.lock_block(block);
            if dtw.is_some() {
                candidates.raise_cutoffs(self.policy);
            }
            (candidates.cutoffs, candidates.lists.len())
        };
        let (row_cutoffs, row_count) = get_cutoffs(block);
        let row_cutoffs = row_cutoffs.map(|cutoff| cutoff.min(self.threshold_cutoff));
        let column_cutoffs =
            if self.symmetric { get_cutoffs(column_block).0 } else { [REJECT_ALL; BLOCK] };
        let mut add_strip = |dtw, first: usize, cells: &mut Vec<Cell>| {
            match dtw {
                Some(dtw) => scorer.fill_upper_bounds(
                    dtw,
                    strip,
                    block * BLOCK + first,
                    &self.panels,
                    column_block,
                ),
                None => scorer.fill(strip, block * BLOCK + first, &self.panels, column_block),
            }
            let row_cutoffs = &row_cutoffs[first..row_count.min(first + STRIP)];
            dispatch!(scorer.level, simd => filter_strip(simd, strip, first, row_cutoffs, &column_cutoffs, cells));
            strip.columns.len()
        };
        if dtw.is_some() {
            cells.clear();
            // Probe one strip: if the bounds prune a third of its pairs or fewer, full strips are
            // faster.
            let probed_count = add_strip(dtw, 0, cells) * row_count.min(STRIP);
            dtw = dtw.filter(|_| 3 * cells.len() < 2 * probed_count);
        }
        cells.clear();
        for first in (0..row_count).step_by(STRIP) {
            add_strip(dtw, first, cells);
        }
        if strip.columns.len() < BLOCK {
            cells.retain(|cell| usize::from(cell.column) < strip.columns.len());
        }
        if self.is_self_comparison && column_block == block {
            cells.retain(|cell| {
                cell.column > cell.row || (cell.column < cell.row && !self.symmetric)
            });
        }
        if let Some(dtw) = dtw {
            let get_position = |cell: &Cell| {
                [
                    block * BLOCK + usize::from(cell.row),
                    column_block * BLOCK + usize::from(cell.column),
                ]
            };
            let scores =
                scorer.score_cells(dtw, &cells.iter().map(get_position).collect::<Vec<_>>());
            cells.iter_mut().zip(scores).for_each(|(cell, score)| cell.score = score);
        }
    }
}

/// Appends to `cells` the cells of `strip` that reach their row's or column's cutoff.
#[inline(always)]
fn filter_strip<S: Simd>(
    simd: S,
    strip: &Strip,
    first_row: usize,
    row_cutoffs: &[f32],
    column_cutoffs: &[f32; BLOCK],
    cells: &mut Vec<Cell>,
) {
    const WORDS: usize = BLOCK / 64;
    let lanes = S::f32s::LEN;
    // Compute all masks first: a mispredicted branch between the comparisons would stall them.
    let (mut masks, mut nonzero) = ([0_u64; STRIP * WORDS], 0_u32);
    for (row, (scores, &row_cutoff)) in strip.scores.iter().zip(row_cutoffs).enumerate() {
        for word in 0..WORDS {
            let mut mask = 0;
            for bit in (0..64).step_by(lanes) {
                let columns = word * 64 + bit..word * 64 + bit + lanes;
                let cutoffs =
                    S::f32s::from_slice(simd, &column_cutoffs[columns.clone()]).min(row_cutoff);
                mask |= S::f32s::from_slice(simd, &scores[columns]).simd_ge(cutoffs).to_bitmask()
                    << bit;
            }
            masks[row * WORDS + word] = mask;
            nonzero |= u32::from(mask != 0) << (row * WORDS + word);
        }
    }
    // One loop over all set bits, so that only its end is mispredicted.
    while nonzero != 0 {
        let index = nonzero.trailing_zeros() as usize;
        let mask = masks[index];
        let (row, column) = (index / WORDS, index % WORDS * 64 + mask.trailing_zeros() as usize);
        let score = strip.scores[row][column];
        cells.push(Cell { row: (first_row + row) as u8, column: column as u8, score });
        masks[index] = mask & (mask - 1);
        nonzero ^= u32::from(masks[index] == 0) << index;
    }
}
