"""Work on each row: reading, rhythms and signatures."""

import json

import numpy as np
from formats import write_csv
from inputs import Floats, cohort, hours, responses, transcripts, with_gaps
from job import Outcome, Peer, one_core, read, require_r, run_r
from pyarrow import csv
from scipy.optimize import leastsq
from scipy.stats import kendalltau
from sklearn.metrics import adjusted_mutual_info_score
from timing import Cotempo, timed


def reading(cotempo: Cotempo, rows: int, samples: int) -> Outcome:
    write_csv("x.csv", with_gaps(cohort(rows, samples), 0.001))
    ours = cotempo("inspect x.csv --json")
    # Its default blocks of 1 MB are slow for a wide table.
    blocks = csv.ReadOptions(block_size=1 << 24)
    seconds, table = timed(lambda: csv.read_csv("x.csv", blocks))
    found = json.loads(ours.stdout)
    counts = found["features"], len(found["samples"]), found["missing"]
    gaps = sum(column.null_count for column in table.columns)
    agrees = counts == (table.num_rows, table.num_columns - 1, gaps)
    return Outcome(ours, Peer("pyarrow", seconds), agrees, "rows, columns and gaps counted")


def rhythms(cotempo: Cotempo, rows: int, samples: int) -> Outcome:
    """The peer is ECHO's solver from one start and its test, on 600 rows, without R's overhead."""
    values, times = transcripts(rows, samples).round(5), hours(samples)
    write_csv("x.csv", values)
    ours = cotempo("rhythms x.csv -o out")

    def curve(parameters: Floats) -> Floats:
        period, phase, amplitude, damping, level = parameters
        envelope = amplitude * np.exp(-damping * times / 2)
        return np.asarray(level + envelope * np.cos(2 * np.pi * times / period + phase))

    def fit(row: Floats) -> tuple[float, float]:
        start = [24, -2 * np.pi * times[row.argmax()] / 24, row.std(), 0.01, row.mean()]
        best, *_ = leastsq(lambda p: curve(p) - row, start, full_output=True, ftol=1e-6, xtol=1e-6)
        return best[0], kendalltau(row, curve(best)).statistic

    with np.errstate(all="ignore"):
        seconds, fits = timed(lambda: [fit(row) for row in values[:600]])
    periods, taus = np.transpose(fits)
    # One start finds the optimum only of a clear rhythm whose period is near its own.
    clear = (taus > 0.7) & (np.abs(periods - 24) < 4)
    same = np.abs(read("out/rhythms.tsv")["period"][: len(fits)] - periods)[clear] < 0.01
    return Outcome(
        ours,
        one_core("SciPy's MINPACK, scaled up", seconds * rows / len(fits)),
        same.mean() > 0.97,
        f"the same period for {same.sum()} of {len(same)} clear rhythms",
    )


def signature(cotempo: Cotempo, rows: int, samples: int) -> Outcome:
    require_r("stats")
    write_csv("x.csv", with_gaps(responses(rows, samples)))
    ours = cotempo("signature x.csv --clusters 5 -o out")
    run, theirs = run_r("signature.R", "x.csv", 5)
    both = read("out/clusters.tsv").merge(theirs, on="id")
    ami = adjusted_mutual_info_score(both["cluster_x"], both["cluster_y"])
    same = np.mean((both["q_value_x"] <= 0.1) == (both["q_value_y"] <= 0.1))
    evidence = f"AMI {ami:.3f}, the same verdict on {same:.1%}"
    return Outcome(ours, one_core("R", run.seconds), ami > 0.9 and same > 0.95, evidence)
