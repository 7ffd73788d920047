//! The jackstraw test of cluster membership (Chung 2020).
//!
//! A row resembles its cluster's centre partly because it was put with the centre it resembles,
//! and helped to make it. To see how much that alone gives, a few rows at a time are replaced by
//! noise and everything is clustered again.

use ndarray::{Array2, ArrayView1};
use rand::RngExt;
use rand::rngs::ChaCha8Rng;
use rand::seq::{SliceRandom, index};
use rayon::prelude::*;

use super::{Clusterer, Clustering, ROW_MAJOR};
use crate::memory::Need;
use crate::preprocess::{Courses, Denoised, Prepared, rescale};
use crate::stats::summary::{correlation, mean, observed};
use crate::stats::{fdr, inclusion};
use crate::{Result, random};

/// A round replaces one row in this many.
const ROWS_PER_STRAW: usize = 10;
/// Null statistics for each row of the table, and the fewest in all.
const NULLS_PER_ROW: usize = 10;
const FEWEST_NULLS: usize = 5000;
/// Dendrograms of this many rows take a few megabytes, and are built side by side.
const SMALL_TREE: usize = 1000;
/// The distances between this many points take 50 MB. More would double the largest need of a run.
const MOST_KEPT: usize = 5000;

/// How rows of noise are made, and what is compared with a centre.
#[derive(Clone, Copy)]
pub enum Null<'a> {
    /// A row's samples are shuffled, then averaged and denoised as before. Samples are compared.
    Shuffled {
        /// The table that the courses came from.
        prepared: &'a Prepared,
        /// A course for each point.
        courses: &'a Courses,
        /// How they became the points.
        denoised: &'a Denoised,
    },
    /// The points themselves are resampled and compared. After denoising, this passes most noise:
    /// the real rows are smooth, and the resampled ones are not.
    Resampled,
}

/// The evidence that each point belongs to its cluster.
#[derive(Clone, Debug, PartialEq)]
pub struct Membership {
    /// The F statistic of regressing the row on its centre.
    pub f: Vec<f64>,
    /// The share of the rows of noise that follow their centres as closely.
    pub p_values: Vec<f64>,
    /// Benjamini-Hochberg's.
    pub q_values: Vec<f64>,
    /// Posterior inclusion probabilities.
    pub pips: Vec<f64>,
    /// The share of rows that are taken to belong to no cluster, pi0.
    pub null_share: f64,
    /// How many rows of noise the p-values rest on.
    pub nulls: usize,
}

impl Clusterer<'_> {
    /// Tests each point's membership of its cluster. `null_share` is estimated unless given.
    pub fn jackstraw(
        &self,
        clustering: &Clustering,
        null: Null,
        null_share: Option<f64>,
    ) -> Result<Membership> {
        let (rows, cells) = (self.values.nrows() as f64, self.values.len() as f64);
        // A round copies the points, packs them, and may learn their components again.
        let round = if null.relearns() { 24.0 } else { 16.0 } * cells + 80.0 * rows;
        let matrices =
            f64::from(self.method.is_hierarchical()) + f64::from(self.keeps_distances(null));
        Need::new("testing membership", 24.0 * NULLS_PER_ROW as f64 * rows)
            .and(matrices * 2.0 * rows * rows)
            .per_thread(round)
            .run(self.memory, || self.test_membership(clustering, null, null_share))
    }

    /// Whether the points' own distances are kept, so that a round measures only those it changes.
    fn keeps_distances(&self, null: Null) -> bool {
        self.method.is_hierarchical() && !null.relearns() && self.values.nrows() <= MOST_KEPT
    }

    fn test_membership(
        &self,
        clustering: &Clustering,
        null: Null,
        null_share: Option<f64>,
    ) -> Result<Membership> {
        let m = self.values.nrows();
        let straws = ((m + ROWS_PER_STRAW / 2) / ROWS_PER_STRAW).max(1);
        let rounds = ((NULLS_PER_ROW * m).max(FEWEST_NULLS) + straws / 2) / straws;
        self.progress.stage("testing membership", rounds as u64);
        let known = if self.keeps_distances(null) { self.own_distances()? } else { None };
        let round = |round: usize| {
            let mut rng = random::stream(self.seed, "jackstraw", &[round as u64]);
            let chosen = index::sample(&mut rng, m, straws).into_vec();
            let mut values = self.values.to_owned();
            let compared = null.replace(&chosen, &mut values, &mut rng)?;
            let known = known.as_ref().map(|distances| (distances, &chosen[..]));
            let again = self.recluster(values.view(), clustering, known)?;
            let score = |(&row, noise): (_, &Vec<_>)| null.score(noise, again.centre_of(row)).1;
            self.progress.advance(1);
            Ok(chosen.iter().zip(&compared).map(score).collect::<Vec<_>>())
        };
        // A large dendrogram takes all the threads, and maybe all the memory.
        let together = if self.method.is_hierarchical() && m > SMALL_TREE { rounds } else { 1 };
        let all = (0..rounds).into_par_iter().with_min_len(together).map(round);
        let mut nulls = all.collect::<Result<Vec<_>>>()?.concat();
        nulls.par_sort_unstable_by(f64::total_cmp);

        let test = |row: usize| {
            let compared = match null {
                Null::Shuffled { prepared, courses, .. } => {
                    prepared.row(courses.rows[row]).to_vec()
                }
                Null::Resampled => self.values.row(row).to_vec(),
            };
            let (f, score) = null.score(&compared, clustering.centre_of(row));
            (f, null.p_value(score, &nulls))
        };
        let (f, p_values): (_, Vec<f64>) = (0..m).into_par_iter().map(test).unzip();
        let null_share = null_share.unwrap_or_else(|| match null {
            Null::Shuffled { .. } => inclusion::null_share(&p_values),
            Null::Resampled => mean(p_values.iter().map(|&p| f64::from(p > 0.05))),
        });
        let q_values = fdr::benjamini_hochberg(&p_values);
        let pips = inclusion::probabilities(&p_values, null_share);
        Ok(Membership { f, p_values, q_values, pips, null_share, nulls: nulls.len() })
    }
}

impl Null<'_> {
    /// Whether replacing some points changes all, through the components that they are made of.
    fn relearns(self) -> bool {
        matches!(self, Self::Shuffled { denoised, .. } if denoised.settings.rank.is_some())
    }

    /// Replaces the chosen points by noise, and returns what to compare with their centres.
    fn replace(
        self,
        chosen: &[usize],
        points: &mut Array2<f64>,
        rng: &mut ChaCha8Rng,
    ) -> Result<Vec<Vec<f64>>> {
        let mut changed = Vec::new();
        let mut replace = |row: usize, point: &mut [f64]| match self {
            Self::Shuffled { prepared, courses, denoised } => {
                let samples = shuffled(prepared.row(courses.rows[row]), rng);
                let course = courses.course_of(&samples)?;
                denoised.apply(&course, point);
                rescale(point).then(|| changed.push((row, course))).and(Some(samples))
            }
            Self::Resampled => resample(point, rng),
        };
        let mut compared = Vec::with_capacity(chosen.len());
        for &row in chosen {
            let point = points.row_mut(row).into_slice().expect(ROW_MAJOR);
            // A flat draw is made again, since flat rows were set aside.
            compared.extend(std::iter::repeat_with(|| replace(row, point)).flatten().next());
        }
        if let Self::Shuffled { courses, denoised, .. } = self {
            denoised.relearn(courses, &changed, points)?;
        }
        Ok(compared)
    }

    /// F, and the score that rows are ranked by.
    fn score(self, row: &[f64], centre: ArrayView1<f64>) -> (f64, f64) {
        let r = match self {
            Self::Shuffled { courses, .. } => correlation(row, &courses.at_samples(centre)),
            Self::Resampled => correlation(row, &centre.to_vec()),
        };
        let r = if r.is_nan() { 0.0 } else { r };
        let (df, unexplained) = (observed(row).count() as f64 - 2.0, (1.0 - r * r).max(1e-12));
        let f = df * r * r / unexplained;
        match self {
            Self::Resampled => (f, f),
            // A large F is far easier with few observations, so rows with different gaps are
            // ranked by the normal score of t (Wallace 1959). A mirror image is no member.
            Self::Shuffled { .. } => {
                let z = (8.0 * df + 1.0) / (8.0 * df + 3.0) * (-df * unexplained.ln()).sqrt();
                (f, z.copysign(r))
            }
        }
    }

    fn p_value(self, score: f64, sorted: &[f64]) -> f64 {
        let n = sorted.len();
        match self {
            Self::Shuffled { .. } => {
                (1 + n - sorted.partition_point(|&null| null < score)) as f64 / (1 + n) as f64
            }
            Self::Resampled => {
                (n - sorted.partition_point(|&null| null <= score)).max(1) as f64 / n as f64
            }
        }
    }
}

/// The observed values in a new order, with the gaps in place.
fn shuffled(row: &[f64], rng: &mut ChaCha8Rng) -> Vec<f64> {
    let mut seen: Vec<f64> = observed(row).collect();
    seen.shuffle(rng);
    row.iter().map(|&value| seen.pop_if(|_| !value.is_nan()).unwrap_or(f64::NAN)).collect()
}

/// Redraws a point from its own values and centres it, unless the draw is flat.
fn resample(point: &mut [f64], rng: &mut ChaCha8Rng) -> Option<Vec<f64>> {
    let noise: Vec<f64> = point.iter().map(|_| point[rng.random_range(0..point.len())]).collect();
    let level = mean(noise.iter().copied());
    rescale(&mut noise.clone()).then(|| {
        point.iter_mut().zip(&noise).for_each(|(cell, value)| *cell = value - level);
        noise
    })
}
