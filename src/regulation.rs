//! Networks of partial correlations among more features than there are observations, after
//! Opgen-Rhein and Strimmer (2006, 2007). An edge is an association, not a proven cause.
//!
//! ```
//! use cotempo::regulation::{Lags, Network, Options};
//! use cotempo::table::Design;
//!
//! // The second feature repeats the first, one step later.
//! let wave = |step: usize| ((step * step) as f64).sin();
//! let values = ndarray::Array2::from_shape_fn((2, 40), |(row, time)| wave(time + 1 - row));
//! let design = Design::at_times(&Vec::from_iter((0..40).map(f64::from)));
//! let network = Network::lagged(values.view(), &Lags::of(&design)?, &Options::default())?;
//! assert_eq!((network.edges[0].source, network.edges[0].target), (0, 1));
//! # Ok::<(), cotempo::Error>(())
//! ```

mod lags;
mod shrinkage;

use faer::Mat;
use ndarray::ArrayView2;
use rayon::prelude::*;
use serde::Serialize;

pub use self::lags::Lags;
use self::shrinkage::Shrunk;
use crate::Result;
use crate::error::ensure;
use crate::memory::{Bytes, Need};
use crate::stats::local_fdr::{Evidence, FEWEST_STATISTICS, LocalFdr, Null};
use crate::stats::magnitude::check_magnitude;
use crate::table::TimePoint;

/// An edge is significant below this local false discovery rate.
pub const MAX_LFDR: f64 = 0.2;
/// This many of the strongest edges are reported, significant or not.
const FEWEST_REPORTED: usize = 150;
/// The fewest observations from which the shrinkage can be estimated.
const FEWEST_OBSERVATIONS: usize = 4;
/// What an ordered pair takes at the peak: its edge, its test and the matrices behind them.
const BYTES_PER_PAIR: f64 = 110.0;

/// How to estimate a network.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// How far to shrink the correlations toward 0, from 0 to 1. `None` estimates it.
    pub shrinkage: Option<f64>,
    /// The memory that the process must stay within.
    pub memory: Bytes,
}

impl Default for Options {
    fn default() -> Self {
        Self { shrinkage: None, memory: Bytes::UNLIMITED }
    }
}

/// The association of two different features, given all the others.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Edge {
    /// The row of the feature at the earlier time; in an undirected network, the earlier row.
    pub source: u32,
    /// The row of the other.
    pub target: u32,
    /// From -1 to 1.
    pub partial_correlation: f64,
    /// The target's expected change for a unit of the source.
    pub coefficient: f64,
    /// The test of the partial correlation.
    pub evidence: Evidence,
    /// Only in an undirected network.
    pub direction: Option<Direction>,
}

/// Which end of an undirected edge the other features explain less, as a cause would be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Direction {
    /// The log ratio of the source's unexplained share of variance to the target's.
    pub score: f32,
    /// The chance that the score is null.
    pub lfdr: f32,
}

/// What was estimated on the way to a network.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Fit {
    /// The number of features.
    pub features: usize,
    /// The number of transitions, or of samples for an undirected network.
    pub observations: usize,
    /// How far the correlations were shrunk toward 0.
    pub shrinkage: f64,
    /// How far the variances were shrunk toward their median.
    pub variance_shrinkage: f64,
    /// The degrees of freedom of the fitted null.
    pub null_degrees: f64,
    /// The share of the pairs that are null.
    pub null_share: f64,
}

/// Every pair of different features, tested.
#[derive(Clone, Debug, PartialEq)]
pub struct Network {
    /// Strongest first.
    pub edges: Vec<Edge>,
    /// The estimates behind them.
    pub fit: Fit,
}

impl Network {
    /// A first-order vector autoregression of the rows of `values`, which must be complete: each
    /// edge links its source at one time to its target at the next.
    ///
    /// # Errors
    /// If there are fewer than two rows, too many for the memory, or too many for no shrinkage.
    pub fn lagged(values: ArrayView2<f64>, lags: &Lags, options: &Options) -> Result<Self> {
        let (p, n) = (values.nrows(), lags.pairs().len());
        options.check(p, n)?;
        check_magnitude(values)?;
        let cell = |row: usize, column: usize| values[[column % p, lags.pairs()[row][column / p]]];
        let shrunk =
            Shrunk::new(Mat::from_fn(n, 2 * p, cell), &vec![1.0 / n as f64; n], options.shrinkage);
        let (past, future) = shrunk.factor.split_at_col(p);
        let (inverse, solver) = shrunk.invert(p)?;
        let slopes = solver * future;
        let fitted = past * &slopes;
        let correlations_into = |target: usize| {
            let unexplained = 1.0 - future.col(target).transpose() * fitted.col(target);
            let (slopes, inverse) = (slopes.col(target), &inverse);
            let noise =
                move |source| (unexplained * inverse[(source, source)]).max(f64::MIN_POSITIVE);
            (0..p)
                .map(move |source| slopes[source] / (slopes[source].powi(2) + noise(source)).sqrt())
        };
        // Each feature's link with itself helps to fit the null, but is no edge.
        let correlations: Vec<f64> =
            (0..p).into_par_iter().flat_map_iter(correlations_into).collect();
        drop(inverse);
        let tested = Null::Correlation.test(&correlations, Some(shrunk.null_degrees(p)));
        let edge = |(index, (source, target)): (usize, (usize, usize))| Edge {
            source: source as u32,
            target: target as u32,
            partial_correlation: correlations[index],
            coefficient: slopes[(source, target)] * shrunk.unit(source, p + target),
            evidence: tested.evidence[index],
            direction: None,
        };
        let mut edges = Vec::with_capacity(p * p);
        let pairs = (0..p * p).map(|index| (index, (index % p, index / p)));
        edges.extend(pairs.filter(|(_, (source, target))| source != target).map(edge));
        Ok(Self::new(edges, p, &shrunk, &tested))
    }

    /// The dynamic partial correlations of the rows of `values`, which must be complete: each time
    /// point weighs as much as the stretch of time around it.
    ///
    /// # Errors
    /// As for [`Network::lagged`], or if there are too few samples.
    pub fn undirected(
        values: ArrayView2<f64>,
        points: &[TimePoint],
        options: &Options,
    ) -> Result<Self> {
        let p = values.nrows();
        options.check(p, values.ncols())?;
        check_magnitude(values)?;
        let (columns, weights) = lags::time_weights(points)?;
        let cell = |row: usize, feature: usize| values[[feature, columns[row]]];
        let shrunk = Shrunk::new(Mat::from_fn(columns.len(), p, cell), &weights, options.shrinkage);
        let (inverse, _) = shrunk.invert(p)?;
        let pairs = || (0..p).flat_map(|j| (0..j).map(move |i| (i, j)));
        let own = |i: usize| inverse[(i, i)];
        let correlation = |(i, j): (usize, usize)| -inverse[(i, j)] / (own(i) * own(j)).sqrt();
        let score = |(i, j)| (own(j) / own(i)).ln();
        let tested = Null::Correlation
            .test(&Vec::from_iter(pairs().map(correlation)), Some(shrunk.null_degrees(p)));
        let directions = Null::Normal.test(&Vec::from_iter(pairs().map(score)), None);
        let edge = |(index, (i, j)): (usize, (usize, usize))| Edge {
            source: i as u32,
            target: j as u32,
            partial_correlation: correlation((i, j)),
            coefficient: -inverse[(i, j)] / own(j) * shrunk.unit(i, j),
            evidence: tested.evidence[index],
            direction: Some(Direction {
                score: score((i, j)) as f32,
                lfdr: directions.evidence[index].lfdr as f32,
            }),
        };
        Ok(Self::new(pairs().enumerate().map(edge).collect(), p, &shrunk, &tested))
    }

    /// The edges below [`MAX_LFDR`].
    pub fn significant(&self) -> &[Edge] {
        &self.edges[..self.edges.partition_point(|edge| edge.evidence.lfdr < MAX_LFDR)]
    }

    /// The significant edges, and at least the strongest 150.
    pub fn reported(&self) -> &[Edge] {
        &self.edges[..self.significant().len().max(FEWEST_REPORTED).min(self.edges.len())]
    }

    fn new(mut edges: Vec<Edge>, features: usize, shrunk: &Shrunk, tested: &LocalFdr) -> Self {
        let strength = |edge: &Edge| std::cmp::Reverse(edge.partial_correlation.abs().to_bits());
        edges.par_sort_unstable_by_key(|edge| (strength(edge), edge.source, edge.target));
        let fit = Fit {
            features,
            observations: shrunk.factor.nrows(),
            shrinkage: shrunk.intensity,
            variance_shrinkage: shrunk.variance_intensity,
            null_degrees: tested.k,
            null_share: tested.null_share,
        };
        if features >= fit.observations {
            log::warn!(
                "{features} features on {} observations: the network leans on shrinkage, and only \
                 strong edges can be found",
                fit.observations
            );
        }
        if tested.evidence.len() < FEWEST_STATISTICS {
            log::warn!(
                "the null is fitted to only {} partial correlations, so p-values and false \
                 discovery rates are rough",
                tested.evidence.len()
            );
        }
        let network = Self { edges, fit };
        log::info!(
            "{} of {} edges have an lfdr below {MAX_LFDR} (shrinkage {:.3})",
            network.significant().len(),
            network.edges.len(),
            fit.shrinkage
        );
        network
    }
}

impl Options {
    /// Checks that a network of this many features can be estimated.
    pub(crate) fn check(&self, features: usize, observations: usize) -> Result<()> {
        ensure!(features >= 2, "a network needs at least 2 features, and there is {features}");
        let in_range = self.shrinkage.is_none_or(|share| (0.0..=1.0).contains(&share));
        ensure!(in_range, "--shrinkage must be from 0 to 1");
        let (p, n) = (features as f64, observations as f64);
        let most = (self.memory.left().0 as f64 / BYTES_PER_PAIR).sqrt() * 0.9;
        Need::new(
            format!("a network of {features} features"),
            BYTES_PER_PAIR * p * p + 56.0 * p * n,
        )
        .or(format!("keep about {:.0} features, as `cgrf --top` does", most.min(0.9 * p)))
        .check(self.memory)
        .map(drop)
    }
}

#[cfg(test)]
mod tests;
