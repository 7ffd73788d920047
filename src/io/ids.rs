//! Making a table's ids unique, and noticing those that are not what they should be.

use foldhash::{HashMap, HashSet};
use ndarray::Array2;
use serde::Serialize;

use super::assemble::Matrix;
use crate::Result;
use crate::table::Table;
use crate::table::vocabulary::{among, key};
use crate::text::{count, some_of};

/// What to do with rows that have the same id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum Duplicates {
    /// Keep them all, as ID, ID#2, ...
    #[default]
    Keep,
    /// Average the observed values
    Mean,
    /// Add the observed values, which is wrong on a log scale
    Sum,
    /// Keep the first
    First,
}

/// Leaves out the tallies of HTSeq and STAR, totals at the foot, and rows with no id and no values.
pub(super) fn drop_summaries(matrix: &mut Matrix) -> Result<()> {
    const TALLIES: &str = "__no_feature __ambiguous __too_low_aQual __not_aligned \
        __alignment_not_unique N_unmapped N_multimapping N_noFeature N_ambiguous";
    let foot = matrix.ids.len() - matrix.ids.iter().rev().take_while(|id| is_total(id)).count();
    let is_tally = |id: &str| id.starts_with(['_', 'N']) && among(id, TALLIES);
    let is_summary = |row: usize| row >= foot || is_tally(&matrix.ids[row]);
    let summaries =
        some_of((0..matrix.ids.len()).filter(|&r| is_summary(r)).map(|r| &matrix.ids[r]));
    if !summaries.is_empty() {
        matrix.warnings.push(format!("leaving out rows that sum up others: {summaries}"));
    }
    let is_void = |row: usize| {
        matrix.ids[row].is_empty() && matrix.values.row(row).iter().all(|value| value.is_nan())
    };
    let kept: Vec<bool> =
        (0..matrix.ids.len()).map(|row| !is_summary(row) && !is_void(row)).collect();
    matrix.retain_rows(|row| kept[row]).map(drop)
}

/// Whether a label says that its row sums up the others.
pub(super) fn is_total(label: &str) -> bool {
    among(&key(label), "total totals grandtotal sum mean average")
}

/// Leaves every row with an id of its own, and adds what the user should know to `warnings`.
pub(super) fn tidy(table: &mut Table, duplicates: Duplicates, warnings: &mut Vec<String>) {
    let mut warn = |test: fn(&str) -> bool, what: &str| {
        let found: Vec<_> = table.ids.iter().filter(|id| test(id)).collect();
        if !found.is_empty() {
            warnings.push(format!("{what}: {}", some_of(found)));
        }
    };
    let damaged =
        "ids that a spreadsheet seems to have turned into dates or numbers are kept as is";
    warn(is_mangled, damaged);
    if table.ids.iter().filter(|id| is_date_serial(id)).count() * 10 <= table.ids.len()
        && !table.ids.iter().any(|id| !is_date_serial(id) && id.parse::<u64>().is_ok())
    {
        warn(is_date_serial, damaged);
    }

    let blank = table.ids.iter_mut().enumerate().filter(|(_, id)| id.is_empty());
    if let found @ 1.. = blank.map(|(row, id)| *id = format!("row{}", row + 1)).count() {
        warnings.push(format!("{} with no id named by position, as row7", count(found, "row")));
    }

    let mut firsts = HashMap::with_capacity_and_hasher(table.ids.len(), Default::default());
    let rows = table.ids.iter().enumerate();
    let first: Vec<usize> =
        rows.map(|(row, id)| *firsts.entry(id.as_str()).or_insert(row)).collect();
    if firsts.len() == first.len() {
        return;
    }
    let mut seen = HashSet::default();
    let repeats = (0..first.len()).filter(|&row| first[row] != row && seen.insert(first[row]));
    let repeated: Vec<_> = repeats.map(|row| &table.ids[row]).collect();
    let fate = match duplicates {
        Duplicates::Keep => "kept as ID, ID#2, ...; pass --duplicates to merge them",
        Duplicates::Mean => "averaged",
        Duplicates::Sum => "summed",
        Duplicates::First => "cut to their first row",
    };
    let found = count(repeated.len(), "repeated id");
    warnings.push(format!("{found} ({}) {fate}", some_of(repeated)));
    match duplicates {
        Duplicates::Keep => number_repeats(&mut table.ids, &first),
        _ => merge(table, &first, duplicates),
    }
}

fn number_repeats(ids: &mut [String], first: &[usize]) {
    let mut taken: HashSet<String> = ids.iter().cloned().collect();
    let mut numbers = vec![1; ids.len()];
    for row in (0..ids.len()).filter(|&row| first[row] != row) {
        ids[row] = loop {
            numbers[first[row]] += 1;
            let id = format!("{}#{}", ids[row], numbers[first[row]]);
            if taken.insert(id.clone()) {
                break id;
            }
        };
    }
}

fn merge(table: &mut Table, first: &[usize], duplicates: Duplicates) {
    let kept: Vec<usize> = (0..first.len()).filter(|&row| first[row] == row).collect();
    let mut merged = table.select_rows(&kept);
    if duplicates != Duplicates::First {
        let mut counts = Array2::<u32>::zeros(merged.values.dim());
        merged.values.fill(0.0);
        for (values, first) in table.values.rows().into_iter().zip(first) {
            let row = kept.partition_point(|kept| kept < first);
            for (column, value) in values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
                merged.values[[row, column]] += value;
                counts[[row, column]] += 1;
            }
        }
        merged.values.zip_mut_with(&counts, |sum, &count| match (count, duplicates) {
            (0, _) => *sum = f64::NAN,
            (_, Duplicates::Mean) => *sum /= f64::from(count),
            _ => {}
        });
    }
    *table = merged;
}

/// `2-Sep`, `Mar-01`, `2024-03-01`, `3/1/2024`, or `2.31E+13` for a RIKEN clone.
fn is_mangled(id: &str) -> bool {
    if !id.bytes().any(|byte| matches!(byte, b'-' | b'/' | b'+' | b'.')) || id.len() > 19 {
        return false;
    }
    let is_month = |part: &str| {
        among(&part.to_lowercase(), "jan feb mar apr may jun jul aug sep oct nov dec mrz okt dez")
    };
    let is_number = |part: &str| part.len() <= 4 && part.parse::<u16>().is_ok();
    let date = id.strip_suffix(" 00:00:00").unwrap_or(id);
    match date.split(['-', '/', '.', ' ']).filter(|part| !part.is_empty()).collect::<Vec<_>>()[..] {
        _ if id.contains("E+") => id.parse::<f64>().is_ok(),
        [day, month] | [day, month, _] if is_number(day) && is_month(month) => true,
        // Worm genes are written `mar-1`.
        [month, day] => is_month(month) && day.len() == 2 && is_number(day),
        [a, b, c] => [a, b, c].into_iter().all(is_number) && (a.len() == 4 || c.len() == 4),
        _ => false,
    }
}

/// A spreadsheet's number for a day from 1995 to 2036.
fn is_date_serial(id: &str) -> bool {
    id.len() == 5 && id.parse::<u32>().is_ok_and(|day| (35_000..50_000).contains(&day))
}
