"""Dask collections as partitions of whole rows, and statistics gathered over them."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from itertools import accumulate
from typing import Any, TypeVar

import dask
import dask.array as da
import numpy as np

from nearkin.base._validation import Array, RowError, as_rows

T = TypeVar("T")


def is_lazy(X: Any) -> bool:
    """Whether X is a Dask collection."""
    return bool(dask.is_dask_collection(X))


def partitioned(X: Any, name: str = "X", *, count: bool = True) -> Any:
    """Return X as a Dask array that is split by rows only; with `count`, of known lengths."""
    if not is_lazy(X):
        X = da.from_array(np.asarray(X), name=False)
    elif hasattr(X, "to_dask_array"):
        with warnings.catch_warnings():  # Text and nullable columns become objects, as wanted.
            warnings.filterwarnings("ignore", "Dask currently has limited support")
            X = X.to_dask_array()
    if not isinstance(X, da.Array):
        raise TypeError(f"{name} must be a Dask array or data frame, not {type(X).__name__}.")
    if X.ndim != 2 and (X.ndim != 1 or name == "X"):
        raise ValueError(f"Expected 2D array, got {X.ndim}D array: {name} has shape {X.shape}.")
    if np.isnan(X.shape if count else X.shape[1:]).any():
        X = X.copy().compute_chunk_sizes()
    return X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X


def starts(rows: Any) -> list[int | None]:
    """Return the number of each partition's first row, or None where it isn't known."""
    return [None if np.isnan(n) else int(n) for n in accumulate(rows.chunks[0][:-1], initial=0)]


def parts(rows: Any) -> list[tuple[Any, Any]]:
    """Return each counted partition that has rows, as a Delayed, with its first row's number."""
    each = zip(_blocks(rows), starts(rows), rows.chunks[0], strict=True)
    return [(block, start) for block, start, length in each if length]


def gathered(*given: Any) -> list[Any]:
    """Compute the Dask collections among the arguments, in one graph, as NumPy arrays."""
    lazy = [_blocks(partitioned(v, "y", count=False)) if is_lazy(v) else [] for v in given]
    computed = dask.compute(*lazy, optimize_graph=False)
    return [np.concatenate(c) if c else v for v, c in zip(given, computed, strict=True)]


def _blocks(rows: Any) -> list[Any]:
    # Optimising would fuse a step that X and y share into each of them, and so run it twice.
    return list(rows.to_delayed(optimize_graph=False).ravel())


@contextmanager
def rows_from(start: int | None, partition: int = 0) -> Iterator[None]:
    """Make an error about a partition's row name the row of the whole collection."""
    try:
        yield
    except (ValueError, TypeError) as error:
        if start is None:
            error.args = (f"In partition {partition}: {error}",)
        elif isinstance(error, RowError) and error.row is not None:
            error.at(start + error.row)
        raise


def fold(
    rows: Any,
    step: int,
    measure: Callable[[Array], T],
    merge: Callable[[T, T], T],
    allow_nan: bool = False,
) -> T:
    """Merge, from first to last, the measures of each `step` rows.

    One machine takes the same blocks in the same order, so it rounds in the same way, wherever
    the partitions happen to end.
    """
    ends = {end - end % step for end in accumulate(rows.chunks[0])} | {0, rows.shape[0]}
    aligned = rows.rechunk({0: tuple(np.diff(sorted(ends)).tolist())})
    state = None
    for block, start in parts(aligned):
        measures = dask.delayed(_measures)(block, start, step, measure, allow_nan)
        state = dask.delayed(_fold_in)(merge, state, measures)
    result: T = dask.compute(state)[0]
    return result


def _measures(
    block: Any, start: int, step: int, measure: Callable[[Array], T], allow_nan: bool
) -> list[T]:
    with rows_from(start):
        rows = as_rows(block, "X", allow_nan=allow_nan)
    return [measure(rows[first : first + step]) for first in range(0, len(rows), step)]


def _fold_in(merge: Callable[[T, T], T], state: T | None, measures: list[T]) -> T:
    return reduce(merge, measures if state is None else [state, *measures])
