"""The pairs of a query and a row within each of many radii, counted or weighed in one search."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from nearkin.base._validation import bad_parameter
from nearkin.search._input import Doubles, Matrix
from nearkin.search._request import Parameters, Request, Searcher, even_blocks
from nearkin.search._weight_groups import weight_groups

# Every negative radius holds what this one does, which is nothing.
BELOW_ZERO = -5e-324

# A weight within this power of two of the heaviest has all its 53 bits in a sum.
_WEIGHT_BITS = 41


def as_radii(given: Any, name: str) -> Doubles:
    """Return radii in the shape that they have. A negative one holds nothing."""
    radii = np.asarray(given)
    if radii.dtype.kind not in "iuf" or np.isnan(radii).any():
        raise bad_parameter(name, given, "made of numbers, with no NaN")
    return np.asarray(np.maximum(radii, BELOW_ZERO, dtype=np.float64))


def count_pairs(
    search: Searcher,
    queries: Matrix,
    radii: Doubles,
    n_jobs: int | None,
    *,
    cumulative: bool = True,
    query_weights: Doubles | None = None,
    row_weights: Doubles | None = None,
) -> NDArray[Any]:
    """Return a total for each radius: of whole numbers, or with any weights of floats.

    Unless ``cumulative``, the radii ascend and each total leaves out the pairs of the one before.
    """
    edges, places = np.unique(np.maximum(radii, BELOW_ZERO), return_inverse=True)
    is_weighted = query_weights is not None or row_weights is not None
    totals = np.zeros(len(edges), np.float64 if is_weighted else np.int64)
    if len(edges) and len(queries):
        widest = np.full(len(queries), edges[-1])
        request = Request("pair_counts", 0, widest, n_jobs=n_jobs, parameters=Parameters(edges))
        if is_weighted:
            totals = _weigh_pairs(search, queries, request, edges, query_weights, row_weights)
        else:
            (totals,) = search(queries, request)
    if cumulative:
        return totals.cumsum()[places]
    return np.where(np.diff(places, prepend=-1) > 0, totals[places], 0)


def _weigh_pairs(
    search: Searcher,
    queries: Matrix,
    request: Request,
    edges: Doubles,
    query_weights: Doubles | None,
    row_weights: Doubles | None,
) -> Doubles:
    totals = np.zeros(len(edges))
    for _, scaled, exponent in weight_groups(row_weights, _WEIGHT_BITS):
        request = request._replace(
            collector="histogram", parameters=Parameters(edges, None, scaled)
        )
        for block in even_blocks(len(queries), len(edges)):
            lines = np.ldexp(search(queries[block], request.of(block))[0], exponent)
            if query_weights is not None:
                lines *= query_weights[block, None]
            totals += lines.sum(axis=0)
    return totals
