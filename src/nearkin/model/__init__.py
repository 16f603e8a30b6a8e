"""A table in, a `Model` out: train, predict, evaluate, explain, save and load.

Training goes one way: `_columns` reads the table as floats, `_space` makes points of them,
`_tuning` chooses the settings and scores them, and `_summary` says what was found. `_state` is the
result and its file, and `_predict` uses it on new rows.
"""

from nearkin.base._public import publish
from nearkin.model._inspect import inspect
from nearkin.model._model import Model, load
from nearkin.model._train import train

__all__ = ["Model", "inspect", "load", "train"]

publish("nearkin", globals(), ["Model"])
