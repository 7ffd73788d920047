"""What the jobs of the comparison share."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from inputs import Floats, Integers
from timing import CORES, HERE, Cotempo, Failure, Run, process


class Skip(Exception):
    """A tool is missing. The message says how to get it."""


@dataclass(frozen=True)
class Peer:
    name: str
    seconds: float
    # Only for a peer that runs as a process of its own.
    peak_bytes: int | None = None


@dataclass(frozen=True)
class Outcome:
    ours: Run
    peer: Peer
    agrees: bool
    # The figure that `agrees` rests on.
    evidence: str


@dataclass(frozen=True)
class Job:
    run: Callable[[Cotempo, int, int], Outcome]
    samples: int
    rows: int
    small_rows: int


def one_core(name: str, seconds: float) -> Peer:
    """A peer that uses one core, credited with perfect scaling to all of them."""
    return Peer(f"{name} / {CORES} cores", seconds / CORES)


def require_r(package: str) -> None:
    advice = "on Debian, apt-get install r-cran-wgcna libopenblas0"
    if not shutil.which("Rscript"):
        raise Skip(f"no R; {advice}")
    try:
        process("Rscript", "-e", f'find.package("{package}")')
    except Failure:
        raise Skip(f"R has no {package}; {advice}") from None


def run_r(script: str, *arguments: object) -> tuple[Run, pd.DataFrame]:
    """Runs a script that writes peer.tsv, and last prints the seconds of its bare computation."""
    run = process("Rscript", HERE / script, *arguments)
    return replace(run, seconds=float(run.stdout.split()[-1])), read("peer.tsv")


def read(path: str) -> pd.DataFrame:
    return pd.read_csv(path, sep="\t")


def read_neighbours(rows: int) -> tuple[Integers, Floats]:
    """The targets and scores in edges.tsv, with a row for each source."""
    edges = read("edges.tsv")
    return np.reshape(edges["target"], (rows, -1)), np.reshape(edges["score"], (rows, -1))


def same_neighbours(ours: Run, peer: Peer, theirs: Integers) -> Outcome:
    """Compares edges.tsv with lists that also hold the row itself. 32 bits may swap near ties."""
    targets, _ = read_neighbours(len(theirs))
    shared = (targets[:, :, None] == theirs[:, None, :]).any(axis=2).mean()
    return Outcome(ours, peer, shared > 0.999, f"{shared:.3%} of edges shared")


def same_distances(ours: Run, peer: Peer, rows: int, theirs: Floats) -> Outcome:
    """Compares edges.tsv with the first rows' sorted distances, which start with their own 0."""
    scores = read_neighbours(rows)[1][: len(theirs)]
    error = np.abs(scores / theirs[:, 1 : scores.shape[1] + 1] - 1).max()
    return Outcome(ours, peer, error < 1e-4, f"distances within {error:.0e}")
