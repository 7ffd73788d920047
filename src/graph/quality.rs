//! What makes a partition good, and what moving a node gains.
//!
//! In the formulas, a graph has total weight m. Community c has n_c nodes, inner weight m_c, and
//! N_c pairs of nodes (ordered pairs if the graph is directed). D(q, p) is the Kullback-Leibler
//! divergence of two coin flips, negated if q < p.

use std::sync::LazyLock;

use libm::log;
use serde::{Deserialize, Serialize};

use super::adjacency::{Adjacency, Group, Weight};
use super::{Direction, Graph, Links};
use crate::Result;
use crate::error::ensure;
use crate::partition::Partition;

/// A function of a partition that Leiden maximises.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Quality {
    /// The share of weight inside communities, less that expected from the degrees (Newman and
    /// Girvan 2004).
    Modularity,
    /// Modularity with its expectation multiplied by a resolution (Reichardt and Bornholdt 2006).
    RbPotts {
        /// Higher values give smaller communities; 1 is modularity.
        resolution: f64,
    },
    /// Asymptotic surprise, m D(Σ m_c / m, Σ N_c / N) (Traag, Aldecoa and Delvenne 2015).
    Surprise,
    /// Σ N_c D(m_c / N_c, m / N), for unweighted graphs (Traag, Krings and Van Dooren 2013).
    Significance,
    /// The constant Potts model, Σ m_c - resolution N_c (Traag, Van Dooren and Nesterov 2011).
    Cpm {
        /// The density that a community must exceed.
        resolution: f64,
    },
}

impl Quality {
    /// Fails unless the resolution, if this quality has one, is finite and positive.
    pub(crate) fn check_resolution(self) -> Result<()> {
        if let Self::RbPotts { resolution } | Self::Cpm { resolution } = self {
            ensure!(
                resolution > 0.0 && resolution.is_finite(),
                "the resolution must be above 0 and finite, not {resolution}"
            );
        }
        Ok(())
    }

    /// What the command line and the results call it.
    pub fn name(self) -> &'static str {
        match self {
            Self::Modularity => "modularity",
            Self::RbPotts { .. } => "rb-potts",
            Self::Surprise => "surprise",
            Self::Significance => "significance",
            Self::Cpm { .. } => "cpm",
        }
    }

    /// The quality of a partition of the graph's nodes.
    pub fn of(self, graph: &Graph, partition: &Partition) -> f64 {
        let whole = Whole::of(graph);
        if whole.weight == 0.0 {
            return 0.0;
        }
        let groups = match &graph.links {
            Links::Counted(links) => groups(links, &graph.nodes, partition),
            Links::Weighted(links) => groups(links, &graph.nodes, partition),
        };
        match self {
            Self::Modularity => Potts::new(whole, 1.0).value(&groups) / whole.weight,
            Self::RbPotts { resolution } => {
                Potts::new(whole, resolution).value(&groups) / whole.weight
            }
            Self::Surprise => Surprise::new(whole).value(&groups),
            Self::Significance => Significance::new(whole).value(&groups),
            Self::Cpm { resolution } => Cpm { whole, resolution }.value(&groups),
        }
    }

    /// The simplest quality that has the same communities.
    pub(crate) fn simplified(self) -> Self {
        if self == (Self::RbPotts { resolution: 1.0 }) { Self::Modularity } else { self }
    }
}

pub(super) fn groups<W: Weight>(
    links: &Adjacency<W>,
    nodes: &[Group],
    partition: &Partition,
) -> Vec<Group> {
    let labels = partition.labels();
    let mut groups = vec![Group::default(); partition.clusters()];
    for (node, &label) in labels.iter().enumerate() {
        let earlier =
            links.links(node).filter(|&(other, _)| other < node && labels[other] == label);
        let link = earlier.map(|(_, weight)| weight.into()).sum();
        groups[label as usize] = groups[label as usize].with(&nodes[node], link);
    }
    groups
}

/// The totals of a whole graph.
#[derive(Clone, Copy)]
pub(super) struct Whole {
    pub weight: f64,
    nodes: f64,
    /// How many pairs two nodes make: 2 if order matters, else 1.
    orders: f64,
}

impl Whole {
    pub fn of(graph: &Graph) -> Self {
        let orders = if graph.direction == Direction::Directed { 2.0 } else { 1.0 };
        Self { weight: graph.total_weight(), nodes: graph.nodes() as f64, orders }
    }

    fn pairs_among(&self, size: f64) -> f64 {
        0.5 * self.orders * size * (size - 1.0)
    }

    fn pairs(&self) -> f64 {
        self.pairs_among(self.nodes)
    }
}

/// A node's tie to a community that it is not part of.
#[derive(Clone, Copy, Default)]
pub(super) struct Tie {
    pub group: Group,
    /// The weight of the edges between the two.
    pub link: f64,
}

/// A quality as the optimiser sees it, in units of edge weight.
pub(super) trait Objective {
    /// The quality of the partition into these groups.
    fn value(&self, groups: &[Group]) -> f64;

    /// What `node` would gain by leaving `home` for a given community.
    ///
    /// The function is also told the best gain so far. An answer above that is never too high; any
    /// other may be a mere bound.
    fn gains(&self, node: &Group, home: &Tie) -> impl Fn(&Tie, f64) -> f64;

    /// About how much a link of weight 1 is worth inside a community.
    fn per_link(&self) -> f64 {
        1.0
    }

    /// Moves will now be made in the partition into these groups.
    fn start(&mut self, _groups: &[Group]) {}

    /// `node` has moved.
    fn moved(&mut self, _node: &Group, _from: &Tie, _to: &Tie) {}
}

/// Σ m_c - resolution · out_c · in_c / m.
pub(super) struct Potts {
    /// resolution / m.
    expectation: f64,
}

impl Potts {
    pub fn new(whole: Whole, resolution: f64) -> Self {
        Self { expectation: resolution / whole.weight }
    }
}

impl Objective for Potts {
    fn value(&self, groups: &[Group]) -> f64 {
        groups.iter().map(|c| c.inner - self.expectation * c.outgoing * c.incoming).sum()
    }

    fn gains(&self, node: &Group, home: &Tie) -> impl Fn(&Tie, f64) -> f64 {
        let [out, into] = [node.outgoing, node.incoming].map(|degree| self.expectation * degree);
        let worth = move |c: &Tie| c.link - (out * c.group.incoming + into * c.group.outgoing);
        let at_home = worth(home);
        move |target, _| worth(target) - at_home
    }
}

pub(super) struct Cpm {
    pub whole: Whole,
    pub resolution: f64,
}

impl Objective for Cpm {
    fn value(&self, groups: &[Group]) -> f64 {
        groups.iter().map(|c| c.inner - self.resolution * self.whole.pairs_among(c.size)).sum()
    }

    fn gains(&self, node: &Group, home: &Tie) -> impl Fn(&Tie, f64) -> f64 {
        let per_member = self.resolution * self.whole.orders * node.size;
        move |target, _| {
            target.link - home.link - per_member * (target.group.size - home.group.size)
        }
    }
}

/// The relative change of its sums within which surprise is linear to about 1%.
const REACH: f64 = 0.01;

pub(super) struct Surprise {
    whole: Whole,
    /// Σ m_c and Σ N_c.
    inner: [f64; 2],
    current: f64,
    /// The derivatives by the two sums.
    slopes: [f64; 2],
    /// Changes of Σ m_c below this size are judged by the slopes alone.
    linear_reach: f64,
}

impl Surprise {
    pub fn new(whole: Whole) -> Self {
        Self { whole, inner: [0.0; 2], current: 0.0, slopes: [0.0; 2], linear_reach: 0.0 }
    }

    fn sums(&self, groups: &[Group]) -> [f64; 2] {
        let pairs = groups.iter().map(|c| self.whole.pairs_among(c.size)).sum();
        [groups.iter().map(|c| c.inner).sum(), pairs]
    }

    /// The surprise of the two sums, and its derivative by the first.
    fn at(&self, [weight, pairs]: [f64; 2]) -> (f64, f64) {
        let (q, p) = (weight / self.whole.weight, pairs / self.whole.pairs());
        let log_ratio = |a: f64, b: f64| if a > 0.0 && b > 0.0 { log(a / b) } else { 0.0 };
        let (inside, outside) = (log_ratio(q, p), log_ratio(1.0 - q, 1.0 - p));
        let divergence = weight * inside + (self.whole.weight - weight) * outside;
        (if q >= p { divergence } else { -divergence }, inside - outside)
    }

    fn set(&mut self, inner @ [weight, pairs]: [f64; 2]) {
        let outer = self.whole.weight - weight;
        let (value, per_weight) = self.at(inner);
        let per_pair = outer / (self.whole.pairs() - pairs) - weight / pairs;
        (self.inner, self.current, self.slopes) = (inner, value, [per_weight, per_pair]);
        // Where it is positive, surprise is convex, so its tangent never overstates a gain. Using it
        // for small changes saves two logarithms a candidate.
        let convex = value > 0.0 && per_pair.is_finite();
        self.linear_reach = if convex { REACH * weight.min(outer) } else { 0.0 };
    }

    fn change(&self, node: &Group, from: &Tie, to: &Tie) -> [f64; 2] {
        [to.link - from.link, self.whole.orders * node.size * (to.group.size - from.group.size)]
    }
}

impl Objective for Surprise {
    fn value(&self, groups: &[Group]) -> f64 {
        self.at(self.sums(groups)).0
    }

    fn gains(&self, node: &Group, home: &Tie) -> impl Fn(&Tie, f64) -> f64 {
        move |target, _| {
            let [weight, pairs] = self.change(node, home, target);
            if weight.abs() < self.linear_reach && pairs > -REACH * self.inner[1] {
                weight * self.slopes[0] + pairs * self.slopes[1]
            } else {
                self.at([self.inner[0] + weight, self.inner[1] + pairs]).0 - self.current
            }
        }
    }

    fn per_link(&self) -> f64 {
        self.slopes[0]
    }

    fn start(&mut self, groups: &[Group]) {
        self.set(self.sums(groups));
    }

    fn moved(&mut self, node: &Group, from: &Tie, to: &Tie) {
        let [weight, pairs] = self.change(node, from, to);
        self.set([self.inner[0] + weight, self.inner[1] + pairs]);
    }
}

pub(super) struct Significance {
    whole: Whole,
    density: f64,
    /// -ln p and -ln(1 - p) for the graph's density p.
    surprisals: [f64; 2],
    x_log_x: &'static [f64],
}

impl Significance {
    pub fn new(whole: Whole) -> Self {
        static X_LOG_X: LazyLock<Vec<f64>> =
            LazyLock::new(|| (0..1 << 16).map(f64::from).map(|x| x * log(x.max(1.0))).collect());
        let density = whole.weight / whole.pairs();
        let surprisals = [density, 1.0 - density].map(|p| if p > 0.0 { -log(p) } else { 0.0 });
        Self { whole, density, surprisals, x_log_x: &X_LOG_X }
    }

    /// N_c D(m_c / N_c, p), expanded so that it needs x ln x of whole numbers only.
    fn of(&self, group: &Group) -> f64 {
        let x_log_x =
            |x: f64| self.x_log_x.get(x as u32 as usize).map_or_else(|| x * log(x), |&y| y);
        let (edges, pairs) = (group.inner, self.whole.pairs_among(group.size));
        let gaps = pairs - edges;
        let entropy = x_log_x(pairs) - x_log_x(edges) - x_log_x(gaps);
        let divergence = edges * self.surprisals[0] + gaps * self.surprisals[1] - entropy;
        if edges >= self.density * pairs { divergence } else { -divergence }
    }
}

impl Objective for Significance {
    fn value(&self, groups: &[Group]) -> f64 {
        groups.iter().map(|group| self.of(group)).sum()
    }

    fn gains(&self, node: &Group, home: &Tie) -> impl Fn(&Tie, f64) -> f64 {
        let worth = |c: &Tie| self.of(&c.group.with(node, c.link)) - self.of(&c.group);
        let at_home = worth(home);
        move |target, best| {
            // To a community denser than the graph, an edge adds at most -ln p.
            let at_most = (node.inner + target.link) * self.surprisals[0] - at_home;
            if at_most <= best { at_most } else { worth(target) - at_home }
        }
    }

    fn per_link(&self) -> f64 {
        self.surprisals[0]
    }
}

#[cfg(test)]
mod tests;
