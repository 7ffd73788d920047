//! The models and noise levels of a sweep.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::cluster::Spectral;
use crate::graph::Quality;

/// A graph made from the correlations.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Network {
    /// An edge from each row to its k most correlated others.
    Nearest(usize),
    /// An undirected edge where the correlation is above this.
    Above(f64),
}

impl fmt::Display for Network {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nearest(k) => write!(f, "knn{k}"),
            Self::Above(threshold) => write!(f, "r{threshold}"),
        }
    }
}

/// A way to cluster the rows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Model {
    /// Leiden on an unweighted graph.
    Unweighted(Network, Quality),
    /// Spectral clustering of the soft-thresholded correlations.
    Weighted,
}

impl Model {
    /// Which half of D-CAF it belongs to.
    pub fn approach(&self) -> &'static str {
        match self {
            Self::Unweighted(..) => "unweighted",
            Self::Weighted => "weighted",
        }
    }

    /// The names of its network and its method.
    pub fn names(&self) -> [String; 2] {
        match self {
            Self::Unweighted(network, quality) => [network.to_string(), quality.name().to_owned()],
            Self::Weighted => ["weighted", "spectral"].map(str::to_owned),
        }
    }
}

impl fmt::Display for Model {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.names().join("/"))
    }
}

/// One repeat at one level of noise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Trial {
    /// The noise's standard deviation. At 0, only the optimiser's seed differs from the base.
    pub sigma: f64,
    /// Counted from 1.
    pub repeat: u32,
}

/// Everything that decides a sweep's results, besides the data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    /// The unweighted graphs.
    pub networks: Vec<Network>,
    /// The qualities to try on each.
    pub qualities: Vec<Quality>,
    /// The weighted model, if there is one.
    pub weighted: Option<Spectral>,
    /// The levels of noise, all above 0.
    pub sigmas: Vec<f64>,
    /// Repeats at each level.
    pub repeats: u32,
    /// The seed of the noise and the optimisers.
    pub seed: u64,
}

impl Plan {
    /// The models, in the order of all results.
    pub fn models(&self) -> Vec<Model> {
        let on = |&network| self.qualities.iter().map(move |&q| Model::Unweighted(network, q));
        self.networks.iter().flat_map(on).chain(self.weighted.map(|_| Model::Weighted)).collect()
    }

    /// The highest level of noise.
    pub fn noisiest(&self) -> f64 {
        self.sigmas.iter().copied().fold(0.0, f64::max)
    }

    /// The trials, starting with the baseline at sigma 0.
    pub fn trials(&self) -> Vec<Trial> {
        let at = |&sigma| (1..=self.repeats).map(move |repeat| Trial { sigma, repeat });
        [0.0].iter().chain(&self.sigmas).flat_map(at).collect()
    }
}
