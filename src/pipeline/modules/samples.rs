//! Whether the samples can bear a network.

use ndarray::{Array2, Axis};

use crate::Result;
use crate::error::ensure;
use crate::stats::summary::{median, standardise};
use crate::table::{Design, Table};
use crate::text::{quote_for_shell, some_of};

pub(super) const FEWEST: usize = 4;
/// WGCNA's authors advise at least this many.
const FEW: usize = 15;
/// An outlier holds so many times the median sample's share of the variance, and this much of it
/// all. In simulated cohorts of 20 to 180, a sample below either limit changes the modules little.
const OUTLYING_TIMES: f64 = 3.5;
const OUTLYING_SHARE: f64 = 0.07;

/// The eigengenes of a sample with under a quarter of the usual values would be mostly imputed,
/// and count in the tests.
pub(super) fn without_sparse(table: Table) -> Table {
    let counts = table.values.fold_axis(Axis(0), 0.0, |n, value| n + f64::from(!value.is_nan()));
    let usual = median(counts.iter().copied());
    let has_values = |&at: &usize| 4.0 * counts[at] > usual;
    let (kept, empty): (Vec<_>, Vec<_>) = (0..table.values.ncols()).partition(has_values);
    if empty.is_empty() || kept.is_empty() {
        return table;
    }
    let names = some_of(empty.iter().map(|&at| &table.design.samples[at].name));
    log::warn!("leaving out the samples that have no values, or very few: {names}");
    table.select_columns(&kept)
}

pub(super) fn check_count(samples: usize) -> Result<()> {
    ensure!(samples >= FEWEST, "modules need at least {FEWEST} samples, not {samples}");
    if samples < FEW {
        log::warn!(
            "with {samples} samples, noise alone forms modules; {FEW} or more are advised, and \
             `cotempo signature` suits a short time course"
        );
    }
    Ok(())
}

/// Rows that are high in an outlier correlate through it alone, and so do those that are low, which
/// splits modules in two. Only the user can tell a failed sample from a rare condition.
pub(super) fn warn_of_outliers(values: &Array2<f64>, design: &Design) {
    let mut squares = vec![0.0; values.ncols()];
    for mut row in values.rows().into_iter().map(|row| row.to_vec()) {
        if standardise(&mut row).is_some() {
            let cells = squares.iter_mut().zip(row).filter(|(_, z)| !z.is_nan());
            cells.for_each(|(sum, z)| *sum += z * z);
        }
    }
    let (total, usual) = (squares.iter().sum::<f64>(), median(squares.iter().copied()));
    let least = f64::max(OUTLYING_TIMES * usual, OUTLYING_SHARE * total);
    for (sample, sum) in design.samples.iter().zip(squares).filter(|(_, sum)| *sum > least) {
        log::warn!(
            "{name} holds {:.0}% of the features' variance, {:.1} times as much as most samples, \
             and can split modules or make its own; leave it out with --where {filter}",
            100.0 * sum / total,
            sum / usual,
            name = sample.name,
            filter = quote_for_shell(&format!("sample!={}", sample.name))
        );
    }
}
