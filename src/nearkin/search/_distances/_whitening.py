"""The matrix W for which the Mahalanobis distance is the length of ``difference @ W``.

W is part of the canonical formula, so it is made without BLAS and LAPACK, whose results
change with their number of threads.
"""

from typing import Any

import numpy as np

from nearkin.search._searcher import Doubles, Ids

# A column is taken to follow from the others if they leave it no more than this share of its
# variance for each column: what rounding leaves of nothing.
_NOTHING = 2.0**-46

# A matrix that is further than this from having no negative direction was not merely rounded.
_NEGATIVE = 1e-6


def whitener_of_inverse(inverse: Doubles) -> Doubles:
    return _at_least_one_column(_factor(inverse, "VI")[0])


def whitener_of_covariance(covariance: Doubles) -> Doubles:
    """Columns that are constant, or that follow from the others, are left out of the distance."""
    factor, pivots = _factor(covariance, "V")
    lower, inverse = factor[pivots], np.eye(len(pivots))
    for j in range(len(pivots)):
        inverse[j] = (inverse[j] - _combined(lower[j, :j], inverse[:j])) / lower[j, j]
    whitener = np.zeros(factor.shape)
    whitener[pivots] = inverse.T
    return _at_least_one_column(whitener)


def _combined(weights: Doubles, lines: Doubles) -> Any:
    return np.einsum("i,ij->j", weights, lines)


def _at_least_one_column(whitener: Doubles) -> Doubles:
    return np.ascontiguousarray(whitener) if whitener.size else np.zeros((len(whitener), 1))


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
