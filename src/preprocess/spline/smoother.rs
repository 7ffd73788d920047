//! A cubic smoothing spline in linear time, as the mean of an integrated random walk seen through
//! noise (Wahba 1978).
//!
//! One information filter runs forward and one backward. Together they predict each time from all
//! the others, which is the leave-one-out fit at an observed time and the natural spline at a gap.
//! Unlike the usual banded equations, they stay accurate however uneven the times are.

/// The least curve of Σ (y - f)² + λ ∫ f''² over the observed cells of a row.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fit {
    /// The trace of the smoother matrix: 2 for a line, up to the number of observations.
    pub df: f64,
    /// The number of observations less `df`, without the cancellation.
    pub residual_df: f64,
    /// The mean squared leave-one-out error.
    pub cv_error: f64,
}

/// Fits a row of at least three observations at ascending `times`, and writes the curve at each.
pub(super) fn smooth(times: &[f64], row: &[f64], lambda: f64, curve: &mut [f64]) -> Fit {
    let (n, looseness) = (times.len(), lambda.recip());
    let mut beliefs = vec![[Belief::default(); 2]; n];
    let [mut past, mut future] = beliefs[0];
    for (i, j) in (1..n).zip((0..n - 1).rev()) {
        past = past.observe(row[i - 1]).advance(times[i] - times[i - 1], looseness);
        future = future.observe(row[j + 1]).advance(times[j + 1] - times[j], looseness);
        (beliefs[i][0], beliefs[j][1]) = (past, future);
    }

    let (mut fit, mut observed) = (Fit::default(), 0.0);
    for (([past, future], &y), curve) in beliefs.iter().zip(row).zip(curve) {
        let (mean, variance) = past.predict_with(future);
        *curve = mean;
        if !y.is_nan() {
            let slack = (1.0 + variance).recip();
            *curve = y - slack * (y - mean);
            fit.df += variance * slack;
            fit.residual_df += slack;
            fit.cv_error += (y - mean) * (y - mean);
            observed += 1.0;
        }
    }
    Fit { cv_error: fit.cv_error / observed, ..fit }
}

/// What the observations on one side say of the curve's value and slope. All zeros is no knowledge.
#[derive(Clone, Copy, Default)]
struct Belief {
    /// The precision matrix J, as value-value, value-slope and slope-slope.
    precision: [f64; 3],
    /// J times the mean.
    information: [f64; 2],
    /// det J, and that times the mean. Both follow from the above, but only by cancellation.
    determinant: f64,
    scaled_mean: [f64; 2],
}

impl Belief {
    #[inline(always)]
    fn observe(self, y: f64) -> Self {
        let ([a, b, c], [p, q], [u, v]) = (self.precision, self.information, self.scaled_mean);
        if y.is_nan() {
            return self;
        }
        Self {
            precision: [a + 1.0, b, c],
            information: [p + y, q],
            determinant: self.determinant + c,
            scaled_mean: [u + c * y, v - b * y + q],
        }
    }

    /// Moves on by time h: adds the walk's covariance Q, as seen from here, then follows the slope.
    #[inline(always)]
    fn advance(self, h: f64, looseness: f64) -> Self {
        let ([a, b, c], [p, q], [u, v]) = (self.precision, self.information, self.scaled_mean);
        let (d, q22) = (self.determinant, h * looseness);
        let (q11, q12) = (q22 * h * h * (1.0 / 3.0), q22 * h * -0.5);
        // (J⁻¹ + Q)⁻¹ = (J + det J adj Q) / det(I + JQ), and det Q = q11 q22 / 4.
        let shrink = (1.0 + a * q11 + 2.0 * b * q12 + c * q22 + d * (0.25 * q11 * q22)).recip();
        let (a, b, c) = (a + d * q22, b - d * q12, c + d * q11);
        let (p, q) = (p + q22 * u - q12 * v, q - q12 * u + q11 * v);
        Self {
            precision: [a, b - h * a, c - 2.0 * h * b + h * h * a].map(|x| x * shrink),
            information: [p, q - h * p].map(|x| x * shrink),
            determinant: d * shrink,
            scaled_mean: [u + h * v, v].map(|x| x * shrink),
        }
    }

    /// The value's mean and variance, given also the other side, whose slope has the other sign.
    #[inline(always)]
    fn predict_with(&self, other: &Self) -> (f64, f64) {
        let half = |ours: &Self, theirs: &Self| {
            let ([_, b, c], [p, q]) = (ours.precision, theirs.information);
            let determinant = ours.determinant + c * theirs.precision[0] + b * theirs.precision[1];
            [determinant, ours.scaled_mean[0] + c * p + b * q, c]
        };
        let (first, second) = (half(self, other), half(other, self));
        let scale = (first[0] + second[0]).recip();
        ((first[1] + second[1]) * scale, (first[2] + second[2]) * scale)
    }
}

#[cfg(test)]
mod tests {
    use faer::linalg::solvers::DenseSolveCore;
    use faer::{Col, Mat};
    use rand::RngExt;

    use super::*;
    use crate::random;

    /// (I + λ Q R⁻¹ Q')⁻¹, as in Green and Silverman (1994).
    fn smoother_matrix(times: &[f64], lambda: f64) -> Mat<f64> {
        let (n, h) = (times.len(), |j: usize| times[j + 1] - times[j]);
        let q = Mat::from_fn(n, n - 2, |i, j| match i.wrapping_sub(j) {
            0 => 1.0 / h(j),
            1 => -1.0 / h(j) - 1.0 / h(j + 1),
            2 => 1.0 / h(j + 1),
            _ => 0.0,
        });
        let r = Mat::from_fn(n - 2, n - 2, |i, j| match i.abs_diff(j) {
            0 => (h(j) + h(j + 1)) / 3.0,
            1 => h(i.max(j)) / 6.0,
            _ => 0.0,
        });
        let penalty = &q * r.partial_piv_lu().inverse() * q.transpose();
        (Mat::<f64>::identity(n, n) + lambda * penalty).partial_piv_lu().inverse()
    }

    #[test]
    fn fits_equal_those_of_the_smoother_matrix() {
        for seed in 0..200 {
            let mut rng = random::stream(seed, "spline", &[]);
            let n = rng.random_range(4..20);
            let times: Vec<_> = (0..n).map(|j| j as f64 + 0.9 * rng.random::<f64>()).collect();
            let mut row: Vec<f64> = (0..n).map(|_| rng.random()).collect();
            row[rng.random_range(0..n)] = f64::NAN;
            let (lambda, mut curve) = (10_f64.powi(rng.random_range(-4..4)), vec![0.0; n]);
            let fit = smooth(&times, &row, lambda, &mut curve);

            let seen: Vec<_> = (0..n).filter(|&j| !row[j].is_nan()).collect();
            let s = smoother_matrix(&seen.iter().map(|&j| times[j]).collect::<Vec<_>>(), lambda);
            let (expected, mut cv) = (&s * Col::from_fn(n - 1, |i| row[seen[i]]), 0.0);
            for (i, &j) in seen.iter().enumerate() {
                assert!((curve[j] - expected[i]).abs() < 1e-8, "seed {seed}");
                cv += ((row[j] - expected[i]) / (1.0 - s[(i, i)])).powi(2) / (n - 1) as f64;
            }
            assert!((fit.df - s.diagonal().column_vector().sum()).abs() < 1e-8, "seed {seed}");
            assert!((fit.cv_error / cv - 1.0).abs() < 1e-6, "seed {seed}");
        }
    }

    #[test]
    fn gaps_follow_the_natural_spline_and_its_straight_ends() {
        let (na, mut curve) = (f64::NAN, [0.0; 6]);
        let times = [-1.0, 0.0, 0.5, 1.0, 2.0, 4.0];
        smooth(&times, &[na, 0.0, na, 1.0, 0.0, na], 1e-20, &mut curve);
        let expected = [-1.5, 0.0, 0.6875, 1.0, 0.0, -3.0];
        assert!(curve.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-12), "{curve:?}");
    }

    #[test]
    fn a_line_survives_thousands_of_wildly_uneven_times() {
        let times: Vec<_> = (0..3000).map(|j| (f64::from(j) / 3000.0).powi(6)).collect();
        let row: Vec<_> = times.iter().map(|time| 2.0 - 3.0 * time).collect();
        for lambda in [1e-15, 1e-3, 1e9] {
            let mut curve = vec![0.0; row.len()];
            smooth(&times, &row, lambda, &mut curve);
            assert!(curve.iter().zip(&row).all(|(a, b)| (a - b).abs() < 1e-9), "{lambda}");
        }
    }
}
