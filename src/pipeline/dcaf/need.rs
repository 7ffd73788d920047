//! The memory that each part of an analysis takes, beyond what the process holds before it.

use super::{Approach, Fitting, Options};
use crate::engine::{Comparison, Selection};
use crate::io::rhythms::RHYTHM_COLUMNS;
use crate::memory::Need;
use crate::preprocess::Batch;
use crate::robustness::{Network, Plan, trial_bytes};
use crate::table::Table;
use crate::text::count;

/// Measured: the workbook, the page's search and the exported network all hold `clusters.tsv`.
const BYTES_PER_RESULT_CELL: f64 = 220.0;
const BYTES_PER_RESULT_ROW: f64 = 2200.0;
/// The columns of `clusters.tsv` besides rhythms and annotations.
const RESULT_COLUMNS: usize = 7;
/// Each model's score in a trial, as it is held, written and drawn.
const BYTES_PER_SCORE: f64 = 200.0;
/// The figures, and the fitter's grid.
const FIXED_BYTES: f64 = 16e6;

/// Fitting the tables, and storing them in the checkpoint and reading them back.
pub(super) fn fitting(tables: &[(String, Table)], fitting: &Fitting) -> Need {
    let steps = &fitting.preprocess;
    let copies = if steps.impute || steps.quantile || steps.batch != Batch::None { 5 } else { 2 };
    let bytes = |(_, table): &(String, Table)| {
        (copies * size_of::<f64>() * table.values.len() + 600 * table.ids.len()) as f64
    };
    let job = format!("fitting {}", features(tables));
    Need::new(job, FIXED_BYTES + tables.iter().map(bytes).sum::<f64>())
}

/// Writing the results and the report.
pub(super) fn results(tables: &[(String, Table)], fitting: &Fitting, options: &Options) -> Need {
    let annotations: usize = tables.iter().map(|(_, table)| table.annotations.len()).sum();
    let rhythms = fitting.rhythms.as_ref().map_or(0, |_| RHYTHM_COLUMNS.len());
    let columns = (RESULT_COLUMNS + rhythms + annotations) as f64;
    let rows: usize = tables.iter().map(|(_, table)| table.ids.len()).sum();
    let bytes = rows as f64 * (BYTES_PER_RESULT_ROW + columns * BYTES_PER_RESULT_CELL)
        + options.most_scores() * BYTES_PER_SCORE;
    Need::new(format!("the report on {}", features(tables)), FIXED_BYTES + bytes)
}

/// Clustering the curves as they are. A sample forecasts the edges of threshold networks.
pub(super) fn base(plan: &Plan, options: &Options, curves: &Comparison) -> Need {
    let rows = curves.shape().0;
    let clusters = (options.approach != Approach::Unweighted).then(|| options.most_clusters(rows));
    let edges = plan.networks.iter().map(|network| match *network {
        Network::Nearest(k) => (rows * k) as f64,
        Network::Above(threshold) => Selection::above(threshold).estimate_max_above(curves),
    });
    let bytes = trial_bytes((rows, curves.samples()), edges.sum(), clusters);
    Need::new(format!("clustering {}", count(rows, "curve")), bytes)
        .and(curves.packed_bytes())
        .or("lower --knn or --clusters, or raise --thresholds")
}

fn features(tables: &[(String, Table)]) -> String {
    count(tables.iter().map(|(_, table)| table.ids.len()).sum(), "feature")
}
