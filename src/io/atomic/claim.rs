//! One run at a time for each output.
//!
//! A claim is a hidden, empty partial file. A run makes its own and then looks for others. If one is
//! locked, the run gives way. If not, its maker is dead or there are no locks, and the run removes
//! it, and then the maker's other partial files. A run checks its claim between making a partial
//! file and renaming it, so one that was still alive can put nothing more in place.

use std::ffi::OsString;
use std::fs;
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::time::Duration;

use tempfile::NamedTempFile;

use super::partial::{self, Listing, clear_abandoned};
use crate::error::invalid;
use crate::{Error, Result};

/// Two runs that start together see each other, so each tries again after a random pause.
const ATTEMPTS: u8 = 5;
const LONGEST_PAUSE_MS: u64 = 100;

/// The sole right to write a file or folder. It ends when it is dropped, or with the process.
pub struct Claim {
    _file: (NamedTempFile, Listing),
    folder: Option<NewFolder>,
}

impl Claim {
    /// Claims the file `path`, and clears away what killed runs left of it.
    pub fn file(path: &Path) -> Result<Self> {
        let mut hidden = OsString::from(".");
        hidden.push(path.file_name().unwrap_or_default());
        let claim = Self::new(path, &path.with_file_name(hidden))?;
        clear_abandoned(path);
        Ok(claim)
    }

    /// Claims the folder `path`, and clears away what killed runs left of the `files` in it.
    pub fn folder(path: &Path, files: &[PathBuf]) -> Result<Self> {
        let is_new = !path.exists();
        let mut claim = Self::new(path, &path.join(".cotempo"))?;
        claim.folder = is_new.then(|| NewFolder(path.to_owned()));
        for file in files {
            clear_abandoned(file);
        }
        Ok(claim)
    }

    fn new(output: &Path, name: &Path) -> Result<Self> {
        if let Some(folder) = name.parent() {
            fs::create_dir_all(folder).map_err(Error::io(folder))?;
        }
        for attempt in 0..ATTEMPTS {
            let file = partial::create(name, Some(output)).map_err(Error::io(output))?;
            if !clear_abandoned(name) {
                return Ok(Self { _file: file, folder: None });
            }
            drop(file);
            let pause = RandomState::new().hash_one(attempt) % LONGEST_PAUSE_MS;
            std::thread::sleep(Duration::from_millis(pause));
        }
        Err(invalid!(
            "another run is writing {}; wait for it, stop it, or choose another -o",
            output.display()
        ))
    }
}

/// A folder that was made for a claim. It goes again if it stays empty.
struct NewFolder(PathBuf);

impl Drop for NewFolder {
    fn drop(&mut self) {
        let _ = fs::remove_dir(&self.0);
    }
}
