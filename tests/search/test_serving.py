"""Ids of one's own, filters, padding, pinned types, building at once, and mapped files."""

import pickle
import sys
import threading
import tracemalloc
import uuid
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse

from nearkin import Index, KDTree
from nearkin.search._planner import _planner

FIXTURES = Path(__file__).with_name("fixtures")
TOP = 2**63 - 1

# Of small whole numbers, these are exact in any order of summation.
FORMULAS = {
    "inner_product": lambda Q, X: -Q @ X.T,
    "sqeuclidean": lambda Q, X: np.square(Q[:, None] - X).sum(axis=2),
}


def to_save(path):
    """Return the path itself, except on Windows, which can't replace a file that is mapped."""
    return path.with_stem(uuid.uuid4().hex) if sys.platform == "win32" else path


def assert_answers(rng, index, held):
    """Compare with a table of distances from the rows in ``held``, by id."""
    ids = np.array(sorted(held), np.int64)
    rows = np.array([held[number] for number in ids.tolist()]).reshape(-1, 3)
    assert_array_equal(index.ids, ids)
    assert_array_equal(index.rows, rows)
    picked = rng.integers(len(ids) or 1, size=min(len(ids), 6))
    assert_array_equal(index.get(ids[picked]), rows[picked])

    allowed = rng.random(len(ids)) < rng.choice([0.04, 0.6, 1])
    among = None if allowed.all() else rng.permutation(np.r_[ids[allowed], ids[allowed][:2], -1])
    own = rng.random() < 0.3
    queries = rows if own else rng.integers(-3, 4, (5, 3)).astype(float)
    table = np.c_[FORMULAS[index.metric](queries, rows), np.full((len(queries), 6), np.inf)]
    table[:, np.flatnonzero(~allowed)] = np.inf
    if own:
        np.fill_diagonal(table, np.inf)
    order = table.argsort(kind="stable")
    ranked, ranked_ids = np.take_along_axis(table, order, 1), np.r_[ids, [-1] * 6][order]
    radius = float(rng.integers(-9, 3) if index.metric == "inner_product" else rng.integers(6))
    Q = None if own else queries
    for options, bound in ({"pad": True}, 1e9), ({"max_distance": radius}, radius):
        distances, found = index.query(Q, 6, among=among, **options)
        assert_array_equal(found, np.where(ranked <= bound, ranked_ids, -1)[:, :6])
        assert_array_equal(distances, np.where(ranked <= bound, ranked, np.inf)[:, :6])
    distances, found, offsets = index.query_radius_flat(Q, radius, among=among)
    assert_array_equal(found, ranked_ids[ranked <= radius])
    assert_array_equal(distances, ranked[ranked <= radius])
    assert_array_equal(
        index.query_radius(Q, radius, among=among, count_only=True), np.diff(offsets)
    )
    found = index.query_radius_flat(Q, radius, among=among, sort_results=False)[1]
    assert_array_equal(found, ids[(table <= radius).nonzero()[1]])


@pytest.mark.parametrize("seed", range(12))
def test_any_history_of_given_ids_ranks_by_distance_and_id(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(_planner, "_SMALL_QUERY", 0)
    rng = np.random.default_rng(seed)
    pool = [np.arange(400), np.arange(-200, 200), rng.integers(-TOP, TOP - 999, 400)][seed % 3]
    types, held = ["int8", "uint8", "float16", "float32"], {}

    def draw(size):
        dtype = rng.choice(types)
        return rng.integers(-3 * (dtype != "uint8"), 4, (size, 3)).astype(dtype)

    ids, rows = rng.permutation(pool[pool != -1])[:60], draw(60)
    index = Index(rows, list(FORMULAS)[seed % 2], ids=ids, dtype=[None, "int8"][seed // 6])
    held.update(zip(ids.tolist(), rows.astype(float), strict=True))
    for _ in range(24):
        step = rng.choice(["add"] * 4 + ["remove"] * 2 + ["count on", "build", "pickle", "save"])
        if step in ("add", "count on"):
            ids = rng.permutation(np.setdiff1d(pool, [-1, *held]))[: rng.choice([0, 1, 4, 40])]
            rows = draw(len(ids))
            ids = index.add(rows, ids if step == "add" else None)
            assert held.keys().isdisjoint(ids.tolist())
            held.update(zip(ids.tolist(), rows.astype(float), strict=True))
        elif step == "remove":
            gone = index.ids[rng.random(len(held)) < rng.choice([0.1, 0.1, 0.6, 1])]
            index.remove(gone)
            held = {number: held[number] for number in held.keys() - gone.tolist()}
        elif step == "save":
            path = to_save(tmp_path / "index.kin")
            index.save(path)
            index = Index.load(path, mmap=bool(rng.integers(3)))
        else:
            index = index.build() if step == "build" else pickle.loads(pickle.dumps(index))
        assert_answers(rng, index, held)
    assert seed < 6 or index.rows.dtype == np.int8


@pytest.mark.parametrize(
    ("ids", "message"),
    [
        ([8, 8], "id 8 is given to several"),
        ([9, 5], "already has a row with id 5"),
        ([-1, 9], "stands for a missing neighbour"),
        ([9], "one id for each of 2 rows"),
        ([1.0, 2.0], "whole numbers"),
        (np.array([9, 2**63], np.uint64), "no id is above"),
    ],
)
def test_bad_ids_change_nothing(ids, message):
    index = Index(np.eye(2), ids=[5, 3])
    with pytest.raises((ValueError, TypeError), match=message):
        index.add(np.ones((2, 2)), ids)
    assert (index.ids.tolist(), index.add([[1, 1]]).tolist()) == ([3, 5], [6])


def test_ids_at_the_ends_of_int64():
    index = Index([[0], [0], [1]], ids=[TOP, -TOP - 1, 1])
    assert index.query([[0]], 3)[1].tolist() == [[-TOP - 1, TOP, 1]]
    with pytest.raises(ValueError, match="past the largest"):
        index.add([[2]])
    with pytest.raises(ValueError, match="negative ids"):
        index.query([[0]], 1, mask=[True] * 3)


def test_the_callers_arrays_are_not_kept():
    for ids in np.array([1, 5]), np.array([5, 1]):
        rows, index = np.eye(2), Index(np.eye(2), ids=[20, 30]).build()
        made, expected = Index(rows, ids=ids), np.eye(2)[ids.argsort()]
        index.remove([20, 30])
        index.add(rows, ids)[:] = rows[:] = ids[:] = 0
        for each in made, index:
            assert_array_equal(each.get([1, 5]), expected)


def test_get_follows_the_shape_of_its_ids_and_refuses_unknown_ones():
    index = Index(np.eye(3, dtype=np.float16), ids=[30, 10, 20])
    assert index.get(10).tolist() == [0, 1, 0]
    assert (index.get([[10, 20]] * 4).shape, index.get([]).dtype) == ((4, 2, 3), np.float16)
    with pytest.raises(ValueError, match="no row with id 11"):
        index.get([10, 11])


def test_sparse_rows_take_ids_and_a_type():
    index = Index(sparse.eye_array(3), "cosine", ids=[30, 10, 20], dtype="float32")
    index.add([[0.1, 0, 0]], [5])
    assert index.get([10, 5]).toarray().tolist() == [[0, 1, 0], [np.float32(0.1), 0, 0]]
    assert index.query([[1, 0, 0]], 4, among={30, 5, 20}, pad=True)[1].tolist() == [[5, 30, 20, -1]]


def test_too_few_matches_are_an_error_unless_padded():
    index = Index(np.eye(3))
    with pytest.raises(ValueError, match=r"among allows 1 rows.*pad=True"):
        index.query(np.eye(3), 2, among=[1, 7])
    found = index.query(np.eye(3)[:1], 2, among=[0, 1], mask=[False, True, True], pad=True)
    assert found[1].tolist() == [[1, -1]]
    assert index.query(k=4, include_self=True, pad=True)[1][2].tolist() == [2, 0, 1, -1]
    with pytest.raises(ValueError, match="max_distance is -1"):
        index.query(np.eye(3), 1, max_distance=-1)


def test_a_row_at_an_infinite_distance_comes_before_padding():
    index = Index(np.zeros((9, 1)), "sqeuclidean")
    index.add([[1e200]])
    found = index.query([[0], [-1e200]], 3, among=[0, 9], max_distance=[1, np.inf])
    assert found[1].tolist() == [[0, -1, -1], [0, 9, -1]]


def test_precomputed_distances_are_padded_and_take_no_ids():
    graph = sparse.csr_array([[0, 2.0, 0], [2, 0, 3], [0, 3, 0]])
    index = Index(graph, "precomputed")
    assert index.query(graph, 2, pad=True)[1].tolist() == [[1, -1], [0, 2], [1, -1]]
    assert index.query(graph, 1, among=[2], pad=True)[1].tolist() == [[-1], [2], [-1]]
    with pytest.raises(ValueError, match="take no ids"):
        Index(graph, "precomputed", ids=[3, 4, 5])


def test_a_periodic_index_takes_rows_inside_its_box_and_is_saved_with_it(tmp_path):
    index = Index([[1, -50], [5, 0]], "periodic", 1, metric_params={"boxsize": [10, 0]})
    index.add([[9.5, -50]])
    with pytest.raises(ValueError, match="row 1, column 0, outside the periodic box"):
        index.add([[1, 1], [10, 1]])
    index.save(tmp_path / "index.kin")
    found = Index.load(tmp_path / "index.kin").query([[-10, -50]], 3)
    assert_array_equal(found, ([[0.5, 1, 55]], [[2, 0, 1]]))
    with pytest.raises(ValueError, match="'boxsize'"):
        Index([[1]], "periodic")


def test_every_float16_is_widened_exactly():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    rows = values[np.isfinite(values), None]
    distances, ids = Index(rows, "inner_product").query([[-1.0]], len(rows))
    assert_array_equal(distances[0], rows[ids[0], 0].astype(np.float64))
    for columns in range(1, 6):
        with pytest.raises(ValueError, match=f"infinity.* column {columns - 1}"):
            Index(np.float16([[0] * (columns - 1) + [np.inf]]))


def test_a_pinned_type_rounds_rows_and_never_queries():
    index = Index([[0.1]], dtype=np.float16)
    index.add([[0.3]])
    assert index.rows.dtype == np.float16
    assert index.query([[0.1]], 1)[0].item() == 0.1 - float(np.float16(0.1))
    assert KDTree(np.int8([[100]])).data.dtype == np.float64


@pytest.mark.parametrize(
    ("dtype", "value"), [("float16", 7e4), ("float32", 1e39), ("int8", 128), ("uint8", 0.5)]
)
def test_a_pinned_type_refuses_what_it_cannot_hold(dtype, value):
    index = Index([[1, 2]], dtype=dtype)
    with pytest.raises(ValueError, match=f"at row 1, column 0, which {dtype} can't hold"):
        index.add([[1, 1], [value, 1]])
    assert len(index) == 1
    with pytest.raises(ValueError, match="'dtype' parameter"):
        Index([[1]], dtype="int32")
    with pytest.raises(ValueError, match="Mark gaps with NaN"):
        Index([[1]], "nan_euclidean", metric_params={"missing_values": -9999}, dtype=dtype)


@pytest.mark.parametrize(
    ("dtype", "scale"), [("float16", 1e-8), ("float16", 1e-6), ("float32", 1e-50)]
)
def test_a_pinned_type_refuses_rows_that_would_vanish_but_not_a_few_tiny_values(dtype, scale):
    rows = np.random.default_rng(0).normal(size=(50, 4))
    mixed = np.r_[rows * [1, scale, 1, 0], rows[:5] * scale, np.zeros((80, 4))]
    index = Index(mixed, dtype=dtype)
    for call in index.add, lambda X: Index(X, dtype=dtype):
        with pytest.raises(ValueError, match=f"row 0, column 0, which {dtype} can't hold. Scale"):
            call(rows * scale)
    with pytest.raises(ValueError, match="float32 can't hold"):
        Index(sparse.csr_array(rows * 1e-50), dtype="float32")
    assert len(index) == len(mixed)


@pytest.mark.parametrize("metric", ["inner_product", "cosine", "correlation"])
def test_after_build_no_query_builds_or_goes_without(metric, tmp_path, monkeypatch):
    rows = np.random.default_rng(0).normal(size=(6000, 40)).astype(np.float32)
    planners, built, make, build = [], [], _planner.Planner.__init__, _planner._built
    monkeypatch.setattr(_planner.Planner, "__init__", lambda *a: planners.append(a[0]) or make(*a))
    monkeypatch.setattr(_planner, "_built", lambda *a: built.append(a[1]) or build(*a))

    def assert_ready(index):
        assert planners[-1]._plan.engine.name != "direct"
        built.clear()
        for query in rows[:70]:
            index.query([query], 3)
        assert not built

    index = Index(rows[:3000], metric)
    assert index.build() is index
    assert_ready(index)
    index.add(rows[3000:])
    assert_ready(index)
    index.remove(range(3500))
    assert_ready(index)
    index.save(tmp_path / "index.kin")
    assert_ready(Index.load(tmp_path / "index.kin"))
    assert_ready(pickle.loads(pickle.dumps(index)))


def test_mapped_rows_are_never_read_in(tmp_path):
    rows, path = np.random.default_rng(0).random((40_000, 100)), tmp_path / "index.kin"
    Index(rows, "inner_product", ids=np.arange(len(rows)) * 2).save(path)
    tracemalloc.start()
    index = Index.load(path, mmap=True)
    index.remove(np.arange(39_000) * 2)
    index.add(rows[:900])
    index.save(path := to_save(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows.nbytes / 3
    assert_array_equal(index.query(rows[:5]), Index.load(path).query(rows[:5]))


def test_a_mapped_file_is_checked_whole(tmp_path):
    path = tmp_path / "index.kin"
    Index(np.full((50, 4), 7, np.int8)).save(path)
    path.write_bytes(path.read_bytes().replace(b"\7" * 200, b"\7" * 199 + b"\6"))
    with pytest.raises(ValueError, match="is damaged"):
        Index.load(path, mmap=True)


def test_rows_that_cannot_be_mapped_are_read_with_a_warning():
    with pytest.warns(UserWarning, match="because they are sparse"):
        assert len(Index.load(FIXTURES / "sparse-format-1.kin", mmap=True)) == 2
    with pytest.warns(UserWarning, match="Save it again"):
        assert len(Index.load(FIXTURES / "index-format-1.kin", mmap=True)) == 3


def test_of_threads_that_add_one_id_only_one_succeeds():
    index, added, sizes = Index(np.zeros((1, 2)), "inner_product", ids=[500]).build(), [], set()

    def work():
        for number in range(0, 120, 2):
            try:
                added.extend(index.add(np.ones((2, 2)), [number + 1, number]))
            except ValueError:
                found = index.query([[1, 1]], 120, among=range(120), pad=True)[1]
                sizes.add(np.count_nonzero(found >= 0) % 2)

    threads = [threading.Thread(target=work) for _ in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (sorted(added), sizes) == (list(range(120)), {0})
