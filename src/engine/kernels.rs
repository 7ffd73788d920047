//! What a device must provide. Everything else is written once, above this interface.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};
use ndarray::{Array2, ArrayView2};
use serde::Serialize;

use super::comparison::Comparison;
use super::noise::Noise;
use super::soft_threshold::{Sign, SoftThreshold};
use crate::error::ensure;
use crate::memory::Bytes;
use crate::{Progress, Result};

/// Ranges of rows start at a multiple of this.
pub(super) const ROW_ALIGNMENT: usize = 128;

/// The rows of an [`OverlapRequest`] start at a multiple of this.
pub(super) const OVERLAP_BLOCK_ROWS: usize = 512;

pub(super) trait Backend: Send + Sync {
    fn get_name(&self) -> String;

    fn is_cpu(&self) -> bool;

    fn load(&self, comparison: &Arc<Comparison>) -> Result<Box<dyn Kernels>>;

    /// The same GPU, using only `unit` wherever it has a choice. `None` if it has no such unit.
    fn restrict_to_unit(&self, _unit: ProductUnit) -> Option<Arc<dyn Backend>> {
        None
    }

    /// Runs `job`, which must be the only one on the device. Only a GPU has a profile.
    fn profile_job(&self, job: &mut dyn FnMut() -> Result<()>) -> Result<Option<DeviceProfile>> {
        job().map(|()| None)
    }

    /// A GPU's peak rate in multiply-adds per second. Measuring stops at `sufficient_rate`.
    fn measure_peak(&self, _sufficient_rate: f64) -> Result<Option<f64>> {
        Ok(None)
    }
}

/// The part of a GPU that computes dot products.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ProductUnit {
    Scalar,
    Tensor,
}

/// What a job did on a GPU.
#[derive(Serialize)]
pub(crate) struct DeviceProfile {
    /// From timestamp queries, by the name of the shader. Empty if the device has none.
    pub kernel_seconds: BTreeMap<String, f64>,
    pub submission_count: usize,
    pub allocation_count: usize,
    pub readback_bytes: usize,
}

/// A comparison whose rows are on a device. Its scores are similarities, and progress is counted in
/// pairs unless stated otherwise.
pub(super) trait Kernels: Send + Sync {
    /// The same rows with `noise` added. `noisy` is the host's copy of the result, and
    /// `magnification` is how much cancellation magnifies the rounding errors in it.
    fn add_noise(
        &self,
        noise: &Noise,
        noisy: &Arc<Comparison>,
        magnification: f64,
    ) -> Result<Box<dyn Kernels>>;

    /// The maximum error of a score from [`Kernels::compute_scores`].
    fn get_error_bound(&self) -> f32;

    /// The scores of `rows` with all columns, or their weights under `soft`.
    /// If `is_upper_only`, cells left of the diagonal are arbitrary.
    fn compute_scores(
        &self,
        rows: Range<usize>,
        soft: Option<SoftThreshold>,
        is_upper_only: bool,
    ) -> Result<Array2<f32>>;

    /// Each row's sum of weights at each candidate power, without the diagonal.
    fn sum_powers(&self, sign: Sign, progress: &dyn Progress) -> Result<Array2<f32>>;

    /// The weights, without the diagonal. They may take `available_memory` on the host.
    fn load_weights(
        &self,
        soft: SoftThreshold,
        available_memory: Bytes,
    ) -> Box<dyn WeightMatrix + '_>;

    /// Passes blocks of the topological overlap to `sink`, until they cover `request`. A block may
    /// be passed more than once. Progress is counted in multiply-adds.
    fn stream_overlap(
        &self,
        request: &OverlapRequest,
        progress: &dyn Progress,
        sink: &mut OverlapSink,
    ) -> Result<()>;

    /// Finds every pair that might be selected, and few others. Each row's candidates for the k
    /// best pass through `rescore`.
    fn find_candidates(
        &self,
        request: &Request,
        rescore: &Rescorer,
        progress: &dyn Progress,
    ) -> Result<CandidateLists<Neighbour>>;
}

/// Weights that are multiplied many times.
pub(super) trait WeightMatrix: Send + Sync {
    /// The product with `vectors`, which has a row for each column of the weights.
    fn multiply(&self, vectors: ArrayView2<f32>) -> Result<Array2<f32>>;

    /// The operator S A S + L for these weights A, where `scales` has the diagonals of S and L.
    /// `sizes` are the vector counts of its largest product and of its largest block.
    /// `None` if vectors should stay on the host.
    fn create_operator(
        &self,
        _scales: &[[f32; 2]],
        _sizes: [usize; 2],
    ) -> Result<Option<Box<dyn ResidentOperator + '_>>> {
        Ok(None)
    }
}

/// A block of vectors on a device.
pub(crate) struct DeviceVectors {
    pub count: usize,
    pub(super) handle: Box<dyn Any>,
}

/// A symmetric operator whose vectors stay on its device. Vectors are the columns of a matrix.
pub(crate) trait ResidentOperator {
    fn upload(&self, vectors: ArrayView2<f32>) -> Result<DeviceVectors>;

    fn download(&self, vectors: &DeviceVectors) -> Result<Array2<f32>>;

    fn apply(&self, vectors: &DeviceVectors) -> Result<DeviceVectors>;

    /// The sum of each term's vectors times its matrix. The matrices have the same column count.
    fn combine(&self, terms: &[(&DeviceVectors, ArrayView2<f32>)]) -> Result<DeviceVectors>;

    /// The transpose of `left`, times `right`.
    fn compute_inner_products(
        &self,
        left: &DeviceVectors,
        right: &DeviceVectors,
    ) -> Result<Array2<f32>>;
}

pub(super) struct OverlapRequest {
    pub soft: SoftThreshold,
    pub rows: Range<usize>,
    /// Whether cells left of the diagonal may be omitted or arbitrary.
    pub is_upper_only: bool,
    /// Whether a cell must have the same bits as its mirror image.
    pub is_exactly_symmetric: bool,
}

/// Takes the row and column of a block's first cell, and the block.
pub(super) type OverlapSink<'a> = dyn FnMut([usize; 2], ArrayView2<f32>) -> Result<()> + 'a;

/// What [`Kernels::find_candidates`] selects.
pub(super) struct Request {
    /// Neighbours per row; may be 0.
    pub k: usize,
    /// The similarity that pairs must exceed.
    pub threshold: Option<f64>,
    /// The capacity for such pairs.
    pub max_pairs: usize,
}

impl Request {
    /// The lowest approximate score of a pair that might exceed the threshold.
    pub fn get_threshold_cutoff(&self, error_bound: f32) -> f32 {
        self.threshold.map_or(f32::MAX, |threshold| (threshold as f32).next_down() - error_bound)
    }

    pub fn check_capacity(&self, pair_count: usize) -> Result<()> {
        ensure!(
            pair_count <= self.max_pairs,
            "over {} pairs pass the threshold, too many for the memory allowed; tighten it, raise \
             --memory, or take nearest neighbours instead",
            self.max_pairs
        );
        Ok(())
    }
}

/// A column and its approximate score. Mirrors `Candidate` in `shaders/shared/candidates.wgsl`.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Candidate {
    pub column: u32,
    pub score: f32,
}

/// A column and its exact score with some row.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Neighbour {
    /// The column's index.
    pub column: u32,
    /// The score.
    pub score: f64,
}

/// Takes a row and its candidates, and returns its neighbours. With fewer than k candidates, the
/// device's list was incomplete and the row must be scanned exactly.
pub(super) type Rescorer<'a> = dyn Fn(usize, &[Candidate]) -> Vec<Neighbour> + Sync + 'a;

/// Two lists for each row. Candidates are in no particular order.
pub(super) struct CandidateLists<T = Candidate> {
    /// The maximum error of a candidate's score.
    pub error_bound: f32,
    /// The candidates for the k best, or what a [`Rescorer`] made of them.
    pub nearest: Vec<Vec<T>>,
    /// The columns that might exceed the threshold; in a symmetric comparison, only later ones.
    pub above: Vec<Vec<Candidate>>,
}
