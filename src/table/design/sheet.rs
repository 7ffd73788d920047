//! The design that a sample sheet spells out, and a design as such a sheet.

use std::collections::{BTreeSet, HashMap};

use super::conditions::groups_in_labels;
use super::names::{named, split_number, states_time};
use super::stamp::Stamp;
use super::times::{self, Dots, Doubt, TimeHints};
use super::{Design, Sample, spelling};
use crate::Result;
use crate::error::invalid;
use crate::table::vocabulary::{Role, Spellings, among, is_blank, key};
use crate::table::{Annotation, TimeUnit};
use crate::text::some_of;

impl Design {
    /// The design of the samples `names`, given `columns` with a cell for each.
    ///
    /// Without a column of times, they come from a column of titles or from the names.
    /// Samples that a column of pseudotime has no value for get no time, and no doubt is raised.
    pub(crate) fn from_sheet(
        names: &[String],
        columns: &[Annotation],
        time_column: Option<&str>,
        hints: TimeHints,
    ) -> Result<Self> {
        let chosen = time_column.map(|name| {
            columns.iter().position(|column| key(&column.name) == key(name)).ok_or_else(|| {
                let known = some_of(columns.iter().map(|column| &column.name));
                invalid!("--time-column {name} is not a column about the samples ({known})")
            })
        });
        let time = chosen.transpose()?.map_or_else(|| find_time(columns), |at| Ok(Some(at)));
        let mut design = match time {
            Ok(None) => Self::from_titles(names, columns, hints),
            _ => Self { samples: names.iter().map(|n| named(n)).collect(), ..Self::default() },
        };
        let mut others = Vec::new();
        let (mut seen, subject) = (Vec::new(), find_subject(columns));
        for (index, column) in columns.iter().enumerate() {
            let role = Role::of(&column.name);
            let is_first =
                if role == Role::Subject { subject == Some(index) } else { !seen.contains(&role) };
            seen.push(role);
            if time != Ok(Some(index)) && !(is_first && design.apply(role, column)) {
                others.push(column);
            }
        }
        let time_at = time.clone().unwrap_or_default();
        let read = time.and_then(|at| {
            at.map(|at| design.read_times(&columns[at], columns, hints)).transpose()
        });
        others.iter().for_each(|column| design.add_trait(column));
        columns.iter().filter_map(groups_in_labels).for_each(|groups| design.add_trait(&groups));
        let settle = |is_clock| design.settle_days(&others, is_clock, hints.restarts);
        if let Err(doubt) = read.and_then(|is_clock| is_clock.map_or(Ok(()), settle)) {
            design.samples.iter_mut().for_each(|sample| sample.time = None);
            design.doubt = Some(doubt);
            // Visits called "before" and "after" are no times, but they still tell samples apart.
            time_at.into_iter().for_each(|at| design.add_trait(&columns[at]));
        }
        if let Some(column) = columns.iter().find(|c| Role::of(&c.name) == Role::Replicate) {
            design.take_as_subjects(cells(column).map(Option::unwrap_or_default).enumerate());
        }
        design.number_replicates();
        Ok(design)
    }

    /// The design as columns that [`crate::io::ReadOptions::samples`] reads back.
    pub fn to_sheet(&self) -> Vec<Annotation> {
        let column = |name: &str, cell: &dyn Fn(&Sample) -> Option<String>| Annotation {
            name: name.to_owned(),
            cells: self.samples.iter().map(|sample| cell(sample).unwrap_or_default()).collect(),
        };
        let mut columns = vec![
            column("sample", &|sample| Some(sample.name.clone())),
            column("time", &|sample| sample.time.map(|time| time.to_string())),
            column("unit", &|sample| sample.time.and(self.unit).map(|u| u.symbol().to_owned())),
            column("replicate", &|sample| sample.time.map(|_| sample.replicate.to_string())),
            column("subject", &|sample| sample.subject.clone()),
            column("batch", &|sample| sample.batch.clone()),
            column("pool", &|sample| sample.is_pool.then(|| "yes".to_owned())),
        ];
        for name in self.trait_names() {
            columns.push(column(name, &|sample| sample.trait_value(name).map(str::to_owned)));
        }
        // An empty column of times invites filling in.
        let lacks_times = !self.trait_names().iter().any(|name| key(name) == "time");
        columns.retain(|c| {
            (c.name == "time" && lacks_times) || c.cells.iter().any(|cell| !cell.is_empty())
        });
        columns
    }

    /// Names for samples that have none, which spell out their design: `WT_subject1_t4`.
    pub(crate) fn names_for(columns: &[Annotation]) -> Vec<String> {
        let part = |column: &Annotation, at: usize| {
            let (cell, role) = (&column.cells[at], Role::of(&column.name));
            let is_number = cell.parse::<f64>().is_ok();
            let (before, after) = match role {
                Role::Name | Role::Unit | Role::Technical | Role::Batch | Role::Pool => {
                    return None;
                }
                _ if !is_number => ("", ""),
                Role::Time(Some(unit)) => ("", unit.symbol()),
                Role::Time(None) | Role::Pseudotime => ("t", ""),
                Role::Replicate => ("rep", ""),
                _ => (column.name.as_str(), ""),
            };
            Some(format!("{before}{cell}{after}"))
        };
        let name = |at| columns.iter().filter_map(|c| part(c, at)).collect::<Vec<_>>().join("_");
        (0..columns.first().map_or(0, |column| column.cells.len())).map(name).collect()
    }

    fn from_titles(names: &[String], columns: &[Annotation], hints: TimeHints) -> Self {
        let is_timed =
            |c: &&Annotation| c.name == "title" && c.cells.iter().all(|t| states_time(t));
        let titles = columns.iter().find(is_timed).map_or(names, |column| &column.cells);
        let mut design = Self::from_names(titles, hints);
        design.samples.iter_mut().zip(names).for_each(|(s, name)| s.name.clone_from(name));
        design
    }

    /// Takes in a column that has a field of its own, and says whether it had.
    fn apply(&mut self, role: Role, column: &Annotation) -> bool {
        let is_yes = |cell: &str| among(&key(cell), "yes y true");
        let (mut labels, mut spellings) = (HashMap::new(), Spellings::default());
        // A hospital's units are not those of time.
        let is_unit = |cell: &str| key(cell) == "m" || TimeUnit::from_word(&key(cell)).is_some();
        if role == Role::Unit && !cells(column).flatten().any(is_unit) {
            return false;
        }
        for (sample, cell) in self.samples.iter_mut().zip(cells(column)) {
            match role {
                Role::Replicate => {
                    let next = labels.len() as u32 + 1;
                    let number = cell.and_then(|cell| split_number(cell).1.parse().ok());
                    sample.replicate = number.unwrap_or(*labels.entry(cell).or_insert(next));
                }
                Role::Subject => sample.subject = cell.map(|cell| spellings.of(cell).to_owned()),
                Role::Batch => sample.batch = cell.map(str::to_owned).or(sample.batch.take()),
                // Either a flag on the controls, or the number of each sample's control.
                Role::Pool => match cell {
                    Some(cell) if is_yes(cell) => sample.is_pool = true,
                    Some(cell) if among(&key(cell), "no n false") => sample.is_pool = false,
                    Some(cell) => {
                        let number = split_number(cell).1.parse::<u32>();
                        sample.batch = Some(number.map_or(cell.to_owned(), |n| n.to_string()));
                    }
                    None => {}
                },
                Role::Unit | Role::Name => {}
                _ => return false,
            }
        }
        true
    }

    /// Takes in the times, and says whether they are clock times.
    fn read_times(
        &mut self,
        column: &Annotation,
        columns: &[Annotation],
        hints: TimeHints,
    ) -> Result<bool, Doubt> {
        let role = Role::of(&column.name);
        let units = columns.iter().find(|column| Role::of(&column.name) == Role::Unit);
        let in_header = unit_in(&column.name);
        let (mut timed, mut stamps, mut untimed) = (Vec::new(), Vec::new(), Vec::new());
        for (index, cell) in cells(column).enumerate() {
            let sample = &self.samples[index];
            let Some(cell) = cell.filter(|_| !sample.is_pool) else {
                untimed.extend((!sample.is_pool).then_some(&sample.name));
                continue;
            };
            let mut stamp = Stamp::of_cell(cell).ok_or_else(|| {
                format!(
                    "the {} of {} is \"{cell}\"; give a number, such as 4, ZT4, 30min or 08:30, in \
                     a sheet for --samples",
                    column.name, sample.name
                )
            })?;
            let beside = units.map(|units| key(&units.cells[index])).unwrap_or_default();
            let stated = TimeUnit::from_word(&beside).or(role.unit()).or(in_header);
            stamp.unit = stamp.unit.or(stated);
            if beside == "m" && stamp.after.is_empty() {
                stamp.after = "m";
            }
            timed.push(index);
            stamps.push(stamp);
        }
        if !untimed.is_empty() && (role != Role::Pseudotime || timed.is_empty()) {
            return Err(format!(
                "there is no {} for {}; fill it in for --samples, or leave a sample out with \
                 --where sample!=NAME",
                column.name,
                some_of(untimed)
            ));
        }
        spelling::settle(&mut stamps, hints.unit)?;
        let is_open = role != Role::Pseudotime && !stamps.iter().any(|stamp| stamp.closed);
        if is_open && hints.dots.map_or_else(|| times::dots(&stamps, true), Ok)? == Dots::Replicate
        {
            for (&at, replicate) in timed.iter().zip(times::split_replicates(&mut stamps)) {
                self.samples[at].replicate = replicate;
            }
        }
        let (times, unit) = times::in_one_unit(&stamps)?;
        self.unit = unit;
        timed.into_iter().zip(times).for_each(|(at, time)| self.samples[at].time = Some(time));
        Ok(stamps.iter().all(Stamp::is_clock))
    }
}

/// The unit among the words of a header like `Time after treatment (min)`.
fn unit_in(header: &str) -> Option<TimeUnit> {
    let header = header.to_lowercase();
    let is_clear =
        |word: &&str| word.len() > 1 || *word == "h" || header.contains(&format!("({word})"));
    let words = header.rsplit(|c: char| !c.is_alphabetic()).filter(is_clear);
    // "Time of day" is not counted in days.
    words
        .filter(|word| *word != "day" || !key(&header).contains("ofday"))
        .find_map(TimeUnit::from_word)
}

/// Of the columns that may name subjects, `subject` itself, or else the one that names most.
fn find_subject(columns: &[Annotation]) -> Option<usize> {
    let found = (0..columns.len()).filter(|&at| Role::of(&columns[at].name) == Role::Subject);
    found.rev().max_by_key(|&at| {
        let names = cells(&columns[at]).collect::<BTreeSet<_>>().len();
        let recur = (2..columns[at].cells.len()).contains(&names);
        (key(&columns[at].name) == "subject", recur, names)
    })
}

/// The column of times, if there is just one or just one is called `time`.
fn find_time(columns: &[Annotation]) -> Result<Option<usize>, Doubt> {
    let is_time = |&at: &usize| Role::of(&columns[at].name).is_time();
    let has_cells = |&at: &usize| cells(&columns[at]).any(|cell| cell.is_some());
    let found: Vec<usize> = (0..columns.len()).filter(is_time).filter(has_cells).collect();
    match (found.iter().find(|&&at| key(&columns[at].name) == "time"), found.as_slice()) {
        (Some(&at), _) | (None, &[at]) => Ok(Some(at)),
        (None, []) => Ok(None),
        _ => Err(format!(
            "several columns give times ({}); pick one with --time-column",
            some_of(found.iter().map(|&at| &columns[at].name))
        )),
    }
}

/// A column's cells, where they are not blank.
pub(super) fn cells(column: &Annotation) -> impl Iterator<Item = Option<&str>> {
    column.cells.iter().map(|cell| Some(cell.as_str()).filter(|cell| !is_blank(cell)))
}
