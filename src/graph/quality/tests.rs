use rand::RngExt;
use rand::rngs::ChaCha8Rng;

use super::*;
use crate::random;

/// A dense matrix of edge weights: the plain definition to compare with.
struct Dense {
    weights: Vec<Vec<f64>>,
    direction: Direction,
}

impl Dense {
    /// Denser within than between the classes of `node % 3`.
    fn random(rng: &mut ChaCha8Rng, weighted: bool) -> Self {
        let n = rng.random_range(6..90);
        let direction = if rng.random() { Direction::Directed } else { Direction::Undirected };
        let mut weights = vec![vec![0.0; n]; n];
        for (i, j) in Self::pairs(n, direction) {
            if j == i + 1 || rng.random_bool(if i % 3 == j % 3 { 0.7 } else { 0.15 }) {
                weights[i][j] = if weighted { rng.random_range(0.1..3.0) } else { 1.0 };
            }
        }
        Self { weights, direction }
    }

    fn pairs(n: usize, direction: Direction) -> impl Iterator<Item = (usize, usize)> {
        let all = (0..n).flat_map(move |i| (0..n).map(move |j| (i, j)));
        all.filter(move |(i, j)| i < j || (i > j && direction == Direction::Directed))
    }

    fn graph(&self) -> Graph {
        let n = self.weights.len();
        let (edges, weights): (Vec<_>, Vec<_>) = Self::pairs(n, self.direction)
            .map(|(i, j)| ([i as u32, j as u32], self.weights[i][j]))
            .unzip();
        Graph::weighted(n, &edges, &weights, self.direction)
    }

    /// The quality in units of edge weight, straight from the papers' formulas.
    fn quality(&self, quality: Quality, labels: &[u32]) -> f64 {
        let divergence = |q: f64, p: f64| {
            let term = |a: f64, b: f64| if a > 0.0 && b > 0.0 { a * (a / b).ln() } else { 0.0 };
            (term(q, p) + term(1.0 - q, 1.0 - p)) * if q >= p { 1.0 } else { -1.0 }
        };
        let n = labels.len();
        let (mut m, mut pairs, mut sums) = (0.0, 0.0, vec![[0.0; 4]; n + 1]);
        for (i, j) in Self::pairs(n, self.direction) {
            let (w, a, b) = (self.weights[i][j], labels[i] as usize, labels[j] as usize);
            (m, pairs) = (m + w, pairs + 1.0);
            sums[a][2] += w;
            sums[b][3] += w;
            if a == b {
                (sums[a][0], sums[a][1]) = (sums[a][0] + w, sums[a][1] + 1.0);
            }
        }
        let sum = |term: &dyn Fn([f64; 4]) -> f64| sums.iter().map(|&c| term(c)).sum::<f64>();
        let expected = |[_, _, out, into]: [f64; 4]| match self.direction {
            Direction::Directed => out * into / m,
            Direction::Undirected => (out + into).powi(2) / (4.0 * m),
        };
        match quality {
            Quality::Modularity => sum(&|c| c[0] - expected(c)),
            Quality::RbPotts { resolution } => sum(&|c| c[0] - resolution * expected(c)),
            Quality::Cpm { resolution } => sum(&|c| c[0] - resolution * c[1]),
            Quality::Surprise => m * divergence(sum(&|c| c[0]) / m, sum(&|c| c[1]) / pairs),
            Quality::Significance => sum(&|c| c[1] * divergence(c[0] / c[1].max(1.0), m / pairs)),
        }
    }
}

/// Walks through random moves, comparing each predicted gain with the change of the definition.
/// `slack` is how far a gain may be understated, for each unit of weight that changes sides.
/// A loss needs far less accuracy.
fn check_gains<O: Objective>(quality: Quality, objective: impl Fn(Whole) -> O, slack: f64) {
    for seed in 0..30 {
        let rng = &mut random::stream(seed, "gains", &[]);
        let dense = Dense::random(rng, quality != Quality::Significance && seed % 2 == 0);
        let graph = dense.graph();
        let Links::Weighted(links) = &graph.links else { panic!("it has no weights") };
        let n = graph.nodes();
        let noisy_class =
            |node| if rng.random_bool(0.8) { node % 3 } else { rng.random_range(0..4) };
        let start = Partition::from_labels((0..n as u32).map(noisy_class).collect());
        let (mut labels, mut groups) =
            (start.labels().to_vec(), groups(links, &graph.nodes, &start));
        groups.push(Group::default());

        let mut objective = objective(Whole::of(&graph));
        objective.start(&groups);
        for _ in 0..12 {
            let before = dense.quality(quality, &labels);
            assert!((objective.value(&groups) - before).abs() < 1e-8, "{quality:?}, seed {seed}");
            let (node, target) = (rng.random_range(0..n), rng.random_range(0..groups.len()));
            let (mover, label) = (&graph.nodes[node], labels[node] as usize);
            if target == label {
                continue;
            }
            let link = |to: usize| -> f64 {
                links.links(node).filter(|&(u, _)| labels[u] as usize == to).map(|(_, w)| w).sum()
            };
            let home = Tie { group: groups[label].without(mover, link(label)), link: link(label) };
            let tie = Tie { group: groups[target], link: link(target) };
            let predicted = objective.gains(mover, &home)(&tie, f64::NEG_INFINITY);
            objective.moved(mover, &home, &tie);
            (groups[label], groups[target]) = (home.group, tie.group.with(mover, tie.link));
            labels[node] = target as u32;

            let gain = dense.quality(quality, &labels) - before;
            let understated = gain - predicted;
            let slack = if gain < 0.0 { 100.0 * slack } else { slack };
            let allowed = -1e-8..1e-8 + slack * (home.link + tie.link + 1.0);
            assert!(allowed.contains(&understated), "{quality:?}, seed {seed}: {understated}");
        }
    }
}

#[test]
fn gains_equal_the_change_of_the_definition() {
    let resolution = 0.4;
    check_gains(Quality::Modularity, |whole| Potts::new(whole, 1.0), 0.0);
    check_gains(Quality::RbPotts { resolution }, |whole| Potts::new(whole, resolution), 0.0);
    check_gains(Quality::Cpm { resolution }, |whole| Cpm { whole, resolution }, 0.0);
    check_gains(Quality::Significance, Significance::new, 0.0);
}

#[test]
fn surprise_gains_are_close_and_never_overstated() {
    check_gains(Quality::Surprise, Surprise::new, 0.05);
}
