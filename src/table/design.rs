//! The design of an experiment: when, and from what, each sample was taken.

mod conditions;
mod days;
mod names;
mod sheet;
mod spelling;
mod stamp;
#[cfg(test)]
mod tests;
mod times;

use std::collections::{HashMap, HashSet};

use serde::{Deserialize, Serialize};

pub(crate) use self::names::{may_be_time, states_time};
pub use self::times::{Dots, Restarts, TimeHints};
use super::TimeUnit;
use crate::error::invalid;
use crate::{Error, Result};

/// One column of a table.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Sample {
    /// The column's name in the input.
    pub name: String,
    /// When it was taken, if known.
    pub time: Option<f64>,
    /// Its number among the samples of its time, from 1.
    pub replicate: u32,
    /// The batch it was processed in, or the label of the pooled control it goes with.
    pub batch: Option<String>,
    /// Whether it is a pooled control, which has no time, rather than a specimen.
    pub is_pool: bool,
    /// The individual or series it was taken from, where several samples share one.
    pub subject: Option<String>,
    /// What else is known of it, as names and values. A missing value is left out.
    pub traits: Vec<(String, String)>,
}

impl Sample {
    /// The value of one of its traits.
    pub fn trait_value(&self, name: &str) -> Option<&str> {
        self.traits.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    fn levels(&self, conditions: &[String]) -> Vec<Option<&str>> {
        conditions.iter().map(|name| self.trait_value(name)).collect()
    }
}

/// The samples of a table, one for each column.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Design {
    /// In the order of the columns.
    pub samples: Vec<Sample>,
    /// The unit of the times, if the input states one.
    pub unit: Option<TimeUnit>,
    /// The traits whose levels must not be averaged together, such as genotype.
    pub conditions: Vec<String>,
    /// Why the samples cannot be taken as a time course, and what to pass.
    pub doubt: Option<String>,
}

/// The replicates taken at one time.
#[derive(Clone, Debug, PartialEq)]
pub struct TimePoint {
    /// Their time.
    pub time: f64,
    /// Their columns.
    pub columns: Vec<usize>,
}

impl Design {
    /// One sample at each of these times, named after it. Equal times are replicates.
    pub fn at_times(times: &[f64]) -> Self {
        let sample = |&time: &f64| Sample { time: Some(time), ..Sample::default() };
        let mut design = Self { samples: times.iter().map(sample).collect(), ..Self::default() };
        design.number_replicates();
        let later = times.iter().zip(&design.samples).filter(|(_, sample)| sample.replicate > 1);
        let replicated: HashSet<u64> = later.map(|(time, _)| time.to_bits()).collect();
        for (sample, time) in design.samples.iter_mut().zip(times) {
            sample.name = match replicated.contains(&time.to_bits()) {
                true => format!("{time}_rep{}", sample.replicate),
                false => time.to_string(),
            };
        }
        design
    }

    /// The design of just these columns, in this order.
    pub fn select(&self, columns: &[usize]) -> Self {
        Self {
            samples: columns.iter().map(|&column| self.samples[column].clone()).collect(),
            unit: self.unit,
            conditions: self.conditions.clone(),
            doubt: self.doubt.clone(),
        }
    }

    /// The design of just the specimens.
    pub fn without_pools(&self) -> Self {
        self.select(&self.specimens().map(|(column, _)| column).collect::<Vec<_>>())
    }

    /// The design of the replicate means at `points`. Samples without replicates keep their names.
    pub fn one_per_time(&self, points: &[TimePoint]) -> Self {
        if points.iter().all(|point| point.columns.len() == 1) {
            return self.select(&points.iter().map(|point| point.columns[0]).collect::<Vec<_>>());
        }
        let times: Vec<f64> = points.iter().map(|point| point.time).collect();
        Self { unit: self.unit, ..Self::at_times(&times) }
    }

    /// How many hours one unit of time is. Times without a unit are taken as hours.
    pub fn hours_per_unit(&self) -> f64 {
        self.unit.map_or(1.0, |unit| unit.convert(1.0, TimeUnit::Hour))
    }

    /// The names of the traits that any sample has, in the order of the input.
    pub fn trait_names(&self) -> Vec<&str> {
        let mut seen = HashSet::new();
        let names = self.samples.iter().flat_map(|sample| &sample.traits);
        names.map(|(name, _)| name.as_str()).filter(|name| seen.insert(*name)).collect()
    }

    /// The specimens grouped by time, earliest first. Every method that uses time starts here.
    ///
    /// # Errors
    /// If times are missing or can be read in two ways, or if there are several conditions.
    pub fn time_points(&self) -> Result<Vec<TimePoint>> {
        if let Some(doubt) = &self.doubt {
            return Err(Error::Invalid(doubt.clone()));
        }
        let mut timed = Vec::new();
        for (column, sample) in self.specimens() {
            timed.push((sample.time.ok_or_else(|| Error::Invalid(no_time(&sample.name)))?, column));
        }
        self.ensure_one_condition()?;
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        let point = |group: &[(f64, usize)]| TimePoint {
            time: group[0].0,
            columns: group.iter().map(|&(_, column)| column).collect(),
        };
        Ok(timed.chunk_by(|a, b| a.0 == b.0).map(point).collect())
    }

    /// The columns in order of time, then replicate, with pools last. Without times, as they are.
    pub(crate) fn order(&self) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.samples.len()).collect();
        if self.specimens().all(|(_, sample)| sample.time.is_some()) {
            let time = |column: usize| self.samples[column].time.unwrap_or(f64::INFINITY);
            let replicate = |column: usize| self.samples[column].replicate;
            order.sort_by(|&a, &b| {
                time(a).total_cmp(&time(b)).then(replicate(a).cmp(&replicate(b)))
            });
        }
        order
    }

    /// The columns, with those together that share their time, subject and `conditions`.
    pub(crate) fn columns_by_specimen(&self, conditions: &[String]) -> Vec<Vec<usize>> {
        let (mut groups, mut known) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for (column, sample) in self.samples.iter().enumerate() {
            let specimen = sample.time.map(f64::to_bits).zip(sample.subject.as_ref());
            let next = groups.len();
            let at = specimen
                .map_or(next, |s| *known.entry((s, sample.levels(conditions))).or_insert(next));
            groups.resize(next.max(at + 1), Vec::new());
            groups[at].push(column);
        }
        groups
    }

    /// Replicate labels that recur within a time, condition and batch name specimens that were
    /// measured more than once, so they serve as subjects if there are none.
    fn take_as_subjects<'a>(&mut self, labels: impl Iterator<Item = (usize, &'a str)>) {
        if self.samples.iter().any(|sample| sample.subject.is_some()) {
            return;
        }
        for (column, label) in labels.filter(|(_, label)| !label.is_empty()) {
            let sample = &mut self.samples[column];
            let batch = sample.batch.as_ref();
            sample.subject =
                Some(batch.map_or(label.to_owned(), |batch| format!("{batch}_{label}")));
        }
        if self.columns_by_specimen(&self.conditions).len() == self.samples.len() {
            self.samples.iter_mut().for_each(|sample| sample.subject = None);
        }
    }

    /// The samples that are not pooled controls, with their columns.
    fn specimens(&self) -> impl Iterator<Item = (usize, &Sample)> {
        self.samples.iter().enumerate().filter(|(_, sample)| !sample.is_pool)
    }

    /// Keeps the replicate numbers if they tell apart the samples of each time and condition.
    /// If not, numbers them by subject, or failing that in the order of the columns.
    pub(crate) fn number_replicates(&mut self) {
        let group = |sample: &Sample| {
            let levels = self.conditions.iter().map(|name| sample.trait_value(name));
            let levels: Vec<_> = levels.map(|level| level.map(str::to_owned)).collect();
            (sample.time.map(f64::to_bits), sample.is_pool, levels)
        };
        let groups: Vec<_> = self.samples.iter().map(group).collect();
        let mut counts = HashMap::new();
        let in_order = groups.iter().map(|g| *counts.entry(g).and_modify(|n| *n += 1).or_insert(1));
        let in_order: Vec<u32> = in_order.collect();
        let mut subjects = HashMap::new();
        let by_subject = self.samples.iter().map(|sample| {
            let next = subjects.len() as u32 + 1;
            sample.subject.as_ref().map_or(0, |subject| *subjects.entry(subject).or_insert(next))
        });
        let given = self.samples.iter().map(|sample| sample.replicate).collect();
        let is_sound = |numbers: &Vec<u32>| {
            let mut seen = HashSet::new();
            self.specimens()
                .all(|(at, _)| numbers[at] > 0 && seen.insert((&groups[at], numbers[at])))
        };
        let sound = [given, by_subject.collect()].into_iter().find(is_sound);
        for (at, sample) in self.samples.iter_mut().enumerate() {
            let number = sound.as_ref().filter(|_| !sample.is_pool).unwrap_or(&in_order);
            sample.replicate = number[at];
        }
    }
}

/// A time as a cell of a sample sheet can give it, such as `7` or `07:30`.
pub(crate) fn parse_time(text: &str) -> Result<f64> {
    let time = stamp::Stamp::of_cell(text).and_then(|stamp| stamp.value());
    time.ok_or_else(|| invalid!("expected a number or a clock time, such as 07:00"))
}

fn no_time(name: &str) -> String {
    format!(
        "the sample name \"{name}\" gives no time; rename the columns (ZT0_rep1, 4h, ...), pass a \
         sample sheet with --samples, or list columns that are not samples with --annotations"
    )
}
