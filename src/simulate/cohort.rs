//! A cohort with planted modules, some of which follow a trait.

use ndarray::Array2;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::{TimeCourse, labelled};
use crate::table::{Design, Sample, Table};
use crate::{Result, random};

impl TimeCourse {
    /// Draws a table in which the replicates are subjects, each sampled at every time, and the
    /// clusters are modules. Module `c1` rises with the trait `age`, `c2` is higher in the `group`
    /// `case`, `c3` rises with time, and none follows `sex`.
    ///
    /// # Errors
    /// If a setting is out of range.
    pub fn generate_cohort(&self, seed: u64) -> Result<Table> {
        self.check()?;
        let subjects = self.replicates;
        let mut rng = random::stream(seed, "cohort", &[]);
        let mut normal = || rng.sample::<f64, _>(StandardNormal);
        let people: Vec<_> = (0..subjects)
            .map(|_| ((50.0 + 10.0 * normal().clamp(-3.0, 3.0)).round(), normal() > 0.0))
            .collect();
        let own = Array2::from_shape_simple_fn((self.clusters, subjects), &mut normal);
        let visits =
            Vec::from_iter((0..self.times).flat_map(|t| (0..subjects).map(move |s| (t, s))));
        let factors = Array2::from_shape_fn((self.clusters, visits.len()), |(module, column)| {
            let (visit, subject) = visits[column];
            let effect = match module {
                0 => (people[subject].0 - 50.0) / 10.0,
                1 => [-1.0, 1.0][subject % 2],
                2 => 2.0 * visit as f64 / self.times as f64,
                _ => 0.0,
            };
            effect + 0.8 * own[[module, subject]] + 0.6 * normal()
        });

        let mut values = Array2::zeros((self.features, visits.len()));
        let mut truth = Vec::new();
        for mut row in values.rows_mut() {
            let module = rng.random_bool(self.rhythmic).then(|| rng.random_range(0..self.clusters));
            let (level, loading) = (rng.random_range(6.0..12.0), rng.random_range(0.6..1.6));
            for (column, value) in row.iter_mut().enumerate() {
                let signal = module.map_or(0.0, |module| loading * factors[[module, column]]);
                let noise = self.noise * rng.sample::<f64, _>(StandardNormal);
                *value =
                    if rng.random_bool(self.missing) { f64::NAN } else { level + signal + noise };
            }
            truth.push(module);
        }
        let sample = |(&(visit, subject), number): (&(usize, usize), usize)| {
            let (age, is_male) = people[subject];
            let traits = [
                ("age", age.to_string()),
                ("group", ["control", "case"][subject % 2].to_owned()),
                ("sex", if is_male { "M" } else { "F" }.to_owned()),
            ];
            Sample {
                name: format!("sample_{number}"),
                time: (self.times > 1).then_some(visit as f64 * self.step),
                replicate: subject as u32 + 1,
                subject: Some(format!("P{}", subject + 1)),
                traits: traits.map(|(name, value)| (name.to_owned(), value)).to_vec(),
                ..Sample::default()
            }
        };
        let samples = visits.iter().zip(1..).map(sample).collect();
        Ok(labelled(Design { samples, ..Design::default() }, values, &truth))
    }
}
