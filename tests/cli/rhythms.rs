//! `preprocess` and `rhythms`.

use std::f64::consts::TAU;

use rand::rngs::ChaCha8Rng;
use rand::{RngExt, SeedableRng};

use crate::scratch::Scratch;

/// Counts of 400 genes in triplicate over a day. The first 40 peak at hour 9, the last is silent,
/// and the libraries of the night are three times as deep.
fn counts() -> String {
    let mut rng = ChaCha8Rng::seed_from_u64(1);
    let hours: Vec<u32> = (0..24).map(|at| at / 3 * 3).collect();
    let names = hours.iter().enumerate().map(|(at, hour)| format!(",ZT{hour}_rep{}", at % 3 + 1));
    let mut text = format!("id,type{}\n", names.collect::<String>());
    for gene in 0..400 {
        let level = if gene == 399 { 0.0 } else { rng.random_range(20.0..900.0) };
        text += &format!("g{gene},coding");
        for &hour in &hours {
            let wave = if gene < 40 { (TAU * (f64::from(hour) - 9.0) / 24.0).cos() } else { 0.0 };
            let depth = if hour < 12 { 1.0 } else { 3.0 };
            text +=
                &format!(",{:.0}", level * depth * (wave + rng.random_range(-0.3..0.3_f64)).exp2());
        }
        text += "\n";
    }
    text
}

#[test]
fn rhythms_in_raw_counts_are_found_and_depth_is_not_one() {
    let scratch = Scratch::new();
    scratch.write("x.csv", counts());
    let notes = scratch.run("rhythms x.csv -o out").stderr;
    assert!(notes.contains("counts") && notes.contains("20 to 28"), "{notes}");
    let numbers = |header| scratch.numbers("out/rhythms.tsv", header);
    assert!(numbers("q_value")[..40].iter().all(|&q| q < 1e-4));
    assert!(numbers("q_value")[40..].iter().filter(|&&q| q < 0.01).count() < 5);
    assert!(numbers("time_of_day")[..40].iter().all(|hour| (hour - 9.0).abs() < 1.0));
    assert!(numbers("amplitude")[..40].iter().all(|log2| (log2 - 1.0).abs() < 0.3));
    assert_eq!(scratch.column("out/rhythms.tsv", "status")[398..], ["fitted", "unexpressed"]);
    assert_eq!(scratch.column("out/rhythms.tsv", "input_type")[0], "coding");

    scratch.run("preprocess x.csv -o values");
    assert_eq!(scratch.read("values/set_aside.tsv"), "id\tstatus\ng399\tunexpressed\n");
    let fitted = scratch.numbers("out/curves.tsv", "9h");
    let measured = scratch.numbers("values/values.tsv", "ZT9_rep1");
    assert_eq!(fitted.len(), 399);
    assert!(fitted.iter().zip(measured).all(|(fitted, measured)| (fitted - measured).abs() < 0.6));
}

#[test]
fn results_do_not_depend_on_the_threads() {
    let scratch = Scratch::new();
    scratch.write("x.csv", counts());
    for threads in [1, 3] {
        scratch.run(&format!(
            "rhythms x.csv --batch circadian --as-published --threads {threads} -o {threads}"
        ));
    }
    assert_eq!(scratch.read("1/rhythms.tsv"), scratch.read("3/rhythms.tsv"));
}

#[test]
fn what_cannot_be_fitted_is_refused_with_a_way_out() {
    let scratch = Scratch::new();
    scratch.write("x.csv", counts());
    scratch.write("short.csv", "id,ZT0,ZT4,ZT8,ZT12,ZT16\na,1,2,3,2,1.5\n");
    scratch.write("untimed.csv", "id,GSM968833,GSM968834\na,1,2\n");
    scratch.refuses("rhythms x.csv --periods 4,28 -o out", &["x.csv", "--periods above 6"]);
    scratch.refuses("rhythms x.csv --periods 28,20 -o out", &["20,28"]);
    scratch.refuses("rhythms x.csv --max-missing 30 -o out", &["0 to 1"]);
    scratch.refuses("rhythms short.csv --detrend -o out", &["5 samples are too few"]);
    scratch.refuses("rhythms untimed.csv -o out", &["--samples"]);
    scratch.refuses("preprocess x.csv --roll-up Protein -o out", &["Protein", "type"]);
    scratch.refuses("preprocess untimed.csv --batch block -o out", &["--samples"]);
    assert!(!scratch.path("out").exists());
}
