import numpy as np
import pandas as pd
import pytest
from sklearn import impute

from nearkin.estimators import KNeighborsRegressor, KNNImputer, _imputer

nan = np.nan


def with_gaps(rates, n_rows=150, seed=0, levels=None):
    rng = np.random.default_rng(seed)
    X = rng.random((n_rows, len(rates)))
    if levels:
        X = np.floor(X * levels)
    X[rng.random(X.shape) < rates] = nan
    return X


def test_the_donor_is_right_when_one_column_dwarfs_the_rest_in_float32():
    X = np.array([(0, 1e5), (3, 2e5), (10, 3e5), (9, nan)], dtype=np.float32)
    filled = KNNImputer(n_neighbors=1).fit_transform(X)
    assert (filled[3, 1], filled.dtype) == (3e5, np.float32)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_a_row_that_shares_no_column_is_no_donor(weights):
    imputer = KNNImputer(n_neighbors=2, weights=weights).fit([(2, 10), (nan, 50)])
    assert imputer.transform([(3, nan), (nan, nan)]).tolist() == [[3, 10], [2, 30]]


@pytest.mark.parametrize("weights", ["uniform", "distance", "epanechnikov"])
@pytest.mark.parametrize(
    "rates", [[0.1] * 4, [0.6] * 4, [0, 0.1, 0.2, 0.93], [0, 0, 0, 0.98]], ids=str
)
def test_each_gap_is_a_regression_on_that_columns_donors(rates, weights, monkeypatch):
    monkeypatch.setattr(_imputer, "_NEIGHBORS_PER_BLOCK", 500)
    X = with_gaps(rates, levels=4)  # Full of ties, which must go to the lowest rows.
    X[X[:, 0] == 0, 1] = nan  # Gaps that cluster leave shortlists short of donors.
    X = X[~np.isnan(X).all(axis=1)]
    expected = X.copy()
    for column, gaps in enumerate(np.isnan(X).T):
        if gaps.any():
            k = min(4, (~gaps).sum())
            model = KNeighborsRegressor(k, weights=weights, metric="nan_euclidean")
            expected[gaps, column] = model.fit(X[~gaps], X[~gaps, column]).predict(X[gaps])
    filled = KNNImputer(n_neighbors=4, weights=weights).fit_transform(X)
    assert filled.tobytes() == expected.tobytes()


def shared_manhattan(a, b, missing_values):
    shared = (a != missing_values) & (b != missing_values)
    return np.abs(a - b)[shared].mean() if shared.any() else nan


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"weights": "distance", "n_neighbors": 3},
        {"weights": lambda d: np.exp(-d)},
        {"n_neighbors": 500},
        {"add_indicator": True},
        {"keep_empty_features": True},
        {"missing_values": -1},
        {"missing_values": -1, "metric": shared_manhattan},
    ],
    ids=lambda parameters: "-".join(parameters),
)
def test_results_are_scikit_learns(parameters):
    marker = parameters.get("missing_values", nan)
    X = np.nan_to_num(with_gaps([0, 0.2, 1, 0.3, 0], 60), nan=marker)
    queries = np.nan_to_num(with_gaps([0.3] * 5, 20, seed=1), nan=marker)
    ours, theirs = KNNImputer(**parameters).fit(X), impute.KNNImputer(**parameters).fit(X)
    np.testing.assert_allclose(ours.transform(queries), theirs.transform(queries), rtol=1e-9)
    names = theirs.get_feature_names_out().tolist()
    if "keep_empty_features" in parameters:
        names.insert(2, "x2")  # scikit-learn keeps the column but omits its name.
    assert ours.get_feature_names_out().tolist() == names


@pytest.mark.parametrize("copy", [True, False])
def test_only_copy_false_writes_to_the_callers_array(copy):
    X = with_gaps([0.2] * 3)
    expected = KNNImputer().fit_transform(X.copy())
    assert np.array_equal(KNNImputer(copy=copy).fit_transform(X), expected)
    assert np.isnan(X).any() == copy


def test_frames_with_nullable_columns_come_back_as_frames():
    X = pd.DataFrame({"a": [0.0, 1, 9], "b": pd.array([4, None, 8])}, index=list("xyz"))
    filled = KNNImputer(n_neighbors=1).set_output(transform="pandas").fit_transform(X)
    assert filled.loc["y"].to_dict() == {"a": 1, "b": 4}


def test_nan_is_refused_when_another_value_marks_the_gaps():
    with pytest.raises(ValueError, match="NaN at row 1, column 0"):
        KNNImputer(missing_values=-1).fit([[-1], [nan]])
