//! The operations on a loaded comparison. Each checks a sample of what the device returns, and
//! moves the job to the CPU if the device has failed and the engine has that fallback.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use ndarray::{Array2, ArrayView2, Axis, Zip, s};
use rayon::prelude::*;

use super::comparison::Comparison;
use super::cpu::Cpu;
use super::device::Engine;
use super::distance::Distance;
use super::kernels::{Kernels, ROW_ALIGNMENT};
use super::noise::Noise;
use super::select::{Selected, Selection};
use super::soft_threshold::SoftThreshold;
use crate::error::ensure;
use crate::memory::Need;
use crate::text::count;
use crate::{DeviceError, Progress, Result};

/// The size of a row block of the matrix.
const ROW_BLOCK_BYTES: usize = 32 << 20;

impl Engine {
    /// Puts the rows of a comparison on the device.
    pub fn load(&self, comparison: Comparison) -> Result<Pairs> {
        let is_custom = matches!(comparison.get_distance(), Some(Distance::Custom { .. }));
        let engine = if is_custom { Self::cpu() } else { self.clone() };
        Pairs::new(engine.clone(), Arc::new(comparison), |rows| engine.backend.load(rows))
    }
}

/// A [`Comparison`] loaded on an [`Engine`]. Its methods report progress in pairs.
pub struct Pairs {
    engine: Engine,
    comparison: Arc<Comparison>,
    /// `None` if the device had failed by the time of loading.
    kernels: Option<Box<dyn Kernels>>,
    fallback: OnceLock<Box<dyn Kernels>>,
}

impl Pairs {
    pub(super) fn new(
        engine: Engine,
        comparison: Arc<Comparison>,
        load: impl FnOnce(&Arc<Comparison>) -> Result<Box<dyn Kernels>>,
    ) -> Result<Self> {
        let kernels = engine.try_job(|| load(&comparison))?;
        Ok(Self { engine, comparison, kernels, fallback: OnceLock::new() })
    }

    /// The definition of the scores.
    pub fn comparison(&self) -> &Comparison {
        &self.comparison
    }

    /// The memory that a pass over the pairs takes, if it keeps only a few sums for each row.
    pub fn estimate_memory(&self) -> Need {
        let job = format!("comparing {}", count(self.comparison.shape().0, "feature"));
        Need::new(job, self.comparison.packed_bytes() + 300.0 * self.comparison.shape().0 as f64)
    }

    /// The memory that streaming the matrix takes.
    pub fn estimate_matrix_memory(&self) -> Need {
        let (rows, columns) = self.comparison.shape();
        self.estimate_memory()
            .and((size_of::<f32>() * get_block_height(columns).min(rows) * columns) as f64)
    }

    /// The same comparison after adding noise to each of the rows' original values.
    pub fn add_noise(&self, noise: &Noise) -> Result<Self> {
        ensure!(
            self.comparison.supports_noise(),
            "noise needs Pearson's correlation of complete rows"
        );
        let (noisy, magnification) = self.comparison.add_noise(noise);
        Self::new(self.engine.clone(), Arc::new(noisy), |noisy| {
            self.run_job(|kernels| kernels.add_noise(noise, noisy, magnification))
        })
    }

    /// Streams the matrix to `sink`, a row block at a time, with the index of its first row.
    /// With `soft`, it is the matrix of weights. Without, a pair that is not defined is NaN.
    pub fn stream_matrix(
        &self,
        soft: Option<SoftThreshold>,
        mut sink: impl FnMut(usize, ArrayView2<f32>) -> Result<()>,
    ) -> Result<()> {
        self.stream_row_blocks(soft, false, |first, mut row_block| {
            if soft.is_none() && self.comparison.get_pairwise_correlation().is_some() {
                Zip::indexed(&mut row_block).par_for_each(|(row, column), r| {
                    if *r == 0.0 && !self.comparison.is_defined(first + row, column) {
                        *r = f32::NAN;
                    }
                });
            }
            sink(first, row_block.view())
        })
    }

    /// Like [`Pairs::stream_matrix`] in half the time, with arbitrary values left of the diagonal.
    pub fn stream_upper_triangle(
        &self,
        mut sink: impl FnMut(usize, ArrayView2<f32>) -> Result<()>,
    ) -> Result<()> {
        self.stream_row_blocks(None, true, |first, row_block| sink(first, row_block.view()))
    }

    /// Like [`Pairs::stream_matrix`], for a symmetric comparison: each pair is computed once, but the whole
    /// matrix is resident.
    pub fn stream_mirrored_matrix(
        &self,
        mut sink: impl FnMut(usize, ArrayView2<f32>) -> Result<()>,
    ) -> Result<()> {
        assert!(self.comparison.is_symmetric());
        let mut earlier = Vec::new();
        self.stream_row_blocks(None, true, |first, mut row_block| {
            mirror_upper_triangle(&mut row_block, &earlier);
            sink(first, row_block.view()).map(|()| earlier.push(row_block))
        })
    }

    fn stream_row_blocks(
        &self,
        soft: Option<SoftThreshold>,
        is_upper_only: bool,
        mut sink: impl FnMut(usize, Array2<f32>) -> Result<()>,
    ) -> Result<()> {
        let (rows, columns) = self.comparison.shape();
        if soft.is_some() {
            self.require_correlation()?;
        }
        let height = get_block_height(columns);
        (0..rows).step_by(height).try_for_each(|first| {
            sink(
                first,
                self.compute_row_block(first..rows.min(first + height), soft, is_upper_only)?,
            )
        })
    }

    /// The scores or weights of `rows`.
    fn compute_row_block(
        &self,
        rows: Range<usize>,
        soft: Option<SoftThreshold>,
        is_upper_only: bool,
    ) -> Result<Array2<f32>> {
        let (comparison, first) = (self.comparison(), rows.start);
        let mut scores = self.run_job(|kernels| {
            let scores = kernels.compute_scores(rows.clone(), soft, is_upper_only)?;
            for row in list_check_indices(rows.len()).map(|offset| first + offset) {
                let columns = list_check_indices(scores.ncols()).into_iter();
                for column in columns.filter(|&column| !is_upper_only || column >= row) {
                    let actual = scores[[row - first, column]];
                    self.check_score([row, column], actual, soft, kernels.get_error_bound())?;
                }
            }
            Ok(scores)
        })?;
        let mut requested = scores.slice_mut(s![.., if is_upper_only { first } else { 0 }..]);
        if comparison.get_distance().is_some() {
            requested.par_mapv_inplace(|similarity| 0.0 - similarity);
        } else {
            requested.par_mapv_inplace(|r| r.clamp(-1.0, 1.0));
            if comparison.is_self_comparison() {
                scores.slice_mut(s![.., first..]).diag_mut().fill(1.0);
            }
        }
        Ok(scores)
    }

    /// Finds nearest neighbours and pairs above thresholds, in one pass.
    ///
    /// # Errors
    /// If there are not k other rows, or the result would not fit in the memory allowed.
    pub fn select(&self, selection: &Selection, progress: &dyn Progress) -> Result<Selected> {
        let comparison = self.comparison();
        let request = selection.create_request(comparison)?;
        self.run_job(|kernels| {
            let rescore =
                |row, candidates: &_| selection.rescore_nearest(comparison, row, candidates);
            let lists = kernels.find_candidates(&request, &rescore, progress)?;
            let selected = selection.rescore_above(comparison, lists);
            let check_row = |row| selected.check_row(comparison, selection, row);
            list_check_indices(comparison.shape().0).into_par_iter().try_for_each(check_row)?;
            Ok(selected)
        })
    }

    pub(super) fn require_correlation(&self) -> Result<()> {
        ensure!(
            self.comparison.get_distance().is_none(),
            "powers apply to correlations, not distances"
        );
        Ok(())
    }

    /// Runs `job` on the device, or on the CPU if the device has failed.
    pub(super) fn run_job<'a, T>(
        &'a self,
        mut job: impl FnMut(&'a dyn Kernels) -> Result<T>,
    ) -> Result<T> {
        if let Some(kernels) = &self.kernels
            && let Some(result) = self.engine.try_job(|| job(kernels.as_ref()))?
        {
            return Ok(result);
        }
        job(self.fallback.get_or_init(|| Cpu::detect().create_kernels(&self.comparison)).as_ref())
    }

    /// Whether `kernels` are those that replace a failed device.
    pub(super) fn is_fallback(&self, kernels: &dyn Kernels) -> bool {
        self.fallback.get().is_some_and(|fallback| std::ptr::addr_eq(fallback.as_ref(), kernels))
    }

    /// The range of each weight of `row` on a device whose scores are within `error_bound`. The
    /// diagonal is zero.
    pub(super) fn compute_weight_ranges(
        &self,
        soft: SoftThreshold,
        row: usize,
        error_bound: f32,
    ) -> Vec<[f32; 2]> {
        const COLUMNS_PER_TASK: usize = 1024;
        let column_count = self.comparison.shape().1;
        let get_range =
            |(column, r)| match column as usize == row && self.comparison.is_self_comparison() {
                true => [0.0; 2],
                false => soft.get_weight_range(r, error_bound).map(|weight| weight as f32),
            };
        let compute_task = |start: usize| {
            let columns = start as u32..column_count.min(start + COLUMNS_PER_TASK) as u32;
            self.comparison.compute_similarities(row, columns).into_iter().map(get_range)
        };
        (0..column_count)
            .into_par_iter()
            .step_by(COLUMNS_PER_TASK)
            .flat_map_iter(compute_task)
            .collect()
    }

    fn check_score(
        &self,
        [row, column]: [usize; 2],
        actual: f32,
        soft: Option<SoftThreshold>,
        error_bound: f32,
    ) -> Result<()> {
        let exact = self.comparison.compute_similarity(row, column);
        let (expected, tolerance) = match soft.map(|soft| soft.get_weight_range(exact, error_bound))
        {
            Some([min, max]) => (min.midpoint(max), (max - min) / 2.0),
            // A custom distance is only rounded, and may be NaN.
            None if exact.is_nan() || actual == exact as f32 => return Ok(()),
            None => (exact, error_bound.into()),
        };
        let name = format_args!("the score of row {row} and column {column}");
        DeviceError::check_value(name, actual.into(), expected, tolerance)
    }
}

/// Fills the cells left of the diagonal in whole `rows` of a symmetric matrix. `earlier` are all the
/// row blocks above them, which have one height and may omit the columns left of their diagonal.
pub(super) fn mirror_upper_triangle(rows: &mut Array2<f32>, earlier: &[Array2<f32>]) {
    let block_height = earlier.first().map_or(1, Array2::nrows);
    let (height, first_row) = (rows.nrows(), earlier.len() * block_height);
    let upper_width = rows.ncols() - first_row;
    for (i, j) in (0..height).flat_map(|i| (0..i).map(move |j| (i, j))) {
        rows[[i, first_row + j]] = rows[[j, first_row + i]];
    }
    let targets = rows.axis_chunks_iter_mut(Axis(1), block_height).into_par_iter();
    targets.zip(earlier).for_each(|(mut target, above)| {
        let first_column = above.ncols() - upper_width;
        target.assign(&above.slice(s![.., first_column..first_column + height]).t());
    });
}

fn get_block_height(column_count: usize) -> usize {
    (ROW_BLOCK_BYTES / size_of::<f32>()).div_ceil(column_count).next_multiple_of(ROW_ALIGNMENT)
}

/// The indices below `len` that are checked: both ends, where tiling errors show, and one between.
pub(super) fn list_check_indices(len: usize) -> [usize; 3] {
    [0, len * 5 / 8, len - 1]
}
