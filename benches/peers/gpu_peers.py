"""The PyTorch and Numba peers of gpu.py. Only the child process of peer_worker.py imports this.

Each `time_*` function takes the input's path, a precision and a repeat policy. Its time covers
upload, computation and download, after an untimed warm-up.
"""

import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from inputs import Floats, Integers
from peer_worker import IS_SIMULATED, PeerResult, PeerUnavailable
from timing import RepeatPolicy, timed

DEVICE = "cpu" if IS_SIMULATED else "cuda"
DTYPES = {"f32": torch.float32, "f16": torch.float16}
# Candidate numbers of scores in one block. The larger occupies 4 GiB in f32.
BLOCK_SCORE_COUNTS = (1 << 18, 1 << 20) if IS_SIMULATED else (1 << 28, 1 << 30)
COLUMN_GROUP_SIZE = 128
OVERLAP_BLOCK_ROW_COUNT = 512 if IS_SIMULATED else 2048
THREADS_PER_BLOCK = 128
MAX_GRID_HEIGHT = 65_535

# Takes scores and k, and returns each row's k highest scores and their column indices.
Selector = Callable[[torch.Tensor, int], tuple[torch.Tensor, torch.Tensor]]


def call_function(function_name: str, arguments: tuple[object, ...]) -> PeerResult:
    if not IS_SIMULATED and not torch.cuda.is_available():
        raise PeerUnavailable("PyTorch finds no CUDA device")
    # Disables TF32.
    torch.set_float32_matmul_precision("highest")
    result: PeerResult = globals()[function_name](*arguments)
    # Releases the GPU's memory for cotempo's next run.
    torch.cuda.empty_cache()
    return result


def synchronize_device() -> None:
    if not IS_SIMULATED:
        torch.cuda.synchronize()


def upload_unit_rows(values: Floats, row_multiple: int = 1) -> torch.Tensor:
    """Returns centred f32 rows of norm 1, padded with zero rows to a multiple of `row_multiple`."""
    rows = torch.from_numpy(values).to(DEVICE)
    rows = torch.nn.functional.normalize(rows - rows.mean(1, keepdim=True))
    return torch.nn.functional.pad(rows, (0, 0, 0, -len(rows) % row_multiple))


def select_directly(scores: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    top_scores, indices = scores.topk(k)
    return top_scores, indices


def select_by_group(scores: torch.Tensor, k: int) -> tuple[torch.Tensor, torch.Tensor]:
    """Searches only the `k` column groups with the highest maxima, which contain the top `k`.

    This reads `scores` once, whereas the radix selection of `topk` reads them several times.
    """
    groups = scores.view(len(scores), -1, COLUMN_GROUP_SIZE)
    group_indices = groups.amax(2).topk(min(k, groups.shape[1]), sorted=False).indices
    candidates = groups.gather(1, group_indices[:, :, None].expand(-1, -1, COLUMN_GROUP_SIZE))
    top_scores, positions = candidates.flatten(1).topk(k)
    first_columns = group_indices.gather(1, positions // COLUMN_GROUP_SIZE) * COLUMN_GROUP_SIZE
    return top_scores, first_columns + positions % COLUMN_GROUP_SIZE


def time_correlation_neighbors(
    path: Path, precision: str, policy: RepeatPolicy, k: int, sampled_rows: Integers
) -> PeerResult:
    """Returns neighbour indices, using the selector and block size that is fastest on one block."""
    values = np.load(path)
    row_count = len(values)

    def upload_rows() -> torch.Tensor:
        return upload_unit_rows(values, COLUMN_GROUP_SIZE).to(DTYPES[precision])

    def search_block(
        rows: torch.Tensor, start: int, block_row_count: int, select: Selector
    ) -> tuple[torch.Tensor, torch.Tensor]:
        scores = rows[start : min(start + block_row_count, row_count)] @ rows.T
        scores[:, row_count:] = -math.inf
        scores.diagonal(start).fill_(-math.inf)
        return select(scores, k)

    def measure_seconds_per_row(
        rows: torch.Tensor, block_row_count: int, select: Selector
    ) -> float:
        def search_first_block() -> None:
            search_block(rows, 0, block_row_count, select)
            synchronize_device()

        return timed(search_first_block)[0] / min(block_row_count, row_count)

    selectors: dict[str, Selector] = {"topk": select_directly, "amax + topk": select_by_group}
    warmup_rows = upload_rows()
    block_row_count, selector_name = min(
        # A multiple of 64 rows fills the matmul's tiles.
        (
            (max(count // row_count // 64, 1) * 64, name)
            for count in BLOCK_SCORE_COUNTS
            for name in selectors
        ),
        key=lambda option: measure_seconds_per_row(warmup_rows, option[0], selectors[option[1]]),
    )

    def search_all_rows() -> Integers:
        rows = upload_rows()
        blocks = [
            search_block(rows, start, block_row_count, selectors[selector_name])
            for start in range(0, row_count, block_row_count)
        ]
        scores, indices = map(torch.cat, zip(*blocks, strict=True))
        scores.cpu()
        return np.asarray(indices.int().cpu().numpy()[sampled_rows])

    seconds, indices = timed(search_all_rows, policy)
    return PeerResult(seconds, indices, selector_name)


def time_dtw_neighbors(
    path: Path, precision: str, policy: RepeatPolicy, k: int, sampled_rows: Integers
) -> PeerResult:
    """Returns sorted distances. The kernel computes each pair twice, so half its time counts."""
    import cuda_dtw
    from numba import cuda

    values = np.load(path)
    kernel = cuda_dtw.for_length(values.shape[1])
    to_kernel_array = torch.Tensor.numpy if IS_SIMULATED else cuda.as_cuda_array

    def search_all_rows(values: Floats) -> Floats:
        rows = torch.from_numpy(values).to(DEVICE, DTYPES[precision])
        rows_by_time, top_distances = rows.T.contiguous(), []
        for block in rows.split(min(BLOCK_SCORE_COUNTS[0] // len(rows), MAX_GRID_HEIGHT)):
            distances = torch.empty(len(block), len(rows), device=DEVICE)
            grid = (math.ceil(len(rows) / THREADS_PER_BLOCK), len(block))
            kernel[grid, (THREADS_PER_BLOCK, 1)](
                *map(to_kernel_array, (block, rows_by_time, distances))
            )
            # The first distance is from the row to itself.
            top_distances.append(distances.topk(k + 1, largest=False).values[:, 1:].sqrt())
        return np.asarray(torch.cat(top_distances).cpu().numpy())

    # Compiles the kernel.
    search_all_rows(values[: k + 1])
    seconds, distances = timed(lambda: search_all_rows(values), policy)
    return PeerResult(seconds / 2, distances[sampled_rows], "Numba kernel / 2")


def time_overlap(
    path: Path, precision: str, policy: RepeatPolicy, power: int, sampled_pairs: Integers
) -> PeerResult:
    """Returns signed topological overlap. Like cotempo, it downloads only the upper triangle."""
    values = np.load(path)
    row_indices, column_indices = np.sort(sampled_pairs, axis=1).T

    def compute_overlap() -> Floats:
        rows = upload_unit_rows(values).to(DTYPES[precision])
        adjacency = (rows @ rows.T).add_(1).mul_(0.5).pow_(power).fill_diagonal_(0)
        degrees = adjacency.sum(1, dtype=torch.float32).to(adjacency.dtype)
        blocks = {}
        for start in range(0, len(rows), OVERLAP_BLOCK_ROW_COUNT):
            block_rows = slice(start, start + OVERLAP_BLOCK_ROW_COUNT)
            weights = adjacency[block_rows, start:]
            overlap = torch.addmm(weights, adjacency[block_rows], adjacency[start:].T)
            overlap /= (
                torch.minimum(degrees[block_rows, None], degrees[start:]).add_(1).sub_(weights)
            )
            # An asynchronous copy uses pinned host memory, which PyTorch caches between runs.
            blocks[start] = overlap.to("cpu", non_blocking=True)
        synchronize_device()
        sampled_overlap = np.empty(len(sampled_pairs))
        for start, block in blocks.items():
            mask = (start <= row_indices) & (row_indices < start + len(block))
            sampled_overlap[mask] = block.numpy()[
                row_indices[mask] - start, column_indices[mask] - start
            ]
        return sampled_overlap

    compute_overlap()
    seconds, overlap = timed(compute_overlap, policy)
    return PeerResult(seconds, overlap, "overlap only")
