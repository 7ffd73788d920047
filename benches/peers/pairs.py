"""Exact neighbours on the CPU."""

from collections.abc import Callable

import faiss
import numpy as np
from dtaidistance import dtw
from inputs import Integers, cohort, unit_rows, walks
from job import Outcome, Peer, same_distances, same_neighbours
from sklearn.neighbors import NearestNeighbors
from timing import Cotempo, timed

K = 20
NEIGHBORS = f"neighbors x.npy -k {K} -o edges.tsv"
DTW_K = 10
DTW_NEIGHBORS = f"neighbors x.npy --metric dtw --step-pattern squared -k {DTW_K} -o edges.tsv"


def neighbors(cotempo: Cotempo, rows: int, samples: int) -> Outcome:
    """The peer is the fastest of three. Each also finds the row itself."""
    values = cohort(rows, samples).astype(np.float32)
    np.save("x.npy", values)
    ours, unit = cotempo(NEIGHBORS), unit_rows(values)

    def in_blocks() -> Integers:
        blocks = (unit[first : first + 512] @ unit.T for first in range(0, rows, 512))
        return np.vstack([np.argpartition(r, -K - 1)[:, -K - 1 :].copy() for r in blocks])

    brute = NearestNeighbors(n_neighbors=K + 1, algorithm="brute")
    searches: dict[str, Callable[[], Integers]] = {
        "NumPy": in_blocks,
        "faiss": lambda: faiss.knn(unit, unit, K + 1, metric=faiss.METRIC_INNER_PRODUCT)[1],
        "scikit-learn": lambda: brute.fit(unit).kneighbors(unit, return_distance=False),
    }
    results = {name: timed(search) for name, search in searches.items()}
    name = min(results, key=lambda name: results[name][0])
    seconds, theirs = results[name]
    return same_neighbours(ours, Peer(name, seconds), theirs)


def warping(cotempo: Cotempo, rows: int, samples: int) -> Outcome:
    """The peer does each pair of a fifth of the rows once, and its time is scaled up."""
    series, part = walks(rows, samples), rows // 5
    np.save("x.npy", series)
    ours = cotempo(DTW_NEIGHBORS)
    seconds, _ = timed(lambda: dtw.distance_matrix_fast(series[:part], compact=True))
    peer = Peer("dtaidistance, scaled up", seconds * rows * (rows - 1) / (part * (part - 1)))
    theirs = np.sort([[dtw.distance_fast(x, y) for y in series] for x in series[:3]])
    return same_distances(ours, peer, rows, theirs)
