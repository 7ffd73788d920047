//! The published analyses, from tables to files of results.

pub mod cgrf;
pub mod dcaf;
pub mod modules;
pub mod signature;

use std::path::Path;

use crate::cluster::PowerTable;
use crate::engine::Device;
use crate::io::tsv;
use crate::memory::Bytes;
use crate::{Progress, Result};

/// What a run may use.
pub struct Resources<'a> {
    /// The device that compares the rows.
    pub device: &'a Device,
    /// The memory to stay within.
    pub memory: Bytes,
    /// Where to report progress.
    pub progress: &'a dyn Progress,
}

/// Writes the scale-free fit of each power, as every weighted analysis does.
pub(crate) fn write_powers(path: &Path, table: &PowerTable) -> Result<()> {
    let header =
        ["power", "r_squared", "slope", "truncated_r_squared", "mean_connectivity", "chosen"];
    tsv::write(path, &header, table.fits.len(), |index, line| {
        let fit = &table.fits[index];
        line.integer(fit.power).number(fit.r_squared).number(fit.slope);
        line.number(fit.truncated_r_squared).number(fit.mean_connectivity);
        line.text(&(f64::from(fit.power) == table.chosen).to_string()).end();
    })
}
