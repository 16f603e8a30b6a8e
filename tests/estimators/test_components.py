"""Neighbourhood components analysis, against its definition and against scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist, pdist
from scipy.special import softmax
from sklearn import neighbors
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning

from nearkin import NeighborhoodComponentsAnalysis as NCA
from nearkin.estimators._components import _objective

X, Y = make_classification(601, 6, n_informative=4, n_redundant=0, n_classes=4, random_state=0)


def test_the_loss_and_its_gradient_follow_the_definition():
    def loss(matrix):
        squares = cdist(X @ matrix.T, X @ matrix.T, "sqeuclidean") + np.diag([np.inf] * len(X))
        return -softmax(-squares, axis=1)[Y[:, None] == Y].sum()

    matrix, *directions = np.random.default_rng(0).normal(size=(4, 3, 6))
    with _objective.objective(X, Y) as evaluate:
        found, gradient = evaluate(matrix)
    assert found == pytest.approx(loss(matrix), rel=1e-12)
    for direction in directions:
        slope = (loss(matrix + 1e-6 * direction) - loss(matrix - 1e-6 * direction)) / 2e-6
        assert (gradient * direction).sum() == pytest.approx(slope, rel=1e-6)


@pytest.mark.parametrize("init", ["auto", "pca", "lda", "identity", "random", np.eye(6)[3:]])
def test_it_learns_the_distances_that_scikit_learn_does(init):
    ours, theirs = (
        kind(3, init=init, max_iter=8, random_state=0).fit(X[:150], Y[:150])
        for kind in (NCA, neighbors.NeighborhoodComponentsAnalysis)
    )
    assert_allclose(pdist(ours.transform(X[:40])), pdist(theirs.transform(X[:40])), rtol=1e-7)
    assert ours.n_iter_ == theirs.n_iter_


def test_threads_and_batches_change_no_bit(monkeypatch):
    models = []
    for threads in 1, 2, 3:
        monkeypatch.setattr(_objective, "thread_count", lambda *_, threads=threads: threads)
        models.append(NCA(max_iter=4).fit(X, Y))
        assert_array_equal(models[-1].components_, models[0].components_)
    one_by_one = np.vstack([models[0].transform(row[None]) for row in X[:50]])
    assert_array_equal(models[0].transform(np.asfortranarray(X))[:50], one_by_one)


def test_an_offset_changes_nothing():
    rows = np.round(X[:100] * 64) / 64
    near, far = (NCA(max_iter=5).fit(rows + offset, Y[:100]) for offset in (0, 2.0**40))
    assert_array_equal(near.components_, far.components_)


def test_too_few_discriminants_still_give_every_component():
    rows = np.c_[Y[:40], Y[:40] ** 2, np.ones(40)]
    model = NCA(2, init="lda").fit(rows, Y[:40])
    assert len(np.unique(model.transform(rows), axis=0)) == 4
    assert model.components_.shape == (2, 3)


def test_a_warm_start_goes_on_and_a_callback_follows():
    seen = []
    model = NCA(2, max_iter=2, callback=lambda flat, number: seen.append(number), verbose=1)
    with pytest.warns(ConvergenceWarning):
        first = model.fit(X[:80], Y[:80]).components_
    assert seen == [1, 2]
    model.set_params(warm_start=True, verbose=0).fit(X[:80], Y[:80])
    assert_array_equal(
        model.components_, NCA(init=first, max_iter=2).fit(X[:80], Y[:80]).components_
    )
    with pytest.raises(ValueError, match="has 6 columns, but X has 5"):
        model.fit(X[:, :5], Y)


@pytest.mark.parametrize(
    ("model", "rows", "message"),
    [
        (NCA(7), X, "n_components is 7"),
        (NCA(4, init="lda"), X, "at most 3 components"),
        (NCA(init=np.ones((7, 6))), X, "init has 7 rows"),
        (NCA(3, init=np.ones((2, 6))), X, "n_components is 3"),
        (NCA(tol=-1), X, "'tol'"),
        (NCA(), X[:1], "1 sample"),
        (NCA(), X * 1e200, "too large"),
    ],
)
def test_bad_input_is_refused(model, rows, message):
    with pytest.raises(ValueError, match=message):
        model.fit(rows, Y[: len(rows)])
