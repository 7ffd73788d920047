//! The files in an output directory that an earlier run wrote. Only these may be removed.

use std::fs;
use std::path::{Component, Path};
use std::time::Duration;

use serde_json::Value;

/// Written last, so its presence marks a directory as finished.
pub(super) const RUN_FILE: &str = "run.json";
/// Lists a run's files, one a line, until `RUN_FILE` does.
pub(super) const UNFINISHED_MARKER: &str = ".cotempo-unfinished";
/// Allows for coarse timestamps, and for the time between stages.
const TIMESTAMP_TOLERANCE_SECONDS: f64 = 60.0;

/// The outputs of the last run in `directory`, finished or not, relative to it.
pub(super) fn read_outputs(directory: &Path) -> Vec<String> {
    let mut names = match fs::read(directory.join(RUN_FILE)) {
        Ok(bytes) => {
            let record: Value = serde_json::from_slice(&bytes).unwrap_or_default();
            match record["format_version"].as_u64() {
                Some(1) => infer_format_1_outputs(directory, &record),
                Some(_) => serde_json::from_value(record["outputs"].clone()).ok(),
                None => None,
            }
        }
        Err(_) => fs::read_to_string(directory.join(UNFINISHED_MARKER))
            .ok()
            .map(|text| text.lines().map(str::to_owned).collect()),
    }
    .unwrap_or_default();
    names.retain(|name| {
        Path::new(name).components().all(|component| matches!(component, Component::Normal(_)))
    });
    names
}

/// Format 1 has no list of outputs. They are the files that its command could write, and that were
/// last modified during its run.
fn infer_format_1_outputs(directory: &Path, record: &Value) -> Option<Vec<String>> {
    let mut arguments = record["command"].as_array()?.iter().skip(1);
    let mut names = arguments.find_map(|argument| list_format_1_files(argument.as_str()?))?;
    let seconds: f64 = record["seconds"].as_object()?.values().filter_map(Value::as_f64).sum();
    let max_age = Duration::try_from_secs_f64(seconds + TIMESTAMP_TOLERANCE_SECONDS).ok()?;
    let get_modified = |name: &str| directory.join(name).metadata().ok()?.modified().ok();
    let end = get_modified(RUN_FILE)?;
    names.retain(|name| {
        get_modified(name)
            .is_some_and(|time| end.duration_since(time).is_ok_and(|age| age <= max_age))
    });
    Some(names)
}

/// The files that `command` could write under format 1. The lists are frozen with that format.
fn list_format_1_files(command: &str) -> Option<Vec<String>> {
    let (tables, figures) = match command {
        "preprocess" => ("values set_aside batch_trends denoised", None),
        "rhythms" => ("rhythms curves", None),
        "cluster" => ("clusters centres scree tree", None),
        "enrich" => ("", Some("")),
        "signature" => (
            "clusters cluster_summary centres denoised scree tree",
            Some("clusters members heat_map scree p_values denoising"),
        ),
        "modules" => (
            "modules module_summary eigengenes kme hubs traits powers",
            Some("dendrogram eigengenes traits associations power"),
        ),
        "cgrf" => (
            "ranking edges regulators templates centres gap distances",
            Some("targets regulators network ranking clusters gap"),
        ),
        "dcaf" | "demo" => (
            "clusters cluster_summary models robustness curves neighborhoods shared_neighbors \
             powers cluster_counts",
            Some(
                "unweighted_clusters weighted_clusters rhythms layers models noise neighbors power \
                 cluster_count",
            ),
        ),
        _ => return None,
    };
    let mut names = Vec::from_iter(tables.split_whitespace().map(|stem| format!("{stem}.tsv")));
    if let Some(figures) = figures {
        let report = "report.html results.xlsx terms.tsv interactions.tsv subnetworks.tsv \
                      figures/enrichment.svg";
        names.extend(report.split(' ').map(str::to_owned));
        names.extend(figures.split_whitespace().map(|stem| format!("figures/{stem}.svg")));
    }
    if matches!(command, "modules" | "cgrf" | "dcaf" | "demo") {
        names.push("network.graphml".to_owned());
    }
    Some(names)
}
