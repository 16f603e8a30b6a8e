"""The planner's choices, which are made from counted work and so are the same on every run."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin.search._engines import Formula, direct_engine
from nearkin.search._planner import Planner
from nearkin.search._searcher import Settings


def normal(n_rows, n_columns):
    return np.random.default_rng(0).normal(size=(n_rows, n_columns))


def planner_for(rows, p=2, algorithm="auto"):
    return Planner(rows, Formula("minkowski", p), Settings(algorithm))


@pytest.mark.parametrize(
    ("make", "p", "algorithm", "kind"),
    [
        (lambda: normal(20_000, 3), 2, "auto", "kd_tree"),
        (lambda: normal(20_000, 5), 2, "brute", "bytes"),
        (lambda: normal(10_000, 48), 2, "auto", "bytes"),
        (lambda: normal(10_000, 48), 1, "auto", "bytes"),
        (lambda: normal(10_000, 48), 3, "auto", "floats"),
        (lambda: normal(30_000, 24) * np.r_[1e4, np.ones(23)], 2, "auto", "kd_tree"),
        (lambda: normal(8_000, 24) @ normal(24, 400), 2, "auto", "projected"),
    ],
)
def test_a_large_batch_gets_the_engine_that_suits_the_rows(make, p, algorithm, kind):
    points = make()
    rows, queries = points[3000:], points[:3000]
    planner = planner_for(rows, p, algorithm)
    distances, ids = planner.nearest(queries, 5, None, None)
    assert planner._plan.kind == kind
    expected = np.empty((20, 5)), np.empty((20, 5), np.int64)
    direct_engine(rows, Formula("minkowski", p)).nearest(queries[:20], *expected, None, 1, None)
    assert_array_equal((distances[:20], ids[:20]), expected)


def test_nothing_is_built_until_the_queries_repay_it():
    rows = normal(50_000, 3)
    planner, kinds = planner_for(rows), []
    for row in rows[:100]:
        planner.nearest(row[None], 5, None, None)
        kinds.append(planner._plan.kind)
    assert (kinds[0], kinds[-1]) == ("direct", "kd_tree")


@pytest.mark.parametrize("algorithm", ["auto", "brute"])
@pytest.mark.parametrize("scale", [0, 1e-310, 1, 1e306])
@pytest.mark.parametrize("k", [1, 7000])
def test_planning_copes_with_degenerate_rows(algorithm, scale, k):
    rows = normal(7000, 8) * scale
    expected = np.empty((100, k)), np.empty((100, k), np.int64)
    direct_engine(rows, Formula("minkowski", 2)).nearest(rows[:100], *expected, None, 2, None)
    assert_array_equal(planner_for(rows, 2, algorithm).nearest(rows[:100], k, None, None), expected)


def test_an_engine_that_no_longer_helps_gives_way():
    rows = normal(5000, 3)
    planner = planner_for(rows)
    planner.nearest(rows[:500], 1, None, None)
    assert (planner.count(rows, np.full(5000, 1e9), None, None) == 5000).all()
    assert planner._plan.kind == "direct"
