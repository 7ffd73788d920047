//! Whether an output will fit where it is going.

use std::path::Path;

use crate::Result;
use crate::error::ensure;
use crate::memory::Bytes;

/// What a result takes in text, with its delimiter: a sign, a point and some eight digits.
pub const BYTES_PER_NUMBER: f64 = 11.0;

/// What one of these ids takes in text on average, with its delimiter.
pub fn bytes_per_id(ids: &[String]) -> f64 {
    ids.iter().map(|id| id.len() + 1).sum::<usize>() as f64 / ids.len().max(1) as f64
}

/// Refuses to start a file of about this many `bytes` that its disk has no room for.
///
/// # Errors
/// If so. The message gives both amounts, and ends with `way_out`.
pub fn check_room(path: &Path, bytes: f64, way_out: &str) -> Result<()> {
    // Some network file systems report no size at all.
    let disk = fs4::statvfs(get_parent_directory(path)).ok().filter(|d| d.total_space() > 0);
    let (needed, free) =
        (Bytes(bytes as u64), Bytes(disk.map_or(u64::MAX, |d| d.available_space())));
    ensure!(
        needed <= free,
        "{} would take about {needed}, and its disk has {free} free; write to another disk, or \
         {way_out}",
        path.display()
    );
    Ok(())
}

/// The folder that a file is in, which is `.` for a bare name.
pub(crate) fn get_parent_directory(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
