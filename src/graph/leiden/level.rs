//! One level of Leiden: move, refine, aggregate.

use rand::seq::SliceRandom;

use super::Search;
use super::tally::Tally;
use crate::graph::adjacency::{Adjacency, Group, Weight};
use crate::graph::quality::{Objective, Tie};
use crate::partition::Members;

/// How many visits ahead a node's links are fetched from memory.
const AHEAD: usize = 2;

/// A partition of a level's nodes, with the totals of each community.
pub(super) struct Communities {
    pub labels: Vec<u32>,
    pub groups: Vec<Group>,
}

impl Communities {
    pub fn singletons(nodes: &[Group]) -> Self {
        Self { labels: (0..nodes.len() as u32).collect(), groups: nodes.to_vec() }
    }

    /// Renumbers the communities so that none is empty.
    fn compact(&mut self) {
        let mut kept = 0;
        let renumber = |group: &Group| {
            kept += u32::from(group.size > 0.0);
            kept.wrapping_sub(1)
        };
        let numbers: Vec<u32> = self.groups.iter().map(renumber).collect();
        self.labels.iter_mut().for_each(|label| *label = numbers[*label as usize]);
        self.groups.retain(|group| group.size > 0.0);
    }

    fn all_alone(&self) -> bool {
        self.groups.len() == self.labels.len()
    }
}

pub(super) struct Level<'a, W: Weight, O> {
    links: &'a Adjacency<W>,
    nodes: &'a [Group],
    search: &'a mut Search<O>,
    /// The nodes that have links, shuffled.
    order: Vec<u32>,
    tally: Tally<W>,
}

impl<'a, W: Weight, O: Objective> Level<'a, W, O> {
    pub fn new(links: &'a Adjacency<W>, nodes: &'a [Group], search: &'a mut Search<O>) -> Self {
        let mut order: Vec<u32> = (0..nodes.len() as u32).collect();
        order.retain(|&node| !links.neighbours(node as usize).is_empty());
        order.shuffle(&mut search.rng);
        Self { links, nodes, search, order, tally: Tally::new(nodes.len()) }
    }

    /// Improves `communities`. Unless that is the end, returns the next level's links and the parts
    /// that are its nodes, and makes `communities` a partition of those.
    pub fn coarsen(
        mut self,
        communities: &mut Communities,
    ) -> Option<(Adjacency<W::Sum>, Communities)> {
        self.move_nodes(communities);
        if communities.all_alone() {
            return None;
        }
        let mut parts = self.refine(&communities.labels);
        if parts.all_alone() {
            parts = self.connected_parts(&communities.labels);
        }
        if parts.all_alone() {
            *communities = parts;
            return None;
        }
        let members = Members::new(&parts.labels, parts.groups.len());
        communities.labels =
            members.iter().map(|part| communities.labels[part[0] as usize]).collect();
        Some((self.aggregate(&parts.labels, &members), parts))
    }

    /// Moves each node to its best community, and revisits those that others' moves may have swayed.
    fn move_nodes(&mut self, communities: &mut Communities) {
        let n = self.nodes.len();
        let mut vacant: Vec<u32> = (communities.groups.len() as u32..n as u32).collect();
        // From singletons nearly every node moves, so the second round visits all, unasked.
        let mut revisit_all = communities.all_alone();
        communities.groups.resize(n, Group::default());
        self.search.objective.start(&communities.groups);

        // How much of each node's link weight must change sides before it might move. A node that
        // is due for a visit has a negative lead.
        let mut leads = vec![-1.0_f32; n];
        let (mut round, mut next) = (self.order.clone(), Vec::new());
        while !round.is_empty() {
            for (index, &node) in round.iter().enumerate() {
                self.links.prefetch(round.get(index + AHEAD));
                let (node, home) = (node as usize, communities.labels[node as usize]);
                let (target, lead) = self.visit(node, communities, vacant.last(), |_| true);
                leads[node] =
                    if revisit_all { -1.0 } else { (lead / self.search.mean_weight) as f32 };
                if target == home {
                    continue;
                }
                vacant.pop_if(|label| *label == target);
                if communities.groups[home as usize].size == 0.0 {
                    vacant.push(home);
                }
                if !revisit_all {
                    self.sway(node, [home, target], &communities.labels, &mut leads, &mut next);
                }
            }
            if !std::mem::take(&mut revisit_all) {
                round = std::mem::take(&mut next);
            }
        }
        communities.compact();
    }

    /// Lowers the leads of the neighbours of a node that has moved, and lists those that run out.
    fn sway(
        &self,
        node: usize,
        [from, to]: [u32; 2],
        labels: &[u32],
        leads: &mut [f32],
        due: &mut Vec<u32>,
    ) {
        let unit = self.search.mean_weight.recip();
        // The link is lost to one community and won by another.
        let costs = [0.0, unit, 2.0 * unit];
        for (neighbour, weight) in self.links.links(node) {
            let label = labels[neighbour];
            let cost = costs[usize::from(label != to) + usize::from(label == from)] * weight.into();
            let before = leads[neighbour];
            let after = before - cost as f32;
            leads[neighbour] = after;
            if (before.to_bits() ^ after.to_bits()) >> 31 == 1 {
                due.push(neighbour as u32);
            }
        }
    }

    /// Splits communities into connected parts: each node still alone joins its best part.
    fn refine(&mut self, communities: &[u32]) -> Communities {
        let mut parts = Communities::singletons(self.nodes);
        self.search.objective.start(&parts.groups);
        for index in 0..self.order.len() {
            self.links.prefetch(self.order.get(index + AHEAD));
            let node = self.order[index] as usize;
            // A part has the label of the node it grew from, and that node never leaves it.
            if parts.groups[node].size == self.nodes[node].size {
                let in_same_community = |part: u32| communities[part as usize] == communities[node];
                self.visit(node, &mut parts, None, in_same_community);
            }
        }
        parts.compact();
        parts
    }

    /// Moves a node to the best `allowed` community among its own, its neighbours' and the `vacant`
    /// one. Returns that community, and its lead over the next best in units of link weight.
    #[inline(always)]
    fn visit(
        &mut self,
        node: usize,
        Communities { labels, groups }: &mut Communities,
        vacant: Option<&u32>,
        allowed: impl Fn(u32) -> bool,
    ) -> (u32, f64) {
        let (mover, label) = (&self.nodes[node], labels[node]);
        let link = mover.outer() - self.tally.add(self.links, node, labels, label).into();
        let home = Tie { group: groups[label as usize].without(mover, link), link };

        let (mut best_gain, mut best) = (self.search.least_gain, (label, link));
        let mut runner_up = f64::NEG_INFINITY;
        let gains = self.search.objective.gains(mover, &home);
        let mut consider = |target: u32, link: f64| {
            let mut gain = gains(&Tie { group: groups[target as usize], link }, best_gain);
            if gain > best_gain && allowed(target) {
                (gain, best_gain, best) = (best_gain, gain, (target, link));
            }
            runner_up = if gain > runner_up { gain } else { runner_up };
        };
        self.tally.drain(|target, link| consider(target, link.into()));
        if let Some(&vacant) = vacant.filter(|_| home.group.size > 0.0) {
            consider(vacant, 0.0);
        }
        drop(gains);
        // A node that is alone has no community to be loyal to.
        let is_alone = best.0 == label && home.group.size == 0.0;
        let lead =
            if is_alone { 0.0 } else { (best_gain - runner_up) / self.search.objective.per_link() };

        let (target, link) = best;
        if target != label {
            let tie = Tie { group: groups[target as usize], link };
            self.search.objective.moved(mover, &home, &tie);
            // Rounding must not leave weight behind in an empty community.
            groups[label as usize] =
                if home.group.size > 0.0 { home.group } else { Group::default() };
            groups[target as usize] = tie.group.with(mover, link);
            labels[node] = target;
        }
        (target, if lead > 0.0 { lead } else { 0.0 })
    }

    /// The connected components of the communities, for when refinement merges nothing.
    fn connected_parts(&self, communities: &[u32]) -> Communities {
        const UNSEEN: u32 = u32::MAX;
        let mut parts = Communities { labels: vec![UNSEEN; self.nodes.len()], groups: Vec::new() };
        for start in 0..self.nodes.len() {
            if parts.labels[start] != UNSEEN {
                continue;
            }
            let (label, mut group) = (parts.groups.len() as u32, Group::default());
            parts.labels[start] = label;
            let mut stack = vec![start];
            while let Some(node) = stack.pop() {
                let mut inner = 0.0;
                for (neighbour, weight) in self.links.links(node) {
                    if communities[neighbour] == communities[start] {
                        inner += 0.5 * weight.into(); // Each link is seen from both its ends.
                        if std::mem::replace(&mut parts.labels[neighbour], label) == UNSEEN {
                            stack.push(neighbour);
                        }
                    }
                }
                group = group.with(&self.nodes[node], inner);
            }
            parts.groups.push(group);
        }
        parts
    }

    /// The links between parts.
    fn aggregate(&mut self, parts: &[u32], members: &Members) -> Adjacency<W::Sum> {
        let mut coarse =
            Adjacency { offsets: vec![0], neighbours: Vec::new(), weights: Vec::new() };
        for (part, nodes) in (0..).zip(members.iter()) {
            for (index, &node) in nodes.iter().enumerate() {
                self.links.prefetch(nodes.get(index + AHEAD));
                self.tally.add(self.links, node as usize, parts, part);
            }
            self.tally.drain(|neighbour, weight| {
                coarse.neighbours.push(neighbour);
                coarse.weights.push(weight);
            });
            coarse.offsets.push(coarse.neighbours.len());
        }
        coarse
    }
}
