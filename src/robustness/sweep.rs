//! Running the models: on the data as they are, and on noisy copies.

use std::sync::atomic::{AtomicUsize, Ordering};

use rand::RngExt;
use rayon::prelude::*;

use super::record::Outcome;
use super::{Base, Fit, Model, Network, Plan, Record, Trial};
use crate::cluster::{Embedding, Spectral};
use crate::engine::{Noise, Pairs, Selection};
use crate::graph::{Direction, Edges, Graph, Quality, leiden};
use crate::memory::{Bytes, Need};
use crate::{Partition, Result, random};

/// The base is like a baseline trial, with a seed that no repeat has.
const BASE: Trial = Trial { sigma: 0.0, repeat: 0 };

/// Bytes that a trial takes at its peak for each edge of its densest networks.
const BYTES_PER_EDGE: f64 = 48.0;

/// A plan, and the data to run it on.
pub struct Sweep<'a> {
    /// The models and trials.
    pub plan: &'a Plan,
    /// The correlations of the unperturbed rows.
    pub pairs: &'a Pairs,
    /// The limit for the whole process. Fewer trials run at once if they would not fit.
    pub memory: Bytes,
}

impl Sweep<'_> {
    /// Runs every model on the data as they are.
    pub fn base(&self) -> Result<Base> {
        let (room, before) = (self.memory.left(), Bytes::held());
        // The selected pairs are held by then, and are part of what a trial takes.
        let check = |edges| self.check_beyond(Bytes::held().0.saturating_sub(before.0), edges);
        let graphs = self.graphs(self.pairs, room, check)?;
        let fits = |(&network, graph): (_, &Graph)| {
            self.communities(network, graph, BASE, |_, partition| Fit {
                edges: graph.total_weight(),
                modularity: Quality::Modularity.of(graph, &partition),
                partition,
            })
        };
        let fits = self.plan.networks.par_iter().zip(&graphs).map(fits);
        let mut base = Base { fits: fits.collect::<Result<Vec<_>>>()?.concat(), embedding: None };
        drop(graphs);
        if let Some(spectral) = self.plan.weighted {
            let spare = self.spare(1, 0.0);
            let embedding = base.embedding.insert(spectral.embed(self.pairs, None, spare)?);
            let partition =
                embedding.cluster(spectral.clusters, self.seed(Model::Weighted, BASE))?;
            let (edges, modularity) = spectral.modularity(self.pairs, &partition)?;
            base.fits.push(Fit { partition, edges, modularity });
        }
        Ok(base)
    }

    /// Runs `trials` side by side, and hands over each one's record as soon as it is done.
    pub fn run(
        &self,
        base: &Base,
        trials: &[Trial],
        done: impl Fn(Trial, Record) -> Result<()> + Sync,
    ) -> Result<()> {
        let (baseline, noisy): (Vec<_>, Vec<_>) =
            trials.iter().partition(|trial| trial.sigma == 0.0);
        let fitting = self.memory.left().0 as f64 / self.trial_bytes(self.edges(base));
        let workers = (fitting as usize).clamp(1, rayon::current_num_threads());
        let spare = self.spare(workers, self.edges(base));
        // The workers have been counted so that their networks fit.
        let graphs = |pairs: &Pairs| self.graphs(pairs, Bytes(u64::MAX), |_| Ok(()));
        let near = base.embedding.as_ref();
        if !baseline.is_empty() {
            let graphs = graphs(self.pairs)?;
            each(&baseline, workers, |trial| {
                done(trial, self.record(base, trial, &graphs, near)?)
            })?;
        }
        each(&noisy, workers, |trial| {
            let pairs =
                self.pairs.add_noise(&Noise::new(self.plan.seed, trial.sigma, trial.repeat))?;
            let embedding =
                self.plan.weighted.map(|model| model.embed(&pairs, near, spare)).transpose()?;
            done(trial, self.record(base, trial, &graphs(&pairs)?, embedding.as_ref())?)
        })
    }

    /// Checks that a trial fits in memory, for a base that another process has made.
    pub fn check(&self, base: &Base) -> Result<()> {
        self.check_beyond(0, self.edges(base))
    }

    fn check_beyond(&self, taken: u64, edges: f64) -> Result<()> {
        let need = Need::new(
            format!("a trial with {edges} edges"),
            self.trial_bytes(edges) - taken as f64,
        );
        need.or("use fewer networks, higher --thresholds or a lower --knn")
            .check(self.memory)
            .map(drop)
    }

    /// The most that a trial's networks have in all. Noise only thins a threshold network out.
    fn edges(&self, base: &Base) -> f64 {
        let Plan { networks, qualities, .. } = self.plan;
        (0..networks.len()).map(|index| base.fits[index * qualities.len()].edges).sum()
    }

    fn trial_bytes(&self, edges: f64) -> f64 {
        let shape = (self.pairs.comparison().shape().0, self.pairs.comparison().samples());
        trial_bytes(shape, edges, self.plan.weighted.map(|model| model.clusters))
    }

    /// The memory that each of so many trials at once has to spare.
    fn spare(&self, workers: usize, edges: f64) -> Bytes {
        let share = self.memory.left().0 / workers as u64;
        Bytes(share.saturating_sub(self.trial_bytes(edges) as u64))
    }

    fn record(
        &self,
        base: &Base,
        trial: Trial,
        graphs: &[Graph],
        embedding: Option<&Embedding>,
    ) -> Result<Record> {
        let outcomes = |(index, (&network, graph)): (usize, (_, &Graph))| {
            let fits = &base.fits[index * self.plan.qualities.len()..];
            self.communities(network, graph, trial, |quality, noisy| {
                Outcome::new(&fits[quality].partition, &noisy)
            })
        };
        let networks = self.plan.networks.par_iter().zip(graphs).enumerate();
        let mut outcomes = networks.map(outcomes).collect::<Result<Vec<_>>>()?.concat();
        if let Some((spectral, embedding)) = self.plan.weighted.zip(embedding) {
            let noisy = embedding.cluster(spectral.clusters, self.seed(Model::Weighted, trial))?;
            outcomes.push(Outcome::new(&base.fits[outcomes.len()].partition, &noisy));
        }
        let converged = embedding.is_none_or(|embedding| embedding.converged);
        Ok(Record { outcomes, converged, device: None })
    }

    /// Runs Leiden from scratch for each quality, and has `digest` make something of the result.
    fn communities<T: Clone + Send>(
        &self,
        network: Network,
        graph: &Graph,
        trial: Trial,
        digest: impl Fn(usize, Partition) -> T + Sync,
    ) -> Result<Vec<T>> {
        let qualities: Vec<_> =
            self.plan.qualities.iter().map(|quality| quality.simplified()).collect();
        // Qualities that amount to the same are run once.
        let first_like =
            |index: usize| qualities.iter().take_while(|&&q| q != qualities[index]).count();
        let run = |index: usize| {
            let seed = self.seed(Model::Unweighted(network, qualities[index]), trial);
            let run = || Ok(digest(index, leiden(graph, qualities[index], seed)?));
            (first_like(index) == index).then(run).transpose()
        };
        let results: Vec<_> =
            (0..qualities.len()).into_par_iter().map(run).collect::<Result<_>>()?;
        Ok((0..qualities.len()).filter_map(|index| results[first_like(index)].clone()).collect())
    }

    /// A model's results do not depend on which other models and trials are in the plan.
    fn seed(&self, model: Model, trial: Trial) -> u64 {
        let address = [trial.sigma.to_bits(), trial.repeat.into()];
        random::stream(self.plan.seed, &model.to_string(), &address).random()
    }

    /// The plan's networks, from one pass over the pairs. `check` sees how many edges they will have.
    fn graphs(
        &self,
        pairs: &Pairs,
        memory: Bytes,
        check: impl Fn(f64) -> Result<()>,
    ) -> Result<Vec<Graph>> {
        if self.plan.networks.is_empty() {
            return Ok(Vec::new());
        }
        let (mut ks, mut thresholds) = (Vec::new(), Vec::new());
        for network in &self.plan.networks {
            match *network {
                Network::Nearest(k) => ks.push(k),
                Network::Above(threshold) => thresholds.push(threshold),
            }
        }
        let k = ks.iter().copied().max().unwrap_or(0);
        let selection = Selection { k, thresholds, memory };
        let selected = pairs.select(&selection, &())?;
        let rows = selected.nearest.len();
        let above: usize =
            selected.iter_above_unordered().map(|(_, count)| usize::from(count)).sum();
        check((rows * ks.iter().sum::<usize>() + above) as f64)?;

        // An edge's strength is the number of networks of its family that have it.
        let strength_at = |rank: usize| ks.iter().filter(|&&k| k > rank).count() as u8;
        let strengths: Vec<u8> = (0..k).map(strength_at).collect();
        let arrows = selected.nearest.iter().zip(0..).flat_map(|(neighbours, row)| {
            neighbours
                .iter()
                .zip(&strengths)
                .map(move |(to, &strength)| ([row, to.column], strength))
        });
        let nearest = Edges::new(rows, arrows, Direction::Directed);
        let above = Edges::new(rows, selected.iter_above_unordered(), Direction::Undirected);
        drop(selected);
        let graph = |network: &Network| match *network {
            Network::Nearest(k) => nearest.at_least(strengths[k - 1]),
            Network::Above(cut) => {
                above.at_least(selection.thresholds.iter().filter(|&&t| t <= cut).count() as u8)
            }
        };
        Ok(self.plan.networks.par_iter().map(graph).collect())
    }
}

/// About the memory that a trial takes, for curves of this shape, networks with so many edges in
/// all, and so many weighted clusters.
pub(crate) fn trial_bytes(
    (rows, samples): (usize, usize),
    edges: f64,
    clusters: Option<usize>,
) -> f64 {
    let spectral = clusters.map_or(0, |clusters| Spectral::memory(clusters, rows).0) as f64;
    spectral.max(BYTES_PER_EDGE * edges) + (2 * rows * samples * size_of::<f64>()) as f64
}

/// Runs one trial after another on each of `workers` threads; other threads help within trials.
///
/// A parallel iterator would not do: a thread that waits inside one trial would start another, and
/// memory would have no bound.
fn each(trials: &[Trial], workers: usize, run: impl Fn(Trial) -> Result<()> + Sync) -> Result<()> {
    let next = AtomicUsize::new(0);
    let work = || {
        let claimed = std::iter::from_fn(|| trials.get(next.fetch_add(1, Ordering::Relaxed)));
        claimed
            .copied()
            .try_for_each(&run)
            .inspect_err(|_| next.store(trials.len(), Ordering::Relaxed))
    };
    let results = rayon::broadcast(|thread| if thread.index() < workers { work() } else { Ok(()) });
    results.into_iter().collect()
}
