//! Shards, interrupted runs, and runs at once.

use std::fs;
use std::io::Write;
use std::path::Path;
use std::process::{Child, Stdio};

use crate::scratch::{Scratch, expect_status};

const RUN: &str =
    "dcaf x.tsv --periods 20,28 --max-q 1 --clusters auto --knn 5 --sigmas 0.3 --repeats 4";

fn simulated() -> Scratch {
    let scratch = Scratch::new();
    scratch.run("simulate --features 120 --times 12 -o x.tsv");
    scratch
}

/// The names in a folder, sorted.
fn names(folder: &Path) -> Vec<String> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = entries.map(|e| e.file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Also that neither folder has a file that the other lacks.
fn assert_same_folders(a: &Path, b: &Path) {
    assert_eq!(names(a), names(b));
    for name in names(a).iter().filter(|&name| name != "run.json") {
        match [a.join(name), b.join(name)] {
            [a, b] if a.is_dir() => assert_same_folders(&a, &b),
            [a, b] => assert!(fs::read(a).unwrap() == fs::read(b).unwrap(), "{name} differs"),
        }
    }
}

fn start(scratch: &Scratch, arguments: &str) -> Child {
    scratch.command(arguments).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap()
}

fn wait_until(child: &mut Child, is_ready: impl Fn() -> bool) {
    while !is_ready() {
        assert!(child.try_wait().unwrap().is_none() || is_ready(), "the run ended early");
        std::thread::sleep(std::time::Duration::from_millis(2));
    }
}

#[test]
fn shards_at_once_equal_one_run_and_gathering_repeats_nothing() {
    let scratch = simulated();
    scratch.run(&format!("{RUN} -o whole"));
    let shards = |more: &str| {
        let shards =
            [1, 2, 3].map(|i| start(&scratch, &format!("{RUN} -o parts --shard {i}/3 {more}")));
        assert!(shards.into_iter().all(|mut shard| shard.wait().unwrap().success()));
    };
    shards("--seed 1");
    scratch.refuses(&format!("{RUN} -o parts --shard 1/3"), &["other data or parameters"]);
    shards("--force");
    assert_eq!(names(&scratch.path("parts")), ["checkpoint"]);

    assert!(
        scratch.run(&format!("{RUN} -o parts")).stderr.contains("8 finished trials; 0 are left")
    );
    assert_same_folders(&scratch.path("whole"), &scratch.path("parts"));
    let [whole, parts] = ["whole", "parts"].map(|folder| {
        serde_json::from_str::<serde_json::Value>(&scratch.read(&format!("{folder}/run.json")))
            .unwrap()
    });
    assert!(whole["warnings"][0].is_string() && whole["warnings"] == parts["warnings"]);
    for stage in
        ["preprocessing", "fitting rhythms", "choosing the number of clusters", "clustering"]
    {
        assert!(
            whole["seconds"][stage].is_number() && parts["seconds"][stage].is_null(),
            "{stage}"
        );
    }
    scratch.refuses(&format!("{RUN} -o parts --shard 0/3"), &["from 1 to N"]);
}

#[test]
fn every_change_to_the_input_is_noticed() {
    let scratch = simulated();
    let shard = "dcaf x.tsv --fit none --approach unweighted -o out --shard 1/1000";
    scratch.run(shard);
    let table = scratch.read("x.tsv");
    for changed in [table.replacen("planted", "protein", 1), table.trim_end().to_owned() + "1\n"] {
        scratch.write("x.tsv", changed);
        scratch.refuses(shard, &["other data or parameters"]);
    }
    scratch.write("x.tsv", table.replace('\n', "\r\n"));
    assert!(scratch.run(shard).stderr.contains("0 are left"));
}

#[test]
fn a_killed_run_resumes() {
    let scratch = simulated();
    // With --force, the command is right even if the run gets to its end before it is killed.
    let run = format!("{RUN} --force --threads 1 -o");
    scratch.run(&format!("{run} whole"));
    let mut child = start(&scratch, &format!("{run} cut"));
    wait_until(&mut child, || scratch.path("cut/checkpoint/sigma0-repeat2.cotempo").exists());
    child.kill().and_then(|()| child.wait()).unwrap();
    for left in [
        "cut/clusters.tsv",
        "cut/checkpoint/base.cotempo",
        "cut/checkpoint/sigma0.3-repeat1.cotempo",
    ] {
        scratch.write(&format!("{left}.abcdef.cotempo-partial"), "half");
    }
    assert!(scratch.run(&format!("{run} cut")).stderr.contains("reusing"));
    assert_same_folders(&scratch.path("whole"), &scratch.path("cut"));
}

#[test]
#[cfg(unix)]
fn a_run_that_could_not_write_resumes() {
    let scratch = simulated();
    scratch.run(&format!("{RUN} -o whole"));
    // First the base does not fit, and then only the report does not.
    let base = fs::metadata(scratch.path("whole/checkpoint/base.cotempo")).unwrap().len();
    for (blocks, clue) in [(1, "base.cotempo"), (base / 512 + 1, "")] {
        let limited = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$0\" {RUN} -o cut");
        let mut command = std::process::Command::new("sh");
        command.args(["-c", &limited, env!("CARGO_BIN_EXE_cotempo")]).current_dir(scratch.path(""));
        assert!(expect_status(&mut command, 1).stderr.contains(clue));
    }
    assert!(scratch.run(&format!("{RUN} -o cut")).stderr.contains("0 are left"));
    assert_same_folders(&scratch.path("whole"), &scratch.path("cut"));
}

#[test]
#[cfg(unix)]
fn an_output_has_one_run_at_a_time_and_no_stale_lock() {
    let commands = ["neighbors IN -k 3 -o out/e.tsv", "preprocess IN -o out"];
    for (command, result) in commands.into_iter().zip(["e.tsv", "values.tsv"]) {
        let scratch = simulated();
        let (out, second) = (scratch.path("out"), command.replace("IN", "x.tsv"));
        // A run that waits for its input has claimed its output.
        let waiting = || {
            let (before, mut child) =
                (names(&out), start(&scratch, &command.replace("IN", "/dev/stdin")));
            wait_until(&mut child, || names(&out).len() == 1 && names(&out) != before);
            scratch.refuses(&second, &["another run is writing"]);
            child
        };
        for (signal, left) in [("TERM", 0), ("INT", 0), ("KILL", 1)] {
            let mut child = waiting();
            let (kill, _input) = (format!("kill -{signal} {}", child.id()), child.stdin.take());
            expect_status(std::process::Command::new("sh").args(["-c", &kill]), 0);
            assert_eq!((child.wait().unwrap().code(), names(&out).len()), (None, left), "{signal}");
        }
        let mut child = waiting();
        child.stdin.take().unwrap().write_all(scratch.read("x.tsv").as_bytes()).unwrap();
        assert!(child.wait().unwrap().success() && out.join(result).exists());
        assert!(names(&out).iter().all(|name| !name.contains("cotempo")));
    }
}

/// Each folder has the base and first repeats of a run of this command, by the release that wrote
/// that version of the format.
#[test]
fn checkpoints_of_every_version_resume() {
    let run = "dcaf x.tsv --periods 20,28 --max-q 1 --knn 5 --thresholds 0.9 --qualities surprise \
               --sigmas 0.3 --repeats 2 -o out";
    let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/data/checkpoints");
    for version in 1..=cotempo::io::checkpoint::FORMAT_VERSION {
        let (scratch, folder) = (Scratch::new(), stored.join(version.to_string()));
        fs::copy(stored.join("x.tsv"), scratch.path("x.tsv")).unwrap();
        fs::create_dir_all(scratch.path("out/checkpoint")).unwrap();
        for name in names(&folder) {
            fs::copy(folder.join(&name), scratch.path("out/checkpoint").join(name)).unwrap();
        }
        scratch.refuses(&format!("{run} --seed 1"), &["other data or parameters"]);
        assert!(scratch.run(&format!("{run} --shard 2/4")).stderr.contains("done"));
        assert!(scratch.run(run).stderr.contains("reusing 3 finished trials; 1 are left"));
        let found = scratch.read("out/robustness.tsv");
        let expected = fs::read_to_string(stored.join("first_repeats.tsv")).unwrap();
        assert!(expected.lines().count() == 6 && expected.lines().all(|line| found.contains(line)));
        assert_eq!(scratch.column("out/neighborhoods.tsv", "k").len(), 5);
        assert_eq!(scratch.numbers("out/clusters.tsv", "period").len(), 60);
    }
}

#[test]
fn a_job_that_cannot_fit_is_refused_before_it_starts() {
    let scratch = Scratch::new();
    scratch.run("simulate --features 20000 --times 6 -o x.tsv");
    scratch.refuses("dcaf x.tsv -o out --memory 100M", &["20000 features needs about", "--memory"]);
    scratch.refuses("dcaf x.tsv -o out --memory 300M --fit none --knn 2000", &["lower --knn"]);
    assert!(!scratch.path("out").exists());
    // A shard with less memory than the one that made the base.
    scratch.run("simulate --features 1500 -o x.tsv --force");
    let run = "dcaf x.tsv -o out --fit none --approach unweighted --knn 400 --thresholds none \
               --qualities modularity";
    scratch.run(&format!("{run} --shard 999/999"));
    scratch.refuses(&format!("{run} --shard 1/999 --memory 30M"), &["600000 edges needs about"]);
}

#[test]
fn an_unfinished_run_gives_up_only_its_own_files() {
    let scratch = simulated();
    // A folder in the place of its second file stops the run while it writes.
    fs::create_dir_all(scratch.path("out/set_aside.tsv")).unwrap();
    scratch.write("out/clusters.tsv", "mine");
    expect_status(&mut scratch.command("preprocess x.tsv -o out --force"), 1);
    fs::remove_dir(scratch.path("out/set_aside.tsv")).unwrap();
    assert!(scratch.path("out/values.tsv").exists());
    scratch.refuses("cluster x.tsv -o out", &["already holds clusters.tsv"]);
    scratch.run("preprocess x.tsv -o out");
    assert_eq!(scratch.read("out/clusters.tsv"), "mine");
}

#[test]
fn no_input_is_replaced_by_a_result() {
    let scratch = simulated();
    fs::create_dir(scratch.path("out")).unwrap();
    for (command, file) in [
        ("preprocess IN -o out", "values.tsv"),
        ("rhythms IN -o out/../out", "curves.tsv"),
        ("dcaf x.tsv IN -o out", "curves.tsv"),
        ("cluster x.tsv --samples IN -o out", "clusters.tsv"),
        ("convert x.tsv --samples IN -o IN", "sheet.tsv"),
        ("dcaf x.tsv --gene-sets IN -o out", "clusters.tsv"),
    ] {
        let path = format!("out/{file}");
        scratch.write(&path, "mine");
        scratch.refuses(&(command.replace("IN", &path) + " --force"), &["both input and output"]);
        assert_eq!(scratch.read(&path), "mine");
    }
}

#[test]
#[cfg(unix)]
fn an_input_that_changes_during_the_run_gets_no_checksum() {
    let scratch = simulated();
    let table = scratch.read("x.tsv");
    scratch.write("y.tsv", &table);
    expect_status(std::process::Command::new("mkfifo").arg(scratch.path("pipe")), 0);
    let run = "dcaf x.tsv y.tsv pipe --fit none --approach unweighted --knn 5 --thresholds none \
               --qualities modularity --sigmas 0.3 --repeats 1 -o out";
    let mut child = start(&scratch, run);
    // The pipe opens once the run has read the two files.
    let mut pipe = fs::File::create(scratch.path("pipe")).unwrap();
    scratch.write("x.tsv", "another table");
    pipe.write_all(table.as_bytes()).unwrap();
    drop(pipe);
    assert!(child.wait().unwrap().success());
    let record: serde_json::Value = serde_json::from_str(&scratch.read("out/run.json")).unwrap();
    assert_eq!([0, 1, 2].map(|i| record["inputs"][i]["sha256"].is_string()), [false, true, false]);
    assert!(record["warnings"].to_string().contains("x.tsv changed during the run"));
}
