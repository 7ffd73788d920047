//! What each cluster is like.

use std::path::Path;

use super::Analysis;
use super::output::Clustering;
use crate::Result;
use crate::io::tsv::{self, Lines};
use crate::rhythm::{CIRCADIAN, Curve, Limits, Spread, circular_mean_and_sd};
use crate::stats::summary::mean;

const RHYTHM_COLUMNS: &str = "period period_sd peak_time peak_time_sd peak_time_linear_sd \
                              time_of_day damping damping_sd circadian_mean circadian tight";

/// Writes a line for each cluster of each clustering.
pub(super) fn write(path: &Path, analysis: &Analysis, clusterings: &[Clustering]) -> Result<()> {
    let layers = &analysis.layers;
    let fits = analysis.curves.fits(layers);
    // The finest sampling is the standard of tightness, since it gave the grid.
    let limits = layers.iter().filter_map(|layer| Some(&layer.rhythms.as_ref()?.0.limits));
    let limits = limits.min_by(|a, b| a.step.total_cmp(&b.step));
    let mut header: Vec<String> = ["approach", "cluster", "size"].map(String::from).into();
    header.extend(layers.iter().map(|layer| format!("size_{}", layer.name)));
    header.push("stability".to_owned());
    header.extend(RHYTHM_COLUMNS.split(' ').filter(|_| limits.is_some()).map(String::from));

    tsv::write(path, &header, clusterings.len(), |index, line| {
        let Clustering { approach, partition, stability } = &clusterings[index];
        for (members, number) in partition.members().iter().zip(1_usize..) {
            let members = members.iter().map(|&curve| curve as usize);
            line.text(approach).integer(number).integer(members.len());
            for layer in 0..layers.len() {
                let is_of_layer = |&curve: &usize| analysis.curves.features[curve].0 == layer;
                line.integer(members.clone().filter(is_of_layer).count());
            }
            line.number(mean(members.clone().map(|curve| stability[curve])));
            if let Some(limits) = limits {
                add_rhythms(line, members.map(|curve| &fits[curve]), limits);
            }
            line.end();
        }
    })
}

fn add_rhythms<'a>(
    line: &mut Lines,
    curves: impl Iterator<Item = &'a Curve> + Clone,
    limits: &Limits,
) {
    let Spread { period, peak_time, peak_time_linear_sd, damping } = Spread::of(curves.clone());
    let is_circadian = |sds: f64| {
        let daily = |hour: f64| CIRCADIAN.0 * hour - 1e-9..=CIRCADIAN.1 * hour + 1e-9;
        let ends = [period.0 - sds, period.0 + sds];
        limits.hour.is_some_and(|hour| ends.iter().all(|end| daily(hour).contains(end)))
    };
    let days = curves.filter_map(|curve| Some(limits.time_of_day(curve)? / 24.0));
    let time_of_day =
        if is_circadian(0.0) { 24.0 * circular_mean_and_sd(days).0 } else { f64::NAN };
    line.number(period.0).number(period.1).number(peak_time.0).number(peak_time.1);
    line.number(peak_time_linear_sd).number(time_of_day).number(damping.0).number(damping.1);
    let is_tight = period.1 < limits.step && peak_time.1 < limits.step;
    for flag in [is_circadian(0.0), is_circadian(period.1), is_tight] {
        line.text(&flag.to_string());
    }
}
