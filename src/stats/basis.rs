//! Least squares on a few short vectors, by Gram-Schmidt, and the principal axes of many.

use faer::linalg::matmul::triangular::{BlockStructure, matmul};
use faer::{Accum, Mat, MatRef, Par, Side};
use ndarray::aview1;

use crate::Result;
use crate::error::invalid;

/// A vector that keeps less than this share of its squared length adds nothing to a basis.
pub const DEPENDENT: f64 = 1e-14;

/// Orthonormal vectors that span the terms of a linear model.
#[derive(Clone, Debug, Default)]
pub struct Basis {
    vectors: Vec<Vec<f64>>,
}

impl Basis {
    /// Adds a term, unless the basis spans it already.
    pub fn push(&mut self, mut term: Vec<f64>) {
        let before = dot(&term, &term);
        self.remove_from(&mut term);
        let after = dot(&term, &term);
        if after > DEPENDENT * before {
            let scale = after.sqrt().recip();
            term.iter_mut().for_each(|value| *value *= scale);
            self.vectors.push(term);
        }
    }

    /// Replaces `values` with their residuals from the model.
    pub fn remove_from(&self, values: &mut [f64]) {
        for vector in &self.vectors {
            subtract(values, dot(values, vector), vector);
        }
    }

    /// The orthonormal vectors.
    pub fn vectors(&self) -> &[Vec<f64>] {
        &self.vectors
    }
}

impl FromIterator<Vec<f64>> for Basis {
    fn from_iter<I: IntoIterator<Item = Vec<f64>>>(terms: I) -> Self {
        let mut basis = Self::default();
        terms.into_iter().for_each(|term| basis.push(term));
        basis
    }
}

/// The inner product.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    aview1(a).dot(&aview1(b))
}

/// The inner products of all pairs of columns, on and below the diagonal.
pub fn lower_gram(matrix: MatRef<f64>) -> Mat<f64> {
    let mut gram = Mat::zeros(matrix.ncols(), matrix.ncols());
    let (lower, full) = (BlockStructure::TriangularLower, BlockStructure::Rectangular);
    matmul(&mut gram, lower, Accum::Replace, matrix.transpose(), full, matrix, full, 1.0, Par::Seq);
    gram
}

/// The squared singular values, largest first, and a column for each right singular vector.
///
/// # Errors
/// If the values are not finite.
pub fn principal_axes(rows: MatRef<f64>) -> Result<(Vec<f64>, Mat<f64>)> {
    let eigen = falling_eigenpairs(lower_gram(rows).as_ref());
    eigen.ok_or_else(|| invalid!("the principal components cannot be found"))
}

/// The eigenvalues and eigenvectors of a symmetric matrix, from its lower triangle, largest first.
pub(crate) fn falling_eigenpairs(matrix: MatRef<f64>) -> Option<(Vec<f64>, Mat<f64>)> {
    let eigen = matrix.self_adjoint_eigen(Side::Lower).ok()?;
    let values = eigen.S().column_vector().iter().rev().copied().collect();
    Some((values, eigen.U().reverse_cols().to_owned()))
}

/// Takes `factor` times `other` from `values`.
pub fn subtract(values: &mut [f64], factor: f64, other: &[f64]) {
    values.iter_mut().zip(other).for_each(|(value, other)| *value -= factor * other);
}

/// `term` with zeros where `row` is missing, so that a regression ignores those cells.
pub fn where_observed(term: impl IntoIterator<Item = f64>, row: &[f64]) -> Vec<f64> {
    term.into_iter().zip(row).map(|(term, cell)| if cell.is_nan() { 0.0 } else { term }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn residuals_are_those_of_the_least_squares_line() {
        let terms = [vec![1.0; 3], vec![0.0, 1.0, 2.0], vec![5.0, 7.0, 9.0], vec![0.0; 3]];
        let basis: Basis = terms.into_iter().collect();
        assert_eq!(basis.vectors().len(), 2);
        let mut values = [0.0, 4.0, 2.0];
        basis.remove_from(&mut values);
        assert!(values.iter().zip([-1.0, 2.0, -1.0]).all(|(a, b)| (a - b).abs() < 1e-12));
    }
}
