//! Each row's candidates, and a cutoff that rises as candidates are added.

use std::sync::atomic::{AtomicIsize, Ordering};

use crate::engine::cpu::scorer::BLOCK;
use crate::engine::kernels::Candidate;

/// A cutoff that no score reaches.
pub(super) const REJECT_ALL: f32 = f32::MAX;

/// The number of candidates that a block buffers before flushing them to its lists.
const BUFFER_CAPACITY: usize = 4096;

/// Determines which candidates a row retains.
#[derive(Clone, Copy)]
pub(super) struct RetentionPolicy<'a> {
    pub k: usize,
    /// A candidate more than this below the k-th best score cannot be in the exact top k.
    pub margin: f32,
    /// With more candidates than this within `margin`, an exact scan is cheaper.
    pub max_ties: usize,
    /// The total capacity, in candidates, still available to oversized lists. Without this limit,
    /// memory would be quadratic in the size of a group of identical rows.
    pub remaining_capacity: &'a AtomicIsize,
}

impl RetentionPolicy<'_> {
    /// Removes the candidates that cannot be in the top k, and returns the new cutoff. `candidates`
    /// must have at least k elements.
    fn trim_candidates(self, candidates: &mut Vec<Candidate>) -> f32 {
        let kth =
            candidates.select_nth_unstable_by(self.k - 1, |a, b| b.score.total_cmp(&a.score)).1;
        let cutoff = kth.score - self.margin;
        candidates.retain(|candidate| candidate.score >= cutoff);
        cutoff
    }

    /// Trims or grows a full list, and raises `cutoff` if possible. Over a limit, clears the list.
    #[cold]
    fn reserve_capacity(self, candidates: &mut Vec<Candidate>, cutoff: &mut f32) {
        if !candidates.is_empty() {
            *cutoff = cutoff.max(self.trim_candidates(candidates));
        }
        let (old_capacity, new_capacity) = (
            candidates.capacity(),
            (2 * candidates.len().max(self.k) + 32).max(candidates.capacity()),
        );
        if candidates.len() <= self.k + self.max_ties
            && self.account_resize(old_capacity, new_capacity)
        {
            candidates.reserve_exact(new_capacity - candidates.len());
        } else {
            self.account_resize(old_capacity, 0);
            (*candidates, *cutoff) = (Vec::new(), REJECT_ALL);
        }
    }

    /// Charges a capacity change to `remaining_capacity`. Returns false if too little remains.
    fn account_resize(self, old_capacity: usize, new_capacity: usize) -> bool {
        let [old_capacity, new_capacity] = [old_capacity, new_capacity]
            .map(|capacity| capacity.saturating_sub(3 * self.k + 48) as isize);
        let subtract = |remaining: isize| {
            Some(remaining + old_capacity - new_capacity).filter(|&remaining| remaining >= 0)
        };
        old_capacity == new_capacity
            || self
                .remaining_capacity
                .try_update(Ordering::Relaxed, Ordering::Relaxed, subtract)
                .is_ok()
    }

    /// Returns a row's final list; empty if `cutoff` may have excluded one of the top k.
    fn finish(self, mut candidates: Vec<Candidate>, cutoff: f32) -> Vec<Candidate> {
        let is_complete = (1..=candidates.len()).contains(&self.k)
            && self.trim_candidates(&mut candidates) >= cutoff;
        if is_complete { candidates } else { Vec::new() }
    }
}

/// For each row of a block, its candidates and the cutoff that a new one must reach.
pub(super) struct CandidateBlock {
    pub cutoffs: [f32; BLOCK],
    pub lists: Vec<Vec<Candidate>>,
    /// Pending candidates and their rows. Buffering loads each list once for several insertions.
    buffer: Vec<(u8, Candidate)>,
}

impl CandidateBlock {
    /// Creates a block with one row per cutoff, up to `BLOCK` rows.
    pub fn new(initial_cutoffs: &[f32]) -> Self {
        let mut cutoffs = [REJECT_ALL; BLOCK];
        cutoffs[..initial_cutoffs.len()].copy_from_slice(initial_cutoffs);
        Self { cutoffs, lists: vec![Vec::new(); initial_cutoffs.len()], buffer: Vec::new() }
    }

    /// Returns each row's final list.
    pub fn finish(mut self, policy: RetentionPolicy) -> impl Iterator<Item = Vec<Candidate>> {
        self.flush_buffer(policy);
        self.lists
            .into_iter()
            .zip(self.cutoffs)
            .map(move |(candidates, cutoff)| policy.finish(candidates, cutoff))
    }

    /// Inserts the `cells` that reach their row's cutoff. Their tile starts at `first_column`.
    pub fn insert_cells(
        &mut self,
        cells: impl ExactSizeIterator<Item = Cell>,
        first_column: usize,
        policy: RetentionPolicy,
        scratch: &mut Vec<Cell>,
    ) {
        let accepted = filter_branchless(
            cells,
            |cell| cell.score >= self.cutoffs[usize::from(cell.row)],
            scratch,
        );
        if self.buffer.len() + accepted.len() > BUFFER_CAPACITY {
            self.flush_buffer(policy);
        }
        self.buffer.extend(accepted.iter().map(|cell| (cell.row, cell.to_candidate(first_column))));
        if self.buffer.len() > BUFFER_CAPACITY {
            self.flush_buffer(policy);
        }
    }

    /// Raises each cutoff as far as the current candidates allow.
    pub fn raise_cutoffs(&mut self, policy: RetentionPolicy) {
        self.flush_buffer(policy);
        for (candidates, cutoff) in self.lists.iter_mut().zip(&mut self.cutoffs) {
            if candidates.len() > policy.k {
                *cutoff = cutoff.max(policy.trim_candidates(candidates));
            }
        }
    }

    /// Moves the buffered candidates to their rows' lists.
    fn flush_buffer(&mut self, policy: RetentionPolicy) {
        for (row, candidate) in self.buffer.drain(..) {
            let (candidates, cutoff) =
                (&mut self.lists[usize::from(row)], &mut self.cutoffs[usize::from(row)]);
            if candidate.score >= *cutoff {
                if candidates.len() == candidates.capacity() {
                    policy.reserve_capacity(candidates, cutoff);
                }
                candidates.push(candidate);
            }
        }
        // A tile whose cells all pass grows the buffer beyond `BUFFER_CAPACITY`.
        self.buffer.shrink_to(BUFFER_CAPACITY);
    }
}

/// Filters without a branch, which would be mispredicted half the time.
pub(super) fn filter_branchless(
    cells: impl ExactSizeIterator<Item = Cell>,
    predicate: impl Fn(Cell) -> bool,
    output: &mut Vec<Cell>,
) -> &[Cell] {
    output.resize(output.len().max(cells.len()), Cell::default());
    let mut len = 0;
    for cell in cells {
        output[len] = cell;
        len += usize::from(predicate(cell));
    }
    &output[..len]
}

/// A cell of a tile that passed the filter.
#[derive(Clone, Copy, Default)]
pub(super) struct Cell {
    pub row: u8,
    pub column: u8,
    pub score: f32,
}

impl Cell {
    pub fn to_candidate(self, first_column: usize) -> Candidate {
        Candidate { column: first_column as u32 + u32::from(self.column), score: self.score }
    }
}
