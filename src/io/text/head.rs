//! The first rows of a text: its delimiter, and which row is the header.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};

use super::{Records, Text};
use crate::error::{ensure, invalid};
use crate::io::{MAX_COLUMNS, number, source};
use crate::table::vocabulary;
use crate::{Error, Result};

/// How much of a text its layout is judged from. Wide tables give at least `MIN_ROWS`.
const MAX_ROWS: usize = 1000;
const MAX_CELLS: usize = 50_000;
const MIN_ROWS: usize = 20;
/// A cell as a `String`, with its smallest allocation.
const BYTES_PER_CELL: usize = 56;
/// A column's classification, and the copies of its name.
const BYTES_PER_COLUMN: usize = 200;

/// Whether so many rows, with so many cells in all, are enough to judge from.
fn are_enough(rows: usize, cells: usize) -> bool {
    (rows >= MIN_ROWS && cells >= MAX_CELLS) || cells > 4 * MAX_COLUMNS
}

/// A record that is not empty.
#[derive(Clone, Debug)]
pub(in crate::io) struct Row {
    pub cells: Vec<String>,
    pub line: usize,
    pub(super) end: usize,
}

impl Row {
    pub(super) fn read(records: &mut Records) -> Option<Self> {
        let mut cells = Vec::new();
        let line = records.read(&mut cells)?;
        let cells = cells.into_iter().map(Cow::into_owned).collect();
        Some(Self { cells, line, end: records.position() })
    }

    fn is_comment(&self) -> bool {
        self.cells[0].starts_with('#')
    }

    fn filled_after_first(&self) -> usize {
        self.cells[1..].iter().filter(|cell| !cell.is_empty()).count()
    }

    fn has_numbers(&self) -> bool {
        self.cells[1..].iter().any(|cell| number::looks_numeric(cell))
    }
}

/// A header and the rows that follow it.
pub(in crate::io) struct Head {
    pub delimiter: u8,
    /// A name for each column. The first is empty where the file has none.
    pub header: Row,
    /// Whether the header starts with `#`.
    pub commented: bool,
    pub rows: Vec<Row>,
}

impl Head {
    /// Looks past comments and titles for the header. Consumes nothing.
    pub fn find(text: &mut Text) -> Result<Self> {
        let line = text.line;
        let mut lines = MIN_ROWS;
        // Comments can fill any number of lines.
        while lines < 1 << 20
            && first_rows(peek_first_rows(text, lines)?, line, b'\t', 1).is_empty()
        {
            lines *= 16;
        }
        let start = peek_first_rows(text, lines)?;
        let delimiter = delimiter(start);
        super::reject_stray_quotes(start, line, delimiter)?;
        let mut rows = first_rows(start, line, delimiter, MAX_ROWS);
        ensure!(!rows.is_empty(), "the file is empty, or holds only comments");
        ensure!(
            rows.iter().all(|row| row.cells.len() <= MAX_COLUMNS),
            "it has more than the limit of {MAX_COLUMNS} columns"
        );
        let plain = rows.iter().filter(|row| !row.is_comment());
        let (width, _) = usual_width(plain.map(|row| row.cells.len()));
        let first = first_full_row(&rows, width);
        let comments = rows[..first].iter().rev().take_while(|row| row.is_comment());
        let commented = comments.take(MIN_ROWS).find_map(|row| uncommented(row, width));
        let commented = commented.filter(|_| !looks_like_header(&rows, first));
        let is_commented = commented.is_some();
        let mut header = commented.unwrap_or_else(|| rows[first].clone());
        // Merged cells above repeated names are what tells those columns apart.
        if let Some(above) = rows[..first].last().filter(|row| !row.is_comment()) {
            let names: HashSet<_> =
                header.cells[1..].iter().filter(|name| !name.is_empty()).collect();
            ensure!(
                above.filled_after_first() < 2 || names.len() >= header.filled_after_first(),
                "line {} and line {} both label the columns; give the table one header line, with \
                 names such as WT_ZT0",
                above.line,
                header.line
            );
        }
        rows.drain(..first + usize::from(!is_commented));
        rows.retain(|row| !is_comment(&row.cells, width));

        // R leaves out the name of the first column; others end each row with a delimiter.
        let last_is_used = |row: &Row| row.cells.get(width - 1).is_some_and(|c| !c.is_empty());
        if header.cells.len() + 1 == width
            && rows.iter().any(last_is_used)
            && !vocabulary::names_features(&header.cells[0])
        {
            header.cells.insert(0, String::new());
        }
        let is_used = |column: usize| {
            let filled = |row: &Row| row.cells.get(column).is_some_and(|cell| !cell.is_empty());
            filled(&header) || rows.iter().any(filled)
        };
        let used = (0..header.cells.len()).rfind(|&column| is_used(column));
        header.cells.truncate(used.map_or(1, |column| column + 1));
        Self { delimiter, header, commented: is_commented, rows }.reserve_memory(text)
    }

    /// The head of a tab-separated table whose header, of `width` names, was just consumed.
    pub fn below(text: &mut Text, mut header: Row, width: usize) -> Result<Self> {
        let line = text.line;
        let mut rows = first_rows(peek_first_rows(text, MIN_ROWS)?, line, b'\t', MAX_ROWS);
        rows.retain(|row| !is_comment(&row.cells, width));
        header.cells.truncate(width);
        Self { delimiter: b'\t', header, commented: false, rows }.reserve_memory(text)
    }

    /// Counts the rows, and what readers keep for each column, against the memory limit.
    fn reserve_memory(self, text: &mut Text) -> Result<Self> {
        let cells = self.rows.iter().chain([&self.header]).flat_map(|row| &row.cells);
        let cell_bytes: usize = cells.map(|cell| source::size_of_text(cell)).sum();
        text.reserve(cell_bytes + BYTES_PER_COLUMN * self.header.cells.len()).map(|()| self)
    }

    /// The column that an option names.
    pub fn position(&self, name: &str, option: &str) -> Result<usize> {
        let names = &self.header.cells;
        let loosely = || names.iter().position(|n| vocabulary::key(n) == vocabulary::key(name));
        names.iter().position(|known| known == name).or_else(loosely).ok_or_else(|| {
            invalid!(
                "{option} names \"{name}\", but the columns are {}",
                crate::text::some_of(names)
            )
        })
    }

    /// Visits the cells and line number of each remaining row, on one thread.
    pub fn each_row(
        &self,
        text: &mut Text,
        mut visit: impl FnMut(&[Cow<str>], usize) -> Result<()>,
    ) -> Result<()> {
        while let Some(block) = text.block(self.delimiter)? {
            let (mut records, mut cells) = (block.records(), Vec::new());
            while let Some(line) = records.read(&mut cells) {
                if self.is_data(&cells, line)? {
                    visit(&cells, line)?;
                }
            }
        }
        Ok(())
    }

    /// The cells of one column that the first rows have.
    pub fn column(&self, column: usize) -> impl Iterator<Item = &str> + Clone {
        self.rows.iter().filter_map(move |row| row.cells.get(column).map(String::as_str))
    }

    /// Whether a record below the header is data. Fails if it is data that does not fit.
    pub fn is_data(&self, cells: &[impl AsRef<str>], line: usize) -> Result<bool> {
        let width = self.header.cells.len();
        if cells.iter().all(|cell| cell.as_ref().is_empty()) || is_comment(cells, width) {
            return Ok(false);
        }
        let fits =
            cells.get(width..).is_some_and(|rest| rest.iter().all(|c| c.as_ref().is_empty()));
        if fits { Ok(true) } else { Err(self.misfit(cells, line)) }
    }

    fn misfit(&self, cells: &[impl AsRef<str>], line: usize) -> Error {
        let width = self.header.cells.len();
        let advice = if cells.iter().any(|cell| cell.as_ref().contains(['\n', '\r'])) {
            "a quote (\") on this line opens a cell that spans lines, so remove it if it is stray"
        } else if cells.len() < width {
            "write NA for a missing value, and start a note with #"
        } else {
            "put quotes around a cell that holds the delimiter"
        };
        invalid!(
            "line {line} ({}) has {}, but the header on line {} has {width}; {advice}",
            number::quoted(cells[0].as_ref()),
            crate::text::count(cells.len(), "cell"),
            self.header.line
        )
    }
}

/// Like [`Text::peek`], but fails if splitting those lines into cells would exceed the memory limit.
fn peek_first_rows(text: &mut Text, line_count: usize) -> Result<&str> {
    let memory = text.memory;
    let start = text.peek(line_count)?;
    let counts = b"\t,; ".map(|delimiter| memchr::memchr_iter(delimiter, start.as_bytes()).count());
    let cell_count = counts.into_iter().fold(0, usize::max);
    let column_count = cell_count / super::count_lines(start).max(1);
    let bytes = 2 * start.len() + BYTES_PER_CELL * cell_count + BYTES_PER_COLUMN * column_count;
    source::ensure_fits(bytes, memory).map(|()| start)
}

/// An id can start with `#` too, as `#N/A` does, but then a whole row follows it.
/// GEO ends its tables with a line that starts with `!`.
fn is_comment(cells: &[impl AsRef<str>], width: usize) -> bool {
    let first = cells[0].as_ref();
    let is_alone = || cells[1..].iter().all(|cell| cell.as_ref().is_empty());
    match first.as_bytes() {
        [b'#'] | [b'#', b' ', ..] => true,
        [b'#', ..] => cells.len() < width || is_alone(),
        [b'!', ..] => is_alone(),
        _ => false,
    }
}

/// Up to `wanted` rows that are not comments, or none at all, and the comments among them that
/// could be a header: each that is longer than the next.
fn first_rows(text: &str, line: usize, delimiter: u8, wanted: usize) -> Vec<Row> {
    let mut records = Records::new(text, line, delimiter);
    let (mut rows, mut found, mut total) = (Vec::<Row>::new(), 0, 0);
    while found < wanted && !are_enough(found, total) {
        let Some(row) = Row::read(&mut records) else { break };
        if row.is_comment() {
            rows.pop_if(|last| last.is_comment() && last.cells.len() <= row.cells.len());
        } else {
            (found, total) = (found + 1, total + row.cells.len());
        }
        rows.push(row);
    }
    if found == 0 { Vec::new() } else { rows }
}

/// The commonest number of cells, the largest among equals, and how many rows have it.
fn usual_width(widths: impl IntoIterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    for width in widths {
        *counts.entry(width).or_insert(0) += 1;
    }
    counts.into_iter().max_by_key(|&(_, count)| count).unwrap_or((1, 0))
}

fn delimiter(text: &str) -> u8 {
    let evidence = |delimiter| {
        let (mut records, mut cells) = (Records::new(text, 1, delimiter), Vec::new());
        let (mut widths, mut numbers) = (Vec::new(), 0);
        while widths.len() < 2 * MIN_ROWS
            && !are_enough(widths.len(), widths.iter().sum())
            && records.read(&mut cells).is_some()
        {
            if !cells[0].starts_with('#') {
                widths.push(cells.len());
                numbers += cells.iter().take(1000).filter(|cell| number::is_number(cell)).count();
            }
        }
        let (width, agreeing) = usual_width(widths);
        (width > 1).then_some((numbers, agreeing))
    };
    // Each of these two can fill the cells of a file that the other delimits, so numbers decide.
    let (comma, semicolon) = (evidence(b','), evidence(b';'));
    let agreeing = |evidence: Option<(usize, usize)>| evidence.map(|(_, agreeing)| agreeing);
    match (evidence(b'\t'), comma.max(semicolon)) {
        (None, None) => evidence(b' ').map_or(b'\t', |_| b' '),
        (tab, other) if agreeing(tab) >= agreeing(other) || tab >= other => b'\t',
        _ if comma > semicolon => b',',
        _ => b';',
    }
}

/// The first row that is neither a comment nor a title.
fn first_full_row(rows: &[Row], width: usize) -> usize {
    let plain = || rows.iter().enumerate().filter(|(_, row)| !row.is_comment());
    let most = plain().map(|(_, row)| row.filled_after_first()).max().unwrap_or(0);
    let is_full = |&(index, row): &(usize, &Row)| {
        let filled = row.filled_after_first();
        let lacks_first_name = row.cells.len() + 1 == width;
        let next_is_header = rows.get(index + 1).is_some_and(|next| {
            next.filled_after_first() > filled && looks_like_header(rows, index + 1)
        });
        let lone_name = filled == 0 && !vocabulary::describes_samples(&row.cells[0]);
        2 * (filled + usize::from(lacks_first_name && !lone_name)) > most && !next_is_header
    };
    plain().find(is_full).or(plain().next()).map_or(0, |(index, _)| index)
}

fn looks_like_header(rows: &[Row], index: usize) -> bool {
    let (row, below) = (&rows[index], rows.get(index + 1));
    let has_words = || row.cells[1..].iter().all(|cell| !number::is_missing(cell));
    vocabulary::names_features(&row.cells[0])
        || (!row.has_numbers() && has_words() && below.is_some_and(Row::has_numbers))
}

/// A comment without its `#`, if it has a name for each column.
fn uncommented(row: &Row, width: usize) -> Option<Row> {
    let mut row = row.clone();
    row.cells[0] = row.cells[0].trim_start_matches(['#', ' ']).to_owned();
    if row.cells.len() == width + 1 && row.cells[0].is_empty() {
        row.cells.remove(0);
    }
    let fits = row.cells.len() == width && 2 * row.filled_after_first() >= width;
    fits.then_some(row)
}
