"""From the odds of pairs to entities: partners in two tables, or clusters in one."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from nearkin.base._validation import Array
from nearkin.unsupervised._link._pairs import Pairs

_ROUNDS = 10


def with_rivals(pairs: Pairs, odds: Array) -> Array:
    """Return the pairs' probabilities, if no row has two partners.

    This is belief propagation on the graph of pairs: each row discounts a pair by its rivals.
    """
    discounts = [np.ones(len(odds)), np.ones(len(odds))]
    for _ in range(_ROUNDS):
        for side in 0, 1:
            discounts[side] = 1 / (1 + _of_others(pairs[side], odds * discounts[1 - side]))
    net = odds * discounts[0] * discounts[1]
    return np.asarray(net / (1 + net))


def _of_others(rows: Array, offers: Array) -> Array:
    """Return the sum of the other offers to each offer's row, without cancellation."""
    totals = np.bincount(rows, offers)[rows]
    leads = offers > 0.75 * totals
    return np.where(leads, np.bincount(rows, offers * ~leads)[rows], totals - offers)


def beside_best(pairs: Pairs, odds: Array) -> Array:
    """Return the probabilities, less for a pair whose rows each have a likelier partner."""
    best = np.zeros(pairs.second.max(initial=0) + 1)
    np.maximum.at(best, pairs.both_ways().first, np.tile(odds, 2))
    return np.asarray(odds / (1 + np.minimum(best[pairs.first], best[pairs.second])))


def components(n: int, pairs: Pairs) -> Array:
    links = sparse.coo_array((np.ones(len(pairs.first), bool), pairs), (n, n))
    return np.asarray(csgraph.connected_components(links, directed=False)[1], np.int64)


def best_of(owners: Array, *scores: Array) -> Array:
    """Return the place of each owner's highest score. Further scores, then places, break ties."""
    order = np.lexsort((*(-each for each in reversed(scores)), owners))
    return np.asarray(order[np.diff(owners[order], prepend=-1) != 0])


def uncontradicted(n: int, pairs: Pairs, log_odds: Array) -> Array:
    """Lower the log odds of a pair, if one of its rows plainly isn't the other's best partner.

    A row with many blanks is like each of a family, and would otherwise chain them. The pairs are
    in order.
    """
    likely = np.flatnonzero((log_odds > 0) & np.not_equal(*pairs))
    places, (rows, others) = np.tile(likely, 2), pairs.take(likely).both_ways()
    best, at = np.arange(n), best_of(rows, log_odds[places], -places)
    best[rows[at]] = others[at]
    keys, wanted = pairs.keys(), Pairs(*np.sort([rows, best[others]], axis=0)).keys()
    third = np.minimum(keys.searchsorted(wanted), len(keys) - 1)
    total = log_odds[places] + log_odds[third]
    is_contradicted = (keys[third] == wanted) & (rows != best[others]) & (total < 0)
    found = log_odds.copy()
    np.minimum.at(found, places[is_contradicted], total[is_contradicted])
    return found


def _mutually_best(pairs: Pairs, ranks: Array) -> Pairs:
    """Return the pairs that are the best of both their rows. Of equal ones, that is the first."""
    places = np.tile(np.arange(len(ranks)), 2)
    best = places[best_of(pairs.both_ways().first, ranks[places], -places)]
    return pairs.take(np.bincount(best, minlength=len(ranks)) == 2)


def partners(n: int, pairs: Pairs, ranks: Array) -> Array:
    """Number the entities that the pairs make, taking the best first and no row twice."""
    entities, is_free = np.arange(n), np.ones(n, bool)
    while len(left := np.flatnonzero(is_free[pairs.first] & is_free[pairs.second])):
        first, second = _mutually_best(pairs.take(left), ranks[left])
        entities[second], is_free[first], is_free[second] = first, False, False
    return entities


def clusters(n: int, pairs: Pairs, ranks: Array) -> Array:
    """Number the entities that some likely pairs make.

    Each row first joins its likeliest partner. Two clusters then merge only if the pairs between
    them reach, in each, more rows than half of the smaller has. So no single pair chains two.
    """
    both = pairs.both_ways()
    entities = components(n, both.take(best_of(both.first, np.tile(ranks, 2))))
    while len((both := both.take(entities[both.first] != entities[both.second])).first):
        sizes = np.bincount(entities)
        # A row counts once for each other cluster that it has a pair with.
        rows, reached = divmod(np.unique(both.first * np.int64(n) + entities[both.second]), n)
        keys, counts = np.unique(entities[rows] * n + reached, return_counts=True)
        own, other = divmod(keys, n)
        back = counts[keys.searchsorted(other * n + own)]
        support = np.minimum(counts, back) / np.minimum(sizes[own], sizes[other])
        good = np.flatnonzero((support > 0.5) & (own < other))
        if not len(good):
            break
        breadth = (counts + back) / (sizes[own] + sizes[other])
        mergers = _mutually_best(Pairs(own[good], other[good]), (support + breadth)[good])
        entities = components(n, mergers)[entities]
    return entities


def obeying(entities: Array, pairs: Pairs, ranks: Array, verdicts: Array) -> Array:
    """Join the confirmed pairs, and build again, best pair first, what holds a rejected one."""
    n, confirmed, rejected = len(entities), pairs.take(verdicts > 0), pairs.take(verdicts < 0)
    entities = components(n, Pairs(*(entities[rows] for rows in confirmed)))[entities]
    is_wrong = np.equal(*(entities[rows] for rows in rejected))
    is_loose = np.isin(entities, entities[rejected.first[is_wrong]])
    members = {row: [row] for row in np.flatnonzero(is_loose).tolist()}
    barred: dict[int, set[int]] = {row: set() for row in members}
    for one, other in zip(*(x.tolist() for x in rejected.take(is_wrong).both_ways()), strict=True):
        barred[one].add(other)
    is_inside = is_loose[pairs.first] & np.equal(*(entities[rows] for rows in pairs))
    inside = np.flatnonzero(is_inside & (verdicts >= 0))
    heads = np.arange(n)
    for pair in zip(*pairs.take(inside[np.argsort(-ranks[inside], kind="stable")]), strict=True):
        small, large = sorted(heads[list(pair)].tolist(), key=lambda head: len(members[head]))
        if small != large and barred[large].isdisjoint(members[small]):
            heads[members[small]] = large
            members[large] += members.pop(small)
            barred[large] |= barred.pop(small)
    return np.where(is_loose, n + heads, entities)
