//! `cotempo soft-threshold` and `cotempo spectral`: the steps of a weighted analysis.

use std::path::PathBuf;
use std::str::FromStr;

use clap::Args;

use super::compare::Features;
use super::input::InputArgs;
use super::output::claim_file;
use super::session::Session;
use crate::cluster::{PowerTable, Spectral};
use crate::distance::Metric;
use crate::engine::{Correlation, Engine, Pairs, Sign, SoftThreshold};
use crate::io::tsv;
use crate::pipeline::write_powers;
use crate::{Progress, Result};

/// A value, or `auto`.
#[derive(Clone, Copy)]
pub(super) struct OrAuto<T>(pub Option<T>);

impl<T: FromStr> FromStr for OrAuto<T> {
    type Err = T::Err;

    fn from_str(text: &str) -> Result<Self, T::Err> {
        if text.eq_ignore_ascii_case("auto") {
            Ok(Self(None))
        } else {
            text.parse().map(Some).map(Self)
        }
    }
}

/// How correlations become the weights of a network.
#[derive(Args)]
pub(super) struct WeightArgs {
    /// The power that correlations are raised to; auto takes the one that `soft-threshold` chooses
    #[arg(long, value_name = "auto|B", default_value = "auto")]
    pub power: OrAuto<f64>,
    /// What becomes of a negative correlation r
    #[arg(long, default_value = "positive")]
    pub sign: Sign,
}

impl WeightArgs {
    pub fn resolve(&self, pairs: &Pairs, session: &Session) -> Result<SoftThreshold> {
        let power = match self.power.0 {
            Some(power) => power,
            None => PowerTable::new(pairs, self.sign, None, session.console)?.chosen,
        };
        SoftThreshold::new(self.sign, power)
    }
}

#[derive(Args)]
pub(super) struct SoftThresholdArgs {
    /// The table, or - for standard input
    table: PathBuf,
    /// The table of powers to write, as TSV
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// What becomes of a negative correlation r
    #[arg(long, default_value = "positive")]
    sign: Sign,
    /// The correlation
    #[arg(long, value_name = "NAME", default_value = "pearson")]
    metric: Correlation,
    #[command(flatten)]
    input: InputArgs,
}

impl SoftThresholdArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        claim_file(&self.output, session)?;
        let metric = Metric::Correlation(self.metric);
        let (_, values) = Features::read(&self.table, metric, &self.input, session)?;
        let comparison = metric.comparison(values, None)?;
        let pairs = Engine::open(&session.device, 2.0 * comparison.work())?.load(comparison)?;
        pairs.estimate_memory().check(session.memory)?;
        write_powers(&self.output, &PowerTable::new(&pairs, self.sign, None, session.console)?)
    }
}

#[derive(Args)]
pub(super) struct SpectralArgs {
    /// The table, or - for standard input
    table: PathBuf,
    /// The clusters to write, as TSV
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// The number of clusters [default: 30, up to one for every 20 features]
    #[arg(long, value_name = "K", value_parser = cluster_count)]
    clusters: Option<usize>,
    /// The correlation
    #[arg(long, value_name = "NAME", default_value = "pearson")]
    metric: Correlation,
    #[command(flatten)]
    weights: WeightArgs,
    #[command(flatten)]
    input: InputArgs,
}

fn cluster_count(text: &str) -> Result<usize, &'static str> {
    text.parse().map_err(|_| {
        "expected a whole number; to have one chosen, run `cotempo dcaf --approach weighted \
         --clusters auto`"
    })
}

impl SpectralArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        claim_file(&self.output, session)?;
        let metric = Metric::Correlation(self.metric);
        let (features, values) = Features::read(&self.table, metric, &self.input, session)?;
        let rows = values.nrows();
        let clusters = self.clusters.unwrap_or_else(|| Spectral::default_clusters(rows));
        Spectral::check(clusters, rows, session.memory)?;
        let comparison = metric.comparison(values, None)?;
        let pairs = Engine::open(&session.device, Spectral::work(&comparison))?.load(comparison)?;
        let need = pairs.estimate_memory().and(Spectral::memory(clusters, rows).0 as f64);
        let spare = need.spare(session.memory)?;
        let spectral = Spectral { soft: self.weights.resolve(&pairs, session)?, clusters };

        session.console.stage("clustering", 0);
        let embedding = spectral.embed(&pairs, None, spare)?;
        embedding.warn_of_limits(clusters);
        let partition = embedding.cluster(clusters, session.seed)?;
        let side = features.side();
        tsv::write(&self.output, &["id", "cluster"], side.ids.len(), |row, line| {
            let cluster =
                side.scored.binary_search(&row).map_or(0, |row| partition.labels()[row] + 1);
            line.text(&side.ids[row]).integer(cluster).end();
        })
    }
}
