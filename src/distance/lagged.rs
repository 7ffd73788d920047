//! Distances from the correlation of centred series with shifted copies.

use crate::stats::basis::dot;

const MAX_LAG: usize = 50;

/// The autocorrelations at lags 1 to 50, or as many as there are.
pub fn autocorrelations(x: &[f64]) -> Vec<f64> {
    let total = dot(x, x);
    (1..x.len()).take(MAX_LAG).map(|lag| product(x, x, lag) / total).collect()
}

/// The partial autocorrelations at the same lags, by the Durbin-Levinson recursion.
pub fn partial_autocorrelations(x: &[f64]) -> Vec<f64> {
    let rho = autocorrelations(x);
    let mut phi: Vec<f64> = Vec::new();
    let next = |k: usize| {
        let predicted: f64 = phi.iter().zip(rho[..k].iter().rev()).map(|(a, b)| a * b).sum();
        let last = (rho[k] - predicted) / (1.0 - dot(&phi, &rho[..k]));
        phi = phi.iter().zip(phi.iter().rev()).map(|(a, b)| a - last * b).chain([last]).collect();
        last
    };
    (0..rho.len()).map(next).collect()
}

/// What correlation leaves unexplained, relative to the correlations with `x` leading (Golay et al.
/// 1998). It is not symmetric, and is 0 for a mirror image.
pub fn cross_correlation(x: &[f64], y: &[f64]) -> f64 {
    let leading: f64 = (1..x.len()).map(|lag| product(x, y, lag).powi(2)).sum();
    ((dot(x, x) * dot(y, y) - dot(x, y).powi(2)).max(0.0) / leading).sqrt()
}

fn product(x: &[f64], y: &[f64], lag: usize) -> f64 {
    dot(&x[..x.len() - lag], &y[lag..])
}
