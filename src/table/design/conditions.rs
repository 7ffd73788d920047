//! Conditions: the traits whose levels must not pass as replicates of one another.

use std::collections::BTreeSet;

use super::names::split_number;
use super::sheet::cells;
use super::{Design, Sample, days};
use crate::Result;
use crate::error::invalid;
use crate::table::Annotation;
use crate::table::vocabulary::{Role, among, key};
use crate::text::{quote_for_shell, some_of};

impl Design {
    pub(super) fn ensure_one_condition(&self) -> Result<()> {
        for name in &self.conditions {
            let level = |(_, sample)| Sample::trait_value(sample, name).unwrap_or("NA");
            let levels: BTreeSet<&str> = self.specimens().map(level).collect();
            if let (Some(first), 2..) = (levels.first(), levels.len()) {
                let days = match days::names_days(name) {
                    true => "lay the days end to end with --restarts days, ",
                    false => "",
                };
                return Err(invalid!(
                    "the samples differ in {name} ({}); pick one with --where {}, \
                     {days}or treat them as replicates with --pool-conditions",
                    some_of(&levels),
                    quote_for_shell(&format!("{name}={first}"))
                ));
            }
        }
        Ok(())
    }

    pub(super) fn add_trait(&mut self, column: &Annotation) {
        for (sample, cell) in self.samples.iter_mut().zip(cells(column)) {
            sample.traits.retain(|(name, _)| *name != column.name);
            sample.traits.extend(cell.map(|cell| (column.name.clone(), cell.to_owned())));
        }
        if self.is_condition(column) && !self.conditions.contains(&column.name) {
            self.conditions.push(column.name.clone());
        }
    }

    /// By its name, or because it splits the samples of a time into groups, whatever its name.
    fn is_condition(&self, column: &Annotation) -> bool {
        let timed = self.samples.iter().zip(cells(column));
        let all: BTreeSet<_> = timed.filter_map(|(s, c)| Some((s.time?.to_bits(), c))).collect();
        let pairs: Vec<_> = all.iter().filter_map(|&(time, level)| Some((time, level?))).collect();
        let levels: BTreeSet<_> = pairs.iter().map(|&(_, level)| level).collect();
        let times: BTreeSet<_> = pairs.iter().map(|&(time, _)| time).collect();
        // A blank that is there at most times is a level, such as "untreated", and not an omission.
        let blanks = times.iter().filter(|&&time| all.contains(&(time, None))).count();
        let all_times: BTreeSet<_> = all.iter().map(|&(time, _)| time).collect();
        let splits = (pairs.len() > times.len() || 2 * blanks > all_times.len())
            && 2 * levels.len() <= self.samples.len();
        let repeats_time = levels.len() > 2 && [levels.len(), times.len()] == [all.len(); 2];

        // Doses recur at every time. So does a subject's age, but few subjects share one.
        let subjects: BTreeSet<_> =
            self.samples.iter().filter_map(|s| s.subject.as_ref()).collect();
        let recurs = 4 * pairs.len() >= 3 * levels.len() * times.len()
            && (subjects.is_empty() || 2 * levels.len() <= subjects.len())
            && !among(&key(&column.name), "age weight bmi rin");
        let is_numeric = levels.iter().all(|level| level.replace(',', ".").parse::<f64>().is_ok());
        let is_measurement = levels.len() > 3 && is_numeric && !recurs;
        match Role::of(&column.name) {
            Role::Condition => !repeats_time,
            Role::Time(_) => splits,
            _ if days::names_days(&column.name) => splits && self.is_within_a_day(),
            Role::Other => splits && !is_measurement,
            _ => false,
        }
    }
}

/// The conditions that labels of subjects or replicates give away, as `WT1` and `KO1` do.
pub(super) fn groups_in_labels(column: &Annotation) -> Option<Annotation> {
    let stem =
        |cell: &String| split_number(cell).0.trim_end_matches([' ', '_', '-', '.']).to_owned();
    let cells: Vec<_> = column.cells.iter().map(stem).collect();
    let groups = "wt wildtype ko knockout mutant control ctrl treated untreated vehicle mock ld dd";
    let has_groups = matches!(Role::of(&column.name), Role::Subject | Role::Replicate)
        && cells.iter().any(|cell| among(&key(cell), groups))
        && cells.iter().any(|cell| *cell != cells[0]);
    has_groups.then(|| Annotation { name: format!("{}_group", column.name), cells })
}
