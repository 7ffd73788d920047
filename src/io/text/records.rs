//! Splitting text into records and cells.
//!
//! A quote is special only if it opens a cell and its partner closes one, so `5" end` is plain
//! text. Spaces around a cell are not part of it. With a space as delimiter, a run counts as one.

use std::borrow::Cow;

use memchr::{memchr, memchr2, memrchr2};

use crate::io::{Decimal, MAX_COLUMNS};

/// A quote with no partner this near is plain text.
const MAX_QUOTED: usize = 1 << 20;

/// A cursor over whole records.
#[derive(Clone)]
pub(in crate::io) struct Records<'a> {
    text: &'a str,
    position: usize,
    delimiter: u8,
    line: usize,
    in_record: bool,
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, line: usize, delimiter: u8) -> Self {
        Self { text, position: 0, delimiter, line, in_record: false }
    }

    /// How much of the text has been consumed.
    pub fn position(&self) -> usize {
        self.position
    }

    /// Starts on the next record, and returns its line number.
    #[inline]
    pub fn start(&mut self) -> Option<usize> {
        while self.in_record {
            self.wrapped_cell();
        }
        self.in_record = self.position < self.text.len();
        self.in_record.then_some(self.line)
    }

    /// Whether only empty cells are left of the current record.
    #[inline]
    pub fn rest_is_empty(&mut self) -> bool {
        while self.in_record {
            if !self.wrapped_cell().is_empty() {
                return false;
            }
        }
        true
    }

    /// The rest of the current record.
    pub fn cells(&mut self) -> Vec<Cow<'a, str>> {
        std::iter::from_fn(|| self.cell()).take(MAX_COLUMNS + 1).collect()
    }

    /// Reads the next record that is not empty, and returns its line number.
    pub fn read(&mut self, cells: &mut Vec<Cow<'a, str>>) -> Option<usize> {
        loop {
            let line = self.start()?;
            cells.clear();
            // One cell more than any table may have is enough to refuse it.
            cells.extend(std::iter::from_fn(|| self.cell()).take(MAX_COLUMNS + 1));
            if cells.iter().any(|cell| !cell.is_empty()) {
                return Some(line);
            }
        }
    }

    /// The next cell of the current record.
    #[inline]
    pub fn cell(&mut self) -> Option<Cow<'a, str>> {
        self.bare_cell().map(Cow::Borrowed).or_else(|| self.in_record.then(|| self.wrapped_cell()))
    }

    /// The next cell, if it is not empty and has no quotes or spaces around it.
    #[inline(always)]
    pub fn bare_cell(&mut self) -> Option<&'a str> {
        let (bytes, start) = (self.text.as_bytes(), self.position);
        let end = cell_end(bytes, start, self.delimiter);
        let is_bare = |byte: &u8| (b'#'..=b'~').contains(byte);
        let cell = &bytes[start..end];
        if !(self.in_record && is_bare(cell.first()?) && is_bare(cell.last()?)) {
            return None;
        }
        self.finish_cell(end);
        Some(&self.text[start..end])
    }

    /// The next cell, if it is a number and nothing else. Its mark must not be the delimiter.
    #[inline(always)]
    pub fn plain_number(&mut self, decimal: Decimal) -> Option<f64> {
        let rest = &self.text.as_bytes()[self.position..];
        let (value, length) = decimal.leading_number(rest).filter(|_| self.in_record)?;
        rest.get(length).is_none_or(|&byte| ends_cell(byte, self.delimiter)).then(|| {
            self.finish_cell(self.position + length);
            value
        })
    }

    /// A cell that may have spaces or quotes around it.
    fn wrapped_cell(&mut self) -> Cow<'a, str> {
        let bytes = self.text.as_bytes();
        let open = after_spaces(bytes, self.position);
        let is_quote = bytes.get(open) == Some(&b'"');
        let quote = is_quote.then(|| closing_quote(bytes, open, self.delimiter));
        let Some(Quote::Closed(close)) = quote else {
            let end = cell_end(bytes, open, self.delimiter);
            self.finish_cell(end);
            return trim(&self.text[open..end]).into();
        };
        let inner = &self.text[open + 1..close];
        self.line += super::count_lines(inner);
        self.finish_cell(after_padding(bytes, close + 1, self.delimiter));
        let inner = trim(inner);
        if inner.contains('"') { inner.replace("\"\"", "\"").into() } else { inner.into() }
    }

    /// Steps over the delimiter or line break at `end`.
    #[inline(always)]
    fn finish_cell(&mut self, mut end: usize) {
        let bytes = self.text.as_bytes();
        if bytes.get(end) == Some(&self.delimiter) {
            self.position = end + 1;
            if self.delimiter != b' ' {
                return;
            }
            end = after_spaces(bytes, end);
            if bytes.get(end).is_some_and(|&byte| !ends_cell(byte, b' ')) {
                self.position = end;
                return;
            }
        }
        self.position = match bytes[end..] {
            [] => end,
            [b'\r', b'\n', ..] => end + 2,
            _ => end + 1,
        };
        self.line += 1;
        self.in_record = false;
    }
}

/// The length of the whole records at the start of `text`, which more text follows.
pub(super) fn whole(text: &str, delimiter: u8) -> usize {
    // A final carriage return may be half of a line break.
    let bytes = text.strip_suffix('\r').unwrap_or(text).as_bytes();
    let (mut length, mut from) = (0, 0);
    loop {
        let quote = memchr(b'"', &bytes[from..]).map(|offset| from + offset);
        if let Some(offset) = memrchr2(b'\n', b'\r', &bytes[from..quote.unwrap_or(bytes.len())]) {
            length = from + offset + 1;
        }
        let Some(quote) = quote else { return length };
        from = match classify_quote(bytes, quote, delimiter) {
            Quote::Closed(close) => close + 1,
            Quote::Open => return length,
            Quote::Plain => quote + 1,
        };
    }
}

/// The offsets of the first two quotes that would merge complete rows into one record.
///
/// Stray quotes in one column of two rows enclose the end of the first row and the start of the
/// second. The merged record has the right number of cells, so no later check rejects it.
pub(super) fn find_stray_quotes(text: &str, delimiter: u8) -> Option<[usize; 2]> {
    let bytes = text.as_bytes();
    // The cells of the line that contains `offset`, if quotes were plain text.
    let count_line_cells = |offset: usize| {
        let start = memrchr2(b'\n', b'\r', &bytes[..offset]).map_or(0, |index| index + 1);
        let length = memchr2(b'\n', b'\r', &bytes[start..]).unwrap_or(bytes.len() - start);
        let cells = bytes[start..start + length].split(|&byte| byte == delimiter);
        cells.filter(|cell| delimiter != b' ' || !cell.is_empty()).count()
    };
    let count_record_cells = |start: usize| {
        let mut records = Records::new(&text[start..], 0, delimiter);
        records.start();
        records.cells().len()
    };
    let (mut from, mut record_start, mut record_width) = (0, 0, None);
    while let Some(open) = memchr(b'"', &bytes[from..]).map(|offset| from + offset) {
        if let Some(offset) = memrchr2(b'\n', b'\r', &bytes[from..open]) {
            (record_start, record_width) = (from + offset + 1, None);
        }
        from = open + 1;
        let Quote::Closed(close) = classify_quote(bytes, open, delimiter) else { continue };
        from = close + 1;
        if memchr2(b'\n', b'\r', &bytes[open..close]).is_some() {
            let width = *record_width.get_or_insert_with(|| count_record_cells(record_start));
            if width > 1 && [open, close].map(count_line_cells) == [width; 2] {
                return Some([open, close]);
            }
        }
    }
    None
}

/// The role of the quote at `offset`, which is not inside a quoted cell.
fn classify_quote(bytes: &[u8], offset: usize, delimiter: u8) -> Quote {
    let previous = bytes[..offset].iter().rfind(|&&byte| byte != b' ' || delimiter == b' ');
    match previous.is_none_or(|&byte| ends_cell(byte, delimiter)) {
        true => closing_quote(bytes, offset, delimiter),
        false => Quote::Plain,
    }
}

enum Quote {
    Closed(usize),
    Plain,
    /// The text ends before it can be told.
    Open,
}

fn closing_quote(bytes: &[u8], open: usize, delimiter: u8) -> Quote {
    let limit = bytes.len().min(open + MAX_QUOTED);
    let mut from = open + 1;
    while let Some(offset) = memchr(b'"', &bytes[from.min(limit)..limit]) {
        let quote = from + offset;
        if bytes.get(quote + 1) == Some(&b'"') {
            from = quote + 2;
            continue;
        }
        let next = bytes.get(after_padding(bytes, quote + 1, delimiter));
        let closes = next.is_none_or(|&byte| ends_cell(byte, delimiter));
        return if closes { Quote::Closed(quote) } else { Quote::Plain };
    }
    if limit == bytes.len() { Quote::Open } else { Quote::Plain }
}

/// The first delimiter or line break from `start`, sought eight bytes at a time.
#[inline(always)]
fn cell_end(bytes: &[u8], mut start: usize, delimiter: u8) -> usize {
    const ONES: u64 = u64::from_le_bytes([1; 8]);
    while let Some(&chunk) = bytes[start..].first_chunk() {
        // The lowest bit that is set lies in the first byte that equals `byte`.
        let equal = |byte: u8| {
            let difference = u64::from_le_bytes(chunk) ^ (ONES * u64::from(byte));
            difference.wrapping_sub(ONES) & !difference & (ONES << 7)
        };
        match equal(delimiter) | equal(b'\n') | equal(b'\r') {
            0 => start += 8,
            found => return start + found.trailing_zeros() as usize / 8,
        }
    }
    start + bytes[start..].iter().take_while(|&&byte| !ends_cell(byte, delimiter)).count()
}

#[inline]
fn ends_cell(byte: u8, delimiter: u8) -> bool {
    byte == delimiter || byte == b'\n' || byte == b'\r'
}

#[inline]
fn after_spaces(bytes: &[u8], from: usize) -> usize {
    from + bytes[from..].iter().take_while(|&&byte| byte == b' ').count()
}

fn after_padding(bytes: &[u8], from: usize, delimiter: u8) -> usize {
    if delimiter == b' ' { from } else { after_spaces(bytes, from) }
}

/// Without the spaces around it, visible or not.
fn trim(cell: &str) -> &str {
    cell.trim_matches(|c: char| c.is_whitespace() || matches!(c, '\u{200b}' | '\u{feff}' | '\x1a'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(text: &str, delimiter: u8) -> Vec<(usize, String)> {
        let (mut records, mut cells) = (Records::new(text, 1, delimiter), Vec::new());
        std::iter::from_fn(|| records.read(&mut cells).map(|line| (line, cells.join("|"))))
            .collect()
    }

    #[test]
    fn quotes_and_line_breaks_are_read_as_spreadsheets_write_them() {
        let text = "a, \"b,\"\"c\"\"\" ,5\" end\r\n,,\n\"two\nlines\",\"x\" y\rlast,";
        let expected = [(1, "a|b,\"c\"|5\" end"), (3, "two\nlines|\"x\" y"), (5, "last|")];
        assert_eq!(split(text, b','), expected.map(|(line, cells)| (line, cells.to_owned())));
        assert_eq!(split("  \"a b\"   1  2 \n", b' '), [(1, "a b|1|2".to_owned())]);
    }

    #[test]
    fn a_block_never_ends_inside_a_record() {
        let text = "a,\"b\nc\"\r\nd\",e\n\"f\"\"\n\",g\r\nh";
        for cut in 0..text.len() {
            let (first, second) = text.split_at(whole(&text[..cut], b','));
            let parts = split(first, b',').into_iter().chain(split(second, b','));
            let cells = |(_, cells): (usize, String)| cells;
            assert!(parts.map(cells).eq(split(text, b',').into_iter().map(cells)), "{cut}");
        }
    }
}
