//! Co-expression modules of a cohort, as in WGCNA (Langfelder and Horvath 2008), over all features
//! at once: overlap, dendrogram, cut, pruning and merging, then eigengenes against traits.

mod output;
mod samples;
mod traits;

use std::ops::RangeInclusive;

use ndarray::{Array2, Axis};
use serde::Serialize;

pub use self::output::FILES;
pub use self::traits::{Association, Traits};
use super::Resources;
use crate::Result;
use crate::cluster::{Distances, Linkage, Module, ModuleRules, PowerTable, Tree};
use crate::engine::{Comparison, Engine, Neighbour, Pairs, Sign, SoftThreshold};
use crate::error::ensure;
use crate::io::Decimal;
use crate::io::traits::Subjects;
use crate::memory::{Bytes, Need};
use crate::preprocess::{self, Prepared};
use crate::table::Table;
use crate::text::count;

/// How many hubs a module has, and how many links a feature.
pub const HUBS: usize = 10;

/// Everything that decides the results.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Options {
    /// The transform, the filters on gaps and zeros, and batch removal.
    pub preprocess: preprocess::Options,
    /// The power of the network. By default it is chosen by its scale-free fit.
    pub power: Option<f64>,
    /// The network's correlation and sign, and how its tree is cut.
    #[serde(flatten)]
    pub rules: ModuleRules,
    /// The decimal mark of the traits, if their numbers do not show it.
    #[serde(skip)]
    pub decimal: Option<Decimal>,
}

/// The outcome of an analysis. After `rows`, rows are numbered among those that were clustered.
pub struct Analysis {
    /// The options, with the transform and the power resolved.
    pub options: Options,
    /// Every row of the input, on a log scale, or why it was set aside.
    pub prepared: Prepared,
    /// The rows of the input that were clustered.
    pub rows: Vec<usize>,
    /// The scale-free fit of each power, if that chose the power.
    pub powers: Option<PowerTable>,
    /// The dendrogram of 1 - overlap.
    pub tree: Tree,
    /// The rows of each branch that was cut from it.
    pub branches: Vec<Vec<usize>>,
    /// What pruning and merging made of those, largest first.
    pub modules: Vec<Module>,
    /// Each row's correlation with each module's eigengene.
    pub kme: Array2<f64>,
    /// For each row, the others of its module that it overlaps most, and by how much.
    pub links: Vec<Vec<Neighbour>>,
    /// The eigengenes against what is known of the samples.
    pub traits: Traits,
    /// The name of the device that was used.
    pub device: String,
}

/// Runs the analysis.
///
/// # Errors
/// If the table or options cannot give a result, or it would take more memory than is allowed.
pub fn run(table: Table, mut options: Options, resources: &Resources) -> Result<Analysis> {
    let Resources { device, memory, progress } = *resources;
    let rules = options.rules;
    rules.check()?;
    options.power.map(|power| SoftThreshold::new(rules.sign, power)).transpose()?;
    let mut prepared =
        preprocess::run(samples::without_sparse(table), &options.preprocess, progress)?;
    let samples = prepared.table.values.ncols();
    samples::check_count(samples)?;
    let subjects = Subjects::of(&prepared.table.design)?;
    let readings = crate::io::traits::of(&prepared.table.design, options.decimal)?;
    let rows = prepared.keep_varying(samples::FEWEST)?;
    check_size(rows.len(), samples, rules.min_size, memory)?;
    let values = prepared.table.values.select(Axis(0), &rows);
    samples::warn_of_outliers(&values, &prepared.table.design);

    let comparison = Comparison::correlation_by(rules.metric, values.clone())?;
    let engine = Engine::open(device, comparison.estimate_overlap_work())?;
    let pairs = engine.load(comparison)?;
    let (power, powers) = match options.power {
        Some(power) => (power, None),
        None => {
            let allowed = sound_powers(rules.sign, samples);
            let table = PowerTable::choosing_among(allowed, &pairs, rules.sign, None, progress)?;
            (table.chosen, Some(table))
        }
    };
    let mut distances = Distances::zeros(rows.len())?;
    pairs.stream_overlap(SoftThreshold::new(rules.sign, power)?, progress, |origin, block| {
        distances.fill(origin, block, |overlap| 1.0 - overlap);
        Ok(())
    })?;
    drop(pairs);

    progress.stage("building the tree", rows.len() as u64 - 1);
    let tree = Tree::build(distances.clone(), Linkage::Average, progress);
    progress.stage("finding modules", 0);
    let branches = rules.cut(&tree, &distances);
    let modules = rules.refine(&values, &branches)?;
    let mut links = distances.nearest_within(modules.iter().map(|module| &module.rows[..]), HUBS);
    links.iter_mut().flatten().for_each(|link| link.score = 1.0 - link.score);
    let kme = rules.membership(values, &modules)?;
    announce(&modules, rows.len());

    progress.stage("testing traits", 0);
    let traits = Traits::test(&prepared, readings, &subjects, &modules);
    (options.power, options.preprocess.transform) = (Some(power), prepared.transform);
    let device = engine.name();
    Ok(Analysis {
        options,
        prepared,
        rows,
        powers,
        tree,
        branches,
        modules,
        kme,
        links,
        traits,
        device,
    })
}

impl Analysis {
    /// For each clustered row, its module.
    pub fn labels(&self) -> Vec<Option<usize>> {
        let mut labels = vec![None; self.rows.len()];
        for (at, module) in self.modules.iter().enumerate() {
            module.rows.iter().for_each(|&row| labels[row] = Some(at));
        }
        labels
    }

    /// The rows of a module that follow its eigengene most closely, the closest first.
    pub fn hubs(&self, module: usize) -> Vec<usize> {
        let strength = |row: usize| self.options.rules.strength(self.kme[[row, module]]);
        let mut rows = self.modules[module].rows.clone();
        rows.sort_by(|&a, &b| strength(b).total_cmp(&strength(a)));
        rows.truncate(HUBS);
        rows
    }
}

/// A lower power can fit by chance, and leaves noise so much weight that it joins the modules. A
/// higher one than WGCNA's authors advise for so many samples pushes real modules above the cut.
fn sound_powers(sign: Sign, samples: usize) -> RangeInclusive<u8> {
    let most = match samples {
        ..20 => 9,
        20..30 => 8,
        30..40 => 7,
        40.. => 6,
    };
    if sign == Sign::Signed { 8..=2 * most } else { 4..=most }
}

fn check_size(rows: usize, samples: usize, min_size: usize, memory: Bytes) -> Result<()> {
    ensure!(
        rows > min_size,
        "modules of at least {min_size} features cannot be found among {rows}; lower --min-size"
    );
    // The rows are held as they are, and in the engine's forms.
    let tables = 4.0 * size_of::<f64>() as f64 * rows as f64 * samples as f64;
    // The distances are held beside the network at first, and then beside the tree's own copy.
    let distances = Distances::memory(rows);
    let matrices =
        distances.0 as f64 + distances.max(Pairs::estimate_overlap_memory(rows)).0 as f64;
    let need = Need::new(format!("finding the modules of {rows} features"), tables + matrices);
    need.or("keep fewer features: half as many need about a quarter").check(memory).map(drop)
}

fn announce(modules: &[Module], rows: usize) {
    let assigned: usize = modules.iter().map(|module| module.rows.len()).sum();
    match modules.first() {
        None => log::warn!("no modules were found; try a lower --power or --min-size"),
        Some(largest) if 2 * largest.rows.len() > rows => log::warn!(
            "one module holds {} of the {rows} features; look in eigengenes.tsv for an outlying \
             sample or a batch that drives it",
            largest.rows.len()
        ),
        Some(_) => {}
    }
    log::info!("{} with {assigned} of {rows} features", count(modules.len(), "module"));
}
