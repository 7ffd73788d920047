//! From what any reader found to a checked table: the design, the chosen samples, and their order.

use std::path::Path;

use ndarray::{Array2, Axis, s};
use rayon::prelude::*;

use super::filter::{self, UnknownLevel};
use super::sheet::Sheet;
use super::{ReadOptions, facts, ids, source, technical};
use crate::Result;
use crate::error::ensure;
use crate::table::vocabulary::{Role, key};
use crate::table::{Annotation, Design, Sample, Table, may_be_time};
use crate::text::{count, some_of};

/// Measured: the peak of parsing a sample's name, and of the copies of the design.
const BYTES_PER_SAMPLE: usize = 800;

/// Values and their labels, as a file has them.
pub(super) struct Matrix {
    pub ids: Vec<String>,
    pub annotations: Vec<Annotation>,
    pub samples: Vec<String>,
    /// What the file itself says about the samples.
    pub facts: Vec<Annotation>,
    /// Whether the file had them side by side with the features, where some may have been missed.
    pub may_hide_facts: bool,
    /// Features by samples, in either memory order.
    pub values: Array2<f64>,
    /// Choices made in reading, to tell the user.
    pub notes: Vec<String>,
    /// What the user should check.
    pub warnings: Vec<String>,
}

impl Matrix {
    pub fn new(ids: Vec<String>, samples: Vec<String>, values: Array2<f64>) -> Self {
        let (annotations, facts, may_hide_facts, notes, warnings) = Default::default();
        Self { ids, annotations, samples, facts, may_hide_facts, values, notes, warnings }
    }

    /// Reads one value as the format's code for a missing one.
    pub fn take_as_missing(&mut self, code: f64) {
        self.values.mapv_inplace(|value| if value == code { f64::NAN } else { value });
    }

    /// Keeps some rows, and returns how many it left out.
    pub fn retain_rows(&mut self, keeps: impl Fn(usize) -> bool) -> Result<usize> {
        let rows = self.ids.len();
        let kept: Vec<usize> = (0..rows).filter(|&row| keeps(row)).collect();
        ensure!(!kept.is_empty(), "none of its rows is a feature");
        if kept.len() < rows {
            let columns = self.annotations.iter_mut().map(|column| &mut column.cells);
            for cells in columns.chain([&mut self.ids]) {
                *cells = kept.iter().map(|&row| std::mem::take(&mut cells[row])).collect();
            }
            for (to, &from) in kept.iter().enumerate().filter(|(to, from)| to != *from) {
                let (mut to, from) = self.values.multi_slice_mut((s![to, ..], s![from, ..]));
                to.assign(&from);
            }
            self.values.slice_collapse(s![..kept.len(), ..]);
        }
        Ok(rows - kept.len())
    }

    /// Also returns the `--where` levels that neither this table nor the `sheet` has.
    pub fn into_table(
        mut self,
        path: &Path,
        sheet: Option<&Sheet>,
        options: &ReadOptions,
    ) -> Result<(Table, Vec<UnknownLevel>)> {
        let design_bytes = BYTES_PER_SAMPLE * self.samples.len();
        source::ensure_fits(8 * self.values.len() + design_bytes, options.memory())?;
        ids::drop_summaries(&mut self)?;
        let joined = sheet.map(|sheet| sheet.join(&self.samples, &mut self.notes)).transpose()?;
        let joined = joined.unwrap_or_default();
        let mut design = self.design(&joined, options)?;
        if self.may_hide_facts && facts::copy_settings(&mut self, &design) {
            design = self.design(&joined, options)?;
        }
        if joined.is_empty() && self.facts.is_empty() && options.hints.dots.is_none() {
            self.notes.extend(note_on_dots(&design));
        }
        let mut columns = self.list_timed_columns(&design);
        let unknown_levels = filter::apply(&options.filters, &design, sheet, &mut columns)?;
        ensure!(
            columns.iter().any(|&column| !design.samples[column].is_pool),
            "no samples are left to analyse"
        );
        let mut design = design.select(&columns);
        // Pooled conditions still tell specimens apart.
        let conditions = design.conditions.clone();
        if options.pool_conditions {
            design.conditions.clear();
            design.number_replicates();
        }
        let order = design.order();
        (design, columns) = (design.select(&order), order.iter().map(|&at| columns[at]).collect());
        let names = design.samples.iter().filter(|s| !s.is_pool).map(|sample| &sample.name);
        let (timed, odd): (Vec<_>, Vec<_>) = names.partition(|name| may_be_time(name));
        if design.doubt.is_some() && !odd.is_empty() && timed.len() >= 3 * odd.len() {
            self.warnings.push(format!(
                "read as samples, though their names give no time: {}; list columns that are not \
                 samples with --annotations",
                some_of(odd)
            ));
        }

        let mut table = Table::new(self.ids, design, arranged(self.values, &columns));
        table.annotations = self.annotations;
        ids::tidy(&mut table, options.duplicates, &mut self.warnings);
        if let found @ 1.. = blank_infinities(&mut table.values) {
            self.warnings.push(format!("{} taken as missing", count(found, "infinite value")));
        }
        let specimens = table.design.columns_by_specimen(&conditions);
        technical::settle(&mut table, &specimens, options.technical, &mut self.notes);
        self.notes.iter().for_each(|note| log::info!("{}: {note}", path.display()));
        self.warnings.iter().for_each(|warning| log::warn!("{}: {warning}", path.display()));
        Ok((table, unknown_levels))
    }

    /// The design that the columns `joined` from the user's sheet give, with the file's own.
    fn design(&self, joined: &[Annotation], options: &ReadOptions) -> Result<Design> {
        // The user's sheet overrules what the file says on the same matter.
        let is_overruled = |own: &Annotation| {
            let is_time = |column: &Annotation| Role::of(&column.name).is_time();
            joined.iter().any(|c| key(&c.name) == key(&own.name) || (is_time(c) && is_time(own)))
        };
        let own = self.facts.iter().filter(|own| !is_overruled(own));
        let facts: Vec<Annotation> = joined.iter().chain(own).cloned().collect();
        let time_column = options.time_column.as_deref();
        let mut design = Design::from_sheet(&self.samples, &facts, time_column, options.hints)?;

        let (stated, wanted) = (design.unit, options.hints.unit);
        design.unit = wanted.or(stated);
        for time in design.samples.iter_mut().filter_map(|sample| sample.time.as_mut()) {
            *time = stated.zip(wanted).map_or(*time, |(from, to)| from.convert(*time, to));
            *time -= options.time_origin.unwrap_or(0.0);
        }
        Ok(design)
    }

    /// The columns, without the cells of another branch of pseudotime.
    fn list_timed_columns(&mut self, design: &Design) -> Vec<usize> {
        let samples = &design.samples;
        let mut columns: Vec<usize> = (0..samples.len()).collect();
        if design.doubt.is_none() {
            columns.retain(|&at| samples[at].time.is_some() || samples[at].is_pool);
        }
        if let off_branch @ 1.. = samples.len() - columns.len() {
            self.notes
                .push(format!("leaving out {} with no pseudotime", count(off_branch, "sample")));
        }
        columns
    }
}

/// Says how a name like `CT2.2` was read, if as a time and a replicate.
fn note_on_dots(design: &Design) -> Option<String> {
    let was_split =
        |s: &&Sample| s.name.ends_with(".2") && s.time.is_some_and(|t| t.fract() == 0.0);
    let Sample { name, replicate, .. } = design.samples.iter().find(was_split)?;
    Some(format!("the point in {name} marks replicate {replicate}"))
}

/// These columns in row-major order, in place if that is the order they are in.
fn arranged(mut values: Array2<f64>, columns: &[usize]) -> Array2<f64> {
    /// Rows transposed together, so that whole cache lines are used.
    const BAND: usize = 64;
    let (rows, width) = values.dim();
    if !values.is_standard_layout() {
        let mut result = Array2::zeros((rows, columns.len()));
        let bands = result.axis_chunks_iter_mut(Axis(0), BAND).into_par_iter();
        bands.zip(values.axis_chunks_iter(Axis(0), BAND)).for_each(|(mut to, from)| {
            let pairs = to.columns_mut().into_iter().zip(columns);
            pairs.for_each(|(mut to, &column)| to.assign(&from.column(column)));
        });
        return result;
    }
    if columns.iter().copied().eq(0..width) {
        return values;
    }
    let cells = values.as_slice_mut().expect("the layout is standard");
    cells.par_chunks_mut(width).for_each_init(Vec::new, |picked, row| {
        picked.clear();
        picked.extend(columns.iter().map(|&column| row[column]));
        row[..picked.len()].copy_from_slice(picked);
    });
    let (mut cells, _) = values.into_raw_vec_and_offset();
    cells.truncate(rows * width);
    if columns.len() < width {
        (0..rows).for_each(|row| {
            cells.copy_within(row * width..row * width + columns.len(), row * columns.len());
        });
        cells.truncate(rows * columns.len());
        cells.shrink_to_fit();
    }
    Array2::from_shape_vec((rows, columns.len()), cells).expect("each row has these columns")
}

fn blank_infinities(values: &mut Array2<f64>) -> usize {
    let blank = |cells: &mut [f64]| {
        let found = cells.iter().filter(|value| value.is_infinite()).count();
        let infinite = cells.iter_mut().filter(|value| value.is_infinite());
        infinite.take(found).for_each(|value| *value = f64::NAN);
        found
    };
    values.as_slice_mut().expect("the layout is standard").par_chunks_mut(1 << 18).map(blank).sum()
}
