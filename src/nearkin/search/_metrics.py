"""From a metric's name and parameters to a `Metric`."""

import math
import numbers
from typing import Any

from nearkin.base._validation import as_numbers, bad_parameter
from nearkin.search._engines import Formula
from nearkin.search._planner import Planner
from nearkin.search._searcher import Doubles, Metric, Rows, Searcher, Settings

_FIXED_P = {
    **dict.fromkeys(("euclidean", "l2", "sqeuclidean", "cosine"), 2.0),
    **dict.fromkeys(("manhattan", "cityblock", "l1"), 1.0),
    **dict.fromkeys(("chebyshev", "infinity"), math.inf),
}

# Within these, rescaling the differences keeps any weighted sum in range.
_LIGHTEST, _HEAVIEST = 1e-100, 1e100


class CoreMetric(Metric):
    """A metric that the core's engines search as it is."""

    def __init__(self, formula: Formula, params: dict[str, Any]) -> None:
        self.formula = formula
        self.params = params

    def searcher(self, rows: Rows, settings: Settings) -> Searcher:
        return Planner(rows, self.formula, settings)


def fit_metric(name: Any, p: Any, params: dict[str, Any], X: Any, algorithm: str) -> Metric:
    """Return the metric for rows like X, or say why there is none for this algorithm."""
    if not isinstance(name, str) or name not in ("minkowski", "p", *_FIXED_P):
        raise bad_parameter("metric", name, "one of " + ", ".join(["minkowski", *_FIXED_P]))
    allowed = set() if name == "cosine" else {"w"} if name in _FIXED_P else {"w", "p"}
    if unknown := set(params) - allowed:
        raise ValueError(f"The metric {name!r} takes no parameter {min(unknown)!r}.")
    p = _FIXED_P[name] if name in _FIXED_P else _check_p(params.get("p", p))
    if algorithm == "ball_tree" and p < 1:
        raise ValueError(
            f"A ball tree needs the triangle inequality, which p={p} lacks. "
            "Use algorithm='auto', 'kd_tree' or 'brute'."
        )
    kept: dict[str, Any] = {"p": p} if "p" in params else {}
    if params.get("w") is not None:
        kept["w"] = _check_weights(params["w"], X.shape[1])
    family = name if name in ("cosine", "sqeuclidean") else "minkowski"
    return CoreMetric(Formula(family, p, kept.get("w")), kept)


def _check_p(p: Any) -> float:
    if isinstance(p, bool) or not isinstance(p, numbers.Real) or not float(p) > 0:
        raise bad_parameter("p", p, "a number above 0, or infinity")
    return float(p)


def _check_weights(w: Any, n_columns: int) -> Doubles:
    weights = as_numbers(w, "w").copy()
    if weights.shape != (n_columns,):
        raise ValueError(
            f"w has shape {weights.shape}, but needs one weight for each of {n_columns} columns."
        )
    bad = (weights != 0) & ((weights < _LIGHTEST) | (weights > _HEAVIEST))
    if bad.any():
        raise ValueError(
            f"w is {weights[bad][0]} at column {bad.argmax()}. A weight can't be negative: it is 0 "
            f"or between {_LIGHTEST} and {_HEAVIEST}."
        )
    weights.flags.writeable = False
    return weights
