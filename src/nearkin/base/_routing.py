"""Metadata routing: telling scikit-learn which extra arguments an estimator's methods want."""

import inspect
from collections.abc import Callable
from typing import Any

_METHODS = ("fit", "partial_fit", "predict", "score", "transform", "inverse_transform")


def _metadata_of(kind: type, method: str) -> list[str]:
    function = getattr(kind, method, None)
    if not inspect.isfunction(function):
        return []
    return [
        name
        for name, parameter in inspect.signature(function).parameters.items()
        if name not in ("self", "X", "y")
        and parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    ]


class _RequestSetter:
    """``set_<method>_request``, present where the method takes more than X and y."""

    def __init__(self, method: str) -> None:
        self.method = method

    def __get__(self, estimator: Any, kind: type) -> Callable[..., Any]:
        known = _metadata_of(kind, self.method)
        if not known:
            raise AttributeError(f"{kind.__name__}.{self.method} takes no metadata.")

        def set_request(**requests: bool | str | None) -> Any:
            """Ask scikit-learn's routers for metadata (True or an alias), or decline it (False)."""
            import sklearn

            if not sklearn.get_config()["enable_metadata_routing"]:
                raise RuntimeError(
                    "This method is only available when metadata routing is enabled: "
                    "call sklearn.set_config(enable_metadata_routing=True)."
                )
            if unknown := requests.keys() - known:
                raise TypeError(f"{self.method} takes {known}, not {sorted(unknown)}.")
            routing = estimator.get_metadata_routing()
            for name, alias in requests.items():
                getattr(routing, self.method).add_request(param=name, alias=alias)
            estimator._metadata_request = routing
            return estimator

        return set_request


class MetadataConsumer:
    """The consumer's side of scikit-learn's metadata routing."""

    # The (method, argument) pairs that scikit-learn's class of the same name doesn't take. A router
    # that holds such metadata for another consumer would fail if they were left unrequested, so
    # until the user chooses, it warns and withholds them.
    _new_metadata: tuple[tuple[str, str], ...] = ()

    set_fit_request = _RequestSetter("fit")
    set_partial_fit_request = _RequestSetter("partial_fit")
    set_predict_request = _RequestSetter("predict")
    set_score_request = _RequestSetter("score")
    set_transform_request = _RequestSetter("transform")
    set_inverse_transform_request = _RequestSetter("inverse_transform")

    def get_metadata_routing(self) -> Any:
        """Return this estimator's requests as scikit-learn's ``MetadataRequest``."""
        from sklearn.utils.metadata_routing import WARN, MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):
            return get_routing_for_object(self._metadata_request)
        routing = MetadataRequest(owner=type(self).__name__)
        for method in _METHODS:
            for name in _metadata_of(type(self), method):
                alias = WARN if (method, name) in self._new_metadata else None
                getattr(routing, method).add_request(param=name, alias=alias)
        return routing
