//! Decides between the scalar and the cooperative tile.
//!
//! Cooperative matrices are experimental in wgpu, and on some GPUs three f16 products are slower
//! than one in f32. So the cooperative tile is used only after it has been compared with f64 and
//! timed beside the scalar tile on this device.

use std::collections::HashMap;
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant};

use ndarray::Array2;
use rand::RngExt;

use super::device::Gpu;
use super::grid::{Grid, Scoring};
use super::kernel::Tile;
use super::limits::TILE;
use super::select::pairs::{PairCollector, PairList};
use super::series::Series;
use crate::engine::kernels::Request;
use crate::{DeviceError, Result, random};

/// In a job of fewer multiply-adds, the probe would take longer than tensor cores can save.
const MIN_JOB_WORK: f64 = 2e12;
/// The speed-up that is required. A margin keeps noise in the timing from changing the choice.
const MIN_SPEEDUP: f64 = 1.2;
/// Longer series are timed on this many samples.
const MAX_TIMED_SAMPLES: usize = 512;
/// A timing is long enough to hide the latency of a submission.
const MIN_DURATION: Duration = Duration::from_millis(2);

/// The results of probing one device.
#[derive(Default)]
pub(super) struct TileProbe {
    verified_tile: OnceLock<Option<Tile>>,
    /// By the sample count that was timed.
    fastest_tiles: Mutex<HashMap<usize, Tile>>,
}

impl TileProbe {
    /// The cooperative tile, if `gpu` has one that computes correctly.
    pub fn get_verified_tile(&self, gpu: &Gpu) -> Option<Tile> {
        // `get_or_init` could deadlock: a thread that waits on rayon may steal a job that calls it.
        if self.verified_tile.get().is_none() {
            let is_correct = |&tile: &Tile| {
                let outcome = verify_tile(gpu, tile);
                outcome.inspect_err(|error| log::info!("not using tensor cores: {error}")).is_ok()
            };
            _ = self
                .verified_tile
                .set(gpu.fragment_shape.map(Tile::Cooperative).filter(is_correct));
        }
        self.verified_tile.get().copied().flatten()
    }

    /// The faster tile for a job of `job_work` multiply-adds on the series of `grid`.
    pub fn select_tile(&self, grid: Grid, job_work: f64) -> Result<Tile> {
        let cooperative = (job_work >= MIN_JOB_WORK).then(|| self.get_verified_tile(grid.gpu));
        let Some(cooperative) = cooperative.flatten() else { return Ok(Tile::Dot) };
        let sample_count = grid.rows.sample_count.min(MAX_TIMED_SAMPLES);
        let mut fastest_tiles = self.fastest_tiles.lock().expect("no thread has panicked");
        if let Some(&tile) = fastest_tiles.get(&sample_count) {
            return Ok(tile);
        }
        let mut series = grid.rows.clone();
        series.sample_count = sample_count;
        let grid = Grid { rows: &series, columns: &series, is_upper_only: false, ..grid };
        let speedup = measure_speedup(grid, cooperative)?;
        log::debug!(
            "the cooperative tile has a speed-up of {speedup:.2} at {sample_count} samples"
        );
        let tile = if speedup >= MIN_SPEEDUP { cooperative } else { Tile::Dot };
        Ok(*fastest_tiles.entry(sample_count).or_insert(tile))
    }
}

/// The maximum error of `tile` in the dot product of two unit vectors of `sample_count` values.
pub(super) fn get_product_error_bound(tile: Tile, sample_count: usize) -> f64 {
    // A GPU may truncate, so each term can lose an ulp. The cooperative tile has three terms per
    // sample, and its split leaves out up to 8 ulps in each of three places.
    let ulps = if tile == Tile::Dot { sample_count } else { 3 * sample_count + 32 };
    ulps as f64 * f64::from(f32::EPSILON)
}

/// Compares every score of a ragged table with f64. Its rows range from flat to sparse.
fn verify_tile(gpu: &Gpu, tile: Tile) -> Result<()> {
    let (row_count, sample_count) = (TILE + 3, 41);
    let mut rng = random::stream(0, "tile probe", &[]);
    let mut values = Array2::from_shape_fn((row_count, sample_count), |(row, _)| {
        rng.random_range(-0.5..1.0_f64).powi(1 + 4 * (row % 4) as i32)
    });
    values.rows_mut().into_iter().for_each(|mut row| row /= row.dot(&row).sqrt());
    let expected = values.dot(&values.t());
    let request = Request { k: 0, threshold: None, max_pairs: usize::MAX };
    let pairs_by_row = gpu.run_job(|budget| {
        let series = &Series::upload(gpu, budget, &values, None)?;
        let grid = Grid::new(gpu, budget, [series; 2], Scoring::Product(tile));
        let (list, ranges) = (PairList::new(grid, expected.len())?, [0..row_count, 0..row_count]);
        list.filter_pairs(grid, ranges.clone(), -2.0)?;
        let mut collector = PairCollector::new(grid, &request, -2.0);
        collector.add_list(list.start_count(grid, ranges)?)?;
        collector.finish()
    })?;

    let mut actual = Array2::from_elem(expected.dim(), f64::NAN);
    for (row, pairs) in pairs_by_row.iter().enumerate() {
        pairs.iter().for_each(|pair| actual[[row, pair.column as usize]] = pair.score.into());
    }
    let error_bound = get_product_error_bound(tile, sample_count);
    expected.indexed_iter().try_for_each(|(cell, &expected)| {
        DeviceError::check_value(
            format_args!("score {cell:?}"),
            actual[cell],
            expected,
            error_bound,
        )
    })
}

/// The scalar tile's time over that of `cooperative`, in a filter that no score passes.
fn measure_speedup(grid: Grid, cooperative: Tile) -> Result<f64> {
    let (list, all_rows) = (PairList::new(grid, 0)?, &grid.rows.rows);
    let time_tile = |tile, side: usize| {
        let rows = all_rows.start..all_rows.end.min(all_rows.start + side);
        let start_time = Instant::now();
        // A small table is repeated instead.
        for _ in 0..(side / rows.len()).pow(2) {
            let grid = Grid { scoring: Scoring::Product(tile), ..grid };
            list.filter_pairs(grid, [rows.clone(), rows.clone()], f32::MAX)?;
        }
        grid.gpu.queue.wait_until_idle().map(|()| start_time.elapsed())
    };
    // The first dispatch compiles the kernel, and waits for earlier work.
    time_tile(Tile::Dot, TILE)?;
    let mut side = 4 * TILE;
    while time_tile(Tile::Dot, side)? < MIN_DURATION {
        side *= 2;
    }
    let mut durations = [Duration::MAX; 2];
    for index in [0, 1, 0, 1, 0, 1] {
        durations[index] = durations[index].min(time_tile([cooperative, Tile::Dot][index], side)?);
    }
    Ok(durations[1].div_duration_f64(durations[0]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::engine::gpu::limits::Budget;
    use crate::engine::tests::find_adapter;

    /// Which tile is faster depends on the device, so only the decision's consistency is checked.
    #[test]
    fn only_a_large_job_probes_the_cooperative_tile_and_the_choice_is_cached() {
        let Some(adapter) = find_adapter() else { return };
        let backend = adapter.open(Budget::UNLIMITED).unwrap();
        let (gpu, probe, budget) = (&*backend.gpu, TileProbe::default(), Budget::UNLIMITED);
        let values = Array2::from_elem((300, 25), 0.2);
        let series = &Series::upload(gpu, budget, &values, None).unwrap();
        let grid = Grid::new(gpu, budget, [series; 2], Scoring::Product(Tile::Dot));
        assert_eq!(probe.select_tile(grid, MIN_JOB_WORK / 2.0).unwrap(), Tile::Dot);
        assert_eq!(gpu.queue.get_submission_count(), 0);

        let tile = probe.select_tile(grid, MIN_JOB_WORK).unwrap();
        let submission_count = gpu.queue.get_submission_count();
        assert_eq!(submission_count > 0, gpu.fragment_shape.is_some());
        assert!(tile == Tile::Dot || Some(tile) == gpu.fragment_shape.map(Tile::Cooperative));
        assert_eq!(probe.select_tile(grid, MIN_JOB_WORK).unwrap(), tile);
        assert_eq!(gpu.queue.get_submission_count(), submission_count);
    }
}
