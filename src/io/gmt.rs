//! Gene sets in the GMT format: a name, a description and the members, one set a line.

use std::path::Path;

use super::number::{is_missing, is_number, quoted};
use super::{ReadOptions, open_text, source};
use crate::Result;
use crate::enrichment::{Collection, Resource, Term};
use crate::error::ensure;

/// Reads a GMT file as one collection, named after the file.
///
/// # Errors
/// If the file cannot be read or understood. The message names the file.
pub fn read_gene_sets(path: &Path, options: &ReadOptions) -> Result<Resource> {
    read(path, options).map_err(|error| error.in_file(path))
}

fn read(path: &Path, options: &ReadOptions) -> Result<Resource> {
    let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let (mut resource, mut terms, mut bytes) = (Resource::new(&name), Vec::new(), 0);
    open_text(path, options)?.each_line(b'\t', |cells, line| {
        let members = cells.iter().skip(2).filter(|member| !member.is_empty());
        let members: Vec<u32> = members.map(|name| resource.names.add(unweighted(name))).collect();
        if members.is_empty() {
            // A title or an empty set is harmless, but a set with other separators would be lost.
            let is_set = cells.len() == 1 && cells[0].split([' ', ',', ';']).count() > 2;
            ensure!(
                terms.is_empty() || !is_set || cells[0].starts_with('#'),
                "line {line} has no tab; a set is a name, a description and genes, with tabs between"
            );
            return Ok(());
        }
        ensure!(!cells[0].is_empty(), "line {line}: the set with {} has no name", quoted(&cells[2]));
        let description = Some(&cells[1]).filter(|cell| !is_missing(cell));
        let description = description.map_or_else(String::new, ToString::to_string);
        bytes += 4 * members.len() + 2 * source::size_of_text(&description);
        terms.push(Term { name: cells[0].to_string(), description, members });
        source::ensure_fits(bytes, options.memory())
    })?;
    ensure!(
        !terms.is_empty(),
        "there is no gene set; each line of a GMT file is a name, a description and genes, with \
         tabs between"
    );
    if 2 * terms.iter().filter(|term| resource.names.has(&term.description)).count() > terms.len() {
        log::warn!(
            "{name}: the second column holds genes, but GMT has a description there, so they are \
             not members; if they should be, insert an empty column"
        );
    }
    resource.collections.push(Collection { name, terms });
    Ok(resource)
}

/// Enrichr's older libraries write `PER1,1.0`.
fn unweighted(member: &str) -> &str {
    member.split_once(',').filter(|(_, weight)| is_number(weight)).map_or(member, |(name, _)| name)
}
