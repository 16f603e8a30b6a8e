"""What the predictors do beyond scikit-learn's."""

import copy
import datetime
import tracemalloc

import numpy as np
import pandas as pd
import pytest

from nearkin.estimators import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
    _radius,
)

WEIGHTS = ["uniform", "distance", "triangular", "epanechnikov", "gaussian"]
LINE = [[0], [1], [2], [3]]


@pytest.fixture
def tied():
    rng = np.random.default_rng(0)
    return rng.integers(0, 6, (120, 2)), rng.integers(0, 4, 120), rng.integers(0, 6, (30, 2))


@pytest.mark.parametrize(
    "y",
    [
        ["b", "b", "a", "a"],
        [True, True, False, False],
        [7.0, 7.0, -2.0, -2.0],
        [2**62 + 1, 2**62 + 1, 2**62, 2**62],
        pd.Series(["b", "b", "a", "a"], dtype="category"),
        [datetime.date(2020, 1, day) for day in (2, 2, 1, 1)],
    ],
)
def test_labels_come_back_as_given(y):
    model = KNeighborsClassifier(1).fit(LINE, y)
    assert model.predict(LINE).tolist() == list(y)
    assert model.classes_.tolist() == [y[3], y[0]]


@pytest.mark.parametrize("kind", [KNeighborsClassifier, RadiusNeighborsClassifier])
@pytest.mark.parametrize(
    ("class_weight", "shares"),
    [(None, [3 / 4, 1 / 4]), ("balanced", [1 / 2, 1 / 2]), ({"rare": 9}, [1 / 4, 3 / 4])],
)
def test_class_weights_multiply_the_votes(kind, class_weight, shares):
    model = kind(4, class_weight=class_weight).fit(LINE, ["common"] * 3 + ["rare"])
    assert model.predict_proba([[1]]).tolist() == [shares]
    assert model.predict([[1]]) == model.classes_[np.argmax(shares)]


def test_each_output_has_its_own_class_weights():
    y = np.array([[0, 0], [0, 0], [0, 0], [1, 1]])
    model = KNeighborsClassifier(4, class_weight=[None, {1: 9}]).fit(LINE, y)
    assert model.predict([[0]]).tolist() == [[0, 1]]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"class_weight": {"Rare": 2}}, "Rare.*not among the classes"),
        ({"class_weight": {"a": -1}}, "at least 0"),
        ({"class_weight": {"a": 0, "b": 0}}, "zero for every class"),
        ({"class_weight": "balance"}, "class_weight"),
        ({"class_weight": [None, None]}, "2 entries for 1 outputs"),
        ({"tie_break": "first"}, "tie_break"),
        ({"weights": "inverse"}, "weights"),
        ({"n_neighbors": 0}, "n_neighbors"),
        ({"p": -1}, "p"),
    ],
)
def test_a_refused_fit_leaves_the_last_one(parameters, message):
    model = KNeighborsClassifier(1).fit([[0]], ["old"])
    before = model.get_params()
    with pytest.raises(ValueError, match=message):
        model.set_params(**parameters).fit(LINE, list("aabb"))
    assert model.set_params(**before).predict([[3]]).tolist() == ["old"]


@pytest.mark.parametrize("kind", [KNeighborsClassifier, RadiusNeighborsClassifier])
def test_neighbors_whose_classes_all_weigh_nothing_are_an_error(kind):
    model = kind(1, class_weight={"a": 0}).fit(LINE, list("aabb"))
    with pytest.raises(ValueError, match=r"query row 2 .* class_weight of zero"):
        model.predict([[2], [2], [0]])


def test_the_standard_deviation_is_that_of_the_weighted_neighbors():
    rng = np.random.default_rng(0)
    X, y, queries = rng.random((50, 2)), rng.random((50, 3)), rng.random((9, 2))
    model = KNeighborsRegressor(weights="distance").fit(X, y)
    mean, std = model.predict(queries, return_std=True)
    for query, (distances, rows) in enumerate(zip(*model.kneighbors(queries), strict=True)):
        variances = np.cov(y[rows].T, aweights=1 / distances, ddof=0).diagonal()
        np.testing.assert_allclose(std[query], np.sqrt(variances), rtol=1e-13)
    assert np.array_equal(mean, model.predict(queries))


def test_a_kernel_reaches_to_the_next_neighbor_or_the_radius():
    X, y = [[1], [2], [4]], [10, 20, 90]
    assert KNeighborsRegressor(2, weights="triangular").fit(X, y).predict([[0]]) == 14
    assert RadiusNeighborsRegressor(4, weights="triangular").fit(X, y).predict([[0]]) == 14
    assert KNeighborsRegressor(3, weights="triangular").fit(X, y).predict([[0]]) == 40


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("kind", [KNeighborsClassifier, KNeighborsRegressor])
def test_one_wide_search_predicts_what_each_refit_would(tied, kind, weights):
    X, y, queries = tied
    widest = kind().fit(X, y)
    found = widest.kneighbors(queries, 12)
    for k in (1, 4, 11):
        expected = kind(k, weights=weights).fit(X, y).predict(queries)
        derived = copy.copy(widest).set_params(n_neighbors=k, weights=weights)
        derived._nearest = lambda *_: found
        assert np.array_equal(derived.predict(queries), expected)


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize(
    "model",
    [KNeighborsClassifier(4), KNeighborsRegressor(9), RadiusNeighborsRegressor(2.5)],
    ids=repr,
)
def test_one_row_at_a_time_gives_the_bits_of_a_batch(tied, model, weights):
    X, y, queries = tied
    model.set_params(weights=weights).fit(X, y)
    alone = np.concatenate([model.predict(query[None]) for query in queries])
    assert alone.tobytes() == model.predict(queries).tobytes()
    assert model.predict(queries[:0]).shape == (0,)


@pytest.mark.parametrize("outputs", [(), (2,)])
@pytest.mark.parametrize(
    "model",
    [KNeighborsClassifier(class_weight="balanced", tie_break="nearest"), KNeighborsRegressor()],
    ids=repr,
)
def test_partial_fits_equal_one_fit(tied, model, outputs):
    X, _, queries = tied
    # Descending labels, so that each batch brings classes that sort before the known ones.
    y = np.sort(np.random.default_rng(1).integers(0, 7, (120, *outputs)), axis=0)[::-1]
    grown = copy.copy(model)
    for start, stop in [(0, 10), (10, 10), (10, 11), (11, 120)]:
        grown.partial_fit(X[start:stop], y[start:stop])
        whole = copy.copy(model).fit(X[:stop], y[:stop])
        assert grown.n_samples_fit_ == stop
        assert np.array_equal(grown.predict(queries), whole.predict(queries))


def test_declared_classes_have_their_columns_from_the_start():
    model = KNeighborsClassifier(1, class_weight="balanced")
    model.partial_fit([[0]], ["b"], classes=["c", "a", "b"])
    assert model.predict_proba([[0]]).tolist() == [[0, 1, 0]]
    assert model.partial_fit([[5]], ["c"]).predict_proba([[4]]).tolist() == [[0, 0, 1]]


@pytest.mark.parametrize(
    ("X", "y", "classes", "message"),
    [
        ([[np.nan]], ["c"], None, "NaN"),
        ([[1, 2]], ["c"], None, "2 features"),
        ([[1]], [7], None, "one type"),
        ([[1]], ["c", "c"], None, "inconsistent"),
        ([[1]], [["c", "c"]], None, "2 outputs"),
        ([[1]], ["c"], ["a", "b"], "not in classes"),
    ],
)
def test_a_refused_partial_fit_changes_nothing(X, y, classes, message):
    model = KNeighborsClassifier(4).fit(LINE, list("abbb"))
    with pytest.raises(ValueError, match=message):
        model.partial_fit(X, y, classes)
    assert model.predict_proba([[1]]).tolist() == [[0.25, 0.75]]


def test_a_query_with_no_neighbor_gets_the_outlier_label_whole():
    model = RadiusNeighborsClassifier(1, outlier_label="unknown").fit(LINE, list("abbb"))
    with pytest.warns(UserWarning, match="not in training classes"):
        assert model.predict([[50], [3]]).tolist() == ["unknown", "b"]
    with pytest.warns(UserWarning, match="not in training classes"):
        assert model.predict_proba([[50]]).tolist() == [[0, 0]]
    with pytest.raises(TypeError, match="outlier_label"):
        model.fit(LINE, [0, 1, 1, 1])


def test_without_an_outlier_label_only_stated_class_weights_give_an_answer():
    model = RadiusNeighborsClassifier(1).fit(LINE, list("abbb"))
    with pytest.raises(ValueError, match=r"No neighbors found for test samples \[1\]"):
        model.predict([[0], [50]])
    with pytest.warns(UserWarning, match="most total weight"):
        assert model.set_params(class_weight={"a": 4}).predict([[50]]).tolist() == ["a"]


def test_a_wide_radius_is_searched_in_blocks(monkeypatch):
    rng = np.random.default_rng(0)
    X, y = rng.random((1000, 2)), rng.random(1000)
    model = RadiusNeighborsRegressor(0.8, weights="distance").fit(X, y)
    expected = model.predict(X + 0.01)
    monkeypatch.setattr(_radius, "_NEIGHBORS_PER_BLOCK", 10_000)
    tracemalloc.start()
    predicted = model.predict(X + 0.01)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert predicted.tobytes() == expected.tobytes()
    assert peak < 2_000_000
