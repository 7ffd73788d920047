//! Time courses with a known answer, for trying the tools out, for tests and for benchmarks.

mod cohort;

use std::f64::consts::TAU;

use ndarray::Array2;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::error::ensure;
use crate::table::{Annotation, Design, Table};
use crate::{Result, random};

/// The annotation that names each feature's planted cluster.
pub const TRUTH: &str = "planted";

/// Clusters of damped rhythms on a log scale, among features that are only noise.
#[derive(Clone, Debug)]
pub struct TimeCourse {
    /// The number of rows.
    pub features: usize,
    /// The number of time points, starting at hour 0.
    pub times: usize,
    /// Hours between time points.
    pub step: f64,
    /// Samples at each time point.
    pub replicates: usize,
    /// The number of planted clusters. Two in three have a 24 h period, the rest 12 h, and those
    /// of one period peak at evenly spaced times.
    pub clusters: usize,
    /// The share of features that are in a cluster.
    pub rhythmic: f64,
    /// The standard deviation of the noise, beside amplitudes of about 1.
    pub noise: f64,
    /// The share of cells that are missing.
    pub missing: f64,
}

impl Default for TimeCourse {
    fn default() -> Self {
        Self {
            features: 2000,
            times: 24,
            step: 2.0,
            replicates: 1,
            clusters: 9,
            rhythmic: 1.0,
            noise: 0.2,
            missing: 0.0,
        }
    }
}

impl TimeCourse {
    /// Draws a table. Its annotation [`TRUTH`] holds `c1`, `c2`, ... or `none`.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn generate(&self, seed: u64) -> Result<Table> {
        self.check()?;
        let columns = 0..self.times * self.replicates;
        let times: Vec<f64> = columns.map(|j| (j / self.replicates) as f64 * self.step).collect();
        let middle = times[times.len() - 1] / 2.0;
        // Over a longer course, amplitudes and phases drift no further than they do in two days.
        let drift = (24.0 / middle).min(1.0);
        let mut rng = random::stream(seed, "simulate", &[]);
        let mut values = Array2::zeros((self.features, times.len()));
        let mut truth = Vec::new();
        for mut row in values.rows_mut() {
            let cluster =
                rng.random_bool(self.rhythmic).then(|| rng.random_range(0..self.clusters));
            let (period, phase) = self.rhythm(cluster.unwrap_or(0));
            let mut around = |mean: f64, sd: f64| mean + sd * rng.sample::<f64, _>(StandardNormal);
            let (period, phase) = (around(period, drift * period / 100.0), around(phase, 0.08));
            let (level, damping) = (around(8.0, 1.5), around(0.0, drift * 0.005));
            let amplitude = cluster.map_or(0.0, |_| around(1.0, 0.1));
            for (value, time) in row.iter_mut().zip(&times) {
                let envelope = amplitude * libm::exp(-damping * (time - middle) / 2.0);
                *value =
                    around(level + envelope * libm::cos(TAU * time / period - phase), self.noise);
            }
            row.iter_mut()
                .filter(|_| rng.random_bool(self.missing))
                .for_each(|value| *value = f64::NAN);
            truth.push(cluster);
        }
        Ok(labelled(Design::at_times(&times), values, &truth))
    }

    fn check(&self) -> Result<()> {
        let counts = [self.features, self.times, self.replicates, self.clusters];
        ensure!(
            !counts.contains(&0),
            "features, times, replicates and clusters must be at least 1"
        );
        ensure!(self.step > 0.0 && self.step.is_finite(), "the step must be above 0");
        ensure!(self.noise >= 0.0 && self.noise.is_finite(), "the noise must be 0 or more");
        ensure!(
            [self.rhythmic, self.missing].iter().all(|share| (0.0..=1.0).contains(share)),
            "the rhythmic and missing shares must be from 0 to 1"
        );
        Ok(())
    }

    /// A cluster's period in hours and phase in radians.
    fn rhythm(&self, cluster: usize) -> (f64, f64) {
        let daily = self.clusters - self.clusters / 3;
        match cluster.checked_sub(daily) {
            None => (24.0, TAU * cluster as f64 / daily as f64),
            Some(index) => (12.0, TAU * index as f64 / (self.clusters - daily) as f64),
        }
    }
}

/// A table with each row's planted cluster as its annotation.
fn labelled(design: Design, values: Array2<f64>, truth: &[Option<usize>]) -> Table {
    let ids = (1..=truth.len()).map(|number| format!("g{number}")).collect();
    let name = |at: &Option<usize>| at.map_or("none".to_owned(), |at| format!("c{}", at + 1));
    let planted = Annotation { name: TRUTH.to_owned(), cells: truth.iter().map(name).collect() };
    Table { annotations: vec![planted], ..Table::new(ids, design, values) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::summary::correlation;

    #[test]
    fn a_long_course_keeps_its_scale_and_its_clusters() {
        let course = TimeCourse { features: 200, times: 960, clusters: 1, ..TimeCourse::default() };
        let values = course.generate(0).unwrap().values;
        assert!(values.iter().all(|value| (0.0..16.0).contains(value)));
        let row = |row| values.row(row).to_vec();
        assert!((1..200).all(|other| correlation(&row(0), &row(other)) > 0.7));
    }
}
