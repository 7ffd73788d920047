//! ECHO's model: a cosine whose amplitude grows or decays.

use std::f64::consts::TAU;

use faer::c64;
use serde::{Deserialize, Serialize};

/// `baseline + amplitude * exp(-damping * (t - centre) / 2) * cos(2 pi (t - peak_time) / period)`
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Curve {
    /// In the table's unit of time.
    pub period: f64,
    /// The cosine's first crest at or after time 0.
    pub peak_time: f64,
    /// Half the distance from trough to crest, at `centre`. Never negative.
    pub amplitude: f64,
    /// ECHO's amplitude change coefficient, per unit of time. Positive when the rhythm fades.
    pub damping: f64,
    /// The level that the curve swings about.
    pub baseline: f64,
    /// The middle of the time course.
    pub centre: f64,
}

impl Curve {
    /// The curve `baseline + Re(coefficient * exp(rate * (t - centre)))`.
    pub(crate) fn from_complex(coefficient: c64, rate: c64, baseline: f64, centre: f64) -> Self {
        let period = TAU / rate.im;
        Self {
            period,
            peak_time: (centre - coefficient.arg() / rate.im).rem_euclid(period),
            amplitude: coefficient.norm(),
            damping: 0.0 - 2.0 * rate.re,
            baseline,
            centre,
        }
    }

    /// The curve's value at each of `times`.
    pub fn at(&self, times: &[f64]) -> impl Iterator<Item = f64> {
        let rate = c64::new(-self.damping / 2.0, TAU / self.period);
        let coefficient = c64::from_polar(self.amplitude, rate.im * (self.centre - self.peak_time));
        let Self { baseline, centre, .. } = *self;
        wave(rate, times.iter().map(move |time| time - centre))
            .map(move |z| baseline + (coefficient * z).re)
    }
}

/// `exp(rate * t)` at each time. Along even steps each value is one multiplication from the last.
#[inline(always)]
pub(super) fn wave(rate: c64, times: impl Iterator<Item = f64>) -> impl Iterator<Item = c64> {
    let one = c64::new(1.0, 0.0);
    let (mut z, mut last, mut step, mut factor) = (one, 0.0, 0.0_f64, one);
    times.map(move |time| {
        if (time - last - step).abs() > 1e-12 * step.abs() {
            step = time - last;
            factor = (rate * step).exp();
        }
        last = time;
        z *= factor;
        z
    })
}

/// What a rhythm's amplitude does over time, in ECHO's words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Kind {
    /// It grows so fast that the curve is hardly a rhythm.
    Overexpressed,
    /// It grows.
    Forced,
    /// It is steady.
    Harmonic,
    /// It fades.
    Damped,
    /// It fades so fast that the curve is hardly a rhythm.
    Repressed,
    /// The best period is as long as the whole time course: a drift, never seen to repeat.
    Trend,
}

impl Kind {
    /// ECHO's cut-offs, for a damping per hour.
    pub fn of_damping(per_hour: f64) -> Self {
        match per_hour {
            ..-0.15 => Self::Overexpressed,
            ..=-0.03 => Self::Forced,
            ..=0.03 => Self::Harmonic,
            ..=0.15 => Self::Damped,
            _ => Self::Repressed,
        }
    }

    /// Its name in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Overexpressed => "overexpressed",
            Self::Forced => "forced",
            Self::Harmonic => "harmonic",
            Self::Damped => "damped",
            Self::Repressed => "repressed",
            Self::Trend => "trend",
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_curve_follows_its_formula_at_any_times() {
        let curve = Curve::from_complex(c64::new(-1.2, 0.5), c64::new(-0.02, 0.27), 3.0, 41.0);
        assert!((curve.amplitude - 1.3).abs() < 1e-12);
        assert!((0.0..curve.period).contains(&curve.peak_time));
        let times = [18.0, 20.0, 22.0, 22.0, 24.0, 24.5, 41.0, 3.0, 64.0];
        for (value, time) in curve.at(&times).zip(times) {
            let phase = 0.27 * (time - 41.0);
            let swing = (-0.02 * (time - 41.0)).exp() * (-1.2 * phase.cos() - 0.5 * phase.sin());
            assert!((value - 3.0 - swing).abs() < 1e-12, "at {time}");
        }
    }
}
