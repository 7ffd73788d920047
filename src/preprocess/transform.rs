//! Recognising the scale of a table, and bringing it to a log scale.

use clap::ValueEnum;
use ndarray::{Axis, aview1};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::error::{ensure, invalid};
use crate::stats::summary::{mean, median, observed};
use crate::table::Table;
use crate::text::count;

/// No logarithm of a measurement is as large as this.
const LARGEST_LOG: f64 = 100.0;
/// Counts and TPM run down to near zero. Intensities stop at a detection limit well above it.
const DETECTION_LIMIT: f64 = 50.0;
/// Noise does not take a row that is otherwise above this down to zero.
const CLEAR_OF_ZERO: f64 = 10.0;
/// The median count stays below this even in a deep, filtered library. Intensities lie above.
const LARGEST_MEDIAN_COUNT: f64 = 10_000.0;
/// With fewer rows than this, the typical row may itself be changing.
const FEWEST_REFERENCE_ROWS: usize = 100;

/// How to bring values to a log scale.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Transform {
    /// Tell counts, linear intensities, ratios and logs apart
    #[default]
    Auto,
    /// Use the values as they are
    None,
    /// Linear values, such as intensities or TPM: take log2
    Log2,
    /// Sequencing counts: normalise for library size, then take log2(x + 1)
    Counts,
    /// Ratios to a control: take log2
    Ratio,
}

/// Whether the values are too large to be logarithms, and none is negative.
pub(super) fn looks_linear(table: &Table) -> bool {
    observed(&table.values).any(|x| x > LARGEST_LOG) && !observed(&table.values).any(|x| x < 0.0)
}

/// Whether the values are all positive and gather around 1.
fn looks_like_ratios(table: &Table) -> bool {
    let sample = || observed(&table.values).step_by(table.values.len() / 10_000 + 1);
    observed(&table.values).all(|x| x > 0.0) && (0.8..1.25).contains(&median(sample()))
}

/// An even sample of the positive values, in order, so that no stray cell decides the scale.
struct Positives(Vec<f64>);

impl Positives {
    fn of(table: &Table) -> Self {
        let all = observed(&table.values).filter(|&x| x > 0.0);
        let mut sample: Vec<f64> = all.step_by(table.values.len() / 10_000 + 1).collect();
        sample.sort_unstable_by(f64::total_cmp);
        Self(sample)
    }

    fn percentile(&self, percent: usize) -> f64 {
        self.0.get(self.0.len() * percent / 100).copied().unwrap_or(0.0)
    }

    fn reach_zero(&self) -> bool {
        self.percentile(1) < DETECTION_LIMIT
    }
}

/// How many zeros lie in rows that are otherwise high, if most do. Such zeros are gaps.
fn stray_zeros(table: &Table) -> usize {
    // An empty sample says nothing about the others' zeros.
    let columns = table.values.columns().into_iter();
    let is_filled: Vec<bool> = columns.map(|column| column.iter().any(|&x| x > 0.0)).collect();
    let (mut high, mut low) = (0, 0);
    for row in table.values.rows() {
        let zeros = row.iter().zip(&is_filled).filter(|&(&x, &filled)| filled && x == 0.0).count();
        match row.iter().copied().filter(|&x| zeros > 0 && x > 0.0).reduce(f64::min) {
            Some(least) if least > CLEAR_OF_ZERO => high += zeros,
            Some(_) => low += zeros,
            None => {}
        }
    }
    if high > low { high } else { 0 }
}

/// Whether linear values are counts: raw, filtered, or estimated, which leaves many of them whole.
fn are_counts(table: &Table) -> bool {
    let positives = Positives::of(table);
    let whole = positives.0.iter().filter(|x| x.fract() == 0.0).count();
    let fits = match positives.reach_zero() {
        true => 5 * whole > positives.0.len(),
        false => table.looks_like_counts() && positives.percentile(50) < LARGEST_MEDIAN_COUNT,
    };
    fits && 100 * stray_zeros(table) <= table.values.len()
}

/// Whether logarithms keep so far from zero that a zero can only stand for a gap.
fn logs_avoid_zero(table: &Table) -> bool {
    let positives = Positives::of(table);
    !observed(&table.values).any(|x| x < 0.0)
        && positives.percentile(1) > f64::max(3.0, positives.percentile(50) / 3.0)
}

fn blank_zeros(table: &mut Table) {
    if let zeros @ 1.. = table.values.iter().filter(|&&x| x == 0.0).count() {
        log::info!("{} taken as missing", count(zeros, "zero"));
        table.values.par_mapv_inplace(|x| if x == 0.0 { f64::NAN } else { x });
    }
}

fn has_zeros(table: &Table) -> bool {
    table.values.iter().any(|&x| x == 0.0)
}

impl Transform {
    /// What `Auto` comes to. It also blanks zeros that stand for gaps among logarithms.
    pub(super) fn resolve(self, table: &mut Table) -> Self {
        if self != Self::Auto {
            return self;
        }
        if looks_like_ratios(table) {
            log::info!("the values look like ratios: taking log2");
            Self::Ratio
        } else if !looks_linear(table) {
            if observed(&table.values).any(|x| x > LARGEST_LOG) {
                log::warn!(
                    "the values are too large for logarithms, but some are negative, so they are \
                     used as they are; pass --transform none to confirm"
                );
            } else {
                log::info!("the values look like logarithms, and are used as they are");
                if has_zeros(table) && logs_avoid_zero(table) {
                    blank_zeros(table);
                }
            }
            Self::None
        } else if !are_counts(table) {
            log::info!("the values look linear, like intensities or TPM: taking log2");
            Self::Log2
        } else if reference_rows(table).len() < FEWEST_REFERENCE_ROWS {
            log::warn!(
                "the values look like counts, but too few rows are expressed to tell library sizes \
                 from biology: taking log2; pass --transform counts to normalise them anyway"
            );
            Self::Log2
        } else {
            log::info!("the values look like counts: normalising library sizes, then log2(x + 1)");
            Self::Counts
        }
    }

    /// Whether a zero says that nothing was expressed. Among intensities it is a gap, and among
    /// log ratios an ordinary value.
    pub(super) fn keeps_zeros(self, table: &Table) -> bool {
        match self {
            Self::Auto | Self::None => !observed(&table.values).any(|x| x < 0.0),
            Self::Log2 => {
                has_zeros(table) && Positives::of(table).reach_zero() && stray_zeros(table) == 0
            }
            Self::Counts => true,
            Self::Ratio => false,
        }
    }

    pub(super) fn apply(self, table: &mut Table) -> Result<()> {
        if matches!(self, Self::Auto | Self::None) {
            return Ok(());
        }
        if let Some(((row, column), x)) = table.values.indexed_iter().find(|(_, x)| **x < 0.0) {
            let (id, sample) = (&table.ids[row], &table.design.samples[column].name);
            return Err(invalid!(
                "{id} is {x} in {sample}, and a negative value has no logarithm; \
                 if the values are logarithms already, pass --transform none"
            ));
        }
        if self == Self::Counts {
            let sizes = library_sizes(table)?;
            table.values /= &aview1(&sizes);
        }
        if self.keeps_zeros(table) {
            if self == Self::Log2 {
                log::info!("there are zeros among small values: taking log2(x + 1)");
            }
            table.values.par_mapv_inplace(|x| (x + 1.0).log2());
        } else {
            blank_zeros(table);
            table.values.par_mapv_inplace(f64::log2);
        }
        Ok(())
    }
}

/// The rows that library sizes rest on.
fn reference_rows(table: &Table) -> Vec<usize> {
    let counts = &table.values;
    let samples = counts.ncols();
    let seen: Vec<usize> =
        counts.rows().into_iter().map(|row| row.iter().filter(|&&x| x > 0.0).count()).collect();
    // Rows with no zero serve if there are enough; a large or shallow study has too few.
    let everywhere = seen.iter().filter(|&&n| n == samples).count();
    let least = if everywhere >= FEWEST_REFERENCE_ROWS { samples } else { samples / 2 + 1 };
    (0..seen.len()).filter(|&row| seen[row] >= least).collect()
}

/// Each sample's depth: the median of its ratios to the rows' geometric means (Anders and Huber
/// 2010). Unlike a total, this does not follow a few abundant rows that are themselves rhythmic.
fn library_sizes(table: &Table) -> Result<Vec<f64>> {
    let (counts, reference) = (&table.values, reference_rows(table));
    if reference.len() < FEWEST_REFERENCE_ROWS {
        log::warn!(
            "library sizes rest on {}, whose shared changes will be removed too; if the counts \
             are normalised already, pass --transform log2",
            count(reference.len(), "row")
        );
    }
    let mut ratios = counts.select(Axis(0), &reference);
    ratios.par_mapv_inplace(|x| if x > 0.0 { x.ln() } else { f64::NAN });
    for mut row in ratios.rows_mut() {
        row -= mean(row.iter().copied());
    }
    let size = |column: usize| median(ratios.column(column).iter().copied()).exp();
    let sizes: Vec<f64> = (0..counts.ncols()).into_par_iter().map(size).collect();
    for ((size, sample), column) in sizes.iter().zip(&table.design.samples).zip(counts.columns()) {
        ensure!(
            !size.is_nan() || observed(column).next().is_none(),
            "{} has no counts in the rows that most samples express; remove that sample",
            sample.name
        );
    }
    Ok(sizes)
}

#[cfg(test)]
mod tests {
    use ndarray::{Array2, array};

    use super::*;
    use crate::preprocess::tests::table;

    fn transform(table: &mut Table, how: Transform) -> Result<()> {
        how.resolve(table).apply(table)
    }

    #[test]
    fn scales_are_told_apart() {
        for (values, expected) in [
            ([2.0, 3.0, 5400.0], Transform::Counts),
            ([0.0, 3.0, 5400.5], Transform::Counts),
            ([210.0, 900.0, 5400.0], Transform::Counts),
            ([0.0, 0.37, 5400.5], Transform::Log2),
            ([0.0, 30.0, 5400.0], Transform::Log2),
            ([0.0, 81_000.0, 2e9], Transform::Log2),
            ([2.5, 40.1, 900.3], Transform::Log2),
            ([0.4, 1.1, 2.9], Transform::Ratio),
            ([0.0, 7.2, 31.0], Transform::None),
            ([-1.0, 0.0, 900.0], Transform::None),
        ] {
            let mut table =
                table(Array2::from_shape_fn((200, 3), |(row, at)| values[(row + at) % 3]));
            assert_eq!(Transform::Auto.resolve(&mut table), expected, "{values:?}");
        }
        let mut panel = table(array![[2.0, 3.0, 5400.0]]);
        assert_eq!(Transform::Auto.resolve(&mut panel), Transform::Log2);
    }

    #[test]
    fn zeros_far_below_the_rest_are_gaps_whatever_one_cell_holds() {
        for (level, stray, how, gaps) in [
            (2e6, 12.0, Transform::Auto, 200),
            (30.5, 120.0, Transform::Auto, 200),
            (24.5, 1.0, Transform::Auto, 200),
            (24.5, 1.0, Transform::None, 0),
            (1.5, 9.0, Transform::Auto, 0),
        ] {
            let cell = |(row, at)| if row % 4 == at { 0.0 } else { level };
            let mut table = table(Array2::from_shape_fn((200, 4), cell));
            table.values[[0, 1]] = stray;
            transform(&mut table, how).unwrap();
            assert_eq!(table.values.iter().filter(|x| x.is_nan()).count(), gaps, "{level}");
        }
    }

    #[test]
    fn a_zero_is_a_gap_among_intensities_and_a_value_among_small_numbers() {
        let logs = |values: [f64; 2]| {
            let mut table = table(array![values]);
            transform(&mut table, Transform::Log2)
                .map(|_| observed(&table.values).collect::<Vec<_>>())
        };
        assert_eq!(logs([0.0, 1024.0]).unwrap(), [10.0]);
        assert_eq!(logs([0.0, 3.0]).unwrap(), [0.0, 2.0]);
        assert!(logs([-1.0, 3.0]).unwrap_err().to_string().contains("g0 is -1"));
    }

    #[test]
    fn depth_is_removed_whatever_one_abundant_row_does() {
        let mut counts = table(array![[10.0, 40.0], [30.0, 120.0], [0.0, 8.0], [9e6, 50.0]]);
        transform(&mut counts, Transform::Counts).unwrap();
        for (found, expected) in counts.values.iter().zip([21.0_f64, 21.0, 61.0, 61.0, 1.0, 5.0]) {
            assert!((found - expected.log2()).abs() < 1e-12);
        }
        let mut empty_library = table(array![[10.0, 0.0], [30.0, 0.0]]);
        assert!(transform(&mut empty_library, Transform::Counts).is_err());
    }
}
