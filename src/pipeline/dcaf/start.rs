//! What all trials start from. The first process to finish it stores it, and every process adopts
//! the stored one, since fits and eigenvectors can differ in the last bit between machines.

use serde::{Deserialize, Serialize};

use super::options::Weighted;
use super::{
    Approach, ClusterCounts, Curves, Diagnostics, Job, Layer, Storage, choice, layer, need,
};
use crate::cluster::{PowerTable, Spectral};
use crate::engine::{Comparison, Engine};
use crate::error::invalid;
use crate::io::checkpoint::{self, Checkpoint, FORMAT_VERSION, Store};
use crate::pipeline::Resources;
use crate::robustness::{Base, Plan, Shard, Sweep};
use crate::{Error, Result};

const VERSION: &str = env!("CARGO_PKG_VERSION");

#[derive(Serialize, Deserialize)]
pub(super) struct Start {
    /// The program and the device that made it.
    version: String,
    pub device: String,
    pub curves: Curves,
    pub plan: Plan,
    pub powers: Option<PowerTable>,
    pub counts: Option<ClusterCounts>,
    pub base: Base,
    // Version 1 of the format ended here.
    #[serde(default)]
    pub layers: Vec<Layer>,
    #[serde(default)]
    pub diagnostics: Diagnostics,
    /// Those given while it was made, which the report of a resumed run must have too.
    #[serde(default)]
    warnings: Vec<String>,
}

impl Start {
    /// Adopts the checkpoint's start, making it first if there is none. `engine` gets the engine, if
    /// one had to be opened.
    pub fn adopt<'a>(
        job: Job,
        shard: Shard,
        storage: &Storage<'a>,
        resources: &Resources,
        engine: &mut Option<Engine>,
    ) -> Result<(Checkpoint<'a>, Self)> {
        let Job { tables, fitting, options } = job;
        let (Storage { folder, replace, warnings }, progress) = (*storage, resources.progress);
        progress.stage("reading the checkpoint", 0);
        let tables = layer::in_one_unit(tables);
        let names: Vec<_> = tables.iter().map(|(name, _)| name.clone()).collect();
        let data: Vec<_> = tables.iter().map(|(_, table)| table).collect();
        let key = checkpoint::digest(&(data, fitting, options));
        let first_key = || {
            let layers = tables.iter().map(|(_, table)| layer::first_identity(table, fitting));
            checkpoint::digest(&(layers.collect::<Vec<_>>(), options))
        };

        let store = Store::at(folder);
        let found =
            store.adopt::<Self>(|version| Some(if version == 1 { first_key() } else { key }));
        let found = match found {
            Err(Error::Invalid(_)) if replace => None,
            found => found?.filter(|(_, start)| start.version == VERSION || !replace),
        };
        let (checkpoint, mut start) = match found {
            Some((checkpoint, mut start)) if start.layers.is_empty() => {
                start.layers = Layer::prepare_all(tables, fitting, resources)?;
                let fits = start.curves.fits(&start.layers);
                start.diagnostics = Diagnostics::measure(&start.curves, &fits, &Engine::cpu())?;
                (checkpoint, start)
            }
            Some(found) => found,
            None => {
                let (job, earlier) = (Job { tables, fitting, options }, warnings().len());
                let mut start = Self::new(job, shard, resources, engine)?;
                start.warnings = warnings().split_off(earlier);
                progress.stage("writing the checkpoint", 0);
                store.offer(&key, &start)?;
                drop(start);
                let stored = store.adopt(|version| (version == FORMAT_VERSION).then_some(key))?;
                stored.ok_or_else(|| invalid!("{} was removed", folder.display()))?
            }
        };

        start.layers.iter_mut().zip(names).for_each(|(layer, name)| layer.name = name);
        let given = warnings();
        for warning in start.warnings.iter().filter(|warning| !given.contains(warning)) {
            log::warn!("{warning}");
        }
        if start.version != VERSION {
            let version = &start.version;
            log::warn!("going on with a checkpoint of cotempo {version}; --force starts again");
        }
        Ok((checkpoint, start))
    }

    fn new(
        Job { tables, fitting, options }: Job,
        shard: Shard,
        resources: &Resources,
        engine: &mut Option<Engine>,
    ) -> Result<Self> {
        let Resources { memory, progress, .. } = *resources;
        let layers = Layer::prepare_all(tables, fitting, resources)?;
        progress.stage("preparing curves", 0);
        let curves = Curves::from_layers(&layers)?;
        let mut plan = options.plan(curves.values.nrows())?;
        choice::wanted(&plan, options)?;
        let comparison = Comparison::correlation(curves.values.clone())?;
        need::base(&plan, options, &comparison).check(memory)?;

        let is_weighted = options.approach != Approach::Unweighted;
        let trials = 1 + shard.of(plan.trials()).len();
        let engine = engine.insert(open_engine(&comparison, is_weighted, trials, resources)?);
        let (pairs, fits) = (engine.load(comparison)?, curves.fits(&layers));
        let Weighted { model, powers, counts } = options.weighted(&pairs, &fits, resources)?;
        plan.weighted = model;
        progress.stage("clustering", 0);
        let base = Sweep { plan: &plan, pairs: &pairs, memory }.base()?;
        choice::check_networks(&plan, &base)?;
        drop(pairs);
        let diagnostics = Diagnostics::measure(&curves, &fits, engine)?;

        let (version, device, warnings) = (VERSION.to_owned(), engine.name(), Vec::new());
        Ok(Self {
            version,
            device,
            curves,
            plan,
            powers,
            counts,
            base,
            layers,
            diagnostics,
            warnings,
        })
    }
}

/// Starts the device that suits this many trials.
pub(super) fn open_engine(
    comparison: &Comparison,
    is_weighted: bool,
    trials: usize,
    resources: &Resources,
) -> Result<Engine> {
    let work = if is_weighted { Spectral::work(comparison) } else { comparison.work() };
    Engine::open(resources.device, work * trials as f64)
}
