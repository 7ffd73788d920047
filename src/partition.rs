//! A division of items into clusters.

use serde::{Deserialize, Serialize};

/// A cluster for each item. Clusters are numbered from 0 by decreasing size, then by first item.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(from = "Vec<u32>", into = "Vec<u32>")]
pub struct Partition {
    labels: Vec<u32>,
    sizes: Vec<usize>,
}

impl Partition {
    /// Puts items with equal labels together. Memory use follows the largest label.
    pub fn from_labels(mut labels: Vec<u32>) -> Self {
        let bound = labels.iter().max().map_or(0, |&largest| largest as usize + 1);
        let (mut sizes, mut order) = (vec![0_usize; bound], Vec::new());
        for &label in &labels {
            if sizes[label as usize] == 0 {
                order.push(label as usize);
            }
            sizes[label as usize] += 1;
        }
        order.sort_by_key(|&label| std::cmp::Reverse(sizes[label]));
        let mut numbers = vec![0; bound];
        for (number, &label) in (0..).zip(&order) {
            numbers[label] = number;
        }
        labels.iter_mut().for_each(|label| *label = numbers[*label as usize]);
        Self { labels, sizes: order.iter().map(|&label| sizes[label]).collect() }
    }

    /// Each item's cluster.
    pub fn labels(&self) -> &[u32] {
        &self.labels
    }

    /// Each cluster's size, largest first.
    pub fn sizes(&self) -> &[usize] {
        &self.sizes
    }

    /// The number of clusters.
    pub fn clusters(&self) -> usize {
        self.sizes.len()
    }

    /// The number of clusters of one item.
    pub fn singletons(&self) -> usize {
        self.sizes.iter().rev().take_while(|&&size| size == 1).count()
    }

    /// Each cluster's items.
    pub(crate) fn members(&self) -> Members {
        Members::new(&self.labels, self.clusters())
    }

    /// How many items each cluster here shares with each of `other`, leaving out the zeros.
    /// Overlaps are in order of the cluster here.
    pub(crate) fn overlaps(&self, other: &Self) -> Vec<Overlap> {
        assert_eq!(self.labels.len(), other.labels.len());
        let (mut shared, mut overlaps) = (vec![0; other.clusters()], Vec::new());
        for (ours, items) in self.members().iter().enumerate() {
            let clusters = items.iter().map(|&item| other.labels[item as usize] as usize);
            clusters.clone().for_each(|theirs| shared[theirs] += 1);
            for theirs in clusters {
                if let items @ 1.. = std::mem::take(&mut shared[theirs]) {
                    overlaps.push(Overlap { ours, theirs, items });
                }
            }
        }
        overlaps
    }
}

impl From<Vec<u32>> for Partition {
    fn from(labels: Vec<u32>) -> Self {
        Self::from_labels(labels)
    }
}

impl From<Partition> for Vec<u32> {
    fn from(partition: Partition) -> Self {
        partition.labels
    }
}

/// One cell of a contingency table.
pub(crate) struct Overlap {
    pub ours: usize,
    pub theirs: usize,
    pub items: usize,
}

/// Items grouped by label, in ascending order.
pub(crate) struct Members {
    offsets: Vec<usize>,
    items: Vec<u32>,
}

impl Members {
    pub fn new(labels: &[u32], clusters: usize) -> Self {
        let mut offsets = vec![0; clusters + 1];
        labels.iter().for_each(|&label| offsets[label as usize] += 1);
        for cluster in 0..clusters {
            offsets[cluster + 1] += offsets[cluster];
        }
        let mut items = vec![0; labels.len()];
        for (item, &label) in labels.iter().enumerate().rev() {
            offsets[label as usize] -= 1;
            items[offsets[label as usize]] = item as u32;
        }
        Self { offsets, items }
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u32]> {
        self.offsets.windows(2).map(|ends| &self.items[ends[0]..ends[1]])
    }
}

#[cfg(test)]
mod tests {
    use super::Partition;

    #[test]
    fn clusters_are_numbered_by_size_then_by_first_item() {
        let partition = Partition::from_labels(vec![9, 4, 2, 2, 4, 2, 0]);
        assert_eq!(partition.labels(), [2, 1, 0, 0, 1, 0, 3]);
        assert_eq!((partition.sizes(), partition.singletons()), (&[3, 2, 1, 1][..], 2));
    }
}
