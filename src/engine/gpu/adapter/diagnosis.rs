//! Diagnoses why no GPU is usable, and suggests a fix.

use super::allocation::{self, Access};
use super::host::{AMD, Host, INTEL, NVIDIA};

/// The directories in which the Vulkan loader searches for driver manifests.
const DRIVER_DIRECTORIES: [&str; 5] =
    ["/etc", "/etc/xdg", "/usr/local/etc", "/usr/local/share", "/usr/share"];

/// Returns the reason that no GPU is usable and its fix, or `None` if the host appears to have none.
/// `adapters` holds each adapter's vendor and access, and `restriction` the reason that the first
/// may not be used.
pub(super) fn diagnose(
    host: &Host,
    adapters: &[(u32, &Access)],
    restriction: Option<String>,
) -> Option<String> {
    let empty_allocation = allocation::explain_empty_allocation(host);
    let may_have_nvidia_adapter =
        adapters.iter().any(|(vendor, access)| *vendor == NVIDIA && !access.is_denied());
    if empty_allocation.is_none()
        && !may_have_nvidia_adapter
        && allocation::is_mig_without_graphics(host)
    {
        return Some(
            "the GPU is split into MIG slices, and Vulkan has no adapter for the allocated one; \
             request a whole GPU, or a +gfx profile (as on the RTX PRO 6000), since other profiles \
             have no Vulkan"
                .into(),
        );
    }
    if let Some(reason) = restriction.or(empty_allocation) {
        return Some(reason);
    }
    if let Some((name, files)) = host.find_variable(&["VK_DRIVER_FILES", "VK_ICD_FILENAMES"]) {
        return Some(format!(
            "{name} allows only the driver in \"{files}\"; unset it, or set it to the GPU's driver file"
        ));
    }
    let has_driver = !host.list_nvidia_gpus().is_empty();
    let vendor = [NVIDIA, AMD, INTEL].into_iter().find(|&vendor| host.has_hardware(vendor));
    let vendor = if has_driver { NVIDIA } else { vendor? };
    let container = Container::detect(host);
    Some(if vendor == NVIDIA && !has_driver {
        match container {
            Some(Container::Apptainer) => "the container has no NVIDIA GPU; start it with --nv",
            Some(Container::Docker) => {
                "the container has no NVIDIA GPU; start it with --gpus all -e \
                 NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics"
            }
            None => {
                "nvidia-smi lists no GPU; install NVIDIA's driver or, under a scheduler, request a GPU"
            }
        }
        .into()
    } else if adapters.is_empty() && !host.has_library("libvulkan.so.1") {
        "the Vulkan loader, libvulkan.so.1, is missing; install libvulkan1 (Debian, Ubuntu), \
         vulkan-loader (Red Hat) or libvulkan-loader (conda-forge)"
            .into()
    } else if vendor == NVIDIA {
        diagnose_nvidia(host, container).into()
    } else if !has_driver_file(host, if vendor == AMD { "radeon" } else { "intel" }) {
        "the GPU has no Vulkan driver file; install mesa-vulkan-drivers".into()
    } else {
        "the GPU's Vulkan driver does not list it; it needs access to /dev/dri/renderD* (the \
         group render, or --device /dev/dri for Docker), and AMD's Instinct GPUs have no Vulkan"
            .into()
    })
}

/// Diagnoses a GPU that CUDA can use and Vulkan does not list.
fn diagnose_nvidia(host: &Host, container: Option<Container>) -> &'static str {
    let capabilities = host.get_variable("NVIDIA_DRIVER_CAPABILITIES").unwrap_or_default();
    let has_graphics = capabilities.split(',').any(|name| matches!(name, "graphics" | "all"));
    match (container, has_driver_file(host, "nvidia")) {
        (Some(Container::Docker), _) if !has_graphics => {
            "the container lacks the graphics capability; start it with -e \
             NVIDIA_DRIVER_CAPABILITIES=compute,utility,graphics"
        }
        (Some(Container::Apptainer), false) => {
            "the container has no Vulkan driver file; use Apptainer 1.4 or later, or add --bind \
             for the host's nvidia_icd.json in /usr/share/vulkan/icd.d"
        }
        (_, false) => {
            "NVIDIA's driver was installed without its Vulkan driver file, nvidia_icd.json; \
             install its graphics package, such as libnvidia-gl or nvidia-vulkan-icd"
        }
        _ if !host.has_library("libXext.so.6") => {
            "NVIDIA's Vulkan driver cannot load without libXext.so.6; install libxext6"
        }
        _ => "NVIDIA's Vulkan driver did not start; VK_LOADER_DEBUG=error,warn shows the cause",
    }
}

fn has_driver_file(host: &Host, vendor: &str) -> bool {
    let data_directories = host.get_variable("XDG_DATA_DIRS").unwrap_or_default().split(':');
    let directories = data_directories
        .chain(DRIVER_DIRECTORIES)
        .map(|directory| format!("{directory}/vulkan/icd.d"));
    let mut files = directories.flat_map(|directory| host.list_files(directory));
    files.any(|file| file.file_name().is_some_and(|name| name.to_string_lossy().contains(vendor)))
}

#[derive(Clone, Copy)]
enum Container {
    Apptainer,
    /// Or another runtime that NVIDIA's container toolkit configures.
    Docker,
}

impl Container {
    fn detect(host: &Host) -> Option<Self> {
        if host.find_variable(&["APPTAINER_CONTAINER", "SINGULARITY_CONTAINER"]).is_some() {
            return Some(Self::Apptainer);
        }
        let is_container = ["/.dockerenv", "/run/.containerenv"]
            .iter()
            .any(|marker| host.resolve_path(marker).exists())
            || host.find_variable(&["KUBERNETES_SERVICE_HOST", "NVIDIA_VISIBLE_DEVICES"]).is_some();
        is_container.then_some(Self::Docker)
    }
}
