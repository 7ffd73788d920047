//! Choosing the number of weighted clusters: where the spread of rhythms within them stops falling.

use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::cluster::Spectral;
use crate::engine::{Pairs, SoftThreshold};
use crate::io::tsv;
use crate::memory::Bytes;
use crate::rhythm::{Curve, Spread};
use crate::{Partition, Result};

const CANDIDATES: [usize; 18] = [2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 20, 25, 30, 35, 40, 50, 60];

/// The spread of rhythms within the weighted clusters, for each number of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ClusterCounts {
    /// Each count, with the mean SD of period and of peak time in a feature's cluster.
    pub spreads: Vec<(usize, [f64; 2])>,
    /// The later of their two elbows.
    pub chosen: usize,
}

impl ClusterCounts {
    /// The most clusters that are tried: one for every 20 curves.
    pub(super) fn most(curves: usize) -> usize {
        CANDIDATES.into_iter().rfind(|&count| count <= curves / 20).unwrap_or(CANDIDATES[0])
    }

    /// Clusters the curves, whose parameters are `fits`, at every count.
    pub(super) fn scan(
        pairs: &Pairs,
        soft: SoftThreshold,
        fits: &[Curve],
        seed: u64,
    ) -> Result<Self> {
        let most = Self::most(fits.len());
        let embedding = Spectral { soft, clusters: most }.embed(pairs, None, Bytes(0))?;
        let measure = |count| Ok((count, spread(&embedding.cluster(count, seed)?, fits)));
        let counts = CANDIDATES.into_par_iter().filter(|&count| count <= most);
        let spreads: Vec<_> = counts.map(measure).collect::<Result<_>>()?;
        let chosen = levelling_off(&spreads);
        log::info!(
            "the spread of rhythms levels off at {chosen} weighted clusters, of up to {most}"
        );
        Ok(Self { spreads, chosen })
    }

    pub(super) fn write(&self, path: &Path) -> Result<()> {
        let header = ["clusters", "period_sd", "peak_time_sd", "chosen"];
        tsv::write(path, &header, self.spreads.len(), |index, line| {
            let (count, [period, peak_time]) = self.spreads[index];
            line.integer(count).number(period).number(peak_time);
            line.text(&(count == self.chosen).to_string()).end();
        })
    }
}

/// Weighted by size, so that splitting off a few odd curves changes little.
fn spread(partition: &Partition, fits: &[Curve]) -> [f64; 2] {
    let mut sums = [0.0; 2];
    for members in partition.members().iter().filter(|members| members.len() > 1) {
        let spread = Spread::of(members.iter().map(|&curve| &fits[curve as usize]));
        sums[0] += members.len() as f64 * spread.period.1;
        sums[1] += members.len() as f64 * spread.peak_time.1;
    }
    sums.map(|sum| sum / fits.len() as f64)
}

/// An elbow is the count beyond which a spread falls more slowly than it does on average over the
/// scan. The paper looks at period alone, which says nothing when all periods are alike.
fn levelling_off(spreads: &[(usize, [f64; 2])]) -> usize {
    let width = (spreads[spreads.len() - 1].0 - spreads[0].0).max(1) as f64;
    let elbow = |which: usize| {
        let sds = || spreads.iter().map(|(_, sds)| sds[which]);
        let (least, most) = (sds().fold(f64::MAX, f64::min), sds().fold(0.0, f64::max));
        // A fall that is small beside the spread itself is none, and one of 1e-9 is rounding.
        let fall = (most - least).max(least).max(1e-9);
        let cost = |(count, sds): &(usize, [f64; 2])| sds[which] / fall + *count as f64 / width;
        spreads.iter().min_by(|a, b| cost(a).total_cmp(&cost(b))).map_or(0, |best| best.0)
    };
    elbow(0).max(elbow(1))
}

#[cfg(test)]
mod tests {
    use super::levelling_off;

    #[test]
    fn the_later_of_the_two_elbows_is_chosen() {
        let chosen = |periods: [f64; 4], peaks: [f64; 4]| {
            levelling_off(&[0, 1, 2, 3].map(|at| (at + 2, [periods[at], peaks[at]])))
        };
        assert_eq!(chosen([5.0, 3.0, 1.1, 1.0], [4.0, 1.0, 1.0, 0.9]), 4);
        assert_eq!(chosen([3e-15, 2e-15, 1e-15, 0.0], [4.0, 1.0, 1.0, 0.9]), 3);
        assert_eq!(chosen([1.03, 1.02, 1.01, 1.0], [4.0, 1.0, 1.0, 0.9]), 3);
    }
}
