//! `cotempo cgrf`: the CGRF pipeline.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::input::InputArgs;
use super::metric::{MetricArgs, MetricName};
use super::preprocess::StepArgs;
use super::report::{EnrichmentArgs, Reporter};
use super::session::Session;
use super::weighted::OrAuto;
use crate::pipeline::cgrf::{self, Options, Target};
use crate::preprocess::{self, Transform};
use crate::{Result, report};

#[derive(Args)]
pub(super) struct CgrfArgs {
    /// A table of features by samples. It goes before --target, which takes every word after it
    table: PathBuf,
    /// The features whose regulators are sought
    #[arg(long, value_name = "ID", required = true, num_args = 1..)]
    target: Vec<String>,
    /// The folder for the results
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The number of fuzzy clusters; auto takes it from the gap statistic
    #[arg(long, value_name = "auto|K", default_value = "auto")]
    clusters: OrAuto<NonZeroUsize>,
    /// The share of the time points that smooths a target; auto takes it from cross-validation
    #[arg(long, value_name = "auto|SHARE", default_value = "auto")]
    span: OrAuto<f64>,
    /// Also match features that mirror a target, as repressors may
    #[arg(long)]
    mirror: bool,
    /// Select the N nearest features, instead of applying the stopping rule
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(2..))]
    top: Option<u32>,
    /// The fewest members of a target's cluster at which the rule may stop
    #[arg(long, value_name = "N", default_value_t = Options::default().min_core, conflicts_with = "top")]
    min_core: usize,
    /// How far the VAR shrinks correlations toward 0, from 0 (least squares) to 1 [default: auto]
    #[arg(long, value_name = "auto|SHARE")]
    shrinkage: Option<OrAuto<f64>>,
    /// Also rank by each of the 20 distances, and write what each selects
    #[arg(long)]
    compare_distances: bool,
    /// Follow the paper: no logarithm, one start of the clustering, and no shrinkage
    #[arg(long)]
    as_published: bool,
    #[command(flatten)]
    metric: MetricArgs,
    #[command(flatten)]
    steps: StepArgs,
    #[command(flatten)]
    enrichment: EnrichmentArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl CgrfArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        let options = Options {
            targets: self.target,
            clusters: self.clusters.0.map(NonZeroUsize::get),
            starts: if self.as_published { 1 } else { Options::default().starts },
            span: self.span.0,
            metric: self.metric.resolve(MetricName::Dtw)?,
            mirror: self.mirror,
            top: self.top.map(|top| top as usize),
            min_core: self.min_core,
            shrinkage: self.shrinkage.map_or(self.as_published.then_some(0.0), |share| share.0),
            compare_distances: self.compare_distances,
            seed: session.seed,
        };
        let mut steps = self.steps.imputing().options(false, session);
        if self.as_published && steps.transform == Transform::Auto {
            steps.transform = Transform::None;
        }
        let (files, reading) =
            ([&cgrf::FILES[..], &report::cgrf::FILES], self.input.options(session));
        let reporter = Reporter::claim(&self.output, &files, &self.enrichment, &reading, session)?;
        let table = self.input.read(&self.table, session)?;
        report::need(&table).check(session.memory)?;
        let resources = session.resources();
        let analyse = || {
            table.design.time_points()?;
            let prepared = preprocess::run(table, &steps, session.console)?;
            Ok((cgrf::run(&prepared, &options, &resources)?, prepared))
        };
        let (analysis, prepared) =
            analyse().map_err(|error: crate::Error| error.in_file(&self.table))?;

        steps.transform = prepared.transform;
        let summary = |target: &Target| {
            json!({
                "id": analysis.profiles.ids[target.feature],
                "span": target.smooth.as_ref().map(|smooth| smooth.span),
                "own_rank": target.ranking.rank(target.feature),
                "selected": target.cut.size(),
                "selected_by_start": target.sizes_by_start,
            })
        };
        let parameters = json!({
            "input": self.input,
            "preprocess": steps,
            "as_published": self.as_published,
            "cgrf": options,
            "clusters": analysis.clusters.centres.nrows(),
            "fuzzifier": analysis.clusters.fuzzifier,
            "targets": Vec::from_iter(analysis.targets.iter().map(summary)),
            "network": analysis.network.fit,
        });
        session.engine.get_or_init(|| analysis.device.clone());
        reporter.write(&self.input.files(&[&self.table]), parameters, || {
            analysis.write(&self.output)?;
            report::cgrf::page(&analysis, &options, &prepared.table, &steps, &self.output)
        })
    }
}
