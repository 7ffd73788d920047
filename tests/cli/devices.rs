//! Choosing and checking devices.

use crate::faulty_driver::install_faulty_driver;
use crate::scratch::{Scratch, devices, expect_status};

#[test]
fn every_device_passes_its_check() {
    let report = Scratch::new().run("devices --check").stdout;
    let results: Vec<_> = report.lines().skip(1).collect();
    assert!(results.iter().all(|line| line.contains("ok, largest error")), "{report}");
    assert!(results.iter().filter(|line| line.contains("nearest")).count() >= devices().len());
}

#[test]
#[cfg(target_os = "linux")]
fn without_a_driver_auto_uses_the_cpu_and_gpu_says_why() {
    let scratch = Scratch::new();
    scratch.run("simulate --features 50 -o x.tsv");
    let run = |arguments: &str, status| {
        let mut command = scratch.command(arguments);
        command.envs(["VK_DRIVER_FILES", "VK_ICD_FILENAMES"].map(|name| (name, "none.json")));
        expect_status(&mut command, status)
    };
    assert!(run("neighbors x.tsv -k 3 -o e.tsv --device gpu", 2).stderr.contains("driver"));
    assert!(run("devices", 0).stderr.contains("no GPU"));
    run("neighbors x.tsv -k 3 -o e.tsv", 0);
    assert_eq!(scratch.column("e.tsv", "source").len(), 150);
}

#[test]
#[cfg(target_os = "linux")]
fn the_diagnosis_asks_nvidia_smi_and_reads_the_schedulers_variables() {
    use std::os::unix::fs::PermissionsExt;

    let scratch = Scratch::new();
    let card = "00000000:07:00.0, GPU-aa11, $MIG, NVIDIA A100";
    scratch.write("nvidia-smi", format!("#!/bin/sh\necho \"{card}\"\n"));
    std::fs::set_permissions(scratch.path("nvidia-smi"), PermissionsExt::from_mode(0o755)).unwrap();
    let cases = [
        (("MIG", "Enabled"), "MIG slices"),
        (("SLURM_JOB_ID", "7"), "job 7 no GPU"),
        (("CUDA_VISIBLE_DEVICES", "NoDevFiles"), "NoDevFiles"),
    ];
    for (variable, clue) in cases {
        for (arguments, status) in [("devices", 0), ("bench --device gpu", 2)] {
            let mut command = scratch.command(arguments);
            command.env_clear().env("PATH", scratch.path("")).envs([variable]);
            let message = expect_status(command.env("VK_DRIVER_FILES", "none.json"), status).stderr;
            assert!(message.contains(clue), "{message}");
        }
    }
}

#[test]
fn a_required_gpu_that_fails_gives_one_error_and_no_output() {
    let scratch = Scratch::new();
    scratch.run("simulate --features 300 -o x.tsv");
    for (fault, expected) in [("loss", "the device was lost"), ("hang", "did not respond")] {
        let Some(variables) = install_faulty_driver(&scratch.path(""), fault, 1) else { return };
        let mut command = scratch.command("neighbors x.tsv -k 3 -o e.tsv --device gpu:0");
        let stderr = expect_status(command.envs(variables), 1).stderr;
        assert!(stderr.contains(expected) && !stderr.contains("panicked"), "{stderr}");
        assert!(!scratch.path("e.tsv").exists());
    }
}
