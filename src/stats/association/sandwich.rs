//! The variance of a regression's effects, estimated subject by subject.
//!
//! It is the bias-reduced sandwich of Bell and McCaffrey (2002), with their degrees of freedom.
//! Several effects are tested by their sum of squares, after Box (1954), which works with more
//! levels than subjects. In a complete design, this is the paired t-test or the repeated-measures
//! ANOVA with a correction for sphericity.

use std::ops::Range;

use faer::Mat;
use ndarray::{Array1, Array2, Axis, aview1, s};

/// With less than this left of a direction, one subject alone decides it.
const LEAST_FREE: f64 = 1e-8;

pub(super) struct Sandwich {
    subjects: Vec<Range<usize>>,
    /// The terms, with each subject's rows times (I - H)^(-1/2) for its block H of the hat matrix.
    weights: Array2<f64>,
    /// Makes up for directions that leave no residual.
    scale: f64,
    /// Degrees of freedom for each effect, were the errors independent and alike.
    df: f64,
}

impl Sandwich {
    /// For orthonormal `terms`, and the rows of each subject. Unless each subject has a level of
    /// its own, `shared` is the leverage that a common level gives every row.
    pub fn new(terms: Array2<f64>, subjects: Vec<Range<usize>>, shared: f64) -> Option<Self> {
        let rank = terms.ncols();
        let mut weights = Array2::zeros(terms.dim());
        // The mean of the estimate's trace, and the parts of half its variance.
        let (mut mean, mut own, mut crossed) = (0.0, 0.0, Array2::zeros((rank + 1, rank + 1)));
        for rows in &subjects {
            let block = Mat::from_fn(rows.len(), rank, |row, term| terms[[rows.start + row, term]]);
            let svd = block.thin_svd().ok()?;
            for (at, &size) in svd.S().column_vector().iter().enumerate() {
                let leverage = size * size + shared;
                if 1.0 - leverage < LEAST_FREE {
                    continue;
                }
                let term = Array1::from_iter(svd.V().col(at).iter().map(|value| value * size));
                for (row, share) in rows.clone().zip(svd.U().col(at).iter()) {
                    weights.row_mut(row).scaled_add(share / (1.0 - leverage).sqrt(), &term);
                }
                let weight = size * size / (1.0 - leverage);
                mean += size * size;
                own += weight * weight * (1.0 - 2.0 * leverage);
                let full = Array1::from_iter(term.into_iter().chain([shared.sqrt()]));
                for (mut row, value) in crossed.rows_mut().into_iter().zip(&full) {
                    row.scaled_add(weight * value, &full);
                }
            }
        }
        let df = mean * mean / (own + crossed.pow2().sum()) / rank as f64;
        (mean > LEAST_FREE).then(|| Self { subjects, weights, scale: rank as f64 / mean, df })
    }

    /// The effects' sum of squares that chance would give, and the degrees of freedom of the ratio.
    pub fn null(&self, residuals: &[f64]) -> (f64, [f64; 2]) {
        let rank = self.weights.ncols();
        let mut scores = Array2::zeros((self.subjects.len(), rank));
        for (mut score, rows) in scores.axis_iter_mut(Axis(0)).zip(&self.subjects) {
            let weights = self.weights.slice(s![rows.clone(), ..]);
            score.assign(&aview1(&residuals[rows.clone()]).dot(&weights));
        }
        let variance = scores.t().dot(&scores);
        let trace = variance.diag().sum();
        // How many independent effects there seem to be (Greenhouse and Geisser 1959). Huynh and
        // Feldt's larger figure passes 12% of nulls at 0.05 if three subjects drift over 24 times.
        let effects = (trace * trace / variance.pow2().sum()).max(1.0);
        (self.scale * trace, [effects, effects * self.df])
    }
}
