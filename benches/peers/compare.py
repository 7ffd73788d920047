"""cotempo's whole process, files included, beside each peer's bare computation in memory."""

import graphs
import pairs
import tables
import weighted
from job import Job, Skip
from timing import Cotempo, Failure, figure, megabytes

JOBS = {
    "sweep": Job(graphs.sweep, samples=24, rows=12_078, small_rows=400),
    "leiden": Job(graphs.leiden, samples=24, rows=60_000, small_rows=4000),
    "neighbors-short": Job(pairs.neighbors, samples=24, rows=60_000, small_rows=5000),
    "neighbors-long": Job(pairs.neighbors, samples=480, rows=18_000, small_rows=2000),
    "soft-threshold": Job(weighted.soft_threshold, samples=24, rows=12_078, small_rows=1500),
    "spectral": Job(weighted.spectral, samples=24, rows=12_078, small_rows=1500),
    "rhythms": Job(tables.rhythms, samples=24, rows=48_000, small_rows=3000),
    "dtw-short": Job(pairs.warping, samples=24, rows=20_000, small_rows=2000),
    "dtw-long": Job(pairs.warping, samples=480, rows=1500, small_rows=100),
    "signature": Job(tables.signature, samples=12, rows=2500, small_rows=400),
    "reading": Job(tables.reading, samples=1000, rows=60_000, small_rows=2000),
    "modules": Job(weighted.modules, samples=200, rows=10_000, small_rows=2000),
}
HEADER = ["Job", "Input", "cotempo", "Peer", "Ratio", "Agreement"]


def row(name: str, cotempo: Cotempo, small: bool) -> tuple[list[str], bool]:
    """A job's cells under `HEADER`, and whether all is well."""
    job = JOBS[name]
    rows = job.small_rows if small else job.rows
    try:
        outcome = job.run(cotempo, rows, job.samples)
    except Skip as reason:
        return [name, "", "", "", "", f"SKIPPED: {reason}"], True
    except Failure as reason:
        return [name, "", "", "", "", f"FAILED: {reason}"], False
    ours, peer = outcome.ours, outcome.peer
    memory = f", {megabytes(peer.peak_bytes)}" if peer.peak_bytes else ""
    cells = [
        name,
        f"{rows:,} x {job.samples:,}",
        f"{figure(ours.seconds)} s, {megabytes(ours.peak_bytes)}",
        f"{peer.name}: {figure(peer.seconds)} s{memory}",
        f"{figure(peer.seconds / ours.seconds)}x",
        outcome.evidence if outcome.agrees else f"DISAGREES: {outcome.evidence}",
    ]
    return cells, outcome.agrees
