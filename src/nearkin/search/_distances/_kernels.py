"""The metrics that scan dense rows with a kernel of their own: column by column, or as bits."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin import _core
from nearkin.base._validation import as_rows, bad_parameter
from nearkin.search._distances._question import Answerer, Question, even_edges
from nearkin.search._input import own_rows
from nearkin.search._machine import simd_level
from nearkin.search._searcher import Ids, Metric, Rows, Searcher, Settings

BIT_METRICS = {
    "jaccard": _core.BitMetric.jaccard,
    "dice": _core.BitMetric.dice,
    "rogerstanimoto": _core.BitMetric.rogerstanimoto,
    "sokalmichener": _core.BitMetric.rogerstanimoto,
    "russellrao": _core.BitMetric.russellrao,
    "sokalsneath": _core.BitMetric.sokalsneath,
    "yule": _core.BitMetric.yule,
}

# Below this, no sum of magnitudes overflows.
_LARGEST_SUMMAND = 1e290


def _level() -> int:
    return _core.SIMD_LEVELS.index(simd_level())


class _NanScan(Answerer):
    def __init__(self, rows: Rows, squared: bool) -> None:
        sample = np.sort(rows[:: 1 + len(rows) // 63].astype(np.float64), axis=0)  # NaN comes last.
        middles = np.count_nonzero(sample == sample, axis=0) // 2
        origin = np.nan_to_num(sample[middles, np.arange(len(middles))])
        spreads = np.abs(sample / 2 - origin / 2)
        spreads = np.sort(spreads[spreads > 0])
        scale = 1 / max(float(spreads[len(spreads) // 2]), 1e-300) if len(spreads) else 1.0
        self._frame = origin, scale, squared
        self._rows = rows
        self._level = _level()

    def answer(self, queries: Rows, question: Question) -> Any:
        n_rows, n_columns = self._rows.shape
        return question.run(
            _core.search_nan,
            *(*self._frame, self._rows, queries, self._level),
            pairs=len(queries) * n_rows,
            cost=0.3 + 0.06 * n_columns,
        )


class _ColumnScan(Answerer):
    def __init__(self, metric: _core.ColumnMetric, rows: Rows) -> None:
        self._metric = metric
        self._rows = rows
        self._level = _level()

    def answer(self, queries: Rows, question: Question) -> Any:
        n_rows, n_columns = self._rows.shape
        return question.run(
            _core.search_columns,
            *(self._metric, self._rows, queries, self._level),
            pairs=len(queries) * n_rows,
            cost=0.3 + 0.15 * n_columns,
        )


class _BitScan(Answerer):
    def __init__(self, metric: _core.BitMetric, rows: Rows) -> None:
        self._metric = metric
        self._bits = _packed(rows)
        self._level = _level()

    def answer(self, queries: Rows, question: Question) -> Any:
        n_rows, n_bytes = self._bits.shape
        return question.run(
            _core.search_bits,
            *(self._metric, self._bits, _packed(queries), queries.shape[1], self._level),
            pairs=len(queries) * n_rows,
            cost=1 + 0.03 * n_bytes,
        )


def _packed(rows: Rows) -> NDArray[np.uint8]:
    """Return a bit for each value, set unless it is 0, in whole words of 64."""
    n_rows, n_columns = rows.shape
    bits = np.zeros((n_rows, -(-n_columns // 64) * 8), np.uint8)
    edges = even_edges(n_rows, n_columns)
    for block in map(slice, edges, edges[1:]):
        bits[block, : -(-n_columns // 8)] = np.packbits(rows[block] != 0, axis=1)
    return bits


def _is_binary(rows: Rows) -> bool:
    edges = even_edges(*rows.shape)
    blocks = (rows[block] for block in map(slice, edges, edges[1:]))
    return all(((block == 0) | (block == 1)).all() for block in blocks)


class _HammingScan(Answerer):
    """Compares bits while rows and queries hold only 0 and 1, which gives the same counts."""

    def __init__(self, rows: Rows) -> None:
        self._columns = _ColumnScan(_core.ColumnMetric.hamming, rows)
        self._bits = _BitScan(_core.BitMetric.hamming, rows) if _is_binary(rows) else None

    def answer(self, queries: Rows, question: Question) -> Any:
        scan = self._bits if self._bits and _is_binary(queries) else self._columns
        return scan.answer(queries, question)


class Hamming(Metric):
    def searcher(self, rows: Rows, ids: Ids | int, settings: Settings) -> Searcher:
        return _HammingScan(rows)


class Boolean(Metric):
    """A metric that sees only whether a value is 0."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._metric = BIT_METRICS[name]

    def searcher(self, rows: Rows, ids: Ids | int, settings: Settings) -> Searcher:
        return _BitScan(self._metric, rows)


class Relative(Metric):
    """Canberra or Bray-Curtis, which divide differences by sums of magnitudes."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self._name = name

    def check(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Rows:
        rows = super().check(X, name, copy, n_jobs)
        if max(float(rows.max(initial=0)), -float(rows.min(initial=0))) > _LARGEST_SUMMAND:
            row, column = np.unravel_index(np.abs(rows).argmax(), rows.shape)
            raise ValueError(
                f"{name} is {rows[row, column]} at row {row}, column {column}, and {self._name} "
                f"takes magnitudes up to {_LARGEST_SUMMAND}. Divide all the values by one factor, "
                "which changes no distance."
            )
        return rows

    def searcher(self, rows: Rows, ids: Ids | int, settings: Settings) -> Searcher:
        return _ColumnScan(_core.ColumnMetric[self._name], rows)


class NanEuclidean(Metric):
    """The Euclidean distance over the columns that both rows have, scaled up to all columns."""

    def __init__(self, params: dict[str, Any]) -> None:
        super().__init__(params)
        marker, squared = params.get("missing_values", np.nan), params.get("squared", False)
        if not isinstance(marker, numbers.Real):
            raise bad_parameter("missing_values", marker, "a number")
        if not isinstance(squared, bool | np.bool_):
            raise bad_parameter("squared", squared, "True or False")
        self._marker = None if math.isnan(marker) else float(marker)
        self._squared = bool(squared)

    def check(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Rows:
        rows = as_rows(X, name, allow_nan=True)
        if self._marker is not None:
            rows, copy = np.where(rows == self._marker, np.nan, rows), False
        return own_rows(rows, name, copy)

    def searcher(self, rows: Rows, ids: Ids | int, settings: Settings) -> Searcher:
        return _NanScan(rows, self._squared)
