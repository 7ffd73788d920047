//! Long tables: one row for each feature and sample.

use std::borrow::Cow;

use foldhash::HashMap;
use ndarray::{Array2, ShapeBuilder};

use super::assemble::Matrix;
use super::number::{Notation, quoted};
use super::text::{Head, Text};
use super::{ReadOptions, ids, source};
use crate::Result;
use crate::error::{ensure, invalid};
use crate::table::vocabulary::Role;
use crate::table::{Annotation, Design};

/// A NaN that no text is read as, which marks a cell that no row has filled.
const ABSENT: u64 = u64::MAX;

/// Reads the columns that `options.long` names: the id, what identifies a sample, and the value.
pub(super) fn read(text: &mut Text, head: &Head, options: &ReadOptions) -> Result<Matrix> {
    let named = options.long.iter().map(|name| head.position(name, "--long"));
    let named: Vec<usize> = named.collect::<Result<_>>()?;
    let (id, keys, value) = match named.as_slice() {
        [id, keys @ .., value] if !keys.is_empty() => (*id, keys, *value),
        _ => return Err(invalid!("--long takes at least three columns: ID,SAMPLE,VALUE")),
    };
    let (header, memory) = (&head.header.cells, options.memory());
    let notation = Notation::of(head.column(value), head.delimiter, options.decimal);
    let (mut features, mut samples) =
        (Axis::new(&named[..1], header.len()), Axis::new(keys, header.len()));
    // The values of each sample, as far as the last feature that it has.
    let mut columns: Vec<Vec<f64>> = Vec::new();
    head.each_row(text, |cells, line| {
        let number = notation.parse(&cells[value]).ok_or_else(|| {
            let complaint = Notation::complaint(&cells[value]);
            invalid!("line {line}, column {}: {complaint}", quoted(&header[value]))
        })?;
        // A total at the foot, or a row of units, belongs to no sample.
        let lacks_sample = keys.iter().all(|&at| cells[at].is_empty());
        if (lacks_sample && ids::is_total(&cells[id])) || (cells[id].is_empty() && number.is_nan())
        {
            return Ok(());
        }
        let (row, column) = (features.index(cells), samples.index(cells));
        if column == columns.len() {
            columns.push(Vec::new());
        }
        let values = &mut columns[column];
        if row >= values.len() {
            // The values are held twice while they are transposed.
            let labels = (features.len() + samples.len()) * (header.len() + 1);
            let bytes = 16 * features.len() * samples.len() + labels * source::size_of_text("");
            source::ensure_fits(bytes, memory)?;
            values.resize(row + 1, f64::from_bits(ABSENT));
        }
        ensure!(
            std::mem::replace(&mut values[row], number).to_bits() == ABSENT,
            "line {line} is a second value for {} in one sample; add the column that tells them \
             apart to --long",
            quoted(&cells[id])
        );
        Ok(())
    })?;
    ensure!(!columns.is_empty(), "there are no rows below the header");

    let mut values = Array2::from_elem((features.len(), samples.len()).f(), f64::NAN);
    for (to, from) in values.columns_mut().into_iter().zip(columns) {
        let present = to.into_iter().zip(from).filter(|(_, from)| from.to_bits() != ABSENT);
        present.for_each(|(to, from)| *to = from);
    }
    let others =
        || (0..header.len()).filter(|&at| at != id && at != value && !header[at].is_empty());
    let about_samples = |&at: &usize| samples.constant.contains(&at);
    let facts: Vec<_> =
        others().filter(about_samples).map(|at| samples.column(header, at)).collect();
    let about_features = others().filter(|at| features.constant.contains(at) && !about_samples(at));
    let annotations = about_features.map(|at| features.column(header, at)).collect();
    let names = match keys {
        [key] if !Role::of(&header[*key]).is_time() => samples.column(header, *key).cells,
        _ => Design::names_for(
            &keys.iter().map(|&at| samples.column(header, at)).collect::<Vec<_>>(),
        ),
    };
    Ok(Matrix {
        annotations,
        facts,
        ..Matrix::new(features.column(header, id).cells, names, values)
    })
}

/// The features or the samples, in order of first appearance.
struct Axis<'a> {
    /// The columns that identify one.
    keys: &'a [usize],
    indices: HashMap<String, usize>,
    /// For each column, its cell in the row that each first appears in.
    firsts: Vec<Vec<String>>,
    /// The columns that have only one value for each.
    constant: Vec<usize>,
    /// That of the row above, and whether it was a change.
    last: usize,
    advances: bool,
    key: String,
}

impl<'a> Axis<'a> {
    fn new(keys: &'a [usize], width: usize) -> Self {
        let (indices, last, advances, key) = Default::default();
        let (firsts, constant) = (vec![Vec::new(); width], (0..width).collect());
        Self { keys, indices, firsts, constant, last, advances, key }
    }

    fn len(&self) -> usize {
        self.indices.len()
    }

    fn index(&mut self, cells: &[Cow<str>]) -> usize {
        // Cells are too short for a call to `memcmp` to pay.
        let agrees = |first: &String, at: usize| first.bytes().eq(cells[at].bytes());
        // In most files a row has the same one as the row above or the next, which spares hashing.
        let guesses = [self.advances, !self.advances].map(|step| self.last + usize::from(step));
        let guess = guesses.into_iter().find(|&index| {
            index < self.len() && self.keys.iter().all(|&at| agrees(&self.firsts[at][index], at))
        });
        let index = guess.unwrap_or_else(|| self.look_up(cells));
        self.constant.retain(|&at| self.keys.contains(&at) || agrees(&self.firsts[at][index], at));
        (self.last, self.advances) = (index, index != self.last);
        index
    }

    fn look_up(&mut self, cells: &[Cow<str>]) -> usize {
        self.key.clear();
        self.key.extend(self.keys.iter().flat_map(|&at| [&*cells[at], "\0"]));
        self.indices.get(&self.key).copied().unwrap_or_else(|| {
            self.firsts.iter_mut().zip(cells).for_each(|(all, cell)| all.push(cell.to_string()));
            self.indices.insert(self.key.clone(), self.len());
            self.len() - 1
        })
    }

    fn column(&self, header: &[String], at: usize) -> Annotation {
        Annotation { name: header[at].clone(), cells: self.firsts[at].clone() }
    }
}
