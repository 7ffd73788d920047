//! Queries the host's environment, files and GPUs without using Vulkan.

use std::cell::{LazyCell, OnceCell};
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

/// PCI vendor ids.
pub(super) const NVIDIA: u32 = 0x10de;
pub(super) const AMD: u32 = 0x1002;
pub(super) const INTEL: u32 = 0x8086;

/// A PCI domain, bus, device and function. Tools differ in how they pad them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Address([u32; 4]);

impl Address {
    pub fn parse(text: &str) -> Option<Self> {
        let parts = text.split([':', '.']).map(|part| u32::from_str_radix(part, 16).ok());
        parts.collect::<Option<Vec<_>>>()?.try_into().ok().map(Self)
    }

    pub fn is_bus_and_device_zero(self) -> bool {
        matches!(self.0, [_, 0, 0, _])
    }
}

/// A GPU, as its vendor's compute driver lists it.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct PhysicalGpu {
    pub address: Address,
    pub uuid: String,
    pub model: String,
    pub is_mig_enabled: bool,
    /// The instances that are visible to this process.
    pub mig_instances: Vec<MigInstance>,
}

impl PhysicalGpu {
    /// Counts the devices that a scheduler can allocate: the MIG instances, or else the GPU itself.
    pub fn count_devices(&self) -> usize {
        self.mig_instances.len().max(1)
    }

    pub fn has_unknown_instances(&self) -> bool {
        self.is_mig_enabled && self.mig_instances.is_empty()
    }
}

/// A MIG slice of an NVIDIA GPU.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct MigInstance {
    pub uuid: String,
    /// Whether it is listed with a `+gfx` profile. Only those support Vulkan.
    pub has_graphics: bool,
}

/// The environment variables, file system and GPUs of a machine.
pub(super) struct Host {
    variables: HashMap<String, String>,
    root: PathBuf,
    nvidia_gpus: OnceCell<Vec<PhysicalGpu>>,
}

impl Host {
    pub fn detect() -> Self {
        let to_string = |text: std::ffi::OsString| text.to_string_lossy().into_owned();
        let variables =
            std::env::vars_os().map(|(name, value)| (to_string(name), to_string(value)));
        Self { variables: variables.collect(), root: "/".into(), nvidia_gpus: OnceCell::new() }
    }

    pub fn get_variable(&self, name: &str) -> Option<&str> {
        self.variables.get(name).map(String::as_str)
    }

    /// Returns the name and value of the first of `names` that is set.
    pub fn find_variable(&self, names: &[&'static str]) -> Option<(&'static str, &str)> {
        names.iter().find_map(|&name| Some((name, self.get_variable(name)?)))
    }

    pub fn resolve_path(&self, path: impl AsRef<Path>) -> PathBuf {
        self.root.join(path.as_ref().strip_prefix("/").unwrap_or(path.as_ref()))
    }

    /// Lists the paths in `directory`; empty if it cannot be read.
    pub fn list_files(&self, directory: impl AsRef<Path>) -> Vec<PathBuf> {
        fs::read_dir(self.resolve_path(directory))
            .into_iter()
            .flatten()
            .flatten()
            .map(|e| e.path())
            .collect()
    }

    /// Lists the NVIDIA GPUs that no cgroup hides, in PCI order; empty if `nvidia-smi` fails.
    pub fn list_nvidia_gpus(&self) -> &[PhysicalGpu] {
        self.nvidia_gpus.get_or_init(|| {
            let query = "--query-gpu=pci.bus_id,uuid,mig.mode.current,name";
            let csv = run_nvidia_smi(&[query, "--format=csv,noheader"]);
            parse_nvidia_gpus(&csv, || run_nvidia_smi(&["-L"])).unwrap_or_default()
        })
    }

    /// Lists the AMD GPUs that no cgroup hides, in ROCm's order: by KFD node index.
    pub fn list_amd_gpus(&self) -> Vec<PhysicalGpu> {
        let read_node = |node: PathBuf| {
            let node_index: u32 = node.file_name()?.to_str()?.parse().ok()?;
            let text = fs::read_to_string(node.join("properties")).ok()?;
            let get_property = |name: &str| {
                text.lines().find_map(|line| line.strip_prefix(name)?.trim().parse::<u64>().ok())
            };
            // CPUs are nodes too, but have no render device.
            fs::File::open(
                self.resolve_path(format!("/dev/dri/renderD{}", get_property("drm_render_minor")?)),
            )
            .ok()?;
            let (domain, location) =
                (get_property("domain")? as u32, get_property("location_id")? as u32);
            let address = Address([domain, location >> 8, location >> 3 & 31, location & 7]);
            let uuid = format!("GPU-{:016x}", get_property("unique_id").unwrap_or(0));
            Some((node_index, PhysicalGpu { address, uuid, ..Default::default() }))
        };
        let nodes = self.list_files("/sys/class/kfd/kfd/topology/nodes");
        let mut gpus: Vec<_> = nodes.into_iter().filter_map(read_node).collect();
        gpus.sort_by_key(|(node_index, _)| *node_index);
        gpus.into_iter().map(|(_, gpu)| gpu).collect()
    }

    /// Whether the PCI bus has a display controller from `vendor`, even one with no driver.
    pub fn has_hardware(&self, vendor: u32) -> bool {
        self.list_files("/sys/bus/pci/devices").iter().any(|device| {
            let read_attribute = |name| fs::read_to_string(device.join(name)).unwrap_or_default();
            read_attribute("class").starts_with("0x03")
                && read_attribute("vendor").trim() == format!("{vendor:#06x}")
        })
    }

    /// Whether the dynamic linker would find a library.
    pub fn has_library(&self, name: &str) -> bool {
        let cache = fs::read(self.resolve_path("/etc/ld.so.cache")).unwrap_or_default();
        let directories = self.get_variable("LD_LIBRARY_PATH").unwrap_or_default().split(':');
        let mut directories = directories.chain(["/usr/lib", "/usr/lib64"]);
        memchr::memmem::find(&cache, name.as_bytes()).is_some()
            || directories.any(|directory| self.resolve_path(directory).join(name).exists())
    }
}

/// Returns the standard output of `nvidia-smi`, or an empty string if it fails.
fn run_nvidia_smi(arguments: &[&str]) -> String {
    let output = Command::new("nvidia-smi").args(arguments).output().ok();
    let output = output.filter(|output| output.status.success());
    output.map(|output| String::from_utf8_lossy(&output.stdout).into_owned()).unwrap_or_default()
}

/// Parses the CSV of `--query-gpu`. `get_device_listing` returns the output of `-L`, and is called
/// only if MIG is enabled. One invalid line gives `None`, since skipping it would shift the indices.
fn parse_nvidia_gpus(
    csv: &str,
    get_device_listing: impl FnOnce() -> String,
) -> Option<Vec<PhysicalGpu>> {
    let device_listing = LazyCell::new(get_device_listing);
    let parse_line = |line: &str| {
        let mut fields = line.splitn(4, ',').map(str::trim);
        let (address, uuid) = (Address::parse(fields.next()?)?, fields.next()?.to_owned());
        let (is_mig_enabled, model) = (fields.next()? == "Enabled", fields.next()?.to_owned());
        let mig_instances = match is_mig_enabled {
            true => parse_mig_instances(&device_listing, &uuid).unwrap_or_default(),
            false => Vec::new(),
        };
        Some(PhysicalGpu { address, uuid, model, is_mig_enabled, mig_instances })
    };
    let mut gpus = csv.trim().lines().map(parse_line).collect::<Option<Vec<_>>>()?;
    gpus.sort_by_key(|gpu| gpu.address);
    Some(gpus)
}

/// Parses the `MIG 1g.24gb Device 0: (UUID: MIG-...)` lines that follow the line of `gpu_uuid`.
fn parse_mig_instances(device_listing: &str, gpu_uuid: &str) -> Option<Vec<MigInstance>> {
    let suffix = format!("(UUID: {gpu_uuid})");
    let lines = device_listing.lines().map(str::trim).skip_while(|line| !line.ends_with(&suffix));
    let parse_line = |line: &str| {
        let (profile, uuid) = line.strip_suffix(')')?.split_once("(UUID: ")?;
        Some(MigInstance { uuid: uuid.into(), has_graphics: profile.contains("+gfx") })
    };
    lines.skip(1).take_while(|line| line.starts_with("MIG ")).map(parse_line).collect()
}

#[cfg(test)]
impl Host {
    /// Simulates a host, which is valid until the returned directory is dropped. `variables` holds
    /// `NAME=value` assignments. `nvidia_smi` holds the CSV lines and the lines of `-L`.
    pub fn simulate(
        variables: &str,
        files: &[(&str, &str)],
        nvidia_smi: &str,
    ) -> (Self, tempfile::TempDir) {
        let root = tempfile::tempdir().unwrap();
        let pairs =
            variables.split_whitespace().map(|assignment| assignment.split_once('=').unwrap());
        let (csv, device_listing): (Vec<_>, Vec<_>) =
            nvidia_smi.lines().partition(|line| line.contains(','));
        let host = Self {
            variables: pairs.map(|(name, value)| (name.into(), value.into())).collect(),
            root: root.path().into(),
            nvidia_gpus: parse_nvidia_gpus(&csv.join("\n"), || device_listing.join("\n"))
                .unwrap_or_default()
                .into(),
        };
        for (path, content) in files {
            fs::create_dir_all(host.resolve_path(path).parent().unwrap()).unwrap();
            fs::write(host.resolve_path(path), content).unwrap();
        }
        (host, root)
    }
}
