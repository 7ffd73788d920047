//! Limits on memory, threads and disk: what is refused, and what shrinks to fit.

use cotempo::memory::Bytes;
use serde_json::Value;

use crate::scratch::{Scratch, expect_status};

fn simulated(options: &str) -> Scratch {
    let scratch = Scratch::new();
    scratch.run(&format!("simulate -o x.tsv --replicates 1 {options}"));
    scratch
}

fn record(scratch: &Scratch) -> Value {
    serde_json::from_str(&scratch.read("out/run.json")).unwrap()
}

/// Only Linux reports the peak.
#[track_caller]
fn assert_peak_below(directory: &Scratch, limit: Bytes) {
    if cfg!(target_os = "linux") {
        let peak = Bytes(record(directory)["peak_memory_bytes"].as_u64().unwrap());
        assert!(peak < limit, "the peak of {peak} exceeds {limit}");
    }
}

/// The peak resident memory of a command, as the kernel last reported it.
#[cfg(target_os = "linux")]
fn measure_peak(directory: &Scratch, arguments: &str) -> Bytes {
    let (mut child, mut peak) = (directory.command(arguments).spawn().unwrap(), None);
    while child.try_wait().unwrap().is_none() {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
        peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.parse().ok()).or(peak);
        std::thread::sleep(std::time::Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success());
    peak.expect("the command ran long enough to be measured")
}

/// The memory that a refusal asks for, and its whole message.
fn refusal(scratch: &Scratch, arguments: &str) -> (Bytes, String) {
    let said = expect_status(&mut scratch.command(arguments), 2).stderr;
    let rest = said.split_once("needs about ").expect(&said).1;
    (rest.split_once(" of memory").unwrap().0.parse().unwrap(), said)
}

#[test]
fn the_amount_that_a_refusal_quotes_is_enough() {
    let scratch = simulated("--features 3500 --times 4");
    let dcaf = "dcaf x.tsv -o out --fit none --approach unweighted --knn none --thresholds 0.7 \
                --qualities modularity --shard 999/999";
    for (command, too_little, job) in [
        ("neighbors x.tsv -o e.tsv --min-score 0.7", "34M", "keeping"),
        (dcaf, "55M", "clustering 3500 curves"),
    ] {
        let command = format!("{command} --device cpu --threads 2 --memory");
        let (quoted, said) = refusal(&scratch, &format!("{command} {too_little}"));
        assert!(said.contains(job), "{said}");
        scratch.run(&format!("{command} {}M", quoted.0 >> 20));
    }
}

#[test]
fn a_job_beyond_the_memory_is_refused_with_its_figure_and_a_way_out() {
    let scratch = simulated("--features 60000 --times 6");
    for (command, figure, way_out) in [
        ("cluster --method hierarchical", 6.8, "k-means"),
        ("cluster --method fuzzy --clusters 2000", 5.0, "fewer clusters"),
        ("var", 369.0, "cgrf --top"),
        ("cgrf --top 5000 --target g1", 2.6, "cgrf --top"),
        ("spectral --clusters 1000", 0.0, "--clusters"),
        ("neighbors -k 2000", 2.9, "lower k"),
        ("neighbors --min-score 0.5", 0.0, "threshold"),
    ] {
        let (name, options) = command.split_once(' ').unwrap_or((command, ""));
        let arguments = format!("{name} x.tsv -o out --memory 1G {options}");
        let (quoted, said) = refusal(&scratch, &arguments);
        assert!(said.contains("1.0 GB is allowed") && said.contains(way_out), "{said}");
        // What the process holds already counts, and differs between builds.
        let gigabytes = quoted.0 as f64 / f64::from(1 << 30);
        assert!(figure == 0.0 || (gigabytes / figure - 1.0).abs() < 0.1, "{said}");
    }
    scratch
        .refuses("neighbors x.tsv -o out --min-score=-0.9 --memory 1T", &["e9 pairs would pass"]);
    scratch.refuses("simulate -o y.tsv --features 100000000 --memory 1G", &["--features"]);
}

#[test]
fn a_matrix_beyond_the_disk_is_refused() {
    let scratch = simulated("--features 1000000 --times 4");
    // It would take 10 TB.
    if fs4::available_space(scratch.path("")).unwrap() < 1 << 43 {
        scratch.refuses("matrix x.tsv -o m.tsv", &["about 10 TB", "free", "cotempo neighbors"]);
        assert_eq!(std::fs::read_dir(scratch.path("")).unwrap().count(), 1);
    }
}

#[test]
fn slurm_sets_the_defaults_and_options_overrule_it() {
    let scratch = simulated("--features 30000 --times 6");
    let in_job = |arguments: &str, status| {
        let job = [("SLURM_CPUS_PER_TASK", "1"), ("SLURM_MEM_PER_CPU", "500")];
        expect_status(scratch.command(arguments).envs(job), status).stderr
    };
    assert!(in_job("cluster x.tsv --method hierarchical -o out", 2).contains("500 MB is allowed"));
    let said = in_job("var x.tsv --memory 2G -o e.tsv", 2);
    assert!(said.contains("2.0 GB is allowed") && said.contains("grants 500 MB"), "{said}");
    for (option, threads) in [("", 1), ("--threads 3", 3)] {
        in_job(&format!("preprocess x.tsv -o out --force {option}"), 0);
        assert_eq!(record(&scratch)["threads"], threads);
    }
}

#[test]
fn threads_give_way_to_the_limit_and_change_no_result() {
    let scratch = simulated("--features 50000 --times 6");
    let command = "cluster x.tsv --clusters 2 --threads 32";
    scratch.run(&format!("{command} -o free"));
    let said = scratch.run(&format!("{command} -o out --memory 100M")).stderr;
    assert!(said.contains("threads, to stay within 100 MB"), "{said}");
    assert_peak_below(&scratch, Bytes(100 << 20));
    assert_eq!(scratch.read("out/clusters.tsv"), scratch.read("free/clusters.tsv"));
}

#[test]
#[cfg(target_os = "linux")]
fn identical_rows_do_not_take_memory_as_their_square() {
    let directory = Scratch::new();
    // Listing each row's 2,399 ties would take over 200 MB.
    let format_row = |row: usize| format!("g{row},0,{},17\n", row / 2400 + 1);
    directory
        .write("x.csv", format!("id,0,1,2\n{}", String::from_iter((0..24_000).map(format_row))));
    let command = "neighbors x.csv -k 1 -o e.tsv --memory 70M --threads 2 --device cpu";
    let peak = measure_peak(&directory, command);
    assert!(peak < Bytes(70 << 20), "{peak}");
    assert_eq!(directory.column("e.tsv", "target")[..2], ["g1", "g0"]);
}

#[test]
fn small_files_that_expand_beyond_the_limit_are_rejected() {
    let directory = Scratch::new();
    let header = String::from_iter((0..200_000).map(|column| format!(",c{column}")));
    let rows = String::from_iter((0..5).map(|row| format!("g{row}{}\n", ",1".repeat(200_000))));
    directory.write("wide.csv", format!("id{header}\n{rows}"));

    let mut workbook = rust_xlsxwriter::Workbook::new();
    let sheet = workbook.add_worksheet();
    sheet
        .write_row(0, 0, ["id", "0", "4", "8"])
        .unwrap()
        .write_row(1, 0, ["g", "1", "2", "3"])
        .unwrap();
    let notes = workbook.add_worksheet();
    for row in 0..3000 {
        notes.write_string(row, 0, format!("note {row}{}", "a".repeat(30_000))).unwrap();
    }
    workbook.save(directory.path("strings.xlsx")).unwrap();

    for name in ["wide.csv", "strings.xlsx"] {
        directory.refuses(&format!("inspect {name} --memory 60M"), &["raise --memory"]);
    }
}

#[test]
fn enrichment_results_count_against_the_limit() {
    let directory = Scratch::new();
    let rows = String::from_iter((0..12_000).map(|gene| format!("g{gene}\t{}\n", gene / 4 + 1)));
    directory.write("c.tsv", format!("id\tcluster\n{rows}"));
    let format_set = |set: usize| {
        let genes = (0..40).map(|index| format!("\tg{}", (set * 7 + index * 293) % 12_000));
        format!("set{set}\tdescription{}\n", String::from_iter(genes))
    };
    directory.write("s.gmt", String::from_iter((0..3000).map(format_set)));
    let command = "enrich c.tsv --gene-sets s.gmt -o out --threads 2 --memory";
    let (estimate, _) = refusal(&directory, &format!("{command} 60M"));
    directory.run(&format!("{command} {}M", estimate.0 >> 20));
    assert_peak_below(&directory, estimate);
}
