//! The options of every command that reads a table.

use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;

use super::session::Session;
use crate::Result;
use crate::io::{self, Decimal, Duplicates, ReadOptions, SamplesIn, Technical};
use crate::table::{self, Dots, Restarts, Table, TimeHints, TimeUnit};

#[derive(Args, Serialize)]
#[command(next_help_heading = "Reading tables")]
pub(super) struct InputArgs {
    /// A sheet with a row for each sample: its name, time, replicate, subject, batch and traits
    #[arg(long, value_name = "SHEET")]
    #[serde(serialize_with = "lossy_path")]
    samples: Option<PathBuf>,
    /// Keep only some samples, as in genotype=WT or sample!=GSM1,GSM2; may be repeated
    #[arg(long = "where", value_name = "COLUMN=VALUE")]
    #[serde(rename = "where")]
    filters: Vec<String>,
    /// Treat the samples of different conditions as replicates
    #[arg(long)]
    pool_conditions: bool,
    /// What to do with samples that share their time and their subject or replicate
    #[arg(long, value_name = "HOW", hide_short_help = true)]
    technical: Option<Technical>,
    /// What to do with rows that have the same id
    #[arg(long, value_name = "HOW", value_enum, default_value_t)]
    duplicates: Duplicates,
    /// Columns that hold no measurements
    #[arg(long, value_name = "COLUMNS", value_delimiter = ',', hide_short_help = true)]
    annotations: Vec<String>,
    /// The column of ids [default: the first]
    #[arg(long, value_name = "COLUMN", hide_short_help = true)]
    id_column: Option<String>,
    /// Which way the table lies [default: as names and times show]
    #[arg(long, value_name = "AXIS", hide_short_help = true)]
    samples_in: Option<SamplesIn>,
    /// Read a long table, in which one or more columns identify the sample
    #[arg(long, value_name = "ID,SAMPLE,VALUE", value_delimiter = ',', hide_short_help = true)]
    long: Vec<String>,
    /// The worksheet, AnnData layer or MaxQuant quantity to read
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    matrix: Option<String>,
    /// The sheet's column of times [default: the one named like time]
    #[arg(long, value_name = "COLUMN", hide_short_help = true)]
    time_column: Option<String>,
    /// The unit of times that state none; those that do are converted to it
    #[arg(long, value_name = "UNIT", hide_short_help = true)]
    time_unit: Option<TimeUnit>,
    /// The time to count from, such as 07:00 for lights on
    #[arg(long, value_name = "TIME", value_parser = table::parse_time, hide_short_help = true)]
    time_origin: Option<f64>,
    /// What the point in a name like CT2.1 means
    #[arg(long, value_name = "MEANING", hide_short_help = true)]
    dots: Option<Dots>,
    /// What it means when the times start over
    #[arg(long, value_name = "MEANING", hide_short_help = true)]
    restarts: Option<Restarts>,
    #[command(flatten)]
    #[serde(flatten)]
    text: TextArgs,
}

// All that a command needs which reads text other than a table.
#[derive(Args, Serialize)]
#[command(next_help_heading = "Reading tables")]
pub(super) struct TextArgs {
    /// The decimal mark [default: as the numbers show]
    #[arg(long, value_name = "MARK", hide_short_help = true)]
    decimal: Option<Decimal>,
    /// The encoding of text that is not Unicode, such as windows-1252
    #[arg(long, value_name = "NAME", hide_short_help = true)]
    encoding: Option<String>,
}

impl InputArgs {
    pub fn read(&self, path: &Path, session: &Session) -> Result<Table> {
        Ok(self.read_all(&[path], session)?.remove(0))
    }

    /// Reads the tables of one run, which share the `--where` filters.
    pub fn read_all(&self, paths: &[impl AsRef<Path>], session: &Session) -> Result<Vec<Table>> {
        self.samples.iter().try_for_each(|sheet| session.files.add_input(sheet))?;
        let read_layer = |path: &Path| {
            session.start_reading(path)?;
            io::read_layer(path, &self.options(session))
        };
        let (tables, unknown_levels): (Vec<_>, Vec<_>) =
            paths.iter().map(AsRef::as_ref).map(read_layer).collect::<Result<_>>()?;
        io::reject_unknown_levels(&unknown_levels).map(|()| tables)
    }

    /// The files that reading these tables takes, for the record of a run.
    pub fn files(&self, tables: &[impl AsRef<Path>]) -> Vec<PathBuf> {
        tables.iter().map(|path| path.as_ref().to_owned()).chain(self.samples.clone()).collect()
    }

    pub fn options(&self, session: &Session) -> ReadOptions {
        ReadOptions {
            samples: self.samples.clone(),
            time_column: self.time_column.clone(),
            time_origin: self.time_origin,
            hints: TimeHints { dots: self.dots, restarts: self.restarts, unit: self.time_unit },
            filters: self.filters.clone(),
            pool_conditions: self.pool_conditions,
            technical: self.technical,
            duplicates: self.duplicates,
            id_column: self.id_column.clone(),
            annotations: self.annotations.clone(),
            samples_in: self.samples_in,
            long: self.long.clone(),
            matrix: self.matrix.clone(),
            ..self.text.options(session)
        }
    }
}

impl TextArgs {
    pub fn options(&self, session: &Session) -> ReadOptions {
        let (decimal, encoding) = (self.decimal, self.encoding.clone());
        ReadOptions {
            decimal,
            encoding,
            memory: Some(session.memory.left()),
            ..ReadOptions::default()
        }
    }
}

/// A file name need not be UTF-8, but JSON must be.
fn lossy_path<S: serde::Serializer>(path: &Option<PathBuf>, to: S) -> Result<S::Ok, S::Error> {
    path.as_ref().map(|path| path.to_string_lossy()).serialize(to)
}
