"""What transformers share: ``fit_transform``, output names, and data frames as output."""

import functools
import sys
from collections.abc import Callable
from typing import Any, Self

import numpy as np

from nearkin.base._estimator import Estimator
from nearkin.base._features import input_names
from nearkin.base._validation import Array, check_choice, is_sparse


def _framing(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def framed(self: Any, X: Any, *args: Any, **kwargs: Any) -> Any:
        return self._as_output(method(self, X, *args, **kwargs), X)

    return framed


class Transformer(Estimator):
    """An estimator with ``transform``.

    A subclass's ``transform`` and ``fit_transform`` return arrays; they are wrapped here so that
    they honour ``set_output``. One that changes the columns overrides ``_n_new_columns``, or
    ``get_feature_names_out`` if it has better names than numbers.
    """

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in ("transform", "fit_transform"):
            if name in vars(cls):
                setattr(cls, name, _framing(vars(cls)[name]))

    def fit_transform(self: Any, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Fit to X, then transform it."""
        return self.fit(X, y, **fit_params).transform(X)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """Return the names of the output columns. New ones are numbered after the class's name."""
        self._require_fitted()
        names, count = input_names(self, input_features), self._n_new_columns()
        if count is None:
            return names
        return np.array([f"{type(self).__name__.lower()}{i}" for i in range(count)], dtype=object)

    def _n_new_columns(self) -> int | None:
        """Return the width of the output, or None if its columns are the input's."""
        return None

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what ``transform`` returns: "default" (an array), "pandas" or "polars"."""
        if transform is not None:
            check_choice("transform", transform, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": transform}
        return self

    def _as_output(self, result: Any, X: Any) -> Any:
        library = getattr(self, "_sklearn_output_config", {}).get("transform")
        if library is None and "sklearn" in sys.modules:
            library = sys.modules["sklearn"].get_config()["transform_output"]
        if library in (None, "default") or hasattr(result, "columns"):
            return result
        if is_sparse(result):
            raise ValueError(
                f"{library.capitalize()} output does not support sparse data. "
                f"{type(self).__name__} returns it, so use set_output(transform='default')."
            )
        names = self.get_feature_names_out().tolist()
        if library == "polars":
            import polars

            return polars.DataFrame(result, schema=names, orient="row")
        import pandas

        index = X.index if isinstance(X, pandas.DataFrame | pandas.Series) else None
        return pandas.DataFrame(result, index=index, columns=names, copy=False)

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import TransformerTags

        tags = super().__sklearn_tags__()
        tags.transformer_tags = TransformerTags()
        return tags
