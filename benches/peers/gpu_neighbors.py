"""The neighbors-* and dtw-* jobs of gpu.py."""

import mmap
from pathlib import Path

import numpy as np
from gpu_comparison import PRECISIONS, Comparison, sample_indices
from inputs import Floats, Integers, cohort, unit_rows, walks, z_scores
from peer_worker import IS_SIMULATED
from timing import Failure

OUTPUT_NAME = "edges.tsv"
CORRELATION_K = 20
CORRELATION_SAMPLE_SIZE = 100
CORRELATION_TOLERANCE = 1e-6
# Rounding to f32 can swap near ties.
MIN_F32_RECALL = 0.995
DTW_K = 10
DTW_SAMPLE_SIZE = 100
DTW_TOLERANCE = 1e-4
# The rows that are recomputed in f64, and their budget of dynamic-programming cells.
DTW_REFERENCE_SAMPLE_SIZE = 8
DTW_REFERENCE_CELL_COUNT = 50_000_000


def read_neighbors(path: Path, row_indices: Integers, k: int) -> tuple[Integers, Floats]:
    """Returns the targets and scores of the ascending `row_indices`, parsing only their lines."""
    lines = []
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for row_index in row_indices:
            offset = content.find(b"\n%d\t" % row_index, max(content.tell() - 1, 0))
            if offset < 0:
                raise Failure(f"{path.name} has no edge with source {row_index}")
            content.seek(offset + 1)
            lines += [content.readline().decode() for _ in range(k)]
    sources, targets, scores = np.loadtxt(lines, unpack=True)
    if not np.array_equal(sources, row_indices.repeat(k)):
        raise Failure(f"{path.name} has a source with fewer than {k} edges")
    return targets.astype(np.int64).reshape(-1, k), scores.reshape(-1, k)


def read_all_devices(
    comparison: Comparison, row_indices: Integers, k: int
) -> list[tuple[Integers, Floats]]:
    return [
        read_neighbors(output.directory / OUTPUT_NAME, row_indices, k)
        for output in comparison.outputs.values()
    ]


def compute_recall(actual: Integers, expected: Integers) -> float:
    """Returns the fraction of the `expected` indices that are in the same row of `actual`."""
    return float((expected[:, :, None] == actual[:, None, :]).any(axis=2).mean())


def compare_correlation(comparison: Comparison, row_count: int, sample_count: int) -> None:
    values, k = cohort(row_count, sample_count).astype(np.float32), CORRELATION_K
    comparison.run_devices(values, f"neighbors -k {k}", OUTPUT_NAME)
    sampled_rows = sample_indices(row_count, CORRELATION_SAMPLE_SIZE)
    peer_results = {
        precision: comparison.run_peer("time_correlation_neighbors", precision, k, sampled_rows)
        for precision in PRECISIONS
    }
    comparison.check_identical_outputs()

    rows = unit_rows(values.astype(np.float64), np.float64)
    scores = rows[sampled_rows] @ rows.T
    np.put_along_axis(scores, sampled_rows[:, None], -np.inf, axis=1)
    expected_targets = np.array([np.argpartition(row, -k)[-k:].copy() for row in scores])
    expected_scores = np.sort(np.take_along_axis(scores, expected_targets, axis=1))[:, ::-1]
    if device_results := read_all_devices(comparison, sampled_rows, k):
        recall = min(compute_recall(targets, expected_targets) for targets, _ in device_results)
        comparison.record_check(f"recall against f64 {recall:.2%}", recall == 1)
        errors = [
            [actual - expected_scores, actual - np.take_along_axis(scores, targets, axis=1)]
            for targets, actual in device_results
        ]
        comparison.check_max_error("score error", np.array(errors), CORRELATION_TOLERANCE)
    for precision, result in peer_results.items():
        if result:
            recall = compute_recall(result.sampled_values.astype(np.int64), expected_targets)
            passed = precision == "f16" or recall >= MIN_F32_RECALL
            comparison.record_check(f"PyTorch {precision} recall {recall:.2%}", passed)


def compute_dtw_distances(query: Floats, candidates: Floats) -> Floats:
    """Returns the f64 distance to each row of `candidates`, one anti-diagonal at a time."""
    length = len(query)
    reversed_candidates = candidates.T[::-1].copy()
    # Entry i + 1 of an anti-diagonal is the cumulative cost at query index i.
    second_previous, previous = np.full((2, length + 1, len(candidates)), np.inf)
    second_previous[0] = 0
    for diagonal in range(2 * length - 1):
        start, stop = max(diagonal - length + 1, 0), min(diagonal + 1, length)
        shift = length - 1 - diagonal
        differences = query[start:stop, None] - reversed_candidates[start + shift : stop + shift]
        costs = np.minimum(previous[start:stop], previous[start + 1 : stop + 1])
        np.minimum(costs, second_previous[start:stop], out=costs)
        second_previous[start] = np.inf
        second_previous[start + 1 : stop + 1] = costs + differences**2
        second_previous, previous = previous, second_previous
    return np.asarray(np.sqrt(previous[length]))


def check_dtw_reference(comparison: Comparison, values: Floats) -> None:
    """Recomputes in f64 the listed neighbours of sampled rows, and their nearest Euclidean ones.

    The latter are the likeliest omissions, and every other row would take seconds per query.
    """
    rows = z_scores(values.astype(np.float64))
    sampled_rows = sample_indices(len(rows), DTW_REFERENCE_SAMPLE_SIZE)
    device_results = read_all_devices(comparison, sampled_rows, DTW_K)
    candidate_count = DTW_REFERENCE_CELL_COUNT // (len(sampled_rows) * rows.shape[1] ** 2)
    errors = []
    for position, row_index in enumerate(sampled_rows):
        nearest = np.argsort(-(rows @ rows[row_index]))[:candidate_count]
        listed = [targets[position] for targets, _ in device_results]
        candidates = np.setdiff1d(np.concatenate([nearest, *listed]), [row_index])
        distances = np.full(len(rows), np.inf)
        distances[candidates] = compute_dtw_distances(rows[row_index], rows[candidates])
        for targets, scores in device_results:
            errors.append(scores[position] / distances[targets[position]] - 1)
            errors.append(scores[position] / np.sort(distances)[:DTW_K] - 1)
    comparison.check_max_error("relative error against f64", np.array(errors), DTW_TOLERANCE)


def compare_dtw(comparison: Comparison, row_count: int, sample_count: int) -> None:
    if IS_SIMULATED and comparison.worker:
        # Numba's simulator starts one Python thread per GPU thread.
        row_count, sample_count = 2 * DTW_K, min(sample_count, 32)
    values = walks(row_count, sample_count).astype(np.float32)
    command = f"neighbors --metric dtw --step-pattern squared -k {DTW_K}"
    comparison.run_devices(values, command, OUTPUT_NAME)
    # Counts the full table of each unordered pair once.
    cell_count = row_count * (row_count - 1) // 2 * sample_count**2
    for device, output in comparison.outputs.items():
        comparison.time_cells[device] += f", {cell_count / output.run.seconds:.2e} cells/s"
    sampled_rows = sample_indices(row_count, DTW_SAMPLE_SIZE)
    result = comparison.run_peer("time_dtw_neighbors", "f32", DTW_K, sampled_rows)
    if not comparison.outputs:
        return
    comparison.check_identical_outputs()
    check_dtw_reference(comparison, values)
    if result:
        distances = np.array(
            [scores for _, scores in read_all_devices(comparison, sampled_rows, DTW_K)]
        )
        comparison.check_max_error(
            "against Numba", distances / result.sampled_values - 1, DTW_TOLERANCE
        )
