//! Temporal signatures (CV.Signature.TCP, Chung et al. 2020): denoise short time courses, cluster
//! them, and test which features belong to their cluster.

mod output;

use std::sync::OnceLock;

use ndarray::Array2;
use serde::Serialize;

pub use self::output::FILES;
use super::Resources;
use crate::Result;
use crate::cluster::{Clusterer, Clustering, Count, Found, Membership, Method, Null, Scree, Tree};
use crate::engine::Engine;
use crate::error::ensure;
use crate::preprocess::{self, Bounds, Courses, Denoise, Denoised, Denoising, Df, Prepared};
use crate::stats::magnitude::check_magnitude;
use crate::stats::summary::{median, observed};
use crate::table::Table;
use crate::text::count;

/// A member of a signature has a posterior inclusion probability above this.
pub const MEMBER_PIP: f64 = 0.8;
const FEWEST_ROWS: usize = 10;
/// With fewer observations than this, few rows can stand out from their own shuffles.
const SHORT_SERIES: f64 = 10.0;

/// Everything that decides the results.
#[derive(Clone, Debug, Serialize)]
pub struct Options {
    /// The transform, the filters on gaps and zeros, and batch removal. It must not impute.
    pub preprocess: preprocess::Options,
    /// Rows that change by less than this factor are set aside.
    pub min_fold_change: Option<f64>,
    /// Rows outside any of these are set aside.
    pub within: Vec<Bounds>,
    /// How to denoise.
    pub denoise: Denoising,
    /// How to cluster.
    pub method: Method,
    /// How many clusters to make.
    pub clusters: Count,
    /// The share of rows that belong to no cluster, pi0. By default it is estimated.
    pub null_share: Option<f64>,
    /// Make the paper's statistical choices, whose test passes most noise.
    pub as_published: bool,
    /// The seed of every random step.
    pub seed: u64,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            preprocess: preprocess::Options::default(),
            min_fold_change: None,
            within: Vec::new(),
            denoise: Denoising::default(),
            method: Method::default(),
            clusters: Count::Elbow,
            null_share: None,
            as_published: false,
            seed: 0,
        }
    }
}

/// The outcome of an analysis. From `courses` on, all that is per row has the same rows.
pub struct Analysis {
    /// The options, with the transform, df, rank, number of clusters and null share resolved.
    pub options: Options,
    /// Every row of the input, on a log scale, or why it was set aside.
    pub prepared: Prepared,
    /// The z-scored measurements of the rows that were clustered.
    pub courses: Courses,
    /// Their denoised values, and the quality of those.
    pub denoised: Denoised,
    /// The denoised values z-scored again: the points that were clustered.
    pub shapes: Array2<f64>,
    /// The clusters and their centres.
    pub clustering: Clustering,
    /// The measures of each number of clusters.
    pub scree: Scree,
    /// The dendrogram of a hierarchical method.
    pub tree: Option<Tree>,
    /// The evidence that each row belongs to its cluster.
    pub membership: Membership,
    /// The name of the device that measured distances, if one did.
    pub device: Option<String>,
}

/// Runs the analysis.
///
/// # Errors
/// If the table or options cannot give a result.
pub fn run(table: Table, mut options: Options, resources: &Resources) -> Result<Analysis> {
    let Resources { device, memory, progress } = *resources;
    // A shuffled row could not be imputed from its neighbours as the real one was.
    ensure!(!options.preprocess.impute, "signature fills gaps by --denoise; leave out --impute");
    table.design.time_points()?;
    let mut prepared = preprocess::run(table, &options.preprocess, progress)?;
    check_magnitude(prepared.table.values.view())?;
    prepared.keep_within(&options.within)?;
    options.min_fold_change.map_or(Ok(()), |fold| prepared.keep_changing(fold))?;
    options.denoise.need(&prepared.table)?.check(memory)?;
    let mut courses = Courses::of(&mut prepared)?;
    let rows = courses.rows.len();
    ensure!(rows >= FEWEST_ROWS, "signatures need at least {FEWEST_ROWS} features, not {rows}");
    options.method.need(courses.values.dim(), options.clusters, true).check(memory)?;

    progress.stage("denoising", 0);
    if options.as_published && options.denoise.df == Df::Auto {
        options.denoise.df = Df::CvGlobal;
    }
    let mut denoised = Denoised::new(&courses, options.denoise)?;
    let shapes = denoised.shapes(&mut courses, &mut prepared)?;

    let (values, method, seed) = (shapes.view(), &options.method, options.seed);
    let clusterer =
        Clusterer { values, method, seed, device, engine: OnceLock::new(), memory, progress };
    let Found { clustering, scree, tree, .. } = clusterer.cluster(options.clusters, true)?;
    let null = match options.as_published {
        true => Null::Resampled,
        false => Null::Shuffled { prepared: &prepared, courses: &courses, denoised: &denoised },
    };
    let membership = clusterer.jackstraw(&clustering, null, options.null_share)?;
    let device = clusterer.engine.get().map(Engine::name);

    options.preprocess.transform = prepared.transform;
    options.denoise = denoised.settings;
    options.clusters = Count::Exactly(clustering.partition.clusters());
    options.null_share = Some(membership.null_share);
    let scree = scree.expect("it was asked for");
    let analysis = Analysis {
        options,
        prepared,
        courses,
        denoised,
        shapes,
        clustering,
        scree,
        tree,
        membership,
        device,
    };
    analysis.announce();
    Ok(analysis)
}

impl Analysis {
    /// Whether a clustered row is a member of its cluster's signature.
    pub fn is_member(&self, index: usize) -> bool {
        self.membership.pips[index] > MEMBER_PIP
    }

    /// How many samples a clustered row was measured in.
    pub fn observed(&self, index: usize) -> usize {
        observed(self.prepared.row(self.courses.rows[index])).count()
    }

    fn announce(&self) {
        let rows = self.courses.rows.len();
        let members = (0..rows).filter(|&index| self.is_member(index)).count();
        let extrapolated = (0..rows).filter(|&i| self.courses.extrapolated(i).next().is_some());
        if let gappy @ 1.. = extrapolated.count() {
            log::info!(
                "extrapolated the first or last times of {}; clusters.tsv lists them",
                count(gappy, "feature")
            );
        }
        let clusters = count(self.clustering.partition.clusters(), "cluster");
        log::info!("{clusters}; {members} of {rows} features have a PIP above {MEMBER_PIP}");

        let typical = median((0..rows).map(|i| self.observed(i) as f64));
        if self.options.as_published {
            if self.options.denoise.method != Denoise::None {
                log::warn!(
                    "the published test compares denoised rows with noise that is not denoised, and \
                     at the paper's settings calls 93% of pure noise a member; its p-values and \
                     PIPs are no evidence, so run without --as-published before relying on them"
                );
            }
        } else if members * 10 < rows && typical < SHORT_SERIES {
            log::warn!(
                "few features pass the test: {typical} samples say little about a single \
                 feature, so a low PIP is no evidence against it; the clusters still describe the \
                 shapes in the data"
            );
        } else if members * 100 < rows {
            log::warn!(
                "hardly any feature follows its cluster more closely than shuffled data do; the \
                 clusters may be a division of noise"
            );
        }
    }
}
