//! Opening an input: a file or standard input, plain or gzip, recognised by its first bytes.

use std::fs::File;
use std::io::{self, Cursor, Read};
use std::path::{Path, PathBuf};

use flate2::read::MultiGzDecoder;

use crate::error::{ensure, invalid};
use crate::memory::Bytes;
use crate::{Error, Result};

/// Text takes up to three times the room of the numbers it spells, so more than this never fits.
const UNPACKED_PER_BYTE_OF_MEMORY: u64 = 4;

type Stream = Box<dyn Read + Send>;

/// What a file holds, whatever its name says.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Text,
    Npy,
    Workbook,
    Hdf5,
}

/// An open input, unpacked.
pub(super) struct Source {
    pub format: Format,
    pub stream: Stream,
    /// The path, if it can be opened again and read at any offset.
    pub seekable: Option<PathBuf>,
}

impl Source {
    /// Opens `path`, where `-` is standard input.
    pub fn open(path: &Path, memory: Bytes) -> Result<Self> {
        ensure!(!path.is_dir(), "this is a folder; name a file in it");
        let stream: Stream = match path.to_str() {
            Some("-") => Box::new(io::stdin()),
            _ => Box::new(File::open(path).map_err(unreadable)?),
        };
        let (mut magic, mut stream) = peek(stream)?;
        let is_packed = magic.starts_with(b"\x1f\x8b");
        let seekable = (path.is_file() && !is_packed).then(|| path.to_owned());
        if is_packed {
            let left = memory.0.saturating_mul(UNPACKED_PER_BYTE_OF_MEMORY);
            (magic, stream) = peek(Box::new(Gzip { decoder: MultiGzDecoder::new(stream), left }))?;
        }
        let format = match magic.as_slice() {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Format::Npy,
            [b'P', b'K', 3, 4, ..] | [0xd0, 0xcf, 0x11, 0xe0, ..] => Format::Workbook,
            [0x89, b'H', b'D', b'F', ..] => Format::Hdf5,
            [b'B', b'Z', b'h', _, b'1', b'A', ..]
            | [0xfd, b'7', b'z', b'X', ..]
            | [0x28, 0xb5, 0x2f, 0xfd, ..]
            | [0x1f, 0x8b, ..] => {
                return Err(invalid!("only one layer of gzip can be unpacked; unpack it first"));
            }
            _ => Format::Text,
        };
        Ok(Self { format, stream, seekable })
    }

    pub fn into_bytes(self, memory: Bytes) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.stream.take(memory.0 / 2 + 1).read_to_end(&mut bytes).map_err(unreadable)?;
        ensure_fits(2 * bytes.len(), memory).map(|()| bytes)
    }
}

/// An input that cannot be read is bad input, not a failure of ours.
pub(super) fn unreadable(error: io::Error) -> Error {
    invalid!("{error}")
}

/// Refuses a table of which `bytes` have to be held at once, if they do not fit.
pub(super) fn ensure_fits(bytes: usize, memory: Bytes) -> Result<()> {
    ensure!(
        bytes as u64 <= memory.0,
        "it needs more than the {memory} of memory that is left; raise --memory or keep fewer rows"
    );
    Ok(())
}

/// The memory that checking a row's id takes.
pub(super) const BYTES_PER_ROW: usize = 48;

/// About how much memory a cell takes as a string.
pub(super) fn size_of_text(cell: &str) -> usize {
    cell.len() + 48
}

/// The first bytes of a stream, and the whole stream.
fn peek(mut stream: Stream) -> Result<(Vec<u8>, Stream)> {
    let mut magic = Vec::new();
    stream.by_ref().take(8).read_to_end(&mut magic).map_err(unreadable)?;
    Ok((magic.clone(), Box::new(Cursor::new(magic).chain(stream))))
}

struct Gzip {
    decoder: MultiGzDecoder<Stream>,
    left: u64,
}

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer).map_err(|error| {
            io::Error::other(format!("the gzip data is damaged or cut off ({error})"))
        })?;
        self.left = self.left.checked_sub(length as u64).ok_or_else(|| {
            io::Error::other("it unpacks to far more than the memory available; raise --memory")
        })?;
        Ok(length)
    }
}
