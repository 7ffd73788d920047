//! `soft-threshold`, `spectral`, `matrix --power` and D-CAF's weighted model.

use crate::scratch::{Scratch, ami, devices};

#[test]
fn weights_and_connectivity_are_those_worked_out_by_hand() {
    let scratch = Scratch::new();
    // r(up, near) = 0.8, r(up, down) = -1 and r(near, down) = -0.8.
    scratch.write("x.csv", "id,0,2,4,6\nup,1,2,3,4\nnear,1,3,2,4\ndown,8,6,4,2\n");
    for (sign, [up, down]) in
        [("positive", [0.8, 0.0]), ("signed", [0.9, 0.1]), ("unsigned", [0.8_f64, 0.8])]
    {
        scratch.run(&format!("matrix x.csv --power 2.5 --sign {sign} -o m.tsv --force"));
        for (found, base) in scratch.numbers("m.tsv", "near").into_iter().zip([up, 1.0, down]) {
            assert!((found - base.powf(2.5)).abs() < 1e-6, "{sign}");
        }
    }
    scratch.run("soft-threshold x.csv -o p.tsv");
    for (power, found) in scratch
        .numbers("p.tsv", "power")
        .into_iter()
        .zip(scratch.numbers("p.tsv", "mean_connectivity"))
    {
        assert!((found - 2.0 / 3.0 * 0.8_f64.powf(power)).abs() < 1e-6);
    }
    assert_eq!(
        scratch.column("p.tsv", "chosen").iter().filter(|chosen| *chosen == "true").count(),
        1
    );
    scratch.refuses("spectral x.csv --clusters 4 -o c.tsv", &["4 clusters of 3"]);
    scratch.refuses("matrix x.csv --power 0 -o c.tsv", &["power"]);
}

#[test]
fn spectral_finds_the_planted_clusters_on_any_device() {
    let scratch = Scratch::new();
    scratch.run("simulate --features 500 -o x.tsv");
    for device in devices() {
        scratch.run(&format!(
            "spectral x.tsv --power 6 --clusters 9 -o c.tsv --force --device {device}"
        ));
        assert_eq!(
            ami(&scratch.column("x.tsv", "planted"), &scratch.column("c.tsv", "cluster")),
            1.0
        );
    }
    scratch.refuses("spectral x.tsv --memory 100K -o d.tsv", &["--memory"]);
}

#[test]
fn each_approach_gives_the_same_alone_as_together_on_any_threads() {
    let scratch = Scratch::new();
    scratch.run("simulate --features 500 -o x.tsv");
    let run = "dcaf x.tsv --fit none --power 6 --clusters 9 --sigmas 0.1,1.5 --repeats 2";
    scratch.run(&format!("{run} -o both --threads 3"));
    let scores = |folder| {
        scratch.read(&format!("{folder}/robustness.tsv")).split_once('\n').unwrap().1.to_owned()
    };
    for approach in ["unweighted", "weighted"] {
        scratch.run(&format!("{run} --approach {approach} -o {approach} --threads 1"));
    }
    assert_eq!(scores("both"), scores("unweighted") + &scores("weighted"));
    let column = |name| scratch.column("both/clusters.tsv", name);
    assert_eq!(ami(&column("planted"), &column("weighted")), 1.0);
    let amis = scratch.numbers("weighted/robustness.tsv", "ami");
    assert!(amis[..4] == [1.0; 4] && amis[4] < 0.9 && amis[4] != amis[5]);

    scratch.run(&format!("{run} --approach unweighted -o both --force"));
    assert!(!scratch.path("both/powers.tsv").exists(), "no result of the earlier run is left");
}
