import math

import numpy as np
import pandas as pd
import pytest

from nearkin import KNeighborsClassifier
from nearkin.textbook import KNNClassify


@pytest.mark.parametrize("p", [0.5, 1, 2, 3, math.inf])
@pytest.mark.parametrize("k", [1, 4, 9])
def test_the_fast_classifier_agrees_with_it(k, p):
    rng = np.random.default_rng(k)
    smooth, tied = rng.normal(size=(90, 3)), rng.integers(4, size=(90, 2))
    y = rng.choice(list("abcd"), size=60)
    for X in (smooth, tied):
        fast = KNeighborsClassifier(k, p=p, tie_break="nearest").fit(X[:60], y)
        assert fast.predict(X[60:]).tolist() == KNNClassify(k, p).fit(X[:60], y).predict_y(X[60:])


def test_a_tied_vote_goes_to_the_nearest_class():
    assert KNNClassify(k=2).fit([[0], [10]], ["b", "a"]).predict_y([[1], [9]]) == ["b", "a"]


@pytest.mark.parametrize(("unit", "p"), [(1, 100), (1e196, 2), (1e-204, 2)])
def test_powers_beyond_a_float_still_rank(unit, p):
    X = [[3e4 * unit], [2e4 * unit], [1e4 * unit]]
    assert KNNClassify(1, p).fit(X, [0, 1, 2]).predict_y([[0]]) == [2]


def test_frames_and_small_integers_are_read_as_numbers():
    X = np.array([[0], [100], [255]], dtype=np.uint8)
    model = KNNClassify(k=1).fit(pd.DataFrame(X), pd.Series(list("abc"), index=[2, 1, 0]))
    assert model.score(list(np.uint8([[99], [1]])), ["b", "c"]) == 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: KNNClassify(3).fit([[0], [1]], [0, 1]), "from 1 to the 2 points"),
        (lambda: KNNClassify(1, 0).fit([[0]], [0]), "p must be above 0"),
        (lambda: KNNClassify(1).fit([[0], [1]], [0]), "2 points and 1 labels"),
        (lambda: KNNClassify(1).fit([[0, 1], [1, math.nan]], [0, 1]), "Row 1, column 1"),
        (lambda: KNNClassify(1).fit([[0]], [0]).predict_y([[0, 1]]), "2 coordinates, not 1"),
        (lambda: KNNClassify(1).fit([[0]], [0]).predict_y([0]), "not a point"),
        (lambda: KNNClassify().predict_y([[0]]), "Call fit first"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
