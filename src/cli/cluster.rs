//! `cotempo cluster`: k-means, fuzzy c-means or hierarchical clustering of a table's rows.

use std::path::PathBuf;
use std::sync::OnceLock;

use clap::{Args, ValueEnum};
use serde_json::json;

use super::input::InputArgs;
use super::metric::{MetricArgs, MetricName};
use super::output::Folder;
use super::session::Session;
use crate::Result;
use crate::cluster::{Clusterer, Count, Found, Linkage, Method};
use crate::distance::{Gaps, Metric, Series, Usable, z_score};
use crate::error::ensure;
use crate::io::clusters;
use crate::memory::Need;
use crate::table::{Design, Table};

const CLUSTERS: &str = "clusters.tsv";
const CENTRES: &str = "centres.tsv";
const SCREE: &str = "scree.tsv";
const TREE: &str = "tree.tsv";

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum MethodName {
    /// The best of 25 starts, by Euclidean distance
    Kmeans,
    /// Fuzzy c-means, which gives each feature a share in every cluster
    Fuzzy,
    /// A dendrogram by --metric (pearson by default) and --linkage, cut into clusters
    Hierarchical,
}

#[derive(Args)]
pub(super) struct ClusterArgs {
    /// A table of features by samples
    input: PathBuf,
    /// The folder for the results
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// How to cluster
    #[arg(long, default_value = "kmeans")]
    method: MethodName,
    /// A number, or the rule that chooses it: gap (which is auto), elbow or silhouette
    #[arg(long, value_name = "K", default_value = "auto", value_parser = count_or(Count::Gap))]
    clusters: Count,
    /// How soft fuzzy clusters are; above 1 [default: estimated from the table's shape]
    #[arg(long, value_name = "M")]
    fuzzifier: Option<f64>,
    /// Do not z-score the rows, so that k-means and fuzzy clusters follow level and amplitude too
    #[arg(long)]
    unscaled: bool,
    #[command(flatten)]
    tree: TreeArgs,
    #[command(flatten)]
    reading: InputArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Hierarchical clustering")]
pub(super) struct TreeArgs {
    /// The distance between two clusters, from those between their features [default: complete]
    #[arg(long)]
    linkage: Option<Linkage>,
    #[command(flatten)]
    metric: MetricArgs,
}

impl TreeArgs {
    /// k-means, unless a dendrogram is wanted; `usual` is that one's default metric.
    pub fn method(&self, is_hierarchical: bool, usual: MetricName) -> Result<Method> {
        if is_hierarchical {
            let (metric, linkage) = (self.metric.resolve(usual)?, self.linkage.unwrap_or_default());
            return Ok(Method::Hierarchical { metric, linkage });
        }
        // On z-scores, Euclidean distance ranks pairs as Pearson's correlation does.
        ensure!(
            self.linkage.is_none() && self.metric.resolve(MetricName::PEARSON)? == Metric::PEARSON,
            "--metric and --linkage need --method hierarchical; the other methods always use \
             Euclidean distance, so leave them out"
        );
        Ok(Method::KMeans)
    }
}

/// Parses `--clusters` for a command whose `auto` is this rule.
pub(super) fn count_or(auto: Count) -> impl Fn(&str) -> Result<Count> + Clone {
    move |text| if text == "auto" { Ok(auto) } else { text.parse() }
}

impl ClusterArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        let method =
            self.tree.method(self.method == MethodName::Hierarchical, MetricName::PEARSON)?;
        let is_fuzzy = self.method == MethodName::Fuzzy;
        ensure!(is_fuzzy || self.fuzzifier.is_none(), "--fuzzifier needs --method fuzzy");
        ensure!(
            !self.unscaled || method == Method::KMeans,
            "hierarchical clustering compares shapes; --unscaled needs --method kmeans or fuzzy"
        );
        let folder = Folder::claim(&self.output, &[CLUSTERS, CENTRES, SCREE, TREE], session)?;
        let table = self.reading.read(&self.input, session)?;
        let metric = match method {
            Method::Hierarchical { metric, .. } => metric,
            Method::KMeans => Metric::PEARSON,
        };
        Need::new("preparing the rows", table.bytes()).check(session.memory)?;
        let Series { samples, usable: Usable { rows, mut values }, .. } =
            metric.series(table.clone(), Gaps::SetAside, &self.input.display().to_string())?;
        let design = match samples {
            Some(_) => table.design.without_pools(),
            None => table.design.one_per_time(&table.design.time_points()?),
        };
        if !self.unscaled {
            z_score(&mut values);
        }

        let clusterer = Clusterer {
            values: values.view(),
            method: &method,
            seed: session.seed,
            device: &session.device,
            engine: OnceLock::new(),
            memory: session.memory,
            progress: session.console,
        };
        let found = match is_fuzzy {
            true => clusterer.fuzzy(self.clusters, self.fuzzifier),
            false => clusterer.cluster(self.clusters, false),
        };
        let found = found.map_err(|error| error.in_file(&self.input))?;
        if let Some(engine) = clusterer.engine.get() {
            session.engine.get_or_init(|| engine.name());
        }
        let parameters = json!({
            "input": self.reading,
            "method": match &found.fuzzy {
                Some(fuzzy) => json!({"name": "fuzzy", "fuzzifier": fuzzy.fuzzifier}),
                None => json!(method),
            },
            "clusters": found.clustering.partition.clusters(),
            "z_scored": !self.unscaled,
        });
        let inputs = self.reading.files(&[&self.input]);
        folder.write(&inputs, parameters, |folder| write(folder, &table, design, &rows, &found))
    }
}

/// `rows` are those of the table that were clustered, over the samples in `design`.
fn write(
    folder: &Folder,
    table: &Table,
    design: Design,
    rows: &[usize],
    found: &Found,
) -> Result<()> {
    let Found { clustering, scree, tree, fuzzy } = found;
    let centres = fuzzy.as_ref().map_or(&clustering.centres, |fuzzy| &fuzzy.centres);
    let shares = if fuzzy.is_some() { centres.nrows() } else { 0 };
    let mut header = vec!["cluster".to_owned()];
    header.extend((1..=shares).map(|number| format!("membership_{number}")));
    clusters::write_features(&folder.file(CLUSTERS), table, &header, |row, line| {
        let index = rows.binary_search(&row).ok();
        line.integer(index.map_or(0, |index| clustering.partition.labels()[index] + 1));
        for cluster in 0..shares {
            let share = fuzzy.as_ref().zip(index).map(|(f, index)| f.memberships[[index, cluster]]);
            line.number(share.map_or(f64::NAN, f64::from));
        }
    })?;
    clusters::write_centres(&folder.file(CENTRES), design, centres)?;
    scree.iter().try_for_each(|scree| clusters::write_scree(&folder.file(SCREE), scree))?;
    tree.iter().try_for_each(|tree| clusters::write_tree(&folder.file(TREE), tree))
}
