//! A table of results, read back so that a workbook, a page or a graph shows just what its file has.

use std::borrow::Cow;
use std::fs;
use std::path::Path;

use rayon::prelude::*;
use serde::Serialize;

use super::text::Records;
use crate::table::Annotation;
use crate::table::vocabulary::among;
use crate::{Error, Result};

/// These columns hold the user's names, which stay text even if all are digits.
const NAMES: &str =
    "id layer source target term description collection clustering genes_shared hub trait highest";

/// Named columns of equal length.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Frame {
    /// Its file's name, less the extension.
    pub name: String,
    /// At least one.
    pub columns: Vec<Column>,
}

/// A column of a [`Frame`].
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Column {
    /// Its header.
    pub name: String,
    /// One for each row.
    #[serde(flatten)]
    pub cells: Cells,
}

/// The cells of a [`Column`].
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Cells {
    /// Text, verbatim.
    Text(Vec<String>),
    /// Numbers; NaN is missing.
    Numbers(Vec<f64>),
}

impl Frame {
    /// Reads a TSV file that cotempo wrote.
    ///
    /// # Errors
    /// If the file cannot be read.
    pub fn read(path: &Path) -> Result<Self> {
        let text = fs::read_to_string(path).map_err(Error::io(path))?;
        let (mut records, mut header, mut cells) = (Records::new(&text, 1, b'\t'), vec![], vec![]);
        records.read(&mut header);
        let mut columns = vec![Vec::new(); header.len()];
        while records.read(&mut cells).is_some() {
            cells.resize(header.len(), Cow::default());
            columns.iter_mut().zip(cells.drain(..)).for_each(|(column, cell)| column.push(cell));
        }
        let typed = |(name, cells): (Cow<str>, Vec<Cow<str>>)| {
            let numbers = || cells.iter().map(|cell| number(cell)).collect::<Option<_>>();
            match (!among(&name, NAMES)).then(numbers).flatten() {
                Some(numbers) => Column::numbers(&name, numbers),
                None => Column::text(&name, cells.into_iter().map(Cow::into_owned).collect()),
            }
        };
        let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
        Ok(Self { name, columns: header.into_par_iter().zip(columns).map(typed).collect() })
    }

    /// The number of rows.
    pub fn rows(&self) -> usize {
        self.columns.first().map_or(0, |column| match &column.cells {
            Cells::Text(cells) => cells.len(),
            Cells::Numbers(cells) => cells.len(),
        })
    }

    /// The frame of just these rows.
    pub fn select(&self, rows: &[usize]) -> Self {
        let select = |Column { name, cells }: &Column| match cells {
            Cells::Text(all) => Column::text(name, rows.iter().map(|&r| all[r].clone()).collect()),
            Cells::Numbers(all) => Column::numbers(name, rows.iter().map(|&r| all[r]).collect()),
        };
        Self { name: self.name.clone(), columns: self.columns.iter().map(select).collect() }
    }
}

impl Column {
    /// A column of text.
    pub fn text(name: &str, cells: Vec<String>) -> Self {
        Self { name: name.to_owned(), cells: Cells::Text(cells) }
    }

    /// A column of numbers.
    pub fn numbers(name: &str, cells: Vec<f64>) -> Self {
        Self { name: name.to_owned(), cells: Cells::Numbers(cells) }
    }

    /// A cell as text; a missing number is empty.
    pub fn cell(&self, row: usize) -> Cow<'_, str> {
        match &self.cells {
            Cells::Text(cells) => cells[row].as_str().into(),
            Cells::Numbers(cells) if cells[row].is_nan() => "".into(),
            Cells::Numbers(cells) => cells[row].to_string().into(),
        }
    }
}

impl From<Annotation> for Column {
    fn from(Annotation { name, cells }: Annotation) -> Self {
        Self { name, cells: Cells::Text(cells) }
    }
}

/// Only what we would write for a number is one, so that an annotation like `007`, `1E5` or a long
/// barcode stays text.
fn number(cell: &str) -> Option<f64> {
    let digits = cell.strip_prefix('-').unwrap_or(cell);
    match digits.as_bytes() {
        b"NA" => Some(f64::NAN),
        b"inf" => cell.parse().ok(),
        [b'0', b'0'..=b'9', ..] => None,
        [b'0'..=b'9', ..] => {
            let is_ours = match digits.split_once(['e', 'E']) {
                Some((_, exponent)) => exponent.starts_with(['-', '+']) && !digits.contains('E'),
                None if digits.contains('.') => !digits.ends_with(['0', '.']),
                None => digits.len() <= 15,
            };
            fast_float2::parse(cell).ok().filter(|_| is_ours)
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::number;

    #[test]
    fn our_numbers_read_back_and_lookalikes_stay_text() {
        for value in [0.0, -3.0, 120.0, 0.05, 1.5e-300, 2e21, f64::INFINITY] {
            let mut buffer = zmij::Buffer::new();
            assert_eq!(number(buffer.format(value).trim_end_matches(".0")), Some(value));
        }
        for text in ["007", "2310009E13", "1e5", "1.10", "+1", "12345678901234567890", "nan", ""] {
            assert_eq!(number(text), None, "{text}");
        }
    }
}
