//! The 19 distances that the CGRF paper compares with DTW. Each is a way to prepare a row, and a
//! way to compare two prepared rows.

use std::sync::Arc;

use clap::ValueEnum;
use ndarray::{Array2, ArrayView2};
use rayon::prelude::*;
use serde::Serialize;

use super::spectrum::{self, Spectrum};
use super::{alignment, compression, lagged, pointwise};
use crate::Result;
use crate::engine::{Comparison, Distance, Norm};
use crate::error::ensure;

/// A distance between z-scored series of one length, with the defaults of R's TSdist.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "snake_case")]
#[value(rename_all = "snake_case")]
pub enum Named {
    /// The square root of the summed squared differences
    Euclidean,
    /// The summed differences
    Manhattan,
    /// The cube root of the summed cubed differences
    Minkowski,
    /// The largest difference
    Infnorm,
    /// sqrt(2 (1 - r)), with r Pearson's correlation
    Cor,
    /// Between slopes
    Sts,
    /// Euclidean, lessened where the slopes agree
    Cort,
    /// Between Fourier coefficients
    Fourier,
    /// The area between the series
    Dissim,
    /// Between autocorrelations
    Acf,
    /// Between partial autocorrelations
    Pacf,
    /// From cross-correlations; not symmetric
    Ccor,
    /// Between periodograms
    Per,
    /// Between cumulative periodograms
    IntPer,
    /// The likelihood ratio of smoothed spectra
    SpecGlk,
    /// How much of the DTW path is out of step
    Tam,
    /// The discrete Fréchet distance
    Frechet,
    /// Normalised compression distance
    Ncd,
    /// Compression-based dissimilarity
    Cdm,
}

impl Named {
    /// The comparison of z-scored series with themselves, or with others.
    pub(super) fn comparison(
        self,
        series: Array2<f64>,
        against: Option<Array2<f64>>,
    ) -> Result<Comparison> {
        let (ours, theirs) = (series.ncols(), against.as_ref().unwrap_or(&series).ncols());
        ensure!(
            ours == theirs,
            "this metric needs series of one length, not {ours} and {theirs}; dtw does not"
        );
        let (rows, columns) = (self.prepare(series), against.map(|series| self.prepare(series)));
        let has_lines = || rows.iter().chain(columns.iter().flatten()).any(|x| x.is_nan());
        let custom = |function: fn(&[f64], &[f64]) -> f64| Distance::Custom {
            function: Arc::new(function),
            symmetric: !matches!(self, Self::Ccor | Self::Ncd | Self::Cdm),
        };
        let distance = match self {
            Self::Euclidean
            | Self::Cor
            | Self::Sts
            | Self::Fourier
            | Self::Acf
            | Self::Pacf
            | Self::Per => Distance::Norm(Norm::Euclidean),
            // The engines' norms take no missing values.
            Self::IntPer if has_lines() => {
                custom(|x, y| x.iter().zip(y).map(|(x, y)| (x - y).abs()).sum())
            }
            Self::Manhattan | Self::IntPer => Distance::Norm(Norm::Manhattan),
            Self::Minkowski => Distance::Norm(Norm::Cubic),
            Self::Infnorm => Distance::Norm(Norm::Chebyshev),
            Self::Cort => custom(pointwise::cort),
            Self::Dissim => custom(pointwise::dissim),
            Self::Ccor => custom(lagged::cross_correlation),
            Self::SpecGlk => custom(spectrum::likelihood_ratio),
            Self::Tam => custom(alignment::time_alignment),
            Self::Frechet => custom(alignment::frechet),
            Self::Ncd => custom(compression::normalised),
            Self::Cdm => custom(compression::dissimilarity),
        };
        let comparison = Comparison::distance(rows, distance)?;
        match columns {
            Some(columns) => comparison.against(columns),
            None => Ok(comparison),
        }
    }

    /// A row is NaN if its series has no such distance.
    fn prepare(self, series: Array2<f64>) -> Array2<f64> {
        let (rows, length) = (series.view(), series.ncols());
        let with_spectrum = |row: fn(&Spectrum, &[f64]) -> Vec<f64>| {
            let spectrum = Spectrum::new(length);
            map_rows(rows, |x| row(&spectrum, x))
        };
        match self {
            Self::Cor => series / (length as f64 - 1.0).sqrt(),
            Self::Sts => map_rows(rows, pointwise::slopes),
            Self::Fourier => map_rows(rows, pointwise::half_spectrum),
            Self::Cort => map_rows(rows, pointwise::with_direction),
            Self::Acf => map_rows(rows, lagged::autocorrelations),
            Self::Pacf => map_rows(rows, lagged::partial_autocorrelations),
            Self::Per => {
                let power = with_spectrum(Spectrum::power);
                let frequencies = power.ncols() as f64;
                power / frequencies
            }
            Self::IntPer => with_spectrum(Spectrum::cumulative),
            Self::SpecGlk => with_spectrum(Spectrum::logs_and_residuals),
            Self::Ncd | Self::Cdm => map_rows(rows, compression::with_size),
            _ => series,
        }
    }
}

fn map_rows(rows: ArrayView2<f64>, prepare: impl Fn(&[f64]) -> Vec<f64> + Sync) -> Array2<f64> {
    let prepared: Vec<_> =
        rows.outer_iter().into_par_iter().map(|row| prepare(&row.to_vec())).collect();
    let shape = (prepared.len(), prepared.first().map_or(0, Vec::len));
    Array2::from_shape_vec(shape, prepared.concat()).expect("the rows are equally long")
}
