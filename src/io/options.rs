//! What the user can say about a table, where the file does not.

use std::path::PathBuf;

use serde::Serialize;

use super::{Decimal, Duplicates};
use crate::memory::Bytes;
use crate::table::TimeHints;

/// Which way a table lies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "kebab-case")]
pub enum SamplesIn {
    /// A column for each sample
    Columns,
    /// A row for each sample
    Rows,
}

/// How to read a table. By default everything is worked out from the file.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    /// A sheet with a row for each sample, joined by name.
    pub samples: Option<PathBuf>,
    /// The column about the samples that gives their times.
    pub time_column: Option<String>,
    /// The time to count from.
    pub time_origin: Option<f64>,
    /// How to read times that could mean two things.
    pub hints: TimeHints,
    /// What a sample must satisfy to be kept: `COLUMN=A,B` or `COLUMN!=A,B`.
    pub filters: Vec<String>,
    /// Whether the samples of different conditions count as replicates.
    pub pool_conditions: bool,
    /// What to do with technical replicates. Unless told, methods that use time refuse them.
    pub technical: Option<super::Technical>,
    /// What to do with rows that have the same id.
    pub duplicates: Duplicates,
    /// The column of ids.
    pub id_column: Option<String>,
    /// Columns that hold no measurements.
    pub annotations: Vec<String>,
    /// Which way the table lies.
    pub samples_in: Option<SamplesIn>,
    /// For a long table: the column of ids, those that identify a sample, and that of values.
    pub long: Vec<String>,
    /// The worksheet, AnnData layer or MaxQuant quantity to read.
    pub matrix: Option<String>,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// The encoding of text without a byte-order mark, if not UTF-8.
    pub encoding: Option<String>,
    /// The memory that a table must fit in, if not what is available.
    pub memory: Option<Bytes>,
}

impl ReadOptions {
    pub(super) fn memory(&self) -> Bytes {
        static AVAILABLE: std::sync::LazyLock<Bytes> = std::sync::LazyLock::new(Bytes::available);
        self.memory.unwrap_or_else(|| *AVAILABLE)
    }
}
