"""The modules job of gpu.py."""

import json
import re
from pathlib import Path

import numpy as np
from gpu_clusters import check_partitions, compute_ami, read_partitions
from gpu_comparison import PRECISIONS, Comparison, sample_indices
from inputs import Floats, Integers, simulate_cohort, unit_rows
from timing import Failure, figure

POWER = 12
FACTOR_COUNT = 20
EDGE_SAMPLE_SIZE = 200
# Relative. network.graphml has five significant digits.
OVERLAP_TOLERANCE = 1e-3
MIN_DEVICE_AMI = 0.98
# Rows with a lower loading are mostly noise, so they need not be in their factor's module.
MIN_LOADING = 0.5
MIN_PLANTED_AMI = 0.95


def read_overlap_sample(path: Path) -> tuple[Integers, Floats]:
    """Returns the row index pairs and overlap values of sampled edges in a GraphML file."""
    text = path.read_text()
    row_index_by_node = dict(re.findall(r'<node id="(\w+)"><data key="node0">(\d+)<', text))
    edges = re.findall(r'<edge source="(\w+)" target="(\w+)"><data key="edge0">([^<]+)<', text)
    if not edges:
        raise Failure(f"{path.name} contains no edges")
    edges = [edges[index] for index in sample_indices(len(edges), EDGE_SAMPLE_SIZE)]
    pairs = [[int(row_index_by_node[node]) for node in nodes] for *nodes, _ in edges]
    return np.array(pairs), np.array([float(overlap) for *_, overlap in edges])


def compute_reference_overlap(values: Floats, pairs: Integers) -> Floats:
    """Returns the f64 signed overlap of `pairs`, which needs only their rows of the adjacency."""
    rows = unit_rows(values.astype(np.float64), np.float64)
    row_indices, positions = np.unique(pairs.ravel(), return_inverse=True)
    adjacency = ((1 + rows[row_indices] @ rows.T) / 2) ** POWER
    np.put_along_axis(adjacency, row_indices[:, None], 0, axis=1)
    degrees, overlap = adjacency.sum(axis=1), []
    for first, second in positions.reshape(-1, 2):
        weight = adjacency[first, row_indices[second]]
        denominator = min(degrees[first], degrees[second]) + 1 - weight
        overlap.append((adjacency[first] @ adjacency[second] + weight) / denominator)
    return np.array(overlap)


def compare_modules(comparison: Comparison, row_count: int, sample_count: int) -> None:
    values, factor_indices, loadings = simulate_cohort(row_count, sample_count, FACTOR_COUNT)
    values = values.astype(np.float32)
    comparison.run_devices(values, f"modules --transform none --power {POWER} --sign signed")
    pairs, actual = np.empty((0, 2), np.int64), np.empty(0)
    for device, output in comparison.outputs.items():
        seconds = json.loads((output.directory / "run.json").read_text())["seconds"]
        output.stage_seconds = seconds["topological overlap"]
        comparison.time_cells[device] += f", overlap {figure(output.stage_seconds)} s"
        device_pairs, overlap = read_overlap_sample(output.directory / "network.graphml")
        pairs, actual = np.concatenate([pairs, device_pairs]), np.concatenate([actual, overlap])
    f32_result, f16_result = (
        comparison.run_peer("time_overlap", precision, POWER, pairs) for precision in PRECISIONS
    )
    if not comparison.outputs:
        return

    partitions = read_partitions(comparison, "modules.tsv", "cluster")
    check_partitions(comparison, partitions, MIN_DEVICE_AMI)
    mask = loadings >= MIN_LOADING
    ami = min(compute_ami(labels[mask], factor_indices[mask]) for labels in partitions)
    comparison.record_check(
        f"AMI with planted factors {ami:.3f} (min {MIN_PLANTED_AMI})", ami >= MIN_PLANTED_AMI
    )
    expected = compute_reference_overlap(values, pairs)
    comparison.check_max_error(
        "relative overlap error against f64", actual / expected - 1, OVERLAP_TOLERANCE
    )
    if f32_result:
        comparison.check_max_error(
            "against PyTorch f32", actual / f32_result.sampled_values - 1, OVERLAP_TOLERANCE
        )
    if f16_result:
        error = np.abs(f16_result.sampled_values / expected - 1).max()
        comparison.check_results.append(f"PyTorch f16 against f64 {error:.1e}")
