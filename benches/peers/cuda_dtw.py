"""Dynamic time warping in Numba's CUDA."""

from typing import Any

from inputs import Floats
from numba import cuda, float32


def for_length(length: int) -> Any:  # noqa: ANN401
    """Squared distances, with one pair in each thread, which keeps one row of the table."""

    @cuda.jit(fastmath=True)
    def kernel(xs: Floats, ys_by_time: Floats, distances: Floats) -> None:
        other, one = cuda.grid(2)
        if other >= distances.shape[1]:
            return
        costs = cuda.local.array(length, float32)
        far = float32(1e30)
        for j in range(length):
            costs[j] = far
        for i in range(length):
            x, left = xs[one, i], far
            diagonal = far if i else float32(0)
            for j in range(length):
                gap, above = x - ys_by_time[j, other], costs[j]
                left = gap * gap + min(min(diagonal, above), left)
                costs[j], diagonal = left, above
        distances[one, other] = costs[length - 1]

    return kernel
