"""Why rows were linked: in a few words for each row, and in full for a report."""

from typing import Any

import numpy as np

from nearkin.base._validation import Array
from nearkin.tables import Column, Table
from nearkin.unsupervised._link._comparison import BLANK, EQUAL
from nearkin.unsupervised._link._linkage import Linkage

_BITS = 1 / np.log(2)
_DOUBTFUL_PAIRS = 25
_SHOWN_SIMILARITIES = 90, 70, 50, 20
_OUTCOMES = [f"{percent}% alike" for percent in range(EQUAL)]
_OUTCOMES += ["equal"] * (BLANK - EQUAL) + ["blank"]


def reasons(linkage: Linkage) -> Array:
    """Spell, for each row and its likeliest partner, what each column counts for in bits."""
    scores, rows = linkage.scores, np.flatnonzero(linkage.places >= 0)
    places, parts = linkage.places[rows], []
    for each, weights, outcomes in zip(
        linkage.compared, scores.weights, scores.outcomes, strict=True
    ):
        spelt = [
            f"{each.name} {o} ({w * _BITS:+z.1f})" for o, w in zip(_OUTCOMES, weights, strict=True)
        ]
        parts.append(np.array([*spelt[:BLANK], ""], object)[outcomes[places]])
    lost = (scores.related[places] * _BITS).tolist()
    parts.append(
        np.array([f"like related rows (-{x:.1f})" if x >= 1 else "" for x in lost], object)
    )
    found = np.full(len(linkage.places), "", object)
    found[rows] = ["; ".join(filter(None, each)) for each in zip(*parts, strict=True)]
    return found


def review(linkage: Linkage, tables: list[Table], typed: list[list[Column]]) -> dict[str, Any]:
    """Return what the report shows. ``typed`` has each field's column in each table."""
    scores, rows = linkage.scores, np.flatnonzero(linkage.places >= 0)
    rows = rows[np.unique(linkage.places[rows], return_index=True)[1]]
    doubts = abs(linkage.probabilities[rows] - 0.5)
    doubtful = rows[np.argsort(doubts, kind="stable")][: min(_DOUBTFUL_PAIRS, sum(doubts < 0.499))]
    weights = []
    for each, table, outcomes in zip(
        linkage.compared, scores.weights, scores.outcomes, strict=True
    ):
        equal = outcomes[(outcomes >= EQUAL) & (outcomes < BLANK)]
        at = [*([equal.max(), equal.min()] if len(equal) else [None] * 2), *_SHOWN_SIMILARITIES]
        top = outcomes[outcomes < EQUAL].max(initial=0) + 10  # No pair shows what lies beyond.
        is_seen = [o is not None and (o >= EQUAL or o <= top) for o in at]
        found = [table[o] * _BITS if seen else None for o, seen in zip(at, is_seen, strict=True)]
        weights.append((each.name, found))
    sizes, counts = np.unique(np.bincount(linkage.entities)[1:], return_counts=True)
    return {
        "files": [table.name for table in tables],
        "rows": len(linkage.entities),
        "sizes": dict(zip(sizes.tolist(), counts.tolist(), strict=True)),
        "similarities": _SHOWN_SIMILARITIES,
        "weights": weights,
        "pairs": [_pair(linkage, row, len(tables[0]), typed) for row in doubtful.tolist()],
    }


def _pair(linkage: Linkage, row: int, n_first: int, typed: list[list[Column]]) -> dict[str, Any]:
    scores, place = linkage.scores, linkage.places[row]
    both = sorted([row, int(linkage.neighbors[row])])
    where = [(1, each - n_first) if each >= n_first else (0, each) for each in both]
    lines = []
    for c, each in enumerate(linkage.compared):
        cells = [typed[c][t].take([r]).text[0] if c < len(typed) else "" for t, r in where]
        outcome = scores.outcomes[c, place]
        if outcome != BLANK or any(cells):
            lines.append(
                (each.name, *cells, _OUTCOMES[outcome], scores.weights[c, outcome] * _BITS)
            )
    return {
        "rows": [r + 1 for _, r in where],
        "probability": linkage.probabilities[row],
        "linked": np.equal(*linkage.entities[both]),
        "columns": lines,
        "related": -scores.related[place] * _BITS,
    }
