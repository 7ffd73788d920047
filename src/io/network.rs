//! The edges of a network of partial correlations.

use std::path::Path;

use super::tsv;
use crate::Result;
use crate::regulation::Edge;

/// Writes `edges` among the features that `id` names.
pub fn write_edges<'a>(
    path: &Path,
    edges: &[Edge],
    id: impl Fn(usize) -> &'a str + Sync,
) -> Result<()> {
    let mut header = vec![
        "source",
        "target",
        "partial_correlation",
        "coefficient",
        "p_value",
        "q_value",
        "lfdr",
    ];
    if edges.first().is_some_and(|edge| edge.direction.is_some()) {
        header.extend(["direction", "direction_lfdr"]);
    }
    tsv::write(path, &header, edges.len(), |index, line| {
        let Edge { source, target, partial_correlation, coefficient, evidence, direction } =
            edges[index];
        line.text(id(source as usize)).text(id(target as usize));
        line.number(partial_correlation).number(coefficient);
        line.number(evidence.p_value).number(evidence.q_value).number(evidence.lfdr);
        if let Some(direction) = direction {
            line.number(direction.score.into()).number(direction.lfdr.into());
        }
        line.end();
    })
}
