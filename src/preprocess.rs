//! From raw measurements to values fit to analyse, after LIMBR (Crowell et al. 2019).
//!
//! [`run`] takes the steps in order: transform, filter, impute, pooled controls, quantile
//! normalisation, batch removal and roll-up. Only the first two and the pools need no asking.

mod batch;
mod denoise;
mod impute;
mod low_rank;
mod normalise;
mod roll_up;
mod spline;
mod transform;
mod variation;

use std::collections::BTreeMap;
use std::fmt;

use ndarray::{Array2, Axis};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

pub use self::batch::{Batch, Surrogates};
pub(crate) use self::denoise::rescale;
pub use self::denoise::{Courses, Denoise, Denoised, Denoising, Quality};
pub(crate) use self::impute::fill_gaps;
pub use self::spline::Df;
pub use self::transform::Transform;
pub use self::variation::{Bounds, Summary};
use crate::error::ensure;
use crate::memory::{Bytes, Need};
use crate::stats::magnitude::check_magnitude;
use crate::stats::summary::observed;
use crate::table::Table;
use crate::text::{count, some_of};
use crate::{Progress, Result};

/// Which steps to take.
#[derive(Clone, Debug, Serialize)]
pub struct Options {
    /// How to bring the values to a log scale.
    pub transform: Transform,
    /// Rows with a larger share of missing cells are set aside.
    pub max_missing: f64,
    /// Rows with a larger share of zeros are set aside.
    pub max_zeros: f64,
    /// Fill gaps from the nearest rows.
    pub impute: bool,
    /// Give every sample the same distribution.
    pub quantile: bool,
    /// The design to protect while removing batch effects.
    pub batch: Batch,
    /// Remove batch effects as LIMBR does, which takes some of the design's signal with them.
    pub unprotected: bool,
    /// The annotation whose rows are averaged into one.
    pub roll_up: Option<String>,
    /// Seeds the permutations that count batch trends.
    pub seed: u64,
    /// The memory that the process must stay within.
    #[serde(skip)]
    pub memory: Bytes,
}

impl Options {
    fn need(&self, table: &Table) -> Need {
        let (rows, samples) = table.values.dim();
        let imputes = self.impute && table.values.iter().any(|value| value.is_nan());
        let has_pools = table.design.samples.iter().any(|sample| sample.is_pool);
        let has_batch = self.batch != Batch::None;
        // Copies of the table, of which only the one with the gaps outlives its step.
        let steps = [
            (has_pools || self.roll_up.is_some(), 1.0),
            (imputes, 2.0),
            (self.quantile, 3.0),
            (has_batch, 3.0),
        ];
        let taken = steps.into_iter().filter(|step| step.0).map(|step| step.1);
        let copies = taken.fold(0.0, f64::max) + f64::from(imputes);
        let (shared, own) = if has_batch { batch::memory(rows / 2, samples) } else { (0.0, 0.0) };
        let job = format!("preprocessing {} of {}", count(rows, "row"), count(samples, "sample"));
        Need::new(job, copies * table.bytes() + 32.0 * rows as f64).and(shared).per_thread(own)
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            transform: Transform::Auto,
            max_missing: 0.3,
            max_zeros: 0.5,
            impute: false,
            quantile: false,
            batch: Batch::None,
            unprotected: false,
            roll_up: None,
            seed: 0,
            memory: Bytes::UNLIMITED,
        }
    }
}

/// Why a row was not analysed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SetAside {
    /// Too many of its values are zero.
    Unexpressed,
    /// Too many of its values are missing.
    Missing,
    /// Its values do not vary.
    Constant,
    /// It has too few observations, or too few times, for the model.
    TooFewPoints,
    /// It changes less than the least fold change.
    Unchanged,
    /// Its mean, variance or dispersion is outside the bounds.
    OutOfBounds,
    /// Denoising leaves nothing of its variation.
    Flat,
}

impl SetAside {
    /// Its name in results.
    pub fn name(self) -> &'static str {
        match self {
            Self::Unexpressed => "unexpressed",
            Self::Missing => "too_many_missing",
            Self::Constant => "constant",
            Self::TooFewPoints => "too_few_points",
            Self::Unchanged => "unchanged",
            Self::OutOfBounds => "out_of_bounds",
            Self::Flat => "flat",
        }
    }

    /// "3 unexpressed, 1 constant"; empty if there are no reasons.
    pub fn tally(reasons: impl IntoIterator<Item = Self>) -> String {
        let mut counts = BTreeMap::new();
        reasons.into_iter().for_each(|reason| *counts.entry(reason).or_insert(0) += 1);
        let parts: Vec<_> = counts.iter().map(|(reason, n)| format!("{n} {reason}")).collect();
        parts.join(", ")
    }
}

impl fmt::Display for SetAside {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Unexpressed => "unexpressed (see --max-zeros)",
            Self::Missing => "with too many gaps (see --max-missing)",
            Self::Constant => "constant",
            Self::TooFewPoints => "with too few points",
            Self::Unchanged => "changing too little (see --min-fold-change)",
            Self::OutOfBounds => "out of bounds (see --within)",
            Self::Flat => "flat once denoised",
        })
    }
}

/// A preprocessed table, and what later tests must know of how it was made.
#[derive(Clone, Debug)]
pub struct Prepared {
    /// Every row, in order, and no pooled controls. Rows that were set aside are all NaN.
    pub table: Table,
    /// For each row, why it was set aside.
    pub set_aside: Vec<Option<SetAside>>,
    /// The transform that was applied; never `Auto`.
    pub transform: Transform,
    /// The batch trends that were removed.
    pub surrogates: Surrogates,
    /// The values with their gaps put back, if any were filled.
    measured: Option<Array2<f64>>,
}

impl Prepared {
    /// Whether any gap was filled.
    pub fn has_imputed(&self) -> bool {
        self.measured.is_some()
    }

    /// A row's values.
    pub fn row(&self, row: usize) -> &[f64] {
        row_of(&self.table.values, row)
    }

    /// A row's values, with NaN where they were imputed.
    pub fn measured(&self, row: usize) -> &[f64] {
        row_of(self.measured.as_ref().unwrap_or(&self.table.values), row)
    }

    /// Sets aside those of the kept rows that `judge` has a reason for.
    fn set_aside_more(&mut self, judge: impl Fn(usize) -> Option<SetAside>) -> Result<()> {
        let kept = kept_rows(&self.set_aside);
        let reasons: Vec<_> = kept.iter().map(|&row| judge(row)).collect();
        for (&row, &reason) in kept.iter().zip(&reasons).filter(|(_, reason)| reason.is_some()) {
            self.set_aside[row] = reason;
            self.table.values.row_mut(row).fill(f64::NAN);
        }
        announce(&reasons)
    }
}

/// Preprocesses a table.
///
/// # Errors
/// If no row passes the filters, or the data or the memory do not allow a step that was asked for.
pub fn run(table: Table, options: &Options, progress: &dyn Progress) -> Result<Prepared> {
    options.need(&table).run(options.memory, || take_steps(table, options, progress))
}

fn take_steps(mut table: Table, options: &Options, progress: &dyn Progress) -> Result<Prepared> {
    progress.stage("preprocessing", 0);
    let groups =
        options.roll_up.as_ref().map(|name| roll_up::Groups::by(&table, name)).transpose()?;
    if !table.values.is_standard_layout() {
        table.values = table.values.as_standard_layout().into_owned();
    }
    drop_empty_samples(&mut table);
    let transform = options.transform.resolve(&mut table);
    let zeros: Vec<usize> = match transform.keeps_zeros(&table) {
        true => rows(&table.values).map(|row| row.iter().filter(|&&x| x == 0.0).count()).collect(),
        false => vec![0; table.ids.len()],
    };
    transform.apply(&mut table)?;
    let mut set_aside = filter(&mut table.values, &zeros, options)?;
    // The transform and the filter can remove a sample's last values.
    drop_empty_samples(&mut table);
    let kept = kept_rows(&set_aside);

    let mut gaps = None;
    if options.impute && kept.iter().any(|&row| table.values.row(row).iter().any(|x| x.is_nan())) {
        check_magnitude(table.values.view())?;
        gaps = Some(table.clone());
        on_rows(&mut table.values, &kept, |values| impute::impute(values, progress))?;
    }
    if table.design.samples.iter().any(|sample| sample.is_pool) {
        let pools = normalise::Pools::of(&table.design)?;
        let linear = transform == Transform::None && transform::looks_linear(&table);
        table = pools.apply(&table, linear);
        gaps = gaps.map(|gaps| pools.apply(&gaps, linear));
    }
    if options.quantile {
        on_rows(&mut table.values, &kept, normalise::quantiles);
    }
    let mut surrogates = Surrogates::default();
    if options.batch != Batch::None {
        check_magnitude(table.values.view())?;
        let remove = |values: &mut _| batch::remove(values, &table.design, options, progress);
        surrogates = on_rows(&mut table.values, &kept, remove)?;
    } else if !options.quantile {
        normalise::warn_of_loading(&table, &kept);
    }

    // A gap times zero is a gap, and anything else times zero adds nothing.
    let mut measured = gaps.map(|gaps| gaps.values * 0.0 + &table.values);
    if let Some(groups) = groups {
        measured = measured.map(|measured| groups.average(&measured));
        (table, set_aside) = groups.roll_up(&table, &set_aside);
    }
    Ok(Prepared { table, set_aside, transform, surrogates, measured })
}

/// Removes the samples in which every value is missing, since imputation would invent them.
fn drop_empty_samples(table: &mut Table) {
    let has_values = |&column: &usize| observed(table.values.column(column)).next().is_some();
    let (retained, empty): (Vec<_>, Vec<_>) = (0..table.values.ncols()).partition(has_values);
    if !empty.is_empty() && !retained.is_empty() {
        let names = some_of(empty.iter().map(|&column| &table.design.samples[column].name));
        log::warn!("leaving out the samples in which every value is missing: {names}");
        *table = table.select_columns(&retained);
    }
}

/// Finds the rows with too many gaps or zeros, and blanks them.
fn filter(
    values: &mut Array2<f64>,
    zeros: &[usize],
    options: &Options,
) -> Result<Vec<Option<SetAside>>> {
    let samples = values.ncols();
    let judge = |(row, &zeros): (&mut [f64], &usize)| {
        let present = observed(&*row).count();
        let allowed = (options.max_missing * samples as f64).round_ties_even();
        let reason = if present == 0 || (samples - present) as f64 > allowed {
            SetAside::Missing
        } else if zeros as f64 > options.max_zeros * present as f64 {
            SetAside::Unexpressed
        } else {
            return None;
        };
        row.fill(f64::NAN);
        Some(reason)
    };
    let set_aside: Vec<_> = rows_mut(values).zip(zeros).map(judge).collect();
    announce(&set_aside).map(|()| set_aside)
}

/// Says what a filter did, and fails if it left nothing.
fn announce(set_aside: &[Option<SetAside>]) -> Result<()> {
    let reasons = SetAside::tally(set_aside.iter().flatten().copied());
    let (left, all) = (kept_rows(set_aside).len(), count(set_aside.len(), "row"));
    ensure!(left > 0, "none of the {all} passed the filters: {reasons}");
    if !reasons.is_empty() {
        log::info!("kept {left} of {all}; set aside {reasons}");
    }
    Ok(())
}

fn kept_rows(set_aside: &[Option<SetAside>]) -> Vec<usize> {
    (0..set_aside.len()).filter(|&row| set_aside[row].is_none()).collect()
}

/// Lets `step` change these rows as a matrix of their own.
fn on_rows<T>(
    values: &mut Array2<f64>,
    rows: &[usize],
    step: impl FnOnce(&mut Array2<f64>) -> T,
) -> T {
    let mut part = values.select(Axis(0), rows);
    let result = step(&mut part);
    rows.iter().zip(part.rows()).for_each(|(&row, new)| values.row_mut(row).assign(&new));
    result
}

const ROW_MAJOR: &str = "values are row-major";

fn row_of(values: &Array2<f64>, row: usize) -> &[f64] {
    values.row(row).to_slice().expect(ROW_MAJOR)
}

fn rows(values: &Array2<f64>) -> rayon::slice::Chunks<'_, f64> {
    values.as_slice().expect(ROW_MAJOR).par_chunks(values.ncols().max(1))
}

fn rows_mut(values: &mut Array2<f64>) -> rayon::slice::ChunksMut<'_, f64> {
    let width = values.ncols().max(1);
    values.as_slice_mut().expect(ROW_MAJOR).par_chunks_mut(width)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::table::Design;

    const NA: f64 = f64::NAN;

    /// Rows g0, g1, ... at times 0, 1, ....
    pub fn table(values: Array2<f64>) -> Table {
        let times: Vec<f64> = (0..values.ncols()).map(|time| time as f64).collect();
        let ids = (0..values.nrows()).map(|row| format!("g{row}")).collect();
        Table::new(ids, Design::at_times(&times), values)
    }

    #[test]
    fn filters_keep_rows_in_place_with_a_reason() {
        let values = array![
            [1.0, 2.0, NA, 4.0],
            [1.0, NA, NA, 4.0],
            [0.0, 0.0, 0.0, 4.0],
            [0.0, 0.0, 3.0, 4.0]
        ];
        let prepared = run(table(values), &Options::default(), &()).unwrap();
        let expected = [None, Some(SetAside::Missing), Some(SetAside::Unexpressed), None];
        assert_eq!(prepared.set_aside, expected);
        assert_eq!(kept_rows(&prepared.set_aside), [0, 3]);
        let error = run(table(array![[NA, NA]]), &Options::default(), &()).unwrap_err();
        assert!(error.to_string().contains("--max-missing"));
    }

    #[test]
    fn an_empty_sample_is_dropped_before_imputation() {
        let mut values = Array2::from_shape_fn((12, 4), |(row, column)| (1 + row + column) as f64);
        values.column_mut(2).fill(NA);
        let options = Options { impute: true, ..Options::default() };
        let prepared = run(table(values), &options, &()).unwrap();
        assert_eq!(prepared.row(0), [1.0, 2.0, 4.0]);
        assert_eq!(prepared.table.design.samples[2].time, Some(3.0));
        assert!(!prepared.has_imputed());
    }

    #[test]
    fn imputed_cells_are_remembered() {
        let mut values = Array2::from_shape_fn((12, 4), |(row, column)| (1 + row + column) as f64);
        values[[0, 1]] = NA;
        let options = Options { impute: true, ..Options::default() };
        let prepared = run(table(values), &options, &()).unwrap();
        assert_eq!(prepared.row(0), [1.0, 7.5, 3.0, 4.0]);
        assert_eq!(observed(prepared.measured(0)).collect::<Vec<_>>(), [1.0, 3.0, 4.0]);
    }
}
