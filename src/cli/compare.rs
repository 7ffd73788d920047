//! What the commands that compare rows share: reading the tables and loading them on an engine.

use std::path::{Path, PathBuf};

use clap::Args;
use ndarray::{Array2, Axis};

use super::input::InputArgs;
use super::metric::{MetricArgs, MetricName};
use super::session::Session;
use crate::distance::{Gaps, Metric, Series};
use crate::engine::{Comparison, Engine, Pairs};
use crate::io::matrix::Side;
use crate::table::Table;
use crate::{Progress, Result};

/// A table's features, and which of them the engine has.
pub(super) struct Features {
    ids: Vec<String>,
    scored: Vec<usize>,
    samples: Option<Vec<String>>,
}

impl Features {
    /// Reads a table, and returns the values of its usable rows too.
    pub fn read(
        path: &Path,
        metric: Metric,
        input: &InputArgs,
        session: &Session,
    ) -> Result<(Self, Array2<f64>)> {
        Self::from_table(input.read(path, session)?, path, metric)
    }

    fn from_table(table: Table, path: &Path, metric: Metric) -> Result<(Self, Array2<f64>)> {
        let Series { ids, samples, usable } =
            metric.series(table, Gaps::Keep, &path.display().to_string())?;
        Ok((Self { ids, scored: usable.rows, samples }, usable.values))
    }

    /// The ids of the engine's rows, copied side by side into `text` so that the cache can hold them.
    pub fn packed_ids<'a>(&self, text: &'a mut String) -> Vec<&'a str> {
        let ids = || self.scored.iter().map(|&row| self.ids[row].as_str());
        *text = ids().collect();
        let mut rest = text.as_str();
        let next = |id: &str| {
            let packed;
            (packed, rest) = rest.split_at(id.len());
            packed
        };
        ids().map(next).collect()
    }

    pub fn side(&self) -> Side<'_> {
        Side { ids: &self.ids, scored: &self.scored }
    }
}

#[derive(Args)]
pub(super) struct CompareArgs {
    /// The table, or - for standard input
    table: PathBuf,
    /// Take the second of each pair from this table
    #[arg(long, value_name = "TABLE")]
    against: Option<PathBuf>,
    #[command(flatten)]
    metric: MetricArgs,
    #[command(flatten)]
    input: InputArgs,
}

/// Tables that are ready on an engine.
pub(super) struct Loaded {
    pub pairs: Pairs,
    pub rows: Features,
    against: Option<Features>,
}

impl Loaded {
    pub fn columns(&self) -> &Features {
        self.against.as_ref().unwrap_or(&self.rows)
    }

    /// Starts a stage of one pass over the pairs.
    pub fn start_pass(&self, name: &str, session: &Session) {
        let (rows, columns) = self.pairs.comparison().shape();
        session.console.stage(name, rows as u64 * columns as u64);
    }
}

impl CompareArgs {
    pub fn metric(&self) -> Result<Metric> {
        self.metric.resolve(MetricName::PEARSON)
    }

    /// Loads the tables on a device that suits this much `work`.
    pub fn load(&self, session: &Session, work: fn(&Comparison) -> f64) -> Result<Loaded> {
        let metric = self.metric()?;
        let paths = Vec::from_iter([&self.table].into_iter().chain(&self.against));
        let mut tables = self.input.read_all(&paths, session)?;
        let (rows, values) = Features::from_table(tables.remove(0), &self.table, metric)?;
        let prepare = |(path, table): (&PathBuf, Table)| -> Result<_> {
            let (columns, mut values) = Features::from_table(table, path, metric)?;
            if let Some((names, wanted)) = columns.samples.as_ref().zip(rows.samples.as_ref()) {
                values = match_samples(values, names, wanted, path);
            }
            Ok((columns, values))
        };
        let (against, others) =
            self.against.as_ref().zip(tables.pop()).map(prepare).transpose()?.unzip();
        let blamed = self.against.as_ref().unwrap_or(&self.table);
        let comparison =
            metric.comparison(values, others).map_err(|error| error.in_file(blamed))?;
        let pairs = Engine::open(&session.device, work(&comparison))?.load(comparison)?;
        Ok(Loaded { pairs, rows, against })
    }
}

/// Puts the samples in the order of `wanted`, if they have the same names.
fn match_samples(
    values: Array2<f64>,
    names: &[String],
    wanted: &[String],
    path: &Path,
) -> Array2<f64> {
    if names == wanted || names.len() != wanted.len() {
        return values;
    }
    let mut unused: Vec<_> = names.iter().map(Some).collect();
    let mut take =
        |name| unused.iter_mut().position(|other| other.take_if(|other| *other == name).is_some());
    match wanted.iter().map(&mut take).collect::<Option<Vec<_>>>() {
        Some(order) => values.select(Axis(1), &order),
        None => {
            log::warn!(
                "{}: its sample names differ, so samples are paired in order",
                path.display()
            );
            values
        }
    }
}
