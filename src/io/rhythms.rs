//! Fitted rhythms as tables.

use std::path::Path;

use super::clusters::write_features;
use super::tsv::{self, Lines};
use crate::Result;
use crate::rhythm::{Fits, Limits, Rhythm};
use crate::table::{Design, Table, TimeUnit};

/// The columns that [`add_rhythm`] fills.
pub const RHYTHM_COLUMNS: [&str; 17] = [
    "period",
    "peak_time",
    "amplitude",
    "damping",
    "type",
    "r_squared",
    "p_value",
    "q_value",
    "tau",
    "p_echo",
    "q_echo",
    "q_echo_by",
    "time_of_day",
    "baseline",
    "slope",
    "at_limit",
    "observations",
];

/// Adds a fit's cells, in the units of the row it was fitted to.
pub fn add_rhythm<'a>(line: &'a mut Lines, fit: Option<&Rhythm>, limits: &Limits) -> &'a mut Lines {
    let Some(fit) = fit else {
        return RHYTHM_COLUMNS.iter().fold(line, |line, _| line.number(f64::NAN));
    };
    let curve = &fit.curve;
    line.number(curve.period).number(curve.peak_time).number(curve.amplitude * fit.sd);
    line.number(curve.damping).text(fit.kind.name()).number(fit.r_squared);
    line.number(fit.p_value).number(fit.q_value);
    line.number(fit.tau).number(fit.p_echo).number(fit.q_echo).number(fit.q_echo_by);
    line.number(limits.time_of_day(curve).unwrap_or(f64::NAN));
    line.number(fit.mean + fit.sd * curve.baseline).number(fit.slope.unwrap_or(f64::NAN));
    line.text(if fit.at_limit { "true" } else { "false" }).integer(fit.observations)
}

/// Writes a line for every row of `table`: its status, its fit and its annotations.
pub fn write_rhythms(path: &Path, table: &Table, fits: &Fits) -> Result<()> {
    let columns = [&["status"][..], &RHYTHM_COLUMNS].concat();
    write_features(path, table, &columns, |row, line| {
        let fit = fits.rows[row].as_ref();
        line.text(fit.map_or_else(|reason| reason.name(), |_| "fitted"));
        add_rhythm(line, fit.ok(), &fits.limits);
    })
}

/// Writes the fitted rows' curves at the sampled times, in the units of the rows.
pub fn write_curves(path: &Path, table: &Table, fits: &Fits) -> Result<()> {
    let times = time_names(&fits.times, &table.design);
    let header: Vec<String> = ["id".to_owned()].into_iter().chain(times).collect();
    tsv::write(path, &header, fits.rows.len(), |row, line| {
        if let Ok(Rhythm { curve, mean, sd, .. }) = &fits.rows[row] {
            line.text(&table.ids[row]);
            curve.at(&fits.times).fold(line, |line, z| line.number(mean + sd * z)).end();
        }
    })
}

/// Column names that read back as these times.
pub fn time_names(times: &[f64], design: &Design) -> Vec<String> {
    let unit = design.unit.map_or("", TimeUnit::symbol);
    times.iter().map(|time| format!("{time}{unit}")).collect()
}
