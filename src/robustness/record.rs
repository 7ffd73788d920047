//! What a sweep stores: the base, and a record of each trial.

use serde::{Deserialize, Serialize};

use crate::Partition;
use crate::cluster::Embedding;
use crate::stats::adjusted_mutual_information;

/// The models on the data as they are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Base {
    /// One for each model of the plan.
    pub fits: Vec<Fit>,
    /// The weighted model's eigenvectors. Trials start from them, which only saves time.
    pub embedding: Option<Embedding>,
}

/// One model on the data as they are.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Fit {
    /// Its clusters.
    pub partition: Partition,
    /// The number of edges of its network, or their total weight.
    pub edges: f64,
    /// The modularity of the clusters in that network.
    pub modularity: f64,
}

/// How one trial's clusters compare with the base's.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// One for each model of the plan.
    pub(super) outcomes: Vec<Outcome>,
    /// False if the weighted model's eigenvectors did not reach their tolerance.
    pub converged: bool,
    /// The name of the device that ran the trial, if it was noted.
    #[serde(default)]
    pub device: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct Outcome {
    pub ami: f64,
    pub clusters: usize,
    /// One bit for each row.
    stayed: Vec<u64>,
}

impl Outcome {
    pub fn new(base: &Partition, noisy: &Partition) -> Self {
        // A base cluster lives on as the noisy cluster that has most of its rows.
        let overlaps = base.overlaps(noisy);
        let heirs: Vec<usize> = overlaps
            .chunk_by(|a, b| a.ours == b.ours)
            .filter_map(|shares| shares.iter().max_by_key(|share| (share.items, share.theirs)))
            .map(|largest| largest.theirs)
            .collect();
        let mut stayed = vec![0; base.labels().len().div_ceil(64)];
        for (row, (&before, &after)) in base.labels().iter().zip(noisy.labels()).enumerate() {
            stayed[row / 64] |= u64::from(heirs[before as usize] == after as usize) << (row % 64);
        }
        Self { ami: adjusted_mutual_information(base, noisy), clusters: noisy.clusters(), stayed }
    }

    /// Whether a row stayed with its cluster.
    pub fn stayed(&self, row: usize) -> bool {
        self.stayed[row / 64] >> (row % 64) & 1 == 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_stays_if_it_goes_with_most_of_its_cluster() {
        let base = Partition::from_labels(vec![0, 0, 0, 0, 1, 1, 1]);
        let outcome = Outcome::new(&base, &Partition::from_labels(vec![5, 5, 2, 5, 2, 2, 7]));
        let stayed: Vec<_> = (0..7).map(|row| outcome.stayed(row)).collect();
        assert_eq!(stayed, [true, true, false, true, true, true, false]);
    }
}
