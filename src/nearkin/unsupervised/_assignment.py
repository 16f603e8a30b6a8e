"""Pair as many rows as possible, none twice, at the least total distance.

Each query lists only its nearest candidates, and may instead take "some farther row" at the
distance of the next one, which no unlisted row can beat. A best pairing in which none does so is
the best of all. Otherwise those queries list more, and the part of the graph around them is solved
again.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.sparse.csgraph import connected_components

from nearkin.base._messages import Option
from nearkin.base._validation import Array
from nearkin.unsupervised._candidates import NO_ROW, Candidates, Found, Rows

MAX_PAIRS = 50_000_000
_GROWTH = 4
_LARGE = 50


def assign(candidates: Candidates, queries: Rows, advance: Callable[[int], object]) -> Found:
    """Return each query's one partner, if it gets any."""
    n = queries.points.shape[0]
    paired = Found(np.full((n, 1), np.inf), np.full((n, 1), NO_ROW))
    lists = [Found(np.empty(0), np.empty(0, np.int32))] * n
    sizes, bounds, open_ = np.ones(n, np.int64), np.empty(n), np.arange(n)
    while len(open_):
        for size in np.unique(sizes[open_]).tolist():
            asked = open_[sizes[open_] == size]
            step = 1 + 1_000_000 // size
            for part in np.split(asked, range(step, len(asked), step)):
                report = advance if size == 1 else int
                found = candidates.nearest(queries.take(part), size + 1, advance=report)
                bounds[part] = found.distances[:, size] if size < len(candidates) else np.inf
                for query, distances, rows in zip(part, *found, strict=True):
                    real = np.flatnonzero(rows[:size] != NO_ROW)
                    lists[query] = Found(distances[real], rows[real].astype(np.int32))
        listed = sizes.copy()
        for component in _components(lists, len(candidates), open_):
            _solve(component, lists, bounds[component], paired)
            partial = component[np.isfinite(bounds[component])]
            if len(unpaired := partial[paired.rows[partial, 0] == NO_ROW]):
                # In a large component, each that lists more would only displace another.
                growing = partial if len(component) > _LARGE else unpaired
                sizes[growing] = np.maximum(sizes[growing], _GROWTH * sizes[unpaired].max())
        open_ = np.flatnonzero(sizes > listed)
    return paired


def _components(lists: list[Found], n_rows: int, changed: Array) -> list[Array]:
    """Return the sets of queries that compete for rows, if any of them has changed."""
    n = len(lists)
    starts = np.cumsum([0, *(len(each.rows) for each in lists)])
    rows = n + np.concatenate([each.rows for each in lists])
    stored = np.ones(len(rows), bool), rows, np.pad(starts, (0, n_rows), "edge")
    labels = connected_components(sparse.csr_array(stored, shape=(n + n_rows,) * 2), False)[1][:n]
    queries = np.flatnonzero(np.isin(labels, labels[changed]))
    queries = queries[np.argsort(labels[queries], kind="stable")]
    return np.split(queries, 1 + np.flatnonzero(np.diff(labels[queries])))


def _solve(queries: Array, lists: list[Found], bounds: Array, paired: Found) -> None:
    own = [lists[query] for query in queries]
    rows = np.unique(np.concatenate([each.rows for each in own]))
    if len(queries) * len(rows) > MAX_PAIRS:
        raise ValueError(
            f"{len(queries):,} rows compete for {len(rows):,} others, and {Option('one_to_one')} "
            f"can weigh {MAX_PAIRS:,} pairs at once. Narrow the choice with {Option('same')} or "
            f"{Option('within')}."
        )
    farthest = max(each.distances.max(initial=0) for each in own)
    farthest = bounds[np.isfinite(bounds)].max(initial=farthest)
    # To go without a partner costs more than any rearrangement of the others.
    prices = np.minimum(bounds, (len(queries) + 1) * farthest or 1)
    costs = np.zeros((len(queries), len(rows)))
    for line, each, price in zip(costs, own, prices, strict=True):
        # Where a listed row ties with the bound, the listed one is taken.
        line[np.searchsorted(rows, each.rows)] = np.minimum(each.distances - price, -1e-300)
    paired.distances[queries], paired.rows[queries] = np.inf, NO_ROW
    for i, j in zip(*linear_sum_assignment(costs), strict=True):
        if costs[i, j]:
            paired.rows[queries[i]] = rows[j]
            paired.distances[queries[i]] = own[i].distances[own[i].rows == rows[j]]
