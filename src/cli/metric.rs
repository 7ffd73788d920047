//! The options that choose how pairs of features are scored.

use std::sync::LazyLock;

use clap::builder::PossibleValue;
use clap::{Args, ValueEnum};

use crate::Result;
use crate::distance::{Metric, Named};
use crate::engine::{Correlation, Dtw, StepPattern};
use crate::error::ensure;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum MetricName {
    Correlation(Correlation),
    Dtw,
    Named(Named),
}

impl MetricName {
    pub const PEARSON: Self = Self::Correlation(Correlation::Pearson);
}

impl ValueEnum for MetricName {
    fn value_variants<'a>() -> &'a [Self] {
        static ALL: LazyLock<Vec<MetricName>> = LazyLock::new(|| {
            let named = Named::value_variants().iter().map(|&named| MetricName::Named(named));
            let correlations =
                Correlation::value_variants().iter().copied().map(MetricName::Correlation);
            correlations.chain([MetricName::Dtw]).chain(named).collect()
        });
        &ALL
    }

    fn to_possible_value(&self) -> Option<PossibleValue> {
        match self {
            Self::Correlation(kind) => kind.to_possible_value(),
            Self::Dtw => Some(PossibleValue::new("dtw").help("Dynamic time warping")),
            Self::Named(named) => named.to_possible_value(),
        }
    }
}

#[derive(Args)]
pub(super) struct MetricArgs {
    /// How to score a pair. Distances use z-scored replicate means
    #[arg(long, value_name = "NAME")]
    metric: Option<MetricName>,
    /// The moves that DTW may make [default: symmetric2]
    #[arg(long, value_name = "NAME")]
    step_pattern: Option<StepPattern>,
    /// The most time points by which DTW may shift a series [default: no limit]
    #[arg(long, value_name = "W")]
    window: Option<usize>,
}

impl MetricArgs {
    /// The metric that was asked for, or else the command's `default`.
    pub fn resolve(&self, default: MetricName) -> Result<Metric> {
        let name = self.metric.unwrap_or(default);
        let warps = self.step_pattern.is_some() || self.window.is_some();
        ensure!(!warps || name == MetricName::Dtw, "--step-pattern and --window need --metric dtw");
        Ok(match name {
            MetricName::Correlation(kind) => Metric::Correlation(kind),
            MetricName::Dtw => Metric::Dtw(Dtw {
                pattern: self.step_pattern.unwrap_or_default(),
                window: self.window,
            }),
            MetricName::Named(named) => Metric::Named(named),
        })
    }
}
