//! Which model to report.

use super::Options;
use crate::error::{ensure, invalid};
use crate::robustness::{Base, Model, Plan, Summary};
use crate::text::some_of;
use crate::{Partition, Result};

/// Why a partition says little, though it may be very robust. Worse flaws sort later.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Flaw {
    Giant,
    Singletons,
    NoStructure,
}

impl Flaw {
    pub fn of(partition: &Partition) -> Option<Self> {
        let (rows, largest) = (partition.labels().len(), partition.sizes()[0]);
        let flaws = [
            (largest == 1 || largest == rows, Self::NoStructure),
            (partition.singletons() * 10 > rows, Self::Singletons),
            (largest * 2 > rows, Self::Giant),
        ];
        flaws.into_iter().find_map(|(has, flaw)| has.then_some(flaw))
    }

    pub fn describe(self) -> &'static str {
        match self {
            Self::Giant => "one cluster has over half the features",
            Self::Singletons => "over 10% of the features are alone",
            Self::NoStructure => "the features are all alone or all together",
        }
    }
}

/// The index of the model that the user asked for, if any.
pub(super) fn wanted(plan: &Plan, options: &Options) -> Result<Option<usize>> {
    let Some(name) = &options.model else { return Ok(None) };
    let mut models = plan.models();
    models.retain(|model| *model != Model::Weighted);
    ensure!(!models.is_empty(), "--model picks an unweighted model, and --approach makes none");
    let position = models.iter().position(|model| model.to_string().eq_ignore_ascii_case(name));
    position.map(Some).ok_or_else(|| {
        invalid!("--model {name} is not among the unweighted models: {}", some_of(&models))
    })
}

/// Refuses to test the robustness of nothing.
pub(super) fn check_networks(plan: &Plan, base: &Base) -> Result<()> {
    ensure!(
        base.fits.iter().any(|fit| fit.edges > 0.0),
        "no two features correlate enough to give {} an edge; lower --thresholds or use --knn",
        some_of(
            plan.networks
                .iter()
                .map(ToString::to_string)
                .chain(plan.weighted.map(|_| "the weighted network".to_owned()))
        )
    );
    Ok(())
}

/// The `wanted` unweighted model, or else the most robust of those with the least flaw; then the
/// weighted model.
pub(super) fn choose(
    plan: &Plan,
    base: &Base,
    summaries: &[Summary],
    wanted: Option<usize>,
) -> Vec<usize> {
    let models = plan.models();
    let flaw = |model: usize| Flaw::of(&base.fits[model].partition);
    let robustness = |model: usize| summaries[model].robustness();
    let better = |&a: &usize, &b: &usize| {
        flaw(a).cmp(&flaw(b)).then(robustness(b).total_cmp(&robustness(a)))
    };
    let unweighted = plan.networks.len() * plan.qualities.len();
    let best = wanted.or_else(|| (0..unweighted).min_by(better));
    let chosen: Vec<_> = best.into_iter().chain(unweighted..models.len()).collect();

    let empty = models.iter().zip(&base.fits).filter(|(_, fit)| fit.edges == 0.0);
    let mut empty: Vec<_> = empty.map(|(model, _)| model.names()[0].clone()).collect();
    empty.dedup();
    if !empty.is_empty() {
        log::warn!("no two features correlate enough to give {} an edge", some_of(empty));
    }
    for &model in &chosen {
        let (name, clusters) = (models[model], base.fits[model].partition.clusters());
        let baseline = summaries[model].ami(0.0).0;
        let noisy = robustness(model);
        log::info!(
            "{name}: {clusters} clusters; mean AMI {noisy:.2} under noise, {baseline:.2} without"
        );
        if let Some(flaw) = flaw(model) {
            log::warn!("in {name}, {}; compare the models in models.tsv", flaw.describe());
        }
    }
    chosen
}
