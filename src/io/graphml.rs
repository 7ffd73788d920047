//! Networks as GraphML, which Cytoscape, Gephi and igraph open.

use std::io::{self, Write};
use std::path::Path;

use quick_xml::escape::escape;

use super::frame::{Cells, Column};
use super::{atomic, tsv};
use crate::Result;
use crate::text::printable;

/// A network with attributes.
#[derive(Clone, Debug, PartialEq)]
pub struct GraphMl {
    /// What its edges are.
    pub description: String,
    /// Whether an edge runs from its first end to its second.
    pub directed: bool,
    /// The number of nodes.
    pub nodes: usize,
    /// Each with a cell for every node. The first names the nodes.
    pub node_attributes: Vec<Column>,
    /// Pairs of nodes.
    pub edges: Vec<[u32; 2]>,
    /// Each with a cell for every edge.
    pub edge_attributes: Vec<Column>,
}

impl GraphMl {
    /// Writes the file.
    ///
    /// # Errors
    /// If it cannot be written.
    pub fn write(&self, path: &Path) -> Result<()> {
        atomic::write(path, |out| {
            writeln!(out, r#"<?xml version="1.0" encoding="UTF-8"?>"#)?;
            writeln!(out, r#"<graphml xmlns="http://graphml.graphdrawing.org/xmlns">"#)?;
            // Cytoscape labels nodes by `name`, and igraph keeps `id` for itself.
            let mut names = vec!["id".to_owned(), "name".to_owned()];
            self.node_attributes[1..]
                .iter()
                .for_each(|c| tsv::add_input_column(&mut names, &c.name));
            declare(out, "node", names[1..].iter().zip(&self.node_attributes))?;
            declare(out, "edge", self.edge_attributes.iter().map(|column| (&column.name, column)))?;
            let direction = if self.directed { "directed" } else { "undirected" };
            writeln!(out, r#"<graph id="cotempo" edgedefault="{direction}">"#)?;
            writeln!(out, "<desc>{}</desc>", xml(&self.description))?;
            for node in 0..self.nodes {
                write!(out, r#"<node id="n{node}">"#)?;
                finish(out, "node", &self.node_attributes, node)?;
            }
            for (edge, [source, target]) in self.edges.iter().enumerate() {
                write!(out, r#"<edge source="n{source}" target="n{target}">"#)?;
                finish(out, "edge", &self.edge_attributes, edge)?;
            }
            writeln!(out, "</graph>\n</graphml>")
        })
    }
}

fn declare<'a>(
    out: &mut impl Write,
    element: &str,
    attributes: impl Iterator<Item = (&'a String, &'a Column)>,
) -> io::Result<()> {
    let is_whole = |value: &f64| value.is_nan() || f64::from(*value as i32) == *value;
    attributes.enumerate().try_for_each(|(at, (name, column))| {
        let kind = match &column.cells {
            Cells::Text(_) => "string",
            Cells::Numbers(cells) if cells.iter().all(is_whole) => "int",
            Cells::Numbers(_) => "double",
        };
        let name = xml(name);
        writeln!(
            out,
            r#"<key id="{element}{at}" for="{element}" attr.name="{name}" attr.type="{kind}"/>"#
        )
    })
}

/// Writes an element's attributes that are not missing, and closes it.
fn finish(out: &mut impl Write, element: &str, columns: &[Column], row: usize) -> io::Result<()> {
    for (at, column) in columns.iter().enumerate() {
        let cell = match &column.cells {
            Cells::Numbers(cells) if !cells[row].is_finite() => continue,
            _ => xml(&column.cell(row)),
        };
        write!(out, r#"<data key="{element}{at}">{cell}</data>"#)?;
    }
    writeln!(out, "</{element}>")
}

fn xml(text: &str) -> String {
    escape(printable(text)).into_owned()
}
