//! Selecting samples with `--where`.

use std::collections::BTreeSet;

use super::sheet::Sheet;
use crate::Result;
use crate::error::{ensure, invalid};
use crate::table::vocabulary::{Role, key};
use crate::table::{Annotation, Design};
use crate::text::some_of;

/// A level of a filter that no sample of a table has.
pub(crate) struct UnknownLevel {
    /// The indices of the filter, and of the level in its list.
    index: [usize; 2],
    message: String,
}

/// Fails if a level is unknown to all of a run's tables, since it is then mistyped.
pub(crate) fn reject_unknown_levels(by_table: &[Vec<UnknownLevel>]) -> Result<()> {
    for level in by_table.first().into_iter().flatten() {
        let is_known =
            by_table.iter().any(|levels| levels.iter().all(|other| other.index != level.index));
        ensure!(is_known, "{}", level.message);
    }
    Ok(())
}

/// Removes the `columns` of the samples that `filters` exclude. Returns the levels that neither
/// `design` nor the user's `sheet`, which can cover other tables, has.
pub(super) fn apply(
    filters: &[String],
    design: &Design,
    sheet: Option<&Sheet>,
    columns: &mut Vec<usize>,
) -> Result<Vec<UnknownLevel>> {
    let metadata = if filters.is_empty() { Vec::new() } else { design.to_sheet() };
    let mut unknown_levels = Vec::new();
    for (filter_index, filter) in filters.iter().enumerate() {
        let (name, values) = filter
            .split_once('=')
            .ok_or_else(|| invalid!("--where takes COLUMN=VALUE or COLUMN!=VALUE"))?;
        let (name, is_inclusive) =
            name.strip_suffix('!').map_or((name, true), |name| (name, false));
        let column = find_column(&metadata, name)?;
        let levels = || values.split(',').map(str::trim);
        // A level can itself contain a comma.
        let matches =
            |cell: &str| levels().chain([values.trim()]).any(|level| is_level(cell, level));
        let list_values = || some_of(column.cells.iter().collect::<BTreeSet<_>>());
        ensure!(
            !is_inclusive || column.cells.iter().any(|cell| matches(cell)),
            "no sample has {filter}; the values are {}",
            list_values()
        );

        let sheet_cells = sheet.map_or(&[][..], |sheet| match key(&column.name).as_str() {
            "sample" => sheet.get_sample_names(design),
            _ => find_column(sheet.get_columns(), name).map_or(&[], |column| &column.cells),
        });
        let is_known =
            |level: &str| column.cells.iter().chain(sheet_cells).any(|cell| is_level(cell, level));
        for (level_index, level) in levels().enumerate() {
            if !(level.is_empty() || is_known(level) || is_known(values.trim())) {
                let message = format!(
                    "--where names \"{level}\", but no sample has that {name}; the values are {}",
                    list_values()
                );
                unknown_levels.push(UnknownLevel { index: [filter_index, level_index], message });
            }
        }
        let is_shared_pool =
            |index: usize| design.samples[index].is_pool && column.cells[index].is_empty();
        columns.retain(|&index| {
            matches(&column.cells[index]) == is_inclusive || is_shared_pool(index)
        });
    }
    Ok(unknown_levels)
}

fn is_level(cell: &str, level: &str) -> bool {
    cell == level
        || (cell, level) == ("", "NA")
        || cell.parse::<f64>().is_ok_and(|number| level.parse() == Ok(number))
}

fn find_column<'a>(metadata: &'a [Annotation], name: &str) -> Result<&'a Annotation> {
    let role = Role::of(name);
    let is_field = !matches!(role, Role::Condition | Role::Technical | Role::Other);
    let by_name = metadata.iter().find(|column| key(&column.name) == key(name));
    let by_role = metadata.iter().find(|column| is_field && Role::of(&column.name) == role);
    by_name.or(by_role).ok_or_else(|| {
        let names: Vec<&str> = metadata.iter().map(|column| column.name.as_str()).collect();
        invalid!(
            "--where cannot use \"{name}\"; what is known of the samples is {}",
            names.join(", ")
        )
    })
}
