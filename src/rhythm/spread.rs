//! How alike the rhythms of a group are.

use std::f64::consts::TAU;

use faer::c64;

use super::Curve;
use crate::stats::summary::mean_and_sd;

/// A mean and a standard deviation. The second is NaN for a single rhythm.
pub type MeanSd = (f64, f64);

/// The centre and spread of some curves' parameters.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Spread {
    /// Of the periods.
    pub period: MeanSd,
    /// Of the peak times as angles, each around its own period, in units of the mean period.
    pub peak_time: MeanSd,
    /// The SD of the peak times as plain numbers, which takes 23 h and 1 h to be far apart.
    pub peak_time_linear_sd: f64,
    /// Of the dampings.
    pub damping: MeanSd,
}

impl Spread {
    /// The spread of at least one curve.
    pub fn of<'a>(curves: impl Iterator<Item = &'a Curve> + Clone) -> Self {
        let linear =
            |of: fn(&Curve) -> f64| mean_and_sd(&curves.clone().map(of).collect::<Vec<_>>());
        let period = linear(|curve| curve.period);
        let turns = curves.clone().map(|curve| curve.peak_time / curve.period);
        let (mean, sd) = circular_mean_and_sd(turns);
        Self {
            period,
            peak_time: (mean * period.0, sd * period.0),
            peak_time_linear_sd: linear(|curve| curve.peak_time).1,
            damping: linear(|curve| curve.damping),
        }
    }
}

/// The mean direction and the circular SD, sqrt(-2 ln R), of angles given in whole turns.
pub fn circular_mean_and_sd(turns: impl Iterator<Item = f64>) -> MeanSd {
    let add = |(sum, n): (c64, f64), turn: f64| (sum + c64::cis(TAU * turn), n + 1.0);
    let (sum, n) = turns.fold((c64::new(0.0, 0.0), 0.0), add);
    let resultant = sum / n;
    let sd = if n < 2.0 { f64::NAN } else { (-2.0 * resultant.norm().ln()).max(0.0).sqrt() };
    ((resultant.arg() / TAU).rem_euclid(1.0), sd / TAU)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peaks_either_side_of_midnight_are_close() {
        let curve = |peak_time| Curve {
            period: 24.0,
            peak_time,
            amplitude: 1.0,
            damping: 0.0,
            baseline: 0.0,
            centre: 0.0,
        };
        let spread = Spread::of([curve(23.5), curve(1.5)].iter());
        // SciPy's circstd([23.5, 1.5], high=24) is 1.00580.
        assert!(
            (spread.peak_time.0 - 0.5).abs() < 1e-12 && (spread.peak_time.1 - 1.0058).abs() < 1e-4
        );
        assert!(spread.peak_time_linear_sd > 15.0 && spread.period == (24.0, 0.0));
        assert!(Spread::of([curve(3.0)].iter()).peak_time.1.is_nan());
    }
}
