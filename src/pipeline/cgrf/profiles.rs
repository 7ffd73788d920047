//! The time courses that CGRF compares, and finding a target among them.

use ndarray::Array2;

use crate::Result;
use crate::distance::{Usable, z_score};
use crate::error::{ensure, invalid};
use crate::preprocess::{Prepared, SetAside};
use crate::table::{Table, TimeUnit};

const SUGGESTIONS: usize = 3;
/// How alike two names must be, from 0 to 1, for one to be suggested.
const ALIKE: f64 = 0.4;

/// Z-scored replicate means.
#[derive(Clone, Debug, PartialEq)]
pub struct Profiles {
    /// Each feature's id.
    pub ids: Vec<String>,
    /// Each feature's row in the table, ascending.
    pub rows: Vec<usize>,
    /// The time points.
    pub times: Vec<f64>,
    /// Their unit, if the input states one.
    pub unit: Option<TimeUnit>,
    /// Features by times.
    pub values: Array2<f64>,
}

impl Profiles {
    /// The rows that preprocessing kept, less those that are constant or still have gaps.
    pub(super) fn of(prepared: &Prepared) -> Result<Self> {
        let table = &prepared.table;
        let points = table.design.time_points()?;
        ensure!(
            points.len() >= 3,
            "too few time points: a time course needs 3, not {}",
            points.len()
        );
        let kept: Vec<_> =
            (0..table.ids.len()).filter(|&row| prepared.set_aside[row].is_none()).collect();
        // The VAR needs every replicate, so here one gap makes a gap of the mean.
        let mean = |(at, point): (usize, usize)| {
            let (row, columns) = (prepared.row(kept[at]), &points[point].columns);
            columns.iter().map(|&column| row[column]).sum::<f64>() / columns.len() as f64
        };
        let means = Array2::from_shape_fn((kept.len(), points.len()), mean);
        let ids: Vec<_> = kept.iter().map(|&row| table.ids[row].clone()).collect();
        let Usable { rows, mut values } = Usable::screen(means, &ids, "time courses")?;
        z_score(&mut values);
        Ok(Self {
            ids: rows.iter().map(|&at| ids[at].clone()).collect(),
            rows: rows.iter().map(|&at| kept[at]).collect(),
            times: points.iter().map(|point| point.time).collect(),
            unit: table.design.unit,
            values,
        })
    }

    /// The feature called `id`.
    pub(super) fn find(&self, id: &str, prepared: &Prepared) -> Result<usize> {
        let table = &prepared.table;
        let row = table.ids.iter().position(|known| known == id).ok_or_else(|| {
            match suggest(id, table).join(", ") {
                none if none.is_empty() => {
                    invalid!("there is no feature \"{id}\"; the ids look like {}", table.ids[0])
                }
                names => invalid!("there is no feature \"{id}\"; did you mean {names}?"),
            }
        })?;
        self.rows.binary_search(&row).map_err(|_| match prepared.set_aside[row] {
            None if prepared.row(row).iter().any(|value| value.is_nan()) => {
                invalid!("the target {id} has missing values; pass --impute knn")
            }
            reason => invalid!(
                "the target {id} is among the rows set aside: those {}",
                reason.unwrap_or(SetAside::Constant)
            ),
        })
    }
}

/// The ids most like `wanted`, in whole, in one part (`Aanat|Q64666`) or in an annotation.
fn suggest<'a>(wanted: &str, table: &'a Table) -> Vec<&'a str> {
    let wanted = wanted.trim().to_lowercase();
    let likeness = |name: &str| strsim::normalized_levenshtein(&wanted, &name.to_lowercase());
    let score = |(row, id): (usize, &'a String)| {
        let cells = table.annotations.iter().map(|column| column.cells[row].as_str());
        let names = cells.chain(id.split(['|', ';', '_', '.', ' '])).chain([id.as_str()]);
        // Far longer names cannot be alike, and would be slow to compare.
        let names = names.filter(|name| name.len().abs_diff(wanted.len()) <= 20);
        (names.map(likeness).fold(0.0, f64::max), id.as_str())
    };
    let mut alike: Vec<_> =
        table.ids.iter().enumerate().map(score).filter(|s| s.0 >= ALIKE).collect();
    alike.sort_by(|a, b| b.0.total_cmp(&a.0));
    alike.into_iter().take(SUGGESTIONS).map(|(_, id)| id).collect()
}
