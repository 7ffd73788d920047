//! The fit against planted curves and brute force, and the test against noise.

use std::f64::consts::TAU;

use ndarray::Array2;
use rand::RngExt;
use rand_distr::StandardNormal;
use statrs::distribution::{ContinuousCDF, FisherSnedecor};

use super::*;
use crate::preprocess::{self, Batch, Transform};
use crate::random;
use crate::stats::basis::{Basis, dot, where_observed};
use crate::table::{Design, Table};

fn two_days(replicates: usize) -> Vec<f64> {
    (0..24 * replicates).map(|at| (18 + at / replicates * 2) as f64).collect()
}

fn noise(rows: usize, samples: usize, gaps: f64) -> Array2<f64> {
    let mut rng = random::stream(7, "test", &[samples as u64]);
    let cell = || if rng.random_bool(gaps) { f64::NAN } else { rng.sample(StandardNormal) };
    Array2::from_shape_simple_fn((rows, samples), cell)
}

fn analyse(times: &[f64], values: Array2<f64>, steps: preprocess::Options, how: &Options) -> Fits {
    let ids = (0..values.nrows()).map(|row| row.to_string()).collect();
    let steps = preprocess::Options { transform: Transform::None, ..steps };
    let table = Table::new(ids, Design::at_times(times), values);
    fit(&preprocess::run(table, &steps, &()).unwrap(), how, &()).unwrap()
}

fn fits(times: &[f64], values: Array2<f64>, options: &Options) -> Vec<Rhythm> {
    let steps = preprocess::Options { max_missing: 1.0, ..Default::default() };
    analyse(times, values, steps, options).rows.into_iter().map(Result::unwrap).collect()
}

/// The share of a row that a regression on one period and damping explains.
fn r_squared_at(times: &[f64], row: &[f64], period: f64, damping: f64) -> f64 {
    let term = |wave: fn(f64) -> f64, rate: f64| {
        where_observed(
            times.iter().map(|t| (rate * (t - 41.0)).exp() * wave(TAU * t / period)),
            row,
        )
    };
    let terms =
        [term(|_| 1.0, 0.0), term(f64::cos, -damping / 2.0), term(f64::sin, -damping / 2.0)];
    let left = |terms: &[Vec<f64>]| {
        let mut residuals = where_observed(row.iter().copied(), row);
        terms.iter().cloned().collect::<Basis>().remove_from(&mut residuals);
        dot(&residuals, &residuals)
    };
    1.0 - left(&terms) / left(&terms[..1])
}

#[test]
fn exact_curves_are_recovered_from_uneven_replicated_times_with_gaps() {
    let times = [
        3.0, 3.0, 4.5, 8.0, 11.0, 11.0, 11.0, 14.0, 19.0, 22.5, 26.0, 29.0, 35.0, 38.0, 41.0, 47.0,
    ];
    let mut rng = random::stream(0, "test", &[]);
    let curve = |_| Curve {
        period: rng.random_range(11.0..40.0),
        peak_time: rng.random_range(0.5..10.5),
        amplitude: rng.random_range(0.1..3.0),
        damping: rng.random_range(-0.1..0.1),
        baseline: rng.random_range(-5.0..5.0),
        centre: 25.0,
    };
    let planted: Vec<Curve> = (0..200).map(curve).collect();
    let cells = planted.iter().flat_map(|curve| curve.at(&times)).collect();
    let values = Array2::from_shape_vec((200, 16), cells).unwrap() + noise(200, 16, 0.04) * 0.0;
    for (fit, planted) in fits(&times, values, &Options::default()).iter().zip(planted) {
        let errors = [
            fit.curve.period - planted.period,
            fit.curve.peak_time - planted.peak_time,
            fit.curve.damping - planted.damping,
            fit.curve.amplitude * fit.sd - planted.amplitude,
            fit.curve.baseline * fit.sd + fit.mean - planted.baseline,
        ];
        assert!(errors.iter().all(|error| error.abs() < 1e-3), "{fit:?} for {planted:?}");
        assert!(fit.q_value < 1e-10 && !fit.at_limit);
    }
}

#[test]
fn no_period_or_damping_fits_noise_better() {
    let (times, mut values) = (two_days(1), noise(100, 24, 0.05));
    // Neighbours with the same gaps share a part of the search.
    values.slice_mut(ndarray::s![50.., ..3]).fill(f64::NAN);
    for (fit, row) in fits(&times, values.clone(), &Options::default()).iter().zip(values.rows()) {
        let at = |period, damping| r_squared_at(&times, row.to_slice().unwrap(), period, damping);
        assert!((at(fit.curve.period, fit.curve.damping) - fit.r_squared).abs() < 1e-9);
        for node in 0..151 * 21 {
            let frequency = 1.0 / 48.0 + f64::from(node / 21) / 150.0 * (1.0 / 5.0 - 1.0 / 48.0);
            let damping = f64::from(node % 21 - 10) * 0.03;
            assert!(at(1.0 / frequency, damping) < fit.r_squared + 1e-6, "{fit:?}");
        }
    }
}

#[test]
fn with_period_and_damping_fixed_the_test_is_the_cosinor_f_test_far_into_the_tail() {
    let times = two_days(1);
    let wave = |(row, at): (usize, usize)| row as f64 / 20.0 * (TAU * times[at] / 24.0).sin();
    let values = noise(200, 24, 0.0) + Array2::from_shape_fn((200, 24), wave);
    let options = Options {
        periods: Periods::Between(24.0, 24.0),
        max_damping: Some(0.0),
        ..Options::default()
    };
    let fits = fits(&times, values, &options);
    for fit in &fits {
        let f = fit.r_squared / 2.0 / ((1.0 - fit.r_squared) / 21.0);
        let exact = FisherSnedecor::new(2.0, 21.0).unwrap().sf(f);
        assert!((0.85..1.15).contains(&(fit.p_value / exact)), "{} for {exact}", fit.p_value);
    }
    assert!(fits.iter().any(|fit| fit.p_value < 1e-15));
}

#[test]
fn noise_passes_at_the_stated_rate_whatever_the_steps() {
    let (plain, steps) = (Options::default(), preprocess::Options::default());
    let circadian = Options { periods: Periods::Between(20.0, 28.0), ..plain.clone() };
    let cases = [
        (1, 0.15, steps.clone(), plain.clone()),
        (1, 0.05, preprocess::Options { impute: true, ..steps.clone() }, circadian.clone()),
        (1, 0.0, steps.clone(), Options { smooth: true, detrend: true, ..plain }),
        (2, 0.0, steps.clone(), Options { replicate_weights: true, ..circadian.clone() }),
        (2, 0.0, preprocess::Options { batch: Batch::Circadian, ..steps }, circadian),
    ];
    for (replicates, gaps, steps, options) in cases {
        let times = two_days(replicates);
        let mut values = noise(8000, times.len(), gaps);
        if steps.batch != Batch::None {
            values += &noise(8000, 2, 0.0)
                .dot(&noise(8002, times.len(), 0.0).slice(ndarray::s![8000.., ..]));
        }
        let fits = analyse(&times, values, steps.clone(), &options);
        let p_values: Vec<f64> = fits.rows.iter().flatten().map(|fit| fit.p_value).collect();
        // Each range is over three standard errors wide on either side.
        for (level, range) in [(0.5, 0.47..0.53), (0.05, 0.039..0.061), (0.005, 0.002..0.008)] {
            let rate =
                p_values.iter().filter(|&&p| p < level).count() as f64 / p_values.len() as f64;
            assert!(range.contains(&rate), "{rate} at {level} with {steps:?} and {options:?}");
        }
    }
}

#[test]
fn long_rows_with_gaps_share_nulls_and_keep_their_exact_p_values() {
    let times = Vec::from_iter((0..160).map(f64::from));
    let mut values = noise(300, times.len(), 0.15);
    for ((row, at), value) in values.indexed_iter_mut() {
        *value += row as f64 / 200.0 * (times[at] * std::f64::consts::TAU / 24.0).cos();
    }
    let periods = Periods::Between(24.0, 24.0);
    let options = Options { periods, max_damping: Some(0.0), ..Options::default() };
    for fit in fits(&times, values, &options) {
        let left = fit.observations as f64 - 3.0;
        let exact = (1.0 - fit.r_squared).powf(left / 2.0);
        // The tail's share of each null is known to 5%.
        assert!((0.85..1.15).contains(&(fit.p_value / exact)), "{} for {exact}", fit.p_value);
    }
}

#[test]
fn rows_that_cannot_be_fitted_say_why_and_a_drift_is_a_trend() {
    let times = two_days(1);
    let cell = |(row, at): (usize, usize)| match row {
        0 => 0.1,
        1 if at > 4 => f64::NAN,
        _ => times[at],
    };
    let steps = preprocess::Options { max_missing: 1.0, ..Default::default() };
    let fits = analyse(&times, Array2::from_shape_fn((3, 24), cell), steps, &Options::default());
    assert_eq!(fits.rows[..2], [Err(SetAside::Constant), Err(SetAside::TooFewPoints)]);
    let drift = fits.rows[2].as_ref().unwrap();
    assert!(drift.kind == Kind::Trend && drift.at_limit);
}
