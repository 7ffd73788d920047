//! The engine's interface, implemented on a GPU.

use std::ops::Range;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2};

use super::adjacency::{Adjacency, ResidentAdjacency};
use super::device::Gpu;
use super::grid::{Grid, Scoring};
use super::kernel::Tile;
use super::limits::Budget;
use super::pairwise::IndexMap;
use super::probe::{TileProbe, get_product_error_bound};
use super::select::Selector;
use super::series::{MAX_SAMPLE_COUNT, Series};
use super::vectors::GpuOperator;
use super::{dtw, overlap, profile, scores};
use crate::engine::correlation::get_pairwise_error_bound;
use crate::engine::kernels::{
    Backend, CandidateLists, DeviceProfile, Kernels, OverlapRequest, OverlapSink, ProductUnit,
    Request, Rescorer, ResidentOperator, WeightMatrix,
};
use crate::engine::sampling::Sampling;
use crate::engine::{
    CANDIDATE_POWERS, Comparison, Distance, Neighbour, Noise, Sign, SoftThreshold,
};
use crate::memory::Bytes;
use crate::{DeviceError, Progress, Result};

/// Probability that a row's sampled cutoff is too high, which forces an exact f64 scan on the host.
const CUTOFF_FAILURE_PROBABILITY: f64 = 1e-6;
/// Up to this many columns, costly scores are all listed rather than partly computed twice.
const MAX_UNSAMPLED_COLUMNS: usize = 8192;

/// For longer series, the cooperative tile's wider error bound adds more rescoring than it saves time.
const MAX_COOPERATIVE_SAMPLES: usize = 2048;

#[derive(Clone)]
pub(in crate::engine) struct GpuBackend {
    pub(super) gpu: Arc<Gpu>,
    probe: Arc<TileProbe>,
    /// Overrides the probe's choice.
    forced_tile: Option<Tile>,
}

impl GpuBackend {
    pub(super) fn open(adapter: &wgpu::Adapter, budget: Budget) -> Result<Self> {
        let gpu = Arc::new(Gpu::open(adapter, budget)?);
        Ok(Self { gpu, probe: Arc::default(), forced_tile: None })
    }

    /// Makes allocations above `byte_count` fail.
    #[cfg(test)]
    pub fn limit_allocations(&self, byte_count: u64) {
        self.gpu.pool.allocation_limit.store(byte_count, std::sync::atomic::Ordering::Relaxed);
    }

    fn select_tile(&self, grid: Grid, job_work: f64) -> Result<Tile> {
        self.forced_tile.map_or_else(|| self.probe.select_tile(grid, job_work), Ok)
    }
}

impl Backend for GpuBackend {
    fn get_name(&self) -> String {
        self.gpu.name.clone()
    }

    fn is_cpu(&self) -> bool {
        false
    }

    fn load(&self, comparison: &Arc<Comparison>) -> Result<Box<dyn Kernels>> {
        let loops_over_samples = matches!(comparison.get_distance(), Some(Distance::Dtw(_)))
            || comparison.get_pairwise_correlation().is_some();
        let max_len = if loops_over_samples { dtw::MAX_ITERATIONS } else { MAX_SAMPLE_COUNT };
        let len = comparison.samples().max(comparison.columns().ncols());
        if len > max_len {
            let reason =
                format!("series of {len} values exceed its maximum series length of {max_len}");
            return Err(DeviceError::Unsupported(reason).into());
        }
        let upload =
            |values| self.gpu.run_job(|budget| Series::upload(&self.gpu, budget, values, None));
        let distance = comparison.get_distance();
        Ok(Box::new(GpuKernels {
            backend: self.clone(),
            comparison: comparison.clone(),
            rows: upload(comparison.rows())?,
            against: (!comparison.is_self_comparison())
                .then(|| upload(comparison.columns()))
                .transpose()?,
            magnification: 1.0,
            distance_error_bound: distance
                .map(|distance| distance.get_error_bound(comparison.rows(), comparison.columns())),
        }))
    }

    fn restrict_to_unit(&self, unit: ProductUnit) -> Option<Arc<dyn Backend>> {
        let tile = match unit {
            ProductUnit::Scalar => Tile::Dot,
            ProductUnit::Tensor => self.probe.get_verified_tile(&self.gpu)?,
        };
        Some(Arc::new(Self { forced_tile: Some(tile), ..self.clone() }))
    }

    fn profile_job(&self, job: &mut dyn FnMut() -> Result<()>) -> Result<Option<DeviceProfile>> {
        profile::profile_job(&self.gpu, job).map(Some)
    }

    fn measure_peak(&self, sufficient_rate: f64) -> Result<Option<f64>> {
        profile::measure_peak(&self.gpu, self.forced_tile.unwrap_or(Tile::Dot), sufficient_rate)
            .map(Some)
    }
}

struct GpuKernels {
    backend: GpuBackend,
    comparison: Arc<Comparison>,
    rows: Series,
    against: Option<Series>,
    /// How much cancellation has magnified the rounding errors in `rows`.
    magnification: f64,
    /// `None` for a correlation.
    distance_error_bound: Option<f32>,
}

impl GpuKernels {
    /// The comparison on the scalar tile, with every tile computed.
    fn get_grid(&self, budget: Budget) -> Grid<'_> {
        let comparison = &*self.comparison;
        let scoring = match (comparison.get_distance(), comparison.get_pairwise_correlation()) {
            (Some(&Distance::Dtw(dtw)), _) => Scoring::Dtw(dtw),
            (Some(&Distance::Norm(norm)), _) => Scoring::Norm(norm),
            (_, Some(_)) => Scoring::Pairwise(comparison, IndexMap::Identity),
            _ => Scoring::Product(Tile::Dot),
        };
        let series = [&self.rows, self.against.as_ref().unwrap_or(&self.rows)];
        let grid = Grid::new(&self.backend.gpu, budget, series, scoring);
        Grid { is_self_comparison: comparison.is_self_comparison(), ..grid }
    }

    fn run_job<'a, T>(&'a self, mut job: impl FnMut(Grid<'a>) -> Result<T>) -> Result<T> {
        self.backend.gpu.run_job(|budget| job(self.get_grid(budget)))
    }

    fn get_tile_error_bound(&self, tile: Tile) -> f32 {
        let sample_count = self.comparison.samples();
        if self.comparison.get_pairwise_correlation().is_some() {
            return 2.0 * get_pairwise_error_bound(sample_count);
        }
        // With noise, the device also sums the squares of each row. Rounding the rows adds the rest.
        let row_ulps = sample_count as f64 + 16.0 * self.magnification;
        let bound =
            get_product_error_bound(tile, sample_count) + row_ulps * f64::from(f32::EPSILON);
        self.distance_error_bound.unwrap_or((bound as f32).min(2.0))
    }

    fn plan_sampling(&self, k: usize) -> Option<Sampling> {
        let (column_count, is_costly) = (self.comparison.shape().1, self.comparison.is_costly());
        let fraction = if is_costly { 1.0 / 64.0 } else { 1.0 / 16.0 };
        let sampling = Sampling::plan(column_count, k, fraction, CUTOFF_FAILURE_PROBABILITY);
        sampling.filter(|_| !is_costly || column_count > MAX_UNSAMPLED_COLUMNS)
    }
}

impl Kernels for GpuKernels {
    fn add_noise(
        &self,
        noise: &Noise,
        noisy: &Arc<Comparison>,
        magnification: f64,
    ) -> Result<Box<dyn Kernels>> {
        Ok(Box::new(Self {
            backend: self.backend.clone(),
            comparison: noisy.clone(),
            rows: self
                .run_job(|grid| self.rows.add_noise(grid.gpu, noise, self.comparison.lengths()))?,
            against: self.against.clone(),
            magnification: (self.magnification + 1.0) * magnification,
            distance_error_bound: None,
        }))
    }

    fn get_error_bound(&self) -> f32 {
        self.get_tile_error_bound(Tile::Dot)
    }

    fn compute_scores(
        &self,
        rows: Range<usize>,
        soft: Option<SoftThreshold>,
        is_upper_only: bool,
    ) -> Result<Array2<f32>> {
        self.run_job(|grid| {
            scores::compute_scores(Grid { is_upper_only, ..grid }, rows.clone(), soft)
        })
    }

    fn sum_powers(&self, sign: Sign, progress: &dyn Progress) -> Result<Array2<f32>> {
        let bases = SoftThreshold::new(sign, 1.0)?;
        let mut sums = Array2::zeros((self.comparison.shape().0, CANDIDATE_POWERS.len()));
        self.run_job(|grid| {
            Adjacency::new(grid, bases, usize::MAX, false).read_row_sums(
                None,
                sums.view_mut(),
                progress,
            )
        })?;
        Ok(sums)
    }

    fn load_weights(&self, soft: SoftThreshold, _: Bytes) -> Box<dyn WeightMatrix + '_> {
        let grid = self.get_grid(Budget::UNLIMITED);
        Box::new(GpuWeights { gpu: grid.gpu, adjacency: ResidentAdjacency::new(grid, soft) })
    }

    fn stream_overlap(
        &self,
        request: &OverlapRequest,
        progress: &dyn Progress,
        sink: &mut OverlapSink,
    ) -> Result<()> {
        let select_tile = |panels: Grid| match request.is_exactly_symmetric {
            // The cooperative tile adds the terms of a cell and of its mirror image in different orders.
            true => Ok(Tile::Dot),
            false => self.backend.select_tile(panels, self.comparison.estimate_overlap_work()),
        };
        self.run_job(|grid| overlap::stream_overlap(grid, request, select_tile, progress, sink))
    }

    fn find_candidates(
        &self,
        request: &Request,
        rescore: &Rescorer,
        progress: &dyn Progress,
    ) -> Result<CandidateLists<Neighbour>> {
        let (comparison, sampling) = (&self.comparison, self.plan_sampling(request.k));
        self.run_job(|mut grid| {
            let mut error_bound = self.get_error_bound();
            if let Scoring::Product(_) = grid.scoring
                && comparison.samples() <= MAX_COOPERATIVE_SAMPLES
            {
                let tile = self.backend.select_tile(grid, comparison.work() / 2.0)?;
                (grid.scoring, error_bound) =
                    (Scoring::Product(tile), self.get_tile_error_bound(tile));
            }
            let upload = |plan: &Sampling| {
                Series::upload(grid.gpu, grid.budget, comparison.columns(), Some(&plan.columns))
            };
            let sample_series = sampling.as_ref().map(upload).transpose()?;
            let sample = (sample_series.as_ref().zip(sampling.as_ref()))
                .map(|(series, plan)| (grid.sample_columns(series, &plan.columns), plan));
            let grid = Grid { is_upper_only: comparison.is_symmetric(), ..grid };
            Selector::new(grid, sample, request, error_bound).find_candidates(rescore, progress)
        })
    }
}

struct GpuWeights<'a> {
    gpu: &'a Gpu,
    adjacency: ResidentAdjacency<'a>,
}

impl WeightMatrix for GpuWeights<'_> {
    fn multiply(&self, vectors: ArrayView2<f32>) -> Result<Array2<f32>> {
        self.adjacency.run_job(|adjacency| adjacency.multiply(vectors))
    }

    fn create_operator(
        &self,
        scales: &[[f32; 2]],
        sizes: [usize; 2],
    ) -> Result<Option<Box<dyn ResidentOperator + '_>>> {
        let operator = GpuOperator::new(self.gpu, &self.adjacency, scales, sizes)?;
        Ok(operator.map(|operator| Box::new(operator) as _))
    }
}
