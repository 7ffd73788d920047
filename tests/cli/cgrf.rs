//! `cgrf` and `var`, on time courses with planted regulators.

use std::f64::consts::TAU;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::scratch::{Scratch, devices};

const TIMES: usize = 200;

/// Rows 0 to 29 share a pulse, 30 to 39 mirror it, and the rest are waves. The noise of g1 raises
/// g0 one step later, and that of g30 lowers it.
fn planted() -> Vec<Vec<f64>> {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let mut noise = || Vec::from_iter((0..TIMES).map(|_| rng.random_range(-0.5..0.5)));
    let mut rows: Vec<Vec<f64>> = (0..160).map(|_| noise()).collect();
    for time in 1..TIMES {
        rows[0][time] += 0.9 * (rows[1][time - 1] - rows[30][time - 1]);
    }
    for (index, row) in rows.iter_mut().enumerate() {
        for (time, value) in row.iter_mut().enumerate() {
            let time = time as f64 / TIMES as f64;
            let pulse = 3.0 * (-((time - 0.7) / 0.12).powi(2)).exp();
            *value += match index {
                0..30 => pulse,
                30..40 => -pulse,
                _ => 2.0 * (TAU * time * (3 + index % 3) as f64).cos(),
            };
        }
    }
    rows
}

fn with_table(rows: &[Vec<f64>]) -> Scratch {
    let join = |cells: &mut dyn Iterator<Item = String>| cells.collect::<Vec<_>>().join(",");
    let mut text = format!("id,{}\n", join(&mut (0..rows[0].len()).map(|time| time.to_string())));
    for (index, row) in rows.iter().enumerate() {
        text += &format!("g{index},{}\n", join(&mut row.iter().map(f64::to_string)));
    }
    let scratch = Scratch::new();
    scratch.write("x.csv", text);
    scratch
}

fn selected(scratch: &Scratch, ranking: &str) -> Vec<usize> {
    let rows = scratch.column(ranking, "id").into_iter().zip(scratch.column(ranking, "selected"));
    let mut rows: Vec<_> =
        rows.filter(|(_, role)| role != "no").map(|(id, _)| id[1..].parse().unwrap()).collect();
    rows.sort_unstable();
    rows
}

#[test]
fn the_followers_and_the_activator_are_found_on_every_device() {
    let scratch = with_table(&planted());
    let mut edges = Vec::new();
    for device in devices() {
        scratch.run(&format!("cgrf x.csv --target g0 -o out --force --device {device}"));
        assert_eq!(selected(&scratch, "out/ranking.tsv"), Vec::from_iter(0..30));
        let sources = scratch.column("out/regulators.tsv", "source");
        assert_eq!((sources.len(), sources[0].as_str()), (10, "g1"));
        assert!(scratch.numbers("out/regulators.tsv", "lfdr")[0] < 0.2);
        assert!(!scratch.column("out/gap.tsv", "gap").is_empty());
        edges.push(scratch.read("out/edges.tsv"));
    }
    assert!(edges.iter().all(|other| *other == edges[0]));
}

#[test]
fn mirror_images_bring_in_the_repressor() {
    let scratch = with_table(&planted());
    scratch.run("cgrf x.csv --target g0 --clusters 5 --mirror -o out");
    assert_eq!(selected(&scratch, "out/ranking.tsv"), Vec::from_iter(0..40));
    let signs =
        scratch.numbers("out/regulators.tsv", "partial_correlation").into_iter().map(f64::signum);
    let mut best: Vec<_> =
        scratch.column("out/regulators.tsv", "source").into_iter().zip(signs).take(2).collect();
    best.sort_by(|a, b| a.0.cmp(&b.0));
    assert_eq!(best, [("g1".to_owned(), 1.0), ("g30".to_owned(), -1.0)]);
}

#[test]
fn several_targets_share_a_network_and_every_distance_is_compared() {
    let scratch = with_table(&planted());
    scratch.run("cgrf x.csv --target g2 g40 g2 --clusters 5 --top 10 --compare-distances -o out");
    assert_eq!(scratch.column("out/ranking.tsv", "id").len(), 2 * 160);
    assert_eq!(scratch.column("out/regulators.tsv", "target"), [["g2"; 10], ["g40"; 10]].concat());
    let metrics = scratch.column("out/distances.tsv", "metric");
    assert_eq!(metrics.len(), 2 * 20);
    let at = |name| metrics.iter().position(|metric| metric == name).unwrap();
    assert_eq!(scratch.numbers("out/distances.tsv", "target_rank")[at("euclidean")], 1.0);
    assert!(scratch.numbers("out/distances.tsv", "shared")[at("dtw")] >= 10.0);
}

#[test]
fn gaps_are_filled_aloud_and_unusable_targets_are_explained() {
    let mut rows = planted();
    rows[0][5] = f64::NAN;
    rows[3].fill(1.5);
    rows[4][50..].fill(f64::NAN);
    let scratch = with_table(&rows);
    assert!(
        scratch
            .run("cgrf x.csv --target g0 --clusters 5 -o out")
            .stderr
            .contains("imputing 1 cell")
    );
    scratch.refuses("cgrf x.csv --target g0 --impute none -o no", &["g0 has missing values"]);
    scratch.refuses("cgrf x.csv --target g3 -o no", &["g3", "constant"]);
    scratch.refuses("cgrf x.csv --target g4 -o no", &["g4", "--max-missing"]);
    scratch.refuses("cgrf x.csv --target G159x -o no", &["did you mean g159"]);
    scratch.refuses("cgrf x.csv --target g0 --span 0.01 -o no", &["--span"]);
    assert!(scratch.run("var x.csv -o edges.tsv").stderr.contains("2 incomplete rows (g0, g4)"));
}

#[test]
fn var_writes_the_strongest_edges_or_all() {
    let scratch = with_table(&planted()[..40]);
    scratch.run("var x.csv -o some.tsv");
    assert_eq!(scratch.column("some.tsv", "target")[..2], ["g0", "g0"]);
    scratch.run("var x.csv --all -o all.tsv");
    assert_eq!(scratch.column("all.tsv", "lfdr").len(), 40 * 39);
    assert!(scratch.read("all.tsv").starts_with(&scratch.read("some.tsv")));
    scratch.run("var x.csv --all --undirected -o both.tsv");
    assert_eq!(scratch.column("both.tsv", "direction_lfdr").len(), 40 * 39 / 2);
    scratch.refuses("var x.csv --shrinkage 2 -o no.tsv", &["--shrinkage"]);
}

#[test]
fn short_series_are_refused_or_left_unsmoothed() {
    let first =
        |times| with_table(&Vec::from_iter(planted().iter().map(|row| row[..times].to_vec())));
    first(4).refuses("var x.csv -o no.tsv", &["too few time points"]);
    first(4).refuses("cgrf x.csv --target g0 -o no", &["too few time points"]);
    let scratch = first(5);
    assert!(scratch.run("cgrf x.csv --target g0 --top 20 -o out").stderr.contains("not smoothed"));
    scratch.refuses("cgrf x.csv --target g0 --top 20 --as-published -o no", &["--shrinkage auto"]);
}
