//! The periods and dampings that a time course can tell apart.

use std::f64::consts::TAU;
use std::fmt;
use std::str::FromStr;

use faer::c64;
use serde::{Deserialize, Serialize};

use super::curve::{Curve, Kind};
use crate::error::{ensure, invalid};
use crate::stats::summary::median;
use crate::{Error, Result};

/// The periods, in hours, that count as circadian.
pub const CIRCADIAN: (f64, f64) = (20.0, 28.0);
/// With fewer distinct times, a cosine of any period passes through them all.
pub(super) const FEWEST_TIMES: usize = 4;
/// The default bound on damping, per hour: twice ECHO's cut-off for an extreme rhythm.
const DAMPING: f64 = 0.3;
/// Damping times span stays below this, which keeps the grid within the range of an f32.
const TOTAL_DAMPING: f64 = 60.0;

/// Which periods to search.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub enum Periods {
    /// Circadian ones for about a day of samples, which cannot pin a period down; else free.
    #[default]
    Auto,
    /// All that the sampling can resolve.
    Free,
    /// From the first to the second, in the table's unit of time.
    Between(f64, f64),
}

impl FromStr for Periods {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let (shortest, longest) = text.split_once([',', '-']).unwrap_or((text, text));
        match (text, shortest.trim().parse(), longest.trim().parse()) {
            ("auto", ..) => Ok(Self::Auto),
            ("free", ..) => Ok(Self::Free),
            (_, Ok(a), Ok(b)) if 0.0 < a && a <= b && b < f64::INFINITY => Ok(Self::Between(a, b)),
            _ => Err(invalid!("expected a range such as 20,28, one period, free or auto")),
        }
    }
}

/// The box that fits stay in, in the table's unit of time.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    /// The shortest period.
    pub shortest: f64,
    /// The longest period.
    pub longest: f64,
    /// The largest size of damping.
    pub damping: f64,
    /// Whether the sampling set the periods, so that a fit at the longest is a trend.
    pub free: bool,
    /// The length of an hour, if the sampling can show a daily rhythm.
    pub hour: Option<f64>,
    /// From the first time to the last.
    pub span: f64,
    /// The median time between time points.
    pub step: f64,
}

impl Limits {
    /// The limits for these distinct, ascending times. `hour` is an hour in their unit.
    ///
    /// # Errors
    /// If the times are too few, or cannot resolve the periods asked for.
    pub fn new(times: &[f64], hour: f64, periods: Periods, damping: Option<f64>) -> Result<Self> {
        let points = times.len();
        ensure!(
            points >= FEWEST_TIMES,
            "a rhythm needs at least {FEWEST_TIMES} time points, and there are {points}"
        );
        let span = times[points - 1] - times[0];
        let step = median(times.windows(2).map(|pair| pair[1] - pair[0]));
        let hour = (step <= 8.0 * hour && span >= 16.0 * hour).then_some(hour);
        let asked = match (periods, hour.filter(|hour| span < 36.0 * hour)) {
            (Periods::Between(shortest, longest), _) => Some((shortest, longest)),
            (Periods::Auto, Some(hour)) if points == FEWEST_TIMES => {
                Some((24.0 * hour, 24.0 * hour))
            }
            (Periods::Auto, Some(hour)) => Some((CIRCADIAN.0 * hour, CIRCADIAN.1 * hour)),
            _ => None,
        };
        let (shortest, longest) = asked.unwrap_or_else(|| {
            // The mean step guards against times that come in tight bunches.
            let step = step.max(span / (points - 1) as f64);
            ((2.5 * step).max(span / 100.0), span + step)
        });
        ensure!(
            shortest > 2.0 * step,
            "samples {step} apart cannot tell a period of {shortest} from a longer one; \
             give --periods above {}",
            2.0 * step
        );
        ensure!(
            longest <= 4.0 * span,
            "samples that span {span} show too little of a period of {longest}; \
             give --periods in the table's unit of time, up to {}",
            4.0 * span
        );
        let mut limits =
            Self { shortest, longest, damping: 0.0, free: asked.is_none(), hour, span, step };
        // Damping is a fifth parameter, and a comparison of one cycle with the next.
        let undamped = points < 6 || span < 1.8 * shortest;
        let default = if undamped { 0.0 } else { DAMPING / limits.damping_unit() };
        limits.damping = damping.unwrap_or(default);
        ensure!(limits.damping >= 0.0, "--max-damping cannot be negative");
        limits.damping = limits.damping.min(TOTAL_DAMPING / span);
        Ok(limits)
    }

    /// The time that ECHO's cut-offs for damping refer to: an hour, or on another time scale what
    /// an hour is to two days.
    fn damping_unit(&self) -> f64 {
        self.hour.unwrap_or(self.span / 48.0)
    }

    /// The type of a fit.
    pub fn kind(&self, period: f64, damping: f64) -> Kind {
        if self.free && period >= self.longest * (1.0 - 1e-9) {
            return Kind::Trend;
        }
        Kind::of_damping(damping * self.damping_unit())
    }

    /// A circadian curve's peak, from 0 to 24 h: that of the 24 h wave which is in step with it at
    /// the middle of the time course. An error in the period hardly moves this, unlike `peak_time`.
    pub fn time_of_day(&self, curve: &Curve) -> Option<f64> {
        let hour = self.hour?;
        let cycles = (curve.peak_time - curve.centre) / curve.period;
        let circadian = (CIRCADIAN.0 - 1e-9..=CIRCADIAN.1 + 1e-9).contains(&(curve.period / hour));
        circadian.then(|| (curve.centre / hour + 24.0 * cycles).rem_euclid(24.0))
    }

    /// The box's corners as complex rates, `-damping / 2 + i * 2 pi / period`.
    pub(super) fn corners(&self) -> [c64; 2] {
        let decay = self.damping / 2.0;
        [c64::new(-decay, TAU / self.longest), c64::new(decay, TAU / self.shortest)]
    }

    /// Whether a rate lies on a side of the box that the search could have left.
    pub(super) fn touches(&self, rate: c64) -> bool {
        let [low, high] = self.corners();
        let on_side = |value, low: f64, high: f64| low < high && (value <= low || value >= high);
        on_side(rate.re, low.re, high.re) || on_side(rate.im, low.im, high.im)
    }

    /// How many parameters a fit has besides its baseline.
    pub(super) fn parameters(&self) -> usize {
        2 + usize::from(self.shortest < self.longest) + usize::from(self.damping > 0.0)
    }
}

impl fmt::Display for Limits {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [shortest, longest] = [self.shortest, self.longest].map(|period| period as f32);
        let curves = if self.damping > 0.0 { "damped cosines" } else { "plain cosines" };
        match shortest < longest {
            true => write!(f, "fitting {curves} with periods from {shortest} to {longest}"),
            false => write!(f, "fitting {curves} with a period of {shortest}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn even(points: u32, step: f64, hour: f64, periods: &str) -> Result<(f64, f64, f64)> {
        let times: Vec<f64> = (0..points).map(|i| 18.0 + f64::from(i) * step).collect();
        let limits = Limits::new(&times, hour, periods.parse()?, None)?;
        Ok((limits.shortest, limits.longest, limits.damping))
    }

    #[test]
    fn defaults_follow_the_sampling() {
        assert_eq!(even(24, 2.0, 1.0, "auto").unwrap(), (5.0, 48.0, 0.3));
        assert_eq!(even(6, 4.0, 1.0, "auto").unwrap(), (20.0, 28.0, 0.0));
        assert_eq!(even(6, 4.0, 1.0, "free").unwrap(), (10.0, 24.0, 0.3));
        assert_eq!(even(4, 6.0, 1.0, "auto").unwrap(), (24.0, 24.0, 0.0));
        assert_eq!(even(12, 240.0, 60.0, "auto").unwrap(), (600.0, 2880.0, 0.005));
        // A cell cycle sampled for 160 minutes is not a day.
        assert_eq!(even(17, 10.0, 60.0, "auto").unwrap(), (25.0, 170.0, 0.09));
    }

    #[test]
    fn time_of_day_is_read_at_the_middle_of_the_samples() {
        let limits = Limits::new(&[38.0, 44.0, 50.0, 56.0], 1.0, Periods::Auto, None).unwrap();
        let peaking_at_47 = |period| {
            let curve = Curve::from_complex(1.0.into(), c64::new(0.0, TAU / period), 0.0, 47.0);
            limits.time_of_day(&curve).map(f64::round)
        };
        assert_eq!([21.0, 27.0, 12.0].map(peaking_at_47), [Some(23.0), Some(23.0), None]);
    }

    #[test]
    fn periods_that_the_sampling_cannot_show_are_refused() {
        for periods in ["4,28", "20,1680", "28,20", "0", "nan", "20,inf", ""] {
            assert!(even(24, 2.0, 1.0, periods).is_err(), "{periods}");
        }
        assert!(even(3, 8.0, 1.0, "auto").is_err());
    }
}
