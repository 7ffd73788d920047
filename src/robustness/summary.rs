//! The fold over a sweep's records.

use super::{Base, Record, Trial};
use crate::Partition;
use crate::stats::summary::{mean, mean_and_sd};

/// One model in one trial.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Score {
    /// The trial.
    pub trial: Trial,
    /// Adjusted mutual information with the model's base partition.
    pub ami: f64,
    /// The number of clusters.
    pub clusters: usize,
}

/// All that is known about one model's robustness.
#[derive(Clone, Debug, PartialEq)]
pub struct Summary {
    /// Its scores, in the order they were added.
    pub scores: Vec<Score>,
    /// For each row, in how many noisy trials it stayed with its cluster.
    stays: Vec<u32>,
}

impl Summary {
    /// A summary of no trials yet for each model.
    pub fn start(base: &Base) -> Vec<Self> {
        let rows = base.fits.iter().map(|fit| fit.partition.labels().len());
        rows.map(|rows| Self { scores: Vec::new(), stays: vec![0; rows] }).collect()
    }

    /// Adds a trial to each model's summary.
    pub fn add(summaries: &mut [Self], trial: Trial, record: &Record) {
        for (summary, outcome) in summaries.iter_mut().zip(&record.outcomes) {
            summary.scores.push(Score { trial, ami: outcome.ami, clusters: outcome.clusters });
            for (row, stays) in summary.stays.iter_mut().enumerate().filter(|_| trial.sigma > 0.0) {
                *stays += u32::from(outcome.stayed(row));
            }
        }
    }

    /// The mean and standard deviation of the AMI at one level of noise.
    pub fn ami(&self, sigma: f64) -> (f64, f64) {
        let scores = self.scores.iter().filter(|score| score.trial.sigma == sigma);
        mean_and_sd(&Vec::from_iter(scores.map(|score| score.ami)))
    }

    /// The mean AMI of all noisy trials, by which models are ranked.
    pub fn robustness(&self) -> f64 {
        mean(self.noisy().map(|score| score.ami))
    }

    fn noisy(&self) -> impl Iterator<Item = &Score> {
        self.scores.iter().filter(|score| score.trial.sigma > 0.0)
    }

    /// For each row, the share of noisy trials in which it stayed with its cluster in `base`.
    /// A row that is alone has nothing to stay with, and gets NaN.
    pub fn stability(&self, base: &Partition) -> Vec<f64> {
        let trials = self.noisy().count() as f64;
        let share = |(&stays, &label): (&u32, &u32)| match base.sizes()[label as usize] {
            1 => f64::NAN,
            _ => f64::from(stays) / trials,
        };
        self.stays.iter().zip(base.labels()).map(share).collect()
    }
}
