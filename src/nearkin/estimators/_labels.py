"""One output's class labels as codes, and the weights of its classes."""

import math
import numbers
import warnings
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from nearkin.base._errors import DataConversionWarning
from nearkin.base._validation import Array, as_labels, bad_parameter, check_same_length
from nearkin.estimators._voting import ClassWeights


class Labels(NamedTuple):
    """The sorted classes, each training row's position among them, and each class's weight."""

    classes: Array
    codes: Array
    sizes: Array

    def take(self, rows: Array) -> Array:
        """Return the codes of these rows, as a numeric output's own ``take`` gives its numbers."""
        return self.codes.take(rows)

    def sized_by(self, sample_weight: Array) -> Self:
        """Return these labels with each row counted by its weight, and not as 1."""
        return self._replace(sizes=np.bincount(self.codes, sample_weight, len(self.classes)))


def read_labels(y: Any) -> Array:
    """Return checked labels, in one dimension unless there are several outputs."""
    labels = as_labels(y)
    if labels.shape[1:] == (1,):
        message = "A column-vector y was passed when a 1d array was expected. Use y.ravel()."
        warnings.warn(DataConversionWarning(message), stacklevel=5)
        return labels[:, 0]
    return labels


def require_targets(y: Any, estimator: Any) -> None:
    """Refuse a y of None."""
    if y is None:
        name = type(estimator).__name__
        raise ValueError(f"{name} requires y to be passed, but the target y is None.")


def single_output(y: Any, rows: Any, estimator: Any) -> Labels:
    """Return the labels of these rows, for an estimator that takes one output."""
    require_targets(y, estimator)
    labels = read_labels(y)
    if labels.ndim != 1:
        raise ValueError(f"y should be a 1d array, for one output, and not {labels.shape}.")
    check_same_length(X=rows, y=labels)
    return _encode(labels)


def encode_outputs(targets: Array, classes: Any = None) -> list[Labels]:
    """Return the outputs of these targets, over the declared classes if there are any."""
    outputs = [_encode(column) for column in np.atleast_2d(targets.T)]
    if classes is None:
        return outputs
    lists = per_output("classes", list(classes) if targets.ndim == 2 else [classes], len(outputs))
    declared = [_declare(as_labels(given, "classes")) for given in lists]
    for known, labels in zip(declared, outputs, strict=True):
        if unknown := set(labels.classes.tolist()) - set(known.classes.tolist()):
            raise ValueError(
                f"y holds {sorted(unknown)}, which are not in classes={known.classes}."
            )
    return list(map(join, declared, outputs))


def per_output(name: str, given: Any, n_outputs: int) -> list[Any]:
    """Return a parameter's entry for each output. Anything but a list serves them all."""
    if not isinstance(given, list | tuple | np.ndarray):
        return [given] * n_outputs
    if len(given) != n_outputs:
        raise ValueError(f"{name} has {len(given)} entries for {n_outputs} outputs.")
    return list(given)


def _encode(labels: Array) -> Labels:
    """Return one column of labels as codes."""
    if labels.dtype.kind == "O":  # Hashing objects is far quicker than sorting them all.
        position = {label: code for code, label in enumerate(sorted(set(labels)))}
        codes = np.fromiter(map(position.__getitem__, labels), np.intp, len(labels))
        classes = np.fromiter(position, object, len(position))
        return Labels(classes, codes, np.bincount(codes))
    return Labels(*np.unique(labels, return_inverse=True, return_counts=True))


def _declare(classes: Array) -> Labels:
    """Return classes that have no rows yet."""
    distinct = np.unique(classes)
    return Labels(distinct, np.empty(0, np.intp), np.zeros(len(distinct), np.intp))


def same_kind(first: Any, second: Any) -> bool:
    """Say whether two labels are both text or both not."""
    return isinstance(first, str) == isinstance(second, str)


def join(old: Labels, new: Labels) -> Labels:
    """Return the rows of both, in order, over the union of their classes."""
    if not len(new.classes):
        return old
    if not same_kind(old.classes[0], new.classes[0]):
        raise ValueError(
            f"y holds labels like {new.classes.item(0)!r}, but the classes so far are like "
            f"{old.classes.item(0)!r}. Convert all labels to one type."
        )
    classes = np.union1d(old.classes, new.classes)
    sizes = np.zeros(len(classes), old.sizes.dtype)
    codes = []
    for part in (old, new):
        positions = classes.searchsorted(part.classes)
        sizes[positions] += part.sizes
        codes.append(part.codes if len(positions) == len(classes) else positions[part.codes])
    return Labels(classes, np.concatenate(codes), sizes)


def weigh_classes(class_weight: Any, labels: Labels) -> ClassWeights | None:
    """Return the weights that a ``class_weight`` parameter gives to these classes."""
    if class_weight is None:
        return None
    ones = np.ones(len(labels.classes))
    if isinstance(class_weight, str) and class_weight == "balanced":
        return ClassWeights(ones, np.where(labels.sizes > 0, labels.sizes, 1))
    if not isinstance(class_weight, Mapping):
        wanted = "None, 'balanced', a mapping from class to weight, or a list with one per output"
        raise bad_parameter("class_weight", class_weight, wanted)
    for label, weight in class_weight.items():
        if not (isinstance(weight, numbers.Real) and 0 <= float(weight) < math.inf):
            raise ValueError(
                f"class_weight gives {weight!r} to {label!r}. Use a finite number of at least 0."
            )
    classes = labels.classes.tolist()
    # A fold may lack a class, so an unknown key is a mistake only when a class is left without one.
    unknown = class_weight.keys() - classes
    if unknown and any(label not in class_weight for label in classes):
        raise ValueError(
            f"class_weight names {sorted(unknown, key=repr)}, which are not among the classes "
            f"{labels.classes}."
        )
    weights = np.array([class_weight.get(label, 1) for label in classes], dtype=np.float64)
    if not weights.any():
        raise ValueError("class_weight is zero for every class. At least one must be positive.")
    return ClassWeights(weights, ones)
