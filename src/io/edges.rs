//! Edge lists: two node names a line, and perhaps a weight.

use std::path::Path;

use foldhash::HashMap;

use super::number::{self, Notation, quoted};
use super::text::{Head, Records, Row};
use super::{ReadOptions, open_text, source};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::table::vocabulary;

/// Names that are looked up together, so that their cache misses overlap.
const BATCH: usize = 1024;

/// The edges of a graph, in the order of the file.
#[derive(Clone, Debug, PartialEq)]
pub struct EdgeList {
    /// The nodes' names, in order of first appearance.
    pub ids: Vec<String>,
    /// Indices into `ids`.
    pub pairs: Vec<[u32; 2]>,
    /// One for each pair, finite and not negative, if they were asked for.
    pub weights: Option<Vec<f64>>,
}

/// Reads the first two columns as nodes and, if `weighted`, the third as weights.
///
/// # Errors
/// If the file cannot be read or understood. The message names the file.
pub fn read_edges(path: &Path, weighted: bool, options: &ReadOptions) -> Result<EdgeList> {
    read(path, weighted, options).map_err(|error| error.in_file(path))
}

fn read(path: &Path, weighted: bool, options: &ReadOptions) -> Result<EdgeList> {
    let mut text = open_text(path, options)?;
    let mut head = Head::find(&mut text)?;
    if head.commented {
        ensure!(!head.rows.is_empty(), "there are no edges");
        head.header = head.rows.remove(0);
    }
    text.skip_through(&head.header);
    // R and pandas put row numbers first, under no name.
    let skipped = usize::from(head.header.cells[0].is_empty());
    let (first, width) = (&head.header.cells[skipped..], head.header.cells.len());
    ensure!(first.len() >= 2, "an edge list needs two columns of node names");
    ensure!(first.len() >= 3 || !weighted, "there is no third column to take weights from");
    let named =
        |words| first.iter().position(|name| vocabulary::among(&vocabulary::key(name), words));
    if let Some(ends) = named("source from").zip(named("target to")) {
        ensure!(
            ends == (0, 1),
            "the first two columns must be the source and the target, in that order"
        );
    }
    let notation = Notation::of(head.column(skipped + 2), head.delimiter, options.decimal);
    let weight = |cell: &str, line: usize| match notation.parse(cell) {
        Some(weight) if weight.is_finite() && weight >= 0.0 => Ok(weight),
        _ => Err(invalid!("line {line}: the weight {} is not a number of 0 or more", quoted(cell))),
    };

    // The first row is taken as an edge until the others show whether it is one.
    let (mut nodes, mut weights) = (Nodes::default(), Vec::new());
    first[..2].iter().for_each(|name| nodes.add(name));
    let first_nodes = 1 + usize::from(first[0] != first[1]);
    while let Some(block) = text.block(head.delimiter)? {
        let (mut records, mut cells) = (block.records(), Vec::new());
        loop {
            let before = records.clone();
            let Some(mut line) = records.start() else { break };
            let [source, target, third] = match bare_edge(&mut records, skipped, width) {
                Some(edge) => edge,
                None => {
                    records = before;
                    let Some(next) = records.read(&mut cells) else { break };
                    line = next;
                    if !head.is_data(&cells, line)? {
                        continue;
                    }
                    [0, 1, 2].map(|at| cells.get(skipped + at).map_or("", |cell| &**cell))
                }
            };
            ensure!(!source.is_empty() && !target.is_empty(), "line {line} lacks a node name");
            nodes.add(source);
            nodes.add(target);
            if weighted {
                weights.push(weight(third, line)?);
            }
        }
        source::ensure_fits(8 * nodes.ends.len() + 128 * nodes.ids.len(), options.memory())?;
        ensure!(nodes.ids.len() < 1 << 31, "there are more than 2^31 nodes");
    }

    nodes.look_up_waiting();
    let (mut ids, mut pairs) = (nodes.ids, nodes.ends);
    let recurs = pairs[2..].iter().any(|&node| (node as usize) < first_nodes);
    if skipped == 1 || is_header(&head.header, &head.rows, recurs, &ids[first_nodes..])? {
        ensure!(!recurs, "the header on line {} is repeated among the edges", head.header.line);
        ids.drain(..first_nodes);
        pairs.drain(..2);
        pairs.iter_mut().for_each(|node| *node -= first_nodes as u32);
    } else if weighted {
        weights.insert(0, weight(&first[2], head.header.line)?);
    }
    ensure!(!pairs.is_empty(), "there are no edges");
    // Without spare capacity, the ends become pairs in place.
    let pairs = bytemuck::cast_slice_box(pairs.into_boxed_slice()).into_vec();
    Ok(EdgeList { ids, pairs, weights: weighted.then_some(weights) })
}

/// The three cells after those that are `skipped`, if the record is `width` cells of plain text.
#[inline(always)]
fn bare_edge<'a>(records: &mut Records<'a>, skipped: usize, width: usize) -> Option<[&'a str; 3]> {
    if skipped == 1 {
        records.bare_cell()?;
    }
    let (source, target) = (records.bare_cell()?, records.bare_cell()?);
    let third = if width > skipped + 2 { records.bare_cell()? } else { "" };
    for _ in skipped + 3..width {
        records.bare_cell()?;
    }
    (records.rest_is_empty() && !source.starts_with('#')).then_some([source, target, third])
}

/// Whether the first row names the columns, given whether one of its names `recurs` as a node.
fn is_header(first: &Row, rows: &[Row], recurs: bool, others: &[String]) -> Result<bool> {
    let names = &first.cells[..2];
    let third_is_number = |row: &Row| row.cells.get(2).map(|cell| number::is_number(cell));
    if third_is_number(first) == Some(true) {
        return Ok(false);
    }
    let has_third = first.cells.get(2).is_some_and(|cell| !number::is_missing(cell));
    if has_third && rows.first().and_then(third_is_number) == Some(true) {
        return Ok(true);
    }
    // `gene1` is a node if there is a `gene7`.
    let stem = |name: &str| name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
    let has_kin = |name: &String| {
        let own = stem(name);
        own != *name && others.iter().any(|other| other.starts_with(&own) && stem(other) == own)
    };
    let known = names.iter().all(|name| vocabulary::names_nodes(name));
    if known && !names.iter().any(has_kin) {
        return Ok(true);
    }
    if recurs || others.is_empty() {
        return Ok(false);
    }
    let has_digit = |name: &String| name.contains(|c: char| c.is_ascii_digit());
    if others.iter().all(|name| number::is_number(name)) {
        return Ok(!names.iter().any(|name| number::is_number(name)));
    }
    if others.iter().all(has_digit) && !names.iter().any(has_digit) {
        return Ok(true);
    }
    let familiar = |name: &String| others.iter().any(|other| shape(other) == shape(name));
    ensure!(
        !known && names.iter().all(familiar),
        "line {} could be a header or an edge; start the file with the header source, target",
        first.line
    );
    Ok(false)
}

/// A name's runs of capitals, small letters and digits: `Per1` is `Aa0`.
fn shape(name: &str) -> Vec<char> {
    let class = |c| match c {
        'A'..='Z' => 'A',
        'a'..='z' => 'a',
        '0'..='9' => '0',
        other => other,
    };
    let mut classes: Vec<char> = name.chars().map(class).collect();
    classes.dedup();
    classes
}

/// Numbers names in order of first appearance.
#[derive(Default)]
struct Nodes {
    ids: Vec<String>,
    /// The number of each name that was added.
    ends: Vec<u32>,
    /// Names of up to eight bytes are their own keys, and are found without following a pointer.
    short: HashMap<u64, u32>,
    long: HashMap<Box<str>, u32>,
    waiting: Vec<u64>,
}

impl Nodes {
    #[inline(always)]
    fn add(&mut self, name: &str) {
        if name.len() > 8 {
            return self.add_long(name);
        }
        self.waiting.push(padded(name.as_bytes()));
        if self.waiting.len() == BATCH {
            self.look_up_waiting();
        }
    }

    fn add_long(&mut self, name: &str) {
        self.look_up_waiting();
        let index = self.long.get(name).copied().unwrap_or_else(|| {
            self.ids.push(name.to_owned());
            *self.long.entry(name.into()).or_insert(self.ids.len() as u32 - 1)
        });
        self.ends.push(index);
    }

    fn look_up_waiting(&mut self) {
        self.ends.extend(self.waiting.drain(..).map(|key| {
            self.short.get(&key).copied().unwrap_or_else(|| {
                let name = key.to_le_bytes();
                self.ids.push(String::from_utf8_lossy(&name).trim_end_matches('\0').to_owned());
                *self.short.entry(key).or_insert(self.ids.len() as u32 - 1)
            })
        }));
    }
}

/// Up to eight bytes, filled up with zeros, which no text holds.
#[inline(always)]
fn padded(bytes: &[u8]) -> u64 {
    let Some((&first, &last)) = bytes.first_chunk().zip(bytes.last_chunk()) else {
        return bytes.iter().rfold(0, |key, &byte| key << 8 | u64::from(byte));
    };
    let [first, last] = [first, last].map(|half| u64::from(u32::from_le_bytes(half)));
    first | last << (8 * (bytes.len() - 4))
}
