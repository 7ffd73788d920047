//! Times every kernel: the whole operation with its transfers and, on a GPU, the kernels alone.

use std::sync::Arc;
use std::time::Instant;

use ndarray::{Array2, Axis};
use rand::RngExt;
use rayon::prelude::*;
use serde::Serialize;

use super::kernels::{DeviceProfile, Kernels, OverlapRequest, ProductUnit, Request};
use super::{Comparison, Distance, Dtw, Engine, Noise, Norm, Sign, SoftThreshold, StepPattern};
use crate::memory::Bytes;
use crate::{Result, random};

/// A problem is doubled until it takes this long, so that a fast device is not timed on its latency.
const MIN_SECONDS: f64 = 0.1;
const MAX_CELLS: usize = 1 << 25;
const SAMPLE_COUNTS: [usize; 2] = [24, 480];
const VECTOR_COUNT: usize = 48;

/// One kernel's speed on one problem.
#[derive(Serialize)]
pub(crate) struct Timing {
    pub device: String,
    pub kernel: String,
    pub rows: usize,
    pub samples: usize,
    /// The whole time, with uploads and read-back.
    pub seconds: f64,
    /// Billions of `unit` per second of the whole time.
    pub rate: f64,
    pub unit: &'static str,
    /// The time in which the GPU ran shaders.
    pub device_seconds: Option<f64>,
    /// The measured peak of the GPU's f32 units, or of its tensor cores for a kernel on those.
    pub peak_flops: Option<f64>,
    /// The arithmetic of the problem over what the peak allows in `device_seconds`.
    pub peak_fraction: Option<f64>,
    #[serde(flatten)]
    pub profile: Option<DeviceProfile>,
}

/// What one run of a benchmark has done.
struct Work {
    /// Pairs are ordered, so a symmetric pair counts twice.
    count: usize,
    unit: &'static str,
    /// The multiply-adds, or instructions of that cost, that the problem requires.
    operation_count: usize,
}

#[derive(Clone, Copy)]
struct Benchmark {
    name: &'static str,
    compare: fn(Array2<f64>) -> Result<Comparison>,
    run: fn(&dyn Kernels, &Comparison) -> Result<Work>,
    /// Whether it can run on tensor cores.
    has_tensor_form: bool,
}

fn list_benchmarks() -> [Benchmark; 10] {
    let correlate = |name, run| Benchmark {
        name,
        compare: Comparison::correlation,
        run,
        has_tensor_form: false,
    };
    let search =
        |name, compare| Benchmark { name, compare, run: run_nearest, has_tensor_form: false };
    [
        correlate("scores", run_scores),
        Benchmark { has_tensor_form: true, ..correlate("nearest", run_nearest) },
        Benchmark { has_tensor_form: true, ..correlate("threshold", run_threshold) },
        correlate("noise", run_noise),
        correlate("connectivity", run_connectivity),
        correlate("multiply by 48", run_multiply),
        Benchmark { has_tensor_form: true, ..correlate("overlap", run_overlap) },
        search("nearest, missing cells", |mut values| {
            values.iter_mut().step_by(11).for_each(|value| *value = f64::NAN);
            Comparison::correlation(values)
        }),
        search("nearest, euclidean", |values| {
            Comparison::distance(values, Distance::Norm(Norm::Euclidean))
        }),
        search("nearest, dtw", |values| {
            let dtw = Dtw { pattern: StepPattern::Squared, window: None };
            Comparison::distance(values, Distance::Dtw(dtw))
        }),
    ]
}

/// Times each kernel on short and on long series, and on each unit that can run it.
pub(crate) fn time_kernels(
    engine: &Engine,
    seed: u64,
) -> Result<impl ExactSizeIterator<Item = Result<Timing>>> {
    let scalar = engine.restrict_to_unit(ProductUnit::Scalar).unwrap_or_else(|| engine.clone());
    let mut cases = Vec::new();
    for (unit, engine) in [
        (ProductUnit::Scalar, Some(scalar)),
        (ProductUnit::Tensor, engine.restrict_to_unit(ProductUnit::Tensor)),
    ] {
        let Some(engine) = engine else { continue };
        let peak = engine.backend.measure_peak(f64::INFINITY)?;
        for benchmark in list_benchmarks() {
            if unit == ProductUnit::Scalar || benchmark.has_tensor_form {
                cases.extend(
                    SAMPLE_COUNTS
                        .map(|sample_count| (engine.clone(), unit, peak, benchmark, sample_count)),
                );
            }
        }
    }
    Ok(cases.into_iter().map(move |(engine, unit, peak, benchmark, sample_count)| {
        let (row_count, run) = benchmark.measure_largest_run(&engine, sample_count, seed)?;
        let kernel_seconds = run.profile.iter().flat_map(|profile| profile.kernel_seconds.values());
        let device_seconds = kernel_seconds.copied().reduce(|sum, seconds| sum + seconds);
        // Tensor cores multiply three pairs of f16 parts for each product.
        let (suffix, products) =
            if unit == ProductUnit::Tensor { (", tensor cores", 3) } else { ("", 1) };
        let operation_count = (products * run.work.operation_count) as f64;
        Ok(Timing {
            device: engine.name(),
            kernel: format!("{}{suffix}", benchmark.name),
            rows: row_count,
            samples: sample_count,
            seconds: run.seconds,
            rate: run.work.count as f64 / run.seconds / 1e9,
            unit: run.work.unit,
            device_seconds,
            peak_flops: peak.map(|peak| 2.0 * peak),
            peak_fraction: peak
                .zip(device_seconds)
                .map(|(peak, seconds)| operation_count / (peak * seconds)),
            profile: run.profile,
        })
    }))
}

struct Run {
    seconds: f64,
    work: Work,
    profile: Option<DeviceProfile>,
}

impl Benchmark {
    /// Doubles the row count until a run is long enough, and returns it with the faster of two runs.
    fn measure_largest_run(
        &self,
        engine: &Engine,
        sample_count: usize,
        seed: u64,
    ) -> Result<(usize, Run)> {
        let mut row_count = 128;
        loop {
            let mut values = Array2::zeros((row_count, sample_count));
            let chunks = values.axis_chunks_iter_mut(Axis(0), 128).into_par_iter();
            chunks.enumerate().for_each(|(index, mut chunk)| {
                let mut rng = random::stream(seed, "bench", &[index as u64]);
                chunk.map_inplace(|value| *value = rng.random());
            });
            let comparison = Arc::new((self.compare)(values)?);
            let is_largest = 2 * row_count * sample_count > MAX_CELLS;
            let first = self.measure_run(engine, &comparison)?;
            // The first run may have compiled shaders and allocated buffers.
            if first.seconds >= MIN_SECONDS || is_largest {
                let second = self.measure_run(engine, &comparison)?;
                let run = if first.seconds < second.seconds { first } else { second };
                if run.seconds >= MIN_SECONDS || is_largest {
                    return Ok((row_count, run));
                }
            }
            row_count *= 2;
        }
    }

    fn measure_run(&self, engine: &Engine, comparison: &Arc<Comparison>) -> Result<Run> {
        let mut outcome = None;
        let profile = engine.backend.profile_job(&mut || {
            let start_time = Instant::now();
            let work = (self.run)(engine.backend.load(comparison)?.as_ref(), comparison)?;
            outcome = Some((start_time.elapsed().as_secs_f64(), work));
            Ok(())
        })?;
        let (seconds, work) = outcome.expect("the job has run");
        Ok(Run { seconds, work, profile })
    }
}

/// One pass over all ordered pairs, with `operations_per_pair` for each.
fn count_pairs(comparison: &Comparison, operations_per_pair: f64) -> Work {
    let count = comparison.shape().0.pow(2);
    Work { count, unit: "pairs", operation_count: (count as f64 * operations_per_pair) as usize }
}

fn run_scores(kernels: &dyn Kernels, comparison: &Comparison) -> Result<Work> {
    let row_count = comparison.shape().0;
    for first_row in (0..row_count).step_by(512) {
        kernels.compute_scores(first_row..row_count.min(first_row + 512), None, false)?;
    }
    Ok(count_pairs(comparison, comparison.samples() as f64))
}

fn run_nearest(kernels: &dyn Kernels, comparison: &Comparison) -> Result<Work> {
    let request = Request { k: 20, threshold: None, max_pairs: 0 };
    kernels.find_candidates(&request, &|_, _| Vec::new(), &())?;
    let operations_per_sample = match comparison.get_distance() {
        // Only the cells that are computed count. Each is a subtraction, two minima and a multiply-add.
        Some(Distance::Dtw(_)) => {
            let count = (comparison.shape().0 * comparison.samples()).pow(2) / 2;
            return Ok(Work { count, unit: "cells", operation_count: 4 * count });
        }
        Some(_) => 2.0,
        None if comparison.get_pairwise_correlation().is_some() => 6.0,
        None => 1.0,
    };
    Ok(count_pairs(comparison, operations_per_sample * comparison.samples() as f64 / 2.0))
}

fn run_threshold(kernels: &dyn Kernels, comparison: &Comparison) -> Result<Work> {
    // About one pair in ten thousand passes.
    let threshold = Some((3.7 / (comparison.samples() as f64 - 3.0).sqrt()).tanh());
    let request = Request { k: 0, threshold, max_pairs: usize::MAX };
    kernels.find_candidates(&request, &|_, _| Vec::new(), &())?;
    Ok(count_pairs(comparison, comparison.samples() as f64 / 2.0))
}

fn run_noise(kernels: &dyn Kernels, comparison: &Comparison) -> Result<Work> {
    let noise = Noise::new(0, 0.5, 1);
    let (noisy, magnification) = comparison.add_noise(&noise);
    // Reading a row's scores waits for the device.
    kernels.add_noise(&noise, &Arc::new(noisy), magnification)?.compute_scores(
        0..1,
        None,
        false,
    )?;
    // Philox takes about 60 integer operations per variate.
    let count = comparison.shape().0 * comparison.samples();
    Ok(Work { count, unit: "cells", operation_count: 60 * count })
}

fn run_connectivity(kernels: &dyn Kernels, comparison: &Comparison) -> Result<Work> {
    let power_count = kernels.sum_powers(Sign::Positive, &())?.ncols();
    Ok(count_pairs(comparison, (comparison.samples() + power_count) as f64))
}

fn run_multiply(kernels: &dyn Kernels, comparison: &Comparison) -> Result<Work> {
    let vectors = Array2::ones((comparison.shape().0, VECTOR_COUNT));
    let weights = kernels.load_weights(SoftThreshold::new(Sign::Positive, 12.0)?, Bytes(0));
    weights.multiply(vectors.view())?;
    Ok(count_pairs(comparison, (comparison.samples() + VECTOR_COUNT) as f64))
}

fn run_overlap(kernels: &dyn Kernels, comparison: &Comparison) -> Result<Work> {
    let (row_count, soft) = (comparison.shape().0, SoftThreshold::new(Sign::Signed, 12.0)?);
    let request = OverlapRequest {
        soft,
        rows: 0..row_count,
        is_upper_only: true,
        is_exactly_symmetric: false,
    };
    kernels.stream_overlap(&request, &(), &mut |_, _| Ok(()))?;
    // Half of the cells, with two floating-point operations for each term.
    Ok(Work { count: row_count.pow(3), unit: "FLOP", operation_count: row_count.pow(3) / 2 })
}
