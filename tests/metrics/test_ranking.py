import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import metrics as reference

from nearkin import metrics


def votes(seed, n_classes):
    """Text labels, and probabilities in sevenths, tied as those of seven neighbours are."""
    rng = np.random.default_rng(seed)
    codes = rng.integers(n_classes, size=80)
    chances = (np.eye(n_classes)[codes] + 1) / (n_classes + 1)
    weights = rng.integers(3, size=80) * 0.5 if seed % 2 else None
    return np.array(list("abcd"))[codes], rng.multinomial(7, chances) / 7, weights


@pytest.mark.parametrize("name", ["roc_curve", "precision_recall_curve"])
@pytest.mark.parametrize("drop", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_curves_match_scikit_learn(name, drop, seed):
    truth, proba, weights = votes(seed, 2)
    scores = proba[:, 0] + (np.linspace(0, 0.1, 80) if seed > 1 else 0)
    options = {"pos_label": "a", "sample_weight": weights, "drop_intermediate": drop}
    found, expected = (getattr(m, name)(truth, scores, **options) for m in (metrics, reference))
    for ours, theirs in zip(found, expected, strict=True):
        assert_allclose(ours, theirs, atol=1e-14)


@pytest.mark.parametrize("max_fpr", [None, 0.3])
@pytest.mark.parametrize("seed", range(2))
def test_binary_area_matches_scikit_learn(seed, max_fpr):
    truth, proba, weights = votes(seed, 2)
    options = {"sample_weight": weights, "max_fpr": max_fpr}
    expected = reference.roc_auc_score(truth, proba[:, 1], **options)
    assert metrics.roc_auc_score(truth, proba[:, 1], **options) == pytest.approx(expected, 1e-13)


@pytest.mark.parametrize(
    ("multi_class", "average", "seed"),
    [("ovr", average, seed) for average in ("macro", "weighted", "micro", None) for seed in (0, 1)]
    + [("ovo", "macro", 0), ("ovo", "weighted", 0)],
)
def test_multi_class_area_matches_scikit_learn(multi_class, average, seed):
    truth, proba, weights = votes(seed, 4)
    options = {"multi_class": multi_class, "average": average, "sample_weight": weights}
    expected = reference.roc_auc_score(truth, proba, **options)
    assert_allclose(metrics.roc_auc_score(truth, proba, **options), expected, rtol=1e-13)
    backwards = metrics.roc_auc_score(truth, proba[:, ::-1], labels=list("dcba"), **options)
    assert_allclose(np.flip(backwards), expected, rtol=1e-13)


@pytest.mark.parametrize(
    ("name", "truth", "scores", "options", "message"),
    [
        ("roc_auc_score", [1, 1], [0.2, 0.4], {}, "only one class"),
        ("roc_curve", [0, 0], [0.2, 0.4], {}, "only one class"),
        ("precision_recall_curve", [0, 0], [0.2, 0.4], {}, "no positive row"),
        ("roc_curve", ["a", "b"], [0.2, 0.4], {}, "pos_label"),
        ("roc_curve", [0, 1], [0.2, np.nan], {}, "y_score contains NaN at row 1"),
        ("roc_curve", [0, 1], [0.2], {}, "y_true has 2, y_score has 1"),
        ("roc_auc_score", [0, 1, 2], [0.2, 0.4, 0.1], {}, "a column for each"),
        ("roc_auc_score", [0, 1, 2], np.eye(3), {}, "multi_class"),
        ("roc_auc_score", [0, 1, 1], np.eye(3), {"multi_class": "ovr"}, "in labels"),
        (
            "roc_auc_score",
            [0, 1, 1],
            np.eye(3),
            {"multi_class": "ovr", "labels": [0, 1, 2]},
            r"AUC of \[2\] is undefined",
        ),
    ],
)
def test_what_cannot_be_computed_is_refused(name, truth, scores, options, message):
    with pytest.raises(ValueError, match=message):
        getattr(metrics, name)(truth, scores, **options)


@pytest.mark.parametrize("first", [0, 1])
@pytest.mark.parametrize("labels", [[False, True], [-1, 7], np.array(["no", "yes"], object)])
def test_the_greater_label_is_positive_whichever_comes_first(labels, first):
    codes = np.array([first, 1 - first, 0, 1, 1])
    scores = np.array([0.5, 0.5, 0.2, 0.1, 0.9])
    assert metrics.roc_auc_score(np.array(labels)[codes], scores) == 3.5 / 6
