//! The one profile that best sums up a module: its first principal component.

use faer::{Mat, Side};
use ndarray::{Array1, Array2, aview1};
use rand::RngExt;

use crate::distance::z_score;
use crate::preprocess::fill_gaps;
use crate::random;
use crate::stats::basis::{Basis, dot};

/// Of the eigenvector's residual, relative to its eigenvalue.
const TOLERANCE: f64 = 1e-10;

/// A module's first principal component.
#[derive(Clone, Debug, PartialEq)]
pub struct Eigengene {
    /// One for each sample: centred, of unit length, and rising with the mean of the rows.
    pub values: Vec<f64>,
    /// The share of the z-scored rows' variance that it explains.
    pub explained: f64,
}

impl Eigengene {
    /// Of rows that vary, and may have gaps.
    pub(super) fn of(mut rows: Array2<f64>) -> Self {
        fill_gaps(&mut rows);
        z_score(&mut rows);
        let (variance, mut axis) = first_axis(&rows);
        if rows.dot(&axis).sum() < 0.0 {
            axis *= -1.0;
        }
        Self { values: axis.to_vec(), explained: variance / rows.pow2().sum() }
    }
}

/// The top eigenvalue and eigenvector of X'X, by Lanczos iteration, which never forms it. All the
/// principal axes of a module would take time cubic in its size.
fn first_axis(rows: &Array2<f64>) -> (f64, Array1<f64>) {
    // The mean row would be a poor start, since it vanishes if half the rows are upside down.
    let mut rng = random::stream(0, "eigengene", &[]);
    let mut next: Vec<f64> = (0..rows.ncols()).map(|_| rng.random_range(-1.0..1.0)).collect();
    let (mut basis, mut diagonal, mut beside) = (Basis::default(), Vec::new(), Vec::new());
    loop {
        basis.push(next);
        let last = &basis.vectors()[diagonal.len()];
        let mut product = Array1::zeros(last.len());
        rows.rows().into_iter().for_each(|row| product.scaled_add(row.dot(&aview1(last)), &row));
        next = product.to_vec();
        diagonal.push(dot(&next, last));
        basis.remove_from(&mut next);
        beside.push(dot(&next, &next).sqrt());

        let top = diagonal.len() - 1;
        let cell = |i: usize, j: usize| match i.abs_diff(j) {
            0 => diagonal[i],
            1 => beside[i.min(j)],
            _ => 0.0,
        };
        let eigen = Mat::from_fn(top + 1, top + 1, cell).self_adjoint_eigen(Side::Lower);
        let eigen = eigen.expect("a finite tridiagonal matrix has eigenvectors");
        let (value, weights) = (eigen.S()[top], eigen.U().col(top));
        if beside[top] * weights[top].abs() <= TOLERANCE * value || top + 1 == next.len() {
            let add = |sum: Array1<f64>, (vector, &weight)| sum + &aview1(vector) * weight;
            let vectors = basis.vectors().iter().map(Vec::as_slice);
            return (value, vectors.zip(weights.iter()).fold(Array1::zeros(next.len()), add));
        }
    }
}
