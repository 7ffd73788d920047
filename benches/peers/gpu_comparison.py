"""Runs one job of gpu.py on each device and peer, and collects its times and check results."""

import hashlib
import math
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from inputs import Floats, Integers
from peer_worker import IS_SIMULATED, PeerResult, PeerUnavailable, PeerWorker
from timing import Cotempo, Failure, RepeatPolicy, Run, Timeout, figure, select_fastest

PRECISIONS = ["f32", "f16"]
INPUT_PATH = Path("x.npy")


@dataclass(frozen=True)
class Settings:
    binary: Path
    devices: list[str]
    repeat_policy: RepeatPolicy
    timeout_seconds: float


@dataclass
class Output:
    run: Run
    directory: Path
    # The time of the stage that the peers compute, if they compute only part of the job.
    stage_seconds: float | None = None


@dataclass
class Comparison:
    settings: Settings
    # None with --no-peers.
    worker: PeerWorker | None
    input_shape: str = ""
    # By device, for the runs that completed.
    outputs: dict[str, Output] = field(default_factory=dict)
    # By precision, for the peers that completed.
    peer_seconds: dict[str, float] = field(default_factory=dict)
    # By device or precision.
    time_cells: dict[str, str] = field(default_factory=dict)
    check_results: list[str] = field(default_factory=list)
    passed: bool = True

    def run_devices(self, values: Floats, command: str, output_name: str = "") -> None:
        """Runs `command` on `values` as f32, with -o set to `output_name` in a new directory."""
        np.save(INPUT_PATH, values.astype(np.float32, copy=False))
        self.input_shape = "{:,} x {:,}".format(*values.shape)
        for device in self.settings.devices:
            try:
                output = self.run_device(device, command, output_name)
            except Failure as error:
                self.record_failure(device, error, allow_timeout=device == "cpu")
                continue
            self.outputs[device] = output
            self.time_cells[device] = f"{figure(output.run.seconds)} s"
            if "finishing on the CPU" in output.run.stderr:
                self.time_cells[device] += ", CPU FALLBACK after a GPU fault"

    def run_device(self, device: str, command: str, output_name: str) -> Output:
        cotempo = Cotempo(self.settings.binary, device)

        def run_once() -> Output:
            # dcaf would resume from the checkpoint in a reused directory.
            directory = Path(Path(tempfile.mkdtemp(dir=".")).name)
            arguments = f"{command} {INPUT_PATH} -o {directory / output_name}"
            return Output(cotempo.once(arguments, self.settings.timeout_seconds), directory)

        return select_fastest(
            run_once, lambda output: output.run.seconds, self.settings.repeat_policy
        )

    def run_peer(self, function_name: str, precision: str, *arguments: object) -> PeerResult | None:
        """Calls `function_name` of gpu_peers.py. Returns None if the peer did not complete."""
        if self.worker is None:
            return None
        policy = self.settings.repeat_policy
        # One call includes every run, and --repeats fixes their count.
        run_count = policy.max_count if math.isinf(policy.budget_seconds) else 1
        timeout_seconds = self.settings.timeout_seconds * run_count
        try:
            result = self.worker.call(
                function_name,
                (INPUT_PATH.resolve(), precision, policy, *arguments),
                timeout_seconds,
            )
        except PeerUnavailable as error:
            self.time_cells[precision] = f"SKIPPED: {error}"
            return None
        except Failure as error:
            self.record_failure(precision, error, allow_timeout=True)
            return None
        self.peer_seconds[precision] = result.seconds
        label = "SIMULATED " if IS_SIMULATED else ""
        self.time_cells[precision] = f"{label}{figure(result.seconds)} s, {result.method}"
        return result

    def record_failure(self, column: str, error: Failure, allow_timeout: bool) -> None:
        is_allowed = allow_timeout and isinstance(error, Timeout)
        self.time_cells[column] = str(error) if is_allowed else f"FAILED: {error}"
        self.passed &= is_allowed

    def record_check(self, description: str, passed: bool | np.bool_) -> None:
        self.check_results.append(description if passed else f"DISAGREES: {description}")
        self.passed &= bool(passed)

    def check_max_error(self, description: str, errors: Floats, tolerance: float) -> None:
        """Requires every absolute value of `errors` to be at most `tolerance`. NaN fails."""
        error = np.abs(errors).max()
        self.record_check(f"{description} {error:.1e} (max {tolerance:.0e})", error <= tolerance)

    def check_identical_outputs(self) -> None:
        """Requires the TSV files of all devices to be byte-identical."""
        if len(self.outputs) < 2:
            return
        digests = {
            device: hash_tsv_files(output.directory) for device, output in self.outputs.items()
        }
        if len(set(digests.values())) == 1:
            self.record_check(f"identical bytes on {', '.join(digests)}", True)
        else:
            summary = ", ".join(f"{device} {digest[:8]}" for device, digest in digests.items())
            self.record_check(f"SHA-256 {summary}", False)


def hash_tsv_files(directory: Path) -> str:
    paths = sorted(directory.glob("*.tsv"))
    if not paths:
        raise Failure("the output directory contains no TSV file")
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


def sample_indices(length: int, max_count: int) -> Integers:
    """Returns up to `max_count` evenly spaced indices, including 0 and `length - 1`."""
    return np.linspace(0, length - 1, min(length, max_count)).round().astype(np.int64)
