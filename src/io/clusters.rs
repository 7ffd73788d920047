//! The tables that describe a clustering.

use std::path::Path;

use ndarray::Array2;

use super::tsv::{self, Lines};
use super::{ValueStyle, write_values};
use crate::Result;
use crate::cluster::{Merge, Scree, ScreePoint, Tree};
use crate::table::{Annotation, Design, Table};

/// Writes a line for each row of `table`: its id, the cells that `results` adds under `columns`,
/// then its annotations. One that is named like a result gets the prefix `input_`.
pub fn write_features(
    path: &Path,
    table: &Table,
    columns: &[impl AsRef<str>],
    results: impl Fn(usize, &mut Lines) + Sync,
) -> Result<()> {
    write_stacked(path, &[table], columns, |(_, row), line| results(row, line))
}

/// The same for one table after another. `results` gets the index of a table and a row of it.
pub fn write_stacked(
    path: &Path,
    tables: &[&Table],
    columns: &[impl AsRef<str>],
    results: impl Fn((usize, usize), &mut Lines) + Sync,
) -> Result<()> {
    let mut header = vec!["id".to_owned()];
    header.extend(columns.iter().map(|name| name.as_ref().to_owned()));
    // Each name of an annotation, with its cells in the tables that have it.
    let mut annotations: Vec<(&str, Vec<Option<&[String]>>)> = Vec::new();
    for (at, table) in tables.iter().enumerate() {
        for Annotation { name, cells } in &table.annotations {
            let known = annotations.iter().position(|(n, cells)| n == name && cells[at].is_none());
            let column = known.unwrap_or_else(|| {
                tsv::add_input_column(&mut header, name);
                annotations.push((name, vec![None; tables.len()]));
                annotations.len() - 1
            });
            annotations[column].1[at] = Some(cells);
        }
    }
    let rows_of = |at: usize| (0..tables[at].ids.len()).map(move |row| (at, row));
    let features: Vec<_> = (0..tables.len()).flat_map(rows_of).collect();
    tsv::write(path, &header, features.len(), |index, line| {
        let (at, row) = features[index];
        results((at, row), line.text(&tables[at].ids[row]));
        let cells = annotations.iter().map(|(_, cells)| cells[at].map_or("NA", |all| &all[row]));
        cells.fold(line, Lines::text).end();
    })
}

/// Writes centres as a value table whose ids are the clusters' numbers.
pub fn write_centres(path: &Path, design: Design, centres: &Array2<f64>) -> Result<()> {
    let ids = (1..=centres.nrows()).map(|number| number.to_string()).collect();
    write_values(path, &Table::new(ids, design, centres.clone()), ValueStyle::default())
}

/// Writes a line for each number of clusters.
pub fn write_scree(path: &Path, scree: &Scree) -> Result<()> {
    let header = ["clusters", "within_sum_of_squares", "silhouette", "gap", "gap_error"];
    tsv::write(path, &header, scree.points.len(), |index, line| {
        let ScreePoint { within, silhouette, gap } = scree.points[index];
        line.integer(gap.clusters).number(within).number(silhouette);
        line.number(gap.gap).number(gap.error).end();
    })
}

/// Writes a line for each merge, as R's `hclust` has them: -i is the i-th point, and j is the
/// cluster that the j-th merge made.
pub fn write_tree(path: &Path, tree: &Tree) -> Result<()> {
    let points = tree.merges.len() as i64 + 1;
    tsv::write(path, &["left", "right", "height", "size"], tree.merges.len(), |index, line| {
        let Merge { nodes, height, size } = tree.merges[index];
        for node in nodes.map(|node| node as i64) {
            line.integer(if node < points { -node - 1 } else { node - points + 1 });
        }
        line.number(f64::from(height)).integer(size).end();
    })
}
