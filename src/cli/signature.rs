//! `cotempo signature`: the temporal signature pipeline.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;

use super::cluster::{TreeArgs, count_or};
use super::denoise::DenoiseArgs;
use super::input::InputArgs;
use super::metric::MetricName;
use super::preprocess::{StepArgs, share};
use super::report::{EnrichmentArgs, Reporter};
use super::session::Session;
use crate::cluster::Count;
use crate::pipeline::signature::{self, Options};
use crate::preprocess::{Bounds, Denoise};
use crate::{Result, report};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum MethodName {
    /// The best of 25 starts, by Euclidean distance
    Kmeans,
    /// A dendrogram by --metric (dtw by default) and --linkage, cut into clusters
    Hierarchical,
}

#[derive(Args)]
#[command(mut_arg("impute", |impute| impute.hide(true)))]
pub(super) struct SignatureArgs {
    /// A table of features by samples
    input: PathBuf,
    /// The folder for the results
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Keep features that change this many times: from the control if ratios, else over time
    #[arg(long, value_name = "F")]
    min_fold_change: Option<f64>,
    /// Keep features by mean, variance, dispersion or z-dispersion, as in z-dispersion=0.5,inf
    #[arg(long, value_name = "SUMMARY=LOW,HIGH")]
    within: Vec<Bounds>,
    /// How to cluster
    #[arg(long, default_value = "kmeans")]
    method: MethodName,
    /// A number, or the rule that chooses it: elbow (which is auto), silhouette or gap
    #[arg(long, value_name = "K", default_value = "auto", value_parser = count_or(Count::Elbow))]
    clusters: Count,
    /// The share of features that belong to no cluster, pi0 [default: estimated]
    #[arg(long, value_name = "SHARE", value_parser = share)]
    null_share: Option<f64>,
    /// Follow the paper's choice of df and its test, which calls most pure noise a member
    #[arg(long)]
    as_published: bool,
    #[command(flatten)]
    tree: TreeArgs,
    #[command(flatten)]
    denoising: DenoiseArgs,
    #[command(flatten)]
    steps: StepArgs,
    #[command(flatten)]
    enrichment: EnrichmentArgs,
    #[command(flatten)]
    reading: InputArgs,
}

impl SignatureArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        let options = Options {
            preprocess: self.steps.options(false, session),
            min_fold_change: self.min_fold_change,
            within: self.within,
            denoise: self.denoising.settings(Denoise::Spline)?,
            method: self.tree.method(self.method == MethodName::Hierarchical, MetricName::Dtw)?,
            clusters: self.clusters,
            null_share: self.null_share,
            as_published: self.as_published,
            seed: session.seed,
        };
        let (files, reading) =
            ([&signature::FILES[..], &report::signature::FILES], self.reading.options(session));
        let reporter = Reporter::claim(&self.output, &files, &self.enrichment, &reading, session)?;
        let table = self.reading.read(&self.input, session)?;
        report::need(&table).check(session.memory)?;
        let resources = session.resources();
        let analysis = signature::run(table, options, &resources)
            .map_err(|error| error.in_file(&self.input))?;
        if let Some(name) = &analysis.device {
            session.engine.get_or_init(|| name.clone());
        }
        let parameters = json!({"input": self.reading, "signature": analysis.options});
        let inputs = self.reading.files(&[&self.input]);
        reporter.write(&inputs, parameters, || {
            analysis.write(&self.output)?;
            report::signature::page(&analysis, self.enrichment.is_wanted(), &self.output)
        })
    }
}
