//! False discovery rates. A NaN p-value is no test: it is not counted, and its q-value is NaN.

/// Benjamini-Hochberg q-values, in the order of `p_values`.
pub fn benjamini_hochberg(p_values: &[f64]) -> Vec<f64> {
    let mut tests: Vec<(f64, usize)> =
        p_values.iter().copied().zip(0..).filter(|(p, _)| !p.is_nan()).collect();
    tests.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut q_values = vec![f64::NAN; p_values.len()];
    let mut least = 1.0_f64;
    for (rank, &(p, index)) in tests.iter().enumerate().rev() {
        least = least.min(p * tests.len() as f64 / (rank + 1) as f64);
        q_values[index] = least;
    }
    q_values
}

/// Turns Benjamini-Hochberg q-values into Benjamini-Yekutieli's, which hold under any dependence.
pub fn benjamini_yekutieli(hochberg: &[f64]) -> Vec<f64> {
    let tests = hochberg.iter().filter(|q| !q.is_nan()).count();
    let harmonic: f64 = (1..=tests).map(|k| 1.0 / k as f64).sum();
    hochberg.iter().map(|q| (q * harmonic).clamp(0.0, 1.0)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn q_values_match_a_worked_example() {
        let hochberg = benjamini_hochberg(&[0.04, 0.001, f64::NAN, 0.03, 0.9]);
        let yekutieli = benjamini_yekutieli(&hochberg);
        assert!(hochberg[2].is_nan() && yekutieli[2].is_nan());
        for (index, expected) in [(0, 0.16 / 3.0), (1, 0.004), (3, 0.16 / 3.0), (4, 0.9)] {
            assert!((hochberg[index] - expected).abs() < 1e-15);
            assert!((yekutieli[index] - f64::min(expected * 25.0 / 12.0, 1.0)).abs() < 1e-15);
        }
    }
}
