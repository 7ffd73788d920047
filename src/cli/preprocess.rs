//! `cotempo preprocess`, and the options of every command that preprocesses.

use std::path::PathBuf;

use clap::{Args, ValueEnum};
use serde_json::json;

use super::denoise::DenoiseArgs;
use super::input::InputArgs;
use super::output::Folder;
use super::session::Session;
use crate::io::{self, ValueStyle, tsv};
use crate::preprocess::{
    self, Batch, Courses, Denoise, Denoised, Denoising, Options, Prepared, Transform,
};
use crate::{Error, Progress, Result};

const VALUES: &str = "values.tsv";
const SET_ASIDE: &str = "set_aside.tsv";
const BATCH_TRENDS: &str = "batch_trends.tsv";
const DENOISED: &str = "denoised.tsv";
const STYLE: ValueStyle = ValueStyle { exact: false, annotations: true };

#[derive(Args)]
pub(super) struct PreprocessArgs {
    /// A table of features by samples
    input: PathBuf,
    /// The folder for the results
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Follow LIMBR: quantile normalisation, then batch removal that does not protect the design
    #[arg(long)]
    as_published: bool,
    #[command(flatten)]
    steps: StepArgs,
    #[command(flatten)]
    denoising: DenoiseArgs,
    #[command(flatten)]
    reading: InputArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Preprocessing")]
pub(super) struct StepArgs {
    /// How to bring the values to a log scale
    #[arg(long, value_enum, default_value_t, value_name = "SCALE")]
    transform: Transform,
    /// Set aside rows with a larger share of missing values
    #[arg(long, value_name = "SHARE", value_parser = share, default_value_t = Options::default().max_missing)]
    max_missing: f64,
    /// Set aside, as unexpressed, rows with a larger share of zeros
    #[arg(long, value_name = "SHARE", value_parser = share, default_value_t = Options::default().max_zeros)]
    max_zeros: f64,
    /// How to fill gaps [default: knn in `preprocess`, in `cgrf` and with --as-published, else none]
    #[arg(long, value_enum, value_name = "METHOD")]
    impute: Option<Impute>,
    /// Give every sample the same distribution of values
    #[arg(long)]
    quantile: bool,
    /// Remove batch effects, keeping this design's signal [default: none]
    #[arg(long, value_enum, value_name = "DESIGN")]
    batch: Option<Batch>,
    /// Average the rows that share a value in this annotation column, such as Protein
    #[arg(long, value_name = "COLUMN")]
    roll_up: Option<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Impute {
    /// The mean of the ten nearest rows; complete ones, if there are many
    Knn,
    /// Leave them
    None,
}

/// Parses a number from 0 to 1.
pub(super) fn share(text: &str) -> Result<f64, &'static str> {
    text.parse()
        .ok()
        .filter(|share| (0.0..=1.0).contains(share))
        .ok_or("expected a number from 0 to 1")
}

impl StepArgs {
    /// The same steps, but filling gaps unless the user said not to.
    pub fn imputing(self) -> Self {
        Self { impute: self.impute.or(Some(Impute::Knn)), ..self }
    }

    pub fn options(&self, as_published: bool, session: &Session) -> Options {
        Options {
            transform: self.transform,
            max_missing: self.max_missing,
            max_zeros: self.max_zeros,
            impute: self.impute.map_or(as_published, |method| method == Impute::Knn),
            quantile: self.quantile || as_published,
            batch: self.batch.unwrap_or(if as_published { Batch::Circadian } else { Batch::None }),
            unprotected: as_published,
            roll_up: self.roll_up.clone(),
            seed: session.seed,
            memory: session.memory,
        }
    }
}

impl PreprocessArgs {
    pub fn run(mut self, session: &Session) -> Result<()> {
        let folder =
            Folder::claim(&self.output, &[VALUES, SET_ASIDE, BATCH_TRENDS, DENOISED], session)?;
        let denoising =
            Some(self.denoising.settings(Denoise::None)?).filter(|d| d.method != Denoise::None);
        let usual = if denoising.is_some() { Impute::None } else { Impute::Knn };
        self.steps.impute.get_or_insert(usual);
        let mut options = self.steps.options(self.as_published, session);
        let table = self.reading.read(&self.input, session)?;
        let in_file = |error: Error| error.in_file(&self.input);
        let mut prepared = preprocess::run(table, &options, session.console).map_err(in_file)?;
        let denoise = |settings: Denoising| {
            // Filling the gaps keeps the table as it was measured, and makes one of the curves.
            settings
                .need(&prepared.table)?
                .and(3.0 * prepared.table.bytes())
                .check(session.memory)?;
            session.console.stage("denoising", 0);
            let courses = Courses::of(&mut prepared)?;
            let denoised = Denoised::new(&courses, settings)?;
            Ok((denoised.fill(&courses, &mut prepared), denoised.settings))
        };
        let (curves, denoising) = denoising.map(denoise).transpose().map_err(in_file)?.unzip();
        if prepared.has_imputed() || !prepared.surrogates.trends().is_empty() {
            log::warn!(
                "a test would take every value in {VALUES} as measured; for sound p-values, give \
                 `rhythms` or `dcaf` the original table and these options"
            );
        }
        options.transform = prepared.transform;
        let parameters =
            json!({"input": self.reading, "preprocess": options, "denoise": denoising});
        folder.write(&self.reading.files(&[&self.input]), parameters, |folder| {
            write(folder, &prepared)?;
            curves
                .iter()
                .try_for_each(|table| io::write_values(&folder.file(DENOISED), table, STYLE))
        })
    }
}

fn write(folder: &Folder, prepared: &Prepared) -> Result<()> {
    let Prepared { table, set_aside, surrogates, .. } = prepared;
    io::write_rows(&folder.file(VALUES), table, STYLE, |row| set_aside[row].is_none())?;
    tsv::write(&folder.file(SET_ASIDE), &["id", "status"], set_aside.len(), |row, line| {
        if let Some(reason) = set_aside[row] {
            line.text(&table.ids[row]).text(reason.name()).end();
        }
    })?;
    let trends = surrogates.trends();
    let names = (1..=trends.len()).map(|number| format!("trend{number}"));
    let header: Vec<String> = ["sample".to_owned()].into_iter().chain(names).collect();
    tsv::write(&folder.file(BATCH_TRENDS), &header, table.design.samples.len(), |at, line| {
        line.text(&table.design.samples[at].name);
        trends.iter().fold(line, |line, trend| line.number(trend[at])).end();
    })
}
