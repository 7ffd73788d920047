//! Telling from a table's first rows which way it lies, and what each column holds.

use std::collections::HashSet;

use rayon::prelude::*;

use super::assemble::Matrix;
use super::delimited::{self, Kind};
use super::number::{self, quoted};
use super::sheet::Sheet;
use super::text::{Head, Text};
use super::{ReadOptions, SamplesIn, facts, ids};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::table::vocabulary::{self, Role, key};
use crate::table::{Annotation, Design, may_be_time, states_time};
use crate::text::some_of;

/// Reads the body of a table that has a row for each feature or for each sample.
pub(super) fn read(
    text: &mut Text,
    head: &Head,
    sheet: Option<&Sheet>,
    options: &ReadOptions,
) -> Result<Matrix> {
    let header = &head.header.cells;
    ensure!(
        !head.rows.is_empty(),
        "there are no rows below the header on line {}",
        head.header.line
    );
    let listed = sheet.map_or_else(|| vec![false; header.len()], |sheet| sheet.lists(header));
    let columns: Vec<Column> =
        (0..header.len()).into_par_iter().map(|at| Column::new(head, at, listed[at])).collect();
    let samples_in = options.samples_in.unwrap_or_else(|| samples_in(head, &columns, sheet));
    let id = match &options.id_column {
        Some(name) => head.position(name, "--id-column")?,
        None => id_column(head, &columns, samples_in)?,
    };
    let mut kinds = match samples_in {
        SamplesIn::Columns => kinds_of_samples(&columns, id),
        SamplesIn::Rows => kinds_of_features(&columns),
    };
    // Several tables may be read with one list, so a table need not have them all.
    let is_named = |column: &Column| options.annotations.iter().any(|name| name == column.name);
    kinds.iter_mut().zip(&columns).filter(|(_, c)| is_named(c)).for_each(|(k, _)| *k = Kind::Text);
    if id != 0 && header[0].is_empty() {
        kinds[0] = Kind::Skip;
    }
    kinds[id] = Kind::Id;
    check(head, &columns, &kinds, id, options)?;

    let mut matrix = delimited::read(text, head, &kinds, options)?;
    matrix.annotations.retain(|column| !column.name.is_empty());
    if id != 0 && options.id_column.is_none() {
        matrix.notes.push(format!("the ids are in column {}", quoted(&header[id])));
    }
    let set_aside = columns.iter().zip(&kinds).filter(|(c, k)| c.numbers > 0 && **k == Kind::Text);
    let set_aside =
        set_aside.filter(|(c, _)| samples_in == SamplesIn::Columns || !c.role.is_time());
    let set_aside = some_of(set_aside.map(|(column, _)| column.name));
    if !set_aside.is_empty() {
        matrix.notes.push(match samples_in {
            SamplesIn::Columns => format!("taken as annotation, not as samples: {set_aside}"),
            SamplesIn::Rows => format!("taken as about the samples, not as features: {set_aside}"),
        });
    }
    if samples_in == SamplesIn::Rows {
        ids::drop_summaries(&mut matrix)?;
        return Ok(transposed(matrix, &header[id]));
    }
    facts::take_named_rows(&mut matrix)?;
    let short: Vec<String> = matrix.samples.iter().map(|n| without_bam(n).to_owned()).collect();
    if distinct(&short) == distinct(&matrix.samples) {
        matrix.samples = short;
    }
    Ok(matrix)
}

/// A sample's name without the folder and ending of its alignment file, as featureCounts gives it.
pub(super) fn without_bam(name: &str) -> &str {
    let endings = [".bam", ".sam", ".cram"];
    let Some(stem) = endings.iter().find_map(|ending| name.strip_suffix(ending)) else {
        return name;
    };
    let stem = stem.rsplit(['/', '\\']).next().unwrap_or(stem);
    stem.split_once("Aligned.").map_or(stem, |(stem, _)| stem.trim_end_matches(['_', '.']))
}

/// What the first rows show of a column.
struct Column<'a> {
    name: &'a str,
    /// How many cells are meant as numbers, and how many are other text.
    numbers: usize,
    words: usize,
    /// Whether the sample sheet has its name.
    is_listed: bool,
    /// Whether its name can be read as a time, and what it would say about samples.
    is_timed: bool,
    role: Role,
}

impl<'a> Column<'a> {
    fn new(head: &'a Head, at: usize, is_listed: bool) -> Self {
        let (mut numbers, mut words) = (0, 0);
        for cell in head.column(at) {
            if number::looks_numeric(cell) {
                numbers += 1;
            } else if !number::is_missing(cell) && cell.parse::<f64>().is_err() {
                words += 1;
            }
        }
        let name = &head.header.cells[at];
        let (is_timed, role) = (may_be_time(without_bam(name)), Role::of(name));
        Self { name, numbers, words, is_listed, is_timed, role }
    }

    /// A few numbers among words are ids that Excel has changed, and the like.
    fn is_text(&self) -> bool {
        self.words > 9 * self.numbers
    }

    /// Its name without the digits, which numbered samples share.
    fn stem(&self) -> String {
        self.name.replace(|c: char| c.is_ascii_digit(), "")
    }
}

/// Samples are in rows only if names or times say so; the shape says nothing.
fn samples_in(head: &Head, columns: &[Column], sheet: Option<&Sheet>) -> SamplesIn {
    let most = |found: usize, of: usize| 2 * found > of;
    let across = columns[1..].iter().filter(|column| column.is_listed || column.is_timed);
    let first: Vec<String> = head.column(0).map(str::to_owned).collect();
    let listed = sheet.map_or(0, |sheet| sheet.lists(&first).iter().filter(|&&is| is).count());
    // `T1` and `H2` are as likely to be features, as is anything under a header like `gene`.
    let corner = columns[0].name;
    let is_time = |name: &String| {
        let word = name.trim_end_matches(|c: char| c.is_ascii_digit());
        states_time(name) && (word.len() > 1 || vocabulary::describes_samples(corner))
    };
    let is_timed =
        first.iter().all(is_time) && (key(corner) == "id" || !vocabulary::names_features(corner));
    let has_times = || {
        let has_time = |c: &Column| c.role.is_time() && key(c.name).len() > 2;
        columns[0].role.is_time() || columns.iter().any(has_time)
    };
    // Features can be numbered, so only times that are stated outweigh those in the rows.
    let stated = across.clone().filter(|column| column.is_listed || states_time(column.name));
    let in_rows = match most(across.count(), columns.len() - 1) {
        true => !most(stated.count(), columns.len() - 1) && (is_timed || most(listed, first.len())),
        false if columns.iter().any(|column| column.is_listed) => false,
        false => is_timed || most(listed, first.len()) || has_times(),
    };
    if in_rows { SamplesIn::Rows } else { SamplesIn::Columns }
}

/// The first column, unless it holds nothing, row numbers, values or descriptions.
fn id_column(head: &Head, columns: &[Column], samples_in: SamplesIn) -> Result<usize> {
    let first = &columns[0];
    let counts_from = |start: usize| head.column(0).zip(start..).all(|(c, n)| c.parse() == Ok(n));
    let is_row_number = first.name.is_empty()
        && (counts_from(0) || counts_from(1) || head.column(0).all(str::is_empty));
    if samples_in == SamplesIn::Rows {
        let named = columns.iter().position(|column| column.role == Role::Name);
        return Ok(named.unwrap_or(0));
    }
    let is_kin = |column: &Column| column.numbers > 0 && column.stem() == first.stem();
    let has_kin = || first.stem() != first.name && columns[1..].iter().any(is_kin);
    let holds_values = first.numbers > first.words
        && !first.name.is_empty()
        && (first.is_listed || first.is_timed || has_kin());
    let named = columns.iter().position(|column| vocabulary::names_features(column.name));
    if is_row_number {
        return Ok(columns.get(1).filter(|c| c.is_text() || named == Some(1)).map_or(0, |_| 1));
    }
    if !holds_values {
        return Ok(named.filter(|_| vocabulary::describes_features(first.name)).unwrap_or(0));
    }
    named.or_else(|| columns.iter().position(Column::is_text)).ok_or_else(|| {
        invalid!(
            "the first column, {}, seems to hold values; add a header line and a column of ids if \
             they are missing, or pass --id-column",
            quoted(first.name)
        )
    })
}

/// A column that looks like a sample by its name or its cells is one, so a typo cannot hide it.
fn kinds_of_samples(columns: &[Column], id: usize) -> Vec<Kind> {
    let is_numeric = |&(at, column): &(usize, &Column)| at != id && column.numbers > column.words;
    let numeric = || columns.iter().enumerate().filter(is_numeric).map(|(_, column)| column);
    let timed = numeric().filter(|column| column.is_timed).count();
    let mostly_timed = 2 * timed > numeric().count();
    let stems: HashSet<String> = numeric().map(Column::stem).collect();
    let holds_values = |column: &Column| {
        if column.is_listed || (mostly_timed && column.is_timed) {
            return true;
        }
        let is_short = key(column.name).len() <= 2 && !vocabulary::names_features(column.name);
        let is_known = vocabulary::describes_features(column.name) && (mostly_timed || !is_short);
        let is_blank = column.numbers == 0 && (mostly_timed || column.name.is_empty());
        let has_kin = column.stem() != column.name && stems.contains(&column.stem());
        !is_known && !is_blank && (has_kin || !column.is_text())
    };
    columns.iter().map(|c| if holds_values(c) { Kind::Value } else { Kind::Text }).collect()
}

fn kinds_of_features(columns: &[Column]) -> Vec<Kind> {
    let mut leads = true;
    let kind = |(at, column): (usize, &Column)| {
        let is_known = facts::is_named_like_one(column.name, column.role, leads);
        let is_text = at == 0 || is_known || column.is_text() || column.name.is_empty();
        leads &= is_text;
        if is_text { Kind::Text } else { Kind::Value }
    };
    columns.iter().enumerate().map(kind).collect()
}

/// Refuses what would be misread as a table of these kinds of columns.
fn check(
    head: &Head,
    columns: &[Column],
    kinds: &[Kind],
    id: usize,
    options: &ReadOptions,
) -> Result<()> {
    let line = head.header.line;
    let of_values = columns.iter().zip(kinds).filter(|(_, kind)| **kind == Kind::Value);
    let names: Vec<&str> = of_values.map(|(column, _)| column.name).collect();
    ensure!(
        !names.is_empty(),
        "no column below the header on line {line} holds measurements, as in a sample sheet or an \
         edge list; in a table, separate the columns with tabs, commas, semicolons or spaces"
    );
    if let Some(at) = columns[1..].iter().position(|c| c.name.is_empty() && c.numbers > c.words) {
        return Err(invalid!(
            "column {} has numbers but no name on line {line}; give the table one header line \
             with a name for each column",
            at + 2
        ));
    }
    let corner = columns[id].name;
    let is_labelled = corner.is_empty()
        || options.id_column.is_some()
        || vocabulary::describes_features(corner)
        || vocabulary::describes_samples(corner);
    ensure!(
        is_labelled || head.commented || !are_values(&names),
        "line {line} looks like values, not a header; add a header line, or if these are times, \
         name the first column id"
    );

    let ids: Vec<&str> = head.column(id).collect();
    let has_time = columns.iter().any(|column| column.role.is_time());
    let is_narrow = names.len() == 1 || (has_time && names.len() <= 3 && id == 0);
    let is_long = is_narrow && !vocabulary::describes_samples(corner) && {
        let repeats = |at| 2 * distinct(&head.column(at).collect::<Vec<_>>()) <= ids.len();
        let has_samples = |at: usize| kinds[at] == Kind::Text && repeats(at);
        repeats(id) || (vocabulary::names_features(corner) && (0..kinds.len()).any(has_samples))
    };
    ensure!(
        !is_long || options.samples_in.is_some(),
        "this looks like a long table, with a row for each feature and sample; name its columns \
         with --long ID,SAMPLE,VALUE, or pass --samples-in if it is not"
    );
    Ok(())
}

/// Whether cells are numbers that are not in any order that times would be in.
fn are_values(cells: &[&str]) -> bool {
    let numeric = cells.iter().all(|cell| number::is_number(cell) || number::is_missing(cell));
    let numbers = cells.iter().map(|cell| cell.replace(',', ".").parse::<f64>().ok());
    let numbers: Option<Vec<f64>> = numbers.collect();
    let rises = |n: &Vec<f64>| n.is_sorted() && n.first() < n.last();
    let is_round = |cell: &&str| cell.split_once(['.', ',']).is_none_or(|(_, part)| part.len() < 3);
    numeric && !(numbers.as_ref().is_some_and(rises) && cells.iter().all(is_round))
}

/// What was read as rows are the samples, and their text is a sample sheet.
fn transposed(read: Matrix, corner: &str) -> Matrix {
    let (mut samples, mut facts, mut notes) = (read.ids, read.annotations, read.notes);
    notes.push("samples are in rows".to_owned());
    let is_name = matches!(Role::of(corner), Role::Name | Role::Other);
    let has_times = facts.iter().any(|column| Role::of(&column.name).is_time());
    if !is_name || (has_times && distinct(&samples) < samples.len()) {
        let name = if is_name { "subject" } else { corner }.to_owned();
        facts.insert(0, Annotation { name, cells: samples });
        samples = Design::names_for(&facts);
    }
    let turned = Matrix::new(read.samples, samples, read.values.reversed_axes());
    Matrix { facts, may_hide_facts: true, notes, warnings: read.warnings, ..turned }
}

fn distinct(names: &[impl AsRef<str>]) -> usize {
    names.iter().map(AsRef::as_ref).collect::<HashSet<_>>().len()
}
