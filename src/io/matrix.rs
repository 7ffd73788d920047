//! Writing a matrix that may not fit in memory, a band of rows at a time.

use std::io::{self, Write};
use std::path::Path;

use ndarray::ArrayView2;
use ndarray_npy::WritableElement;
use ndarray_npy::npy::header::{Header, Layout};

use super::atomic::PendingFile;
use super::{ValueFormat, disk, tsv};
use crate::{Error, Result};

/// One side of a matrix: all its ids, and the ascending indices of those that have scores.
#[derive(Clone, Copy)]
pub struct Side<'a> {
    /// All ids.
    pub ids: &'a [String],
    /// The rest get missing values.
    pub scored: &'a [usize],
}

/// A file that has a row and a column for every id.
pub struct MatrixWriter<'a> {
    path: &'a Path,
    format: ValueFormat,
    file: PendingFile<'a>,
    rows: Side<'a>,
    columns: Side<'a>,
    rows_written: usize,
}

impl<'a> MatrixWriter<'a> {
    /// Starts a file in the format of the extension of `path`. A `.npy` holds f32.
    ///
    /// # Errors
    /// If the disk has no room for it, or it cannot be written.
    pub fn create(path: &'a Path, rows: Side<'a>, columns: Side<'a>) -> Result<Self> {
        let format = ValueFormat::of(path)?;
        let cell = if format == ValueFormat::Npy { 4.0 } else { disk::BYTES_PER_NUMBER };
        let bytes = cell * rows.ids.len() as f64 * columns.ids.len() as f64;
        disk::check_room(path, bytes, "keep only the best pairs with `cotempo neighbors`")?;
        let mut file = PendingFile::create(path)?;
        let header = |_, line: &mut tsv::Lines| {
            line.use_commas(format == ValueFormat::Csv);
            columns.ids.iter().fold(line.text("id"), |line, id| line.text(id)).end();
        };
        match format {
            ValueFormat::Npy => write_npy_header(&mut file, rows.ids.len(), columns.ids.len()),
            _ => tsv::write_items(&mut file, 1, &header),
        }
        .map_err(Error::io(path))?;
        Ok(Self { path, format, file, rows, columns, rows_written: 0 })
    }

    /// Writes the scores of the next scored rows, of which `first` came before, and any rows
    /// without scores up to the next band.
    pub fn write(&mut self, first: usize, band: ArrayView2<f32>) -> Result<()> {
        let (rows, columns) = (self.rows, self.columns);
        let end = rows.scored.get(first + band.nrows()).copied().unwrap_or(rows.ids.len());
        let start = std::mem::replace(&mut self.rows_written, end);
        let cells = |row: usize| {
            let mut cells = vec![f32::NAN; columns.ids.len()];
            if let Ok(index) = rows.scored.binary_search(&row) {
                let scores = band.row(index - first);
                columns
                    .scored
                    .iter()
                    .zip(scores)
                    .for_each(|(&column, &score)| cells[column] = score);
            }
            cells
        };
        let format = self.format;
        let line = |index: usize, line: &mut tsv::Lines| {
            line.use_commas(format == ValueFormat::Csv);
            let line = line.text(&rows.ids[start + index]);
            cells(start + index)
                .into_iter()
                .fold(line, |line, cell| line.number(cell.into()))
                .end();
        };
        match format {
            ValueFormat::Npy => (start..end)
                .try_for_each(|row| self.file.write_all(bytemuck::cast_slice(&cells(row)))),
            _ => tsv::write_items(&mut self.file, end - start, &line),
        }
        .map_err(Error::io(self.path))
    }

    /// Gives the file its name, after the last band.
    pub fn finish(self) -> Result<()> {
        self.file.replace()
    }
}

fn write_npy_header(file: &mut impl Write, rows: usize, columns: usize) -> io::Result<()> {
    let (type_descriptor, shape) = (f32::type_descriptor(), vec![rows, columns]);
    let header = Header { type_descriptor, layout: Layout::Standard, shape };
    header.write(file).map_err(io::Error::other)
}
