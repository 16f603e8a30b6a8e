"""Sets of rows that must not predict each other, and what a set says about the target."""

import numpy as np

from nearkin.base._messages import count
from nearkin.base._validation import Array


def explained(cells: Array, y: Array) -> float:
    """Return the share of the target's variance that lies between the values: the adjusted R²."""
    codes = np.unique(cells, return_inverse=True)[1]
    n, sizes = len(y), np.bincount(codes)
    if y.dtype.kind == "i":  # Classes.
        pairs, counts = np.unique(codes * (y.max() + 1) + y, return_counts=True)
        within = n - np.sum(counts**2 / sizes[pairs // (y.max() + 1)])
        total = n - np.sum(np.bincount(y) ** 2) / n
    else:
        ranks = np.unique(y, return_inverse=True)[1].astype(np.float64)
        within = np.sum((ranks - (np.bincount(codes, ranks) / sizes)[codes]) ** 2)
        total = n * ranks.var()
    return (
        float(1 - within / (n - len(sizes)) / (total / (n - 1)))
        if n > len(sizes) and total
        else 0.0
    )


def find_groups(values: Array, named: Array | None, seed: int, notes: list[str]) -> Array:
    """Number the sets of rows that share a fold: duplicates, and the ``named`` groups.

    A row scored while its copy is in training scores the memory of the model, not its skill. But
    where the columns take so few values that new rows will repeat old ones too, it is fair.
    """
    groups = _identical(list(values.T))
    n_repeats = len(groups) - (groups.max() + 1)
    if n_repeats:
        random = np.random.default_rng(seed)
        by_chance = _identical([random.permutation(column) for column in values.T])
        if len(groups) - (by_chance.max() + 1) > n_repeats / 2:
            notes.append(
                f"{count(n_repeats, 'duplicate row')} may fall in any fold: with so few distinct "
                "values, repeats are the nature of this table."
            )
            groups = np.arange(len(groups))
        else:
            notes.append(
                f"{count(n_repeats, 'duplicate row')} (in the columns used): each stays in one "
                "fold with its copies, so that no row is scored by its own copy."
            )
    if named is None:
        return groups
    joined = join_groups(groups, named)
    if joined.max() >= named.max() / 2:
        return joined
    notes.append("Duplicates link most of the groups, so only the groups are kept together.")
    return named


def _identical(columns: list[Array]) -> Array:
    """Number the distinct rows, a column at a time."""
    groups = np.zeros(len(columns[0]), np.intp)
    for column in columns:
        codes = np.unique(column, return_inverse=True)[1]
        distinct, groups = np.unique(groups * len(groups) + codes, return_inverse=True)
        if len(distinct) == len(groups):
            break
    return _by_first_row(groups)


def _by_first_row(groups: Array) -> Array:
    """Renumber groups in the order of the (shuffled) rows, which is unrelated to their values."""
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    renumbered: Array = np.argsort(np.argsort(first))[codes]
    return renumbered


def join_groups(first: Array, second: Array) -> Array:
    """Number the sets of rows that are linked through either grouping."""
    from scipy.sparse import coo_array, csgraph

    n = len(first)
    size = n + int(second.max()) + 1
    links = coo_array((np.ones(n, bool), (first, second + n)), shape=(size, size))
    return _by_first_row(csgraph.connected_components(links, directed=False)[1][first])
