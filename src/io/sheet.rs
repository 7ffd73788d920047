//! Small tables of text, such as sample sheets, and joining a sheet to a table's samples.

use std::collections::HashMap;
use std::path::Path;

use super::text::Head;
use super::{ReadOptions, open_text, source, tsv};
use crate::Result;
use crate::error::ensure;
use crate::table::vocabulary::Role;
use crate::table::{Annotation, Design};
use crate::text::{count, some_of};

/// Reads a table with a header as columns of text, from delimited text or a workbook.
///
/// # Errors
/// If the file cannot be read or its rows are ragged. The message names the file.
pub fn read_columns(path: &Path, options: &ReadOptions) -> Result<Vec<Annotation>> {
    let read = || {
        let mut text = open_text(path, options)?;
        let head = Head::find(&mut text)?;
        text.skip_through(&head.header);
        let column = |name: &String| Annotation { name: name.clone(), cells: Vec::new() };
        let mut columns: Vec<_> = head.header.cells.iter().map(column).collect();
        let mut bytes = 0;
        head.each_row(&mut text, |cells, _| {
            for (column, cell) in columns.iter_mut().zip(cells) {
                bytes += source::size_of_text(cell);
                column.cells.push(cell.to_string());
            }
            source::ensure_fits(bytes, options.memory())
        })?;
        ensure!(!columns[0].cells.is_empty(), "there are no rows below the header");
        Ok(columns)
    };
    read().map_err(|error| error.in_file(path))
}

/// Writes a design as a sample sheet, to edit and pass back. A `.csv` name gives commas.
///
/// # Errors
/// If the file cannot be written.
pub fn write_sheet(path: &Path, design: &Design) -> Result<()> {
    let columns = design.to_sheet();
    let header: Vec<&str> = columns.iter().map(|column| column.name.as_str()).collect();
    tsv::write(path, &header, design.samples.len(), |row, line: &mut tsv::Lines| {
        columns.iter().fold(line, |line, column| line.text(&column.cells[row])).end();
    })
}

/// The sheet that the user passed.
pub(super) struct Sheet<'a> {
    path: &'a Path,
    columns: Vec<Annotation>,
}

impl<'a> Sheet<'a> {
    pub fn read(path: &'a Path, options: &ReadOptions) -> Result<Self> {
        let (mut columns, mut seen) = (read_columns(path, options)?, HashMap::new());
        for column in columns.iter_mut().filter(|column| !column.name.is_empty()) {
            let times = seen.entry(column.name.clone()).and_modify(|n| *n += 1).or_insert(1);
            if *times > 1 {
                column.name += &format!(" ({times})");
            }
        }
        Ok(Self { path, columns })
    }

    pub fn get_columns(&self) -> &[Annotation] {
        &self.columns
    }

    /// All cells of the column that names the samples of `design`.
    pub fn get_sample_names(&self, design: &Design) -> &[String] {
        let names = Vec::from_iter(design.samples.iter().map(|sample| sample.name.clone()));
        &self.columns[self.best_match(&names).column].cells
    }

    /// For each of `names`, whether the sheet has it.
    pub fn lists(&self, names: &[String]) -> Vec<bool> {
        self.best_match(names).rows.iter().map(Option::is_some).collect()
    }

    /// The sheet's other columns, with one cell for each of `names`.
    pub fn join(&self, names: &[String], notes: &mut Vec<String>) -> Result<Vec<Annotation>> {
        let Match { column: key, rows, renamed } = self.best_match(names);
        let (sheet, listed) = (self.path.display(), &self.columns[key].cells);
        let mut is_used = vec![false; listed.len()];
        rows.iter().flatten().for_each(|&row| is_used[row] = true);
        let unused: Vec<_> = (0..listed.len()).filter(|&row| !is_used[row]).collect();
        let unused_names = some_of(unused.iter().map(|&row| &listed[row]));
        let absent = names.iter().zip(&rows).filter(|(_, row)| row.is_none()).map(|(name, _)| name);
        ensure!(
            rows.iter().all(Option::is_some),
            "{sheet} must list each sample once, which it does not for {}{}. Correct the names, or \
             list columns that are not samples with --annotations",
            some_of(absent),
            if unused.is_empty() { String::new() } else { format!("; it also has {unused_names}") }
        );
        if let Some(at) = renamed {
            let listed = &listed[rows[at].unwrap_or_default()];
            notes.push(format!("matched names spelled otherwise, as {} to {listed}", names[at]));
        }
        if !unused.is_empty() {
            let samples = count(unused.len(), "sample");
            notes.push(format!("{sheet} lists {samples} that this table lacks: {unused_names}"));
        }
        // The names can be times, or subjects, as well.
        let is_kept = |(at, column): &(usize, &Annotation)| {
            !column.name.is_empty() && (*at != key || Role::of(&column.name).is_time())
        };
        let aligned = |(_, column): (usize, &Annotation)| Annotation {
            name: column.name.clone(),
            cells: rows.iter().flatten().map(|&row| column.cells[row].clone()).collect(),
        };
        Ok(self.columns.iter().enumerate().filter(is_kept).map(aligned).collect())
    }

    /// The match with the first of the columns that hold most of the names.
    fn best_match(&self, names: &[String]) -> Match {
        let attempt = |(column, listed): (usize, &Annotation)| {
            let mut rows = pair_up(names, &listed.cells, str::to_owned);
            let mut renamed = None;
            if rows.contains(&None) {
                let loose = pair_up(names, &listed.cells, as_r_writes_it);
                if loose.iter().flatten().count() > rows.iter().flatten().count() {
                    renamed =
                        (0..names.len()).find(|&at| rows[at].is_none() && loose[at].is_some());
                    rows = loose;
                }
            }
            Match { column, rows, renamed }
        };
        let attempts = self.columns.iter().enumerate().rev().map(attempt);
        attempts.max_by_key(|found| found.rows.iter().flatten().count()).expect("there is a column")
    }
}

struct Match {
    column: usize,
    rows: Vec<Option<usize>>,
    /// A sample that matched only loosely.
    renamed: Option<usize>,
}

/// The row of each name. Equal names pair up in order, if both sides have equally many.
fn pair_up(names: &[String], listed: &[String], key: fn(&str) -> String) -> Vec<Option<usize>> {
    let mut groups: HashMap<String, (Vec<usize>, Vec<usize>)> = HashMap::new();
    for (at, name) in names.iter().enumerate() {
        groups.entry(key(name)).or_default().0.push(at);
    }
    for (row, name) in listed.iter().enumerate() {
        groups.entry(key(name)).and_modify(|group| group.1.push(row));
    }
    let mut rows = vec![None; names.len()];
    for (samples, found) in groups.values() {
        let are_equal = samples.iter().all(|&at| names[at] == names[samples[0]]);
        if samples.len() == found.len() && are_equal {
            samples.iter().zip(found).for_each(|(&at, &row)| rows[at] = Some(row));
        }
    }
    rows
}

/// What is left of a name once R has made it a column name, in any case: `1-a` is `X1.a`.
fn as_r_writes_it(name: &str) -> String {
    let name = super::layout::without_bam(name);
    let bare = name.strip_prefix('X').filter(|rest| !rest.starts_with(char::is_alphabetic));
    bare.unwrap_or(name).to_lowercase().replace(|c: char| !c.is_alphanumeric(), ".")
}
