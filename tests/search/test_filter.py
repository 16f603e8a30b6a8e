"""A filter for each query, through `Index`, against a table of all distances.

NEARKIN_SEEDS=begin:end runs other seeds than the usual ones.
"""

import os

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

import nearkin._core as core
from nearkin.search import Filter, Index, _partition

SEEDS = range(*map(int, os.environ.get("NEARKIN_SEEDS", "0:120").split(":")))

METRICS = (
    *("euclidean", "manhattan", "cosine", "inner_product", "haversine", "mahalanobis"),
    *("correlation", "nan_euclidean", "hamming", "jaccard", "canberra", "precomputed"),
    *("sparse cosine", "sparse euclidean", "function"),
)


def draw_index(rng, metric):
    """Return an index after some changes, and queries for it."""
    n, m = int(rng.choice([1, 9, 60, 400])), int(rng.choice([0, 1, 7, 90]))
    n, m = (min(n, 30), min(m, 7)) if metric == "function" else (n, m)
    points = rng.normal(size=(n + m, 2 if metric == "haversine" else rng.choice([2, 9])))
    points = np.round(points.clip(-1, 1), rng.choice([0, 1, 9]))
    params = {"VI": np.eye(points.shape[1])} if metric == "mahalanobis" else None
    if metric == "precomputed":
        points = np.abs(points[:, :1] - points[:n, 0])
    if metric.startswith("sparse"):
        points = sparse.csr_array(points)
    name = (lambda a, b: abs(a - b).max()) if metric == "function" else metric.split()[-1]
    algorithm = rng.choice(["auto", "kd_tree"]) if metric in METRICS[:3] else "auto"
    first = n if metric == "precomputed" else int(rng.choice([n, n - n // 7]))
    index = Index(points[:first], name, algorithm=algorithm, metric_params=params)
    if first < n:
        index.add(points[first:n], first + rng.choice([1, 2]) * np.arange(n - first))
    n_ids = index.ids[-1] + 1
    index.remove(index.ids[1:][rng.random(n - 1) < rng.choice([0, 0.2])])
    return index, points[n:], n_ids


@pytest.mark.parametrize("seed", SEEDS)
def test_a_filter_gives_the_allowed_part_of_the_whole_ranking(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    for name, values in (
        ("_QUERIES_PER_COPY", [1, 1, 250]),
        ("_ROWS_PER_PART", [0, 30]),
        ("_SMALL_GROUP", [5000, 1 << 21]),
        ("_SIDE_BY_SIDE", [40, 1 << 14]),
    ):
        monkeypatch.setattr(_partition, name, rng.choice(values))
    index, queries, n_ids = draw_index(rng, METRICS[seed % len(METRICS)])
    Q, queries = (None, index.rows) if rng.random() < 0.3 else (queries, queries)
    m, (ranked, ids) = queries.shape[0], index.query(queries, len(index))

    for _ in range(4):
        allowed = ids != index.ids[:, None] if Q is None else np.ones(ids.shape, bool)
        asked, options = {}, {}
        for name in rng.choice(Filter._fields, rng.integers(1, 4)):
            pool = rng.integers(-(2**63), 2**63, rng.choice([2, 5, 2 + n_ids // 3]))
            pool >>= rng.choice([0, 8, 50])
            pool = np.r_[pool % 500, np.nan, np.inf, -np.inf] if name == "before" else pool
            asked[name] = rng.choice(pool[1:], n_ids), rng.choice(pool, m)
        if "other" in asked and rng.random() < 0.4:
            asked["other"] = np.arange(n_ids), np.where(rng.random(m) < 0.8, ids[:, 0], n_ids + 5)
        for name, (rows, each) in asked.items():
            held, each = rows[ids], each[:, None]
            allowed &= {"same": held == each, "other": held != each, "before": held < each}[name]
        if rng.random() < 0.25:
            options["mask"] = rng.random(n_ids) < 0.7
            allowed &= options["mask"][ids]
        if rng.random() < 0.25:
            options["among"] = np.flatnonzero(rng.random(n_ids) < rng.choice([0.01, 0.7]))
            allowed &= np.isin(ids, options["among"])
        options["filter"] = Filter(**asked)

        k, radii = int(rng.choice([1, 3, 40])), ranked[:, rng.integers(len(index))]
        inside = allowed & (ranked <= radii[:, None])
        for bound, kept in (None, allowed), (radii, inside):
            kept, places = kept & (kept.cumsum(axis=1) <= k), np.arange(k) < kept.sum(1)[:, None]
            distances, found = index.query(Q, k, max_distance=bound, **options)
            assert_array_equal(found[places], ids[kept])
            assert_array_equal(distances[places], ranked[kept])
            assert (found[~places] == -1).all()
            assert np.isposinf(distances[~places]).all()
        distances, found, offsets = index.query_radius_flat(Q, radii, **options)
        assert_array_equal(found, ids[inside])
        assert_array_equal(distances, ranked[inside])
        assert_array_equal(np.diff(offsets), inside.sum(axis=1))
        by_id = index.query_radius_flat(Q, radii, sort_results=False, **options)[1]
        assert_array_equal(by_id, found[np.lexsort((found, inside.nonzero()[0]))])
        counts = index.query_radius(Q, radii, count_only=True, **options)
        assert_array_equal(counts, inside.sum(axis=1))


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_tiny_groups_cost_a_few_rows_for_each_query(form, rows_measured):
    rng = np.random.default_rng(0)
    groups = rng.permutation(30_000) // 3
    index = Index(form(rng.normal(size=(30_000, 8))))
    _, ids = index.query(None, 2, filter=Filter(same=(groups, groups)))
    assert (groups[ids] == groups[:, None]).all()
    assert sum(rows_measured) < 25 * 30_000


def test_a_scan_skips_other_groups_and_most_later_rows(rows_measured):
    rng = np.random.default_rng(0)
    index, times = Index(rng.normal(size=(6000, 32)), algorithm="brute"), rng.random(6000)
    groups = np.arange(6000) % 4
    for asked, share in (Filter(before=(times, times)), 0.65), (Filter((groups, groups)), 0.3):
        rows_measured.clear()
        index.query(None, 2, filter=asked)
        assert sum(rows_measured) < share * 6000**2


@pytest.mark.parametrize("name", ["other", "before"])
def test_a_tree_passes_over_clusters_that_a_query_may_not_have(name, rows_measured):
    rng, groups = np.random.default_rng(0), np.arange(20_000) % 2
    rows = rng.random((20_000, 2)) + groups[:, None]
    asked = Filter(**{name: (groups, np.ones(100, int))})
    _, ids = Index(rows, algorithm="kd_tree").query(rows[1:200:2], 3, filter=asked)
    assert not groups[ids].any()
    assert sum(rows_measured) < 100 * 1000


@pytest.mark.parametrize("metric", ["haversine", "mahalanobis"])
def test_copies_of_a_transformed_row_are_not_all_measured(metric, monkeypatch):
    rng, measured, measure = np.random.default_rng(0), [], core.measure_lists
    rows, folds = rng.choice(rng.random((6, 2)), 3000), rng.integers(3, size=3000)
    index, queries = Index(rows, metric), np.r_[rows[:150], rng.random((150, 2))]
    ranked = index.query(queries, 3000)[1]
    monkeypatch.setattr(core, "measure_lists", lambda *a: measured.append(len(a[3])) or measure(*a))
    _, ids = index.query(queries, 4, filter=Filter(other=(folds, np.zeros(300, int))))
    assert_array_equal(ids, ranked[folds[ranked] != 0].reshape(300, -1)[:, :4])
    assert sum(measured) < 10 * 300


def test_a_small_call_neither_sorts_nor_copies_the_rows(monkeypatch):
    rows, halves = np.random.default_rng(0).random((50_000, 2)), np.arange(50_000) % 2
    monkeypatch.setattr(_partition, "_positions", lambda *_: pytest.fail("The rows were listed."))
    asked = Filter((halves, [1]), (halves, [0]), (rows[:, 0], [0.5]))
    assert Index(rows).query(rows[:1], 1, filter=asked)[1].item() % 2 == 1


def test_a_function_is_called_only_for_allowed_pairs():
    calls, groups = [], np.arange(30) // 3
    index = Index(np.eye(30), lambda a, b: calls.append(1) or 1.0)
    index.query(None, 2, filter=Filter(same=(groups, groups)))
    assert len(calls) == 60


def test_a_row_comes_first_with_include_self_whatever_the_filter_says():
    index, asked = Index([[0], [0], [1]]), Filter(before=([0, 1, 2], [0, 1, 2]))
    assert index.query(k=2, include_self=True, filter=asked)[1].tolist() == [
        [0, -1],
        [1, 0],
        [2, 0],
    ]
    counts = index.query_radius(None, 5, count_only=True, include_self=True, filter=asked)
    assert counts.tolist() == [1, 2, 3]


def test_masks_and_filters_are_taken_once_the_negative_ids_are_removed():
    index = Index([[0], [1], [2]], ids=[-5, 0, 1])
    with pytest.raises(ValueError, match="negative ids"):
        index.query([[0]], filter=Filter(other=([0, 1], [0])))
    index.remove([-5])
    assert index.query([[0]], 1, mask=[False, True])[1].tolist() == [[1]]
    assert index.query([[0]], 2, filter=Filter(other=([4, 5], [5])))[1].tolist() == [[0, -1]]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        (([0, 1], [0]), "must be a nearkin.search.Filter"),
        (Filter(same=[0, 1]), "each of the 2 ids given out so far"),
        (Filter(other=([0, 1], [0, 1])), "each of the 1 queries"),
        (Filter(same=(["a", "b"], ["a"])), "Number the labels"),
        (Filter(before=([0, 2**60], [1])), "holds exactly"),
        (Filter(before=(np.array([0, 1], "M8[D]"), [1])), "holds exactly"),
    ],
)
def test_a_bad_filter_is_refused(asked, message):
    with pytest.raises((TypeError, ValueError), match=message):
        Index(np.eye(2)).query([[0, 0]], filter=asked)
