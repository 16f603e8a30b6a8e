"""`train` and its model, as estimators that take a mixed frame."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from nearkin.base._estimator import Estimator, with_parameters
from nearkin.base._features import feature_names
from nearkin.base._validation import Array, as_numbers, check_same_length, is_sparse
from nearkin.columns import Key, Keys
from nearkin.estimators._labels import require_targets, single_output
from nearkin.metrics import accuracy_score, r2_score
from nearkin.model._model import space_of
from nearkin.model._survey._target import typed_labels
from nearkin.model._train import train
from nearkin.tables import Column, Declared, ReadOptions, Result, Table, clear_of, read_table

_READING = ("missing", "not_missing", "decimal", "date_order")


@with_parameters
class _TableEstimator(Estimator):
    drop: Keys = ()
    keep: Keys = ()
    categorical: Keys = ()
    group: Key | bool | None = None
    time: Key | bool | None = None
    id: Key | None = None
    show: Keys = ()
    distance: str | None = None
    select: bool = True
    k: int | None = None
    p: float | None = None
    weights: str | None = None
    scaler: str | None = None
    scoring: str | None = None
    folds: int | None = None
    repeats: int = 1
    seed: int = 0
    missing: Any = ()
    not_missing: Any = ()
    decimal: str | None = None
    date_order: str | None = None

    def _reading(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _READING}

    def _read(self, X: Any) -> Table:
        options = ReadOptions(decimal=self.decimal, date_order=self.date_order)
        return read_table(_with_names(X, None), options)

    def _train(self, X: Any, table: Table, y: Any, cells: Array, task: str) -> Column:
        name = getattr(y, "name", None)
        name = name.strip() if isinstance(name, str) and name.strip() else "target"
        (name,) = clear_of([name], [*table.with_ids().names, *table.empty])
        target = Column(
            name, cells, Declared("category" if task == "classification" else None, True)
        )
        labelled = table.with_columns([*table.columns, target])
        self.model_ = train(labelled, name, task=task, **self.get_params())
        names = feature_names(X)
        own = getattr(X, "columns", None) if names is None else names
        self._names = [*table.names, *table.empty] if own is None else list(map(str, own))
        self._record_columns(X, (len(table), len(self._names)))
        return target

    def _predictions(self, X: Any) -> Result:
        self._require_fitted()
        return self.model_.predict(_with_names(X, self), **self._reading())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        return tags


def _with_names(X: Any, fitted: _TableEstimator | None) -> Any:
    """Give an array's columns the names that they had in ``fit``, or else x0, x1 and so on."""
    if is_sparse(X):
        raise TypeError("X is sparse, and a table is dense. Convert it with X.toarray().")
    is_nested = isinstance(X, list | tuple) and X and not isinstance(X[0], Mapping)
    if not (is_nested or (hasattr(X, "__array__") and not hasattr(X, "columns"))):
        return X
    if (array := np.asarray(X, object if is_nested else None)).ndim != 2:
        raise ValueError(f"Expected a 2D array, got shape {array.shape}. Reshape your data.")
    if fitted is not None and array.shape[1] != fitted.n_features_in_:
        raise ValueError(
            f"X has {array.shape[1]} features, but {type(fitted).__name__} is expecting "
            f"{fitted.n_features_in_} features as input."
        )
    names = [f"x{j}" for j in range(array.shape[1])] if fitted is None else fitted._names
    return dict(zip(names, array.T, strict=True))


@with_parameters
class TableClassifier(_TableEstimator):
    """Predict a class from a mixed frame, by the model that `train` makes.

    X is a frame, a list of dicts or a 2D array, and needs no encoding, scaling or filling.

    Parameters
    ----------
    drop, keep, categorical, group, time, id, show : optional
        What to do with some columns of X, as for `train`.
    distance, select, k, p, weights, scaler, scoring, folds, repeats, seed : optional
        As for `train`, which tunes whatever is left at None.
    missing, not_missing, decimal, date_order : optional
        How cells are read, as for `train`.

    Attributes
    ----------
    model_ : Model
    classes_ : ndarray
    """

    _estimator_type = "classifier"

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the rows X with the labels y."""
        table = self._read(X)
        classes, codes, _ = single_output(y, range(len(table)), self)
        cells = self._train(X, table, y, classes[codes], "classification")
        schema = space_of(self.model_)[0]
        assert schema.target is not None
        places = schema.target.read(cells.take(np.unique(codes, return_index=True)[1])).values
        if sorted(places) != list(range(len(classes))):
            del self.model_
            raise ValueError(
                "y has labels that are blank, or that differ only in spaces. Mend them."
            )
        self.classes_, self._labels = classes, [schema.classes[int(at)] for at in places]
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's class."""
        predicted = self._predictions(X)["prediction"]
        codes = {label: code for code, label in enumerate(typed_labels(self._labels).tolist())}
        return np.asarray(self.classes_[[codes[label] for label in predicted.tolist()]])

    def predict_proba(self, X: Any) -> Array:
        """Return each row's probabilities, in the order of ``classes_``."""
        columns = self._predictions(X)
        return np.column_stack([columns[f"probability_{label}"] for label in self._labels])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the rows X whose labels y are predicted right."""
        return float(accuracy_score(y, self.predict(X), sample_weight=sample_weight))


@with_parameters
class TableRegressor(_TableEstimator):
    """Predict an amount from a mixed frame, by the model that `train` makes.

    It has the parameters of `TableClassifier`, and its ``model_``.
    """

    _estimator_type = "regressor"

    def fit(self, X: Any, y: Any) -> Self:
        """Train on the rows X with the amounts y."""
        require_targets(y, self)
        table, amounts = self._read(X), as_numbers(y, "y")
        if amounts.shape[1:] not in ((), (1,)):
            raise ValueError(f"y should be a 1d array, for one output, and not {amounts.shape}.")
        check_same_length(X=range(len(table)), y=amounts)
        self._train(X, table, y, amounts.ravel(), "regression")
        return self

    def predict(self, X: Any) -> Array:
        """Return each row's amount."""
        return np.asarray(self._predictions(X)["prediction"])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return R² of the predictions for X against y."""
        return float(r2_score(y, self.predict(X), sample_weight=sample_weight))
