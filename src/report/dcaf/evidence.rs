//! Figures of how D-CAF's models bear noise, and of the evidence for their settings.

use plotters::style::Color;

use super::View;
use crate::pipeline::dcaf::{ClusterCounts, Diagnostics};
use crate::report::charts::{choice, error_bar, joined, power, thinned};
use crate::report::figure::{
    Axis, BLACK, BLUE, Figure, GREY, Mark, Panel, Place, Scale, WHITE, category,
};
use crate::robustness::Network;
use crate::stats::summary::mean;

pub(super) const MODELS: &str = "figures/models.svg";
pub(super) const NOISE: &str = "figures/noise.svg";
pub(super) const NEIGHBOURS: &str = "figures/neighbors.svg";
pub(super) const COUNTS: &str = "figures/cluster_count.svg";
const MAX_MODELS: usize = 40;
const MAX_SIGMAS: usize = 21;
const SIGMA: &str = "SD of the added noise (z-score units)";

impl View<'_> {
    pub(super) fn evidence(&self) -> impl Iterator<Item = Figure> {
        let mut sigmas = [&[0.0], &self.analysis.plan.sigmas[..]].concat();
        sigmas.sort_by(f64::total_cmp);
        let sigmas = thinned(&sigmas, MAX_SIGMAS);
        let robustness = |model: usize| self.analysis.summaries[model].robustness();
        let mut models: Vec<usize> = (0..self.models.len()).collect();
        models.sort_by(|&a, &b| robustness(b).total_cmp(&robustness(a)));
        let kept = |&(rank, model): &(usize, usize)| {
            rank < MAX_MODELS || self.analysis.chosen.contains(&model)
        };
        let models: Vec<_> =
            models.into_iter().enumerate().filter(kept).map(|(_, model)| model).collect();

        let figures =
            [self.heat_map(&models, &sigmas), self.noise(&models, &sigmas), self.neighbours()];
        let counts = self.analysis.counts.as_ref().map(|counts| self.counts(counts));
        figures.into_iter().chain(self.analysis.powers.as_ref().map(power)).chain(counts)
    }

    fn ami(&self, model: usize, sigma: f64) -> (f64, f64) {
        self.analysis.summaries[model].ami(sigma)
    }

    fn heat_map(&self, models: &[usize], sigmas: &[f64]) -> Figure {
        let (scale, mut marks) = (Scale::sequential("Mean AMI", [0.0, 1.0]), Vec::new());
        for (&model, y) in models.iter().zip((0..).map(f64::from)) {
            for (&sigma, x) in sigmas.iter().zip((0..).map(f64::from)) {
                let ami = self.ami(model, sigma).0;
                marks
                    .push(Mark::Block([[x - 0.5, y - 0.5], [x + 0.5, y + 0.5]], scale.colour(ami)));
                let ink = if ami > 0.5 { WHITE } else { BLACK };
                marks.push(Mark::Text([x, y], format!("{ami:.2}"), ink, Place::Centre));
            }
        }
        let name = |model: &usize| {
            let star = if self.analysis.chosen.contains(model) { "* " } else { "" };
            let clusters = self.analysis.base.fits[*model].partition.clusters();
            format!("{star}{} ({clusters})", self.models[*model])
        };
        let x = Axis::named(SIGMA, sigmas.iter().map(f64::to_string));
        let y = Axis::named("", models.iter().map(name)).downward();
        let caption = "Each model's agreement with its own clusters after noise is added, the most \
                       robust first. Its number of clusters is in brackets, and * marks those \
                       reported. A model that leaves many features alone, or most together, can be \
                       robust and say little.";
        let panels = vec![Panel::new("", x, y, marks)];
        let figure = Figure::new(MODELS, "Models by noise", caption.to_owned(), panels);
        Figure { height: 17.0 * models.len().max(2) as f64, scale: Some(scale), ..figure }
    }

    fn noise(&self, models: &[usize], sigmas: &[f64]) -> Figure {
        let chosen = &self.analysis.chosen;
        let curve = |model| sigmas.iter().map(|&sigma| [sigma, self.ami(model, sigma).0]).collect();
        let others = models.iter().filter(|model| !chosen.contains(model));
        let mut amis: Vec<_> =
            others.map(|&model| Mark::Line(curve(model), GREY.mix(0.4), 0.8)).collect();
        let mut legend = Vec::from_iter(amis.first().map(|_| ("other models".to_owned(), GREY)));
        let mut counts = Vec::new();
        for (at, &model) in chosen.iter().enumerate() {
            let (colour, baseline) = (category(at), self.ami(model, 0.0).0);
            amis.push(Mark::Dashes(
                sigmas.iter().map(|&sigma| [sigma, baseline]).collect(),
                colour,
            ));
            amis.extend(joined(curve(model), colour));
            let mut clusters = Vec::new();
            for &sigma in sigmas {
                let (ami, sd) = self.ami(model, sigma);
                amis.push(error_bar([sigma, ami], sd, colour));
                let scores =
                    self.analysis.summaries[model].scores.iter().filter(|s| s.trial.sigma == sigma);
                clusters.push([sigma, mean(scores.map(|score| score.clusters as f64))]);
            }
            counts.extend(joined(clusters, colour));
            legend.insert(at, (self.models[model].to_string(), colour));
        }
        let panels = vec![
            Panel::new("", Axis::new(SIGMA), Axis::new("AMI").between(0.0, 1.03), amis),
            Panel::new("", Axis::new(SIGMA), Axis::new("Mean number of clusters"), counts),
        ];
        let caption = "Mean and SD over the repeats. A dashed line is the baseline with no noise, \
                       where only the optimiser's seed differs; the fall below it is due to the noise.";
        Figure::new(NOISE, "Agreement under noise", caption.to_owned(), panels).with_legend(legend)
    }

    fn neighbours(&self) -> Figure {
        let Diagnostics { neighbourhoods, sharing } = &self.analysis.diagnostics;
        let (mut ks, mut thresholds) = (Vec::new(), Vec::new());
        for &network in &self.analysis.plan.networks {
            match network {
                Network::Nearest(k) => ks.push(k as f64),
                Network::Above(threshold) => thresholds.push(threshold),
            }
        }
        let x = Axis::whole("Neighbours (k)");
        let correlation =
            |at: usize| neighbourhoods.iter().map(|n| [n.k as f64, n.correlation[at]]).collect();
        let mut alike =
            choice(x.clone(), Axis::new("Correlation with neighbours"), correlation(2), &ks);
        alike
            .marks
            .extend([1, 3].map(|quartile| Mark::Line(correlation(quartile), BLUE.mix(0.4), 1.0)));
        let mut panels = vec![alike];
        for (at, label) in ["SD of period", "SD of peak time"].into_iter().enumerate() {
            let sds = neighbourhoods.iter().map(|n| [n.k as f64, n.spread[at]]).collect();
            let y = Axis::time(label, self.courses.unit);
            panels.extend((!self.fits.is_empty()).then(|| choice(x.clone(), y, sds, &ks)));
        }
        // Far below the thresholds, pairs share nothing.
        let least =
            thresholds.iter().fold(0.7, |least, threshold| f64::min(least, threshold - 0.05));
        let first = sharing
            .partition_point(|bin| bin.correlation < least)
            .min(sharing.len().saturating_sub(30));
        let shared =
            sharing[first..].iter().map(|bin| [bin.correlation, 100.0 * bin.shared]).collect();
        let (x, y) = (Axis::new("Correlation of a pair"), Axis::new("Neighbours in common (%)"));
        panels.push(choice(x, y, shared, &thresholds));
        let caption = "Larger neighbourhoods are less alike; the first panel has the median and \
                       quartiles over features. In the last, a good threshold is one above which \
                       pairs share most of their neighbours. Dashed lines mark the values tried.";
        let figure =
            Figure::new(NEIGHBOURS, "Choosing k and the threshold", caption.to_owned(), panels);
        Figure { columns: 2, height: 180.0, ..figure }
    }

    fn counts(&self, ClusterCounts { spreads, chosen }: &ClusterCounts) -> Figure {
        let panel = |(at, label): (usize, &str)| {
            let sds = spreads.iter().map(|(count, sds)| [*count as f64, sds[at]]).collect();
            let y = Axis::time(label, self.courses.unit);
            choice(Axis::whole("Weighted clusters"), y, sds, &[*chosen as f64])
        };
        let panels = [(0, "SD of period"), (1, "SD of peak time")].map(panel).into();
        let caption =
            format!("The spread of rhythms within clusters levels off at {chosen} clusters.");
        Figure::new(COUNTS, "Choosing the number of clusters", caption, panels)
    }
}
