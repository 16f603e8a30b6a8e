import numpy as np
import pytest
import scipy.sparse
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import preprocessing as reference

from nearkin import preprocessing
from nearkin.preprocessing import (
    Binarizer,
    MaxAbsScaler,
    MinMaxScaler,
    Normalizer,
    PowerTransformer,
    QuantileTransformer,
    RobustScaler,
    StandardScaler,
)

SCALERS = [StandardScaler, MinMaxScaler, MaxAbsScaler, RobustScaler]
SETTINGS = [
    ("StandardScaler", {}),
    ("StandardScaler", {"with_mean": False}),
    ("StandardScaler", {"with_std": False}),
    ("MinMaxScaler", {}),
    ("MinMaxScaler", {"feature_range": (-2, 5), "clip": True}),
    ("MaxAbsScaler", {}),
    ("MaxAbsScaler", {"clip": True}),
    ("RobustScaler", {}),
    ("RobustScaler", {"quantile_range": (10, 80), "unit_variance": True, "with_centering": False}),
    ("QuantileTransformer", {"n_quantiles": 30}),
    ("QuantileTransformer", {"n_quantiles": 30, "subsample": 50, "random_state": 3}),
    ("QuantileTransformer", {"n_quantiles": 30, "output_distribution": "normal"}),
    ("PowerTransformer", {}),
    ("PowerTransformer", {"standardize": False}),
    ("PowerTransformer", {"method": "box-cox"}),
]


def table(seed, n_rows=90, gaps=True):
    """Normal, skewed, tied and mostly zero columns, with a tenth missing."""
    rng = np.random.default_rng(seed)
    normal = rng.normal(size=(4, n_rows))
    X = np.c_[3 + 20 * normal[0], np.exp(normal[1]), normal[2].round(), np.maximum(normal[3], 0)]
    return np.where(gaps & (rng.random(X.shape) < 0.1), np.nan, X)


@pytest.mark.parametrize(("name", "options"), SETTINGS)
def test_results_and_attributes_match_scikit_learn(name, options):
    train, test = table(0), table(1)
    if options.get("method") == "box-cox":
        train, test = np.abs(train) + 0.5, np.abs(test) + 0.5
    ours, theirs = (getattr(m, name)(**options).fit(train) for m in (preprocessing, reference))
    scaled = ours.transform(test)
    assert_array_equal(np.isnan(scaled), np.isnan(test))
    assert_allclose(scaled, theirs.transform(test), atol=1e-9)
    assert_allclose(ours.inverse_transform(scaled), theirs.inverse_transform(scaled), 1e-5, 1e-9)
    for attribute, expected in vars(theirs).items():
        if attribute.endswith("_") and expected is None:
            assert getattr(ours, attribute) is None
        elif attribute.endswith("_") and attribute != "n_samples_seen_":
            assert_allclose(getattr(ours, attribute), expected, atol=1e-12)


def test_a_tiny_column_is_scaled():
    scaled = MinMaxScaler().fit_transform(np.c_[[1, 2, 3]] * 1e-17)
    assert_allclose(scaled.ravel(), [0, 0.5, 1], rtol=1e-14)


@pytest.mark.parametrize("kind", [StandardScaler, MinMaxScaler, RobustScaler, PowerTransformer])
@pytest.mark.parametrize("value", [1e18 / 7, 0.1, -1e-300, 0.0])
@pytest.mark.parametrize("n_rows", [7, 100_000])
def test_a_constant_column_becomes_exactly_zero(kind, value, n_rows):
    assert not kind().fit_transform(np.full((n_rows, 2), value)).any()


@pytest.mark.parametrize("kind", [StandardScaler, MinMaxScaler, RobustScaler])
def test_rounding_noise_is_not_magnified(kind):
    assert np.abs(kind().fit_transform([[0.3], [0.1 + 0.2], [0.3]])).max() < 1e-15


@pytest.mark.parametrize("kind", [*SCALERS, QuantileTransformer, Normalizer])
@pytest.mark.parametrize("unit", [2.0**-700, 2.0**700])
def test_units_change_nothing(kind, unit):
    X = table(2, gaps=False)
    assert_allclose(kind().fit_transform(X * unit), kind().fit_transform(X), atol=1e-14)


@pytest.mark.parametrize("kind", [StandardScaler, MinMaxScaler, RobustScaler])
def test_a_large_offset_keeps_its_digits(kind):
    X = np.c_[[0.0, 3, 9]]
    assert_array_equal(kind().fit_transform(X + 1.7e12), kind().fit_transform(X))


@pytest.mark.parametrize("kind", [StandardScaler, MinMaxScaler, MaxAbsScaler])
def test_fitting_in_pieces_equals_fitting_at_once(kind):
    X = table(3, n_rows=40_000)
    X[:10, 1] = np.nan
    pieces = kind().partial_fit(X[:10]).partial_fit(X[10:10]).partial_fit(X[10:])
    assert_allclose(pieces.transform(X), kind().fit_transform(X), atol=1e-11)
    assert_array_equal(pieces.n_samples_seen_, (~np.isnan(X)).sum(axis=0))
    assert pieces.fit(X[:50, :1]).n_features_in_ == 1


def test_statistics_match_extended_precision_in_any_layout():
    X = table(4, n_rows=40_000, gaps=False) + 1e6
    scaler = StandardScaler().fit(X)
    assert_allclose(scaler.mean_, X.astype(np.longdouble).mean(axis=0), rtol=1e-14)
    assert_allclose(scaler.scale_, X.astype(np.longdouble).std(axis=0), rtol=1e-11)
    assert_array_equal(scaler.scale_, StandardScaler().fit(np.asfortranarray(X)).scale_)


@pytest.mark.parametrize("kind", [*SCALERS, QuantileTransformer, PowerTransformer])
def test_a_column_with_no_values_stays_missing(kind):
    scaled = kind().fit_transform([[1, np.nan], [2, np.nan], [4, np.nan]])
    assert_array_equal(np.isnan(scaled), [[False, True]] * 3)


@pytest.mark.parametrize(
    "transformer",
    [
        MaxAbsScaler(),
        StandardScaler(with_mean=False),
        Binarizer(threshold=0.5),
        *[Normalizer(norm) for norm in ("l1", "l2", "max")],
    ],
    ids=repr,
)
@pytest.mark.parametrize("container", [scipy.sparse.csr_matrix, scipy.sparse.coo_array])
def test_sparse_input_stays_sparse_and_matches_dense(transformer, container):
    X = table(5, gaps="Scaler" in repr(transformer))
    X[3] = 0
    X = np.c_[X, np.zeros(len(X))]
    expected = getattr(reference, type(transformer).__name__)(**transformer.get_params())
    sparse = container(X)
    result = transformer.fit_transform(sparse)
    assert result.nnz <= sparse.nnz
    assert_allclose(result.toarray(), expected.fit_transform(X), atol=1e-14)
    assert_allclose(transformer.fit_transform(X), expected.fit_transform(X), atol=1e-14)
    assert_array_equal(sparse.toarray(), X)


def test_normalizer_works_on_each_row():
    assert_array_equal(Normalizer().transform([[1, 2, 2]]), [[1 / 3, 2 / 3, 2 / 3]])


@pytest.mark.parametrize("kind", [*SCALERS, Normalizer, Binarizer, PowerTransformer])
def test_the_input_changes_only_when_copy_is_off(kind):
    X = table(6, gaps=False)
    expected = kind().fit_transform(X)
    assert_array_equal(X, table(6, gaps=False))
    assert kind(copy=False).fit_transform(X) is X
    assert_array_equal(X, expected)


@pytest.mark.parametrize("method", ["box-cox", "yeo-johnson"])
@pytest.mark.parametrize(("unit", "offset"), [(1, 1.7e9), (1e7, 1.7e9), (1e200, 0)])
def test_a_power_never_flattens_a_column(method, unit, offset):
    scaled = PowerTransformer(method).fit_transform(np.c_[[1, 2, 3, 9]] * unit + offset).ravel()
    assert (np.diff(scaled) > 0.1).all()
    assert scaled.std() == pytest.approx(1)


def test_quantiles_of_a_subsample_are_the_same_on_every_run():
    first, second = (QuantileTransformer(n_quantiles=9, subsample=20).fit(table(7)) for _ in "12")
    assert_array_equal(first.quantiles_, second.quantiles_)


@pytest.mark.parametrize(
    ("transformer", "X", "message"),
    [
        (StandardScaler(), [[1, 2], [3, np.inf]], "infinity.* row 1, column 1"),
        (MaxAbsScaler(), scipy.sparse.csr_array([[0, 0], [0, np.inf]]), "row 1, column 1"),
        (Normalizer(), [[1, 2], [np.nan, 4]], "NaN at row 1, column 0"),
        (Normalizer("l3"), [[1]], "'norm' parameter"),
        (MinMaxScaler((1, 1)), [[1]], "the smaller first"),
        (MinMaxScaler(), [[0, -1e308], [0, 1e308]], "range of column 1"),
        (RobustScaler(quantile_range=(0, 101)), [[1]], "between 0 and 100"),
        (Binarizer(threshold=-1), scipy.sparse.eye(2), "at least 0 for sparse"),
        (PowerTransformer("box-cox"), [[1], [0]], "row 1, column 0"),
        (QuantileTransformer(subsample=10), [[1]], "at least 1000"),
    ],
)
def test_bad_input_is_refused_with_its_cause(transformer, X, message):
    with pytest.raises(ValueError, match=message):
        transformer.fit_transform(X)
