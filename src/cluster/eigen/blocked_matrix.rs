//! Matrices of many rows and few columns, processed by all threads.

use std::ops::Index;

use faer::{Mat, MatRef};
use rayon::prelude::*;

/// Rows per block. It is fixed, so that sums round alike on any number of threads.
const BLOCK_ROWS: usize = 512;

/// A matrix of at least one row, stored as blocks of rows that fit the cache.
pub(in crate::cluster) struct BlockedMatrix(Vec<Mat<f64>>);

impl BlockedMatrix {
    pub fn from_fn(rows: usize, columns: usize, cell: impl Fn(usize, usize) -> f64 + Sync) -> Self {
        let block =
            |first| Mat::from_fn(BLOCK_ROWS.min(rows - first), columns, |i, j| cell(first + i, j));
        Self((0..rows).into_par_iter().step_by(BLOCK_ROWS).map(block).collect())
    }

    pub fn nrows(&self) -> usize {
        self.0.iter().map(Mat::nrows).sum()
    }

    pub fn ncols(&self) -> usize {
        self.0[0].ncols()
    }

    pub fn multiply(&self, coefficients: MatRef<f64>) -> Self {
        Self(self.0.par_iter().map(|block| block * coefficients).collect())
    }

    /// The transpose of this matrix, times `other`.
    pub fn compute_inner_products(&self, other: &Self) -> Mat<f64> {
        let parts: Vec<_> =
            self.0.par_iter().zip(&other.0).map(|(a, b)| a.transpose() * b).collect();
        parts.into_iter().reduce(|sum, part| sum + part).expect("there is a row")
    }

    /// Changes each block, given the same rows of `other`.
    pub fn update_blocks(
        &mut self,
        other: &Self,
        change: impl Fn(&mut Mat<f64>, &Mat<f64>) + Sync,
    ) {
        self.0.par_iter_mut().zip(&other.0).for_each(|(block, other)| change(block, other));
    }

    pub fn append(&mut self, other: &Self) {
        let first = self.ncols();
        self.update_blocks(other, |block, more| {
            block.resize_with(block.nrows(), first + more.ncols(), |i, j| more[(i, j - first)]);
        });
    }
}

impl Index<(usize, usize)> for BlockedMatrix {
    type Output = f64;

    #[inline]
    fn index(&self, (row, column): (usize, usize)) -> &f64 {
        &self.0[row / BLOCK_ROWS][(row % BLOCK_ROWS, column)]
    }
}
