//! Sheets whose times start over each day.

use std::collections::BTreeMap;

use super::Design;
use super::stamp::Stamp;
use super::times::{self, Doubt, Restarts};
use crate::table::vocabulary::{among, key};
use crate::table::{Annotation, TimeUnit};

/// Whether a column's header says that it holds the day of sampling.
pub(super) fn names_days(header: &str) -> bool {
    among(&key(header), "day days date collectiondate samplingdate sampledate harvestdate")
}

impl Design {
    /// Whether the times could be times of day.
    pub(super) fn is_within_a_day(&self) -> bool {
        let mut times = self.samples.iter().filter_map(|sample| sample.time);
        self.is_in_hours() && times.all(|time| (0.0..=24.0).contains(&time))
    }

    fn is_in_hours(&self) -> bool {
        self.unit.is_none_or(|unit| unit == TimeUnit::Hour)
    }

    /// Adds 24 hours a day if so `chosen`: by a column of days, or else at each step back.
    pub(super) fn settle_days(
        &mut self,
        others: &[&Annotation],
        is_clock: bool,
        chosen: Option<Restarts>,
    ) -> Result<(), Doubt> {
        if !self.is_in_hours() || (chosen.is_none() && !is_clock) {
            return Ok(());
        }
        let varies = |column: &Annotation| column.cells.iter().any(|cell| *cell != column.cells[0]);
        let days =
            others.iter().find(|c| names_days(&c.name) && varies(c) && self.is_within_a_day());
        if chosen.is_some() && days.is_some() {
            self.conditions.retain(|name| !names_days(name));
        }
        let (timed, mut times): (Vec<usize>, Vec<f64>) =
            self.samples.iter().enumerate().filter_map(|(at, s)| Some((at, s.time?))).unzip();
        if let (Some(column), Some(Restarts::Days)) = (days, chosen) {
            let day = |&at: &usize| {
                day_number(&column.cells[at]).ok_or_else(|| {
                    format!(
                        "the {} of {} is \"{}\"; give a number, or a date like 2024-03-01",
                        column.name, self.samples[at].name, column.cells[at]
                    )
                })
            };
            let days: Vec<f64> = timed.iter().map(day).collect::<Result<_, _>>()?;
            let first = days.iter().copied().fold(f64::INFINITY, f64::min);
            times.iter_mut().zip(days).for_each(|(time, day)| *time += 24.0 * (day - first));
        } else {
            let mut series: BTreeMap<_, Vec<usize>> = BTreeMap::new();
            for (index, sample) in timed.iter().map(|&at| &self.samples[at]).enumerate() {
                let labels = (sample.replicate, &sample.subject, sample.levels(&self.conditions));
                series.entry(labels).or_default().push(index);
            }
            for series in series.values() {
                times::settle_restarts(&mut times, series, is_clock, chosen)?;
            }
        }
        timed.into_iter().zip(times).for_each(|(at, time)| self.samples[at].time = Some(time));
        Ok(())
    }
}

/// `2`, `day2`, or a date like `2024-03-01` as a count of days.
fn day_number(cell: &str) -> Option<f64> {
    let fields: Option<Vec<u16>> = cell.split('-').map(|field| field.parse().ok()).collect();
    let Some(&[year @ 1000..=9999, month @ 1..=12, day @ 1..=31]) = fields.as_deref() else {
        return Stamp::of_cell(cell)?.value();
    };
    // Years that start in March have their leap day last.
    let (year, month) = (u32::from(year) - u32::from(month < 3), (u32::from(month) + 9) % 12);
    let leap_days = year / 4 - year / 100 + year / 400;
    Some(f64::from(365 * year + leap_days + (153 * month + 2) / 5 + u32::from(day)))
}
