//! `cotempo demo`: the whole of D-CAF on two simulated layers.

use std::fs;
use std::path::{Path, PathBuf};

use clap::{Args, Parser};

use super::console::answer;
use super::dcaf::DcafArgs;
use super::output::Folder;
use super::session::Session;
use crate::error::ensure;
use crate::io::{self, ValueStyle};
use crate::pipeline::dcaf;
use crate::simulate::TimeCourse;
use crate::table::Table;
use crate::{Error, Result};

/// A small part of the paper's sweep, so that the demo takes seconds; and a weighted cluster for
/// each planted rhythm, with one to spare for the noise that passes the test.
const SWEEP: [&str; 6] = ["--sigmas", "0.1,0.3,0.5", "--repeats", "4", "--clusters", "10"];

const STYLE: ValueStyle = ValueStyle { exact: false, annotations: true };

#[derive(Args)]
pub(super) struct DemoArgs {
    /// The folder for the simulated tables and the results
    #[arg(short, long, value_name = "DIR", default_value = "cotempo-demo")]
    output: PathBuf,
}

#[derive(Parser)]
struct Dcaf {
    #[command(flatten)]
    args: DcafArgs,
}

impl DemoArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        let folder = Folder::claim(&self.output, &dcaf::FILES, session)?;
        let inputs = folder.file("demo-inputs");
        fs::create_dir_all(&inputs).map_err(Error::io(&inputs))?;
        let both = TimeCourse { rhythmic: 0.4, noise: 0.25, ..TimeCourse::default() };
        let mut transcripts =
            TimeCourse { features: 3000, ..both.clone() }.generate(session.seed)?;
        transcripts.values.mapv_inplace(|log| log.exp2().round());
        let proteins = TimeCourse {
            features: 1000,
            times: 16,
            step: 3.0,
            replicates: 2,
            missing: 0.08,
            ..both
        };
        let mut proteins = proteins.generate(session.seed.wrapping_add(1))?;
        proteins.values.mapv_inplace(|log| (log + 12.0).exp2());
        proteins.ids.iter_mut().for_each(|id| id.replace_range(..1, "p"));

        let paths = ["transcripts.tsv", "proteins.tsv"].map(|name| inputs.join(name));
        let tables = [transcripts, proteins];
        for (path, table) in paths.iter().zip(&tables) {
            // An interrupted demo leaves its tables, and can be repeated without --force.
            ensure!(
                session.force || !path.exists() || contains_table(path, table)?,
                "{} already exists; pass --force to overwrite it",
                path.display()
            );
        }
        for (path, table) in paths.iter().zip(&tables) {
            io::atomic::clear_abandoned(path);
            io::write_values(path, table, STYLE)?;
        }
        log::info!(
            "simulated counts and intensities with 9 planted rhythms in {}",
            inputs.display()
        );
        drop(folder);
        // The paths go in afterwards, since one may start with a dash.
        let words = ["dcaf", "LAYER", "-o", "DIR"].into_iter().chain(SWEEP);
        Dcaf::parse_from(words).args.with_paths(paths.into(), self.output.clone()).run(session)?;

        let file = |name: &str| self.output.join(name).display().to_string();
        answer(format_args!(
            "Open {} in a browser.\n\
             {} has each feature's cluster and rhythm, and the planted answer.\n\
             {} describes each cluster.\n\
             For your own tables: cotempo dcaf rna.csv protein.csv -o results",
            file("report.html"),
            file("clusters.tsv"),
            file("cluster_summary.tsv")
        ))
    }
}

/// Whether writing `table` to `path` would leave its bytes unchanged.
fn contains_table(path: &Path, table: &Table) -> Result<bool> {
    let directory = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let expected_path = directory.path().join("table.tsv");
    io::write_values(&expected_path, table, STYLE)?;
    let [actual, expected] =
        [path, &expected_path].map(|path| fs::read(path).map_err(Error::io(path)));
    Ok(actual? == expected?)
}
