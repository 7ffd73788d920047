//! What an adapter offers beyond wgpu's baseline.

use wgpu::{Adapter, CooperativeScalarType, DeviceType, Features};

use super::kernel::FragmentShape;

/// The features that the cooperative tile requires.
pub(super) const COOPERATIVE_FEATURES: Features =
    Features::EXPERIMENTAL_COOPERATIVE_MATRIX.union(Features::SHADER_F16).union(Features::SUBGROUP);

/// Assumed for a GPU that shares the host's memory, or does not state the size of its own.
const DEFAULT_MEMORY_BYTES: usize = 1 << 30;

/// The largest cooperative matrices of `adapter` that the cooperative tile can use.
pub(super) fn find_fragment_shape(adapter: &Adapter) -> Option<FragmentShape> {
    let max_subgroup_size = adapter.get_info().subgroup_max_size;
    let limits = adapter.limits();
    // `shaders/shared/cooperative_tile.wgsl` has eight subgroups, and loads 512 vectors at a time.
    let has_workgroup = (4..=64).contains(&max_subgroup_size)
        && 8 * max_subgroup_size <= limits.max_compute_invocations_per_workgroup;
    // naga 31 cannot load a fragment from an array of vectors on Metal.
    let is_vulkan = adapter.get_info().backend == wgpu::Backend::Vulkan;
    if !is_vulkan || !adapter.features().contains(COOPERATIVE_FEATURES) || !has_workgroup {
        return None;
    }
    let properties = adapter.cooperative_matrix_properties();
    let is_supported = |side: u32| {
        let workgroup_bytes = 4 * 16 * 34 * 8 + 2 * side * 33 * 16;
        workgroup_bytes <= limits.max_compute_workgroup_storage_size
            && properties.iter().any(|shape| {
                [shape.m_size, shape.n_size, shape.k_size] == [side; 3]
                    && shape.ab_type == CooperativeScalarType::F16
                    && shape.cr_type == CooperativeScalarType::F32
            })
    };
    let side = [16, 8].into_iter().find(|&side| is_supported(side))?;
    Some(FragmentShape { side, max_subgroup_size })
}

/// The device memory that the engine may plan with.
pub(super) fn get_memory_bytes(adapter: &Adapter) -> usize {
    let is_discrete = adapter.get_info().device_type == DeviceType::DiscreteGpu;
    is_discrete.then(|| get_heap_bytes(adapter)).flatten().unwrap_or(DEFAULT_MEMORY_BYTES)
}

/// The size of the largest device-local heap, which only Vulkan states.
#[cfg(any(target_os = "linux", windows))]
#[expect(unsafe_code, reason = "wgpu has no query for the size of a device's memory")]
fn get_heap_bytes(adapter: &Adapter) -> Option<usize> {
    const DEVICE_LOCAL: u32 = 1;
    // SAFETY: the handles belong to `adapter`, which outlives this read-only query.
    let properties = unsafe {
        let vulkan = adapter.as_hal::<wgpu::hal::api::Vulkan>()?;
        let instance = vulkan.shared_instance().raw_instance();
        instance.get_physical_device_memory_properties(vulkan.raw_physical_device())
    };
    let heaps = properties.memory_heaps_as_slice().iter();
    heaps
        .filter(|heap| heap.flags.as_raw() & DEVICE_LOCAL != 0)
        .map(|heap| heap.size as usize)
        .max()
}

#[cfg(not(any(target_os = "linux", windows)))]
fn get_heap_bytes(_: &Adapter) -> Option<usize> {
    None
}
