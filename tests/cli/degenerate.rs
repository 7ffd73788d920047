//! Extreme tables and option values, which must give a correct result or a clear error.

use crate::scratch::Scratch;

/// Writes `x.csv` with `row_count` rows of pseudorandom values from 0 to `scale`, which repeat
/// every `period` rows.
fn write_table(
    directory: &Scratch,
    columns: &[String],
    row_count: usize,
    period: usize,
    scale: f64,
) {
    let format_row = |row: usize| {
        let angles =
            (1..=columns.len()).map(|column| (column * column * (row % period + 7)) as f64);
        let cells = angles.map(|angle| format!(",{:e}", angle.sin().abs() * scale));
        format!("g{row}{}\n", String::from_iter(cells))
    };
    let rows = String::from_iter((0..row_count).map(format_row));
    directory.write("x.csv", format!("id,{}\n{rows}", columns.join(",")));
}

fn list_times(count: usize) -> Vec<String> {
    (0..count).map(|index| format!("ZT{}", 2 * index)).collect()
}

#[test]
fn overflow_and_underflow_are_errors() {
    let directory = Scratch::new();
    for scale in [1e160, 1e-170] {
        write_table(&directory, &list_times(24), 60, 60, scale);
        for command in [
            "var",
            "var --undirected",
            "cluster --unscaled",
            "cluster --unscaled --method fuzzy",
            "signature --transform none",
            "cgrf --target g1 --transform none",
            "preprocess --transform none --batch circadian",
        ] {
            directory.refuses(&format!("{command} x.csv -o out"), &["overflow", "rescale"]);
        }
    }
}

#[test]
fn a_pooled_control_does_not_change_the_clusters() {
    let (directory, mut columns) = (Scratch::new(), list_times(6));
    write_table(&directory, &columns, 40, 40, 1.0);
    directory.run("cluster x.csv -o expected");
    columns.push("pool_01".to_owned());
    write_table(&directory, &columns, 40, 40, 1.0);
    directory.run("cluster x.csv -o actual");
    assert_eq!(directory.read("actual/clusters.tsv"), directory.read("expected/clusters.tsv"));
}

#[test]
fn invalid_option_values_are_named() {
    let directory = Scratch::new();
    write_table(&directory, &list_times(12), 60, 60, 1.0);
    for shard in ["", "--shard 1/2"] {
        directory.refuses(
            &format!("dcaf x.csv --resolution nan -o out {shard}"),
            &["resolution", "NaN"],
        );
    }
    directory.refuses("dcaf x.csv --repeats 1000000000 -o out --memory 1G", &["--repeats"]);
    let simulate = "simulate --cohort 20 --sheet s.tsv --clusters 1000000000 -o c.tsv --memory 1G";
    directory.refuses(simulate, &["--clusters"]);
}

#[test]
fn identical_long_rows_share_a_cluster() {
    let directory = Scratch::new();
    for time_count in [500, 700, 2000] {
        write_table(&directory, &list_times(time_count), 30, 3, 1.0);
        directory.run("cluster x.csv --clusters 5 -o out --force");
        let labels = directory.column("out/clusters.tsv", "cluster");
        assert!((3..30).all(|row| labels[row] == labels[row % 3]), "{labels:?}");
    }
}
