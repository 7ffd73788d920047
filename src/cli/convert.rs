//! `cotempo convert`: any table that can be read, as a plain value table.

use std::path::PathBuf;

use clap::Args;

use super::input::InputArgs;
use super::output::claim_file;
use super::session::Session;
use crate::io::{self, ValueFormat, ValueStyle};
use crate::text::some_of;
use crate::{Progress, Result};

#[derive(Args)]
pub(super) struct ConvertArgs {
    /// The table, or - for standard input
    table: PathBuf,
    /// The file to write: .tsv, .csv or .npy
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Write the annotation columns too, between the ids and the samples
    #[arg(long)]
    keep_annotations: bool,
    #[command(flatten)]
    input: InputArgs,
}

impl ConvertArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        let format = ValueFormat::of(&self.output)?;
        claim_file(&self.output, session)?;
        let table = self.input.read(&self.table, session)?;
        if format == ValueFormat::Npy {
            log::info!("a .npy file holds only the values, without ids or times");
        } else if !self.keep_annotations && !table.annotations.is_empty() {
            let names = some_of(table.annotations.iter().map(|column| &column.name));
            log::info!("leaving out {names}; pass --keep-annotations to write them");
        }
        session.console.stage("writing", 0);
        let style = ValueStyle { exact: true, annotations: self.keep_annotations };
        io::write_values(&self.output, &table, style)
    }
}
