//! Sums and products of the matrix of weights.

use std::sync::OnceLock;

use ndarray::{Array2, ArrayView1, ArrayView2};

use super::kernels::{Kernels, ResidentOperator, WeightMatrix};
use super::pairs::{Pairs, list_check_indices};
use super::soft_threshold::{CANDIDATE_POWERS, Sign, SoftThreshold};
use crate::memory::Bytes;
use crate::{DeviceError, Error, Progress, Result};

/// The weights of some [`Pairs`], with zeros on the diagonal, to be multiplied many times.
pub struct Weights<'a> {
    pairs: &'a Pairs,
    soft: SoftThreshold,
    available_memory: Bytes,
    /// On the engine's device, and on the CPU after a fault.
    device: OnceLock<CheckedMatrix<'a>>,
    fallback: OnceLock<CheckedMatrix<'a>>,
}

/// A device's weights, and the ranges of those in the rows that are checked.
struct CheckedMatrix<'a> {
    matrix: Box<dyn WeightMatrix + 'a>,
    checked_rows: [(usize, Vec<[f32; 2]>); 3],
}

impl<'a> Weights<'a> {
    /// The product with the columns of `vectors`.
    ///
    /// # Panics
    /// If there is no vector, or their length is not the matrix's column count.
    pub fn multiply(&self, vectors: ArrayView2<f32>) -> Result<Array2<f32>> {
        assert!(vectors.nrows() == self.pairs.comparison().shape().1 && vectors.ncols() > 0);
        self.pairs.run_job(|kernels| {
            let loaded = self.get_matrix(kernels);
            let product = loaded.matrix.multiply(vectors)?;
            for ((row, weights), vector) in
                loaded.checked_rows.iter().zip(list_check_indices(vectors.ncols()))
            {
                check_product(*row, product[[*row, vector]], weights, vectors.column(vector))?;
            }
            Ok(product)
        })
    }

    /// Runs `job` on the operator of [`WeightMatrix::create_operator`]. `None` if the device has no
    /// such operator or no memory for its vectors, or has failed and the CPU must take over.
    pub(crate) fn run_resident<T>(
        &self,
        scales: &[[f32; 2]],
        sizes: [usize; 2],
        job: impl Fn(&dyn ResidentOperator) -> Result<T>,
    ) -> Result<Option<T>> {
        self.pairs.run_job(|kernels| {
            let operator = self.get_matrix(kernels).matrix.create_operator(scales, sizes);
            match operator.and_then(|operator| operator.as_deref().map(&job).transpose()) {
                Err(Error::Device(DeviceError::OutOfMemory)) => Ok(None),
                result => result,
            }
        })
    }

    fn get_matrix(&self, kernels: &'a dyn Kernels) -> &CheckedMatrix<'a> {
        let slot = if self.pairs.is_fallback(kernels) { &self.fallback } else { &self.device };
        // Not loaded inside `get_or_init`, where a thread must not wait on rayon.
        slot.get().unwrap_or_else(|| {
            let check_row = |row| {
                (row, self.pairs.compute_weight_ranges(self.soft, row, kernels.get_error_bound()))
            };
            let loaded = CheckedMatrix {
                matrix: kernels.load_weights(self.soft, self.available_memory),
                checked_rows: list_check_indices(self.pairs.comparison().shape().0).map(check_row),
            };
            slot.get_or_init(|| loaded)
        })
    }
}

impl Pairs {
    /// The weights under `soft`. They stay resident on a GPU if its memory allows, and on the CPU if
    /// rows are long and `available_memory` allows. That changes no bit of a product.
    pub fn load_weights(
        &self,
        soft: SoftThreshold,
        available_memory: Bytes,
    ) -> Result<Weights<'_>> {
        self.require_correlation()?;
        let (device, fallback) = Default::default();
        Ok(Weights { pairs: self, soft, available_memory, device, fallback })
    }

    /// Each row's sum of weights with the others, in a column for each of [`CANDIDATE_POWERS`].
    pub fn compute_connectivity(&self, sign: Sign, progress: &dyn Progress) -> Result<Array2<f32>> {
        let (row_count, column_count) = self.comparison().shape();
        self.require_correlation()?;
        progress.stage("fitting powers", row_count as u64 * column_count as u64);
        let ones = ndarray::Array1::ones(column_count);
        self.run_job(|kernels| {
            let sums = kernels.sum_powers(sign, progress)?;
            for (row, index) in
                list_check_indices(row_count).into_iter().zip(list_check_indices(sums.ncols()))
            {
                let soft = SoftThreshold::new(sign, CANDIDATE_POWERS[index].into())?;
                let weights = self.compute_weight_ranges(soft, row, kernels.get_error_bound());
                check_product(row, sums[[row, index]], &weights, ones.view())?;
            }
            Ok(sums)
        })
    }
}

/// Checks the `actual` product of `vector` and a row whose weights lie in `weight_ranges`.
fn check_product(
    row: usize,
    actual: f32,
    weight_ranges: &[[f32; 2]],
    vector: ArrayView1<f32>,
) -> Result<()> {
    let (mut expected, mut tolerance) = (0.0, 1e-30);
    for (range, &value) in weight_ranges.iter().zip(vector) {
        let ([min, max], value) = (range.map(f64::from), f64::from(value));
        expected += min.midpoint(max) * value;
        // The second term allows for the rounding of a long sum.
        tolerance += value.abs() * ((max - min) / 2.0 + 1e-3 * max);
    }
    DeviceError::check_value(
        format_args!("a weighted sum of row {row}"),
        actual.into(),
        expected,
        tolerance,
    )
}
