//! Correlations and overlap from their definitions, in f64.

use ndarray::{Array2, Axis};

/// The textbook formula.
pub(in crate::engine) fn compute_pearson(
    rows: &Array2<f64>,
    against: Option<&Array2<f64>>,
) -> Array2<f64> {
    let z_scores = |x: &Array2<f64>| {
        let mean = x.sum_axis(Axis(1)).insert_axis(Axis(1)) / x.ncols() as f64;
        (x - &mean) / &x.std_axis(Axis(1), 0.0).insert_axis(Axis(1))
    };
    z_scores(rows).dot(&z_scores(against.unwrap_or(rows)).t()) / rows.ncols() as f64
}

/// The textbook formula over the samples that each pair shares, or 0 if they are under three.
pub(in crate::engine) fn compute_pairwise_pearson(
    rows: &Array2<f64>,
    columns: &Array2<f64>,
) -> Array2<f64> {
    Array2::from_shape_fn((rows.nrows(), columns.nrows()), |(row, column)| {
        let cells = rows.row(row).into_iter().zip(columns.row(column));
        let shared: Vec<_> =
            cells.map(|(&x, &y)| [x, y]).filter(|[x, y]| !(x + y).is_nan()).collect();
        let pair = ndarray::aview2(&shared).t().to_owned();
        if shared.len() < 3 { 0.0 } else { compute_pearson(&pair, None)[[0, 1]] }
    })
}

/// The topological overlap of `weights`, whose diagonal is zero.
pub(in crate::engine) fn compute_overlap(weights: &Array2<f64>) -> Array2<f64> {
    let (square, degrees) = (weights.dot(weights), weights.sum_axis(Axis(1)));
    Array2::from_shape_fn(weights.dim(), |(i, j)| match (weights[[i, j]], i == j) {
        (a, false) => (square[[i, j]] + a) / (degrees[i].min(degrees[j]) + 1.0 - a),
        _ => 1.0,
    })
}
