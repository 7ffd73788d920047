//! Filters that keep the rows which change enough.

use std::str::FromStr;

use clap::ValueEnum;
use rayon::prelude::*;
use serde::Serialize;

use super::{Prepared, SetAside, Transform, rows};
use crate::error::{ensure, invalid};
use crate::stats::summary::{mean_and_sd, observed, scale_of};
use crate::{Error, Result};

const BINS: usize = 10;

/// A summary of a row's samples, with any logarithm that the transform took undone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Summary {
    /// The mean.
    Mean,
    /// The sample variance.
    Variance,
    /// The variance over the mean, if that is positive.
    Dispersion,
    /// The dispersion, z-scored among the rows in the same tenth of the range of means.
    ZDispersion,
}

/// Bounds that a summary must lie strictly between, written like `z-dispersion=0.5,inf`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Bounds {
    /// What is bounded.
    pub summary: Summary,
    /// It may be minus infinity.
    pub low: f64,
    /// It may be infinity.
    pub high: f64,
}

impl FromStr for Bounds {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let (name, bounds) = text.split_once('=')?;
            let (low, high) = bounds.split_once(',')?;
            let (low, high) = (low.trim().parse().ok()?, high.trim().parse().ok()?);
            (low < high).then_some(Self { summary: Summary::from_str(name, true).ok()?, low, high })
        };
        parse().ok_or_else(|| {
            invalid!(
                "expected mean, variance, dispersion or z-dispersion with a low and a high bound, \
                 as in z-dispersion=0.5,inf"
            )
        })
    }
}

impl Prepared {
    /// Sets aside the rows that are constant or have under `fewest` values, and returns the others.
    ///
    /// # Errors
    /// If no row is left.
    pub fn keep_varying(&mut self, fewest: usize) -> Result<Vec<usize>> {
        let judge = |row: &[f64]| match observed(row).count() < fewest {
            true => Some(SetAside::TooFewPoints),
            false => scale_of(row).is_none().then_some(SetAside::Constant),
        };
        let reasons: Vec<_> = rows(&self.table.values).map(judge).collect();
        self.set_aside_more(|row| reasons[row])?;
        Ok(super::kept_rows(&self.set_aside))
    }

    /// Sets aside the rows whose replicate means change less than `fold` times: from the control if
    /// they are ratios, else from their lowest time point to their highest.
    ///
    /// # Errors
    /// If `fold` is below 1, the samples have no times, or no row is left.
    pub fn keep_changing(&mut self, fold: f64) -> Result<()> {
        const ROUNDING: f64 = 1e-12;
        ensure!(
            fold >= 1.0,
            "--min-fold-change is a factor of at least 1, such as 1.2, not {fold}"
        );
        let means = self.table.replicate_means(&self.table.design.time_points()?);
        let has_control = self.transform == Transform::Ratio;
        log::info!(
            "measuring fold change {}",
            if has_control { "from the control" } else { "from lowest to highest, in log2 units" }
        );
        self.set_aside_more(|row| {
            let (low, high) = range(means.row(row));
            let change = if has_control { high.max(-low) } else { high - low };
            (change < fold.log2() - ROUNDING).then_some(SetAside::Unchanged)
        })
    }

    /// Sets aside the rows that are outside any of these bounds.
    ///
    /// # Errors
    /// If no row is left.
    pub fn keep_within(&mut self, bounds: &[Bounds]) -> Result<()> {
        if bounds.is_empty() {
            return Ok(());
        }
        let undo = |x: f64| match self.transform {
            Transform::Auto | Transform::None => x,
            Transform::Counts => x.exp2() - 1.0,
            Transform::Log2 | Transform::Ratio => x.exp2(),
        };
        let moments = |row: &[f64]| mean_and_sd(&observed(row).map(undo).collect::<Vec<_>>());
        let (means, variances): (Vec<_>, Vec<_>) =
            rows(&self.table.values).map(moments).map(|(mean, sd)| (mean, sd * sd)).unzip();
        let dispersion = |(&mean, variance)| if mean > 0.0 { variance / mean } else { f64::NAN };
        let dispersions: Vec<_> = means.iter().zip(&variances).map(dispersion).collect();
        let z_dispersions = z_within_bins(&dispersions, &means);
        self.set_aside_more(|row| {
            let is_inside = |&Bounds { summary, low, high }: &Bounds| {
                let value = match summary {
                    Summary::Mean => means[row],
                    Summary::Variance => variances[row],
                    Summary::Dispersion => dispersions[row],
                    Summary::ZDispersion => z_dispersions[row],
                };
                low < value && value < high
            };
            (!bounds.iter().all(is_inside)).then_some(SetAside::OutOfBounds)
        })
    }
}

fn range<'a>(values: impl IntoIterator<Item = &'a f64>) -> (f64, f64) {
    observed(values).fold((f64::MAX, f64::MIN), |(low, high), x| (low.min(x), high.max(x)))
}

/// Z-scores `values` within equally wide bins of `keys`, closed on the right. One alone gets 0.
fn z_within_bins(values: &[f64], keys: &[f64]) -> Vec<f64> {
    let (low, high) = range(keys);
    let bin =
        |key: f64| (((key - low) / (high - low) * BINS as f64).ceil() as usize).clamp(1, BINS) - 1;
    let mut bins = vec![Vec::new(); BINS];
    values.iter().zip(keys).for_each(|(&value, &key)| bins[bin(key)].push(value));
    let scales: Vec<_> = bins.iter().map(|values| mean_and_sd(values)).collect();
    let z_score = |(value, &key): (&f64, &f64)| {
        let (mean, sd) = scales[bin(key)];
        (value - mean) / if sd > 0.0 { sd } else { f64::INFINITY }
    };
    values.iter().zip(keys).map(z_score).collect()
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::preprocess::tests::table;
    use crate::preprocess::{Options, run};

    fn kept(transform: Transform, filter: impl FnOnce(&mut Prepared) -> Result<()>) -> Vec<String> {
        let values =
            array![[1.0, 1.1, 0.9], [1.0, 1.0 / 1.2, 1.0], [3.0, 3.0, 3.3], [1.0, 2.0, 6.0]];
        let options = Options { transform, ..Options::default() };
        let mut prepared = run(table(values), &options, &()).unwrap();
        filter(&mut prepared).unwrap();
        prepared.table.select_rows(&crate::preprocess::kept_rows(&prepared.set_aside)).ids
    }

    #[test]
    fn ratios_change_from_their_control_and_other_values_over_time() {
        assert_eq!(kept(Transform::Ratio, |rows| rows.keep_changing(1.2)), ["g1", "g2", "g3"]);
        assert_eq!(kept(Transform::Log2, |rows| rows.keep_changing(1.2)), ["g0", "g1", "g3"]);
    }

    #[test]
    fn bounds_apply_to_the_values_before_their_logarithm() {
        let within = |texts: &[&str]| {
            let bounds: Vec<_> = texts.iter().map(|text| text.parse().unwrap()).collect();
            kept(Transform::Ratio, |rows| rows.keep_within(&bounds))
        };
        assert_eq!(within(&["mean=2.9,inf", "variance=-inf,6.9"]), ["g2"]);
        assert_eq!(within(&["dispersion=2.33,2.34"]), ["g3"]);
        assert_eq!(within(&["z-dispersion=0.70,0.71"]), ["g0", "g3"]);
        assert!("mean=2,1".parse::<Bounds>().is_err());
    }
}
