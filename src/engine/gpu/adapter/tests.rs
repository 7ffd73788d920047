//! Tests of allocation and diagnosis on simulated hosts.

use wgpu::{AdapterInfo, Backend, DeviceType};

use super::allocation::{Access, resolve_access};
use super::backends::{deduplicate, describe_hardware};
use super::diagnosis::diagnose;
use super::host::{AMD, Host, INTEL, NVIDIA};
use super::resolve_selector;

const IDENTICAL_GPUS: &str = "00000000:07:00.0, GPU-aa11, Disabled, NVIDIA A100
                     00000000:4E:00.0, GPU-aa22, Disabled, NVIDIA A100
                     00000001:0F:00.0, GPU-bb33, Disabled, NVIDIA A100";
/// The same GPUs as Vulkan lists them: with less padding, and in another order.
const ADAPTERS: [(u32, &str); 3] =
    [(NVIDIA, "0000:4e:00.0"), (NVIDIA, "0001:0f:00.0"), (NVIDIA, "0000:07:00.0")];

fn create_info(backend: Backend, vendor: u32, device: u32, address: &str) -> AdapterInfo {
    AdapterInfo {
        name: format!("model {vendor}:{device}"),
        vendor,
        device,
        device_pci_bus_id: address.into(),
        ..AdapterInfo::new(DeviceType::DiscreteGpu, backend)
    }
}

/// Returns one character per deduplicated adapter: its position in the allocation, `-` if it is
/// denied, or `?` if it is unclear.
fn format_host_access(host: &Host, infos: &[AdapterInfo]) -> String {
    let infos = deduplicate(infos.iter().collect(), |info: &&AdapterInfo| *info);
    let to_symbol = |access| match access {
        Access::Granted(position) => position.to_string(),
        Access::Unclear(_) => "?".into(),
        Access::Denied(_) => "-".into(),
    };
    resolve_access(host, &describe_hardware(&infos)).into_iter().map(to_symbol).collect()
}

/// As [`format_host_access`], for Vulkan `adapters` given by vendor and address.
fn format_access(
    variables: &str,
    files: &[(&str, &str)],
    smi: &str,
    adapters: &[(u32, &str)],
) -> String {
    let (host, _root) = Host::simulate(variables, files, smi);
    let to_info =
        |&(vendor, address): &(u32, &str)| create_info(Backend::Vulkan, vendor, 1, address);
    format_host_access(&host, &adapters.iter().map(to_info).collect::<Vec<_>>())
}

/// As [`format_access`], for NVIDIA adapters with these `addresses` under `CUDA_VISIBLE_DEVICES`.
fn format_cuda_access(list: &str, smi: &str, addresses: &[&str]) -> String {
    let adapters: Vec<_> = addresses.iter().map(|&address| (NVIDIA, address)).collect();
    format_access(&format!("CUDA_VISIBLE_DEVICES={list}"), &[], smi, &adapters)
}

#[test]
fn cuda_lists_are_matched_by_address() {
    let cases = [
        ("0", "--0"),
        ("1", "0--"),
        ("2,0", "-01"),
        ("0,-1,1", "--0"),
        ("3", "---"),
        ("GPU-bb33", "-0-"),
        ("GPU-aa2,GPU-aa1", "0-1"),
        ("GPU-aa", "---"),
        ("", "---"),
        ("-1", "---"),
        ("NoDevFiles", "---"),
        ("MIG-aa11", "---"),
        ("MIG-GPU-aa11/1/0", "---"),
    ];
    for (list, expected) in cases {
        let variables = format!("CUDA_VISIBLE_DEVICES={list}");
        assert_eq!(format_access(&variables, &[], IDENTICAL_GPUS, &ADAPTERS), expected, "{list}");
    }
    assert_eq!(format_access("", &[], IDENTICAL_GPUS, &ADAPTERS), "000");
    let laptop = [(INTEL, "0000:00:02.0"), ADAPTERS[2]];
    assert_eq!(format_access("CUDA_VISIBLE_DEVICES=0", &[], IDENTICAL_GPUS, &laptop), "-0");
    assert_eq!(format_access("ZE_AFFINITY_MASK=0", &[], IDENTICAL_GPUS, &laptop), "?-");
}

#[test]
fn ambiguous_allocations_are_unclear() {
    let mixed = IDENTICAL_GPUS.replacen("A100", "T4", 1);
    let resolve = |variables: &str, smi: &str| {
        format_access(&format!("CUDA_VISIBLE_DEVICES={variables}"), &[], smi, &ADAPTERS)
    };
    assert_eq!(resolve("0", &mixed), "???");
    assert_eq!(resolve("0 CUDA_DEVICE_ORDER=PCI_BUS_ID", &mixed), "--0");
    assert_eq!(resolve("GPU-aa11", &mixed), "--0");
    assert_eq!(resolve("0,1,2", &mixed), "120");
    assert_eq!([resolve("0", ""), resolve("", "")], ["???", "---"]);
    assert_eq!(resolve("0", &IDENTICAL_GPUS.replace("00000000:07:00.0", "[Unknown Error]")), "???");
    let without_addresses = [(NVIDIA, ""); 3];
    assert_eq!(
        format_access("CUDA_VISIBLE_DEVICES=1", &[], IDENTICAL_GPUS, &without_addresses),
        "???"
    );
    assert_eq!(
        format_access("CUDA_VISIBLE_DEVICES=0,1,2", &[], IDENTICAL_GPUS, &without_addresses),
        "000"
    );
}

#[test]
fn slurm_jobs_are_granted_only_allocated_gpus() {
    let resolve_in_job = |variables: &str, smi: &str, adapters: &[_]| {
        format_access(&format!("SLURM_JOB_ID=7 {variables}"), &[], smi, adapters)
    };
    assert_eq!(resolve_in_job("", IDENTICAL_GPUS, &ADAPTERS), "---");
    assert_eq!(resolve_in_job("SLURM_GPUS_ON_NODE=0", IDENTICAL_GPUS, &ADAPTERS), "---");
    assert_eq!(resolve_in_job("CUDA_VISIBLE_DEVICES=0", IDENTICAL_GPUS, &ADAPTERS), "--?");
    assert_eq!(
        resolve_in_job("SLURM_JOB_GPUS=1 CUDA_VISIBLE_DEVICES=1", IDENTICAL_GPUS, &ADAPTERS),
        "0--"
    );
    assert_eq!(resolve_in_job("SLURM_JOB_GPUS=1", IDENTICAL_GPUS, &ADAPTERS), "???");
    assert_eq!(resolve_in_job("SLURM_JOB_GPUS=1", IDENTICAL_GPUS, &ADAPTERS[..1]), "?");
    assert_eq!(resolve_in_job("SLURM_GPUS_ON_NODE=3", IDENTICAL_GPUS, &ADAPTERS), "000");

    // A cgroup hides the other GPUs from nvidia-smi, so the remaining one has index 0.
    let visible_gpu = IDENTICAL_GPUS.lines().nth(1).unwrap();
    assert_eq!(
        resolve_in_job("SLURM_JOB_GPUS=1 CUDA_VISIBLE_DEVICES=0", visible_gpu, &ADAPTERS),
        "0--"
    );
    assert_eq!(
        resolve_in_job("SLURM_JOB_GPUS=1 CUDA_VISIBLE_DEVICES=1", visible_gpu, &ADAPTERS),
        "---"
    );
    assert_eq!(resolve_in_job("SLURM_JOB_GPUS=1", visible_gpu, &ADAPTERS[..1]), "0");
}

#[test]
fn amd_lists_use_kfd_node_order() {
    let create_node = |index: u32, minor: u32, bus: u32| {
        let properties = format!(
            "location_id {}\ndomain 0\ndrm_render_minor {minor}\nunique_id {minor}",
            bus << 8
        );
        (format!("/sys/class/kfd/kfd/topology/nodes/{index}/properties"), properties)
    };
    // A CPU, then GPUs in descending bus order. The second GPU is hidden.
    let nodes = [
        create_node(0, 0, 0),
        create_node(2, 128, 0xc1),
        create_node(3, 129, 0x83),
        create_node(4, 130, 0x43),
        create_node(10, 131, 3),
    ];
    let mut files: Vec<_> = nodes.iter().map(|(path, text)| (&path[..], &text[..])).collect();
    files.extend(
        ["/dev/dri/renderD128", "/dev/dri/renderD130", "/dev/dri/renderD131"]
            .map(|path| (path, "")),
    );
    let gpus = ["0000:03:00.0", "0000:43:00.0", "0000:c1:00.0"].map(|address| (AMD, address));
    let cases = [
        ("ROCR_VISIBLE_DEVICES=0", "--0"),
        ("ROCR_VISIBLE_DEVICES=GPU-0000000000000083", "0--"),
        ("HIP_VISIBLE_DEVICES=2,1", "01-"),
        ("ROCR_VISIBLE_DEVICES=1,2 HIP_VISIBLE_DEVICES=1", "0--"),
        ("ROCR_VISIBLE_DEVICES=1 GPU_DEVICE_ORDINAL=1 CUDA_VISIBLE_DEVICES=1", "-0-"),
        ("CUDA_VISIBLE_DEVICES=1", "-0-"),
        ("ROCR_VISIBLE_DEVICES=", "---"),
    ];
    for (variables, expected) in cases {
        assert_eq!(format_access(variables, &files, "", &gpus), expected, "{variables}");
    }
    assert_eq!(format_access("CUDA_VISIBLE_DEVICES=1", &files, IDENTICAL_GPUS, &gpus), "---");
    assert_eq!(format_access("ROCR_VISIBLE_DEVICES=1", &[], "", &gpus), "???");
}

#[test]
fn unclear_adapters_require_an_index_and_denied_adapters_are_rejected() {
    let (unclear, denied) = (Access::Unclear("reason".into()), Access::Denied("reason".into()));
    let adapters = [("A100", &unclear), ("RTX 4090", &denied), ("llvmpipe", &Access::Granted(0))];
    let resolve = |selector| resolve_selector(selector, &adapters).ok();
    assert_eq!(["0", "1", "2", "3"].map(resolve), [Some(0), None, Some(2), None]);
    assert_eq!(["a100", "4090", "LLVM"].map(resolve), [None, None, Some(2)]);
}

#[test]
fn diagnosis_names_each_missing_component_and_its_fix() {
    let create_pci_files = |vendor| {
        [("/sys/bus/pci/devices/a/class", "0x030200\n"), ("/sys/bus/pci/devices/a/vendor", vendor)]
    };
    let (nvidia, amd) = (create_pci_files("0x10de\n"), create_pci_files("0x1002\n"));
    let loader = ("/etc/ld.so.cache", "\0libvulkan.so.1\0");
    let driver = ("/usr/share/vulkan/icd.d/nvidia_icd.json", "");
    let (docker, graphics) = (("/.dockerenv", ""), "NVIDIA_DRIVER_CAPABILITIES=utility,graphics");
    let mig_enabled = IDENTICAL_GPUS.replacen("Disabled", "Enabled", 1);
    let cases: [(&str, &[_], &str, &str); 15] = [
        ("", &nvidia, "", "install NVIDIA's driver"),
        ("", &[nvidia[0], nvidia[1], docker], "", "--gpus all"),
        ("APPTAINER_CONTAINER=x.sif", &nvidia, "", "--nv"),
        ("", &[], IDENTICAL_GPUS, "libvulkan1"),
        ("", &[loader], IDENTICAL_GPUS, "libnvidia-gl"),
        ("APPTAINER_CONTAINER=x.sif", &[loader], IDENTICAL_GPUS, "--bind"),
        ("", &[loader, docker], IDENTICAL_GPUS, "graphics capability"),
        (graphics, &[loader, docker, driver], IDENTICAL_GPUS, "libxext6"),
        ("", &[loader, driver, ("/usr/lib64/libXext.so.6", "")], IDENTICAL_GPUS, "VK_LOADER_DEBUG"),
        ("CUDA_VISIBLE_DEVICES=MIG-aa11", &[], "", "MIG"),
        ("CUDA_VISIBLE_DEVICES=GPU-aa11", &[loader, driver], &mig_enabled, "MIG"),
        ("CUDA_VISIBLE_DEVICES=NoDevFiles", &[], "", "NoDevFiles"),
        ("SLURM_JOB_ID=7", &nvidia, "", "--gres=gpu:1"),
        ("VK_DRIVER_FILES=lvp.json", &[loader, driver], IDENTICAL_GPUS, "unset it"),
        ("", &[amd[0], amd[1], loader], "", "mesa-vulkan-drivers"),
    ];
    for (variables, files, smi, expected) in cases {
        let (host, _root) = Host::simulate(variables, files, smi);
        let message = diagnose(&host, &[], None);
        assert!(
            message.as_ref().is_some_and(|message| message.contains(expected)),
            "no {expected:?} in {message:?}"
        );
    }
    assert_eq!(
        diagnose(&Host::simulate("", &[loader], "").0, &[(0, &Access::Granted(0))], None),
        None
    );
}

#[test]
fn adapters_without_addresses_are_resolved_by_elimination() {
    let cloud = "00000001:00:00.0, GPU-aa11, Disabled, NVIDIA A100
                 00000002:00:00.0, GPU-aa22, Disabled, NVIDIA A100";
    assert_eq!(format_cuda_access("0,1", cloud, &["", ""]), "00");
    assert_eq!(format_cuda_access("1", cloud, &["", ""]), "??");
    assert_eq!(format_cuda_access("2", cloud, &["", ""]), "--");

    // A cgroup hides one GPU from nvidia-smi, and either adapter could be that one.
    let visible_gpu = cloud.lines().next().unwrap();
    assert_eq!(format_cuda_access("0", visible_gpu, &[""]), "0");
    assert_eq!(format_cuda_access("0", visible_gpu, &["", ""]), "??");

    // The driver reports addresses, so the first adapter cannot be GPU 2, which is on bus 0x4e.
    let mixed = "00000000:00:00.0, GPU-aa11, Disabled, NVIDIA A100
                 00000000:07:00.0, GPU-aa22, Disabled, NVIDIA A100
                 00000000:4E:00.0, GPU-bb33, Disabled, NVIDIA A100";
    for (list, expected) in [("0", "0-"), ("1", "-0"), ("2", "--"), ("1,0", "10")] {
        assert_eq!(format_cuda_access(list, mixed, &["", "0000:07:00.0"]), expected, "{list}");
    }

    // A second driver that reports no addresses may list any GPU, including GPU 1 again.
    let (host, _root) = Host::simulate("CUDA_VISIBLE_DEVICES=0", &[], mixed);
    let mut infos =
        ["", "0000:07:00.0"].map(|address| create_info(Backend::Vulkan, NVIDIA, 1, address));
    infos[0].driver = "other".into();
    assert_eq!(format_host_access(&host, &infos), "?-");
}

#[test]
fn each_gpu_is_listed_once_with_vulkan_preferred() {
    // DX12 reports the first GPU's address for both identical GPUs.
    let infos = [
        create_info(Backend::Dx12, NVIDIA, 1, "0000:07:00.0"),
        create_info(Backend::Dx12, NVIDIA, 1, "0000:07:00.0"),
        create_info(Backend::Vulkan, NVIDIA, 1, "0000:07:00.0"),
        create_info(Backend::Vulkan, NVIDIA, 1, "0000:4e:00.0"),
        create_info(Backend::Dx12, INTEL, 2, "0000:00:02.0"),
    ];
    let list_retained = |infos: &[AdapterInfo]| deduplicate(infos.to_vec(), |info| info);
    assert_eq!(list_retained(&infos), infos[2..]);
    assert_eq!(list_retained(&infos[..2]), infos[..2]);

    let smi = IDENTICAL_GPUS.rsplit_once('\n').unwrap().0;
    let cases = [
        ("SLURM_JOB_ID=7 SLURM_GPUS_ON_NODE=2", &infos[..4], "00"),
        ("SLURM_JOB_ID=7 SLURM_GPUS_ON_NODE=1", &infos[..4], "??"),
        ("CUDA_VISIBLE_DEVICES=0", &infos[..], "0--"),
        ("CUDA_VISIBLE_DEVICES=1", &infos[..], "-0-"),
        ("CUDA_VISIBLE_DEVICES=0", &infos[..2], "??"),
        ("CUDA_VISIBLE_DEVICES=0,1", &infos[..2], "00"),
    ];
    for (variables, infos, expected) in cases {
        let (host, _root) = Host::simulate(variables, &[], smi);
        assert_eq!(format_host_access(&host, infos), expected, "{variables}");
    }
}

const MIG_GPUS: &str = "00000000:07:00.0, GPU-aa11, Enabled, RTX PRO 6000
                        00000000:4E:00.0, GPU-aa22, Enabled, RTX PRO 6000
                        00000000:8A:00.0, GPU-bb33, Disabled, RTX PRO 6000
                        GPU 0: RTX PRO 6000 (UUID: GPU-aa11)
                          MIG 4g.96gb+gfx Device  0: (UUID: MIG-c1)
                        GPU 1: RTX PRO 6000 (UUID: GPU-aa22)
                          MIG 2g.48gb+gfx Device  0: (UUID: MIG-d1)
                          MIG 2g.48gb     Device  1: (UUID: MIG-d2)
                        GPU 2: RTX PRO 6000 (UUID: GPU-bb33)";

#[test]
fn mig_adapters_are_granted_only_if_every_instance_is_allocated() {
    let addresses = ["0000:07:00.0", "0000:4e:00.0", "0000:8a:00.0"];
    let cases = [
        ("MIG-c1", "0--"),
        ("MIG-d1", "-?-"),
        ("MIG-d1,MIG-d2", "-0-"),
        ("MIG-d1,MIG-d1", "-?-"),
        ("MIG-d", "---"),
        ("MIG-GPU-aa11/1/0", "0--"),
        ("MIG-GPU-aa22/1/0", "-?-"),
        ("GPU-aa22", "-?-"),
        ("GPU-bb33,MIG-c1", "1-0"),
    ];
    for (list, expected) in cases {
        assert_eq!(format_cuda_access(list, MIG_GPUS, &addresses), expected, "{list}");
    }
    // Two adapters for one listed instance: a cgroup hides the other instance.
    assert_eq!(format_cuda_access("MIG-c1", MIG_GPUS, &[addresses[0]; 2]), "??");
    let without_instances = MIG_GPUS.split_once("GPU 0").unwrap().0.trim();
    assert_eq!(format_cuda_access("MIG-c1", without_instances, &addresses), "??-");
    assert_eq!(format_cuda_access("MIG-c1", "", &addresses), "???");

    // Slurm counts instances, and the three GPUs have four devices.
    let adapters = addresses.map(|address| (NVIDIA, address));
    for (count, smi, expected) in
        [(3, MIG_GPUS, "???"), (4, MIG_GPUS, "000"), (3, without_instances, "???")]
    {
        let variables = format!("SLURM_JOB_ID=7 SLURM_GPUS_ON_NODE={count}");
        assert_eq!(format_access(&variables, &[], smi, &adapters), expected, "{count}");
    }
}

#[test]
fn diagnosis_reports_mig_only_if_the_instance_may_lack_vulkan() {
    let (unclear, denied) = (Access::Unclear("reason".into()), Access::Denied("reason".into()));
    let cases = [
        ("MIG-d2", None, "+gfx"),
        ("MIG-d2", Some(&denied), "+gfx"),
        ("MIG-d2", Some(&unclear), "restriction"),
        ("MIG-d1", None, "libvulkan1"),
    ];
    for (list, access, expected) in cases {
        let (host, _root) = Host::simulate(&format!("CUDA_VISIBLE_DEVICES={list}"), &[], MIG_GPUS);
        let adapter = access.map(|access| (NVIDIA, access));
        let message =
            diagnose(&host, adapter.as_slice(), access.map(|_| "restriction".into())).unwrap();
        assert!(message.contains(expected), "no {expected:?} in {message:?}");
    }
}
