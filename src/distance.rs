//! The named measures, and which rows of a table they can compare.

mod alignment;
mod compression;
mod lagged;
mod metric;
mod named;
mod pointwise;
mod spectrum;
#[cfg(test)]
mod tests;

use ndarray::Array2;
use rayon::prelude::*;

pub use self::metric::{Metric, Series};
pub use self::named::Named;
use crate::Result;
use crate::engine::MIN_SAMPLE_COUNT;
use crate::error::ensure;
use crate::stats::summary::{observed, scale_of, standardise};
use crate::text::{count, some_of};

/// What becomes of a row with missing values.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gaps {
    /// It is set aside.
    SetAside,
    /// It is kept if it has at least half of its values. A sparser one would correlate with
    /// everything by chance.
    Keep,
}

/// The rows of a table that have a correlation with others.
pub struct Usable {
    /// Their indices in the table, ascending.
    pub rows: Vec<usize>,
    /// Their values, row-major.
    pub values: Array2<f64>,
}

impl Usable {
    /// Sets aside the rows that are constant or have missing values, with a warning for each kind.
    /// `source` names the table in warnings.
    ///
    /// # Errors
    /// If there are fewer than three samples, or no row is left.
    pub fn screen(values: Array2<f64>, ids: &[String], source: &str) -> Result<Self> {
        Self::screen_with(Gaps::SetAside, values, ids, source)
    }

    /// Like [`Usable::screen`], with a choice about missing values.
    pub fn screen_with(
        gaps: Gaps,
        values: Array2<f64>,
        ids: &[String],
        source: &str,
    ) -> Result<Self> {
        let (total, samples) = values.dim();
        ensure!(
            samples >= MIN_SAMPLE_COUNT,
            "{source}: a comparison needs at least 3 samples or times, not {samples}"
        );
        let contiguous = values.as_standard_layout();
        let cells = contiguous.as_slice().expect("the layout is standard");
        let (least, lack) = match gaps {
            Gaps::SetAside => (samples, "incomplete row"),
            Gaps::Keep => (samples.div_ceil(2).max(MIN_SAMPLE_COUNT), "mostly missing row"),
        };
        let is_usable = |row: &[f64]| observed(row).count() >= least && scale_of(row).is_some();
        let usable: Vec<bool> = cells.par_chunks(samples).map(is_usable).collect();
        let (rows, others): (Vec<_>, Vec<_>) = (0..total).partition(|&row| usable[row]);
        let (incomplete, constant): (Vec<_>, Vec<_>) =
            others.into_iter().partition(|&row| observed(values.row(row)).count() < least);
        ensure!(
            !rows.is_empty(),
            "{source}: no row can be compared: {} are constant, and {} have missing values, which \
             must be imputed first",
            constant.len(),
            incomplete.len()
        );
        for (rows, kind, advice) in [
            (constant, "constant row", ""),
            (incomplete, lack, "; impute the missing values to keep them"),
        ] {
            if !rows.is_empty() {
                let names = some_of(rows.iter().map(|&row| &ids[row]));
                log::warn!("{source}: set aside {} ({names}){advice}", count(rows.len(), kind));
            }
        }
        let values = match (rows.len() < total, values.is_standard_layout()) {
            (true, _) => contiguous.select(ndarray::Axis(0), &rows),
            (false, false) => contiguous.into_owned(),
            (false, true) => values,
        };
        Ok(Self { rows, values })
    }
}

/// Gives each row a mean of 0 and a standard deviation (over n - 1) of 1. A constant row becomes 0.
pub fn z_score(values: &mut Array2<f64>) {
    values.outer_iter_mut().into_par_iter().for_each(|mut row| {
        let mut cells = row.to_vec();
        let scale = f64::from(standardise(&mut cells).is_some());
        row.iter_mut().zip(cells).for_each(|(value, z)| *value = z * scale);
    });
}
