"""`nearkin.spatial.KDTree` against SciPy's."""

import math
import pickle

import numpy as np
import pytest
import scipy.spatial
from numpy.testing import assert_allclose, assert_array_equal

from nearkin import spatial
from nearkin.search._request import Request

RNG = np.random.default_rng(0)
POINTS, OTHERS = RNG.random((600, 3)), RNG.random((200, 3))
WEIGHTS, OTHER_WEIGHTS = RNG.normal(size=600), RNG.random(200)
LATTICE = np.indices((5, 5)).reshape(2, -1).T


@pytest.fixture(params=[None, 1, (1.5, 0, 1)], ids=["open", "box", "slab"])
def box(request):
    return request.param


@pytest.fixture(params=[2, 1, math.inf, 3.3])
def p(request):
    return request.param


def both(points, **options):
    return spatial.KDTree(points, **options), scipy.spatial.KDTree(points, **options)


@pytest.mark.parametrize(
    "options", [{}, {"k": 7}, {"k": [4, 1]}, {"k": 5, "distance_upper_bound": 0.1}, {"k": [700]}]
)
def test_the_nearest_match(box, p, options):
    ours, theirs = both(POINTS, boxsize=box)
    for x in OTHERS * 5 - 2, OTHERS[0], OTHERS.reshape(4, 50, 3), OTHERS[:0]:
        found, expected = ours.query(x, p=p, **options), theirs.query(x, p=p, **options)
        assert_allclose(found[0], expected[0], rtol=1e-12, strict=True)
        if p != math.inf:  # Far queries tie under the largest difference.
            assert_array_equal(found[1], expected[1], strict=True)


def test_lists_and_pairs_match(box, p):
    ours, theirs = both(POINTS, boxsize=box)
    our_others, their_others = both(OTHERS, boxsize=box)
    x, radii = OTHERS.reshape(4, 50, 3), np.linspace(0, 0.8, 50)
    for options in {"return_sorted": True}, {"return_length": True}:
        for asked in (x, radii), (x[0, 0], 0.3):
            found, expected = (t.query_ball_point(*asked, p, **options) for t in (ours, theirs))
            assert type(found) is type(expected)
            assert np.asarray(found).tolist() == np.asarray(expected).tolist()
    expected = theirs.query_ball_tree(their_others, 0.2, p)
    assert ours.query_ball_tree(our_others, 0.2, p) == list(map(sorted, expected))
    pairs = theirs.query_pairs(0.15, p)
    assert ours.query_pairs(0.15, p) == pairs
    assert_array_equal(ours.query_pairs(0.15, p, output_type="ndarray"), sorted(pairs))


@pytest.mark.parametrize("cumulative", [True, False])
def test_counts_match(box, p, cumulative):
    ours, theirs = both(POINTS, boxsize=box)
    radii = [0, 0.05, 0.2, 0.2, 0.6, math.inf][:: -1 if cumulative else 1]
    for partners, weights in [
        ((ours, theirs), None),
        ((ours, theirs), WEIGHTS),
        (both(OTHERS, boxsize=box), None),
        (both(OTHERS, boxsize=box), (WEIGHTS, None)),
        (both(OTHERS, boxsize=box), (WEIGHTS, OTHER_WEIGHTS)),
    ]:
        for r in radii, 0.3:
            found = ours.count_neighbors(partners[0], r, p, weights, cumulative)
            expected = theirs.count_neighbors(partners[1], r, p, weights, cumulative)
            assert type(found) is type(expected)
            assert_allclose(found, expected, rtol=1e-11, atol=1e-11, strict=True)


@pytest.mark.parametrize("output_type", ["dok_matrix", "coo_matrix", "dict", "ndarray"])
def test_distance_matrices_match(box, output_type):
    found, expected = (
        tree.sparse_distance_matrix(tree, 0.1, output_type=output_type)
        for tree in both(POINTS, boxsize=box)
    )
    assert type(found) is type(expected)
    if output_type == "ndarray":
        assert found.dtype == expected.dtype
        found, expected = ({(i, j): v for i, j, v in each.tolist()} for each in (found, expected))
    elif output_type != "dict":
        found, expected = dict(found.todok().items()), dict(expected.todok().items())
    assert found == pytest.approx(expected, rel=1e-13)


def test_wide_points_are_left_to_the_planner_and_match():
    points = np.random.default_rng(1).normal(size=(1500, 24))
    ours, theirs = both(points)
    assert_array_equal(ours.query(points, 4)[1], theirs.query(points, 4)[1])
    assert ours.query_pairs(4) == theirs.query_pairs(4)
    assert_array_equal(ours.count_neighbors(ours, [4, 7]), theirs.count_neighbors(theirs, [4, 7]))
    assert not ours.query_ball_point(points, -1, return_length=True).any()


def test_a_radius_is_inclusive_but_an_upper_bound_is_not():
    tree = spatial.KDTree(LATTICE)
    assert tree.query_ball_point([0, 0], 1) == [0, 1, 5]
    assert tree.query([0, 0], 3, distance_upper_bound=1)[1].tolist() == [0, 25, 25]
    assert tree.query([0, 0], distance_upper_bound=0) == (math.inf, 25)
    assert tree.query_ball_point([0, 0], -1) == []
    assert tree.count_neighbors(tree, [-2, 0, 1]).tolist() == [0, 25, 105]


def test_ties_go_to_the_lowest_index_around_the_box():
    tree = spatial.KDTree(LATTICE, boxsize=5)
    assert tree.query([5, -5], 5)[1].tolist() == [0, 1, 4, 5, 20]
    assert tree.query([-1e-20, 0]) == (0, 0)


def test_this_trees_box_counts_whatever_the_other_is():
    ours, theirs = both(POINTS, boxsize=1)
    expected = theirs.count_neighbors(scipy.spatial.KDTree(OTHERS, boxsize=1), 0.2)
    assert [ours.count_neighbors(other, 0.2) for other in both(OTHERS)] == [expected] * 2


def test_weighted_counts_have_the_same_bits_on_any_threads():
    tree = spatial.KDTree(np.random.default_rng(2).random((6000, 2)))
    weights = np.random.default_rng(3).lognormal(0, 5, 6000)
    one, many = (
        tree.count_neighbors(tree, [0.01, 0.3], weights=weights, workers=n) for n in (1, 5)
    )
    assert one.tobytes() == many.tobytes()


def test_light_points_count_in_full_beside_heavy_ones():
    weights = np.array([1.1, -1e20, 3e-200, 0, 1e300])
    tree, origin = spatial.KDTree(np.arange(5)[:, None]), spatial.KDTree([[0]])
    found = origin.count_neighbors(tree, range(5), weights=(None, weights), cumulative=False)
    assert_array_equal(found, weights)
    assert tree.count_neighbors(tree, 9, weights=np.zeros(5)) == 0


@pytest.mark.parametrize("name", spatial.__all__)
def test_attributes_and_scalars_match(name):
    ours, theirs = (getattr(home, name)(POINTS, boxsize=2) for home in (spatial, scipy.spatial))
    assert ours.data is POINTS
    assert isinstance(ours, spatial.cKDTree)
    for copy in ours, pickle.loads(pickle.dumps(ours)):
        for each in "n", "m", "leafsize", "boxsize", "mins", "maxes", "size", "indices":
            assert_array_equal(getattr(copy, each), getattr(theirs, each), strict=True)
        assert copy.tree.split == theirs.tree.split
        assert list(map(type, copy.query([0, 0, 0]))) == list(map(type, theirs.query([0, 0, 0])))


@pytest.mark.parametrize(
    "call",
    [
        lambda tree: tree.query_pairs(1),
        lambda tree: tree.query_pairs(1, output_type="ndarray"),
        lambda tree: tree.query_ball_tree(tree, 1),
        lambda tree: tree.query_ball_point(tree.data, 1),
        lambda tree: tree.sparse_distance_matrix(tree, 1),
    ],
)
def test_lists_that_cannot_fit_are_refused_before_any_is_made(call, monkeypatch):
    tree, run = spatial.KDTree(np.zeros((2_000_000, 1))), Request.run

    def only_count(request, *arguments, **options):
        assert request.collector == "count"
        return run(request, *arguments, **options)

    monkeypatch.setattr(Request, "run", only_count)
    with pytest.raises(MemoryError, match="count_neighbors gives"):
        call(tree)


def test_an_empty_tree_finds_nothing():
    empty, full = spatial.KDTree(POINTS[:0]), spatial.KDTree(POINTS[:2])
    assert empty.query(POINTS[0]) == (math.inf, 0)
    assert empty.query_ball_point(POINTS[:2], 9).tolist() == full.query_ball_tree(empty, 9)
    assert empty.query_ball_tree(full, 9) == []
    assert empty.query_pairs(9) == set()
    assert empty.count_neighbors(full, 9) == full.count_neighbors(empty, 9) == 0
    assert full.sparse_distance_matrix(empty, 9).shape == (2, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: spatial.KDTree([[0, np.nan]]), "data must be finite.*row 0, column 1"),
        (lambda _: spatial.KDTree([[0, 1], [0, 2]], boxsize=2), "row 1, column 1, outside"),
        (lambda _: spatial.KDTree(POINTS, boxsize=[1, 1]), "'boxsize'"),
        (lambda _: spatial.KDTree(POINTS, boxsize=-1), "'boxsize'"),
        (lambda _: spatial.KDTree([1, 2]), "Expected 2D"),
        (lambda tree: tree.query([1, 2]), "vectors of length 3"),
        (lambda tree: tree.query([1, 2, np.inf]), "x must be finite"),
        (lambda tree: tree.query(POINTS, [0, 1]), "k must be"),
        (lambda tree: tree.query(POINTS, p=0.5), "'p'"),
        (lambda tree: tree.query(POINTS, workers=0), "'workers'"),
        (lambda tree: tree.query_ball_point(POINTS, [1, 2]), "one for each point"),
        (lambda tree: tree.query_pairs(np.nan), "'r'"),
        (lambda tree: tree.query_pairs(1, output_type="list"), "'output_type'"),
        (lambda tree: tree.query_ball_tree(POINTS, 1), "other must be a KDTree"),
        (lambda tree: tree.count_neighbors(spatial.KDTree(LATTICE), 1), "3 columns"),
        (lambda tree: tree.count_neighbors(tree, [2, 1], cumulative=False), "Sort it"),
        (lambda tree: tree.count_neighbors(tree, 1, weights=OTHER_WEIGHTS), "has 600 points"),
    ],
)
def test_bad_input_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call(spatial.KDTree(POINTS))
