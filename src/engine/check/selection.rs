//! The checks of candidate lists.

use super::case::Case;
use crate::Result;
use crate::engine::kernels::{Candidate, Neighbour, Request};
use crate::error::ensure;

pub(super) fn check_nearest(case: &Case) -> Result<f64> {
    let k = 20.min(case.expected.ncols() / 2);
    let keep_all = |_, candidates: &[Candidate]| {
        let convert = |&Candidate { column, score }| Neighbour { column, score: score.into() };
        candidates.iter().map(convert).collect()
    };
    let request = Request { k, threshold: None, max_pairs: 0 };
    let actual = case.kernels.find_candidates(&request, &keep_all, &())?;
    let (mut max_error, mut incomplete_count) = (0.0, 0);
    for (row, candidates) in actual.nearest.iter().enumerate() {
        if candidates.len() < k {
            incomplete_count += 1;
            continue;
        }
        let mut scores = case.expected.row(row).to_vec();
        scores.sort_by(|a, b| b.total_cmp(a));
        let kth = scores[k - usize::from(case.against.is_some())];
        let candidates = Vec::from_iter(
            candidates
                .iter()
                .map(|&Neighbour { column, score }| Candidate { column, score: score as f32 }),
        );
        max_error = case
            .check_candidates(row, &candidates, actual.error_bound, |j| {
                case.expected[[row, j]] >= kth
            })?
            .max(max_error);
    }
    ensure!(
        incomplete_count <= actual.nearest.len() / 50,
        "{incomplete_count} rows have incomplete candidate lists"
    );
    Ok(max_error)
}

pub(super) fn check_threshold(case: &Case) -> Result<f64> {
    // About one pair in six passes.
    let threshold = case.expected.mean().unwrap_or_default() + case.expected.std(0.0);
    let request = Request { k: 0, threshold: Some(threshold), max_pairs: usize::MAX };
    let actual = case.kernels.find_candidates(&request, &|_, _| Vec::new(), &())?;
    actual.above.iter().enumerate().try_fold(0.0, |max_error, (row, candidates)| {
        let required =
            |j| case.expected[[row, j]] > threshold && (!case.comparison.is_symmetric() || j > row);
        Ok(case.check_candidates(row, candidates, actual.error_bound, required)?.max(max_error))
    })
}
