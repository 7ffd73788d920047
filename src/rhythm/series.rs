//! From a row of samples to what is fitted: ECHO's steps, then one weighted value per time.

use super::Options;
use crate::stats::summary::{mean, mean_and_sd, observed, standardise};
use crate::table::TimePoint;

/// The least variance of z-scored replicates. Identical ones would take all the weight.
const LEAST_VARIANCE: f64 = 1e-4;

/// When a table's columns were sampled.
pub(super) struct Sampling {
    pub points: Vec<TimePoint>,
    /// The middle of the time course.
    pub centre: f64,
    /// Each point's time, from the centre.
    pub times: Vec<f64>,
    /// Each column's point.
    pub point_of: Vec<usize>,
}

/// What was taken out of a row before fitting.
#[derive(Clone, Copy)]
pub(super) struct Scaling {
    pub mean: f64,
    pub sd: f64,
    /// In z-scores per unit of time.
    pub slope: Option<f64>,
}

/// A row reduced to its time points, which is all that least squares needs of it.
pub(super) struct Series {
    /// They sum to 1; a time with no observation has none.
    pub weights: Vec<f64>,
    /// Each time's weight times its distance from `level`.
    pub weighted: Vec<f64>,
    /// The weighted mean.
    pub level: f64,
    /// Whether the weights are those of any complete, unweighted row.
    pub regular: bool,
}

impl Sampling {
    /// `points` must cover every column.
    pub fn new(points: Vec<TimePoint>) -> Self {
        let centre = points[0].time.midpoint(points[points.len() - 1].time);
        let mut point_of = vec![0; points.iter().map(|point| point.columns.len()).sum()];
        for (index, point) in points.iter().enumerate() {
            point.columns.iter().for_each(|&column| point_of[column] = index);
        }
        let times = points.iter().map(|point| point.time - centre).collect();
        Self { points, centre, times, point_of }
    }

    /// Spreads a value per time point over the columns.
    pub fn per_column(&self, values: &[f64]) -> impl Iterator<Item = f64> {
        self.point_of.iter().map(|&point| values[point])
    }

    /// How many time points have an observation.
    pub fn observed_points(&self, row: &[f64]) -> usize {
        let seen = |point: &&TimePoint| point.columns.iter().any(|&column| !row[column].is_nan());
        self.points.iter().filter(seen).count()
    }

    /// Z-scores, detrends and smooths in place. `None` if nothing is left to fit.
    pub fn condition(&self, row: &mut [f64], options: &Options) -> Option<Scaling> {
        let (mean, sd) = standardise(row)?;
        let slope = options.detrend.then(|| self.detrend(row));
        if options.smooth {
            self.smooth(row);
        }
        let varies = !(options.detrend || options.smooth) || mean_and_sd(row).1 > 1e-9;
        varies.then_some(Scaling { mean, sd, slope })
    }

    /// Removes the least-squares line from a centred row, and returns its slope.
    fn detrend(&self, row: &mut [f64]) -> f64 {
        let pairs = || self.per_column(&self.times).zip(&*row).filter(|(_, y)| !y.is_nan());
        let middle = mean(pairs().map(|(t, _)| t));
        let slope = mean(pairs().map(|(t, y)| (t - middle) * y))
            / mean(pairs().map(|(t, _)| (t - middle).powi(2)));
        for (y, t) in row.iter_mut().zip(self.per_column(&self.times)) {
            *y -= slope * (t - middle);
        }
        slope
    }

    /// Averages each cell, counted twice, with the means of the time points on either side.
    fn smooth(&self, row: &mut [f64]) {
        let at = |point: &TimePoint| mean(point.columns.iter().map(|&column| row[column]));
        let means: Vec<f64> = self.points.iter().map(at).collect();
        for (cell, &point) in row.iter_mut().zip(&self.point_of).filter(|(y, _)| !y.is_nan()) {
            let side = |point: usize| means.get(point).copied().unwrap_or(f64::NAN);
            *cell = mean([side(point.wrapping_sub(1)), *cell, *cell, side(point + 1)]);
        }
    }

    /// Reduces a row. With `by_variance`, a cell weighs the inverse variance of its replicates.
    pub fn series(&self, row: &[f64], by_variance: bool) -> Series {
        let mut weights = vec![0.0; self.points.len()];
        let mut weighted = weights.clone();
        for (&cell, &point) in row.iter().zip(&self.point_of).filter(|(y, _)| !y.is_nan()) {
            weights[point] += 1.0;
            weighted[point] += cell;
        }
        if by_variance {
            for ((point, count), sum) in self.points.iter().zip(&mut weights).zip(&mut weighted) {
                let cells = observed(point.columns.iter().map(|&column| &row[column]));
                let squares: f64 = cells.map(|cell| (cell - *sum / *count).powi(2)).sum();
                let variance = if *count < 2.0 { 1.0 } else { squares / (*count - 1.0) };
                *count /= variance.max(LEAST_VARIANCE);
                *sum /= variance.max(LEAST_VARIANCE);
            }
        }
        let total: f64 = weights.iter().sum();
        let level = weighted.iter().sum::<f64>() / total;
        for (weight, sum) in weights.iter_mut().zip(&mut weighted) {
            *sum = (*sum - *weight * level) / total;
            *weight /= total;
        }
        Series { weights, weighted, level, regular: !by_variance && total == row.len() as f64 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::Design;

    const NA: f64 = f64::NAN;

    fn sampling(times: &[f64]) -> Sampling {
        Sampling::new(Design::at_times(times).time_points().unwrap())
    }

    #[test]
    fn smoothing_skips_missing_neighbours_and_keeps_gaps() {
        let mut row = [1.0, 3.0, 8.0, NA, NA, 5.0];
        sampling(&[0.0, 0.0, 2.0, 2.0, 4.0, 6.0]).smooth(&mut row);
        assert_eq!(observed(&row).collect::<Vec<_>>(), [10.0 / 3.0, 14.0 / 3.0, 6.0, 5.0]);
    }

    #[test]
    fn a_line_with_gaps_is_removed_entirely() {
        let sampling = sampling(&[0.0, 1.0, 2.0, 5.0, 9.0]);
        let options = Options { detrend: true, ..Options::default() };
        assert!(sampling.condition(&mut [1.0, 3.0, 5.0, 11.0, NA], &options).is_none());
    }

    #[test]
    fn tight_replicates_weigh_more() {
        let series = sampling(&[0.0, 0.0, 1.0, 1.0, 2.0]).series(&[0.0, 1.0, 0.0, 2.0, 7.0], true);
        assert_eq!(series.weights, [4.0 / 6.0, 1.0 / 6.0, 1.0 / 6.0]);
        assert_eq!(series.level, 10.0 / 6.0);
    }
}
