//! `cotempo neighbors`: each feature's best matches, or every pair above a score.

use std::path::PathBuf;

use clap::{ArgGroup, Args};

use super::compare::CompareArgs;
use super::output::claim_file;
use super::session::Session;
use crate::engine::{Comparison, Selection};
use crate::error::ensure;
use crate::io::{disk, tsv};
use crate::{Progress, Result};

#[derive(Args)]
#[command(group = ArgGroup::new("rule").required(true))]
pub(super) struct NeighborsArgs {
    /// Write each feature's K best others, best first
    #[arg(short, group = "rule", value_parser = clap::value_parser!(u32).range(1..))]
    k: Option<u32>,
    /// Write each pair whose correlation is above R, once
    #[arg(long, group = "rule", value_name = "R", allow_negative_numbers = true)]
    min_score: Option<f64>,
    /// Write each pair whose distance is below D, once
    #[arg(long, group = "rule", value_name = "D")]
    max_distance: Option<f64>,
    /// The edge list to write, as TSV
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    #[command(flatten)]
    compare: CompareArgs,
}

impl NeighborsArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        let in_range = self.min_score.is_none_or(|r| (-1.0..1.0).contains(&r));
        ensure!(in_range, "--min-score must be a correlation from -1 to below 1");
        let (is_correlation, threshold) =
            (self.compare.metric()?.is_correlation(), self.min_score.or(self.max_distance));
        ensure!(
            is_correlation || self.min_score.is_none(),
            "this metric is a distance; use --max-distance"
        );
        ensure!(
            !is_correlation || self.max_distance.is_none(),
            "this metric is a correlation; use --min-score"
        );
        claim_file(&self.output, session)?;
        let loaded = self.compare.load(session, Comparison::work)?;
        let mut selection = Selection {
            k: self.k.unwrap_or(0) as usize,
            thresholds: threshold.into_iter().collect(),
            memory: session.memory,
        };
        let pairs = selection.admit(loaded.pairs.comparison(), session.memory)?;
        let ids = [&loaded.rows, loaded.columns()].map(|side| disk::bytes_per_id(side.side().ids));
        let bytes = pairs * (ids[0] + ids[1] + disk::BYTES_PER_NUMBER);
        disk::check_room(&self.output, bytes, "keep fewer pairs")?;
        loaded.start_pass("finding neighbours", session);
        let selected = loaded.pairs.select(&selection, session.console)?;
        if let Some(r) = threshold.filter(|_| selected.iter_above_unordered().next().is_none()) {
            log::warn!("no pair passes {r}, so the graph is empty; loosen the threshold or use -k");
        }

        session.console.stage("writing", 0);
        let header = ["source", "target", "score"];
        let [mut a, mut b] = [String::new(), String::new()];
        let (sources, targets) =
            (loaded.rows.packed_ids(&mut a), loaded.columns().packed_ids(&mut b));
        tsv::write(&self.output, &header, selected.nearest.len(), |row, lines| {
            let nearest = selected.nearest[row].iter().map(|other| (other.column, other.score));
            let above: Vec<_> = selected.above(row).into_iter().map(|(column, _)| column).collect();
            let scores = loaded.pairs.comparison().scores(row, &above);
            for (column, score) in nearest.chain(above.into_iter().zip(scores)) {
                lines.text(sources[row]).text(targets[column as usize]).number(score).end();
            }
        })?;
        // The process is about to end, and freeing something for every row would only delay that.
        std::mem::forget((selected, loaded));
        Ok(())
    }
}
