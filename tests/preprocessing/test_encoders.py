import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal
from sklearn import preprocessing as reference

from nearkin.preprocessing import OneHotEncoder, OrdinalEncoder

TRAIN = pd.DataFrame(
    {
        "port": ["S", "C", "S", "Q", "S", "C", np.nan, "B", np.nan, "S"],
        "deck": [3, 1, 3, 3, 2, 1, 3, 3, 1, 7],
        "sex": list("mfmfmmffmf"),
    }
)
UNSEEN = pd.DataFrame({"port": ["X", "C"], "deck": [3, 9], "sex": ["m", "?"]})
POOLING = [{}, {"min_frequency": 2}, {"min_frequency": 0.25}, {"max_categories": 2}]
LISTED = [["S", "Q", "C", "B", "Z", np.nan], [1, 2, 3, 7], ["m", "f"]]


def as_text(cells):
    return [[str(cell) for cell in row] for row in cells]


@pytest.mark.filterwarnings("ignore:Found unknown categories")
@pytest.mark.parametrize("options", [*POOLING, {"categories": LISTED}])
@pytest.mark.parametrize("drop", [None, "first", "if_binary"])
@pytest.mark.parametrize("unknown", ["ignore", "infrequent_if_exist"])
def test_one_hot_matches_scikit_learn(options, drop, unknown):
    options = {**options, "drop": drop, "handle_unknown": unknown}
    ours, theirs = (kind(**options).fit(TRAIN) for kind in (OneHotEncoder, reference.OneHotEncoder))
    rows = pd.concat([TRAIN, UNSEEN])
    encoded = theirs.transform(rows)
    assert_array_equal(ours.transform(rows).toarray(), encoded.toarray())
    assert_array_equal(ours.set_params(sparse_output=False).transform(rows), encoded.toarray())
    assert_array_equal(ours.get_feature_names_out(), theirs.get_feature_names_out())
    assert_array_equal(ours.drop_idx_, theirs.drop_idx_)
    assert as_text(ours.categories_) == as_text(theirs.categories_)
    if drop is None:
        for form in (encoded, encoded.toarray()):
            assert as_text(ours.inverse_transform(form)) == as_text(theirs.inverse_transform(form))
    decoded = ours.inverse_transform(ours.transform(TRAIN))
    own = decoded != "infrequent_sklearn"
    assert as_text([decoded[own]]) == as_text([TRAIN.to_numpy()[own]])


def test_one_hot_drops_the_categories_named():
    encoder = OneHotEncoder(drop=["Q", 3, "m"], feature_name_combiner=lambda a, b: f"{a}={b}")
    names = encoder.fit(TRAIN).get_feature_names_out()
    assert " ".join(names) == "port=B port=C port=S port=nan deck=1 deck=2 deck=7 sex=f"
    assert as_text(encoder.inverse_transform(encoder.transform(TRAIN))) == as_text(TRAIN.values)


@pytest.mark.parametrize("options", [*POOLING, {"categories": LISTED}])
@pytest.mark.parametrize("missing", [np.nan, -2])
def test_ordinal_matches_scikit_learn(options, missing):
    options = {**options, "encoded_missing_value": missing}
    options |= {"handle_unknown": "use_encoded_value", "unknown_value": -1}
    ours, theirs = (k(**options).fit(TRAIN) for k in (OrdinalEncoder, reference.OrdinalEncoder))
    rows = pd.concat([TRAIN, UNSEEN])
    codes = theirs.transform(rows)
    assert_array_equal(ours.transform(rows), codes)
    if not any(pool is not None for pool in ours.infrequent_categories_):
        assert as_text(ours.inverse_transform(codes)) == as_text(theirs.inverse_transform(codes))


def test_all_missing_markers_are_one_category():
    column = [["x"], ["y"], [None], [np.nan], [pd.NA], [float("nan")]]
    encoder = OneHotEncoder(sparse_output=False).fit(column)
    assert as_text(encoder.categories_) == [["x", "y", "nan"]]
    assert_array_equal(encoder.transform(column).argmax(axis=1), [0, 1, 2, 2, 2, 2])
    assert_array_equal(OrdinalEncoder().fit_transform(column).ravel(), [0, 1, *[np.nan] * 4])


@pytest.mark.parametrize(
    "make", [pl.DataFrame, pa.table, lambda d: pd.DataFrame(d).convert_dtypes(), pd.DataFrame]
)
def test_frames_of_any_library_are_encoded_alike(make):
    frame = make({"a": ["y", None, "x"], "b": [5, 4, 5]})
    encoder = OneHotEncoder(sparse_output=False).fit(frame)
    assert list(encoder.get_feature_names_out()) == ["a_x", "a_y", "a_nan", "b_4", "b_5"]
    assert_array_equal(encoder.transform(frame)[1], [0, 0, 1, 1, 0])


def test_an_unknown_category_is_named():
    with pytest.raises(ValueError, match=r"column 0: row 0 has 'X'.*\['B', 'C'"):
        OrdinalEncoder().fit(TRAIN).transform(UNSEEN)
    with pytest.warns(UserWarning, match="unknown categories in column 0"):
        OneHotEncoder(handle_unknown="warn").fit([["a"]]).transform([["b"]])


@pytest.mark.parametrize(
    ("encoder", "X", "message"),
    [
        (OneHotEncoder(), [["a"], [1]], r"mixes \['int', 'str'\]"),
        (OneHotEncoder(), ["a", "b"], "Expected 2D array"),
        (OneHotEncoder(drop=["z"]), [["a"]], "'drop' parameter"),
        (OneHotEncoder(categories=[["a", "a"]]), [["a"]], "different values"),
        (OneHotEncoder(categories=[["b"]]), [["a"]], "unknown categories"),
        (OneHotEncoder(min_frequency=1.5), [["a"]], "'min_frequency' parameter"),
        (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=0), [["a"]], "outside"),
        (OrdinalEncoder(dtype=int), [["a"], [None]], "float dtype"),
    ],
)
def test_bad_input_is_refused_with_its_cause(encoder, X, message):
    with pytest.raises((TypeError, ValueError), match=message):
        encoder.fit(X)
