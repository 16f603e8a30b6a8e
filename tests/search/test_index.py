"""Index's arguments, results and errors."""

import contextlib
import signal
import subprocess
import sys
import threading
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin import Index
from nearkin.search import _request

ROWS = np.random.default_rng(0).integers(0, 9, (60, 3)).astype(float)
QUERIES = np.random.default_rng(1).random((9, 3)) * 9


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
def test_rows_keep_their_type_and_queries_are_not_narrowed(dtype):
    index = Index(ROWS.astype(dtype))
    assert index.rows.dtype == dtype
    assert not index.rows.flags.writeable
    assert_array_equal(index.query(QUERIES), Index(ROWS).query(QUERIES))


def read_only(rows):
    rows = rows.copy()
    rows.flags.writeable = False
    return rows


def unaligned(rows):
    return np.frombuffer(b"\0" + rows.tobytes(), rows.dtype, offset=1).reshape(rows.shape)


FORMS = {
    "list": np.ndarray.tolist,
    "int16": lambda rows: rows.astype(np.int16),
    "float16": lambda rows: rows.astype(np.float16),
    "big-endian": lambda rows: rows.astype(">f8"),
    "objects": lambda rows: rows.astype(object),
    "column-major": np.asfortranarray,
    "strided": lambda rows: np.repeat(rows, 2, axis=1)[:, ::2],
    "read-only": read_only,
    "unaligned": unaligned,
    "pandas": lambda rows: pytest.importorskip("pandas").DataFrame(rows),
    "polars": lambda rows: pytest.importorskip("polars").DataFrame(rows),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("copy", [True, False])
def test_any_array_like_gives_the_same_answer(form, copy):
    given = FORMS[form](ROWS)
    assert_array_equal(Index(given, copy=copy).query(given), Index(ROWS).query(ROWS))


def test_copy_false_borrows_the_rows():
    assert np.shares_memory(Index(ROWS, copy=False).rows, ROWS)
    assert not np.shares_memory(Index(ROWS).rows, ROWS)
    assert ROWS.flags.writeable


def test_no_queries_give_empty_results():
    index = Index(ROWS)
    assert index.query(QUERIES[:0], 4)[1].shape == (0, 4)
    assert index.query_radius(QUERIES[:0], 1)[1].shape == (0,)


@pytest.mark.parametrize("sort_results", [True, False])
def test_a_radius_for_each_query(sort_results):
    radii = np.linspace(0, 5, len(QUERIES))
    index = Index(ROWS)
    distances, ids = index.query_radius(QUERIES, radii, sort_results=sort_results)
    for i, (all_distances, all_ids) in enumerate(zip(*index.query(QUERIES, 60), strict=True)):
        inside = np.flatnonzero(all_distances <= radii[i])
        inside = inside if sort_results else inside[np.argsort(all_ids[inside])]
        assert_array_equal((distances[i], ids[i]), (all_distances[inside], all_ids[inside]))
    assert index.query_radius(QUERIES, radii, count_only=True).tolist() == list(map(len, ids))


def test_the_rows_own_radius_search_leaves_each_out_or_puts_it_first():
    index = Index([[5], [5], [6], [9]])
    found = [index.query_radius(None, 1, include_self=own)[1] for own in (False, True)]
    assert [ids.tolist() for ids in found[0]] == [[1, 2], [0, 2], [0, 1], []]
    assert [ids.tolist() for ids in found[1]] == [[0, 1, 2], [1, 0, 2], [2, 0, 1], [3]]
    assert index.query_radius(None, 1, count_only=True).tolist() == [2, 2, 2, 0]
    assert index.query_radius(None, 1, count_only=True, include_self=True).tolist() == [3, 3, 3, 1]


def lopsided(query, row):
    return abs(query - row).sum() + row[0] / 4


@pytest.mark.parametrize("include_self", [False, True])
@pytest.mark.parametrize("masked", [False, True])
@pytest.mark.parametrize(
    "metric", ["minkowski", "cosine", "russellrao", "mahalanobis", "precomputed", lopsided]
)
@pytest.mark.parametrize("changed", [False, True])
def test_counts_of_the_rows_own_neighbours_match_their_lists(metric, include_self, masked, changed):
    """Under some of these metrics a row lies outside its own radius."""
    rng = np.random.default_rng(2)
    rows = rng.random((62, 62)) * 3 if metric == "precomputed" else np.r_[ROWS, np.zeros((2, 3))]
    index = Index(rows[:55] if changed and metric != "precomputed" else rows, metric)
    if changed:
        index.add(rows[len(index) :])
        index.remove([3, 57])
    table = np.full((len(index), 62), np.inf)
    np.put_along_axis(table, *index.query(index.rows, len(index))[::-1], axis=1)
    table[np.arange(len(index)), index.ids] = np.inf
    mask, radii = np.arange(62) % 3 > 0 if masked else None, rng.random(len(index)) * 2
    inside = (table <= radii[:, None]) & (True if mask is None else mask)

    options = {"r": radii, "include_self": include_self, "mask": mask}
    counts = index.query_radius(None, count_only=True, **options)
    assert_array_equal(counts, inside.sum(axis=1) + include_self)
    lists = index.query_radius(None, sort_results=False, **options)[1]
    assert [ids[include_self:].tolist() for ids in lists] == [
        np.flatnonzero(line).tolist() for line in inside
    ]


def test_counting_the_rows_own_neighbours_makes_no_lists():
    index = Index(np.random.default_rng(0).random((4000, 2)))
    with traced_peak() as peak:
        assert (index.query_radius(None, 2, count_only=True) == 3999).all()
    assert peak() < 4000 * 3999


def test_the_rows_are_gathered_once_for_each_change():
    index = Index(ROWS)
    for change in (lambda: index.remove([0]), lambda: index.add(ROWS[:1])):
        before = index.rows
        change()
        assert np.shares_memory(index.rows, index.rows)
        assert len(index.rows) == len(index) != len(before)


@pytest.mark.parametrize("form", ["int16", "big-endian", "column-major", "pandas"])
def test_converted_rows_are_copied_once(form):
    rows = np.ones((50_000, 4))
    given = FORMS[form](rows.astype(np.int32) if form == "pandas" else rows)
    with traced_peak() as peak:
        Index(given)
    assert rows.nbytes <= peak() < 1.5 * rows.nbytes


@contextlib.contextmanager
def traced_peak():
    tracemalloc.start()
    try:
        yield lambda: peak
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("options", "p"),
    [
        *(({"metric": name}, 1) for name in ("manhattan", "cityblock", "l1")),
        *(({"metric": name, "p": 1}, 2) for name in ("euclidean", "l2", "sqeuclidean")),
        *(({"metric": name}, np.inf) for name in ("chebyshev", "infinity")),
        ({"p": 3}, 3),
        ({"metric_params": {"p": 3}}, 3),
    ],
)
def test_p_is_the_power_in_use(options, p, tmp_path):
    index = Index(ROWS, **options)
    index.save(tmp_path / "index")
    assert index.p == Index.load(tmp_path / "index").p == p


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"p": 0}, "'p' parameter"),
        ({"p": float("nan")}, "'p' parameter"),
        ({"p": 0.5, "algorithm": "ball_tree"}, "triangle inequality"),
        ({"metric": "euclidian"}, "euclidian"),
        ({"algorithm": "fast"}, "'algorithm' parameter"),
        ({"split": "widest"}, "'split' parameter"),
        ({"pivot": "mode"}, "'pivot' parameter"),
        ({"leaf_size": 0}, "'leaf_size' parameter"),
        ({"n_jobs": 0}, "'n_jobs' parameter"),
        ({"metric_params": {"w": [1, 2]}}, "3 columns"),
        ({"metric_params": {"w": [1, -2, 1]}}, "column 1"),
        ({"metric_params": {"weights": [1, 2, 1]}}, "weights"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=message):
        Index(ROWS, **options)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda index: index.query(QUERIES[:, :2]), "Q has 2 columns, but the index has 3"),
        (lambda index: index.query(QUERIES[0]), "reshape"),
        (lambda index: index.query(QUERIES, 0), "'k' parameter"),
        (lambda index: index.query(QUERIES, 2.0), "'k' parameter"),
        (lambda index: index.query(QUERIES, include_self=True), "Q=None"),
        (lambda index: index.query(QUERIES, mask=[True] * 59), "each of the 60 ids"),
        (lambda index: index.query(QUERIES, mask=[1] * 60), "boolean"),
        (lambda index: index.query(QUERIES, mask=np.arange(60) < 4), "mask allows 4 rows"),
        (lambda index: index.query_radius(QUERIES, -1), "at least 0"),
        (lambda index: index.query_radius(QUERIES, [1] * 8 + [np.nan]), "query 8"),
        (lambda index: index.query_radius(QUERIES, [1, 2]), "one per query"),
    ],
)
def test_a_bad_request_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call(Index(ROWS))


def test_results_too_large_for_memory_are_refused(monkeypatch):
    rows = np.random.default_rng(0).random((400_000, 1))
    with pytest.raises(MemoryError, match="fewer neighbours"):
        Index(rows).query(rows, 400_000)
    monkeypatch.setattr(_request, "free_bytes", lambda: 20 << 20)
    with pytest.raises(MemoryError, match="smaller radius"):
        Index(rows).query_radius(rows, 1)


@pytest.mark.parametrize("algorithm", ["kd_tree", "brute"])
@pytest.mark.parametrize("n_jobs", [1, 3])
def test_ctrl_c_stops_a_search_that_would_take_minutes(algorithm, n_jobs):
    rows = np.random.default_rng(0).random((60_000, 40))
    index = Index(rows, p=2.7, algorithm=algorithm, n_jobs=n_jobs)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Timer(0.4, signal.raise_signal, [signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        index.query(rows)
    signal.signal(signal.SIGINT, before)
    assert index.query(rows[:1], 1)[1].item() == 0


def test_searching_imports_nothing_but_numpy():
    script = (
        "import sys, numpy; before = set(sys.modules); import nearkin;"
        "nearkin.KNeighborsClassifier(1).fit([[0], [1]], [0, 1]).predict([[0]]);"
        "new = {name.split('.')[0] for name in set(sys.modules) - before};"
        "print(*new - sys.stdlib_module_names)"
    )
    loaded = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    assert set(loaded.stdout.split()) <= {"nearkin", "numpy"}
