use faer::{Mat, Side};

use super::*;
use crate::engine::tests::open_engines;
use crate::engine::{Engine, Noise, Sign};
use crate::simulate::TimeCourse;

fn load_correlation(engine: &Engine, values: Array2<f64>) -> Pairs {
    engine.load(Comparison::correlation(values).unwrap()).unwrap()
}

fn create_settings(power: f64, clusters: usize) -> Spectral {
    Spectral { soft: SoftThreshold::new(Sign::Positive, power).unwrap(), clusters }
}

/// Rows that correlate within their group, and negatively with every other group.
fn load_groups(engine: &Engine, labels: &[u32]) -> Pairs {
    let (mut rng, count) =
        (random::stream(0, "groups", &[]), *labels.iter().max().unwrap() as usize + 1);
    let cell = |(row, sample): (usize, usize)| {
        f64::from(labels[row] as usize == sample) + 1e-3 * rng.random::<f64>()
    };
    load_correlation(engine, Array2::from_shape_fn((labels.len(), count + 2), cell))
}

#[test]
fn components_and_isolated_rows_are_the_clusters_at_any_size() {
    for engine in &open_engines() {
        for (rows, count, isolated) in
            [(1, 1, 0), (2, 2, 0), (5, 2, 1), (64, 6, 0), (300, 10, 2), (700, 25, 3)]
        {
            let labels: Vec<u32> =
                (0..rows).map(|row| row % count).chain(count..count + isolated).collect();
            let (pairs, settings) =
                (load_groups(engine, &labels), create_settings(6.5, (count + isolated) as usize));
            let embedding = settings.embed(&pairs, None, Bytes(0)).unwrap();
            assert!(embedding.converged);
            assert_eq!(
                embedding.cluster(settings.clusters, 0).unwrap(),
                Partition::from_labels(labels),
                "{rows}"
            );
        }
    }
}

#[test]
fn a_component_is_not_split_while_others_must_be_merged() {
    for engine in &open_engines() {
        let labels: Vec<u32> = (0..600).map(|row| row % 30).collect();
        let actual = create_settings(4.0, 3)
            .embed(&load_groups(engine, &labels), None, Bytes(0))
            .unwrap()
            .cluster(3, 0)
            .unwrap();
        assert_eq!(actual.clusters(), 3);
        assert!((30..600).all(|row| actual.labels()[row] == actual.labels()[row % 30]));
    }
}

#[test]
fn cold_and_warm_starts_span_the_space_of_a_dense_solver() {
    for engine in &open_engines() {
        let (n, k) = (500, 9);
        let table = TimeCourse { features: n, rhythmic: 0.8, noise: 0.5, ..TimeCourse::default() }
            .generate(1);
        let (clean, settings) =
            (load_correlation(engine, table.unwrap().values), create_settings(6.0, k));
        let pairs = clean.add_noise(&Noise::new(0, 0.3, 1)).unwrap();
        let weight =
            |i, j| if i == j { 0.0 } else { pairs.comparison().score(i, j).max(0.0).powi(6) };
        let roots: Vec<f64> =
            (0..n).map(|i| (0..n).map(|j| weight(i, j)).sum::<f64>().sqrt()).collect();
        let dense = Mat::from_fn(n, n, |i, j| weight(i, j) / roots[i] / roots[j]);
        let expected =
            dense.self_adjoint_eigen(Side::Lower).unwrap().U().subcols(n - k, k).to_owned();

        for near in [None, Some(&settings.embed(&clean, None, Bytes(0)).unwrap())] {
            let actual = settings.embed(&pairs, near, Bytes(0)).unwrap().vectors;
            let actual = Mat::from_fn(n, k, |i, j| f64::from(actual[[i, j]]) * roots[i]);
            let outside = &actual - &expected * (expected.transpose() * &actual);
            assert!(outside.norm_l2() < 0.03, "{}", outside.norm_l2());
        }
    }
}

#[test]
fn modularity_of_equal_components_is_one_minus_their_fraction() {
    for engine in &open_engines() {
        let labels: Vec<u32> = (0..40).map(|row| row % 4).collect();
        let (weight, modularity) = create_settings(1.0, 4)
            .modularity(&load_groups(engine, &labels), &Partition::from_labels(labels))
            .unwrap();
        assert!((weight - 4.0 * 45.0).abs() < 0.01 && (modularity - 0.75).abs() < 1e-5);
    }
}

#[test]
fn identical_rows_are_never_split() {
    for engine in &open_engines() {
        let profiles =
            TimeCourse { features: 3, ..TimeCourse::default() }.generate(0).unwrap().values;
        let copies: Vec<usize> = (0..300).map(|row| row % 3).collect();
        let embedding = create_settings(12.0, 15).embed(
            &load_correlation(engine, profiles.select(Axis(0), &copies)),
            None,
            Bytes(0),
        );
        let actual = embedding.unwrap().cluster(15, 0).unwrap();
        assert!((3..300).all(|row| actual.labels()[row] == actual.labels()[row % 3]));
    }
}
