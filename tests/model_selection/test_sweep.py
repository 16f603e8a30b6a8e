"""One search gives exactly the scores of refitting every setting."""

import itertools

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import sklearn.metrics
import sklearn.model_selection
import sklearn.pipeline
from numpy.testing import assert_array_equal

from nearkin import (
    Index,
    KNeighborsClassifier,
    KNeighborsRegressor,
    KNeighborsTransformer,
    Pipeline,
)
from nearkin.base._estimator import clone
from nearkin.model_selection import GridSearchCV, KFold, LeaveOneOut, cross_val_predict
from nearkin.model_selection._scoring import get_scorer
from nearkin.model_selection._sweep import SharedSearch
from nearkin.preprocessing import MinMaxScaler, StandardScaler

WEIGHTS = ["uniform", "distance", "triangular", "epanechnikov", "gaussian"]
VOTES = {"class_weight": [None, "balanced", {"a": 3}], "tie_break": ["label", "nearest"]}
FOLDS = KFold(3, shuffle=True, random_state=0)


def tied_data(n_rows=48):
    """Rows on a coarse grid, so that distances and votes tie and rows repeat."""
    rng = np.random.default_rng(0)
    X = rng.integers(4, size=(n_rows, 2)) * [1.0, 0.1]
    numbers = X[:, 0] + rng.normal(size=n_rows)
    return X, np.array(list("abc"))[np.digitize(numbers, [1, 2.5])], numbers


@pytest.fixture
def searches(monkeypatch):
    """The k of each search that reaches an index."""
    asked, query = [], Index.query

    def counted(self, Q=None, k=5, **options):
        asked.append(k)
        return query(self, Q, k, **options)

    monkeypatch.setattr(Index, "query", counted)
    return asked


def assert_equals_refitting(search, X, y, name="score"):
    scorer = get_scorer(search.scoring if name == "score" else name)
    results = search.cv_results_
    for split, (train, test) in enumerate(search.cv.split(X, y)):
        for position, params in enumerate(results["params"]):
            refit = clone(search.estimator).set_params(**params).fit(X[train], y[train])
            for part, rows in [("test", test), ("train", train)][: 1 + search.return_train_score]:
                score = results[f"split{split}_{part}_{name}"][position]
                assert score == scorer(refit, X[rows], y[rows]), (params, split, part)


def test_voters_predict_the_same_bits_as_refits(searches):
    X, y, _ = tied_data()
    grid = {"n_neighbors": [1, 2, 7, 29, 30], "weights": [*WEIGHTS, np.exp], **VOTES}
    settings = [
        dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())
    ]
    shared = SharedSearch(KNeighborsClassifier(p=1).fit(X[:30], y[:30]), settings)
    voters = map(shared.voter, settings)
    swept = [(voter.predict(X[30:]), voter.predict_proba(X[30:])) for voter in voters]
    assert searches == [30]
    for setting, (labels, shares) in zip(settings, swept, strict=True):
        refit = KNeighborsClassifier(p=1, **setting).fit(X[:30], y[:30])
        assert_array_equal(labels, refit.predict(X[30:]))
        assert_array_equal(shares, refit.predict_proba(X[30:]))


@pytest.mark.parametrize("pipeline", [Pipeline, sklearn.pipeline.Pipeline])
def test_a_pipeline_searches_once_per_fold_scaler_and_p(pipeline, searches):
    X, y, _ = tied_data()
    grid = {"n_neighbors": [1, 4], "weights": ["uniform", "gaussian"], "p": [1, 2]}
    grid = {f"knn__{name}": values for name, values in grid.items()}
    grid |= {"scale": [MinMaxScaler(), "passthrough"], "knn__class_weight": [None, "balanced"]}
    estimator = pipeline([("scale", StandardScaler()), ("knn", KNeighborsClassifier())])
    scoring = ["f1_macro", "roc_auc_ovr"]
    search = GridSearchCV(estimator, grid, cv=FOLDS, scoring=scoring, refit=False).fit(X, y)
    assert searches == [5] * (3 * 2 * 2)
    for name in scoring:
        assert_equals_refitting(search, X, y, name)


@pytest.mark.parametrize("outputs", [1, 2])
def test_regression_and_training_scores(outputs, searches):
    X, _, y = tied_data()
    y = y if outputs == 1 else np.c_[y, y**2]
    grid = {"n_neighbors": [1, 3, 9], "weights": WEIGHTS}
    search = GridSearchCV(KNeighborsRegressor(), grid, cv=FOLDS, return_train_score=True, n_jobs=2)
    search.fit(X, y)
    assert len(searches) == 3 * 2
    assert_equals_refitting(search, X, y)


def test_a_users_scorer_gets_a_whole_estimator(searches):
    def loss_from_shuffling(pipeline, X, y):
        before = pipeline.score(X, y)
        X[:, 0] = X[::-1, 0].copy()
        return before - pipeline.score(X, y) + pipeline["scale"].mean_[0] + pipeline[1].n_neighbors

    X, y, _ = tied_data()
    estimator = Pipeline([("scale", StandardScaler()), ("knn", KNeighborsClassifier())])
    for scoring, per_fold in [
        (loss_from_shuffling, 2),
        (sklearn.metrics.make_scorer(sklearn.metrics.cohen_kappa_score), 1),
    ]:
        searches.clear()
        search = GridSearchCV(estimator, {"knn__n_neighbors": [1, 5, 9]}, cv=FOLDS, scoring=scoring)
        search.fit(X, y)
        assert len(searches) == 3 * per_fold
        assert_equals_refitting(search, X, y)


def test_a_subclass_is_refitted():
    class Contrary(KNeighborsRegressor):
        def fit(self, X, y):
            return super().fit(X, y * self.n_neighbors)

    X, _, y = tied_data()
    search = GridSearchCV(Contrary(), {"n_neighbors": [1, 2]}, cv=FOLDS).fit(X, y)
    assert_equals_refitting(search, X, y)


@pytest.mark.filterwarnings("ignore::nearkin.metrics.UndefinedMetricWarning")
@pytest.mark.parametrize("cv", [LeaveOneOut(), sklearn.model_selection.LeaveOneOut()])
@pytest.mark.parametrize("scoring", [None, "f1_macro", "neg_root_mean_squared_error"])
def test_leave_one_out_is_one_self_query(cv, scoring, searches):
    X, y, numbers = tied_data(14)
    grid = {"n_neighbors": [1, 4, 13], "weights": ["distance", "triangular"]}
    if scoring and scoring.startswith("neg"):
        estimator, y = KNeighborsRegressor(), numbers
    else:
        estimator = KNeighborsClassifier(class_weight={"a": 2})
    search = GridSearchCV(estimator, grid, cv=cv, scoring=scoring).fit(
        pd.DataFrame(X), pd.Series(y)
    )
    assert searches == [13]
    assert_equals_refitting(search, X, y)


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsClassifier(3, class_weight="balanced"),
        KNeighborsClassifier(3, weights=lambda distances: distances <= distances.mean() + 1),
        Pipeline([("scale", MinMaxScaler()), ("knn", KNeighborsClassifier(3))]),
    ],
)
def test_leave_one_out_refits_whatever_else_depends_on_the_rows(estimator, searches):
    X, y, _ = tied_data(14)
    search = GridSearchCV(estimator, {}, cv=LeaveOneOut()).fit(X, y)
    assert len(searches) == 14
    assert_equals_refitting(search, X, y)


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_leave_one_out_predictions_are_one_self_query(method, searches):
    X, y, _ = tied_data(14)
    y[5] = "z"
    knn = KNeighborsClassifier(3, weights="gaussian")
    at_once = cross_val_predict(knn, X, y, cv=LeaveOneOut(), method=method)
    assert len(searches) == 1
    assert_array_equal(at_once, cross_val_predict(knn, X, y, cv=KFold(14), method=method))


@pytest.mark.parametrize("metric", ["seuclidean", "mahalanobis"])
def test_leave_one_out_refits_a_metric_that_is_fitted_from_the_rows(metric, searches):
    X, _, y = tied_data(14)
    search = GridSearchCV(KNeighborsRegressor(metric=metric), {"n_neighbors": [1, 3]})
    search.set_params(cv=LeaveOneOut(), scoring="neg_mean_absolute_error").fit(X, y)
    assert len(searches) == 14
    assert_equals_refitting(search, X, y)


def test_sparse_rows_share_a_search(searches):
    X, y, _ = tied_data()
    X = scipy.sparse.csr_array(X)
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 4]}, cv=FOLDS).fit(X, y)
    assert len(searches) == 3
    assert_equals_refitting(search, X, y)


def test_precomputed_distances_are_split_by_column_too():
    X, y, _ = tied_data()
    distances = np.abs(X[:, None] - X).sum(axis=2)
    found = cross_val_predict(KNeighborsClassifier(metric="precomputed"), distances, y, cv=FOLDS)
    assert_array_equal(found, cross_val_predict(KNeighborsClassifier(p=1), X, y, cv=FOLDS))


def test_a_graph_may_hold_no_more_neighbours_than_the_largest_k():
    X, y, _ = tied_data()
    knn = KNeighborsClassifier(metric="precomputed")
    estimator = Pipeline([("graph", KNeighborsTransformer(n_neighbors=3)), ("knn", knn)])
    search = GridSearchCV(estimator, {"knn__n_neighbors": [1, 4]}, cv=FOLDS, error_score="raise")
    assert_equals_refitting(search.fit(X, y), X, y)
