import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone, is_classifier
from sklearn.decomposition import PCA
from sklearn.utils.estimator_checks import check_estimator

from nearkin import (
    KNeighborsClassifier,
    KNeighborsRegressor,
    NotFittedError,
    Pipeline,
    make_pipeline,
)
from nearkin.preprocessing import MinMaxScaler, SimpleImputer, StandardScaler

X = np.random.default_rng(0).normal(size=(20, 3)) * [1, 10, 100]
Y = np.where(X[:, 0] > 0, "up", "down")


def test_equals_its_steps_used_by_hand():
    pipeline = make_pipeline(StandardScaler(), "passthrough", PCA(2), KNeighborsClassifier(3))
    pipeline = pickle.loads(pickle.dumps(pipeline.fit(X[:15], Y[:15])))
    scaler = StandardScaler().fit(X[:15])
    rows = PCA(2).fit(scaler.transform(X[:15])).transform(scaler.transform(X))
    knn = KNeighborsClassifier(3).fit(rows[:15], Y[:15])
    assert_array_equal(pipeline.predict(X), knn.predict(rows))
    assert_array_equal(pipeline.predict_proba(X), knn.predict_proba(rows))
    assert pipeline.score(X, Y, sample_weight=Y == "up") == knn.score(rows, Y, Y == "up")
    assert list(pipeline.classes_) == ["down", "up"]
    assert is_classifier(pipeline)


def test_offers_only_what_its_steps_offer():
    pipeline = make_pipeline(StandardScaler(), KNeighborsRegressor())
    assert not any(hasattr(pipeline, m) for m in ("predict_proba", "transform", "classes_"))
    with pytest.raises(NotFittedError):
        pipeline.predict(X)
    assert len(pipeline.fit(X, X[:, 0]).predict(X, return_std=True)) == 2


def test_transformers_chain_both_ways():
    pipeline = make_pipeline(StandardScaler(), MinMaxScaler(), StandardScaler())
    assert list(pipeline.named_steps) == ["standardscaler-1", "minmaxscaler", "standardscaler-2"]
    assert_allclose(pipeline.inverse_transform(pipeline.fit_transform(X)), X)
    assert pipeline[:2].transform(X).max() == 1


def test_frames_keep_their_names():
    frame = pd.DataFrame({"a": [1, np.nan, 3]})
    pipeline = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    result = clone(pipeline.set_output(transform="pandas")).fit_transform(frame)
    assert list(result) == list(pipeline.fit(frame).get_feature_names_out())
    assert list(result) == ["a", "missingindicator_a"]


def test_parameters_and_fit_arguments_reach_the_named_step():
    pipeline = Pipeline([("scale", MinMaxScaler()), ("knn", KNeighborsClassifier())])
    pipeline.set_params(scale=StandardScaler(), scale__with_std=False, knn__n_neighbors=1)
    assert pipeline.get_params()["knn__n_neighbors"] == 1
    pipeline.fit(X, Y, scale__sample_weight=np.arange(20) == 4)
    assert_array_equal(pipeline.named_steps.scale.transform(X), X - X[4])
    with pytest.raises(ValueError, match="<step name>__<parameter>"):
        pipeline.set_params(n_neighbors=2)
    with pytest.raises(ValueError, match="<step>__sample_weight"):
        pipeline.fit(X, Y, sample_weight=np.ones(20))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([], "list of .name, estimator."),
        ([StandardScaler()], "list of .name, estimator."),
        ([("a", StandardScaler()), ("a", StandardScaler())], "different names"),
        ([("a", StandardScaler)], r"Write StandardScaler\(\)"),
        ([("a", KNeighborsClassifier()), ("b", KNeighborsClassifier())], "fit and transform"),
    ],
)
def test_malformed_steps_are_refused(steps, message):
    with pytest.raises(TypeError, match=message):
        Pipeline(steps).fit(X, Y)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_passes_check_estimator():
    in_place = {"check_estimators_overwrite_params": "Like scikit-learn's, it fits steps in place."}
    pipeline = make_pipeline(StandardScaler(), KNeighborsRegressor())
    check_estimator(pipeline, expected_failed_checks=in_place, on_skip=None)
