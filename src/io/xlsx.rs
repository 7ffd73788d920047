//! Excel workbooks. A worksheet is turned into tab-separated text, with a line for each row.

use std::fmt::{Display, Write};
use std::io::{BufRead, BufReader, Cursor};

use calamine::{DataRef, DataType, ExcelDateTime, Reader, SheetType, SheetVisible, Xlsx};

use super::source::{Source, ensure_fits};
use crate::error::{ensure, invalid};
use crate::memory::Bytes;
use crate::text::some_of;
use crate::{Error, Result};

/// The limits of a worksheet.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;

type Workbook = Xlsx<Cursor<Vec<u8>>>;

/// The text of the worksheet `wanted`, or of the only one with numbers, or else with any cells.
pub(super) fn to_text(source: Source, wanted: Option<&str>, memory: Bytes) -> Result<String> {
    let bytes = source.into_bytes(memory)?;
    check_unpacked_size(&bytes, memory)?;
    let mut workbook: Workbook = Xlsx::new(Cursor::new(bytes)).map_err(unreadable)?;
    let mut sheets = Vec::new();
    for sheet in workbook.sheets_metadata().to_vec() {
        let is_asked = wanted.is_some_and(|wanted| wanted.eq_ignore_ascii_case(&sheet.name));
        if is_asked {
            return worksheet(&mut workbook, &sheet.name, memory);
        }
        let is_shown = sheet.typ == SheetType::WorkSheet && sheet.visible == SheetVisible::Visible;
        if is_shown {
            sheets.push((content(&mut workbook, &sheet.name)?, sheet.name));
        }
    }
    let best = sheets.iter().map(|(content, _)| *content).fold(Content::Text, Ord::max);
    let names: Vec<_> =
        sheets.iter().filter(|sheet| sheet.0 == best).map(|sheet| &sheet.1).collect();
    ensure!(!names.is_empty(), "the workbook is empty");
    ensure!(
        wanted.is_none() && names.len() == 1,
        "its worksheets are {}; pick that of a table with --matrix, or save one as a file of its own",
        some_of(names.iter().map(|name| format!("\"{name}\"")))
    );
    worksheet(&mut workbook, names[0], memory)
}

/// Fails if the parts of the archive that `calamine` loads whole would exceed `memory`.
fn check_unpacked_size(bytes: &[u8], memory: Bytes) -> Result<()> {
    /// Text is copied from the XML parser's buffer, and again when it is quoted.
    const TEXT_COPIES: usize = 3;
    let to_usize = |size: u128| usize::try_from(size).unwrap_or(usize::MAX);
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes)).map_err(unreadable)?;
    ensure_fits(to_usize(archive.decompressed_size().unwrap_or(0) / 4), memory)?;
    for index in 0..archive.len() {
        let name = archive.name_for_index(index).transpose().map_err(unreadable)?;
        let name = name.unwrap_or_default().to_ascii_lowercase();
        let part = archive.by_index(index).map_err(unreadable)?;
        let size_check =
            ensure_fits(to_usize(part.size().into()).saturating_mul(TEXT_COPIES), memory);
        if name.ends_with("sharedstrings.xml") {
            size_check?;
        } else if size_check.is_err() {
            // Other parts are streamed, so only the text between two tags must fit.
            let mut reader = BufReader::new(part);
            let mut max_length = 0;
            while let length @ 1.. = reader.skip_until(b'<').map_err(unreadable)? {
                max_length = length.max(max_length);
            }
            ensure_fits(max_length.saturating_mul(TEXT_COPIES), memory)?;
        }
    }
    Ok(())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Content {
    Nothing,
    Text,
    Numbers,
}

fn content(workbook: &mut Workbook, name: &str) -> Result<Content> {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    let mut content = Content::Nothing;
    while let Some(cell) = cells.next_cell().map_err(unreadable)? {
        match cell.get_value() {
            DataRef::Empty => {}
            // A number can be stored as text.
            value if value.as_f64().is_some() => return Ok(Content::Numbers),
            _ => content = Content::Text,
        }
    }
    Ok(content)
}

fn worksheet(workbook: &mut Workbook, name: &str, memory: Bytes) -> Result<String> {
    let mut cells = workbook.worksheet_cells_reader(name).map_err(unreadable)?;
    // Each row's text, and the column it has reached.
    let mut rows: Vec<(String, u32)> = Vec::new();
    let (mut first, mut last, mut bytes) = (u32::MAX, 0, 0);
    while let Some(cell) = cells.next_cell().map_err(unreadable)? {
        let (row, column) = cell.get_position();
        if *cell.get_value() == DataRef::Empty {
            continue;
        }
        ensure!(row < MAX_ROWS && column < MAX_COLUMNS, "a cell lies outside the worksheet");
        rows.resize_with(rows.len().max(row as usize + 1), Default::default);
        let (line, reached) = &mut rows[row as usize];
        let before = line.len();
        ensure!(column > *reached || before == 0, "the cells of row {} are out of order", row + 1);
        line.extend((*reached..column).map(|_| '\t'));
        write_cell(line, cell.get_value()).expect("a string takes any text");
        (*reached, first, last) = (column, first.min(column), last.max(column));
        bytes += line.len() - before;
        ensure_fits(2 * (bytes + rows.len() * last as usize), memory)?;
    }
    let mut text = String::new();
    for (line, reached) in rows {
        if !line.is_empty() {
            text += &line[first as usize..];
            text.extend((reached..last).map(|_| '\t'));
        }
        text.push('\n');
    }
    Ok(text)
}

fn write_cell(line: &mut String, value: &DataRef) -> std::fmt::Result {
    let mut quote =
        |text: &str| write!(line, "\"{}\"", text.replace('"', "\"\"").replace('\n', " "));
    match value {
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => {
            quote(text)
        }
        DataRef::SharedString(text) => quote(text),
        DataRef::Float(number) => write!(line, "{number}"),
        DataRef::Int(number) => write!(line, "{number}"),
        DataRef::Bool(truth) => write!(line, "{}", if *truth { "TRUE" } else { "FALSE" }),
        DataRef::DateTime(moment) => write_moment(line, moment),
        DataRef::Error(error) => write!(line, "{error}"),
        DataRef::Empty => Ok(()),
    }
}

/// A time as `HH:MM:SS` and a date as `YYYY-MM-DD`, so that neither passes for a number.
fn write_moment(line: &mut String, moment: &ExcelDateTime) -> std::fmt::Result {
    const LAST_DAY: f64 = 2_958_465.0;
    let days = moment.as_f64();
    if !moment.is_duration() && (2.0..LAST_DAY).contains(&days) {
        let (year, month, day, ..) = moment.to_ymd_hms_milli();
        return write!(line, "{year}-{month:02}-{day:02}");
    }
    let (sign, seconds) =
        (if days < 0.0 { "-" } else { "" }, (days.abs() * 86_400.0).round() as u64);
    write!(line, "{sign}{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60)
}

fn unreadable(error: impl Display) -> Error {
    invalid!("not a workbook that can be read ({error}); save it as .xlsx or CSV, with no password")
}
