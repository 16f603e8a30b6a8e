"""The Mahalanobis distance: the length of ``difference @ W``. The rows are searched whitened.

W is part of the canonical formula, so it is made without BLAS and LAPACK, whose results
change with their number of threads.
"""

from typing import Any

import numpy as np

from nearkin.base._validation import as_numbers
from nearkin.search._input import Doubles, Ids, Matrix, room_for
from nearkin.search._metrics._transformed import ULPS, Transformed
from nearkin.search._planner import Formula
from nearkin.search._request import even_blocks

# A column is taken to follow from the others if they leave it no more than this share of its
# variance for each column: what rounding leaves of nothing.
_NOTHING = 2.0**-46

# A matrix that is further than this from having no negative direction was not merely rounded.
_NEGATIVE = 1e-6

_UNDERFLOW = 2.0**-1000


class Mahalanobis(Transformed):
    def prepare(self, X: Any) -> None:
        n_columns = X.shape[1]
        if {"V", "VI"} <= self.params.keys():
            raise ValueError("mahalanobis takes the covariance V or its inverse VI, but not both.")
        name = "VI" if "VI" in self.params else "V"
        matrix = as_numbers(self.params[name], name).copy()
        if matrix.shape != (n_columns, n_columns):
            raise ValueError(
                f"{name} has shape {matrix.shape}, but must be square, with a line for each of "
                f"{n_columns} columns."
            )
        matrix.flags.writeable = False
        self.params = {name: matrix}
        whitener = _factor(matrix, name)[0] if name == "VI" else _inverse_factor(matrix)
        self._whitener = (
            np.ascontiguousarray(whitener) if whitener.size else np.zeros((n_columns, 1))
        )
        self.formula = Formula(self.name, parameters=self._whitener.ravel())
        self.cost = 30 + self._whitener.size / 3
        self._gains = np.abs(self._whitener).sum(axis=1)

    def transform(self, rows: Matrix, origin: Doubles) -> tuple[Doubles, Doubles]:
        """Whiten the rows' offsets from the origin.

        Call the sum of all the products' magnitudes a point's size. Whitening a point, whitening a
        difference, and taking either length each cost under columns + 4 roundings of the sizes, in
        any order of summation.
        """
        n_rows, n_columns = rows.shape
        points, sizes = room_for(n_rows, self._whitener.shape[1]), np.empty(n_rows)
        with np.errstate(all="ignore"):
            for block in even_blocks(n_rows, n_columns):
                offsets = rows[block] - origin
                np.matmul(offsets, self._whitener, out=points[block])
                # An offset this large might overflow in a difference, whatever its gain.
                sizes[block] = np.abs(4 * offsets) @ self._gains / 4
            wild = ~(sizes < 1e300)
            points[wild], sizes[wild] = 0, np.inf
            return points, sizes * ((n_columns + 8) * ULPS) + _UNDERFLOW


def _inverse_factor(covariance: Doubles) -> Doubles:
    """Columns that are constant, or that follow from the others, are left out of the distance."""
    factor, pivots = _factor(covariance, "V")
    lower, inverse = factor[pivots], np.eye(len(pivots))
    for j in range(len(pivots)):
        inverse[j] = (inverse[j] - _combined(lower[j, :j], inverse[:j])) / lower[j, j]
    whitener = np.zeros(factor.shape)
    whitener[pivots] = inverse.T
    return whitener


def _combined(weights: Doubles, lines: Doubles) -> Any:
    return np.einsum("i,ij->j", weights, lines)


def _factor(matrix: Doubles, name: str) -> tuple[Doubles, Ids]:
    """Return F, with ``F @ F.T`` the matrix's symmetric part, and the lines that form a triangle.

    This is Cholesky's method. Each step takes the column of which the largest share is left, so the
    columns' units don't matter, and it ends early if the matrix is singular.
    """
    size = len(matrix)
    matrix = matrix / 2 + matrix.T / 2
    left = matrix.diagonal().copy()
    whole = np.where(left == 0, 1, np.abs(left))
    lines, pivots = np.zeros((size, size)), list[int]()
    with np.errstate(all="ignore"):
        for step in range(size):
            pivot = int(np.argmax(left / whole))
            if not left[pivot] / whole[pivot] > size * _NOTHING:
                break
            line = matrix[pivot] - _combined(lines[:step, pivot], lines[:step])
            line[pivots] = 0
            lines[step] = line / np.sqrt(line[pivot])
            left -= np.square(lines[step])
            left[pivot] = 0
            pivots.append(pivot)
        factor = lines[: len(pivots)].T
        missed = np.abs(matrix - factor @ factor.T)
    if not (missed <= _NEGATIVE * np.outer(np.sqrt(whole), np.sqrt(whole))).all():
        raise ValueError(
            f"{name} is not positive semi-definite, so some squared distances would be negative. "
            "Give the covariance as V or its inverse as VI, or neither, to have it fitted."
        )
    return factor, np.array(pivots, np.int64)
