"""Kernel density estimation."""

import math
from dataclasses import KW_ONLY
from typing import Any, Literal, Self

import numpy as np

from nearkin.base._constraints import Count, NonNegative
from nearkin.base._estimator import Estimator, with_parameters
from nearkin.base._validation import (
    Array,
    as_random_state,
    as_sample_weight,
    bad_parameter,
    check_choice,
    check_count,
    refuse_nonfinite,
    require_rows,
)
from nearkin.search import BallTree, Index, KDTree
from nearkin.search._density import KERNELS, check_bandwidth
from nearkin.search._input import dense_rows
from nearkin.search._metrics import is_signed


@with_parameters
class KernelDensity(Estimator):
    """Estimate a probability density as the mean of a kernel around each training row.

    The sum is exact, and has the same bits for every algorithm, batch and number of threads.

    Parameters
    ----------
    bandwidth : float, "scott" or "silverman", default 1.0
        The kernel's scale. The two rules take it from the shape of X, for standardised columns.
    algorithm : {"auto", "kd_tree", "ball_tree"}, default "auto"
        It changes only the speed, as does ``leaf_size``.
    kernel : {"gaussian", "tophat", "epanechnikov", "exponential", "linear", "cosine"}
    metric : str or callable, default "euclidean"
        As for `Index`. The density integrates to 1 only under the Euclidean distance.
    atol, rtol, breadth_first
        They are accepted, and the answer stays exact.
    leaf_size : int, default 40
    metric_params : dict, optional
    n_jobs : int, optional
        Threads, as for `Index`.

    Attributes
    ----------
    bandwidth_ : float
    tree_ : KDTree or BallTree
        It holds the training rows as ``data``, and their weights as ``sample_weight``.
    n_features_in_ : int
    feature_names_in_ : ndarray
        The column names of the training rows, if they had any.

    Examples
    --------
    >>> import numpy as np
    >>> model = KernelDensity(kernel="tophat").fit([[0], [1], [5], [6]])
    >>> np.exp(model.score_samples([[0.5], [3]])).round(6).tolist()
    [0.25, 0.0]
    """

    _: KW_ONLY
    bandwidth: float | str = 1.0
    algorithm: Literal["auto", "kd_tree", "ball_tree"] = "auto"
    kernel: str = "gaussian"
    metric: Any = "euclidean"
    atol: NonNegative = 0
    rtol: NonNegative = 0
    breadth_first: bool = True
    leaf_size: Count = 40
    metric_params: dict[str, Any] | None = None
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Keep a copy of the rows X, each of which may have a weight. y is ignored."""
        self._check_parameters()
        check_choice("kernel", self.kernel, KERNELS)
        if is_signed(self.metric) or self.metric == "precomputed":
            raise bad_parameter("metric", self.metric, "a distance between rows that starts at 0")
        rows = dense_rows(X, "X")[0]
        require_rows(rows.shape)
        n, m = rows.shape
        if isinstance(self.bandwidth, str) and self.bandwidth in ("scott", "silverman"):
            bandwidth = (n if self.bandwidth == "scott" else n * (m + 2) / 4) ** (-1 / (m + 4))
        else:
            bandwidth = check_bandwidth("bandwidth", self.bandwidth, "'scott', 'silverman' or ")
        weights = as_sample_weight(sample_weight, n)
        index = Index(
            rows,
            self.metric,
            algorithm=self.algorithm,
            n_jobs=self.n_jobs,
            metric_params=self.metric_params,
            leaf_size=self.leaf_size,
        )
        self._record_columns(X, rows.shape)
        self.bandwidth_: float = bandwidth
        self.tree_ = (BallTree if self.algorithm == "ball_tree" else KDTree)._over(index, weights)
        return self

    def score_samples(self, X: Any) -> Array:
        """Return the logarithm of the density at each row of X. It is -inf where that is 0."""
        self._require_fitted()
        queries = dense_rows(X, "X")[0]
        self._check_columns(X, queries.shape)
        refuse_nonfinite(queries, "X", allow_nan=self.metric == "nan_euclidean")
        sums = self.tree_.kernel_density(queries, self.bandwidth_, self.kernel, return_log=True)
        weights = self.tree_.sample_weight
        if weights is None:
            return sums - math.log(len(self.tree_._index))
        heaviest = weights.max()
        return sums - (math.log(heaviest) + math.log((weights / heaviest).sum()))

    def score(self, X: Any, y: Any = None) -> float:
        """Return the log-likelihood of X: the sum of `score_samples`. y is ignored."""
        return float(self.score_samples(X).sum())

    def sample(self, n_samples: int = 1, random_state: Any = None) -> Array:
        """Draw rows from the density, which must have the Gaussian or the top-hat kernel.

        A seed gives the rows that it gives in scikit-learn.
        """
        self._require_fitted()
        if self.kernel not in ("gaussian", "tophat"):
            raise NotImplementedError(
                f"sample needs the 'gaussian' or the 'tophat' kernel, and this is {self.kernel!r}."
            )
        n_samples, rng = check_count("n_samples", n_samples, 0), as_random_state(random_state)
        rows, weights = self.tree_.data, self.tree_.sample_weight
        shares = rng.uniform(size=n_samples)
        if weights is None:
            picked = (shares * len(rows)).astype(np.intp)
        else:
            ends = np.cumsum(weights / weights.max())
            picked = ends.searchsorted(shares * ends[-1], "right")
        steps = rng.normal(size=(n_samples, rows.shape[1]))
        if self.kernel == "tophat":
            from scipy.special import chdtr

            # A normal vector's direction is uniform, and so is the quantile of its length.
            squares = np.square(steps).sum(axis=1, keepdims=True)
            steps *= chdtr(rows.shape[1], squares) ** (1 / rows.shape[1]) / np.sqrt(squares)
        return np.asarray(rows[picked] + self.bandwidth_ * steps)
