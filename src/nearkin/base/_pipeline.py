"""Chain transformers and a final estimator into one estimator."""

from collections import Counter
from collections.abc import Callable
from typing import Any, Self

from nearkin.base._estimator import Estimator, available_if, estimator_type, with_parameters
from nearkin.base._public import publish
from nearkin.base._validation import bad_parameter


def _is_skipped(step: Any) -> bool:
    return step is None or (isinstance(step, str) and step == "passthrough")


def _last_has(method: str) -> Callable[[Any], bool]:
    return lambda pipeline: hasattr(pipeline[-1], method)


def _all_have(method: str) -> Callable[[Any], bool]:
    return lambda pipeline: all(hasattr(step, method) for step in pipeline._active())


class _ByName(dict[str, Any]):
    """A dict whose keys are attributes too."""

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"There is no step {name!r}. The steps are {list(self)}.")
        return self[name]


@with_parameters
class Pipeline(Estimator):
    """Transformers, then an estimator, fitted and used as one.

    Validating a pipeline refits its scaler in each fold, so the test rows never shape it.

    Parameters
    ----------
    steps : list of (name, estimator)
        They are fitted in place. A step may be "passthrough", which does nothing. A step's
        parameters are set and tuned as ``name__parameter``, and the step itself as ``name``.

    Examples
    --------
    >>> from nearkin.preprocessing import MinMaxScaler, SimpleImputer
    >>> steps = Pipeline([("fill", SimpleImputer()), ("scale", MinMaxScaler())])
    >>> steps.fit_transform([[10], [None], [30]]).ravel()
    array([0. , 0.5, 1. ])
    """

    steps: list[tuple[str, Any]]

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, key: int | str | slice) -> Any:
        """Return a step by position or name, or a slice of the steps as a pipeline."""
        if isinstance(key, slice):
            return type(self)(self.steps[key])
        return self.named_steps[key] if isinstance(key, str) else self.steps[key][1]

    @property
    def named_steps(self) -> _ByName:
        """The steps by name, as keys or attributes."""
        return _ByName(self.steps)

    def _parts(self) -> dict[str, Any]:
        return dict(self._pairs())

    def set_params(self, **params: Any) -> Self:
        """Replace steps by name, set their parameters as ``name__parameter``, and return self."""
        self.steps = params.pop("steps", self.steps)
        if any(name in params for name, _ in self._pairs()):
            self.steps = [(name, params.pop(name, step)) for name, step in self.steps]
        for path in params:
            name = path.partition("__")[0]
            if not hasattr(self.named_steps.get(name), "set_params"):
                raise ValueError(
                    f"Invalid parameter {path!r} for a pipeline of {self.steps}. "
                    "Write a step's parameter as <step name>__<parameter>."
                )
        return super().set_params(**params)

    def fit(self, X: Any, y: Any = None, **params: Any) -> Self:
        """Fit each step on the output of the one before. ``name__argument`` goes to that step."""
        X, last_params = self._fit_transformers(X, y, params)
        if not _is_skipped(self[-1]):
            self[-1].fit(X, y, **last_params)
        return self

    @available_if(_all_have("transform"))
    def fit_transform(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit, and return the last step's output."""
        X, last_params = self._fit_transformers(X, y, params)
        return _fit_transform(self[-1], X, y, last_params)

    @available_if(_last_has("fit_predict"))
    def fit_predict(self, X: Any, y: Any = None, **params: Any) -> Any:
        """Fit, and return the last step's ``fit_predict``."""
        X, last_params = self._fit_transformers(X, y, params)
        return self[-1].fit_predict(X, y, **last_params)

    @available_if(_last_has("predict"))
    def predict(self, X: Any, **params: Any) -> Any:
        """Transform X, then predict with the last step."""
        return self[-1].predict(self._prepare(X), **params)

    @available_if(_last_has("predict_proba"))
    def predict_proba(self, X: Any) -> Any:
        """Transform X, then return the last step's class probabilities."""
        return self[-1].predict_proba(self._prepare(X))

    @available_if(_last_has("decision_function"))
    def decision_function(self, X: Any) -> Any:
        """Transform X, then return the last step's decision values."""
        return self[-1].decision_function(self._prepare(X))

    @available_if(_last_has("score"))
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> Any:
        """Transform X, then score with the last step."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return self[-1].score(self._prepare(X), y, **weights)

    @available_if(_all_have("transform"))
    def transform(self, X: Any) -> Any:
        """Apply every step's ``transform``."""
        for step in self._active():
            X = step.transform(X)
        return X

    @available_if(_all_have("inverse_transform"))
    def inverse_transform(self, X: Any) -> Any:
        """Undo the steps, last first."""
        for step in reversed(self._active()):
            X = step.inverse_transform(X)
        return X

    @available_if(_all_have("get_feature_names_out"))
    def get_feature_names_out(self, input_features: Any = None) -> Any:
        """Return the names of the last step's output columns."""
        for step in self._active():
            input_features = step.get_feature_names_out(input_features)
        return input_features

    def set_output(self, *, transform: str | None = None) -> Self:
        """Choose what every transformer returns: "default", "pandas" or "polars"."""
        for step in self._active():
            if hasattr(step, "set_output"):
                step.set_output(transform=transform)
        return self

    def __getattr__(self, name: str) -> Any:
        """Take ``classes_`` from the last step, and the input's description from the first."""
        position = {"classes_": -1, "n_features_in_": 0, "feature_names_in_": 0}.get(name)
        if position is None or not self._active():
            return object.__getattribute__(self, name)  # Raises the usual AttributeError.
        return getattr(self._active()[position], name)

    def _pairs(self) -> list[tuple[str, Any]]:
        """Return the steps, or none while they are malformed: only ``fit`` may refuse that."""
        listed = isinstance(self.steps, list | tuple)
        if listed and all(isinstance(pair, list | tuple) and len(pair) == 2 for pair in self.steps):
            return self.steps
        return []

    def _active(self) -> list[Any]:
        return [step for _, step in self._pairs() if not _is_skipped(step)]

    def _prepare(self, X: Any) -> Any:
        return self[:-1].transform(X)

    def _fit_transformers(self, X: Any, y: Any, params: dict[str, Any]) -> tuple[Any, Any]:
        """Fit all steps but the last; return its input and its share of the arguments."""
        self._check_steps()
        routed: dict[str, dict[str, Any]] = {name: {} for name, _ in self.steps}
        for path, value in params.items():
            name, _, argument = path.partition("__")
            if name not in routed or not argument:
                raise ValueError(f"Say which of {list(routed)} gets {path!r}, as <step>__{path}.")
            routed[name][argument] = value
        for name, step in self.steps[:-1]:
            X = _fit_transform(step, X, y, routed[name])
        return X, routed[self.steps[-1][0]]

    def _check_steps(self) -> None:
        names = [name for name, _ in self._pairs()]
        usable = {n for n in names if isinstance(n, str) and "__" not in n and n != "steps"}
        if not names or len(usable) < len(names):
            wanted = "a list of (name, estimator), with different names that have no '__'"
            raise bad_parameter("steps", self.steps, wanted)
        for name, step in self.steps:
            needed = ["fit"] if name == names[-1] else ["fit", "transform"]
            if isinstance(step, type):
                raise TypeError(f"Step {name!r} is a class. Write {step.__name__}().")
            if not _is_skipped(step) and not all(hasattr(step, method) for method in needed):
                raise TypeError(f"Step {name!r} needs {' and '.join(needed)}, but is {step!r}.")

    @property
    def _estimator_type(self) -> str | None:
        return estimator_type(self[-1]) if self._pairs() else None

    def __sklearn_is_fitted__(self) -> bool:
        from sklearn.exceptions import NotFittedError
        from sklearn.utils.validation import check_is_fitted

        try:
            for step in self._active()[-1:]:
                check_is_fitted(step)
        except NotFittedError:
            return False
        return True

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import get_tags

        each = [get_tags(step) for step in self._active() if hasattr(step, "__sklearn_tags__")]
        if not each:
            return super().__sklearn_tags__()
        tags, first = each[-1], each[0].input_tags
        first.sparse = all(step.input_tags.sparse for step in each)
        first.allow_nan = all(step.input_tags.allow_nan for step in each)
        tags.input_tags = first
        tags.requires_fit = any(step.requires_fit for step in each)
        return tags


def _fit_transform(step: Any, X: Any, y: Any, params: dict[str, Any]) -> Any:
    if _is_skipped(step):
        return X
    if hasattr(step, "fit_transform"):
        return step.fit_transform(X, y, **params)
    return step.fit(X, y, **params).transform(X)


def make_pipeline(*steps: Any) -> Pipeline:
    """Return a `Pipeline` whose steps are named after their classes, in lower case.

    Steps of the same class are numbered: ``standardscaler-1``, ``standardscaler-2``.
    """
    kinds = [step if isinstance(step, str) else type(step).__name__.lower() for step in steps]
    totals = Counter(kinds)
    names = [
        kind if totals[kind] == 1 else f"{kind}-{kinds[: i + 1].count(kind)}"
        for i, kind in enumerate(kinds)
    ]
    return Pipeline(list(zip(names, steps, strict=True)))


publish("nearkin", globals(), ["Pipeline", "make_pipeline"])
