//! What each design counts as signal.

use std::f64::consts::{PI, TAU};

use super::Batch;
use super::lowess::Lowess;
use crate::Result;
use crate::error::ensure;
use crate::stats::basis::{Basis, dot};
use crate::stats::summary::mean;
use crate::table::{Design, Sample, TimePoint};

/// Trends are told from noise in the dimensions that the design leaves.
const FEWEST_RESIDUALS: usize = 4;

/// Splits a row into the design's signal and the rest.
pub(super) struct Model {
    /// The design as a linear model. Its first term is the constant.
    terms: Basis,
    /// LIMBR's residuals for designs with time.
    lowess: Option<Lowess>,
    /// LIMBR's circadian score needs the time points, and how many of them make half a day.
    lags: Option<(Vec<TimePoint>, usize)>,
    /// What a circadian row is scored by when there are no lags.
    daily: Option<Basis>,
    unprotected: bool,
}

impl Model {
    pub fn new(design: &Design, batch: Batch, unprotected: bool) -> Result<Self> {
        let (samples, groups) = (design.samples.len(), groups(design));
        let replicated = samples - groups.len() >= (samples / 4).max(FEWEST_RESIDUALS);
        let constant = || [vec![1.0; samples]].into_iter();
        let mut model =
            Self { terms: Basis::default(), lowess: None, lags: None, daily: None, unprotected };
        if batch == Batch::Block {
            ensure!(
                replicated && groups.len() > 1,
                "--batch block needs groups of replicates; give each sample's time or condition \
                 with --samples"
            );
            model.terms = constant().chain(groups).collect();
            return Ok(model);
        }

        let points = design.time_points()?;
        ensure!(
            points.len() >= 3 && samples >= 2 * FEWEST_RESIDUALS,
            "finding batch effects over time takes {} samples at 3 or more times; pass --batch none",
            2 * FEWEST_RESIDUALS
        );
        let hour_of = |sample: &Sample| sample.time.unwrap_or_default() * design.hours_per_unit();
        let hours: Vec<f64> = design.samples.iter().map(hour_of).collect();
        let smooth = match batch {
            Batch::Circadian => daily_terms(&hours),
            _ => slow_terms(&hours),
        };
        if batch == Batch::Circadian {
            model.daily = Some(constant().chain(smooth[..2].iter().cloned()).collect());
            model.lags = half_day(&points, design).filter(|_| unprotected).map(|lag| (points, lag));
        }
        model.lowess = unprotected.then(|| Lowess::new(&hours));
        // Replicates show the batches on their own, so that every change over time can be protected.
        model.terms = constant().chain(if replicated { groups } else { smooth }).collect();
        Ok(model)
    }

    /// How closely a z-scored row follows the design, on any scale.
    pub fn signal(&self, row: &[f64]) -> f64 {
        if let Some((points, half_day)) = &self.lags {
            let at = |point: &TimePoint| mean(point.columns.iter().map(|&column| row[column]));
            let means: Vec<f64> = points.iter().map(at).collect();
            let shifted = |lag: usize| means.iter().zip(means.iter().cycle().skip(lag));
            let lagged = |lag: usize| shifted(lag).map(|(a, b)| a * b).sum::<f64>();
            return (lagged(2 * half_day) - lagged(*half_day)) / lagged(0).max(f64::MIN_POSITIVE);
        }
        let mut residuals = row.to_vec();
        match self.daily.as_ref().filter(|_| self.unprotected) {
            Some(daily) => daily.remove_from(&mut residuals),
            None => self.remove_from(&mut residuals),
        }
        -dot(&residuals, &residuals) / dot(row, row)
    }

    /// Replaces a row with what the design leaves of it.
    pub fn remove_from(&self, row: &mut [f64]) {
        match &self.lowess {
            Some(lowess) => lowess.remove_from(row),
            None => self.terms.remove_from(row),
        }
    }

    /// The terms that removal must leave in a row: at least its mean.
    pub fn protected(&self) -> Vec<Vec<f64>> {
        let terms = self.terms.vectors();
        terms[..if self.unprotected { 1 } else { terms.len() }].to_vec()
    }
}

/// An indicator for each set of samples with the same time and conditions.
fn groups(design: &Design) -> Vec<Vec<f64>> {
    let alike = |a: &Sample, b: &Sample| {
        a.time == b.time
            && design.conditions.iter().all(|name| a.trait_value(name) == b.trait_value(name))
    };
    let samples = &design.samples;
    let firsts =
        (0..samples.len()).filter(|&at| !samples[..at].iter().any(|s| alike(s, &samples[at])));
    firsts.map(|at| samples.iter().map(|s| f64::from(alike(s, &samples[at]))).collect()).collect()
}

/// As many pairs of terms as a third of the samples can carry: the 24 h wave, its second harmonic,
/// and its drift in amplitude or phase.
fn daily_terms(hours: &[f64]) -> Vec<Vec<f64>> {
    let centre = mean(hours.iter().copied());
    let pair = |(period, power): (f64, i32)| {
        let term = |wave: fn(f64) -> f64| {
            hours
                .iter()
                .map(|hour| (hour - centre).powi(power) * wave(TAU * hour / period))
                .collect()
        };
        [term(f64::cos), term(f64::sin)]
    };
    [(24.0, 0), (12.0, 0), (24.0, 1)].into_iter().take(hours.len() / 6).flat_map(pair).collect()
}

/// The slowest cosines over the ranks of the times, one for every three samples, up to twelve.
fn slow_terms(hours: &[f64]) -> Vec<Vec<f64>> {
    let position = |hour: &f64| {
        let count = |keep: fn(&f64, &f64) -> bool| hours.iter().filter(|h| keep(h, hour)).count();
        (count(f64::lt) + count(f64::le)) as f64 / (2 * hours.len()) as f64
    };
    let positions: Vec<f64> = hours.iter().map(position).collect();
    let cosine = |k: usize| positions.iter().map(|x| (PI * k as f64 * x).cos()).collect();
    (1..=(hours.len() / 3).min(12)).map(cosine).collect()
}

/// The number of time points in 12 h, if they are evenly spaced over two or more whole days.
fn half_day(points: &[TimePoint], design: &Design) -> Option<usize> {
    let step = |pair: &[TimePoint]| (pair[1].time - pair[0].time) * design.hours_per_unit();
    let lag = (12.0 / step(points)).round().min(points.len() as f64) as usize;
    let even = points.windows(2).all(|pair| (step(pair) * lag as f64 - 12.0).abs() < 1e-6);
    (even && points.len() >= 4 * lag && points.len().is_multiple_of(2 * lag)).then_some(lag)
}
