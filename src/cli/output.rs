//! Where results go. Both kinds of output are claimed before any work starts.

use std::collections::BTreeSet;
use std::io::Write;
use std::path::{Path, PathBuf};

use indicatif::HumanDuration;
use serde::Serialize;
use serde_json::{Map, json};

use super::files::stamp;
use super::manifest::{self, RUN_FILE, UNFINISHED_MARKER};
use super::session::Session;
use crate::error::ensure;
use crate::io::atomic::{self, Claim, PendingFile};
use crate::memory::Bytes;
use crate::{Error, Progress, Result};

const RUN_FORMAT_VERSION: u32 = 2;

/// Checks that the file `path` may be written, and keeps other runs from it until this one ends.
pub(super) fn claim_file(path: &Path, session: &Session) -> Result<()> {
    let name = path.display();
    let is_plain =
        path != Path::new("-") && path.extension().is_none_or(|e| e != "gz" && e != "xlsx");
    ensure!(is_plain, "cannot write {name}; give -o the name of a plain file, such as result.tsv");
    // Renaming over a device or a pipe would replace it.
    ensure!(!path.exists() || path.is_file(), "{name} is not a regular file; give -o a file name");
    let claim = Claim::file(path)?;
    ensure!(session.force || !path.exists(), "{name} already exists; pass --force to overwrite it");
    session.files.add_output(path);
    session.claim.get_or_init(|| claim);
    Ok(())
}

pub(super) fn ensure_folder(path: &Path) -> Result<()> {
    ensure!(!path.exists() || path.is_dir(), "{} is a file; give -o a folder name", path.display());
    Ok(())
}

/// An output folder that may be written to, and that other runs are kept from.
pub(super) struct Folder<'a> {
    path: &'a Path,
    /// The names of the files that the command may write.
    names: Vec<String>,
    /// The names of the files that the previous run wrote.
    previous_outputs: Vec<String>,
    session: &'a Session,
    _claim: Claim,
}

impl<'a> Folder<'a> {
    /// Claims a folder for a command that writes the files `results` in it.
    pub fn claim(path: &'a Path, results: &[&str], session: &'a Session) -> Result<Self> {
        let name = path.display();
        ensure_folder(path)?;
        let all_names = || results.iter().copied().chain([RUN_FILE]);
        let files: Vec<_> =
            all_names().chain([UNFINISHED_MARKER]).map(|name| path.join(name)).collect();
        let claim = Claim::folder(path, &files)?;
        let previous_outputs = manifest::read_outputs(path);
        let is_unfinished = !path.join(RUN_FILE).exists();
        for file in all_names() {
            let may_replace = session.force
                || (is_unfinished && previous_outputs.iter().any(|name| name == file));
            ensure!(
                may_replace || !path.join(file).exists(),
                "{name} already holds {file}; pass --force to overwrite the results there"
            );
        }
        for file in all_names().chain(previous_outputs.iter().map(String::as_str)) {
            session.files.add_output(&path.join(file));
        }
        let names = results.iter().map(ToString::to_string).collect();
        let directory = Self { path, names, previous_outputs, session, _claim: claim };
        Ok(directory)
    }

    pub fn path(&self) -> &Path {
        self.path
    }

    /// The path of a file in the folder.
    pub fn file(&self, name: &str) -> PathBuf {
        self.path.join(name)
    }

    /// Has `results` write its files, then adds `run.json`: the record of how they were made.
    pub fn write(
        self,
        inputs: &[PathBuf],
        parameters: impl Serialize,
        results: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        let session = self.session;
        session.console.stage("writing", 0);
        let input = |path: &PathBuf| json!({"path": path.to_string_lossy(), "sha256": session.files.checksum(path)});
        let inputs: Vec<_> = inputs.iter().map(input).collect();
        // A user's file is not listed, or the run after an interrupted one would remove it.
        let new_names = self.names.iter().filter(|name| !self.file(name).exists());
        self.write_marker(new_names.chain(&self.previous_outputs))?;
        // Created first, so that it takes the permissions of the previous record.
        let run_path = self.file(RUN_FILE);
        let mut run_file = PendingFile::create(&run_path)?;
        atomic::remove(&run_path)?;
        let outputs = self.replace_outputs(results)?;

        let command: Vec<_> =
            std::env::args_os().map(|a| a.to_string_lossy().into_owned()).collect();
        let stages = session.console.end_stage().into_iter();
        let peak = Bytes::peak();
        let run = json!({
            "format_version": RUN_FORMAT_VERSION,
            "version": env!("CARGO_PKG_VERSION"),
            "command": command,
            "parameters": parameters,
            "seed": session.seed,
            "device": session.engine.get().map_or("CPU", String::as_str),
            "threads": rayon::current_num_threads(),
            "inputs": inputs,
            "outputs": outputs,
            "warnings": session.console.warnings(),
            "seconds": stages.map(|(name, seconds)| (name, json!(seconds))).collect::<Map<_, _>>(),
            "peak_memory_bytes": peak.map(|bytes| bytes.0),
        });
        writeln!(run_file, "{run:#}").map_err(Error::io(&run_path))?;
        run_file.replace()?;
        atomic::remove(&self.file(UNFINISHED_MARKER))?;

        let elapsed = HumanDuration(session.started.elapsed());
        let peak = peak.map_or_else(String::new, |peak| format!(" and {peak}"));
        log::info!("results are in {}; took {elapsed}{peak}", self.path.display());
        Ok(())
    }

    /// Calls `write_results`, and returns the names of the files that it wrote. The previous run's
    /// other files are removed even after an error, so that two runs' results are not mixed. That
    /// comes last, since a new file takes its permissions from the file that it replaces.
    fn replace_outputs(
        &self,
        write_results: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<BTreeSet<&String>> {
        let get_stamp = |name: &String| stamp(&self.file(name));
        let stamps_before: Vec<_> = self.names.iter().map(get_stamp).collect();
        let result = write_results(self);
        let files = self.names.iter().zip(stamps_before);
        let outputs: BTreeSet<_> = files
            .filter(|(name, before)| get_stamp(name) != *before)
            .map(|(name, _)| name)
            .collect();

        let stale_names = self.previous_outputs.iter().filter(|name| !outputs.contains(name));
        let cleanup = stale_names
            .map(|name| self.file(name))
            .filter(|path| path.is_file())
            .try_for_each(|path| atomic::remove(&path))
            .and_then(|()| self.write_marker(outputs.iter().copied()));
        result.and(cleanup).map(|()| outputs)
    }

    fn write_marker<'b>(&self, names: impl Iterator<Item = &'b String>) -> Result<()> {
        atomic::write(&self.file(UNFINISHED_MARKER), |file| {
            names.into_iter().try_for_each(|name| writeln!(file, "{name}"))
        })
    }
}
