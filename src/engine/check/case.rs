//! A random comparison on a device, with its expected scores.

use std::sync::Arc;

use ndarray::Array2;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::reference::{compute_pairwise_pearson, compute_pearson};
use crate::engine::kernels::{Candidate, Kernels};
use crate::engine::{Comparison, Engine, Sign};
use crate::error::ensure;
use crate::{Result, random};

pub(super) struct Case {
    pub rows: Array2<f64>,
    pub against: Option<Array2<f64>>,
    /// The true scores.
    pub expected: Array2<f64>,
    pub comparison: Arc<Comparison>,
    pub kernels: Box<dyn Kernels>,
}

impl Case {
    pub fn new(
        engine: &Engine,
        (rows, samples, others): (usize, usize, Option<usize>),
        missing_fraction: f64,
        seed: u64,
    ) -> Result<Self> {
        let mut rng = random::stream(seed, "check", &[]);
        let mut table = |rows| {
            Array2::from_shape_fn((rows, samples), |(row, sample)| {
                // Every row keeps three cells, but not the same three.
                let may_be_missing = missing_fraction > 0.0 && (row + sample) % samples >= 3;
                match may_be_missing && rng.random_bool(missing_fraction) {
                    true => f64::NAN,
                    false => 100.0 + rng.sample::<f64, _>(StandardNormal),
                }
            })
        };
        let (rows, against) = (table(rows), others.map(table));
        let mut comparison = Comparison::correlation(rows.clone())?;
        if let Some(against) = &against {
            comparison = comparison.against(against.clone())?;
        }
        let comparison = Arc::new(comparison);
        let expected = match missing_fraction > 0.0 {
            true => compute_pairwise_pearson(&rows, against.as_ref().unwrap_or(&rows)),
            false => compute_pearson(&rows, against.as_ref()),
        };
        Ok(Self { kernels: engine.backend.load(&comparison)?, rows, against, expected, comparison })
    }

    /// The largest error among a row's candidates, which must include every `required` column.
    pub fn check_candidates(
        &self,
        row: usize,
        candidates: &[Candidate],
        bound: f32,
        required: impl Fn(usize) -> bool,
    ) -> Result<f64> {
        let mut listed = vec![false; self.expected.ncols()];
        for column in candidates.iter().map(|candidate| candidate.column as usize) {
            ensure!(
                !listed[column] && !self.is_self(row, column),
                "row {row} has the duplicate or diagonal candidate {column}"
            );
            listed[column] = true;
        }
        let missing =
            (0..listed.len()).find(|&j| required(j) && !listed[j] && !self.is_self(row, j));
        ensure!(missing.is_none(), "row {row} lacks column {}", missing.unwrap_or_default());
        compare_values(
            candidates.iter().map(|candidate| {
                (candidate.score, self.expected[[row, candidate.column as usize]])
            }),
            bound,
        )
    }

    /// The true weights, with zeros on the diagonal unless `has_diagonal`.
    pub fn compute_weights(&self, sign: Sign, power: f64, has_diagonal: bool) -> Array2<f64> {
        Array2::from_shape_fn(self.expected.dim(), |(row, column)| {
            let r = self.expected[[row, column]];
            let base = match sign {
                Sign::Positive => r.max(0.0),
                Sign::Signed => (1.0 + r) / 2.0,
                Sign::Unsigned => r.abs(),
            };
            if has_diagonal || !self.is_self(row, column) { base.powf(power) } else { 0.0 }
        })
    }

    fn is_self(&self, row: usize, column: usize) -> bool {
        self.against.is_none() && row == column
    }
}

pub(super) fn compare_values(
    mut pairs: impl Iterator<Item = (f32, f64)>,
    bound: f32,
) -> Result<f64> {
    pairs.try_fold(0.0, |max_error, (actual, expected)| {
        let error = (f64::from(actual) - expected).abs();
        ensure!(error <= bound.into(), "{actual} should be {expected}, to within {bound}");
        Ok(error.max(max_error))
    })
}

/// The max_error of `errors`, or the first failure.
pub(super) fn get_max_error(errors: impl IntoIterator<Item = Result<f64>>) -> Result<f64> {
    errors.into_iter().try_fold(0.0, |max_error, error| Ok(error?.max(max_error)))
}
