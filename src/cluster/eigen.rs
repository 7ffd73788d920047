//! The largest eigenpairs of a symmetric operator of norm 1, by block Lanczos with thick restarts.
//!
//! A whole block is carried at once, so repeated eigenvalues need no special care. Each step adds
//! the residuals of the Ritz vectors that have not converged.

mod blocked_matrix;
mod operator;

use faer::{Mat, MatRef};

pub(super) use self::blocked_matrix::BlockedMatrix;
pub(super) use self::operator::{DeviceOperator, HostOperator, Operator};
use crate::error::invalid;
use crate::stats::basis::falling_eigenpairs;
use crate::{DeviceError, Result};

const MAX_PRODUCTS: usize = 100;
/// The basis restarts when it would exceed this many blocks.
pub(super) const MAX_BLOCKS: usize = 4;
/// The range of the tolerance on a residual's length.
const MIN_TOLERANCE: f64 = 1e-4;
const MAX_TOLERANCE: f64 = 1e-2;

/// Eigenpairs by decreasing eigenvalue: those requested, then the less accurate rest of a block.
pub(super) struct Eigenpairs {
    pub values: Vec<f64>,
    pub vectors: BlockedMatrix,
    /// The operator times `vectors`.
    pub images: BlockedMatrix,
    pub converged: bool,
}

impl Eigenpairs {
    /// Checks in f64 that the first `pair_count` vectors have unit length and small residuals.
    pub fn verify(&self, pair_count: usize) -> Result<()> {
        for pair in (0..pair_count).filter(|_| self.converged) {
            let compute_length = |cell: &dyn Fn((usize, usize)) -> f64| {
                (0..self.vectors.nrows()).map(|row| cell((row, pair)).powi(2)).sum::<f64>().sqrt()
            };
            let length = compute_length(&|cell| self.vectors[cell]);
            let residual =
                compute_length(&|cell| self.images[cell] - self.values[pair] * self.vectors[cell]);
            let error = (length - 1.0).abs() + residual;
            DeviceError::check_value(
                format_args!("the error of eigenvector {pair}"),
                error,
                0.0,
                2.0 * MAX_TOLERANCE,
            )?;
        }
        Ok(())
    }
}

/// The vectors per block for `pair_count` eigenpairs of dimension `n`. Extra vectors widen the
/// spectral gap that sets the rate of convergence. A small problem is solved whole.
pub(super) fn get_block_size(n: usize, pair_count: usize) -> usize {
    let block_size = (pair_count + (pair_count / 4).max(8)).next_multiple_of(8);
    if n <= (MAX_BLOCKS + 1) * block_size { n } else { block_size }
}

/// About how many bytes [`find_largest`] takes.
pub(super) fn estimate_memory(n: usize, pair_count: usize) -> usize {
    let block_size = get_block_size(n, pair_count);
    // The basis and its image; temporary blocks, some freed but still resident; the projection.
    let cells = (2 * MAX_BLOCKS + 9) * block_size * n + 6 * n.min(MAX_BLOCKS * block_size).pow(2);
    cells * size_of::<f64>()
}

/// Finds the `pair_count` largest eigenpairs. `start` is [`get_block_size`] vectors, and their images.
pub(super) fn find_largest(
    operator: &impl Operator,
    pair_count: usize,
    start: [BlockedMatrix; 2],
) -> Result<Eigenpairs> {
    let (n, block_size) = (start[0].nrows(), start[0].ncols());
    let capacity = n.min(MAX_BLOCKS * block_size);
    // The images have the accuracy of f32, so nearly dependent directions are dropped, not rescaled.
    let whitening = compute_whitening(start[0].compute_inner_products(&start[0]), 1e-4)?;
    let [basis, images] = start.map(|block| operator.load(block.multiply(whitening.as_ref())));
    let mut space = Subspace::new(operator, basis?, images?)?;

    for product_count in 1.. {
        let (values, rotation) = decompose_symmetric(space.projection.as_ref())?;
        let size = block_size.min(values.len());
        let [vectors, images] = space.rotate_basis(rotation.subcols(0, size))?;
        let compute_residuals =
            |indices: &[usize]| operator.compute_residuals([&vectors, &images], &values, indices);
        let mut unconverged = Vec::from_iter(0..size);
        let squares = compute_residuals(&unconverged)
            .and_then(|residuals| operator.compute_inner_products(&residuals, &residuals))?;

        // The error of the requested subspace is about the residual over the gap to the block's end.
        let gap = values[pair_count.min(size) - 1] - values[size - 1];
        let tolerance = (0.1 * gap).clamp(MIN_TOLERANCE, MAX_TOLERANCE);
        unconverged.retain(|&pair| squares[(pair, pair)].sqrt() > tolerance);
        let remaining = unconverged.iter().filter(|&&pair| pair < pair_count).count();
        let converged = remaining == 0 && size >= pair_count;
        unconverged
            .truncate((remaining + block_size - pair_count.min(block_size)).next_multiple_of(8));

        let mut extension = None;
        if !converged && product_count < MAX_PRODUCTS && !unconverged.is_empty() {
            if values.len() + unconverged.len() > capacity {
                space.restart(rotation.subcols(0, values.len().min(2 * block_size)), &values)?;
            }
            extension = space.orthonormalise(compute_residuals(&unconverged)?, capacity)?;
        }
        let Some(extension) = extension else {
            log::debug!("the eigensolver took {product_count} products");
            drop(space);
            let [vectors, images] = operator.unload(vectors, images)?;
            return Ok(Eigenpairs { values: values[..size].to_vec(), vectors, images, converged });
        };
        drop((vectors, images));
        space.extend(&extension)?;
    }
    unreachable!("the loop ends at MAX_PRODUCTS")
}

/// An orthonormal basis, its image, and the operator's projection on it.
struct Subspace<'a, O: Operator> {
    operator: &'a O,
    basis: O::Block,
    images: O::Block,
    /// Only its lower triangle is valid.
    projection: Mat<f64>,
}

impl<'a, O: Operator> Subspace<'a, O> {
    fn new(operator: &'a O, basis: O::Block, images: O::Block) -> Result<Self> {
        Ok(Self {
            operator,
            projection: operator.compute_inner_products(&images, &basis)?,
            basis,
            images,
        })
    }

    /// The vectors with the coefficients in `rotation`, and their images.
    fn rotate_basis(&self, rotation: MatRef<f64>) -> Result<[O::Block; 2]> {
        Ok([
            self.operator.multiply(&self.basis, rotation)?,
            self.operator.multiply(&self.images, rotation)?,
        ])
    }

    fn extend(&mut self, vectors: &O::Block) -> Result<()> {
        let (first, images) = (self.projection.ncols(), self.operator.apply(vectors)?);
        self.operator.append(&mut self.basis, vectors)?;
        self.operator.append(&mut self.images, &images)?;
        let rows = self.operator.compute_inner_products(&images, &self.basis)?;
        self.projection.resize_with(rows.ncols(), rows.ncols(), |_, _| 0.0);
        self.projection.subrows_mut(first, rows.nrows()).copy_from(rows);
        Ok(())
    }

    /// Shrinks to the Ritz vectors that `rotation` gives.
    fn restart(&mut self, rotation: MatRef<f64>, values: &[f64]) -> Result<()> {
        self.basis = self.operator.multiply(&self.basis, rotation)?;
        self.images = self.operator.multiply(&self.images, rotation)?;
        let size = rotation.ncols();
        self.projection = Mat::from_fn(size, size, |i, j| if i == j { values[i] } else { 0.0 });
        Ok(())
    }

    /// An orthonormal basis of what `vectors` add to the subspace, up to its `capacity`.
    fn orthonormalise(&self, mut vectors: O::Block, capacity: usize) -> Result<Option<O::Block>> {
        let operator = self.operator;
        for &noise_level in O::NOISE_LEVELS {
            let components = operator.compute_inner_products(&self.basis, &vectors)?;
            operator.subtract(&mut vectors, &self.basis, components.as_ref())?;
            let whitening = compute_whitening(
                operator.compute_inner_products(&vectors, &vectors)?,
                noise_level,
            )?;
            let count = whitening.ncols().min(capacity - self.projection.ncols());
            if count == 0 {
                return Ok(None);
            }
            vectors = operator.multiply(&vectors, whitening.subcols(0, count))?;
        }
        Ok(Some(vectors))
    }
}

/// The matrix that makes vectors with the inner products `gram` orthonormal. It omits the directions
/// whose squared length is below `noise_level`, once each vector has length 1.
fn compute_whitening(gram: Mat<f64>, noise_level: f64) -> Result<Mat<f64>> {
    let size = gram.ncols();
    let scale: Vec<_> =
        (0..size).map(|i| gram[(i, i)].max(f64::MIN_POSITIVE).sqrt().recip()).collect();
    let cosines = Mat::from_fn(size, size, |i, j| gram[(i, j)] * scale[i] * scale[j]);
    let (values, directions) = decompose_symmetric(cosines.as_ref())?;
    let rank = values.iter().take_while(|&&value| value > noise_level).count();
    Ok(Mat::from_fn(size, rank, |i, j| scale[i] * directions[(i, j)] / values[j].sqrt()))
}

fn decompose_symmetric(matrix: MatRef<f64>) -> Result<(Vec<f64>, Mat<f64>)> {
    if matrix.ncols() == 0 {
        return Ok((Vec::new(), Mat::new()));
    }
    falling_eigenpairs(matrix)
        .ok_or_else(|| invalid!("the network has no usable eigenvectors; lower --power"))
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random;

    /// Solves a diagonal operator, whose answer is known, and which is no easier for the solver.
    fn solve_diagonal(spectrum: &[f64], pair_count: usize) -> Eigenpairs {
        let (n, mut rng) = (spectrum.len(), random::stream(0, "start", &[]));
        let apply = |x: &BlockedMatrix| {
            BlockedMatrix::from_fn(n, x.ncols(), |i, j| spectrum[i] * x[(i, j)])
        };
        let block = get_block_size(n, pair_count);
        let start =
            Mat::from_fn(n, block, |i, j| f64::from(i == j) * 9.0 + rng.random_range(-1.0..1.0));
        let start = BlockedMatrix::from_fn(n, block, |i, j| start[(n - 1 - i, j)]);
        let image = apply(&start);
        find_largest(&HostOperator(|x: &_| Ok(apply(x))), pair_count, [start, image]).unwrap()
    }

    #[test]
    fn repeated_eigenvalues_are_all_found_at_any_size() {
        for (n, repeats, pair_count) in
            [(1, 1, 1), (12, 3, 12), (64, 6, 4), (300, 10, 12), (900, 40, 30)]
        {
            let rest = (repeats..n).map(|i| 0.9 - 1.9 * (i as f64 / n as f64).sqrt());
            let spectrum: Vec<_> = std::iter::repeat_n(1.0, repeats).chain(rest).collect();
            let actual = solve_diagonal(&spectrum, pair_count);
            assert!(actual.converged, "{n} rows");
            for (actual, expected) in actual.values.iter().zip(&spectrum).take(pair_count) {
                assert!((actual - expected).abs() < 1e-3, "{n} rows: {actual} is not {expected}");
            }
            let size = actual.values.len();
            let gram = actual.vectors.compute_inner_products(&actual.vectors);
            assert!((gram - Mat::<f64>::identity(size, size)).norm_max() < 1e-6);
        }
    }

    #[test]
    fn failing_to_converge_is_reported() {
        let rng = std::cell::RefCell::new(random::stream(0, "faulty", &[]));
        let noise = |columns| {
            let mut rng = rng.borrow_mut();
            let cells = Mat::from_fn(400, columns, |_, _| rng.random_range(-0.05..0.05));
            BlockedMatrix::from_fn(400, columns, |i, j| cells[(i, j)])
        };
        let actual = find_largest(
            &HostOperator(|x: &BlockedMatrix| Ok(noise(x.ncols()))),
            4,
            [noise(16), noise(16)],
        )
        .unwrap();
        assert!(!actual.converged);
    }
}
