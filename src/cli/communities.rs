//! `cotempo communities`: Leiden on an edge list.

use std::path::PathBuf;

use clap::{Args, ValueEnum};

use super::input::TextArgs;
use super::output::claim_file;
use super::session::Session;
use crate::error::ensure;
use crate::graph::{Direction, Graph, Quality, leiden};
use crate::io::{self, EdgeList, tsv};
use crate::text::count;
use crate::{Progress, Result};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum QualityName {
    Modularity,
    RbPotts,
    Surprise,
    Significance,
    Cpm,
}

impl QualityName {
    /// The qualities of these names, at the resolution that the user gave, if any.
    pub fn resolve(names: &[Self], resolution: Option<f64>) -> Result<Vec<Quality>> {
        let takes_one = names.iter().any(|name| matches!(name, Self::RbPotts | Self::Cpm));
        ensure!(takes_one || resolution.is_none(), "--resolution applies only to rb-potts and cpm");
        let why = "cpm needs --resolution: the density that a community must exceed, such as 0.05";
        ensure!(resolution.is_some() || !names.contains(&Self::Cpm), "{why}");
        let resolution = resolution.unwrap_or(1.0);
        let quality = |name: &Self| match name {
            Self::Modularity => Quality::Modularity,
            Self::RbPotts => Quality::RbPotts { resolution },
            Self::Surprise => Quality::Surprise,
            Self::Significance => Quality::Significance,
            Self::Cpm => Quality::Cpm { resolution },
        };
        Ok(names.iter().map(quality).collect())
    }
}

#[derive(Args)]
pub(super) struct CommunitiesArgs {
    /// The edge list: source, target and perhaps weight; or - for standard input
    edges: PathBuf,
    /// The clusters to write, as TSV
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// What to maximise
    #[arg(long, default_value = "modularity")]
    quality: QualityName,
    /// Higher gives smaller communities, for cpm and rb-potts [default for rb-potts: 1]
    #[arg(long, value_name = "G")]
    resolution: Option<f64>,
    /// Edges point from source to target, as those of `neighbors -k` do
    #[arg(long)]
    directed: bool,
    /// The third column is a weight: higher binds more strongly, so it must not be a distance
    #[arg(long)]
    weighted: bool,
    #[command(flatten)]
    input: TextArgs,
}

impl CommunitiesArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        let quality = QualityName::resolve(&[self.quality], self.resolution)?[0];
        claim_file(&self.output, session)?;
        session.start_reading(&self.edges)?;
        let options = self.input.options(session);
        let EdgeList { ids, pairs, weights } =
            io::read_edges(&self.edges, self.weighted, &options)?;
        let name = self.edges.display();
        let loops = pairs.iter().filter(|[source, target]| source == target).count();
        if loops > 0 {
            log::warn!("{name}: ignoring {} from a node to itself", count(loops, "edge"));
        }
        Graph::need(ids.len(), pairs.len(), self.weighted).check(session.memory)?;
        let direction = if self.directed { Direction::Directed } else { Direction::Undirected };
        let graph = match weights {
            Some(weights) => Graph::weighted(ids.len(), &pairs, &weights, direction),
            None => Graph::unweighted(ids.len(), &pairs, direction),
        };
        drop(pairs);
        ensure!(
            graph.total_weight() > 0.0,
            "{name}: no edge joins two nodes, so there are no communities; make a denser graph"
        );

        session.console.stage("clustering", 0);
        let partition = leiden(&graph, quality, session.seed)?;
        log::info!("{} among {}", count(partition.clusters(), "cluster"), count(ids.len(), "node"));
        tsv::write(&self.output, &["id", "cluster"], ids.len(), |node, line| {
            line.text(&ids[node]).integer(partition.labels()[node] + 1).end();
        })
    }
}
