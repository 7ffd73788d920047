//! Technical replicates: columns that measure one specimen again, and so are no new evidence.

use ndarray::Array2;
use serde::Serialize;

use crate::stats::summary::mean;
use crate::table::Table;
use crate::text::{count, some_of};

/// What to do with samples that share their time and their subject or replicate.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Technical {
    /// Average them
    Mean,
    /// Add them up, as for the lanes of raw counts
    Sum,
    /// They are separate specimens: keep them as replicates
    Independent,
}

/// Merges the columns of each of the `specimens`, or raises a doubt if `how` is not given.
pub(super) fn settle(
    table: &mut Table,
    specimens: &[Vec<usize>],
    how: Option<Technical>,
    notes: &mut Vec<String>,
) {
    let Some(example) = specimens.iter().find(|columns| columns.len() > 1) else { return };
    let samples = &table.design.samples;
    let example = some_of(example.iter().map(|&at| &samples[at].name));
    let Some(how) = how else {
        table.design.doubt.get_or_insert(format!(
            "{example} share their time and their subject or replicate, so they may measure one \
             specimen; pass --technical mean, --technical sum for raw counts, or --technical \
             independent if they are separate specimens"
        ));
        return;
    };
    if how == Technical::Independent {
        return;
    }
    notes.push(format!(
        "merged technical replicates, such as {example}, into {}",
        count(specimens.len(), "sample")
    ));
    let firsts: Vec<usize> = specimens.iter().map(|columns| columns[0]).collect();
    let mut design = table.design.select(&firsts);
    for (merged, columns) in design.samples.iter_mut().zip(specimens) {
        merged
            .batch
            .take_if(|batch| columns.iter().any(|&at| samples[at].batch.as_ref() != Some(&*batch)));
        merged.traits.retain(|fact| columns.iter().all(|&at| samples[at].traits.contains(fact)));
        merged.replicate = 0;
    }
    design.number_replicates();
    table.values = Array2::from_shape_fn((table.ids.len(), specimens.len()), |(row, at)| {
        let scale = if how == Technical::Sum { specimens[at].len() as f64 } else { 1.0 };
        mean(specimens[at].iter().map(|&column| scale * table.values[[row, column]]))
    });
    table.design = design;
}
