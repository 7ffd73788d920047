//! GPU adapter enumeration and selection.

mod allocation;
mod backends;
mod diagnosis;
mod host;
#[cfg(test)]
mod tests;

use pollster::block_on;
use wgpu::DeviceType;

use self::allocation::Access;
use self::host::Host;
use super::backend::GpuBackend;
use super::limits::Budget;
use crate::error::invalid;
use crate::{Error, Result};

/// A GPU, or a driver that emulates one.
pub struct Adapter {
    adapter: wgpu::Adapter,
    info: wgpu::AdapterInfo,
    access: Access,
}

impl Adapter {
    /// The model name.
    pub fn name(&self) -> &str {
        &self.info.name
    }

    /// The device type: discrete, integrated, virtual, software or unknown.
    pub fn kind(&self) -> &'static str {
        match self.info.device_type {
            DeviceType::DiscreteGpu => "discrete",
            DeviceType::IntegratedGpu => "integrated",
            DeviceType::VirtualGpu => "virtual",
            DeviceType::Cpu => "software",
            DeviceType::Other => "unknown",
        }
    }

    /// Whether the adapter emulates a GPU in software, which is slower than the CPU engine.
    pub fn is_software(&self) -> bool {
        self.info.device_type == DeviceType::Cpu
    }

    /// Whether this process is known to be allowed to use the adapter.
    pub fn is_allocated(&self) -> bool {
        self.access.is_granted()
    }

    /// The backend, driver version and PCI address, and the reason for any access restriction.
    pub fn details(&self) -> String {
        let wgpu::AdapterInfo { backend, driver, driver_info, device_pci_bus_id, .. } = &self.info;
        let details = format!("{backend} {driver} {driver_info} {device_pci_bus_id}");
        match (&self.access, details.trim_end()) {
            (Access::Granted(_), details) => details.to_owned(),
            (Access::Unclear(reason), details) => {
                format!("{details}; possibly not allocated: {reason}")
            }
            (Access::Denied(reason), details) => format!("{details}; not allocated: {reason}"),
        }
    }

    fn is_usable_gpu(&self) -> bool {
        self.is_allocated() && !self.is_software()
    }

    pub(in crate::engine) fn open(&self, budget: Budget) -> Result<GpuBackend> {
        GpuBackend::open(&self.adapter, budget)
    }
}

/// Lists this machine's adapters: usable GPUs first, discrete before others, and software last.
/// An adapter's index is the N in `gpu:N`.
pub fn list_adapters() -> Vec<Adapter> {
    enumerate_adapters(&Host::detect())
}

/// Returns the reason that none of `adapters` is a usable GPU and its fix, or `None` if one is.
pub fn explain_missing_gpu(adapters: &[Adapter]) -> Option<String> {
    let has_gpu = adapters.iter().any(Adapter::is_usable_gpu);
    (!has_gpu).then(|| match diagnose_host(&Host::detect(), adapters) {
        Some(reason) => format!("no GPU can be used, since {reason}"),
        None => "no GPU was found: the machine has none with a Vulkan, Metal or DirectX 12 driver"
            .into(),
    })
}

/// Returns the preferred usable GPU. If the machine has only unusable ones, logs the reason.
pub(in crate::engine) fn find_best_gpu() -> Option<Adapter> {
    let host = Host::detect();
    let adapters = enumerate_adapters(&host);
    if !adapters.iter().any(Adapter::is_usable_gpu) {
        log::info!("using the CPU, since {}", diagnose_host(&host, &adapters)?);
    }
    adapters.into_iter().find(Adapter::is_usable_gpu)
}

/// Returns the adapter that matches `selector`, an index or a substring of a name. With no selector,
/// returns the preferred usable GPU.
pub(in crate::engine) fn select_adapter(selector: Option<&str>) -> Result<Adapter> {
    let mut adapters = list_adapters();
    if selector.is_none() || adapters.is_empty() {
        return match explain_missing_gpu(&adapters) {
            Some(reason) => Err(invalid!("{reason}. --device cpu needs none")),
            None => Ok(adapters.swap_remove(0)),
        };
    }
    let entries: Vec<_> =
        adapters.iter().map(|adapter| (adapter.name(), &adapter.access)).collect();
    let index = resolve_selector(selector.unwrap_or_default(), &entries)?;
    Ok(adapters.swap_remove(index))
}

fn enumerate_adapters(host: &Host) -> Vec<Adapter> {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor {
        flags: wgpu::InstanceFlags::empty().with_env(),
        // Some drivers would otherwise move buffers to the host's memory, which is far slower.
        memory_budget_thresholds: wgpu::MemoryBudgetThresholds {
            for_resource_creation: Some(95),
            for_device_loss: None,
        },
        ..wgpu::InstanceDescriptor::new_without_display_handle()
    });
    let adapters = block_on(instance.enumerate_adapters(wgpu::Backends::PRIMARY))
        .into_iter()
        .map(|adapter| Adapter { info: adapter.get_info(), adapter, access: Access::Granted(0) });
    let adapters = backends::deduplicate(adapters.collect(), |adapter: &Adapter| &adapter.info);
    let (software, mut gpus): (Vec<_>, Vec<_>) =
        adapters.into_iter().partition(Adapter::is_software);
    let infos: Vec<_> = gpus.iter().map(|gpu| &gpu.info).collect();
    let accesses = allocation::resolve_access(host, &backends::describe_hardware(&infos));
    gpus.iter_mut().zip(accesses).for_each(|(gpu, access)| gpu.access = access);
    gpus.sort_by_key(|gpu| {
        let is_discrete = gpu.info.device_type == DeviceType::DiscreteGpu;
        (!gpu.is_usable_gpu(), !is_discrete, gpu.access.clone())
    });
    gpus.into_iter().chain(software).collect()
}

/// Returns the index that `gpu:{selector}` refers to. `adapters` holds each name and access.
fn resolve_selector(selector: &str, adapters: &[(&str, &Access)]) -> Result<usize> {
    // Model names contain numbers too, such as 4090, but those have more than two digits.
    let explicit_index = selector.parse().ok().filter(|_| selector.len() <= 2);
    let matches_name =
        |(name, _): &(&str, _)| name.to_lowercase().contains(&selector.to_lowercase());
    let index = explicit_index.or_else(|| adapters.iter().position(matches_name));
    let Some((index, (name, access))) = index.and_then(|index| Some((index, adapters.get(index)?)))
    else {
        let labels =
            adapters.iter().enumerate().map(|(index, (name, _))| format!("gpu:{index} ({name})"));
        let labels = labels.collect::<Vec<_>>().join(", ");
        return Err(invalid!("no adapter matches gpu:{selector}; available adapters: {labels}"));
    };
    match (access, describe_restriction(index, name, access)) {
        (_, None) => {}
        (Access::Unclear(reason), _) if explicit_index.is_some() => {
            log::warn!(
                "using gpu:{index} as requested, though it may belong to another job: {reason}"
            );
        }
        (_, Some(restriction)) => return Err(Error::Invalid(restriction)),
    }
    Ok(index)
}

fn describe_restriction(index: usize, name: &str, access: &Access) -> Option<String> {
    match access {
        Access::Granted(_) => None,
        Access::Denied(reason) => Some(format!("gpu:{index} ({name}) is not allocated: {reason}")),
        Access::Unclear(reason) => Some(format!(
            "gpu:{index} ({name}) may belong to another job: {reason}. If it is allocated to this \
             one, pass --device gpu:{index}"
        )),
    }
}

/// Returns the reason that no GPU is usable, or `None` if `host` appears to have none.
fn diagnose_host(host: &Host, adapters: &[Adapter]) -> Option<String> {
    let restriction =
        adapters.first().and_then(|first| describe_restriction(0, first.name(), &first.access));
    let entries: Vec<_> =
        adapters.iter().map(|adapter| (adapter.info.vendor, &adapter.access)).collect();
    diagnosis::diagnose(host, &entries, restriction)
}
