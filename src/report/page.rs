//! The page as one HTML file, which loads nothing.

use std::borrow::Cow;
use std::io::{self, Write};
use std::path::Path;

use minijinja::Environment;
use minijinja::value::Serde;
use serde::Serialize;
use serde_json::{Value, json};

use super::search::Search;
use super::{Page, Record, Table};
use crate::Result;
use crate::io::atomic;
use crate::io::frame::Frame;

/// A longer table would make the page slow to open.
const MAX_ROWS: usize = 250_000;
/// Where the data go. They are most of the page, so they are streamed instead of rendered. The
/// user's text cannot look like this, since its `<` are escaped.
const DATA_MARK: &str = "<the-data>";

/// What the script works on.
#[derive(Serialize)]
struct Data<'a> {
    tables: Vec<Cow<'a, Frame>>,
    search: &'a Option<Search>,
}

/// `drawings` has the SVG of each figure.
pub(super) fn write(
    path: &Path,
    page: &Page,
    drawings: &[String],
    record: &Record,
    has_workbook: bool,
) -> Result<()> {
    let figures = page.figures.iter().zip(drawings).map(|(figure, svg)| {
        json!({"file": figure.file, "title": figure.title, "caption": figure.caption, "svg": svg})
    });
    let tables = page.tables.iter().map(|Table { title, caption, frame }| {
        json!({"name": frame.name, "title": title, "caption": caption, "rows": frame.rows()})
    });
    let mut references = page.references.clone();
    references.sort_unstable();
    references.dedup();
    let mut parameters = vec![["seed".to_owned(), record.seed.to_string()]];
    flatten("", record.parameters, &mut parameters);
    let data = Data { tables: page.tables.iter().map(first_rows).collect(), search: &page.search };

    atomic::write(path, |file| {
        let view = json!({
            "title": page.title,
            "version": env!("CARGO_PKG_VERSION"),
            "findings": page.findings,
            "warnings": record.warnings,
            "searchable": page.search.is_some(),
            "figures": Vec::from_iter(figures),
            "tables": Vec::from_iter(tables),
            "has_workbook": has_workbook,
            "max_rows": MAX_ROWS,
            "network": page.network.as_ref().map(|network| &network.description),
            "methods": page.methods,
            "references": references,
            "parameters": parameters,
            "style": include_str!("page/style.css"),
            "scripts": [include_str!("page/tables.js"), include_str!("page/search.js")],
            "data": DATA_MARK,
        });
        // The name's ending turns escaping on.
        let template = include_str!("page/template.html");
        let html = Environment::new().render_named_str("report.html", template, Serde(&view));
        let html = html.map_err(io::Error::other)?;
        let (before, after) = html.split_once(DATA_MARK).expect("the template places the data");
        file.write_all(before.as_bytes())?;
        data.serialize(&mut serde_json::Serializer::with_formatter(&mut *file, WithoutTags))?;
        file.write_all(after.as_bytes())
    })
}

/// Writes JSON with no `<` in it, so that nothing can end the element that holds it.
struct WithoutTags;

impl serde_json::ser::Formatter for WithoutTags {
    fn write_string_fragment<W: ?Sized + Write>(
        &mut self,
        out: &mut W,
        text: &str,
    ) -> io::Result<()> {
        out.write_all(text.replace('<', "\\u003c").as_bytes())
    }
}

fn first_rows(Table { frame, .. }: &Table) -> Cow<'_, Frame> {
    match frame.rows() {
        ..=MAX_ROWS => Cow::Borrowed(frame),
        _ => Cow::Owned(frame.select(&Vec::from_iter(0..MAX_ROWS))),
    }
}

/// Adds a name and a value for each parameter that is set.
fn flatten(name: &str, value: &Value, rows: &mut Vec<[String; 2]>) {
    let within =
        |part: &str| if name.is_empty() { part.to_owned() } else { format!("{name}.{part}") };
    match value {
        Value::Object(parts) => {
            parts.iter().for_each(|(key, part)| flatten(&within(key), part, rows))
        }
        Value::Array(items) if items.iter().any(Value::is_object) => {
            items
                .iter()
                .zip(1..)
                .for_each(|(item, at)| flatten(&within(&at.to_string()), item, rows));
        }
        Value::Array(items) if !items.is_empty() => {
            rows.push([name.to_owned(), Vec::from_iter(items.iter().map(plain)).join(", ")]);
        }
        Value::Null | Value::Array(_) => {}
        _ => rows.push([name.to_owned(), plain(value)]),
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Number(number) if number.is_f64() => {
            super::prose::number(number.as_f64().unwrap_or_default(), 6)
        }
        _ => value.to_string(),
    }
}
