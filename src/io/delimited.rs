//! The body of a table in text: a column of ids, columns of text, and columns of values.

use std::borrow::Cow;

use ndarray::Array2;

use super::assemble::Matrix;
use super::number::{Decimal, Notation, quoted};
use super::text::{Head, Records, Text};
use super::{ReadOptions, source};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::table::Annotation;

/// What is done with a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Id,
    Text,
    Value,
    Skip,
}

/// Reads the rows below the header. Exactly one of `kinds` is the id.
pub(super) fn read(
    text: &mut Text,
    head: &Head,
    kinds: &[Kind],
    options: &ReadOptions,
) -> Result<Matrix> {
    let of_kind = |kind| (0..kinds.len()).filter(move |&column| kinds[column] == kind);
    let names = |kind| of_kind(kind).map(|column| head.header.cells[column].clone());
    let cells = of_kind(Kind::Value).flat_map(|column| head.column(column));
    let notation = Notation::of(cells, head.delimiter, options.decimal);
    let parser = Parser { head, kinds, notation };

    let (mut all, mut bytes, memory) = (Part::default(), 0, text.get_available_memory());
    let append = |part: Part| {
        let text = part.ids.iter().chain(&part.texts).map(|cell| source::size_of_text(cell));
        bytes +=
            8 * part.values.len() + source::BYTES_PER_ROW * part.ids.len() + text.sum::<usize>();
        // The blocks that are being read and parsed count too, as far as the file has any.
        source::ensure_fits(bytes + bytes.min(Text::bytes_in_flight()), memory)?;
        all.ids.extend(part.ids);
        all.texts.extend(part.texts);
        all.values.extend(part.values);
        Ok(())
    };
    text.parse_blocks(head.delimiter, |records| parser.parse(records), append)?;
    ensure!(!all.ids.is_empty(), "there are no rows below the header on line {}", head.header.line);

    let mut annotations: Vec<_> =
        names(Kind::Text).map(|name| Annotation { name, cells: Vec::new() }).collect();
    for (cell, column) in all.texts.into_iter().zip((0..annotations.len()).cycle()) {
        annotations[column].cells.push(cell);
    }
    let samples: Vec<String> = names(Kind::Value).collect();
    let values = Array2::from_shape_vec((all.ids.len(), samples.len()), all.values);
    let values = values.expect("ragged rows are refused");
    Ok(Matrix { annotations, ..Matrix::new(all.ids, samples, values) })
}

/// Some rows' cells by kind, row after row.
#[derive(Default)]
struct Part {
    ids: Vec<String>,
    texts: Vec<String>,
    values: Vec<f64>,
}

struct Parser<'a> {
    head: &'a Head,
    kinds: &'a [Kind],
    notation: Notation,
}

impl Parser<'_> {
    fn parse(&self, mut records: Records) -> Result<Part> {
        let mut part = Part::default();
        while let Some(line) = records.start() {
            let (mut again, rows) = (records.clone(), part.ids.len());
            let lengths = (part.texts.len(), part.values.len());
            let complete = self.row(&mut records, &mut part).is_some();
            let ordinary = |id: &String| {
                !id.is_empty() && !id.starts_with(['#', '!']) && *id != self.head.header.cells[0]
            };
            if complete && ordinary(&part.ids[rows]) {
                continue;
            }
            let cells = again.cells();
            if !self.is_sound(&cells, line)? {
                part.ids.truncate(rows);
                part.texts.truncate(lengths.0);
                part.values.truncate(lengths.1);
            }
        }
        Ok(part)
    }

    /// Adds a row's cells, unless they are too few or too many, or a value is not a number.
    fn row(&self, records: &mut Records, part: &mut Part) -> Option<()> {
        let decimal = self.notation.decimal;
        let is_bare = decimal == Decimal::Point || self.head.delimiter != b',';
        for kind in self.kinds {
            match kind {
                Kind::Value => {
                    part.values.push(match is_bare.then(|| records.plain_number(decimal)) {
                        Some(Some(value)) => value,
                        _ => self.notation.parse(&records.cell()?)?,
                    })
                }
                Kind::Id => part.ids.push(records.cell()?.into_owned()),
                Kind::Text => part.texts.push(records.cell()?.into_owned()),
                Kind::Skip => drop(records.cell()?),
            }
        }
        records.rest_is_empty().then_some(())
    }

    /// The closer look at an odd row: whether to keep it, or what is wrong with it.
    fn is_sound(&self, cells: &[Cow<str>], line: usize) -> Result<bool> {
        if !self.head.is_data(cells, line)? {
            return Ok(false);
        }
        let header = &self.head.header.cells;
        let repeats_header = header.iter().zip(cells).all(|(name, cell)| name == cell);
        ensure!(!repeats_header, "line {line} repeats the header; keep one table in a file");
        let is_faulty = |&column: &usize| {
            self.kinds[column] == Kind::Value && self.notation.parse(&cells[column]).is_none()
        };
        let Some(column) = (0..header.len()).find(is_faulty) else { return Ok(true) };
        Err(invalid!(
            "line {line}, column {} ({}): {}. List columns that hold no measurements with \
             --annotations",
            column + 1,
            quoted(&header[column]),
            Notation::complaint(&cells[column])
        ))
    }
}
