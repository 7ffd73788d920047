//! The CPU engine: SIMD with run-time dispatch, on rayon.
//!
//! A *scorer* fills a strip of the matrix that fits the first-level cache, and a consumer uses it at
//! once. Threads take blocks of rows, and iterate over the columns a block at a time.

mod arithmetic;
mod overlap;
mod pruning;
mod scorer;
mod select;
mod vectors;
mod weights;

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use fearless_simd::Level;
use ndarray::{Array2, ArrayView2, Axis, s};
use rayon::prelude::*;

use self::scorer::{BLOCK, Panels, STRIP, Scorer, Strip};
use self::vectors::Vectors;
use self::weights::{WeightFunction, add_connectivity};
use super::kernels::{
    Backend, CandidateLists, Kernels, Neighbour, OverlapRequest, OverlapSink, Request, Rescorer,
    WeightMatrix,
};
use super::{CANDIDATE_POWERS, Comparison, Noise, Sign, SoftThreshold};
use crate::memory::Bytes;
use crate::{Progress, Result};

/// With fewer multiply-adds per pair, a weight is computed about as fast as it is fetched.
const MIN_RESIDENT_PAIR_WORK: usize = 96;

#[derive(Clone, Copy)]
pub(super) struct Cpu {
    level: Level,
}

impl Cpu {
    pub fn detect() -> Self {
        Self { level: Level::new() }
    }

    /// The narrowest instructions that the build allows, to test them on a wider machine.
    #[cfg(test)]
    pub fn baseline() -> Self {
        Self { level: Level::baseline() }
    }

    pub fn create_kernels(self, comparison: &Arc<Comparison>) -> Box<dyn Kernels> {
        Box::new(CpuKernels { cpu: self, comparison: comparison.clone(), floats: OnceLock::new() })
    }
}

impl Backend for Cpu {
    fn get_name(&self) -> String {
        let level = format!("{:?}", self.level).to_uppercase();
        format!("CPU ({})", level.split('(').next().unwrap_or_default())
    }

    fn is_cpu(&self) -> bool {
        true
    }

    fn load(&self, comparison: &Arc<Comparison>) -> Result<Box<dyn Kernels>> {
        Ok(self.create_kernels(comparison))
    }
}

struct CpuKernels {
    cpu: Cpu,
    comparison: Arc<Comparison>,
    /// Packed on first use, since selection works in fixed point instead.
    floats: OnceLock<(Scorer, Panels)>,
}

impl CpuKernels {
    fn get_floats(&self) -> &(Scorer, Panels) {
        // `get_or_init` could deadlock: a thread that waits on rayon may steal a job that calls it.
        self.floats.get().unwrap_or_else(|| {
            let scorer = Scorer::pack_floats(self.cpu.level, &self.comparison);
            let panels = scorer.pack_panels(None);
            self.floats.get_or_init(|| (scorer, panels))
        })
    }

    /// Makes `width` values for each of `rows`, by having `consume` see each of their strips in
    /// order of column, with the output rows that the strip belongs to.
    fn fold_strips(
        &self,
        rows: Range<usize>,
        width: usize,
        is_upper_only: bool,
        progress: &dyn Progress,
        consume: impl Fn(&mut Strip, &mut [f32]) + Sync,
    ) -> Array2<f32> {
        let (scorer, panels) = self.get_floats();
        let height = get_task_height(rows.len());
        let mut output = vec![0.0; rows.len() * width];
        output.par_chunks_mut(height * width).enumerate().for_each(|(task, output)| {
            let mut strip = Strip::new(is_upper_only);
            for block in 0..panels.count_blocks() {
                let firsts = (rows.start + task * height..).step_by(STRIP);
                for (first, output) in firsts.zip(output.chunks_mut(STRIP * width)) {
                    scorer.fill(&mut strip, first, panels, block);
                    consume(&mut strip, output);
                }
            }
            progress.advance((output.len() / width * self.comparison.shape().1) as u64);
        });
        Array2::from_shape_vec((rows.len(), width), output).expect("the size fits the shape")
    }

    fn compute_rows(
        &self,
        rows: Range<usize>,
        soft: Option<SoftThreshold>,
        is_upper_only: bool,
    ) -> Array2<f32> {
        let (width, weight_function) = (self.comparison.shape().1, soft.map(WeightFunction::new));
        self.fold_strips(rows, width, is_upper_only, &(), |strip, output| {
            if let Some(weight_function) = weight_function {
                weight_function.apply(self.cpu.level, strip);
            }
            for (scores, output) in strip.scores.iter().zip(output.chunks_mut(width)) {
                output[strip.columns.clone()].copy_from_slice(&scores[..strip.columns.len()]);
            }
        })
    }

    /// The weights of `rows`, with zeros on the diagonal.
    fn compute_adjacency(
        &self,
        rows: Range<usize>,
        soft: SoftThreshold,
        is_upper_only: bool,
    ) -> Array2<f32> {
        let mut weights = self.compute_rows(rows.clone(), Some(soft), is_upper_only);
        if self.comparison.is_symmetric() {
            weights.slice_mut(s![.., rows.start..]).diag_mut().fill(0.0);
        }
        weights
    }
}

impl Kernels for CpuKernels {
    fn add_noise(&self, _: &Noise, noisy: &Arc<Comparison>, _: f64) -> Result<Box<dyn Kernels>> {
        self.cpu.load(noisy)
    }

    fn get_error_bound(&self) -> f32 {
        self.get_floats().0.get_error_bound()
    }

    fn compute_scores(
        &self,
        rows: Range<usize>,
        soft: Option<SoftThreshold>,
        is_upper_only: bool,
    ) -> Result<Array2<f32>> {
        Ok(self.compute_rows(rows, soft, is_upper_only))
    }

    fn sum_powers(&self, sign: Sign, progress: &dyn Progress) -> Result<Array2<f32>> {
        let (rows, is_symmetric) = (0..self.comparison.shape().0, self.comparison.is_symmetric());
        Ok(self.fold_strips(rows, CANDIDATE_POWERS.len(), false, progress, |strip, sums| {
            add_connectivity(self.cpu.level, sign, strip, is_symmetric, sums);
        }))
    }

    fn load_weights(
        &self,
        soft: SoftThreshold,
        available_memory: Bytes,
    ) -> Box<dyn WeightMatrix + '_> {
        let (row_count, column_count) = self.comparison.shape();
        let is_resident = self.comparison.get_pair_work() >= MIN_RESIDENT_PAIR_WORK
            && (size_of::<f32>() * row_count * column_count) as u64 <= available_memory.0;
        let resident = is_resident.then(|| self.compute_adjacency(0..row_count, soft, false));
        Box::new(CpuWeights { kernels: self, soft, resident })
    }

    fn stream_overlap(
        &self,
        request: &OverlapRequest,
        progress: &dyn Progress,
        sink: &mut OverlapSink,
    ) -> Result<()> {
        let compute_adjacency =
            |rows, is_upper_only| self.compute_adjacency(rows, request.soft, is_upper_only);
        let row_count = self.comparison.shape().0;
        overlap::stream_overlap(
            self.cpu.level,
            row_count,
            compute_adjacency,
            request,
            progress,
            sink,
        )
    }

    fn find_candidates(
        &self,
        request: &Request,
        rescore: &Rescorer,
        progress: &dyn Progress,
    ) -> Result<CandidateLists<Neighbour>> {
        let scorer = Scorer::pack_for_selection(self.cpu.level, &self.comparison);
        let CandidateLists { error_bound, nearest, above } =
            select::find_candidates(&scorer, &self.comparison, request, progress)?;
        drop(scorer);
        let nearest = nearest.into_par_iter().enumerate().map(|(row, list)| rescore(row, &list));
        Ok(CandidateLists { error_bound, nearest: nearest.collect(), above })
    }
}

struct CpuWeights<'a> {
    kernels: &'a CpuKernels,
    soft: SoftThreshold,
    /// Without it, each product computes the weights again. Both add in the same order.
    resident: Option<Array2<f32>>,
}

impl WeightMatrix for CpuWeights<'_> {
    fn multiply(&self, vectors: ArrayView2<f32>) -> Result<Array2<f32>> {
        let (level, comparison) = (self.kernels.cpu.level, &self.kernels.comparison);
        let (packed, row_count) = (Vectors::new(level, vectors), comparison.shape().0);
        let product = if let Some(weights) = &self.resident {
            let (mut product, height) =
                (Array2::zeros((row_count, packed.width)), get_task_height(row_count));
            let tasks = product.axis_chunks_iter_mut(Axis(0), height).into_par_iter();
            tasks.zip(weights.axis_chunks_iter(Axis(0), height)).for_each(
                |(mut product, weights)| {
                    // A few blocks at a time, so that the weights are read in long runs.
                    for (index, weights) in weights.axis_chunks_iter(Axis(1), 4 * BLOCK).enumerate()
                    {
                        packed.add_products(weights, index * 4 * BLOCK, product.view_mut());
                    }
                },
            );
            product
        } else {
            let (weight_function, is_symmetric) =
                (WeightFunction::new(self.soft), comparison.is_symmetric());
            self.kernels.fold_strips(0..row_count, packed.width, false, &(), |strip, output| {
                weight_function.apply(level, strip);
                strip.clear_margins(is_symmetric);
                let weights = strip.scores.each_ref().map(|row| &row[..strip.columns.len()]);
                packed.add_product(weights, strip.columns.start, output.chunks_mut(packed.width));
            })
        };
        Ok(product.slice_move(s![.., ..vectors.ncols()]))
    }
}

/// Enough rows to amortise fetching a block of columns, and few enough to balance the threads.
fn get_task_height(rows: usize) -> usize {
    STRIP * (rows / STRIP / 4 / rayon::current_num_threads()).clamp(1, 8)
}
