//! Averaging peptides into proteins, or probes into genes.

use std::collections::{BTreeSet, HashMap};

use ndarray::Array2;

use super::SetAside;
use crate::Result;
use crate::error::{ensure, invalid};
use crate::stats::summary::mean;
use crate::table::Table;
use crate::text::{count, some_of};

/// The rows that share each value of an annotation, in order of first appearance.
pub(super) struct Groups {
    column: usize,
    members: Vec<Vec<usize>>,
}

impl Groups {
    pub fn by(table: &Table, name: &str) -> Result<Self> {
        let names = || table.annotations.iter().map(|column| column.name.as_str());
        let column =
            names().position(|known| known.eq_ignore_ascii_case(name)).ok_or_else(|| {
                let known = if names().len() == 0 { "none".into() } else { some_of(names()) };
                invalid!("--roll-up: no annotation column is called \"{name}\" (found: {known})")
            })?;
        let cells = &table.annotations[column].cells;
        let mut rows: Vec<usize> = (0..cells.len()).collect();
        rows.retain(|&row| !matches!(cells[row].trim(), "" | "NA"));
        if let unnamed @ 1.. = cells.len() - rows.len() {
            log::warn!("left out {} with no {name}", count(unnamed, "row"));
        }
        let shared = shared_ids(table, cells, &rows);
        if !shared.is_empty() {
            let (ids, examples) = (count(shared.len(), "id"), some_of(&shared));
            log::warn!("left out {ids} listed under more than one {name} ({examples})");
            rows.retain(|&row| !shared.contains(unnumbered(&table.ids[row])));
        }
        ensure!(!rows.is_empty(), "--roll-up: no row has one {name} of its own");

        let (mut members, mut groups) = (Vec::<Vec<usize>>::new(), HashMap::new());
        for row in rows {
            let group = *groups.entry(&cells[row]).or_insert(members.len());
            members.resize(members.len().max(group + 1), Vec::new());
            members[group].push(row);
        }
        Ok(Self { column, members })
    }

    /// Each group's mean. Members are first moved to the group's level, so that a gap in an
    /// abundant peptide does not read as a dip in its protein.
    pub fn average(&self, values: &Array2<f64>) -> Array2<f64> {
        let levels: Vec<f64> =
            values.rows().into_iter().map(|row| mean(row.iter().copied())).collect();
        Array2::from_shape_fn((self.members.len(), values.ncols()), |(group, column)| {
            let rows = self.members[group].iter();
            mean(rows.clone().map(|&row| levels[row]))
                + mean(rows.map(|&row| values[[row, column]] - levels[row]))
        })
    }

    /// The table of groups, with the annotations that are the same throughout each. A group is set
    /// aside when all its rows were.
    pub fn roll_up(
        &self,
        table: &Table,
        set_aside: &[Option<SetAside>],
    ) -> (Table, Vec<Option<SetAside>>) {
        let firsts: Vec<usize> = self.members.iter().map(|rows| rows[0]).collect();
        let mut groups = table.select_rows(&firsts);
        groups.values = self.average(&table.values);
        groups.ids = groups.annotations[self.column].cells.clone();
        let mut shared = table.annotations.iter().enumerate().map(|(at, column)| {
            let uniform = |rows: &Vec<usize>| {
                rows.iter().all(|&row| column.cells[row] == column.cells[rows[0]])
            };
            at != self.column && self.members.iter().all(uniform)
        });
        groups.annotations.retain(|_| shared.next() == Some(true));
        log::info!("rolled {} up into {}", count(table.ids.len(), "row"), firsts.len());
        // `None`, for a row that was kept, is the least.
        let reason = |rows: &Vec<usize>| rows.iter().map(|&row| set_aside[row]).min().flatten();
        (groups, self.members.iter().map(reason).collect())
    }
}

/// The ids that appear in several groups: peptides that cannot say which protein changed.
fn shared_ids<'a>(table: &'a Table, groups: &[String], rows: &[usize]) -> BTreeSet<&'a str> {
    let mut first_group = HashMap::new();
    let ids = rows.iter().map(|&row| (unnumbered(&table.ids[row]), &groups[row]));
    let shared = ids.filter(|&(id, group)| *first_group.entry(id).or_insert(group) != group);
    shared.map(|(id, _)| id).collect()
}

/// An id without the `#2` that reading gives to a repeat.
fn unnumbered(id: &str) -> &str {
    let numbered = id.rsplit_once('#').filter(|(_, number)| number.parse::<u32>().is_ok());
    numbered.map_or(id, |(stem, _)| stem)
}

#[cfg(test)]
mod tests {
    use ndarray::array;

    use crate::preprocess::tests::table;
    use crate::preprocess::{Options, SetAside, run};
    use crate::table::Annotation;

    #[test]
    fn a_gap_in_one_peptide_is_no_dip_in_the_protein() {
        const NA: f64 = f64::NAN;
        let mut peptides = table(array![[1.0, 2.0, 3.0], [NA, NA, 1.0], [21.0, NA, 23.0]]);
        let column = |name: &str, cells: [&str; 3]| Annotation {
            name: name.into(),
            cells: cells.map(String::from).into(),
        };
        peptides.annotations = vec![
            column("Charge", ["2", "2", "3"]),
            column("Protein", ["P9", "P1", "P9"]),
            column("Gene", ["Dbp", "Tef", "Dbp"]),
        ];
        let options = Options { roll_up: Some("protein".into()), ..Options::default() };
        let proteins = run(peptides, &options, &()).unwrap();
        assert_eq!(proteins.table.ids, ["P9", "P1"]);
        assert_eq!(proteins.row(0), [11.0, 12.0, 13.0]);
        assert_eq!(proteins.set_aside, [None, Some(SetAside::Missing)]);
        let [gene] = &proteins.table.annotations[..] else { panic!("one annotation is shared") };
        assert_eq!(gene.cells, ["Dbp", "Tef"]);
    }

    #[test]
    fn a_peptide_of_two_proteins_counts_for_neither() {
        let mut peptides = table(array![[2.0, 4.0], [9.0, 9.5], [9.0, 9.5], [4.0, 6.0]]);
        peptides.ids = ["AK", "LR", "LR#2", "AK#2"].map(String::from).into();
        let cells = ["P1", "P1", "P2", "P1"].map(String::from).into();
        peptides.annotations = vec![Annotation { name: "Protein".into(), cells }];
        let options = Options { roll_up: Some("Protein".into()), ..Options::default() };
        assert_eq!(run(peptides, &options, &()).unwrap().table.values, array![[3.0, 5.0]]);
    }
}
