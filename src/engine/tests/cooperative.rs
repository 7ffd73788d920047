//! The cooperative tile, on an adapter that has cooperative matrices.

use super::*;
use crate::engine::kernels::ProductUnit;

fn open_tensor_engine(budget: Budget) -> Option<Engine> {
    let engine = open_gpu(budget)?.restrict_to_unit(ProductUnit::Tensor);
    if engine.is_none() {
        report_skip(
            "COTEMPO_REQUIRE_TENSOR_CORES",
            "NO COOPERATIVE MATRICES: their tile was validated but not executed",
        );
    }
    engine
}

/// Groups of `group_size` rows whose scores differ by less than f16, or even f32, resolves.
fn generate_near_ties(
    row_count: usize,
    sample_count: usize,
    group_size: usize,
    seed: u64,
) -> Array2<f64> {
    let mut values = generate_uniform(row_count, sample_count, seed);
    let group_count = row_count.div_ceil(group_size);
    for row in group_count..row_count * 3 / 4 {
        let distance = [0.0, 1e-7, 1e-5, 1e-3, 3e-2][row % 5];
        let neighbour = &values.row(row % group_count) + &values.row(row) * distance;
        values.row_mut(row).assign(&neighbour);
    }
    // An outlier pushes the rest of its row towards the subnormal range of f16.
    for row in (row_count * 3 / 4..row_count).step_by(3) {
        values[[row, row / 3 % sample_count]] += 10_f64.powi(row as i32 % 9);
    }
    values
}

#[test]
fn selection_equals_the_cpus_with_ragged_edges_and_near_ties() {
    let shapes = [(9, 3), (129, 17), (701, 24), (385, 47), (263, 130)];
    for engine in BUDGETS.into_iter().filter_map(open_tensor_engine) {
        for (seed, (row_count, sample_count)) in (0..).zip(shapes) {
            let mut comparison = Comparison::correlation(generate_near_ties(
                row_count,
                sample_count,
                [8, 90][seed as usize % 2],
                seed,
            ))
            .unwrap();
            if seed == 3 {
                comparison =
                    comparison.against(generate_near_ties(555, sample_count, 8, seed)).unwrap();
            }
            // The thresholds are a pair's exact score, and the value just below it.
            let score = comparison.score(0, 1);
            let selection = Selection {
                thresholds: vec![score, score.next_down(), 0.999],
                ..Selection::nearest(3)
            };
            for sigma in [None, Some(1e-3)] {
                let [actual, expected] = [&engine, &Engine::cpu()].map(|engine| {
                    let pairs = engine.load(comparison.clone()).unwrap();
                    let noisy =
                        sigma.map(|sigma| pairs.add_noise(&Noise::new(seed, sigma, 0)).unwrap());
                    let selected = noisy.unwrap_or(pairs).select(&selection, &()).unwrap();
                    let above = Vec::from_iter((0..row_count).map(|row| selected.above(row)));
                    let to_bits =
                        |neighbour: &Neighbour| (neighbour.column, neighbour.score.to_bits());
                    (Vec::from_iter(selected.nearest.iter().flatten().map(to_bits)), above)
                });
                assert!(actual == expected, "{row_count} x {sample_count}, sigma {sigma:?}");
            }
        }
    }
}

/// The host scans a row whose list is incomplete, which would hide a fault from the test above.
#[test]
fn near_ties_are_resolved_from_the_devices_candidates() {
    let comparison = Arc::new(Comparison::correlation(generate_near_ties(701, 24, 8, 2)).unwrap());
    let selection = Selection::nearest(3);
    let expected =
        Engine::cpu().load((*comparison).clone()).unwrap().select(&selection, &()).unwrap();
    let rescore = |row, candidates: &[kernels::Candidate]| {
        assert!(candidates.len() >= selection.k, "row {row}");
        selection.rescore_nearest(&comparison, row, candidates)
    };
    for engine in BUDGETS.into_iter().filter_map(open_tensor_engine) {
        let (kernels, request) = (
            engine.backend.load(&comparison).unwrap(),
            selection.create_request(&comparison).unwrap(),
        );
        assert!(
            kernels.find_candidates(&request, &rescore, &()).unwrap().nearest == expected.nearest
        );
    }
}

#[test]
fn every_score_is_within_the_error_bound() {
    let Some(engine) = open_tensor_engine(Budget::UNLIMITED) else { return };
    let request = kernels::Request { k: 0, threshold: Some(-2.0), max_pairs: usize::MAX };
    for sample_count in [3, 16, 49, 700] {
        let values = generate_near_ties(140, sample_count, 20, 0);
        let comparison = Arc::new(Comparison::correlation(values).unwrap());
        let kernels = engine.backend.load(&comparison).unwrap();
        let lists = kernels.find_candidates(&request, &|_, _| Vec::new(), &()).unwrap();
        for (row, candidates) in lists.above.iter().enumerate() {
            assert_eq!(candidates.len(), 139 - row);
            for candidate in candidates {
                let error =
                    f64::from(candidate.score) - comparison.score(row, candidate.column as usize);
                assert!(
                    error.abs() < f64::from(lists.error_bound) / 2.0,
                    "{error} at {sample_count} samples"
                );
            }
        }
    }
}

#[test]
fn overlap_has_the_accuracy_of_f32() {
    let (values, soft) =
        (generate_uniform(650, 9, 0), SoftThreshold::new(Sign::Unsigned, 3.0).unwrap());
    for engine in [Budget::UNLIMITED, SMALL].into_iter().filter_map(open_tensor_engine) {
        let actual = compute_upper_overlap(&load_correlation(&engine, &values), soft).unwrap();
        assert_overlap(&actual, &values, soft);
    }
}
