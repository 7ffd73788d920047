//! Files that appear whole or not at all.

mod claim;
mod partial;

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use tempfile::{PathPersistError, TempPath};

pub use self::claim::Claim;
use self::partial::Listing;
pub use self::partial::{clear_abandoned, clear_all_abandoned, clear_on_interrupt};
use crate::{Error, Result};

/// A file that takes its name only once it is complete. Dropped earlier, it leaves nothing behind.
pub struct PendingFile<'a> {
    path: &'a Path,
    file: BufWriter<File>,
    temporary: TempPath,
    _listing: Listing,
}

impl<'a> PendingFile<'a> {
    /// Starts a partial file beside `path`. It is not hidden, since a killed run leaves it.
    pub fn create(path: &'a Path) -> Result<Self> {
        let (temporary, _listing) = partial::create(path, None).map_err(Error::io(path))?;
        let (file, temporary) = temporary.into_parts();
        copy_permissions(path, &file).map_err(Error::io(path))?;
        Ok(Self { path, file: BufWriter::with_capacity(1 << 16, file), temporary, _listing })
    }

    /// Gives the file its name, replacing any file of that name.
    pub fn replace(self) -> Result<()> {
        let path = self.path;
        self.finish(|file| file.persist(path))
    }

    /// Gives the file its name, unless another process was first. Says whether it was used.
    pub fn publish(self) -> Result<bool> {
        let path = self.path;
        let published = self.finish(|file| match file.persist_noclobber(path) {
            // Some file systems can neither link nor rename without replacing.
            Err(PathPersistError { error, path: file })
                if error.kind() != io::ErrorKind::AlreadyExists && !path.exists() =>
            {
                file.persist(path)
            }
            outcome => outcome,
        });
        // The process that was first may also have cleared our partial file away.
        published.map(|()| true).or_else(|error| if path.exists() { Ok(false) } else { Err(error) })
    }

    fn finish(self, rename: impl FnOnce(TempPath) -> Result<(), PathPersistError>) -> Result<()> {
        let finish = || {
            // The file stays open, and so locked, until it has its name.
            let file = self.file.into_inner()?;
            file.sync_data()?;
            partial::check_claims(self.path)?;
            Ok(rename(self.temporary)?)
        };
        finish().map_err(Error::io(self.path))
    }
}

/// Gives `file` the permissions of the file at `path`, which it will replace, if that exists.
fn copy_permissions(path: &Path, file: &File) -> io::Result<()> {
    match path.metadata() {
        // File systems with fixed permissions reject every attempt to set them.
        Ok(old) if old.is_file() && old.permissions() != file.metadata()?.permissions() => {
            file.set_permissions(old.permissions())
        }
        _ => Ok(()),
    }
}

impl Write for PendingFile<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

/// Writes a whole file, replacing any file of that name.
pub fn write(path: &Path, fill: impl FnOnce(&mut PendingFile) -> io::Result<()>) -> Result<()> {
    let mut file = PendingFile::create(path)?;
    fill(&mut file).map_err(Error::io(path))?;
    file.replace()
}

/// Removes a file, if there is one.
pub fn remove(path: &Path) -> Result<()> {
    match partial::check_claims(path).and_then(|()| std::fs::remove_file(path)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(Error::io(path)(error)),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_failed_write_keeps_the_old_file_and_leaves_no_other() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("result");
        fs::write(&path, "old").unwrap();
        let half_done = |file: &mut PendingFile| {
            file.write_all(b"new")?;
            Err(io::ErrorKind::StorageFull.into())
        };
        assert!(write(&path, half_done).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "old");
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }

    #[test]
    fn a_claim_clears_only_its_own_files_leftovers_and_leaves_none() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        for name in ["m.tsv", ".m.tsv", "m.tsv.old"] {
            fs::write(path(&format!("{name}.abcdef.cotempo-partial")), "half").unwrap();
        }
        drop(Claim::file(&path("m.tsv")).unwrap());
        drop(Claim::folder(&path("new"), &[]).unwrap());
        let left: Vec<_> = fs::read_dir(&folder).unwrap().map(|e| e.unwrap().file_name()).collect();
        assert_eq!(left, ["m.tsv.old.abcdef.cotempo-partial"]);
    }

    /// Without locks, a later run takes a live one's claim for a dead one's, and removes it.
    #[test]
    fn a_run_that_has_lost_its_claim_changes_nothing_more() {
        let folder = tempfile::tempdir().unwrap();
        let _claim = Claim::folder(folder.path(), &[]).unwrap();
        fs::remove_file(fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path()).unwrap();
        let path = folder.path().join("result");
        fs::write(&path, "the later run's").unwrap();
        assert!(write(&path, |file| file.write_all(b"ours")).is_err() && remove(&path).is_err());
        assert_eq!(fs::read_to_string(&path).unwrap(), "the later run's");
    }

    #[test]
    fn the_first_to_publish_wins() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("record");
        let publish = |content: &str| {
            let mut file = PendingFile::create(&path).unwrap();
            file.write_all(content.as_bytes()).unwrap();
            file.publish().unwrap()
        };
        assert_eq!([publish("first"), publish("second")], [true, false]);
        assert_eq!(fs::read_to_string(&path).unwrap(), "first");
    }
}
