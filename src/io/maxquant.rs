//! MaxQuant's proteinGroups.txt: several quantities side by side, with zero for missing.

use super::ReadOptions;
use super::assemble::Matrix;
use super::delimited::{self, Kind};
use super::text::{Head, Text};
use crate::Result;
use crate::error::invalid;
use crate::table::Annotation;
use crate::table::vocabulary::{among, key};
use crate::text::count;

/// The quantities, best first.
const FAMILIES: [&str; 4] = ["LFQ intensity", "Reporter intensity corrected", "Intensity", "iBAQ"];
const FLAGS: &str = "reverse potentialcontaminant contaminant onlyidentifiedbysite";
const ANNOTATIONS: &str = "majorityproteinids proteinnames genenames";

/// The column of ids, if this is such a table.
pub(super) fn id_column(head: &Head) -> Option<usize> {
    let header = &head.header.cells;
    let named = |wanted| header.iter().position(|name| key(name) == wanted);
    let has = |family: &&str| header.iter().any(|name| sample(name, family).is_some());
    named("proteinids").or(named("majorityproteinids")).filter(|_| FAMILIES.iter().any(has))
}

pub(super) fn read(
    text: &mut Text,
    head: &Head,
    id: usize,
    options: &ReadOptions,
) -> Result<Matrix> {
    let header = &head.header.cells;
    let samples = |family| header.iter().map(move |name| sample(name, family));
    let present: Vec<&str> =
        FAMILIES.into_iter().filter(|family| samples(family).any(|s| s.is_some())).collect();
    let is_wanted = |family: &&&str| {
        options.matrix.as_ref().is_none_or(|wanted| key(family).starts_with(&key(wanted)))
    };
    let family = *present.iter().find(is_wanted).ok_or_else(|| {
        invalid!("--matrix must be one of its quantities: {}", present.join(", "))
    })?;

    // Where reporter channels are given for each experiment, the bare ones are their sums.
    let is_reporter = family == FAMILIES[1];
    let is_bare = |name: &str| name.parse::<u32>().is_ok();
    let has_experiments = is_reporter && samples(family).flatten().any(|name| !is_bare(name));
    let samples: Vec<_> = samples(family)
        .map(|name| name.filter(|name| !(has_experiments && is_bare(name))))
        .collect();
    let kind = |(at, name): (usize, &String)| match samples[at] {
        _ if at == id => Kind::Id,
        Some(_) => Kind::Value,
        None if among(&key(name), FLAGS) || among(&key(name), ANNOTATIONS) => Kind::Text,
        None => Kind::Skip,
    };
    let kinds: Vec<Kind> = header.iter().enumerate().map(kind).collect();
    let mut matrix = delimited::read(text, head, &kinds, options)?;
    // A channel's number must not pass for a time.
    let prefix = if is_reporter { "channel" } else { "" };
    matrix.samples = samples.iter().flatten().map(|name| format!("{prefix}{name}")).collect();
    matrix.take_as_missing(0.0);

    let is_flag = |column: &mut Annotation| among(&key(&column.name), FLAGS);
    let flags: Vec<_> = matrix.annotations.extract_if(.., is_flag).collect();
    let flagged = matrix.retain_rows(|row| flags.iter().all(|column| column.cells[row] != "+"))?;
    matrix.notes.push(format!(
        "reading MaxQuant's {family}, with zeros as missing and without {} flagged as reverse, \
         contaminant or identified by site",
        count(flagged, "row")
    ));
    Ok(matrix)
}

/// The sample that a column of this family is about. R turns the spaces into dots.
fn sample<'a>(column: &'a str, family: &str) -> Option<&'a str> {
    let (start, rest) = column.split_at_checked(family.len())?;
    let name = rest
        .strip_prefix([' ', '.'])
        .filter(|_| start.replace('.', " ").eq_ignore_ascii_case(family))?;
    Some(name).filter(|name| !among(&name.to_lowercase(), " peptides"))
}
