"""Runs the functions of gpu_peers.py in one child process.

The process is reused, so PyTorch and CUDA start once. It is replaced after a failure or timeout,
since a CUDA error invalidates the context for every later call.
"""

import contextlib
import multiprocessing
import os
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess

import numpy as np
from numpy.typing import NDArray
from timing import HERE, Failure, Timeout

IS_SIMULATED = os.environ.get("NUMBA_ENABLE_CUDASIM") == "1"


class PeerUnavailable(Exception):
    """A package or the CUDA device is missing."""


@dataclass(frozen=True)
class PeerResult:
    seconds: float
    # The results at the sampled rows or pairs.
    sampled_values: NDArray[np.number]
    method: str


def serve_requests(connection: Connection) -> None:
    """Answers each request with a `PeerResult`, a `PeerUnavailable` or a `Failure`."""
    while True:
        function_name, arguments = connection.recv()
        try:
            import gpu_peers

            connection.send(gpu_peers.call_function(function_name, arguments))
        except (ModuleNotFoundError, PeerUnavailable) as error:
            connection.send(PeerUnavailable(str(error)))
        except Exception as error:
            connection.send(Failure(f"{type(error).__name__}: {str(error)[:300]}"))


class PeerWorker:
    def __init__(self) -> None:
        self.child: tuple[BaseProcess, Connection] | None = None

    def connect(self) -> Connection:
        """Returns the connection to the child process, which it starts if necessary."""
        if self.child is None:
            context = multiprocessing.get_context("spawn")
            connection, child_connection = context.Pipe()
            process = context.Process(target=serve_requests, args=[child_connection], daemon=True)
            # The child inherits the working directory, which must outlive the current job.
            with contextlib.chdir(HERE):
                process.start()
            child_connection.close()
            self.child = process, connection
        return self.child[1]

    def call(
        self, function_name: str, arguments: tuple[object, ...], timeout_seconds: float
    ) -> PeerResult:
        connection = self.connect()
        try:
            connection.send((function_name, arguments))
            has_response = connection.poll(timeout_seconds)
            response = connection.recv() if has_response else Timeout(timeout_seconds)
        except (EOFError, OSError):
            response = Failure(f"the peer process exited during {function_name}")
        if isinstance(response, PeerResult):
            return response
        if isinstance(response, Failure):
            self.close()
        raise response

    def close(self) -> None:
        if self.child is not None:
            process, connection = self.child
            process.kill()
            process.join()
            connection.close()
            self.child = None
