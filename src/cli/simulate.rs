//! `cotempo simulate`: a time course or a cohort with planted clusters.

use std::path::PathBuf;
use std::sync::LazyLock;

use clap::Args;
use clap::builder::ArgPredicate;
use same_file::is_same_file;

use super::output::claim_file;
use super::session::Session;
use crate::Result;
use crate::error::ensure;
use crate::io::disk::get_parent_directory;
use crate::io::{self, ValueFormat, ValueStyle};
use crate::memory::Need;
use crate::simulate::TimeCourse;

static DEFAULT: LazyLock<TimeCourse> = LazyLock::new(TimeCourse::default);

#[derive(Args)]
pub(super) struct SimulateArgs {
    /// The table to write: .tsv or .csv, with the answer in the column `planted`; or .npy
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Rows
    #[arg(long, value_name = "N", default_value_t = DEFAULT.features)]
    features: usize,
    /// Make a cohort of this many subjects, with modules that follow traits instead of rhythms
    #[arg(long, value_name = "SUBJECTS", requires = "sheet", conflicts_with = "replicates")]
    cohort: Option<usize>,
    /// The cohort's sample sheet to write, for --samples
    #[arg(long, value_name = "FILE", requires = "cohort")]
    sheet: Option<PathBuf>,
    /// Time points; a cohort has 1 unless this is given
    #[arg(long, value_name = "N", default_value_t = DEFAULT.times)]
    #[arg(default_value_if("cohort", ArgPredicate::IsPresent, "1"))]
    times: usize,
    /// Hours between time points
    #[arg(long, value_name = "HOURS", default_value_t = DEFAULT.step)]
    step: f64,
    /// Samples at each time point
    #[arg(long, value_name = "N", default_value_t = DEFAULT.replicates)]
    replicates: usize,
    /// Planted clusters
    #[arg(long, value_name = "N", default_value_t = DEFAULT.clusters)]
    clusters: usize,
    /// The share of features in a cluster; the rest are noise
    #[arg(long, value_name = "SHARE", default_value_t = DEFAULT.rhythmic)]
    rhythmic: f64,
    /// The standard deviation of the noise, beside amplitudes of about 1; 1 for a cohort
    #[arg(long, value_name = "SD", default_value_t = DEFAULT.noise)]
    #[arg(default_value_if("cohort", ArgPredicate::IsPresent, "1"))]
    noise: f64,
    /// The share of cells that are missing
    #[arg(long, value_name = "SHARE", default_value_t = DEFAULT.missing)]
    missing: f64,
}

impl SimulateArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        let Self { output, features, times, step, clusters, rhythmic, noise, missing, .. } = self;
        let replicates = self.cohort.unwrap_or(self.replicates);
        self.sheet.iter().try_for_each(|sheet| claim_file(sheet, session))?;
        ValueFormat::of(&output)?;
        claim_file(&output, session)?;
        // The files need not exist, but claiming them has created their directories.
        let is_output = |sheet: &PathBuf| {
            sheet.file_name() == output.file_name()
                && is_same_file(get_parent_directory(sheet), get_parent_directory(&output))
                    .unwrap_or(false)
        };
        ensure!(
            !self.sheet.as_ref().is_some_and(is_output),
            "--sheet and -o must be different files"
        );
        // Ids and sample names count too, in a narrow or a short table.
        let bytes = 8.0 * (features as f64 + 32.0) * (times as f64 * replicates as f64 + 16.0);
        // A cohort also has a factor for each cluster in each subject, and in each sample.
        let factor_count = self.cohort.unwrap_or(0) as f64 * (times as f64 + 1.0) * clusters as f64;
        let hint = if 8.0 * factor_count > bytes { "lower --clusters" } else { "lower --features" };
        Need::new("such a table", bytes + 8.0 * factor_count).or(hint).check(session.memory)?;
        let course =
            TimeCourse { features, times, step, replicates, clusters, rhythmic, noise, missing };
        let style = ValueStyle { annotations: true, ..ValueStyle::default() };
        let Some(sheet) = self.sheet else {
            return io::write_values(&output, &course.generate(session.seed)?, style);
        };
        let table = course.generate_cohort(session.seed)?;
        io::write_values(&output, &table, style)?;
        io::write_sheet(&sheet, &table.design)
    }
}
