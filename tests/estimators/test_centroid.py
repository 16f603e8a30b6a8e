"""The nearest centroid, against scikit-learn and where its formulas give 0 / 0."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_matrix, csr_array
from sklearn import neighbors

from nearkin import NearestCentroid

RANDOM = np.random.default_rng(0)
CODES = RANDOM.choice(3, 91, p=[0.6, 0.3, 0.1])
Y = np.array(list("abc"))[CODES]
X = RANDOM.normal(RANDOM.normal(size=(3, 8))[CODES]) * (
    RANDOM.random((91, 8)) < np.linspace(0.3, 1, 8)
)
Q = RANDOM.normal(size=(40, 8)) * (RANDOM.random((40, 8)) < 0.6)


@pytest.mark.parametrize("form", [np.array, csr_array, coo_matrix])
@pytest.mark.parametrize("priors", ["uniform", "empirical", [0.1, 0.2, 0.7]])
@pytest.mark.parametrize("shrink_threshold", [None, 0.6])
@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_it_agrees_with_scikit_learn(metric, shrink_threshold, priors, form):
    options = {"shrink_threshold": shrink_threshold, "priors": priors}
    ours = NearestCentroid(metric, **options).fit(form(X), Y)
    theirs = neighbors.NearestCentroid(metric, **options).fit(X, Y)
    for name in "centroids_", "deviations_", "within_class_std_dev_", "class_prior_":
        assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-13, strict=True)
    assert_array_equal(ours.predict(form(Q)), theirs.predict(Q))
    for name in "decision_function", "predict_proba", "predict_log_proba":
        assert hasattr(ours, name) == hasattr(theirs, name)
        if hasattr(ours, name):
            assert_allclose(getattr(ours, name)(form(Q)), getattr(theirs, name)(Q), atol=1e-12)


@pytest.mark.parametrize("form", [np.array, csr_array])
def test_constant_columns_change_nothing(form):
    plain = NearestCentroid().fit(X[:, -1:], Y)
    rows, queries = (np.c_[each[:, -1], np.full((len(each), 2), [0.1, 0])] for each in (X, Q))
    with pytest.warns(UserWarning, match="Column 1 has zero standard deviation"):
        model, shrunk = (NearestCentroid(shrink_threshold=t).fit(form(rows), Y) for t in (None, 1))
    assert_allclose(model.predict_proba(form(queries)), plain.predict_proba(Q[:, -1:]))
    assert shrunk.centroids_[:, 1:].tolist() == [[0.1, 0]] * 3
    assert not shrunk.deviations_[:, 1:].any()


@pytest.mark.filterwarnings("ignore:Column 0")
def test_an_offset_costs_no_digits_and_a_tie_goes_to_the_first_class():
    model = NearestCentroid().fit(np.array([[2.0], [0]]) + 1e12, ["a", "b"])
    queries = np.array([[0.99], [1], [1.01]]) + 1e12
    assert model.predict(queries).tolist() == ["b", "a", "a"]
    assert model.predict_proba(queries)[1].tolist() == [0.5, 0.5]


def test_sparse_rows_stay_sparse_and_unchanged():
    n = 100_000  # Dense, they would take 80 GB.
    rows = csr_array((np.arange(n) % 3 + 1.0, np.arange(n) % 2, np.arange(n + 1)), shape=(n, n))
    before = rows.data.copy()
    with pytest.warns(UserWarning, match="zero standard deviation"):
        model = NearestCentroid().fit(rows, np.arange(n) % 2)
    assert_array_equal(model.predict_proba(rows).argmax(axis=1), np.arange(n) % 2)
    assert_array_equal(rows.data, before)


@pytest.mark.parametrize(
    ("options", "y", "message"),
    [
        ({"metric": "cosine"}, Y, "'metric'"),
        ({"shrink_threshold": 0}, Y, "'shrink_threshold'"),
        ({"priors": [0.5, 0.5]}, Y, "y has 3 classes"),
        ({"priors": [0, 0, 0]}, Y, "not all zero"),
        ({}, np.ones(91), "1 class"),
        ({}, np.c_[Y, Y], "one output"),
    ],
)
def test_bad_input_is_refused(options, y, message):
    with pytest.raises(ValueError, match=message):
        NearestCentroid(**options).fit(X, y)
