//! Cubic smoothing splines on uneven times, and the choice of their smoothness.

mod brent;
mod smoother;

use std::str::FromStr;

use foldhash::{HashMap, HashMapExt};
use ndarray::Array2;
use rayon::prelude::*;
use serde::Serialize;

use self::smoother::{Fit, smooth};
use super::rows;
use crate::error::{ensure, invalid};
use crate::stats::summary::{median, observed};
use crate::{Error, Result};

/// With fewer observations, every smoothness has the same cross-validation error.
const FEWEST_TO_VALIDATE: usize = 4;
/// A z-scored row has a shape to speak of if its cross-validation error is below this.
const PREDICTABLE: f64 = 0.5;
/// The fewest such rows that can speak for the table.
const FEWEST_PREDICTABLE: usize = 20;

/// How to choose a spline's degrees of freedom: 2 is a line, and one for each time interpolates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Df {
    /// The median of the cross-validated choices of the rows that have a clear shape.
    #[default]
    Auto,
    /// The median of all rows' cross-validated choices.
    CvGlobal,
    /// Each row's own choice.
    Cv,
    /// This many, or as many as a row has observations.
    #[serde(untagged)]
    Fixed(f64),
}

impl FromStr for Df {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.parse()) {
            ("auto", _) => Ok(Self::Auto),
            ("cv-global", _) => Ok(Self::CvGlobal),
            ("cv", _) => Ok(Self::Cv),
            (_, Ok(df @ 2.0..f64::INFINITY)) => Ok(Self::Fixed(df)),
            _ => Err(invalid!("expected auto, cv-global, cv or a number of at least 2")),
        }
    }
}

/// A smoothness for each row of a table.
#[derive(Clone, Debug)]
pub(super) struct Spline {
    /// From 0 to 1.
    times: Vec<f64>,
    /// The degrees of freedom of all rows, unless each chooses its own.
    pub df: Option<f64>,
    /// The λ that gives `df`, for each pattern of gaps in the table.
    lambdas: HashMap<Vec<bool>, f64>,
}

impl Spline {
    /// Settles the smoothness for z-scored rows, each with at least three observations.
    pub fn choose(values: &Array2<f64>, times: &[f64], df: Df) -> Result<Self> {
        let n = times.len();
        ensure!(n >= 4, "a spline needs at least 4 time points, not {n}; pass --denoise none");
        let times = times.iter().map(|time| (time - times[0]) / (times[n - 1] - times[0]));
        let mut spline = Self { times: times.collect(), df: None, lambdas: HashMap::new() };
        let df = match df {
            Df::Cv => return Ok(spline),
            Df::Fixed(df) => df.min(n as f64),
            Df::Auto | Df::CvGlobal => spline.typical_df(values, df == Df::Auto),
        };
        let mut examples = HashMap::new();
        for row in values.as_slice().expect(super::ROW_MAJOR).chunks(n) {
            examples.entry(gaps(row)).or_insert(row);
        }
        let solve = |(gaps, row)| (gaps, spline.lambda_for(row, df));
        spline.lambdas = examples.into_par_iter().map(solve).collect();
        Ok(Self { df: Some(df), ..spline })
    }

    /// Writes the curve of a row whose gaps lie as in some row of the table, and returns its df.
    pub fn apply(&self, row: &[f64], curve: &mut [f64]) -> f64 {
        match self.df {
            Some(_) => smooth(&self.times, row, self.lambdas[&gaps(row)], curve).df,
            None => self.cross_validate(row, curve).df,
        }
    }

    fn typical_df(&self, values: &Array2<f64>, of_clear_rows: bool) -> f64 {
        let long_enough = rows(values).filter(|row| observed(*row).count() >= FEWEST_TO_VALIDATE);
        let scratch = || vec![0.0; self.times.len()];
        let fits: Vec<Fit> =
            long_enough.map_init(scratch, |curve, row| self.cross_validate(row, curve)).collect();
        let clear: Vec<Fit> = fits.iter().copied().filter(|f| f.cv_error < PREDICTABLE).collect();
        let voters = if of_clear_rows && clear.len() >= FEWEST_PREDICTABLE { clear } else { fits };
        median(voters.iter().map(|fit| fit.df)).max(2.0)
    }

    /// The error often has several minima. Searching the range that R's `smooth.spline` searches,
    /// in the same way, finds the same one.
    fn cross_validate(&self, row: &[f64], curve: &mut [f64]) -> Fit {
        let seen = self.times.iter().zip(row).filter(|(_, value)| !value.is_nan());
        let knots: Vec<f64> = seen.map(|(&time, _)| time).collect();
        if knots.len() < FEWEST_TO_VALIDATE {
            return smooth(&self.times, row, self.lambda_for(row, 2.0), curve);
        }
        let unit = lambda_unit(&knots);
        let mut fit =
            |spar: f64| smooth(&self.times, row, unit * (24.0 * spar - 8.0).exp2(), curve);
        let spar = brent::minimise(|spar| fit(spar).cv_error, [-1.5, 1.5], 1e-4);
        fit(spar)
    }

    /// The log odds of df, between 2 and n, fall nearly in a line with ln λ, so secants find it
    /// in a few steps.
    fn lambda_for(&self, row: &[f64], df: f64) -> f64 {
        const MARGIN: f64 = 1e-8;
        let n = observed(row).count() as f64;
        let df = df.clamp(2.0 + MARGIN, n - MARGIN);
        let mut curve = vec![0.0; row.len()];
        let mut excess = |log_lambda: f64| {
            let fit = smooth(&self.times, row, log_lambda.exp(), &mut curve);
            ((fit.df - 2.0).max(f64::EPSILON) / fit.residual_df * (n - df) / (df - 2.0)).ln()
        };
        // Many even times give df = (n / 64 λ)^¼.
        let (mut x, mut slope) = ((n / 64.0 / df.powi(4)).ln(), -0.5);
        let (mut y, mut low, mut high) = (excess(x), -150.0, 50.0);
        while y.abs() > 1e-7 && high - low > 1e-6 {
            *(if y > 0.0 { &mut low } else { &mut high }) = x;
            let secant = x - y / slope;
            let next = if low < secant && secant < high { secant } else { low.midpoint(high) };
            let there = excess(next);
            (slope, x, y) = ((there - y) / (next - x), next, there);
        }
        x.exp()
    }
}

fn gaps(row: &[f64]) -> Vec<bool> {
    row.iter().map(|value| value.is_nan()).collect()
}

/// The λ at which fit and penalty weigh alike: Σ B(t)² over Σ ∫ B''², for the cubic B-splines on
/// these knots other than the first two and last three.
fn lambda_unit(knots: &[f64]) -> f64 {
    let (mut fit, mut penalty) = (0.0, 0.0);
    for second in 0..knots.len() - 3 {
        let [a, b, c, d, e] = [0, 1, 2, 3, 4].map(|j| knots[(second + j).saturating_sub(1)]);
        let (rise, fall) = (1.0 / ((d - a) * (c - a)), 1.0 / ((e - b) * (e - c)));
        let peak = ((c - a) * (d - c) / (d - a) + (e - c) * (c - b) / (e - b)) / (d - b);
        let values = [(b - a).powi(2) * rise, peak, (e - d).powi(2) * fall];
        fit += values.iter().map(|value| value * value).sum::<f64>();
        let bend = -(1.0 / (d - a) + 1.0 / (e - b)) / (d - b);
        let ends = [(a, 0.0), (b, 6.0 * rise), (c, 6.0 * bend), (d, 6.0 * fall), (e, 0.0)];
        for &[(from, u), (to, v)] in ends.array_windows() {
            penalty += (to - from) * (u * u + u * v + v * v) / 3.0;
        }
    }
    fit / penalty
}

#[cfg(test)]
mod tests {
    use ndarray::array;
    use rand::RngExt;

    use super::*;
    use crate::random;
    use crate::stats::summary::standardise;

    #[test]
    fn rows_get_the_df_asked_for_or_all_they_can() {
        for seed in 0..100 {
            let mut rng = random::stream(seed, "df", &[]);
            let (n, growth) = (rng.random_range(4..40), rng.random_range(1.001..1.8_f64));
            let times: Vec<f64> = (0..n).map(|j| growth.powi(j)).collect();
            let mut values = Array2::from_shape_simple_fn((1, times.len()), || rng.random());
            values[[0, rng.random_range(0..times.len())]] = f64::NAN;
            for df in [2.0, rng.random_range(2.0..f64::from(n)), 99.0] {
                let spline = Spline::choose(&values, &times, Df::Fixed(df)).unwrap();
                let found = spline.apply(values.as_slice().unwrap(), &mut times.clone());
                assert!((found - df.min(f64::from(n - 1))).abs() < 1e-5, "seed {seed}: {found}");
            }
        }
    }

    /// The numbers are from R 4.2's `smooth.spline(times, y, cv = TRUE)`, which rounds 1/3.
    #[test]
    fn cross_validation_agrees_with_r() {
        let times = [0.0, 1.0, 2.0, 4.0, 7.0, 8.0, 12.0, 20.0];
        let values = array![[0.1, 0.9, 1.2, 2.3, f64::NAN, 1.9, 1.6, -0.2]];
        let mut curve = [0.0; 8];
        let spline = Spline::choose(&values, &times, Df::Cv).unwrap();
        let df = spline.apply(values.as_slice().unwrap(), &mut curve);
        assert!((df - 4.3268).abs() < 0.005, "{df}");
        let expected = [0.2899, 0.8051, 1.2792, 1.9782, 2.1427, 2.0609, 1.5745, -0.1879];
        assert!(curve.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-3), "{curve:?}");
    }

    #[test]
    fn noisy_rows_do_not_flatten_a_minority_of_rhythms() {
        let mut rng = random::stream(0, "rhythms", &[]);
        let times: Vec<f64> = (0..24).map(f64::from).collect();
        let wave = |row, time: usize| f64::from(row % 10 == 0) * ((time + row) as f64 / 2.0).sin();
        let mut values =
            Array2::from_shape_fn((500, 24), |(i, j)| wave(i, j) + rng.random::<f64>());
        super::super::rows_mut(&mut values).for_each(|row| assert!(standardise(row).is_some()));
        let df = |rule| Spline::choose(&values, &times, rule).unwrap().df.unwrap();
        assert!(df(Df::CvGlobal) < 3.5 && df(Df::Auto) > 7.0);
    }
}
