"""A whole weight stands for copies of a row, and any weight multiplies its vote."""

import pickle

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.spatial.distance import cdist
from sklearn import model_selection as their_selection
from sklearn import pipeline as their_pipeline
from sklearn.metrics import roc_auc_score

import nearkin
from nearkin import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    RadiusNeighborsClassifier,
    RadiusNeighborsRegressor,
    model_selection,
)
from nearkin.preprocessing import MaxAbsScaler

RANDOM = np.random.default_rng(0)
X, Q = RANDOM.integers(6, size=(60, 3)) / 2, RANDOM.integers(6, size=(25, 3)) / 2  # Many ties.
Y = RANDOM.integers(3, size=60)
COUNTS = RANDOM.choice([0, 0, 1, 1, 1, 2, 3, 9], 60)
SHARES = RANDOM.uniform(0.05, 1, 60)
WEIGHTS = ["uniform", "distance", "triangular", lambda distances: 1 / (1 + distances)]


def answers(model, queries=Q):
    if hasattr(model, "predict_proba"):
        return np.c_[model.predict(queries), model.predict_proba(queries)]
    if isinstance(model, KNeighborsRegressor):
        return np.array(model.predict(queries, return_std=True))
    return model.predict(queries)


def repeated(model, rows=X, y=Y, counts=COUNTS):
    return sklearn.clone(model).fit(rows.repeat(counts, axis=0), y.repeat(counts, axis=0))


@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("k", [1, 4, COUNTS.sum()])
@pytest.mark.parametrize(
    "model",
    [
        KNeighborsClassifier(),
        KNeighborsClassifier(class_weight="balanced", tie_break="nearest"),
        KNeighborsRegressor(),
    ],
    ids=repr,
)
def test_whole_weights_give_the_bits_of_repeated_rows(model, k, weights):
    model.set_params(n_neighbors=k, weights=weights)
    assert_array_equal(answers(model.fit(X, Y, COUNTS)), answers(repeated(model)))


@pytest.mark.filterwarnings("ignore:One or more samples")
@pytest.mark.parametrize("weights", WEIGHTS)
@pytest.mark.parametrize("radius", [0.5, 1.3])
def test_whole_weights_in_a_radius_are_repeated_rows(radius, weights):
    labels = RadiusNeighborsClassifier(radius, weights=weights, outlier_label="most_frequent")
    found = labels.fit(X, Y, COUNTS).predict_proba(Q + 0.1)
    assert_allclose(found, repeated(labels).predict_proba(Q + 0.1), atol=1e-15)
    numbers = RadiusNeighborsRegressor(radius, weights=weights)
    assert_allclose(answers(numbers.fit(X, Y, COUNTS)), answers(repeated(numbers)), atol=1e-15)


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_a_metric_is_fitted_from_the_repeated_rows(metric):
    rows = np.random.default_rng(1).normal(size=X.shape) * np.where(COUNTS, 1, 50)[:, None]
    model = KNeighborsRegressor(weights="distance", metric=metric)
    assert_allclose(answers(model.fit(rows, Y, COUNTS)), answers(repeated(model, rows)), 1e-10)


def test_sparse_rows_given_distances_and_several_outputs():
    outputs, model = np.c_[Y, Y % 2], KNeighborsRegressor(metric="manhattan")
    expected = answers(repeated(model, y=outputs))
    assert_array_equal(answers(model.fit(csr_array(X), outputs, COUNTS), csr_array(Q)), expected)
    model = KNeighborsRegressor(metric="precomputed").fit(cdist(X, X, "cityblock"), outputs, COUNTS)
    assert_array_equal(answers(model, cdist(Q, X, "cityblock")), expected)


def test_a_graph_without_a_kernels_reach_is_refused():
    graph = nearkin.kneighbors_graph(X, 3, mode="distance")
    model = KNeighborsRegressor(3, weights="gaussian", metric="precomputed").fit(graph, Y, SHARES)
    with pytest.raises(ValueError, match="neighbo"):
        model.predict(graph)


@pytest.mark.parametrize("scale", [1, 1e-300])
def test_weights_of_at_most_one_multiply_the_votes_of_the_k_nearest(scale):
    distances = cdist(Q + 0.25, X)
    nearest = distances.argsort(axis=1, kind="stable")[:, :5]
    votes = SHARES[nearest] / np.take_along_axis(distances, nearest, 1)
    model = KNeighborsRegressor(weights="distance").fit(X, Y, SHARES * scale)
    assert_allclose(model.predict(Q + 0.25), np.average(Y[nearest], 1, votes))


def test_a_fraction_above_one_fills_the_places_of_its_whole_part():
    model = KNeighborsClassifier(3).fit([[0], [1], [2]], list("abc"), [2.5, 0.5, 1])
    assert_allclose(model.predict_proba([[0], [2]]), [[5 / 6, 1 / 6, 0], [5 / 11, 2 / 11, 4 / 11]])


def test_rows_of_no_weight_are_passed_over_but_still_listed():
    rows, y, weights = [[0], [1], [5]], list("aab"), [0, 0, 1]
    model = KNeighborsClassifier(1).fit(rows, y, weights)
    assert model.predict_proba([[0]]).tolist() == [[0, 1]]
    assert model.kneighbors([[0]], return_distance=False).tolist() == [[0]]
    with pytest.raises(ValueError, match="query row 0 has only 1 neighbors"):
        model.set_params(n_neighbors=2).predict([[0]])
    with pytest.raises(ValueError, match="No neighbors found"):
        RadiusNeighborsClassifier(2).fit(rows, y, weights).predict([[0]])
    with pytest.warns(UserWarning, match="no neighbors"):
        assert np.isnan(RadiusNeighborsRegressor(2).fit(rows, [1, 2, 3], weights).predict([[0]]))


@pytest.mark.parametrize("model", [KNeighborsRegressor(4), RadiusNeighborsRegressor(2)], ids=repr)
def test_a_row_is_left_out_with_all_its_copies(model):
    expected = model_selection.cross_val_predict(
        model, X, Y, cv=model_selection.LeaveOneOut(), params={"sample_weight": COUNTS}
    )
    assert_array_equal(model.fit(X, Y, COUNTS).predict(None), expected)


@pytest.mark.parametrize(
    "model", [KNeighborsClassifier(class_weight="balanced"), KNeighborsRegressor()]
)
def test_batches_with_and_without_weights_make_one_fit(model):
    model.fit(X[:20], Y[:20]).partial_fit(X[20:40], Y[20:40], sample_weight=COUNTS[20:40])
    model = pickle.loads(pickle.dumps(model))
    model.partial_fit(X[40:45], Y[40:45], sample_weight=np.zeros(5)).partial_fit(X[45:], Y[45:])
    with pytest.raises(ValueError, match="negative"):
        model.partial_fit(X[:1], Y[:1], sample_weight=[-1])
    counts = np.r_[[1] * 20, COUNTS[20:40], [0] * 5, [1] * 15]
    assert_array_equal(answers(model), answers(repeated(model, counts=counts)))
    assert_array_equal(answers(model.fit(X, Y)), answers(sklearn.clone(model).fit(X, Y)))


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1], "shape"),
        ([1, -1, 1], "negative at row 1"),
        ([1, np.nan, 1], "NaN at row 1"),
        ([0, 0, 0], "Every sample_weight is zero"),
        ([1e308] * 3, "too large"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        KNeighborsRegressor(1).fit(X[:3], Y[:3], weights)


@pytest.mark.parametrize("weights", [SHARES * 6, np.full(60, 1000)])
def test_large_weights_that_are_hardly_counts_get_a_warning(weights):
    with pytest.warns(UserWarning, match="divide them by the largest"):
        KNeighborsClassifier().fit(X, Y, weights)


@pytest.mark.parametrize("scoring", [None, "f1_macro", "roc_auc_ovr"])
@pytest.mark.parametrize("weights", [COUNTS, SHARES])
def test_the_sweep_scores_as_scikit_learns_refits_do(weights, scoring):
    grid = {"n_neighbors": [1, 4, 30], "weights": ["uniform", "gaussian"]}
    ours, theirs = (
        library.GridSearchCV(KNeighborsClassifier(), grid, cv=3, scoring=scoring).fit(
            X, Y, sample_weight=weights
        )
        for library in (model_selection, their_selection)
    )
    assert_allclose(ours.cv_results_["mean_test_score"], theirs.cv_results_["mean_test_score"])
    assert_array_equal(answers(ours), answers(theirs))


def test_a_scorer_that_takes_no_weights_gets_a_warning():
    search = model_selection.GridSearchCV(
        KNeighborsRegressor(), {"n_neighbors": [2]}, cv=2, scoring=lambda model, X, y: 1
    )
    with pytest.warns(UserWarning, match="takes no sample_weight"):
        search.fit(X, Y, sample_weight=SHARES)


def test_weights_reach_a_pipelines_last_step_by_name_and_by_routing():
    folds = list(model_selection.KFold(3).split(X))
    expected, weighted = [], []
    for train, test in folds:
        scaler = MaxAbsScaler().fit(X[train])
        model = repeated(KNeighborsRegressor(), scaler.transform(X[train]), Y[train], COUNTS[train])
        expected.append(model.score(scaler.transform(X[test]), Y[test]))
        weighted.append(model.score(scaler.transform(X[test]), Y[test], COUNTS[test]))
    pipeline = nearkin.make_pipeline(MaxAbsScaler(), KNeighborsRegressor())
    params = {"kneighborsregressor__sample_weight": COUNTS}
    found = model_selection.cross_val_score(pipeline, X, Y, cv=folds, params=params)
    assert_array_equal(found, expected)
    with sklearn.config_context(enable_metadata_routing=True):
        model = KNeighborsRegressor().set_fit_request(sample_weight=True)
        pipeline = their_pipeline.make_pipeline(
            MaxAbsScaler(), model.set_score_request(sample_weight=True)
        )
        found = their_selection.cross_val_score(
            pipeline, X, Y, cv=folds, params={"sample_weight": COUNTS}
        )
    assert_array_equal(found, weighted)


@pytest.mark.filterwarnings("error")
def test_weights_count_as_copies_in_the_area_of_each_class_against_each():
    train, test = np.split(np.arange(len(X)), 2)
    options = {"cv": [(train, test)], "scoring": "roc_auc_ovo"}
    search = model_selection.GridSearchCV(KNeighborsClassifier(), {}, **options)
    model = KNeighborsClassifier().fit(X[train], Y[train], COUNTS[train])
    copies = test.repeat(COUNTS[test])
    expected = roc_auc_score(Y[copies], model.predict_proba(X[copies]), multi_class="ovo")
    assert_allclose(search.fit(X, Y, sample_weight=COUNTS).best_score_, expected)
