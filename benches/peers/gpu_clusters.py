"""The spectral and sweep-* jobs of gpu.py, and the agreement of partitions."""

from itertools import combinations
from pathlib import Path

import numpy as np
from gpu_comparison import Comparison
from inputs import Floats, Integers, cosines

SWEEP_COMMAND = "dcaf --fit none --power 12 --sigmas 0.1,0.3,0.5 --repeats 12"
# Spectral clusters differ between devices as between seeds, for which the AMI is about 0.88.
MIN_SPECTRAL_AMI = 0.78
ROBUSTNESS_TOLERANCE = 0.05
PERMUTATION_COUNT = 5


def read_column(path: Path, column_name: str) -> Floats:
    header, *lines = path.read_text().splitlines()
    return np.loadtxt(lines, delimiter="\t", usecols=header.split("\t").index(column_name))


def compute_entropy(labels: Integers) -> float:
    probabilities = np.unique_counts(labels).counts / len(labels)
    return float(-(probabilities * np.log(probabilities)).sum())


def compute_ami(first: Integers, second: Integers) -> float:
    """Returns the adjusted mutual information, with its expectation estimated by permutation."""
    entropy_sum = compute_entropy(first) + compute_entropy(second)
    if entropy_sum == 0:
        return 1.0

    def compute_mutual_information(labels: Integers) -> float:
        return entropy_sum - compute_entropy(labels * (second.max() + 1) + second)

    rng = np.random.default_rng(0)
    expected = np.mean(
        [compute_mutual_information(rng.permutation(first)) for _ in range(PERMUTATION_COUNT)]
    )
    return float((compute_mutual_information(first) - expected) / (entropy_sum / 2 - expected))


def read_partitions(comparison: Comparison, file_name: str, column_name: str) -> list[Integers]:
    """Returns the cluster labels of each device."""
    paths = [output.directory / file_name for output in comparison.outputs.values()]
    return [read_column(path, column_name).astype(np.int64) for path in paths]


def check_partitions(comparison: Comparison, partitions: list[Integers], min_ami: float) -> None:
    """Requires an AMI of at least `min_ami` between each pair of devices."""
    if len(partitions) > 1:
        ami = min(compute_ami(*pair) for pair in combinations(partitions, 2))
        comparison.record_check(f"AMI between devices {ami:.3f} (min {min_ami})", ami >= min_ami)


def compare_spectral(comparison: Comparison, row_count: int, sample_count: int) -> None:
    command = "spectral --power 12 --clusters 30"
    comparison.run_devices(cosines(row_count, sample_count), command, "clusters.tsv")
    check_partitions(
        comparison, read_partitions(comparison, "clusters.tsv", "cluster"), MIN_SPECTRAL_AMI
    )


def compare_unweighted_sweep(comparison: Comparison, row_count: int, sample_count: int) -> None:
    comparison.run_devices(
        cosines(row_count, sample_count), f"{SWEEP_COMMAND} --approach unweighted"
    )
    comparison.check_identical_outputs()


def read_mean_robustness(path: Path) -> Floats:
    """Returns the mean AMI of the trials at each sigma."""
    sigmas, amis = read_column(path, "sigma"), read_column(path, "ami")
    return np.array([amis[sigmas == sigma].mean() for sigma in np.unique(sigmas)])


def compare_weighted_sweep(comparison: Comparison, row_count: int, sample_count: int) -> None:
    comparison.run_devices(cosines(row_count, sample_count), f"{SWEEP_COMMAND} --approach weighted")
    check_partitions(
        comparison, read_partitions(comparison, "clusters.tsv", "weighted"), MIN_SPECTRAL_AMI
    )
    means = [
        read_mean_robustness(output.directory / "robustness.tsv")
        for output in comparison.outputs.values()
    ]
    if len(means) > 1:
        comparison.check_max_error(
            "difference in mean AMI per sigma", np.ptp(means, axis=0), ROBUSTNESS_TOLERANCE
        )
