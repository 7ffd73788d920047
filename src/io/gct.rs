//! GCT 1.2 and 1.3: a version, the counts of rows and columns, then an annotated table.

use super::ReadOptions;
use super::assemble::Matrix;
use super::delimited::{self, Kind};
use super::text::{Head, Text};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::table::Annotation;

/// How cmapPy and its kin write a missing value.
const MISSING: f64 = -666.0;

pub(super) fn starts(text: &str) -> bool {
    let first = text.split(['\t', '\r', '\n']).next().unwrap_or_default();
    matches!(first.trim_end(), "#1.2" | "#1.3")
}

pub(super) fn read(text: &mut Text, options: &ReadOptions) -> Result<Matrix> {
    let mut row = || text.next_row(b'\t')?.ok_or_else(|| invalid!("the GCT file is cut off"));
    let (_version, counts, header) = (row()?, row()?, row()?);
    let filled = counts.cells.iter().filter(|cell| !cell.is_empty());
    let declared: Option<Vec<usize>> = filled.map(|cell| cell.parse().ok()).collect();
    let (rows, columns, row_facts, column_facts) = match declared.as_deref() {
        Some(&[rows, columns]) => (rows, columns, 1, 0),
        Some(&[rows, columns, row_facts, column_facts]) => (rows, columns, row_facts, column_facts),
        _ => return Err(invalid!("line {} must give the counts of a GCT file", counts.line)),
    };
    let width = header.cells.iter().rposition(|cell| !cell.is_empty()).unwrap_or(0);
    ensure!(
        columns > 0 && width.checked_sub(row_facts) == Some(columns),
        "line {} declares {columns} samples, which the header does not have",
        counts.line
    );
    let facts: Vec<_> = (0..column_facts).map(|_| row()).collect::<Result<_>>()?;
    let head = Head::below(text, header, width + 1)?;
    let fact = |row: &super::text::Row| {
        ensure!(head.is_data(&row.cells, row.line)?, "line {} must describe the samples", row.line);
        let cells = row.cells[1 + row_facts..=width].iter();
        let known = |cell: &String| if cell.parse() == Ok(MISSING) { "" } else { cell }.to_owned();
        Ok(Annotation { name: row.cells[0].clone(), cells: cells.map(known).collect() })
    };
    let facts = facts.iter().map(fact).collect::<Result<_>>()?;

    let kinds = [vec![Kind::Id], vec![Kind::Text; row_facts], vec![Kind::Value; columns]].concat();
    let mut matrix = Matrix { facts, ..delimited::read(text, &head, &kinds, options)? };
    let found = matrix.ids.len();
    ensure!(found == rows, "line {} declares {rows} rows, but there are {found}", counts.line);
    matrix.take_as_missing(MISSING);
    Ok(matrix)
}
