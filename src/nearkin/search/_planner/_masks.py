"""Searching the few rows that a mask allows as if they were all the rows."""

import numpy as np
from numpy.typing import NDArray

from nearkin.search._collectors import Answer
from nearkin.search._input import Ids, Matrix
from nearkin.search._request import Request, Searcher

# The allowed rows are never copied if they are more than this share of all, or so many values.
_MOST_SHARE, _MOST_VALUES = 0.5, 1 << 26


def count_if_few(mask: NDArray[np.bool_], n_columns: int) -> int:
    """Return how many rows the mask allows, or 0 if they are too many to copy."""
    allowed = int(np.count_nonzero(mask))
    return allowed * (allowed <= _MOST_SHARE * len(mask) and allowed * n_columns <= _MOST_VALUES)


def search_gathered(
    searcher: Searcher, positions: Ids, queries: Matrix, request: Request
) -> Answer:
    """Answer for all the rows, from a searcher of those at these positions, which ascend."""
    excluded = request.excluded
    if excluded is not None:
        near = np.searchsorted(positions, excluded).clip(max=len(positions) - 1)
        excluded = np.where(positions[near] == excluded, near, -1)
    parameters = request.parameters
    if parameters is not None and parameters.weights is not None:
        parameters = parameters._replace(weights=parameters.weights[positions])
    answer = searcher(
        queries, request._replace(mask=None, excluded=excluded, parameters=parameters)
    )
    if len(answer) == 1:
        return answer
    return answer[0], np.append(positions, -1)[answer[1]], *answer[2:]  # Padding stays -1.
