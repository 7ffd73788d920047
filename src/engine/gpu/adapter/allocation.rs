//! Determines which GPUs are allocated to this process. Schedulers specify them in environment
//! variables that Vulkan ignores, with other indices than Vulkan's, so GPUs are matched by PCI
//! address.

use wgpu::Backend;

use super::backends::Hardware;
use super::host::{AMD, Host, MigInstance, NVIDIA, PhysicalGpu};

const CUDA: &str = "CUDA_VISIBLE_DEVICES";
const ROCR: &str = "ROCR_VISIBLE_DEVICES";
/// These index the GPUs that `ROCR` selects.
const HIP: [&str; 2] = ["HIP_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL"];
const ONE_API: &str = "ZE_AFFINITY_MASK";
/// Slurm sets one of these in a job that has GPUs.
const SLURM_GPUS: [&str; 3] = ["SLURM_STEP_GPUS", "SLURM_JOB_GPUS", "SLURM_GPUS_ON_NODE"];

/// Whether this process may use a GPU. Sorts in order of preference.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Access {
    /// Allocated, with the GPU's position in the allocation.
    Granted(usize),
    /// Undetermined, with the reason.
    Unclear(String),
    /// Not allocated, with the reason.
    Denied(String),
}

impl Access {
    pub fn is_granted(&self) -> bool {
        matches!(self, Self::Granted(_))
    }

    pub fn is_denied(&self) -> bool {
        matches!(self, Self::Denied(_))
    }
}

/// Returns the access to each hardware adapter. `adapters` must be deduplicated across backends.
pub(super) fn resolve_access(host: &Host, adapters: &[Hardware]) -> Vec<Access> {
    let has_nvidia = || {
        adapters.iter().any(|adapter| adapter.vendor == NVIDIA)
            || !host.list_nvidia_gpus().is_empty()
    };
    let resolve_adapter = |adapter: &Hardware| {
        let Some(variable) = host.find_variable(&[CUDA, ROCR, HIP[0], HIP[1], ONE_API]) else {
            return resolve_without_variables(host, adapters);
        };
        let allocation = match adapter.vendor {
            NVIDIA => read_nvidia_allocation(host),
            AMD => read_amd_allocation(host, has_nvidia()),
            _ => None,
        };
        let access = match (allocation, host.get_variable(ONE_API)) {
            (Some(allocation), _) => allocation.get_access(adapter, adapters),
            (None, Some(mask)) if !matches!(adapter.vendor, NVIDIA | AMD) => {
                Access::Unclear(format!("cotempo cannot resolve {ONE_API}={mask}"))
            }
            (None, _) => Access::Denied(format_variable(variable)),
        };
        match (access, explain_job_without_gpus(host)) {
            // The variable may come from a login script, or be the site's only allocation method.
            (Access::Granted(_), Some(reason)) => Access::Unclear(reason),
            (access, _) => access,
        }
    };
    adapters.iter().map(resolve_adapter).collect()
}

/// Returns the reason that no GPU is allocated, if the environment alone shows it.
pub(super) fn explain_empty_allocation(host: &Host) -> Option<String> {
    let variable = host.find_variable(&[ROCR, HIP[0], CUDA]);
    explain_job_without_gpus(host)
        .or(variable.filter(|(_, list)| selects_nothing(list)).map(format_variable))
}

/// Whether the allocation consists of MIG instances, of which none is known to support graphics.
pub(super) fn is_mig_without_graphics(host: &Host) -> bool {
    let gpus = host.list_nvidia_gpus();
    let list = host.get_variable(CUDA);
    let selections = select_devices(list.unwrap_or_default(), gpus);
    let is_mig = list.is_some_and(is_mig_list)
        || (!gpus.is_empty() && gpus.iter().all(|gpu| gpu.is_mig_enabled))
        || (!selections.is_empty() && selections.iter().all(|(gpu, _)| gpu.is_mig_enabled));
    let has_graphics = |(gpu, instance): &Selection| match instance {
        Some(instance) => instance.has_graphics,
        None => gpu.mig_instances.iter().any(|instance| instance.has_graphics),
    };
    is_mig
        && match list {
            Some(_) => !selections.iter().any(has_graphics),
            None => !gpus.iter().any(|gpu| has_graphics(&(gpu, None))),
        }
}

fn explain_job_without_gpus(host: &Host) -> Option<String> {
    let (_, job) = host.find_variable(&["SLURM_JOB_ID", "SLURM_JOBID"])?;
    let has_gpus = SLURM_GPUS[..2].iter().any(|name| host.get_variable(name).is_some())
        || host.get_variable(SLURM_GPUS[2]).is_some_and(|count| count != "0");
    (!has_gpus).then(|| format!("Slurm gave job {job} no GPU; request one with --gres=gpu:1"))
}

/// Outside a job, every GPU is granted. Inside one, the visible and allocated counts must be equal.
fn resolve_without_variables(host: &Host, adapters: &[Hardware]) -> Access {
    if let Some(reason) = explain_job_without_gpus(host) {
        return Access::Denied(reason);
    }
    let allocated_count = match host.find_variable(&SLURM_GPUS) {
        None => return Access::Granted(0),
        Some((name, count)) if name == SLURM_GPUS[2] => count.parse().unwrap_or(0),
        Some((_, ids)) => ids.split(',').count(),
    };
    let nvidia_gpus = host.list_nvidia_gpus();
    if nvidia_gpus.iter().any(PhysicalGpu::has_unknown_instances) {
        return Access::Unclear(UNKNOWN_INSTANCES.into());
    }
    // An allocated GPU that has no Vulkan driver is missing from `adapters`.
    let visible_count = (adapters.len().max(host.list_amd_gpus().len()))
        .max(nvidia_gpus.iter().map(PhysicalGpu::count_devices).sum());
    let has_one_vendor = adapters.iter().all(|adapter| adapter.vendor == adapters[0].vendor);
    match visible_count == allocated_count && has_one_vendor {
        true => Access::Granted(0),
        false => Access::Unclear(format!(
            "Slurm allocated {allocated_count} of {visible_count} GPUs to this job, and neither \
             {CUDA} nor {ROCR} identifies them"
        )),
    }
}

const UNKNOWN_INSTANCES: &str = "MIG is enabled, and nvidia-smi -L does not list the MIG slices";

/// The allocation that one vendor's environment variables specify.
struct Allocation {
    /// The reason for denying a GPU that is not selected.
    denial_reason: String,
    /// Each GPU that the compute driver lists and its access, or the reason that they are unknown.
    gpus: Result<Vec<(PhysicalGpu, Access)>, String>,
}

impl Allocation {
    /// Resolves the access to each of `gpus` under a device `list`.
    fn new(
        denial_reason: String,
        list: &str,
        selections: &[Selection],
        gpus: &[PhysicalGpu],
    ) -> Self {
        let has_unresolved_instance =
            list.split(',').nth(selections.len()).is_some_and(is_mig_list);
        let get_access = |gpu: &PhysicalGpu| {
            let position = selections.iter().position(|(other, _)| other.address == gpu.address);
            let is_selected =
                |instance| selections.iter().any(|&(_, other)| other == Some(instance));
            if gpu.has_unknown_instances() && (position.is_some() || has_unresolved_instance) {
                return Access::Unclear(UNKNOWN_INSTANCES.into());
            }
            match position {
                None => Access::Denied(denial_reason.clone()),
                // An adapter identifies only the parent GPU, so every instance must be allocated.
                Some(_)
                    if gpu.count_devices() > 1 && !gpu.mig_instances.iter().all(is_selected) =>
                {
                    Access::Unclear(format!(
                        "its GPU has {} MIG slices, {CUDA} does not list them all, and the adapter \
                         does not identify its slice",
                        gpu.count_devices()
                    ))
                }
                Some(position) => Access::Granted(position),
            }
        };
        let gpus = gpus.iter().map(|gpu| (gpu.clone(), get_access(gpu))).collect();
        Self { denial_reason, gpus: Ok(gpus) }
    }

    /// Grants or denies `adapter` only if that holds for every GPU that it could be.
    fn get_access(self, adapter: &Hardware, adapters: &[Hardware]) -> Access {
        let gpus = match self.gpus {
            Ok(gpus) => gpus,
            Err(reason) => return Access::Unclear(reason),
        };
        // Another driver may list the same GPUs again, so its adapters exclude nothing.
        let peers: Vec<_> = adapters.iter().filter(|peer| peer.has_same_driver(adapter)).collect();
        let reports_addresses =
            adapter.backend == Backend::Vulkan && peers.iter().any(|peer| peer.address.is_some());
        let is_candidate = |gpu: &PhysicalGpu| match adapter.address {
            Some(address) => gpu.address == address,
            // wgpu omits a Vulkan address with bus 0 and device 0, whatever its domain.
            None => {
                peers.iter().all(|peer| peer.address != Some(gpu.address))
                    && (!reports_addresses || gpu.address.is_bus_and_device_zero())
            }
        };
        let candidates: Vec<_> = gpus.iter().filter(|(gpu, _)| is_candidate(gpu)).collect();
        // With more adapters than listed devices, this one may be a device that a cgroup hides.
        let may_be_unlisted = peers.iter().filter(|peer| peer.address == adapter.address).count()
            > candidates.iter().map(|(gpu, _)| gpu.count_devices()).sum();
        match (&candidates[..], adapter.address) {
            _ if candidates.iter().all(|(_, access)| access.is_denied()) => {
                Access::Denied(self.denial_reason)
            }
            ([(_, access)], _) if !may_be_unlisted => access.clone(),
            ([(gpu, access)], Some(_)) if !gpu.is_mig_enabled => access.clone(),
            (_, Some(_)) => {
                Access::Unclear("its GPU has more adapters than nvidia-smi lists MIG slices".into())
            }
            _ if !may_be_unlisted && candidates.iter().all(|(_, access)| access.is_granted()) => {
                let accesses = candidates.iter().map(|(_, access)| access.clone());
                accesses.min().expect("there is a candidate")
            }
            _ => Access::Unclear("it reports no PCI address that identifies its GPU".into()),
        }
    }
}

fn read_nvidia_allocation(host: &Host) -> Option<Allocation> {
    let list = host.get_variable(CUDA)?;
    let denial_reason = format_variable((CUDA, list));
    if selects_nothing(list) {
        return Some(Allocation { denial_reason, gpus: Ok(Vec::new()) });
    }
    let gpus = host.list_nvidia_gpus();
    let selections = select_devices(list, gpus);
    // CUDA orders GPUs by speed, whereas nvidia-smi and Slurm order them by PCI address.
    let orders_agree = host.get_variable("CUDA_DEVICE_ORDER") == Some("PCI_BUS_ID")
        || gpus.iter().all(|gpu| gpu.model == gpus[0].model && !gpu.is_mig_enabled);
    let has_indices = list.split(',').any(|entry| entry.trim().parse::<usize>().is_ok());
    let ambiguity = if gpus.is_empty() {
        format!("{CUDA}={list} cannot be resolved without a working nvidia-smi")
    } else if has_indices && !orders_agree && (1..gpus.len()).contains(&selections.len()) {
        format!(
            "the GPUs differ, so {CUDA}={list} depends on their order; set \
             CUDA_DEVICE_ORDER=PCI_BUS_ID if it uses nvidia-smi's indices"
        )
    } else {
        return Some(Allocation::new(denial_reason, list, &selections, gpus));
    };
    Some(Allocation { denial_reason, gpus: Err(ambiguity) })
}

fn read_amd_allocation(host: &Host, has_nvidia: bool) -> Option<Allocation> {
    // Slurm sets all these variables to the same indices, which must be applied only once.
    let outer = host.find_variable(&[ROCR]);
    let inner = host.find_variable(&HIP).filter(|(_, list)| Some(*list) != host.get_variable(ROCR));
    let get_alias =
        || host.find_variable(&[CUDA]).filter(|(_, list)| !has_nvidia && !is_mig_list(list));
    let (name, list) = inner.or(outer).or_else(get_alias)?;
    let outer_list = outer.filter(|_| inner.is_some()).map(|(_, list)| list);
    let denial_reason = format_variable((name, list));
    let gpus = host.list_amd_gpus();
    if gpus.is_empty() && !selects_nothing(list) && !outer_list.is_some_and(selects_nothing) {
        let ambiguity = format!("{name}={list} cannot be resolved without ROCm's /sys/class/kfd");
        return Some(Allocation { denial_reason, gpus: Err(ambiguity) });
    }
    let visible_gpus = match outer_list {
        Some(list) => select_devices(list, &gpus).into_iter().map(|(gpu, _)| gpu.clone()).collect(),
        None => gpus.clone(),
    };
    Some(Allocation::new(denial_reason, list, &select_devices(list, &visible_gpus), &gpus))
}

/// One entry of a device list: a GPU, and the MIG instance if the entry is that instance's UUID.
type Selection<'a> = (&'a PhysicalGpu, Option<&'a MigInstance>);

/// Resolves a `list` of indices and UUID prefixes. As in CUDA, the list ends at the first entry that
/// is repeated or does not match exactly one device.
fn select_devices<'a>(list: &str, gpus: &'a [PhysicalGpu]) -> Vec<Selection<'a>> {
    let mut selections = Vec::new();
    for entry in list.split(',').map(|entry| entry.trim().to_lowercase()) {
        let has_prefix = |uuid: &str, prefix: &str| uuid.to_lowercase().starts_with(prefix);
        let mut matches: Vec<Selection> = Vec::new();
        for (index, gpu) in gpus.iter().enumerate() {
            let matches_gpu = match entry.strip_prefix("mig-") {
                // The legacy form: MIG-<GPU UUID>/<GPU instance>/<compute instance>.
                Some(path) => path
                    .split_once('/')
                    .is_some_and(|(uuid, _)| gpu.is_mig_enabled && has_prefix(&gpu.uuid, uuid)),
                None if entry.starts_with("gpu-") => has_prefix(&gpu.uuid, &entry),
                None => entry.parse() == Ok(index),
            };
            matches.extend(matches_gpu.then_some((gpu, None)));
            let instances = (gpu.mig_instances.iter())
                .filter(|instance| entry.starts_with("mig-") && has_prefix(&instance.uuid, &entry));
            matches.extend(instances.map(|instance| (gpu, Some(instance))));
        }
        match matches[..] {
            [selection] if !selections.contains(&selection) => selections.push(selection),
            _ => break,
        }
    }
    selections
}

fn is_mig_list(list: &str) -> bool {
    list.trim().starts_with("MIG-")
}

/// True for the empty list, -1 and Slurm's `NoDevFiles`.
fn selects_nothing(list: &str) -> bool {
    let list = list.trim();
    !(list.starts_with(|c: char| c.is_ascii_digit())
        || list.starts_with("GPU-")
        || is_mig_list(list))
}

fn format_variable((name, value): (&str, &str)) -> String {
    format!("{name} is \"{value}\"")
}
