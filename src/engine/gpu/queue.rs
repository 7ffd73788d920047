//! Batches the commands of all threads into few submissions, and waits for them.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use wgpu::{BindGroup, CommandEncoder, ComputePass, ComputePipeline, PollError, SubmissionIndex};

use super::fault::FaultState;
use super::kernel::Kernel;
use super::pacer::{Pacer, Workload};
use crate::{DeviceError, Result};

/// Enough submissions to keep the device busy while the host records the next.
const MAX_IN_FLIGHT: usize = 3;
/// Bounds the host's time to encode a submission, and the device's overhead in it.
const MAX_DISPATCHES: usize = 1024;
const PASSES_PER_QUERY_SET: u32 = wgpu::QUERY_SET_MAX_QUERIES / 2;

pub(super) struct Timing {
    /// The intended duration of a submission.
    pub target: Duration,
    /// A device is considered hung after one wait of this duration.
    pub timeout: Duration,
}

pub(super) struct Dispatch<'a> {
    pub kernel: Kernel,
    pub pipeline: &'a ComputePipeline,
    pub bind_group: &'a BindGroup,
    pub immediates: &'a [u8],
    pub workgroup_counts: [usize; 3],
    /// Its cost in multiply-adds.
    pub work: usize,
}

/// The number of submissions that precede a batch of commands.
#[derive(Clone, Copy)]
pub(super) struct BatchNumber(usize);

/// A query set, and the kernel of the pass that each of its pairs of timestamps encloses.
pub(super) type Timestamps = (wgpu::QuerySet, Vec<Kernel>);

/// The commands that have not been submitted yet.
struct Batch {
    /// Stays open across consecutive dispatches of one kernel. It must be dropped before `encoder`.
    pass: Option<(Kernel, ComputePass<'static>)>,
    encoder: CommandEncoder,
    workload: Workload,
    dispatch_count: usize,
}

struct Submission {
    number: usize,
    index: SubmissionIndex,
    workload: Workload,
    submit_time: Instant,
    /// When the device started it, if the host has observed that.
    start_time: Option<Instant>,
}

struct QueueState {
    batch: Option<Batch>,
    in_flight: VecDeque<Submission>,
    submission_count: usize,
    pacer: Pacer,
    /// `None` unless passes are being timed.
    timestamps: Option<Vec<Timestamps>>,
}

pub(super) struct Queue {
    device: wgpu::Device,
    queue: wgpu::Queue,
    fault: FaultState,
    timeout: Duration,
    state: Mutex<QueueState>,
}

impl Queue {
    pub fn new(
        device: &wgpu::Device,
        queue: wgpu::Queue,
        fault: &FaultState,
        timing: Timing,
    ) -> Self {
        let state = QueueState {
            batch: None,
            in_flight: VecDeque::new(),
            submission_count: 0,
            pacer: Pacer::new(timing.target.as_secs_f64()),
            timestamps: None,
        };
        let (device, fault, timeout) = (device.clone(), fault.clone(), timing.timeout);
        Self { device, queue, fault, timeout, state: Mutex::new(state) }
    }

    /// The multiply-adds of `kernel` that fill one submission.
    pub fn get_capacity(&self, kernel: Kernel) -> usize {
        self.lock_state().pacer.get_capacity(kernel) as usize
    }

    /// Records a dispatch. The pending batch is submitted first if both would take too long.
    pub fn record_dispatch(&self, dispatch: &Dispatch) -> Result<()> {
        let (kernel, mut guard) = (dispatch.kernel, self.lock_state());
        let state = &mut *guard;
        if let Some(batch) = &state.batch {
            let added_load = dispatch.work as f64 / state.pacer.get_capacity(kernel);
            let load = state.pacer.get_load(&batch.workload) + added_load;
            if (load > 1.5 && batch.dispatch_count > 0) || batch.dispatch_count >= MAX_DISPATCHES {
                self.submit_batch(state)?;
            }
        }
        let batch = state.batch.get_or_insert_with(|| self.create_batch());
        batch.pass.take_if(|(open_kernel, _)| *open_kernel != kernel);
        let (_, pass) = batch.pass.get_or_insert_with(|| {
            let timestamp_writes =
                state.timestamps.as_mut().map(|sets| self.reserve_timestamps(sets, kernel));
            let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
            let mut pass = batch.encoder.begin_compute_pass(&descriptor).forget_lifetime();
            pass.set_pipeline(dispatch.pipeline);
            (kernel, pass)
        });
        pass.set_bind_group(0, dispatch.bind_group, &[]);
        pass.set_immediates(0, dispatch.immediates);
        let [x, y, z] = dispatch.workgroup_counts.map(|count| count as u32);
        pass.dispatch_workgroups(x, y, z);
        *batch.workload.entry(kernel).or_default() += dispatch.work as f64;
        batch.dispatch_count += 1;
        Ok(())
    }

    /// Records copies or other commands outside a pass.
    pub fn record_commands(&self, encode: impl FnOnce(&mut CommandEncoder)) -> BatchNumber {
        let mut state = self.lock_state();
        let batch = state.batch.get_or_insert_with(|| self.create_batch());
        batch.pass = None;
        encode(&mut batch.encoder);
        BatchNumber(state.submission_count)
    }

    /// Submits the pending commands, if there are any.
    pub fn submit(&self) -> Result<()> {
        self.submit_batch(&mut self.lock_state())
    }

    /// Waits until a batch has been executed.
    ///
    /// A pending batch is submitted only when the device is idle. Until then other threads add their
    /// commands to it, so that concurrent small jobs share submissions.
    pub fn wait_for_batch(&self, BatchNumber(number): BatchNumber) -> Result<()> {
        loop {
            let mut state = self.lock_state();
            if state.in_flight.is_empty() && number == state.submission_count {
                self.submit_batch(&mut state)?;
            }
            let Some(oldest) = state.in_flight.front().filter(|oldest| oldest.number <= number)
            else {
                return self.fault.check_health();
            };
            let (oldest_number, index) = (oldest.number, oldest.index.clone());
            drop(state);
            let has_blocked = self.wait_for_submission(index)?;
            let mut state = self.lock_state();
            if state.in_flight.front().is_some_and(|oldest| oldest.number == oldest_number) {
                state.retire_oldest(has_blocked);
            }
        }
    }

    /// Waits until every command recorded so far has been executed.
    pub fn wait_until_idle(&self) -> Result<()> {
        self.wait_for_batch(self.record_commands(|_| {}))
    }

    pub fn get_timeout(&self) -> Duration {
        self.timeout
    }

    pub fn get_submission_count(&self) -> usize {
        self.lock_state().submission_count
    }

    /// Starts to enclose each pass in timestamps. The device must support them.
    pub fn start_timestamps(&self) {
        self.lock_state().timestamps = Some(Vec::new());
    }

    /// Stops timing passes. Returns their timestamps, and the seconds per tick.
    pub fn take_timestamps(&self) -> (Vec<Timestamps>, f64) {
        let timestamps = self.lock_state().timestamps.take().unwrap_or_default();
        (timestamps, f64::from(self.queue.get_timestamp_period()) * 1e-9)
    }

    fn create_batch(&self) -> Batch {
        let encoder = self.device.create_command_encoder(&Default::default());
        Batch { pass: None, encoder, workload: Workload::new(), dispatch_count: 0 }
    }

    fn reserve_timestamps<'a>(
        &self,
        sets: &'a mut Vec<Timestamps>,
        kernel: Kernel,
    ) -> wgpu::ComputePassTimestampWrites<'a> {
        if sets.last().is_none_or(|(_, kernels)| kernels.len() == PASSES_PER_QUERY_SET as usize) {
            let (ty, count) = (wgpu::QueryType::Timestamp, 2 * PASSES_PER_QUERY_SET);
            let descriptor = wgpu::QuerySetDescriptor { label: None, ty, count };
            sets.push((self.device.create_query_set(&descriptor), Vec::new()));
        }
        let (query_set, kernels) = sets.last_mut().expect("a query set has been created");
        let index = 2 * kernels.len() as u32;
        kernels.push(kernel);
        wgpu::ComputePassTimestampWrites {
            query_set,
            beginning_of_pass_write_index: Some(index),
            end_of_pass_write_index: Some(index + 1),
        }
    }

    fn submit_batch(&self, state: &mut QueueState) -> Result<()> {
        self.fault.check_health()?;
        let Some(Batch { pass, encoder, workload, .. }) = state.batch.take() else { return Ok(()) };
        drop(pass);
        let index = self.fault.catch_panic(|| self.queue.submit([encoder.finish()]))?;
        let rejected = || DeviceError::Driver("the driver rejected a submission".into());
        let index = index.ok_or_else(|| self.fault.record_fault(rejected()))?;
        let (number, now) = (state.submission_count, Instant::now());
        state.submission_count += 1;
        let submission =
            Submission { number, index, workload, submit_time: now, start_time: Some(now) };
        state.in_flight.push_back(submission);
        if state.in_flight.len() >= MAX_IN_FLIGHT {
            let has_blocked = self.wait_for_submission(state.in_flight[0].index.clone())?;
            state.retire_oldest(has_blocked);
        }
        self.fault.check_health()
    }

    /// Returns whether the submission was still running when the wait began.
    fn wait_for_submission(&self, index: SubmissionIndex) -> Result<bool> {
        self.fault.check_health()?;
        let poll = |timeout| {
            let (submission_index, timeout) = (Some(index.clone()), Some(timeout));
            self.fault.catch_panic(|| {
                self.device.poll(wgpu::PollType::Wait { submission_index, timeout })
            })
        };
        if poll(Duration::ZERO)?.is_ok() {
            return Ok(false);
        }
        let error = match poll(self.timeout)? {
            Ok(_) => return Ok(true),
            Err(PollError::Timeout) => DeviceError::Timeout(self.timeout),
            Err(error) => DeviceError::Driver(error.to_string()),
        };
        Err(self.fault.record_fault(error).into())
    }

    fn lock_state(&self) -> MutexGuard<'_, QueueState> {
        self.state.lock().expect("no thread has panicked")
    }
}

impl QueueState {
    /// Measures the oldest submission, which has finished: just now if `has_blocked`, else earlier.
    fn retire_oldest(&mut self, has_blocked: bool) {
        let Some(finished) = self.in_flight.pop_front() else { return };
        let now = Instant::now();
        let start_time = finished.start_time.filter(|_| has_blocked);
        let seconds = (now - start_time.unwrap_or(finished.submit_time)).as_secs_f64();
        self.pacer.record_duration(&finished.workload, seconds, start_time.is_some());
        if let Some(next) = self.in_flight.front_mut() {
            next.start_time = has_blocked.then_some(now);
        }
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // Dropping wgpu's queue waits for the device, which a faulty one may never allow.
        if self.fault.check_health().is_err() {
            std::mem::forget(self.queue.clone());
        }
    }
}
