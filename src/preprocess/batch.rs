//! Batch effects, found without labels by surrogate variable analysis.
//!
//! Rows that hardly follow the design show the batch trends best. What the design leaves of them
//! is decomposed, a permutation test counts the trends, and those are regressed out of every row.

mod lowess;
mod model;
mod trends;

use std::f64::consts::TAU;

use clap::ValueEnum;
use ndarray::Array2;
use rayon::prelude::*;
use serde::Serialize;

use self::model::Model;
pub(super) use self::trends::memory;
use super::{Options, rows, rows_mut};
use crate::error::ensure;
use crate::stats::basis::{Basis, DEPENDENT, dot, subtract, where_observed};
use crate::stats::summary::{has_gaps, mean, observed, quantile, standardise};
use crate::table::Design;
use crate::text::count;
use crate::{Progress, Result};

/// The share of rows, those that follow the design least, that trends are learnt from.
/// LIMBR's quarter can hold just the rows of one trend, the one least like the design.
const QUIET_SHARE: f64 = 0.5;
const PUBLISHED_QUIET_SHARE: f64 = 0.25;
const FEWEST_ROWS: usize = 100;

/// The design whose signal is told apart from batch effects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Batch {
    /// Remove nothing
    #[default]
    None,
    /// Daily rhythms
    Circadian,
    /// Any smooth change over time
    Timecourse,
    /// Differences between groups: the samples of each time and condition
    Block,
}

/// Batch trends, and the means to take them out of a row.
#[derive(Clone, Debug, Default)]
pub struct Surrogates {
    trends: Vec<Vec<f64>>,
    /// The terms that are fitted beside the trends but left in the row.
    protected: Vec<Vec<f64>>,
    /// The regression for a row with nothing missing.
    complete: Vec<Direction>,
}

/// A combination of the trends, and the unit vector whose product with a row is its coefficient.
#[derive(Clone, Debug)]
struct Direction {
    trend: Vec<f64>,
    probe: Vec<f64>,
}

impl Surrogates {
    fn new(trends: Vec<Vec<f64>>, protected: Vec<Vec<f64>>) -> Self {
        let mut surrogates = Self { trends, protected, complete: Vec::new() };
        surrogates.complete = surrogates.regression(&surrogates.protected[0]);
        surrogates
    }

    /// The trends, each with a value per sample, a mean of zero and unit length.
    pub fn trends(&self) -> &[Vec<f64>] {
        &self.trends
    }

    /// Regresses a row's observed cells on the trends and the protected terms together, and
    /// subtracts the trends' part.
    pub(crate) fn remove_from(&self, row: &mut [f64]) {
        if self.trends.is_empty() {
            return;
        }
        let own = has_gaps(row).then(|| self.regression(row));
        let cells = where_observed(row.iter().copied(), row);
        for Direction { trend, probe } in own.as_ref().unwrap_or(&self.complete) {
            subtract(row, dot(&cells, probe), trend);
        }
    }

    /// Orthonormalises what the protected terms leave of the trends over the cells that `row` has,
    /// and combines the whole trends likewise (the Frisch-Waugh theorem).
    fn regression(&self, row: &[f64]) -> Vec<Direction> {
        let present = |term: &Vec<f64>| where_observed(term.iter().copied(), row);
        let protected: Basis = self.protected.iter().map(present).collect();
        let mut directions = Vec::<Direction>::new();
        for trend in &self.trends {
            let (mut probe, mut trend) = (present(trend), trend.clone());
            protected.remove_from(&mut probe);
            for earlier in &directions {
                let overlap = dot(&probe, &earlier.probe);
                subtract(&mut probe, overlap, &earlier.probe);
                subtract(&mut trend, overlap, &earlier.trend);
            }
            let length = dot(&probe, &probe).sqrt();
            if length * length > DEPENDENT {
                probe.iter_mut().chain(&mut trend).for_each(|x| *x /= length);
                directions.push(Direction { trend, probe });
            }
        }
        directions
    }
}

/// Finds the batch trends of `values` and removes them.
pub(super) fn remove(
    values: &mut Array2<f64>,
    design: &Design,
    options: &Options,
    progress: &dyn Progress,
) -> Result<Surrogates> {
    let model = Model::new(design, options.batch, options.unprotected)?;
    let share = if options.unprotected { PUBLISHED_QUIET_SHARE } else { QUIET_SHARE };
    let quiet = quiet_rows(values, &model, share)?;
    let trends = trends::find(&quiet, &model, options, progress)?;
    let surrogates = Surrogates::new(trends, model.protected());
    rows_mut(values).for_each(|row| surrogates.remove_from(row));

    log::info!("removed {}", count(surrogates.trends.len(), "batch trend"));
    if let (Batch::Circadian, Some(share)) = (options.batch, daily_share(&surrogates, design)) {
        let fate = if options.unprotected { "is removed with them" } else { "is protected" };
        log::info!("{:.0}% of a 24 h wave lies along those trends, and {fate}", 100.0 * share);
    }
    Ok(surrogates)
}

/// The z-scored rows that follow the design least, with any gaps at the row's mean.
fn quiet_rows(values: &Array2<f64>, model: &Model, share: f64) -> Result<Vec<Vec<f64>>> {
    let complete = |row: &&[f64]| observed(*row).count() == row.len();
    let enough_complete = rows(values).filter(complete).count() >= 4 * FEWEST_ROWS;
    let scored = |row: &[f64]| {
        let mut z = row.to_vec();
        standardise(&mut z)?;
        let z = where_observed(z, row);
        Some((model.signal(&z), z))
    };
    let candidates = rows(values).filter(|row| !enough_complete || complete(row));
    let candidates: Vec<(f64, Vec<f64>)> = candidates.filter_map(scored).collect();
    ensure!(
        candidates.len() >= FEWEST_ROWS,
        "finding batch effects takes {FEWEST_ROWS} rows that vary, and there are {}; pass --batch none",
        candidates.len()
    );
    let mut scores: Vec<f64> = candidates.iter().map(|row| row.0).collect();
    scores.sort_unstable_by(f64::total_cmp);
    let cut = quantile(&scores, share);
    Ok(candidates.into_iter().filter(|row| row.0 < cut).map(|row| row.1).collect())
}

/// The share of a 24 h wave, averaged over its phases, that the trends span.
fn daily_share(surrogates: &Surrogates, design: &Design) -> Option<f64> {
    let hours = design.samples.iter().map(|sample| Some(sample.time? * design.hours_per_unit()));
    let hours: Vec<f64> = hours.collect::<Option<_>>().filter(|_| !surrogates.trends.is_empty())?;
    let trends: Basis = surrogates.trends.iter().cloned().collect();
    let left = [f64::cos, f64::sin].map(|wave| {
        let mut wave: Vec<f64> = hours.iter().map(|hour| wave(TAU * hour / 24.0)).collect();
        trends.remove_from(&mut wave);
        mean(wave.iter().map(|x| x * x))
    });
    Some(1.0 - left[0] - left[1])
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::random;

    /// Plants `trends` batch trends beside rhythms in a third of the rows. Returns how many were
    /// found, the share of the rhythm kept, and the share of the batch effect left.
    fn correct(
        replicates: usize,
        trends: usize,
        gaps: f64,
        options: &Options,
    ) -> (usize, f64, f64) {
        let times: Vec<f64> = (0..24 * replicates).map(|at| (at / replicates * 2) as f64).collect();
        let mut rng = random::stream(1, "test", &[]);
        let mut normal = |shape| Array2::from_shape_simple_fn(shape, || rng.sample(StandardNormal));
        let shape = (900, times.len());
        let mut trends: Array2<f64> = normal((trends, shape.1));
        trends.rows_mut().into_iter().for_each(|mut trend| trend -= trend.mean().unwrap());
        let batch = normal((shape.0, trends.nrows())).dot(&trends) * 0.7;
        let rhythm = Array2::from_shape_fn(shape, |(row, at)| {
            if row % 3 == 0 { (TAU * times[at] / 24.0 + row as f64).cos() } else { 0.0 }
        });
        let mut values = normal(shape) * 0.3 + &rhythm + &batch;
        values.mapv_inplace(|x| if rng.random_bool(gaps) { f64::NAN } else { x });
        let found = remove(&mut values, &Design::at_times(&times), options, &()).unwrap();
        let share = |part: &Array2<f64>| {
            mean((&values * part).iter().copied()) / mean(part.pow2().iter().copied())
        };
        (found.trends().len(), share(&rhythm), share(&batch))
    }

    #[test]
    fn planted_trends_go_and_rhythms_stay() {
        for batch in [Batch::Circadian, Batch::Timecourse, Batch::Block] {
            for (replicates, gaps) in [(3, 0.0), (3, 0.05), (1, 0.0)] {
                if (batch, replicates) != (Batch::Block, 1) {
                    let options = Options { batch, ..Options::default() };
                    let (found, kept, left) = correct(replicates, 2, gaps, &options);
                    let case = format!("{batch:?} x{replicates}: {found} {kept} {left}");
                    assert!(found == 2 && kept > 0.93 && left.abs() < 0.12, "{case}");
                }
            }
        }
    }

    #[test]
    fn clean_data_are_left_alone() {
        let options = Options { batch: Batch::Circadian, ..Options::default() };
        assert_eq!(correct(3, 0, 0.0, &options).0, 0);
    }

    #[test]
    fn the_published_removal_also_finds_the_trends() {
        for batch in [Batch::Circadian, Batch::Timecourse, Batch::Block] {
            let options = Options { batch, unprotected: true, ..Options::default() };
            let (found, _, left) = correct(3, 2, 0.0, &options);
            assert!(found >= 2 && left.abs() < 0.1, "{batch:?}: {found} {left}");
        }
    }
}
