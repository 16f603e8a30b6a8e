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


@pytest.mark.parametrize("metric", ["euclidean", "chebyshev", "haversine", "canberra"])
def test_two_point_counts_match(metric):
    rows, queries, radii = ROWS[:, :2], QUERIES[:, :2], [0.5, -1, 0.1, 0, 0.5, 9]
    ours, theirs = (home.BallTree(rows, metric=metric) for home in (nearkin, neighbors))
    for asked in queries, rows:
        expected = [theirs.query_radius(asked, r, count_only=True).sum() * (r >= 0) for r in radii]
        assert ours.two_point_correlation(asked, radii).tolist() == expected


def test_an_empty_tree_has_no_pairs_and_no_density(name):
    tree = getattr(nearkin, name)(ROWS[:0])
    assert tree.two_point_correlation(QUERIES, 1).tolist() == [0]
    assert tree.kernel_density(QUERIES[:2], 1).tolist() == [0, 0]


def test_code_written_for_scipy_is_pointed_to_the_other_tree():
    tree = nearkin.KDTree(ROWS)
    with pytest.raises(TypeError, match=r"'boxsize' is SciPy's.*nearkin\.spatial\.KDTree"):
        nearkin.KDTree(ROWS, boxsize=1)
    with pytest.raises(TypeError, match=r"'workers' is SciPy's"):
        tree.query(QUERIES, workers=-1)
    with pytest.raises(AttributeError, match=r"'query_pairs' is SciPy's"):
        tree.query_pairs(1)
    with pytest.raises(TypeError, match="unexpected keyword argument 'kk'"):
        tree.query(QUERIES, kk=1)
