//! How the samples' times enter a network.

use std::collections::HashMap;

use super::FEWEST_OBSERVATIONS;
use crate::Result;
use crate::error::ensure;
use crate::table::{Design, TimePoint};
use crate::text::count;

/// Steps that differ by less than this factor count as even.
const EVEN: f64 = 1.1;

/// The transitions of a design: each sample, with the next of its own series.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Lags(Vec<[usize; 2]>);

impl Lags {
    /// A series is a subject, or where there are none, a replicate number. Numbered replicates are
    /// not followed across a time that they lack. Warns if the steps are uneven.
    ///
    /// # Errors
    /// If the times are unknown, or there are too few transitions.
    pub fn of(design: &Design) -> Result<Self> {
        let points = design.time_points()?;
        let (mut pairs, mut latest) = (Vec::new(), HashMap::new());
        let (mut shortest, mut longest) = (f64::INFINITY, 0.0_f64);
        for (at, point) in points.iter().enumerate() {
            let mut repeats = HashMap::new();
            for &column in &point.columns {
                let sample = &design.samples[column];
                let series = sample.subject.as_ref().ok_or(sample.replicate);
                let repeat = *repeats.entry(series).and_modify(|n| *n += 1).or_insert(0);
                if let Some((before, earlier)) = latest.insert((series, repeat), (at, column))
                    && (sample.subject.is_some() || before + 1 == at)
                {
                    let step = point.time - points[before].time;
                    (shortest, longest) = (shortest.min(step), longest.max(step));
                    pairs.push([earlier, column]);
                }
            }
        }
        let unrepeated = pairs.is_empty() && points.len() > 1;
        ensure!(
            !unrepeated,
            "no subject or replicate was sampled at two times, so nothing can be lagged; if each \
             sample is another animal, leave the subjects out of the sample sheet"
        );
        ensure!(
            pairs.len() >= FEWEST_OBSERVATIONS,
            "too few time points for a VAR: {} give {} from one time to the next, and it needs at \
             least {FEWEST_OBSERVATIONS}",
            count(points.len(), "time point"),
            count(pairs.len(), "transition")
        );
        if longest > EVEN * shortest {
            let [shortest, longest] = [shortest, longest].map(|step| step as f32);
            log::warn!(
                "the time steps are uneven, from {shortest} to {longest}, and the VAR takes each \
                 as one lag"
            );
        }
        Ok(Self(pairs))
    }

    /// The earlier and the later column of each transition.
    pub fn pairs(&self) -> &[[usize; 2]] {
        &self.0
    }
}

/// The timed columns, and their weights in the trapezoid rule, which replicates share equally.
pub(super) fn time_weights(points: &[TimePoint]) -> Result<(Vec<usize>, Vec<f64>)> {
    let columns: Vec<usize> = points.iter().flat_map(|point| point.columns.clone()).collect();
    ensure!(
        points.len() >= 2 && columns.len() >= FEWEST_OBSERVATIONS,
        "too few time points for a network: it needs {FEWEST_OBSERVATIONS} samples from at least \
         2 times, and there are {} from {}",
        columns.len(),
        points.len()
    );
    let time = |at: usize| points[at.min(points.len() - 1)].time;
    let weights = |(at, point): (usize, &TimePoint)| {
        let share =
            (time(at + 1) - time(at.saturating_sub(1))) / (time(usize::MAX) - time(0)) / 2.0;
        std::iter::repeat_n(share / point.columns.len() as f64, point.columns.len())
    };
    Ok((columns, points.iter().enumerate().flat_map(weights).collect()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn with_subjects(times: &[f64], subjects: &str) -> Design {
        let mut design = Design::at_times(times);
        for (sample, subject) in design.samples.iter_mut().zip(subjects.chars()) {
            sample.subject = Some(subject.to_string());
        }
        design
    }

    #[test]
    fn no_lag_joins_two_series() {
        let times = [0.0, 0.0, 1.0, 2.0, 2.0, 3.0, 3.0];
        let by_replicate = Lags::of(&Design::at_times(&times)).unwrap();
        assert_eq!(by_replicate.pairs(), [[0, 2], [2, 3], [3, 5], [4, 6]]);
        let by_subject = Lags::of(&with_subjects(&times, "abbbaab")).unwrap();
        assert_eq!(by_subject.pairs(), [[1, 2], [2, 3], [0, 4], [4, 5], [3, 6]]);
        let error = Lags::of(&with_subjects(&times, "abcdefg")).unwrap_err();
        assert!(error.to_string().contains("no subject"));
    }

    #[test]
    fn weights_are_shares_of_the_time_covered() {
        let points = Design::at_times(&[0.0, 2.0, 2.0, 8.0]).time_points().unwrap();
        assert_eq!(time_weights(&points).unwrap().1, [0.125, 0.25, 0.25, 0.375]);
    }
}
