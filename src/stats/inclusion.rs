//! Posterior inclusion probabilities: one less the local false discovery rate, by Storey's
//! estimator (Storey et al. 2005).

use statrs::distribution::{ContinuousCDF, Normal};

use super::summary::{interpolate, mean_and_sd, quantile};

/// The density is computed at this many points, and interpolated between them.
const GRID: usize = 1024;

/// The share of tests that are null, from the p-values above one half. Adding one to their count
/// keeps it from zero, which would make every test a certainty.
pub fn null_share(p_values: &[f64]) -> f64 {
    let above = p_values.iter().filter(|&&p| p >= 0.5).count();
    ((1 + above) as f64 / (0.5 * p_values.len() as f64)).min(1.0)
}

/// For each of at least two p-values, the probability that its test is not null. It never rises
/// with p.
pub fn probabilities(p_values: &[f64], null_share: f64) -> Vec<f64> {
    let mut order: Vec<usize> = (0..p_values.len()).collect();
    order.sort_unstable_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let probit =
        |&test: &usize| Normal::standard().inverse_cdf(p_values[test].clamp(1e-8, 1.0 - 1e-8));
    let sorted: Vec<f64> = order.iter().map(probit).collect();
    let (mut probabilities, mut false_rate) = (vec![0.0; order.len()], 0.0_f64);
    for ((&test, &z), density) in order.iter().zip(&sorted).zip(densities(&sorted)) {
        false_rate = false_rate.max(null_share * bell(z) / density);
        probabilities[test] = 1.0 - false_rate.min(1.0);
    }
    probabilities
}

/// The normal density, without its constant.
fn bell(z: f64) -> f64 {
    (-0.5 * z * z).exp()
}

/// The kernel density at each value, in the units of [`bell`], at 1.5 times Silverman's bandwidth.
fn densities(sorted: &[f64]) -> impl Iterator<Item = f64> {
    let (n, last) = (sorted.len() as f64, sorted.len() - 1);
    let (sd, robust_sd) =
        (mean_and_sd(sorted).1, (quantile(sorted, 0.75) - quantile(sorted, 0.25)) / 1.34);
    let spread = [sd.min(robust_sd), sd].into_iter().find(|&spread| spread > 1e-9);
    let bandwidth = 1.5 * 0.9 * spread.unwrap_or(1.0) * n.powf(-0.2);

    let step = ((sorted[last] - sorted[0]) / (GRID - 1) as f64).max(f64::MIN_POSITIVE);
    let places = sorted.iter().map(move |value| (value - sorted[0]) / step);
    let mut counts = vec![0.0; GRID + 1];
    for place in places.clone() {
        counts[place as usize] += 1.0 - place.fract();
        counts[place as usize + 1] += place.fract();
    }
    let kernel: Vec<f64> = (0..=GRID).map(|lag| bell(lag as f64 * step / bandwidth)).collect();
    let density = |at: usize| {
        let terms = counts.iter().enumerate().map(|(bin, count)| count * kernel[bin.abs_diff(at)]);
        terms.sum::<f64>() / (n * bandwidth)
    };
    let grid: Vec<f64> = (0..=GRID).map(density).collect();
    places.map(move |place| interpolate(&grid, place))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_known_mixture_is_recovered() {
        // 70% of the z-scores are standard normal, and 30% are shifted by -3.
        let normal = Normal::standard();
        let quantiles =
            |n: u32| (0..n).map(move |i| normal.inverse_cdf((f64::from(i) + 0.5) / f64::from(n)));
        let scores: Vec<f64> =
            quantiles(70_000).chain(quantiles(30_000).map(|z| z - 3.0)).collect();
        let p_values: Vec<f64> = scores.iter().map(|&z| normal.cdf(z)).collect();
        assert!((null_share(&p_values) - 0.7).abs() < 0.002);
        for (z, found) in scores.iter().zip(probabilities(&p_values, 0.7)) {
            let truth = 0.3 * bell(z + 3.0) / (0.3 * bell(z + 3.0) + 0.7 * bell(*z));
            assert!((found - truth).abs() < 0.04, "{z}: {found} for {truth}");
        }
    }

    #[test]
    fn a_table_of_least_p_values_is_all_included() {
        assert!(probabilities(&[1e-4; 50], 0.04).iter().all(|&pip| pip > 0.999));
    }
}
