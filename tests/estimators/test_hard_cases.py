"""Inputs that kNN tools are known to get wrong, through the estimators and on every algorithm."""

import numpy as np
import pytest

from nearkin.estimators import (
    KernelDensity,
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    LocalOutlierFactor,
    NearestCentroid,
    NearestNeighbors,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
    kneighbors_graph,
)

every_algorithm = pytest.mark.parametrize("algorithm", ["auto", "kd_tree", "ball_tree", "brute"])


def column(*values):
    return np.array(values, dtype=float)[:, None]


@every_algorithm
@pytest.mark.parametrize(
    ("X", "query", "p", "rows", "distances"),
    [
        (1.7e9 + column(0, 3, 10), 1.7e9 + 9, 2, [2, 1, 0], [1, 6, 9]),
        (column(*[1, -1] * 50), 0, 2, [0, 1, 2], [1, 1, 1]),
        (column(3e4, 2e4, 1e4), 0, 100, [2, 1], [1e4, 2e4]),
        (column(3e200, 2e200, 1e200), 0, 2, [2, 1], [1e200, 2e200]),
        (column(3e-200, 2e-200, 1e-200), 0, 2, [2, 1], [1e-200, 2e-200]),
        (np.zeros((20_000, 1)), 0, 2, [0, 1, 2, 3, 4], [0] * 5),
    ],
    ids=["offset", "ties", "large p", "huge", "tiny", "duplicates"],
)
def test_neighbors_are_exact(algorithm, X, query, p, rows, distances):
    search = NearestNeighbors(n_neighbors=len(rows), p=p, algorithm=algorithm).fit(X)
    found = search.kneighbors([[query]])
    assert found[1].tolist() == [rows]
    np.testing.assert_allclose(found[0], [distances], rtol=1e-14)


def test_p_below_one_is_searched():
    distances, rows = NearestNeighbors(p=0.5).fit([(1, 1), (3, 0)]).kneighbors([(0, 0)], 2)
    assert rows.tolist() == [[1, 0]]
    np.testing.assert_allclose(distances, [[3, 4]], rtol=1e-14)


@every_algorithm
def test_a_returned_distance_is_a_radius_that_finds_the_row(algorithm):
    X = np.random.default_rng(0).random((200, 20))
    search = NearestNeighbors(algorithm=algorithm).fit(X)
    assert np.concatenate(search.radius_neighbors(X.copy(), 0)[1]).tolist() == list(range(200))
    distances, rows = search.kneighbors(X + 0.1, 3)
    within = search.radius_neighbors(X + 0.1, distances[:, -1], sort_results=True)[1]
    assert np.array_equal(np.stack(within), rows)


@every_algorithm
@pytest.mark.parametrize(("tie_break", "winner"), [("nearest", "b"), ("label", "a")])
def test_a_tied_vote_follows_tie_break(algorithm, tie_break, winner):
    for model in (KNeighborsClassifier(2), RadiusNeighborsClassifier(10)):
        model.set_params(algorithm=algorithm, tie_break=tie_break).fit(column(0, 10), ["b", "a"])
        assert model.predict([[1]]).tolist() == [winner]


@every_algorithm
def test_an_empty_radius_predicts_nan_for_integer_targets(algorithm):
    model = RadiusNeighborsRegressor(1, algorithm=algorithm).fit(column(0, 1), [4, 7])
    with pytest.warns(UserWarning, match="no neighbors .* row 1"):
        np.testing.assert_array_equal(model.predict(column(0, 50)), [5.5, np.nan])


@every_algorithm
def test_rows_at_distance_zero_share_the_whole_vote(algorithm):
    for model in (KNeighborsRegressor(3), RadiusNeighborsRegressor(5)):
        model.set_params(algorithm=algorithm, weights="distance").fit(column(0, 0, 1), [2, 4, 99])
        assert model.predict([[0]]).tolist() == [3]


@pytest.mark.parametrize(
    "kind",
    [
        KNeighborsClassifier,
        KNeighborsRegressor,
        RadiusNeighborsClassifier,
        RadiusNeighborsRegressor,
    ],
)
def test_weights_that_are_all_zero_are_an_error(kind):
    model = kind(2, weights=lambda distances: 0 * distances).fit(column(0, 1), [0, 1])
    with pytest.raises(ValueError, match="zero weights"):
        model.predict([[0.5]])


@every_algorithm
@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("kind", [KNeighborsClassifier, RadiusNeighborsRegressor])
def test_a_bad_cell_is_named(algorithm, bad, kind):
    good, y = np.random.default_rng(0).random((200, 2)), np.arange(200) % 2
    X = good.copy()
    X[137, 1] = bad
    with pytest.raises(ValueError, match=r"X .* row 137, column 1"):
        kind(algorithm=algorithm).fit(X, y)
    with pytest.raises(ValueError, match=r"X .* row 137, column 1"):
        kind(algorithm=algorithm).fit(good, y).predict(X)


@pytest.mark.parametrize("weights", ["uniform", "gaussian"])
def test_more_neighbors_than_rows_is_an_error(weights):
    model = KNeighborsClassifier(3, weights=weights).fit(column(0, 1), [0, 1])
    with pytest.raises(ValueError, match="n_neighbors = 3, n_samples_fit = 2"):
        model.predict_proba([[0]])
    with pytest.raises(ValueError, match="n_neighbors < n_samples_fit"):
        model.set_params(n_neighbors=2).predict(None)


@every_algorithm
def test_a_row_among_duplicates_is_left_out_or_kept_by_its_index(algorithm):
    X = column(5, 5, 5, 5, 9)
    search = NearestNeighbors(n_neighbors=2, algorithm=algorithm).fit(X)
    assert search.kneighbors()[1].tolist() == [[1, 2], [0, 2], [0, 1], [0, 1], [0, 1]]
    with_self = [0, 1, 1, 0, 2, 0, 3, 0, 4, 0]
    assert kneighbors_graph(search, 2, include_self=True).indices.tolist() == with_self
    transformer = KNeighborsTransformer(n_neighbors=1, algorithm=algorithm)
    assert transformer.fit_transform(X).indices.tolist() == with_self


@every_algorithm
def test_later_changes_to_the_callers_arrays_change_nothing(algorithm):
    X, y = column(*range(200)), np.arange(200.0)
    model = KNeighborsRegressor(1, algorithm=algorithm).fit(X, y)
    X[:], y[:] = X[::-1].copy(), -1
    assert model.predict([[10]]).tolist() == [10]


@pytest.mark.parametrize("weights", ["uniform", "distance", "triangular", np.ones_like])
def test_a_row_that_shares_no_column_has_no_vote(weights):
    X, y, query = [(2, 10), (np.nan, 50)], [10, 50], [(3, np.nan)]
    options = {"n_neighbors": 2, "metric": "nan_euclidean", "weights": weights}
    assert KNeighborsRegressor(**options).fit(X, y).predict(query).tolist() == [10]
    assert KNeighborsClassifier(**options).fit(X, y).predict_proba(query).tolist() == [[1, 0]]


def test_a_query_that_shares_no_column_with_any_row_gets_no_answer():
    X, y, queries = [(2, 10), (np.nan, 50)], [10, 50], [(2, 10), (np.nan, np.nan)]
    with pytest.warns(UserWarning, match="row 1"):
        predicted = KNeighborsRegressor(1, metric="nan_euclidean").fit(X, y).predict(queries)
    np.testing.assert_array_equal(predicted, [10, np.nan])
    with pytest.raises(ValueError, match="query row 1"):
        KNeighborsClassifier(1, metric="nan_euclidean").fit(X, y).predict(queries)


@pytest.mark.parametrize("scale", [1e-200, 1e-12, 1e200])
def test_outlier_factors_do_not_depend_on_the_unit(scale):
    X = np.random.default_rng(0).standard_t(2, (100, 2))
    expected = LocalOutlierFactor().fit(X).negative_outlier_factor_
    scaled = LocalOutlierFactor().fit(X * scale).negative_outlier_factor_
    np.testing.assert_allclose(scaled, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("model", "method"),
    [
        (KNeighborsClassifier(1), "predict"),
        (RadiusNeighborsRegressor(), "predict"),
        (NearestNeighbors(n_neighbors=1), "kneighbors"),
        (LocalOutlierFactor(1, novelty=True), "predict"),
        (KernelDensity(), "score_samples"),
        (NearestCentroid(), "predict"),
    ],
    ids=lambda value: value if isinstance(value, str) else type(value).__name__,
)
def test_whole_numbers_that_lose_digits_get_one_warning_at_the_callers_line(model, method):
    X = np.array([[0, 5], [1, 2**53 + 1], [2, 9], [4, 7]])
    for use in lambda: model.fit(X, [0, 1, 0, 0]), lambda: getattr(model, method)(X):
        with pytest.warns(UserWarning, match="loses digits at row 1, column 1") as heard:
            use()
        assert [warning.filename for warning in heard] == [__file__]
