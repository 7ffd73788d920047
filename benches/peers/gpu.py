"""Times whole cotempo jobs on each device and PyTorch on the same GPU, and checks the results.

Prints a Markdown table. cotempo's time is its whole process, files included. A peer's time is
upload, computation and download in a warm process. A ratio is a time divided by the time of the
first gpu entry in --devices, so above 1 that device is faster. For modules, the peers' ratios are
to cotempo's topological overlap stage. DTW cells/s counts each unordered pair's full table once.

The exit status is 1 if a result differs, or if cotempo or a peer fails. The command installs
nothing: requirements-gpu.txt lists its packages. With NUMBA_ENABLE_CUDASIM=1 the peers run on the
CPU and are labelled SIMULATED, which checks their results but gives no meaningful time.
"""

import argparse
import contextlib
import math
import re
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass

import command_line
import gpu_clusters
import gpu_modules
import gpu_neighbors
from gpu_comparison import PRECISIONS, Comparison, Settings
from peer_worker import PeerWorker
from timing import HERE, Cotempo, RepeatPolicy, figure

DEFAULT_BINARY = "target/release/cotempo"
DEFAULT_REPEAT_POLICY = RepeatPolicy(max_count=3, budget_seconds=2.0)


@dataclass(frozen=True)
class Job:
    # Takes the comparison, the row count and the sample count.
    run: Callable[[Comparison, int, int], None]
    row_count: int
    sample_count: int
    small_row_count: int


JOBS = {
    "neighbors-small": Job(gpu_neighbors.compare_correlation, 60_000, 24, 1000),
    "neighbors-short": Job(gpu_neighbors.compare_correlation, 1_000_000, 24, 5000),
    "neighbors-long": Job(gpu_neighbors.compare_correlation, 200_000, 480, 1000),
    "dtw-short": Job(gpu_neighbors.compare_dtw, 100_000, 24, 1000),
    "dtw-long": Job(gpu_neighbors.compare_dtw, 5000, 480, 50),
    "modules": Job(gpu_modules.compare_modules, 40_000, 500, 1500),
    "spectral": Job(gpu_clusters.compare_spectral, 42_000, 24, 1000),
    "sweep-unweighted": Job(gpu_clusters.compare_unweighted_sweep, 12_078, 24, 300),
    "sweep-weighted": Job(gpu_clusters.compare_weighted_sweep, 12_078, 24, 600),
}


def parse_devices(text: str) -> list[str]:
    devices = list(dict.fromkeys(text.split(",")))
    for device in devices:
        if not re.fullmatch("auto|cpu|gpu(:.+)?", device):
            raise argparse.ArgumentTypeError(f"{device!r} is not auto, cpu, gpu or gpu:NAME")
    return devices


def create_parser() -> argparse.ArgumentParser:
    parser = command_line.create_parser("benches/peers/gpu.py", __doc__, DEFAULT_BINARY)
    parser.set_defaults(cotempo=HERE.parents[1] / DEFAULT_BINARY)
    add = parser.add_argument
    add(
        "--devices",
        type=parse_devices,
        default="gpu,cpu,auto",
        metavar="LIST",
        help="cotempo's devices; an entry may be gpu:NAME [%(default)s]",
    )
    add("--no-peers", action="store_true", help="run neither PyTorch nor Numba")
    add(
        "--repeats",
        type=int,
        metavar="N",
        help="runs per measurement, of which the fastest counts "
        f"[up to {DEFAULT_REPEAT_POLICY.max_count}, "
        f"until their total reaches {DEFAULT_REPEAT_POLICY.budget_seconds:g} s]",
    )
    add(
        "--timeout",
        type=float,
        default=60,
        metavar="SECONDS",
        help="per command; exceeding it is not a failure for cpu or a peer [%(default)s]",
    )
    return parser


def run_job(job: Job, comparison: Comparison, use_small_input: bool) -> None:
    """Runs `job` in a temporary directory, and records any exception as a failure."""
    row_count = job.small_row_count if use_small_input else job.row_count
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        try:
            job.run(comparison, row_count, job.sample_count)
        except Exception as error:
            comparison.passed = False
            comparison.check_results.append(f"FAILED: {type(error).__name__}: {error}")


def format_ratios(comparison: Comparison) -> str:
    """Divides each time by that of the first GPU device, or else of the first device."""
    devices = comparison.settings.devices
    baseline_device = next((device for device in devices if device.startswith("gpu")), devices[0])
    baseline = comparison.outputs.get(baseline_device)
    if baseline is None:
        return ""
    ratios = {
        device: output.run.seconds / baseline.run.seconds
        for device, output in comparison.outputs.items()
        if device != baseline_device
    }
    for precision, seconds in comparison.peer_seconds.items():
        ratios[precision] = seconds / (baseline.stage_seconds or baseline.run.seconds)
    return ", ".join(f"{name} {figure(ratio)}x" for name, ratio in ratios.items())


def main() -> int:
    parser = create_parser()
    options = parser.parse_intermixed_args()
    names = command_line.select_jobs(parser, options, JOBS)
    if options.repeats is not None and options.repeats < 1:
        parser.error(f"--repeats must be at least 1, not {options.repeats}")
    if not 0 < options.timeout < math.inf:
        parser.error(f"--timeout must be positive and finite, not {options.timeout}")
    settings = Settings(
        binary=options.cotempo.resolve(),
        devices=options.devices,
        repeat_policy=RepeatPolicy(options.repeats, math.inf)
        if options.repeats
        else DEFAULT_REPEAT_POLICY,
        timeout_seconds=options.timeout,
    )
    precisions = [] if options.no_peers else PRECISIONS
    time_column_names = [
        *(f"cotempo {device}" for device in settings.devices),
        *(f"PyTorch {precision}" for precision in precisions),
    ]
    command_line.print_header(
        Cotempo(settings.binary, "cpu"), ["Job", "Input", *time_column_names, "Ratios", "Agreement"]
    )
    all_passed = True
    with contextlib.closing(PeerWorker()) as worker:
        for name in names:
            comparison = Comparison(settings, None if options.no_peers else worker)
            run_job(JOBS[name], comparison, options.small)
            time_cells = [
                comparison.time_cells.get(key, "") for key in [*settings.devices, *precisions]
            ]
            agreement = "; ".join(comparison.check_results) or "not checked"
            command_line.print_row(
                [name, comparison.input_shape, *time_cells, format_ratios(comparison), agreement]
            )
            all_passed &= comparison.passed
    return 0 if all_passed else 1


if __name__ == "__main__":
    sys.exit(main())
