use ndarray::Array2;
use rand::RngExt;

use super::*;
use crate::random;
use crate::stats::basis::dot;
use crate::stats::summary::standardise;

/// The tree of points on a line, where a distance is at most `far`.
fn cut(places: &[f64], far: f64, min_size: usize) -> Vec<Vec<usize>> {
    let all: Vec<_> = (0..places.len()).collect();
    let distances = Distances::among(&all, |a, b| (places[a] - places[b]).abs().min(far) as f32);
    let tree = Tree::build(distances.clone(), Linkage::Average, &());
    let mut found = ModuleRules { min_size, ..ModuleRules::default() }.cut(&tree, &distances);
    found.sort();
    found
}

#[test]
fn the_cut_keeps_tight_branches_and_gives_them_only_the_rows_in_reach() {
    let clump = |at: f64, rows: u32| (0..rows).map(move |row| at + 1e-3 * f64::from(row * row));
    // Two modules; a fragment and a row that reach their fork; a row that joins nothing.
    let places = [(0.0, 6), (0.2, 6), (0.6, 3), (-0.5, 1), (9.0, 1)];
    let places: Vec<_> = places.into_iter().flat_map(|(at, rows)| clump(at, rows)).collect();
    let expected = [vec![0, 1, 2, 3, 4, 5, 15], vec![6, 7, 8, 9, 10, 11, 12, 13, 14]];
    assert_eq!(cut(&places, 1.0, 5), expected);
    assert!(cut(&places, 1.0, 16).is_empty());
    assert!(cut(&[0.0; 20], 1.0, 5).is_empty());
}

#[test]
fn an_eigengene_is_the_first_singular_vector() {
    for seed in 0..40 {
        let mut rng = random::stream(seed, "rows", &[]);
        let shape = (rng.random_range(1..60), rng.random_range(4..60));
        let mut rows = Array2::from_shape_simple_fn(shape, || rng.random_range(0.0..1.0));
        // Half of some modules is the other half upside down, so their mean row is flat.
        if seed % 3 == 0 {
            rows = ndarray::concatenate![Axis(0), rows, -&rows].as_standard_layout().into_owned();
        }
        let Eigengene { values, explained } = Eigengene::of(rows.clone());
        rows.outer_iter_mut().for_each(|mut row| _ = standardise(row.as_slice_mut().unwrap()));
        let svd =
            faer::Mat::from_fn(rows.nrows(), shape.1, |i, j| rows[[i, j]]).thin_svd().unwrap();
        let truth: Vec<_> = svd.V().col(0).iter().copied().collect();
        assert!((dot(&values, &truth).abs() - 1.0).abs() < 1e-9, "seed {seed}");
        assert!((explained - svd.S()[0].powi(2) / rows.pow2().sum()).abs() < 1e-9);
        assert!(rows.dot(&ndarray::aview1(&values)).sum() > -1e-9);
    }
}

#[test]
fn pruning_drops_strangers_and_merging_unites_twins_but_not_opposites() {
    let mut rng = random::stream(0, "rows", &[]);
    let mut noise = |shape| Array2::from_shape_simple_fn(shape, || rng.random_range(-1.0..1.0));
    let (factor, mut values) = (noise((1, 200)), noise((50, 200)));
    // Rows 0-19 follow the factor, 20-29 oppose it, and the rest are noise.
    for row in 0..30 {
        values.row_mut(row).scaled_add(if row < 20 { 2.0 } else { -2.0 }, &factor.row(0));
    }
    let first = (0..10).chain([29, 30]).collect();
    let branches = [first, (10..20).collect(), (20..29).collect(), (31..50).collect()];
    let found = |sign| {
        let rules = ModuleRules { sign, min_size: 9, ..ModuleRules::default() };
        Vec::from_iter(rules.refine(&values, &branches).unwrap().into_iter().map(|m| m.rows))
    };
    assert_eq!(found(Sign::Signed), [Vec::from_iter(0..20), Vec::from_iter(20..29)]);
    assert_eq!(found(Sign::Unsigned)[0], Vec::from_iter((0..20).chain([29])));
}
