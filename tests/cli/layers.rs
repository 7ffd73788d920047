//! D-CAF from raw measurements.

use std::f64::consts::TAU;

use crate::scratch::{Scratch, ami};

const SWEEP: &str = "--sigmas 0.2 --repeats 1";

#[test]
fn the_demo_finds_the_planted_rhythms_across_both_layers() {
    let scratch = Scratch::new();
    assert!(scratch.run("demo").stdout.contains("cluster_summary.tsv"));
    let column = |name| scratch.column("cotempo-demo/clusters.tsv", name);
    let (status, planted) = (column("status"), column("planted"));
    let rows =
        |keep: &dyn Fn(usize) -> bool| (0..4000).filter(|&row| keep(row)).collect::<Vec<_>>();
    let rhythmic = rows(&|row| planted[row] != "none");
    let missed = rhythmic.iter().filter(|&&row| status[row] != "clustered").count();
    let false_finds = rows(&|row| planted[row] == "none" && status[row] == "clustered").len();
    assert!(missed < 10 && false_finds < rhythmic.len() / 20, "{missed} {false_finds}");
    let pick =
        |cells: &[String]| rhythmic.iter().map(|&row| cells[row].clone()).collect::<Vec<_>>();
    for approach in ["unweighted", "weighted"] {
        assert!(ami(&pick(&planted), &pick(&column(approach))) > 0.9, "{approach}");
    }

    // Six clusters have a 24 h period, and three have 12 h.
    let summary = |name| scratch.numbers("cotempo-demo/cluster_summary.tsv", name);
    let circadian = scratch.column("cotempo-demo/cluster_summary.tsv", "circadian_mean");
    assert_eq!(circadian[..9].iter().filter(|&flag| flag == "true").count(), 6);
    assert!(summary("size_proteins")[..9].iter().all(|&size| size > 20.0));
    let hours = summary("time_of_day");
    let mut hours: Vec<_> =
        hours[..9].iter().filter(|h| !h.is_nan()).map(|h| h.round() as u32 % 24).collect();
    hours.sort_unstable();
    assert_eq!(hours, [0, 4, 8, 12, 16, 20]);
    scratch.refuses("demo", &["--force"]);
}

#[test]
fn the_cluster_count_is_chosen_where_the_planted_rhythms_are_apart() {
    let scratch = Scratch::new();
    scratch.run("simulate --features 600 --clusters 6 -o x.tsv");
    let run = format!("dcaf x.tsv --approach weighted {SWEEP} -o out --force");
    scratch.run(&format!("{run} --clusters auto"));
    let column = |name| scratch.column("out/clusters.tsv", name);
    assert_eq!(ami(&column("planted"), &column("weighted")), 1.0);
    assert_eq!(scratch.column("out/cluster_counts.tsv", "chosen")[4], "true");
    scratch.run(&run);
    assert!(!scratch.path("out/cluster_counts.tsv").exists());
    scratch.refuses(&format!("{run} --clusters auto --fit none"), &["give a number"]);
}

#[test]
fn echo_results_join_a_raw_layer_by_time() {
    let scratch = Scratch::new();
    scratch.run("simulate --features 300 --clusters 6 -o x.tsv");
    let hours = || (0..12).map(|step| 10.0 + 3.0 * f64::from(step));
    let mut echo = "Gene Name,Amplitude.Change.Coefficient,Initial.Amplitude,Radian.Frequency,\
                    Phase Shift,Equilibrium Value,Tau,P-Value,BH Adj P-Value,BY Adj P-Value"
        .to_owned();
    echo.extend(hours().map(|hour| format!(",Original TP{hour}.1")));
    for (id, q) in [("sure", 0.001), ("unsure", 0.02)] {
        echo += &format!("\n{id},0,1,{},0,0,1,{q},{q},{q}", TAU / 24.0);
        echo.extend(hours().map(|hour| format!(",{}", (TAU * hour / 24.0).cos())));
    }
    scratch.write("cut.csv", echo.replace("Original", "Fitted"));
    scratch.refuses("dcaf cut.csv -o out", &["Original TP"]);
    scratch.write("echo.csv", echo);
    scratch.refuses("dcaf echo.csv --periods 20,28 -o out", &["--periods"]);
    let notes = scratch.run(&format!("dcaf x.tsv echo.csv {SWEEP} -o out")).stderr;
    assert!(notes.contains("from 10 to 42") && notes.contains("adds only 1 row"), "{notes}");
    let [planted, found, status] =
        ["planted", "unweighted", "status"].map(|name| scratch.column("out/clusters.tsv", name));
    assert_eq!(found[300], found[planted.iter().position(|cluster| cluster == "c1").unwrap()]);
    assert_eq!(status[300..], ["clustered", "not_rhythmic"]);
}

#[test]
fn noise_and_layers_of_different_days_are_refused_with_advice() {
    let scratch = Scratch::new();
    scratch.run("simulate --features 500 --rhythmic 0 -o noise.tsv");
    scratch.refuses("dcaf noise.tsv -o out", &["0 rows passed", "--periods 20,28", "--fit none"]);
    scratch.run("simulate --features 100 -o x.tsv");
    scratch.write("later.csv", "id,ZT72,ZT76,ZT80,ZT84,ZT88,ZT92\na,3,4,5,4,3,2\n");
    scratch.refuses("dcaf x.tsv later.csv -o out", &["overlap", "later from 72 to 92"]);
}
