//! The distances that the engines compute.

use std::sync::Arc;

use ndarray::Array2;

use super::Dtw;

/// A function of two series.
pub type PairFunction = dyn Fn(&[f64], &[f64]) -> f64 + Send + Sync;

/// A distance between two series, x and y.
#[derive(Clone)]
pub enum Distance {
    /// Dynamic time warping. The series may differ in length.
    Dtw(Dtw),
    /// A norm of x - y.
    Norm(Norm),
    /// Any function. It runs on the CPU regardless of the device. NaN ranks last.
    Custom {
        /// Called as `function(x, y)`.
        function: Arc<PairFunction>,
        /// Whether `function(x, y)` equals `function(y, x)`, which halves the work.
        symmetric: bool,
    },
}

/// A norm of the differences e. The discriminants must match `shaders/shared/norm.wgsl`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Norm {
    /// max |e|
    Chebyshev = 0,
    /// Σ |e|
    Manhattan = 1,
    /// The square root of Σ e²
    Euclidean = 2,
    /// The cube root of Σ |e|³
    Cubic = 3,
}

impl Norm {
    pub(super) fn compute_norm(self, differences: impl Iterator<Item = f64>) -> f64 {
        let magnitudes = differences.map(f64::abs);
        match self {
            Self::Chebyshev => magnitudes.fold(0.0, f64::max),
            Self::Manhattan => magnitudes.sum(),
            Self::Euclidean => magnitudes.map(|e| e * e).sum::<f64>().sqrt(),
            Self::Cubic => libm::cbrt(magnitudes.map(|e| e * e * e).sum()),
        }
    }
}

impl Distance {
    pub(super) fn is_symmetric(&self) -> bool {
        match self {
            Self::Dtw(dtw) => dtw.pattern.is_symmetric(),
            Self::Norm(_) => true,
            Self::Custom { symmetric, .. } => *symmetric,
        }
    }

    /// Returns the maximum f32 error for any pair of rows of `x` and `y`, excluding the final
    /// rounding.
    ///
    /// Each term of a sum can lose an ulp of the partial sum, which is at most the maximum
    /// distance.
    pub(super) fn get_error_bound(&self, x: &Array2<f64>, y: &Array2<f64>) -> f32 {
        let get_max_norm = |values: &Array2<f64>, norm: Norm| {
            values
                .rows()
                .into_iter()
                .map(|row| norm.compute_norm(row.iter().copied()))
                .fold(0.0, f64::max)
        };
        let get_norm_bound = |norm| get_max_norm(x, norm) + get_max_norm(y, norm);
        let (term_count, max_distance, max_path_cost) = match *self {
            Self::Custom { .. } => return 0.0,
            Self::Norm(norm) => (x.ncols() as f64, get_norm_bound(norm), get_norm_bound(norm)),
            Self::Dtw(dtw) => {
                let term_count = (x.ncols() + y.ncols()) as f64;
                let (diagonal, max_path_cost) = match dtw.pattern.is_squared() {
                    true => (
                        get_norm_bound(Norm::Euclidean),
                        term_count.sqrt() * get_norm_bound(Norm::Chebyshev),
                    ),
                    false => (
                        2.0 * get_norm_bound(Norm::Manhattan),
                        term_count * get_norm_bound(Norm::Chebyshev),
                    ),
                };
                (
                    term_count,
                    if x.ncols() == y.ncols() { diagonal } else { max_path_cost },
                    max_path_cost,
                )
            }
        };
        // The other terms cover input rounding, a GPU's root functions, and powers that underflow.
        (term_count * max_distance + 32.0 * max_path_cost) as f32 * f32::EPSILON + 1e-12
    }
}
