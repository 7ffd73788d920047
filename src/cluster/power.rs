//! Choosing a soft threshold by how scale-free its network is (Zhang and Horvath 2005).

use std::ops::RangeInclusive;

use ndarray::ArrayView1;
use serde::{Deserialize, Serialize};

use crate::engine::{CANDIDATE_POWERS, Pairs, Sign};
use crate::{Progress, Result};

const BINS: usize = 10;
const GOOD_FIT: f64 = 0.85;
/// On fitted curves, powers from 6 to 20 all give tight clusters.
const FALLBACK_POWER: u8 = 12;

/// How well one power's connectivities follow a power law. A fit is NaN if they are all equal.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct PowerFit {
    /// The power.
    pub power: u8,
    /// Of log frequency on log connectivity.
    pub r_squared: f64,
    /// Of that line; negative in a scale-free network.
    pub slope: f64,
    /// The adjusted R² with connectivity itself as a second term: a truncated power law.
    pub truncated_r_squared: f64,
    /// A feature's mean sum of weights.
    pub mean_connectivity: f64,
}

/// The fit of every candidate power, and the one to use.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PowerTable {
    /// By rising power.
    pub fits: Vec<PowerFit>,
    /// The power that was given. Without one, among the fits with a negative slope, the first with
    /// a truncated R² of 0.85, or else the best; 12 if there is none.
    pub chosen: f64,
}

impl PowerTable {
    /// Fits all powers in one pass over the pairs, and says which it chose unless one is `given`.
    pub fn new(
        pairs: &Pairs,
        sign: Sign,
        given: Option<f64>,
        progress: &dyn Progress,
    ) -> Result<Self> {
        Self::choosing_among(1..=u8::MAX, pairs, sign, given, progress)
    }

    /// The same, but choosing only a power that is `allowed`.
    pub fn choosing_among(
        allowed: RangeInclusive<u8>,
        pairs: &Pairs,
        sign: Sign,
        given: Option<f64>,
        progress: &dyn Progress,
    ) -> Result<Self> {
        let connectivity = pairs.compute_connectivity(sign, progress)?;
        let fit = |(power, connectivity)| PowerFit::new(power, connectivity);
        let fits: Vec<_> =
            CANDIDATE_POWERS.into_iter().zip(connectivity.columns()).map(fit).collect();
        let allowed =
            Vec::from_iter(fits.iter().copied().filter(|fit| allowed.contains(&fit.power)));
        Ok(Self { chosen: given.unwrap_or_else(|| choose(&allowed).into()), fits })
    }
}

fn choose(fits: &[PowerFit]) -> u8 {
    let merit = |fit: &PowerFit| fit.truncated_r_squared.min(GOOD_FIT);
    let most = fits.last().map_or(FALLBACK_POWER, |fit| fit.power);
    let falling = fits.iter().filter(|fit| fit.slope < 0.0);
    let Some(best) = falling.min_by(|a, b| merit(b).total_cmp(&merit(a))) else {
        let power = FALLBACK_POWER.min(most);
        log::warn!(
            "no power up to {most} makes the network scale-free, as is usual for time courses; \
             using {power}, which --power overrides"
        );
        return power;
    };
    let PowerFit { power, truncated_r_squared: fit, .. } = *best;
    if fit >= GOOD_FIT {
        log::info!("power {power} is the first with a scale-free fit (truncated R² {fit:.2})");
    } else {
        log::warn!(
            "no power up to {most} reaches a scale-free fit of {GOOD_FIT}; using the best, {power} \
             (truncated R² {fit:.2}), which --power overrides"
        );
    }
    power
}

impl PowerFit {
    fn new(power: u8, connectivity: ArrayView1<f32>) -> Self {
        let values = connectivity.mapv(f64::from);
        let (least, most) =
            (values.fold(f64::MAX, |a, &b| a.min(b)), values.fold(0.0, |a, &b| b.max(a)));
        let width = (most - least) / BINS as f64;
        let (mut counts, mut sums) = ([0.0; BINS], [0.0; BINS]);
        for &k in &values {
            // Bins are closed on the right, and the first on both sides.
            let bin = (((k - least) / width).ceil() as usize).clamp(1, BINS) - 1;
            (counts[bin], sums[bin]) = (counts[bin] + 1.0, sums[bin] + k);
        }
        let k: [f64; BINS] = std::array::from_fn(|bin| match sums[bin] {
            0.0 => least + (bin as f64 + 0.5) * width,
            sum => sum / counts[bin],
        });
        // As in WGCNA, empty bins stay in the fit.
        let frequency = counts.map(|count| (count / values.len() as f64 + 1e-9).log10());

        let [y, log_k, k] = [frequency, k.map(f64::log10), k].map(|v| residual(v, [1.0; BINS]));
        let unexplained = |residual| dot(residual, residual) / dot(y, y);
        let after_line = residual(y, log_k);
        let after_curve = residual(after_line, residual(k, log_k));
        let defined = |value: f64| if width > 1e-6 * most { value } else { f64::NAN };
        Self {
            power,
            r_squared: defined(1.0 - unexplained(after_line)),
            slope: defined(dot(y, log_k) / dot(log_k, log_k)),
            truncated_r_squared: defined(1.0 - unexplained(after_curve) * 9.0 / 7.0),
            mean_connectivity: values.sum() / values.len() as f64,
        }
    }
}

fn dot(a: [f64; BINS], b: [f64; BINS]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// What is left of `y` after regressing it on `x`.
fn residual(y: [f64; BINS], x: [f64; BINS]) -> [f64; BINS] {
    let slope = dot(y, x) / dot(x, x);
    std::array::from_fn(|bin| y[bin] - slope * x[bin])
}

#[cfg(test)]
mod tests {
    use ndarray::Array1;

    use super::*;

    /// The expected values are WGCNA's `scaleFreeFitIndex(1000 / (10:400))`.
    #[test]
    fn the_fit_is_wgcna_s() {
        let connectivity: Array1<f32> = (10..=400_u16).map(|i| 1000.0 / f32::from(i)).collect();
        let fit = PowerFit::new(1, connectivity.view());
        let found = [fit.r_squared, fit.slope, fit.truncated_r_squared];
        for (found, expected) in found.into_iter().zip([0.980628, -1.897574, 0.976531]) {
            assert!((found - expected).abs() < 1e-5, "{found} is not {expected}");
        }
        assert!(PowerFit::new(1, Array1::from_elem(9, 2.0).view()).slope.is_nan());
    }

    #[test]
    fn the_first_good_fit_wins_then_the_best_then_the_fallback() {
        let chosen = |fits: &[(f64, f64)]| {
            let fit = |(&(slope, truncated_r_squared), power)| PowerFit {
                power,
                r_squared: 0.0,
                slope,
                truncated_r_squared,
                mean_connectivity: 1.0,
            };
            choose(&fits.iter().zip(1..).map(fit).collect::<Vec<_>>())
        };
        assert_eq!(chosen(&[(1.0, 0.99), (-1.0, 0.5), (-1.0, 0.86), (-1.0, 0.95)]), 3);
        assert_eq!(chosen(&[(1.0, 0.99), (-1.0, 0.5), (-1.0, 0.4)]), 2);
        assert_eq!(chosen(&[(1.0, 0.99), (f64::NAN, f64::NAN)]), 2);
        assert_eq!(chosen(&[(1.0, 0.99); 15]), 12);
    }
}
