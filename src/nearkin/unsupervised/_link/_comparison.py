"""How alike two rows are in each column, as one byte: its outcome.

An outcome below `EQUAL` is a similarity in percent. Equal cells have `EQUAL` plus their value's
rarity in quarters of a bit, so that every weight, with its term frequency, is looked up in a table.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, Literal, NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.unsupervised._link._fields import Field
from nearkin.unsupervised._link._pairs import Pairs

EQUAL, BLANK, PER_BIT = 100, 255, 4
_BLOCK_PAIRS, _BLOCK_ENTRIES = 500_000, 5_000_000
_NEAREST_AMOUNTS, _INITIAL = 0.6, 0.8
_SWAPPED, _MOVED = 95, 70  # How alike cells count as, if both or one stand in the next column.


class Comparison(NamedTuple):
    """A way to compare pairs of rows: by a field's cells, by the numbers in them, or as a whole."""

    name: str
    kind: Literal["cells", "numbers", "row"]
    field: Field
    outcomes: Callable[[Pairs], Array]


def comparisons(fields: list[Field]) -> Iterator[Comparison]:
    """Yield one for each column. Phrases are also compared by their numbers, and as whole rows."""
    for field in fields:
        yield Comparison(field.name, "cells", field, partial(_of_cells, field, fields))
    phrased = [field for field in fields if field.has_phrases]
    for field in phrased:
        if (numbers := field.numbers()).nnz > len(field.cells) / 4:
            lines = field.of_rows(_weighted(numbers, field.sizes))
            name = f"numbers in {field.name}"
            yield Comparison(name, "numbers", field, partial(_of_rows, lines, 1))
    if phrased:
        runs: Any = sum(field.of_rows(field.runs) for field in fields)
        lines = _weighted(runs, np.ones(runs.shape[0]))
        yield Comparison("the whole row", "row", phrased[0], partial(_of_rows, lines, 0.5))


def _of_cells(field: Field, fields: list[Field], pairs: Pairs) -> Array:
    first, second = (field.codes[rows] for rows in pairs)
    found = np.append(EQUAL + _rarities(field), BLANK).astype(np.uint8)[first]
    found[second < 0] = BLANK
    differing = np.flatnonzero((first != second) & (found != BLANK))
    found[differing] = _percent(_similarities(field, Pairs(first[differing], second[differing])))
    # Given name and surname, or two lines of an address, are often in each other's place.
    at = next(j for j, each in enumerate(fields) if each is field)
    for other in fields[max(at - 1, 0) : at] + fields[at + 1 : at + 2]:
        if min(field.n_words, other.n_words) > 0.5:
            places = {cell: place for place, cell in enumerate(field.cells)}
            moved = np.array([*(places.get(cell, -1) for cell in other.cells), -1])[other.codes]
            one, two = (moved[rows[differing]] for rows in pairs)
            own, theirs = first[differing], second[differing]
            found[differing[(one == theirs) & (one != own) & (two != theirs)]] = _MOVED
            found[differing[(one == theirs) & (two == own)]] = _SWAPPED
    return found


def _rarities(field: Field) -> Array:
    """Return how seldom a third row has each value. A long one is rarer than counting can show."""
    n, unseen = field.sizes.sum(), np.ones(len(field.cells))
    if field.n_words > 0.5:
        unseen = np.clip(n * 0.2**field.lengths, 0.05, 1)
    shares = (np.maximum(field.sizes - 2, 0) + unseen) / max(n - 1, 1)
    return np.asarray(np.round(-PER_BIT * np.log2(np.minimum(shares, 1))))


def _similarities(field: Field, cells: Pairs) -> Array:
    from rapidfuzz.distance import OSA
    from rapidfuzz.process import cpdist

    if field.amounts is not None:  # Amounts that are merely near never agree.
        order = np.argsort(field.amounts, kind="stable")
        ranks = np.empty(len(order))
        ranks[order] = (np.cumsum(field.sizes[order]) - field.sizes[order] / 2) / field.sizes.sum()
        return np.asarray(_NEAREST_AMOUNTS * (1 - abs(ranks[cells[0]] - ranks[cells[1]]) ** 0.5))
    found = np.zeros(len(cells.first), np.float32)
    if field.n_words > 1.5:
        found = _overlaps(_weighted(field.runs, field.sizes), 0.75, cells)
    for start in range(0, len(found), _BLOCK_PAIRS) if field.n_words < 5 else ():
        block = slice(start, start + _BLOCK_PAIRS)
        one, other = (field.squeezed[side] for side in cells.take(block))
        edited = cpdist(one, other, scorer=OSA.normalized_similarity)
        # Phrases that differ in a word are few edits apart, so there an edit costs double.
        found[block] = np.maximum(found[block], edited**2 if field.has_phrases else edited)
    if 0.5 < field.n_words < 1.5:
        initials, is_initial = field.cells.astype("U1"), field.lengths == 1
        is_short = is_initial[cells.first] | is_initial[cells.second]
        found[is_short & (initials[cells.first] == initials[cells.second])] = _INITIAL
    return found


def _of_rows(lines: Any, lean: float, pairs: Pairs) -> Array:
    found, is_empty = _percent(_overlaps(lines, lean, pairs)), np.diff(lines.indptr) == 0
    found[is_empty[pairs.first] | is_empty[pairs.second]] = BLANK
    return found


def _percent(similarities: Array) -> Array:
    return np.asarray(np.minimum(np.round(100 * similarities), EQUAL - 1), np.uint8)


def _weighted(lines: Any, counts: Array) -> Any:
    """Weight each token by how few rows have it. ``counts`` has the rows that a line stands for."""
    lines = lines.astype(np.float32)
    holders = np.bincount(lines.indices, np.repeat(counts, np.diff(lines.indptr)), lines.shape[1])
    lines.data = np.log((1 + counts.sum()) / np.maximum(holders, 1)).astype("f")[lines.indices]
    return lines


def _overlaps(lines: Any, lean: float, pairs: Pairs) -> Array:
    """Return what lines share: their cosine at a ``lean`` of 0.5, and at 1 the smaller's part."""
    shared = np.empty(len(pairs.first), np.float32)
    step = 1 + _BLOCK_ENTRIES * lines.shape[0] // (lines.nnz + lines.shape[0])
    for start in range(0, len(shared), step):
        one, other = pairs.take(slice(start, start + step))
        shared[start : start + step] = lines[one].multiply(lines[other]).sum(axis=1)
    totals = lines.power(2).sum(axis=1) + np.float32(1e-9)
    first, second = totals[pairs.first], totals[pairs.second]
    smaller, larger = np.minimum(first, second), np.maximum(first, second)
    return np.asarray(shared / (smaller**lean * larger ** (1 - lean)))
