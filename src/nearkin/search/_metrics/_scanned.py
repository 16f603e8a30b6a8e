"""The metrics that scan dense rows with a kernel of their own: column by column, or as bits."""

import math
import numbers
from typing import Any

import numpy as np
from numpy.typing import NDArray

import nearkin._core as core
from nearkin.base._validation import as_rows, bad_parameter, cell_error
from nearkin.search._input import STORED_TYPES, Ids, Matrix, own_rows
from nearkin.search._machine import simd_level
from nearkin.search._metrics._metric import Metric
from nearkin.search._planner import Formula, Settings
from nearkin.search._request import Request, Searcher, even_blocks

# Below this, no sum of magnitudes overflows.
_LARGEST_SUMMAND = 1e290


def scan(rows: Matrix, formula: Formula, column_cost: float = 0.15) -> Searcher:
    """Return the searcher for one of the core's formulas. The cost is in nanoseconds."""
    level, cost = simd_level(), len(rows) * (0.5 + column_cost * rows.shape[1])

    def search(request: Request, limits: Any, queries: Matrix) -> Any:
        return core.scan_formula(request, limits, queries, rows, formula, level)

    return lambda queries, request: request.search(search, queries, len(rows), len(queries) * cost)


def _scan_bits(rows: Matrix, name: str) -> Searcher:
    search = scan(_packed(rows), Formula(name, parameters=np.array([rows.shape[1]], float)), 0.03)
    return lambda queries, request: search(_packed(queries), request)


def _packed(rows: Matrix) -> NDArray[np.uint8]:
    """Return a bit for each value, set unless it is 0, in whole words of 64."""
    n_rows, n_columns = rows.shape
    bits = np.zeros((n_rows, -(-n_columns // 64) * 8), np.uint8)
    for block in even_blocks(n_rows, n_columns):
        bits[block, : -(-n_columns // 8)] = np.packbits(rows[block] != 0, axis=1)
    return bits


def _is_binary(rows: Matrix) -> bool:
    blocks = (rows[block] for block in even_blocks(*rows.shape))
    return all(((block == 0) | (block == 1)).all() for block in blocks)


class Hamming(Metric):
    """Compares bits while rows and queries hold only 0 and 1, which gives the same counts."""

    def searcher(self, rows: Matrix, ids: Ids | int, settings: Settings) -> Searcher:
        columns = scan(rows, Formula("hamming"))
        if not _is_binary(rows):
            return columns
        bits = _scan_bits(rows, "hamming_of_bits")
        return lambda queries, request: (bits if _is_binary(queries) else columns)(queries, request)


class Boolean(Metric):
    """A metric that sees only whether a value is 0."""

    def searcher(self, rows: Matrix, ids: Ids | int, settings: Settings) -> Searcher:
        return _scan_bits(rows, self.name)


class Relative(Metric):
    """Canberra or Bray-Curtis, which divide differences by sums of magnitudes."""

    def check(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Matrix:
        rows = super().check(X, name, copy, n_jobs)
        if max(float(rows.max(initial=0)), -float(rows.min(initial=0))) > _LARGEST_SUMMAND:
            row, column = np.unravel_index(np.abs(rows).argmax(), rows.shape)
            raise cell_error(
                f"{name} is {rows[row, column]}",
                (row, column),
                f", and {self.name} takes magnitudes up to {_LARGEST_SUMMAND}. Divide all the "
                "values by one factor, which changes no distance.",
            )
        return rows

    def searcher(self, rows: Matrix, ids: Ids | int, settings: Settings) -> Searcher:
        return scan(rows, Formula(self.name))


class NanEuclidean(Metric):
    """The Euclidean distance over the columns that both rows have, scaled up to all columns."""

    def prepare(self, X: Any) -> None:
        marker = self.params.get("missing_values", np.nan)
        squared = self.params.get("squared", False)
        if not isinstance(marker, numbers.Real):
            raise bad_parameter("missing_values", marker, "a number")
        if not isinstance(squared, bool | np.bool_):
            raise bad_parameter("squared", squared, "True or False")
        self._marker = None if math.isnan(marker) else float(marker)
        self._squared = bool(squared)

    def check(self, X: Any, name: str, copy: bool, n_jobs: int | None) -> Matrix:
        if self._marker is None:
            rows = as_rows(X, name, allow_nan=True, kept=STORED_TYPES)
        else:
            rows = as_rows(X, name, allow_nan=True)
            rows, copy = np.where(rows == self._marker, np.nan, rows), False
        return own_rows(rows, name, copy)

    def searcher(self, rows: Matrix, ids: Ids | int, settings: Settings) -> Searcher:
        """The screen is fastest if ``(rows - origin) * scale`` is about 1 in size."""
        sample = np.sort(rows[:: 1 + len(rows) // 63].astype(np.float64), axis=0)  # NaN comes last.
        middles = np.count_nonzero(sample == sample, axis=0) // 2
        origin = np.nan_to_num(sample[middles, np.arange(len(middles))])
        spreads = np.abs(sample / 2 - origin / 2)
        spreads = np.sort(spreads[spreads > 0])
        scale = 1 / max(float(spreads[len(spreads) // 2]), 1e-300) if len(spreads) else 1.0
        return scan(rows, Formula(self.name, parameters=np.r_[origin, scale, self._squared]), 0.06)
