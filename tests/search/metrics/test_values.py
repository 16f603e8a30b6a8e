"""The distances are right: against SciPy, scikit-learn, extended precision and the formulas."""

import math

import mpmath
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn import neighbors
from sklearn.metrics import DistanceMetric
from sklearn.metrics.pairwise import nan_euclidean_distances

from nearkin import BallTree, Index, KDTree
from nearkin.search import _fitting

BOOLEAN = ["jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath", "yule"]
NAN = math.nan


def table_of(X, Q, metric, **params):
    distances, ids = Index(X, metric, metric_params=params).query(Q, np.shape(X)[0])
    return np.take_along_axis(distances, ids.argsort(), 1)


@pytest.mark.filterwarnings("ignore:Data was converted")
@pytest.mark.parametrize(
    ("algorithm", "metric"),
    [(key, name) for key, names in neighbors.VALID_METRICS.items() for name in names],
)
def test_every_metric_of_scikit_learn_with_each_of_its_algorithms(algorithm, metric):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (60, 2 if metric == "haversine" else 9))
    if metric in (*BOOLEAN, "hamming", "sokalmichener"):
        X = X.round()
    X, Q = (np.abs(X[:9]), np.abs(X[9:])) if metric == "precomputed" else (X[:50], X[50:])
    params = {
        "seuclidean": {"V": X.var(axis=0)},
        "mahalanobis": {"VI": np.linalg.inv(np.cov(X.T))},
        "pyfunc": {"func": lambda a, b: np.abs(a - b).sum()},
    }.get(metric, {})
    options = {"metric": metric, "algorithm": algorithm, "metric_params": params}
    expected = neighbors.NearestNeighbors(**options).fit(X).kneighbors(Q, 5)[0]
    assert_allclose(Index(X, **options).query(Q, 5)[0], expected, rtol=1e-12)


@pytest.mark.filterwarnings("ignore:Precomputed sparse input was not sorted")
@pytest.mark.parametrize("metric", sorted(neighbors.VALID_METRICS_SPARSE["brute"]))
@pytest.mark.parametrize("form", ["csr", "csc", "coo", "lil"])
def test_every_sparse_metric_of_scikit_learn(metric, form):
    X = sparse.random_array((40, 40), density=0.5, format=form, random_state=0)
    Q = sparse.random_array((7, 40), density=0.5, format=form, random_state=1)
    distances, ids = neighbors.NearestNeighbors(metric=metric).fit(X).kneighbors(Q, 5)
    found = Index(X, metric).query(Q, 5)
    assert_allclose(found[0], distances, rtol=1e-12)
    assert_array_equal(found[1], ids)


@pytest.mark.parametrize("metric", [*BOOLEAN, "hamming"])
@pytest.mark.parametrize("n_columns", [1, 63, 64, 65, 128, 200, 256, 700])
def test_ratios_of_counts_match_scipy(metric, n_columns):
    rng = np.random.default_rng(n_columns)
    X = rng.random((40, n_columns)) < rng.random((40, 1))
    X[0], X[1] = False, True
    expected = np.nan_to_num(cdist(X[:9], X, metric))
    assert_allclose(table_of(X, X[:9], metric), expected, rtol=1e-15)
    w = rng.random(n_columns)
    expected = np.nan_to_num(cdist(X[:9], X, metric, w=w))
    assert_array_equal(table_of(X * 2.0, X[:9] * 2.0, metric, w=w), expected)


def test_hamming_compares_values_and_the_boolean_metrics_only_zeros():
    X = [[0, 1, 1], [0, 1, 0]]
    assert table_of(X, [[-0.0, 2, 1]], "hamming").tolist() == [[1 / 3, 2 / 3]]
    assert table_of(X, [[-0.0, 2, 1]], "jaccard").tolist() == [[0, 1 / 2]]


def plain_distance(metric, row, query):
    """The documented formula, in Python's floats, added from left to right."""
    top = bottom = 0.0
    for x, q in zip(row, query, strict=True):
        if metric == "canberra":
            top, bottom = top + (abs(x - q) / (abs(x) + abs(q)) if x or q else 0), 1
        elif metric == "braycurtis":
            top, bottom = top + abs(x - q), bottom + (abs(x) + abs(q))
        elif not math.isnan(x - q):
            top, bottom = top + (x - q) * (x - q), bottom + 1
    if metric != "nan_euclidean":
        return top / bottom if top else 0
    if not bottom:
        return math.inf
    return math.sqrt(top if bottom == len(row) else top * len(row) / bottom)


@pytest.mark.parametrize("metric", ["nan_euclidean", "canberra", "braycurtis"])
@pytest.mark.parametrize("shape", [(15, 1), (16, 3), (17, 9), (209, 16), (18, 3100)])
def test_column_kernels_give_the_bits_of_the_plain_formula(metric, shape):
    rng = np.random.default_rng(shape)
    X = rng.normal(size=shape)
    X[rng.random(shape) < 0.4] = NAN if metric == "nan_euclidean" else 0
    expected = [[plain_distance(metric, x, q) for x in X.tolist()] for q in X[:3].tolist()]
    assert table_of(X, X[:3], metric).tolist() == expected


@pytest.mark.parametrize("params", [{}, {"squared": True}, {"missing_values": -1}])
def test_nan_euclidean_matches_scikit_learn(params):
    rng = np.random.default_rng(0)
    X = np.where(rng.random((50, 4)) < 0.4, params.get("missing_values", NAN), rng.random((50, 4)))
    expected = np.nan_to_num(nan_euclidean_distances(X[40:], X[:40], **params), nan=np.inf)
    assert_allclose(table_of(X[:40], X[40:], "nan_euclidean", **params), expected, rtol=1e-8)


def test_rows_with_no_shared_column_come_last_in_row_order():
    index = Index([[NAN, 50], [NAN, NAN], [2, 10]], "nan_euclidean")
    distances, ids = index.query([[3, NAN], [NAN, NAN]], 3)
    assert distances.tolist() == [[math.sqrt(2), math.inf, math.inf], [math.inf] * 3]
    assert ids.tolist() == [[2, 0, 1], [0, 1, 2]]


@pytest.mark.parametrize(("offset", "scale"), [(0, 1e196), (0, 1e-204), (0, 1e153), (1.7e9, 1)])
def test_nan_euclidean_keeps_its_digits(offset, scale):
    X = offset + scale * np.array([[gap, NAN, NAN, NAN] for gap in range(60, 0, -1)])
    distances, ids = Index(X, "nan_euclidean").query([[offset, 1, 1, 1]], 2)
    assert ids.tolist() == [[59, 58]]
    assert_allclose(distances, [[2 * scale, 4 * scale]], rtol=1e-15)


@mpmath.workdps(60)
def test_haversine_keeps_its_digits_between_near_and_opposite_points():
    rng = np.random.default_rng(0)
    X = rng.uniform([-1.4, -3], [1.4, 3], (12, 2))
    nudges = rng.normal(size=X.shape) * 10.0 ** rng.integers(-14, -3, (12, 1))
    Q = np.vstack([X, X + nudges, X * [-1, 1] + [0, math.pi] + nudges])

    def angle(a, b):
        (y1, x1), (y2, x2) = map(mpmath.mpf, a), map(mpmath.mpf, b)
        across = mpmath.cos(y1) * mpmath.cos(y2) * mpmath.sin((x1 - x2) / 2) ** 2
        return float(2 * mpmath.asin(mpmath.sqrt(mpmath.sin((y1 - y2) / 2) ** 2 + across)))

    expected = [[angle(x, q) for x in X] for q in Q]
    assert_allclose(table_of(X, Q, "haversine"), expected, rtol=1e-14)
    assert table_of([[0, 1e-200]], [[0, 0]], "haversine") == 1e-200


def test_haversine_reaches_across_the_date_line_and_the_pole():
    X = np.radians([[0, 170], [0, -179], [89, 180], [80, 0]])
    distances, ids = BallTree(X, metric="haversine").query(np.radians([[0, 179], [89, 0]]))
    assert ids.tolist() == [[1], [2]]
    assert_allclose(np.degrees(distances), 2)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_fitted_parameters_match_numpy_whatever_the_offsets_and_units(metric, monkeypatch):
    monkeypatch.setattr(_fitting, "BLOCK_ROWS", 64)
    rng = np.random.default_rng(0)
    X = (rng.integers(-99, 99, (200, 4)) @ rng.integers(-9, 9, (4, 4))).astype(float)
    given = {"V": X.var(axis=0, ddof=1)} if metric == "seuclidean" else {}
    expected = cdist(X[:5], X, metric, **given or {"VI": np.linalg.inv(np.cov(X.T))})
    moved = np.add(X, [1.7e15, 0, -1e9, 0]) * [1, 2.0**-100, 1, 2.0**100]
    assert_allclose(table_of(moved, moved[:5], metric), expected, rtol=1e-12)
    assert_allclose(KDTree(X, metric=metric).query(X[:5], 3)[0], np.sort(expected)[:, :3])


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_fitted_parameters_stay_when_rows_are_added(metric):
    X = np.random.default_rng(0).normal(size=(20, 3))
    index = Index(X, metric)
    before = index.query(X, 2)
    index.add(X * 100 + 1000)
    assert_array_equal(index.query(X, 2), before)
    assert not index.metric_params["V"].flags.writeable


def test_constant_and_dependent_columns_change_no_fitted_distance():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(300, 2)), np.eye(3)[rng.integers(0, 3, 300)]])
    wider = np.column_stack([np.full(300, 1e18 / 7), X, X[:, 0] * 3 - X[:, 1]])
    expected = cdist(X[:5], X, "mahalanobis", VI=np.linalg.pinv(np.cov(X.T)))
    assert_allclose(table_of(wider, wider[:5], "mahalanobis"), expected, rtol=1e-11)
    singular = np.linalg.pinv(np.cov(X.T))
    assert_allclose(table_of(X, X[:5], "mahalanobis", VI=singular), expected, rtol=1e-11)
    assert_allclose(
        table_of(wider[:, :6], wider[:5, :6], "seuclidean"), table_of(X, X[:5], "seuclidean")
    )


def test_correlation_ignores_offset_and_scale_and_puts_constant_rows_at_1():
    X = np.random.default_rng(0).integers(-50, 50, (30, 7)).astype(float)
    expected = cdist(X[:4], X, "correlation")
    for changed in (X + 1.7e15, X * 3e306, X * 1e-300):
        found = table_of(changed, changed[:4], "correlation")
        assert_allclose(found, expected, atol=2e-15)
        assert not found.diagonal().any()
    assert (table_of(X, np.full((1, 7), 0.1), "correlation") == 1).all()


def test_sparse_cosine_is_exactly_0_from_a_copy_and_1_with_nothing_in_common():
    X = sparse.csr_array([[0.1, 0.7, 0, 0], [0, 0, 0, 0], [0, 0, 0.3, 0], [0.7, -0.1, 0, 0]])
    assert table_of(X, X[:2], "cosine").tolist() == [[0, 1, 1, 1], [1, 1, 1, 1]]


def test_sparse_rows_of_two_billion_columns_stay_sparse():
    columns = np.array([5, 2**31 - 2, 5, 2**30, 77], np.int64)
    X = sparse.csr_array(([3.0, 4, 3, 12, 1], columns, [0, 2, 4, 5]), shape=(3, 2**31 - 1))
    assert table_of(X[:2], X, "manhattan").tolist() == [[0, 16], [16, 0], [8, 16]]


def test_a_distance_metric_of_scikit_learn_is_a_metric():
    X = np.random.default_rng(0).random((20, 3))
    found = table_of(X, X[:3], DistanceMetric.get_metric("chebyshev"))
    assert_array_equal(found, cdist(X[:3], X, "chebyshev"))


def test_a_function_takes_the_query_first_and_may_be_negative_or_infinite():
    index = Index([[1], [5], [9], [3]], lambda q, x: math.inf if x[0] == 5 else q - x)
    distances, ids = index.query([[4]], 4)
    assert distances.tolist() == [[-5, 1, 3, math.inf]]
    assert ids.tolist() == [[2, 3, 0, 1]]
