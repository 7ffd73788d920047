//! The dynamic hybrid cut of a dendrogram (Langfelder, Zhang and Horvath 2008): keep the branches
//! that are large, tight at their tip and distinct, then give them the rows that lie beside them.

mod assign;

use super::{Distances, Merge, Tree};

/// Joins above this height are ignored. It suits distances from 0 to 1.
const CUT_HEIGHT: f64 = 0.995;
/// For each deep split, the most that a core may scatter, as a share of the tree's height.
const SCATTERS: [f64; 5] = [0.64, 0.73, 0.82, 0.91, 0.95];

/// The settings of a cut.
#[derive(Clone, Copy, Debug)]
pub(super) struct HybridCut {
    /// The fewest rows of a cluster; at least 2.
    pub min_size: usize,
    /// From 0 to 4. Higher gives more clusters.
    pub deep_split: u8,
}

/// What a node of the tree has come to be.
#[derive(Clone, Copy)]
enum Node {
    Row(usize),
    /// An index of [`Walk::branches`].
    Branch(usize),
    /// An index of [`Walk::forks`].
    Fork(usize),
}

/// A simple branch, which may become a cluster.
struct Branch {
    /// In the order they joined. Empty once the branch is absorbed.
    rows: Vec<usize>,
    /// Where it met another branch that could stand alone.
    closed_at: Option<f64>,
}

/// The state of a walk up the tree.
struct Walk<'a> {
    distances: &'a Distances,
    min_size: usize,
    base: f64,
    max_scatter: f64,
    min_gap: f64,
    branches: Vec<Branch>,
    /// Compound branches: two sides that could both stand alone.
    forks: Vec<[Node; 2]>,
    /// For each row, the fork that it reached without being in a branch of it.
    hosts: Vec<Option<usize>>,
    /// For each row, the latest of its branches that were tight but were absorbed.
    fragments: Vec<Option<usize>>,
}

impl HybridCut {
    /// The rows of each cluster, ascending. `distances` are those that `tree` was built from.
    pub fn clusters(self, tree: &Tree, distances: &Distances) -> Vec<Vec<usize>> {
        let (merges, rows) = (&tree.merges, distances.points());
        let height = |merge: &Merge| f64::from(merge.height);
        let top = merges.last().map_or(0.0, height).min(CUT_HEIGHT);
        let below = &merges[..merges.partition_point(|merge| height(merge) <= top)];
        if below.len() < self.min_size {
            return Vec::new();
        }
        let fifth_percentile = (0.05 * merges.len() as f64).round_ties_even() as usize;
        let base = height(&merges[fifth_percentile.max(1) - 1]);
        let share = SCATTERS[usize::from(self.deep_split)];
        let mut walk = Walk {
            distances,
            min_size: self.min_size,
            base,
            max_scatter: base + share * (top - base),
            min_gap: 0.75 * (1.0 - share) * (top - base),
            branches: Vec::new(),
            forks: Vec::new(),
            hosts: vec![None; rows],
            fragments: vec![None; rows],
        };
        let mut nodes: Vec<_> = (0..rows).map(Node::Row).collect();
        for merge in below {
            let mut sides = merge.nodes;
            sides.sort_by_key(|node| node.checked_sub(rows).map_or(1, |at| merges[at].size));
            nodes.push(walk.join(sides.map(|node| nodes[node]), height(merge)));
        }
        let is_cluster = |&at: &usize| walk.is_cluster(&walk.branches[at], top);
        assign::complete(&walk, &Vec::from_iter((0..walk.branches.len()).filter(is_cluster)))
    }
}

impl Walk<'_> {
    /// Joins two nodes, of which the first has no more rows than the second.
    fn join(&mut self, [small, large]: [Node; 2], height: f64) -> Node {
        if let Node::Row(row) = small {
            return self.add(vec![row], large);
        }
        for (side, other) in [(small, large), (large, small)] {
            let Node::Branch(at) = side else { continue };
            let rows = &self.branches[at].rows;
            let scatter = self.scatter(rows);
            let is_diffuse = scatter > self.max_scatter || height - scatter < self.min_gap;
            if is_diffuse || rows.len() < self.min_size || height < self.base {
                let rows = std::mem::take(&mut self.branches[at].rows);
                for &row in rows.iter().filter(|_| !is_diffuse) {
                    self.fragments[row] = self.fragments[row].max(Some(at));
                }
                return self.add(rows, other);
            }
        }
        for side in [small, large] {
            if let Node::Branch(at) = side {
                self.branches[at].closed_at = Some(height);
            }
        }
        self.forks.push([small, large]);
        Node::Fork(self.forks.len() - 1)
    }

    fn add(&mut self, mut rows: Vec<usize>, to: Node) -> Node {
        match to {
            Node::Row(row) => {
                rows.push(row);
                self.branches.push(Branch { rows, closed_at: None });
                return Node::Branch(self.branches.len() - 1);
            }
            Node::Branch(at) => self.branches[at].rows.append(&mut rows),
            Node::Fork(at) => rows.iter().for_each(|&row| self.hosts[row] = Some(at)),
        }
        to
    }

    /// The mean distance within a branch's core: the rows that joined it first.
    fn scatter(&self, rows: &[usize]) -> f64 {
        let (size, least) = (rows.len() as f64, self.min_size as f64 / 2.0 + 1.0);
        let core =
            &rows[..if size > least { least + (size - least).sqrt() } else { size } as usize];
        let pairs = (1..core.len()).flat_map(|i| (0..i).map(move |j| (core[i], core[j])));
        let sum: f64 = pairs.map(|(a, b)| f64::from(self.distances.get(a, b))).sum();
        2.0 * sum / (core.len() * (core.len() - 1)) as f64
    }

    fn is_cluster(&self, Branch { rows, closed_at }: &Branch, top: f64) -> bool {
        rows.len() >= self.min_size && {
            let scatter = self.scatter(rows);
            scatter < self.max_scatter && closed_at.unwrap_or(top) - scatter > self.min_gap
        }
    }

    /// The branches beneath a fork.
    fn beneath(&self, fork: usize) -> Vec<usize> {
        let (mut found, mut left) = (Vec::new(), vec![Node::Fork(fork)]);
        while let Some(node) = left.pop() {
            match node {
                Node::Fork(at) => left.extend(self.forks[at]),
                Node::Branch(at) => found.push(at),
                Node::Row(_) => unreachable!("a fork joins no lone row"),
            }
        }
        found
    }
}
