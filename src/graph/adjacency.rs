//! Compressed adjacency lists, and the totals of a set of nodes.

use std::ops::Add;

use crate::memory::prefetch;

/// The weight of a link. Unweighted graphs add in integers, which is exact and much faster.
pub(super) trait Weight: Copy + Default + PartialEq + Into<f64> {
    /// Wide enough for the total of a graph.
    type Sum: Weight<Sum = Self::Sum> + Add<Output = Self::Sum> + From<Self>;
}

impl Weight for u8 {
    type Sum = u32;
}

impl Weight for u32 {
    type Sum = u32;
}

impl Weight for f64 {
    type Sum = f64;
}

/// Each node's neighbours, and the weight of the link to each, which is above zero.
pub(super) struct Adjacency<W> {
    /// Node `v` has the entries `offsets[v]..offsets[v + 1]`.
    pub offsets: Vec<usize>,
    pub neighbours: Vec<u32>,
    pub weights: Vec<W>,
}

impl<W: Copy> Adjacency<W> {
    pub fn neighbours(&self, node: usize) -> &[u32] {
        &self.neighbours[self.offsets[node]..self.offsets[node + 1]]
    }

    pub fn weights(&self, node: usize) -> &[W] {
        &self.weights[self.offsets[node]..self.offsets[node + 1]]
    }

    /// Starts loading a node's links. Nodes are visited in random order, which no cache foresees.
    #[inline]
    pub fn prefetch(&self, node: Option<&u32>) {
        if let Some(&node) = node {
            prefetch(self.neighbours(node as usize), 6);
            prefetch(self.weights(node as usize), 2);
        }
    }

    #[inline]
    pub fn links(&self, node: usize) -> impl Iterator<Item = (usize, W)> {
        let neighbours = self.neighbours(node).iter().map(|&neighbour| neighbour as usize);
        neighbours.zip(self.weights(node).iter().copied())
    }
}

/// All that a quality needs to know about a set of the original nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Group {
    /// The number of nodes.
    pub size: f64,
    /// The weight of the edges among them.
    pub inner: f64,
    /// Their total out-degree; half their degree if the graph is undirected.
    pub outgoing: f64,
    /// Their total in-degree; half their degree if the graph is undirected.
    pub incoming: f64,
}

impl Group {
    /// The weight of the edges that join it to the rest of the graph.
    pub fn outer(&self) -> f64 {
        self.outgoing + self.incoming - 2.0 * self.inner
    }

    /// The union with a group that is joined to this one by edges of weight `link`.
    pub fn with(&self, other: &Self, link: f64) -> Self {
        Self {
            size: self.size + other.size,
            inner: self.inner + other.inner + link,
            outgoing: self.outgoing + other.outgoing,
            incoming: self.incoming + other.incoming,
        }
    }

    /// What is left when `part` leaves, cutting edges of weight `link`.
    pub fn without(&self, part: &Self, link: f64) -> Self {
        Self {
            size: self.size - part.size,
            inner: self.inner - part.inner - link,
            outgoing: self.outgoing - part.outgoing,
            incoming: self.incoming - part.incoming,
        }
    }
}
