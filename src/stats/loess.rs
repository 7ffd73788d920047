//! LOESS (Cleveland and Devlin 1988): local parabolas with tricube weights, fitted at every time.

use rayon::prelude::*;

use crate::Result;
use crate::error::ensure;

/// The fewest points in a window that cross-validation tries.
const FEWEST_POINTS: usize = 6;
/// The narrowest span that it tries.
const LEAST_SPAN: f64 = 0.05;
/// For longer series it tries windows 8% apart, rather than all: that would take T³ steps.
const EXHAUSTIVE_UP_TO: usize = 500;
/// A power of time that keeps less than this share of its squared length adds nothing to a fit.
const DEPENDENT: f64 = 1e-10;

/// A smoothed series.
#[derive(Clone, Debug, PartialEq)]
pub struct Loess {
    /// The fit at each time.
    pub fitted: Vec<f64>,
    /// The share of the points in each window.
    pub span: f64,
    /// The trace of the hat matrix.
    pub degrees_of_freedom: f64,
    /// Generalised cross-validation: T RSS / (T - degrees of freedom)².
    pub gcv: f64,
}

impl Loess {
    /// Smooths `values` at `times`, which rise strictly. As in R, a span over 1 widens the window
    /// by its square root.
    ///
    /// # Errors
    /// If the span holds fewer than four points.
    pub fn fit(times: &[f64], values: &[f64], span: f64) -> Result<Self> {
        let n = times.len();
        let points = ((span * n as f64 + 1e-5) as usize).min(n);
        ensure!(
            points >= 4 && span.is_finite(),
            "a span of {span} holds {points} of the {n} time points, and a local parabola needs 4; \
             raise --span"
        );
        Ok(Self::over(times, values, points, span))
    }

    /// Smooths with the span of least GCV, or the widest of equals. `None` below six points.
    pub fn cross_validated(times: &[f64], values: &[f64]) -> Option<Self> {
        let n = times.len();
        let first = FEWEST_POINTS.max((LEAST_SPAN * n as f64) as usize);
        let step = |points: usize| if n <= EXHAUSTIVE_UP_TO { 1 } else { points / 12 };
        let next = |&points: &usize| (points < n).then(|| n.min(points + step(points)));
        let windows: Vec<_> = std::iter::successors((first <= n).then_some(first), next).collect();
        let fit = |points| Self::over(times, values, points, points as f64 / n as f64);
        let fits = windows.into_par_iter().map(fit);
        fits.min_by(|a, b| a.gcv.total_cmp(&b.gcv).then(b.span.total_cmp(&a.span)))
    }

    fn over(times: &[f64], values: &[f64], points: usize, span: f64) -> Self {
        let (mut fitted, mut trace, mut squares, mut first) = (Vec::new(), 0.0, 0.0, 0);
        for (&time, value) in times.iter().zip(values) {
            while times.get(first + points).is_some_and(|next| next - time < time - times[first]) {
                first += 1;
            }
            let (times, values) = (&times[first..][..points], &values[first..][..points]);
            let reach = f64::max(time - times[0], times[points - 1] - time) * span.max(1.0).sqrt();
            let (fit, leverage) = parabola(times.iter().map(|t| (t - time) / reach), values);
            fitted.push(fit);
            (trace, squares) = (trace + leverage, squares + (value - fit).powi(2));
        }
        let n = times.len() as f64;
        let gcv = if n - trace > 1e-6 { n * squares / (n - trace).powi(2) } else { f64::INFINITY };
        Self { fitted, span, degrees_of_freedom: trace, gcv }
    }
}

/// The weighted parabola through `values` at `offsets` in [-1, 1]: its value at 0, and the leverage
/// of a point there. It is a sum over the orthogonal polynomials 1, u - a and u² - b - c (u - a).
fn parabola(offsets: impl Iterator<Item = f64>, values: &[f64]) -> (f64, f64) {
    let [mut m0, mut m1, mut m2, mut m3, mut m4, mut y0, mut y1, mut y2] = [0.0; 8];
    for (u, y) in offsets.zip(values) {
        let w0 = (1.0 - u.abs().powi(3)).powi(3);
        let (w1, w2) = (w0 * u, w0 * u * u);
        (m0, m1, m2, m3, m4) = (m0 + w0, m1 + w1, m2 + w2, m3 + w2 * u, m4 + w2 * u * u);
        (y0, y1, y2) = (y0 + w0 * y, y1 + w1 * y, y2 + w2 * y);
    }
    let (a, b) = (m1 / m0, m2 / m0);
    let (line, slope) = (m2 - a * m1, y1 - a * y0);
    let c = (m3 - a * m2) / line;
    // Each polynomial's value at 0, squared length, product with the values, and raw length.
    let terms = [
        (1.0, m0, y0, m0),
        (-a, line, slope, m2),
        (c * a - b, m4 - b * m2 - c * c * line, y2 - b * y0 - c * slope, m4),
    ];
    let sound = terms.into_iter().take_while(|(_, length, _, raw)| *length > DEPENDENT * raw);
    sound.fold((0.0, 0.0), |(fit, leverage), (at, length, product, _)| {
        (fit + at * product / length, leverage + at * at / length)
    })
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random;

    /// The expected values are from R's `loess(values ~ times, span, surface = "direct")`.
    #[test]
    fn fits_match_r() {
        let times = [0.0, 1.0, 2.0, 4.0, 7.0, 8.0, 10.0, 15.0];
        let values = [0.1, 0.9, 1.3, 0.2, 2.0, -0.8, -1.1, 0.6];
        for (span, trace, expected) in [
            (
                0.75,
                5.05438,
                [0.34845, 0.68986, 0.78915, 0.34618, 0.79652, 0.34451, -0.56454, 0.53659],
            ),
            (
                1.5,
                3.30069,
                [0.62847, 0.68556, 0.71601, 0.68085, 0.26973, 0.03095, -0.08671, 0.33676],
            ),
        ] {
            let found = Loess::fit(&times, &values, span).unwrap();
            assert!(found.fitted.iter().zip(expected).all(|(a, b): (_, f64)| (a - b).abs() < 1e-5));
            assert!((found.degrees_of_freedom - trace).abs() < 1e-5);
        }
        assert!(Loess::fit(&times, &values, 0.4).is_err());
        assert_eq!(Loess::cross_validated(&times[..5], &values[..5]), None);
    }

    #[test]
    fn cross_validation_recovers_a_curve_from_noise() {
        for n in [120, 700] {
            let mut rng = random::stream(0, "noise", &[n]);
            let times: Vec<f64> = (0..n).map(|at| 12.0 * at as f64 / n as f64).collect();
            let values: Vec<_> =
                times.iter().map(|t| t.sin() + rng.random_range(-0.5..0.5)).collect();
            let found = Loess::cross_validated(&times, &values).unwrap();
            let errors = times.iter().zip(&found.fitted).map(|(t, fit)| (t.sin() - fit).powi(2));
            // The noise has a variance of 1/12.
            assert!(errors.sum::<f64>() / (n as f64) < 0.02, "span {}", found.span);
        }
    }
}
