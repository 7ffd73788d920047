//! Reading tables and writing results, one format a file.

mod assemble;
pub(crate) mod atomic;
#[doc(hidden)]
pub mod checkpoint;
pub(crate) mod clusters;
mod delimited;
pub(crate) mod disk;
mod echo;
pub(crate) mod edges;
pub(crate) mod enrichment;
mod facts;
mod filter;
pub(crate) mod frame;
mod gct;
mod geo;
mod gmt;
pub(crate) mod graphml;
mod h5ad;
mod ids;
mod layout;
mod long;
pub(crate) mod matrix;
mod maxquant;
pub(crate) mod network;
mod npy;
mod number;
mod options;
pub(crate) mod rhythms;
mod sheet;
mod source;
mod string;
mod technical;
#[cfg(test)]
mod tests;
mod text;
pub(crate) mod traits;
pub(crate) mod tsv;
mod values;
mod workbook;
mod xlsx;

use std::path::Path;

use self::assemble::Matrix;
pub(crate) use self::echo::{has_echo_fits, take_echo_fits};
pub use self::edges::{EdgeList, read_edges};
use self::filter::UnknownLevel;
pub(crate) use self::filter::reject_unknown_levels;
pub use self::gmt::read_gene_sets;
pub use self::ids::Duplicates;
pub use self::number::Decimal;
pub use self::options::{ReadOptions, SamplesIn};
use self::sheet::Sheet;
pub(crate) use self::sheet::{read_columns, write_sheet};
use self::source::{Format, Source};
pub use self::string::{StringFiles, read_string};
pub use self::technical::Technical;
use self::text::{Head, Text};
pub(crate) use self::values::write_rows;
pub use self::values::{ValueFormat, ValueStyle, write_values};
pub(crate) use self::workbook::write_workbook;
use crate::Result;
use crate::error::invalid;
use crate::table::Table;

/// The most columns that a file may have.
const MAX_COLUMNS: usize = 2_000_000;

/// Reads a table of features by samples, in any format. The path `-` is standard input.
///
/// # Errors
/// If the file cannot be read or understood. The message names the file.
pub fn read_table(path: &Path, options: &ReadOptions) -> Result<Table> {
    let (table, unknown_levels) = read_layer(path, options)?;
    reject_unknown_levels(&[unknown_levels]).map_err(|error| error.in_file(path))?;
    Ok(table)
}

/// Reads one of several tables. Also returns the `--where` levels that another table must have.
pub(crate) fn read_layer(path: &Path, options: &ReadOptions) -> Result<(Table, Vec<UnknownLevel>)> {
    let sheet = options.samples.as_deref().map(|path| Sheet::read(path, options)).transpose()?;
    read_matrix(path, sheet.as_ref(), options)
        .and_then(|matrix| matrix.into_table(path, sheet.as_ref(), options))
        .map_err(|error| error.in_file(path))
}

fn read_matrix(path: &Path, sheet: Option<&Sheet>, options: &ReadOptions) -> Result<Matrix> {
    let (memory, wanted) = (options.memory(), options.matrix.as_deref());
    let source = Source::open(path, memory)?;
    let mut text = match source.format {
        Format::Npy => return npy::read(source.stream, memory),
        Format::Hdf5 => return h5ad::read(source, wanted, memory),
        Format::Text | Format::Workbook => as_text(source, wanted, options)?,
    };
    match text.peek(1)? {
        start if gct::starts(start) => return gct::read(&mut text, options),
        start if geo::starts(start) => return geo::read(&mut text, options),
        _ => {}
    }
    let head = Head::find(&mut text)?;
    text.skip_through(&head.header);
    if let Some(id) = echo::id_column(&head) {
        return echo::read(&mut text, &head, id, options);
    }
    match maxquant::id_column(&head) {
        _ if !options.long.is_empty() => long::read(&mut text, &head, options),
        Some(id) => maxquant::read(&mut text, &head, id, options),
        None => layout::read(&mut text, &head, sheet, options),
    }
}

/// Opens a file other than the table: text, or a workbook of one worksheet.
fn open_text(path: &Path, options: &ReadOptions) -> Result<Text> {
    as_text(Source::open(path, options.memory())?, None, options)
}

fn as_text(source: Source, worksheet: Option<&str>, options: &ReadOptions) -> Result<Text> {
    match source.format {
        Format::Text => Text::new(source.stream, options.encoding.as_deref(), options.memory()),
        Format::Workbook => {
            let text = xlsx::to_text(source, worksheet, options.memory())?;
            Text::new(Box::new(std::io::Cursor::new(text)), None, options.memory())
        }
        Format::Npy | Format::Hdf5 => Err(invalid!("this must be delimited text or a workbook")),
    }
}
