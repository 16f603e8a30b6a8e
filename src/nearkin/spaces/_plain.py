"""A plain distance: fill the gaps, scale the numbers, one-hot the categories."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from nearkin import preprocessing
from nearkin.base._validation import Array
from nearkin.columns import Features
from nearkin.spaces._space import Content, Space

# What each scaler needs in order to transform.
_SCALER_ATTRIBUTES = {
    "standard": ("mean_", "scale_"),
    "minmax": ("data_min_", "data_range_", "scale_", "min_"),
    "maxabs": ("scale_",),
    "robust": ("center_", "scale_"),
    "quantile": ("references_", "quantiles_"),
    "power": ("lambdas_", "_centre", "_spread"),
    "none": ("mean_", "scale_"),
}
SCALERS = tuple(_SCALER_ATTRIBUTES)
# Far beyond any training row, and small enough to stay finite in float32 when weighted.
_FARTHEST = 1e30


def _new_scaler(name: str, n_rows: int) -> Any:
    if name == "quantile":
        return preprocessing.QuantileTransformer(n_quantiles=min(100, n_rows), random_state=0)
    if name == "none":  # Centring changes no distance, and saves float32 from large offsets.
        return preprocessing.StandardScaler(with_std=False)
    return {
        "standard": preprocessing.StandardScaler,
        "minmax": preprocessing.MinMaxScaler,
        "maxabs": preprocessing.MaxAbsScaler,
        "robust": preprocessing.RobustScaler,
        "power": preprocessing.PowerTransformer,
    }[name]()


def weigh(points: Array, owners: Array, column_weights: Sequence[float]) -> Array:
    """Return the points with each column's axes stretched by its weight, or left out at 0."""
    weights = np.array(column_weights, np.float32)[owners]
    if (weights == 1).all():
        return points
    weighed: Array = points.compress(weights > 0, axis=1)
    weighed *= weights[weights > 0]
    return weighed


def fit_scaling(numbers: Array, scaler: str) -> dict[str, Array]:
    """Return the ``medians`` of some columns of numbers, and a scaler's attributes."""
    if not numbers.shape[1]:
        return {}
    imputer = preprocessing.SimpleImputer(strategy="median", keep_empty_features=True)
    fitted = _new_scaler(scaler, len(numbers)).fit(imputer.fit_transform(numbers))
    found = {name: getattr(fitted, name) for name in _SCALER_ATTRIBUTES[scaler]}
    found["medians"] = np.asarray(imputer.statistics_, np.float64)
    return {name: value for name, value in found.items() if value is not None}


def scaled(numbers: Array, scaler: str, fitted: dict[str, Array]) -> Array:
    """Fill the gaps in some columns of numbers and scale them, as `fit_scaling` found."""
    if not numbers.shape[1]:
        return numbers
    scaling = _new_scaler(scaler, 1)
    vars(scaling).update({name: fitted.get(name) for name in _SCALER_ATTRIBUTES[scaler]})
    scaling.n_features_in_ = numbers.shape[1]
    with np.errstate(over="ignore"):
        numbers = scaling.transform(np.where(np.isnan(numbers), fitted["medians"], numbers))
    return np.asarray(np.clip(numbers, -_FARTHEST, _FARTHEST), np.float32)


class PlainSpace(Space):
    """The space of a plain distance, with a weight for each feature.

    The numbers' axes come first, then each category's, then each vector's, which no scaler changes.
    A pooled or unseen category is 0 on all of its column's axes; a missing one has an axis of its
    own if the feature ``has_gaps``.

    Attributes
    ----------
    owners : ndarray of int
        The feature that each axis belongs to, before the weights of 0 take some away.
    """

    def __init__(
        self,
        features: Features,
        scaler: str,
        p: float,
        weights: Sequence[float],
        fitted: dict[str, Array],
    ) -> None:
        self._scaler, self.p, self._weights, self._fitted = scaler, p, weights, fitted
        self._numbers, self._levels, owners = list[int](), [], list[int]()
        for j, part in features.parts:
            slot, gaps = features.slots[j][part.slot], bool(fitted["has_gaps"][j])
            if features[j].in_plain and part.scale == "number":
                owners.insert(len(self._numbers), j)
                self._numbers.append(slot)
            elif features[j].in_plain and part.scale == "level":
                owners += [j] * (part.n_encoded + gaps)
                self._levels.append((slot, part.n_encoded, gaps))
        self._vectors = list[int]()
        for j, part in features.parts:
            if features[j].in_plain and part.scale == "vector":
                owners += [j] * part.n_encoded
                self._vectors += features.slots[j][part.slot :]
        self.owners = np.array(owners, np.intp)

    @classmethod
    def fit(
        cls,
        features: Features,
        values: Array,
        scaler: str,
        p: float = 2.0,
        weights: Sequence[float] = (),
    ) -> Self:
        fitted: dict[str, Any] = {"has_gaps": np.isnan(values[:, : len(features)]).any(axis=0)}
        space = cls(features, scaler, p, weights or [1.0] * len(features), fitted)
        fitted |= fit_scaling(values[:, space._numbers], scaler)
        return space

    def points(self, values: Array) -> Array:
        points = np.zeros((len(values), len(self.owners)), np.float32)
        step = 1 + 2_000_000 // values.shape[1]
        for start in range(0, len(values), step):
            self._fill(points[start : start + step], values[start : start + step])
        return weigh(points, self.owners, self._weights)

    def _fill(self, points: Array, values: Array) -> None:
        axis = len(self._numbers)
        points[:, :axis] = scaled(values[:, self._numbers], self._scaler, self._fitted)
        for slot, n_encoded, gaps in self._levels:
            codes = values[:, slot]
            encoded = np.flatnonzero(codes < n_encoded)
            points[encoded, axis + codes[encoded].astype(np.intp)] = 1
            if gaps:
                points[:, axis + n_encoded] = np.isnan(codes)
            axis += n_encoded + gaps
        if self._vectors:
            points[:, axis:] = np.nan_to_num(values.take(self._vectors, axis=1), copy=False)

    def gaps(self, values: Array, others: Array) -> Array:
        """Return each column's part of the sum under the root, in proportion for each other row."""
        gaps = np.abs(self.points(others).astype(np.float64) - self.points(values[None]))
        widest = gaps.max(axis=1, keepdims=True)
        terms = (gaps / np.where(widest > 0, widest, 1)) ** self.p
        owners = self.owners[np.array(self._weights)[self.owners] > 0]
        return np.array([np.bincount(owners, row, len(self._weights)) for row in terms])

    def to_content(self) -> Content:
        return {}, self._fitted
