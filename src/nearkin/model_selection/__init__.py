"""Honest scores and tuned settings: splitters, cross-validation and grid search.

Tuning a nearkin kNN searches once per fold for each setting that changes distances, and derives
every k and weighting from that search. For the same seed, the splitters make the same splits as
scikit-learn's.
"""

from nearkin.base._public import publish
from nearkin.model_selection._cross_validation import cross_val_predict, cross_val_score
from nearkin.model_selection._folds import (
    GroupKFold,
    KFold,
    LeaveOneGroupOut,
    LeaveOneOut,
    RepeatedKFold,
    RepeatedStratifiedKFold,
    StratifiedGroupKFold,
    StratifiedKFold,
)
from nearkin.model_selection._grid import GridSearchCV
from nearkin.model_selection._holdout import (
    GroupShuffleSplit,
    ShuffleSplit,
    StratifiedShuffleSplit,
    train_test_split,
)
from nearkin.model_selection._time_series import TimeSeriesSplit

__all__ = [
    "GridSearchCV",
    "GroupKFold",
    "GroupShuffleSplit",
    "KFold",
    "LeaveOneGroupOut",
    "LeaveOneOut",
    "RepeatedKFold",
    "RepeatedStratifiedKFold",
    "ShuffleSplit",
    "StratifiedGroupKFold",
    "StratifiedKFold",
    "StratifiedShuffleSplit",
    "TimeSeriesSplit",
    "cross_val_predict",
    "cross_val_score",
    "train_test_split",
]
publish(__name__, globals(), __all__)
