"""The steps from columns to entities. Of rows that are copies, only the first takes them."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from nearkin.base._validation import Array
from nearkin.unsupervised._link._comparison import Comparison, comparisons
from nearkin.unsupervised._link._entities import (
    best_of,
    clusters,
    obeying,
    partners,
    uncontradicted,
)
from nearkin.unsupervised._link._fields import Field
from nearkin.unsupervised._link._mixture import Scores
from nearkin.unsupervised._link._model import score
from nearkin.unsupervised._link._pairs import Pairs, Sides, candidate_pairs, distinct_pairs

_LIKELY = 0.49  # More likely than not, or one of two equally good partners.


class Linkage(NamedTuple):
    """Each row's entity, from 1, and its likeliest partner, in that entity if it has company.

    The rows of both tables are numbered together. ``places`` says where in ``scores`` the pair with
    that partner is. It is -1, like the partner, for a row that is like no other.
    """

    entities: Array
    neighbors: Array
    places: Array
    probabilities: Array
    compared: list[Comparison]
    scores: Scores


def find_entities(
    fields: list[Field],
    n_first: int,
    many: bool,
    known: Pairs,
    verdicts: Array,
    advance: Callable[..., object],
) -> Linkage:
    """Link rows of which ``n_first`` are the first table's. ``advance`` is told of 2 in all."""
    n = len(fields[0].codes)
    apart = 1 * (np.arange(n) >= n_first)
    apart[np.append(*known)] = 2 + np.append(*known)  # A verdict on a row is none on its copies.
    groups = _numbered(apart, *(field.codes for field in fields))
    _, firsts, copies = np.unique(groups, return_index=True, return_counts=True)
    sides = Sides(copies, int(firsts.searchsorted(n_first)), n_first < n and not many)
    fields = [replace(field, codes=field.codes[firsts]) for field in fields]

    advance(0, "Searching")
    copied = np.flatnonzero((copies > 1) & (not sides.are_two))  # Each is a pair with itself.
    known = Pairs(*(groups[rows] for rows in known))
    found = candidate_pairs(fields, sides, advance)
    pairs = distinct_pairs(*map(np.concatenate, zip(found, known, (copied, copied), strict=True)))
    advance(0, "Comparing")
    compared = list(comparisons(fields))
    scores = score(compared, pairs, _looked_up(pairs, known, verdicts), sides, advance)
    verdicts = _looked_up(scores.pairs, known, verdicts)
    if not sides.are_two:
        log_odds = uncontradicted(sides.n, scores.pairs, scores.log_odds)
        log_odds[verdicts > 0] = np.inf
        scores = scores._replace(log_odds=log_odds, probabilities=expit(log_odds))
    entities = _entities(scores, verdicts, sides)
    return _of_rows(entities, groups, sides, compared, scores)


def _numbered(*columns: Array) -> Array:
    """Number the distinct rows of some columns of small integers, from 0 in order of appearance."""
    found = np.zeros(len(columns[0]), np.int64)
    for column in columns:
        _, firsts, found = np.unique(
            found << 32 | column + 1, return_index=True, return_inverse=True
        )
    return np.asarray(np.argsort(np.argsort(firsts))[found])


def _looked_up(pairs: Pairs, known: Pairs, verdicts: Array) -> Array:
    found = np.zeros(len(pairs.first), np.int8)
    found[pairs.keys().searchsorted(known.keys())] = verdicts
    return found


def _entities(scores: Scores, verdicts: Array, sides: Sides) -> Array:
    is_likely = (scores.probabilities > _LIKELY) & np.not_equal(*scores.pairs)
    join, ranks = (
        (partners, scores.probabilities) if sides.one_to_one else (clusters, scores.log_odds)
    )
    ranks = np.where(verdicts > 0, np.inf, ranks)
    entities = join(sides.n, scores.pairs.take(is_likely), ranks[is_likely])
    at = is_likely | (verdicts != 0)
    return obeying(entities, scores.pairs.take(at), ranks[at], verdicts[at])


def _of_rows(
    entities: Array, groups: Array, sides: Sides, compared: list[Comparison], scores: Scores
) -> Linkage:
    """Give each row the answer of its group of copies."""
    pairs, copies = scores.pairs, sides.copies
    is_link = np.equal(*(entities[rows] for rows in pairs)) & (scores.probabilities > _LIKELY)
    both = pairs.both_ways()
    merits = 2 * is_link + scores.probabilities, scores.log_odds
    best = best_of(both.first, *(np.tile(each, 2) for each in merits))
    places, others = np.full((2, sides.n), -1)
    places[both.first[best]], others[both.first[best]] = (
        best % max(len(is_link), 1),
        both.second[best],
    )
    places, others = places[groups], others[groups]

    members, starts = np.argsort(groups, kind="stable"), np.cumsum(copies) - copies
    ranks = np.argsort(members) - starts[groups]
    is_linked = np.append(is_link, False)[places]
    probabilities = np.append(scores.probabilities, 0)[places]
    if sides.one_to_one:  # The copies on the two sides pair off, as far as they go.
        is_spare = ranks >= copies[others]
        probabilities[is_spare & is_linked] = 0
        is_linked &= ~is_spare
        chosen = ranks * ~is_spare
    else:
        chosen = (others == groups) & (ranks == 0)
    neighbors = np.where(places < 0, -1, members[starts[others] + chosen])
    alone = np.where(is_linked, 0, 1 + np.arange(len(groups)))
    numbers = 1 + _numbered(entities[groups], alone, ranks * sides.one_to_one)
    return Linkage(numbers, neighbors, places, probabilities, compared, scores)
