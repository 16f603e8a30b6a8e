"""Every way of asking gives what one table of all the distances says, bit for bit."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.metrics import pairwise_distances

import nearkin._core as core
from nearkin import Index
from nearkin.search import _machine, _request
from nearkin.search._metrics import _transformed

TREES = ["seuclidean", "mahalanobis", "correlation", "haversine"]
SCANS = [
    "inner_product",
    "nan_euclidean",
    "hamming",
    "canberra",
    "braycurtis",
    "jaccard",
    "yule",
    "russellrao",
]
SPARSE = ["sparse cosine", "sparse euclidean", "sparse sqeuclidean", "sparse manhattan"]
SHAPES = ["smooth", "tied", "binary", "duplicated", "heavy", "offset"]


@pytest.fixture(autouse=True)
def small_jobs_are_cut_up(monkeypatch):
    monkeypatch.setattr(_machine, "_WORK_PER_THREAD", 100)
    monkeypatch.setattr(_request, "BLOCK_VALUES", 500)
    monkeypatch.setattr(_transformed, "BLOCK_VALUES", 5000)


def make_rows(rng, kind, shape, n_rows):
    """Return the metric's name and some rows for it."""
    n_columns = 2 if kind == "haversine" else int(rng.choice([1, 3, 8, 13, 70]))
    X = rng.normal(size=(n_rows, n_columns))
    if shape == "tied":
        X = X.round().astype(np.float32)
    elif shape == "binary":
        X = (X > 0.5).astype(np.uint8)
    elif shape == "duplicated":
        X = X[rng.integers(0, 4, n_rows)]
    elif shape == "heavy":
        X = rng.standard_cauchy(X.shape) * 10.0 ** rng.integers(-8, 8, n_columns)
    elif shape == "offset":
        X = 1 + rng.integers(-9, 9, X.shape) * 2.0**-51
    if kind == "haversine" and shape != "binary":
        X[:, 0] = X[:, 0].clip(-1.5, 1.5)
    if kind == "nan_euclidean":
        X = np.where(rng.random(X.shape) < 0.3, np.nan, X)
    if kind in SPARSE:
        return kind.split()[1], sparse.csr_array(X * (rng.random(X.shape) < 0.3))
    return kind, X


def table_of(index, Q):
    """With k the number of rows, nothing can be rejected."""
    distances, ids = index.query(Q, len(index), n_jobs=1)
    assert_array_equal(np.sort(ids), np.tile(index.ids, (Q.shape[0], 1)))
    return np.take_along_axis(distances, ids.argsort(), 1)


def assert_follows(index, Q, table, rng, mask=None, alive=None):
    ids = np.arange(table.shape[1]) if alive is None else alive
    ids = ids if mask is None else ids[mask[ids]]
    order = ids[table[:, ids].argsort(kind="stable")]
    ranked = np.take_along_axis(table, order, 1)
    for k in (1, min(7, len(ids)), int(rng.integers(1, len(ids) + 1))):
        distances, found = index.query(Q, k, mask=mask)
        assert_array_equal(found, order[:, :k])
        assert_array_equal(distances, ranked[:, :k])

    radii = ranked[np.arange(len(table)), rng.integers(0, min(30, len(ids)), len(table))]
    inside = ranked <= radii[:, None]
    distances, found = index.query(Q, 7, among=None if mask is None else ids, max_distance=radii)
    assert_array_equal(found[:, : len(ids)], np.where(inside, order, -1)[:, :7])
    assert_array_equal(distances[:, : len(ids)], np.where(inside, ranked, np.inf)[:, :7])
    distances, found, offsets = index.query_radius_flat(Q, radii, mask=mask)
    assert_array_equal(np.diff(offsets), inside.sum(1))
    assert_array_equal(found, order[inside])
    assert_array_equal(distances, ranked[inside])
    by_id = index.query_radius(Q, radii, sort_results=False, mask=mask)[1]
    assert_array_equal(by_id[-1], np.sort(order[-1][inside[-1]]))
    for r in (radii, radii * 1.01, np.nextafter(radii, 0)):
        counts = index.query_radius(Q, r, count_only=True, mask=mask)
        assert_array_equal(counts, (ranked <= r[:, None]).sum(1))


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("kind", TREES + SCANS + SPARSE)
def test_algorithm_level_threads_and_batch_change_nothing(kind, shape, monkeypatch):
    rng = np.random.default_rng([len(kind), ord(kind[-3]), SHAPES.index(shape)])
    n_rows = int(rng.integers(520, 700))
    metric, X = make_rows(rng, kind, shape, n_rows + 30)
    X, Q = X[:n_rows], X[n_rows - 10 :]
    table = table_of(Index(X, metric), Q)
    for level in core.SIMD_LEVELS:
        monkeypatch.setenv("NEARKIN_SIMD", level)
        for algorithm in ("auto", "brute", "kd_tree", "ball_tree") if kind in TREES else ("auto",):
            index = Index(X, metric, algorithm=algorithm, n_jobs=int(rng.integers(2, 4)))
            mask = rng.random(n_rows) < 0.6 if rng.random() < 0.4 else None
            assert_follows(index, Q, table, rng, mask)
            assert_follows(index, Q[-1:], table[-1:], rng, mask)


@pytest.mark.parametrize("shape", ["smooth", "tied"])
@pytest.mark.parametrize("kind", TREES + SCANS + SPARSE)
def test_adding_removing_saving_and_pickling_change_nothing(kind, shape, tmp_path):
    rng = np.random.default_rng([len(kind), ord(kind[-2]), SHAPES.index(shape)])
    metric, X = make_rows(rng, kind, shape, 140)
    X, Q = X[:120], X[110:]
    index = Index(X[:90], metric)
    table = table_of(Index(X, metric, metric_params=index.metric_params), Q)
    for begin, end in ((90, 110), (110, 111), (111, 120)):
        index.add(X[begin:end])
    index.remove(rng.choice(120, 70, replace=False))
    index.save(tmp_path / "index")
    for copy in (index, Index.load(tmp_path / "index"), pickle.loads(pickle.dumps(index))):
        assert_follows(copy, Q, table, rng, rng.random(120) < 0.7, index.ids)


@pytest.mark.parametrize("kind", TREES + SCANS + SPARSE)
def test_a_row_is_left_out_of_its_own_neighbours_by_id(kind):
    metric, X = make_rows(np.random.default_rng(0), kind, "tied", 60)
    index = Index(X, metric)
    order = table_of(index, X).argsort(kind="stable")
    others = order[order != np.arange(60)[:, None]].reshape(60, 59)
    assert_array_equal(index.query(None, 4)[1], others[:, :4])
    assert_array_equal(index.query(None, 4, include_self=True)[1][:, 1:], others[:, :3])


@pytest.mark.parametrize("kind", TREES + SCANS + SPARSE)
def test_no_queries_give_no_results(kind):
    metric, X = make_rows(np.random.default_rng(0), kind, "smooth", 9)
    index = Index(X, metric)
    assert index.query(X[:0], 3)[1].shape == (0, 3)
    assert index.query_radius_flat(X[:0], 1)[2].tolist() == [0]
    assert index.query_radius(X[:0], 1, count_only=True).shape == (0,)


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "sqeuclidean", "manhattan"])
@pytest.mark.parametrize("scale", [1, 1e-310, 1e-200, 1e-155, 1e152, 1e200, 3e307, None])
def test_sparse_rows_give_the_bits_of_dense_rows(metric, scale):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(150, 21)) * (rng.random((150, 21)) < 0.25)
    X *= 10.0 ** rng.integers(-300, 300, (150, 1)) if scale is None else scale
    X[3] = X[-1] = 0
    X, Q = X[:130], X[120:]
    table = table_of(Index(X, metric), Q)
    with np.errstate(over="ignore"):
        assert_follows(Index(sparse.csr_array(X), metric), sparse.csr_array(Q), table, rng)
        assert_follows(Index(sparse.csr_array(X), metric), Q, table, rng)
        assert_follows(Index(X, metric), sparse.csr_array(Q), table, rng)


@pytest.mark.parametrize("n_rows", [8191, 8192, 8193, 20_000])
def test_sparse_rows_at_the_edges_of_blocks(n_rows):
    rng = np.random.default_rng(n_rows)
    X = rng.random((n_rows, 12)) * (rng.random((n_rows, 12)) < 0.4)
    table = table_of(Index(X, "cosine"), X[-2:])
    assert_follows(Index(sparse.csr_array(X), "cosine", n_jobs=3), X[-2:], table, rng)


@pytest.mark.parametrize("metric", ["cosine", "euclidean", "manhattan"])
@pytest.mark.parametrize("farthest", [0.9, 1.5, np.inf])
def test_sparse_rows_whose_columns_are_rare(metric, farthest):
    """The index then skips the rows that share no column with a query, where those are too far."""
    rng = np.random.default_rng(6)
    n, shape = 20_000, (20_000, 3000)
    X = sparse.csr_array(
        (1 + rng.random(2 * n), (np.arange(2 * n) // 2, rng.integers(3000, size=2 * n))), shape
    )
    X.indices, X.indptr = X.indices.astype(np.int32), X.indptr.astype(np.int32)
    Q = X[rng.integers(n, size=30)]
    distances, rows = Index(X, metric).query(Q, 8, max_distance=farthest)
    expected = np.sort(pairwise_distances(Q, X, metric), axis=1)[:, :8]
    expected[expected > farthest] = np.inf
    np.testing.assert_allclose(distances, expected, atol=1e-6)
    np.testing.assert_array_equal(rows < 0, np.isinf(expected))


@pytest.mark.parametrize("squared", [False, True])
@pytest.mark.parametrize("scale", [1, 1e-320, 1e-162, 1e-30, 1e153, 1e296, None])
def test_the_float_screen_of_nan_euclidean_loses_no_row(scale, squared):
    """Tight clusters far from the middle are where float32 can't tell the rows apart."""
    rng = np.random.default_rng(5)
    centres = rng.normal(size=(8, 5)) * 10.0 ** np.arange(4, 12)[:, None]
    X = centres[rng.integers(0, 8, 800)] + rng.normal(size=(800, 5))
    X *= 10.0 ** rng.integers(-300, 290, (800, 1)) if scale is None else scale
    X[rng.random(X.shape) < 0.2] = np.nan
    index = Index(X[:700], "nan_euclidean", metric_params={"squared": squared})
    with np.errstate(over="ignore"):
        assert_follows(index, X[690:], table_of(index, X[690:]), rng)


@pytest.mark.parametrize("outlier", [1e18, 1e200, 1.7e308])
def test_a_wild_row_costs_mahalanobis_no_neighbour(outlier):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(300, 3))
    X[7], X[290] = outlier, -outlier
    index = Index(X, "mahalanobis", metric_params={"V": np.eye(3) + 0.5})
    with np.errstate(over="ignore"):
        assert_follows(index, X[280:], table_of(index, X[280:]), rng)


def test_identical_rows_are_not_all_measured(monkeypatch):
    measured, measure = [], core.measure_lists
    monkeypatch.setattr(core, "measure_lists", lambda *a: measured.append(a[3].size) or measure(*a))
    monkeypatch.setattr(_request, "BLOCK_VALUES", 10**6)
    ids = Index(np.full((3000, 2), 0.5), "haversine").query(np.zeros((3000, 2)), 5)[1]
    assert (ids == np.arange(5)).all()
    assert sum(measured) < 3000 * 20


@pytest.mark.parametrize("params", [{"missing_values": 0, "squared": True}, {"w": [1, 2, 0.5]}])
def test_a_file_keeps_the_parameters(params, tmp_path):
    X = np.random.default_rng(0).integers(0, 3, (20, 3))
    index = Index(X, "hamming" if "w" in params else "nan_euclidean", metric_params=params)
    index.save(tmp_path / "index")
    assert_array_equal(Index.load(tmp_path / "index").query(), index.query())


def squared_gap(query, row, power=2):
    return abs(query - row).sum() ** power


@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_a_function_is_ranked_as_any_metric(form):
    rng = np.random.default_rng(3)
    X = rng.integers(0, 4, (12, 3)).astype(np.uint8)
    table = np.abs(X[:2, None].astype(float) - X).sum(axis=2) ** 3
    index = Index(form(X[:9]), squared_gap, metric_params={"power": 3})
    index.add(X[9:])
    index.remove([4])
    index = pickle.loads(pickle.dumps(index))
    assert_follows(index, X[:2], table, rng, np.arange(12) != 2, index.ids)


@pytest.mark.parametrize("stored", [False, True])
def test_precomputed_distances_are_ranked_as_any_metric(stored, tmp_path):
    rng = np.random.default_rng(4)
    table = rng.integers(0, 9, (600, 600)).astype(np.float32)
    graph = sparse.csr_array(table + 1)
    graph.data -= 1
    index = Index(graph if stored else table, "precomputed", n_jobs=2)
    Q, table = (graph if stored else table)[:9], table[:9].astype(float)
    assert_follows(index, Q, table, rng)
    assert_follows(index, Q[:1], table[:1], rng)
    index.remove(rng.choice(600, 400, replace=False))
    index.save(tmp_path / "index")
    for copy in (index, Index.load(tmp_path / "index")):
        assert_follows(copy, Q, table, rng, rng.random(600) < 0.5, index.ids)
        assert np.isin(copy.query(None, 3)[1], index.ids).all()


@pytest.mark.parametrize("dtype", [np.float16, np.int8])
@pytest.mark.parametrize("metric", [*TREES, *SCANS, "precomputed", lambda x, q: (x * q).sum()])
def test_narrow_rows_are_kept_and_answer_as_their_float64_copies(metric, dtype):
    X = np.random.default_rng(0).uniform(-128, 128, (20, 20))
    X = {"haversine": X[:, :2] / 90, "precomputed": abs(X) / 2}.get(metric, X).astype(dtype)
    if metric == "nan_euclidean" and dtype == np.float16:
        X[::3, ::2] = np.nan
    index, wide = Index(X, metric), X.astype(np.float64)
    assert index.rows.dtype == dtype
    assert_array_equal(index.query(X, 4), Index(wide, metric).query(wide, 4))
