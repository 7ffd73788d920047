//! The files that a run keeps only while it lives: `NAME.XXXXXX.cotempo-partial`.
//!
//! Each is locked by its maker, so one that is not was left by a killed run. Network file systems
//! may have no locks, or locks that other machines cannot see. A live run's file then looks
//! abandoned too, so every user of these files must survive, or notice, their removal.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use sha2::{Digest, Sha256};
use tempfile::NamedTempFile;

use crate::io::disk::get_parent_directory;
use crate::text::hex;

const SUFFIX: &str = ".cotempo-partial";
const RANDOM_LETTERS: usize = 6;
/// Longer names are shortened, to leave room for the rest within a file system's limit.
const LONGEST_NAME: usize = 200;

/// This process's partial files, each with the output that it claims, if it is a claim.
type Live = Vec<(PathBuf, Option<PathBuf>)>;
static LIVE: Mutex<Live> = Mutex::new(Vec::new());

fn live() -> MutexGuard<'static, Live> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Keeps a partial file on the list of live ones.
pub(super) struct Listing(PathBuf);

impl Drop for Listing {
    fn drop(&mut self) {
        live().retain(|(path, _)| *path != self.0);
    }
}

/// Makes a locked, empty partial file for `path`.
pub(super) fn create(path: &Path, claims: Option<&Path>) -> io::Result<(NamedTempFile, Listing)> {
    let (prefix, mut live) = (prefix(path), live());
    let mut builder = tempfile::Builder::new();
    builder.prefix(&prefix).rand_bytes(RANDOM_LETTERS).suffix(SUFFIX);
    let file = builder.make_in(get_parent_directory(path), |name| {
        // `File::create_new` follows the umask; tempfile's own files are private to their owner.
        let file = File::create_new(name)?;
        // Until it is locked, another run may take it for abandoned. This error asks for a new name.
        match is_locked(file.try_lock()) || !name.exists() {
            true => Err(io::ErrorKind::AlreadyExists.into()),
            false => Ok(file),
        }
    })?;
    let listing = Listing(file.path().to_owned());
    live.push((listing.0.clone(), claims.map(Path::to_owned)));
    Ok((file, listing))
}

/// Removes, as far as it can, the partial files for `path` that no run holds. Says whether another
/// process holds one.
pub fn clear_abandoned(path: &Path) -> bool {
    let prefix = prefix(path);
    clear(get_parent_directory(path), |stem| {
        stem.strip_prefix(&prefix).is_some_and(|letters| letters.len() == RANDOM_LETTERS)
    })
}

/// The same, for every partial file in a folder.
pub fn clear_all_abandoned(folder: &Path) {
    clear(folder, |_| true);
}

fn clear(folder: &Path, is_wanted: impl Fn(&str) -> bool) -> bool {
    let mut is_held = false;
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let name = entry.file_name();
        let is_ours = || live().iter().any(|(path, _)| path.file_name() == Some(&name));
        if !name.to_string_lossy().strip_suffix(SUFFIX).is_some_and(&is_wanted) || is_ours() {
            continue;
        }
        // A shared lock, so that two runs that look at once do not take each other for its maker.
        let Ok(file) = File::open(entry.path()) else { continue };
        match is_locked(file.try_lock_shared()) {
            true => is_held = true,
            false => drop(fs::remove_file(entry.path())),
        }
    }
    is_held
}

/// Fails if this process had a claim on `path`, or on a folder above it, and has lost it.
pub(super) fn check_claims(path: &Path) -> io::Result<()> {
    // NFS asks the server when a file is opened, and may answer `exists` from its cache.
    let is_lost = |(claim, output): &(PathBuf, Option<PathBuf>)| {
        output.as_ref().is_some_and(|output| path.starts_with(output))
            && File::open(claim).is_err_and(|error| {
                matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::StaleNetworkFileHandle
                )
            })
    };
    match live().iter().any(is_lost) {
        true => Err(io::Error::other("a later run has taken over this output, or it was removed")),
        false => Ok(()),
    }
}

/// Has Ctrl-C and SIGTERM remove this process's partial files before they end it.
#[cfg(unix)]
pub fn clear_on_interrupt() {
    use signal_hook::consts::{SIGINT, SIGTERM};
    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) else { return };
    std::thread::spawn(move || {
        let Some(signal) = signals.forever().next() else { return };
        // The list stays locked, so no other file is started.
        let live = live();
        live.iter().for_each(|(path, _)| drop(fs::remove_file(path)));
        // A container's first process cannot die of its own signal.
        if std::process::id() != 1 {
            let _ = signal_hook::low_level::emulate_default_handler(signal);
        }
        signal_hook::low_level::exit(128 + signal);
    });
}

/// Without signals, the next run clears what an interrupted one left.
#[cfg(not(unix))]
pub fn clear_on_interrupt() {}

/// Any other failure means that there are no locks.
fn is_locked(attempt: Result<(), TryLockError>) -> bool {
    matches!(attempt, Err(TryLockError::WouldBlock))
}

fn prefix(path: &Path) -> String {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    if name.len() <= LONGEST_NAME {
        return format!("{name}.");
    }
    let digest = Sha256::digest(name.as_bytes());
    format!("{name:.40}{}.", hex(&digest[..8]))
}
