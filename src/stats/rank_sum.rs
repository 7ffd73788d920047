//! The rank-sum (Mann-Whitney) test of a group's ranks against the best ranks possible.

use std::f64::consts::SQRT_2;

use statrs::function::factorial::binomial;

/// Shorter lists without ties get an exact p-value.
const EXACT_BELOW: usize = 50;

/// For n = 1, 2, ...: the two-sided p-value of the first n of `ranks` against 1, ..., n.
///
/// `ranks` rise strictly, from 1 or more. The normal approximation is corrected for ties and for
/// continuity.
pub fn against_best(ranks: &[usize]) -> impl Iterator<Item = f64> {
    // The ranks up to n, each of which ties with one of 1..n, and their sum.
    let (mut tied, mut sum) = (0, 0);
    (1..=ranks.len()).map(move |size| {
        if ranks.get(tied) == Some(&size) {
            (tied, sum) = (tied + 1, sum + size);
        }
        if tied == 0 && size < EXACT_BELOW {
            return 2.0 / binomial(2 * size as u64, size as u64);
        }
        let (n, t) = (size as f64, tied as f64);
        let wins = sum as f64 - 0.5 * t + (n - t) * n;
        let variance = n * n / 12.0 * (2.0 * n + 1.0 - 3.0 * t / (n * (2.0 * n - 1.0)));
        let excess = wins - n * n / 2.0 - 0.5;
        if excess > 0.0 { libm::erfc(excess / variance.sqrt() / SQRT_2) } else { 1.0 }
    })
}

#[cfg(test)]
mod tests {
    use super::against_best;

    /// The expected values are from R's `wilcox.test(ranks[1:n], 1:n)`.
    #[test]
    fn p_values_match_r() {
        let cases = [
            (
                vec![1, 3, 7, 8, 12, 20],
                vec![1.000000, 1.000000, 0.653095, 0.465124, 0.293326, 0.171979],
            ),
            (vec![4, 5, 9, 30], vec![1.000000, 0.333333, 0.100000, 0.042066]),
        ];
        for (ranks, expected) in cases {
            let found: Vec<f64> = against_best(&ranks).collect();
            assert!(
                found.iter().zip(expected).all(|(a, b): (_, f64)| (a - b).abs() < 1e-6),
                "{found:?}"
            );
        }
        assert!(against_best(&Vec::from_iter(1..500)).all(|p| p == 1.0));
    }
}
