//! `cotempo matrix`: the score of every pair of features.

use std::path::PathBuf;

use clap::Args;
use ndarray::ArrayView2;

use super::compare::CompareArgs;
use super::output::claim_file;
use super::session::Session;
use crate::engine::{Comparison, Pairs, Sign, SoftThreshold};
use crate::error::ensure;
use crate::io::ValueFormat;
use crate::io::matrix::MatrixWriter;
use crate::{Progress, Result};

#[derive(Args)]
pub(super) struct MatrixArgs {
    /// The file to write: .npy (32-bit floats), .tsv or .csv
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Write the weights of a network instead: correlations raised to this power
    #[arg(long, value_name = "B")]
    power: Option<f64>,
    /// What becomes of a negative correlation r, with --power
    #[arg(long, default_value = "positive", requires = "power")]
    sign: Sign,
    /// Write the topological overlap of those weights: how far two features share their neighbours
    #[arg(long, requires = "power", conflicts_with = "against")]
    overlap: bool,
    #[command(flatten)]
    compare: CompareArgs,
}

impl MatrixArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        ValueFormat::of(&self.output)?;
        let soft = self.power.map(|power| SoftThreshold::new(self.sign, power)).transpose()?;
        ensure!(
            soft.is_none() || self.compare.metric()?.is_correlation(),
            "--power needs a correlation, not a distance"
        );
        claim_file(&self.output, session)?;
        let work = if self.overlap { Comparison::estimate_overlap_work } else { Comparison::work };
        let loaded = self.compare.load(session, work)?;
        let need = if self.overlap {
            Pairs::estimate_overlap_matrix_memory
        } else {
            Pairs::estimate_matrix_memory
        };
        let available_memory = need(&loaded.pairs).spare(session.memory)?;
        let mut writer =
            MatrixWriter::create(&self.output, loaded.rows.side(), loaded.columns().side())?;
        if let Some(soft) = soft.filter(|_| self.overlap) {
            let write = |first, band: ArrayView2<f32>| writer.write(first, band);
            loaded.pairs.stream_overlap_matrix(soft, available_memory, session.console, write)?;
            return writer.finish();
        }
        loaded.start_pass("writing the matrix", session);
        let write = |first, band: ArrayView2<f32>| {
            writer.write(first, band).map(|()| session.console.advance(band.len() as u64))
        };
        let comparison = loaded.pairs.comparison();
        let fits =
            (comparison.shape().0 as u64).pow(2) * size_of::<f32>() as u64 <= available_memory.0;
        if comparison.is_costly() && comparison.is_symmetric() && fits {
            loaded.pairs.stream_mirrored_matrix(write)?;
        } else {
            loaded.pairs.stream_matrix(soft, write)?;
        }
        writer.finish()
    }
}
