//! Nearest neighbours and pairs above a threshold, rescored in f64 from a device's candidates.

use rayon::prelude::*;

use super::comparison::Comparison;
use super::kernels::{Candidate, CandidateLists, Neighbour, Request};
use super::sampling::{Forecast, estimate_pairs_above};
use crate::error::ensure;
use crate::memory::{Bytes, Need};
use crate::{DeviceError, Result};

/// Bytes that a selected pair takes at the peak, including a graph made from it.
const BYTES_PER_PAIR: u64 = 40;
/// The same without the graph, and for a neighbour with its candidates.
const BYTES_PER_LISTED_PAIR: u64 = 16;
const BYTES_PER_NEIGHBOUR: f64 = 25.0;
/// A row's lists, and its pending candidates.
const BYTES_PER_ROW: f64 = 520.0;
/// The maximum number of pairs that may pass a threshold, however much memory there is.
const MAX_PAIRS: u64 = 1_000_000_000;

/// What to select in one pass over the pairs.
#[derive(Clone, Debug)]
pub struct Selection {
    /// How many best columns to find for each row; may be 0. Ties go to the lower column.
    pub k: usize,
    /// Also find the pairs that are better than any of these: a higher correlation, a lower distance.
    pub thresholds: Vec<f64>,
    /// Selection fails if the pairs that pass a threshold exceed this. See also [`Selection::admit`].
    pub memory: Bytes,
}

impl Selection {
    /// Each row's `k` best columns.
    pub fn nearest(k: usize) -> Self {
        Self { k, thresholds: Vec::new(), memory: Bytes::UNLIMITED }
    }

    /// The pairs that are better than `threshold`.
    pub fn above(threshold: f64) -> Self {
        Self { thresholds: vec![threshold], ..Self::nearest(0) }
    }

    /// Forecasts from a sample how many pairs will be selected, and sets `memory` so that the process
    /// stays within `limit` if it makes no graph of them.
    ///
    /// # Errors
    /// If the selection is impossible, would not fit, or would have over a billion pairs.
    pub fn admit(&mut self, comparison: &Comparison, limit: Bytes) -> Result<f64> {
        let rows = comparison.shape().0;
        let threshold = self.create_request(comparison)?.threshold;
        let Forecast { expected: above, max } = threshold
            .map(|similarity| estimate_pairs_above(comparison, similarity))
            .unwrap_or_default();
        let (nearest, pairs) = (rows as f64 * self.k as f64, rows as f64 * self.k as f64 + above);
        let hint = match threshold {
            Some(_) => "tighten the threshold or take nearest neighbours instead",
            None => "lower k",
        };
        ensure!(above <= MAX_PAIRS as f64, "about {above:.1e} pairs would pass; {hint}");
        let bytes = BYTES_PER_ROW * rows as f64
            + BYTES_PER_NEIGHBOUR * nearest
            + BYTES_PER_LISTED_PAIR as f64 * max;
        let estimate =
            Need::new(format!("keeping {pairs:.1e} pairs"), bytes).and(comparison.packed_bytes());
        let extra_pairs = estimate.or(hint).spare(limit)?.0 / BYTES_PER_LISTED_PAIR;
        self.memory = Bytes(((nearest + max) as u64 + extra_pairs).saturating_mul(BYTES_PER_PAIR));
        Ok(pairs)
    }

    /// At most how many pairs will pass, by a sample. A pair counts once for each threshold.
    pub(crate) fn estimate_max_above(&self, comparison: &Comparison) -> f64 {
        self.get_min_similarities(comparison)
            .into_iter()
            .map(|similarity| estimate_pairs_above(comparison, similarity).max)
            .sum()
    }

    fn get_min_similarities(&self, comparison: &Comparison) -> Vec<f64> {
        self.thresholds.iter().map(|&threshold| comparison.convert_score(threshold)).collect()
    }

    pub(super) fn create_request(&self, comparison: &Comparison) -> Result<Request> {
        let (k, (rows, columns)) = (self.k, comparison.shape());
        let other_count = columns - usize::from(comparison.is_self_comparison());
        ensure!(
            k <= other_count,
            "{k} neighbours were requested, but a row has only {other_count} others; lower k"
        );
        ensure!(self.thresholds.len() <= 255, "at most 255 thresholds can be used at once");
        ensure!(
            self.thresholds.iter().all(|t| t.is_finite()),
            "a threshold must be a finite number"
        );
        let max_pairs = (self.memory.0 / BYTES_PER_PAIR).saturating_sub((rows * k) as u64);
        Ok(Request {
            k,
            threshold: self.get_min_similarities(comparison).into_iter().reduce(f64::min),
            max_pairs: max_pairs.min(MAX_PAIRS) as usize,
        })
    }

    /// The k best of a row's `candidates`, or of all its columns if there are too few candidates.
    pub(super) fn rescore_nearest(
        &self,
        comparison: &Comparison,
        row: usize,
        candidates: &[Candidate],
    ) -> Vec<Neighbour> {
        let similarities = match candidates.len() >= self.k {
            true => comparison
                .compute_similarities(row, candidates.iter().map(|candidate| candidate.column)),
            false => comparison.scan_row(row),
        };
        select_best(comparison, similarities, self.k)
    }

    /// Counts the thresholds that each pair exceeds, in f64 if its error bound makes the count ambiguous.
    pub(super) fn rescore_above(
        &self,
        comparison: &Comparison,
        lists: CandidateLists<Neighbour>,
    ) -> Selected {
        let (thresholds, error_bound) = (self.get_min_similarities(comparison), lists.error_bound);
        let rescore_row = |(row, candidates): (usize, Vec<Candidate>)| {
            let (mut counts, mut ambiguous) = (Vec::with_capacity(candidates.len()), Vec::new());
            for Candidate { column, score } in candidates {
                let bounds = [score.next_down() - error_bound, score.next_up() + error_bound];
                match bounds.map(|bound| count_exceeded(&thresholds, bound.into())) {
                    [min, max] if min == max => counts.push((column, min)),
                    _ => ambiguous.push(column),
                }
            }
            if !ambiguous.is_empty() {
                let exact = comparison.compute_similarities(row, ambiguous.into_iter()).into_iter();
                counts.extend(
                    exact.map(|(column, similarity)| {
                        (column, count_exceeded(&thresholds, similarity))
                    }),
                );
            }
            counts.retain(|&(_, count)| count > 0);
            counts
        };
        let above = lists.above.into_par_iter().enumerate().map(rescore_row).collect();
        Selected { nearest: lists.nearest, above }
    }
}

/// The result of a [`Selection`]: the same on any device and any number of threads.
pub struct Selected {
    /// Each row's best columns, best first.
    pub nearest: Vec<Vec<Neighbour>>,
    /// For each row, in no particular order, columns and how many thresholds they exceed.
    above: Vec<Vec<(u32, u8)>>,
}

impl Selected {
    /// In ascending order, the columns that exceed a threshold with this row, and how many
    /// thresholds each exceeds. A symmetric comparison lists a pair under its lower row only.
    pub fn above(&self, row: usize) -> Vec<(u32, u8)> {
        let mut columns = self.above[row].clone();
        columns.sort_unstable();
        columns
    }

    /// All that [`Selected::above`] gives, in an order that depends on the device.
    pub(crate) fn iter_above_unordered(&self) -> impl Iterator<Item = ([u32; 2], u8)> + Clone {
        let rows = self.above.iter().zip(0..);
        rows.flat_map(|(list, row)| list.iter().map(move |&(column, n)| ([row, column], n)))
    }

    /// Checks the results of `row` against an exact scan.
    pub(super) fn check_row(
        &self,
        comparison: &Comparison,
        selection: &Selection,
        row: usize,
    ) -> Result<()> {
        let (similarities, thresholds) =
            (comparison.scan_row(row), selection.get_min_similarities(comparison));
        let above = (similarities.iter())
            .filter(|&&(column, _)| !comparison.is_symmetric() || column as usize > row)
            .map(|&(column, similarity)| (column, count_exceeded(&thresholds, similarity)));
        let get_column = |neighbour: &Neighbour| neighbour.column;
        if above.filter(|&(_, count)| count > 0).eq(self.above(row))
            && (select_best(comparison, similarities, selection.k).iter().map(get_column))
                .eq(self.nearest[row].iter().map(get_column))
        {
            return Ok(());
        }
        Err(DeviceError::WrongResult(format!(
            "the selection for row {row} differs from an f64 scan"
        ))
        .into())
    }
}

fn count_exceeded(thresholds: &[f64], similarity: f64) -> u8 {
    thresholds.iter().map(|&threshold| u8::from(similarity > threshold)).sum()
}

fn select_best(comparison: &Comparison, similarities: Vec<(u32, f64)>, k: usize) -> Vec<Neighbour> {
    // Integers sort faster than floats. This one falls as the similarity rises, then rises with the
    // column; the mapping of the similarity's bits is its own inverse, and all ones is a NaN.
    let flip = |bits: u64| bits ^ if bits >> 63 == 0 { u64::MAX >> 1 } else { 0 };
    let key = |(column, similarity): (u32, f64)| {
        let order = if similarity.is_nan() { u64::MAX } else { flip(similarity.to_bits()) };
        u128::from(order) << 64 | u128::from(column)
    };
    let mut keys: Vec<u128> = similarities.into_iter().map(key).collect();
    if keys.len() > 2 * k {
        keys.select_nth_unstable(k);
        keys.truncate(k);
    }
    keys.sort_unstable();
    let neighbour = |&key: &u128| Neighbour {
        column: key as u32,
        score: comparison.convert_score(f64::from_bits(flip((key >> 64) as u64))),
    };
    keys[..k].iter().map(neighbour).collect()
}
