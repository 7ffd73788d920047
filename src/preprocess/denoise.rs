//! Replacing noisy, gappy time courses by smooth ones.

use clap::ValueEnum;
use ndarray::{Array2, ArrayView1, Axis, Zip, aview1};
use rayon::prelude::*;
use serde::Serialize;

use super::low_rank::LowRank;
use super::spline::{Df, Spline};
use super::{Prepared, ROW_MAJOR, SetAside, kept_rows, row_of, rows, rows_mut};
use crate::Result;
use crate::error::ensure;
use crate::memory::Need;
use crate::stats::summary::{correlation, mean, median, observed, standardise};
use crate::table::{Table, TimePoint};
use crate::text::count;

/// Two points have no shape but up or down.
const FEWEST_TIMES: usize = 3;

/// What to replace a time course by.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Denoise {
    /// A cubic smoothing spline through each row
    #[default]
    Spline,
    /// The table's top principal components; with gaps, the same as svd
    Pca,
    /// The top components, with gaps refilled from them until they settle (SVDimpute)
    Svd,
    /// The top components, found one at a time from the observed cells
    Nipals,
    /// Keep the measured values
    None,
}

/// A way to denoise, and its settings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Denoising {
    /// With `None`, gaps are still filled from a spline.
    pub method: Denoise,
    /// The spline's degrees of freedom.
    pub df: Df,
    /// The number of components. By default, those that stand out from noise, and at least two.
    pub rank: Option<usize>,
}

impl Denoising {
    /// The memory that denoising this table takes, with its courses and a copy of the result.
    ///
    /// # Errors
    /// If the samples have no times.
    pub fn need(&self, table: &Table) -> Result<Need> {
        let (rows, times) = (table.ids.len(), table.design.time_points()?.len() as f64);
        let (copies, squares) = match self.method {
            Denoise::Spline | Denoise::None => (3.0, 0.0),
            Denoise::Pca | Denoise::Svd => (3.0, 5.0),
            Denoise::Nipals => (5.0, 5.0),
        };
        // A row has its scale, its quality and perhaps its own pattern of gaps.
        let row = (8.0 * copies + 1.0) * times + 160.0;
        let bytes = rows as f64 * row + 8.0 * squares * times * times;
        Ok(Need::new(format!("denoising {}", count(rows, "row")), bytes))
    }
}

/// Z-scored replicate means, with their gaps.
#[derive(Clone, Debug)]
pub struct Courses {
    /// The table's time points.
    pub points: Vec<TimePoint>,
    /// Which of the table's rows these are, ascending.
    pub rows: Vec<usize>,
    /// Those rows by time points.
    pub values: Array2<f64>,
    /// Each row's mean and standard deviation before z-scoring.
    scales: Vec<(f64, f64)>,
}

impl Courses {
    /// Takes the rows that were kept, and sets aside those that are constant or seen at fewer than
    /// three times.
    ///
    /// # Errors
    /// If the samples have no times, or no row is left.
    pub fn of(prepared: &mut Prepared) -> Result<Self> {
        let points = prepared.table.design.time_points()?;
        let n = points.len();
        ensure!(n >= FEWEST_TIMES, "a time course needs at least 3 time points, not {n}");
        let mut values = prepared.table.replicate_means(&points);
        let scale = |row: &mut [f64]| match observed(&*row).count() {
            ..FEWEST_TIMES => Err(SetAside::TooFewPoints),
            _ => standardise(row).ok_or(SetAside::Constant),
        };
        let scales: Vec<_> = rows_mut(&mut values).map(scale).collect();
        prepared.set_aside_more(|row| scales[row].err())?;
        let rows = kept_rows(&prepared.set_aside);
        let scales = rows.iter().flat_map(|&row| scales[row]).collect();
        Ok(Self { points, values: values.select(Axis(0), &rows), rows, scales })
    }

    /// The time of each column.
    pub fn times(&self) -> Vec<f64> {
        self.points.iter().map(|point| point.time).collect()
    }

    /// One of the rows of `values`.
    pub fn row(&self, index: usize) -> &[f64] {
        row_of(&self.values, index)
    }

    /// The course of a row of the table, unless it is constant.
    pub(crate) fn course_of(&self, samples: &[f64]) -> Option<Vec<f64>> {
        let mean_at = |point: &TimePoint| mean(point.columns.iter().map(|&column| samples[column]));
        let mut course: Vec<f64> = self.points.iter().map(mean_at).collect();
        standardise(&mut course).and(Some(course))
    }

    /// A curve's value at each of the table's samples, all of which have times.
    pub(crate) fn at_samples(&self, curve: ArrayView1<f64>) -> Vec<f64> {
        let mut values = vec![0.0; self.points.iter().map(|point| point.columns.len()).sum()];
        for (point, &value) in self.points.iter().zip(curve) {
            point.columns.iter().for_each(|&column| values[column] = value);
        }
        values
    }

    /// The columns before a row's first observation and after its last.
    pub fn extrapolated(&self, index: usize) -> impl Iterator<Item = usize> {
        let (row, is_gap) = (self.row(index), |value: &&f64| value.is_nan());
        let last = row.len() - row.iter().rev().take_while(is_gap).count();
        (0..row.iter().take_while(is_gap).count()).chain(last..row.len())
    }
}

/// How closely a denoised row follows the z-scored measurements.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Quality {
    /// Pearson's, over the observed cells.
    pub correlation: f64,
    /// Over the observed cells.
    pub mean_squared_difference: f64,
    /// The degrees of freedom of its spline, or NaN.
    pub df: f64,
}

/// Denoised time courses, and the means to treat other rows alike.
#[derive(Clone, Debug)]
pub struct Denoised {
    /// A row for each course, in its z-scores, with no gaps.
    pub values: Array2<f64>,
    /// For each course.
    pub quality: Vec<Quality>,
    /// The settings, with the df or rank that was chosen.
    pub settings: Denoising,
    model: Option<Model>,
}

#[derive(Clone, Debug)]
enum Model {
    Spline(Spline),
    LowRank(LowRank),
}

impl Denoised {
    /// Denoises every course.
    ///
    /// # Errors
    /// If there are too few times for a spline, or for the rank.
    pub fn new(courses: &Courses, mut settings: Denoising) -> Result<Self> {
        let measured = &courses.values;
        let model = match settings.method {
            Denoise::None if !measured.iter().any(|value| value.is_nan()) => None,
            Denoise::Spline | Denoise::None => {
                let spline = Spline::choose(measured, &courses.times(), settings.df)?;
                settings.df = spline.df.map_or(Df::Cv, Df::Fixed);
                Some(Model::Spline(spline))
            }
            method @ (Denoise::Pca | Denoise::Svd | Denoise::Nipals) => {
                let fit = if method == Denoise::Nipals { LowRank::nipals } else { LowRank::svd };
                let low_rank = fit(measured, settings.rank)?;
                settings.rank = Some(low_rank.loadings.len());
                Some(Model::LowRank(low_rank))
            }
        };
        let empty = Self { values: Array2::default((0, 0)), quality: Vec::new(), settings, model };
        let denoise = |(row, fit): (&[f64], &mut [f64])| {
            let df = empty.apply(row, fit);
            let squares = row.iter().zip(&*fit).map(|(value, fit)| (value - fit).powi(2));
            let (correlation, mean_squared_difference) = (correlation(row, fit), mean(squares));
            Quality { correlation, mean_squared_difference, df }
        };
        let mut values = measured.clone();
        let quality = rows(measured).zip(rows_mut(&mut values)).map(denoise).collect();
        let denoised = Self { values, quality, ..empty };
        denoised.announce();
        Ok(denoised)
    }

    /// The median of each measure over the rows.
    fn median_quality(&self) -> Quality {
        let of = |measure: fn(&Quality) -> f64| median(self.quality.iter().map(measure));
        Quality {
            correlation: of(|quality| quality.correlation),
            mean_squared_difference: of(|quality| quality.mean_squared_difference),
            df: of(|quality| quality.df),
        }
    }

    /// The denoised rows, z-scored again. Those that have become flat are first taken out of this
    /// and the courses, and set aside.
    ///
    /// # Errors
    /// If no row is left.
    pub fn shapes(
        &mut self,
        courses: &mut Courses,
        prepared: &mut Prepared,
    ) -> Result<Array2<f64>> {
        let mut shapes = self.values.clone();
        let varies: Vec<bool> = rows_mut(&mut shapes).map(rescale).collect();
        let (left, flat): (Vec<_>, Vec<_>) = (0..varies.len()).partition(|&index| varies[index]);
        if !flat.is_empty() {
            let is_flat = |row| courses.rows.binary_search(&row).is_ok_and(|index| !varies[index]);
            prepared.set_aside_more(|row| is_flat(row).then_some(SetAside::Flat))?;
            for values in [&mut shapes, &mut self.values, &mut courses.values] {
                *values = values.select(Axis(0), &left);
            }
            self.quality = left.iter().map(|&index| self.quality[index]).collect();
            (courses.rows, courses.scales) =
                left.iter().map(|&index| (courses.rows[index], courses.scales[index])).unzip();
        }
        Ok(shapes)
    }

    /// Fills the gaps of the table that the courses came from, and returns the denoised courses on
    /// that table's scale.
    pub fn fill(&self, courses: &Courses, prepared: &mut Prepared) -> Table {
        let mut values = self.values.clone();
        let table = &mut prepared.table;
        let measured = table.values.clone();
        for ((index, time), value) in values.indexed_iter_mut() {
            *value = courses.scales[index].0 + courses.scales[index].1 * *value;
            for &column in &courses.points[time].columns {
                let cell = [courses.rows[index], column];
                if measured[cell].is_nan() {
                    table.values[cell] = *value;
                    prepared.measured.get_or_insert_with(|| measured.clone());
                }
            }
        }
        Table {
            design: table.design.one_per_time(&courses.points),
            values,
            ..table.select_rows(&courses.rows)
        }
    }

    /// Denoises a z-scored row whose gaps lie as in one of the courses. Returns its df, or NaN.
    pub(crate) fn apply(&self, row: &[f64], fit: &mut [f64]) -> f64 {
        let mut df = f64::NAN;
        match &self.model {
            Some(Model::Spline(spline)) => df = spline.apply(row, fit),
            Some(Model::LowRank(low_rank)) => low_rank.apply(row, fit),
            None => {}
        }
        if self.settings.method == Denoise::None {
            fit.iter_mut().zip(row).filter(|(_, y)| !y.is_nan()).for_each(|(fit, &y)| *fit = y);
        }
        df
    }

    /// Updates all `shapes` for a change to a few courses, if rows are denoised by components.
    /// Those follow the noise of the rows they were learnt from, which new rows must share in.
    pub(crate) fn relearn(
        &self,
        courses: &Courses,
        changed: &[(usize, Vec<f64>)],
        shapes: &mut Array2<f64>,
    ) -> Result<()> {
        let Some(Model::LowRank(low_rank)) = &self.model else { return Ok(()) };
        let fill = |fit: &mut f64, &value: &f64| *fit = if value.is_nan() { *fit } else { value };
        let mut filled = self.values.clone();
        Zip::from(&mut filled).and(&courses.values).for_each(fill);
        for (index, course) in changed {
            let row = filled.row_mut(*index).into_slice().expect(ROW_MAJOR);
            low_rank.apply(course, row);
            Zip::from(row).and(aview1(course)).for_each(fill);
        }
        low_rank.fit_afresh(&filled, shapes)?;
        rows_mut(shapes).for_each(|row| _ = rescale(row));
        Ok(())
    }

    fn announce(&self) {
        let Quality { correlation, mean_squared_difference, df } = self.median_quality();
        let how = match &self.model {
            None => return,
            Some(Model::Spline(_)) => format!("splines of {df:.2} degrees of freedom"),
            Some(Model::LowRank(low_rank)) => count(low_rank.loadings.len(), "component"),
        };
        if self.settings.method == Denoise::None {
            return log::info!("filled the gaps from {how}");
        }
        log::info!(
            "denoised with {how}; the median row has a correlation of {correlation:.2} and a mean \
             squared difference of {mean_squared_difference:.2} with its measurements"
        );
        if df < 2.5 {
            log::warn!(
                "at {df:.2} degrees of freedom the curves are nearly straight, so little more than \
                 rising and falling can be told apart; --df 3 or more keeps bends"
            );
        }
    }
}

/// Z-scores a denoised row, and says whether any shape was left in it to scale up.
pub(crate) fn rescale(row: &mut [f64]) -> bool {
    standardise(row).is_some_and(|(_, sd)| sd > 1e-6)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use super::*;
    use crate::preprocess::{Options, Transform, run};
    use crate::table::Design;

    #[test]
    fn gaps_are_filled_on_the_scale_of_the_table() {
        let na = f64::NAN;
        let values = array![
            [10.0, 10.0, 12.0, na, 18.0, na],
            [5.0, 5.0, 5.0, 5.0, 5.0, 5.0],
            [1.0, 2.0, na, na, 3.0, na]
        ];
        let design = Design::at_times(&[0.0, 0.0, 1.0, 2.0, 4.0, 7.0]);
        let table = Table::new(["line", "flat", "short"].map(String::from).into(), design, values);
        let options =
            Options { transform: Transform::None, max_missing: 1.0, ..Options::default() };
        let mut prepared = run(table, &options, &()).unwrap();
        let courses = Courses::of(&mut prepared).unwrap();
        let reasons = [None, Some(SetAside::Constant), Some(SetAside::TooFewPoints)];
        assert_eq!(prepared.set_aside, reasons);
        assert_eq!(courses.extrapolated(0).collect::<Vec<_>>(), [4]);

        let denoised = Denoised::new(&courses, Denoising::default()).unwrap();
        let curves = denoised.fill(&courses, &mut prepared).values;
        assert!((curves - array![[10.0, 12.0, 14.0, 18.0, 24.0]]).abs().sum() < 1e-6);
        assert!((prepared.row(0)[5] - 24.0).abs() < 1e-6 && prepared.measured(0)[5].is_nan());
    }
}
