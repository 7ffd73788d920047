//! Scores, neighbours and thresholds against exact scans.

use super::*;

#[test]
fn selection_is_exact_for_any_shape_ties_and_noise() {
    let engines = open_engines();
    for seed in 0..12 {
        let mut rng = random::stream(seed, "shape", &[]);
        let rows = [2, 129, 385, 900][seed as usize % 4] + rng.random_range(0..40);
        let samples = rng.random_range(3..30);
        let mut values = generate_uniform(rows, samples, seed);
        // A block of identical rows, then a block closer together than f32 resolves.
        for row in rows / 8..rows * (seed as usize % 3) / 3 {
            let dispersion = if row < rows / 2 { 0.0 } else { 1e-5 };
            let duplicate = &values.row(0) + &values.row(row) * dispersion;
            values.row_mut(row).assign(&duplicate);
        }
        let mut comparison = Comparison::correlation(values).unwrap();
        if seed % 5 == 4 {
            comparison =
                comparison.against(generate_uniform(rows + 300, samples, seed + 100)).unwrap();
        }
        let selection = Selection {
            // A threshold that is exactly some pair's score must leave that pair out.
            thresholds: vec![0.9, rng.random_range(-0.5..0.9), comparison.score(0, 1)],
            ..Selection::nearest(
                [1, rows - 1, rng.random_range(0..rows.min(30))][seed as usize / 4],
            )
        };
        for engine in &engines {
            let pairs = engine.load(comparison.clone()).unwrap();
            assert_exact(&pairs, &selection);
            assert_exact(&pairs.add_noise(&Noise::new(seed, 0.2, 1)).unwrap(), &selection);
        }
    }
}

#[test]
fn scores_ignore_the_level_and_scale_of_a_row() {
    let values = generate_uniform(5, 11, 0);
    let expected = compute_pearson(&values, None);
    let mut scaled = values.clone();
    for (row, (level, scale)) in
        [(1e6, 1.0), (0.0, 1e-200), (0.0, 1e300), (-3.0, 7.0)].iter().enumerate()
    {
        scaled.row_mut(row).mapv_inplace(|value| level + scale * value);
    }
    let comparison = Comparison::correlation(scaled).unwrap();
    for ((row, column), expected) in expected.indexed_iter() {
        assert!((comparison.score(row, column) - expected).abs() < 1e-9);
    }
}

#[test]
fn noise_is_added_in_the_units_of_the_data() {
    // Unit variance plus noise of variance 0.25 correlates with the original at 1 / sqrt(1.25).
    let values = generate_uniform(1, 40_000, 0) * 12_f64.sqrt();
    let comparison = Comparison::correlation(values.clone()).unwrap().against(values).unwrap();
    let noisy = Engine::cpu().load(comparison).unwrap().add_noise(&Noise::new(0, 0.5, 0)).unwrap();
    assert!((noisy.comparison().score(0, 0) - 0.894_427).abs() < 0.004);
}

#[test]
fn impossible_requests_are_rejected() {
    let values = generate_uniform(300, 6, 0);
    assert!(Comparison::correlation(values.slice(s![.., ..2]).to_owned()).is_err());
    for bad in [
        [0.1; 6],
        [1.0, 2.0, f64::NAN, f64::NAN, f64::NAN, f64::NAN],
        [1.0, 2.0, f64::INFINITY, 0.0, 0.0, 0.0],
    ] {
        assert!(Comparison::correlation(ndarray::arr2(&[bad])).is_err());
    }
    for engine in open_engines() {
        let pairs = load_correlation(&engine, &values);
        let get_error = |selection| pairs.select(&selection, &()).err().unwrap().to_string();
        assert!(get_error(Selection::nearest(300)).contains("only 299 others"));
        assert!(
            get_error(Selection { memory: Bytes(100_000), ..Selection::above(0.0) })
                .contains("memory")
        );
    }
}

#[test]
fn selection_is_exact_with_missing_values_outliers_and_zeros() {
    let engines = open_engines();
    for (seed, kind) in (0..).zip([Correlation::Pearson, Correlation::Spearman, Correlation::Bicor])
    {
        let (mut values, mut rng) =
            (generate_uniform(560, 10, seed), random::stream(seed, "missing values", &[]));
        for ((row, sample), value) in values.indexed_iter_mut() {
            match ((row + sample) % 10, rng.random_range(0..20)) {
                (0..3, _) => {}
                (_, 0) => *value *= 1e6,
                (_, 1..6) => *value = f64::NAN,
                _ if row % 3 == 0 => *value = 0.0,
                _ => {}
            }
        }
        let comparison = Comparison::correlation_by(kind, values).unwrap();
        for engine in &engines {
            let selection = Selection { thresholds: vec![0.8], ..Selection::nearest(6) };
            assert_exact(&engine.load(comparison.clone()).unwrap(), &selection);
        }
    }
}

#[test]
fn distances_are_selected_exactly_and_mirrored_whole() {
    let asymmetric: Arc<PairFunction> = Arc::new(|x, y| (x[0] - 2.0 * y[1]).abs());
    let distances = [
        Distance::Dtw(Dtw::default()),
        Distance::Dtw(Dtw { pattern: StepPattern::Asymmetric, window: Some(2) }),
        Distance::Norm(Norm::Manhattan),
        Distance::Custom { function: asymmetric, symmetric: false },
    ];
    // Rounding makes many ties.
    let values = (generate_uniform(270, 5, 0) * 4.0).round();
    for engine in open_engines() {
        for distance in distances.clone() {
            let pairs =
                engine.load(Comparison::distance(values.clone(), distance).unwrap()).unwrap();
            assert_exact(
                &pairs,
                &Selection { thresholds: vec![2.0, 3.5], ..Selection::nearest(4) },
            );
            let is_exact = |first: usize, row_block: ndarray::ArrayView2<f32>| {
                for ((row, column), &actual) in row_block.indexed_iter().step_by(37) {
                    assert_eq!(f64::from(actual), pairs.comparison().score(first + row, column));
                }
                Ok(())
            };
            match pairs.comparison().is_symmetric() {
                true => pairs.stream_mirrored_matrix(is_exact).unwrap(),
                false => pairs.stream_matrix(None, is_exact).unwrap(),
            }
        }
    }
}

#[test]
fn pruning_loses_no_neighbour_of_smooth_series() {
    let walks = |rows, points, seed| {
        let mut walks = generate_uniform(rows, points, seed) - 0.5;
        walks.column_mut(0).mapv_inplace(|start| 6.0 * start);
        walks.accumulate_axis_inplace(ndarray::Axis(1), |before, step| *step += before);
        walks
    };
    use StepPattern::*;
    for (seed, pattern) in (0..).zip([Squared, Symmetric2, Symmetric1, SymmetricP1, Squared]) {
        let dtw = Dtw { pattern, window: (seed == 2).then_some(9) };
        let mut comparison =
            Comparison::distance(walks(610, 19, seed), Distance::Dtw(dtw)).unwrap();
        if seed == 4 {
            comparison = comparison.against(walks(500, 50, 9)).unwrap();
        }
        for engine in [Engine::cpu(), Engine::new(Arc::new(Cpu::baseline()))] {
            let pairs = engine.load(comparison.clone()).unwrap();
            assert_exact(
                &pairs,
                &Selection { thresholds: vec![0.8], ..Selection::nearest(seed as usize) },
            );
        }
    }
}

#[test]
fn undefined_distances_rank_last_and_impossible_paths_are_rejected() {
    let function: Arc<PairFunction> = Arc::new(|x, y| (x[0] - y[0]).abs());
    let values = ndarray::array![[0.0], [f64::NAN], [5.0], [1.0]];
    let comparison = Comparison::distance(values, Distance::Custom { function, symmetric: true });
    let actual =
        Engine::cpu().load(comparison.unwrap()).unwrap().select(&Selection::nearest(3), &());
    let columns: Vec<_> = actual.unwrap().nearest[0].iter().map(|other| other.column).collect();
    assert_eq!(columns, [3, 2, 1]);

    for (pattern, window) in [(StepPattern::Symmetric2, Some(5)), (StepPattern::SymmetricP1, None)]
    {
        let short =
            Comparison::distance(generate_uniform(2, 4, 0), Distance::Dtw(Dtw { pattern, window }));
        assert!(short.unwrap().against(generate_uniform(2, 10, 0)).is_err());
    }
}
