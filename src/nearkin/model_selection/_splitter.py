"""What splitters share: their protocol, classes and groups as numbers, and taking rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from nearkin.base._constraints import at_least, check_annotations
from nearkin.base._validation import as_labels, check_same_length, count_rows, is_sparse

Indices = NDArray[np.intp]
Splits = Iterator[tuple[Indices, Indices]]
Several = Annotated[int, at_least(2)]


class Splitter(ABC):
    """Divides rows into a training part and a test part, several times over."""

    n_splits: int
    _needs_groups: ClassVar[bool] = False

    def __post_init__(self) -> None:
        check_annotations(self)

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Splits:
        """Yield the row numbers of each split's training part and test part.

        Parameters
        ----------
        X : array-like
            Only its number of rows matters.
        y : array-like of shape (rows,), optional
            The classes, for stratified splitters.
        groups : array-like of shape (rows,), optional
            For group-aware splitters: rows with the same value stay on the same side.
        """
        check_same_length(X=X, y=y, groups=groups)
        return self._split(count_rows(X), y, groups)

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        """Return the number of splits."""
        return self.n_splits

    def get_metadata_routing(self) -> Any:
        """Tell scikit-learn's routers whether to pass ``groups``."""
        from sklearn.utils.metadata_routing import MetadataRequest

        routing = MetadataRequest(owner=type(self).__name__)
        routing.split.add_request(param="groups", alias=self._needs_groups)
        return routing

    @abstractmethod
    def _split(self, n_rows: int, y: Any, groups: Any) -> Splits: ...

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in vars(self).items())
        return f"{type(self).__name__}({settings})"


def class_codes(y: Any) -> Indices:
    """Number the classes in sorted order; with several outputs, their combinations."""
    if y is None:
        raise ValueError("A stratified split needs the classes. Pass y.")
    labels = as_labels(y)
    codes: Indices = np.unique(labels, return_inverse=True)[1]
    if labels.ndim == 2:
        codes = np.unique(codes.reshape(labels.shape), axis=0, return_inverse=True)[1]
    return codes.ravel()


def group_codes(groups: Any) -> Indices:
    """Number the groups in sorted order."""
    if groups is None:
        raise ValueError("A group-aware split needs each row's group. Pass groups.")
    values = np.asarray(groups)
    if values.dtype.kind != "f" or np.isnan(values).any():  # A group, unlike a class, may be 1.5.
        values = as_labels(groups, "groups")
    if values.size != len(values):
        raise ValueError(f"groups must have one value per row, but its shape is {values.shape}.")
    return np.unique(values, return_inverse=True)[1].ravel()


def take_rows(data: Any, rows: Indices) -> Any:
    """Return these rows of an array, sparse matrix, data frame or list, as the same kind."""
    if data is None:
        return None
    if hasattr(data, "iloc") or type(data).__module__.startswith("pyarrow"):
        return data.take(rows)
    if is_sparse(data):
        return data.tocsr()[rows]
    if hasattr(data, "shape"):
        return data[rows]
    if hasattr(data, "__array__"):
        return np.asarray(data)[rows]
    return [data[row] for row in rows]
