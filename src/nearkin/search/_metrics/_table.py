"""Every metric's name, what it allows, and the class that searches it."""

import math
from typing import Any, NamedTuple

from nearkin.base._errors import InvalidParameterError
from nearkin.base._validation import is_sparse
from nearkin.search._metrics._correlation import Correlation
from nearkin.search._metrics._functions import Function, WeightedBoolean, WeightedHamming
from nearkin.search._metrics._haversine import Haversine
from nearkin.search._metrics._mahalanobis import Mahalanobis
from nearkin.search._metrics._metric import Metric
from nearkin.search._metrics._minkowski import Minkowski, Periodic, SparseMinkowski, per_column
from nearkin.search._metrics._precomputed import Precomputed
from nearkin.search._metrics._scanned import Boolean, Hamming, NanEuclidean, Relative
from nearkin.search._planner import TREES

# No tree searches the metrics with this alone. scikit-learn's ball tree takes them, so that code
# which asks for one keeps working: it gets the scan, and the answer is the same.
_AS_BRUTE = ("ball_tree",)


class Entry(NamedTuple):
    dense: type[Metric]
    parameters: tuple[str, ...] = ()
    trees: tuple[str, ...] = TREES  # those that may be asked for
    formula: str | None = None  # in the core, if it has another name there
    p: float | None = None  # if the name settles it
    sparse: type[Metric] | None = None  # for sparse rows
    weighted: type[Metric] | None = None  # if the parameter "w" takes another class
    fits: str | None = None  # "variances" or "covariance", as V, where no parameter is given
    is_code: bool = False
    is_signed: bool = False  # whether distances may be negative, and a row not its own nearest

    def check(self, name: Any, params: dict[str, Any], X: Any, algorithm: str) -> None:
        """Refuse parameters, rows or an algorithm that this metric doesn't take."""
        if not self.is_code and (unknown := set(params) - set(self.parameters)):
            raise ValueError(f"The metric {name!r} takes no parameter {min(unknown)!r}.")
        if algorithm in TREES and (algorithm not in self.trees or is_sparse(X)):
            if algorithm in self.trees:
                problem = f"X is sparse, and algorithm={algorithm!r} needs dense rows"
            elif self.is_code:
                problem = f"{algorithm} does not support callable metrics"
            else:
                problem = (
                    f"Metric {name!r} not valid for algorithm={algorithm!r}, which can't bound it"
                )
            raise ValueError(f"{problem}. Use algorithm='auto' or 'brute'.")
        if is_sparse(X) and not self.sparse:
            raise _not_for_sparse(name)

    def make(self, name: Any, p: Any, params: dict[str, Any], X: Any, algorithm: str) -> Metric:
        kind = self.sparse if self.sparse and is_sparse(X) else self.dense
        if self.is_code:
            return kind(name, p, dict(params), X)
        params = {key: value for key, value in params.items() if value is not None}
        if "w" in params:
            params["w"] = per_column("w", params["w"], X.shape[-1], may_be_zero=True)
            kind = self.weighted or kind
        metric = kind(self.formula or name, self.p or params.get("p", p), params, X)
        if algorithm == "ball_tree" and "p" in self.parameters and metric.p < 1:
            raise ValueError(
                f"A ball tree needs the triangle inequality, which p={metric.p} lacks. "
                "Use algorithm='auto', 'kd_tree' or 'brute'."
            )
        if kind is SparseMinkowski and ("w" in params or metric.p not in (1, 2)):
            raise _not_for_sparse(name, " with weights" if "w" in params else f" with p={metric.p}")
        return metric


def _not_for_sparse(name: str, detail: str = "") -> ValueError:
    return ValueError(
        f"Metric {name!r} not valid for sparse input{detail}. Use cosine, euclidean, sqeuclidean, "
        "manhattan or a function, or else X.toarray()."
    )


_MINKOWSKI = Entry(Minkowski, ("w",), formula="minkowski", sparse=SparseMinkowski)
_BOOLEAN = Entry(Boolean, ("w",), _AS_BRUTE, weighted=WeightedBoolean)

METRICS = {
    **dict.fromkeys(("minkowski", "p"), _MINKOWSKI._replace(parameters=("p", "w"))),
    **dict.fromkeys(("manhattan", "cityblock", "l1"), _MINKOWSKI._replace(p=1)),
    **dict.fromkeys(("euclidean", "l2"), _MINKOWSKI._replace(p=2)),
    **dict.fromkeys(("chebyshev", "infinity"), _MINKOWSKI._replace(p=math.inf)),
    "sqeuclidean": Entry(Minkowski, ("w",), p=2, sparse=SparseMinkowski),
    "periodic": Entry(Periodic, ("p", "boxsize"), ("kd_tree",)),
    "cosine": Entry(Minkowski, p=2, sparse=SparseMinkowski),
    "inner_product": Entry(Minkowski, trees=(), p=2, is_signed=True),
    "seuclidean": Entry(Minkowski, ("V",), formula="minkowski", p=2, fits="variances"),
    "mahalanobis": Entry(Mahalanobis, ("V", "VI"), fits="covariance"),
    "correlation": Entry(Correlation),
    "haversine": Entry(Haversine),
    "nan_euclidean": Entry(NanEuclidean, ("missing_values", "squared"), trees=()),
    "hamming": Entry(Hamming, ("w",), _AS_BRUTE, weighted=WeightedHamming),
    **dict.fromkeys(("canberra", "braycurtis"), Entry(Relative, trees=_AS_BRUTE)),
    **dict.fromkeys(("jaccard", "dice", "rogerstanimoto", "russellrao", "sokalsneath"), _BOOLEAN),
    "sokalmichener": _BOOLEAN._replace(formula="rogerstanimoto"),
    "yule": _BOOLEAN._replace(trees=()),
    "precomputed": Entry(Precomputed, trees=(), sparse=Precomputed),
    "pyfunc": Entry(Function, trees=_AS_BRUTE, sparse=Function, is_code=True),
}


def names_for(tree: str) -> list[str]:
    """Return the names of the metrics for which this tree may be asked."""
    return sorted(
        name for name, entry in METRICS.items() if tree in entry.trees and not entry.is_code
    )


def is_signed(metric: Any) -> bool:
    return isinstance(metric, str) and metric in METRICS and METRICS[metric].is_signed


def look_up(metric: Any) -> Entry:
    """Return the entry of a name, a function or a DistanceMetric of scikit-learn."""
    name = "pyfunc" if callable(metric) or hasattr(metric, "pairwise") else metric
    if not isinstance(name, str) or name not in METRICS:
        raise InvalidParameterError(
            f"Metric {name!r} not valid. The 'metric' parameter must be a function of two rows, or "
            f"one of {', '.join(sorted(METRICS))}."
        )
    return METRICS[name]
