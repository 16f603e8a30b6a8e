"""However the rows are partitioned, a cluster gives the bits that one machine gives."""

import dask
import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.sparse import csr_array

from nearkin import distributed, estimators, preprocessing

pytestmark = pytest.mark.usefixtures("threads")

RNG = np.random.default_rng(0)
X = RNG.integers(0, 9, (300, 3)) / 10  # Full of ties and copies.
Q = RNG.integers(-3, 12, (40, 3)) / 10
SORTED = X[np.argsort(X[:, 0], kind="stable")]
UNEVEN = (0, 2, 1, 150, 0, 3, 144, 0)


def lazy(rows, lengths=UNEVEN):
    return da.from_array(rows, chunks=(lengths, *rows.shape[1:]))


def assert_same(results, expected):
    (results,) = dask.compute(results)
    if isinstance(expected, np.ndarray):
        results, expected = [results], [expected]
    for result, wanted in zip(results, expected, strict=True):
        assert_array_equal(result, wanted, strict=True)


@pytest.mark.parametrize(
    "rows",
    [
        lazy(X),
        lazy(SORTED),
        lazy(SORTED.astype(np.float32), (15,) * 20),
        lazy(X, (300,)),
        da.from_array(X, chunks=(100, 2)),
        lazy(SORTED * 1e308, (100,) * 3),
    ],
    ids=["uneven", "regions", "many regions", "one", "split columns", "huge"],
)
def test_neighbours_do_not_depend_on_the_partitions(rows):
    one = estimators.NearestNeighbors().fit(rows.compute(scheduler="sync"))
    many = distributed.NearestNeighbors().fit(rows)
    for k in 7, 300:
        found = many.kneighbors(Q, k)
        assert all(type(array) is np.ndarray for array in found)
        assert_same(found, one.kneighbors(Q, k))


@pytest.mark.parametrize(
    "metric",
    [
        {"p": 1},
        {"p": 0.5},
        {"metric": "chebyshev"},
        {"metric": "inner_product"},
        {"p": 3, "metric_params": {"w": [0.01, 0, 2]}},
        *({"metric": name} for name in ("cosine", "correlation", "hamming", "nan_euclidean")),
    ],
    ids=str,
)
def test_metrics_agree_with_one_machine(metric):
    many = distributed.NearestNeighbors(**metric).fit(lazy(SORTED, (1, 149, 150)))
    assert_same(many.kneighbors(Q), estimators.NearestNeighbors(**metric).fit(SORTED).kneighbors(Q))


@pytest.mark.parametrize("dtype", [np.float16, np.int8])
@pytest.mark.parametrize("metric", ["inner_product", "euclidean"])
def test_narrow_rows_are_kept_by_the_shards(metric, dtype):
    rows = (SORTED * 300 - 120).astype(dtype)
    many = distributed.NearestNeighbors(metric=metric).fit(lazy(rows, (100,) * 3))
    one = estimators.NearestNeighbors(metric=metric).fit(rows.astype(np.float64))
    assert many._shards.shards[0].result().index.rows.dtype == dtype
    for queries in rows[::9], None:
        assert_same(many.kneighbors(queries), one.kneighbors(queries))


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_parameters_are_fitted_from_all_rows_as_on_one_machine(metric):
    rows = np.sort(np.random.default_rng(3).lognormal(size=(40_000, 3)), axis=0)
    many = distributed.NearestNeighbors(metric=metric).fit(lazy(rows, (1, 0, 20_000, 19_999)))
    assert_same(
        many.kneighbors(Q), estimators.NearestNeighbors(metric=metric).fit(rows).kneighbors(Q)
    )


def test_sparse_partitions_agree_with_one_machine():
    many = distributed.NearestNeighbors().fit(lazy(X, (100, 200)).map_blocks(csr_array))
    one = estimators.NearestNeighbors().fit(csr_array(X))
    assert_same(many.kneighbors(csr_array(Q)), one.kneighbors(csr_array(Q)))


def test_dask_queries_give_lazy_results_and_none_leaves_each_row_out():
    one = estimators.NearestNeighbors(n_neighbors=1).fit(SORTED)
    many = distributed.NearestNeighbors(n_neighbors=1).fit(lazy(SORTED, (1, 149, 150)))
    found = many.kneighbors(lazy(Q, (25, 0, 15)), 4)
    assert all(isinstance(array, da.Array) and array.shape == (40, 4) for array in found)
    assert_same(found, one.kneighbors(Q, 4))
    assert_same(many.kneighbors(), one.kneighbors())
    assert many.kneighbors(Q[:0], return_distance=False).shape == (0, 1)


@pytest.mark.parametrize(
    ("y", "options"),
    [
        (np.repeat(["c", "a", "bb"], [200, 99, 1]), {"class_weight": "balanced"}),
        (RNG.integers(0, 3, 300), {"n_neighbors": 4, "tie_break": "nearest"}),
        (RNG.integers(0, 3, (300, 2)), {"weights": "gaussian"}),
    ],
)
def test_votes_agree_with_one_machine(y, options):
    one = estimators.KNeighborsClassifier(**options).fit(X, y)
    many = distributed.KNeighborsClassifier(**options).fit(lazy(X), lazy(y, (100, 200)))
    assert_same(many.classes_, one.classes_)
    assert_same(many.predict(Q), one.predict(Q))
    assert_same(many.predict_proba(lazy(Q, (0, 40))), one.predict_proba(Q))


@pytest.mark.parametrize("shape", [(300,), (300, 2)])
def test_averages_agree_with_one_machine(shape):
    y = np.random.default_rng(1).normal(size=shape)
    one = estimators.KNeighborsRegressor(9, weights="distance").fit(X, y)
    many = distributed.KNeighborsRegressor(9, weights="distance").fit(lazy(X), y)
    assert_same(many.predict(Q, return_std=True), one.predict(Q, return_std=True))
    assert many.score(lazy(Q, (40,)), y[:40]) == one.score(Q, y[:40])


@pytest.mark.parametrize("name", ["StandardScaler", "MinMaxScaler"])
def test_scalers_agree_with_one_machine(name):
    rows = np.random.default_rng(2).lognormal(size=(900, 400))
    rows[::7, 3] = np.nan
    parts = lazy(rows, (0, 1, 500, 399))
    one, many = getattr(preprocessing, name)().fit(rows), getattr(distributed, name)().fit(parts)
    scaled = many.transform(parts)
    assert isinstance(scaled, da.Array)
    assert_same(scaled, one.transform(rows))
    assert_same(many.transform(rows), one.transform(rows))
    assert_same(many.inverse_transform(parts), one.inverse_transform(rows))


def test_a_bad_cell_is_named_by_its_row_in_the_whole():
    bad = X.copy()
    bad[200, 1] = np.inf
    model = distributed.KNeighborsRegressor()
    for call in [
        lambda: model.fit(lazy(bad), X[:, 0]),
        lambda: model.fit(lazy(X), lazy(bad)),
        lambda: distributed.StandardScaler().fit(lazy(bad)),
        lambda: model.fit(lazy(X), X[:, 0]).predict(bad),
        lambda: model.predict(lazy(bad, (150, 150))).compute(),
    ]:
        with pytest.raises(ValueError, match="row 200, column 1"):
            call()


def test_bad_arguments_are_refused():
    model = distributed.KNeighborsClassifier()
    with pytest.raises(ValueError, match="not fitted"):
        model.predict(Q)
    with pytest.raises(ValueError, match="X has 300, y has 2"):
        model.fit(lazy(X), [0, 1])
    with pytest.raises(ValueError, match="0 sample"):
        model.fit(lazy(X)[:0], [])
    with pytest.raises(ValueError, match="Expected 2D"):
        model.fit(lazy(X[:, 0]), X[:, 0])
    model.fit(lazy(X, (300,)), np.zeros(300))
    with pytest.raises(ValueError, match="n_neighbors = 301, n_samples_fit = 300"):
        model.kneighbors(Q, 301)
    with pytest.raises(ValueError, match="X has 2 features"):
        model.predict(lazy(X)[:, :2])
    assert not hasattr(model, "partial_fit")


@pytest.mark.parametrize("name", ["KNeighborsClassifier", "KNeighborsRegressor"])
def test_weights_for_the_training_rows_are_refused(name):
    with pytest.raises(ValueError, match="can't fit with sample_weight"):
        getattr(distributed, name)().fit(lazy(X), np.arange(300) % 2, sample_weight=X[:, 0])
