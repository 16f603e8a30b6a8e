"""The estimator protocol of scikit-learn, followed without importing it."""

import copy
import dataclasses
import functools
import inspect
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Self, TypeVar, dataclass_transform

from nearkin.base._constraints import check_annotations
from nearkin.base._errors import NotFittedError
from nearkin.base._features import check_feature_names, feature_names
from nearkin.base._routing import MetadataConsumer
from nearkin.base._validation import require_rows

T = TypeVar("T")

# Settings that are made through methods and not parameters, under scikit-learn's names, so that
# its `clone` carries them over too.
_CLONED_SETTINGS = ("_metadata_request", "_sklearn_output_config")


def _is_estimator(value: Any) -> bool:
    return hasattr(value, "get_params") and not isinstance(value, type)


def clone(original: Any) -> Any:
    """Return an unfitted estimator with copies of the parameters; anything else is deep-copied."""
    if type(original) in (list, tuple):
        return type(original)(map(clone, original))
    if not _is_estimator(original):
        return copy.deepcopy(original)
    if hasattr(original, "__sklearn_clone__"):
        return original.__sklearn_clone__()
    params = original.get_params(deep=False)
    result = type(original)(**{name: clone(value) for name, value in params.items()})
    for name in _CLONED_SETTINGS:
        if hasattr(original, name):
            setattr(result, name, copy.deepcopy(getattr(original, name)))
    return result


def estimator_type(estimator: Any) -> str | None:
    """Return the kind of any library's estimator, such as "classifier", if it states one."""
    kind = getattr(estimator, "_estimator_type", None)  # The only sign before scikit-learn 1.6.
    if kind is None and not isinstance(estimator, Estimator):
        tags = getattr(estimator, "__sklearn_tags__", None)
        return tags().estimator_type if tags else None
    return kind


def is_classifier(estimator: Any) -> bool:
    """Say whether an estimator predicts classes."""
    return estimator_type(estimator) == "classifier"


@dataclass_transform(eq_default=False)
def with_parameters(kind: type[T]) -> type[T]:
    """Give a class the constructor that stores its annotated attributes, as a dataclass has.

    It also takes the parameters of a base class, after its own. It does not stay a dataclass,
    since Dask would rebuild one from its fields and lose the fit.
    """
    own = inspect.get_annotations(kind)
    kind.__annotations__ = own | getattr(kind, "_parameters", {}) | own
    made: Any = dataclasses.dataclass(kind, repr=False, eq=False, match_args=False)
    made._parameters = kind.__annotations__
    del made.__dataclass_fields__, made.__dataclass_params__
    return kind


class available_if:
    """Decorate a method that exists only while ``check(estimator)`` is true.

    Callers choose what to call by ``hasattr``. ``absent`` tells the user when it is missing.
    """

    def __init__(self, check: Callable[[Any], Any], absent: str = "") -> None:
        self.check = check
        self.absent = absent

    def __call__(self, method: Callable[..., Any]) -> Self:
        self.method = method
        self.__doc__ = method.__doc__
        return self

    def __get__(self, estimator: Any, kind: type) -> Callable[..., Any]:
        if estimator is not None and not self.check(estimator):
            name = self.method.__name__
            why = f": {name} is not available {self.absent}" if self.absent else ""
            raise AttributeError(f"This {kind.__name__!r} has no attribute {name!r}{why}.")
        bound: Callable[..., Any] = self.method.__get__(estimator, kind)
        return bound


class Estimator(MetadataConsumer):
    """Parameters, a readable repr, tags, and the columns seen in ``fit``.

    A subclass declares its parameters under `with_parameters`, and checks them in ``fit``. What it
    learns goes in attributes whose names end in an underscore.
    """

    n_features_in_: int

    @property
    def _estimator_type(self) -> str | None:
        return None

    @classmethod
    @functools.cache
    def _defaults(cls) -> dict[str, Any]:
        parameters = sorted(inspect.signature(cls).parameters.items())
        return {name: p.default for name, p in parameters if p.kind != p.VAR_KEYWORD}

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters; with ``deep``, inner estimators' too, as ``outer__inner``."""
        params = {name: getattr(self, name) for name in self._defaults()}
        for outer, value in (params | self._parts()).items() if deep else ():
            params[outer] = value
            if _is_estimator(value):
                params |= {f"{outer}__{name}": v for name, v in value.get_params().items()}
        return params

    def _parts(self) -> dict[str, Any]:
        """Return what has a name of its own inside a parameter, as a pipeline's steps have."""
        return {}

    def set_params(self, **params: Any) -> Self:
        """Set parameters, those of inner estimators as ``outer__inner``, and return self."""
        known = self.get_params()
        nested: dict[str, dict[str, Any]] = defaultdict(dict)
        for path, value in params.items():
            outer, _, inner = path.partition("__")
            if outer not in known:
                raise ValueError(
                    f"Invalid parameter {outer!r} for estimator {self!r}. "
                    f"Valid parameters are: {list(self._defaults())}."
                )
            if inner:
                nested[outer][inner] = value
            else:
                setattr(self, outer, value)
                known[outer] = value
        for outer, inner_params in nested.items():
            known[outer].set_params(**inner_params)
        return self

    def __repr__(self) -> str:
        defaults = self._defaults()
        changed = [
            f"{name}={value!r}"
            for name, value in self.get_params(deep=False).items()
            if repr(value) != repr(defaults[name])
        ]
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import ClassifierTags, RegressorTags, Tags, TargetTags

        kind = self._estimator_type
        return Tags(
            estimator_type=kind,
            target_tags=TargetTags(required=kind in ("classifier", "regressor")),
            classifier_tags=ClassifierTags() if kind == "classifier" else None,
            regressor_tags=RegressorTags() if kind == "regressor" else None,
        )

    def __sklearn_is_fitted__(self) -> bool:
        return any(name.endswith("_") and not name.startswith("_") for name in vars(self))

    def _check_parameters(self) -> None:
        """Refuse bad parameters. A subclass adds the checks that no annotation can state."""
        check_annotations(self)

    def _require_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} instance is not fitted yet. Call 'fit' first."
            )

    def _record_columns(self, X: Any, shape: tuple[int, ...]) -> None:
        """In ``fit``: note the names of X, as the user gave it, and its width; refuse no rows."""
        require_rows(shape)
        names = feature_names(X)
        if names is None:
            vars(self).pop("feature_names_in_", None)
        else:
            self.feature_names_in_ = names
        self.n_features_in_ = shape[1]

    def _check_columns(self, X: Any, shape: tuple[int, ...]) -> None:
        """After ``fit``: hold the names of X and its width to those seen then."""
        fitted = getattr(self, "feature_names_in_", None)
        check_feature_names(fitted, feature_names(X), type(self).__name__)
        if shape[1] != self.n_features_in_:
            raise ValueError(
                f"X has {shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
