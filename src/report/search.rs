//! What the page needs to show any feature's profile, and to find its neighbours when asked.

use base64::prelude::{BASE64_STANDARD, Engine};
use ndarray::Array2;
use serde::Serialize;

use crate::Result;
use crate::distance::z_score;
use crate::enrichment::gives_symbols;
use crate::table::Table;

#[derive(Serialize)]
pub(super) struct Search {
    /// Features are numbered through all of these.
    pub layers: Vec<Measured>,
    /// What was compared, such as "Fitted curve"; empty if the measurements were.
    pub shape_name: &'static str,
    /// Without any, single samples are shown and compared.
    pub shapes: Option<Series>,
    /// The feature of each shape.
    pub shaped: Vec<usize>,
    pub time_label: String,
    /// The table that describes features, under `id` and perhaps `layer`.
    pub table: &'static str,
    /// Its columns of clusters.
    pub clusterings: Vec<String>,
    /// The feature to show at first.
    pub example: usize,
}

#[derive(Serialize)]
pub(super) struct Measured {
    name: String,
    ids: Vec<String>,
    symbols: Vec<String>,
    means: Series,
}

impl Measured {
    pub fn new(name: &str, table: &Table) -> Result<Self> {
        let points = table.design.time_points()?;
        let times: Vec<_> = points.iter().map(|point| point.time).collect();
        Ok(Self::at(name, table, &times, table.replicate_means(&points)))
    }

    /// Every sample in turn, for a table that need not have times.
    pub fn by_sample(table: &Table) -> Self {
        let numbers: Vec<_> = (1..=table.values.ncols()).map(|number| number as f64).collect();
        Self::at("", table, &numbers, table.values.clone())
    }

    fn at(name: &str, table: &Table, times: &[f64], mut means: Array2<f64>) -> Self {
        z_score(&mut means);
        let means = Series::new(times, &means);
        Self { name: name.to_owned(), ids: table.ids.clone(), symbols: symbols(table), means }
    }
}

/// Each row's gene symbol, or nothing if no column has them.
pub(super) fn symbols(table: &Table) -> Vec<String> {
    let column = table.annotations.iter().find(|column| gives_symbols(&column.name));
    column.map_or_else(Vec::new, |column| column.cells.clone())
}

/// Rows of z-scores.
#[derive(Serialize)]
pub(super) struct Series {
    times: Vec<f64>,
    /// Thousandths as little-endian i16, of which the least means missing, in Base64.
    values: String,
}

impl Series {
    pub fn new(times: &[f64], values: &Array2<f64>) -> Self {
        let pack = |z: &f64| match z.is_nan() {
            true => i16::MIN,
            false => ((1000.0 * z).round() as i16).max(-i16::MAX),
        };
        let bytes: Vec<u8> = values.iter().map(pack).flat_map(i16::to_le_bytes).collect();
        Self { times: times.to_vec(), values: BASE64_STANDARD.encode(bytes) }
    }
}
