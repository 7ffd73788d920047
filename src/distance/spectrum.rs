//! Distances between periodograms, which are made as R's `spec.pgram` makes them.

use std::f64::consts::PI;
use std::sync::Arc;

use realfft::{RealFftPlanner, RealToComplex};

use crate::stats::basis::{Basis, DEPENDENT, dot};

/// The share of the energy that the taper leaves.
const TAPERED: f64 = 0.875;
/// The bandwidth of the smoothed log spectrum, in cycles a step.
const BANDWIDTH: f64 = 0.03;
/// Beyond this many bandwidths, a weight is below 1e-11.
const REACH: f64 = 2.7;
/// The steepest local slope of that spectrum, per cycle a step.
const STEEPEST: f64 = 101.0;

/// The periodogram of series of one length.
pub struct Spectrum {
    line: Basis,
    taper: Vec<f64>,
    transform: Arc<dyn RealToComplex<f64>>,
    /// The smoother's weight at each distance in frequencies.
    weights: Vec<f64>,
}

impl Spectrum {
    pub fn new(length: usize) -> Self {
        let line = [vec![1.0; length], (0..length).map(|time| time as f64).collect()];
        let tenth = length / 10;
        let bell = |time: usize| match time.min(length - 1 - time) {
            inward if inward < tenth => {
                (1.0 - libm::cos(PI * (inward as f64 + 0.5) / tenth as f64)) / 2.0
            }
            _ => 1.0,
        };
        let divide_out = |n: usize, prime| {
            std::iter::successors(Some(n), |n| (n % prime == 0).then(|| n / prime)).last()
        };
        let is_smooth = |&n: &usize| [2, 3, 5].into_iter().try_fold(n, divide_out) == Some(1);
        let padded = (length..).find(is_smooth).expect("a power of two will come");
        let offsets = (0..).map(|step| f64::from(step) / padded as f64 / BANDWIDTH);
        Self {
            line: line.into_iter().collect(),
            taper: (0..length).map(bell).collect(),
            transform: RealFftPlanner::new().plan_fft_forward(padded),
            weights: offsets
                .take_while(|&u| u < REACH)
                .map(|u| libm::exp(-u.powi(4) / 2.0))
                .collect(),
        }
    }

    /// The power at each frequency above 0, after detrending and tapering. A line has none.
    pub fn power(&self, x: &[f64]) -> Vec<f64> {
        let mut series = x.to_vec();
        self.line.remove_from(&mut series);
        if dot(&series, &series) < DEPENDENT * dot(x, x) {
            series.fill(0.0);
        }
        series.iter_mut().zip(&self.taper).for_each(|(value, taper)| *value *= taper);
        series.resize(self.transform.len(), 0.0);
        let mut terms = self.transform.make_output_vec();
        self.transform.process(&mut series, &mut terms).expect("the lengths fit");
        terms[1..].iter().map(|term| term.norm_sqr() / (TAPERED * x.len() as f64)).collect()
    }

    /// The share of the power up to each frequency; NaN for a line.
    pub fn cumulative(&self, x: &[f64]) -> Vec<f64> {
        let (power, mut sum) = (self.power(x), 0.0);
        let total: f64 = power.iter().sum();
        let share = |power| {
            sum += power;
            sum / total
        };
        power.iter().map(share).collect()
    }

    /// The log periodogram, then its residuals from a local likelihood fit; NaN for a line.
    pub fn logs_and_residuals(&self, x: &[f64]) -> Vec<f64> {
        let mut power = self.power(x);
        let most = power.iter().copied().fold(0.0, f64::max);
        if most == 0.0 {
            return vec![f64::NAN; 2 * power.len()];
        }
        power.iter_mut().for_each(|power| *power = power.max(f64::EPSILON * most));
        let least = power.iter().copied().fold(most, f64::min);
        let residual = |at: usize| power[at] / self.local_level(&power, at).clamp(least, most);
        power.iter().copied().chain((0..power.len()).map(residual)).map(libm::log).collect()
    }

    /// The level at `at` of the exponential curve of greatest local Whittle likelihood.
    ///
    /// For a given slope, the level is the weighted mean of the power once that slope is taken out.
    /// At the best slope, that tilted power has the same centre of mass as the weights.
    fn local_level(&self, power: &[f64], at: usize) -> f64 {
        let reach = self.weights.len() - 1;
        let window = at.saturating_sub(reach)..power.len().min(at + reach + 1);
        let moments = |slope: f64, value: &dyn Fn(usize) -> f64| {
            let mut offset = window.start as f64 - at as f64;
            let (mut tilt, ratio) = (libm::exp(-slope * offset), libm::exp(-slope));
            let [mut total, mut first, mut second] = [0.0; 3];
            for index in window.clone() {
                let mass = self.weights[index.abs_diff(at)] * value(index) * tilt;
                (total, first) = (total + mass, first + mass * offset);
                (second, offset, tilt) =
                    (second + mass * offset * offset, offset + 1.0, tilt * ratio);
            }
            (total, first / total, second / total - (first / total).powi(2))
        };
        let (weight, centre, _) = moments(0.0, &|_| 1.0);
        let limit = STEEPEST / self.transform.len() as f64;
        let (mut low, mut high, mut slope) = (-limit, limit, 0.0);
        // Newton's steps, or bisection when one leaves the bracket.
        loop {
            let (total, mean, variance) = moments(slope, &|index| power[index]);
            (low, high) = if mean > centre { (slope, high) } else { (low, slope) };
            let newton = slope + (mean - centre) / variance;
            let next = if low < newton && newton < high { newton } else { low.midpoint(high) };
            if (next - slope).abs() < 1e-7 * limit || mean == centre {
                return total / weight;
            }
            slope = next;
        }
    }
}

/// The generalised likelihood ratio that two spectra differ (Fan and Zhang 2004), between rows from
/// [`Spectrum::logs_and_residuals`].
pub fn likelihood_ratio(x: &[f64], y: &[f64]) -> f64 {
    // The log density of the difference of two log periodograms of one spectrum.
    let density =
        |(x, y): (&f64, &f64)| -(x - y).abs() - 2.0 * libm::log1p(libm::exp(-(x - y).abs()));
    let sum = |x: &[f64], y: &[f64]| x.iter().zip(y).map(density).sum::<f64>();
    let half = x.len() / 2;
    sum(&x[half..], &y[half..]) - sum(&x[..half], &y[..half])
}
