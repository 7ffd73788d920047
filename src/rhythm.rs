//! Rhythms: ECHO's model (De los Santos et al. 2020) fitted globally, and a calibrated test.
//!
//! ```
//! use cotempo::table::{Design, Table};
//! use cotempo::{preprocess, rhythm};
//! use ndarray::Array2;
//!
//! let times: Vec<f64> = (0..24).map(|i| f64::from(2 * i)).collect();
//! let wave = |(_, i): (_, usize)| ((times[i] - 6.0) * std::f64::consts::TAU / 24.0).cos();
//! let values = Array2::from_shape_fn((1, 24), wave);
//! let table = Table::new(vec!["Dbp".into()], Design::at_times(&times), values);
//!
//! let prepared = preprocess::run(table, &preprocess::Options::default(), &())?;
//! let fits = rhythm::fit(&prepared, &rhythm::Options::default(), &())?;
//! let dbp = fits.rows[0].as_ref().unwrap();
//! assert!((dbp.curve.peak_time - 6.0).abs() < 1e-3 && dbp.q_value < 1e-6);
//! # Ok::<(), cotempo::Error>(())
//! ```

mod curve;
mod fitter;
mod grid;
mod limits;
mod null;
mod polish;
mod series;
mod spread;
#[cfg(test)]
mod tests;
mod verdict;

use std::collections::BTreeMap;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::curve::{Curve, Kind};
use self::fitter::{BLOCK, Fitter};
use self::grid::Scratch;
pub use self::limits::{CIRCADIAN, Limits, Periods};
use self::series::Sampling;
pub(crate) use self::spread::{Spread, circular_mean_and_sd};
pub use self::verdict::Test;
use crate::error::ensure;
use crate::memory::Bytes;
use crate::preprocess::{Prepared, SetAside};
use crate::stats::fdr;
use crate::stats::summary::observed;
use crate::{Progress, Result};

/// How to fit.
#[derive(Clone, Debug, Serialize)]
pub struct Options {
    /// Which periods to search.
    pub periods: Periods,
    /// The largest size of damping, if not the default for the sampling.
    pub max_damping: Option<f64>,
    /// Remove a straight line first.
    pub detrend: bool,
    /// Average each sample with its neighbours in time first.
    pub smooth: bool,
    /// Weigh each time point by the inverse variance of its replicates.
    pub replicate_weights: bool,
    /// Seeds the noise behind the p-values.
    pub seed: u64,
    /// The memory that the process must stay within.
    #[serde(skip)]
    pub memory: Bytes,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            periods: Periods::Auto,
            max_damping: None,
            detrend: false,
            smooth: false,
            replicate_weights: false,
            seed: 0,
            memory: Bytes::UNLIMITED,
        }
    }
}

/// One row's fit.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rhythm {
    /// The fitted curve, in z-scores of the row.
    pub curve: Curve,
    /// The row's mean: a z-score `z` stands for `mean + sd * z`.
    pub mean: f64,
    /// The row's standard deviation.
    pub sd: f64,
    /// The slope of the line removed, in the row's own units.
    pub slope: Option<f64>,
    /// What the amplitude does.
    pub kind: Kind,
    /// Whether the period or the damping ended on a limit.
    pub at_limit: bool,
    /// How many cells were measured.
    pub observations: usize,
    /// The share of the fitted values' variance that the curve explains.
    pub r_squared: f64,
    /// The chance that independent noise gives as good a fit.
    pub p_value: f64,
    /// Its Benjamini-Hochberg adjustment among the fitted rows.
    pub q_value: f64,
    /// Kendall's tau between the data and the curve.
    pub tau: f64,
    /// ECHO's p-value, from tau. Too small, since the curve was fitted to those same data.
    pub p_echo: f64,
    /// Its Benjamini-Hochberg adjustment.
    pub q_echo: f64,
    /// Its Benjamini-Yekutieli adjustment.
    pub q_echo_by: f64,
}

/// The fits of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fits {
    /// For each row, its fit or why it has none.
    pub rows: Vec<Result<Rhythm, SetAside>>,
    /// The distinct times that were sampled, ascending.
    pub times: Vec<f64>,
    /// The periods and dampings that were searched.
    pub limits: Limits,
}

/// Fits and tests every row that preprocessing kept.
///
/// # Errors
/// If the samples have no times, are too few, or cannot resolve the periods asked for.
pub fn fit(data: &Prepared, options: &Options, progress: &dyn Progress) -> Result<Fits> {
    let points = data.table.design.time_points()?;
    let times: Vec<f64> = points.iter().map(|point| point.time).collect();
    let hour = data.table.design.hours_per_unit().recip();
    let limits = Limits::new(&times, hour, options.periods, options.max_damping)?;
    let fitter = Fitter::new(Sampling::new(points), limits, options, &data.surrogates)?;
    let (count, samples) = data.table.values.dim();
    ensure!(
        samples >= fitter.fewest_observations(),
        "{samples} samples are too few to test these curves, which takes {}; \
         fix the period with --periods and pass --max-damping 0",
        fitter.fewest_observations()
    );

    log::info!("{limits}");
    let rows = fitter.need(count).run(options.memory, || Ok(fit_rows(data, &fitter, progress)))?;
    Ok(Fits { rows, times, limits })
}

fn fit_rows(
    data: &Prepared,
    fitter: &Fitter,
    progress: &dyn Progress,
) -> Vec<Result<Rhythm, SetAside>> {
    let count = data.table.ids.len();
    progress.stage("fitting rhythms", count as u64);
    let block = |scratch: &mut Scratch, first: usize| {
        let rows = first..count.min(first + BLOCK);
        let cells = |row: usize| match data.set_aside[row] {
            Some(reason) => Err(reason),
            None if !fitter.can_test(data.measured(row)) => Err(SetAside::TooFewPoints),
            None => Ok(data.row(row).to_vec()),
        };
        let fits = fitter.fit(rows.clone().map(cells), scratch);
        progress.advance(rows.len() as u64);
        let results = fits.into_iter().zip(rows).map(|(fit, row)| {
            let (fitted, measured) = (fit?, data.measured(row));
            let rhythm = fitter.describe(&fitted, observed(measured).count());
            // The statistic waits in the p-value's place until its null is drawn.
            Ok(Rhythm { p_value: fitter.unexplained(measured, &fitted), ..rhythm })
        });
        results.collect::<Vec<_>>()
    };
    let blocks = (0..count).into_par_iter().step_by(BLOCK).map_init(Scratch::default, block);
    let mut rows: Vec<_> = blocks.collect::<Vec<_>>().into_iter().flatten().collect();
    calibrate(&mut rows, data, fitter, progress);
    adjust(&mut rows);
    rows
}

/// Turns statistics into p-values, with one null for each band of numbers of observations.
fn calibrate(
    rows: &mut [Result<Rhythm, SetAside>],
    data: &Prepared,
    fitter: &Fitter,
    progress: &dyn Progress,
) {
    let mut groups = BTreeMap::<usize, (Vec<&mut Rhythm>, Vec<&[f64]>)>::new();
    for (row, fit) in rows.iter_mut().enumerate() {
        if let Ok(rhythm) = fit {
            groups
                .entry(null::band(rhythm.observations))
                .or_default()
                .extend([(rhythm, data.measured(row))]);
        }
    }
    let draws = null::draws(groups.len(), fitter.work());
    progress.stage("fitting noise", (draws * groups.len()) as u64);
    groups.into_par_iter().for_each(|(_, (rhythms, measured))| {
        let null = fitter.null(&measured, draws, progress);
        rhythms.into_par_iter().for_each(|rhythm| {
            rhythm.p_value = null.p_value((rhythm.p_value, fitter.freedom(rhythm.observations)));
        });
    });
}

fn adjust(rows: &mut [Result<Rhythm, SetAside>]) {
    let hochberg = |p_value: fn(&Rhythm) -> f64| {
        fdr::benjamini_hochberg(&rows.iter().flatten().map(p_value).collect::<Vec<_>>())
    };
    let (calibrated, echo) = rayon::join(|| hochberg(|r| r.p_value), || hochberg(|r| r.p_echo));
    let yekutieli = fdr::benjamini_yekutieli(&echo);
    for (index, rhythm) in rows.iter_mut().flatten().enumerate() {
        rhythm.q_value = calibrated[index];
        rhythm.q_echo = echo[index];
        rhythm.q_echo_by = yekutieli[index];
    }
}
