//! What `--force` replaces, and what it must leave.

use std::fs::{self, File};
use std::time::{Duration, SystemTime};

use serde_json::{Value, json};

use crate::scratch::{Scratch, expect_status};

fn create_test_directory() -> Scratch {
    let directory = Scratch::new();
    directory.run("simulate --features 60 --times 12 -o x.tsv");
    fs::create_dir(directory.path("out")).unwrap();
    directory
}

fn read_record(directory: &Scratch) -> Value {
    serde_json::from_str(&directory.read("out/run.json")).unwrap()
}

fn list_files(directory: &Scratch) -> Vec<String> {
    let entries = ["out", "out/figures"].map(|name| fs::read_dir(directory.path(name)));
    let entries = entries.into_iter().flatten().flatten().flatten();
    let files = entries.filter(|entry| entry.path().is_file());
    let mut names = Vec::from_iter(files.map(|entry| entry.file_name().into_string().unwrap()));
    names.sort();
    names
}

#[test]
fn force_removes_exactly_the_previous_outputs() {
    let directory = create_test_directory();
    directory.write("out/tree.tsv", "user data");
    directory.run("signature x.tsv --clusters 3 -o out --force");
    directory.refuses("cluster out/denoised.tsv -o out --force", &["both input and output"]);

    let mut record = read_record(&directory);
    record["outputs"].as_array_mut().unwrap().push(json!("../x.tsv"));
    directory.write("out/run.json", record.to_string());
    directory.run("cluster x.tsv --clusters 2 -o out --force");
    assert_eq!(list_files(&directory), ["centres.tsv", "clusters.tsv", "run.json", "tree.tsv"]);
    assert_eq!(read_record(&directory)["outputs"], json!(["centres.tsv", "clusters.tsv"]));
    assert_eq!(directory.read("out/tree.tsv"), "user data");
    assert!(directory.path("x.tsv").exists());
}

#[test]
fn force_infers_the_outputs_of_a_format_1_record() {
    let directory = create_test_directory();
    directory.run("signature x.tsv --clusters 3 -o out");
    let mut record = read_record(&directory);
    record["format_version"] = json!(1);
    record.as_object_mut().unwrap().remove("outputs");
    directory.write("out/run.json", record.to_string());
    let (now, hour) = (SystemTime::now(), Duration::from_secs(3600));
    for (name, time) in [("terms.tsv", now - hour), ("tree.tsv", now + hour), ("kme.tsv", now)] {
        File::create(directory.path("out").join(name)).unwrap().set_modified(time).unwrap();
    }
    directory.run("cluster x.tsv --clusters 2 -o out --force");
    let expected = ["centres.tsv", "clusters.tsv", "kme.tsv", "run.json", "terms.tsv", "tree.tsv"];
    assert_eq!(list_files(&directory), expected);
}

#[test]
fn a_failed_run_does_not_adopt_a_users_file() {
    let directory = create_test_directory();
    directory.write("out/denoised.tsv", "user data");
    fs::create_dir(directory.path("out/set_aside.tsv")).unwrap();
    expect_status(&mut directory.command("preprocess x.tsv -o out --force"), 1);
    directory.run("cluster x.tsv --clusters 2 -o out");
    assert_eq!(list_files(&directory), ["centres.tsv", "clusters.tsv", "denoised.tsv", "run.json"]);
}

#[test]
#[cfg(unix)]
fn force_keeps_file_modes() {
    use std::os::unix::fs::PermissionsExt;

    let directory = create_test_directory();
    for (command, name) in [
        ("neighbors x.tsv -k 2 -o edges.tsv --force", "edges.tsv"),
        ("preprocess x.tsv -o out --force", "out/values.tsv"),
        ("preprocess x.tsv -o out --force", "out/run.json"),
    ] {
        directory.run(command);
        fs::set_permissions(directory.path(name), fs::Permissions::from_mode(0o600)).unwrap();
        directory.run(command);
        assert_eq!(directory.path(name).metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn an_output_never_replaces_standard_input_or_another_output() {
    let directory = create_test_directory();
    let expected = directory.read("x.tsv");
    let mut command = directory.command("neighbors - -k 3 -o x.tsv --force");
    command.stdin(File::open(directory.path("x.tsv")).unwrap());
    assert!(expect_status(&mut command, 2).stderr.contains("x.tsv is both input and output"));
    assert_eq!(directory.read("x.tsv"), expected);
    directory.refuses("simulate --cohort 20 --sheet out/../c.tsv -o c.tsv", &["different files"]);
}

#[test]
fn demo_replaces_only_its_own_tables() {
    let directory = Scratch::new();
    // The memory limit stops the analysis after the tables are written.
    for _ in 0..2 {
        directory.refuses("demo -o out --memory 1M", &["--memory"]);
    }
    directory.write("out/demo-inputs/proteins.tsv", "user data");
    directory.refuses("demo -o out", &["proteins.tsv already exists"]);
    assert_eq!(directory.read("out/demo-inputs/proteins.tsv"), "user data");
}
