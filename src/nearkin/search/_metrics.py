"""From a metric's name and parameters to a `Metric`."""

import math
import numbers
from typing import Any

from nearkin.base._errors import InvalidParameterError
from nearkin.base._validation import as_numbers, bad_parameter, is_sparse, refuse_nonfinite
from nearkin.search._distances._given import General, Precomputed, pair_by_pair, weighted_by_scipy
from nearkin.search._distances._kernels import BIT_METRICS, Boolean, Hamming, NanEuclidean, Relative
from nearkin.search._distances._sparse import Sparse
from nearkin.search._distances._transformed import Correlation, Haversine, Mahalanobis
from nearkin.search._engines import Formula
from nearkin.search._fitting import fit_params, needs_fitting
from nearkin.search._planner import Planner
from nearkin.search._searcher import Doubles, Ids, Metric, Rows, Searcher, Settings

_FIXED_P = {
    **dict.fromkeys(("euclidean", "l2", "sqeuclidean", "cosine"), 2.0),
    **dict.fromkeys(("manhattan", "cityblock", "l1"), 1.0),
    **dict.fromkeys(("chebyshev", "infinity"), math.inf),
}

# Every metric's name, and the parameters that it takes.
_PARAMETERS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("minkowski", "p"), ("p", "w")),
    **dict.fromkeys((*_FIXED_P, "hamming", *BIT_METRICS), ("w",)),
    **dict.fromkeys(("cosine", "correlation", "haversine", "canberra", "braycurtis"), ()),
    "seuclidean": ("V",),
    "mahalanobis": ("V", "VI"),
    "nan_euclidean": ("missing_values", "squared"),
    "precomputed": (),
}

# No tree searches these. The first are metrics that scikit-learn's ball tree takes, so that code
# which asks for one keeps working: it gets the scan, and the answer is the same.
_SCANNED_FOR_BALL_TREE = {"hamming", "canberra", "braycurtis", "pyfunc", *BIT_METRICS} - {"yule"}
_SCANNED = {*_SCANNED_FOR_BALL_TREE, "yule", "nan_euclidean", "precomputed"}

# Within these, rescaling the differences keeps any weighted sum in range.
_LIGHTEST, _HEAVIEST = 1e-100, 1e100


class CoreMetric(Metric):
    """A metric that the core's engines search as it is."""

    def __init__(self, formula: Formula, params: dict[str, Any]) -> None:
        super().__init__(params)
        self.formula = formula

    def searcher(self, rows: Rows, ids: Ids | int, settings: Settings) -> Searcher:
        return Planner(rows, self.formula, settings)


def fit_metric(name: Any, p: Any, params: dict[str, Any], X: Any, algorithm: str) -> Metric:
    """Return the metric for rows like X, or say why there is none for this algorithm."""
    if callable(name) or hasattr(name, "pairwise") or (isinstance(name, str) and name == "pyfunc"):
        _check_algorithm("pyfunc", algorithm, X)
        return _function(name, params, X)
    if not isinstance(name, str) or name not in _PARAMETERS:
        raise InvalidParameterError(
            f"Metric {name!r} not valid. The 'metric' parameter must be a function of two rows, or "
            f"one of {', '.join(sorted(_PARAMETERS))}."
        )
    if unknown := set(params) - set(_PARAMETERS[name]):
        raise ValueError(f"The metric {name!r} takes no parameter {min(unknown)!r}.")
    _check_algorithm(name, algorithm, X)
    params = {key: value for key, value in params.items() if value is not None}
    if "w" in params:
        params["w"] = _per_column("w", params["w"], X.shape[-1], may_be_zero=True)
    if name in _FIXED_P or name in ("minkowski", "p"):
        metric = _minkowski(name, p, params, X, algorithm)
        metric.p = _FIXED_P.get(name, params.get("p"))
        return metric
    if name == "precomputed":
        return Precomputed(X)
    if is_sparse(X):
        raise _not_for_sparse(repr(name))
    if needs_fitting(name, params):
        refuse_nonfinite(X, "X")
        params = fit_params(name, X)
    return _dense_only(name, params, X)


def _minkowski(name: str, p: Any, params: dict[str, Any], X: Any, algorithm: str) -> Metric:
    p = _FIXED_P[name] if name in _FIXED_P else _check_p(params.get("p", p))
    if algorithm == "ball_tree" and p < 1:
        raise ValueError(
            f"A ball tree needs the triangle inequality, which p={p} lacks. "
            "Use algorithm='auto', 'kd_tree' or 'brute'."
        )
    if "p" in params:
        params["p"] = p
    family = name if name in ("cosine", "sqeuclidean") else "minkowski"
    if not is_sparse(X):
        return CoreMetric(Formula(family, p, params.get("w")), params)
    if p not in (1, 2) or "w" in params:
        raise _not_for_sparse(repr(name), " with weights" if "w" in params else f" with p={p}")
    return Sparse(
        family if family != "minkowski" else "manhattan" if p == 1 else "euclidean", params
    )


def _dense_only(name: str, params: dict[str, Any], X: Rows) -> Metric:
    if "w" in params:
        known_as = BIT_METRICS[name].name if name in BIT_METRICS else name
        return General(weighted_by_scipy(known_as, params["w"], name in BIT_METRICS), params)
    match name:
        case "seuclidean":
            variances = _per_column("V", params["V"], X.shape[1], may_be_zero=False)
            return CoreMetric(Formula("minkowski", 2.0, 1 / variances), {"V": variances})
        case "mahalanobis":
            return Mahalanobis(params, X.shape[1])
        case "correlation":
            return Correlation()
        case "haversine":
            return Haversine(X)
        case "nan_euclidean":
            return NanEuclidean(params)
        case "hamming":
            return Hamming()
    return Boolean(name) if name in BIT_METRICS else Relative(name)


def _function(metric: Any, params: dict[str, Any], X: Any) -> Metric:
    """Take a function, "pyfunc" with one as a parameter, or a DistanceMetric of scikit-learn."""
    if hasattr(metric, "pairwise"):
        return General(metric.pairwise, params, is_sparse(X))
    arguments = dict(params)
    function = metric if callable(metric) else arguments.pop("func", None)
    if not callable(function):
        raise bad_parameter("func", function, "a function of two rows, for the metric 'pyfunc'")
    return General(pair_by_pair(function, arguments), params, is_sparse(X))


def _check_algorithm(name: str, algorithm: str, X: Any) -> None:
    if algorithm not in ("kd_tree", "ball_tree"):
        return
    if name == "pyfunc" and algorithm == "kd_tree":
        problem = "kd_tree does not support callable metrics"
    elif name in _SCANNED and (algorithm == "kd_tree" or name not in _SCANNED_FOR_BALL_TREE):
        problem = f"Metric {name!r} not valid for algorithm={algorithm!r}, which can't bound it"
    elif is_sparse(X):
        problem = f"X is sparse, and algorithm={algorithm!r} needs dense rows"
    else:
        return
    raise ValueError(f"{problem}. Use algorithm='auto' or 'brute'.")


def _not_for_sparse(name: str, detail: str = "") -> ValueError:
    return ValueError(
        f"Metric {name} not valid for sparse input{detail}. Use cosine, euclidean, sqeuclidean, "
        "manhattan or a function, or else X.toarray()."
    )


def _check_p(p: Any) -> float:
    if isinstance(p, bool) or not isinstance(p, numbers.Real) or not float(p) > 0:
        raise bad_parameter("p", p, "a number above 0, or infinity")
    return float(p)


def _per_column(name: str, given: Any, n_columns: int, may_be_zero: bool) -> Doubles:
    """Return a frozen copy of the columns' weights or variances."""
    values = as_numbers(given, name).copy()
    what = "weight" if may_be_zero else "variance"
    if values.shape != (n_columns,):
        raise ValueError(
            f"{name} has shape {values.shape}, but needs one {what} for each of {n_columns} "
            "columns."
        )
    fine = ((values >= _LIGHTEST) & (values <= _HEAVIEST)) | (may_be_zero & (values == 0))
    if not fine.all():
        raise ValueError(
            f"{name} is {values[fine.argmin()]} at column {fine.argmin()}. A {what} can't be "
            f"negative: it is {'0 or ' * may_be_zero}between {_LIGHTEST} and {_HEAVIEST}."
        )
    values.flags.writeable = False
    return values
