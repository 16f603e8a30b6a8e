"""Inputs that other nearest-neighbour tools get wrong, on every algorithm."""

import multiprocessing
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from nearkin import Index
from nearkin.search._planner import Formula, Planner, Settings
from nearkin.search._planner._planner import ENGINES
from nearkin.search._request import Request

ALGORITHMS = ["auto", "kd_tree", "ball_tree", "brute"]
SCREENS = ["floats", "bytes", "shorts"]


@pytest.fixture(params=ALGORITHMS + SCREENS)
def make(request, monkeypatch, ask):
    """Make indexes. The planner gives few rows no screen, so each is also forced in its place."""
    kind, notes, planned = request.param, [], Planner.search

    def search(planner, queries, asked):
        rows, formula, engine = planner._rows, planner._formula, planner._plan.engine
        if kind in SCREENS:
            screen = kind if ENGINES[kind](rows, formula, Settings()).serves() else "floats"
            engine = ENGINES[screen](rows, formula, Settings()).build()
        answer, work = ask(engine, queries, asked)
        notes.append((work["nodes"], work["screened"]))
        return answer if kind in SCREENS else planned(planner, queries, asked)

    if kind not in ("auto", "brute"):
        monkeypatch.setattr(Planner, "search", search)
    yield partial(Index, algorithm="brute" if kind in SCREENS else kind)
    if kind in SCREENS:
        assert {(nodes > 0, screened > 0) for nodes, screened in notes} == {(False, True)}
    elif kind.endswith("tree"):
        assert {nodes > 0 for nodes, _ in notes} == {True}


@pytest.fixture(params=ALGORITHMS)
def algorithm(request):
    return request.param


def column(*values):
    return np.array(values, float)[:, None]


@pytest.mark.parametrize("columns", [1, 16])
def test_a_large_offset_loses_no_digits(make, columns):
    rows, query = np.zeros((3, columns)), np.zeros((1, columns))
    rows[:, 0], query[:, 0] = 1.7e9 + np.array([0, 3, 10]), 1.7e9 + 9
    distances, ids = make(rows).query(query, 3)
    assert (ids.tolist(), distances.tolist()) == ([[2, 1, 0]], [[1, 6, 9]])


@pytest.mark.parametrize("metric", ["minkowski", "cosine"])
def test_a_row_is_at_exactly_zero_from_its_copy(make, metric):
    rows = np.random.default_rng(0).random((200, 20))
    index = make(rows, metric)
    distances, ids = index.query(rows.copy(), 1)
    assert not distances.any()
    assert_array_equal(ids[:, 0], range(200))
    assert_array_equal(np.concatenate(index.query_radius(rows.copy(), 0)[1]), range(200))


def test_tied_distances_come_in_row_order(make):
    assert make(column(*[1, -1] * 50)).query([[0]], 3)[1].tolist() == [[0, 1, 2]]


def test_different_sums_with_one_root_come_in_row_order(make):
    rows, queries = np.round(np.random.default_rng(0).normal(size=(2, 1000, 4)), 1)
    squares = np.square(queries[:, None] - rows)
    sums = squares[..., 0] + squares[..., 1] + squares[..., 2] + squares[..., 3]
    expected = np.argsort(np.sqrt(sums), kind="stable")[:, :10]
    assert (expected != np.argsort(sums, kind="stable")[:, :10]).any()
    assert_array_equal(make(rows).query(queries, 10)[1], expected)


@pytest.mark.parametrize(("p", "scale"), [(100, 1), (2, 1e196), (2, 1e-204)])
def test_powers_neither_overflow_nor_underflow(make, p, scale):
    distances, ids = make(column(3e4, 2e4, 1e4) * scale, p=p).query([[0]], 2)
    assert ids.tolist() == [[2, 1]]
    assert_allclose(distances, [[1e4 * scale, 2e4 * scale]], rtol=1e-14)


@pytest.mark.parametrize("make", ["auto", "kd_tree", "brute", "floats"], indirect=True)
def test_p_below_one(make):
    distances, ids = make([(1, 1), (3, 0)], p=0.5).query([(0, 0)], 2)
    assert ids.tolist() == [[1, 0]]
    assert_allclose(distances, [[3, 4]], rtol=1e-14)


@pytest.mark.parametrize("p", [1, 2, 3, 2.7, np.inf])
def test_a_returned_distance_is_a_radius_that_finds_its_row(make, p):
    index = make([(1, 1, 1)], p=p)
    queries = np.r_[np.zeros((1, 3)), np.random.default_rng(0).normal(size=(200, 3))]
    radii = index.query(queries, 1)[0][:, 0]
    assert index.query_radius(queries, radii, count_only=True).all()
    assert not index.query_radius(queries, np.nextafter(radii, 0), count_only=True).any()


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_a_bad_cell_is_named(algorithm, bad, dtype):
    make = partial(Index, algorithm=algorithm)
    rows = np.ones((201, 3), dtype)
    index = make(rows)
    for row, col in [(57, 1), (200, 2)]:
        spoilt = rows.copy()
        spoilt[row, col] = bad
        for name, call in [("X", make), ("Q", index.query), ("rows", index.add)]:
            with pytest.raises(ValueError, match=f"{name} contains .* row {row}, column {col}"):
                call(spoilt)


def test_k_above_the_number_of_rows_is_refused(algorithm):
    index = Index(column(0, 1), algorithm=algorithm)
    with pytest.raises(ValueError, match="k is 3, but the index has 2 rows"):
        index.query([[0]], 3)
    with pytest.raises(ValueError, match="left out of its own"):
        index.query(k=2)


def test_identical_rows_give_the_first_k(make):
    queries = np.random.default_rng(0).random((50, 3))
    assert_array_equal(make(np.ones((20_000, 3))).query(queries, 5)[1], [range(5)] * 50)


@pytest.mark.parametrize("kind", ["kd_tree", "ball_tree", "bytes", "floats"])
def test_identical_rows_are_verified_once_per_query(kind, ask):
    engine = ENGINES[kind](np.ones((20_000, 3)), Formula("minkowski", 2), Settings()).build()
    queries = np.random.default_rng(0).random((50, 3))
    assert ask(engine, queries, Request("nearest", 5))[1]["verified"] == 50


def test_a_row_among_its_duplicates_is_told_apart_by_index(make):
    index = make(column(5, 5, 5, 5, 9))
    assert index.query(k=2)[1].tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]
    distances, ids = index.query(k=2, include_self=True)
    assert ids.tolist() == [[0, 1], [1, 0], [2, 0], [3, 0], [4, 0]]
    assert distances.tolist() == [[0, 0]] * 4 + [[0, 4]]


def test_the_callers_array_may_change(make):
    rows = column(*range(200))
    index = make(rows)
    rows[:] = rows[::-1]
    distances, ids = index.query([[10]], 1)
    assert (ids.item(), distances.item()) == (10, 0)


@pytest.mark.parametrize("p", [1, 2])
@pytest.mark.parametrize("kind", ["bytes", "floats", "kd_tree"])
def test_opposite_corners_of_many_columns_neither_saturate_nor_wrap(kind, p, ask):
    signs = np.random.default_rng(0).choice([-1.0, 1.0], (40, 1536))
    rows = np.r_[np.ones((1, 1536)), -np.ones((1, 1536)), signs, -signs]
    engine = ENGINES[kind](rows, Formula("minkowski", p), Settings()).build()
    exact = np.array([np.linalg.norm(rows - row, p, axis=1) for row in rows])
    for radii in (exact.max(axis=1), np.sort(exact)[:, 40].copy(), exact.min(axis=1)):
        (counts,), _ = ask(engine, rows, Request("count", 0, radii))
        assert_array_equal(counts, (exact <= radii[:, None]).sum(axis=1))


def test_threads_share_an_index(make):
    rows, queries = np.random.default_rng(0).random((2, 3000, 6))
    expected = make(rows, n_jobs=1).query(queries)
    index = make(rows, n_jobs=2)
    with ThreadPoolExecutor(4) as pool:
        for found in pool.map(index.query, [queries] * 8):
            assert_array_equal(found, expected)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_process_can_query(make):
    rows, queries = np.random.default_rng(0).random((2, 3000, 6))
    index = make(rows, n_jobs=2)
    expected = index.query(queries)
    child = multiprocessing.get_context("fork").Process(
        target=lambda: assert_array_equal(index.query(queries), expected), daemon=True
    )
    child.start()
    child.join(60)
    assert child.exitcode == 0
