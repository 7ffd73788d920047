//! What the user asks of D-CAF, and the plan that follows for data of a given size.

use serde::Serialize;

use super::ClusterCounts;
use crate::Result;
use crate::cluster::{PowerTable, Spectral};
use crate::engine::{Pairs, Sign, SoftThreshold};
use crate::error::ensure;
use crate::graph::Quality;
use crate::pipeline::Resources;
use crate::rhythm::Curve;
use crate::robustness::{Network, Plan};

const PAPER_KNN: [usize; 4] = [20, 40, 80, 100];
const PAPER_CLUSTERS: usize = 30;
/// With fewer curves, a network is nearly complete and its clusters mean nothing.
pub(super) const MIN_CURVES: usize = 50;
/// Fitted curves correlate so highly that a lower power blurs their phases, however well it fits.
const LEAST_POWER_OF_FITS: u8 = 6;
/// Stated limits, far above the paper's 7 networks and 550 trials.
const MAX_NETWORKS: usize = 255;
const MAX_TRIALS: usize = 1_000_000;

/// Which halves of D-CAF to run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Approach {
    /// The two below, under the same noise
    Both,
    /// Leiden on neighbour and threshold networks
    Unweighted,
    /// Spectral clustering of correlations raised to a power
    Weighted,
}

/// How many weighted clusters to make.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Clusters {
    /// The paper's number, where it suits the data.
    Paper,
    /// As many as it takes for the rhythms within them to stop growing more alike.
    Auto,
    /// This many.
    Exactly(usize),
}

/// The weighted model, if there is one, and the evidence for its settings.
#[derive(Default)]
pub(super) struct Weighted {
    pub model: Option<Spectral>,
    pub powers: Option<PowerTable>,
    pub counts: Option<ClusterCounts>,
}

/// The choices of an analysis. The defaults are the paper's grid.
#[derive(Clone, Debug, Serialize)]
pub struct Options {
    /// Which kinds of model to try.
    pub approach: Approach,
    /// The k of each nearest-neighbour network. `None` takes the paper's, where they suit the data.
    pub knn: Option<Vec<usize>>,
    /// The correlation of each threshold network.
    pub thresholds: Vec<f64>,
    /// The qualities to try on each network.
    pub qualities: Vec<Quality>,
    /// The weighted network's power. `None` chooses it by the scale-free fit.
    pub power: Option<f64>,
    /// What becomes of negative correlations in the weighted network.
    pub sign: Sign,
    /// The number of weighted clusters.
    pub clusters: Clusters,
    /// The levels of noise. A baseline at 0 is always added.
    pub sigmas: Vec<f64>,
    /// Repeats at each level.
    pub repeats: u32,
    /// The seed of the noise and the optimisers.
    pub seed: u64,
    /// The unweighted model to report, like `knn80/surprise`, instead of the most robust.
    // Left out of a checkpoint's identity, so that choosing again repeats no trial.
    #[serde(skip)]
    pub model: Option<String>,
}

impl Default for Options {
    fn default() -> Self {
        let rb_potts = Quality::RbPotts { resolution: 1.0 };
        Self {
            approach: Approach::Both,
            knn: None,
            thresholds: vec![0.9, 0.95, 0.99],
            qualities: vec![
                Quality::Modularity,
                rb_potts,
                Quality::Surprise,
                Quality::Significance,
            ],
            power: None,
            sign: Sign::Positive,
            clusters: Clusters::Paper,
            sigmas: (1..=10).map(|step| f64::from(step) / 20.0).collect(),
            repeats: 50,
            seed: 0,
            model: None,
        }
    }
}

impl Options {
    /// Checks the options whose validity does not depend on the data.
    pub(super) fn validate(&self) -> Result<()> {
        let sigmas = self.list_noisy_sigmas();
        for sigma in &sigmas {
            ensure!((1e-9..=1e9).contains(sigma), "--sigmas {sigma} must be from 1e-9 to 1e9");
        }
        ensure!(
            !sigmas.is_empty() && self.repeats > 0,
            "robustness needs a sigma above 0 and a repeat"
        );
        let trials = (sigmas.len() + 1) * self.repeats as usize;
        ensure!(
            trials <= MAX_TRIALS,
            "{trials} trials are over the limit of {MAX_TRIALS}; lower --repeats"
        );
        self.qualities.iter().try_for_each(|quality| quality.check_resolution())
    }

    fn list_noisy_sigmas(&self) -> Vec<f64> {
        distinct(self.sigmas.iter().copied().filter(|&sigma| sigma != 0.0))
    }

    /// Checks the options against the number of curves, and resolves all but the weighted model.
    pub(super) fn plan(&self, curves: usize) -> Result<Plan> {
        ensure!(
            curves >= MIN_CURVES,
            "only {curves} features can be clustered, and a network needs about {MIN_CURVES}; \
             `cotempo matrix` gives the correlations of a few"
        );
        let sigmas = self.list_noisy_sigmas();

        let networks =
            if self.approach == Approach::Weighted { Vec::new() } else { self.networks(curves)? };
        let qualities = distinct(self.qualities.iter().copied());
        ensure!(!qualities.is_empty(), "there is no quality to optimise; give --qualities");
        Ok(Plan {
            networks,
            qualities,
            weighted: None,
            sigmas,
            repeats: self.repeats,
            seed: self.seed,
        })
    }

    fn networks(&self, curves: usize) -> Result<Vec<Network>> {
        let knn = self.knn.clone().unwrap_or_else(|| default_knn(curves));
        for k in &knn {
            let most = curves - 1;
            ensure!(
                (1..=most).contains(k),
                "--knn {k} must be from 1 to {most}, as there are {curves} features"
            );
        }
        for r in &self.thresholds {
            ensure!(
                (0.0..1.0).contains(r),
                "--thresholds {r} must be a correlation from 0 to below 1"
            );
        }
        let above = self.thresholds.iter().map(|&r| Network::Above(r));
        let networks = distinct(knn.into_iter().map(Network::Nearest).chain(above));
        ensure!(
            !networks.is_empty(),
            "there is no network to cluster; give --knn or --thresholds, or --approach weighted"
        );
        ensure!(networks.len() <= MAX_NETWORKS, "at most {MAX_NETWORKS} networks can be compared");
        Ok(networks)
    }

    /// The most weighted clusters that will be made of this many curves.
    pub(super) fn most_clusters(&self, curves: usize) -> usize {
        match self.clusters {
            Clusters::Paper => ClusterCounts::most(curves).min(PAPER_CLUSTERS),
            Clusters::Auto => ClusterCounts::most(curves),
            Clusters::Exactly(clusters) => clusters.min(curves),
        }
    }

    /// At most so many models times trials.
    pub(super) fn most_scores(&self) -> f64 {
        let networks = self.knn.as_ref().map_or(PAPER_KNN.len(), Vec::len) + self.thresholds.len();
        let trials = ((self.sigmas.len() + 1) * self.repeats as usize).min(MAX_TRIALS);
        (networks * self.qualities.len() + 1) as f64 * trials as f64
    }

    /// Resolves the weighted model. `fits` has each curve's parameters, or is empty.
    pub(super) fn weighted(
        &self,
        pairs: &Pairs,
        fits: &[Curve],
        resources: &Resources,
    ) -> Result<Weighted> {
        if self.approach == Approach::Unweighted {
            return Ok(Weighted::default());
        }
        let (curves, is_auto) = (pairs.comparison().shape().0, self.clusters == Clusters::Auto);
        ensure!(
            !(is_auto && fits.is_empty()),
            "--clusters auto goes by the fitted rhythms; with --fit none, give a number"
        );
        let most = match self.clusters {
            Clusters::Paper => Spectral::default_clusters(curves),
            Clusters::Auto => ClusterCounts::most(curves),
            Clusters::Exactly(clusters) => clusters,
        };
        Spectral::check(most, curves, resources.memory)?;
        let allowed = if fits.is_empty() { 1 } else { LEAST_POWER_OF_FITS }..=u8::MAX;
        let powers =
            PowerTable::choosing_among(allowed, pairs, self.sign, self.power, resources.progress)?;
        let soft = SoftThreshold::new(self.sign, powers.chosen)?;
        let scan = || {
            resources.progress.stage("choosing the number of clusters", 0);
            ClusterCounts::scan(pairs, soft, fits, self.seed)
        };
        let counts = is_auto.then(scan).transpose()?;
        let clusters = counts.as_ref().map_or(most, |counts| counts.chosen);
        Ok(Weighted { model: Some(Spectral { soft, clusters }), powers: Some(powers), counts })
    }
}

/// The paper's k, up to a tenth of the curves.
fn default_knn(curves: usize) -> Vec<usize> {
    let mut knn: Vec<_> = PAPER_KNN.into_iter().filter(|&k| k <= curves / 10).collect();
    if knn.is_empty() {
        knn.push(curves / 10);
    }
    if knn != PAPER_KNN {
        log::warn!(
            "with only {curves} features, the neighbour counts are {knn:?}, not {PAPER_KNN:?}"
        );
    }
    knn
}

fn distinct<T: PartialEq>(items: impl Iterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
