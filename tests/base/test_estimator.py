import dataclasses
import inspect
import pickle
import re
import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import sklearn
from sklearn.linear_model import LogisticRegression, Ridge

import nearkin
from nearkin.base._errors import NotFittedError
from nearkin.base._estimator import clone, is_classifier
from nearkin.base._transformer import Transformer
from nearkin.base._validation import as_rows


class Shift(Transformer):
    def __init__(self, by=1, inner=None):
        self.by = by
        self.inner = inner

    def fit(self, X, y=None, sample_weight=None):
        self._record_columns(X, as_rows(X, "X").shape)
        return self

    def transform(self, X):
        self._require_fitted()
        rows = as_rows(X, "X")
        self._check_columns(X, rows.shape)
        return rows + self.by


def test_nested_parameters_are_read_and_set():
    outer = Shift(inner=Shift(by=2))
    assert outer.get_params()["inner__by"] == 2
    outer.set_params(inner__by=5, inner=Shift())
    assert repr(outer) == "Shift(inner=Shift(by=5))"
    with pytest.raises(ValueError, match="Invalid parameter 'bye'"):
        outer.set_params(bye=1)


@pytest.mark.parametrize("copy", [clone, sklearn.clone])
def test_a_clone_is_unfitted_and_shares_nothing(copy):
    original = Shift(by=[1], inner=Ridge(alpha=3)).set_output(transform="pandas").fit([[0]])
    twin = copy(original)
    assert not hasattr(twin, "n_features_in_")
    assert (twin.by, twin.inner.alpha) == ([1], 3)
    assert twin.by is not original.by
    assert twin.inner is not original.inner
    assert isinstance(twin.fit_transform([[0]]), pd.DataFrame)


def test_the_unfitted_error_is_scikit_learns_too_and_pickles():
    with pytest.raises(sklearn.exceptions.NotFittedError, match="Shift") as caught:
        Shift().transform([[0]])
    copied = pickle.loads(pickle.dumps(caught.value))
    assert isinstance(copied, NotFittedError)
    assert copied.args == caught.value.args


def test_estimators_work_without_loading_other_libraries():
    script = """
import sys
from nearkin.estimators import KNeighborsClassifier
assert KNeighborsClassifier(1).fit([[0], [1]], ["a", "b"]).score([[0.9]], ["b"]) == 1
try:
    KNeighborsClassifier().predict([[0]])
except ValueError as error:
    print(type(error).__name__, *{"sklearn", "scipy", "pandas"} & sys.modules.keys())
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout.split() == ["NotFittedError"], done.stderr


@pytest.mark.parametrize("frame", [pd.DataFrame, pl.DataFrame, pa.table])
def test_column_names_must_match_those_of_fit(frame):
    shift = Shift().fit(frame({"a": [1], "b": [2]}))
    assert shift.get_feature_names_out().tolist() == ["a", "b"]
    with pytest.raises(ValueError, match="same order"):
        shift.transform(frame({"b": [2], "a": [1]}))
    with pytest.raises(ValueError, match=r"unseen at fit time:\n- c\n.*missing:\n- b"):
        shift.transform(frame({"a": [1], "c": [2]}))
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        shift.transform([[1, 2]])
    assert shift.fit([[1, 2]]).get_feature_names_out().tolist() == ["x0", "x1"]


def test_output_frames_follow_the_estimator_and_then_the_global_setting():
    X = pd.DataFrame({"a": [1, 2]}, index=["p", "q"])
    with sklearn.config_context(transform_output="pandas"):
        pd.testing.assert_frame_equal(Shift().fit_transform(X), X + 1.0)
        as_polars = Shift().set_output(transform="polars").fit_transform(X)
    assert as_polars.to_dict(as_series=False) == {"a": [2, 3]}
    assert type(Shift().fit_transform(X)) is np.ndarray


def test_metadata_requests_exist_only_for_real_arguments_and_survive_cloning():
    assert not hasattr(Shift(), "set_transform_request")
    with pytest.raises(RuntimeError, match="enable_metadata_routing"):
        Shift().set_fit_request(sample_weight=True)
    with sklearn.config_context(enable_metadata_routing=True):
        twin = clone(Shift().set_fit_request(sample_weight="w"))
        assert twin.get_metadata_routing().consumes("fit", ["w", "v"]) == {"w"}
        with pytest.raises(TypeError, match="groups"):
            twin.set_fit_request(groups=True)


def test_classifiers_of_scikit_learn_are_recognised():
    assert [is_classifier(e) for e in (LogisticRegression(), Ridge(), Shift())] == [1, 0, 0]


def test_a_class_takes_the_parameters_of_its_base_after_its_own():
    parameters = inspect.signature(nearkin.KNeighborsRegressor).parameters
    assert [p.name for p in parameters.values() if p.kind != p.KEYWORD_ONLY] == ["n_neighbors"]
    assert parameters["leaf_size"].default == 30
    assert not dataclasses.is_dataclass(nearkin.KNeighborsRegressor())


@pytest.mark.parametrize(
    ("parameters", "wanted"),
    [
        ({"algorithm": np.ones(2)}, "one of 'auto', 'kd_tree', 'ball_tree', 'brute'"),
        ({"leaf_size": True}, "an int of at least 1"),
        ({"metric_params": [1]}, "a dict or None"),
        ({"novelty": "yes"}, "one of True, False"),
        ({"contamination": 0.6}, "one of 'auto' or a number in (0, 0.5]"),
    ],
)
def test_a_parameter_is_held_to_its_annotation_even_in_a_subclass(parameters, wanted):
    class Subclass(nearkin.LocalOutlierFactor):
        def __init__(self, **parameters):
            super().__init__(**parameters)

    [name] = parameters
    with pytest.raises(ValueError, match=re.escape(f"{name!r} parameter must be {wanted}. Got")):
        Subclass(**parameters).fit([[0], [1], [2]])
