//! The distance of every profile from a few queries.

use ndarray::Array2;
use rayon::prelude::*;

use crate::Result;
use crate::distance::Metric;
use crate::engine::{Comparison, Engine};

/// Profiles whose exact distances one thread computes side by side.
const BATCH: usize = 64;

/// A profile is x and a query is y. A correlation r counts as the distance 1 - r.
pub(super) struct Scan {
    metric: Metric,
    comparison: Comparison,
    /// Whether the queries are the comparison's rows, so that the profiles fill the SIMD lanes.
    is_transposed: bool,
}

impl Scan {
    pub fn new(metric: Metric, profiles: Array2<f64>, queries: Array2<f64>) -> Result<Self> {
        let is_transposed = matches!(metric, Metric::Dtw(dtw) if dtw.pattern.is_symmetric());
        let (rows, columns) = if is_transposed { (queries, profiles) } else { (profiles, queries) };
        Ok(Self { metric, comparison: metric.comparison(rows, Some(columns))?, is_transposed })
    }

    /// The distances of some profiles from one query, in f64.
    pub fn exact(&self, query: usize, profiles: &[u32]) -> Vec<f64> {
        let scores = |batch: &[u32]| match self.is_transposed {
            true => self.comparison.scores(query, batch),
            false => batch.iter().map(|&row| self.comparison.score(row as usize, query)).collect(),
        };
        let distance = |score| if self.metric.is_correlation() { 1.0 - score } else { score };
        profiles.par_chunks(BATCH).flat_map_iter(scores).map(distance).collect()
    }

    /// For each query, every profile's distance in f32. `None` if [`Scan::exact`] is as fast: on the
    /// CPU, or for any metric but a symmetric DTW.
    pub fn approximate(&self, engine: &Engine) -> Result<Option<Vec<Vec<f64>>>> {
        if !self.is_transposed || engine.is_cpu() {
            return Ok(None);
        }
        let mut distances = Vec::new();
        engine.load(self.comparison.clone())?.stream_matrix(None, |_, band| {
            distances.extend(band.rows().into_iter().map(|row| row.mapv(f64::from).to_vec()));
            Ok(())
        })?;
        Ok(Some(distances))
    }
}
