//! A folder of intermediate results: one base, and records that were computed from it.
//!
//! A file is `MAGIC`, the format version as a little-endian u32, a key, a value in CBOR, and its
//! seal: the SHA-256 of all that. The base's key stands for its job, and a record's key is a
//! digest of its base's seal and its own name. So any number of processes may share the directory
//! without locks, and a record of another job, base or name is never accepted.
//!
//! A record's key was the key of its base in version 1, and the seal of its base in version 2.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

use super::atomic::{self, PendingFile};
use crate::error::{ensure, invalid};
use crate::{Error, Result};

/// The version of the files that are written.
pub const FORMAT_VERSION: u32 = 3;
const MAGIC: &[u8; 8] = b"cotempo\0";
const EXTENSION: &str = "cotempo";
const BASE: &str = "base";

/// A SHA-256 checksum.
pub type Key = [u8; 32];

/// A folder whose base is yet to be adopted.
pub struct Store<'a> {
    folder: &'a Path,
    /// The seal of the base that was there at the start.
    found: Option<Key>,
}

impl<'a> Store<'a> {
    /// The store in a folder, which need not exist.
    pub fn at(folder: &'a Path) -> Self {
        Self { folder, found: seal_of(&path(folder, BASE)) }
    }

    /// The base, if there is one. `key_in` gives the job's key in a version of the format.
    ///
    /// # Errors
    /// [`Error::Invalid`] if the base is damaged, or belongs to another job.
    pub fn adopt<T: DeserializeOwned>(
        &self,
        key_in: impl Fn(u32) -> Option<Key>,
    ) -> Result<Option<(Checkpoint<'a>, T)>> {
        let (folder, path) = (self.folder, path(self.folder, BASE));
        let Some(bytes) = read(&path)? else { return Ok(None) };
        let file = Sealed::open(&bytes, &path)?.ok_or_else(|| {
            invalid!("{} is damaged; pass --force to compute it again", path.display())
        })?;
        ensure!(
            key_in(file.version) == Some(file.key),
            "{} holds a run with other data or parameters; choose another -o, or pass --force to \
             replace it",
            folder.display()
        );
        atomic::clear_abandoned(&path);
        let old_key = (file.version == 1).then_some(file.key);
        Ok(Some((Checkpoint { folder, base: file.seal, old_key }, file.decode(&path)?)))
    }

    /// Stores a base, unless another process has been first. It replaces the base that was there at
    /// the start, but not one that another process has put in its place since.
    pub fn offer(&self, key: &Key, base: &impl Serialize) -> Result<()> {
        let path = path(self.folder, BASE);
        if self.found.is_some() && self.found == seal_of(&path) {
            atomic::remove(&path)?;
        }
        fs::create_dir_all(self.folder).map_err(Error::io(self.folder))?;
        publish(&path, key, base)
    }
}

/// The records of one base.
pub struct Checkpoint<'a> {
    folder: &'a Path,
    base: Key,
    /// The key of its records in version 1, if the base is of that version.
    old_key: Option<Key>,
}

impl Checkpoint<'_> {
    /// Whether a sound record of this base is stored under this name.
    pub fn has(&self, name: &str) -> Result<bool> {
        self.with(name, |_, _| Ok(())).map(|found| found.is_some())
    }

    /// The record stored under this name.
    pub fn load<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        self.with(name, |file, path| file.decode(path))?.ok_or_else(|| self.replaced())
    }

    /// Stores a record, unless another process has been first.
    pub fn publish(&self, name: &str, record: &impl Serialize) -> Result<()> {
        if seal_of(&path(self.folder, BASE)) != Some(self.base) {
            return Err(self.replaced());
        }
        let path = path(self.folder, name);
        if path.exists() && !self.has(name)? {
            atomic::remove(&path)?;
        }
        publish(&path, &self.compute_record_key(name), record)
    }

    /// Removes what killed and replaced runs have left: all but the base and the records `kept`.
    pub fn tidy(&self, kept: impl Iterator<Item = String>) -> Result<()> {
        atomic::clear_all_abandoned(self.folder);
        let kept: foldhash::HashSet<_> =
            kept.chain([BASE.to_owned()]).map(|name| path(self.folder, &name)).collect();
        let entries = fs::read_dir(self.folder).map_err(Error::io(self.folder))?;
        let is_left = |path: &PathBuf| {
            path.extension().is_some_and(|extension| extension == EXTENSION) && !kept.contains(path)
        };
        let mut left = entries.flatten().map(|entry| entry.path()).filter(is_left);
        left.try_for_each(|path| atomic::remove(&path))
    }

    fn with<T>(&self, name: &str, take: impl Fn(&Sealed, &Path) -> Result<T>) -> Result<Option<T>> {
        let path = path(self.folder, name);
        let bytes = read(&path)?.unwrap_or_default();
        let is_ours = |file: &Sealed| match file.version {
            1 => Some(file.key) == self.old_key,
            2 => file.key == self.base,
            _ => file.key == self.compute_record_key(name),
        };
        Sealed::open(&bytes, &path)?.filter(is_ours).map(|file| take(&file, &path)).transpose()
    }

    fn compute_record_key(&self, name: &str) -> Key {
        Sha256::new().chain_update(self.base).chain_update(name).finalize().into()
    }

    fn replaced(&self) -> Error {
        Error::io(self.folder)(io::Error::other("another run has replaced it, or it was removed"))
    }
}

/// The parts of a sound file.
struct Sealed<'a> {
    version: u32,
    key: Key,
    value: &'a [u8],
    seal: Key,
}

impl<'a> Sealed<'a> {
    /// Gives nothing for a damaged file.
    fn open(bytes: &'a [u8], path: &Path) -> Result<Option<Self>> {
        let parts = || {
            let (content, &seal) = bytes.split_last_chunk()?;
            let (&version, rest) = content.strip_prefix(MAGIC)?.split_first_chunk()?;
            let (&key, value) = rest.split_first_chunk()?;
            let file = Self { version: u32::from_le_bytes(version), key, value, seal };
            (Sha256::digest(content)[..] == file.seal).then_some(file)
        };
        let file = parts();
        ensure!(
            file.as_ref().is_none_or(|file| file.version <= FORMAT_VERSION),
            "{} was written by a later version of cotempo; upgrade",
            path.display()
        );
        Ok(file)
    }

    fn decode<T: DeserializeOwned>(&self, path: &Path) -> Result<T> {
        ciborium::from_reader(self.value)
            .map_err(|error| invalid!("{}: {error}; remove the file", path.display()))
    }
}

/// A checksum that stands for a value in a job's key.
pub fn digest(value: &impl Serialize) -> Key {
    encode(io::sink(), &[], value).expect("a sink takes anything")
}

fn path(folder: &Path, name: &str) -> PathBuf {
    folder.join(format!("{name}.{EXTENSION}"))
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::read(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        bytes => bytes.map(Some).map_err(Error::io(path)),
    }
}

/// A file's seal, unchecked; zeros if it is too short to have one.
fn seal_of(path: &Path) -> Option<Key> {
    let (mut file, mut seal) = (File::open(path).ok()?, Key::default());
    let _ = file.seek(SeekFrom::End(-(seal.len() as i64))).and_then(|_| file.read_exact(&mut seal));
    Some(seal)
}

fn publish(path: &Path, key: &Key, value: &impl Serialize) -> Result<()> {
    if path.exists() {
        return Ok(());
    }
    let mut file = PendingFile::create(path)?;
    let head = [MAGIC, &FORMAT_VERSION.to_le_bytes()[..], key].concat();
    let seal = encode(&mut file, &head, value);
    seal.and_then(|seal| file.write_all(&seal)).map_err(Error::io(path))?;
    file.publish().map(drop)
}

/// Writes `head` and the value, and returns their checksum.
fn encode(out: impl Write, head: &[u8], value: &impl Serialize) -> io::Result<Key> {
    let mut writer = BufWriter::with_capacity(1 << 16, Hashing(out, Sha256::new()));
    writer.write_all(head)?;
    ciborium::into_writer(value, &mut writer).map_err(|error| match error {
        ciborium::ser::Error::Io(error) => error,
        ciborium::ser::Error::Value(message) => io::Error::other(message),
    })?;
    Ok(writer.into_inner()?.1.finalize().into())
}

struct Hashing<W>(W, Sha256);

impl<W: Write> Write for Hashing<W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|&written| self.1.update(&bytes[..written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const KEY: Key = [1; 32];

    fn adopt<'a>(store: &Store<'a>, base: &str) -> (Checkpoint<'a>, String) {
        store.offer(&KEY, &base).unwrap();
        store.adopt(|_| Some(KEY)).unwrap().unwrap()
    }

    #[test]
    fn machines_that_disagree_adopt_the_first_base() {
        let folder = tempfile::tempdir().unwrap();
        for round in ["fresh", "replacing"] {
            let [first, second] = [(); 2].map(|()| Store::at(folder.path()));
            assert_eq!([adopt(&first, round).1, adopt(&second, "other").1], [round; 2]);
        }
    }

    #[test]
    fn a_record_is_rejected_under_another_name() {
        let directory = tempfile::tempdir().unwrap();
        let (checkpoint, _) = adopt(&Store::at(directory.path()), "base");
        checkpoint.publish("a", &1).unwrap();
        fs::copy(path(directory.path(), "a"), path(directory.path(), "b")).unwrap();
        assert!(!checkpoint.has("b").unwrap());
        checkpoint.publish("b", &2).unwrap();
        assert_eq!(checkpoint.load::<u8>("b").unwrap(), 2);
    }

    #[test]
    fn records_do_not_outlive_their_base() {
        let folder = tempfile::tempdir().unwrap();
        let (old, _) = adopt(&Store::at(folder.path()), "one machine's");
        old.publish("a", &1).unwrap();
        let (new, _) = adopt(&Store::at(folder.path()), "another's, of the same job");
        assert!(!new.has("a").unwrap());
        new.publish("a", &2).unwrap();
        new.publish("a", &3).unwrap();
        assert!(old.publish("a", &4).is_err());
        assert_eq!(new.load::<u8>("a").unwrap(), 2);
    }
}
