//! The named measures, and how each prepares the rows of a table.

use std::fmt;

use clap::ValueEnum;
use ndarray::{Array2, Axis};
use serde::Serialize;

use super::{Gaps, Named, Usable, z_score};
use crate::Result;
use crate::engine::{Comparison, Correlation, Distance, Dtw};
use crate::table::Table;

/// A way to score a pair of features.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Metric {
    /// Dynamic time warping of z-scored replicate means.
    Dtw(Dtw),
    /// A correlation over every sample. Higher is nearer.
    #[serde(untagged)]
    Correlation(Correlation),
    /// Another distance between z-scored replicate means.
    #[serde(untagged)]
    Named(Named),
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Correlation(kind) => kind.fmt(f),
            Self::Dtw(_) => f.write_str("dtw"),
            Self::Named(named) => {
                f.write_str(named.to_possible_value().ok_or(fmt::Error)?.get_name())
            }
        }
    }
}

/// A table as a metric sees it.
pub struct Series {
    /// The id of every row of the table.
    pub ids: Vec<String>,
    /// The names of the samples, if columns are samples rather than time points.
    pub samples: Option<Vec<String>>,
    /// The rows that can be compared.
    pub usable: Usable,
}

impl Metric {
    /// Pearson's correlation.
    pub const PEARSON: Self = Self::Correlation(Correlation::Pearson);

    /// Whether it is a correlation, for which higher is nearer, rather than a distance.
    pub fn is_correlation(self) -> bool {
        matches!(self, Self::Correlation(_))
    }

    /// Takes from a table what this metric compares. Only a correlation can keep `gaps`.
    /// `source` names the table in messages.
    ///
    /// # Errors
    /// If it needs times and the table has none, or nothing can be compared.
    pub fn series(self, table: Table, gaps: Gaps, source: &str) -> Result<Series> {
        if table.looks_like_counts() {
            log::warn!("{source}: these look like raw counts; normalise and take logs first");
        }
        if !self.is_correlation() {
            let points =
                table.design.time_points().map_err(|error| error.in_file(source.as_ref()))?;
            let mut usable = Usable::screen(table.replicate_means(&points), &table.ids, source)?;
            z_score(&mut usable.values);
            return Ok(Series { ids: table.ids, samples: None, usable });
        }
        let (mut values, samples) = (table.values, table.design.samples);
        let specimens: Vec<_> = (0..samples.len()).filter(|&j| !samples[j].is_pool).collect();
        if specimens.len() < samples.len() {
            log::info!("{source}: leaving out the pooled controls");
            values = values.select(Axis(1), &specimens);
        }
        let samples = Some(specimens.iter().map(|&j| samples[j].name.clone()).collect());
        Ok(Series {
            usable: Usable::screen_with(gaps, values, &table.ids, source)?,
            ids: table.ids,
            samples,
        })
    }

    /// The comparison of [`Metric::series`]' values with themselves, or with those of another table.
    pub fn comparison(
        self,
        values: Array2<f64>,
        against: Option<Array2<f64>>,
    ) -> Result<Comparison> {
        let comparison = match self {
            Self::Correlation(kind) => Comparison::correlation_by(kind, values)?,
            Self::Dtw(dtw) => Comparison::distance(values, Distance::Dtw(dtw))?,
            Self::Named(named) => return named.comparison(values, against),
        };
        match against {
            Some(values) => comparison.against(values),
            None => Ok(comparison),
        }
    }
}
