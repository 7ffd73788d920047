//! Facts about the samples that stand among the features as numbers, such as a temperature.
//!
//! Unnoticed, the levels of one would pass as replicates.

use foldhash::HashSet;
use ndarray::ArrayView1;

use super::assemble::Matrix;
use crate::Result;
use crate::table::vocabulary::{Role, key, names_covariate};
use crate::table::{Annotation, Design};
use crate::text::some_of;

/// How far from the first or last feature a fact with an unknown name is sought.
const MARGIN: usize = 10;
/// A setting has no more levels than this.
const MOST_LEVELS: usize = 6;
/// Counts from here on hardly ever agree at every time.
const LOW: f64 = 10.0;

/// Whether a name says so. `ct`, `run` and `temp` are genes too, unless it `leads` the features.
pub(super) fn is_named_like_one(name: &str, role: Role, leads: bool) -> bool {
    (role != Role::Other && (leads || key(name).len() > 3))
        || (names_covariate(name) && (leads || key(name) != "temp"))
}

/// Takes the rows right below the names of the samples that are named like facts.
pub(super) fn take_named_rows(matrix: &mut Matrix) -> Result<()> {
    let is_fact = |&row: &usize| {
        let (id, role) = (&matrix.ids[row], Role::of(&matrix.ids[row]));
        // A weight that differs in every sample may well be one of the things measured.
        let recurs = || levels(matrix.values.row(row)).is_some();
        is_named_like_one(id, role, false)
            && (role.is_time() || role == Role::Replicate || recurs())
    };
    let rows: Vec<usize> = (0..matrix.ids.len()).take_while(is_fact).collect();
    if !rows.is_empty() {
        let names = copy(matrix, &rows);
        matrix.retain_rows(|row| row >= rows.len())?;
        matrix.notes.push(format!("taken as about the samples, not as features: {names}"));
    }
    Ok(())
}

/// Copies to the facts those features near either end that split the samples of the times into the
/// same few groups, as the settings of an experiment do. It is a guess, so they stay features too.
/// Says whether there were any.
pub(super) fn copy_settings(matrix: &mut Matrix, design: &Design) -> bool {
    let (values, features) = (&matrix.values, matrix.ids.len());
    let times = || design.samples.iter().map(|sample| sample.time.map(f64::to_bits));
    let points = times().flatten().collect::<HashSet<_>>().len();
    let is_crossed = |&row: &usize| {
        let known = times().zip(values.row(row)).filter(|(_, value)| !value.is_nan());
        let cells: HashSet<_> =
            known.filter_map(|(t, value)| Some((t?, value.to_bits()))).collect();
        // Some samples may have been lost.
        levels(values.row(row)).is_some_and(|levels| {
            levels <= MOST_LEVELS && cells.len() > points && 4 * cells.len() >= 3 * levels * points
        })
    };
    let near_ends = (0..features).filter(|&row| row < MARGIN || row + MARGIN >= features);
    let crossed: Vec<usize> = near_ends.filter(is_crossed).collect();
    // Counts and scores fall into such groups by chance, as other features of their size then show.
    let is_low = |row: usize| !values.row(row).iter().any(|&value| value >= LOW);
    let is_by_chance = |row: usize| {
        let among_low = is_low(row);
        let is_coarse = |other: usize| match among_low {
            true => {
                values.row(other).iter().any(|&v| v == 0.0) || levels(values.row(other)).is_some()
            }
            false => !is_low(other) && levels(values.row(other)).is_some(),
        };
        (0..features).filter(|other| !crossed.contains(other)).any(is_coarse)
    };
    let rows: Vec<usize> = crossed.iter().copied().filter(|&row| !is_by_chance(row)).collect();
    if rows.is_empty() || 2 * rows.len() > features {
        return false;
    }
    let names = copy(matrix, &rows);
    matrix.warnings.push(format!(
        "taken as conditions too, since the same few values recur at each time: {names}; list them \
         with --annotations if they are no features, or pass --pool-conditions if they are"
    ));
    true
}

/// How many different values there are, if there are several and all recur.
fn levels(values: ArrayView1<f64>) -> Option<usize> {
    let mut known: Vec<f64> = values.iter().copied().filter(|value| !value.is_nan()).collect();
    known.sort_unstable_by(f64::total_cmp);
    let count = |count, equal: &[f64]| (equal.len() > 1).then_some(count + 1);
    known.chunk_by(|a, b| a == b).try_fold(0, count).filter(|&count| count > 1)
}

/// Adds these features to the facts, and names them.
fn copy(matrix: &mut Matrix, rows: &[usize]) -> String {
    for &row in rows {
        let cells = matrix.values.row(row).iter().map(f64::to_string).collect();
        matrix.facts.push(Annotation { name: matrix.ids[row].clone(), cells });
    }
    some_of(rows.iter().map(|&row| &matrix.ids[row]))
}
