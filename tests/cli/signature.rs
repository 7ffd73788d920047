//! `signature`, `cluster`, and denoising in `preprocess`.

use std::f64::consts::PI;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

use crate::scratch::{Scratch, ami, devices};

/// A table whose first `planted` rows take four shapes in turn, and whose others are noise.
#[derive(Clone, Copy)]
struct Study {
    rows: usize,
    planted: usize,
    times: usize,
    replicates: usize,
    gaps: f64,
}

const PLANTED: Study = Study { rows: 400, planted: 200, times: 12, replicates: 1, gaps: 0.05 };
const CLEAN: Study = Study { rows: 200, gaps: 0.0, ..PLANTED };

impl Study {
    fn scratch(self) -> Scratch {
        let mut rng = ChaCha8Rng::seed_from_u64(self.rows as u64);
        let samples = || (0..self.times).flat_map(|t| (1..=self.replicates).map(move |r| (t, r)));
        let mut text = String::from("id");
        text.extend(samples().map(|(time, replicate)| format!(",day{time}_rep{replicate}")));
        for row in 0..self.rows {
            text += &format!("\ng{row}");
            for (time, _) in samples() {
                let phase = 2.0 * PI * (time as f64 / self.times as f64 + row as f64 / 4.0);
                let noise = 0.3 * rng.sample::<f64, _>(StandardNormal);
                let value = f64::from(row < self.planted) * phase.cos() + noise;
                text +=
                    &if rng.random_bool(self.gaps) { ",NA".into() } else { format!(",{value}") };
            }
        }
        let scratch = Scratch::new();
        scratch.write("x.csv", text + "\n");
        scratch
    }

    fn is_recovered(self, scratch: &Scratch) -> bool {
        let truth: Vec<_> = (0..self.planted).map(|row| (row % 4).to_string()).collect();
        ami(&truth, &scratch.column("out/clusters.tsv", "cluster")[..self.planted]) > 0.9
    }
}

fn share(values: &[f64], holds: impl Fn(f64) -> bool) -> f64 {
    values.iter().filter(|&&value| holds(value)).count() as f64 / values.len() as f64
}

#[test]
fn planted_members_are_found_in_every_way() {
    let scratch = PLANTED.scratch();
    for options in [
        "--denoise spline",
        "--df cv",
        "--denoise svd",
        "--denoise nipals --rank 3",
        "--denoise none",
        "--denoise pca --method hierarchical --metric pearson --linkage ward",
    ] {
        scratch.run(&format!("signature x.csv -o out --force --clusters 4 {options}"));
        let pips = scratch.numbers("out/clusters.tsv", "pip");
        let [found, wrong] = [&pips[..200], &pips[200..]].map(|pips| share(pips, |pip| pip > 0.8));
        assert!(found > 0.85 && wrong < 0.06, "{options}: {found}, {wrong}");
        assert!(options.contains("ward") || PLANTED.is_recovered(&scratch), "{options}");
    }
}

#[test]
fn noise_passes_only_the_published_test() {
    // With few rows to a time, components follow the noise of the rows they were learnt from.
    let scratch = Study { rows: 300, planted: 0, times: 30, ..PLANTED }.scratch();
    let passed = |options: &str| {
        let printed = scratch.run(&format!("signature x.csv -o out --force {options}"));
        (share(&scratch.numbers("out/clusters.tsv", "p_value"), |p| p <= 0.05), printed.stderr)
    };
    for options in ["--df 4", "--denoise svd --rank 2", "--method hierarchical"] {
        let (share, said) = passed(options);
        assert!((0.015..0.1).contains(&share), "{options}: {share}");
        assert!(said.contains("a division of noise"), "{said}");
    }
    let (share, said) = passed("--df 4 --as-published");
    assert!(share > 0.8 && said.contains("pure noise"), "{share}: {said}");
}

#[test]
fn a_short_series_needs_replicates_to_show_its_members() {
    let run = |replicates| {
        let scratch = Study { times: 4, replicates, ..PLANTED }.scratch();
        let said = scratch.run("signature x.csv -o out --clusters 4").stderr;
        (share(&scratch.numbers("out/clusters.tsv", "pip")[..200], |pip| pip > 0.8), said)
    };
    assert!(run(1).1.contains("4 samples say little"));
    assert!(run(3).0 > 0.9);
}

#[test]
fn results_do_not_depend_on_the_threads() {
    let scratch = PLANTED.scratch();
    for (options, threads) in [("svd", 1), ("svd", 3), ("spline", 1), ("spline", 3)] {
        scratch.run(&format!(
            "signature x.csv -o {options}{threads} --denoise {options} --threads {threads}"
        ));
    }
    for file in cotempo::pipeline::signature::FILES.iter().filter(|file| **file != "tree.tsv") {
        for method in ["svd", "spline"] {
            let [one, three] = [1, 3].map(|n| scratch.read(&format!("{method}{n}/{file}")));
            assert!(one == three, "{method}: {file}");
        }
    }
}

#[test]
fn every_row_is_accounted_for() {
    let scratch = Scratch::new();
    let mut text = String::from("id,pip,1,3,5,7,10\nsteady,a,1,1.1,1,0.9,1\nlate,b,NA,1,2,3,5\n");
    text += "gone,c,NA,NA,NA,2,3\nhigh,d,2,2,2,2,2\n";
    text.extend((2..14).map(|i| format!("g{i},e,1,{i},3,{},2\n", i % 5 + 1)));
    scratch.write("x.csv", text);
    scratch.run("signature x.csv -o out --transform ratio --min-fold-change 1.2 --clusters 2");
    let column = |name| scratch.column("out/clusters.tsv", name)[..4].join(" ");
    assert_eq!(column("status"), "unchanged ok too_many_missing constant");
    assert_eq!(column("extrapolated"), "NA 1 NA NA");
    assert_eq!(column("input_pip"), "a b c d");
    assert_eq!(scratch.column("out/clusters.tsv", "cluster")[0], "0");
    assert_eq!(scratch.column("out/denoised.tsv", "id").len(), 13);
    scratch.refuses("signature x.csv -o no --min-fold-change 999", &["x.csv", "--min-fold-change"]);
}

#[test]
fn options_that_cannot_apply_are_refused() {
    let scratch = CLEAN.scratch();
    for (options, clue) in [
        ("signature --rank 2", "--denoise pca"),
        ("signature --denoise pca --rank 12", "1 to 11"),
        ("signature --df 1", "at least 2"),
        ("signature --impute knn", "--denoise"),
        ("signature --linkage ward", "--method hierarchical"),
        ("cluster --metric dtw", "--method hierarchical"),
        ("cluster --method hierarchical --metric dtw --step-pattern asymmetric", "from y to x"),
        ("cluster --clusters 201", "200 features"),
        ("cluster --fuzzifier 2", "--method fuzzy"),
    ] {
        scratch.refuses(&format!("{options} x.csv -o out"), &[clue]);
    }
}

#[test]
fn each_method_and_rule_finds_the_planted_clusters() {
    let scratch = CLEAN.scratch();
    let on_devices = devices()
        .into_iter()
        .map(|d| format!("--method hierarchical --metric dtw --window 1 --device {d}"));
    let others = [
        "--method hierarchical --linkage average",
        "--clusters elbow",
        "--method fuzzy --clusters silhouette",
    ];
    for options in on_devices.chain(others.map(String::from)) {
        scratch.run(&format!("cluster x.csv -o out --force {options}"));
        assert!(CLEAN.is_recovered(&scratch), "{options}");
        assert_eq!(scratch.column("out/centres.tsv", "id"), ["1", "2", "3", "4"]);
        assert_eq!(scratch.path("out/tree.tsv").exists(), options.contains("hierarchical"));
    }
    let own = scratch.column("out/clusters.tsv", "cluster").remove(0);
    assert!(scratch.numbers("out/clusters.tsv", &format!("membership_{own}"))[0] > 0.5);
}

#[test]
fn a_hierarchical_signature_writes_its_dendrogram() {
    let scratch = Study { rows: 40, planted: 40, ..CLEAN }.scratch();
    scratch.run("signature x.csv -o out --method hierarchical --metric pearson --clusters 4");
    assert_eq!(scratch.numbers("out/tree.tsv", "size").last(), Some(&40.0));
}

#[test]
fn preprocess_fills_gaps_from_the_denoised_curves() {
    let scratch = Scratch::new();
    scratch.write("x.csv", "id,0,1,2,4,8\nline,1,2,NA,5,9\nbent,3,0,0,0,3\n");
    scratch.run("preprocess x.csv -o out --transform none --max-zeros 1 --denoise spline --df 2");
    let near = |file, column, expected: [f64; 2]| {
        let found = scratch.numbers(file, column);
        assert!(found.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-5), "{found:?}");
    };
    near("out/values.tsv", "2", [3.0, 0.0]);
    near("out/denoised.tsv", "2", [3.0, 1.05]);
}
