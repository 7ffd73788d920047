//! Ways to cluster.

use std::cell::LazyCell;
use std::sync::OnceLock;

use cotempo::Partition;
use cotempo::cluster::{
    Clusterer, Count, Fuzzy, Linkage, Method, Null, Points, PowerTable, Spectral, gap,
};
use cotempo::distance::{Metric, z_score};
use cotempo::engine::{Device, Noise, Selection, Sign, SoftThreshold};
use cotempo::graph::{Direction, Graph, Quality, leiden};
use cotempo::memory::Bytes;
use cotempo::stats::adjusted_mutual_information;
use criterion::Criterion;
use ndarray::Array2;

use crate::{ROWS, bench, correlations, table};

pub fn graphs(c: &mut Criterion) {
    let edges = LazyCell::new(|| {
        let nearest = correlations(ROWS, 24).select(&Selection::nearest(80), &()).unwrap().nearest;
        let rows = nearest.iter().zip(0..);
        let arrows = rows.flat_map(|(others, row)| others.iter().map(move |to| [row, to.column]));
        (nearest.len(), Vec::from_iter(arrows))
    });
    let build =
        |(nodes, edges): &(_, Vec<_>)| Graph::unweighted(*nodes, edges, Direction::Directed);
    bench(c, "graph/of 80 nearest", &edges, |edges| Ok(build(edges)));
    let graph = LazyCell::new(|| build(&edges));
    for quality in [Quality::Modularity, Quality::Surprise, Quality::Significance] {
        let name = format!("graph/leiden, {}", quality.name());
        bench(c, &name, &graph, |graph| leiden(graph, quality, 0));
    }
    let partitions = LazyCell::new(|| {
        let nodes = graph.nodes() as u32;
        let fragments = (0..nodes).map(|row| row.max(nodes / 3 + row % 50));
        [leiden(&graph, Quality::Surprise, 0).unwrap(), Partition::from_labels(fragments.collect())]
    });
    bench(c, "graph/ami, mostly singletons", &partitions, |[a, b]| {
        Ok(adjusted_mutual_information(a, b))
    });
}

pub fn weighted(c: &mut Criterion) {
    let pairs = LazyCell::new(|| correlations(ROWS, 24));
    bench(c, "weighted/powers", &pairs, |pairs| PowerTable::new(pairs, Sign::Positive, None, &()));
    let spectral =
        Spectral { soft: SoftThreshold::new(Sign::Positive, 12.0).unwrap(), clusters: 30 };
    bench(c, "weighted/eigenvectors", &pairs, |pairs| spectral.embed(pairs, None, Bytes(0)));
    let repeat = LazyCell::new(|| {
        (
            spectral.embed(&pairs, None, Bytes(0)).unwrap(),
            pairs.add_noise(&Noise::new(0, 0.3, 1)).unwrap(),
        )
    });
    bench(c, "weighted/eigenvectors, warm", &repeat, |(near, noisy)| {
        spectral.embed(noisy, Some(near), Bytes(0))
    });
}

pub fn points(c: &mut Criterion) {
    let points = LazyCell::new(|| {
        let mut values = table(ROWS, 24).values;
        z_score(&mut values);
        values
    });
    bench(c, "cluster/k-means", &points, |x| Points::new(x.view())?.kmeans(30, 10, 0));
    bench(c, "cluster/fuzzy", &points, |x| Fuzzy::fit(x.view(), 9, None, 10, 0));
    bench(c, "cluster/gap", &points, |x| gap(x.view(), 0, &()));
    bench(c, "cluster/scree", &points, |x| {
        clusterer(x, &Method::KMeans).cluster(Count::Elbow, true)
    });
    let nine = |x: &_, method: &_| clusterer(x, method).cluster(Count::Exactly(9), false);
    for linkage in [Linkage::Complete, Linkage::Average, Linkage::Ward] {
        let method = Method::Hierarchical { metric: Metric::PEARSON, linkage };
        bench(c, &format!("cluster/{linkage:?} linkage"), &points, |x| nine(x, &method));
    }
    let found = LazyCell::new(|| nine(&points, &Method::KMeans).unwrap().clustering);
    bench(c, "cluster/jackstraw", &found, |found| {
        clusterer(&points, &Method::KMeans).jackstraw(found, Null::Resampled, None)
    });
}

fn clusterer<'a>(points: &'a Array2<f64>, method: &'a Method) -> Clusterer<'a> {
    Clusterer {
        values: points.view(),
        method,
        seed: 0,
        device: &Device::Cpu,
        engine: OnceLock::new(),
        memory: Bytes::available(),
        progress: &(),
    }
}
