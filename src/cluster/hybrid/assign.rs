//! The cut's second stage: rows that reached a fork go to the nearest cluster beneath it.

use std::collections::BTreeMap;

use super::{CUT_HEIGHT, Walk};

/// The rows of each of these `branches`, with those that are assigned to it, ascending.
pub(super) fn complete(walk: &Walk, branches: &[usize]) -> Vec<Vec<usize>> {
    let mut clusters: Vec<_> = branches.iter().map(|&at| walk.branches[at].rows.clone()).collect();
    clusters.iter_mut().for_each(|rows| rows.sort_unstable());
    // A fragment moves whole, and any other row alone.
    let mut guests = BTreeMap::<usize, BTreeMap<_, Vec<usize>>>::new();
    for (row, host) in walk.hosts.iter().enumerate() {
        if let Some(host) = *host {
            let party = walk.fragments[row].ok_or(row);
            guests.entry(host).or_default().entry(party).or_default().push(row);
        }
    }
    if guests.is_empty() {
        return clusters;
    }

    let sums = walk.distances.sums_to(&clusters);
    let sizes: Vec<_> = clusters.iter().map(|rows| rows.len() as f64).collect();
    let reach = |cluster: usize| {
        let farthest = clusters[cluster].iter().map(|&row| sums[cluster][row]).fold(0.0, f32::max);
        let diameter = f64::from(farthest) / (sizes[cluster] - 1.0);
        diameter.max(CUT_HEIGHT)
    };
    let reaches: Vec<_> = (0..clusters.len()).map(reach).collect();
    for (host, parties) in guests {
        let beneath = walk.beneath(host);
        let candidates = Vec::from_iter(beneath.iter().flat_map(|at| branches.binary_search(at)));
        for rows in parties.into_values() {
            let mean = |&cluster: &usize| {
                let sum: f64 = rows.iter().map(|&row| f64::from(sums[cluster][row])).sum();
                (sum / (rows.len() as f64 * sizes[cluster]), cluster)
            };
            let nearest =
                candidates.iter().map(mean).min_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
            if let Some((_, cluster)) = nearest.filter(|&(mean, cluster)| mean < reaches[cluster]) {
                clusters[cluster].extend(rows);
            }
        }
    }
    clusters.iter_mut().for_each(|rows| rows.sort_unstable());
    clusters
}
