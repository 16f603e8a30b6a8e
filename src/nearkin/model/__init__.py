"""A table in, a `Model` out: train, predict, evaluate, explain, save and load.

Training goes one way. `_survey` decides which columns may be used and which rows must be kept
apart, and gives the training `_rows`. `_tuning` chooses how their `_voting` goes, with distances
from `_fitting`, and scores them; `_summary` says what was found. `_state` is the result and its
file, which `_migration` brings up to date, and `_predict` uses it on new rows. `_update` gives it
more rows or fewer, and `_estimators` offers it to scikit-learn.
"""

from nearkin.base._public import publish
from nearkin.model._estimators import TableClassifier, TableRegressor
from nearkin.model._inspect import inspect
from nearkin.model._model import Model, load, space_of
from nearkin.model._results import Evaluation, Explanation, Inspection, Summary
from nearkin.model._train import train

__all__ = ["Model", "inspect", "load", "train"]  # The other names are for nearkin's own packages.

publish("nearkin", globals(), ["Model", "TableClassifier", "TableRegressor"])
publish("nearkin.model", globals(), ["Evaluation", "Explanation", "Inspection", "Summary"])
