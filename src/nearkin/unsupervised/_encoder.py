"""The encoding of `similar`, as a transformer."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np

from nearkin.base._estimator import with_parameters
from nearkin.base._features import feature_names, input_names
from nearkin.base._transformer import Transformer
from nearkin.base._validation import Array, check_choice
from nearkin.model._columns._survey import Key, Keys
from nearkin.model._predict._matching import Matcher
from nearkin.unsupervised._columns import Choice, choose, read, schema_of
from nearkin.unsupervised._encoding import Encoding


@with_parameters
class TableEncoder(Transformer):
    """Turn a table of numbers, categories, dates, blanks and short text into rows of numbers.

    The Euclidean distance between two of its rows is the distance of `similar`. A table is a path,
    or a pandas, Polars or Arrow frame. Later tables are matched to the first by their columns'
    names. Ids and constant columns are left out.

    Parameters
    ----------
    columns, drop, weight, categorical : optional
        As for `similar`.
    sparse_output : bool, optional
        Whether to return a CSR array. By default it is one if there are over 30 outputs for each
        column, as text brings about.

    Attributes
    ----------
    kinds_ : dict
        Whether each column in use is a "number", "date", "category" or "text".
    """

    columns: Keys | None = None
    drop: Keys = ()
    weight: Mapping[Key, float] | None = None
    categorical: Keys = ()
    sparse_output: bool | None = None

    def fit(self, X: Any, y: Any = None) -> Self:
        """Decide what each column is, and fit its scale or its categories."""
        check_choice("sparse_output", self.sparse_output, (None, False, True))
        table = read(X, {})
        choice = Choice(self.columns, self.drop, self.weight, self.categorical)
        features, weights, values, *_ = choose(table, choice)
        self.kinds_ = {feature.name: feature.kind for feature in features}
        self._schema = schema_of(table, features, set(self.kinds_), "the fitted table")
        self._encoding = Encoding(features, weights, values)
        names = feature_names(X)
        self.feature_names_in_ = np.array(table.names, object) if names is None else names
        self.n_features_in_ = len(self.feature_names_in_)
        return self

    def transform(self, X: Any) -> Any:
        """Return the rows as float32, with a warning for cells that are new or don't parse."""
        self._require_fitted()
        matcher = Matcher(self._schema, {})
        values = np.concatenate([matcher.values(batch) for batch in matcher.batches(X)])
        return self._encoding.points(values, self.sparse_output)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names such as ``age``, ``age is blank``, ``sex=male`` and ``name#4182``."""
        self._require_fitted()
        input_names(self, input_features)
        return np.array(self._encoding.names(), object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.two_d_array = False
        return tags
