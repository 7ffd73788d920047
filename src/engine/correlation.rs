//! The kinds of correlation. Each prepares rows so that a score is a dot product or, with missing
//! values, a function of sums over the pair's complete samples: those observed in both rows.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::comparison::standardize_row;
use crate::stats::summary::{has_gaps, median, observed};

/// With fewer complete samples, a correlation is ±1 regardless of the values.
pub(crate) const MIN_SAMPLE_COUNT: usize = 3;

/// f32 is accurate enough if each row's variance over the complete samples is at least this
/// fraction of its mean square. The few other pairs suffer cancellation, and are scored in f64.
/// Must equal `MIN_VARIANCE_FRACTION` in `shaders/score_pairwise.wgsl`.
pub(super) const MIN_VARIANCE_FRACTION: f32 = 0.25;

/// Returns the maximum f32 error for a pair that meets `MIN_VARIANCE_FRACTION`. A variance or
/// covariance can lose three half-ulps of the mean squares per sample, and r has both errors.
pub(super) fn get_pairwise_error_bound(sample_count: usize) -> f32 {
    3.0 * (sample_count + 8) as f32 * f32::EPSILON / MIN_VARIANCE_FRACTION
}

/// How two rows are correlated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Correlation {
    /// Pearson's correlation over every sample
    #[default]
    Pearson,
    /// Pearson's correlation of the ranks
    Spearman,
    /// Biweight midcorrelation, which gives outliers no weight
    Bicor,
}

impl fmt::Display for Correlation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl Correlation {
    /// Transforms the observed values of `row` and scales them to unit norm. Returns their norm
    /// before scaling, or `None` if they are too few or constant.
    pub(super) fn prepare_row(self, row: &mut [f64]) -> Option<f64> {
        if has_gaps(row) {
            let mut observed_values: Vec<f64> = observed(&*row).collect();
            let norm = self
                .prepare_row(&mut observed_values)
                .filter(|_| observed_values.len() >= MIN_SAMPLE_COUNT)?;
            let cells = row.iter_mut().filter(|cell| !cell.is_nan());
            cells.zip(observed_values).for_each(|(cell, value)| *cell = value);
            return Some(norm);
        }
        match self {
            Self::Pearson => standardize_row(row),
            _ if !super::has_variance(row) => None,
            Self::Spearman => {
                replace_with_ranks(row);
                standardize_row(row)
            }
            Self::Bicor => apply_biweight(row).or_else(|| standardize_row(row)),
        }
    }

    /// Whether a pair's rows are centred again on their complete samples.
    pub(super) fn is_centred(self) -> bool {
        self != Self::Bicor
    }

    /// Correlates two prepared rows over their complete samples. Returns `None` if there are fewer
    /// than `MIN_SAMPLE_COUNT`, or either row is constant over them.
    pub(super) fn correlate_pairwise(self, x: &[f64], y: &[f64]) -> Option<f64> {
        let iter_complete = || x.iter().zip(y).filter(|(x, y)| !(*x + *y).is_nan());
        // Subtracting the first complete sample makes a constant row exactly zero.
        let (x0, y0) = if self.is_centred() { iter_complete().next()? } else { (&0.0, &0.0) };
        let [n, sx, sy, xx, yy, xy] =
            iter_complete().fold([0.0; 6], |[n, sx, sy, xx, yy, xy], (x, y)| {
                let (x, y) = (x - x0, y - y0);
                [n + 1.0, sx + x, sy + y, xx + x * x, yy + y * y, xy + x * y]
            });
        let centring = f64::from(self.is_centred()) / n;
        let variance_product = (xx - sx * sx * centring) * (yy - sy * sy * centring);
        (n >= MIN_SAMPLE_COUNT as f64 && variance_product > 0.0)
            .then(|| (xy - sx * sy * centring) / variance_product.sqrt())
    }
}

/// Replaces values by their ranks. Ties get their mean rank.
fn replace_with_ranks(row: &mut [f64]) {
    let mut sorted: Vec<(f64, usize)> = row.iter().copied().zip(0..).collect();
    sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
    let mut preceding_count = 0;
    for tied in sorted.chunk_by(|a, b| a.0 == b.0) {
        let rank = preceding_count as f64 + (tied.len() + 1) as f64 / 2.0;
        tied.iter().for_each(|&(_, index)| row[index] = rank);
        preceding_count += tied.len();
    }
}

/// Replaces each value by u (1 - u²)², where u = (x - median) / (9 MAD) is clamped to ±1, and
/// scales to unit norm. Returns `None` and leaves `row` unchanged if the MAD is 0.
fn apply_biweight(row: &mut [f64]) -> Option<f64> {
    let centre = median(row.iter().copied());
    let mad = median(row.iter().map(|value| (value - centre).abs()));
    if !mad.is_normal() {
        return None;
    }
    for value in &mut *row {
        let u = ((*value - centre) / mad / 9.0).clamp(-1.0, 1.0);
        *value = u * (1.0 - u * u) * (1.0 - u * u);
    }
    let norm = row.iter().map(|value| value * value).sum::<f64>().sqrt();
    row.iter_mut().for_each(|value| *value /= norm);
    Some(norm)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::Correlation::*;
    use crate::engine::Comparison;

    const NA: f64 = f64::NAN;

    /// The expected values are from R's `cor` and WGCNA's `bicor`.
    #[test]
    fn each_kind_matches_r() {
        let values = array![
            [0.3, 1.2, 1.2, -0.7, 2.5, 40.0, 0.0, -0.0],
            [1.1, 0.4, 2.0, -1.5, 2.2, -3.0, 0.4, 0.9],
            [5.0, 5.0, 5.0, 5.0, 5.0, 7.0, 1.0, 6.0],
        ];
        for (kind, expected) in [
            (Pearson, [-0.7229364839, 0.5074031662]),
            (Spearman, [0.1697000863, 0.3865103413]),
            (Bicor, [0.5698669439, 0.1914418620]),
        ] {
            let actual =
                Comparison::correlation_by(kind, values.clone()).unwrap().scores(0, &[1, 2]);
            assert!(actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-9), "{actual:?}");
        }
    }

    #[test]
    fn missing_values_affect_only_pairs_with_their_row() {
        let complete = array![[0.3, 1.2, 1.9, -0.7, 9.5], [1.1, 0.4, 2.0, -1.5, 2.2]];
        let mut incomplete = complete.clone();
        incomplete.push_row(array![1.0, NA, 4.0, 2.0, 0.0].view()).unwrap();
        for kind in [Pearson, Spearman, Bicor] {
            let score = |values| Comparison::correlation_by(kind, values).unwrap().score(0, 1);
            assert!((score(complete.clone()) - score(incomplete.clone())).abs() < 1e-14);
        }
    }

    #[test]
    fn pairs_require_three_complete_samples_with_nonzero_variance() {
        let values = array![
            [1.0, 2.0, 4.0, NA, NA],
            [NA, 1.0, 5.0, 2.0, 3.0],
            [0.1, 0.1, 0.1, 7.0, NA],
            [2.0, 4.0, 8.0, 1.0, 1.0],
        ];
        let comparison = Comparison::correlation(values).unwrap();
        assert_eq!([1, 2, 3].map(|other| comparison.is_defined(0, other)), [false, false, true]);
        assert_eq!(comparison.scores(0, &[1, 2]), [0.0, 0.0]);
        assert!((comparison.score(0, 3) - 1.0).abs() < 1e-15);
    }
}
