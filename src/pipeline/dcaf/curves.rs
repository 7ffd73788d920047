//! From the layers' measurements to one matrix of curves.

use ndarray::{Array2, Axis, aview1};
use serde::{Deserialize, Serialize};

use super::Layer;
use super::options::MIN_CURVES;
use crate::Result;
use crate::distance::{Usable, z_score};
use crate::error::ensure;
use crate::rhythm::{Curve, Fits, Test};
use crate::table::TimePoint;
use crate::text::count;

/// The features that are clustered, as curves on one grid of times.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Curves {
    /// For each curve, the index of its layer and its row there. They ascend.
    pub features: Vec<(usize, usize)>,
    /// The grid, in the layers' unit of time.
    pub times: Vec<f64>,
    /// A row for each curve.
    pub values: Array2<f64>,
}

impl Curves {
    /// The rhythmic rows' fitted curves, or if the layers were not fitted, their means.
    pub(super) fn from_layers(layers: &[Layer]) -> Result<Self> {
        ensure!(!layers.is_empty(), "there is no layer to analyse");
        match layers.iter().map(|layer| layer.rhythms.as_ref()).collect::<Option<Vec<_>>>() {
            Some(rhythms) => Self::fitted(layers, &rhythms),
            None => Self::means(layers),
        }
    }

    /// Each curve's parameters; nothing if the curves are means.
    pub fn fits(&self, layers: &[Layer]) -> Vec<Curve> {
        let fit = |&(layer, row): &(usize, usize)| Some(layers[layer].rhythm(row)?.curve);
        self.features.iter().map(fit).collect::<Option<_>>().unwrap_or_default()
    }

    /// The curves that pass their layer's test, in z-scores of their rows.
    fn fitted(layers: &[Layer], rhythms: &[&(Fits, Test)]) -> Result<Self> {
        let passed: Vec<usize> =
            rhythms.iter().map(|(fits, test)| fits.passing(*test).count()).collect();
        let total: usize = passed.iter().sum();
        ensure!(
            total >= MIN_CURVES,
            "{} passed the rhythm test, and a network needs about {MIN_CURVES}; {}; or skip the \
             test with --fit none",
            count(total, "row"),
            how_to_find_more(rhythms)
        );
        for (index, &passed) in passed.iter().enumerate().filter(|(_, n)| **n < MIN_CURVES) {
            let advice = how_to_find_more(&rhythms[index..=index]);
            log::warn!("{} adds only {}; {advice}", layers[index].name, count(passed, "row"));
        }

        let times = common_grid(layers, rhythms)?;
        let (mut features, mut values) = (Vec::new(), Array2::zeros((0, times.len())));
        for (index, (fits, test)) in rhythms.iter().enumerate() {
            for (row, rhythm) in fits.passing(*test) {
                let curve: Vec<f64> = rhythm.curve.at(&times).collect();
                if crate::engine::has_variance(&curve) {
                    features.push((index, row));
                    values.push_row(aview1(&curve)).expect("the curve has a value at each time");
                }
            }
        }
        Ok(Self { features, times, values })
    }

    /// Z-scored replicate means, at the times that all layers have.
    fn means(layers: &[Layer]) -> Result<Self> {
        let points = layers.iter().map(|layer| layer.table.design.time_points());
        let points: Vec<Vec<TimePoint>> = points.collect::<Result<_>>()?;
        let same = |a: f64, b: f64| (a - b).abs() <= 1e-9 * a.abs();
        let is_shared = |time| points.iter().all(|layer| layer.iter().any(|p| same(p.time, time)));
        let times: Vec<f64> =
            points[0].iter().map(|point| point.time).filter(|&t| is_shared(t)).collect();
        ensure!(
            layers.len() == 1 || times.len() >= 3,
            "the layers share {} times, and correlating their means needs at least 3",
            times.len()
        );

        let (mut features, mut values) = (Vec::new(), Array2::zeros((0, times.len())));
        for (index, (layer, points)) in layers.iter().zip(&points).enumerate() {
            let Layer { name, set_aside, .. } = layer;
            let kept: Vec<_> =
                (0..set_aside.len()).filter(|&row| set_aside[row].is_none()).collect();
            let table = layer.table.select_rows(&kept);
            let shared: Vec<_> =
                points.iter().filter(|point| is_shared(point.time)).cloned().collect();
            if shared.len() < points.len() {
                let (used, all) = (shared.len(), points.len());
                log::warn!("{name}: using the {used} of its {all} times that all layers have");
            }
            let usable = Usable::screen(table.replicate_means(&shared), &table.ids, name)?;
            features.extend(usable.rows.iter().map(|&row| (index, kept[row])));
            values.append(Axis(0), usable.values.view()).expect("the layers have the same times");
        }
        z_score(&mut values);
        Ok(Self { features, times, values })
    }
}

fn how_to_find_more(rhythms: &[&(Fits, Test)]) -> String {
    const LENIENT: f64 = 0.2;
    let at_lenient = |(fits, test): &&(Fits, Test)| {
        fits.passing(Test::new(matches!(test, Test::Echo(_)), Some(LENIENT))).count()
    };
    let is_wide = rhythms.iter().any(|(fits, _)| fits.limits.free && fits.limits.hour.is_some());
    format!(
        "to find more, {}remove noise with --batch, or raise --max-q ({} pass at {LENIENT})",
        if is_wide { "narrow the search with --periods 20,28, " } else { "" },
        rhythms.iter().map(at_lenient).sum::<usize>()
    )
}

/// Within the stretch that every layer covers, the times of the layer that has the most there.
/// Outside it some curves would be extrapolated, and a damped curve blows up.
fn common_grid(layers: &[Layer], rhythms: &[&(Fits, Test)]) -> Result<Vec<f64>> {
    let ends = || rhythms.iter().map(|(fits, _)| (fits.times[0], fits.times[fits.times.len() - 1]));
    let (start, end) = ends().fold((f64::MIN, f64::MAX), |a, b| (a.0.max(b.0), a.1.min(b.1)));
    let within = |(fits, _): &&(Fits, Test)| {
        fits.times.iter().copied().filter(|time| (start..=end).contains(time)).collect::<Vec<_>>()
    };
    let times = rhythms.iter().map(within).max_by_key(Vec::len).unwrap_or_default();
    let cover = |(layer, (from, to)): (&Layer, _)| format!("{} from {from} to {to}", layer.name);
    let covers = layers.iter().zip(ends()).map(cover).collect::<Vec<_>>().join(", ");
    let advice = "if they were sampled on different days, renumber their times to match";
    ensure!(times.len() >= 4, "the layers overlap too little to compare ({covers}); {advice}");
    let shortest = ends().map(|(from, to)| to - from).fold(f64::MAX, f64::min);
    if end - start < shortest / 2.0 {
        log::warn!("the layers overlap only from {start} to {end} ({covers}); {advice}");
    } else if layers.len() > 1 {
        let (first, last) = (times[0], times[times.len() - 1]);
        log::info!("comparing curves at {} times from {first} to {last}", times.len());
    }
    Ok(times)
}
