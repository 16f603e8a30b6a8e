"""The training rows as floats, with their targets."""

from dataclasses import dataclass

import numpy as np

from nearkin.base._validation import Array
from nearkin.estimators._voting import ClassWeights
from nearkin.model._columns._features import Feature, token_slots


@dataclass(frozen=True)
class TrainingSet:
    """Training rows: a column of ``values`` for each feature, then any tokens, and a target ``y``.

    ``y`` holds class codes from 0, or amounts if ``n_classes`` is 0.
    """

    features: list[Feature]
    values: Array
    y: Array
    n_classes: int

    def __len__(self) -> int:
        return len(self.y)

    @property
    def n_axes(self) -> int:
        return sum(feature.n_encoded or 1 for feature in self.features)

    def slots(self, feature: int) -> list[int]:
        """Return the columns of ``values`` that hold a feature."""
        return [feature, *token_slots(self.features, feature)]

    def take(self, rows: Array | slice) -> "TrainingSet":
        return TrainingSet(self.features, self.values[rows], self.y[rows], self.n_classes)

    def class_weights(self, balance: float) -> ClassWeights | None:
        if not balance:
            return None
        sizes = np.maximum(np.bincount(self.y, minlength=self.n_classes), 1)
        return ClassWeights(np.ones(self.n_classes), sizes**balance)
