import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics as reference

from nearkin import metrics

WORDS = np.array(["ant", "bee", "cat", "dog"])
PER_CLASS = ["precision_score", "recall_score", "f1_score"]


def sample(seed, n_classes=4):
    """Labels as numbers or text, with and without weights, by the seed."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_classes, size=60)
    predicted = np.where(rng.random(60) < 0.6, truth, rng.integers(n_classes, size=60))
    if seed % 2:
        truth, predicted = WORDS[truth], WORDS[predicted].astype(object)
    return truth, predicted, rng.random(60) if seed // 2 else None


def agree(name, *args, **kwargs):
    expected = getattr(reference, name)(*args, **kwargs)
    assert_allclose(getattr(metrics, name)(*args, **kwargs), expected, rtol=1e-13)


@pytest.mark.parametrize("seed", range(4))
def test_scores_match_scikit_learn(seed):
    truth, predicted, weights = sample(seed)
    for flag in (False, True):
        agree("accuracy_score", truth, predicted, sample_weight=weights, normalize=flag)
        agree("balanced_accuracy_score", truth, predicted, sample_weight=weights, adjusted=flag)
    for labels in (None, np.unique(truth)[[2, 0]]):
        options = {"labels": labels, "sample_weight": weights}
        for normalize in (None, "true", "pred", "all"):
            agree("confusion_matrix", truth, predicted, normalize=normalize, **options)
        for name in PER_CLASS:
            for average in ("micro", "macro", "weighted", None):
                agree(name, truth, predicted, average=average, **options)


@pytest.mark.parametrize("name", PER_CLASS)
@pytest.mark.parametrize("seed", range(4))
def test_binary_scores_follow_the_positive_label(name, seed):
    truth, predicted, weights = sample(seed, n_classes=2)
    for label in np.unique(truth):
        agree(name, truth, predicted, pos_label=label, sample_weight=weights)


@pytest.mark.parametrize("zero_division", [0, 1, np.nan])
@pytest.mark.parametrize("average", ["micro", "macro", "weighted", None])
@pytest.mark.parametrize("name", PER_CLASS)
def test_zero_division_stands_in_for_undefined_classes(name, average, zero_division):
    options = {"labels": [0, 1, 2, 3], "average": average, "zero_division": zero_division}
    agree(name, [0, 0, 1], [0, 2, 2], **options)


@pytest.mark.parametrize("average", ["micro", "macro", "weighted", None])
def test_rows_may_have_several_labels(average):
    truth, predicted = np.random.default_rng(0).random((2, 30, 3)) < 0.5
    for name in PER_CLASS:
        agree(name, truth, predicted * 1, average=average, sample_weight=np.arange(30))


def test_an_undefined_score_warns_and_names_the_class():
    with pytest.warns(metrics.UndefinedMetricWarning, match=r"precision of \['bad'\].*y_pred"):
        assert metrics.precision_score(["good", "bad"], ["good", "good"], pos_label="bad") == 0


def test_error_rate_is_the_share_wrong():
    assert metrics.error_rate(list("abcd"), list("abcc")) == 0.25


def test_a_row_of_several_outputs_is_right_only_as_a_whole():
    assert metrics.accuracy_score([[0, 1], [1, 1]], [[0, 1], [1, 0]]) == 0.5


def test_series_columns_and_booleans_are_labels():
    truth = pd.Series(["a", "b", "b"], dtype="category")
    assert metrics.accuracy_score(truth, [["a"], ["b"], ["a"]]) == 2 / 3
    assert metrics.recall_score([True, True, False], pd.Series([1, 0, 0], dtype=object)) == 0.5
    assert_array_equal(metrics.confusion_matrix(truth, truth), [[1, 0], [0, 2]])


@pytest.mark.parametrize("labels", [None, ["cat", "ant"]])
def test_the_report_matches_scikit_learn(labels):
    truth, predicted, _ = sample(1)
    ours, theirs = metrics.classification_report, reference.classification_report
    options = {"labels": labels, "digits": 3}
    assert ours(truth, predicted, **options) == theirs(truth, predicted, **options)
    found, expected = (f(truth, predicted, output_dict=True, **options) for f in (ours, theirs))
    assert list(found) == list(expected)
    for name, row in expected.items():
        assert found[name] == pytest.approx(row)


@pytest.mark.parametrize(
    ("name", "truth", "predicted", "options", "message"),
    [
        ("accuracy_score", [1, 2], [1], {}, r"shape \(2,\) but y_pred has \(1,\)"),
        ("accuracy_score", [], [], {}, "y_true is empty"),
        ("accuracy_score", ["1", "2"], [1, 2], {}, "Text never equals a number"),
        ("accuracy_score", [1, 2], [1, np.nan], {}, "y_pred contains NaN at row 1"),
        ("accuracy_score", ["a", np.nan], ["a", "b"], {}, "y_true contains NaN or None at row 1"),
        ("accuracy_score", ["a", "b"], ["a", None], {}, "y_pred contains NaN or None at row 1"),
        ("accuracy_score", [0.5, 1], [0, 1], {}, "continuous"),
        ("accuracy_score", [0, 1], [0, 1], {"sample_weight": [0, 0]}, "is zero"),
        ("accuracy_score", [0, 1], [0, 1], {"sample_weight": [1]}, "there are 2 rows"),
        ("balanced_accuracy_score", [1, 1], [0, 1], {"adjusted": True}, "one class"),
        ("f1_score", [0, 1, 2], [0, 1, 2], {}, "needs two classes"),
        ("f1_score", ["a", "b"], ["a", "b"], {}, r"Choose one of \['a', 'b'\]"),
        ("f1_score", [0, 1], [0, 1], {"average": "mean"}, "'average' parameter"),
        ("f1_score", [[0, 2]], [[0, 2]], {"average": "macro"}, "column of 0 and 1"),
        ("confusion_matrix", [0, 1], [0, 1], {"labels": [7]}, "None of labels"),
        ("confusion_matrix", [0, 1], [0, 1], {"labels": [1, 1]}, "twice"),
        ("classification_report", [0, 1], [0, 1], {"target_names": ["a"]}, "1 names"),
    ],
)
def test_bad_input_is_refused_with_its_cause(name, truth, predicted, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(truth, predicted, **options)
