import math

import numpy as np
import pytest

from nearkin import Index
from nearkin.textbook import KDTree

SIX = [(2, 3), (5, 4), (9, 6), (4, 7), (8, 1), (7, 2)]


def below(node):
    return [] if node is None else [node, *below(node.left), *below(node.right)]


def test_the_classic_six_points_make_the_classic_tree():
    root = KDTree(SIX).root
    assert (root.point, root.left.point, root.right.point) == ((7, 2), (5, 4), (9, 6))
    assert (root.left.left.point, root.left.right.point) == ((2, 3), (4, 7))
    assert (root.right.left.point, root.right.right) == ((8, 1), None)


def test_the_first_of_equally_near_points_wins_and_the_far_side_is_pruned():
    tree, trace = KDTree(SIX), []
    assert tree.nearest((3, 5), trace) == (5, 4)
    assert [(step.action, step.node.point, step.distance) for step in trace] == [
        ("visit", (7, 2), 5),
        *[("visit", point, math.sqrt(5)) for point in [(5, 4), (4, 7), (2, 3)]],
        ("prune", (9, 6), 4),
    ]
    assert SIX[Index(SIX).query([(3, 5)], k=1)[1].item()] == (2, 3)


@pytest.mark.parametrize("split", ["cycle", "variance"])
@pytest.mark.parametrize("width", [1, 2, 3])
def test_structure_and_searches_are_right_on_tied_points(split, width):
    rng = np.random.default_rng(width)
    points = rng.integers(6, size=(70, width)) * [1, 3, 2][:width]
    tree = KDTree(points, split)
    assert sorted(node.row for node in below(tree.root)) == list(range(70))
    for node in below(tree.root):
        values = np.array([each.point for each in below(node)])
        assert node.point[node.axis] == np.sort(values[:, node.axis])[len(values) // 2]
        assert all(each.point[node.axis] < node.point[node.axis] for each in below(node.left))
        assert all(each.point[node.axis] >= node.point[node.axis] for each in below(node.right))
        if split == "variance":
            assert values[:, node.axis].var() == pytest.approx(values.var(axis=0).max())
    for query in rng.integers(-2, 12, size=(15, width)):
        everything = np.sort(np.linalg.norm(points - query, axis=1))
        for found, expected in [
            (tree.k_nearest(query, 7), everything[:7]),
            (tree.within(query, 3), everything[everything <= 3]),
        ]:
            assert [math.dist(point, query) for point in found] == pytest.approx(expected)


def test_a_search_visits_few_of_many_points():
    trace = []
    KDTree(np.random.default_rng(0).random((2000, 2))).nearest((0.3, 0.6), trace)
    assert sum(step.action == "visit" for step in trace) < 40


def test_repeated_points_do_not_overflow_the_stack():
    assert KDTree([(1,)] * 1200).k_nearest((0,), 2) == [(1,), (1,)]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KDTree([]), "at least one point"),
        (lambda: KDTree([(1, 2), (3,)]), "Row 1 has 1 coordinates, not 2"),
        (lambda: KDTree(SIX, "widest"), "'cycle' or 'variance'"),
        (lambda: KDTree(SIX).nearest((1, 2, 3)), "3 coordinates, not 2"),
        (lambda: KDTree(SIX).k_nearest((1, 2), 7), "6 points"),
        (lambda: KDTree(SIX).within((1, 2), -1), "at least 0"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
