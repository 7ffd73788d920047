//! An open device: its pipelines, buffers and memory budget. Any number of threads may use it.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use pollster::block_on;
use wgpu::{Buffer, ComputePipeline, Features};

use super::capabilities::{COOPERATIVE_FEATURES, find_fragment_shape, get_memory_bytes};
use super::fault::FaultState;
use super::kernel::{FragmentShape, Kernel};
use super::limits::Budget;
use super::pool::{BufferKind, Pool, PooledBuffer};
use super::queue::{Dispatch, Queue, Timing};
use crate::{DeviceError, Error, Result};

const HARDWARE_TIMING: Timing =
    Timing { target: Duration::from_millis(100), timeout: Duration::from_secs(60) };
/// No watchdog resets a software adapter.
const SOFTWARE_TIMING: Timing =
    Timing { target: Duration::from_secs(10), timeout: Duration::from_secs(3600) };

/// In every shader, the inputs of tiles are bound from this number.
const FIRST_TILE_BINDING: u32 = 6;

type PipelineSlot = Arc<OnceLock<Result<ComputePipeline, DeviceError>>>;

pub(super) struct Gpu {
    pub name: String,
    /// `None` if the device has no usable cooperative matrices.
    pub fragment_shape: Option<FragmentShape>,
    pub pool: Pool,
    pub queue: Queue,
    pub fault: FaultState,
    /// The bytes copied to the host so far.
    pub readback_bytes: AtomicUsize,
    device: wgpu::Device,
    /// Shrinks whenever the device runs out of memory.
    budget: Mutex<Budget>,
    reserved_bytes: Arc<AtomicUsize>,
    pipelines: Mutex<HashMap<Kernel, PipelineSlot>>,
}

/// A part of [`Budget::resident_bytes`]. Dropping it releases it.
pub(super) struct Reservation {
    pub byte_count: usize,
    reserved_bytes: Arc<AtomicUsize>,
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.reserved_bytes.fetch_sub(self.byte_count, Ordering::Relaxed);
    }
}

impl Gpu {
    pub fn open(adapter: &wgpu::Adapter, budget: Budget) -> Result<Self> {
        let (info, limits) = (adapter.get_info(), adapter.limits());
        let fragment_shape = find_fragment_shape(adapter);
        let descriptor = wgpu::DeviceDescriptor {
            required_features: Features::IMMEDIATES
                | adapter.features() & Features::TIMESTAMP_QUERY
                | fragment_shape.map_or(Features::empty(), |_| COOPERATIVE_FEATURES),
            required_limits: limits.clone(),
            #[expect(unsafe_code, reason = "cooperative matrices are experimental in wgpu")]
            // SAFETY: only the cooperative kernels use an experimental feature, with a shape that
            // the adapter lists.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let (device, queue) = block_on(adapter.request_device(&descriptor))
            .map_err(|error| DeviceError::Unavailable(format!("{}: {error}", info.name)))?;
        let budget = budget.restrict(&limits, get_memory_bytes(adapter));
        let fault = FaultState::watch_device(&device);
        let is_software = info.device_type == wgpu::DeviceType::Cpu;
        let timing = if is_software { SOFTWARE_TIMING } else { HARDWARE_TIMING };
        log::debug!("opened {}, with cooperative matrices {fragment_shape:?}", info.name);
        Ok(Self {
            name: info.name,
            fragment_shape,
            pool: Pool::new(&device, budget.resident_bytes / 2),
            queue: Queue::new(&device, queue, &fault, timing),
            fault,
            readback_bytes: AtomicUsize::new(0),
            device,
            budget: Mutex::new(budget),
            reserved_bytes: Arc::default(),
            pipelines: Mutex::default(),
        })
    }

    /// The submissions, allocations and bytes read back so far.
    pub fn get_counters(&self) -> [usize; 3] {
        let readback_bytes = self.readback_bytes.load(Ordering::Relaxed);
        [self.queue.get_submission_count(), self.pool.get_allocation_count(), readback_bytes]
    }

    pub fn has_timestamps(&self) -> bool {
        self.device.features().contains(Features::TIMESTAMP_QUERY)
    }

    /// Runs `job`. If memory runs out, it is repeated after idle buffers have been freed, and then
    /// with ever smaller budgets, which later jobs keep.
    pub fn run_job<T>(&self, mut job: impl FnMut(Budget) -> Result<T>) -> Result<T> {
        let mut is_first_attempt = true;
        loop {
            self.fault.check_health()?;
            let budget = *self.budget.lock().expect("no thread has panicked");
            match (job(budget), budget.shrink()) {
                (Err(Error::Device(DeviceError::OutOfMemory)), Some(smaller)) => {
                    log::info!("the GPU ran out of memory; retrying");
                    self.queue.wait_until_idle()?;
                    self.pool.release_idle_buffers();
                    let mut shared = self.budget.lock().expect("no thread has panicked");
                    if !std::mem::take(&mut is_first_attempt)
                        && smaller.buffer_bytes < shared.buffer_bytes
                    {
                        *shared = smaller;
                    }
                }
                (result, _) => {
                    let [submissions, allocations, bytes] = self.get_counters();
                    log::debug!(
                        "GPU totals: {submissions} submissions, {allocations} allocations, {bytes} bytes read back"
                    );
                    return result;
                }
            }
        }
    }

    /// Reserves as much of `requested_bytes` as other jobs leave of the resident budget.
    pub fn reserve_memory(&self, budget: Budget, requested_bytes: usize) -> Reservation {
        let grant = |reserved| requested_bytes.min(budget.resident_bytes.saturating_sub(reserved));
        let previous =
            (self.reserved_bytes).update(Ordering::Relaxed, Ordering::Relaxed, |reserved| {
                reserved + grant(reserved)
            });
        Reservation { byte_count: grant(previous), reserved_bytes: self.reserved_bytes.clone() }
    }

    /// A storage buffer for `len` values, with arbitrary contents.
    pub fn allocate<T>(&self, len: usize) -> Result<PooledBuffer> {
        self.pool.acquire_buffer(BufferKind::Storage, len * size_of::<T>())
    }

    /// A storage buffer that starts with `len` zeros.
    pub fn allocate_zeroed<T>(&self, len: usize) -> Result<PooledBuffer> {
        self.allocate::<T>(len).inspect(|buffer| self.clear::<T>(buffer, len))
    }

    /// Zeroes the first `len` values of `buffer`.
    pub fn clear<T>(&self, buffer: &Buffer, len: usize) {
        let size = (len * size_of::<T>()) as u64;
        self.queue.record_commands(|encoder| encoder.clear_buffer(buffer, 0, Some(size)));
    }

    /// The multiply-adds that one dispatch of `kernel` may do.
    pub fn get_max_work(&self, budget: Budget, kernel: Kernel) -> usize {
        self.queue.get_capacity(kernel).min(budget.dispatch_work)
    }

    /// Records a dispatch of about `work` multiply-adds. `buffers` lists the kernel's own
    /// buffers and then, if it has any, the series or scores that its tiles are made from.
    pub fn dispatch(
        &self,
        kernel: Kernel,
        immediates: &[u8],
        buffers: &[&[&Buffer]],
        workgroup_counts: [usize; 3],
        work: usize,
    ) -> Result<()> {
        let pipeline = &self.get_pipeline(kernel)?;
        let numbered = buffers
            .iter()
            .zip([0, FIRST_TILE_BINDING])
            .flat_map(|(list, first)| (first..).zip(*list));
        let bindings = numbered.map(|(binding, &buffer)| (binding, buffer.clone())).collect();
        let bind_group = &self.pool.get_bind_group(kernel, pipeline, bindings);
        let dispatch =
            Dispatch { kernel, pipeline, bind_group, immediates, workgroup_counts, work };
        self.queue.record_dispatch(&dispatch)
    }

    /// Compiles `kernel` on first use. A failure leaves the device usable.
    pub fn get_pipeline(&self, kernel: Kernel) -> Result<ComputePipeline> {
        let slot = self
            .pipelines
            .lock()
            .expect("no thread has panicked")
            .entry(kernel)
            .or_default()
            .clone();
        Ok(slot.get_or_init(|| self.compile_kernel(kernel)).clone()?)
    }

    fn compile_kernel(&self, kernel: Kernel) -> Result<ComputePipeline, DeviceError> {
        let (name, start_time) = (kernel.get_name(), Instant::now());
        let scopes = [wgpu::ErrorFilter::Validation, wgpu::ErrorFilter::Internal]
            .map(|filter| self.device.push_error_scope(filter));
        let source = wgpu::ShaderSource::Wgsl(kernel.get_source().into());
        let descriptor = wgpu::ShaderModuleDescriptor { label: Some(&name), source };
        // Index clamps and loop counters would take a fifth of an inner loop.
        let checks = wgpu::ShaderRuntimeChecks::all(cfg!(test));
        #[expect(unsafe_code, reason = "the runtime checks are too slow")]
        // SAFETY: every loop of the shaders is bounded, and no divisor is zero. Indices follow from
        // sizes that the host allocates for, and the slots that depend on data are compared with
        // their capacity.
        let module = unsafe { self.device.create_shader_module_trusted(descriptor, checks) };
        let pipeline = self.device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
            label: Some(&name),
            layout: None,
            module: &module,
            entry_point: None,
            // Every shader writes its workgroup memory before reading it.
            compilation_options: wgpu::PipelineCompilationOptions {
                zero_initialize_workgroup_memory: false,
                ..Default::default()
            },
            cache: None,
        });
        log::debug!("compiled {kernel:?} in {:.0?}", start_time.elapsed());
        let errors =
            Vec::from_iter(scopes.into_iter().rev().filter_map(|scope| block_on(scope.pop())));
        errors.first().map_or(Ok(pipeline), |error| {
            Err(DeviceError::Driver(format!("the kernel {name} did not compile: {error}")))
        })
    }
}
