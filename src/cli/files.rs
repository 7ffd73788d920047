//! The files that a run reads, and those that it will replace. No file may be both.

use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::SystemTime;

use same_file::Handle;
use sha2::{Digest, Sha256};

use crate::Result;
use crate::error::ensure;
use crate::text::hex;

/// A file's inode number and size, and when it was made and last changed.
pub(super) type Stamp = (u64, u64, [Option<SystemTime>; 2]);

#[derive(Default)]
pub(super) struct Files {
    /// The regular files among them that exist.
    outputs: Mutex<Vec<PathBuf>>,
    /// As they were before they were read. Pipes are left out.
    inputs: Mutex<Vec<(PathBuf, Stamp)>>,
}

impl Files {
    /// Notes that the run will replace or remove `path`. Outputs are noted before any input.
    pub fn add_output(&self, path: &Path) {
        lock(&self.outputs).extend(path.is_file().then(|| path.to_owned()));
    }

    /// Notes that `path` is about to be read, unless a result would replace it.
    pub fn add_input(&self, path: &Path) -> Result<()> {
        // Opening a named pipe would block, or consume its writer.
        let input = match path.to_str() {
            Some("-") => Handle::stdin().ok(),
            _ => path.is_file().then(|| Handle::from_path(path).ok()).flatten(),
        };
        for output in lock(&self.outputs).iter() {
            let is_input = input.is_some() && Handle::from_path(output).ok() == input;
            ensure!(!is_input, "{} is both input and output; choose another -o", output.display());
        }
        lock(&self.inputs).extend(stamp(path).map(|stamp| (path.to_owned(), stamp)));
        Ok(())
    }

    /// The checksum of an input as it was read. There is none if it has changed since, or is a pipe.
    pub fn checksum(&self, path: &Path) -> Option<String> {
        let read = lock(&self.inputs).iter().find(|(input, _)| input == path)?.1;
        let checksum = path.is_file().then(|| sha256(path)).flatten();
        if stamp(path) != Some(read) {
            log::warn!("{} changed during the run, so no checksum is recorded", path.display());
            return None;
        }
        checksum
    }
}

fn lock<T>(list: &Mutex<T>) -> MutexGuard<'_, T> {
    list.lock().unwrap_or_else(PoisonError::into_inner)
}

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    let file = path.metadata().ok().filter(|file| file.is_file())?;
    // On Lustre and some NFS servers, the times of two files can agree to the whole second.
    #[cfg(unix)]
    let inode = std::os::unix::fs::MetadataExt::ino(&file);
    #[cfg(not(unix))]
    let inode = 0;
    Some((inode, file.len(), [file.created().ok(), file.modified().ok()]))
}

fn sha256(path: &Path) -> Option<String> {
    let file = File::open(path).ok()?;
    let (mut reader, mut hash) = (BufReader::with_capacity(1 << 20, file), Sha256::new());
    while let chunk @ [_, ..] = reader.fill_buf().ok()? {
        hash.update(chunk);
        let length = chunk.len();
        reader.consume(length);
    }
    Some(hex(&hash.finalize()))
}
