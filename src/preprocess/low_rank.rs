//! The few shapes that span most of a table with gaps: by SVDimpute (Troyanskaya et al. 2001),
//! which is PCA when nothing is missing, or by NIPALS (Wold 1966). Columns are not centred.

use faer::MatRef;
use ndarray::linalg::general_mat_mul;
use ndarray::{Array1, Array2, Axis, Zip};
use rayon::prelude::*;

use super::ROW_MAJOR;
use crate::Result;
use crate::error::ensure;
use crate::stats::basis::{Basis, dot, principal_axes, subtract, where_observed};
use crate::stats::summary::{mean, mean_and_sd};

const MAX_SVD_ROUNDS: usize = 1000;
const MAX_NIPALS_ROUNDS: usize = 500;
/// Rows whose sums one thread adds up.
const CHUNK: usize = 256;

/// Shapes to express rows in.
#[derive(Clone, Debug)]
pub(super) struct LowRank {
    /// Of unit length, strongest first.
    pub loadings: Vec<Vec<f64>>,
    /// Whether a row is fitted by least squares on all loadings, rather than on one after another.
    is_joint: bool,
}

impl LowRank {
    /// Fills the gaps with column means, then again and again with the best fit of this rank.
    pub fn svd(values: &Array2<f64>, rank: Option<usize>) -> Result<Self> {
        let mut filled = values.clone();
        for mut column in filled.columns_mut() {
            let level = Some(mean(column.iter().copied())).filter(|x| !x.is_nan()).unwrap_or(0.0);
            column.mapv_inplace(|value| if value.is_nan() { level } else { value });
        }
        let mut loadings = strong_axes(&filled, rank)?;
        let tolerance = 1e-10 * values.nrows().max(values.ncols()) as f64;
        let mut before = f64::INFINITY;
        for _ in 0..MAX_SVD_ROUNDS {
            let squares;
            (loadings, squares) = refill(values, &mut filled, &loadings);
            if (before - squares).abs() <= tolerance * (f64::EPSILON + squares) {
                break;
            }
            before = squares;
        }
        Ok(Self { loadings, is_joint: true })
    }

    /// Finds one component at a time, by alternating regressions over the observed cells.
    pub fn nipals(values: &Array2<f64>, rank: Option<usize>) -> Result<Self> {
        let weights = values.mapv(|value| f64::from(!value.is_nan()));
        let mut left = values.mapv(|value| if value.is_nan() { 0.0 } else { value });
        let mut loadings = Vec::new();
        for _ in 0..strong_axes(&left, rank)?.len() {
            let (scores, loading) = nipals_component(&left, &weights);
            let rows = Zip::from(left.rows_mut()).and(weights.rows()).and(&scores);
            rows.par_for_each(|mut row, weights, &score| {
                row.scaled_add(-score, &(&weights * &loading));
            });
            loadings.push(loading.to_vec());
        }
        Ok(Self { loadings, is_joint: false })
    }

    /// Writes the best fit of this rank to another table, which has no gaps.
    pub fn fit_afresh(&self, values: &Array2<f64>, fit: &mut Array2<f64>) -> Result<()> {
        let axes = stack(&strong_axes(values, Some(self.loadings.len()))?);
        general_mat_mul(1.0, &values.dot(&axes.t()), &axes, 0.0, fit);
        Ok(())
    }

    /// Writes the fit to the observed cells of a row, at all columns.
    pub fn apply(&self, row: &[f64], fit: &mut [f64]) {
        /// A loading this faint among the observed cells would be blown up in the gaps.
        const UNSEEN: f64 = 1e-6;
        let mut left = where_observed(row.iter().copied(), row);
        let mut earlier: Vec<(Vec<f64>, Vec<f64>, f64)> = Vec::new();
        fit.fill(0.0);
        for loading in &self.loadings {
            let mut shape = loading.clone();
            for (other, seen, size) in &earlier {
                let overlap = dot(&shape, seen) / size;
                subtract(&mut shape, overlap, other);
            }
            let seen = where_observed(shape.iter().copied(), row);
            let size = dot(&seen, &seen);
            if size > UNSEEN {
                let score = dot(&left, &seen) / size;
                subtract(&mut left, score, &seen);
                subtract(fit, -score, &shape);
                earlier.extend(self.is_joint.then_some((shape, seen, size)));
            }
        }
    }
}

/// The top right singular vectors. Without a rank: those that noise could not give, by the
/// Marchenko-Pastur law, and at least two.
fn strong_axes(values: &Array2<f64>, rank: Option<usize>) -> Result<Vec<Vec<f64>>> {
    let (m, n) = values.dim();
    let most = m.min(n) - 1;
    let asked = rank.unwrap_or(1);
    ensure!(
        (1..=most).contains(&asked),
        "a rank of {asked} cannot denoise {m} features at {n} times; --rank may be 1 to {most}"
    );
    let rows = MatRef::from_row_major_slice(values.as_slice().expect(ROW_MAJOR), m, n);
    let (variances, axes) = principal_axes(rows)?;
    // Centring the rows took one dimension.
    let free = (n - 1) as f64;
    let edge = variances.iter().sum::<f64>() / free * (1.0 + (free / m as f64).sqrt()).powi(2);
    let strong = variances.iter().filter(|&&variance| variance > edge).count();
    let axes = axes.col_iter().take(rank.unwrap_or(strong.max(2).min(most)));
    Ok(axes.map(|axis| axis.iter().copied().collect()).collect())
}

fn stack(loadings: &[Vec<f64>]) -> Array2<f64> {
    Array2::from_shape_fn((loadings.len(), loadings[0].len()), |(k, j)| loadings[k][j])
}

/// Copies the fit into the gaps. Returns better loadings, from one step of subspace iteration in
/// place of a new SVD, and the squared error in the observed cells.
fn refill(
    values: &Array2<f64>,
    filled: &mut Array2<f64>,
    loadings: &[Vec<f64>],
) -> (Vec<Vec<f64>>, f64) {
    let axes = stack(loadings);
    let chunks = filled.axis_chunks_iter_mut(Axis(0), CHUNK).into_par_iter();
    let chunks = chunks.zip(values.axis_chunks_iter(Axis(0), CHUNK));
    let parts: Vec<_> = chunks
        .map(|(mut filled, values)| {
            let scores = filled.dot(&axes.t());
            general_mat_mul(1.0, &scores, &axes, 0.0, &mut filled);
            let squares = Zip::from(&mut filled).and(values).fold(0.0, |sum, fit, &value| {
                let known = if value.is_nan() { *fit } else { value };
                sum + (known - std::mem::replace(fit, known)).powi(2)
            });
            (scores.t().dot(&filled), squares)
        })
        .collect();
    let products = parts.iter().fold(Array2::zeros(axes.dim()), |sum, part| sum + &part.0);
    let basis: Basis = products.rows().into_iter().map(|row| row.to_vec()).collect();
    (basis.vectors().to_vec(), parts.iter().map(|part| part.1).sum())
}

/// The scores and loading of the strongest component of `left`, which is zero where `weights` is.
fn nipals_component(left: &Array2<f64>, weights: &Array2<f64>) -> (Array1<f64>, Array1<f64>) {
    let spread = |column: usize| {
        mean_and_sd(&(&left.column(column) / &weights.column(column)).to_vec()).1.max(0.0)
    };
    let spreads: Vec<f64> = (0..left.ncols()).map(spread).collect();
    let widest = (0..spreads.len()).max_by(|&a, &b| spreads[a].total_cmp(&spreads[b]));
    let mut scores = left.column(widest.unwrap_or(0)).to_owned();
    let mut loading = Array1::zeros(left.ncols());
    // Each row's slope on `x`, over its observed cells.
    let regress = |values: &Array2<f64>, weights: &Array2<f64>, x: &Array1<f64>| {
        let squares = x * x;
        Zip::from(values.rows()).and(weights.rows()).par_map_collect(|row, weights| {
            row.dot(x) / weights.dot(&squares).max(f64::MIN_POSITIVE)
        })
    };
    let [columns, column_weights] = [left, weights].map(|x| x.t().as_standard_layout().to_owned());
    for _ in 0..MAX_NIPALS_ROUNDS {
        let mut next = regress(&columns, &column_weights, &scores);
        next /= next.dot(&next).sqrt().max(f64::MIN_POSITIVE);
        scores = regress(left, weights, &next);
        let change = (&next - &loading).pow2().sum();
        loading = next;
        if change <= 1e-9 {
            break;
        }
    }
    (scores, loading)
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::random;

    /// Mixtures of `rank` cosines, and the same with noise and a share of gaps.
    fn mixtures(rank: usize, noise: f64, gaps: f64, seed: u64) -> [Array2<f64>; 2] {
        let mut rng = random::stream(seed, "mixtures", &[]);
        let wave = |(k, j)| ((k + 1) as f64 * (j as f64 + 0.5) * std::f64::consts::PI / 16.0).cos();
        let size = |(_, k)| (rng.random::<f64>() - 0.5) * (1.0 - 0.05 * k as f64);
        let truth =
            Array2::from_shape_fn((600, rank), size).dot(&Array2::from_shape_fn((rank, 16), wave));
        let measure = |x| match rng.random_bool(gaps) {
            true => f64::NAN,
            false => x + noise * (rng.random::<f64>() - 0.5),
        };
        [truth.mapv(measure), truth]
    }

    fn error(model: &LowRank, [values, truth]: &[Array2<f64>; 2]) -> f64 {
        let mut fit = truth.clone();
        for (row, fit) in values.rows().into_iter().zip(fit.rows_mut()) {
            model.apply(row.as_slice().unwrap(), fit.into_slice().unwrap());
        }
        (fit - truth).pow2().mean().unwrap().sqrt()
    }

    #[test]
    fn svd_recovers_the_gaps_of_a_low_rank_table() {
        for rank in 1..5 {
            let tables = mixtures(rank, 0.0, 0.15, rank as u64);
            assert!(error(&LowRank::svd(&tables[0], Some(rank)).unwrap(), &tables) < 1e-8);
        }
    }

    #[test]
    fn both_methods_find_the_rank_and_remove_most_noise() {
        for rank in 2..5 {
            let tables = mixtures(rank, 0.5, 0.05, rank as u64);
            for fit in [LowRank::svd, LowRank::nipals] {
                let model = fit(&tables[0], None).unwrap();
                assert_eq!(model.loadings.len(), rank);
                // The noise has sd 0.144, and rank / 16 of its variance lies along the loadings.
                assert!(error(&model, &tables) < 1.2 * 0.144 * (rank as f64 / 16.0).sqrt());
            }
        }
    }

    #[test]
    fn nipals_is_pca_when_nothing_is_missing() {
        let [values, _] = mixtures(3, 0.5, 0.0, 0);
        let [a, b] = [LowRank::svd, LowRank::nipals].map(|fit| fit(&values, Some(3)).unwrap());
        assert!(a.loadings.iter().zip(&b.loadings).all(|(a, b)| dot(a, b).abs() > 1.0 - 1e-6));
        assert!(LowRank::svd(&values, Some(16)).unwrap_err().to_string().contains("1 to 15"));
    }
}
