//! Counting the batch trends in the quiet rows, and estimating them.

use faer::{MatRef, Side};
use rand::seq::SliceRandom;
use rayon::prelude::*;
use statrs::function::beta::inv_beta_reg;

use super::model::Model;
use crate::error::invalid;
use crate::preprocess::Options;
use crate::stats::basis::{dot, lower_gram, principal_axes, subtract};
use crate::stats::summary::standardise;
use crate::{Progress, Result, random};

const PERMUTATIONS: usize = 100;
/// The fewest that can reach `ALPHA`. They serve beyond `MANY_SAMPLES`, where the shuffles' largest
/// shares hardly vary and their cost is cubic.
const FEWEST_PERMUTATIONS: usize = 20;
const MANY_SAMPLES: usize = 250;
/// The most rows that are shuffled. A trend too faint to show in these is not worth removing.
const MOST_ROWS: usize = 3000;
/// The level at which a trend counts.
const ALPHA: f64 = 0.05;

/// The bytes that finding trends in at most this many quiet rows takes: once, and on each thread.
pub(in crate::preprocess) fn memory(rows: usize, samples: usize) -> (f64, f64) {
    let (shuffled, samples) = (rows.min(MOST_ROWS) as f64, samples as f64);
    (48.0 * samples * samples, 8.0 * shuffled * samples + 20.0 * shuffled.min(samples).powi(2))
}

/// The trends of the z-scored `quiet` rows, centred and of unit length.
pub(super) fn find(
    quiet: &[Vec<f64>],
    model: &Model,
    options: &Options,
    progress: &dyn Progress,
) -> Result<Vec<Vec<f64>>> {
    let Some(samples) = quiet.first().map(Vec::len) else { return Ok(Vec::new()) };
    let mut residuals = quiet.concat();
    residuals.par_chunks_mut(samples).for_each(|row| model.remove_from(row));
    // Half of what the design leaves stays for estimating each row's noise.
    let most = (samples - model.protected().len()) / 2;
    let count = count(&residuals, samples, model, options.seed, progress)?.min(most);

    let mut trends = Vec::new();
    for (_, eigentrend) in components(&residuals, samples)?.into_iter().take(count) {
        if !options.unprotected {
            trends.push(by_regression(quiet, &eigentrend));
        } else if let Some(rows) = associated(quiet, &eigentrend) {
            trends.extend(closest_component(&rows, &eigentrend)?);
        } else {
            break;
        }
    }
    Ok(trends.iter().filter_map(|trend| unit(trend)).collect())
}

/// How many leading components hold more of the variance than they do once each row is shuffled.
fn count(
    residuals: &[f64],
    samples: usize,
    model: &Model,
    seed: u64,
    progress: &dyn Progress,
) -> Result<usize> {
    let permutations = if samples > MANY_SAMPLES { FEWEST_PERMUTATIONS } else { PERMUTATIONS };
    progress.stage("counting batch trends", permutations as u64);
    let stride = (residuals.len() / samples).div_ceil(MOST_ROWS);
    let residuals = residuals.chunks(samples).step_by(stride).collect::<Vec<_>>().concat();
    let real = variance_shares(residuals.clone(), samples)?;
    let round = |round: usize| {
        let mut rng = random::stream(seed, "batch permutation", &[round as u64]);
        let mut shuffled = residuals.clone();
        for row in shuffled.chunks_mut(samples) {
            row.shuffle(&mut rng);
            model.remove_from(row);
        }
        progress.advance(1);
        variance_shares(shuffled, samples)
    };
    let rounds: Vec<Vec<f64>> =
        (0..permutations).into_par_iter().map(round).collect::<Result<_>>()?;
    let stands_out = |&k: &usize| {
        let beaten = rounds.iter().filter(|shares| shares[k] > real[k]).count();
        real[k] > 1e-9 && ((beaten + 1) as f64) < ALPHA * (permutations + 1) as f64
    };
    Ok((0..real.len()).take_while(stands_out).count())
}

/// Each principal component's share of the variance, largest first.
fn variance_shares(mut rows: Vec<f64>, samples: usize) -> Result<Vec<f64>> {
    let mut sums = vec![0.0; samples];
    rows.chunks(samples).for_each(|row| subtract(&mut sums, -1.0, row));
    let share = samples as f64 / rows.len() as f64;
    rows.chunks_mut(samples).for_each(|row| subtract(row, share, &sums));
    let rows = MatRef::from_row_major_slice(&rows, rows.len() / samples, samples);
    let tall = if rows.nrows() < samples { rows.transpose() } else { rows };
    let variances = lower_gram(tall).self_adjoint_eigenvalues(Side::Lower);
    let variances =
        variances.map_err(|_| invalid!("the batch trends cannot be counted; pass --batch none"))?;
    let total: f64 = variances.iter().sum();
    Ok(variances.iter().rev().map(|variance| variance / total).collect())
}

/// The squared singular values and right singular vectors of a row-major matrix, largest first.
fn components(rows: &[f64], samples: usize) -> Result<Vec<(f64, Vec<f64>)>> {
    let rows = MatRef::from_row_major_slice(rows, rows.len() / samples, samples);
    let (squares, axes) = principal_axes(rows)?;
    Ok(squares
        .into_iter()
        .zip(axes.col_iter().map(|axis| axis.iter().copied().collect()))
        .collect())
}

/// A residual trend lacks whatever part of the batch effect looks like the design. Regressing the
/// whole rows on their loadings restores it.
fn by_regression(quiet: &[Vec<f64>], eigentrend: &[f64]) -> Vec<f64> {
    let mut trend = vec![0.0; eigentrend.len()];
    quiet.iter().for_each(|row| subtract(&mut trend, -dot(row, eigentrend), row));
    trend
}

/// LIMBR's rows for a trend: those most correlated with it, as many as Storey's estimate says
/// truly are. `None` if it says that none is.
fn associated(quiet: &[Vec<f64>], eigentrend: &[f64]) -> Option<Vec<f64>> {
    let mut rows: Vec<_> = quiet.iter().map(|row| (r_squared(row, eigentrend), row)).collect();
    rows.sort_by(|a, b| b.0.total_cmp(&a.0));
    // Without association r^2 is beta-distributed, and p > 0.5 below its median.
    let median = inv_beta_reg(0.5, (eigentrend.len() - 2) as f64 / 2.0, 0.5);
    let associated =
        rows.len().checked_sub(2 * rows.iter().filter(|row| row.0 < median).count())?;
    Some(rows[..associated.saturating_sub(1)].iter().flat_map(|row| row.1).copied().collect())
}

/// LIMBR's surrogate: the singular vector of those rows that correlates best with the trend.
fn closest_component(rows: &[f64], eigentrend: &[f64]) -> Result<Option<Vec<f64>>> {
    let components = components(rows, eigentrend.len())?;
    let least = 1e-12 * components[0].0;
    let real = components.into_iter().filter(|component| component.0 > least);
    let scored = real.map(|(_, vector)| (r_squared(&vector, eigentrend), vector));
    Ok(scored.max_by(|a, b| a.0.total_cmp(&b.0)).map(|best| best.1))
}

fn r_squared(a: &[f64], b: &[f64]) -> f64 {
    unit(a).zip(unit(b)).map_or(0.0, |(a, b)| dot(&a, &b).powi(2))
}

/// Centred and of unit length, unless constant.
fn unit(values: &[f64]) -> Option<Vec<f64>> {
    let mut values = values.to_vec();
    standardise(&mut values)?;
    let length = dot(&values, &values).sqrt();
    Some(values.iter().map(|x| x / length).collect())
}
