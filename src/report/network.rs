//! A view of a dense network that Cytoscape can lay out: each node with its nearest few.

use super::MAX_EDGES;
use crate::engine::Neighbour;
use crate::io::frame::{Column, Frame};
use crate::io::graphml::GraphMl;

const NEIGHBOURS: usize = 10;

/// How many neighbours each of this many nodes may keep.
pub(super) fn neighbours(nodes: usize) -> usize {
    (MAX_EDGES / nodes.max(1)).clamp(1, NEIGHBOURS)
}

/// Joins each node to its `nearest`, with their scores as the attribute `score`.
pub(super) fn undirected(
    nodes: Frame,
    nearest: &[Vec<Neighbour>],
    score: &str,
    description: String,
) -> GraphMl {
    let mut edges = Vec::new();
    for (row, others) in (0..).zip(nearest) {
        edges.extend(others.iter().map(|n| ([n.column.min(row), n.column.max(row)], n.score)));
    }
    edges.sort_by_key(|&(ends, _)| ends);
    edges.dedup_by_key(|(ends, _)| *ends);
    let rounded = edges.iter().map(|(_, score)| (score * 1e6).round() / 1e6).collect();
    GraphMl {
        description,
        directed: false,
        nodes: nodes.rows(),
        node_attributes: nodes.columns,
        edges: edges.into_iter().map(|(ends, _)| ends).collect(),
        edge_attributes: vec![Column::numbers(score, rounded)],
    }
}
