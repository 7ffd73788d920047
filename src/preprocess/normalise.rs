//! Making samples comparable: pooled controls and quantile normalisation.

use ndarray::parallel::prelude::*;
use ndarray::{Array2, Axis};

use super::row_of;
use crate::Result;
use crate::error::ensure;
use crate::stats::summary::{interpolate, mean, mean_and_sd, median, observed, standardise};
use crate::table::{Design, Table};
use crate::text::{count, some_of};

/// Which pooled controls each specimen is compared with.
pub(super) struct Pools {
    specimens: Vec<usize>,
    /// For each specimen, the columns of its pools; or nothing, if no specimen names a pool.
    controls: Vec<Vec<usize>>,
}

impl Pools {
    pub fn of(design: &Design) -> Result<Self> {
        let samples = &design.samples;
        let (pools, specimens): (Vec<_>, Vec<_>) =
            (0..samples.len()).partition(|&at| samples[at].is_pool);
        if specimens.iter().all(|&at| samples[at].batch.is_none()) {
            log::warn!(
                "left out {} ({}); to normalise by them, pass --samples with a batch column that \
                 gives each sample's pool",
                count(pools.len(), "pooled control"),
                some_of(pools.iter().map(|&at| &samples[at].name))
            );
            return Ok(Self { specimens, controls: Vec::new() });
        }
        let controls_of = |&at: &usize| {
            let same = |&pool: &usize| samples[pool].batch == samples[at].batch;
            let controls: Vec<usize> = pools.iter().copied().filter(same).collect();
            ensure!(
                !controls.is_empty(),
                "no pooled control shares the batch of {}; give both the same batch in the sample sheet",
                samples[at].name
            );
            Ok(controls)
        };
        let controls = specimens.iter().map(controls_of).collect::<Result<_>>()?;
        log::info!("comparing each sample with its pooled control");
        Ok(Self { specimens, controls })
    }

    /// The specimens relative to their pools: a ratio of `linear` values, a difference of logs.
    pub fn apply(&self, table: &Table, linear: bool) -> Table {
        let mut relative = table.select_columns(&self.specimens);
        for (mut cells, row) in relative.values.rows_mut().into_iter().zip(table.values.rows()) {
            for (cell, controls) in cells.iter_mut().zip(&self.controls) {
                let pool = mean(controls.iter().map(|&column| row[column]));
                let value = if linear { *cell / pool } else { *cell - pool };
                *cell = if value.is_finite() { value } else { f64::NAN };
            }
        }
        relative
    }
}

/// Gives every column the mean of the columns' distributions. Ties share their mean target, and
/// a column with gaps is stretched to the full length.
pub(super) fn quantiles(values: &mut Array2<f64>) {
    let length = values.nrows();
    let ranked = |column: ndarray::ArrayView1<f64>| {
        let mut cells: Vec<_> =
            column.iter().copied().zip(0..).filter(|(x, _)| !x.is_nan()).collect();
        cells.sort_unstable_by(|a: &(f64, usize), b| a.0.total_cmp(&b.0));
        cells
    };
    let columns: Vec<_> = values.axis_iter(Axis(1)).into_par_iter().map(ranked).collect();
    // The index among `to` values that matches `rank` among `from`.
    let stretch = |rank: usize, from: usize, to: usize| match from {
        1 => (to - 1) as f64 / 2.0,
        _ => (rank * (to - 1)) as f64 / (from - 1) as f64,
    };
    let mut target = vec![0.0; length];
    let used = columns.iter().filter(|cells| !cells.is_empty()).count() as f64;
    for cells in columns.iter().filter(|cells| !cells.is_empty()) {
        let sorted: Vec<f64> = cells.iter().map(|cell| cell.0).collect();
        for (rank, sum) in target.iter_mut().enumerate() {
            *sum += interpolate(&sorted, stretch(rank, length, sorted.len())) / used;
        }
    }
    values.axis_iter_mut(Axis(1)).into_par_iter().zip(&columns).for_each(|(mut column, cells)| {
        let mut targets =
            (0..).map(|rank| interpolate(&target, stretch(rank, cells.len(), length)));
        for ties in cells.chunk_by(|a, b| a.0 == b.0) {
            let shared = mean(targets.by_ref().take(ties.len()));
            ties.iter().for_each(|&(_, row)| column[row] = shared);
        }
    });
}

/// Warns when whole samples sit high or low. Rows then move together, and a test that takes each
/// row's noise as its own can call most of them rhythmic.
pub(super) fn warn_of_loading(table: &Table, kept: &[usize]) {
    const ROWS: usize = 1000;
    if kept.len() < ROWS / 2 {
        return;
    }
    let z_scores = |&row: &usize| {
        let mut row = row_of(&table.values, row).to_vec();
        standardise(&mut row).map(|_| row)
    };
    let rows: Vec<_> =
        kept.iter().step_by(kept.len().div_ceil(ROWS)).filter_map(z_scores).collect();
    let shift = |column: usize| median(observed(rows.iter().map(|row| &row[column])));
    let shifts: Vec<f64> = (0..table.values.ncols()).map(shift).collect();
    let share = mean_and_sd(&shifts).1.powi(2);
    if share > 0.3 {
        log::warn!(
            "about {:.0}% of a typical row's variance is a shift of whole samples; unless that is \
             biology, pass --quantile to even them out",
            100.0 * share.min(1.0)
        );
    }
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::preprocess::tests::table;

    #[test]
    fn quantiles_share_ties_and_skip_gaps() {
        let mut values = array![[0.0, 30.0], [0.0, 10.0], [6.0, 20.0]];
        quantiles(&mut values);
        assert_eq!(values, array![[7.5, 18.0], [7.5, 5.0], [18.0, 10.0]]);
        let mut values = array![[1.0, 7.0], [2.0, f64::NAN], [3.0, 3.0]];
        quantiles(&mut values);
        assert_eq!(observed(&values).collect::<Vec<_>>(), [2.0, 5.0, 3.5, 5.0, 2.0]);
    }

    #[test]
    fn pools_divide_linear_values_and_are_subtracted_from_logs() {
        let mut table = table(array![[8.0, 9.0, 2.0, 3.0]]);
        for (at, sample) in table.design.samples.iter_mut().enumerate() {
            (sample.is_pool, sample.batch) = (at >= 2, Some((at % 2).to_string()));
        }
        let pools = Pools::of(&table.design).unwrap();
        assert_eq!(pools.apply(&table, true).values, array![[4.0, 3.0]]);
        assert_eq!(pools.apply(&table, false).values, array![[6.0, 6.0]]);
        table.design.samples[1].batch = Some("other".into());
        assert!(Pools::of(&table.design).is_err());
    }
}
