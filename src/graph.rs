//! Graphs, and their communities by the Leiden algorithm.
//!
//! ```
//! use cotempo::graph::{Direction, Graph, Quality, leiden};
//!
//! // Two triangles joined by one edge.
//! let edges = [[0, 1], [1, 2], [2, 0], [3, 4], [4, 5], [5, 3], [2, 3]];
//! let graph = Graph::unweighted(6, &edges, Direction::Undirected);
//! assert_eq!(leiden(&graph, Quality::Modularity, 0)?.labels(), [0, 0, 0, 1, 1, 1]);
//! # Ok::<(), cotempo::Error>(())
//! ```

mod adjacency;
mod edges;
mod leiden;
mod quality;

use adjacency::{Adjacency, Group};
pub(crate) use edges::Edges;
pub use leiden::leiden;
pub use quality::Quality;

use crate::memory::Need;
use crate::text::count;

/// Whether an edge from a to b differs from one from b to a.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    /// It does, so a mutual pair is two edges.
    Directed,
    /// It does not.
    Undirected,
}

/// A graph without loops or repeated edges.
///
/// No quality depends on the direction of a single edge, only on in- and out-degrees. So a
/// directed graph is stored as symmetric links, each weighing as much as both directions together.
pub struct Graph {
    links: Links,
    nodes: Vec<Group>,
    direction: Direction,
}

enum Links {
    Counted(Adjacency<u8>),
    Weighted(Adjacency<f64>),
}

impl Graph {
    /// A graph from `[source, target]` pairs. Loops are left out, and a repeated edge counts once.
    ///
    /// # Panics
    /// If an edge names a node that is not below `nodes`.
    pub fn unweighted(nodes: usize, edges: &[[u32; 2]], direction: Direction) -> Self {
        Edges::new(nodes, edges.iter().map(|&ends| (ends, 1)), direction).at_least(1)
    }

    /// Like [`Graph::unweighted`], with a finite weight of zero or more for each edge.
    /// A repeated edge takes its largest weight.
    pub fn weighted(
        nodes: usize,
        edges: &[[u32; 2]],
        weights: &[f64],
        direction: Direction,
    ) -> Self {
        assert_eq!(edges.len(), weights.len());
        Edges::new(nodes, edges.iter().copied().zip(weights.iter().copied()), direction).weighted()
    }

    /// The memory that it takes to make a graph of this size, and to find its communities.
    pub fn need(nodes: usize, edges: usize, is_weighted: bool) -> Need {
        // Sorting holds two copies of each edge under both its ends.
        let bytes = if is_weighted { 96.0 } else { 36.0 } * edges as f64 + 200.0 * nodes as f64;
        Need::new(format!("a graph of {}", count(edges, "edge")), bytes).or("keep fewer edges")
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.nodes.len()
    }

    /// The number of edges, or their total weight.
    pub fn total_weight(&self) -> f64 {
        self.nodes.iter().map(|node| node.outgoing).sum()
    }
}
