//! Measures of clusterings of each size, and the rules that choose a size from them.

use std::str::FromStr;

use rayon::prelude::*;
use serde::Serialize;

use super::{Clustering, Distances, GapPoint};
use crate::error::invalid;
use crate::text::count;
use crate::{Error, Result};

/// The elbow is sought among this many sizes first.
const ELBOW_RANGE: usize = 10;

/// A number of clusters, or the rule that chooses it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Count {
    /// Where the log of the within-cluster sum of squares bends most.
    Elbow,
    /// The best mean silhouette.
    Silhouette,
    /// By the gap statistic.
    Gap,
    /// This many.
    #[serde(untagged)]
    Exactly(usize),
}

impl Count {
    /// The most clusters that it can come to.
    pub(super) fn most(self) -> usize {
        if let Self::Exactly(clusters) = self { clusters } else { super::gap::MAX_CLUSTERS }
    }
}

impl FromStr for Count {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match (text, text.parse()) {
            ("elbow", _) => Ok(Self::Elbow),
            ("silhouette", _) => Ok(Self::Silhouette),
            ("gap", _) => Ok(Self::Gap),
            (_, Ok(clusters @ 1..)) => Ok(Self::Exactly(clusters)),
            _ => Err(invalid!("expected auto, elbow, silhouette, gap or a number of at least 1")),
        }
    }
}

/// How well the points fall into 1, 2, ... clusters.
#[derive(Clone, Debug, PartialEq)]
pub struct Scree {
    /// For K = 1, 2, ...
    pub points: Vec<ScreePoint>,
    by_gap: usize,
}

/// The measures of one clustering.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct ScreePoint {
    /// The sum of the squared distances from the points to their cluster's mean.
    pub within: f64,
    /// The mean silhouette of a sample of the points; NaN for one cluster.
    pub silhouette: f64,
    /// K, and the gap statistic of k-means.
    pub gap: GapPoint,
}

impl Scree {
    /// Measures a clustering for each point of `gap`. `distances` are those among `sample`.
    pub(super) fn new(
        gap: super::Gap,
        sample: &[usize],
        distances: &Distances,
        cluster: impl Fn(usize) -> Result<Clustering> + Sync,
    ) -> Result<Self> {
        let measure = |&gap: &GapPoint| {
            let Clustering { partition, within, .. } = cluster(gap.clusters)?;
            let labels: Vec<_> = sample.iter().map(|&at| partition.labels()[at] as usize).collect();
            Ok(ScreePoint { within, silhouette: silhouette(distances, &labels), gap })
        };
        let points = gap.curve.par_iter().map(measure).collect::<Result<_>>()?;
        Ok(Self { points, by_gap: gap.chosen })
    }

    /// The number of clusters that `count` comes to.
    pub fn choose(&self, count: Count) -> usize {
        match count {
            Count::Exactly(clusters) => clusters,
            Count::Gap => self.by_gap,
            Count::Silhouette => {
                first_peak(self.points.iter().map(|point| point.silhouette), -1.0).unwrap_or(1)
            }
            Count::Elbow => {
                elbow(&self.points.iter().map(|point| point.within).collect::<Vec<_>>())
            }
        }
    }

    /// The same, with a note of what each rule would choose.
    pub(super) fn choose_aloud(&self, used: Count) -> usize {
        let [k, elbow, silhouette, gap] =
            [used, Count::Elbow, Count::Silhouette, Count::Gap].map(|rule| self.choose(rule));
        log::info!(
            "making {} (the elbow suggests {elbow}, the silhouette {silhouette} and the gap \
             statistic {gap}); --clusters sets another number",
            count(k, "cluster")
        );
        k
    }
}

/// The K whose log sum lies farthest below the line from the first to the last.
fn elbow(sums: &[f64]) -> usize {
    // Below this the sums are rounding, as when there are only a few different points.
    let logs: Vec<f64> = sums.iter().map(|sum| sum.max(1e-12 * sums[0]).ln()).collect();
    let within = |range: usize| {
        let logs = &logs[..range.min(logs.len())];
        let slope = (logs[logs.len() - 1] - logs[0]) / (logs.len() - 1) as f64;
        first_peak(logs.iter().zip(0..).map(|(log, k)| logs[0] + slope * f64::from(k) - log), 1e-9)
    };
    // A curve that has not begun to level off has its elbow further on.
    within(ELBOW_RANGE).or(within(logs.len())).unwrap_or(logs.len())
}

/// The place, from 1, of the greatest value above `floor`.
fn first_peak(values: impl Iterator<Item = f64>, floor: f64) -> Option<usize> {
    let above = values.zip(1..).filter(|&(value, _)| value > floor);
    above.min_by(|a, b| b.0.total_cmp(&a.0)).map(|(_, place)| place)
}

/// The mean of (b - a) / max(a, b), with a a point's mean distance to the rest of its cluster and b
/// to the nearest other cluster (Rousseeuw 1987). A point alone in its cluster counts as 0.
fn silhouette(distances: &Distances, labels: &[usize]) -> f64 {
    let clusters = labels.iter().max().map_or(0, |last| last + 1);
    let mut sizes = vec![0.0; clusters];
    labels.iter().for_each(|&label| sizes[label] += 1.0);
    if sizes.iter().filter(|&&size| size > 0.0).count() < 2 {
        return f64::NAN;
    }
    // By cluster, then point: the sum of the point's distances to that cluster.
    let (n, mut cells) = (labels.len(), distances.cells.as_slice());
    let mut sums = vec![0.0_f32; clusters * n];
    for (point, &label) in labels.iter().enumerate() {
        let row;
        (row, cells) = cells.split_at(n - point - 1);
        sums[label * n + point + 1..].iter_mut().zip(row).for_each(|(sum, d)| *sum += d);
        row.iter().zip(&labels[point + 1..]).for_each(|(d, other)| sums[other * n + point] += d);
    }
    let width = |(point, &own): (usize, &usize)| {
        let sum = |cluster: usize| f64::from(sums[cluster * n + point]);
        let others = (0..clusters).filter(|&cluster| cluster != own);
        let b = others.map(|cluster| sum(cluster) / sizes[cluster]).fold(f64::MAX, f64::min);
        let a = sum(own) / (sizes[own] - 1.0);
        if sizes[own] > 1.0 && a != b { (b - a) / a.max(b) } else { 0.0 }
    };
    labels.iter().enumerate().map(width).sum::<f64>() / n as f64
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;

    #[test]
    fn the_silhouette_is_that_worked_out_by_hand() {
        let values = array![[0.0], [5.0], [1.0], [7.0], [20.0]];
        let distances = Distances::euclidean(values.view(), &[0, 1, 2, 3, 4]);
        let expected = (5.0 / 6.0 + 2.5 / 4.5 + 4.0 / 5.0 + 4.5 / 6.5) / 5.0;
        assert!((silhouette(&distances, &[0, 1, 0, 1, 3]) - expected).abs() < 1e-12);
        assert!(silhouette(&distances, &[0; 5]).is_nan());
    }

    #[test]
    fn the_elbow_is_where_the_sums_level_off() {
        for planted in 2..=14 {
            let sum = |k: i32| f64::from((planted - k).max(0)) + 0.5 * 0.99_f64.powi(k);
            assert_eq!(elbow(&(1..=15).map(sum).collect::<Vec<_>>()), planted as usize);
        }
        assert_eq!(elbow(&[9.0, 4.0, 1e-30, 0.0, 0.0]), 3);
    }
}
