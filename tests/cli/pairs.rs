//! `matrix`, `neighbors` and `communities`.

use ndarray::Array2;

use crate::scratch::{Scratch, ami, devices};

/// By hand: r(up, near) = 0.8, r(up, down) = -1 and r(near, down) = -0.8.
const SMALL: &str =
    "id,0,2,4,6\nflat,7,7,7,7\nup,1,2,3,4\ngap,1,NA,NA,5\nnear,1,3,2,4\ndown,8,6,4,2\n";

#[test]
fn the_matrix_has_every_feature_and_na_where_there_is_no_correlation() {
    let scratch = Scratch::new();
    scratch.write("x.csv", SMALL);
    for device in devices() {
        let printed = scratch.run(&format!("matrix x.csv -o m.tsv --force --device {device}"));
        assert!(printed.stderr.contains("1 constant row (flat)"));
        assert!(printed.stderr.contains("1 mostly missing row (gap)"));
        scratch.run(&format!("matrix x.csv -o m.npy --force --device {device}"));
        let array: Array2<f32> = ndarray_npy::read_npy(scratch.path("m.npy")).unwrap();
        assert_eq!(array.dim(), (5, 5));
        let from_npy = array.column(3).iter().map(|&r| f64::from(r)).collect();
        for near in [scratch.numbers("m.tsv", "near"), from_npy] {
            assert!(near[0].is_nan() && near[2].is_nan());
            assert!((near[1] - 0.8).abs() < 1e-6 && near[3] == 1.0 && (near[4] + 0.8).abs() < 1e-6);
        }
    }
}

#[test]
fn each_pair_uses_the_samples_it_shares_under_any_correlation() {
    let scratch = Scratch::new();
    let table = "id,a,b,c,d,e\nup,1,2,3,4,90\ngap,1,3,2,4,\nlate,,,5,1,2\nbent,1,4,9,16,25\n";
    scratch.write("x.csv", table);
    for device in devices() {
        scratch.run(&format!("matrix x.csv -o m.tsv --force --device {device}"));
        let with_gap = scratch.numbers("m.tsv", "gap");
        assert!((with_gap[0] - 0.8).abs() < 1e-6 && with_gap[2].is_nan());
        scratch.run(&format!("matrix x.csv --metric spearman -o m.tsv --force --device {device}"));
        assert!((scratch.numbers("m.tsv", "bent")[0] - 1.0).abs() < 1e-6);
    }
}

#[test]
fn overlap_counts_shared_neighbours() {
    let scratch = Scratch::new();
    scratch.write("x.csv", SMALL);
    for device in devices() {
        let options = format!("--power 1 --sign unsigned --overlap --force --device {device}");
        scratch.run(&format!("matrix x.csv -o m.tsv {options}"));
        let up = scratch.numbers("m.tsv", "up");
        assert!((up[4] - (0.8 * 0.8 + 1.0) / 1.8).abs() < 1e-5 && up[0].is_nan() && up[1] == 1.0);
    }
}

#[test]
fn neighbours_are_best_first_and_pairs_are_listed_once() {
    let scratch = Scratch::new();
    scratch.write("x.csv", SMALL);
    scratch.run("neighbors x.csv -k 2 -o k.tsv");
    let expected = "source target score\nup near 0.8\nup down -1\nnear up 0.8\nnear down -0.8\n\
                    down near -0.8\ndown up -1\n";
    assert_eq!(scratch.read("k.tsv").replace('\t', " "), expected);
    scratch.run("neighbors x.csv --min-score -0.9 -o r.tsv");
    assert_eq!(
        scratch.read("r.tsv").replace('\t', " "),
        "source target score\nup near 0.8\nnear down -0.8\n"
    );
}

#[test]
fn warping_finds_a_shifted_peak_in_a_series_of_another_length() {
    let scratch = Scratch::new();
    // Z-scored, these have the same two levels, so warping matches them at no cost.
    scratch.write("x.csv", "id,0,1,2,3,4\nearly,0,1,0,0,0\nlate,0,0,0,5,0\ndip,1,1,0,1,1\n");
    scratch.write("y.csv", "id,0,1,2\npeak,0,1,0\n");
    for device in devices() {
        let options = format!("--metric dtw --force --device {device}");
        scratch.run(&format!("neighbors x.csv --max-distance 0.001 -o e.csv {options}"));
        assert!(scratch.read("e.csv").starts_with("source,target,score\nearly,late,"));
        assert_eq!(scratch.read("e.csv").lines().count(), 2);
        scratch.run(&format!(
            "matrix x.csv --against y.csv --step-pattern symmetric1 -o m.tsv {options}"
        ));
        // Four low points meet low points, and the peaks meet.
        let [five, three] = [5_f64, 3.0].map(f64::sqrt);
        let expected = 4.0 * (1.0 / three - 1.0 / five) + (4.0 / five - 2.0 / three);
        assert!((scratch.numbers("m.tsv", "peak")[1] - expected).abs() < 1e-5);
    }
}

#[test]
fn another_table_is_matched_by_sample_name() {
    let scratch = Scratch::new();
    scratch.write("x.csv", "id,ann,bob,cy,di\nup,1,2,3,4\n");
    scratch.write("y.csv", "id,di,cy,bob,ann\ndown,1,2,3,4\nnear,4,2,3,1\n");
    scratch.run("neighbors x.csv --against y.csv -k 2 -o e.tsv");
    assert_eq!(scratch.read("e.tsv"), "source\ttarget\tscore\nup\tnear\t0.8\nup\tdown\t-1\n");
}

#[test]
fn neighbours_then_communities_find_the_planted_clusters_on_any_device() {
    let scratch = Scratch::new();
    scratch.run("simulate --features 700 --clusters 6 -o x.tsv");
    scratch.run("neighbors x.tsv -k 30 -o one.tsv --threads 1");
    for device in devices() {
        scratch.run(&format!("neighbors x.tsv -k 30 -o e.tsv --force --device {device}"));
        assert_eq!(scratch.read("e.tsv"), scratch.read("one.tsv"));
    }
    let planted = scratch.column("x.tsv", "planted");
    for options in ["--directed", "--weighted", "--quality cpm --resolution 0.02"] {
        scratch.run(&format!("communities e.tsv -o c.tsv --force {options}"));
        let truth = |id: &String| planted[id[1..].parse::<usize>().unwrap() - 1].clone();
        let truth: Vec<_> = scratch.column("c.tsv", "id").iter().map(truth).collect();
        assert_eq!(ami(&truth, &scratch.column("c.tsv", "cluster")), 1.0, "{options}");
    }
}

#[test]
fn bad_requests_name_the_cause_and_write_nothing() {
    let scratch = Scratch::new();
    scratch.write("x.csv", SMALL);
    scratch.write("short.csv", "id,0,2\na,1,2\nb,2,1\n");
    scratch.write("flat.csv", "id,0,2,4\na,1,1,1\nb,2,,1\n");
    scratch.write("loops.tsv", "source\ttarget\na\ta\n");
    scratch.refuses("neighbors x.csv -k 3 -o e.tsv", &["only 2 others", "lower k"]);
    scratch.refuses("neighbors x.csv --min-score 90 -o e.tsv", &["--min-score"]);
    scratch.refuses("neighbors short.csv -k 1 -o e.tsv", &["short.csv", "at least 3"]);
    scratch.refuses("matrix flat.csv -o e.tsv", &["flat.csv", "constant", "missing"]);
    scratch.refuses("communities loops.tsv -o e.tsv", &["loops.tsv", "no edge"]);
    scratch.refuses("communities loops.tsv --quality cpm -o e.tsv", &["--resolution"]);
    scratch.refuses("neighbors x.csv -k 1 -o e.tsv.gz", &["plain file"]);
    scratch.refuses("neighbors x.csv -k 1 -o ./x.csv --force", &["both input and output"]);
    scratch.refuses("neighbors x.csv --metric dtw --min-score 0.5 -o e.tsv", &["--max-distance"]);
    assert!(!scratch.path("e.tsv").exists() && scratch.read("x.csv") == SMALL);

    assert!(scratch.run("neighbors x.csv --min-score 0.9 -o e.tsv").stderr.contains("empty"));
    scratch.refuses("neighbors x.csv -k 1 -o e.tsv", &["e.tsv", "--force"]);
    assert_eq!(scratch.read("e.tsv"), "source\ttarget\tscore\n");
}
