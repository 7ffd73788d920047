use clap::ValueEnum;
use ndarray::Array2;
use rand::RngExt;

use super::*;
use crate::random;

/// The distance from the first row to the second.
fn between(metric: Named, rows: &Array2<f64>) -> f64 {
    Metric::Named(metric).comparison(rows.clone(), None).unwrap().score(0, 1)
}

fn z_scores(mut rows: Array2<f64>) -> Array2<f64> {
    z_score(&mut rows);
    rows
}

fn walks(length: usize, seed: u64) -> Array2<f64> {
    let mut rng = random::stream(seed, "walks", &[]);
    let mut rows = Array2::from_shape_simple_fn((2, length), || rng.random_range(-1.0..1.0));
    rows.accumulate_axis_inplace(ndarray::Axis(1), |before, value| *value += before);
    z_scores(rows)
}

/// The expected values are from R's `acf`, `ccf`, `fft`, `spec.pgram` and `optimize`.
#[test]
fn distances_match_their_definitions_in_r() {
    let series =
        [|t: f64| (t * t * 0.3).sin() + t / 9.0, |t: f64| (t * 0.7).cos() + (t * t).sin() / 2.0];
    let rows = z_scores(Array2::from_shape_fn((2, 22), |(row, time)| series[row](time as f64)));
    for (metric, expected) in [
        (Named::Manhattan, 25.748175),
        (Named::Euclidean, 6.476198),
        (Named::Minkowski, 4.222386),
        (Named::Infnorm, 2.340794),
        (Named::Cor, 1.413222),
        (Named::Sts, 6.305719),
        (Named::Cort, 5.988718),
        (Named::Fourier, 21.481456),
        (Named::Dissim, 21.475453),
        (Named::Acf, 1.813699),
        (Named::Pacf, 1.215783),
        (Named::Ccor, 1.908993),
        (Named::Per, 0.591863),
        (Named::IntPer, 3.205611),
        (Named::SpecGlk, 11.379024),
    ] {
        let found = between(metric, &rows);
        assert!((found - expected).abs() < 1e-5, "{metric:?}: {found}, not {expected}");
    }
}

#[test]
fn alignments_match_the_plain_recursions() {
    for seed in 0..40 {
        // Quarters add up exactly, and tie often.
        let (n, rows) =
            (3 + seed as usize, walks(3 + seed as usize, seed).mapv(|z| (4.0 * z).round() / 4.0));
        let mut paths = Array2::from_elem((n + 1, n + 1), (f64::INFINITY, 0.0));
        let mut widths = Array2::from_elem((n + 1, n + 1), f64::INFINITY);
        widths[[0, 0]] = 0.0;
        for (i, j) in ndarray::indices((n, n)) {
            let d = (rows[[0, i]] - rows[[1, j]]).abs();
            let step = |from, weight: f64| {
                let (cost, diagonals): (f64, f64) = paths[from];
                (cost + weight * d, diagonals + weight - 1.0)
            };
            let steps = [step([i, j], 2.0), step([i + 1, j], 1.0), step([i, j + 1], 1.0)];
            let best = steps
                .into_iter()
                .min_by(|a, b| a.0.total_cmp(&b.0).then(b.1.total_cmp(&a.1)))
                .unwrap();
            paths[[i + 1, j + 1]] = if i + j == 0 { (d, 0.0) } else { best };
            let before = widths[[i, j]].min(widths[[i + 1, j]]).min(widths[[i, j + 1]]);
            widths[[i + 1, j + 1]] = before.max(d.hypot(0.1 * (i as f64 - j as f64)));
        }
        let out_of_step = 3.0 * (1.0 - paths[[n, n]].1 / (n - 1) as f64);
        for rounded in
            [rows.clone(), &rows * 0.7 + 0.1, rows.select(ndarray::Axis(0), &[1, 0]) / 3.0]
        {
            assert!((between(Named::Tam, &rounded) - out_of_step).abs() < 1e-12, "seed {seed}");
        }
        assert!((between(Named::Frechet, &rows) - widths[[n, n]]).abs() < 1e-12, "seed {seed}");
    }
}

#[test]
fn a_copy_is_nearer_than_another_series_at_any_length() {
    for (&metric, length) in
        Named::value_variants().iter().flat_map(|m| [9, 16, 63].map(|n| (m, n)))
    {
        let rows = walks(length, 0);
        let (same, other) =
            (between(metric, &rows.select(ndarray::Axis(0), &[0, 0])), between(metric, &rows));
        let floor = if matches!(metric, Named::Ncd | Named::Cdm) { 0.7 } else { 1e-7 };
        assert!(same.abs() < floor && same < other, "{metric:?} at {length}: {same}, {other}");
    }
}

#[test]
fn a_straight_line_has_no_shape_of_spectrum() {
    let mut rows = walks(12, 0);
    rows.row_mut(0).assign(&ndarray::Array1::linspace(0.0, 1.1, 12));
    let rows = z_scores(rows);
    assert!(between(Named::IntPer, &rows).is_nan() && between(Named::SpecGlk, &rows).is_nan());
    assert!(between(Named::Per, &rows) > 0.0);
}
