"""KDTree and BallTree against scikit-learn's."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import neighbors

import nearkin

ROWS, QUERIES = np.split(np.random.default_rng(0).random((520, 4)), [500])


@pytest.fixture(params=["KDTree", "BallTree"])
def name(request):
    return request.param


@pytest.mark.parametrize("options", [{}, {"p": 3}, {"metric": "manhattan"}, {"leaf_size": 2}])
def test_queries_match(name, options):
    ours, theirs = (getattr(home, name)(ROWS, **options) for home in (nearkin, neighbors))
    assert_allclose(ours.query(QUERIES, 7), theirs.query(QUERIES, 7), rtol=1e-14)
    assert_array_equal(*(tree.query(QUERIES, return_distance=False) for tree in (ours, theirs)))
    assert_array_equal(
        *(tree.query_radius(QUERIES, 0.3, count_only=True) for tree in (ours, theirs))
    )
    found = (tree.query_radius(QUERIES, 0.3, True, sort_results=True) for tree in (ours, theirs))
    for got, expected in zip(*found, strict=True):
        assert_allclose(np.concatenate(got), np.concatenate(expected), rtol=1e-14)
    for got, expected in zip(
        *(tree.query_radius(QUERIES, 0.3) for tree in (ours, theirs)), strict=True
    ):
        assert_array_equal(got, np.sort(expected))


def test_queries_may_have_more_axes(name):
    tree = getattr(nearkin, name)(ROWS)
    assert_array_equal(
        tree.query(QUERIES.reshape(4, 5, 4), 2)[1][1], tree.query(QUERIES[5:10], 2)[1]
    )


def test_a_tree_pickles(name):
    tree = getattr(nearkin, name)(ROWS, p=1)
    assert_array_equal(pickle.loads(pickle.dumps(tree)).query(QUERIES), tree.query(QUERIES))


def test_a_function_gets_its_own_p():
    tree = nearkin.BallTree([[0], [2]], metric=lambda a, b, p: p * abs(a - b).sum(), p=3)
    assert tree.query([[3]])[0].item() == 3
