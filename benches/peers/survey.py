"""Every command's time and peak memory, on a small and a large input of no round size."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from formats import WRITERS
from inputs import Floats, cohort, ids, responses, transcripts, walks, with_gaps
from timing import Cotempo, Failure, Run, figure, megabytes

HEADER = ["Case", "Small", "Time, memory", "Large", "Time, memory", "Its longest stages"]
LIMIT_SECONDS = 120
SMALL_ROWS = 613


@dataclass(frozen=True)
class Case:
    """A command, whose words say which files to make for it. `rows` is the large size."""

    command: str
    rows: int = 0
    samples: int = 18
    values: Callable[[int, int], Floats] = transcripts
    gaps: bool = False


def counts(rows: int, samples: int) -> Floats:
    return np.random.default_rng(0).poisson(np.exp2(transcripts(rows, samples))).astype(float)


def variants(prefix: str, command: str, names: str, rows: int, gaps: bool) -> dict[str, Case]:
    """A case for each of `names`, which completes the command."""
    return {f"{prefix}-{n}": Case(f"{command} {n}", rows, gaps=gaps) for n in names.split()}


def by_samples(prefix: str, command: str, rows: dict[int, int], gaps: bool) -> dict[str, Case]:
    """A case for each number of samples, which `rows` maps to a number of rows."""
    name = f"{prefix}-gaps" if gaps else prefix
    return {f"{name}-{n}": Case(command, count, n, gaps=gaps) for n, count in rows.items()}


NEIGHBORS = "neighbors x.csv -k 15 -o edges.tsv"
METRIC = f"{NEIGHBORS} --metric"
ENGINE_METRICS = "spearman bicor euclidean manhattan minkowski infnorm cor sts fourier acf pacf"
SWEEP = "--sigmas 0.2,0.4 --repeats 2 -o out"
CGRF = "cgrf x.csv --target g0 -o out"
CASES = {
    "start-up": Case("--version"),
    "completions": Case("completions bash"),
    "devices": Case("devices"),
    "devices-check": Case("devices --check"),
    "bench": Case("bench"),
    "demo": Case("demo -o out"),
    "simulate": Case("simulate --features {rows} --times {samples} -o made.csv", 310_007),
    **{
        f"read-{file}": Case(f"inspect {file}", 21_011 if "xlsx" in file else 61_001, 50)
        for file in WRITERS
    },
    "read-long.csv": Case("inspect long.csv --long id,sample,value", 61_001, 50),
    **by_samples("read", "inspect x.csv", {5: 1_000_003, 2000: 11_003}, gaps=True),
    **{f"convert-{to}": Case(f"convert x.csv -o y.{to}", 61_001, 110) for to in ("tsv", "npy")},
    "preprocess-counts": Case("preprocess x.csv --quantile -o out", 41_003, 110, counts),
    **by_samples("preprocess", "preprocess x.csv -o out", {7: 101_003, 18: 41_003}, gaps=True),
    **by_samples("preprocess", "preprocess x.csv -o out", {700: 9001}, gaps=False),
    **variants(
        "batch", "preprocess x.csv -o out --batch", "circadian timecourse", 41_003, gaps=False
    ),
    "batch-700": Case("preprocess x.csv --batch timecourse -o out", 9001, 700),
    **variants(
        "denoise", "preprocess x.csv -o out --denoise", "spline svd nipals", 41_003, gaps=True
    ),
    **by_samples("rhythms", "rhythms x.csv -o out", {7: 101_003, 96: 31_013, 2000: 2003}, False),
    **by_samples("rhythms", "rhythms x.csv -o out", {18: 41_003, 300: 5003}, gaps=True),
    "rhythms-published": Case("rhythms x.csv --as-published --smooth --detrend -o out", 41_003),
    "matrix-npy": Case("matrix x.csv -o y.npy", 13_007),
    "matrix-tsv": Case("matrix x.csv -o y.tsv", 5003),
    "matrix-2000": Case("matrix x.csv -o y.npy", 7001, 2000, cohort),
    "matrix-gaps": Case("matrix x.csv -o y.npy", 7001, 110, cohort, gaps=True),
    "matrix-dtw": Case("matrix x.csv --metric dtw -o y.npy", 7001),
    "matrix-overlap": Case("matrix x.csv --power 6 --overlap -o y.npy", 7001, 110, cohort),
    **by_samples("neighbors", NEIGHBORS, {5: 101_003, 110: 41_003, 2000: 11_003}, gaps=False),
    **by_samples("neighbors", NEIGHBORS, {18: 21_011, 700: 5003}, gaps=True),
    "neighbors-k500": Case("neighbors x.csv -k 500 -o edges.tsv", 21_011),
    "neighbors-threshold": Case("neighbors x.csv --min-score 0.93 -o edges.tsv", 61_001),
    **variants("metric", METRIC, f"{ENGINE_METRICS} per int_per", 31_013, gaps=False),
    **variants("metric", METRIC, "cort dissim", 9001, gaps=False),
    **variants("metric", METRIC, "ccor spec_glk tam frechet", 2003, gaps=False),
    **variants("metric", METRIC, "ncd cdm", 701, gaps=False),
    **variants(
        "dtw",
        f"{METRIC} dtw --step-pattern",
        "symmetric2 symmetric1 asymmetric symmetric-p1 squared",
        11_003,
        gaps=False,
    ),
    "dtw-5": Case(f"{METRIC} dtw", 41_003, 5),
    "dtw-150": Case(f"{METRIC} dtw", 2003, 150, walks),
    "dtw-2000-window": Case(f"{METRIC} dtw --window 20", 907, 2000, walks),
    **variants(
        "communities",
        "communities graph.tsv --directed -o y.tsv --quality",
        "modularity surprise significance",
        71_011,
        gaps=False,
    ),
    "communities-weighted": Case("communities graph.tsv --weighted -o y.tsv", 71_011),
    **by_samples(
        "soft-threshold", "soft-threshold x.csv -o y.tsv", {7: 31_013, 700: 11_003}, False
    ),
    **by_samples("spectral", "spectral x.csv -o y.tsv", {7: 11_003, 700: 5003}, gaps=False),
    **variants("cluster", "cluster x.csv -o out --method", "kmeans fuzzy", 41_003, gaps=False),
    "cluster-700": Case("cluster x.csv -o out", 9001, 700, cohort),
    "cluster-hierarchical": Case("cluster x.csv --method hierarchical -o out", 17_011),
    "cluster-dtw": Case("cluster x.csv --method hierarchical --metric dtw -o out", 7001),
    **by_samples("var", "var x.csv -o edges.tsv", {18: 2003, 700: 1009}, gaps=False),
    "var-undirected": Case("var x.csv --undirected -o edges.tsv", 2003),
    "enrich-sets": Case("enrich clusters.tsv --gene-sets sets.gmt -o out", 21_011),
    "enrich-links": Case("enrich clusters.tsv --string-links links.txt -o out", 21_011),
    "dcaf": Case(f"dcaf x.csv {SWEEP}", 21_011, gaps=True),
    "dcaf-96": Case(f"dcaf x.csv --clusters auto {SWEEP}", 9001, 96),
    "dcaf-unfitted-5": Case(f"dcaf x.csv --fit none {SWEEP}", 5003, 5),
    **by_samples("cgrf", CGRF, {7: 41_003, 110: 21_011, 2000: 1009}, gaps=False),
    "cgrf-gaps": Case(CGRF, 21_011, gaps=True),
    "cgrf-distances": Case(f"{CGRF} --compare-distances", 11_003, 50),
    "signature-5": Case("signature x.csv -o out", 61_001, 5, responses, gaps=True),
    "signature-110": Case("signature x.csv -o out", 11_003, 110, responses, gaps=True),
    "signature-svd": Case("signature x.csv --denoise svd -o out", 11_003, 9, responses, gaps=True),
    "signature-tree": Case("signature x.csv --method hierarchical -o out", 1511, 9, responses),
    "signature-enriched": Case("signature x.csv --gene-sets sets.gmt -o out", 21_011, 9, responses),
    "modules-30": Case("modules x.csv -o out", 13_007, 30, cohort),
    "modules-2000": Case("modules x.csv --metric bicor -o out", 7001, 2000, cohort),
    "modules-gaps": Case("modules x.csv -o out", 7001, 110, cohort, gaps=True),
}


def make(file: str, case: Case, rows: int, cotempo: Cotempo) -> None:
    """Writes the input of this name, if there is such an input."""
    rng, genes = np.random.default_rng(0), np.array(ids(rows))
    lines = []
    if file in WRITERS:
        values = case.values(rows, case.samples)
        WRITERS[file](file, with_gaps(values, 0.07) if case.gaps else values)
    elif file == "graph.tsv":
        make("x.csv", case, rows, cotempo)
        cotempo.once(f"neighbors x.csv -k 25 -o {file}")
    elif file == "clusters.tsv":
        lines = ["id\tcluster", *(f"{gene}\t{rng.integers(31)}" for gene in genes)]
    elif file == "sets.gmt":
        sets = (rng.choice(genes, rng.integers(10, 300)) for _ in range(rows // 2))
        lines = ["\t".join([f"set{i}", "random", *members]) for i, members in enumerate(sets)]
    elif file == "links.txt":
        links = rng.choice(genes, (40 * rows, 2))
        lines = ["protein1 protein2 combined_score", *(f"{a} {b} 700" for a, b in links)]
    if lines:
        Path(file).write_text("\n".join(lines) + "\n")


def measure(case: Case, rows: int, cotempo: Cotempo) -> Run:
    command = case.command.format(rows=rows, samples=case.samples)
    for word in command.split():
        make(word, case, rows, cotempo)
    return cotempo.once(command, LIMIT_SECONDS)


def longest_stages() -> str:
    """From the run.json of a command that writes a folder. The report's writing is a stage."""
    record = Path("out/run.json")
    seconds = json.loads(record.read_text())["seconds"] if record.exists() else {}
    stages = sorted(seconds, key=lambda stage: seconds[stage], reverse=True)
    shown = [stage for rank, stage in enumerate(stages) if rank < 2 or "writing" in stage]
    return "; ".join(f"{stage} {figure(seconds[stage])} s" for stage in shown)


def row(name: str, cotempo: Cotempo, small: bool) -> tuple[list[str], bool]:
    """A case's cells under `HEADER`, and whether all is well."""
    case, cells, well = CASES[name], [name], True
    sizes = [min(SMALL_ROWS, case.rows // 4)] + ([] if small or not case.rows else [case.rows])
    for rows in sizes:
        cells.append(f"{rows:,} x {case.samples:,}" if rows else "")
        try:
            run = measure(case, rows, cotempo)
            cells.append(f"{figure(run.seconds)} s, {megabytes(run.peak_bytes)}")
        except Failure as reason:
            cells.append(f"FAILED: {reason}")
            well = False
    return [*cells, *["", ""] * (2 - len(sizes)), longest_stages() if well else ""], well
