//! The table of clusters that enrichment starts from, and its tables of results.

use std::path::Path;

use foldhash::HashMap;

use super::frame::{Column, Frame};
use super::number::is_missing;
use super::tsv::{self, Lines};
use super::{ReadOptions, read_columns};
use crate::Result;
use crate::enrichment::{Cluster, Enrichment, Study, gives_symbols};
use crate::error::{ensure, invalid};
use crate::preprocess::SetAside;
use crate::table::vocabulary::{key, names_features};
use crate::text::some_of;

/// The files that [`write_enrichment`] makes.
pub const FILES: [&str; 3] = ["terms.tsv", "interactions.tsv", "subnetworks.tsv"];

/// Reads a table of ids and their clusters, as [`study_of`] understands it.
///
/// # Errors
/// If the file cannot be read or understood. The message names the file.
pub fn read_study(
    path: &Path,
    columns: &[String],
    members_only: bool,
    options: &ReadOptions,
) -> Result<Study> {
    let all = read_columns(path, options)?.into_iter().map(Column::from).collect();
    let frame = Frame { name: String::new(), columns: all };
    study_of(&frame, columns, members_only).map_err(|error| error.in_file(path))
}

/// The clusterings in `columns`, or if none is named, in the columns that are named like one.
///
/// The columns that the pipelines write count too. A row whose `status` says that it was hardly
/// measured is left out, and if `members_only`, one whose `member` is false is only background.
///
/// # Errors
/// If a column is not there, or no feature is in a cluster.
pub fn study_of(frame: &Frame, columns: &[String], members_only: bool) -> Result<Study> {
    let all = &frame.columns;
    let named = |name: &str| all.iter().find(|column| key(&column.name) == key(name));
    let listed = || all.iter().map(|column| column.name.as_str()).collect::<Vec<_>>().join(", ");
    let find = |name: &String| {
        named(name).ok_or_else(|| invalid!("there is no column \"{name}\", only {}", listed()))
    };
    let mut clusterings = columns.iter().map(find).collect::<Result<Vec<_>>>()?;
    if clusterings.is_empty() {
        let usual = "cluster clusters unweighted weighted module community";
        clusterings.extend(usual.split(' ').filter_map(named));
    }
    if clusterings.is_empty() && all.len() == 2 {
        clusterings.push(&all[1]);
    }
    ensure!(!clusterings.is_empty(), "pass --column to say which holds the clusters: {}", listed());
    let others = || all.iter().filter(|column| clusterings.iter().all(|c| c.name != column.name));
    // R and pandas put row numbers first, under no name.
    let ids = named("id").or_else(|| others().find(|column| names_features(&column.name)));
    let ids =
        ids.or_else(|| others().next()).ok_or_else(|| invalid!("there is no column of ids"))?;

    let (status, member) = (named("status"), named("member").filter(|_| members_only));
    let unmeasured = [SetAside::Unexpressed, SetAside::Missing, SetAside::Constant];
    let is_measured = |&row: &usize| {
        let is_left_out = |status: &Column| unmeasured.iter().any(|r| r.name() == status.cell(row));
        !ids.cell(row).is_empty() && !status.is_some_and(is_left_out)
    };
    let rows: Vec<usize> = (0..frame.rows()).filter(is_measured).collect();
    let cells = |column: &Column| rows.iter().map(|&row| column.cell(row).into_owned()).collect();
    // Each layer of an analysis may bring a column of symbols under another name.
    let sources: Vec<_> = others().filter(|column| gives_symbols(&column.name)).collect();
    let symbol = |&row: &usize| {
        let mut cells = sources.iter().map(|column| column.cell(row));
        cells.find(|cell| !is_missing(cell)).unwrap_or_default().into_owned()
    };
    let symbols = if sources.is_empty() { Vec::new() } else { rows.iter().map(symbol).collect() };
    let mut study = Study { ids: cells(ids), symbols, clusters: vec![] };
    for column in &clusterings {
        let mut clusters: HashMap<String, Vec<usize>> = HashMap::default();
        for (feature, &row) in rows.iter().enumerate() {
            let label = column.cell(row);
            let number = label.parse::<f64>().ok();
            if !is_missing(&label) && number != Some(0.0) {
                let features = clusters.entry(label.into_owned()).or_default();
                let is_out = member.is_some_and(|member| key(&member.cell(row)) == "false");
                features.extend((!is_out).then_some(feature));
            }
        }
        let cluster =
            |(name, features)| Cluster { clustering: column.name.clone(), name, features };
        let mut clusters: Vec<_> = clusters.into_iter().map(cluster).collect();
        clusters
            .sort_by_cached_key(|cluster| (cluster.name.parse::<i64>().ok(), cluster.name.clone()));
        study.clusters.extend(clusters);
    }
    let names = some_of(clusterings.iter().map(|column| &column.name));
    ensure!(!study.clusters.is_empty(), "no row has a cluster under {names}");
    Ok(study)
}

/// Writes the results into a folder that exists. A table has no rows if its test was not made.
///
/// # Errors
/// If a file cannot be written.
pub fn write_enrichment(folder: &Path, study: &Study, found: &Enrichment) -> Result<()> {
    let write = |file, header: &str, rows, cells: &(dyn Fn(usize, &mut Lines) + Sync)| {
        let header: Vec<_> =
            ["clustering", "cluster"].into_iter().chain(header.split(' ')).collect();
        tsv::write(&folder.join(file), &header, rows, cells)
    };
    let start = |line: &mut Lines, cluster: usize| {
        line.text(&study.clusters[cluster].clustering).text(&study.clusters[cluster].name);
    };
    let [terms, interactions, subnetworks] = FILES;
    let header = "term description overlap term_size cluster_size fold p_value q_value collection \
                  genes_shared";
    write(terms, header, found.terms.len(), &|row, line| {
        let test = &found.terms[row];
        start(line, test.cluster);
        line.text(&test.term).text(&test.description).integer(test.genes.len());
        line.integer(test.term_size).integer(test.cluster_size).number(test.fold);
        line.number(test.p_value).number(test.q_value);
        line.text(&test.collection).text(&test.genes.join(";")).end();
    })?;
    let header = "genes observed expected p_value q_value draws";
    write(interactions, header, found.interactions.len(), &|row, line| {
        let test = &found.interactions[row];
        start(line, test.cluster);
        line.integer(test.genes).integer(test.links.len()).number(test.expected);
        line.number(test.p_value).number(test.q_value).integer(test.draws).end();
    })?;
    write(subnetworks, "source target score", found.interactions.len(), &|row, line| {
        for link in &found.interactions[row].links {
            start(line, found.interactions[row].cluster);
            line.text(&link.ends[0]).text(&link.ends[1]).integer(link.score).end();
        }
    })
}
