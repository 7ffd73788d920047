//! Estimates each row's cutoff from a sample of the columns, so that one pass can filter against it.
//!
//! The sampled scores of a row are divided into groups, and the cutoff is the `rank`-th largest of
//! the group maxima. It is too high only if `rank` of the row's k best columns are in the sample.
//! Such a row has too few candidates and is scanned exactly, so the estimate never changes a result.

use rand::RngExt;
use rayon::prelude::*;

use super::comparison::Comparison;
use crate::random;

/// The number of groups. Mirrors `GROUP_COUNT` in `shaders/shared/candidates.wgsl`.
pub(super) const GROUP_COUNT: usize = 64;

/// The sample size is a multiple of this, so that all groups are equal.
const SAMPLE_ALIGNMENT: usize = 4 * GROUP_COUNT;

pub(super) struct Sampling {
    pub columns: Vec<u32>,
    pub rank: usize,
    /// Bounds the columns that pass a row's cutoff with high probability, unless they are tied.
    pub max_candidates: usize,
}

impl Sampling {
    /// Samples about `fraction` of `n` columns, with this probability that a row's cutoff is too high.
    /// `None` if sampling cannot help: `n` is small, or `k` is a large fraction of it.
    pub fn plan(n: usize, k: usize, fraction: f64, failure_probability: f64) -> Option<Self> {
        // The row itself may be among the sampled columns.
        let best_count = (k + 1) as f64;
        let size = ((n as f64 * fraction.min(8.0 / best_count)) as usize)
            .max(1)
            .next_multiple_of(SAMPLE_ALIGNMENT);
        let fraction = size as f64 / n as f64;
        let rank = find_poisson_bound(best_count * fraction, failure_probability)
            .filter(|_| k > 0 && fraction <= 0.5)?;

        // One column from each stratum of the table, so that a sorted table is sampled evenly.
        let mut rng = random::stream(0, "sampled columns", &[]);
        let get_boundary = |stratum: usize| (stratum * n / size) as u32;
        let columns = (0..size)
            .map(|stratum| rng.random_range(get_boundary(stratum)..get_boundary(stratum + 1)));
        // High-scoring columns that fall in one group lower the cutoff: this many are drawn to fill `rank` groups.
        let draw_count = -(GROUP_COUNT as f64) * (1.0 - rank as f64 / GROUP_COUNT as f64).ln();
        let max_candidates = ((2.0 * draw_count + 16.0) / fraction) as usize;
        Some(Self { columns: columns.collect(), rank, max_candidates: max_candidates.min(n) })
    }
}

/// A number of pairs, as a sample shows it.
#[derive(Clone, Copy, Default)]
pub(super) struct Forecast {
    pub expected: f64,
    /// Four standard errors more, which is rarely exceeded.
    pub max: f64,
}

/// How many pairs have a similarity above `threshold`. One pair in 100 is scored up to 65,536, and one in
/// 10,000 up to a million.
pub(super) fn estimate_pairs_above(comparison: &Comparison, threshold: f64) -> Forecast {
    const COLUMNS: usize = 16;
    const ROWS: usize = 64;
    let (rows, columns) = comparison.shape();
    let pairs = rows as f64 * columns as f64 / if comparison.is_symmetric() { 2.0 } else { 1.0 };
    let sample = (pairs / 1e2).min(65_536.0).max(pairs / 1e4);
    let batches = (sample as usize / (ROWS * COLUMNS)).clamp(1, 1000);
    let count_in_batch = |batch: usize| {
        let mut rng = random::stream(0, "sampled pairs", &[batch as u64]);
        let count_in_row = |_| {
            let row = rng.random_range(0..rows);
            let others: [u32; COLUMNS] =
                std::array::from_fn(|_| rng.random_range(0..columns as u32));
            let is_diagonal =
                |column: u32| comparison.is_self_comparison() && column as usize == row;
            let similarities = comparison.compute_similarities(row, others.into_iter()).into_iter();
            similarities
                .filter(|&(column, similarity)| similarity > threshold && !is_diagonal(column))
                .count() as f64
        };
        (0..ROWS).map(count_in_row).collect::<Vec<_>>()
    };
    let counts: Vec<f64> = (0..batches).into_par_iter().flat_map_iter(count_in_batch).collect();
    // A row's pairs are not independent, so the variance is that of the rows' counts. The 1 is for a
    // sample in which none passed.
    let (passed, n) = (counts.iter().sum::<f64>(), counts.len() as f64);
    let variance = 1.0 + counts.iter().map(|count| (count - passed / n).powi(2)).sum::<f64>();
    let scale = pairs / (n * COLUMNS as f64);
    Forecast { expected: scale * passed, max: pairs.min(scale * (passed + 4.0 * variance.sqrt())) }
}

/// The smallest count that a Poisson variable reaches with no more than `probability`, if it is well below
/// the number of groups.
fn find_poisson_bound(mean: f64, probability: f64) -> Option<usize> {
    let (mut tail, mut term) = (1.0, (-mean).exp());
    (1..=GROUP_COUNT * 2 / 3).find(|&count| {
        tail -= term;
        term *= mean / count as f64;
        tail <= probability
    })
}
