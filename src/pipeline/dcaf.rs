//! D-CAF (Chuah et al. 2025): cluster the curves of several omics layers in many ways, and keep the
//! way that best survives noise.

mod choice;
mod counts;
mod curves;
mod diagnostics;
mod layer;
mod need;
mod options;
mod output;
mod start;
mod summary;

use std::path::Path;

pub use self::counts::ClusterCounts;
pub use self::curves::Curves;
pub use self::diagnostics::{Diagnostics, Neighbourhood, Sharing};
pub(crate) use self::layer::shaping_option;
pub use self::layer::{Fitting, Layer};
pub use self::options::{Approach, Clusters, Options};
pub use self::output::FILES;
use self::start::{Start, open_engine};
use super::Resources;
use crate::Result;
use crate::cluster::PowerTable;
use crate::engine::Comparison;
use crate::io::checkpoint::Checkpoint;
use crate::robustness::{Base, Plan, Record, Shard, Summary, Sweep, Trial};
use crate::table::Table;
use crate::text::count;

/// Everything that decides the results.
pub struct Job<'a> {
    /// Each layer's name and measurements. All take the first one's unit of time.
    pub tables: Vec<(String, Table)>,
    /// How they become curves.
    pub fitting: &'a Fitting,
    /// How the curves are clustered.
    pub options: &'a Options,
}

/// Where a run keeps its finished trials, and finds those that it can skip.
#[derive(Clone, Copy)]
pub struct Storage<'a> {
    /// The checkpoint's folder.
    pub folder: &'a Path,
    /// Whether to discard a checkpoint of other data or options, rather than stop, and one of
    /// another version, rather than go on with it.
    pub replace: bool,
    /// The warnings logged so far. Those about the stored work are given again when it is reused.
    pub warnings: &'a dyn Fn() -> Vec<String>,
}

/// The outcome of an analysis.
pub struct Analysis {
    /// The layers, preprocessed and fitted.
    pub layers: Vec<Layer>,
    /// The curves that were clustered.
    pub curves: Curves,
    /// The models and trials, with every default resolved.
    pub plan: Plan,
    /// The scale-free fit of each power, if there is a weighted model.
    pub powers: Option<PowerTable>,
    /// The spread of rhythms at each number of weighted clusters, if that chose the number.
    pub counts: Option<ClusterCounts>,
    /// Each model's clusters of the curves.
    pub base: Base,
    /// Each model's robustness.
    pub summaries: Vec<Summary>,
    /// The indices of the chosen models.
    pub chosen: Vec<usize>,
    /// How alike neighbouring curves are.
    pub diagnostics: Diagnostics,
    /// The name of the device that was used.
    pub device: String,
}

/// Runs the analysis, or what is left of it.
///
/// # Errors
/// If the layers or options cannot give a result, the job does not fit in memory, or the checkpoint
/// belongs to another run.
pub fn run(job: Job, storage: &Storage, resources: &Resources) -> Result<Analysis> {
    let options = job.options;
    options.validate()?;
    need::results(&job.tables, job.fitting, options).check(resources.memory)?;
    let (checkpoint, start) = sweep(job, Shard::WHOLE, storage, resources)?;
    let Start { device, layers, curves, plan, powers, counts, base, diagnostics, .. } = start;

    resources.progress.stage("summarising", 0);
    let (mut summaries, mut unconverged) = (Summary::start(&base), 0);
    let mut devices = vec![device];
    for trial in plan.trials() {
        let record: Record = checkpoint.load(&name(trial))?;
        Summary::add(&mut summaries, trial, &record);
        unconverged += usize::from(!record.converged);
        devices.extend(record.device.filter(|device| !devices.contains(device)));
    }
    checkpoint.tidy(plan.trials().into_iter().map(name))?;
    if unconverged > 0 {
        let trials = count(unconverged, "trial");
        log::warn!(
            "the weighted model's eigenvectors did not converge in {trials}; try a lower --power"
        );
    }
    let device = devices.join("; trials on ");
    let chosen = choice::choose(&plan, &base, &summaries, choice::wanted(&plan, options)?);
    Ok(Analysis {
        layers,
        curves,
        plan,
        powers,
        counts,
        base,
        summaries,
        chosen,
        diagnostics,
        device,
    })
}

/// Adds a share of the trials to the checkpoint, which any number of processes may do at once.
///
/// # Errors
/// As for [`run`].
pub fn run_shard(job: Job, shard: Shard, storage: &Storage, resources: &Resources) -> Result<()> {
    job.options.validate()?;
    sweep(job, shard, storage, resources).map(drop)
}

/// Runs those of a shard's trials that the checkpoint lacks.
fn sweep<'a>(
    job: Job,
    shard: Shard,
    storage: &Storage<'a>,
    resources: &Resources,
) -> Result<(Checkpoint<'a>, Start)> {
    let Resources { memory, progress, .. } = *resources;
    let (options, mut engine) = (job.options, None);
    let (checkpoint, start) = Start::adopt(job, shard, storage, resources, &mut engine)?;
    let Start { curves, plan, base, .. } = &start;
    choice::wanted(plan, options)?;
    if let Some((model, embedding)) = plan.weighted.zip(base.embedding.as_ref()) {
        embedding.warn_of_limits(model.clusters);
    }

    let (trials, mut left) = (shard.of(plan.trials()), Vec::new());
    for &trial in &trials {
        left.extend((!checkpoint.has(&name(trial))?).then_some(trial));
    }
    if left.len() < trials.len() {
        log::info!(
            "reusing {} finished trials; {} are left",
            trials.len() - left.len(),
            left.len()
        );
    }
    if !left.is_empty() {
        progress.stage("testing robustness", left.len() as u64);
        let comparison = Comparison::correlation(curves.values.clone())?;
        let open = || open_engine(&comparison, plan.weighted.is_some(), left.len(), resources);
        let (made_base, engine) = (engine.is_some(), engine.map_or_else(open, Ok)?);
        let pairs = engine.load(comparison)?;
        let sweep = Sweep { plan, pairs: &pairs, memory };
        if !made_base {
            sweep.check(base)?;
        }
        sweep.run(base, &left, |trial, mut record| {
            record.device = Some(engine.name());
            checkpoint.publish(&name(trial), &record).map(|()| progress.advance(1))
        })?;
    }
    Ok((checkpoint, start))
}

fn name(Trial { sigma, repeat }: Trial) -> String {
    format!("sigma{sigma}-repeat{repeat}")
}
