//! Leiden's inner loop: adding up a node's links by the label at their other end.
//!
//! Most links lead to the node's own label. Counting those in memory would make each addition wait
//! for the one before, so they are masked out in SIMD, and follow from the node's degree.

use fearless_simd::{Level, dispatch, prelude::*};

use crate::graph::adjacency::{Adjacency, Weight};

/// A dense counter for each label, and the list of those in use, so that clearing is cheap.
pub(super) struct Tally<W: Weight> {
    sums: Vec<W::Sum>,
    used: Vec<u32>,
    level: Level,
}

impl<W: Weight> Tally<W> {
    pub fn new(labels: usize) -> Self {
        Self { sums: vec![W::Sum::default(); labels], used: Vec::new(), level: Level::new() }
    }

    /// Adds the links of `node` that lead to other labels than `own`, and returns their sum.
    pub fn add(&mut self, links: &Adjacency<W>, node: usize, labels: &[u32], own: u32) -> W::Sum {
        let (neighbours, weights) = (links.neighbours(node), links.weights(node));
        dispatch!(self.level, simd => self.add_with(simd, neighbours, weights, labels, own))
    }

    #[inline(always)]
    fn add_with<S: Simd>(
        &mut self,
        simd: S,
        neighbours: &[u32],
        weights: &[W],
        labels: &[u32],
        own: u32,
    ) -> W::Sum {
        let (sums, mut total) = (&mut self.sums[..], W::Sum::default());
        let mut found = [0; 64];
        for (neighbours, weights) in neighbours.chunks(64).zip(weights.chunks(64)) {
            let (eights, rest) = neighbours.as_chunks::<8>();
            for (found, eight) in found.as_chunks_mut::<8>().0.iter_mut().zip(eights) {
                for lane in 0..8 {
                    found[lane] = labels[eight[lane] as usize];
                }
            }
            for (found, &neighbour) in found[8 * eights.len()..].iter_mut().zip(rest) {
                *found = labels[neighbour as usize];
            }
            let mut at_home = 0;
            for (index, found) in found.chunks_exact(S::u32s::LEN).enumerate() {
                at_home |= S::u32s::from_slice(simd, found).simd_eq(own).to_bitmask()
                    << (index * S::u32s::LEN);
            }

            let mut first_of_label = 0;
            for index in bits(!at_home & u64::MAX >> (64 - weights.len())) {
                let (sum, weight) =
                    (&mut sums[found[index] as usize], W::Sum::from(weights[index]));
                first_of_label |= u64::from(*sum == W::Sum::default()) << index;
                (*sum, total) = (*sum + weight, total + weight);
            }
            for index in bits(first_of_label) {
                self.used.push(found[index]);
            }
        }
        total
    }

    /// Hands over each label's sum, and forgets it.
    #[inline(always)]
    pub fn drain(&mut self, mut take: impl FnMut(u32, W::Sum)) {
        for &label in &self.used {
            take(label, std::mem::take(&mut self.sums[label as usize]));
        }
        self.used.clear();
    }
}

/// The positions of the set bits, ascending.
#[inline(always)]
fn bits(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let position = (mask != 0).then_some(mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        position
    })
}
