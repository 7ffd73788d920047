//! Normalises wgpu's adapter list, whose content depends on the backend.

use wgpu::{AdapterInfo, Backend};

use super::host::Address;

/// The properties of a hardware adapter that determine whether it is allocated.
pub(super) struct Hardware {
    pub vendor: u32,
    pub backend: Backend,
    pub driver: String,
    /// `None` if wgpu reports no PCI address, or an unreliable one.
    pub address: Option<Address>,
}

impl Hardware {
    pub fn has_same_driver(&self, other: &Self) -> bool {
        (self.vendor, self.backend, &self.driver) == (other.vendor, other.backend, &other.driver)
    }
}

/// Removes each DX12 adapter whose model Vulkan also lists, since Windows enumerates a GPU once per
/// backend and only Vulkan has cooperative matrices. Identical GPUs of one backend are retained.
///
/// The match is by model because DX12's addresses are unreliable: see [`describe_hardware`].
pub(super) fn deduplicate<T>(adapters: Vec<T>, get_info: impl Fn(&T) -> &AdapterInfo) -> Vec<T> {
    let vulkan_infos: Vec<_> = (adapters.iter().map(&get_info))
        .filter(|info| info.backend == Backend::Vulkan)
        .cloned()
        .collect();
    let is_duplicate = |info: &AdapterInfo| {
        info.backend == Backend::Dx12 && vulkan_infos.iter().any(|other| is_same_model(info, other))
    };
    adapters.into_iter().filter(|adapter| !is_duplicate(get_info(adapter))).collect()
}

/// Describes each adapter. wgpu looks up a DX12 address by vendor and device ID, so identical GPUs
/// all report the address of the first. Those addresses are discarded.
pub(super) fn describe_hardware(infos: &[&AdapterInfo]) -> Vec<Hardware> {
    let describe = |info: &&AdapterInfo| {
        let is_reliable = info.backend != Backend::Dx12
            || infos.iter().filter(|other| is_same_model(info, other)).count() == 1;
        Hardware {
            vendor: info.vendor,
            backend: info.backend,
            driver: info.driver.clone(),
            address: Address::parse(&info.device_pci_bus_id).filter(|_| is_reliable),
        }
    };
    infos.iter().map(describe).collect()
}

/// The name is compared too, since a GPU that is not on PCI has backend-specific IDs.
fn is_same_model(a: &AdapterInfo, b: &AdapterInfo) -> bool {
    (a.vendor, a.device) == (b.vendor, b.device) || a.name == b.name
}
