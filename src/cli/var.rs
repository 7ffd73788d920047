//! `cotempo var`: a network of partial correlations.

use std::path::PathBuf;

use clap::Args;

use super::input::InputArgs;
use super::output::claim_file;
use super::session::Session;
use super::weighted::OrAuto;
use crate::distance::Usable;
use crate::io::disk;
use crate::io::network::write_edges;
use crate::memory::Need;
use crate::regulation::{Lags, Network, Options};
use crate::{Progress, Result};

#[derive(Args)]
pub(super) struct VarArgs {
    /// The table, or - for standard input
    table: PathBuf,
    /// The edge list to write, as TSV
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Write every pair [default: those with an lfdr below 0.2, and at least the strongest 150]
    #[arg(long)]
    all: bool,
    /// Relate the features at the same time, by dynamic partial correlation
    #[arg(long)]
    undirected: bool,
    /// How far to shrink the correlations toward 0, from 0 (least squares) to 1
    #[arg(long, value_name = "auto|SHARE", default_value = "auto")]
    shrinkage: OrAuto<f64>,
    #[command(flatten)]
    input: InputArgs,
}

impl VarArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        claim_file(&self.output, session)?;
        let (table, name) =
            (self.input.read(&self.table, session)?, self.table.display().to_string());
        if table.looks_like_counts() {
            log::warn!("{name}: these look like raw counts; normalise and take logs first");
        }
        session.console.stage("fitting the network", 0);
        let in_file = |error: crate::Error| error.in_file(&self.table);
        let timed = table
            .design
            .time_points()
            .map_err(in_file)?
            .into_iter()
            .flat_map(|point| point.columns);
        Need::new("preparing the rows", table.bytes()).check(session.memory)?;
        let table = table.select_columns(&Vec::from_iter(timed));
        let lags =
            (!self.undirected).then(|| Lags::of(&table.design)).transpose().map_err(in_file)?;
        let Usable { rows, values } = Usable::screen(table.values, &table.ids, &name)?;
        let options = Options { shrinkage: self.shrinkage.0, memory: session.memory };
        if self.all {
            let pairs = (rows.len() as f64).powi(2) / if self.undirected { 2.0 } else { 1.0 };
            let line = 2.0 * disk::bytes_per_id(&table.ids) + 5.0 * disk::BYTES_PER_NUMBER;
            disk::check_room(&self.output, pairs * line, "leave out --all")?;
        }
        let network = match lags {
            Some(lags) => Network::lagged(values.view(), &lags, &options),
            None => Network::undirected(values.view(), &table.design.time_points()?, &options),
        };
        let network = network.map_err(in_file)?;

        session.console.stage("writing", 0);
        let edges = if self.all { &network.edges } else { network.reported() };
        write_edges(&self.output, edges, |row| &table.ids[rows[row]])
    }
}
