//! The pipelines' last stages, and whole pipelines without their files.

use std::cell::LazyCell;

use cotempo::engine::Device;
use cotempo::enrichment::{self, Cluster, Collection, Links, Resource, Study, Term};
use cotempo::graph::Quality;
use cotempo::memory::Bytes;
use cotempo::pipeline::{Resources, cgrf, modules, signature};
use cotempo::regulation::{self, Lags};
use cotempo::robustness::{Network, Plan, Sweep};
use criterion::Criterion;

use crate::{ROWS, bench, correlations, prepared, table, with_gaps};

pub fn sweep(c: &mut Criterion) {
    let plan = Plan {
        networks: vec![Network::Nearest(80), Network::Above(0.95)],
        qualities: vec![Quality::Modularity, Quality::Surprise],
        weighted: None,
        sigmas: vec![0.1, 0.3],
        repeats: 2,
        seed: 0,
    };
    let pairs = LazyCell::new(|| correlations(ROWS, 24));
    let sweep = LazyCell::new(|| Sweep { plan: &plan, pairs: &pairs, memory: Bytes::available() });
    bench(c, "sweep/base", &sweep, Sweep::base);
    bench(c, "sweep/trials", &LazyCell::new(|| sweep.base().unwrap()), |base| {
        sweep.run(base, &plan.trials(), |_, _| Ok(()))
    });
}

pub fn regulation(c: &mut Criterion) {
    let (table, options) = (LazyCell::new(|| table(1000, 48)), regulation::Options::default());
    bench(c, "regulation/lagged", &table, |table| {
        regulation::Network::lagged(table.values.view(), &Lags::of(&table.design)?, &options)
    });
    bench(c, "regulation/undirected", &table, |table| {
        regulation::Network::undirected(table.values.view(), &table.design.time_points()?, &options)
    });
}

/// Thirty clusters, against a set and twenty links for each gene.
pub fn enrichment(c: &mut Criterion) {
    let inputs = LazyCell::new(|| {
        let (ids, mut resource) = (table(ROWS, 4).ids, Resource::new("simulated"));
        let genes = Vec::from_iter(ids.iter().map(|id| resource.names.add(id)));
        let after = |first: usize, step: usize| genes[(first + step * step) % genes.len()];
        let term = |first| Term {
            name: format!("set {first}"),
            description: String::new(),
            members: (0..10 + first % 200).map(|step| after(first, step)).collect(),
        };
        let terms = (0..genes.len()).map(term).collect();
        resource.collections.push(Collection { name: "sets".into(), terms });
        let link = |i| ([genes[i / 20], after(i / 20, i % 20 + 1)], 900);
        let pairs = (0..20 * genes.len()).map(link).collect();
        resource.links = Some(Links { pairs, min_score: 400, without_coexpression: false });
        let cluster = |first: usize| Cluster {
            clustering: "simulated".into(),
            name: first.to_string(),
            features: (first..genes.len()).step_by(30).collect(),
        };
        (Study { ids, symbols: Vec::new(), clusters: (0..30).map(cluster).collect() }, [resource])
    });
    bench(c, "enrichment", &inputs, |(study, resources)| Ok(enrichment::run(study, resources, 0)));
}

pub fn whole(c: &mut Criterion) {
    let resources = Resources { device: &Device::Cpu, memory: Bytes::available(), progress: &() };
    let options = cgrf::Options { targets: vec!["g1".into()], ..cgrf::Options::default() };
    bench(c, "pipeline/cgrf", &LazyCell::new(|| prepared(table(ROWS, 48))), |prepared| {
        cgrf::run(prepared, &options, &resources)
    });
    bench(c, "pipeline/modules", &LazyCell::new(|| table(10_000, 200)), |table| {
        modules::run(table.clone(), modules::Options::default(), &resources)
    });
    bench(c, "pipeline/signature", &LazyCell::new(|| with_gaps(ROWS, 12)), |table| {
        signature::run(table.clone(), signature::Options::default(), &resources)
    });
}
