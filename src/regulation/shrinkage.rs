//! Correlations shrunk toward 0 (Schäfer and Strimmer 2005), and variances toward their median
//! (Opgen-Rhein and Strimmer 2007).

use faer::linalg::solvers::{DenseSolveCore, Llt, Solve};
use faer::{Mat, MatRef, Side};

use crate::Result;
use crate::error::invalid;
use crate::stats::basis::dot;
use crate::stats::summary::median;

/// An estimate is at least this, so that copies of a feature cannot make the matrix singular.
const LEAST_INTENSITY: f64 = 1e-6;
/// A feature is a combination of others if they leave less than this share of its variance.
const DEPENDENT: f64 = 1e-10;

/// The shrunk correlation matrix Z'Z + λI of the columns of a weighted sample. It is never formed
/// when it is larger than ZZ'.
pub(super) struct Shrunk {
    /// Z, observations by columns.
    pub factor: Mat<f64>,
    /// λ.
    pub intensity: f64,
    pub variance_intensity: f64,
    variances: Vec<f64>,
}

impl Shrunk {
    /// The `weights` of the rows sum to 1. Without an `intensity`, it is estimated.
    pub fn new(mut sample: Mat<f64>, weights: &[f64], intensity: Option<f64>) -> Self {
        let concentration = dot(weights, weights);
        let unbias = 1.0 / (1.0 - concentration);
        let (mut variances, mut fourth_powers) = (Vec::new(), Vec::new());
        let mut row_squares = vec![0.0; weights.len()];
        for column in 0..sample.ncols() {
            let values = sample.col_as_slice_mut(column);
            let level = values[0];
            values.iter_mut().for_each(|value| *value -= level);
            let mean = dot(values, weights);
            let squares = values.iter().zip(weights).map(|(x, w)| w * (x - mean).powi(2));
            let variance = unbias * squares.sum::<f64>();
            let scale = if variance.is_normal() { variance.sqrt().recip() } else { 0.0 };
            let mut fourth = 0.0;
            for ((value, weight), sum) in values.iter_mut().zip(weights).zip(&mut row_squares) {
                let standard = (*value - mean) * scale;
                (*sum, fourth) = (*sum + standard.powi(2), fourth + weight * standard.powi(4));
                *value = standard * weight.sqrt();
            }
            variances.push(variance);
            fourth_powers.push(fourth);
        }
        // Each intensity is the estimates' summed variance over their squared distance from the
        // target.
        let ratio = |noise: f64, signal: f64| match signal > 0.0 {
            true => (unbias * concentration * noise / signal).clamp(0.0, 1.0),
            false => 1.0,
        };

        let intensity = intensity.unwrap_or_else(|| {
            let own = sample.col_iter().map(|column| column.squared_norm_l2().powi(2));
            let signal = smaller_gram(sample.as_ref()).squared_norm_l2() - own.sum::<f64>();
            let products = row_squares.iter().zip(weights).map(|(sum, w)| w * sum * sum);
            let noise = products.sum::<f64>() - fourth_powers.iter().sum::<f64>() - signal;
            ratio(noise, signal).max(LEAST_INTENSITY)
        });
        let centre = median(variances.iter().copied());
        let noise = |(v, fourth): (&f64, &f64)| v * v * (fourth - unbias.powi(-2));
        let variance_intensity = ratio(
            variances.iter().zip(&fourth_powers).map(noise).sum(),
            variances.iter().map(|v| ((v - centre) / unbias).powi(2)).sum(),
        );
        variances.iter_mut().for_each(|v| *v += variance_intensity * (centre - *v));
        let factor = sample * faer::Scale(((1.0 - intensity) * unbias).sqrt());
        Self { factor, intensity, variance_intensity, variances }
    }

    /// What turns a slope between two standardised columns into one between the originals.
    pub fn unit(&self, from: usize, to: usize) -> f64 {
        Some((self.variances[to] / self.variances[from]).sqrt())
            .filter(|x| x.is_finite())
            .unwrap_or(0.0)
    }

    /// About the degrees of freedom that partial correlations given this many unrelated columns have.
    pub fn null_degrees(&self, columns: usize) -> f64 {
        self.factor.nrows().saturating_sub(columns).max(3) as f64 / (1.0 - self.intensity).powi(2)
    }

    /// For the first `columns`: the inverse of their matrix, and that times Z'.
    ///
    /// # Errors
    /// If the matrix is singular, which takes an intensity of about 0.
    pub fn invert(&self, columns: usize) -> Result<(Mat<f64>, Mat<f64>)> {
        let z = self.factor.subcols(0, columns);
        let mut gram = smaller_gram(z);
        (0..gram.nrows()).for_each(|at| gram[(at, at)] += self.intensity);
        let is_sound = |llt: &Llt<f64>| {
            llt.L().diagonal().column_vector().iter().all(|pivot| pivot * pivot > DEPENDENT)
        };
        let llt = gram.llt(Side::Lower).ok().filter(is_sound).ok_or_else(|| {
            invalid!(
                "without shrinkage, {columns} features cannot be told apart on {} observations; \
                 keep fewer features, or pass --shrinkage auto",
                z.nrows()
            )
        })?;
        if columns <= z.nrows() {
            return Ok((llt.inverse(), llt.solve(z.transpose())));
        }
        // Woodbury: (Z'Z + λI)⁻¹ Z' = Z' (ZZ' + λI)⁻¹ = H, and the inverse is (I - HZ) / λ.
        let solver = llt.solve(z).transpose().to_owned();
        let mut inverse = (&solver * faer::Scale(-1.0 / self.intensity)) * z;
        (0..columns).for_each(|at| inverse[(at, at)] += 1.0 / self.intensity);
        Ok((inverse, solver))
    }
}

/// Z'Z or ZZ'. They have the same sum of squares.
fn smaller_gram(z: MatRef<f64>) -> Mat<f64> {
    if z.ncols() <= z.nrows() { z.transpose() * z } else { z * z.transpose() }
}
