//! Products and the topological overlap of the weights.

use super::*;

#[test]
fn resident_weights_give_bitwise_identical_products() {
    let soft = SoftThreshold::new(Sign::Signed, 5.5).unwrap();
    for (rows, count) in [(1, 1), (7, 17), (193, 48), (1003, 70)] {
        let (values, vectors) = (generate_uniform(rows, 100, 0), generate_uniform(rows, count, 1));
        let pairs = load_correlation(&Engine::cpu(), &values);
        let product = |available_memory| {
            let weights = pairs.load_weights(soft, available_memory).unwrap();
            weights.multiply(vectors.mapv(|value| value as f32).view()).unwrap()
        };
        let weight =
            |(i, j)| if i == j { 0.0 } else { soft.weight(pairs.comparison().score(i, j)) };
        let expected = Array2::from_shape_fn((rows, rows), weight).dot(&vectors);
        let resident = product(Bytes::UNLIMITED);
        assert!(resident.iter().zip(expected).all(|(&a, b)| (f64::from(a) - b).abs() <= 1e-4 * b));
        assert_eq!(resident, product(Bytes(0)), "{rows} rows");
    }
}

#[test]
fn overlap_is_bitwise_identical_under_a_memory_limit() {
    let soft = SoftThreshold::new(Sign::Positive, 2.0).unwrap();
    for rows in [1025, 1061, 1500] {
        let pairs = load_correlation(&Engine::cpu(), &generate_uniform(rows, 7, 0));
        let whole = compute_overlap_matrix(&pairs, soft, Bytes(u64::MAX)).unwrap();
        assert!(compute_overlap_matrix(&pairs, soft, Bytes(0)).unwrap() == whole, "{rows} rows");
    }
}

#[test]
fn overlap_matches_its_definition_and_is_symmetric() {
    let (values, soft) =
        (generate_uniform(650, 9, 0), SoftThreshold::new(Sign::Unsigned, 3.0).unwrap());
    for engine in open_engines() {
        let pairs = load_correlation(&engine, &values);
        let matrix = compute_overlap_matrix(&pairs, soft, Bytes::UNLIMITED).unwrap();
        assert_overlap(&matrix, &values, soft);
        assert!(matrix == matrix.t());
        assert!(compute_upper_overlap(&pairs, soft).unwrap() == matrix.triu(0));
    }
}

#[test]
fn gpu_results_are_independent_of_the_budget_and_the_memory_limit() {
    let (values, soft) =
        (generate_uniform(1061, 7, 0), SoftThreshold::new(Sign::Positive, 2.0).unwrap());
    let compute = |(engine, available_memory): (Engine, Bytes)| {
        let pairs = load_correlation(&engine, &values);
        let weights = pairs.load_weights(soft, available_memory).unwrap();
        // The second product uses the resident panels.
        let product = weights.multiply(values.mapv(|value| value as f32).view()).unwrap();
        [
            weights.multiply(product.view()).unwrap(),
            compute_overlap_matrix(&pairs, soft, available_memory).unwrap(),
        ]
    };
    let engines = BUDGETS.into_iter().filter_map(open_gpu);
    let results = Vec::from_iter(engines.zip([Bytes::UNLIMITED, Bytes(0), Bytes(0)]).map(compute));
    assert!(results.iter().all(|result| *result == results[0]));
}

#[test]
fn repeated_jobs_allocate_nothing_and_overlap_is_read_back_once() {
    let Some(engine) = open_gpu(Budget::UNLIMITED) else { return };
    let pairs = load_correlation(&engine, &generate_uniform(640, 8, 0));
    let profile =
        |job: &mut dyn FnMut() -> Result<()>| engine.backend.profile_job(job).unwrap().unwrap();
    let soft = SoftThreshold::new(Sign::Signed, 6.0).unwrap();
    let overlap = profile(&mut || compute_upper_overlap(&pairs, soft).map(drop));
    assert_eq!(
        (overlap.submission_count, overlap.readback_bytes),
        (1, 640 * 640 * size_of::<f32>())
    );

    let mut select = || pairs.select(&Selection::nearest(5), &()).map(drop);
    profile(&mut select);
    let repeated = profile(&mut select);
    assert_eq!((repeated.submission_count, repeated.allocation_count), (1, 0));
}
