"""The planner's choices, which are made from counted work and so are the same on every run."""

import math
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin.search._filter import Conditions
from nearkin.search._planner import Formula, Planner, Settings, _planner
from nearkin.search._planner._planner import ENGINES
from nearkin.search._request import Request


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
def test_a_large_batch_gets_the_engine_that_suits_the_rows(make, p, algorithm, kind, ask):
    points = make()
    rows, queries = points[3000:], points[:3000]
    planner = planner_for(rows, p, algorithm)
    distances, ids = planner.search(queries, Request("nearest", 5))
    assert planner._plan.engine.name == kind
    direct = ENGINES["direct"](rows, Formula("minkowski", p), Settings()).build()
    assert_array_equal(
        (distances[:20], ids[:20]), ask(direct, queries[:20], Request("nearest", 5))[0]
    )


@pytest.mark.parametrize(
    ("n_columns", "n_queries", "apart", "kind"),
    [
        (16, 200, 0, "floats"),
        (16, 30_000, 0, "floats"),
        (2, 30_000, 0, "kd_tree"),
        (3, 3000, 1e7, "kd_tree"),
        (4, 3000, 1e7, "kd_tree"),
    ],
)
def test_a_small_table_is_scanned_in_packets_unless_a_tree_is_quicker(
    n_columns, n_queries, apart, kind
):
    points = normal(256 + n_queries, n_columns)
    points[points[:, 0] > 0] += apart  # which leaves float32 too few digits
    planner = planner_for(points[:256])
    planner.search(points[256:], Request("nearest", 1))
    assert planner._plan.engine.name == kind


@pytest.mark.parametrize(("p", "kind"), [(2, "products"), (math.inf, "floats")])
def test_a_few_queries_read_the_rows_once(p, kind, monkeypatch, ask):
    points = normal(200_010, 8)
    rows, queries, request = points[10:], points[:10], Request("nearest", 5)
    monkeypatch.setattr(_planner.Trial, "work_on", lambda *_: pytest.fail("A trial ran."))
    planner = planner_for(rows, p)
    answer = planner.search(queries, request)
    assert planner._plan.engine.name == kind
    direct = ENGINES["direct"](rows, Formula("minkowski", p), Settings()).build()
    assert_array_equal(answer, ask(direct, queries, request)[0])


@pytest.mark.parametrize("name", ["minkowski", "cosine", "inner_product"])
@pytest.mark.parametrize("dtype", ["float32", "float64", "int8"])
def test_products_leave_few_rows_to_verify(name, dtype, ask):
    offset = 1e4 if name == "minkowski" and dtype != "int8" else 0
    points = (normal(5010, 21) * 20 + offset).astype(dtype)
    engine = ENGINES["products"](points[10:], Formula(name), Settings()).build()
    _, work = ask(engine, points[:10], Request("nearest", 5))
    assert work["verified"] < 10 * 200


def test_a_projection_takes_as_many_axes_as_the_rows_need(ask):
    def built(rows):
        return ENGINES["projected"](rows, Formula("minkowski"), Settings()).build()

    assert built(normal(4000, 256)).name == "bytes"
    assert built(normal(4000, 6) @ normal(6, 256)).core.components == 16
    # Most of the energy lies on one axis, but that axis alone tells few rows apart.
    sizes = np.r_[20, np.ones(39), np.full(216, 0.05)]
    rows = normal(4000, 256) * sizes @ np.linalg.qr(normal(256, 256))[0]
    engine = built(rows)
    assert engine.core.components > 16
    _, work = ask(engine, rows[:50], Request("nearest", 5))
    assert work["verified"] < work["listed"] < work["refined"] < 0.2 * work["screened"]


@pytest.mark.parametrize(("rank", "is_passed_over"), [(4, True), (60, False)])
def test_a_projection_passes_over_far_clusters_where_few_axes_matter(rank, is_passed_over, ask):
    points = normal(12_600, rank) @ np.linalg.qr(normal(256, rank))[0].T
    engine = ENGINES["projected"](points[600:], Formula("minkowski"), Settings()).build()
    _, work = ask(engine, points[:600], Request("nearest", 5))
    assert work["screened"] < 600 * 6000 if is_passed_over else work["screened"] >= 600 * 12_000
    assert work["sorted"] == 600 * is_passed_over


def test_many_rows_and_queries_repay_axes_for_half_of_the_columns(ask):
    points = normal(26_000, 64) * 0.93 ** np.arange(64) @ np.linalg.qr(normal(64, 64))[0]
    rows, queries, request = points[50:], points[:50], Request("nearest", 5)
    components = []
    for n_queries in 100, 100_000:
        engine = ENGINES["projected"](rows, Formula("minkowski"), Settings(), n_queries)
        engine.may_give_way = False
        components.append(engine.build().core.components)
    assert components == [16, 32]
    answer, work = ask(engine, queries, request)
    assert work["refined"] < 0.02 * work["screened"]
    direct = ENGINES["direct"](rows, Formula("minkowski"), Settings()).build()
    assert_array_equal(answer, ask(direct, queries, request)[0])


def test_more_neighbours_take_more_axes(monkeypatch):
    monkeypatch.setenv("NEARKIN_SIMD", "portable")  # Prices depend on the level.
    points = normal(14_000, 512) * 0.95 ** np.arange(512) @ np.linalg.qr(normal(512, 512))[0]
    components = []
    for k in 1, 50:
        planner = planner_for(points[2000:], algorithm="brute")
        planner.expect(points[:2000], Request("nearest", k))
        components.append(planner._plan.engine.core.components)
    assert 0 < components[0] < components[1]


def test_nothing_is_built_until_the_queries_repay_it():
    rows = normal(50_000, 3)
    planner, kinds = planner_for(rows), []
    for row in rows[:100]:
        planner.search(row[None], Request("nearest", 5))
        kinds.append(planner._plan.engine.name)
    assert (kinds[0], kinds[-1]) == ("direct", "kd_tree")


@pytest.mark.parametrize("algorithm", ["auto", "brute"])
@pytest.mark.parametrize("scale", [0, 1e-310, 1, 1e306])
@pytest.mark.parametrize("k", [1, 7000])
def test_planning_copes_with_degenerate_rows(algorithm, scale, k, ask):
    rows = normal(7000, 8) * scale
    direct, request = (
        ENGINES["direct"](rows, Formula("minkowski"), Settings()).build(),
        Request("nearest", k),
    )
    found = planner_for(rows, 2, algorithm).search(rows[:100], request)
    assert_array_equal(found, ask(direct, rows[:100], request, 2)[0])


def test_an_engine_that_no_longer_helps_gives_way():
    rows = normal(5000, 3)
    planner = planner_for(rows)
    planner.search(rows[:500], Request("nearest", 1))
    assert (planner.search(rows, Request("count", 0, np.full(5000, 1e9)))[0] == 5000).all()
    assert planner._plan.engine.name == "kd_tree"  # It counts whole nodes.
    planner = planner_for(rows)
    planner.search(rows[:300], Request("nearest", 1))
    assert len(planner.search(rows[:600], Request("members", 0, np.full(600, 1e9)))[1]) == 3e6
    assert planner._plan.engine.name == "direct"


def test_threads_that_arrive_together_build_one_engine(monkeypatch):
    rows, built, together = normal(20_000, 3), [], threading.Barrier(4)
    planner = planner_for(rows)

    def build_slowly(engine, n_jobs):
        built.append(engine.name)
        time.sleep(0.05)
        return engine.build()

    def search(count):
        together.wait()
        planner.search(rows[:count], Request("nearest", 5))
        return planner._plan.engine.name

    monkeypatch.setattr(_planner, "_built", build_slowly)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(search, [3000] * 4)) == {"kd_tree"}
    assert built == ["kd_tree"]


def test_rows_that_are_nearly_all_zeros_get_an_inverted_index(ask):
    points = (np.random.default_rng(0).random((3200, 400)) < 0.005).astype(np.float32)
    rows, queries, request = points[200:], points[:200], Request("nearest", 10)
    planner = Planner(rows, Formula("cosine"), Settings())
    found = planner.search(queries, request)
    assert planner._plan.engine.name == "inverted"
    direct = ENGINES["direct"](rows, Formula("cosine"), Settings()).build()
    assert_array_equal(found, ask(direct, queries, request)[0])


@pytest.mark.parametrize("kind", ["direct", "kd_tree", "bytes"])
def test_a_query_of_zeros_under_cosine_measures_no_row(kind, ask):
    engine = ENGINES[kind](normal(3000, 8), Formula("cosine"), Settings()).build()
    request = Request("nearest", 3, mask=np.arange(3000) % 2 == 1)
    (distances, ids), work = ask(engine, np.zeros((2, 8)), request, 2)
    assert (distances.tolist(), ids.tolist()) == ([[1, 1, 1]] * 2, [[1, 3, 5]] * 2)
    assert not any(work.values())


def test_rows_of_zeros_under_cosine_do_not_make_a_scan_start_again(ask):
    rows = normal(5000, 64)
    rows[::250] = 0
    engine = ENGINES["bytes"](rows, Formula("cosine"), Settings()).build()
    _, work = ask(engine, rows[1:201], Request("nearest", 10))
    assert work["screened"] < 1.2 * 200 * 5000


@pytest.fixture
def rows_built_on(monkeypatch):
    sizes = []

    monkeypatch.setattr(
        _planner, "_built", lambda engine, _: sizes.append(engine.n) or engine.build()
    )
    return sizes


@pytest.mark.parametrize("n_columns", [3, 40])
@pytest.mark.parametrize("collector", ["nearest", "within", "count"])
def test_the_few_rows_of_a_mask_are_searched_by_themselves(
    n_columns, collector, rows_built_on, ask
):
    rows, mask = normal(30_000, n_columns), np.arange(30_000) % 50 == 0
    radii = np.full(400, 0.3 if n_columns == 3 else 6.5)  # Some queries have fewer than k within.
    request = Request(collector, 0, radii, mask, Conditions(own=np.arange(400)))
    if collector == "nearest":
        request = request._replace(k=5)
    found = planner_for(rows).search(rows[:400], request)
    assert set(rows_built_on) == {600}
    direct = ENGINES["direct"](rows, Formula("minkowski"), Settings()).build()
    for ours, expected in zip(found, ask(direct, rows[:400], request)[0], strict=True):
        assert_array_equal(ours, expected)


def test_masked_queries_that_keep_coming_get_an_engine_for_all_the_rows(rows_built_on):
    rows, mask = normal(30_000, 3), np.arange(30_000) % 3 == 0
    planner = planner_for(rows)
    for _ in range(30):
        planner.search(rows[:40], Request("nearest", 5, mask=mask))
    assert rows_built_on[-1] == 30_000
    assert len(rows_built_on) < 10


def test_a_tree_gathers_allowed_rows_that_lie_far_from_the_queries(rows_built_on):
    rows = normal(100_000, 3)
    planner = Planner(rows, Formula("minkowski"), Settings(built=True))
    scattered, together = np.arange(100_000) % 6 == 0, rows[:, 0] > 1
    planner.search(rows[:100] - [2, 0, 0], Request("nearest", 5, mask=scattered))
    assert rows_built_on == [100_000]
    planner.search(rows[:100] - [2, 0, 0], Request("nearest", 5, mask=together))
    assert rows_built_on == [100_000, together.sum()]
