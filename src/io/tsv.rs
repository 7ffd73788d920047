//! Results as tab-separated text.

use std::io::{self, Write};
use std::path::Path;

use rayon::prelude::*;

use super::atomic;
use crate::Result;

/// Lines of text in the making.
#[derive(Default)]
pub struct Lines {
    bytes: Vec<u8>,
    commas: bool,
}

impl Lines {
    /// Separates the cells that follow with commas instead, for a CSV file.
    pub(super) fn use_commas(&mut self, commas: bool) {
        self.commas = commas;
    }

    /// Adds text as it is, in quotes only if it holds a quote, a delimiter or a control character.
    pub fn text(&mut self, text: &str) -> &mut Self {
        // Without an early exit, this has no branch to mispredict.
        let special = |byte| (byte < b' ') | (byte == b'"') | (self.commas & (byte == b','));
        if text.bytes().fold(false, |found, byte| found | special(byte)) {
            return self.cell(&format!("\"{}\"", text.replace('"', "\"\"")));
        }
        self.cell(text)
    }

    /// Adds a whole number.
    pub fn integer(&mut self, value: impl itoa::Integer) -> &mut Self {
        self.cell(itoa::Buffer::new().format(value))
    }

    /// Adds a result, to about seven significant digits; NaN is `NA`.
    pub fn number(&mut self, value: f64) -> &mut Self {
        let narrow = value as f32;
        if narrow.is_normal() { self.float(narrow) } else { self.exact(value) }
    }

    /// Adds a number so that it reads back unchanged; NaN is `NA`.
    pub fn exact(&mut self, value: f64) -> &mut Self {
        if value.is_nan() { self.cell("NA") } else { self.float(value) }
    }

    /// Ends a line of at least one cell.
    pub fn end(&mut self) {
        self.bytes.pop();
        self.bytes.push(b'\n');
    }

    fn float(&mut self, value: impl zmij::Float) -> &mut Self {
        let mut buffer = zmij::Buffer::new();
        let digits = buffer.format(value);
        self.cell(digits.strip_suffix(".0").unwrap_or(digits))
    }

    fn cell(&mut self, text: &str) -> &mut Self {
        self.bytes.extend_from_slice(text.as_bytes());
        self.bytes.push(if self.commas { b',' } else { b'\t' });
        self
    }
}

/// Writes a file of `header`, then the lines that `item` adds for each index below `items`.
/// A `.csv` gets commas instead of tabs.
pub fn write(
    path: &Path,
    header: &[impl AsRef<str> + Sync],
    items: usize,
    item: impl Fn(usize, &mut Lines) + Sync,
) -> Result<()> {
    let commas = path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("csv"));
    let line = |index: usize, lines: &mut Lines| {
        lines.use_commas(commas);
        match index.checked_sub(1) {
            Some(index) => item(index, lines),
            None => header.iter().fold(lines, |line, name| line.text(name.as_ref())).end(),
        }
    };
    atomic::write(path, |file| write_items(file, 1 + items, &line))
}

/// Adds the name of one of the input's columns to a header, as `input_NAME` if it is taken.
pub fn add_input_column(header: &mut Vec<String>, name: &str) {
    let mut name = name.to_owned();
    while header.contains(&name) {
        name.insert_str(0, "input_");
    }
    header.push(name);
}

/// Formats items on all threads, a bounded batch at a time, while the batch before is written.
pub fn write_items(
    out: &mut (dyn Write + Send),
    items: usize,
    item: &(dyn Fn(usize, &mut Lines) + Sync),
) -> io::Result<()> {
    const MOST_ITEMS: usize = 2048;
    const BATCH_BYTES: usize = 2 << 20;
    let threads = rayon::current_num_threads();
    let mut write = |parts: &[Lines]| parts.iter().try_for_each(|part| out.write_all(&part.bytes));
    let (mut first, mut size, mut parts) = (0, threads, Vec::new());
    while first < items {
        let add = |mut lines, index| {
            item(index, &mut lines);
            lines
        };
        let batch = (first..items.min(first + size)).into_par_iter();
        let written;
        (written, parts) =
            rayon::join(|| write(&parts), || batch.fold(Lines::default, add).collect());
        written?;
        // An item may be one short line or a row of a huge matrix.
        let each = parts.iter().map(|lines| lines.bytes.len()).sum::<usize>() / size;
        first += size;
        size = (BATCH_BYTES / each.max(1)).min(4 * size).min(MOST_ITEMS).max(threads);
    }
    write(&parts)
}

#[cfg(test)]
mod tests {
    use super::Lines;

    #[test]
    fn cells_keep_their_meaning() {
        let mut line = Lines::default();
        line.text("007").text("5\" end").number(0.05).number(3.0).number(0.0);
        line.number(1.5e-300).number(f64::NAN).exact(0.1 + 0.2).end();
        let expected = "007\t\"5\"\" end\"\t0.05\t3\t0\t1.5e-300\tNA\t0.30000000000000004\n";
        assert_eq!(String::from_utf8(line.bytes).unwrap(), expected);
    }
}
