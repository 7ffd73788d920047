//! Tests of every engine, and what they share.

mod cooperative;
mod faults;
mod selection;
mod weights;

use std::io::Write;
use std::sync::Arc;

use ndarray::{Array2, s};
use rand::RngExt;

use super::check::check_kernels;
use super::check::reference::{compute_overlap, compute_pearson};
use super::cpu::Cpu;
use super::gpu::Budget;
use super::*;
use crate::memory::Bytes;
use crate::{DeviceError, Error, Result, random};

/// One tile per buffer and per dispatch, and nothing resident.
const TINY: Budget = Budget { buffer_bytes: 1, resident_bytes: 0, dispatch_work: 1 };
/// Several row blocks in several partitions, and some panels resident.
const SMALL: Budget =
    Budget { buffer_bytes: 1 << 20, resident_bytes: 1 << 21, dispatch_work: 1 << 21 };
const BUDGETS: [Budget; 3] = [Budget::UNLIMITED, SMALL, TINY];

/// Fails if `variable` is set, and otherwise reports that some tests did not run.
fn report_skip(variable: &str, notice: &str) {
    assert!(std::env::var_os(variable).is_none(), "{notice}");
    // Not `eprintln!`, which the test harness would hide.
    writeln!(std::io::stderr(), "{notice}").unwrap();
}

pub(super) fn find_adapter() -> Option<Adapter> {
    let adapter = list_adapters().into_iter().next();
    if adapter.is_none() {
        report_skip(
            "COTEMPO_REQUIRE_GPU",
            "NO GPU ADAPTER: the shaders were validated but not executed",
        );
    }
    adapter
}

fn open_gpu(budget: Budget) -> Option<Engine> {
    find_adapter().map(|adapter| Engine::new(Arc::new(adapter.open(budget).unwrap())))
}

pub(crate) fn open_engines() -> Vec<Engine> {
    let cpus = [Engine::cpu(), Engine::new(Arc::new(Cpu::baseline()))];
    cpus.into_iter().chain(BUDGETS.into_iter().filter_map(open_gpu)).collect()
}

fn generate_uniform(rows: usize, samples: usize, seed: u64) -> Array2<f64> {
    let mut rng = random::stream(seed, "table", &[]);
    Array2::from_shape_simple_fn((rows, samples), || rng.random())
}

fn load_correlation(engine: &Engine, values: &Array2<f64>) -> Pairs {
    engine.load(Comparison::correlation(values.clone()).unwrap()).unwrap()
}

/// Compares a selection with sorting every exact score.
fn assert_exact(pairs: &Pairs, selection: &Selection) {
    let actual = pairs.select(selection, &()).unwrap();
    let comparison = pairs.comparison();
    let (rows, columns) = comparison.shape();
    for row in 0..rows {
        let others =
            (0..columns).filter(|&column| column != row || !comparison.is_self_comparison());
        let others: Vec<_> = others.map(|column| column as u32).collect();
        let scores = others.iter().zip(comparison.scores(row, &others));
        let mut all: Vec<_> = scores.map(|(&column, score)| Neighbour { column, score }).collect();
        let exceeded = |score| {
            selection
                .thresholds
                .iter()
                .filter(|&&t| comparison.convert_score(score - t) > 0.0)
                .count() as u8
        };
        let above = all.iter().map(|other| (other.column, exceeded(other.score)));
        let above =
            above.filter(|&(j, n)| n > 0 && (j as usize > row || !comparison.is_symmetric()));
        assert_eq!(actual.above(row), above.collect::<Vec<_>>(), "row {row}, {selection:?}");
        all.sort_by(|a, b| comparison.convert_score(b.score - a.score).total_cmp(&0.0));
        assert_eq!(actual.nearest[row], all[..selection.k], "row {row}, {selection:?}");
    }
}

fn compute_overlap_matrix(
    pairs: &Pairs,
    soft: SoftThreshold,
    available_memory: Bytes,
) -> Result<Array2<f32>> {
    let mut matrix = Array2::zeros(pairs.comparison().shape());
    pairs.stream_overlap_matrix(soft, available_memory, &(), |first, row_block| {
        matrix.slice_mut(s![first..first + row_block.nrows(), ..]).assign(&row_block);
        Ok(())
    })?;
    Ok(matrix)
}

/// The upper triangle of the overlap, with NaN in the cells that were not streamed.
fn compute_upper_overlap(pairs: &Pairs, soft: SoftThreshold) -> Result<Array2<f32>> {
    let mut matrix = Array2::from_elem(pairs.comparison().shape(), f32::NAN);
    pairs.stream_overlap(soft, &(), |[row, column], block| {
        matrix
            .slice_mut(s![row..row + block.nrows(), column..column + block.ncols()])
            .assign(&block);
        Ok(())
    })?;
    Ok(matrix.triu(0))
}

/// Compares `actual` with the upper triangle of the overlap of `values` in f64.
fn assert_overlap(actual: &Array2<f32>, values: &Array2<f64>, soft: SoftThreshold) {
    let mut weights = compute_pearson(values, None).mapv(|r| soft.weight(r));
    weights.diag_mut().fill(0.0);
    let errors = (actual.triu(0).mapv(f64::from) - compute_overlap(&weights).triu(0)).abs();
    assert!(errors.iter().all(|&error| error < 2e-6), "{}", errors.fold(0.0, |a, &b| b.max(a)));
}

#[test]
fn every_kernel_matches_its_reference_at_any_tile_size() {
    for (seed, engine) in (0..).zip(open_engines()) {
        for (kernel, outcome) in check_kernels(&engine, seed).unwrap() {
            outcome.unwrap_or_else(|error| panic!("{kernel} on engine {seed}: {error}"));
        }
    }
}
