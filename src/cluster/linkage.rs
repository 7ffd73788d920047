//! Agglomerative clustering by the nearest-neighbour chain (Murtagh 1983).
//!
//! Part of each row of a condensed matrix runs down a column, where every cell is a cache miss.
//! So the rows in use are copied out whole, searched and merged there, and written back only if
//! they fall out of use.

use clap::ValueEnum;
use fearless_simd::{Level, dispatch};
use rayon::prelude::*;
use serde::Serialize;

use super::distances::{Distances, start};
use crate::{Partition, Progress};

/// Rows that are kept whole; few in tests, so that small cases write rows back.
const ROWS_AT_HAND: usize = if cfg!(test) { 4 } else { 128 };
/// Cells of a column that one thread fetches.
const CHUNK: usize = 2048;
/// A greater or missing distance is taken as this, whose square can still be averaged.
const FAR: f32 = 1e15;

/// How the distance between two clusters follows from those between their points.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Linkage {
    /// The largest
    #[default]
    Complete,
    /// The mean
    Average,
    /// The rise in the within-cluster sum of squares (R's ward.D2)
    Ward,
}

/// The joining of two clusters. With n points, nodes below n are the points, and node n + i is the
/// cluster that merge i makes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Merge {
    /// The two nodes, the lower first.
    pub nodes: [usize; 2],
    /// The distance between them.
    pub height: f32,
    /// Their points together.
    pub size: usize,
}

/// A dendrogram.
#[derive(Clone, Debug, PartialEq)]
pub struct Tree {
    /// One fewer than there are points, by rising height.
    pub merges: Vec<Merge>,
}

impl Tree {
    /// Joins the two nearest clusters until one is left. Progress is reported in merges.
    pub fn build(distances: Distances, linkage: Linkage, progress: &dyn Progress) -> Self {
        let n = distances.points();
        let mut clusters = Clusters::new(distances, linkage);
        // A cluster goes by its first point, so cluster 0 is there to the end.
        let (mut chain, mut joins) = (Vec::new(), Vec::with_capacity(n));
        while joins.len() + 1 < n {
            let (top, below) = (chain.pop().unwrap_or(0), chain.last().copied());
            let row = clusters.row(top);
            let (nearest, least) = dispatch!(Level::new(), _ => first_least(row));
            match below.filter(|&below| row[below] <= least) {
                Some(below) => {
                    chain.pop();
                    let pair = [top.min(below), top.max(below)];
                    clusters.merge(pair, least);
                    joins.push((pair, if linkage == Linkage::Ward { least.sqrt() } else { least }));
                    progress.advance(1);
                }
                None => chain.extend([top, nearest]),
            }
        }

        // No join is lower than those it builds on, and a stable sort keeps it after them.
        joins.sort_by(|a, b| a.1.total_cmp(&b.1));
        let (mut nodes, mut sizes): (Vec<_>, _) = ((0..n).collect(), vec![1; n]);
        let merge = |(([a, b], height), node): (([usize; 2], f32), usize)| {
            let joined = [nodes[a].min(nodes[b]), nodes[a].max(nodes[b])];
            (nodes[a], sizes[a]) = (node, sizes[a] + sizes[b]);
            Merge { nodes: joined, height, size: sizes[a] }
        };
        Self { merges: joins.into_iter().zip(n..).map(merge).collect() }
    }

    /// The clusters when all but the last `clusters - 1` merges are made.
    pub fn cut(&self, clusters: usize) -> Partition {
        let n = self.merges.len() + 1;
        let made = n.saturating_sub(clusters.max(1));
        let mut roots: Vec<u32> = (0..(n + made) as u32).collect();
        for (index, merge) in self.merges[..made].iter().enumerate().rev() {
            merge.nodes.iter().for_each(|&node| roots[node] = roots[n + index]);
        }
        roots.truncate(n);
        Partition::from_labels(roots)
    }
}

/// The clusters so far, and the distances between them: squared, for Ward's linkage.
struct Clusters {
    linkage: Linkage,
    cells: Vec<f32>,
    /// The cell of clusters a < b is at `offsets[a] + b - 1`. Those that are gone have offset 0,
    /// so that reading them needs no branch and no fetch.
    offsets: Vec<usize>,
    /// 0 for a cluster, and infinity for one that is gone.
    floors: Vec<f32>,
    sizes: Vec<f32>,
    /// The most recently used is last. These are right where `cells` is stale.
    at_hand: Vec<Row>,
}

/// A cluster's distances to all others: infinite to itself and to those that are gone.
struct Row {
    cluster: usize,
    distances: Vec<f32>,
    is_stored: bool,
}

impl Clusters {
    fn new(distances: Distances, linkage: Linkage) -> Self {
        let (n, mut cells) = (distances.points(), distances.cells);
        cells.par_chunks_mut(CHUNK).for_each(|cells| {
            for cell in cells {
                let distance = if *cell < FAR { cell.max(0.0) } else { FAR };
                *cell = if linkage == Linkage::Ward { distance * distance } else { distance };
            }
        });
        let offsets = (0..n).map(|point| start(n, point).saturating_sub(point)).collect();
        let (floors, sizes) = (vec![0.0; n], vec![1.0; n]);
        Self { linkage, cells, offsets, floors, sizes, at_hand: Vec::new() }
    }

    fn row(&mut self, cluster: usize) -> &[f32] {
        let row = self.take(cluster);
        &self.at_hand.push_mut(row).distances
    }

    fn take(&mut self, cluster: usize) -> Row {
        if let Some(index) = self.at_hand.iter().rposition(|row| row.cluster == cluster) {
            return self.at_hand.remove(index);
        }
        let mut distances = match self.at_hand.len() < ROWS_AT_HAND {
            true => vec![0.0; self.sizes.len()],
            false => self.put_away_oldest(),
        };
        let (before, after) = distances.split_at_mut(cluster);
        before.par_chunks_mut(CHUNK).zip(self.offsets.par_chunks(CHUNK)).for_each(|(row, at)| {
            let column = &self.cells[cluster - 1..];
            row.iter_mut().zip(at).for_each(|(cell, &offset)| *cell = column[offset]);
        });
        let stored = &self.cells[start(self.sizes.len(), cluster)..][..after.len() - 1];
        after[1..].copy_from_slice(stored);
        after[0] = f32::INFINITY;
        distances.iter_mut().zip(&self.floors).for_each(|(cell, floor)| *cell += floor);
        self.at_hand.iter().for_each(|row| distances[row.cluster] = row.distances[cluster]);
        Row { cluster, distances, is_stored: true }
    }

    /// Returns its buffer.
    fn put_away_oldest(&mut self) -> Vec<f32> {
        let Row { cluster, distances, is_stored } = self.at_hand.remove(0);
        if !is_stored {
            for (&distance, &offset) in distances[..cluster].iter().zip(&self.offsets) {
                if distance.is_finite() {
                    self.cells[offset + cluster - 1] = distance;
                }
            }
            let later = &distances[cluster + 1..];
            self.cells[start(distances.len(), cluster)..][..later.len()].copy_from_slice(later);
        }
        distances
    }

    /// Joins `gone` to `kept`, by the formulas of Lance and Williams (1967).
    fn merge(&mut self, [kept, gone]: [usize; 2], between: f32) {
        let (Row { mut distances, .. }, other) = (self.take(kept), self.take(gone));
        let (a, b) = (self.sizes[kept], self.sizes[gone]);
        let cells = distances.iter_mut().zip(&other.distances).zip(&self.sizes);
        // The chain needs a merged cluster to be no nearer than both its parts, rounding or not.
        dispatch!(Level::new(), _ => match self.linkage {
            Linkage::Complete => cells.for_each(|((x, &y), _)| *x = x.max(y)),
            Linkage::Average => {
                cells.for_each(|((x, &y), _)| *x = ((a * *x + b * y) / (a + b)).max(x.min(y)));
            }
            Linkage::Ward => cells.for_each(|((x, &y), &c)| {
                *x = (((a + c) * *x + (b + c) * y - c * between) / (a + b + c)).max(x.min(y));
            }),
        });
        for row in &mut self.at_hand {
            (row.distances[kept], row.distances[gone]) = (distances[row.cluster], f32::INFINITY);
        }
        (self.sizes[kept], self.floors[gone], self.offsets[gone]) = (a + b, f32::INFINITY, 0);
        self.at_hand.push(Row { cluster: kept, distances, is_stored: false });
    }
}

/// The first place of the least value, and that value.
#[inline(always)]
fn first_least(values: &[f32]) -> (usize, f32) {
    const BLOCK: usize = 256;
    // The bits of numbers that are not negative sort as the numbers do, and integers vectorise.
    let bits = |value: &f32| value.abs().to_bits();
    let (mut first, mut least) = (0, u32::MAX);
    for (index, block) in values.chunks(BLOCK).enumerate() {
        let here = block.iter().map(bits).fold(u32::MAX, u32::min);
        if here < least {
            (first, least) = (index * BLOCK, here);
        }
    }
    let within = values[first..].iter().position(|value| bits(value) == least);
    (first + within.unwrap_or(0), f32::from_bits(least))
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, Axis};
    use rand::RngExt;

    use super::*;
    use crate::random;

    /// The distance between two sets of points, from its definition.
    fn between(values: &Array2<f64>, a: &[usize], b: &[usize], linkage: Linkage) -> f64 {
        let pairs = a.iter().flat_map(|&i| b.iter().map(move |&j| (i, j)));
        let distances = pairs.map(|(i, j)| (&values.row(i) - &values.row(j)).pow2().sum().sqrt());
        let [x, y] = [a, b].map(|set| values.select(Axis(0), set).mean_axis(Axis(0)).unwrap());
        let (m, n) = (a.len() as f64, b.len() as f64);
        match linkage {
            Linkage::Complete => distances.fold(0.0, f64::max),
            Linkage::Average => distances.sum::<f64>() / (m * n),
            Linkage::Ward => (2.0 * m * n / (m + n) * (x - y).pow2().sum()).sqrt(),
        }
    }

    fn tree_of(values: &Array2<f64>, linkage: Linkage) -> Tree {
        let all: Vec<_> = (0..values.nrows()).collect();
        Tree::build(Distances::euclidean(values.view(), &all), linkage, &())
    }

    #[test]
    fn every_merge_joins_two_nearest_clusters() {
        for (seed, &linkage) in (0..60).zip(Linkage::value_variants().iter().cycle()) {
            let mut rng = random::stream(seed, "points", &[]);
            // A coarse grid gives ties and repeated points.
            let (n, grid) = (rng.random_range(1..50), if seed % 2 == 0 { 3 } else { 1000 });
            let values = Array2::from_shape_simple_fn((n, 3), || rng.random_range(0..grid) as f64);
            let mut nodes: Vec<Vec<usize>> = (0..n).map(|point| vec![point]).collect();
            for Merge { nodes: joined, height, size } in tree_of(&values, linkage).merges {
                let left: Vec<_> = nodes.iter().filter(|node| !node.is_empty()).collect();
                let pairs = (0..left.len()).flat_map(|i| (0..i).map(move |j| (i, j)));
                let all = pairs.map(|(i, j)| between(&values, left[i], left[j], linkage));
                let least = all.fold(f64::MAX, f64::min);
                let [a, b] = joined.map(|node| std::mem::take(&mut nodes[node]));
                for truth in [least, between(&values, &a, &b, linkage)] {
                    assert!((f64::from(height) - truth).abs() <= 1e-5 * truth, "seed {seed}");
                }
                assert_eq!(size, a.len() + b.len());
                nodes.push([a, b].concat());
            }
            assert_eq!(nodes.last().unwrap().len(), n);
        }
    }

    #[test]
    fn a_cut_undoes_the_last_merges() {
        let tree =
            tree_of(&ndarray::array![[0.0], [10.0], [1.0], [13.0], [40.0]], Linkage::Average);
        let labels = [1, 2, 3, 5].map(|clusters| tree.cut(clusters).labels().to_vec());
        assert_eq!(labels, [[0; 5], [0, 0, 0, 0, 1], [0, 1, 0, 1, 2], [0, 1, 2, 3, 4]]);
    }
}
