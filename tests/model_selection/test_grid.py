import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn.base
import sklearn.metrics
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import linear_model, neighbors, pipeline, preprocessing
from sklearn import model_selection as reference
from sklearn.utils.estimator_checks import check_estimator

from nearkin import KNeighborsClassifier, KNeighborsRegressor, make_pipeline, metrics
from nearkin.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneOut,
    ShuffleSplit,
    cross_val_predict,
    cross_val_score,
)
from nearkin.model_selection._scoring import SCORERS
from nearkin.preprocessing import StandardScaler

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 3)) * [1, 10, 100]
NUMBERS = X[:, 0] + RNG.normal(size=60) / 2
Y = np.digitize(NUMBERS, [-0.5, 0.5])


def scaled_knn():
    return make_pipeline(StandardScaler(), KNeighborsClassifier())


def scaled_reference():
    return pipeline.make_pipeline(preprocessing.StandardScaler(), neighbors.KNeighborsClassifier())


def test_results_match_scikit_learn():
    grid = [
        {
            "kneighborsclassifier__n_neighbors": np.arange(1, 8, 3),
            "kneighborsclassifier__p": [1, 2],
        },
        {"kneighborsclassifier__weights": ["distance", "uniform"]},
    ]
    options = {"scoring": ["accuracy", "f1_macro"], "refit": "f1_macro", "cv": 3}
    frame = pd.DataFrame(X, columns=list("abc"), index=np.arange(60)[::-1])
    ours = GridSearchCV(scaled_knn(), grid, return_train_score=True, **options).fit(frame, Y)
    theirs = reference.GridSearchCV(scaled_reference(), grid, return_train_score=True, **options)
    theirs.fit(frame, Y)
    assert list(ours.cv_results_) == list(theirs.cv_results_)
    found, expected = (pd.DataFrame(s.cv_results_).iloc[:, 4:] for s in (ours, theirs))
    pd.testing.assert_frame_equal(found, expected, check_dtype=False)
    assert (ours.cv_results_["mean_fit_time"] > 0).all()
    assert (ours.best_params_, ours.best_index_) == (theirs.best_params_, theirs.best_index_)
    assert ours.best_score_ == pytest.approx(theirs.best_score_)
    ours = pickle.loads(pickle.dumps(ours))
    assert_allclose(ours.predict_proba(frame), theirs.predict_proba(frame))
    assert ours.score(frame, Y) == pytest.approx(theirs.score(frame, Y))
    assert list(ours.feature_names_in_) == ["a", "b", "c"]


@pytest.mark.parametrize("scoring", SCORERS)
def test_each_named_scorer_matches_scikit_learn(scoring):
    y = Y > 0 if scoring in ("precision", "recall", "f1", "roc_auc") else Y
    fitted = scaled_knn().fit(X[:30], y[:30])
    expected = sklearn.metrics.get_scorer(scoring)(fitted, X[30:], y[30:])
    assert SCORERS[scoring](fitted, X[30:], y[30:]) == pytest.approx(expected, rel=1e-13)


@pytest.mark.parametrize(
    "cv",
    [None, 3, reference.GroupKFold(3), GroupKFold(2), [(X[:, 0] > 0, X[:, 0] <= 0)]],
    ids=["default", "number", "theirs", "ours", "masks"],
)
def test_cross_val_score_matches_scikit_learn_for_any_cv(cv):
    groups = np.arange(60) % 7 if hasattr(cv, "split") else None
    expected = reference.cross_val_score(scaled_reference(), X, Y, groups=groups, cv=cv)
    assert_allclose(cross_val_score(scaled_knn(), X.tolist(), Y, groups=groups, cv=cv), expected)


def test_any_estimator_can_be_tuned_and_given_fit_arguments():
    weights, grid = RNG.random(60), {"alpha": [1, 1000]}
    ours, theirs = (
        kind(linear_model.RidgeClassifier(), grid, scoring="roc_auc", cv=3)
        .fit(X, Y > 0, sample_weight=weights)
        .cv_results_["mean_test_score"]
        for kind in (GridSearchCV, reference.GridSearchCV)
    )
    assert ours == pytest.approx(theirs)


def test_the_last_step_can_be_swapped():
    grid = [
        {"kneighborsclassifier": [linear_model.RidgeClassifier()]},
        {"kneighborsclassifier__n_neighbors": [1, 30]},
    ]
    ours = GridSearchCV(scaled_knn(), grid, cv=3).fit(X, Y).cv_results_
    theirs = reference.GridSearchCV(scaled_reference(), grid, cv=3).fit(X, Y).cv_results_
    assert_allclose(ours["mean_test_score"], theirs["mean_test_score"])


@pytest.mark.parametrize("method", ["predict", "predict_proba"])
def test_cross_val_predict_matches_scikit_learn(method):
    expected = reference.cross_val_predict(scaled_reference(), X, Y, method=method)
    assert_allclose(cross_val_predict(scaled_knn(), X, Y, method=method, n_jobs=-1), expected)
    both = cross_val_predict(scaled_knn(), X, np.c_[Y, Y], method=method, cv=3)
    assert np.shape(both) == ((60, 2) if method == "predict" else (2, 60, 3))


def test_the_scaler_never_sees_the_test_rows():
    means = cross_val_score(scaled_knn(), X, Y, cv=[(range(40), range(40, 60))], scoring=first_mean)
    assert_allclose(means, [X[:40, 0].mean()])


def first_mean(fitted, X, y):
    return fitted[0].mean_[0]


def test_a_k_that_does_not_fit_warns_and_ranks_last():
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [41, 40, 1]}, cv=3)
    with pytest.warns(UserWarning, match="3 of 9 scores failed.*n_neighbors = 41"):
        search.fit(X, Y)
    assert np.isnan(search.cv_results_["mean_test_score"][0])
    assert search.cv_results_["rank_test_score"][0] == 3
    assert search.best_index_ > 0
    with pytest.raises(ValueError, match="n_neighbors = 41"):
        search.set_params(error_score="raise").fit(X, Y)


@pytest.mark.parametrize("cv", [3, LeaveOneOut()])
@pytest.mark.parametrize("error_score", [np.nan, 0])
def test_a_grid_in_which_no_k_fits_is_an_error(cv, error_score):
    grid = {"n_neighbors": [60, 99]}
    with pytest.raises(ValueError, match=r"failed on every split.*n_neighbors = 60"):
        GridSearchCV(KNeighborsClassifier(), grid, cv=cv, error_score=error_score).fit(X, Y)


def test_undefined_scores_never_win():
    search = GridSearchCV(KNeighborsRegressor(), {"n_neighbors": [1, 2]}, cv=LeaveOneOut())
    with pytest.warns(UserWarning, match="R²"), pytest.raises(ValueError, match="none is best"):
        search.fit(X, NUMBERS)


def test_refit_can_be_left_out_or_decided_by_a_function():
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1, 2, 3]}, refit=lambda _: 1)
    assert search.fit(X, Y).best_estimator_.n_neighbors == 2
    search.set_params(refit=False).fit(X, Y)
    assert "n_neighbors" in search.best_params_
    with pytest.raises(AttributeError, match="refit=False"):
        search.predict(X)
    assert not hasattr(search, "best_estimator_")


def test_a_search_can_itself_be_cross_validated():
    search = GridSearchCV(scaled_knn(), {"kneighborsclassifier__n_neighbors": [1, 5]}, cv=2)
    expected = reference.cross_val_score(search, X, Y, cv=3)
    assert_array_equal(cross_val_score(search, X, Y, cv=3), expected)


def test_the_progress_bar_goes_to_standard_error(capsys):
    GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [1]}, verbose=1).fit(X, Y)
    printed = capsys.readouterr()
    assert "100%" in printed.err
    assert not printed.out


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_check_estimator():
    estimator = make_pipeline(StandardScaler(), KNeighborsRegressor())
    grid = {"kneighborsregressor__n_neighbors": [1, 2]}
    search = GridSearchCV(estimator, grid, cv=2, error_score="raise")
    check_estimator(search, on_skip=None)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"param_grid": {"n_neighbors": 3}}, "at least one value"),
        ({"param_grid": {"weights": "distance"}}, "at least one value"),
        ({"param_grid": {"k": [1]}}, "Invalid parameter 'k'"),
        ({"param_grid": {"n_neighbors": [0]}}, "'n_neighbors' parameter"),
        ({"scoring": "acuracy"}, "such as 'accuracy'"),
        ({"scoring": metrics.f1_score}, "not the metric"),
        ({"scoring": ["accuracy", "f1_macro"]}, "'refit' parameter"),
        ({"scoring": "f1"}, "needs two classes"),
        ({"cv": "loo"}, "'cv' parameter"),
        ({"n_jobs": 0}, "'n_jobs' parameter"),
    ],
)
def test_bad_arguments_are_refused_with_their_cause(options, message):
    with pytest.raises(ValueError, match=message):
        GridSearchCV(KNeighborsClassifier(), **{"param_grid": {}, **options}).fit(X, Y)


def test_cross_val_predict_needs_each_row_tested_once():
    with pytest.raises(ValueError, match="each row once"):
        cross_val_predict(KNeighborsClassifier(), X, Y, cv=ShuffleSplit(random_state=0))


class OlderClassifier:
    """As scikit-learn made them before 1.6, and as other libraries still do."""

    _estimator_type = "classifier"

    def get_params(self, deep=True):
        return {}

    def fit(self, X, y):
        return self


class UntaggedClassifier(OlderClassifier, sklearn.base.BaseEstimator):
    """It inherits tags, which don't say what it is."""


@pytest.mark.parametrize("kind", [OlderClassifier, UntaggedClassifier])
@pytest.mark.parametrize("wrap", [None, make_pipeline, pipeline.make_pipeline])
def test_a_classifier_known_only_by_its_estimator_type_is_stratified(kind, wrap):
    estimator = wrap(kind()) if wrap else kind()
    rows, classes = np.zeros((9, 1)), np.repeat([0, 1, 2], 3)
    scores = cross_val_score(
        estimator, rows, classes, cv=3, scoring=lambda _, X, y: len(np.unique(y))
    )
    assert scores.tolist() == [3, 3, 3]
