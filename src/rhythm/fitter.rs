//! The steps that a row goes through, whether it is data or noise.

use std::iter::repeat;

use fearless_simd::{Level, dispatch};
use rand::RngExt;
use rand_distr::StandardNormal;
use rayon::prelude::*;

use super::curve::{Curve, wave};
use super::grid::{Grid, Scratch};
use super::limits::{FEWEST_TIMES, Limits};
use super::null::{MANY_OBSERVATIONS, Null};
use super::polish::{Solution, polish};
use super::series::{Sampling, Scaling, Series};
use super::{Options, Rhythm};
use crate::memory::Need;
use crate::preprocess::{SetAside, Surrogates};
use crate::stats::basis::{Basis, dot, where_observed};
use crate::stats::kendall;
use crate::stats::summary::{mean, observed};
use crate::text::count;
use crate::{Progress, Result, random};

/// Rows fitted together: enough for a fast matrix product, few enough to stay in cache.
pub(super) const BLOCK: usize = 32;

pub(super) struct Fitter<'a> {
    sampling: Sampling,
    limits: Limits,
    options: &'a Options,
    surrogates: &'a Surrogates,
    grid: Grid,
}

/// A row and its best curve.
pub(super) struct Fitted {
    /// The row as it was fitted: z-scored, and perhaps detrended and smoothed.
    cells: Vec<f64>,
    scaling: Scaling,
    solution: Solution,
}

impl<'a> Fitter<'a> {
    pub fn new(
        sampling: Sampling,
        limits: Limits,
        options: &'a Options,
        surrogates: &'a Surrogates,
    ) -> Result<Self> {
        let complete = sampling.series(&vec![0.0; sampling.point_of.len()], false);
        let grid = Grid::new(&sampling.times, &complete, &limits, options.memory)?;
        Ok(Self { sampling, limits, options, surrogates, grid })
    }

    /// The grid's nodes times the time points.
    pub fn work(&self) -> usize {
        self.grid.nodes() * self.sampling.points.len()
    }

    /// The memory that fitting this many rows takes.
    pub fn need(&self, rows: usize) -> Need {
        // A block holds several copies of its rows.
        let block = BLOCK * (self.grid.bytes_per_row() + 64 * self.sampling.point_of.len());
        let results = rows * (2 * size_of::<Rhythm>() + 64);
        Need::new(format!("fitting {}", count(rows, "row")), results as f64)
            .per_thread(block as f64)
    }

    /// The dimensions that `observations` have left once the mean, line and surrogates are out.
    pub fn freedom(&self, observations: usize) -> usize {
        let removed = 1 + usize::from(self.options.detrend) + self.surrogates.trends().len();
        observations.saturating_sub(removed)
    }

    /// The fewest observations that leave a residual.
    pub fn fewest_observations(&self) -> usize {
        (1..).find(|&n| self.freedom(n) > self.limits.parameters()).expect("freedom is unbounded")
    }

    /// Whether a row has enough observations, at enough times, to be fitted and tested.
    pub fn can_test(&self, measured: &[f64]) -> bool {
        observed(measured).count() >= self.fewest_observations()
            && self.sampling.observed_points(measured) >= FEWEST_TIMES
    }

    /// Fits a block of rows, passing over those already set aside.
    pub fn fit(
        &self,
        rows: impl Iterator<Item = Result<Vec<f64>, SetAside>>,
        scratch: &mut Scratch,
    ) -> Vec<Result<Fitted, SetAside>> {
        let reduce = |mut cells: Vec<f64>| {
            let scaling =
                self.sampling.condition(&mut cells, self.options).ok_or(SetAside::Constant)?;
            Ok((self.sampling.series(&cells, self.weighted()), cells, scaling))
        };
        let rows: Vec<_> = rows.map(|row| row.and_then(reduce)).collect();
        let block: Vec<&Series> = rows.iter().flatten().map(|(series, ..)| series).collect();
        let mut starts = self.grid.starts(&block, scratch).into_iter();
        let level = Level::new();
        let mut finish = |(series, cells, scaling)| {
            let climb = |start| dispatch!(level, _ => polish(&self.sampling.times, &series, start, &self.limits));
            let optima = starts.next().into_iter().flatten().map(climb);
            let best = optima.max_by(|a, b| a.explained.total_cmp(&b.explained));
            Fitted { cells, scaling, solution: best.expect("every series has a start") }
        };
        rows.into_iter().map(|row| row.map(&mut finish)).collect()
    }

    fn weighted(&self) -> bool {
        self.options.replicate_weights && self.sampling.points.len() < self.sampling.point_of.len()
    }

    /// The test statistic: the share of the measured cells' variance that is left by a cosine of
    /// the fitted period and damping.
    ///
    /// Smoothing, weights and imputed cells may help to choose the curve, but add no evidence for
    /// it. What was regressed out of the row stays in both models, and so costs its freedom.
    pub fn unexplained(&self, measured: &[f64], fitted: &Fitted) -> f64 {
        let Options { detrend, smooth, .. } = *self.options;
        let (n, trends) = (observed(measured).count(), self.surrogates.trends());
        let imputed = observed(&fitted.cells).count() > n;
        if !(detrend || smooth || imputed || self.weighted()) && trends.is_empty() {
            // The fit was this very regression, on z-scores of variance (n - 1) / n.
            let explained = fitted.solution.explained * n as f64 / (n - 1) as f64;
            return (1.0 - explained).clamp(0.0, 1.0);
        }
        let term =
            |per_point: &[f64]| where_observed(self.sampling.per_column(per_point), measured);
        let mut model: Basis = [where_observed(repeat(1.0), measured)]
            .into_iter()
            .chain(detrend.then(|| term(&self.sampling.times)))
            .chain(trends.iter().map(|trend| where_observed(trend.iter().copied(), measured)))
            .collect();
        let mut residuals = where_observed(measured.iter().copied(), measured);
        model.remove_from(&mut residuals);
        let before = dot(&residuals, &residuals);
        let times = self.sampling.times.iter().copied();
        let (c, s): (Vec<_>, Vec<_>) =
            wave(fitted.solution.rate, times).map(|z| (z.re, z.im)).unzip();
        model.push(term(&c));
        model.push(term(&s));
        model.remove_from(&mut residuals);
        // `min` also turns the 0/0 of a row with nothing to explain into 1.
        (dot(&residuals, &residuals) / before).min(1.0)
    }

    /// A row's results, but for those that depend on the null or on other rows.
    pub fn describe(&self, fitted: &Fitted, observations: usize) -> Rhythm {
        let Solution { rate, coefficient, baseline, .. } = fitted.solution;
        let curve = Curve::from_complex(coefficient, rate, baseline, self.sampling.centre);
        let times = self.sampling.times.iter().copied();
        let values: Vec<f64> = wave(rate, times).map(|z| baseline + (coefficient * z).re).collect();
        let mut pairs = (Vec::with_capacity(observations), Vec::with_capacity(observations));
        let cells = fitted.cells.iter().copied().zip(self.sampling.per_column(&values));
        pairs.extend(cells.filter(|(cell, _)| !cell.is_nan()));
        let (data, model) = pairs;
        let centre = mean(data.iter().copied());
        let residual: f64 = data.iter().zip(&model).map(|(y, f)| (y - f).powi(2)).sum();
        let total: f64 = data.iter().map(|y| (y - centre).powi(2)).sum();
        let kendall = kendall::test(&data, &model);
        let Scaling { mean, sd, slope } = fitted.scaling;
        Rhythm {
            curve,
            mean,
            sd,
            slope: slope.map(|slope| slope * sd),
            kind: self.limits.kind(curve.period, curve.damping),
            at_limit: self.limits.touches(rate),
            observations,
            r_squared: 1.0 - residual / total,
            p_value: f64::NAN,
            q_value: f64::NAN,
            tau: kendall.tau,
            p_echo: kendall.p_value,
            q_echo: f64::NAN,
            q_echo_by: f64::NAN,
        }
    }

    /// Fits Gaussian noise with the gaps of `rows`, which all have about as many observations.
    pub fn null(&self, rows: &[&[f64]], draws: usize, progress: &dyn Progress) -> Null {
        let observations = observed(rows[0]).count();
        let has_gaps = rows.iter().any(|row| row.iter().any(|cell| cell.is_nan()));
        let block = |scratch: &mut Scratch, block: usize| {
            let index = [observations as u64, block as u64];
            let mut rng = random::stream(self.options.seed, "rhythm null", &index);
            // Draws with the same gaps share most of the search.
            let (mut gaps, alike) = (rows[0], observations >= MANY_OBSERVATIONS);
            let draw = |draw| {
                if has_gaps && (draw == 0 || !alike) {
                    gaps = rows[rng.random_range(0..rows.len())];
                }
                let cell =
                    |cell: &f64| if cell.is_nan() { *cell } else { rng.sample(StandardNormal) };
                let mut noise: Vec<f64> = gaps.iter().map(cell).collect();
                self.surrogates.remove_from(&mut noise);
                noise
            };
            let noise: Vec<Vec<f64>> = (0..BLOCK).map(draw).collect();
            let fits = self.fit(noise.iter().cloned().map(Ok), scratch);
            progress.advance(BLOCK as u64);
            let score = |(fit, noise): (Result<Fitted, _>, Vec<f64>)| {
                let unexplained = fit.map_or(1.0, |fitted| self.unexplained(&noise, &fitted));
                (unexplained, self.freedom(observed(&noise).count()))
            };
            fits.into_iter().zip(noise).map(score).collect::<Vec<_>>()
        };
        let blocks = (0..draws.div_ceil(BLOCK)).into_par_iter().map_init(Scratch::default, block);
        // The curves cannot fill more dimensions than the time points' means have.
        let parameters = self.limits.parameters().min(self.sampling.points.len() - 1);
        Null::new(&blocks.flatten_iter().collect::<Vec<_>>(), parameters)
    }
}
