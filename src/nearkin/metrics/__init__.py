"""Scores for predictions, with scikit-learn's names, arguments and results.

Labels may be numbers or text. A score that can't be computed is an error, or a warning that says
why and what was used in its place; it is never a silent NaN.
"""

from nearkin.base._errors import UndefinedMetricWarning
from nearkin.base._public import publish
from nearkin.metrics._classification import (
    accuracy_score,
    balanced_accuracy_score,
    confusion_matrix,
    error_rate,
    f1_score,
    precision_score,
    recall_score,
)
from nearkin.metrics._ranking import precision_recall_curve, roc_auc_score, roc_curve
from nearkin.metrics._regression import (
    mean_absolute_error,
    mean_squared_error,
    r2_score,
    root_mean_squared_error,
)
from nearkin.metrics._report import classification_report

__all__ = [
    "UndefinedMetricWarning",
    "accuracy_score",
    "balanced_accuracy_score",
    "classification_report",
    "confusion_matrix",
    "error_rate",
    "f1_score",
    "mean_absolute_error",
    "mean_squared_error",
    "precision_recall_curve",
    "precision_score",
    "r2_score",
    "recall_score",
    "roc_auc_score",
    "roc_curve",
    "root_mean_squared_error",
]
publish(__name__, globals(), __all__)
