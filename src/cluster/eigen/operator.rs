//! What the eigensolver does with blocks of vectors: in f64 on the host, or in f32 on a GPU.

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par};
use ndarray::Array2;

use super::blocked_matrix::BlockedMatrix;
use crate::Result;
use crate::engine::{DeviceVectors, ResidentOperator};

/// A symmetric operator, and the arithmetic on blocks of its vectors.
pub(in crate::cluster) trait Operator {
    type Block;

    /// For each pass of orthonormalisation, the squared length below which a direction of unit
    /// vectors is rounding noise.
    const NOISE_LEVELS: &[f64];

    fn load(&self, vectors: BlockedMatrix) -> Result<Self::Block>;

    /// Returns `vectors` to the host, with their `images`.
    fn unload(&self, vectors: Self::Block, images: Self::Block) -> Result<[BlockedMatrix; 2]>;

    fn apply(&self, vectors: &Self::Block) -> Result<Self::Block>;

    fn multiply(&self, vectors: &Self::Block, coefficients: MatRef<f64>) -> Result<Self::Block>;

    /// The transpose of `left`, times `right`.
    fn compute_inner_products(&self, left: &Self::Block, right: &Self::Block) -> Result<Mat<f64>>;

    /// For each of `indices`, its image minus its value times its vector.
    fn compute_residuals(
        &self,
        ritz: [&Self::Block; 2],
        values: &[f64],
        indices: &[usize],
    ) -> Result<Self::Block>;

    /// Subtracts `basis` times `coefficients` from `vectors`.
    fn subtract(
        &self,
        vectors: &mut Self::Block,
        basis: &Self::Block,
        coefficients: MatRef<f64>,
    ) -> Result<()>;

    fn append(&self, vectors: &mut Self::Block, more: &Self::Block) -> Result<()>;
}

/// The operator that a function applies to vectors on the host.
pub(in crate::cluster) struct HostOperator<F>(pub F);

impl<F: Fn(&BlockedMatrix) -> Result<BlockedMatrix>> Operator for HostOperator<F> {
    type Block = BlockedMatrix;

    /// Residuals are nearly orthogonal to the basis already, so one pass is enough.
    const NOISE_LEVELS: &[f64] = &[1e-8];

    fn load(&self, vectors: BlockedMatrix) -> Result<BlockedMatrix> {
        Ok(vectors)
    }

    fn unload(&self, vectors: BlockedMatrix, images: BlockedMatrix) -> Result<[BlockedMatrix; 2]> {
        Ok([vectors, images])
    }

    fn apply(&self, vectors: &BlockedMatrix) -> Result<BlockedMatrix> {
        self.0(vectors)
    }

    fn multiply(
        &self,
        vectors: &BlockedMatrix,
        coefficients: MatRef<f64>,
    ) -> Result<BlockedMatrix> {
        Ok(vectors.multiply(coefficients))
    }

    fn compute_inner_products(
        &self,
        left: &BlockedMatrix,
        right: &BlockedMatrix,
    ) -> Result<Mat<f64>> {
        Ok(left.compute_inner_products(right))
    }

    fn compute_residuals(
        &self,
        [vectors, images]: [&BlockedMatrix; 2],
        values: &[f64],
        indices: &[usize],
    ) -> Result<BlockedMatrix> {
        Ok(BlockedMatrix::from_fn(vectors.nrows(), indices.len(), |row, column| {
            let index = indices[column];
            images[(row, index)] - values[index] * vectors[(row, index)]
        }))
    }

    fn subtract(
        &self,
        vectors: &mut BlockedMatrix,
        basis: &BlockedMatrix,
        coefficients: MatRef<f64>,
    ) -> Result<()> {
        vectors.update_blocks(basis, |vectors, basis| {
            matmul(vectors, Accum::Add, basis, coefficients, -1.0, Par::Seq)
        });
        Ok(())
    }

    fn append(&self, vectors: &mut BlockedMatrix, more: &BlockedMatrix) -> Result<()> {
        vectors.append(more);
        Ok(())
    }
}

/// The same operator twice. Only small matrices are transferred until the solver has finished.
pub(in crate::cluster) struct DeviceOperator<'a, F> {
    pub device: &'a dyn ResidentOperator,
    pub host: &'a HostOperator<F>,
}

impl<F: Fn(&BlockedMatrix) -> Result<BlockedMatrix>> Operator for DeviceOperator<'_, F> {
    type Block = DeviceVectors;

    /// The first pass can magnify the rounding errors of f32 to 1%, and the second removes them.
    const NOISE_LEVELS: &[f64] = &[1e-5, 1e-2];

    fn load(&self, vectors: BlockedMatrix) -> Result<DeviceVectors> {
        let shape = (vectors.nrows(), vectors.ncols());
        self.device.upload(Array2::from_shape_fn(shape, |cell| vectors[cell] as f32).view())
    }

    /// The images come from a new product, which the engine checks against f64.
    fn unload(&self, vectors: DeviceVectors, _: DeviceVectors) -> Result<[BlockedMatrix; 2]> {
        let cells = self.device.download(&vectors)?;
        let vectors =
            BlockedMatrix::from_fn(cells.nrows(), cells.ncols(), |i, j| cells[[i, j]].into());
        self.host.apply(&vectors).map(|images| [vectors, images])
    }

    fn apply(&self, vectors: &DeviceVectors) -> Result<DeviceVectors> {
        self.device.apply(vectors)
    }

    fn multiply(
        &self,
        vectors: &DeviceVectors,
        coefficients: MatRef<f64>,
    ) -> Result<DeviceVectors> {
        self.combine(coefficients.ncols(), [(vectors, &|i, j| coefficients[(i, j)])])
    }

    fn compute_inner_products(
        &self,
        left: &DeviceVectors,
        right: &DeviceVectors,
    ) -> Result<Mat<f64>> {
        let products = self.device.compute_inner_products(left, right)?;
        Ok(Mat::from_fn(left.count, right.count, |i, j| products[[i, j]].into()))
    }

    fn compute_residuals(
        &self,
        [vectors, images]: [&DeviceVectors; 2],
        values: &[f64],
        indices: &[usize],
    ) -> Result<DeviceVectors> {
        let select = |i, j: usize| f64::from(i == indices[j]);
        self.combine(
            indices.len(),
            [(images, &select), (vectors, &|i, j| -values[i] * select(i, j))],
        )
    }

    fn subtract(
        &self,
        vectors: &mut DeviceVectors,
        basis: &DeviceVectors,
        coefficients: MatRef<f64>,
    ) -> Result<()> {
        *vectors = self.combine(
            vectors.count,
            [(vectors, &|i, j| f64::from(i == j)), (basis, &|i, j| -coefficients[(i, j)])],
        )?;
        Ok(())
    }

    fn append(&self, vectors: &mut DeviceVectors, more: &DeviceVectors) -> Result<()> {
        let offset = vectors.count;
        *vectors = self.combine(
            offset + more.count,
            [(vectors, &|i, j| f64::from(i == j)), (more, &|i, j| f64::from(offset + i == j))],
        )?;
        Ok(())
    }
}

/// The coefficient of an input vector in an output vector.
type Coefficients<'a> = &'a dyn Fn(usize, usize) -> f64;

impl<F> DeviceOperator<'_, F> {
    /// `count` linear combinations of the vectors of all `terms`.
    fn combine<const N: usize>(
        &self,
        count: usize,
        terms: [(&DeviceVectors, Coefficients); N],
    ) -> Result<DeviceVectors> {
        let terms = terms.map(|(vectors, coefficient)| {
            (
                vectors,
                Array2::from_shape_fn((vectors.count, count), |(i, j)| coefficient(i, j) as f32),
            )
        });
        self.device.combine(&terms.each_ref().map(|(vectors, matrix)| (*vectors, matrix.view())))
    }
}
