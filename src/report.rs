//! Results that a biologist can read: a page, figures, a workbook and a network.
//!
//! Each pipeline's module fills a [`Page`] with plain text and data. Only the writers below it know
//! HTML, SVG and XML, so that is where all escaping happens.

pub mod cgrf;
mod charts;
pub mod dcaf;
mod enrichment;
mod figure;
pub mod modules;
mod network;
mod page;
mod prose;
mod search;
pub mod signature;
mod svg;

use std::fs;
use std::io::Write;
use std::path::Path;

use rayon::prelude::*;

use self::figure::Figure;
use self::search::Search;
use crate::enrichment::Study;
use crate::io::frame::Frame;
use crate::io::graphml::GraphMl;
use crate::io::{self, atomic};
use crate::memory::{Bytes, Need};
use crate::{Error, Result};

const PAGE: &str = "report.html";
const WORKBOOK: &str = "results.xlsx";
const NETWORK: &str = "network.graphml";
/// Cytoscape is slow to lay out more edges than this.
const MAX_EDGES: usize = 200_000;
/// What a cell of a table takes while both the workbook and the page are made.
const BYTES_PER_CELL: f64 = 220.0;
const FIGURE_BYTES: f64 = 24e6;

/// Everything that is said and shown about one analysis.
#[derive(Default)]
pub struct Page {
    title: &'static str,
    /// A sentence or two each, the most important first.
    findings: Vec<String>,
    figures: Vec<Figure>,
    tables: Vec<Table>,
    /// Sentences, which make one paragraph.
    methods: Vec<String>,
    references: Vec<&'static str>,
    search: Option<Search>,
    network: Option<GraphMl>,
    /// The clusters to test for enrichment.
    pub study: Study,
}

/// A file of results, shown on the page and in the workbook.
struct Table {
    title: &'static str,
    caption: &'static str,
    frame: Frame,
}

/// How an analysis was run.
pub struct Record<'a> {
    /// Every resolved parameter.
    pub parameters: &'a serde_json::Value,
    /// The seed of its random steps.
    pub seed: u64,
    /// The warnings that it gave.
    pub warnings: &'a [String],
    /// The memory that the process must stay within.
    pub memory: Bytes,
}

/// The memory that a table's results and their page take. The workbook gives way if it must.
pub fn need(table: &crate::table::Table) -> Need {
    let (rows, samples) = table.values.dim();
    let times = table.design.time_points().map_or(samples, |points| points.len());
    let row = 900.0 + 100.0 * table.annotations.len() as f64 + 50.0 * times as f64;
    Need::new(format!("the report on {rows} features"), rows as f64 * row + FIGURE_BYTES)
}

/// The files that a page can make, given those that its pipeline's module lists.
pub fn files<'a>(own: &[&'a str]) -> Vec<&'a str> {
    [&[PAGE, WORKBOOK, enrichment::FIGURE], &io::enrichment::FILES[..], own].concat()
}

impl Page {
    /// Shows a file that the analysis wrote into `folder`, unless it has no rows.
    fn add_table(
        &mut self,
        folder: &Path,
        file: &str,
        title: &'static str,
        caption: &'static str,
    ) -> Result<()> {
        let frame = Frame::read(&folder.join(file))?;
        self.tables.extend((frame.rows() > 0).then_some(Table { title, caption, frame }));
        Ok(())
    }

    /// Adds a sentence to the methods, with the works that it cites.
    fn add_method(&mut self, sentence: String, references: &[&'static str]) {
        self.methods.push(sentence);
        self.references.extend(references);
    }

    /// Writes the page, its figures, the workbook and the network into a folder that exists.
    ///
    /// # Errors
    /// If a file cannot be written.
    pub fn write(&self, folder: &Path, record: &Record) -> Result<()> {
        let draw = |figure: &Figure| {
            let (path, drawing) = (folder.join(figure.file), svg::draw(figure));
            let figures = path.parent().unwrap_or(folder);
            fs::create_dir_all(figures).map_err(Error::io(figures))?;
            atomic::write(&path, |file| file.write_all(drawing.as_bytes())).map(|()| drawing)
        };
        let frames: Vec<_> = self.tables.iter().map(|table| &table.frame).collect();
        let cells: usize = frames.iter().map(|frame| frame.rows() * frame.columns.len()).sum();
        let need =
            Need::new(WORKBOOK, cells as f64 * BYTES_PER_CELL).or("open the TSV files instead");
        let has_workbook = need.check(record.memory);
        let has_workbook =
            has_workbook.inspect_err(|why| log::warn!("left out the workbook: {why}")).is_ok();
        let workbook = || match has_workbook {
            true => io::write_workbook(&folder.join(WORKBOOK), &frames),
            false => Ok(()),
        };
        let page = || {
            let drawings: Vec<_> = self.figures.par_iter().map(draw).collect::<Result<_>>()?;
            page::write(&folder.join(PAGE), self, &drawings, record, has_workbook)?;
            self.network.as_ref().map_or(Ok(()), |network| network.write(&folder.join(NETWORK)))
        };
        let (workbook, page) = rayon::join(workbook, page);
        page.and(workbook)
    }
}
