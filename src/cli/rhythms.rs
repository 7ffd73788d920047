//! `cotempo rhythms`, and the options of every command that fits rhythms.

use std::path::PathBuf;

use clap::Args;
use serde_json::json;

use super::input::InputArgs;
use super::output::Folder;
use super::preprocess::StepArgs;
use super::session::Session;
use crate::io::rhythms::{write_curves, write_rhythms};
use crate::rhythm::{self, Options, Periods, Test};
use crate::{Result, preprocess};

const RHYTHMS: &str = "rhythms.tsv";
const CURVES: &str = "curves.tsv";

#[derive(Args)]
pub(super) struct RhythmsArgs {
    /// A table of features by samples
    input: PathBuf,
    /// The folder for the results
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Follow ECHO: free periods, replicate weights, and its own q-value in the summary
    #[arg(long)]
    as_published: bool,
    #[command(flatten)]
    fitting: FitArgs,
    #[command(flatten)]
    steps: StepArgs,
    #[command(flatten)]
    reading: InputArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Fitting rhythms")]
pub(super) struct FitArgs {
    /// Periods to search: a range such as 20,28, one period, or free
    /// [default: 20 to 28 h for under 36 h of samples, else free]
    #[arg(long, value_name = "FROM,TO")]
    periods: Option<Periods>,
    /// Largest size of damping, per unit of time; 0 fits plain cosines
    /// [default: 0.3 per hour, or 0 for under two cycles]
    #[arg(long, value_name = "RATE")]
    max_damping: Option<f64>,
    /// Remove a straight line from each row first
    #[arg(long)]
    detrend: bool,
    /// Fit curves to values averaged with their neighbours in time
    #[arg(long)]
    smooth: bool,
    /// Weigh each time point by the inverse variance of its replicates
    #[arg(long)]
    replicate_weights: bool,
}

impl FitArgs {
    pub fn options(&self, as_published: bool, session: &Session) -> Options {
        Options {
            periods: self.periods.unwrap_or(if as_published {
                Periods::Free
            } else {
                Periods::Auto
            }),
            max_damping: self.max_damping,
            detrend: self.detrend,
            smooth: self.smooth,
            replicate_weights: self.replicate_weights || as_published,
            seed: session.seed,
            memory: session.memory,
        }
    }
}

impl RhythmsArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        let folder = Folder::claim(&self.output, &[RHYTHMS, CURVES], session)?;
        // ECHO has no batch removal of its own, so its preset leaves preprocessing alone.
        let mut steps = self.steps.options(false, session);
        let options = self.fitting.options(self.as_published, session);
        let table = self.reading.read(&self.input, session)?;
        let analyse = || {
            table.design.time_points()?;
            let prepared = preprocess::run(table, &steps, session.console)?;
            Ok((rhythm::fit(&prepared, &options, session.console)?, prepared))
        };
        let (fits, prepared) =
            analyse().map_err(|error: crate::Error| error.in_file(&self.input))?;
        fits.announce(&self.input.to_string_lossy(), Test::new(self.as_published, None));

        steps.transform = prepared.transform;
        let parameters = json!({"input": self.reading, "preprocess": steps, "rhythms": options, "limits": fits.limits});
        folder.write(&self.reading.files(&[&self.input]), parameters, |folder| {
            let (rhythms, curves) = rayon::join(
                || write_rhythms(&folder.file(RHYTHMS), &prepared.table, &fits),
                || write_curves(&folder.file(CURVES), &prepared.table, &fits),
            );
            rhythms.and(curves)
        })
    }
}
