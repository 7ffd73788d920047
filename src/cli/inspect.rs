//! `cotempo inspect`: what was understood of a table.

use std::path::PathBuf;

use clap::Args;
use serde_json::{Map, Value, json};

use super::console::{answer, answer_table};
use super::input::InputArgs;
use super::output::claim_file;
use super::session::Session;
use crate::table::{Design, Sample, Table};
use crate::text::count;
use crate::{Result, io};

/// More samples than this are better seen in a sheet.
const SAMPLES_SHOWN: usize = 60;

#[derive(Args)]
pub(super) struct InspectArgs {
    /// The table, or - for standard input
    table: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Also write the design as a sheet (.tsv or .csv), to edit and pass back with --samples
    #[arg(short, long, value_name = "SHEET")]
    output: Option<PathBuf>,
    #[command(flatten)]
    input: InputArgs,
}

impl InspectArgs {
    pub fn run(self, session: &Session) -> Result<()> {
        self.output.iter().try_for_each(|path| claim_file(path, session))?;
        let table = self.input.read(&self.table, session)?;
        self.output.iter().try_for_each(|path| io::write_sheet(path, &table.design))?;
        if self.json { answer(format_args!("{:#}", as_json(&table))) } else { describe(&table) }
    }
}

fn missing(table: &Table) -> usize {
    table.values.iter().filter(|value| value.is_nan()).count()
}

fn as_json(table: &Table) -> Value {
    let design = &table.design;
    let sample = |sample: &Sample| {
        let traits = sample.traits.iter().map(|(name, value)| (name.clone(), json!(value)));
        json!({
            "name": sample.name,
            "time": sample.time,
            "replicate": sample.replicate,
            "subject": sample.subject,
            "batch": sample.batch,
            "pool": sample.is_pool,
            "traits": traits.collect::<Map<_, _>>(),
        })
    };
    json!({
        "features": table.ids.len(),
        "missing": missing(table),
        "annotations": table.annotations.iter().map(|column| &column.name).collect::<Vec<_>>(),
        "unit": design.unit,
        "conditions": design.conditions,
        "time_problem": design.time_points().err().map(|error| error.to_string()),
        "samples": design.samples.iter().map(sample).collect::<Vec<_>>(),
    })
}

fn describe(table: &Table) -> Result<()> {
    let (missing, samples) = (missing(table), table.design.samples.len());
    let share = 100.0 * missing as f64 / table.values.len() as f64;
    let annotations: Vec<&str> = table.annotations.iter().map(|c| c.name.as_str()).collect();
    let ids: Vec<&str> = table.ids.iter().take(3).map(String::as_str).collect();
    let more = if table.ids.len() > ids.len() { ", ..." } else { "" };
    let kind = if table.looks_like_counts() { ", like raw counts" } else { "" };
    let range = span(table.values.iter().copied());
    let facts = [
        ("features", format!("{} ({}{more})", table.ids.len(), ids.join(", "))),
        ("annotations", annotations.join(", ")),
        ("samples", samples.to_string()),
        ("values", if missing < table.values.len() { range + kind } else { String::new() }),
        ("missing", format!("{missing} ({share:.1}%)")),
        ("times", time_course(&table.design)),
    ];
    let known = facts.into_iter().filter(|(_, fact)| !fact.is_empty());
    answer_table(&known.map(|(name, fact)| vec![name.to_owned(), fact]).collect::<Vec<_>>())?;

    let sheet = table.design.to_sheet();
    let mut rows = vec![sheet.iter().map(|column| column.name.clone()).collect()];
    let row = |at: usize| sheet.iter().map(|column| column.cells[at].clone()).collect();
    rows.extend((0..samples.min(SAMPLES_SHOWN)).map(row));
    answer("")?;
    answer_table(&rows)?;
    if samples > SAMPLES_SHOWN {
        answer(format_args!("and {} more; -o writes them all", samples - SAMPLES_SHOWN))?;
    }
    Ok(())
}

fn time_course(design: &Design) -> String {
    match design.time_points() {
        Ok(points) => format!(
            "{}, {}{}, with {} at each",
            count(points.len(), "time point"),
            span(points.iter().map(|point| point.time)),
            design.unit.map_or(String::new(), |unit| format!(" {}", unit.symbol())),
            span(points.iter().map(|point| point.columns.len() as f64)),
        ),
        Err(why) => format!("not one time course: {why}"),
    }
}

/// "2 to 5", or "2" if all are equal.
fn span(values: impl Iterator<Item = f64>) -> String {
    let widen = |(low, high): (f64, f64), value: f64| {
        (if value < low { value } else { low }, if value > high { value } else { high })
    };
    let (low, high) = values.fold((f64::INFINITY, f64::NEG_INFINITY), widen);
    let short = |value: f64| match value.abs() {
        0.0 | 1e-4..1e9 => (value as f32).to_string(),
        _ => format!("{value:.3e}"),
    };
    if low == high { short(low) } else { format!("{} to {}", short(low), short(high)) }
}
