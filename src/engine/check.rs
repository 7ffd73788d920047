//! Runs every kernel against a plain f64 reference that shares no arithmetic with it.
//!
//! The checks call the kernels directly, so that rescoring and the CPU fallback cannot hide a fault.

mod case;
mod distances;
pub(super) mod reference;
mod selection;
mod weights;

use std::sync::Arc;

use ndarray::Array2;

use self::case::{Case, compare_values, get_max_error};
use self::reference::compute_pearson;
use self::selection::{check_nearest, check_threshold};
use self::weights::{
    check_connectivity, check_multiply, check_overlap, check_resident_vectors, check_weights,
};
use super::kernels::{Kernels, ProductUnit};
use super::{Engine, Noise};
use crate::Result;

/// Rows, samples, and the rows of a second table if there is one. None fills its tiles evenly.
const SHAPES: [(usize, usize, Option<usize>); 4] =
    [(643, 24, None), (67, 5, None), (131, 481, None), (130, 9, Some(1100))];

/// A kernel's check: its largest error on one case, or the reason that it failed.
type Check = fn(&Case) -> Result<f64>;

const CHECKS: [(&str, Check); 8] = [
    ("scores", check_scores),
    ("nearest", check_nearest),
    ("threshold", check_threshold),
    ("noise", check_noise),
    ("weights", check_weights),
    ("connectivity", check_connectivity),
    ("multiply", check_multiply),
    ("overlap", check_overlap),
];

/// Each kernel's name, and its largest error or the reason that it failed.
pub(crate) fn check_kernels(
    engine: &Engine,
    seed: u64,
) -> Result<Vec<(&'static str, Result<f64>)>> {
    let create_cases = |engine: &Engine| -> Result<Vec<Case>> {
        SHAPES.iter().map(|&shape| Case::new(engine, shape, 0.0, seed)).collect()
    };
    let cases = create_cases(engine)?;
    let mut outcomes =
        Vec::from_iter(CHECKS.map(|(name, check)| (name, get_max_error(cases.iter().map(check)))));
    outcomes.extend([
        ("missing cells", check_missing_values(engine, seed)),
        ("norms", distances::check_norms(engine, seed)),
        ("dtw", distances::check_dtw(engine, seed)),
    ]);
    if !engine.is_cpu() {
        let self_comparisons = cases.iter().filter(|case| case.against.is_none());
        outcomes.push((
            "resident vectors",
            get_max_error(self_comparisons.map(check_resident_vectors)),
        ));
    }
    if let Some(engine) = engine.restrict_to_unit(ProductUnit::Tensor) {
        let cases = create_cases(&engine)?;
        let checks: [Check; 3] = [check_nearest, check_threshold, check_overlap];
        let errors = checks.into_iter().flat_map(|check| cases.iter().map(check));
        outcomes.push(("tensor cores", get_max_error(errors)));
    }
    Ok(outcomes)
}

/// Every kernel but the noise, on tables with many cells missing.
fn check_missing_values(engine: &Engine, seed: u64) -> Result<f64> {
    [(300, 12, None), (70, 61, Some(600))].into_iter().try_fold(0.0, |max_error, shape| {
        let case = Case::new(engine, shape, 0.4, seed)?;
        let mut checks = CHECKS.iter().filter(|(name, _)| *name != "noise");
        checks.try_fold(max_error, |max_error, (_, check)| Ok(check(&case)?.max(max_error)))
    })
}

/// The same for series long enough to show a driver that truncates loops.
pub(crate) fn check_long_series(engine: &Engine, seed: u64) -> (&'static str, Result<f64>) {
    let correlation =
        Case::new(engine, (3, 65_001, None), 0.0, seed).and_then(|case| check_noise(&case));
    (
        "long series",
        correlation.and_then(|error| Ok(distances::check_long_dtw(engine, seed)?.max(error))),
    )
}

fn compare_scores(kernels: &dyn Kernels, expected: &Array2<f64>) -> Result<f64> {
    let actual = kernels.compute_scores(0..expected.nrows(), None, false)?;
    // The worst case grows with the series, but a correct kernel stays far below it.
    compare_values(
        actual.into_iter().zip(expected.iter().copied()),
        kernels.get_error_bound().min(1e-4),
    )
}

fn check_scores(case: &Case) -> Result<f64> {
    compare_scores(case.kernels.as_ref(), &case.expected)
}

fn check_noise(case: &Case) -> Result<f64> {
    let noise = Noise::new(0, 0.7, 3);
    let mut rows = case.rows.clone();
    for (index, mut row) in (0..).zip(rows.rows_mut()) {
        row.iter_mut()
            .zip(noise.generate_normals(index))
            .for_each(|(value, z)| *value += noise.sigma() * z);
    }
    let (noisy, magnification) = case.comparison.add_noise(&noise);
    let kernels = case.kernels.add_noise(&noise, &Arc::new(noisy), magnification)?;
    compare_scores(kernels.as_ref(), &compute_pearson(&rows, case.against.as_ref()))
}
