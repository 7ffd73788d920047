//! Joins each feature to its nearest others, on a GPU if that pays, and finds the communities.
//!
//! ```sh
//! cargo run --release --example communities               # a simulated table
//! cargo run --release --example communities -- table.csv
//! ```

use std::path::Path;

use cotempo::distance::{Gaps, Metric};
use cotempo::engine::{Device, Engine, Selection};
use cotempo::graph::{Direction, Graph, Quality, leiden};
use cotempo::io::{ReadOptions, read_table};
use cotempo::simulate::TimeCourse;

fn main() -> cotempo::Result<()> {
    let table = match std::env::args_os().nth(1) {
        Some(path) => read_table(Path::new(&path), &ReadOptions::default())?,
        None => TimeCourse::default().generate(0)?,
    };

    // Rows that have no correlation, such as constant ones, are left out here.
    let series = Metric::PEARSON.series(table, Gaps::Keep, "the table")?;
    let comparison = Metric::PEARSON.comparison(series.usable.values, None)?;
    let engine = Engine::open(&Device::Auto, comparison.work())?;
    let nearest = engine.load(comparison)?.select(&Selection::nearest(20), &())?.nearest;

    let rows = nearest.iter().zip(0..);
    let edges = rows.flat_map(|(others, row)| others.iter().map(move |other| [row, other.column]));
    let graph = Graph::unweighted(nearest.len(), &Vec::from_iter(edges), Direction::Directed);
    let communities = leiden(&graph, Quality::Modularity, 0)?;

    let mut members = vec![Vec::new(); communities.clusters()];
    for (&label, &row) in communities.labels().iter().zip(&series.usable.rows) {
        members[label as usize].push(series.ids[row].as_str());
    }
    for ids in members {
        println!("{} features, such as {}", ids.len(), ids[..ids.len().min(5)].join(", "));
    }
    Ok(())
}
