//! Choosing a device, opening it, and replacing it by the CPU after a fault.

use std::str::FromStr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Once};
use std::thread::JoinHandle;

use super::cpu::Cpu;
use super::gpu::{self, Budget};
use super::kernels::{Backend, ProductUnit};
use crate::error::invalid;
use crate::{Error, Result};

/// The multiply-adds per second of one thread, as [`Comparison::work`] counts them.
///
/// [`Comparison::work`]: super::Comparison::work
const WORK_PER_THREAD_SECOND: f64 = 1e11;
/// The time that is allowed for opening a GPU and compiling its shaders.
const GPU_START_SECONDS: f64 = 2.0;

/// Which engine to use.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Device {
    /// A hardware GPU if it is faster than the CPU and the job outlasts opening it; else, or after a
    /// GPU fault, the CPU.
    #[default]
    Auto,
    /// The CPU.
    Cpu,
    /// The best hardware GPU.
    Gpu,
    /// The adapter with this number, or with this text in its name. It may be a software one.
    Adapter(String),
    /// One of the others, which can be opened in the background before it is required.
    Prefetched(Arc<DevicePrefetch>),
}

impl FromStr for Device {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "cpu" => Ok(Self::Cpu),
            "gpu" => Ok(Self::Gpu),
            other => match other.strip_prefix("gpu:") {
                Some(name) if !name.is_empty() => Ok(Self::Adapter(name.to_owned())),
                _ => Err(invalid!("expected auto, cpu, gpu, gpu:NUMBER or gpu:NAME")),
            },
        }
    }
}

/// Opens a device on another thread, for the next [`Engine::open`] that requires it.
#[derive(Debug)]
pub struct DevicePrefetch {
    device: Device,
    started: Once,
    thread: Mutex<Option<JoinHandle<Result<Engine>>>>,
}

impl DevicePrefetch {
    /// Opens nothing yet.
    pub fn new(device: Device) -> Self {
        Self { device, started: Once::new(), thread: Mutex::new(None) }
    }

    /// The device that it opens.
    pub fn get_device(&self) -> &Device {
        &self.device
    }

    /// Starts to open the device, unless it has been started before.
    pub fn start(&self) {
        self.started.call_once(|| {
            let (device, cpu_rate) = (self.device.clone(), get_cpu_rate());
            let thread = std::thread::Builder::new().spawn(move || open_device(&device, cpu_rate));
            *self.thread.lock().expect("no thread has panicked") = thread.ok();
        });
    }

    fn take_engine(&self) -> Option<Result<Engine>> {
        let thread = self.thread.lock().ok()?.take()?;
        thread.join().ok()
    }
}

impl PartialEq for DevicePrefetch {
    fn eq(&self, other: &Self) -> bool {
        self.device == other.device
    }
}

impl Eq for DevicePrefetch {}

impl Drop for DevicePrefetch {
    /// A driver may crash if the process exits while it is being loaded.
    fn drop(&mut self) {
        self.take_engine();
    }
}

/// A device that is ready for work. Clones share it, and any number of threads may use it at once.
#[derive(Clone)]
pub struct Engine {
    pub(super) backend: Arc<dyn Backend>,
    /// Whether the CPU takes over after a fault.
    pub(super) has_fallback: bool,
    has_failed: Arc<AtomicBool>,
}

impl Engine {
    /// The CPU, with the widest SIMD instructions it has.
    pub fn cpu() -> Self {
        Self::new(Arc::new(Cpu::detect()))
    }

    /// Opens `device` for a job of about `work` multiply-adds.
    ///
    /// # Errors
    /// If a GPU is required and none is usable.
    pub fn open(device: &Device, work: f64) -> Result<Self> {
        let (prefetch, device) = match device {
            Device::Prefetched(prefetch) => (Some(prefetch), &prefetch.device),
            device => (None, device),
        };
        if *device == Device::Auto && work <= GPU_START_SECONDS * get_cpu_rate() {
            return Ok(Self::cpu());
        }
        let prefetched = prefetch.and_then(|prefetch| prefetch.take_engine());
        prefetched.unwrap_or_else(|| open_device(device, get_cpu_rate()))
    }

    /// The device's name.
    pub fn name(&self) -> String {
        match self.has_failed.load(Ordering::Relaxed) {
            true => format!("{}, then {}", self.backend.get_name(), Self::cpu().name()),
            false => self.backend.get_name(),
        }
    }

    /// Whether the work is done by the CPU's own kernels.
    pub fn is_cpu(&self) -> bool {
        self.backend.is_cpu()
    }

    pub(super) fn new(backend: Arc<dyn Backend>) -> Self {
        Self { backend, has_fallback: false, has_failed: Arc::default() }
    }

    /// The same GPU, using only `unit` wherever it has a choice. `None` if it has no such unit.
    pub(super) fn restrict_to_unit(&self, unit: ProductUnit) -> Option<Self> {
        self.backend.restrict_to_unit(unit).map(Self::new)
    }

    /// Runs `job` on the device. `None` means that the device has failed, now or before, and that
    /// the CPU must run the job.
    pub(super) fn try_job<T>(&self, job: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        if self.has_failed.load(Ordering::Relaxed) {
            return Ok(None);
        }
        match job() {
            Err(error @ Error::Device(_)) if self.has_fallback => {
                if !self.has_failed.swap(true, Ordering::Relaxed) {
                    log::warn!("{error}; finishing on the CPU");
                }
                Ok(None)
            }
            result => result.map(Some),
        }
    }
}

fn get_cpu_rate() -> f64 {
    WORK_PER_THREAD_SECOND * rayon::current_num_threads() as f64
}

fn open_device(device: &Device, cpu_rate: f64) -> Result<Engine> {
    let open = |adapter: gpu::Adapter| Ok(Engine::new(Arc::new(adapter.open(Budget::UNLIMITED)?)));
    match device {
        Device::Auto => {
            let Some(adapter) = gpu::find_best_gpu() else { return Ok(Engine::cpu()) };
            let engine = open(adapter).and_then(|gpu| select_faster_engine(gpu, cpu_rate));
            Ok(engine.unwrap_or_else(|error| {
                log::warn!("{error}; using the CPU");
                Engine::cpu()
            }))
        }
        Device::Cpu => Ok(Engine::cpu()),
        Device::Gpu => open(gpu::select_adapter(None)?),
        Device::Adapter(selector) => open(gpu::select_adapter(Some(selector))?),
        Device::Prefetched(prefetch) => open_device(&prefetch.device, cpu_rate),
    }
}

/// A GPU reaches about half of its peak, and symmetry doubles that in the units of `cpu_rate`.
fn select_faster_engine(gpu: Engine, cpu_rate: f64) -> Result<Engine> {
    if gpu.backend.measure_peak(cpu_rate)?.is_some_and(|peak| peak < cpu_rate) {
        log::info!("using the CPU, since {} is slower", gpu.name());
        return Ok(Engine::cpu());
    }
    Ok(Engine { has_fallback: true, ..gpu })
}
