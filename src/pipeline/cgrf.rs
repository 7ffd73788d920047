//! CGRF (Hu et al. 2023): find the features that follow a target's time course, then look among
//! them for those whose past predicts it.

mod output;
mod profiles;
mod ranking;
mod scan;
mod target;

use ndarray::Axis;
use serde::Serialize;

pub use self::output::FILES;
pub use self::profiles::Profiles;
pub use self::ranking::{Cut, Ranking, Role};
pub use self::target::{Alternative, Target};
use super::Resources;
use crate::cluster::{self, Count, Fuzzy, Gap};
use crate::distance::Metric;
use crate::engine::{Dtw, Engine};
use crate::error::ensure;
use crate::memory::Need;
use crate::preprocess::Prepared;
use crate::regulation::{self, Edge, Lags, MAX_LFDR, Network};
use crate::{Progress, Result};

/// The most features that the stopping rule may send to the network, whose cost is their square.
const LARGEST_NETWORK: usize = 2000;
/// How many of the edges into a target are listed as its likely regulators.
const REGULATORS: usize = 10;

/// What to look for, and how.
#[derive(Clone, Debug, Serialize)]
pub struct Options {
    /// The ids of the targets.
    pub targets: Vec<String>,
    /// The number of fuzzy clusters. `None` takes it from the gap statistic.
    pub clusters: Option<usize>,
    /// The starts of the clustering.
    pub starts: usize,
    /// The LOESS span. `None` takes it from cross-validation.
    pub span: Option<f64>,
    /// How to compare a feature with a target's template.
    pub metric: Metric,
    /// Whether a feature may match the template upside down, as a repressor would.
    pub mirror: bool,
    /// Keep this many features for each target, instead of applying the stopping rule.
    pub top: Option<usize>,
    /// The fewest members of the target's cluster at which the rule may stop.
    pub min_core: usize,
    /// The VAR's shrinkage. `None` estimates it.
    pub shrinkage: Option<f64>,
    /// Whether to rank by all 20 distances too.
    pub compare_distances: bool,
    /// Seeds the clustering.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            targets: Vec::new(),
            clusters: None,
            starts: 10,
            span: None,
            metric: Metric::Dtw(Dtw::default()),
            mirror: false,
            top: None,
            min_core: 10,
            shrinkage: None,
            compare_distances: false,
            seed: 0,
        }
    }
}

/// The outcome of an analysis. A feature is a row of `profiles`, except in the edges.
pub struct Analysis {
    /// The time courses that were compared.
    pub profiles: Profiles,
    /// The gap statistic, if it chose the number of clusters.
    pub gap: Option<Gap>,
    /// The clusters of the profiles.
    pub clusters: Fuzzy,
    /// Each target's template, ranking and cut.
    pub targets: Vec<Target>,
    /// The features of the network, ascending. An edge's ends are indices into these.
    pub nodes: Vec<usize>,
    /// The lagged associations among them.
    pub network: Network,
    /// The name of the device that was used.
    pub device: String,
}

/// Runs the analysis.
///
/// # Errors
/// If a target is unknown or unusable, there are too few time points, or an option is out of range.
pub fn run(prepared: &Prepared, options: &Options, resources: &Resources) -> Result<Analysis> {
    let Resources { device, memory, progress } = *resources;
    ensure!(!options.targets.is_empty(), "name a feature with --target");
    let var = regulation::Options { shrinkage: options.shrinkage, memory };
    progress.stage("preparing profiles", 0);
    let lags = Lags::of(&prepared.table.design)?;
    // The profiles, their mirror images and the engine's copies of both, and each target's ranking.
    let rows = prepared.table.ids.len() as f64;
    let copies = if options.mirror { 5.0 } else { 3.0 };
    let rankings = 64.0 * rows * options.targets.len() as f64;
    Need::new("ranking the features", copies * prepared.table.bytes() + rankings).check(memory)?;
    let profiles = Profiles::of(prepared)?;
    let (features, times) = profiles.values.dim();
    var.check(options.top.unwrap_or(2).min(features), lags.pairs().len())?;
    let templates = target::templates(prepared, &profiles, options)?;

    let wanted = options.clusters.map_or(Count::Gap, Count::Exactly);
    let (gap, clusters) = Fuzzy::need((features, times), wanted, options.starts)
        .run(memory, || find_clusters(&profiles, options, progress))?;

    let engine = Engine::open(device, 4.0 * (features * times * times * templates.len()) as f64)?;
    let search =
        target::Search { profiles: &profiles, clusters: &clusters, options, engine: &engine };
    let targets = search.run(templates, progress)?;

    progress.stage("fitting the network", 0);
    let nodes = nodes(&targets, options.top.is_none());
    ensure!(nodes.len() > 1, "no other feature was selected; pass --top, or another --metric");
    let rows: Vec<_> = nodes.iter().map(|&feature| profiles.rows[feature]).collect();
    let network =
        Network::lagged(prepared.table.values.select(Axis(0), &rows).view(), &lags, &var)?;
    let analysis =
        Analysis { profiles, gap, clusters, targets, nodes, network, device: engine.name() };
    analysis.targets.iter().for_each(|target| analysis.announce(target));
    Ok(analysis)
}

fn find_clusters(
    profiles: &Profiles,
    options: &Options,
    progress: &dyn Progress,
) -> Result<(Option<Gap>, Fuzzy)> {
    let mut gap = None;
    let k = match options.clusters {
        Some(k) => k,
        None => gap.insert(cluster::gap(profiles.values.view(), options.seed, progress)?).chosen,
    };
    match (&gap, k) {
        (Some(_), 1) => log::warn!("the gap statistic finds no clusters, so 2 are made; see --top"),
        (Some(_), _) => log::info!("the gap statistic suggests {k} clusters"),
        (None, _) => {}
    }
    progress.stage("clustering", 0);
    let k = if gap.is_some() { k.max(2) } else { k };
    let clusters = Fuzzy::fit(profiles.values.view(), k, None, options.starts, options.seed)?;
    Ok((gap, clusters))
}

/// Every target's selection, or if `limited`, as many of the nearest to each as a network can take.
fn nodes(targets: &[Target], limited: bool) -> Vec<usize> {
    let mut selected: Vec<_> = targets.iter().flat_map(Target::selected).collect();
    selected.sort_unstable_by_key(|&(place, feature)| (feature, place));
    selected.dedup_by_key(|(_, feature)| *feature);
    let most = LARGEST_NETWORK.max(targets.len());
    if limited && selected.len() > most {
        log::warn!(
            "the stopping rule kept {} features, and the network takes the nearest {most}; pass \
             --top for another number",
            selected.len()
        );
        selected.sort_unstable();
        selected.truncate(most);
    }
    let mut nodes: Vec<_> = selected.into_iter().map(|(_, feature)| feature).collect();
    nodes.sort_unstable();
    nodes
}

impl Analysis {
    /// The id of one end of an edge.
    pub fn node_id(&self, node: usize) -> &str {
        &self.profiles.ids[self.nodes[node]]
    }

    /// The ten strongest edges into a target, significant or not.
    pub fn regulators(&self, target: &Target) -> impl Iterator<Item = &Edge> {
        self.edges_into(target).take(REGULATORS)
    }

    fn edges_into(&self, target: &Target) -> impl Iterator<Item = &Edge> {
        let node = self.nodes.partition_point(|&feature| feature < target.feature) as u32;
        self.network.edges.iter().filter(move |edge| edge.target == node)
    }

    fn announce(&self, target: &Target) {
        let id = &self.profiles.ids[target.feature];
        let significant = self.edges_into(target).filter(|edge| edge.evidence.lfdr < MAX_LFDR);
        let sources: Vec<_> = significant.map(|edge| self.node_id(edge.source as usize)).collect();
        match sources.is_empty() {
            true => log::info!("{id}: no lagged association has an lfdr below {MAX_LFDR}"),
            false => log::info!("{id}: lagged associations from {}", crate::text::some_of(sources)),
        }
    }
}
