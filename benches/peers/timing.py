"""Timing processes and functions."""

import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

HERE = Path(__file__).resolve().parent
CORES = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1

T = TypeVar("T")


class Failure(Exception):
    """A process failed or timed out."""


class Timeout(Failure):
    """A process exceeded its timeout."""

    def __init__(self, timeout_seconds: float) -> None:
        super().__init__(f"over {timeout_seconds:g} s")


@dataclass(frozen=True)
class RepeatPolicy:
    """Up to `max_count` runs, of which none starts once the total reaches `budget_seconds`."""

    max_count: int
    budget_seconds: float


DEFAULT_REPEAT_POLICY = RepeatPolicy(max_count=3, budget_seconds=5.0)


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int
    stdout: str
    stderr: str


def process(*command: object, timeout_seconds: float | None = None) -> Run:
    """Runs a command once."""
    with tempfile.NamedTemporaryFile("r") as report:
        words = [sys.executable, "-IS", HERE / "launch.py", report.name, *command]
        pipe = subprocess.PIPE
        with subprocess.Popen(
            list(map(str, words)), stdout=pipe, stderr=pipe, text=True, process_group=0
        ) as child:
            try:
                stdout, stderr = child.communicate(timeout=timeout_seconds)
            except subprocess.TimeoutExpired as error:
                raise Timeout(error.timeout) from None
            finally:
                if child.poll() is None:
                    os.killpg(child.pid, signal.SIGKILL)
        if child.returncode:
            errors = [line for line in stderr.splitlines() if line.lower().startswith("error")]
            raise Failure(errors[0] if errors else f"status {child.returncode}: {stderr[-200:]!r}")
        seconds, peak = report.read().split()
    return Run(float(seconds), int(peak), stdout, stderr)


def select_fastest(
    run_once: Callable[[], T],
    get_seconds: Callable[[T], float],
    policy: RepeatPolicy = DEFAULT_REPEAT_POLICY,
) -> T:
    """Repeats `run_once` according to `policy`, and returns the fastest result."""
    results = [run_once()]
    while (
        len(results) < policy.max_count and sum(map(get_seconds, results)) < policy.budget_seconds
    ):
        results.append(run_once())
    return min(results, key=get_seconds)


def timed(work: Callable[[], T], policy: RepeatPolicy = DEFAULT_REPEAT_POLICY) -> tuple[float, T]:
    """A function's seconds, and its result."""

    def attempt() -> tuple[float, T]:
        started = time.perf_counter()
        result = work()
        return time.perf_counter() - started, result

    return select_fastest(attempt, lambda pair: pair[0], policy)


@dataclass(frozen=True)
class Cotempo:
    """The binary under test."""

    path: Path
    device: str

    def once(self, arguments: str, timeout_seconds: float | None = None) -> Run:
        options = ["--quiet", "--force", "--device", self.device]
        return process(self.path, *arguments.split(), *options, timeout_seconds=timeout_seconds)

    def __call__(self, arguments: str) -> Run:
        """The fastest of a few runs. Not for `dcaf`, which would resume from its first."""
        return select_fastest(lambda: self.once(arguments), lambda run: run.seconds)


def figure(number: float) -> str:
    """Three significant digits, or every digit of a large number."""
    return f"{number:,.0f}" if number >= 99.95 else f"{number:#.3g}"


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.0f} MB"
