"""Leiden, alone and in D-CAF's sweep."""

from collections.abc import Iterator
from dataclasses import replace

import faiss
import igraph
import leidenalg
import numpy as np
from formats import write_csv
from inputs import Floats, Integers, cosines, unit_rows, z_scores
from job import Outcome, Peer, one_core, read
from sklearn.metrics import adjusted_mutual_info_score
from timing import Cotempo, timed

KNN = (20, 40, 80, 100)
THRESHOLDS = (0.9, 0.95, 0.99)
SIGMAS = (0.1, 0.3, 0.5)
REPEATS = 12
# RB Potts equals modularity, so neither side computes it.
QUALITIES = {
    "modularity": leidenalg.ModularityVertexPartition,
    "surprise": leidenalg.SurpriseVertexPartition,
    "significance": leidenalg.SignificanceVertexPartition,
}


def nearest_others(unit: Floats, k: int) -> Integers:
    found = faiss.knn(unit, unit, k + 1, metric=faiss.METRIC_INNER_PRODUCT)[1]
    itself_last = np.argsort(found == np.arange(len(unit))[:, None], axis=1, kind="stable")
    return np.take_along_axis(found, itself_last[:, :k], axis=1)


def arrows(nearest: Integers) -> igraph.Graph:
    sources = np.repeat(np.arange(len(nearest)), nearest.shape[1])
    return igraph.Graph(len(nearest), np.column_stack([sources, nearest.ravel()]), directed=True)


def networks(values: Floats) -> Iterator[tuple[str, igraph.Graph]]:
    unit = unit_rows(values)
    nearest, correlations = nearest_others(unit, max(KNN)), unit @ unit.T
    for k in KNN:
        yield f"knn{k}", arrows(nearest[:, :k])
    for cut in THRESHOLDS:
        yield f"r{cut}", igraph.Graph(len(unit), np.argwhere(np.triu(correlations > cut, 1)))


def partitions(values: Floats) -> dict[tuple[str, str], list[int]]:
    return {
        (network, quality): leidenalg.find_partition(graph, kind, seed=0).membership
        for network, graph in networks(values)
        for quality, kind in QUALITIES.items()
    }


def sweep(cotempo: Cotempo, rows: int, samples: int) -> Outcome:
    """Seconds a trial, over equally many trials at each sigma and without noise."""
    curves, rng = z_scores(cosines(rows, samples)), np.random.default_rng(0)
    write_csv("x.csv", curves)
    ours = cotempo.once(
        f"dcaf x.csv --fit none --approach unweighted --knn {','.join(map(str, KNN))} "
        f"--sigmas {','.join(map(str, SIGMAS))} --repeats {REPEATS} -o out"
    )

    def one_of_each() -> dict[tuple[str, str, float], float]:
        base = partitions(curves)
        return {
            (*model, sigma): adjusted_mutual_info_score(base[model], noisy)
            for sigma in SIGMAS
            for model, noisy in partitions(curves + rng.normal(0, sigma, curves.shape)).items()
        }

    seconds, theirs = timed(one_of_each)
    means = read("out/robustness.tsv").groupby(["network", "method", "sigma"])["ami"].mean()
    apart = np.mean([abs(means[key] - ami) for key, ami in theirs.items()])
    levels = len(SIGMAS) + 1
    return Outcome(
        replace(ours, seconds=ours.seconds / (levels * REPEATS)),
        one_core("faiss + leidenalg", seconds / levels),
        # The peer has one repeat, and clean clusters of its own. Small graphs vary more.
        bool(apart < (0.03 if rows > 10_000 else 0.06)),
        f"AMIs differ by {apart:.3f} on average",
    )


def leiden(cotempo: Cotempo, rows: int, samples: int) -> Outcome:
    """Modularity on the undirected graph of 40 neighbours, with one thread each."""
    graph = arrows(nearest_others(unit_rows(cosines(rows, samples, noise=0.4)), 40))
    graph.to_undirected()
    np.savetxt("edges.tsv", graph.get_edgelist(), "%d", "\t", header="source\ttarget", comments="")
    ours = cotempo("communities edges.tsv --threads 1 -o clusters.tsv")
    seconds, theirs = timed(lambda: graph.community_leiden("modularity"))
    labels = read("clusters.tsv").sort_values("id")["cluster"].tolist()
    share = graph.modularity(labels) / theirs.modularity
    return Outcome(ours, Peer("igraph", seconds), share > 0.99, f"{share:.3f} of its modularity")
