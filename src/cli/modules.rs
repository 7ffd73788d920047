//! `cotempo modules`: co-expression modules of a cohort, and the traits they go with.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::input::InputArgs;
use super::preprocess::{StepArgs, share};
use super::report::{EnrichmentArgs, Reporter};
use super::session::Session;
use super::weighted::WeightArgs;
use crate::cluster::ModuleRules;
use crate::engine::Correlation;
use crate::pipeline::modules::{self, Options};
use crate::{Result, report};

#[derive(Args)]
#[command(mut_arg("pool_conditions", |pool| pool.hide(true)))]
#[command(mut_arg("impute", |impute| impute.help("How to impute missing values [default: none]")))]
#[command(mut_arg("power", |power| power.help(
    "The power that correlations are raised to; auto takes the first with a scale-free fit, from 4 \
     to 6 (to 9 with few samples), or twice that if signed"
)))]
pub(super) struct ModulesArgs {
    /// A table of features by samples; no times are needed
    input: PathBuf,
    /// The folder for the results
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// The correlation between features
    #[arg(long, default_value = "pearson")]
    metric: Correlation,
    #[command(flatten)]
    weights: WeightArgs,
    /// The fewest features of a module
    #[arg(long, value_name = "N", default_value_t = ModuleRules::default().min_size)]
    min_size: usize,
    /// From 0 to 4; higher cuts the tree into more and smaller modules
    #[arg(long, value_name = "LEVEL", default_value_t = ModuleRules::default().deep_split)]
    deep_split: u8,
    /// Merge modules whose eigengenes correlate by at least 1 minus this
    #[arg(long, value_name = "H", value_parser = share)]
    #[arg(default_value_t = ModuleRules::default().merge_height)]
    merge_height: f64,
    #[command(flatten)]
    steps: StepArgs,
    #[command(flatten)]
    enrichment: EnrichmentArgs,
    #[command(flatten)]
    reading: InputArgs,
}

impl ModulesArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        let Self { metric, min_size, deep_split, merge_height, .. } = self;
        let (sign, reading) = (self.weights.sign, self.reading.options(session));
        let options = Options {
            preprocess: self.steps.options(false, session),
            power: self.weights.power.0,
            rules: ModuleRules { metric, sign, min_size, deep_split, merge_height },
            decimal: reading.decimal,
        };
        options.rules.check()?;
        let files = [&modules::FILES[..], &report::modules::FILES];
        let reporter = Reporter::claim(&self.output, &files, &self.enrichment, &reading, session)?;
        let table = self.reading.read(&self.input, session)?;
        let analysis = modules::run(table, options, &session.resources())
            .map_err(|error| error.in_file(&self.input))?;
        session.engine.get_or_init(|| analysis.device.clone());
        let parameters = json!({"input": self.reading, "modules": analysis.options});
        reporter.write(&self.reading.files(&[&self.input]), parameters, || {
            analysis.write(&self.output)?;
            report::modules::page(&analysis, &self.output)
        })
    }
}
