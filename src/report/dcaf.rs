//! D-CAF's page.

mod clusters;
mod evidence;

use std::path::Path;

use super::charts::{Courses, POWER};
use super::figure::Axis;
use super::prose::{self, BENJAMINI, duration, list, number, percent};
use super::search::{Measured, Search, Series};
use super::{NETWORK, Page, network};
use crate::engine::{Comparison, Engine, Selection};
use crate::io::enrichment::study_of;
use crate::io::frame::Frame;
use crate::io::graphml::GraphMl;
use crate::pipeline::dcaf::{Analysis, Fitting, Layer};
use crate::rhythm::{Curve, Spread};
use crate::robustness::{Model, Network};
use crate::stats::summary::observed;
use crate::table::TimeUnit;
use crate::text::count;
use crate::{Partition, Result};

/// The files that only this page can make.
pub const FILES: [&str; 10] = [
    NETWORK,
    clusters::UNWEIGHTED,
    clusters::WEIGHTED,
    clusters::RHYTHMS,
    clusters::LAYERS,
    evidence::MODELS,
    evidence::NOISE,
    evidence::NEIGHBOURS,
    POWER,
    evidence::COUNTS,
];
/// A feature is called stable if it stays with its cluster in this share of the noisy trials.
const STABLE: f64 = 0.8;

const CHUAH: &str =
    "Chuah et al. (2025). BMC Bioinformatics 26:72. doi:10.1186/s12859-025-06089-1.";
const ECHO: &str = "De los Santos H et al. (2020). Bioinformatics 36:773. \
                    doi:10.1093/bioinformatics/btz617.";
const TRAAG: &str = "Traag VA, Waltman L, van Eck NJ (2019). From Louvain to Leiden: guaranteeing \
                     well-connected communities. Sci Rep 9:5233.";

/// An analysis, with what the figures share.
struct View<'a> {
    analysis: &'a Analysis,
    layers: &'a [Layer],
    courses: Courses<'a>,
    /// Each curve's parameters, or nothing.
    fits: Vec<Curve>,
    models: Vec<Model>,
}

/// The page of an analysis that has written its tables into `folder`.
///
/// # Errors
/// If those cannot be read.
pub fn page(analysis: &Analysis, fitting: &Fitting, folder: &Path) -> Result<Page> {
    let Analysis { layers, curves, .. } = analysis;
    // Fitting takes times that state no unit as hours, if they could show a daily rhythm.
    let assumed = layers[0].rhythms.as_ref().and_then(|(fits, _)| fits.limits.hour);
    let unit = layers[0].table.design.unit.or(assumed.map(|_| TimeUnit::Hour));
    let courses = Courses { times: &curves.times, unit, values: &curves.values };
    let (fits, models) = (curves.fits(layers), analysis.plan.models());
    let view = View { analysis, layers, courses, fits, models };
    let mut page = Page { title: "Co-expression clusters (D-CAF)", ..Page::default() };
    page.findings = view.findings();
    page.figures = view.cluster_figures().chain(view.evidence()).collect();
    view.add_methods(&mut page, fitting);
    let caption = "Cluster 0 means not clustered. Stability is the share of the noisy trials in \
                   which a feature stayed with its cluster.";
    page.add_table(folder, "clusters.tsv", "Features", caption)?;
    page.add_table(folder, "cluster_summary.tsv", "Clusters", "Size, stability and rhythm.")?;
    let caption =
        "Every way of clustering that was tried, and its agreement with itself under noise.";
    page.add_table(folder, "models.tsv", "Models", caption)?;

    let starts: Vec<usize> = (0..layers.len())
        .map(|layer| layers[..layer].iter().map(|earlier| earlier.table.ids.len()).sum())
        .collect();
    let shaped: Vec<_> = curves.features.iter().map(|&(layer, row)| starts[layer] + row).collect();
    let clusterings: Vec<_> = view.chosen().map(|(model, _)| model.approach().to_owned()).collect();
    let features = &page.tables[0].frame;
    page.study = study_of(features, &clusterings, false)?;
    page.network = Some(view.network(features.select(&shaped))?);
    let measured = layers.iter().map(|layer| Measured::new(&layer.name, &layer.table));
    page.search = Some(Search {
        layers: measured.collect::<Result<_>>()?,
        shape_name: if view.fits.is_empty() { "" } else { "Fitted curve" },
        shapes: Some(Series::new(&curves.times, &curves.values)),
        example: shaped[view.best_fitted()],
        shaped,
        time_label: Axis::time("Time", unit).label,
        table: "clusters",
        clusterings,
    });
    Ok(page)
}

impl View<'_> {
    fn chosen(&self) -> impl Iterator<Item = (Model, &Partition)> {
        self.analysis
            .chosen
            .iter()
            .map(|&at| (self.models[at], &self.analysis.base.fits[at].partition))
    }

    fn best_fitted(&self) -> usize {
        let fit = |curve: usize| {
            let (layer, row) = self.analysis.curves.features[curve];
            self.layers[layer].rhythm(row).map_or(0.0, |rhythm| rhythm.r_squared)
        };
        (0..self.fits.len()).max_by(|&a, &b| fit(a).total_cmp(&fit(b))).unwrap_or(0)
    }

    fn spread(&self, members: &[u32]) -> Spread {
        Spread::of(members.iter().map(|&curve| &self.fits[curve as usize]))
    }

    /// How many of these curves each layer has.
    fn layer_sizes(&self, curves: impl IntoIterator<Item = u32>) -> Vec<usize> {
        let mut sizes = vec![0; self.layers.len()];
        curves.into_iter().for_each(|at| sizes[self.analysis.curves.features[at as usize].0] += 1);
        sizes
    }

    fn findings(&self) -> Vec<String> {
        let Self { analysis, layers, .. } = self;
        let curves = analysis.curves.features.len();
        let share = |(layer, size): (&Layer, usize)| {
            format!("{size} of the {} in {}", count(layer.table.ids.len(), "feature"), layer.name)
        };
        let shares = list(layers.iter().zip(self.layer_sizes(0..curves as u32)).map(share));
        let mut findings = vec![match self.fits.is_empty() {
            true => format!("{shares} were clustered by shape, with no test of rhythm."),
            false => format!("{shares} passed the test of rhythm, and were clustered by shape."),
        }];
        for (&at, (model, partition)) in analysis.chosen.iter().zip(self.chosen()) {
            let summary = &analysis.summaries[at];
            let stable = observed(&summary.stability(partition)).filter(|&s| s >= STABLE).count();
            let mut finding = format!(
                "The {} model ({model}) makes {}. Their agreement with themselves (AMI; 1 is \
                 perfect, 0 is chance) is {:.2} without noise and {:.2} at the most noise tried. {} \
                 of the features stay with their cluster in at least {} of the noisy trials.",
                model.approach(),
                count(partition.clusters(), "cluster"),
                summary.ami(0.0).0,
                summary.ami(analysis.plan.noisiest()).0,
                percent(stable as f64 / curves as f64),
                percent(STABLE)
            );
            let members = partition.members();
            if layers.len() > 1 {
                let is_mixed = |members: &&[u32]| {
                    self.layer_sizes(members.iter().copied()).iter().filter(|&&n| n > 0).count() > 1
                };
                let mixed = members.iter().filter(is_mixed).count();
                finding += &format!(" More than one layer is in {}.", count(mixed, "cluster"));
            }
            if let Some(largest) = members.iter().next().filter(|_| !self.fits.is_empty()) {
                let Spread { period, peak_time, .. } = self.spread(largest);
                let [period, peak] =
                    [period.0, peak_time.0].map(|t| duration(t, self.courses.unit));
                finding += &format!(
                    " The largest has {}, with a mean period of {period} and a peak at {peak}.",
                    count(largest.len(), "feature")
                );
            }
            findings.push(finding);
        }
        findings
    }

    fn add_methods(&self, page: &mut Page, fitting: &Fitting) {
        let Analysis { plan, powers, curves, .. } = self.analysis;
        for Layer { name, transform, .. } in self.layers {
            page.methods.push(format!("Values of {name} were {}.", prose::transformed(*transform)));
        }
        page.methods.push(prose::preprocessing(&fitting.preprocess));
        let tests = self.layers.iter().filter_map(|layer| {
            let (fits, test) = layer.rhythms.as_ref()?;
            let (from, to) = (number(fits.limits.shortest, 3), fits.limits.longest);
            Some(format!(
                "{test} in {} (periods of {from} to {})",
                layer.name,
                duration(to, self.courses.unit)
            ))
        });
        let times = curves.times.len();
        match self.fits.is_empty() {
            true => page.methods.push(format!("Replicate means at {times} times were z-scored.")),
            false => page.add_method(
                format!(
                    "Each feature was fitted with ECHO's damped cosine (De los Santos et al. 2020), \
                     and kept at {}, with q-values after Benjamini and Hochberg (1995). The fitted \
                     curves were evaluated at {times} times.",
                    list(tests)
                ),
                &[ECHO, BENJAMINI],
            ),
        }
        let sentence = "Features were compared by Pearson correlation, and clustered following D-CAF \
                        (Chuah et al. 2025).";
        page.add_method(sentence.to_owned(), &[CHUAH]);
        for (model, partition) in self.chosen() {
            let clusters = count(partition.clusters(), "cluster");
            match (model, plan.weighted.zip(powers.as_ref())) {
                (Model::Unweighted(network, quality), _) => page.add_method(
                    format!(
                        "The Leiden algorithm (Traag et al. 2019) was run on {} ({}) with {} ({}); \
                         reported is {} on the network of {}, which gave {clusters}.",
                        count(plan.networks.len(), "network"),
                        list(&plan.networks),
                        count(plan.qualities.len(), "quality function"),
                        list(plan.qualities.iter().map(|quality| quality.name())),
                        quality.name(),
                        match network {
                            Network::Nearest(k) => format!("each feature's {k} nearest neighbours"),
                            Network::Above(r) => format!("correlations above {r}"),
                        }
                    ),
                    &[TRAAG],
                ),
                (Model::Weighted, Some((spectral, powers))) => page.methods.push(format!(
                    "The weighted network ({} correlations to the power {}) was divided into \
                     {clusters} by spectral clustering.",
                    prose::word(&serde_json::json!(spectral.soft)["sign"]),
                    powers.chosen
                )),
                (Model::Weighted, None) => {}
            }
        }
        page.methods.push(format!(
            "Robustness was measured by adding Gaussian noise (SD {}; {} each) to the curves, \
             clustering again, and taking the adjusted mutual information (AMI) with the original \
             clusters. Repeats without noise gave the baseline.",
            list(&plan.sigmas),
            count(plan.repeats as usize, "repeat")
        ));
    }

    /// The models' own networks have up to a hundred edges a feature or more, too many to lay out.
    fn network(&self, nodes: Frame) -> Result<GraphMl> {
        let k = network::neighbours(nodes.rows());
        let pairs = Engine::cpu().load(Comparison::correlation(self.courses.values.clone())?)?;
        let nearest = pairs.select(&Selection::nearest(k), &())?.nearest;
        let description = format!(
            "Its edges are capped: each clustered feature is joined only to the {k} that it is most \
             correlated with."
        );
        Ok(network::undirected(nodes, &nearest, "correlation", description))
    }
}
