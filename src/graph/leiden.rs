//! The Leiden algorithm (Traag, Waltman and van Eck 2019), for any quality.
//!
//! Each level moves nodes between communities, refines the communities into connected parts, and
//! makes each part a node of the next level. It ends when every community is one node, which is
//! why communities are connected.

mod level;
mod tally;

use self::level::{Communities, Level};
use super::adjacency::{Adjacency, Group, Weight};
use super::quality::{Cpm, Objective, Potts, Significance, Surprise, Whole};
use super::{Graph, Links, Quality};
use crate::error::ensure;
use crate::partition::Partition;
use crate::{Result, random};

/// Passes through all levels, each starting from the last one's result.
const ITERATIONS: usize = 2;

/// Finds communities of high `quality`, on one thread. Each is connected.
///
/// # Errors
/// If the quality does not suit the graph, or its resolution is not positive.
pub fn leiden(graph: &Graph, quality: Quality, seed: u64) -> Result<Partition> {
    quality.check_resolution()?;
    ensure!(
        quality != Quality::Significance || matches!(graph.links, Links::Counted(_)),
        "significance counts edges and cannot use weights; drop --weighted or use surprise"
    );
    let whole = Whole::of(graph);
    ensure!(whole.weight.is_finite(), "the weights are too large to add up; rescale them");
    let labels = match quality {
        Quality::Modularity => optimise(graph, Potts::new(whole, 1.0), seed),
        Quality::RbPotts { resolution } => optimise(graph, Potts::new(whole, resolution), seed),
        Quality::Surprise => optimise(graph, Surprise::new(whole), seed),
        Quality::Significance => optimise(graph, Significance::new(whole), seed),
        Quality::Cpm { resolution } => optimise(graph, Cpm { whole, resolution }, seed),
    };
    Ok(Partition::from_labels(labels))
}

fn optimise(graph: &Graph, objective: impl Objective, seed: u64) -> Vec<u32> {
    let rng = random::stream(seed, "leiden", &[]);
    // Far above the rounding error of a gain, so that no node moves back and forth for ever.
    let least_gain = 1e-12 * graph.total_weight();
    let mut search = Search {
        objective,
        rng,
        least_gain,
        mean_weight: graph.total_weight() / graph.nodes() as f64,
    };
    let mut communities = Communities::singletons(&graph.nodes);
    for _ in 0..ITERATIONS {
        communities = match &graph.links {
            Links::Counted(links) => iterate(links, &graph.nodes, communities, &mut search),
            Links::Weighted(links) => iterate(links, &graph.nodes, communities, &mut search),
        };
    }
    communities.labels
}

/// What all levels of one run share.
struct Search<O> {
    objective: O,
    rng: rand::rngs::ChaCha8Rng,
    least_gain: f64,
    /// Of a node's edges. In this unit, any link weight suits f32.
    mean_weight: f64,
}

fn iterate<W: Weight>(
    links: &Adjacency<W>,
    nodes: &[Group],
    mut communities: Communities,
    search: &mut Search<impl Objective>,
) -> Communities {
    // For each original node, the node of the current level that holds it.
    let mut holders: Vec<u32> = (0..nodes.len() as u32).collect();
    let mut next = Level::new(links, nodes, search).coarsen(&mut communities);
    while let Some((links, parts)) = next {
        holders.iter_mut().for_each(|holder| *holder = parts.labels[*holder as usize]);
        next = Level::new(&links, &parts.groups, search).coarsen(&mut communities);
    }
    let labels = holders.iter().map(|&holder| communities.labels[holder as usize]).collect();
    Communities { labels, groups: communities.groups }
}

#[cfg(test)]
mod tests;
