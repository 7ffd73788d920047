//! Writing a value table: `id`, then the samples.

use std::io;
use std::path::Path;

use ndarray_npy::WriteNpyExt;

use super::{atomic, tsv};
use crate::Result;
use crate::error::invalid;
use crate::table::Table;

/// A format that a value table can be written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueFormat {
    /// Tab-separated text.
    Tsv,
    /// Comma-separated text.
    Csv,
    /// A NumPy array of f64, which holds no names.
    Npy,
}

impl ValueFormat {
    /// The format that the extension of `path` asks for.
    ///
    /// # Errors
    /// If it asks for none of them.
    pub fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("tsv" | "txt" | "tab") => Ok(Self::Tsv),
            Some("csv") => Ok(Self::Csv),
            Some("npy") => Ok(Self::Npy),
            _ => Err(invalid!("{}: end the name in .tsv, .csv or .npy", path.display())),
        }
    }
}

/// What a value table in text holds. The default suits results.
#[derive(Clone, Copy, Debug, Default)]
pub struct ValueStyle {
    /// Every digit needed to read a value back unchanged, rather than about seven.
    pub exact: bool,
    /// The annotation columns too, between `id` and the samples.
    pub annotations: bool,
}

/// Writes a table in the format of the extension of `path`.
///
/// # Errors
/// If the extension is unknown, or the file cannot be written.
pub fn write_values(path: &Path, table: &Table, style: ValueStyle) -> Result<()> {
    let format = ValueFormat::of(path)?;
    if format == ValueFormat::Npy {
        return atomic::write(path, |file| table.values.write_npy(file).map_err(io::Error::other));
    }
    write_rows(path, table, style, |_| true)
}

/// Writes the rows of a table that are `wanted`, as text.
///
/// # Errors
/// If the file cannot be written.
pub fn write_rows(
    path: &Path,
    table: &Table,
    style: ValueStyle,
    wanted: impl Fn(usize) -> bool + Sync,
) -> Result<()> {
    let annotations = if style.annotations { table.annotations.as_slice() } else { &[] };
    let names = annotations.iter().map(|column| &column.name);
    let names = names.chain(table.design.samples.iter().map(|sample| &sample.name));
    let header: Vec<&str> = ["id"].into_iter().chain(names.map(String::as_str)).collect();
    tsv::write(path, &header, table.ids.len(), |row, line| {
        if !wanted(row) {
            return;
        }
        annotations.iter().fold(line.text(&table.ids[row]), |line, a| line.text(&a.cells[row]));
        let add = if style.exact { tsv::Lines::exact } else { tsv::Lines::number };
        table.values.row(row).iter().fold(line, |line, &value| add(line, value)).end();
    })
}
