//! Clustering methods that work on points or on the engine's scores, rather than on a graph.

mod clusterer;
mod distances;
mod eigen;
mod fuzzy;
mod gap;
mod hybrid;
mod jackstraw;
mod kmeans;
mod linkage;
mod modules;
mod power;
mod scree;
mod spectral;

use ndarray::{Array2, ArrayView1, ArrayView2};

pub use clusterer::{Clusterer, Found, Method};
pub use distances::Distances;
pub use fuzzy::Fuzzy;
pub use gap::{Gap, GapPoint, gap};
pub use jackstraw::{Membership, Null};
pub use kmeans::{KMeans, Points};
pub use linkage::{Linkage, Merge, Tree};
pub use modules::{Eigengene, Module, ModuleRules};
pub use power::{PowerFit, PowerTable};
pub use scree::{Count, Scree, ScreePoint};
pub use spectral::{Embedding, Spectral};

use crate::Partition;

/// Clusters of points, and their means.
#[derive(Clone, Debug, PartialEq)]
pub struct Clustering {
    /// Each point's cluster.
    pub partition: Partition,
    /// A row for each cluster: the mean of its points.
    pub centres: Array2<f64>,
    /// The sum of the squared distances from the points to their centres.
    pub within: f64,
}

impl Clustering {
    /// Measures a partition of the rows of `values`.
    pub fn of(values: ArrayView2<f64>, partition: Partition) -> Self {
        let points =
            || values.rows().into_iter().zip(partition.labels().iter().map(|&l| l as usize));
        let mut centres = Array2::zeros((partition.clusters(), values.ncols()));
        for (point, label) in points() {
            centres.row_mut(label).scaled_add(1.0 / partition.sizes()[label] as f64, &point);
        }
        let within =
            points().map(|(point, label)| (&point - &centres.row(label)).pow2().sum()).sum();
        Self { partition, centres, within }
    }

    /// The centre of a point's cluster.
    pub fn centre_of(&self, point: usize) -> ArrayView1<'_, f64> {
        self.centres.row(self.partition.labels()[point] as usize)
    }
}

const ROW_MAJOR: &str = "points are row-major";

/// Four running sums, so that it vectorises.
fn squared_distance(a: &[f64], b: &[f64]) -> f64 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<4>(), b.as_chunks::<4>());
    let sums = a.iter().zip(b).fold([0.0; 4], |sums, (a, b)| {
        std::array::from_fn(|lane| sums[lane] + (a[lane] - b[lane]).powi(2))
    });
    sums.into_iter().chain(a_rest.iter().zip(b_rest).map(|(a, b)| (a - b).powi(2))).sum()
}

/// At most `most` of the indices below `n`, drawn at random, in ascending order.
fn subsample(n: usize, most: usize, seed: u64) -> Vec<usize> {
    let mut rng = crate::random::stream(seed, "subsample", &[]);
    let mut chosen = rand::seq::index::sample(&mut rng, n, most.min(n)).into_vec();
    chosen.sort_unstable();
    chosen
}
