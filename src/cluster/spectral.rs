//! Spectral clustering of a soft-thresholded network (Ng, Jordan and Weiss 2002).
//!
//! With weights A and degrees D, the points are the rows of the leading eigenvectors of
//! D^-1/2 A D^-1/2, scaled to unit length. A is only ever multiplied with.

use ndarray::{Array2, ArrayView2, Axis, Zip, s};
use rand::RngExt;
use serde::{Deserialize, Serialize};

use super::Points;
use super::eigen::{self, BlockedMatrix, DeviceOperator, HostOperator};
use crate::engine::{Comparison, Pairs, SoftThreshold, Weights};
use crate::error::ensure;
use crate::memory::{Bytes, Need};
use crate::{Partition, Result, random};

const STARTS: usize = 10;

/// The settings of a spectral clustering.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spectral {
    /// How correlations become weights.
    pub soft: SoftThreshold,
    /// The number of clusters, and of eigenvectors.
    pub clusters: usize,
}

/// A network's leading eigenvectors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Embedding {
    /// Those of A u = λ D u, as columns, with a few spare ones.
    vectors: Array2<f32>,
    /// How many have a positive eigenvalue. The others contrast features that are alike.
    meaningful: usize,
    /// Whether they reached the solver's tolerance.
    pub converged: bool,
}

impl Spectral {
    /// The paper's 30 clusters, but no more than one for every 20 rows.
    pub fn default_clusters(rows: usize) -> usize {
        let clusters = (rows / 20).clamp(2, 30).min(rows);
        if clusters < 30 {
            log::warn!("with only {rows} features, making {clusters} clusters rather than 30");
        }
        clusters
    }

    /// About how many multiply-adds it takes to embed the rows of a comparison.
    pub fn work(comparison: &Comparison) -> f64 {
        // Some eight products with 40 vectors, in f32 and without the help of symmetry.
        32.0 * comparison.work() * (1.0 + 40.0 / comparison.samples() as f64)
    }

    /// About how much memory it takes to make this many clusters of this many rows.
    pub fn memory(clusters: usize, rows: usize) -> Bytes {
        Bytes(eigen::estimate_memory(rows, clusters) as u64)
    }

    /// Checks that this many clusters can be made of this many rows, within `memory`.
    pub fn check(clusters: usize, rows: usize, memory: Bytes) -> Result<()> {
        ensure!(
            (1..=rows).contains(&clusters),
            "cannot make {clusters} clusters of {rows} features"
        );
        let job = format!("making {clusters} clusters of {rows} features");
        Need::new(job, Self::memory(clusters, rows).0 as f64)
            .or("lower --clusters")
            .check(memory)
            .map(drop)
    }

    /// Finds the eigenvectors. Those of a similar network, `near`, make that faster, and for long
    /// rows so does `available_memory` beyond [`Spectral::memory`].
    pub fn embed(
        &self,
        pairs: &Pairs,
        near: Option<&Embedding>,
        available_memory: Bytes,
    ) -> Result<Embedding> {
        let n = pairs.comparison().shape().0;
        Self::check(self.clusters, n, Bytes::UNLIMITED)?;
        let block_size = eigen::get_block_size(n, self.clusters);
        let mut rng = random::stream(0, "eigenvectors", &[]);
        let mut start =
            Array2::from_shape_simple_fn((n, block_size), || rng.random_range(-1.0..1.0_f32));
        if let Some(near) = near.filter(|near| near.vectors.dim() == (n, block_size)) {
            start.assign(&near.vectors);
        }
        // A constant is always an eigenvector, and its product gives the degrees for nothing.
        start.column_mut(0).fill(1.0);
        let weights = pairs.load_weights(self.soft, available_memory)?;
        let product = weights.multiply(start.view())?;
        let operator = NormalizedAdjacency::new(weights, product.column(0).iter().copied());

        let host = HostOperator(|vectors: &_| operator.apply(vectors));
        let eigenpairs = if block_size == n {
            let identity = BlockedMatrix::from_fn(n, n, |i, j| f64::from(i == j));
            let image = operator.apply(&identity)?;
            eigen::find_largest(&host, self.clusters, [identity, image])?
        } else {
            let scale_start = || {
                let scaled = BlockedMatrix::from_fn(n, block_size, |i, j| {
                    f64::from(start[[i, j]]) * operator.roots[i]
                });
                let image = operator.finish(&scaled, product.view());
                [scaled, image]
            };
            let sizes = [block_size, eigen::MAX_BLOCKS * block_size];
            let on_device =
                operator.weights.run_resident(&operator.get_scales(), sizes, |device| {
                    let eigenpairs = eigen::find_largest(
                        &DeviceOperator { device, host: &host },
                        self.clusters,
                        scale_start(),
                    )?;
                    eigenpairs.verify(self.clusters).map(|()| eigenpairs)
                })?;
            on_device
                .map_or_else(|| eigen::find_largest(&host, self.clusters, scale_start()), Ok)?
        };

        // A row of tiny degree is lost in the solver's tolerance, but its image is a mean over its
        // neighbours, and as exact as they are.
        let cell = |(row, pair): (usize, usize)| {
            let value = eigenpairs.values[pair];
            let cell = if value > 0.05 {
                eigenpairs.images[(row, pair)] / value
            } else {
                eigenpairs.vectors[(row, pair)]
            };
            (cell / operator.roots[row]) as f32
        };
        Ok(Embedding {
            vectors: Array2::from_shape_fn((n, eigenpairs.values.len()), cell),
            meaningful: eigenpairs.values.iter().filter(|&&value| value > 0.0).count(),
            converged: eigenpairs.converged,
        })
    }

    /// The total weight of the network, and the modularity of a partition in it.
    pub fn modularity(&self, pairs: &Pairs, partition: &Partition) -> Result<(f64, f64)> {
        let labels = partition.labels();
        let member = |(row, cluster): (usize, usize)| f32::from(labels[row] as usize == cluster);
        let members = Array2::from_shape_fn((labels.len(), partition.clusters()), member);
        let links =
            pairs.load_weights(self.soft, Bytes(0))?.multiply(members.view())?.mapv(f64::from);
        let (degrees, total) = (links.sum_axis(Axis(0)), links.sum().max(f64::MIN_POSITIVE));
        let inner: f64 = labels.iter().enumerate().map(|(row, &c)| links[[row, c as usize]]).sum();
        Ok((total / 2.0, inner / total - (degrees / total).pow2().sum()))
    }
}

impl Embedding {
    /// Warns if that many clusters would be only approximate, or cannot be made.
    pub fn warn_of_limits(&self, clusters: usize) {
        if !self.converged {
            log::warn!(
                "the eigenvectors did not converge, so the clusters are approximate; try a lower --power"
            );
        }
        if self.meaningful < clusters {
            let most = self.meaningful;
            log::warn!(
                "the weighted network can be split into at most {most} clusters, not {clusters}; a higher --power may give more"
            );
        }
    }

    /// Clusters the rows by k-means on the first `clusters` eigenvectors. There are fewer
    /// clusters if the network has fewer meaningful eigenvectors.
    pub fn cluster(&self, clusters: usize, seed: u64) -> Result<Partition> {
        let clusters = clusters.min(self.meaningful.max(1));
        let mut points = self.vectors.slice(s![.., ..clusters]).mapv(f64::from);
        for mut point in points.rows_mut() {
            point /= point.dot(&point).sqrt().max(f64::MIN_POSITIVE);
        }
        Ok(Points::new(points.view())?.kmeans(clusters, STARTS, seed)?.partition)
    }
}

/// D^-1/2 A D^-1/2. A row with no weights gets a loop, which makes it a component like any other.
struct NormalizedAdjacency<'a> {
    weights: Weights<'a>,
    /// The square roots of the degrees.
    roots: Vec<f64>,
    isolated: Vec<bool>,
}

impl<'a> NormalizedAdjacency<'a> {
    fn new(weights: Weights<'a>, degrees: impl Iterator<Item = f32>) -> Self {
        let root = |degree: f32| {
            if degree > 0.0 { (f64::from(degree).sqrt(), false) } else { (1.0, true) }
        };
        let (roots, isolated) = degrees.map(root).unzip();
        Self { weights, roots, isolated }
    }

    /// For each row, its entry of D^-1/2 and the weight of its self-loop.
    fn get_scales(&self) -> Vec<[f32; 2]> {
        let rows = self.roots.iter().zip(&self.isolated);
        rows.map(|(root, &is_isolated)| [root.recip() as f32, is_isolated.into()]).collect()
    }

    fn apply(&self, vectors: &BlockedMatrix) -> Result<BlockedMatrix> {
        let mut scaled = Array2::zeros((vectors.nrows(), vectors.ncols()));
        Zip::indexed(&mut scaled)
            .par_for_each(|(i, j), cell| *cell = (vectors[(i, j)] / self.roots[i]) as f32);
        Ok(self.finish(vectors, self.weights.multiply(scaled.view())?.view()))
    }

    /// The image of `vectors`, from the product of A with D^-1/2 `vectors`.
    fn finish(&self, vectors: &BlockedMatrix, product: ArrayView2<f32>) -> BlockedMatrix {
        BlockedMatrix::from_fn(vectors.nrows(), vectors.ncols(), |i, j| match self.isolated[i] {
            true => vectors[(i, j)],
            false => f64::from(product[[i, j]]) / self.roots[i],
        })
    }
}

#[cfg(test)]
mod tests;
