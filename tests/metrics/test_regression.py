import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as reference

from nearkin import metrics

NAMES = ["mean_absolute_error", "mean_squared_error", "root_mean_squared_error", "r2_score"]


@pytest.mark.parametrize(
    ("name", "multioutput"),
    [(n, m) for n in NAMES for m in ("uniform_average", "raw_values", [1, 2, 3])]
    + [("r2_score", "variance_weighted")],
)
def test_scores_match_scikit_learn(name, multioutput):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(40, 3)) * [1, 5, 20]
    predicted = truth + rng.normal(size=(40, 3))
    ours, theirs = getattr(metrics, name), getattr(reference, name)
    for weights in (None, rng.integers(3, size=40)):
        options = {"sample_weight": weights, "multioutput": multioutput}
        assert_allclose(ours(truth, predicted, **options), theirs(truth, predicted, **options))
    assert_allclose(ours(truth[:, 0], predicted[:, :1]), theirs(truth[:, 0], predicted[:, 0]))


def test_a_constant_target_scores_zero_or_one():
    assert metrics.r2_score([0.1] * 3, [0.2] * 3) == 0
    assert metrics.r2_score([0.1] * 3, [0.1] * 3) == 1
    assert metrics.r2_score([9, 0.1, 0.1, 0.1], [0.2] * 4, sample_weight=[0, 1, 2, 3]) == 0
    assert metrics.r2_score([0.1] * 3, [0.2] * 3, force_finite=False) == -np.inf


@pytest.mark.parametrize("unit", [1e-200, 1e200])
def test_extreme_units_change_nothing(unit):
    truth, predicted = np.array([1.0, 2, 3]) * unit, np.array([1.0, 2, 4]) * unit
    assert metrics.r2_score(truth, predicted) == pytest.approx(0.5, rel=1e-14)
    error = metrics.root_mean_squared_error(truth, predicted)
    assert error / unit == pytest.approx(3**-0.5, rel=1e-14)


def test_r2_of_one_row_warns():
    with pytest.warns(metrics.UndefinedMetricWarning, match="one row"):
        assert np.isnan(metrics.r2_score([1], [1]))


@pytest.mark.parametrize(
    ("predicted", "options", "message"),
    [
        ([1, np.inf], {}, "y_pred contains infinity.* at row 1"),
        (["a", "b"], {}, "y_pred holds the text 'a'"),
        ([1, 2, 3], {}, "one prediction for each"),
        ([1, 2], {"multioutput": [1, 2]}, "needs 1 weights"),
    ],
)
def test_bad_input_is_refused_with_its_cause(predicted, options, message):
    with pytest.raises(ValueError, match=message):
        metrics.r2_score([1, 2], predicted, **options)
