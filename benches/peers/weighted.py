"""Weighted networks: the power table, spectral clusters and modules."""

import numpy as np
from formats import write_csv
from inputs import Floats, cohort, cosines, transcripts, unit_rows
from job import Outcome, Peer, one_core, read, require_r, run_r
from sklearn.cluster import KMeans
from sklearn.manifold import spectral_embedding
from sklearn.metrics import adjusted_mutual_info_score
from sklearn.preprocessing import normalize
from timing import Cotempo, timed

POWER = 12
CLUSTERS = 30


def soft_threshold(cotempo: Cotempo, rows: int, samples: int) -> Outcome:
    require_r("WGCNA")
    write_csv("x.csv", transcripts(rows, samples))
    ours = cotempo("soft-threshold x.csv -o powers.tsv")
    run, theirs = run_r("wgcna.R", "powers", "x.csv")
    table = read("powers.tsv")
    connectivity = np.abs(table["mean_connectivity"] / theirs["mean.k."] - 1).max()
    fit = np.abs(table["r_squared"] - theirs["SFT.R.sq"]).max()
    return Outcome(
        ours,
        one_core("WGCNA", run.seconds),
        # In 32 bits a feature can fall into the next of the ten bins that are fitted.
        connectivity < 1e-4 and fit < 0.01,
        f"connectivity within {connectivity:.0e}, R² within {fit:.0e}",
    )


def spectral(cotempo: Cotempo, rows: int, samples: int) -> Outcome:
    """The steps of scikit-learn's SpectralClustering, with the points scaled to unit length."""
    values = cosines(rows, samples)
    np.save("x.npy", values)
    ours = cotempo(f"spectral x.npy --power {POWER} --clusters {CLUSTERS} -o clusters.tsv")
    unit = unit_rows(values)

    def cluster() -> tuple[Floats, KMeans]:
        weights = np.maximum(unit @ unit.T, 0) ** POWER
        # With its default solver, ARPACK. LOBPCG is quicker in 32 bits, but returns noise here.
        vectors = spectral_embedding(
            weights, n_components=CLUSTERS, drop_first=False, random_state=0
        )
        points = normalize(vectors)
        return points, KMeans(CLUSTERS, n_init=10, random_state=0).fit(points)

    seconds, (points, theirs) = timed(cluster)
    ami = adjusted_mutual_info_score(read("clusters.tsv")["cluster"], theirs.labels_)
    # A continuum has many equally good partitions, so the peer differs from itself too.
    again = KMeans(CLUSTERS, n_init=10, random_state=1).fit_predict(points)
    own = adjusted_mutual_info_score(again, theirs.labels_)
    evidence = f"AMI {ami:.2f}; two of its seeds give {own:.2f}"
    return Outcome(ours, Peer("scikit-learn", seconds), ami > max(own - 0.1, 0.6), evidence)


def modules(cotempo: Cotempo, rows: int, samples: int) -> Outcome:
    """WGCNA takes all features in one block, and may use every core."""
    require_r("WGCNA")
    write_csv("x.csv", cohort(rows, samples, 20), [f"sample_{j}" for j in range(samples)])
    ours = cotempo(f"modules x.csv --transform none --sign signed --power {POWER} -o out")
    run, theirs = run_r("wgcna.R", "modules", "x.csv", POWER)
    ami = adjusted_mutual_info_score(read("out/modules.tsv")["cluster"], theirs["cluster"])
    blas = "OpenBLAS" if "openblas" in run.stdout else "R's BLAS"
    peer = Peer(f"WGCNA on {blas}", run.seconds, run.peak_bytes)
    return Outcome(ours, peer, ami > 0.98, f"AMI {ami:.3f}")
