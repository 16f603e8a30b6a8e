"""The pairs of a query and a row within each of many radii, counted or weighed in one search."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.base._validation import bad_parameter
from nearkin.search._input import Doubles, Matrix
from nearkin.search._request import Parameters, Request, Searcher, even_blocks

# Every negative radius holds what this one does, which is nothing.
BELOW_ZERO = -5e-324


def as_radii(given: Any, name: str) -> Doubles:
    """Return radii in the shape that they have. A negative one holds nothing."""
    radii = np.asarray(given)
    if radii.dtype.kind not in "iuf" or np.isnan(radii).any():
        raise bad_parameter(name, given, "made of numbers, with no NaN")
    return np.asarray(np.maximum(radii, BELOW_ZERO, dtype=np.float64))


def count_pairs(
    search: Searcher | None,
    queries: Matrix,
    radii: Doubles,
    n_jobs: int | None,
    *,
    cumulative: bool = True,
    query_weights: Doubles | None = None,
    row_weights: Doubles | None = None,
) -> NDArray[Any]:
    """Return a total for each radius: of whole numbers, or with any weights of floats.

    ``search`` is None if there are no rows. Unless ``cumulative``, the radii ascend and each total
    leaves out the pairs of the one before.
    """
    edges, places = np.unique(np.maximum(radii, BELOW_ZERO), return_inverse=True)
    is_weighted = query_weights is not None or row_weights is not None
    totals = np.zeros(len(edges), np.float64 if is_weighted else np.int64)
    if search is not None and len(edges) and len(queries):
        request = Request(
            "histogram" if is_weighted else "pair_counts",
            radii=np.full(len(queries), edges[-1]),
            n_jobs=n_jobs,
            parameters=Parameters(edges, weights=row_weights),
        )
        if not is_weighted:
            (totals,) = search(queries, request)
        for block in even_blocks(len(queries), len(edges)) if is_weighted else ():
            (lines,) = search(queries[block], request.of(block))
            if query_weights is not None:
                lines *= query_weights[block, None]
            totals += lines.sum(axis=0)
    if cumulative:
        return totals.cumsum()[places]
    return np.where(np.diff(places, prepend=-1) > 0, totals[places], 0)
