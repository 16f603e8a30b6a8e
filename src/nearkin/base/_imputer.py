"""What imputers share: which columns they keep, and the indicator columns that they append."""

from dataclasses import KW_ONLY
from types import SimpleNamespace
from typing import Any

import numpy as np

from nearkin.base._estimator import with_parameters
from nearkin.base._features import input_names
from nearkin.base._transformer import Transformer
from nearkin.base._validation import Array, is_missing


@with_parameters
class Imputer(Transformer):
    """A transformer that fills gaps, which it gives to this class as a boolean table."""

    _: KW_ONLY
    missing_values: Any = np.nan
    copy: bool = True
    add_indicator: bool = False
    keep_empty_features: bool = False

    def _record_gaps(self, gaps: Array) -> None:
        """In ``fit``: choose the columns to keep and those to add an indicator for."""
        self._kept: Array = np.asarray(~gaps.all(axis=0) | self.keep_empty_features)
        self._indicated: Array = np.asarray(gaps.any(axis=0) & self.add_indicator)
        features = np.flatnonzero(self._indicated)
        self.indicator_ = SimpleNamespace(features_=features) if self.add_indicator else None

    def _assemble(self, filled: Array, gaps: Array) -> Array:
        """In ``transform``: return the columns kept, followed by the indicators."""
        if self._kept.all() and not self._indicated.any():
            return filled
        return np.hstack([filled[:, self._kept], gaps[:, self._indicated]])

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the columns kept, then ``missingindicator_<name>`` for each flag."""
        self._require_fitted()
        names = input_names(self, input_features)
        return np.concatenate([names[self._kept], "missingindicator_" + names[self._indicated]])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = is_missing(self.missing_values)
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags
