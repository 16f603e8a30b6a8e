"""The graph's kernels on every level, held to the exact search. `test_recall.py` has the rest."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import nearkin._core as core
from nearkin.search._filter import Conditions
from nearkin.search._planner._engine import Direct, Formula, Settings
from nearkin.search._planner._graph import Graph
from nearkin.search._request import NO_LIMIT, Request

EUCLIDEAN, NEAREST = Formula("minkowski"), Request("nearest", 10)


def points(n_rows, n_columns, seed=0):
    rng = np.random.default_rng(seed)
    spanned = rng.normal(size=(n_rows, 12)) @ rng.normal(size=(12, n_columns))
    return spanned + rng.normal(size=spanned.shape)


def walk(graph, queries, request=NEAREST, width=200, threads=1, held_out=False):
    return graph.search(request, (threads, NO_LIMIT, None), queries, width, held_out)


def recall_of(graph, queries, request=NEAREST, **options):
    """Check that each distance is that row's canonical one, in order, and return the recall."""
    (distances, ids), _ = walk(graph, queries, request, **options)
    direct = Direct(graph.rows, graph.formula, Settings()).build()
    (ranked, order), _ = direct.search(Request("nearest", graph.n), (1, NO_LIMIT, None), queries)
    places = np.take_along_axis(order.argsort(axis=1), ids, axis=1)
    assert (ids >= 0).all()
    assert (np.diff(places) > 0).all()
    assert_array_equal(distances, np.take_along_axis(ranked, places, axis=1))
    (truth, _), _ = direct.search(request, (1, NO_LIMIT, None), queries)
    return np.mean(distances <= truth[:, -1:])


def built(rows, formula=EUCLIDEAN, threads=1, edges=None):
    return Graph(rows, formula, Settings()).build(threads, edges)


def test_every_level_and_number_of_threads_makes_the_same_graph_and_walks(monkeypatch):
    rows, queries = np.split(points(1240, 70), [1200])
    results = []
    for threads, level in enumerate([*core.SIMD_LEVELS, "portable"], 1):
        monkeypatch.setenv("NEARKIN_SIMD", level)
        graph = built(rows, threads=threads)
        (_, ids), work = walk(graph, queries, width=20, threads=threads)
        results.append(np.concatenate([graph.edges(), ids.ravel(), work]))
        assert recall_of(graph, queries, width=20) > 0.9
        assert work[0] < 50 * len(queries)
    assert_array_equal(results[1:], np.broadcast_to(results[0], np.shape(results[1:])))


@pytest.mark.parametrize(
    ("formula", "n_columns", "dtype"),
    [
        (EUCLIDEAN, 3, np.float64),
        (EUCLIDEAN, 140, np.uint8),
        (Formula("minkowski", 2, np.arange(20.0) ** 3), 20, np.float32),
        (Formula("sqeuclidean"), 64, np.int8),
        (Formula("cosine"), 33, np.float16),
        (Formula("inner_product"), 40, np.float32),
    ],
)
def test_a_walk_finds_the_nearest_under_each_metric_and_type(formula, n_columns, dtype):
    lengths = np.random.default_rng(1).uniform(1, 3, (620, 1))
    values = points(620, n_columns) * lengths + 128 * (dtype is np.uint8)
    rows, queries = np.split(values.clip(-128 * (dtype is not np.uint8), 255), [600])
    assert recall_of(built(rows.astype(dtype), formula), queries) > 0.97


def test_wide_rows_with_a_flat_spectrum_get_more_axes():
    rows = np.random.default_rng(0).normal(size=(610, 400))
    graph = built(rows[10:])
    assert graph.core.nbytes > built(points(600, 400)).core.nbytes + 600 * 64 * 4
    assert recall_of(graph, rows[:10]) > 0.97


@pytest.mark.parametrize("metric", ["minkowski", "cosine", "inner_product"])
@pytest.mark.parametrize("case", ["copies", "zeros", "huge", "tiny", "outliers", "few", "equal"])
def test_awkward_rows(metric, case):
    rows, queries = np.split(points(320, 16), [300])
    rows = {
        "copies": rows[np.arange(300) ** 2 % 77],
        "zeros": np.where(np.arange(300)[:, None] % 3, rows, 0),
        "huge": rows * 1e150,
        "tiny": rows * 1e-150,
        "outliers": rows * np.where(np.arange(300) % 100, 1, 1e30)[:, None],
        "few": rows[:10],
        "equal": rows[:1].repeat(50, axis=0),
    }[case]
    queries *= {"huge": 1e150, "tiny": 1e-150}.get(case, 1)
    queries[0] = 0
    assert recall_of(built(rows, Formula(metric)), queries, width=1000) > 0.95


def test_clusters_that_no_edge_joins_are_all_reached():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(12, 30)).repeat(85, axis=0) + 0.1 * rng.normal(size=(1020, 30))
    graph = built(rows)
    assert (graph.edges() // 85 == np.arange(12).repeat(85 * core.GRAPH_DEGREE)).all()
    assert recall_of(graph, rows[::30] + 0.01) > 0.97


def test_rows_that_no_code_tells_apart_are_still_cut_into_leaves():
    rows = np.vstack([points(1100, 4) * 1e-9 + 5, points(1200, 4)])
    assert recall_of(built(rows), rows[-20:] + 0.1) > 0.97


def test_a_walk_keeps_to_the_filter_and_asks_it_about_each_copy():
    rows, queries = points(300, 16).repeat(2, axis=0), points(20, 16)
    labels = np.arange(600) % 5, np.arange(20) % 5
    request = Request("nearest", 10, mask=np.arange(600) % 2 > 0, filter=Conditions(other=labels))
    graph = built(rows)
    (_, ids), _ = walk(graph, queries, request)
    assert (ids % 2 == 1).all()
    assert (ids % 5 != labels[1][:, None]).all()
    assert recall_of(graph, queries, request) > 0.97


def test_a_row_starts_from_its_own_edges_unless_it_is_held_out():
    rows = points(600, 16)
    request = Request("nearest", 10, filter=Conditions(own=np.arange(600)))
    edges = built(rows).edges().reshape(600, -1)
    edges[1:] = np.arange(1, 600)[:, None]  # Only row 0 has any.
    graph, first = built(rows, edges=edges.ravel()), request.of(slice(1))
    own, held_out = (recall_of(graph, rows[:1], first, held_out=each) for each in (False, True))
    assert own > held_out
    (_, ids), _ = walk(built(rows), rows, request)
    assert (ids != np.arange(600)[:, None]).all()


def test_k_may_be_far_more_than_the_width():
    rows, queries = np.split(points(610, 16), [600])
    assert recall_of(built(rows), queries, Request("nearest", 400), width=1) > 0.7
