import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse

from nearkin.base._validation import (
    RowError,
    as_labels,
    as_numbers,
    as_random_state,
    as_rows,
    as_sample_weight,
    check_choice,
    check_count,
    check_same_length,
)


@pytest.mark.parametrize("dtype", [np.float64, np.float32, np.uint8])
def test_rows_of_a_kept_type_are_not_copied(dtype):
    X = np.arange(12, dtype=dtype).reshape(3, 4)[:, ::2]
    assert as_rows(X, "X") is X


@pytest.mark.parametrize(
    "X",
    [
        [[1, 2], [3, 4]],
        np.array([[1, 2], [3, 4]], dtype=np.int8),
        np.array([[1, 2], [3, 4]], dtype=np.float16),
        np.array([[1, 2], [3, 4]], dtype=">f8"),
        np.array([[1, 2.0], [Decimal(3), np.float32(4)]], dtype=object),
        np.ma.array([[1, 2], [3, 4]]),
        pd.DataFrame({"a": pd.array([1, 3], dtype="Int64"), "b": [2.0, 4.0]}),
        pl.DataFrame({"a": [1, 3], "b": [2.0, 4.0]}),
        pa.table({"a": [1, 3], "b": [2.0, 4.0]}),
    ],
)
def test_other_numbers_become_float64(X):
    rows = as_rows(X, "X")
    assert type(rows) is np.ndarray
    assert rows.dtype == np.float64
    assert rows.tolist() == [[1, 2], [3, 4]]


def test_booleans_become_bytes():
    rows = as_rows([[True, False]], "X")
    assert (rows.dtype, rows.tolist()) == (np.uint8, [[1, 0]])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, 2], [3, np.nan]], "Q contains NaN at row 1, column 1"),
        ([[1, None]], "Q contains NaN at row 0, column 1"),
        (pd.DataFrame({"a": [1.0, 2], "b": pd.array([1, None])}), "NaN at row 1, column 1"),
        ([[1, 2], [-np.inf, 4]], "Q contains infinity .* at row 1, column 0"),
        ([[1, 2], [3, 10**400]], "Q contains infinity .* at row 1, column 1"),
        ([[1, 2], [3, "four"]], "text 'four' at row 1, column 1"),
        (pd.DataFrame({"a": [1], "zip": ["01234"]}), "text '01234' at row 0, column 1"),
        ([[1, 2], [3]], "row 0 has 2 values and row 1 has 1"),
        ([[1j]], "Complex data not supported"),
        (np.ma.array([[1, 2]], mask=[[0, 1]]), "masked value at row 0, column 1"),
        ([1, 2], r"Reshape your data with Q.reshape\(1, -1\)"),
        (np.zeros((2, 2, 2)), "got 3D"),
        (np.zeros((2, 0)), "0 feature"),
    ],
)
def test_bad_rows_are_refused_by_argument_and_place(X, message):
    with pytest.raises(ValueError, match=message):
        as_rows(X, "Q")


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (sparse.eye_array(2), "X is sparse"),
        (np.array([["2020-01-01"]], dtype="datetime64[D]"), "datetime64"),
        ([[1, {}]], "row 0, column 1"),
    ],
)
def test_rows_of_the_wrong_type_are_refused(X, message):
    with pytest.raises(TypeError, match=message):
        as_rows(X, "X")


def test_allowing_nan_does_not_allow_infinity():
    assert np.isnan(as_rows([[np.nan]], "X", allow_nan=True)).all()
    with pytest.raises(ValueError, match="infinity"):
        as_rows([[np.nan, np.inf]], "X", allow_nan=True)


def test_numbers_keep_their_shape():
    assert as_numbers([1, 2], "y").tolist() == [1.0, 2.0]
    with pytest.raises(ValueError, match=r"y contains NaN at row 1\."):
        as_numbers([1, np.nan], "y")


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (["a", None], "NaN or None at row 1"),
        (["a", float("nan")], "NaN or None at row 1"),
        (pd.Series(["a", pd.NA], dtype="string"), "NaN or None at row 1"),
        (["a", 1], "mixes text with other values"),
        ([1.0, 2.5], "continuous. y holds 2.5 at row 1"),
        (np.array([1, 2.5], dtype=object), "continuous"),
        ("a", "1d array"),
    ],
)
def test_bad_labels_are_refused(y, message):
    with pytest.raises(ValueError, match=message):
        as_labels(y)


def test_whole_labels_in_an_object_array_become_integers():
    assert as_labels(np.array([3, 1], dtype=object)).dtype.kind == "i"


@pytest.mark.parametrize(
    ("weights", "message"),
    [([1, -1], "negative at row 1"), ([0, 0], "zero"), ([1], "2 rows"), ([1, np.nan], "NaN")],
)
def test_bad_sample_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        as_sample_weight(weights, 2)


def test_unequal_lengths_are_named():
    with pytest.raises(ValueError, match="X has 2, y has 3"):
        check_same_length(X=sparse.eye_array(2), y=[1, 2, 3], groups=None)


def test_seeds_give_numpys_legacy_stream():
    assert as_random_state(3).rand() == np.random.RandomState(3).rand()
    with pytest.raises(ValueError, match="random_state"):
        as_random_state(-1)


@pytest.mark.parametrize("value", [0, 2.0, True, "2", None])
def test_a_count_is_a_positive_integer(value):
    with pytest.raises(ValueError, match="'k' parameter must be an int of at least 1"):
        check_count("k", value)


@pytest.mark.parametrize("value", ["c", ["a"], np.array(["a", "b"])])
def test_a_wrong_choice_lists_the_right_ones(value):
    with pytest.raises(TypeError, match="one of 'a', 'b'"):
        check_choice("mode", value, ("a", "b"))


@pytest.mark.parametrize("bad", [np.nan, np.inf, "row 7", {}])
def test_an_error_carries_its_row_and_can_be_renumbered_after_pickling(bad):
    with pytest.raises(RowError) as caught:
        as_rows([[0, 0], [0, bad]], "X")
    assert caught.value.row == 1
    moved = pickle.loads(pickle.dumps(caught.value)).at(41)
    assert (moved.row, type(moved)) == (41, caught.type)
    assert str(moved) == str(caught.value).replace("at row 1,", "at row 41,") != str(caught.value)
