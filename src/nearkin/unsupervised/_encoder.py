"""The points of `similar`, as a transformer."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, Self

import numpy as np

from nearkin.base._estimator import with_parameters
from nearkin.base._features import feature_names, input_names
from nearkin.base._retired import retire
from nearkin.base._transformer import Transformer
from nearkin.base._validation import Array, check_choice
from nearkin.columns import Key, Keys, Reader, Schema, upgraded_feature
from nearkin.spaces import MixedSpace
from nearkin.unsupervised._columns import Choice, choose, read

retire(
    {
        "nearkin.model._columns._features": "Feature",
        "nearkin.model._predict._matching": "Schema Wording",
        "nearkin.model._space._plain": "PlainSpace",
        "nearkin.unsupervised._encoding": "Encoding",
    }
)


@with_parameters
class TableEncoder(Transformer):
    """Turn a table of numbers, categories, dates, blanks and short text into rows of numbers.

    The Euclidean distance between two of its rows is the distance of `similar`, unless the row that
    is asked about has blanks. Here two blanks are equal, and a blank number lies by the median,
    whereas `similar` puts a row's blank equally far from every cell.

    A table is a path, or a pandas, Polars or Arrow frame. Later tables are matched to the first by
    their columns' names. Ids and constant columns are left out.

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
        Whether each column in use is a "number", "date", "category", "text" or "code".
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
        self._schema = Schema.of(table, "the fitted table", features)
        self._space = MixedSpace.fit(features, values, weights)
        names = feature_names(X)
        self.feature_names_in_ = np.array(table.names, object) if names is None else names
        self.n_features_in_ = len(self.feature_names_in_)
        return self

    def transform(self, X: Any) -> Any:
        """Return the rows as float32, with a warning for cells that are new or don't parse."""
        self._require_fitted()
        values = np.concatenate([batch.values for batch in Reader(self._schema, {}).batches(X)])
        return self._space.points(values, self.sparse_output)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return names such as ``age``, ``age is blank``, ``sex=male`` and ``name#4182``."""
        self._require_fitted()
        input_names(self, input_features)
        return np.array(self._space.names(), object)

    def __getstate__(self) -> dict[str, Any]:
        """Name no private class, so that those can move."""
        if "_schema" not in vars(self):
            return vars(self)
        return vars(self) | {"_schema": self._schema.to_json(), "_space": self._space.fitted}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(_from_version_2(state) if "_encoding" in state else state)
        if "_schema" in state:
            self._schema = Schema.from_json(vars(self)["_schema"])
            self._space = MixedSpace(self._schema.features, vars(self)["_space"])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.categorical = True
        tags.input_tags.two_d_array = False
        return tags


def _from_version_2(state: dict[str, Any]) -> dict[str, Any]:
    old, encoding = vars(state["_schema"]), vars(state.pop("_encoding"))
    features = [
        upgraded_feature(vars(f) | {"form": f.form and asdict(f.form)}) for f in old["features"]
    ]
    schema = {key: old[key] for key in ("header", "has_header", "given", "target")}
    schema |= {"name": "the fitted table", "dialect": asdict(old["dialect"]), "features": features}
    seen = {f"seen{j}": tokens for j, tokens in encoding["_seen"].items()}
    return state | {
        "_schema": schema | {"needed": list(old["needed"])},
        "_space": encoding["_plain"]._fitted | seen | {"weights": encoding["_weights"]},
    }
