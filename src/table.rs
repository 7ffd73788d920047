//! Features by samples, and what is known about each sample.

mod design;
mod unit;
pub(crate) mod vocabulary;

use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

pub use self::design::{Design, Dots, Restarts, Sample, TimeHints, TimePoint};
pub(crate) use self::design::{may_be_time, parse_time, states_time};
pub use self::unit::TimeUnit;

/// A column of text about the features, carried from the input through to the results.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Annotation {
    /// The column's header.
    pub name: String,
    /// One cell for each feature.
    pub cells: Vec<String>,
}

/// Measurements of features (rows) in samples (columns).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Table {
    /// One unique name for each row.
    pub ids: Vec<String>,
    /// Other text about the rows.
    pub annotations: Vec<Annotation>,
    /// One sample for each column, in order of time where times are known.
    pub design: Design,
    /// Row-major. A missing value is NaN, and no value is infinite.
    pub values: Array2<f64>,
}

impl Table {
    /// A table with no annotations.
    ///
    /// # Panics
    /// If `values` does not have a row for each id and a column for each sample.
    pub fn new(ids: Vec<String>, design: Design, values: Array2<f64>) -> Self {
        assert_eq!(values.dim(), (ids.len(), design.samples.len()));
        Self { ids, annotations: Vec::new(), design, values }
    }

    /// The table of just these rows, in this order.
    pub fn select_rows(&self, rows: &[usize]) -> Self {
        let pick = |cells: &[String]| rows.iter().map(|&row| cells[row].clone()).collect();
        let annotations = self.annotations.iter();
        Self {
            ids: pick(&self.ids),
            annotations: annotations
                .map(|column| Annotation { name: column.name.clone(), cells: pick(&column.cells) })
                .collect(),
            design: self.design.clone(),
            values: self.values.select(Axis(0), rows),
        }
    }

    /// The table of just these columns, in this order.
    pub fn select_columns(&self, columns: &[usize]) -> Self {
        let shape = (self.ids.len(), columns.len());
        Self {
            ids: self.ids.clone(),
            annotations: self.annotations.clone(),
            design: self.design.select(columns),
            values: Array2::from_shape_fn(shape, |(row, at)| self.values[[row, columns[at]]]),
        }
    }

    /// Each row's mean over the observed replicates of each time point; NaN where there are none.
    pub fn replicate_means(&self, points: &[TimePoint]) -> Array2<f64> {
        Array2::from_shape_fn((self.ids.len(), points.len()), |(row, point)| {
            let cells = points[point].columns.iter().map(|&column| self.values[[row, column]]);
            let observed = cells.filter(|value| !value.is_nan());
            let (sum, n) = observed.fold((0.0, 0.0), |(sum, n), value| (sum + value, n + 1.0));
            sum / n
        })
    }

    /// About how many bytes of memory a copy takes.
    pub(crate) fn bytes(&self) -> f64 {
        8.0 * self.values.len() as f64
            + 56.0 * (self.ids.len() * (1 + self.annotations.len())) as f64
    }

    /// Whether the values are whole, never negative, and as large as sequencing counts get.
    pub fn looks_like_counts(&self) -> bool {
        let observed = || self.values.iter().filter(|value| !value.is_nan());
        observed().all(|&value| value >= 0.0 && value.fract() == 0.0)
            && observed().any(|&value| value > 100.0)
    }
}
