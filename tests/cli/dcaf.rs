//! The robustness sweep, from a simulated time course to its files.

use std::fs;

use crate::scratch::{Scratch, ami, devices};

const RUN: &str = "dcaf x.tsv --fit none --approach unweighted --sigmas 0.1,1.5 --repeats 3";

fn simulated() -> Scratch {
    let scratch = Scratch::new();
    scratch.run("simulate --features 600 --clusters 6 --replicates 2 -o x.tsv");
    scratch
}

fn assert_same_results(scratch: &Scratch, a: &str, b: &str) {
    for file in ["clusters.tsv", "cluster_summary.tsv", "models.tsv", "robustness.tsv"] {
        assert_eq!(
            scratch.read(&format!("{a}/{file}")),
            scratch.read(&format!("{b}/{file}")),
            "{file}"
        );
    }
}

#[test]
fn planted_clusters_are_chosen_and_noise_lowers_their_ami() {
    let scratch = simulated();
    let printed = scratch.run(&format!("{RUN} -o out"));
    assert!(printed.stderr.contains("[20, 40]"), "k is scaled to the data, aloud");
    let column = |name| scratch.column("out/clusters.tsv", name);
    assert_eq!(column("id"), scratch.column("x.tsv", "id"));
    assert_eq!(ami(&column("planted"), &column("unweighted")), 1.0);

    let [sigmas, amis] = ["sigma", "ami"].map(|name| scratch.numbers("out/robustness.tsv", name));
    assert_eq!(sigmas.len(), 5 * 4 * 3 * 3);
    assert_eq!(sigmas[..9], [0.0, 0.0, 0.0, 0.1, 0.1, 0.1, 1.5, 1.5, 1.5]);
    assert!(amis[..6].iter().all(|&ami| ami == 1.0) && amis[6..9].iter().all(|&ami| ami < 0.95));
    assert_ne!(amis[6], amis[7], "each repeat has its own noise");
    let stability = scratch.numbers("out/clusters.tsv", "unweighted_stability");
    assert!(
        stability.iter().all(|s| (0.5..=1.0).contains(s)) && stability.iter().any(|&s| s < 1.0)
    );

    let run: serde_json::Value = serde_json::from_str(&scratch.read("out/run.json")).unwrap();
    assert_eq!(
        (&run["format_version"], &run["parameters"]["sweep"]["repeats"]),
        (&2.into(), &3.into())
    );
}

#[test]
fn results_do_not_depend_on_the_device_or_the_threads() {
    let scratch = simulated();
    scratch.run(&format!("{RUN} -o one --threads 1"));
    for (number, device) in devices().iter().enumerate() {
        scratch.run(&format!("{RUN} -o many{number} --threads 5 --device {device}"));
        assert_same_results(&scratch, "one", &format!("many{number}"));
    }
}

#[test]
fn an_unfinished_run_resumes_and_another_run_is_not_mixed_in() {
    let scratch = simulated();
    scratch.run(&format!("{RUN} -o whole"));
    fs::create_dir_all(scratch.path("cut/checkpoint")).unwrap();
    for name in ["base", "sigma0-repeat2", "sigma1.5-repeat1"] {
        let path = |folder| scratch.path(&format!("{folder}/checkpoint/{name}.cotempo"));
        fs::copy(path("whole"), path("cut")).unwrap();
    }
    scratch.refuses(&format!("{RUN} -o cut --seed 1"), &["other data or parameters", "--force"]);
    assert!(scratch.run(&format!("{RUN} -o cut")).stderr.contains("reusing 2"));
    assert_same_results(&scratch, "whole", "cut");

    scratch.refuses(&format!("{RUN} -o cut"), &["--force"]);
    scratch.write("cut/checkpoint/sigma0-repeat1.cotempo", "cut short");
    assert!(scratch.run(&format!("{RUN} -o cut --force")).stderr.contains("1 are left"));
    assert_same_results(&scratch, "whole", "cut");
    scratch.refuses(&format!("{RUN} -o cut --force --knn none --thresholds 0.99999"), &["edge"]);
    assert!(scratch.path("cut/checkpoint/base.cotempo").exists(), "a refused run loses nothing");
    scratch.run(&format!("{RUN} -o cut --force --seed 1"));
    assert_ne!(scratch.read("whole/robustness.tsv"), scratch.read("cut/robustness.tsv"));
}

#[test]
fn the_user_can_choose_another_model_without_repeating_the_sweep() {
    let scratch = simulated();
    scratch.run(&format!("{RUN} -o out"));
    let printed = scratch.run(&format!("{RUN} -o out --force --model r0.99/surprise"));
    assert!(printed.stderr.contains("0 are left") && printed.stderr.contains("alone"));
    let models = scratch.read("out/models.tsv");
    let chosen: Vec<_> = models.lines().filter(|line| line.ends_with("true")).collect();
    assert!(chosen.len() == 1 && chosen[0].starts_with("r0.99\tsurprise\t"));
    scratch.refuses(&format!("{RUN} -o out --force --model knn7/surprise"), &["knn20/modularity"]);

    let both = "dcaf x.tsv --fit none --knn 5 --thresholds none --sigmas 0.1 --repeats 1 -o both";
    scratch.run(&format!("{both} --shard 3/3"));
    scratch.refuses(&format!("{both} --model weighted/spectral"), &["not among the unweighted"]);
}

#[test]
fn layers_are_joined_by_time_and_unusable_rows_are_unassigned() {
    let scratch = simulated();
    // The second layer's columns are reversed, cover one day, and have other units.
    let hours = || (0..12).rev().map(|step| 2.0 * f64::from(step));
    let line = |id: &str, cell: &dyn Fn(f64) -> String| {
        hours().fold(id.to_owned(), |l, t| l + "," + &cell(t))
    };
    let wave = |t: f64| (t * std::f64::consts::TAU / 24.0).cos().to_string();
    let lines = [
        line("id", &|t| format!("{}min", 60.0 * t)),
        line("wave", &wave),
        line("flat", &|_| "1".into()),
    ];
    scratch.write("protein.csv", lines.join("\n"));
    scratch.run(&format!("{RUN} protein.csv -o out"));
    let [planted, found] =
        ["planted", "unweighted"].map(|name| scratch.column("out/clusters.tsv", name));
    assert_eq!(found[600], found[planted.iter().position(|cluster| cluster == "c1").unwrap()]);
    assert_eq!(found[601], "0");
    assert_eq!(scratch.column("out/clusters.tsv", "layer")[599..], ["x", "protein", "protein"]);
}

#[test]
fn hopeless_runs_are_refused_with_a_way_out() {
    let scratch = simulated();
    scratch.refuses(&format!("{RUN} -o out --knn 600"), &["--knn 600", "599"]);
    scratch
        .refuses(&format!("{RUN} -o out --knn none --thresholds 0.9999"), &["lower --thresholds"]);
    scratch.refuses(&format!("{RUN} -o out --knn none --thresholds none"), &["no network"]);
    scratch.refuses(&format!("{RUN} -o out --max-q 0.01"), &["--max-q", "--fit none"]);
    scratch.run("simulate --features 20 -o x.tsv --force");
    scratch.refuses(&format!("{RUN} -o out"), &["only 20"]);
}
