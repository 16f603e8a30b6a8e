"""A table in, a `Model` out: train, predict, evaluate, explain, save and load.

Training passes through these steps, a module each:

- `_target` and `_roles` decide what each column is, and `_features` reads it as floats;
- `_splits` says which rows must stay together, and sets rows aside for scoring;
- `_tuning` chooses the `Settings` from the other rows, with `_relevance` weighing the columns;
- `_voter` imputes, scales and encodes (`_space`), searches, and votes;
- `_scoring` measures the answers, and `_conformal` calibrates on them.
"""

from nearkin.model._inspect import inspect
from nearkin.model._model import Model, load
from nearkin.model._train import train

__all__ = ["Model", "inspect", "load", "train"]
