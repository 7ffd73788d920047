//! The evidence on which the paper chose its networks: how alike neighbours are.

use std::path::Path;

use ndarray::Axis;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::Curves;
use crate::Result;
use crate::engine::{Comparison, Engine, Neighbour, Selection};
use crate::io::tsv;
use crate::rhythm::{Curve, Spread};
use crate::stats::summary::{mean, quantile};

/// Neighbourhoods grow by this much, up to the largest.
const STEP: usize = 10;
const LARGEST: usize = 150;
/// The size at which neighbourhoods are compared.
const COMPARED: usize = 100;
/// The most features whose neighbourhoods are measured. Means need no more.
const SAMPLED: usize = 2000;
/// Correlations are binned to hundredths.
const BINS: usize = 200;

/// How the features' neighbourhoods behave.
#[derive(Default, Serialize, Deserialize)]
pub struct Diagnostics {
    /// One for each size, ascending.
    pub neighbourhoods: Vec<Neighbourhood>,
    /// One for each hundredth of correlation that some pair has, ascending.
    pub sharing: Vec<Sharing>,
}

/// Neighbourhoods of one size, averaged over features.
#[derive(Serialize, Deserialize)]
pub struct Neighbourhood {
    /// The number of neighbours.
    pub k: usize,
    /// A feature's mean correlation with its neighbours: the mean, then the three quartiles.
    pub correlation: [f64; 4],
    /// The SDs of period, circular peak time and damping among the neighbours; NaN without fits.
    pub spread: [f64; 3],
}

/// The pairs of features with about the same correlation.
#[derive(Serialize, Deserialize)]
pub struct Sharing {
    /// The middle of their bin.
    pub correlation: f64,
    /// How many were measured.
    pub pairs: usize,
    /// The mean share of their nearest neighbours that a pair has in common.
    pub shared: f64,
}

impl Diagnostics {
    /// `fits` has each curve's parameters, or is empty.
    pub(super) fn measure(curves: &Curves, fits: &[Curve], engine: &Engine) -> Result<Self> {
        let count = curves.values.nrows();
        let sampled: Vec<usize> = (0..count).step_by(count.div_ceil(SAMPLED)).collect();
        let sample = Comparison::correlation(curves.values.select(Axis(0), &sampled))?;
        let largest = LARGEST.min(count - 1);
        let pairs = engine.load(sample.clone().against(curves.values.clone())?)?;
        let mut nearest = pairs.select(&Selection::nearest(largest + 1), &())?.nearest;
        for (neighbours, &own) in nearest.iter_mut().zip(&sampled) {
            neighbours.retain(|neighbour| neighbour.column as usize != own);
        }
        let sizes = (STEP..largest + 1).into_par_iter().step_by(STEP);
        Ok(Self {
            neighbourhoods: sizes.map(|k| neighbourhood(&nearest, k, fits)).collect(),
            sharing: sharing(&sample, &nearest, COMPARED.min(count / 10), count),
        })
    }

    pub(super) fn write(&self, neighbourhoods: &Path, sharing: &Path) -> Result<()> {
        let header = "k mean_correlation correlation_q1 correlation_median correlation_q3 \
                      period_sd peak_time_sd damping_sd";
        let header: Vec<_> = header.split(' ').collect();
        tsv::write(neighbourhoods, &header, self.neighbourhoods.len(), |index, line| {
            let Neighbourhood { k, correlation, spread } = &self.neighbourhoods[index];
            correlation
                .iter()
                .chain(spread)
                .fold(line.integer(*k), |line, &x| line.number(x))
                .end();
        })?;
        let header = ["correlation", "pairs", "shared_neighbors"];
        tsv::write(sharing, &header, self.sharing.len(), |index, line| {
            let Sharing { correlation, pairs, shared } = self.sharing[index];
            line.number(correlation).integer(pairs).number(shared).end();
        })
    }
}

fn neighbourhood(nearest: &[Vec<Neighbour>], k: usize, fits: &[Curve]) -> Neighbourhood {
    let mut scores: Vec<f64> =
        nearest.iter().map(|all| mean(all[..k].iter().map(|n| n.score))).collect();
    scores.sort_unstable_by(f64::total_cmp);
    let quartile = |which: f64| quantile(&scores, which / 4.0);
    let spread = |all: &Vec<Neighbour>| {
        let spread = Spread::of(all[..k].iter().map(|n| &fits[n.column as usize]));
        [spread.period.1, spread.peak_time.1, spread.damping.1]
    };
    let spreads: Vec<_> = nearest.iter().filter(|_| !fits.is_empty()).map(spread).collect();
    Neighbourhood {
        k,
        correlation: [mean(scores.iter().copied()), quartile(1.0), quartile(2.0), quartile(3.0)],
        spread: [0, 1, 2].map(|which| mean(spreads.iter().map(|sds| sds[which]))),
    }
}

/// Compares the `k` nearest of every fourth sampled feature with those of all later ones.
fn sharing(
    sample: &Comparison,
    nearest: &[Vec<Neighbour>],
    k: usize,
    count: usize,
) -> Vec<Sharing> {
    let columns = |all: &Vec<Neighbour>| all[..k].iter().map(|n| n.column).collect();
    let nearest: Vec<Vec<u32>> = nearest.iter().map(columns).collect();
    let tally = |first: usize| {
        let (mut bins, mut is_near) = ([(0, 0); BINS], vec![false; count]);
        nearest[first].iter().for_each(|&column| is_near[column as usize] = true);
        for (second, theirs) in nearest.iter().enumerate().skip(first + 1) {
            let bin = (sample.score(first, second) + 1.0) / 2.0 * BINS as f64;
            let (pairs, shared) = &mut bins[(bin as usize).min(BINS - 1)];
            *pairs += 1;
            *shared += theirs.iter().filter(|&&column| is_near[column as usize]).count();
        }
        bins
    };
    let tallies: Vec<[(usize, usize); BINS]> =
        (0..nearest.len()).into_par_iter().step_by(4).map(tally).collect();
    let bin = |bin: usize| {
        let pairs: usize = tallies.iter().map(|bins| bins[bin].0).sum();
        let shared: usize = tallies.iter().map(|bins| bins[bin].1).sum();
        let correlation = (2 * bin + 1) as f64 / BINS as f64 - 1.0;
        (pairs > 0).then(|| Sharing {
            correlation,
            pairs,
            shared: shared as f64 / (pairs * k) as f64,
        })
    };
    (0..BINS).filter_map(bin).collect()
}

#[cfg(test)]
mod tests {
    use ndarray::Array2;

    use super::*;

    /// Evenly spaced peaks make a ring, whose neighbourhoods are arcs.
    #[test]
    fn a_ring_of_phases_has_the_spreads_and_overlaps_of_arcs() {
        let peak = |at: usize| Curve {
            period: 24.0,
            peak_time: at as f64 * 0.024,
            amplitude: 1.0,
            damping: 0.0,
            baseline: 0.0,
            centre: 0.0,
        };
        let fits: Vec<Curve> = (0..1000).map(peak).collect();
        let times: Vec<f64> = (0..24).map(f64::from).collect();
        let cells = fits.iter().flat_map(|curve| curve.at(&times)).collect();
        let values = Array2::from_shape_vec((1000, 24), cells).unwrap();
        let curves = Curves { features: Vec::new(), times, values };
        let found = Diagnostics::measure(&curves, &fits, &Engine::cpu()).unwrap();

        let Neighbourhood { k, correlation, spread } = &found.neighbourhoods[0];
        let expected =
            mean((1..=5).map(|step| (f64::from(step) * std::f64::consts::TAU / 1e3).cos()));
        assert_eq!((*k, found.neighbourhoods.len(), spread[0]), (10, 15, 0.0));
        assert!(correlation.iter().all(|r| (r - expected).abs() < 1e-12));
        assert!((spread[1] - 0.024 * 11_f64.sqrt()).abs() < 1e-4);
        for Sharing { correlation, shared, .. } in &found.sharing {
            let apart = correlation.acos() / std::f64::consts::TAU * 1e3;
            assert!((shared - (1.0 - apart / 100.0).max(0.0)).abs() < 0.06, "at {correlation}");
        }
    }
}
