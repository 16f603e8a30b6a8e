import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.impute import SimpleImputer as Reference

from nearkin.preprocessing import SimpleImputer


@pytest.mark.filterwarnings("ignore:Skipping features")
@pytest.mark.parametrize("strategy", ["mean", "median", "most_frequent", "constant"])
@pytest.mark.parametrize("marker", [np.nan, -200])
@pytest.mark.parametrize("keep_empty", [False, True])
def test_numbers_are_filled_as_by_scikit_learn(strategy, marker, keep_empty):
    rng = np.random.default_rng(0)
    train, test = np.where(rng.random((2, 30, 4)) < 0.2, marker, rng.integers(9, size=(2, 30, 4)))
    train[:, 1], train[:, 2] = marker, 4
    options = {"missing_values": marker, "strategy": strategy, "keep_empty_features": keep_empty}
    ours, theirs = (k(add_indicator=True, **options).fit(train) for k in (SimpleImputer, Reference))
    assert_allclose(ours.transform(test), theirs.transform(test), rtol=1e-14)
    assert_allclose(ours.statistics_, theirs.statistics_.astype(float), rtol=1e-14)
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert_array_equal(ours.inverse_transform(ours.transform(train)), train)


@pytest.mark.parametrize(
    ("strategy", "fill"), [("most_frequent", "x"), ("constant", "missing_value")]
)
def test_every_missing_marker_among_text_is_a_gap(strategy, fill):
    column = [["y"], ["x"], [None], [np.nan], [pd.NA]]
    filled = SimpleImputer(strategy=strategy).fit_transform(column)
    assert filled.ravel().tolist() == ["y", "x", fill, fill, fill]


def test_a_function_can_choose_the_fill():
    assert SimpleImputer(strategy=np.max).fit_transform([[1], [None], [7], [2]])[1, 0] == 7


def test_nullable_numbers_are_filled_with_a_number():
    frame = pd.DataFrame({"a": [1, None], "b": [2.5, None]}).convert_dtypes()
    assert SimpleImputer(strategy="constant").fit_transform(frame)[1].tolist() == [0, 0]


def test_a_text_marker_among_numbers():
    assert SimpleImputer(missing_values="?").fit_transform([[1], ["?"], [2]])[1, 0] == 1.5


def test_a_fraction_is_not_cut_to_fit_whole_numbers():
    imputer = SimpleImputer(missing_values=0, strategy="constant", fill_value=0.5)
    assert imputer.fit_transform(np.array([[0], [3]]))[0, 0] == 0.5


def test_dropping_an_empty_column_warns_and_names_it():
    with pytest.warns(UserWarning, match="'b'"):
        filled = SimpleImputer().fit_transform(pd.DataFrame({"a": [1.0], "b": [np.nan]}))
    assert filled.shape == (1, 1)


@pytest.mark.parametrize(
    ("options", "X", "message"),
    [
        ({}, [["a"], [None]], "text 'a' at row 0, column 0"),
        ({"missing_values": 0}, [[1], [np.nan]], "NaN at row 1"),
        ({"strategy": "constant", "fill_value": "x"}, [[1]], "'fill_value' parameter"),
        ({"strategy": "mode"}, [[1]], "'strategy' parameter"),
    ],
)
def test_bad_input_is_refused_with_its_cause(options, X, message):
    with pytest.raises(ValueError, match=message):
        SimpleImputer(**options).fit(X)
