"""The objective and its gradient, over a few lines of the table of pairs at a time."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import numpy as np

import nearkin._core as core
from nearkin.base._validation import Array
from nearkin.search._machine import simd_level, thread_count

_PANEL = 16  # The core takes lines of whole panels.
_PAIRS_PER_BLOCK = 1 << 16  # They stay in the cache between the three products.
_LEAST_BLOCK = 32
# The tasks depend on the number of rows alone and are added in order, so threads change no bit.
_LEAST_TASK = 256
_MOST_TASKS = 64
_NANOSECONDS_PER_PAIR = 4


@contextmanager
def objective(rows: Array, codes: Array) -> Iterator[Callable[[Array], tuple[float, Array]]]:
    """Yield a function from a map, with a row per component, to its loss and that loss's gradient.

    Each row picks one other, with probabilities softmax(-squared distance). The loss is minus the
    expected number of rows that pick their own class. BLAS must be held to one thread meanwhile.
    """
    n_rows, level = len(rows), simd_level()
    width = -(-n_rows // _PANEL) * _PANEL
    # Distances come from dot products, which lose the digits that an offset takes up.
    centred = np.pad(rows - np.median(rows, axis=0), ((0, width - n_rows), (0, 0)))
    classes = np.pad(codes.astype(np.float64), (0, width - n_rows))
    n_tasks = min(-(-n_rows // _LEAST_TASK), _MOST_TASKS)
    tasks = [range(i * n_rows // n_tasks, (i + 1) * n_rows // n_tasks) for i in range(n_tasks)]
    threads = min(thread_count(None, _NANOSECONDS_PER_PAIR * n_rows**2), n_tasks)

    def evaluate(matrix: Array) -> tuple[float, Array]:
        with np.errstate(over="ignore", invalid="ignore"):
            points = centred @ matrix.T
            norms = np.einsum("ij,ij->i", points, points)
            if not np.isfinite(4 * norms).all():
                raise ValueError("The squared distances are too large for float64. Scale X down.")
        norms[n_rows:] = np.inf
        work = partial(_pulls, level, points, norms, classes)
        loss, by_point = 0.0, np.zeros_like(points)
        for part, gradient in pool.map(work, tasks) if threads > 1 else map(work, tasks):
            loss += part
            by_point += gradient
        return loss, by_point.T @ centred

    with ThreadPoolExecutor(threads) as pool:
        yield evaluate


def _pulls(
    level: str, points: Array, norms: Array, classes: Array, queries: range
) -> tuple[float, Array]:
    """Return the loss of some queries, and its gradient by every point."""
    width = len(points)
    size = min(max(_PAIRS_PER_BLOCK // width, _LEAST_BLOCK, points.shape[1]), len(queries))
    room, sums = np.empty((size, width)), np.zeros(width)
    columns = np.ascontiguousarray(points.T)
    loss, towards = 0.0, np.zeros_like(columns)
    for start in queries[::size]:
        stop = min(start + size, queries.stop)
        pairs = np.matmul(points[start:stop], columns, out=room[: stop - start])
        loss += core.class_share_loss(level, norms, classes, start, pairs, sums)
        towards[:, start:stop] += (pairs @ points).T
        towards += columns[:, start:stop] @ pairs
    return loss, (sums * columns - towards).T
