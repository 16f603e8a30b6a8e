"""Errors and warnings that are also scikit-learn's whenever the program has loaded it."""

import functools
import sys
from typing import Any, ClassVar, Self


@functools.cache
def _joined(ours: type, theirs: type) -> type:
    return type(ours.__name__, (ours, theirs), {"__module__": ours.__module__, "_ours": ours})


class _Shared(Exception):
    """An exception whose instances also belong to scikit-learn's class of the same name.

    A program can only name that class in an ``except`` clause or a warning filter after importing
    it, so looking in ``sys.modules`` is enough and costs no import.
    """

    _home: ClassVar[str] = "sklearn.exceptions"

    def __new__(cls, *args: Any) -> Self:
        theirs = getattr(sys.modules.get(cls._home), cls.__name__, None)
        kind: Any = cls
        if theirs is not None and not issubclass(cls, theirs):
            kind = _joined(kind, theirs)
        error: Self = super().__new__(kind, *args)
        return error

    def __reduce__(self) -> tuple[Any, ...]:
        return getattr(self, "_ours", type(self)), self.args


class NotFittedError(_Shared, ValueError, AttributeError):
    """An estimator was used before ``fit``."""


class InvalidParameterError(_Shared, ValueError, TypeError):
    """A parameter has a type or a value that the estimator can't use."""

    _home = "sklearn.utils._param_validation"


# Warn with an instance, as in warnings.warn(UndefinedMetricWarning("...")): filters see its class.
class DataConversionWarning(_Shared, UserWarning):
    """Input was reshaped in a way that the user may not expect."""


class ConvergenceWarning(_Shared, UserWarning):
    """An optimiser stopped before it had converged."""


class EfficiencyWarning(_Shared, UserWarning):
    """Input needs work that the user could have saved."""


class UndefinedMetricWarning(_Shared, UserWarning):
    """A score has no defined value for these labels."""
