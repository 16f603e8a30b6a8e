"""From columns of floats to points: fill the gaps, scale the numbers, one-hot the categories."""

from typing import Any, Self

import numpy as np

from nearkin import preprocessing
from nearkin.base._validation import Array
from nearkin.model._columns._features import Feature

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


def weigh(points: Array, owners: Array, column_weights: tuple[float, ...]) -> Array:
    """Return the points with each column's axes stretched by its weight, or left out at 0."""
    weights = np.array(column_weights, np.float32)[owners]
    if (weights == 1).all():
        return points
    weighed: Array = points.compress(weights > 0, axis=1)
    weighed *= weights[weights > 0]
    return weighed


class PlainSpace:
    """The space of a plain distance.

    The numbers' axes come first, then each category's. A pooled or unseen category is 0 on all of
    its column's axes; a missing one has an axis of its own if training had any.

    Parameters
    ----------
    fitted : dict of ndarray
        ``has_gaps`` for each feature, the numbers' ``medians``, and the scaler's attributes.

    Attributes
    ----------
    owners : ndarray of int
        The column that each axis belongs to, before the weights of 0 take some away.
    """

    def __init__(
        self,
        features: list[Feature],
        scaler: str,
        column_weights: tuple[float, ...],
        fitted: dict[str, Array],
    ) -> None:
        self._weights, self._fitted = column_weights, fitted
        self._numbers = _numbers(features)
        self._categories = [
            (j, feature.n_encoded, bool(fitted["has_gaps"][j]))
            for j, feature in enumerate(features)
            if feature.is_category
        ]
        axes = [j for j, n_encoded, gaps in self._categories for _ in range(n_encoded + gaps)]
        self.owners = np.array(self._numbers + axes)
        self._scaler = _new_scaler(scaler, 1)
        for name in _SCALER_ATTRIBUTES[scaler] if self._numbers else ():
            setattr(self._scaler, name, fitted.get(name))
        self._scaler.n_features_in_ = len(self._numbers)

    @classmethod
    def fit(
        cls, features: list[Feature], values: Array, scaler: str, column_weights: tuple[float, ...]
    ) -> Self:
        fitted: dict[str, Any] = {"has_gaps": np.isnan(values[:, : len(features)]).any(axis=0)}
        if numbers := _numbers(features):
            imputer = preprocessing.SimpleImputer(strategy="median", keep_empty_features=True)
            scaling = _new_scaler(scaler, len(values)).fit(
                imputer.fit_transform(values[:, numbers])
            )
            found = {name: getattr(scaling, name) for name in _SCALER_ATTRIBUTES[scaler]}
            fitted |= {name: value for name, value in found.items() if value is not None}
            fitted["medians"] = np.asarray(imputer.statistics_, np.float64)
        return cls(features, scaler, column_weights, fitted)

    def points(self, values: Array) -> Array:
        """Return the rows as float32 points."""
        points = np.zeros((len(values), len(self.owners)), np.float32)
        step = 1 + 2_000_000 // values.shape[1]
        for start in range(0, len(values), step):
            self._fill(points[start : start + step], values[start : start + step])
        return weigh(points, self.owners, self._weights)

    def _fill(self, points: Array, values: Array) -> None:
        axis = len(self._numbers)
        if axis:
            numbers = values[:, self._numbers]
            filled = np.where(np.isnan(numbers), self._fitted["medians"], numbers)
            with np.errstate(over="ignore"):
                points[:, :axis] = np.clip(self._scaler.transform(filled), -_FARTHEST, _FARTHEST)
        for column, n_encoded, gaps in self._categories:
            codes = values[:, column]
            encoded = np.flatnonzero(codes < n_encoded)
            points[encoded, axis + codes[encoded].astype(np.intp)] = 1
            if gaps:
                points[:, axis + n_encoded] = np.isnan(codes)
            axis += n_encoded + gaps

    def gaps(self, values: Array, others: Array, p: float) -> Array:
        """Return each column's part of the sum under the root, in proportion for each other row."""
        gaps = np.abs(self.points(others).astype(np.float64) - self.points(values[None]))
        widest = gaps.max(axis=1, keepdims=True)
        terms = (gaps / np.where(widest > 0, widest, 1)) ** p
        owners = self.owners[np.array(self._weights)[self.owners] > 0]
        return np.array([np.bincount(owners, row, len(self._weights)) for row in terms])

    def to_content(self) -> tuple[dict[str, Any], dict[str, Array]]:
        return {}, self._fitted


def _numbers(features: list[Feature]) -> list[int]:
    return [j for j, each in enumerate(features) if each.in_plain and not each.is_category]
