//! Delimited text as a stream of blocks of whole records, which threads can parse side by side.

mod head;
mod records;

use std::borrow::Cow;
use std::io::Read;

use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use rayon::prelude::*;

pub(super) use self::head::{Head, Row};
pub(super) use self::records::Records;
use super::source::{ensure_fits, unreadable};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::memory::Bytes;

/// Small enough to stay in cache between decoding and parsing.
const BLOCK: usize = 1 << 18;
const MAX_LINE: usize = 64 << 20;

fn blocks_at_once() -> usize {
    4 * rayon::current_num_threads().min(16)
}

/// Decoded text that is yet to be parsed.
pub(super) struct Text {
    stream: Box<dyn Read + Send>,
    decoder: Decoder,
    bytes: Vec<u8>,
    pending: String,
    /// The number of the line that `pending` starts with.
    line: usize,
    ended: bool,
    /// The memory limit, less what has been reserved.
    memory: Bytes,
}

/// Whole records.
pub(super) struct Block {
    text: String,
    line: usize,
    delimiter: u8,
}

impl Block {
    pub fn records(&self) -> Records<'_> {
        Records::new(&self.text, self.line, self.delimiter)
    }
}

impl Text {
    pub fn new(
        stream: Box<dyn Read + Send>,
        encoding: Option<&str>,
        memory: Bytes,
    ) -> Result<Self> {
        let encoding = encoding.map_or(Ok(UTF_8), |label| {
            Encoding::for_label(label.as_bytes())
                .ok_or_else(|| invalid!("--encoding {label} is unknown; try windows-1252"))
        })?;
        let (decoder, bytes, pending) = (encoding.new_decoder(), Vec::new(), String::new());
        Ok(Self { stream, decoder, bytes, pending, line: 1, ended: false, memory })
    }

    pub fn get_available_memory(&self) -> Bytes {
        self.memory
    }

    /// Counts `bytes` against the memory limit until the text has been read.
    fn reserve(&mut self, bytes: usize) -> Result<()> {
        ensure_fits(bytes, self.memory).map(|()| self.memory.0 -= bytes as u64)
    }

    /// The next records, or `None` at the end.
    pub fn block(&mut self, delimiter: u8) -> Result<Option<Block>> {
        let block = self.read_unchecked_block(delimiter)?;
        block
            .iter()
            .try_for_each(|block| reject_stray_quotes(&block.text, block.line, delimiter))?;
        Ok(block)
    }

    fn read_unchecked_block(&mut self, delimiter: u8) -> Result<Option<Block>> {
        let mut length = self.whole_records(delimiter);
        while length == 0 && !self.ended {
            self.decode_more()?;
            length = self.whole_records(delimiter);
        }
        let line = self.line;
        Ok((length > 0).then(|| Block { text: self.take(length), line, delimiter }))
    }

    /// Visits the cells and number of each line that is not empty, for formats in which no cell
    /// spans lines, so that a stray quote cannot swallow the next.
    pub fn each_line(
        &mut self,
        delimiter: u8,
        mut visit: impl FnMut(&[Cow<str>], usize) -> Result<()>,
    ) -> Result<()> {
        while let Some(Block { text, line, .. }) = self.read_unchecked_block(delimiter)? {
            let (mut cells, end) = (Vec::new(), if text.contains('\n') { '\n' } else { '\r' });
            for (text, line) in text.split(end).zip(line..) {
                let mut records = Records::new(text, line, delimiter);
                while records.read(&mut cells).is_some() {
                    visit(&cells, line)?;
                }
            }
        }
        Ok(())
    }

    /// Parses the rest on all threads, and hands the parts to `append` in order.
    pub fn parse_blocks<T: Send>(
        &mut self,
        delimiter: u8,
        parse: impl Fn(Records) -> Result<T> + Sync,
        mut append: impl FnMut(T) -> Result<()> + Send,
    ) -> Result<()> {
        let batch = blocks_at_once();
        // Very long lines make blocks larger than `BLOCK`.
        let max_batch_bytes = (self.memory.0 / 64).max((BLOCK * batch) as u64);
        let mut read = || -> Result<Vec<Block>> {
            let (mut blocks, mut bytes) = (Vec::new(), 0);
            while blocks.len() < batch && bytes < max_batch_bytes {
                let Some(block) = self.block(delimiter)? else { break };
                bytes += block.text.len() as u64;
                blocks.push(block);
            }
            Ok(blocks)
        };
        // Reading and appending are serial, so each overlaps with the parsing of another batch.
        let (mut blocks, mut parts) = (read(), Vec::<Result<T>>::new());
        loop {
            let mut append_all = |parts: Vec<_>| parts.into_iter().try_for_each(|p| append(p?));
            let Some(current) = blocks.as_ref().ok().filter(|blocks| !blocks.is_empty()) else {
                return append_all(parts).and(blocks.map(drop));
            };
            let parse_all = || current.par_iter().map(|block| parse(block.records())).collect();
            let (appended, (next, parsed)) =
                rayon::join(|| append_all(parts), || rayon::join(&mut read, parse_all));
            appended?;
            (blocks, parts) = (next, parsed);
        }
    }

    /// The memory that [`Self::parse_blocks`] takes: two batches of text, and two of parts.
    pub fn bytes_in_flight() -> usize {
        7 * BLOCK * blocks_at_once()
    }

    /// At least `lines` whole lines if there are so many, without consuming them.
    pub fn peek(&mut self, lines: usize) -> Result<&str> {
        loop {
            // An unclosed quote hides the lines after it until more text shows that it is plain.
            let length = self.whole_records(b'\n');
            let is_at_limit = length > 0 && self.pending.len() > MAX_LINE / 4;
            if self.ended || is_at_limit || count_lines(&self.pending[..length]) > lines {
                return Ok(&self.pending[..length]);
            }
            self.decode_more()?;
        }
    }

    /// Consumes the next record that is not empty.
    pub fn next_row(&mut self, delimiter: u8) -> Result<Option<Row>> {
        let line = self.line;
        let row = Row::read(&mut Records::new(self.peek(16)?, line, delimiter));
        row.iter().for_each(|row| self.skip_through(row));
        Ok(row)
    }

    /// Consumes the text up to the end of a row of the last [`Self::peek`].
    pub fn skip_through(&mut self, row: &Row) {
        self.take(row.end);
    }

    fn whole_records(&self, delimiter: u8) -> usize {
        if self.ended { self.pending.len() } else { records::whole(&self.pending, delimiter) }
    }

    fn take(&mut self, length: usize) -> String {
        let rest = self.pending.split_off(length);
        self.line += count_lines(&self.pending);
        std::mem::replace(&mut self.pending, rest)
    }

    fn decode_more(&mut self) -> Result<()> {
        ensure!(
            self.pending.len() < MAX_LINE,
            "line {} is longer than the limit of {}; is this a table?",
            self.line,
            Bytes(MAX_LINE as u64)
        );
        // Doubling keeps the search for the end of a very long line linear.
        let requested = BLOCK.max(self.pending.len());
        ensure_fits(self.pending.len() + 2 * requested, self.memory)?;
        self.bytes.resize(requested, 0);
        let mut length = 0;
        while length < requested && !self.ended {
            let more = self.stream.read(&mut self.bytes[length..]).map_err(unreadable)?;
            (length, self.ended) = (length + more, more == 0);
        }
        let mut bytes = &self.bytes[..length];
        let is_valid = loop {
            self.pending.reserve(bytes.len() + 16);
            let (decoder, text) = (&mut self.decoder, &mut self.pending);
            match decoder.decode_to_string_without_replacement(bytes, text, self.ended) {
                (DecoderResult::OutputFull, used) => bytes = &bytes[used..],
                (result, _) => break result == DecoderResult::InputEmpty,
            }
        };
        let line = |position| self.line + count_lines(&self.pending[..position]);
        if let Some(zero) = memchr::memchr(0, self.pending.as_bytes()) {
            return Err(invalid!(
                "line {} holds a zero byte, so this is not a text table; if it is UTF-16, pass \
                 --encoding utf-16le",
                line(zero)
            ));
        }
        ensure!(
            is_valid,
            "line {} is not {} text; if this is a table, save it as UTF-8 or name its encoding, \
             such as --encoding windows-1252",
            line(self.pending.len()),
            self.decoder.encoding().name()
        );
        Ok(())
    }
}

/// Fails if a pair of quotes would merge rows of `text`, which starts on line `first_line`.
fn reject_stray_quotes(text: &str, first_line: usize, delimiter: u8) -> Result<()> {
    let Some(offsets) = records::find_stray_quotes(text, delimiter) else { return Ok(()) };
    let [open_line, close_line] = offsets.map(|offset| first_line + count_lines(&text[..offset]));
    Err(invalid!(
        "the quotes (\") on lines {open_line} and {close_line} would merge complete rows into one \
         cell; remove the quotes if the rows are separate, or else the line breaks between them"
    ))
}

/// How many lines end in `text`, which may be from a classic Mac.
fn count_lines(text: &str) -> usize {
    let count = |end| memchr::memchr_iter(end, text.as_bytes()).count();
    match count(b'\n') {
        0 => count(b'\r'),
        lines => lines,
    }
}
