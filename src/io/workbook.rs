//! Results as an Excel workbook. Text goes into text cells, so `SEPT2` and `=1+1` survive.

use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;
use rust_xlsxwriter::{DocProperties, ExcelDateTime, Format, Workbook, Worksheet, XlsxError};

use super::atomic;
use super::frame::{Cells, Frame};
use crate::Result;

/// Excel's limits: rows, columns, and characters in a cell.
const MAX_ROWS: usize = 1_048_576;
const MAX_COLUMNS: usize = 16_384;
const MAX_CHARACTERS: usize = 32_767;

/// Writes a worksheet for each frame, with as much of it as Excel can hold.
///
/// # Errors
/// If the file cannot be written.
pub fn write_workbook(path: &Path, frames: &[&Frame]) -> Result<()> {
    for frame in frames {
        let [row_count, column_count] = fit_shape(frame);
        if row_count < frame.rows() || column_count < frame.columns.len() {
            log::warn!(
                "{} holds only the first {row_count} rows and {column_count} columns of {}.tsv",
                path.display(),
                frame.name
            );
        }
    }
    atomic::write(path, |file| file.write_all(&workbook(frames).map_err(io::Error::other)?))
}

fn workbook(frames: &[&Frame]) -> Result<Vec<u8>, XlsxError> {
    let mut workbook = Workbook::new();
    // With today's date, equal results would make different files.
    let date = ExcelDateTime::from_ymd(2000, 1, 1)?;
    workbook.set_properties(&DocProperties::new().set_creation_datetime(&date));
    let sheets: Result<Vec<_>, _> = frames.par_iter().map(|frame| worksheet(frame)).collect();
    sheets?.into_iter().for_each(|sheet| workbook.push_worksheet(sheet));
    workbook.save_to_buffer()
}

/// Whether the frame is too wide for a worksheet, but fits with its rows as columns.
fn is_transposed(frame: &Frame) -> bool {
    frame.columns.len() > MAX_COLUMNS && frame.rows() < MAX_COLUMNS
}

/// How many of the frame's rows and columns its worksheet holds, beside the header.
fn fit_shape(frame: &Frame) -> [usize; 2] {
    match is_transposed(frame) {
        true => [frame.rows(), frame.columns.len().min(MAX_ROWS)],
        false => [frame.rows().min(MAX_ROWS - 1), frame.columns.len().min(MAX_COLUMNS)],
    }
}

fn worksheet(frame: &Frame) -> Result<Worksheet, XlsxError> {
    let (mut sheet, bold) = (Worksheet::new(), Format::new().set_bold());
    // The format "text" keeps Excel from converting a cell that is later edited.
    let as_text = Format::new().set_num_format("@");
    let ([row_count, column_count], transposed) = (fit_shape(frame), is_transposed(frame));
    let columns = &frame.columns[..column_count];
    let get_position = |row: usize, column: usize| match transposed {
        true => (column as u32, row as u16),
        false => (row as u32, column as u16),
    };
    for (index, column) in columns.iter().enumerate() {
        let (y, x) = get_position(0, index);
        if !transposed {
            let mut width = column.name.len() + 3;
            if let Cells::Text(cells) = &column.cells {
                width = cells.iter().map(String::len).fold(width, usize::max);
                sheet.set_column_format(x, &as_text)?;
            }
            sheet.set_column_width(x, width.clamp(10, 50) as f64 + 1.0)?;
        }
        sheet.write_string_with_format(y, x, fitted(&column.name), &bold)?;
    }
    for row in 0..row_count {
        for (index, column) in columns.iter().enumerate() {
            let (y, x) = get_position(row + 1, index);
            match &column.cells {
                Cells::Text(cells) => sheet.write_string(y, x, fitted(&cells[row]))?,
                Cells::Numbers(cells) if cells[row].is_nan() => continue,
                Cells::Numbers(cells) => sheet.write_number(y, x, cells[row])?,
            };
        }
    }
    sheet.set_name(&frame.name)?.set_freeze_panes(1, 1)?;
    let (last_y, last_x) = get_position(row_count, column_count - 1);
    sheet.autofilter(0, 0, last_y, last_x)?;
    Ok(sheet)
}

fn fitted(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_CHARACTERS)]
}

#[cfg(test)]
mod tests {
    use calamine::{Data, Reader, Xlsx};

    use super::*;
    use crate::io::frame::Column;

    #[test]
    fn a_frame_beyond_the_column_limit_is_transposed() {
        let create_column =
            |index: u32| Column::numbers(&format!("s{index}"), vec![0.0, index.into()]);
        let frame =
            Frame { name: "wide".into(), columns: (0..70_000).map(create_column).collect() };
        let mut actual = Xlsx::new(io::Cursor::new(workbook(&[&frame]).unwrap())).unwrap();
        let range = actual.worksheet_range("wide").unwrap();
        let expected = [Data::String("s69999".into()), Data::Float(0.0), Data::Float(69_999.0)];
        assert_eq!((range.height(), range.rows().next_back().unwrap()), (70_000, &expected[..]));
    }
}
