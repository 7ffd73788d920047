//! `cotempo dcaf`: the D-CAF pipeline.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use clap::{Args, ValueEnum};
use serde::Serialize;
use serde_json::json;

use super::communities::QualityName;
use super::input::InputArgs;
use super::output::ensure_folder;
use super::preprocess::{StepArgs, share};
use super::report::{EnrichmentArgs, Reporter};
use super::rhythms::FitArgs;
use super::session::Session;
use super::weighted::{OrAuto, WeightArgs};
use crate::error::invalid;
use crate::pipeline::dcaf::{self, Approach, Clusters, Fitting, Job, Layer, Options, Storage};
use crate::robustness::Shard;
use crate::{Result, report};

#[derive(Clone, Copy, ValueEnum, Serialize)]
#[serde(rename_all = "lowercase")]
enum Fit {
    /// ECHO's damped cosines, for the rows that are rhythmic
    Echo,
    /// Z-scored replicate means, with no rhythm filter
    None,
}

/// Values separated by commas, or `none`.
#[derive(Clone)]
struct List<T>(Vec<T>);

impl<T: FromStr<Err: Display>> FromStr for List<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let parse =
            |item: &str| item.trim().parse().map_err(|error| format!("\"{item}\": {error}"));
        let items = text.split(',').filter(|_| !text.eq_ignore_ascii_case("none"));
        items.map(parse).collect::<Result<_, _>>().map(Self)
    }
}

#[derive(Args)]
pub(super) struct DcafArgs {
    /// One table for each omics layer
    #[arg(required = true, value_name = "LAYER")]
    layers: Vec<PathBuf>,
    /// The folder for the results
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// How to turn measurements into curves
    #[arg(long, default_value = "echo")]
    fit: Fit,
    /// Cluster the rows below this q-value [default: 0.05, or 0.01 for ECHO's q-values]
    #[arg(long, value_name = "Q", value_parser = share)]
    max_q: Option<f64>,
    /// Follow the paper: LIMBR's preprocessing, ECHO's weights and free periods, and its q-values
    #[arg(long)]
    as_published: bool,
    /// How to cluster the curves
    #[arg(long, default_value = "both")]
    approach: Approach,
    /// Neighbour counts, or none [default: 20,40,80,100, up to a tenth of the features]
    #[arg(long, value_name = "K,...")]
    knn: Option<List<usize>>,
    /// Correlation thresholds, or none [default: 0.9,0.95,0.99]
    #[arg(long, value_name = "R,...")]
    thresholds: Option<List<f64>>,
    /// What Leiden maximises
    #[arg(long, value_name = "NAME,...", value_delimiter = ',')]
    #[arg(default_value = "modularity,rb-potts,surprise,significance")]
    qualities: Vec<QualityName>,
    /// Higher gives smaller clusters, for cpm and rb-potts [default for rb-potts: 1]
    #[arg(long, value_name = "G")]
    resolution: Option<f64>,
    #[command(flatten)]
    weights: WeightArgs,
    /// The number of weighted clusters; auto takes the fewest that make their rhythms alike
    /// [default: 30, up to one for every 20 features]
    #[arg(long, value_name = "K|auto")]
    clusters: Option<OrAuto<usize>>,
    /// Standard deviations of the noise; 0 is always added [default: 0.05,0.1,...,0.5]
    #[arg(long, value_name = "SD,...")]
    sigmas: Option<List<f64>>,
    /// Repeats at each level of noise
    #[arg(long, value_name = "N", default_value_t = Options::default().repeats)]
    repeats: u32,
    /// The unweighted model to report, such as knn80/surprise [default: the most robust]
    #[arg(long, value_name = "NETWORK/QUALITY")]
    model: Option<String>,
    /// Run only this share of the trials; the command without --shard then writes the results
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    #[command(flatten)]
    fitting: FitArgs,
    #[command(flatten)]
    steps: StepArgs,
    #[command(flatten)]
    enrichment: EnrichmentArgs,
    #[command(flatten)]
    input: InputArgs,
}

impl DcafArgs {
    pub fn with_paths(self, layers: Vec<PathBuf>, output: PathBuf) -> Self {
        Self { layers, output, ..self }
    }

    pub fn run(self, session: &Session) -> Result<()> {
        let defaults = Options::default();
        let options = Options {
            approach: self.approach,
            knn: self.knn.map(|list| list.0),
            thresholds: self.thresholds.map_or(defaults.thresholds, |list| list.0),
            qualities: QualityName::resolve(&self.qualities, self.resolution)?,
            power: self.weights.power.0,
            sign: self.weights.sign,
            clusters: self
                .clusters
                .map_or(Clusters::Paper, |count| count.0.map_or(Clusters::Auto, Clusters::Exactly)),
            sigmas: self.sigmas.map_or(defaults.sigmas, |list| list.0),
            repeats: self.repeats,
            seed: session.seed,
            model: self.model,
        };
        let rhythms = self.fitting.options(self.as_published, session);
        if let (Fit::None, Some(option)) =
            (self.fit, dcaf::shaping_option(&rhythms).or(self.max_q.map(|_| "--max-q")))
        {
            return Err(invalid!("{option} has no effect with --fit none; drop one of them"));
        }
        let fitting = Fitting {
            preprocess: self.steps.options(self.as_published, session),
            rhythms: matches!(self.fit, Fit::Echo).then_some(rhythms),
            as_published: self.as_published,
            max_q: self.max_q,
        };
        let job = || -> Result<_> {
            let tables = self.input.read_all(&self.layers, session)?;
            let tables = layer_names(&self.layers).into_iter().zip(tables).collect();
            Ok(Job { tables, fitting: &fitting, options: &options })
        };
        let storage = Storage {
            folder: &self.output.join("checkpoint"),
            replace: session.force,
            warnings: &|| session.console.warnings(),
        };
        if let Some(shard) = self.shard {
            ensure_folder(&self.output)?;
            dcaf::run_shard(job()?, shard, &storage, &session.resources())?;
            log::info!("shard {shard} is done; the command without --shard writes the results");
            return Ok(());
        }

        let (files, reading) =
            ([&dcaf::FILES[..], &report::dcaf::FILES], self.input.options(session));
        let reporter = Reporter::claim(&self.output, &files, &self.enrichment, &reading, session)?;
        let analysis = dcaf::run(job()?, &storage, &session.resources())?;
        let (layers, models) = (&analysis.layers, analysis.plan.models());
        let parameters = json!({
            "input": self.input,
            "fit": self.fit,
            "approach": self.approach,
            "fitting": fitting,
            "layers": layers.iter().map(describe).collect::<Vec<_>>(),
            "times": analysis.curves.times,
            "sweep": analysis.plan,
            "chosen": analysis.chosen.iter().map(|&model| models[model].to_string()).collect::<Vec<_>>(),
        });
        session.engine.get_or_init(|| analysis.device.clone());
        reporter.write(&self.input.files(&self.layers), parameters, || {
            analysis.write(&self.output)?;
            report::dcaf::page(&analysis, &fitting, &self.output)
        })
    }
}

/// What the defaults came to for a layer.
fn describe(layer: &Layer) -> serde_json::Value {
    let rhythms = layer.rhythms.as_ref();
    json!({
        "name": layer.name,
        "transform": layer.transform,
        "limits": rhythms.map(|(fits, _)| fits.limits),
        "test": rhythms.map(|(_, test)| test),
        "passed": rhythms.map(|(fits, test)| fits.passing(*test).count()),
    })
}

/// Each file's name without its extensions, with its position added if another has the same.
fn layer_names(paths: &[PathBuf]) -> Vec<String> {
    let stem = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let name = Path::new(name.strip_suffix(".gz").unwrap_or(&name));
        name.file_stem().unwrap_or_default().to_string_lossy().into_owned()
    };
    let stems: Vec<_> = paths.iter().map(stem).collect();
    let name = |(stem, position)| match stems.iter().filter(|&other| other == stem).count() {
        1 => String::clone(stem),
        _ => format!("{stem}_{position}"),
    };
    stems.iter().zip(1..).map(name).collect()
}
