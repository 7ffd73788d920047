use rand::RngExt;

use super::*;
use crate::graph::Direction::{self, Directed, Undirected};

const QUALITIES: [Quality; 5] = [
    Quality::Modularity,
    Quality::RbPotts { resolution: 1.5 },
    Quality::Surprise,
    Quality::Significance,
    Quality::Cpm { resolution: 0.2 },
];

fn random_edges(n: u32, seed: u64, chance: impl Fn(u32, u32) -> f64) -> Vec<[u32; 2]> {
    let mut rng = random::stream(seed, "edges", &[]);
    let pairs = (0..n).flat_map(|i| (0..n).map(move |j| [i, j]));
    pairs.filter(|&[i, j]| rng.random_bool(chance(i, j))).collect()
}

#[test]
fn planted_communities_are_found() {
    let planted = Partition::from_labels((0..120).map(|node| node % 6).collect());
    for (seed, direction) in [(1, Directed), (2, Undirected)] {
        let edges = random_edges(120, seed, |i, j| if i % 6 == j % 6 { 0.8 } else { 0.02 });
        let graph = Graph::unweighted(120, &edges, direction);
        for quality in QUALITIES {
            assert_eq!(leiden(&graph, quality, seed).unwrap(), planted, "{quality:?}");
        }
    }
}

#[test]
fn weights_alone_can_define_communities() {
    let edges = random_edges(40, 0, |_, _| 1.0);
    let weights: Vec<_> =
        edges.iter().map(|[i, j]| if i % 4 == j % 4 { 0.9 } else { 0.05 }).collect();
    let graph = Graph::weighted(40, &edges, &weights, Undirected);
    let planted = Partition::from_labels((0..40).map(|node| node % 4).collect());
    for quality in QUALITIES {
        let found = leiden(&graph, quality, 0).ok();
        assert_eq!(found.as_ref(), (quality != Quality::Significance).then_some(&planted));
    }
}

#[test]
fn communities_are_connected() {
    for seed in 0..150 {
        let n = 2 + seed as u32;
        let mean_degree = [0.5, 1.5, 4.0, 200.0][seed as usize % 4];
        let edges = random_edges(n, seed, |_, _| (mean_degree / f64::from(n)).min(1.0));
        let direction: Direction = if seed % 3 == 0 { Directed } else { Undirected };
        let graph = Graph::unweighted(n as usize, &edges, direction);
        for quality in QUALITIES {
            let found = leiden(&graph, quality, seed).unwrap();
            // Spread the lowest node number along the edges inside communities.
            let inner = edges.iter().map(|ends| ends.map(|end| end as usize));
            let inner: Vec<_> =
                inner.filter(|&[i, j]| found.labels()[i] == found.labels()[j]).collect();
            let mut lowest: Vec<u32> = (0..n).collect();
            while inner.iter().any(|&[i, j]| lowest[i] != lowest[j]) {
                for &[i, j] in &inner {
                    [lowest[i], lowest[j]] = [lowest[i].min(lowest[j]); 2];
                }
            }
            assert_eq!(Partition::from_labels(lowest), found, "{quality:?}, seed {seed}");
        }
    }
}

#[test]
fn a_graph_without_edges_is_all_singletons() {
    for n in [0, 1, 5] {
        let graph = Graph::unweighted(n, &[], Undirected);
        for quality in QUALITIES {
            let found = leiden(&graph, quality, 0).unwrap();
            assert_eq!((found.singletons(), quality.of(&graph, &found)), (n, 0.0));
        }
    }
}
