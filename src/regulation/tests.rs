use faer::linalg::solvers::DenseSolveCore;
use ndarray::{Array2, Axis};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::*;
use crate::random;
use crate::table::Design;

fn noise(features: usize, times: usize, seed: u64) -> (Array2<f64>, Design) {
    let mut rng = random::stream(seed, "series", &[]);
    let values = Array2::from_shape_simple_fn((features, times), || rng.sample(StandardNormal));
    (values, Design::at_times(&Vec::from_iter((0..times).map(|time| time as f64))))
}

fn lagged(values: &Array2<f64>, design: &Design, shrinkage: Option<f64>) -> Result<Network> {
    Network::lagged(values.view(), &Lags::of(design)?, &Options { shrinkage, ..Options::default() })
}

/// The shrunk correlations of equally weighted rows, and the intensity, one pair at a time.
fn plain_shrinkage(rows: &Array2<f64>) -> (Mat<f64>, f64) {
    let (p, n) = (rows.nrows(), rows.ncols() as f64);
    let z = (&rows.t() - rows.mean_axis(Axis(1)).unwrap()) / rows.std_axis(Axis(1), 1.0);
    let products = |i: usize, j: usize| &z.column(i) * &z.column(j);
    let r = |i, j| products(i, j).sum() / (n - 1.0);
    let pairs = || (0..p).flat_map(|i| (0..i).map(move |j| (i, j)));
    let variance: f64 = pairs().map(|(i, j)| products(i, j).var(1.0) * n / (n - 1.0).powi(2)).sum();
    let intensity = (variance / pairs().map(|(i, j)| r(i, j).powi(2)).sum::<f64>()).min(1.0);
    (Mat::from_fn(p, p, |i, j| if i == j { 1.0 } else { (1.0 - intensity) * r(i, j) }), intensity)
}

#[test]
fn edges_are_the_partial_correlations_of_the_shrunk_matrix() {
    for (p, times) in [(5, 30), (14, 9), (8, 9)] {
        let (mut values, design) = noise(p, times, p as u64);
        values.accumulate_axis_inplace(Axis(1), |before, value| *value += before);
        let network = lagged(&values, &design, None).unwrap();
        let both = Array2::from_shape_fn((2 * p, times - 1), |(i, t)| values[[i % p, t + i / p]]);
        let (matrix, intensity) = plain_shrinkage(&both);
        assert!((network.fit.shrinkage - intensity).abs() < 1e-12 && intensity < 0.9);
        assert_eq!(network.edges.len(), p * (p - 1));
        for edge in network.edges {
            let pick = |at| if at < p { at } else { p + edge.target as usize };
            let part = Mat::from_fn(p + 1, p + 1, |i, j| matrix[(pick(i), pick(j))]);
            let (inverse, i) = (part.partial_piv_lu().inverse(), edge.source as usize);
            let expected = -inverse[(i, p)] / (inverse[(i, i)] * inverse[(p, p)]).sqrt();
            assert!((edge.partial_correlation - expected).abs() < 1e-10);
        }
    }
}

#[test]
fn planted_effects_are_found_with_their_sign_and_size() {
    for seed in 0..5 {
        let (mut values, design) = noise(30, 400, seed);
        for time in 1..400 {
            values[[0, time]] += 0.8 * values[[1, time - 1]] - 0.5 * values[[2, time - 1]];
        }
        values.row_mut(2).mapv_inplace(|value| 10.0 * value + 1e6);
        let network = lagged(&values, &design, None).unwrap();
        let ends: Vec<_> = network.significant().iter().map(|e| (e.source, e.target)).collect();
        assert!(ends.starts_with(&[(1, 0), (2, 0)]) && ends.len() < 6, "{ends:?}");
        assert_eq!(network.reported().len(), 150);
        let plain = lagged(&values, &design, Some(0.0)).unwrap().edges;
        assert!(
            (plain[0].coefficient - 0.8).abs() < 0.2 && (plain[1].coefficient + 0.05).abs() < 0.02
        );
    }
}

#[test]
fn a_chain_has_no_undirected_edge_between_its_ends() {
    let (mut values, design) = noise(25, 2000, 0);
    for row in [1, 2] {
        let before = values.row(row - 1).to_owned();
        values.row_mut(row).scaled_add(0.6, &before);
    }
    let options = Options { shrinkage: Some(0.0), ..Options::default() };
    let network = Network::undirected(values.view(), &design.time_points().unwrap(), &options);
    let network = network.unwrap();
    let ends: Vec<_> = network.significant().iter().map(|e| (e.source, e.target)).collect();
    assert!(ends.starts_with(&[(1, 2), (0, 1)]) && !ends.contains(&(0, 2)), "{ends:?}");
    // The inverse covariance of the chain is 1.36, 1.36 and 1 on its diagonal and -0.6 beside it.
    let last = network.edges[0];
    assert!((last.partial_correlation - 0.6 / 1.36_f64.sqrt()).abs() < 0.05);
    assert!((last.coefficient - 0.6).abs() < 0.06);
}

#[test]
fn copies_and_spikes_need_shrinkage_and_nothing_more() {
    let (mut values, design) = noise(6, 12, 0);
    let first = values.row(0).to_owned();
    values.row_mut(1).assign(&first);
    values.row_mut(2).fill(0.1);
    values[[2, 0]] = 3.0;
    let edges = lagged(&values, &design, None).unwrap().edges;
    assert!(edges.iter().all(|e| e.partial_correlation.abs() < 1.0 && e.coefficient.is_finite()));
    let error = lagged(&values, &design, Some(0.0)).unwrap_err();
    assert!(error.to_string().contains("--shrinkage auto"));
    assert!(lagged(&values, &design, Some(1.0)).unwrap().significant().is_empty());
}

#[test]
fn small_networks_of_noise_have_few_edges() {
    let edges = |seed| {
        let (values, design) = noise(3 + seed as usize % 29, [24, 48, 96][seed as usize % 3], seed);
        lagged(&values, &design, None).unwrap().significant().len()
    };
    let counts: Vec<_> = (0..200).map(edges).collect();
    assert!(counts.iter().sum::<usize>() < 60, "{counts:?}");
}
