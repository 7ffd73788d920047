//! k-means or hierarchical clustering behind one front, with the choice of how many clusters.

use std::sync::OnceLock;

use ndarray::{ArrayView2, Axis};
use serde::Serialize;

use super::gap::{MAX_AXES, MAX_ROWS, Sample, gap_of};
use super::{Clustering, Count, Distances, Fuzzy, Linkage, Points, Scree, Tree, gap, subsample};
use crate::distance::Metric;
use crate::engine::{Comparison, Device, Engine, Pairs};
use crate::error::ensure;
use crate::memory::{Bytes, Need};
use crate::stats::magnitude::check_magnitude;
use crate::text::count;
use crate::{Progress, Result};

/// One start finds the best clustering of real tables less than half the time.
const STARTS: usize = 25;
const FUZZY_STARTS: usize = 10;

/// How points are divided.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(tag = "name", rename_all = "lowercase")]
pub enum Method {
    /// The best of 25 starts, by Euclidean distance.
    #[default]
    KMeans,
    /// A dendrogram, cut into clusters.
    Hierarchical {
        /// The distance between points, which must be symmetric. A correlation r gives sqrt(2 - 2r).
        metric: Metric,
        /// The distance between clusters.
        linkage: Linkage,
    },
}

impl Method {
    pub(super) fn is_hierarchical(&self) -> bool {
        matches!(self, Self::Hierarchical { .. })
    }

    /// The memory that it takes to cluster points of this shape.
    pub fn need(
        &self,
        (points, dimensions): (usize, usize),
        wanted: Count,
        with_scree: bool,
    ) -> Need {
        let (n, d) = (points as f64, dimensions as f64);
        let job = format!("clustering {}", count(points, "feature"));
        // The scree has the distances within a sample, its principal axes, and null sets like it.
        let sample = if with_scree { n.min(MAX_ROWS as f64) } else { 0.0 };
        let scree = 2.0 * sample * sample + 8.0 * d * (3.0 * sample + 4.0 * sample.min(d));
        let start = 80.0 * n + 32.0 * wanted.most().min(points) as f64 * d;
        let need = match self {
            Self::KMeans => Need::new(job, 4.0 * n * d),
            // The distances, the bands that fill them, and the rows on the engine.
            Self::Hierarchical { .. } => {
                let bands = (8.0 * n * n).min(f64::from(64 << 20));
                Need::new(format!("hierarchical {job}"), 2.0 * n * n + bands + 16.0 * n * d)
                    .or("keep fewer features, or use k-means")
            }
        };
        need.and(scree).per_thread(start + 24.0 * sample * d.min(MAX_AXES as f64))
    }
}

/// Points, a method, and what it may use.
pub struct Clusterer<'a> {
    /// A row for each point, row-major, with no gaps.
    pub values: ArrayView2<'a, f64>,
    /// How to divide them.
    pub method: &'a Method,
    /// The seed of every random step.
    pub seed: u64,
    /// The device for the distances of hierarchical clustering.
    pub device: &'a Device,
    /// Empty at first. It is started when it is needed.
    pub engine: OnceLock<Engine>,
    /// The memory that the process must stay within.
    pub memory: Bytes,
    /// Where to report progress.
    pub progress: &'a dyn Progress,
}

/// Clusters, and what they were chosen from.
#[derive(Clone, Debug, PartialEq)]
pub struct Found {
    /// The clusters.
    pub clustering: Clustering,
    /// Present if it was asked for, or a rule chose the number of clusters.
    pub scree: Option<Scree>,
    /// The dendrogram of a hierarchical method.
    pub tree: Option<Tree>,
    /// The memberships and weighted centres of fuzzy clusters.
    pub fuzzy: Option<Fuzzy>,
}

impl Clusterer<'_> {
    /// Divides the points into `wanted` clusters.
    ///
    /// # Errors
    /// If there are too few points, or too many for the memory.
    pub fn cluster(&self, wanted: Count, with_scree: bool) -> Result<Found> {
        let n = self.values.nrows();
        let given = if let Count::Exactly(k) = wanted { Some(k) } else { None };
        let k = given.unwrap_or(1);
        ensure!((1..=n).contains(&k), "cannot make {k} clusters of {}", count(n, "feature"));
        check_magnitude(self.values)?;
        let with_scree = with_scree || given.is_none();
        let need = self.method.need(self.values.dim(), wanted, with_scree);
        need.run(self.memory, || self.divide(wanted, with_scree))
    }

    fn divide(&self, wanted: Count, with_scree: bool) -> Result<Found> {
        let n = self.values.nrows();
        let (mut tree, mut scree) = (None, None);
        if let Method::Hierarchical { metric, linkage } = *self.method {
            self.progress.stage("measuring distances", n as u64);
            let distances = self.distances(self.values, metric, self.progress)?;
            let sample = subsample(n, MAX_ROWS, self.seed);
            let among_sample = with_scree.then(|| distances.select(&sample));
            self.progress.stage("joining clusters", n as u64 - 1);
            let tree = &*tree.insert(Tree::build(distances, linkage, self.progress));
            if let Some(distances) = among_sample {
                let gap = gap(self.values, self.seed, self.progress)?;
                let cut = |k| Ok(Clustering::of(self.values, tree.cut(k)));
                scree = Some(Scree::new(gap, &sample, &distances, cut)?);
            }
        } else if with_scree {
            scree = Some(self.scree_of_kmeans()?);
        }

        let k = scree.as_ref().map_or(wanted.most(), |scree| scree.choose_aloud(wanted));
        self.progress.stage("clustering", 0);
        let clustering = match &tree {
            Some(tree) => Clustering::of(self.values, tree.cut(k)),
            None => Points::new(self.values)?.kmeans(k, STARTS, self.seed)?,
        };
        if clustering.partition.clusters() < k {
            let found = count(clustering.partition.clusters(), "cluster");
            log::warn!("the features have too few different shapes for {k} clusters; made {found}");
        }
        Ok(Found { clustering, scree, tree, fuzzy: None })
    }

    /// Fuzzy c-means instead of the method, with its number of clusters chosen by k-means.
    ///
    /// # Errors
    /// As for [`Fuzzy::fit`].
    pub fn fuzzy(&self, wanted: Count, fuzzifier: Option<f64>) -> Result<Found> {
        check_magnitude(self.values)?;
        Fuzzy::need(self.values.dim(), wanted, FUZZY_STARTS)
            .run(self.memory, || self.share(wanted, fuzzifier))
    }

    fn share(&self, wanted: Count, fuzzifier: Option<f64>) -> Result<Found> {
        let (k, scree) = match wanted {
            Count::Exactly(k) => (k, None),
            rule => self.scree_of_kmeans().map(|scree| (scree.choose_aloud(rule), Some(scree)))?,
        };
        self.progress.stage("clustering", 0);
        let fuzzy = Fuzzy::fit(self.values, k, fuzzifier, FUZZY_STARTS, self.seed)?;
        let clustering = Clustering::of(self.values, fuzzy.partition.clone());
        Ok(Found { clustering, scree, tree: None, fuzzy: Some(fuzzy) })
    }

    fn scree_of_kmeans(&self) -> Result<Scree> {
        let sample = Sample::new(self.values, self.seed, self.progress)?;
        let gap = gap_of(&sample, self.seed, self.progress)?;
        let sampled = self.values.select(Axis(0), &sample.rows);
        // The starts compete on the sample, and the winner goes on to all the rows.
        let (few, all) = (Points::new(sample.points.view())?, Points::new(self.values)?);
        let cluster = |k| {
            let best = few.kmeans(k, STARTS, self.seed)?.partition;
            Ok(all.kmeans_from(Clustering::of(sampled.view(), best).centres))
        };
        Scree::new(gap, &sample.rows, &Distances::euclidean(self.values, &sample.rows), cluster)
    }

    /// The distances between the points, if the method goes by them.
    pub(super) fn own_distances(&self) -> Result<Option<Distances>> {
        let Method::Hierarchical { metric, .. } = *self.method else { return Ok(None) };
        self.distances(self.values, metric, &()).map(Some)
    }

    /// Clusters slightly changed points in the way that gave `before`. If only a few have changed,
    /// `known` may give the old distances and those points.
    pub(super) fn recluster(
        &self,
        values: ArrayView2<f64>,
        before: &Clustering,
        known: Option<(&Distances, &[usize])>,
    ) -> Result<Clustering> {
        let Method::Hierarchical { metric, linkage } = *self.method else {
            return Ok(Points::new(values)?.kmeans_from(before.centres.clone()));
        };
        let distances = match known {
            Some((old, changed)) => self.updated(old.clone(), changed, values, metric)?,
            None => self.distances(values, metric, &())?,
        };
        let tree = Tree::build(distances, linkage, &());
        Ok(Clustering::of(values, tree.cut(before.partition.clusters())))
    }

    fn distances(
        &self,
        values: ArrayView2<f64>,
        metric: Metric,
        progress: &dyn Progress,
    ) -> Result<Distances> {
        let comparison = metric.comparison(values.to_owned(), None)?;
        ensure!(
            comparison.is_symmetric(),
            "a dendrogram needs the distance from x to y to equal that from y to x; choose another \
             --metric or --step-pattern"
        );
        let mut distances = Distances::zeros(values.nrows())?;
        self.load(comparison)?.stream_upper_triangle(|first, band| {
            distances.fill([first, 0], band, |score| as_distance(metric, score));
            progress.advance(band.nrows() as u64);
            Ok(())
        })?;
        Ok(distances)
    }

    /// Measures the distances to the `changed` points again.
    fn updated(
        &self,
        mut distances: Distances,
        changed: &[usize],
        values: ArrayView2<f64>,
        metric: Metric,
    ) -> Result<Distances> {
        let against = Some(values.select(Axis(0), changed));
        self.load(metric.comparison(values.to_owned(), against)?)?.stream_matrix(
            None,
            |first, band| {
                for (scores, point) in band.rows().into_iter().zip(first..) {
                    for (&score, &other) in scores.iter().zip(changed) {
                        distances.set(point, other, as_distance(metric, score));
                    }
                }
                Ok(())
            },
        )?;
        Ok(distances)
    }

    fn load(&self, comparison: Comparison) -> Result<Pairs> {
        if let Some(engine) = self.engine.get() {
            return engine.load(comparison);
        }
        let engine = Engine::open(self.device, comparison.work())?;
        self.engine.get_or_init(|| engine).load(comparison)
    }
}

fn as_distance(metric: Metric, score: f32) -> f32 {
    if metric.is_correlation() { (2.0 - 2.0 * score).sqrt() } else { score }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::distance::Named;
    use crate::simulate::TimeCourse;

    #[test]
    fn updated_distances_are_those_measured_afresh() {
        let course = TimeCourse { features: 70, ..TimeCourse::default() };
        let [old, other] = [0, 1].map(|seed| course.generate(seed).unwrap().values);
        let (mut new, changed) = (old.clone(), [69, 0, 31, 32]);
        changed.iter().for_each(|&row| new.row_mut(row).assign(&other.row(row)));
        for metric in [Metric::PEARSON, Metric::Named(Named::Acf), Metric::Named(Named::Frechet)] {
            let clusterer = Clusterer {
                values: old.view(),
                method: &Method::Hierarchical { metric, linkage: Linkage::Average },
                seed: 0,
                device: &Device::Cpu,
                engine: OnceLock::new(),
                memory: Bytes::UNLIMITED,
                progress: &(),
            };
            let known = clusterer.own_distances().unwrap().unwrap();
            let found = clusterer.updated(known, &changed, new.view(), metric).unwrap();
            let afresh = clusterer.distances(new.view(), metric, &()).unwrap();
            assert!(found.cells.iter().zip(afresh.cells).all(|(a, b)| (a - b).abs() < 1e-5));
        }
    }
}
