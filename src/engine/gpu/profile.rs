//! Measures a job's time on the device, and the device's peak rate.

use std::time::Instant;

use super::device::Gpu;
use super::kernel::{Kernel, Tile};
use crate::Result;
use crate::engine::kernels::DeviceProfile;

/// A peak is measured in a dispatch of at least this duration.
const MIN_PEAK_SECONDS: f64 = 0.02;
/// Enough workgroups to fill the largest GPU many times.
const MAX_PEAK_WORKGROUPS: usize = 1 << 14;
const MAX_PEAK_ITERATIONS: u32 = 1 << 15;
/// One long run may only reflect compilation, an idle clock or a descheduled thread.
const PEAK_RUN_COUNT: usize = 3;
const PEAK_WORKGROUP_SIZE: usize = 256;

/// Runs `job`, which must be the only one on `gpu`.
pub(super) fn profile_job(gpu: &Gpu, job: &mut dyn FnMut() -> Result<()>) -> Result<DeviceProfile> {
    let before = gpu.get_counters();
    if gpu.has_timestamps() {
        gpu.queue.start_timestamps();
    }
    let outcome = job();
    let (timestamps, seconds_per_tick) = gpu.queue.take_timestamps();
    outcome?;
    let [submission_count, allocation_count, readback_bytes] =
        std::array::from_fn(|index| gpu.get_counters()[index] - before[index]);
    let kernel_seconds = Default::default();
    let mut profile =
        DeviceProfile { kernel_seconds, submission_count, allocation_count, readback_bytes };
    for (query_set, kernels) in timestamps {
        let buffer = gpu.allocate::<[u64; 2]>(kernels.len())?;
        gpu.queue.record_commands(|encoder| {
            encoder.resolve_query_set(&query_set, 0..2 * kernels.len() as u32, &buffer, 0);
        });
        let ticks = gpu.start_readback::<[u64; 2]>(&buffer, 0, kernels.len())?.into_vec()?;
        for (kernel, [start, end]) in kernels.into_iter().zip(ticks) {
            let seconds = end.saturating_sub(start) as f64 * seconds_per_tick;
            *profile.kernel_seconds.entry(kernel.get_name()).or_default() += seconds;
        }
    }
    Ok(profile)
}

/// The multiply-adds per second of the units that `tile` runs on.
/// Measuring stops as soon as `sufficient_rate` has been reached.
pub(super) fn measure_peak(gpu: &Gpu, tile: Tile, sufficient_rate: f64) -> Result<f64> {
    let (kernel, work_per_iteration) = match tile {
        Tile::Cooperative(shape) => {
            let subgroup_count = PEAK_WORKGROUP_SIZE / shape.max_subgroup_size as usize;
            (Kernel::MeasureCooperativePeak(shape), subgroup_count * 4 * shape.side.pow(3) as usize)
        }
        _ => (Kernel::MeasureScalarPeak, PEAK_WORKGROUP_SIZE * 128),
    };
    // Operands of zero would draw less power, and so allow a higher clock.
    let values = Vec::from_iter((0..2048).map(|index| (index as f32).sin()));
    let values = gpu.upload(&values)?;
    let (mut workgroup_count, mut iteration_count) = (16, 256_u32);
    let (mut peak, mut long_run_count) = (0.0_f64, 0);
    while peak < sufficient_rate && long_run_count < PEAK_RUN_COUNT {
        let (work, start_time) =
            (workgroup_count * iteration_count as usize * work_per_iteration, Instant::now());
        let immediates = bytemuck::bytes_of(&iteration_count);
        gpu.dispatch(kernel, immediates, &[&[&values]], [workgroup_count, 1, 1], work)?;
        gpu.queue.wait_until_idle()?;
        let seconds = start_time.elapsed().as_secs_f64();
        peak = peak.max(work as f64 / seconds);
        if seconds >= MIN_PEAK_SECONDS || iteration_count >= MAX_PEAK_ITERATIONS {
            long_run_count += 1;
        } else if workgroup_count < MAX_PEAK_WORKGROUPS {
            (workgroup_count, long_run_count) = (4 * workgroup_count, 0);
        } else {
            (iteration_count, long_run_count) = (2 * iteration_count, 0);
        }
    }
    Ok(peak)
}
