//! From a target to its template, and to the features that follow it.

use clap::ValueEnum;
use ndarray::{Array2, Axis, aview1};

use super::scan::Scan;
use super::{Cut, Options, Profiles, Ranking, Role};
use crate::cluster::Fuzzy;
use crate::distance::{Metric, Named};
use crate::engine::{Dtw, Engine};
use crate::preprocess::Prepared;
use crate::stats::loess::Loess;
use crate::stats::summary::standardise;
use crate::{Partition, Progress, Result};

/// Distances up to this share beyond a cut are settled in f64: far more than f32 can be off.
const MARGIN: f64 = 0.01;
/// A target should be among this share of the features nearest its own template, or the first ten.
const GOOD_RANK: f64 = 0.05;

/// A target, and the features that follow it.
#[derive(Clone, Debug, PartialEq)]
pub struct Target {
    /// Its row in the profiles.
    pub feature: usize,
    /// The smooth of its profile; `None` if there are too few times to smooth.
    pub smooth: Option<Loess>,
    /// The smooth, z-scored.
    pub template: Vec<f64>,
    /// All features, by distance from the template.
    pub ranking: Ranking,
    /// Which of them are selected.
    pub cut: Cut,
    /// How many would be with each start of the clustering.
    pub sizes_by_start: Vec<usize>,
    /// What each distance would select, if they were compared.
    pub alternatives: Vec<Alternative>,
}

/// The selection by one of the 20 distances.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Alternative {
    /// The distance.
    pub metric: Metric,
    /// The target's own rank; `None` if its template has no such distance.
    pub target_rank: Option<usize>,
    /// The features selected from the target's cluster.
    pub core: usize,
    /// Those from other clusters.
    pub rescued: usize,
    /// How many of both the analysis selected too.
    pub shared: usize,
}

/// A target before the search.
pub(super) struct Template {
    feature: usize,
    smooth: Option<Loess>,
    values: Vec<f64>,
}

impl Target {
    /// The selected features with their places in the ranking, but the target with place 0.
    pub(super) fn selected(&self) -> impl Iterator<Item = (usize, usize)> {
        let ranked = (1..).zip(self.ranking.order.iter().copied());
        ranked
            .filter(|&(_, feature)| self.cut.roles[feature] != Role::No)
            .chain([(0, self.feature)])
    }

    fn announce(&self, id: &str) {
        let (core, rescued) = (self.cut.count(Role::Core), self.cut.count(Role::Rescued));
        let (rank, features) = (self.ranking.rank(self.feature), self.ranking.order.len());
        let span = self.smooth.as_ref().map(|smooth| format!("span {:.3}", smooth.span));
        let span = span.as_deref().unwrap_or("not smoothed");
        log::info!("{id}: {span}; own rank {rank}; selected {core} core and {rescued} rescued");
        if rank as f64 > f64::max(10.0, GOOD_RANK * features as f64) {
            log::warn!(
                "{id} ranks only {rank} of {features} against its own template, so it is noisy or \
                 the distance suits it badly; try a smaller --span, or --compare-distances"
            );
        }
        let sizes = || self.sizes_by_start.iter().copied().chain([self.cut.size()]);
        let (least, most) = (sizes().min().unwrap_or(0), sizes().max().unwrap_or(0));
        if least < most {
            let level = if 2 * least < most { log::Level::Warn } else { log::Level::Info };
            log::log!(
                level,
                "{id}: other starts of the clustering select from {least} to {most} features; \
                 --top fixes the number"
            );
        }
    }
}

/// Finds and smooths each different target.
pub(super) fn templates(
    prepared: &Prepared,
    profiles: &Profiles,
    options: &Options,
) -> Result<Vec<Template>> {
    let mut templates: Vec<Template> = Vec::new();
    for id in &options.targets {
        let feature = profiles.find(id, prepared)?;
        if templates.iter().any(|template| template.feature == feature) {
            continue;
        }
        let profile = profiles.values.row(feature).to_vec();
        let smooth = match options.span {
            Some(span) => Some(Loess::fit(&profiles.times, &profile, span)?),
            None => Loess::cross_validated(&profiles.times, &profile),
        };
        let scaled = smooth.as_ref().and_then(|smooth| {
            let mut fitted = smooth.fitted.clone();
            standardise(&mut fitted).map(|_| fitted)
        });
        templates.push(Template { feature, smooth, values: scaled.unwrap_or(profile) });
    }
    Ok(templates)
}

/// What ranking and cutting work with.
pub(super) struct Search<'a> {
    pub profiles: &'a Profiles,
    pub clusters: &'a Fuzzy,
    pub options: &'a Options,
    pub engine: &'a Engine,
}

impl Search<'_> {
    pub fn run(&self, templates: Vec<Template>, progress: &dyn Progress) -> Result<Vec<Target>> {
        progress.stage("ranking", 0);
        let chosen = self.select(self.options.metric, &templates)?;
        let mut alternatives = vec![Vec::new(); templates.len()];
        if self.options.compare_distances {
            let dtw = if let Metric::Dtw(dtw) = self.options.metric { dtw } else { Dtw::default() };
            let named = Named::value_variants();
            progress.stage("comparing distances", 1 + named.len() as u64);
            for metric in
                [Metric::Dtw(dtw)].into_iter().chain(named.iter().copied().map(Metric::Named))
            {
                let selections = match metric == self.options.metric {
                    true => chosen.clone(),
                    false => self.select(metric, &templates)?,
                };
                for (at, (ranking, cut)) in selections.into_iter().enumerate() {
                    let (own, roles) =
                        (templates[at].feature, cut.roles.iter().zip(&chosen[at].1.roles));
                    alternatives[at].push(Alternative {
                        metric,
                        target_rank: (!ranking.distances[own].is_nan()).then(|| ranking.rank(own)),
                        core: cut.count(Role::Core),
                        rescued: cut.count(Role::Rescued),
                        shared: roles.filter(|&(&a, &b)| a != Role::No && b != Role::No).count(),
                    });
                }
                progress.advance(1);
            }
        }

        let finish =
            |((template, (ranking, cut)), alternatives): ((Template, (Ranking, Cut)), _)| {
                let size = |start| self.cut(&ranking, &template, start).size();
                let sizes_by_start = self.clusters.starts.iter().map(size).collect();
                let Template { feature, smooth, values: template } = template;
                let target = Target {
                    feature,
                    smooth,
                    template,
                    ranking,
                    cut,
                    sizes_by_start,
                    alternatives,
                };
                target.announce(&self.profiles.ids[feature]);
                target
            };
        Ok(templates.into_iter().zip(chosen).zip(alternatives).map(finish).collect())
    }

    /// Ranks and cuts for each template. Where a GPU gives the distances, those that decide the
    /// selection are then settled in f64.
    fn select(&self, metric: Metric, templates: &[Template]) -> Result<Vec<(Ranking, Cut)>> {
        let images = 1 + usize::from(self.options.mirror);
        let shape = (images * templates.len(), self.profiles.times.len());
        let cell = |(row, time): (usize, usize)| {
            [1.0, -1.0][row % images] * templates[row / images].values[time]
        };
        let queries = Array2::from_shape_fn(shape, cell);
        let scan = Scan::new(metric, self.profiles.values.clone(), queries)?;
        let all: Vec<u32> = (0..self.profiles.ids.len() as u32).collect();
        let (mut distances, exact_up_to) = match scan.approximate(self.engine)? {
            Some(distances) => (distances, f64::NEG_INFINITY),
            None => ((0..shape.0).map(|query| scan.exact(query, &all)).collect(), f64::INFINITY),
        };

        let select = |(at, distances): (usize, &mut [Vec<f64>])| {
            let mut settled = exact_up_to;
            loop {
                let ranking = Ranking::new(&distances[0], distances.get(1).map(Vec::as_slice));
                let cut = self.cut(&ranking, &templates[at], &self.clusters.partition);
                let margin = MARGIN * cut.distance.max(1.0);
                if cut.distance.is_nan() || cut.distance + margin <= settled {
                    return (ranking, cut);
                }
                let band = settled..cut.distance + 2.0 * margin;
                for (distances, query) in distances.iter_mut().zip(at * images..) {
                    let mut features = all.clone();
                    features.retain(|&feature| band.contains(&distances[feature as usize]));
                    for (exact, feature) in scan.exact(query, &features).into_iter().zip(features) {
                        distances[feature as usize] = exact;
                    }
                }
                settled = band.end;
            }
        };
        Ok(distances.chunks_mut(images).enumerate().map(select).collect())
    }

    /// A mirrored feature counts as a member if it is in the cluster nearest the mirror image.
    fn cut(&self, ranking: &Ranking, template: &Template, partition: &Partition) -> Cut {
        let labels = partition.labels();
        let own = labels[template.feature];
        let opposite = self.options.mirror.then(|| self.nearest_to_mirror(template, partition));
        let is_member =
            |(&label, &mirrored)| if mirrored { Some(label) == opposite } else { label == own };
        let members: Vec<bool> = labels.iter().zip(&ranking.mirrored).map(is_member).collect();
        ranking.cut(template.feature, &members, self.options.top, self.options.min_core)
    }

    /// The cluster whose members are, on average, least correlated with the template.
    fn nearest_to_mirror(&self, template: &Template, partition: &Partition) -> u32 {
        let mut means = vec![0.0; partition.clusters()];
        for (profile, &label) in self.profiles.values.axis_iter(Axis(0)).zip(partition.labels()) {
            means[label as usize] +=
                profile.dot(&aview1(&template.values)) / partition.sizes()[label as usize] as f64;
        }
        (0..).zip(means).min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(cluster, _)| cluster)
    }
}
