"""Scorers by name: functions of (estimator, X, y) for which greater is better.

Those in `SCORERS` also have ``of(y, predictions)``, for callers that hold the predictions already.
"""

import difflib
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from nearkin import metrics
from nearkin.base._messages import warn
from nearkin.base._validation import Array, as_labels, as_numbers, bad_parameter

Scorer = Callable[..., Any]


@dataclass(frozen=True)
class PredictionScorer:
    """Scores what ``predict`` returns."""

    metric: Callable[..., Any]
    sign: int = 1

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        return self.of(y, estimator.predict(X), sample_weight=sample_weight)

    def of(self, y: Any, predicted: Any, **options: Any) -> float:
        return float(self.sign * self.metric(y, predicted, **options))

    def each_row(self, y: Any, predicted: Array, classifies: bool) -> Array:
        """Score each row on its own."""
        if classifies:  # Each (true, predicted) pair is scored once.
            y = as_labels(y)
            codes = np.unique(np.c_[y, predicted], return_inverse=True)[1].reshape(len(y), -1)
            _, rows, pair = np.unique(codes, axis=0, return_index=True, return_inverse=True)
            return np.array([self.of(y[[row]], predicted[[row]]) for row in rows])[pair.ravel()]
        y = as_numbers(y, "y")  # All the rows are scored as the outputs of one.
        scores = self.metric(y.reshape(1, -1), predicted.reshape(1, -1), multioutput="raw_values")
        return np.asarray(self.sign * np.broadcast_to(scores, y.size).reshape(len(y), -1).mean(1))


@dataclass(frozen=True)
class _AreaScorer:
    multi_class: Any = "raise"
    average: Any = "macro"

    def __call__(self, estimator: Any, X: Any, y: Any, sample_weight: Any = None) -> float:
        if self.multi_class == "raise" and hasattr(estimator, "decision_function"):
            scores = estimator.decision_function(X)
        else:
            scores = np.asarray(estimator.predict_proba(X))
        if scores.shape[1:] == (2,):
            return self.of(y, scores[:, 1], sample_weight=sample_weight)
        options = {"multi_class": self.multi_class, "average": self.average}
        return self.of(y, scores, labels=estimator.classes_, sample_weight=sample_weight, **options)

    def of(self, y: Any, scores: Any, **options: Any) -> float:
        return float(metrics.roc_auc_score(y, scores, **options))


def own_score(estimator: Any, X: Any, y: Any, **weights: Any) -> float:
    """The default scorer: the estimator's ``score``."""
    return float(estimator.score(X, y, **weights))


def weights_for(scorer: Scorer, estimator: Any, weights: Array | None) -> dict[str, Array]:
    """Return the keyword arguments that weight the rows on which a scorer scores this estimator."""
    if weights is None:
        return {}
    # scikit-learn's scorers all have the argument, and pass it on to a function that may not.
    function = getattr(scorer, "_score_func", scorer)
    if scorer is own_score:
        function = getattr(estimator, "score", scorer)
    if "sample_weight" in inspect.signature(function).parameters:
        return {"sample_weight": weights}
    warn(f"The scorer {scorer!r} takes no sample_weight, so it counts every row alike.")
    return {}


_PER_CLASS = {
    "precision": metrics.precision_score,
    "recall": metrics.recall_score,
    "f1": metrics.f1_score,
}
_ERRORS = metrics.mean_absolute_error, metrics.mean_squared_error, metrics.root_mean_squared_error
SCORERS: dict[str, PredictionScorer | _AreaScorer] = {
    "accuracy": PredictionScorer(metrics.accuracy_score),
    "balanced_accuracy": PredictionScorer(metrics.balanced_accuracy_score),
    **{name: PredictionScorer(metric) for name, metric in _PER_CLASS.items()},
    **{
        f"{name}_{average}": PredictionScorer(partial(metric, average=average))
        for name, metric in _PER_CLASS.items()
        for average in ("macro", "micro", "weighted")
    },
    "roc_auc": _AreaScorer(),
    **{f"roc_auc_{way}": _AreaScorer(way) for way in ("ovr", "ovo")},
    **{f"roc_auc_{way}_weighted": _AreaScorer(way, "weighted") for way in ("ovr", "ovo")},
    "r2": PredictionScorer(metrics.r2_score),
    **{f"neg_{error.__name__}": PredictionScorer(error, sign=-1) for error in _ERRORS},
}


def is_built_in(scorer: Scorer) -> bool:
    """Say whether the scorer is known to use nothing but the last step's predictions."""
    return scorer is own_score or isinstance(scorer, PredictionScorer | _AreaScorer)


def get_scorer(scoring: Any) -> Scorer:
    """Return the scorer for None, a name or a function of (estimator, X, y)."""
    if scoring is None:
        return own_score
    if callable(scoring):
        if getattr(scoring, "__module__", "").startswith("nearkin.metrics"):
            raise bad_parameter("scoring", scoring, "a name such as 'accuracy', not the metric")
        scorer: Scorer = scoring
        return scorer
    if not isinstance(scoring, str) or scoring not in SCORERS:
        close = difflib.get_close_matches(str(scoring), SCORERS) or SCORERS
        wanted = f"a function of (estimator, X, y) or a name, such as {', '.join(map(repr, close))}"
        raise bad_parameter("scoring", scoring, wanted)
    return SCORERS[scoring]


def get_scorers(scoring: Any) -> dict[str, Scorer] | None:
    """Return the scorers of a list or dict by name, or None if ``scoring`` is a single one."""
    if not isinstance(scoring, list | tuple | set | Mapping):
        return None
    if not scoring or not all(isinstance(name, str) for name in scoring):
        raise bad_parameter("scoring", scoring, "a list of names, or a dict from name to scorer")
    named = scoring if isinstance(scoring, Mapping) else {name: name for name in scoring}
    return {name: get_scorer(each) for name, each in named.items()}
