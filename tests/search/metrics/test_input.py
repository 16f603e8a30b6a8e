"""What is refused, and why; and that the caller's arrays and the index's stay apart."""

import math
import signal
import threading

import numpy as np
import pytest
from scipy import sparse

from nearkin import Index
from nearkin.search import _request

X = np.random.default_rng(0).random((6, 3))
CSR = sparse.csr_array(X)
SQUARE = X[:3]


def with_cell(rows, value):
    changed = rows.copy()
    changed[2, 1] = value
    return changed


@pytest.mark.parametrize(
    ("rows", "metric", "options", "message"),
    [
        (X, "levenshtein", {}, "Metric 'levenshtein' not valid.*haversine"),
        (X, ["cosine"], {}, "not valid"),
        (X, "jaccard", {"algorithm": "kd_tree"}, "Metric 'jaccard' not valid for .*kd_tree"),
        (X, "nan_euclidean", {"algorithm": "ball_tree"}, "not valid for .*ball_tree"),
        (X, math.dist, {"algorithm": "kd_tree"}, "kd_tree does not support callable"),
        (X, "pyfunc", {}, "'func' parameter"),
        (CSR, "cosine", {"algorithm": "ball_tree"}, "X is sparse"),
        (CSR, "hamming", {}, "Metric 'hamming' not valid for sparse input"),
        (CSR, "minkowski", {"p": 3}, "sparse input with p=3"),
        (CSR, "l1", {"metric_params": {"w": [1, 1, 1]}}, "sparse input with weights"),
        (with_cell(CSR, np.nan), "cosine", {}, "NaN at row 2, column 1"),
        (CSR * 1j, "cosine", {}, "Complex"),
        (sparse.coo_array(X[0]), "cosine", {}, "two axes"),
        (sparse.csr_array((1, 2**31)), "cosine", {}, "2,147,483,647 columns"),
        (sparse.csr_array(([1.0], [7], [0, 1]), shape=(1, 3)), "l2", {}, "not a valid sparse"),
        (with_cell(X, np.inf), "nan_euclidean", {}, "infinity.*row 2, column 1"),
        (with_cell(X, np.nan), "mahalanobis", {}, "NaN at row 2, column 1"),
        (with_cell(X, -1e300), "canberra", {}, "row 2, column 1.*Divide"),
        (X, "haversine", {}, "has 3 columns"),
        (X, "haversine", {"metric_params": {"radius": 6371}}, "no parameter 'radius'"),
        (X[:1], "seuclidean", {}, "at least 2"),
        (X[:0], "mahalanobis", {}, "at least 2"),
        (X * [1, 1e-200, 1], "seuclidean", {}, "variance of column 1"),
        (X * [1, 1, 1e200], "mahalanobis", {}, "variance of column 2"),
        (X, "seuclidean", {"metric_params": {"V": [1, 0, 1]}}, "V is 0.0 at column 1"),
        (X, "seuclidean", {"metric_params": {"V": [1, 1]}}, "one variance for each of 3"),
        (X, "mahalanobis", {"metric_params": {"VI": np.eye(2)}}, "VI has shape"),
        (X, "mahalanobis", {"metric_params": {"VI": 1 - np.eye(3)}}, "VI is not positive"),
        (X, "mahalanobis", {"metric_params": {"V": -np.eye(3)}}, "V is not positive"),
        (X, "mahalanobis", {"metric_params": {"V": np.eye(3), "VI": np.eye(3)}}, "not both"),
        (X, "precomputed", {}, "must be square"),
        (with_cell(SQUARE, -1), "precomputed", {}, "Negative values.*row 2, column 1"),
        (with_cell(CSR[:3], -1), "precomputed", {}, "Negative values.*row 2, column 1"),
    ],
)
def test_a_refusal_names_its_cause(rows, metric, options, message):
    with pytest.raises(ValueError, match=message):
        Index(rows, metric, **options)


def test_degrees_are_refused_unless_they_were_saved():
    index, degrees = Index([[0, 0]], "haversine"), np.array([[0, 0], [48.9, 2.4]])
    for call in index.add, lambda rows: Index(rows, "haversine"):
        with pytest.raises(ValueError, match=r"latitude 48\.9 at row 1.*radians"):
            call(degrees)
    with pytest.warns(UserWarning, match="past the pole"):
        index.add([[3, 0]])
    index.__setstate__({**index.__getstate__(), "rows": degrees, "next_id": 2})
    assert index.query(degrees, 1)[1].tolist() == [[0], [1]]


@pytest.mark.parametrize("rows", [X, CSR])
def test_sparse_queries_are_checked_whatever_the_rows(rows):
    with pytest.raises(ValueError, match="Q has 2 columns"):
        Index(rows).query(CSR[:, :2])
    with pytest.raises(ValueError, match=r"Q contains infinity.*row 2, column 1"):
        Index(rows).query(with_cell(CSR, np.inf))


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.dok_array, sparse.bsr_array])
@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_sparse_rows_of_any_format_and_type(kind, dtype):
    dense = (X * 3).astype(int).astype(dtype)
    np.testing.assert_array_equal(Index(kind(dense)).query(), Index(dense).query())


def test_unsorted_and_repeated_entries_add_up_and_the_matrix_is_left_alone():
    rows = sparse.csr_array(([1.0, 2, 3], [2, 0, 2], [0, 3]), shape=(1, 3))
    assert Index(rows, "l1", copy=False).query(rows * 0, 1)[0] == 6
    assert Index([[2, 0, 4]]).query(rows, 1)[0] == 0
    assert rows.indices.tolist() == [2, 0, 2]


@pytest.mark.parametrize(
    ("rows", "metric"), [(CSR, "l2"), (X, "nan_euclidean"), (X, "correlation")]
)
def test_the_rows_are_copied_and_read_only(rows, metric):
    mine = rows.copy()
    index = Index(mine, metric)
    before = index.query()
    mine[2, 1] = 9
    with pytest.raises(ValueError, match="read-only"):
        index.rows[2, 1] = 9
    np.testing.assert_array_equal(index.query(), before)


def test_a_graph_must_store_enough_neighbours():
    graph = sparse.csr_array(([0.0, 2, 1, 3], [1, 2, 0, 0], [0, 2, 3, 4]), shape=(3, 3))
    index = Index(graph, "precomputed")
    assert index.query(graph, 1)[1].tolist() == [[1], [0], [0]]
    assert index.query_radius(graph, math.inf, count_only=True).tolist() == [2, 1, 1]
    with pytest.raises(ValueError, match=r"2 neighbors per samples are required.*only 1.*row 1"):
        index.query(graph, 2)
    with pytest.raises(ValueError, match="only 0"):
        index.query(graph, 1, mask=[False, True, True])
    with pytest.raises(TypeError, match="'dok' format is not supported"):
        index.query(graph.todok(), 1)


def test_precomputed_distances_take_no_more_rows():
    index = Index(SQUARE, "precomputed")
    with pytest.raises(ValueError, match="can't be added"):
        index.add(SQUARE[:1])
    assert len(index) == 3


def test_a_function_is_not_saved(tmp_path):
    with pytest.raises(ValueError, match="holds no code"):
        Index(X, math.dist).save(tmp_path / "index")
    assert not list(tmp_path.iterdir())


def test_a_function_must_return_one_number():
    with pytest.raises(TypeError, match="return a float"):
        Index(X, np.subtract).query()
    with pytest.raises(ValueError, match="NaN for query 0 and row 2"):
        Index(with_cell(X, 7), lambda q, x: math.nan if x[1] == 7 else 0).query(X)


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_radius_that_fills_the_memory_is_an_error(form, monkeypatch):
    monkeypatch.setattr(_request, "free_bytes", lambda: 10**7)
    rows = form(np.ones((3000, 1)))
    index = Index(rows, "cosine" if sparse.issparse(rows) else "canberra")
    with pytest.raises(MemoryError, match="smaller radius"):
        index.query_radius(rows, 1)
    assert (index.query_radius(rows, 1, count_only=True) == 3000).all()


@pytest.mark.parametrize("metric", ["nan_euclidean", "jaccard", "cosine"])
def test_a_signal_stops_a_long_search(metric):
    rows = np.random.default_rng(0).random((500_000, 2))
    index = Index(sparse.csr_array(rows) if metric == "cosine" else rows, metric)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    (timer := threading.Timer(0.1, signal.raise_signal, [signal.SIGINT])).start()
    try:
        with pytest.raises(KeyboardInterrupt):
            index.query(k=1)
    finally:
        timer.cancel()
        signal.signal(signal.SIGINT, before)
