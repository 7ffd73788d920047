//! ECHO's results files. The `Original` columns are the table, and the fits are its annotations.

use faer::c64;

use super::ReadOptions;
use super::assemble::Matrix;
use super::delimited::{self, Kind};
use super::number::{is_missing, quoted};
use super::text::{Head, Text};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::preprocess::SetAside;
use crate::rhythm::{Curve, Fits, Limits, Periods, Rhythm};
use crate::stats::summary::{mean, observed, standardise};
use crate::table::vocabulary::key;
use crate::table::{Annotation, Table};

/// The columns that a fit is rebuilt from, as [`key`] spells them.
const FIT: [&str; 9] = [
    "amplitudechangecoefficient",
    "initialamplitude",
    "radianfrequency",
    "phaseshift",
    "equilibriumvalue",
    "tau",
    "pvalue",
    "bhadjpvalue",
    "byadjpvalue",
];

/// The column of ids, if this is such a file.
pub(super) fn id_column(head: &Head) -> Option<usize> {
    let header = &head.header.cells;
    let has = |wanted: &&str| header.iter().any(|name| key(name) == *wanted);
    FIT.iter().all(has).then(|| header.iter().position(|name| key(name) == "genename").unwrap_or(0))
}

pub(super) fn read(
    text: &mut Text,
    head: &Head,
    id: usize,
    options: &ReadOptions,
) -> Result<Matrix> {
    let header = &head.header.cells;
    ensure!(
        header.iter().any(|name| sample(name).is_some()),
        "these are ECHO's results without the columns of measurements (Original TP2.1, ...); give \
         the whole file, or the table that ECHO was given"
    );
    let kind = |(at, name): (usize, &String)| match sample(name) {
        _ if at == id => Kind::Id,
        Some(_) => Kind::Value,
        None if FIT.contains(&key(name).as_str()) => Kind::Text,
        None => Kind::Skip,
    };
    let kinds: Vec<Kind> = header.iter().enumerate().map(kind).collect();
    let mut matrix = delimited::read(text, head, &kinds, options)?;
    matrix.samples = matrix.samples.iter().filter_map(|name| sample(name)).collect();
    matrix.notes.push("reading the Original columns of ECHO's results".to_owned());
    Ok(matrix)
}

/// `Original TP2.1` as `2h_rep1`. R may have turned the space into a point.
fn sample(name: &str) -> Option<String> {
    let stamp = name.strip_prefix("Original")?.get(1..)?;
    let stamp = ["TP", "CT", "ZT"].iter().find_map(|mark| stamp.strip_prefix(mark))?;
    let (time, replicate) = stamp.rsplit_once('.').unwrap_or((stamp, "1"));
    Some(format!("{}h_rep{}", time.parse::<f64>().ok()?, replicate.parse::<u32>().ok()?))
}

/// Whether `table` was read from ECHO's results.
pub fn has_echo_fits(table: &Table) -> bool {
    fit_columns(table).is_some()
}

fn fit_columns(table: &Table) -> Option<Vec<&Annotation>> {
    FIT.iter().map(|wanted| table.annotations.iter().find(|a| key(&a.name) == *wanted)).collect()
}

/// If `table` was read from ECHO's results, turns its annotations into the fits that they state.
/// These have no calibrated p-values: the file does not say what was done to the data.
///
/// # Errors
/// If a parameter is not a number, or the times are too few for a rhythm.
pub fn take_echo_fits(table: &mut Table) -> Result<Option<Fits>> {
    let Some(columns) = fit_columns(table) else { return Ok(None) };
    let times: Vec<f64> = table.design.time_points()?.iter().map(|point| point.time).collect();
    let hour = table.design.hours_per_unit().recip();
    let limits = Limits::new(&times, hour, Periods::Free, None)?;

    let fit = |row: usize| {
        let mut numbers = [f64::NAN; FIT.len()];
        for (number, column) in numbers.iter_mut().zip(&columns) {
            let cell = column.cells[row].trim();
            if !is_missing(cell) {
                *number = cell.replace(',', ".").parse().map_err(|_| {
                    invalid!("the {} of {} is {}", column.name, table.ids[row], quoted(cell))
                })?;
            }
        }
        Ok(rebuild(table, row, numbers, &limits, times[0] + limits.span / 2.0))
    };
    let rows = (0..table.ids.len()).map(fit).collect::<Result<_>>()?;
    table.annotations.retain(|column| !FIT.contains(&key(&column.name).as_str()));
    Ok(Some(Fits { rows, times, limits }))
}

/// ECHO's `A exp(-g t / 2) cos(w t + phi) + y0`, with `t` in hours, in z-scores of the row.
fn rebuild(
    table: &Table,
    row: usize,
    numbers: [f64; FIT.len()],
    limits: &Limits,
    centre: f64,
) -> Result<Rhythm, SetAside> {
    let [g, a, w, phi, y0, tau, p_echo, q_echo, q_echo_by] = numbers;
    let mut z = table.values.row(row).to_vec();
    let (level, sd) = standardise(&mut z).ok_or(SetAside::Constant)?;
    let rate = c64::new(-g / 2.0, w) * table.design.hours_per_unit();
    let coefficient = c64::from_polar(a / sd, phi) * (rate * centre).exp();
    if !(coefficient.is_finite() && y0.is_finite() && w > 0.0) {
        return Err(SetAside::Unexpressed);
    }
    let curve = Curve::from_complex(coefficient, rate, (y0 - level) / sd, centre);
    let times: Vec<f64> = table.design.samples.iter().filter_map(|sample| sample.time).collect();
    let residual = mean(z.iter().zip(curve.at(&times)).map(|(z, f)| (z - f).powi(2)));
    Ok(Rhythm {
        curve,
        mean: level,
        sd,
        slope: None,
        kind: limits.kind(curve.period, curve.damping),
        at_limit: false,
        observations: observed(&z).count(),
        r_squared: 1.0 - residual / mean(z.iter().map(|z| z * z)),
        p_value: f64::NAN,
        q_value: f64::NAN,
        tau,
        p_echo,
        q_echo,
        q_echo_by,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::io::read_table;

    #[test]
    fn a_results_file_gives_back_its_curves() {
        let times = [2.0, 6.5, 11.0, 15.5, 20.0, 24.5];
        let value = |t: f64| -1.5 * (-0.02 * t).exp() * (0.25 * t + 7.0).cos() + 4.0;
        let text = format!(
            "Gene Name,Amplitude.Change.Coefficient,Oscillation Type,Initial.Amplitude,\
             Radian.Frequency,Phase Shift,Equilibrium Value,Tau,P-Value,BH Adj P-Value,\
             BY Adj P-Value{},Fitted TP2\n\
             Dbp,0.04,Damped,-1.5,0.25,7,4,1,0.001,0.002,0.003{},9\n\
             Off,,Unexpressed,,,,,,,,,0,0,0,0,0,1,\n",
            times.map(|time| format!(",Original TP{time}.1")).concat(),
            times.map(|time| format!(",{}", value(time))).concat(),
        );
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        let mut table = read_table(file.path(), &ReadOptions::default()).unwrap();
        let fits = take_echo_fits(&mut table).unwrap().unwrap();
        assert!(table.annotations.is_empty() && fits.times == times);
        assert_eq!(fits.rows[1], Err(SetAside::Unexpressed));
        let dbp = fits.rows[0].as_ref().unwrap();
        assert!(dbp.q_echo == 0.002 && dbp.r_squared > 1.0 - 1e-12);
        let at_30 = dbp.mean + dbp.sd * dbp.curve.at(&[30.0]).next().unwrap();
        assert!((at_30 - value(30.0)).abs() < 1e-12);
    }
}
