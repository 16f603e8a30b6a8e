from itertools import combinations, product

import numpy as np
import pytest

from nearkin.unsupervised._link._entities import (
    clusters,
    obeying,
    partners,
    uncontradicted,
    with_rivals,
)
from nearkin.unsupervised._link._pairs import Pairs


def pairs_of(*edges):
    return Pairs(*np.array(edges).T)


def groups(entities):
    return sorted(np.flatnonzero(entities == each).tolist() for each in set(entities.tolist()))


def test_rivals_give_the_probabilities_of_all_matchings_where_pairs_form_a_tree():
    edges = [(0, 4), (0, 5), (1, 5), (2, 5), (2, 6), (3, 6)]
    odds = np.array([3, 1e12, 2e12, 0.5, 40, 1e-3])
    total, holding = 0, np.zeros(len(edges))
    for taken in map(np.array, product([False, True], repeat=len(edges))):
        if len(rows := np.array(edges)[taken].ravel()) == len(set(rows)):
            total, holding = total + odds[taken].prod(), holding + taken * odds[taken].prod()
    np.testing.assert_allclose(with_rivals(pairs_of(*edges), odds), holding / total)


@pytest.mark.parametrize("seed", range(5))
def test_partners_are_taken_best_first(seed):
    rng = np.random.default_rng(seed)
    edges = sorted({(rng.integers(10), rng.integers(10, 20)) for _ in range(30)})
    ranks, expected = rng.integers(4, size=len(edges)), np.arange(20)
    used = set()
    for at in sorted(range(len(edges)), key=lambda at: -ranks[at]):
        if used.isdisjoint(edges[at]):
            used.update(edges[at])
            expected[edges[at][1]] = edges[at][0]
    assert groups(partners(20, pairs_of(*edges), ranks)) == groups(expected)


@pytest.mark.parametrize("size", [2, 3, 6])
def test_one_wrong_pair_chains_no_entities(size):
    first, second = list(range(size)), list(range(size, 2 * size))
    edges = [*combinations(first, 2), *combinations(second, 2), (0, size)]
    ranks = np.append(np.full(len(edges) - 1, 9), 5)
    assert groups(clusters(2 * size, pairs_of(*edges), ranks)) == [first, second]


def test_a_pair_is_contradicted_by_a_likelier_partner_that_is_plainly_another():
    edges = pairs_of((0, 1), (0, 2), (0, 3), (1, 2), (1, 3))
    found = uncontradicted(4, edges, np.array([9.0, 3, 3, -10, -1]))
    assert found.tolist() == [9, -7, 3, -10, -1]


def test_clusters_merge_when_most_of_their_rows_are_paired():
    edges, ranks = [(0, 1), (2, 3), (0, 2), (1, 3)], np.array([9, 9, 5, 5])
    assert groups(clusters(5, pairs_of(*edges), ranks)) == [[0, 1, 2, 3], [4]]


def test_a_rejected_pair_is_parted_at_the_weakest_link_and_a_confirmed_one_joined():
    edges = pairs_of((0, 1), (1, 2), (2, 3), (0, 3), (3, 4))
    ranks, verdicts = np.array([9, 2, 8, 0, np.inf]), np.array([0, 0, 0, -1, 1])
    found = obeying(np.array([0, 0, 0, 0, 1, 2]), edges, ranks, verdicts)
    assert groups(found) == [[0, 1], [2, 3, 4], [5]]
