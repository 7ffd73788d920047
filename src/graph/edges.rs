//! From a list of edges in any order to a graph in canonical form.

use super::adjacency::{Adjacency, Group, Weight};
use super::{Direction, Graph, Links};

/// Edges filed under both their ends, sorted by neighbour, each with a strength.
///
/// Where the strength says how many of a nested family of graphs have the edge, one `Edges` serves
/// the whole family.
pub(crate) struct Edges<T> {
    offsets: Vec<usize>,
    entries: Vec<Entry<T>>,
    direction: Direction,
}

#[derive(Clone, Copy, Default)]
struct Entry<T> {
    neighbour: u32,
    /// The strengths of the edge to the neighbour and of the edge from it; zero if there is none.
    strengths: [T; 2],
}

impl<T: Copy + Default + PartialOrd> Edges<T> {
    /// Loops are left out, and a repeated edge takes its largest strength.
    pub fn new(
        nodes: usize,
        edges: impl Iterator<Item = ([u32; 2], T)> + Clone,
        direction: Direction,
    ) -> Self {
        let edges = edges.filter(|([source, target], _)| source != target);
        let mut offsets = vec![0; nodes + 1];
        edges.clone().for_each(|([source, target], _)| {
            offsets[source as usize + 1] += 1;
            offsets[target as usize + 1] += 1;
        });
        for node in 0..nodes {
            offsets[node + 1] += offsets[node];
        }

        let mut filing = Filing::new(&offsets);
        edges.for_each(|([source, target], strength)| {
            let back = if direction == Direction::Directed { T::default() } else { strength };
            filing.add(source, target, [strength, back]);
            filing.add(target, source, [back, strength]);
        });
        let mut edges = Self { offsets, entries: filing.entries, direction };
        let ascending = |a: &Entry<T>, b: &Entry<T>| a.neighbour < b.neighbour;
        if !(0..nodes).all(|node| edges.of(node).is_sorted_by(ascending)) {
            edges.sort();
            edges.merge_repeats();
        }
        edges
    }

    fn nodes(&self) -> usize {
        self.offsets.len() - 1
    }

    fn of(&self, node: usize) -> &[Entry<T>] {
        &self.entries[self.offsets[node]..self.offsets[node + 1]]
    }

    /// Transposing sorts each list in linear time, and leaves a symmetric matrix as it was.
    fn sort(&mut self) {
        let mut filing = Filing::new(&self.offsets);
        for node in 0..self.nodes() {
            for &Entry { neighbour, strengths: [to, from] } in self.of(node) {
                filing.add(neighbour, node as u32, [from, to]);
            }
        }
        self.entries = filing.entries;
    }

    fn merge_repeats(&mut self) {
        let larger = |a: T, b: T| if a > b { a } else { b };
        let (mut read, mut written) = (0, 0);
        for end in &mut self.offsets[1..] {
            let mut last = Entry { neighbour: u32::MAX, strengths: [T::default(); 2] };
            for index in read..*end {
                let Entry { neighbour, strengths: [to, from] } = self.entries[index];
                let is_new = neighbour != last.neighbour;
                let known = std::hint::select_unpredictable(is_new, [to, from], last.strengths);
                last =
                    Entry { neighbour, strengths: [larger(to, known[0]), larger(from, known[1])] };
                written += usize::from(is_new);
                self.entries[written - 1] = last;
            }
            read = std::mem::replace(end, written);
        }
        self.entries.truncate(written);
    }

    /// The links and nodes of the graph whose edges weigh `weigh(strength)`.
    fn weigh<W>(&self, weigh: impl Fn(T) -> W) -> (Adjacency<W>, Vec<Group>)
    where
        W: Weight + std::ops::Add<Output = W>,
    {
        let directed = self.direction == Direction::Directed;
        let mut offsets = vec![0];
        let mut neighbours = vec![0; self.entries.len()];
        let mut weights = vec![W::default(); self.entries.len()];
        let mut kept = 0;
        let node = |node| {
            let [mut outgoing, mut incoming] = [W::Sum::default(); 2];
            for entry in self.of(node) {
                let [to, from] = entry.strengths.map(&weigh);
                (outgoing, incoming) = (outgoing + W::Sum::from(to), incoming + W::Sum::from(from));
                let weight = if directed { to + from } else { to };
                // Writing first and then deciding to keep it avoids an unpredictable branch.
                (neighbours[kept], weights[kept]) = (entry.neighbour, weight);
                kept += usize::from(weight != W::default());
            }
            offsets.push(kept);
            let share = if directed { 1.0 } else { 0.5 };
            let [outgoing, incoming] = [outgoing, incoming].map(|sum| share * sum.into());
            Group { size: 1.0, inner: 0.0, outgoing, incoming }
        };
        let nodes = (0..self.nodes()).map(node).collect();
        neighbours.truncate(kept);
        weights.truncate(kept);
        (Adjacency { offsets, neighbours, weights }, nodes)
    }
}

impl Edges<u8> {
    /// The unweighted graph of the edges with at least this strength, which is above zero.
    pub fn at_least(&self, least: u8) -> Graph {
        assert!(u32::try_from(self.entries.len()).is_ok(), "edges are counted in 32 bits");
        let (links, nodes) = self.weigh(|strength| u8::from(strength >= least));
        Graph { links: Links::Counted(links), nodes, direction: self.direction }
    }
}

impl Edges<f64> {
    /// The graph whose edges weigh their strength.
    pub fn weighted(&self) -> Graph {
        let (links, nodes) = self.weigh(|strength| strength);
        Graph { links: Links::Weighted(links), nodes, direction: self.direction }
    }
}

/// A counting sort of entries by node.
struct Filing<T> {
    next: Vec<usize>,
    entries: Vec<Entry<T>>,
}

impl<T: Copy + Default> Filing<T> {
    fn new(offsets: &[usize]) -> Self {
        Self { next: offsets.to_vec(), entries: vec![Entry::default(); offsets[offsets.len() - 1]] }
    }

    fn add(&mut self, node: u32, neighbour: u32, strengths: [T; 2]) {
        let next = &mut self.next[node as usize];
        self.entries[*next] = Entry { neighbour, strengths };
        *next += 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn loops_and_repeats_are_dropped_and_mutual_pairs_weigh_two() {
        let edges = [[2, 0], [0, 1], [1, 1], [1, 0], [0, 1], [2, 0]];
        for (direction, total, first) in [
            (Direction::Directed, 3.0, [(1, 2), (2, 1)]),
            (Direction::Undirected, 2.0, [(1, 1), (2, 1)]),
        ] {
            let graph = Graph::unweighted(4, &edges, direction);
            let Links::Counted(links) = &graph.links else { panic!("it has weights") };
            assert_eq!(graph.total_weight(), total);
            assert_eq!(links.links(0).collect::<Vec<_>>(), first);
            assert!(links.neighbours(3).is_empty());
        }
    }

    #[test]
    fn a_repeated_edge_takes_its_largest_weight() {
        let (edges, weights) = ([[0, 1], [1, 0], [1, 2]], [0.25, 0.5, 0.0]);
        assert_eq!(Graph::weighted(3, &edges, &weights, Direction::Undirected).total_weight(), 0.5);
        assert_eq!(Graph::weighted(3, &edges, &weights, Direction::Directed).total_weight(), 0.75);
    }
}
