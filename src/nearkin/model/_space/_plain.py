"""From columns of floats to points: fill the gaps, scale the numbers, one-hot the categories."""

from typing import Any

import numpy as np

from nearkin import preprocessing
from nearkin.base._validation import Array
from nearkin.model._columns._features import Feature

SCALERS = ("standard", "minmax", "maxabs", "robust", "quantile", "power", "none")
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


class Space:
    """The map, fitted on training rows, into the space where distances are taken.

    The numbers' axes come first, then each category's. A pooled or unseen category is 0 on all of
    its column's axes; a missing one has an axis of its own if training had any.

    Attributes
    ----------
    owners : ndarray of int
        The column that each axis belongs to.
    """

    def __init__(self, features: list[Feature], values: Array, scaler: str) -> None:
        self._numbers = [j for j, feature in enumerate(features) if not feature.is_category]
        self._categories = [
            (j, feature.n_encoded, bool(np.isnan(values[:, j]).any()))
            for j, feature in enumerate(features)
            if feature.is_category
        ]
        axes = [j for j, n_encoded, gaps in self._categories for _ in range(n_encoded + gaps)]
        self.owners = np.array(self._numbers + axes)
        if self._numbers:
            self._imputer = preprocessing.SimpleImputer(strategy="median", keep_empty_features=True)
            filled = self._imputer.fit_transform(values[:, self._numbers])
            self._scaler = _new_scaler(scaler, len(values)).fit(filled)

    def points(self, values: Array) -> Array:
        """Return the rows as float32 points."""
        points = np.zeros((len(values), len(self.owners)), np.float32)
        step = 1 + 2_000_000 // values.shape[1]
        for start in range(0, len(values), step):
            self._fill(points[start : start + step], values[start : start + step])
        return points

    def _fill(self, points: Array, values: Array) -> None:
        axis = len(self._numbers)
        if axis:
            with np.errstate(over="ignore"):
                scaled = self._scaler.transform(self._imputer.transform(values[:, self._numbers]))
            points[:, :axis] = np.clip(scaled, -_FARTHEST, _FARTHEST)
        for column, n_encoded, gaps in self._categories:
            codes = values[:, column]
            encoded = np.flatnonzero(codes < n_encoded)
            points[encoded, axis + codes[encoded].astype(np.intp)] = 1
            if gaps:
                points[:, axis + n_encoded] = np.isnan(codes)
            axis += n_encoded + gaps
