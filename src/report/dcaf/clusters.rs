//! Figures of D-CAF's clusters.

use plotters::style::Color;

use super::View;
use crate::Partition;
use crate::report::charts::{MAX_CLUSTERS, error_bar, left_out, thinned};
use crate::report::figure::{Axis, BLACK, Colour, Figure, Mark, Panel, category};
use crate::rhythm::Curve;
use crate::robustness::Model;

pub(super) const UNWEIGHTED: &str = "figures/unweighted_clusters.svg";
pub(super) const WEIGHTED: &str = "figures/weighted_clusters.svg";
pub(super) const RHYTHMS: &str = "figures/rhythms.svg";
pub(super) const LAYERS: &str = "figures/layers.svg";
const MAX_DOTS: usize = 60;

impl View<'_> {
    pub(super) fn cluster_figures(&self) -> impl Iterator<Item = Figure> {
        let profiles = self.chosen().map(|(model, partition)| self.profiles(model, partition));
        let rhythms = (!self.fits.is_empty()).then(|| self.rhythms());
        profiles.chain(rhythms).chain((self.layers.len() > 1).then(|| self.layer_mix()))
    }

    fn colour(&self, curve: usize) -> Colour {
        category(self.analysis.curves.features[curve].0)
    }

    fn layer_keys(&self) -> impl Iterator<Item = (&str, Colour)> {
        self.layers.iter().enumerate().map(|(at, layer)| (layer.name.as_str(), category(at)))
    }

    fn profiles(&self, model: Model, partition: &Partition) -> Figure {
        let panel = |(members, number): (&[u32], usize)| {
            let title = format!("Cluster {number} (n = {})", members.len());
            self.courses.bundle(title, members, |curve| self.colour(curve))
        };
        let panels = partition.members().iter().zip(1..=MAX_CLUSTERS).map(panel).collect();
        let caption = format!(
            "The {} of up to 50 features from each cluster of {model}, and the mean of all.{}",
            if self.fits.is_empty() { "replicate means" } else { "fitted curves" },
            left_out(partition.clusters())
        );
        let file = if model == Model::Weighted { WEIGHTED } else { UNWEIGHTED };
        let figure =
            Figure::new(file, &format!("The {} clusters", model.approach()), caption, panels);
        figure.in_grid().with_legend(self.layer_keys().chain([("mean", BLACK)]))
    }

    fn rhythms(&self) -> Figure {
        let mut panels = Vec::new();
        for (model, partition) in self.chosen() {
            let (mut periods, mut peaks) = (Vec::new(), Vec::new());
            for (members, x) in
                partition.members().iter().take(MAX_CLUSTERS).zip((0..).map(f64::from))
            {
                let spread = self.spread(members);
                // A peak is a phase, so it is drawn in the cycle nearest its cluster's.
                let peak = |fit: &Curve| {
                    let turns = fit.peak_time / fit.period - spread.peak_time.0 / spread.period.0;
                    spread.peak_time.0 + (turns - turns.round()) * spread.period.0
                };
                for (curve, at) in thinned(members, MAX_DOTS).into_iter().zip((0..).map(f64::from))
                {
                    // Steps of the golden ratio spread the dots evenly.
                    let x = x + 0.6 * ((0.5 + 0.618 * at).fract() - 0.5);
                    let (fit, colour) = (&self.fits[curve as usize], self.colour(curve as usize));
                    periods.push(Mark::Dots(vec![[x, fit.period]], colour.mix(0.5), 1.6));
                    peaks.push(Mark::Dots(vec![[x, peak(fit)]], colour.mix(0.5), 1.6));
                }
                for (marks, (mean, sd)) in
                    [(&mut periods, spread.period), (&mut peaks, spread.peak_time)]
                {
                    marks.extend([
                        error_bar([x, mean], sd, BLACK),
                        Mark::Dots(vec![[x, mean]], BLACK, 2.6),
                    ]);
                }
            }
            for (label, marks) in [("Period", periods), ("Peak time", peaks)] {
                let y = Axis::time(label, self.courses.unit);
                panels.push(Panel::new("", cluster_axis(model, partition), y, marks));
            }
        }
        let caption = format!(
            "Up to {MAX_DOTS} features from each of the largest clusters, with the mean and SD of all. \
             Peak times are phases: each is scaled to its cluster's mean period, and drawn in the \
             cycle nearest its cluster's circular mean."
        );
        let figure = Figure::new(RHYTHMS, "Period and phase by cluster", caption, panels);
        Figure { columns: 2, ..figure }.with_legend(self.layer_keys().chain([("mean ± SD", BLACK)]))
    }

    fn layer_mix(&self) -> Figure {
        let panel = |(model, partition): (Model, &Partition)| {
            let mut marks = Vec::new();
            for (members, x) in
                partition.members().iter().take(MAX_CLUSTERS).zip((0..).map(f64::from))
            {
                let mut below = 0.0;
                for (layer, size) in
                    self.layer_sizes(members.iter().copied()).into_iter().enumerate()
                {
                    let above = below + 100.0 * size as f64 / members.len() as f64;
                    marks.push(Mark::Block([[x - 0.4, below], [x + 0.4, above]], category(layer)));
                    below = above;
                }
            }
            let y = Axis::new("Share of features (%)").between(0.0, 100.0);
            Panel::new("", cluster_axis(model, partition), y, marks)
        };
        let caption = "Which layers the features of the largest clusters come from.".to_owned();
        let figure =
            Figure::new(LAYERS, "Layers by cluster", caption, self.chosen().map(panel).collect());
        Figure { height: 160.0, ..figure }.with_legend(self.layer_keys())
    }
}

fn cluster_axis(model: Model, partition: &Partition) -> Axis {
    let label = if model == Model::Weighted { "Weighted cluster" } else { "Unweighted cluster" };
    Axis::named(
        label,
        (1..=partition.clusters().min(MAX_CLUSTERS)).map(|number| number.to_string()),
    )
}
