//! The definition of a score: f64 arithmetic in a fixed order, the same on every machine.

use fearless_simd::{Level, dispatch};
use ndarray::{Array2, Axis};
use rayon::prelude::*;

use super::correlation::MIN_SAMPLE_COUNT;
use super::{Correlation, Distance, Noise};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::memory::prefetch;
use crate::stats::summary::has_gaps;

/// A score for each pair of a *row* and a *column* of an N x M matrix that is never stored.
/// Both are rows of a table: the same one, unless [`Comparison::against`] gives another.
///
/// A score is a correlation or a distance. The engine ranks by *similarity*, for which higher is
/// always better: the correlation, or the negated distance.
#[derive(Clone)]
pub struct Comparison {
    /// `None` for correlation.
    distance: Option<Distance>,
    /// Unused by a distance.
    kind: Correlation,
    /// Whether this is a correlation with at least one missing value.
    has_missing: bool,
    /// For a correlation, rows are prepared to unit norm, so that a score is a dot product.
    rows: Array2<f64>,
    against: Option<Array2<f64>>,
    /// Each row's norm before scaling, which determines the relative effect of added noise.
    lengths: Vec<f64>,
}

impl Comparison {
    /// Pearson correlation between the rows of `values`.
    ///
    /// # Errors
    /// As for [`Comparison::correlation_by`].
    pub fn correlation(values: Array2<f64>) -> Result<Self> {
        Self::correlation_by(Correlation::Pearson, values)
    }

    /// A correlation between the rows of `values`. NaN is a missing value, and each pair uses its
    /// complete samples. A pair that is not [defined](Comparison::is_defined) scores 0.
    ///
    /// # Errors
    /// If a row has fewer than three values, or is constant or infinite.
    pub fn correlation_by(kind: Correlation, values: Array2<f64>) -> Result<Self> {
        let (rows, lengths, has_missing) = prepare_correlation_rows(kind, values)?;
        Ok(Self { distance: None, kind, has_missing, rows, against: None, lengths })
    }

    /// A distance between the rows of `values`, which are not normalised.
    ///
    /// # Errors
    /// Unless the distance is custom, if a value is missing or beyond ±1e10.
    pub fn distance(values: Array2<f64>, distance: Distance) -> Result<Self> {
        let rows = prepare_distance_rows(values, &distance)?;
        let (distance, kind) = (Some(distance), Correlation::default());
        Ok(Self { distance, kind, has_missing: false, rows, against: None, lengths: Vec::new() })
    }

    /// Uses the rows of `values` as the second series of each pair.
    ///
    /// # Errors
    /// As for the first table, or if series of the two lengths cannot be compared.
    pub fn against(self, values: Array2<f64>) -> Result<Self> {
        let (row_length, column_length) = (self.samples(), values.ncols());
        match &self.distance {
            Some(Distance::Dtw(dtw)) => {
                ensure!(
                    dtw.distance(&vec![0.0; row_length], &vec![0.0; column_length]).is_finite(),
                    "no warping path joins series of {row_length} and {column_length} points; \
                     widen --window or change --step-pattern"
                );
            }
            Some(Distance::Custom { .. }) => {}
            _ => {
                ensure!(
                    row_length == column_length,
                    "this metric needs series of one length, not {row_length} and {column_length}"
                );
            }
        }
        let (against, _, has_missing) = match &self.distance {
            Some(distance) => (prepare_distance_rows(values, distance)?, Vec::new(), false),
            None => prepare_correlation_rows(self.kind, values)?,
        };
        Ok(Self { against: Some(against), has_missing: self.has_missing || has_missing, ..self })
    }

    /// The matrix dimensions, N and M.
    pub fn shape(&self) -> (usize, usize) {
        (self.rows.nrows(), self.columns().nrows())
    }

    /// The number of samples in a row.
    pub fn samples(&self) -> usize {
        self.rows.ncols()
    }

    /// Whether a table is compared with itself, and the order within a pair makes no difference.
    pub fn is_symmetric(&self) -> bool {
        self.is_self_comparison() && self.distance.as_ref().is_none_or(Distance::is_symmetric)
    }

    /// The approximate cost of one pass over all pairs, in multiply-adds.
    pub fn work(&self) -> f64 {
        let (rows, columns) = self.shape();
        rows as f64 * columns as f64 * self.get_pair_work() as f64
    }

    /// Whether storing a score is cheaper than computing it twice.
    pub fn is_costly(&self) -> bool {
        self.distance.is_some() && self.get_pair_work() >= 1024
    }

    /// The score of one pair.
    pub fn score(&self, row: usize, column: usize) -> f64 {
        self.convert_score(self.compute_similarity(row, column))
    }

    /// The scores of `row` with `columns`. Faster than repeated calls to [`Comparison::score`].
    pub fn scores(&self, row: usize, columns: &[u32]) -> Vec<f64> {
        self.compute_similarities(row, columns.iter().copied())
            .into_iter()
            .map(|(_, similarity)| self.convert_score(similarity))
            .collect()
    }

    /// False if the pair has fewer than three complete samples, or either row is constant over
    /// them.
    pub fn is_defined(&self, row: usize, column: usize) -> bool {
        let (x, y) = (get_row(&self.rows, row), get_row(self.columns(), column));
        !self.has_missing || self.kind.correlate_pairwise(x, y).is_some()
    }

    /// Returns the kind of correlation if any value is missing.
    pub(super) fn get_pairwise_correlation(&self) -> Option<Correlation> {
        self.has_missing.then_some(self.kind)
    }

    /// Whether it is Pearson's correlation of complete rows, to which noise can be added.
    pub(super) fn supports_noise(&self) -> bool {
        self.distance.is_none() && self.kind == Correlation::Pearson && !self.has_missing
    }

    /// The size in bytes of a device's copies of the rows and columns. With missing values, each
    /// cell takes three f32.
    pub(crate) fn packed_bytes(&self) -> f64 {
        let cells = (self.rows.len()
            + self.columns().len()
            + self.against.as_ref().map_or(0, Array2::len)) as f64;
        4.0 * cells * if self.has_missing { 3.0 } else { 1.0 }
    }

    pub(super) fn get_pair_work(&self) -> usize {
        let (n, m) = (self.samples(), self.columns().ncols());
        match &self.distance {
            None if self.has_missing => 12 * n,
            None => n,
            Some(Distance::Norm(_)) => 4 * n,
            Some(Distance::Dtw(dtw)) => 4 * n * dtw.window.map_or(m, |w| m.min(2 * w.min(m) + 1)),
            Some(Distance::Custom { .. }) => 1024 * n,
        }
    }

    /// Converts a score to a similarity, or the reverse. Never returns negative zero.
    pub(super) fn convert_score(&self, value: f64) -> f64 {
        if self.distance.is_some() { 0.0 - value } else { 0.0 + value }
    }

    #[inline(always)]
    pub(super) fn compute_similarity(&self, row: usize, column: usize) -> f64 {
        let (x, y) = (get_row(&self.rows, row), get_row(self.columns(), column));
        self.convert_score(match &self.distance {
            None if self.has_missing => self.kind.correlate_pairwise(x, y).unwrap_or(0.0),
            None => dot_product(x, y),
            Some(Distance::Norm(norm)) => norm.compute_norm(x.iter().zip(y).map(|(x, y)| x - y)),
            Some(Distance::Dtw(dtw)) => dtw.distance(x, y),
            Some(Distance::Custom { function, .. }) => function(x, y),
        })
    }

    /// Returns each of `columns` and its similarity to `row`.
    pub(super) fn compute_similarities(
        &self,
        row: usize,
        columns: impl Iterator<Item = u32> + Clone,
    ) -> Vec<(u32, f64)> {
        if let Some(Distance::Dtw(dtw)) = &self.distance {
            let ys: Vec<_> =
                columns.clone().map(|column| get_row(self.columns(), column as usize)).collect();
            let distances = dtw.distances(get_row(&self.rows, row), &ys).into_iter();
            return columns.zip(distances.map(|distance| self.convert_score(distance))).collect();
        }
        if self.distance.is_some() || self.has_missing {
            return columns
                .map(|column| (column, self.compute_similarity(row, column as usize)))
                .collect();
        }
        let (x, cells) =
            (get_row(&self.rows, row), self.columns().as_slice().expect("the layout is standard"));
        let mut similarities: Vec<_> = columns.map(|column| (column, 0.0)).collect();
        let get_series = |column: u32| &cells[column as usize * x.len()..][..x.len()];
        // Candidate columns are scattered in memory.
        similarities.iter().take(128).for_each(|&(column, _)| prefetch(get_series(column), 4));
        dispatch!(Level::new(), _ => for (column, similarity) in &mut similarities {
            *similarity = self.convert_score(dot_product(x, get_series(*column)));
        });
        similarities
    }

    /// Returns the similarity of `row` to every column, excluding itself in a self-comparison.
    pub(super) fn scan_row(&self, row: usize) -> Vec<(u32, f64)> {
        let mut similarities = self.compute_similarities(row, 0..self.shape().1 as u32);
        if self.is_self_comparison() {
            similarities.remove(row);
        }
        similarities
    }

    /// Whether a table is compared with itself. Then no row is its own neighbour.
    pub(super) fn is_self_comparison(&self) -> bool {
        self.against.is_none()
    }

    /// The distance, or `None` for correlation.
    pub(super) fn get_distance(&self) -> Option<&Distance> {
        self.distance.as_ref()
    }

    pub(super) fn rows(&self) -> &Array2<f64> {
        &self.rows
    }

    pub(super) fn columns(&self) -> &Array2<f64> {
        self.against.as_ref().unwrap_or(&self.rows)
    }

    pub(super) fn lengths(&self) -> &[f64] {
        &self.lengths
    }

    /// Returns the comparison after adding `noise` to the original rows, and the maximum factor by
    /// which cancellation between signal and noise amplifies a rounding error.
    pub(super) fn add_noise(&self, noise: &Noise) -> (Self, f64) {
        let mut rows = self.rows.clone();
        let noisy = rows.axis_iter_mut(Axis(0)).into_par_iter().zip(&self.lengths).enumerate();
        let perturb = |(index, (row, &norm)): (usize, (ndarray::ArrayViewMut1<f64>, &f64))| {
            let (row, mut magnitude) = (row.into_slice().expect("rows are contiguous"), norm);
            for (value, normal) in row.iter_mut().zip(noise.generate_normals(index as u32)) {
                *value = *value * norm + noise.sigma() * normal;
                magnitude += (noise.sigma() * normal).abs() / (self.samples() as f64).sqrt();
            }
            let noisy_norm = standardize_row(row).unwrap_or_else(|| {
                row.fill(0.0);
                0.0
            });
            (noisy_norm, magnitude / noisy_norm)
        };
        let (lengths, amplifications): (_, Vec<f64>) = noisy.map(perturb).unzip();
        let amplification = amplifications.into_iter().fold(1.0, f64::max);
        (
            Self { distance: None, rows, against: self.against.clone(), lengths, ..*self },
            amplification,
        )
    }
}

#[inline(always)]
pub(super) fn get_row(values: &Array2<f64>, row: usize) -> &[f64] {
    let cells = values.as_slice().expect("the layout is standard");
    &cells[row * values.ncols()..][..values.ncols()]
}

fn to_standard_layout(values: Array2<f64>) -> Result<Array2<f64>> {
    let (row_count, sample_count) = values.dim();
    ensure!(
        (1..1 << 31).contains(&row_count) && sample_count > 0,
        "cannot compare {row_count} rows of {sample_count} values"
    );
    Ok(if values.is_standard_layout() { values } else { values.as_standard_layout().into_owned() })
}

fn prepare_distance_rows(values: Array2<f64>, distance: &Distance) -> Result<Array2<f64>> {
    // Their cubes must fit f32.
    let is_in_range = || values.iter().all(|value| value.abs() <= 1e10);
    ensure!(
        matches!(distance, Distance::Custom { .. }) || is_in_range(),
        "a distance needs values within ±1e10, and none missing"
    );
    to_standard_layout(values)
}

/// Returns the prepared rows, their norms before scaling, and whether any value is missing.
fn prepare_correlation_rows(
    kind: Correlation,
    values: Array2<f64>,
) -> Result<(Array2<f64>, Vec<f64>, bool)> {
    let sample_count = values.ncols();
    ensure!(
        sample_count >= MIN_SAMPLE_COUNT,
        "a correlation needs at least 3 samples, and there are {sample_count}"
    );
    let mut values = to_standard_layout(values)?;
    let cells = values.as_slice_mut().expect("the layout is standard");
    let prepare_row = |(index, row)| {
        kind.prepare_row(row)
            .ok_or_else(|| invalid!("row {index} is constant, or has under 3 values"))
    };
    let lengths =
        cells.par_chunks_mut(sample_count).enumerate().map(prepare_row).collect::<Result<_>>()?;
    let has_missing = cells.par_chunks(sample_count).any(has_gaps);
    Ok((values, lengths, has_missing))
}

/// Whether `row` is finite and varies by more than rounding error.
pub(crate) fn has_variance(row: &[f64]) -> bool {
    let offset = row.first().copied().unwrap_or_default();
    let tolerance = (8.0 * f64::EPSILON * offset.abs()).max(f64::MIN_POSITIVE);
    row.iter().fold(true, |finite, value| finite & value.is_finite())
        && row.iter().any(|value| (value - offset).abs() > tolerance)
}

/// Centres `row` and scales it to unit norm. Returns its centred norm before scaling, or `None` if
/// it is constant or not finite.
pub(super) fn standardize_row(row: &mut [f64]) -> Option<f64> {
    if !has_variance(row) {
        return None;
    }
    // Scaling by a power of two is exact, and prevents overflow and underflow of the squares.
    let max_bits = row.iter().map(|value| value.abs().to_bits()).max()?;
    let scale = libm::ldexp(1.0, -libm::ilogb(f64::from_bits(max_bits)).max(-1000));
    // Subtracting the first value keeps the mean accurate when it is far larger than the
    // deviations.
    let offset = row[0] * scale;
    row.iter_mut().for_each(|value| *value = *value * scale - offset);
    let mean = sum_terms(row, row, |value, _| value) / row.len() as f64;
    row.iter_mut().for_each(|value| *value -= mean);
    let norm = dot_product(row, row).sqrt();
    row.iter_mut().for_each(|value| *value *= norm.recip());
    Some(norm / scale)
}

#[inline(always)]
fn dot_product(a: &[f64], b: &[f64]) -> f64 {
    sum_terms(a, b, |a, b| a * b)
}

/// Uses eight accumulators and no fused multiply-add, so rounding is identical at any SIMD width.
#[inline(always)]
fn sum_terms(a: &[f64], b: &[f64], term: impl Fn(f64, f64) -> f64) -> f64 {
    let ((a, a_remainder), (b, b_remainder)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sums = [0.0; 8];
    for (a, b) in a.iter().zip(b) {
        for lane in 0..8 {
            sums[lane] += term(a[lane], b[lane]);
        }
    }
    let [s0, s1, s2, s3]: [f64; 4] = std::array::from_fn(|lane| sums[lane] + sums[lane + 4]);
    a_remainder
        .iter()
        .zip(b_remainder)
        .fold((s0 + s2) + (s1 + s3), |sum, (&a, &b)| sum + term(a, b))
}
