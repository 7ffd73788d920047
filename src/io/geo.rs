//! GEO series matrices: `!Series_` and `!Sample_` lines, then a table between two markers.

use super::ReadOptions;
use super::assemble::Matrix;
use super::delimited::{self, Kind};
use super::text::{Head, Text};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::table::Annotation;

pub(super) fn starts(text: &str) -> bool {
    let text = text.trim_start_matches(['"', '\r', '\n']);
    ["!Series_", "!Sample_", "!series_matrix_table_begin"].iter().any(|tag| text.starts_with(tag))
}

pub(super) fn read(text: &mut Text, options: &ReadOptions) -> Result<Matrix> {
    let mut described = Vec::new();
    let header = loop {
        let row = text.next_row(b'\t')?.ok_or_else(|| invalid!("the series matrix is cut off"))?;
        match row.cells[0].as_str() {
            "!series_matrix_table_begin" => break text.next_row(b'\t')?,
            tag if tag == "!Sample_title" || tag.starts_with("!Sample_characteristics_ch1") => {
                described.push(row.cells);
            }
            _ => {}
        }
    };
    let header = header.ok_or_else(|| invalid!("the series matrix is cut off"))?;
    let samples = header.cells.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
    let head = Head::below(text, header, samples + 1)?;
    ensure!(
        samples > 0 && !head.rows.is_empty(),
        "this series matrix holds no values, as is usual for sequencing; they are in the \
         supplementary files of the series"
    );
    let kinds = [vec![Kind::Id], vec![Kind::Value; samples]].concat();
    Ok(Matrix {
        facts: facts(&described, samples),
        ..delimited::read(text, &head, &kinds, options)?
    })
}

/// The titles, and a column for each key of the `key: value` cells, which can vary along a line.
fn facts(lines: &[Vec<String>], samples: usize) -> Vec<Annotation> {
    let mut facts: Vec<Annotation> = Vec::new();
    for line in lines {
        for (sample, cell) in line[1..].iter().take(samples).enumerate() {
            let title = (line[0] == "!Sample_title").then_some(("title", cell.as_str()));
            let Some((name, value)) = title.or(cell.split_once(':')) else { continue };
            let at = facts.iter().position(|fact| fact.name == name.trim()).unwrap_or_else(|| {
                let cells = vec![String::new(); samples];
                facts.push(Annotation { name: name.trim().to_owned(), cells });
                facts.len() - 1
            });
            value.trim().clone_into(&mut facts[at].cells[sample]);
        }
    }
    facts
}
