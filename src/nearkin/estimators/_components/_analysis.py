"""The estimator: its parameters, its first map, and the optimiser's run."""

import math
import threading
import time
import warnings
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Annotated, Any, Literal, Self

import numpy as np

from nearkin.base._constraints import Count, at_least, number
from nearkin.base._errors import ConvergenceWarning
from nearkin.base._estimator import with_parameters
from nearkin.base._transformer import Transformer
from nearkin.base._validation import Array, as_random_state, as_rows, refuse_nonfinite
from nearkin.estimators._components._start import discriminant_axes, principal_axes
from nearkin.estimators._labels import Labels, single_output

# The limit on BLAS's threads is the whole process's, so one fit must not lift it under another.
_ONE_FIT = threading.RLock()

Tolerance = Annotated[float, number("a number of at least 0", lambda x: 0 <= x < math.inf)]


@with_parameters
class NeighborhoodComponentsAnalysis(Transformer):
    """Learn a linear map under which each row's nearest rows are of its own class.

    Each row picks one other, with probabilities softmax(-squared distance), and L-BFGS raises the
    expected number of rows that pick their own class (Goldberger, Roweis, Hinton and
    Salakhutdinov, 2004). Time grows with the square of the rows, and memory only with the rows.
    The result has the same bits for any number of threads. Scale the columns first.

    Parameters
    ----------
    n_components : int, optional
        The columns of the result. By default those of X, or the rows of an array ``init``.
    init : {"auto", "pca", "lda", "identity", "random"} or ndarray, default "auto"
        The first map: principal components, linear discriminants, the first columns, normal random
        numbers, or an array of shape (components, columns). "auto" is "lda" for fewer components
        than classes, else "pca" for fewer than both rows and columns, else "identity".
    warm_start : bool, default False
        Start from the last fit's map, if there is one, whatever ``init`` and ``n_components`` say.
    max_iter : int, default 50
    tol : float, default 1e-5
        The optimiser's tolerance.
    callback : callable, optional
        Called after each iteration with the flattened map and the iteration's number, from 1.
    verbose : int, default 0
        Above 0, print the progress, and warn if the optimiser doesn't converge.
    random_state : int or NumPy generator, optional
        For ``init="random"``.

    Attributes
    ----------
    components_ : ndarray of shape (components, columns)
        The map.
    n_iter_ : int
        One more than the optimiser's iterations, as in scikit-learn.
    random_state_ : numpy.random.RandomState
    n_features_in_ : int
    feature_names_in_ : ndarray
        The column names of the training rows, if they had any.

    Examples
    --------
    >>> X, y = [[0, 0], [0, 1], [2, 0], [2, 1]], ["a", "b", "a", "b"]
    >>> from nearkin import kneighbors_graph
    >>> mapped = NeighborhoodComponentsAnalysis().fit_transform(X, y)
    >>> kneighbors_graph(X, 1).indices.tolist(), kneighbors_graph(mapped, 1).indices.tolist()
    ([1, 0, 3, 2], [2, 3, 0, 1])
    """

    n_components: Count | None = None
    _: KW_ONLY
    init: Literal["auto", "pca", "lda", "identity", "random"] | np.ndarray[Any, Any] = "auto"
    warm_start: bool = False
    max_iter: Count = 50
    tol: Tolerance = 1e-5
    callback: Callable[[Array, int], Any] | None = None
    verbose: bool | Annotated[int, at_least(0)] = 0
    random_state: Any = None

    def fit(self, X: Any, y: Any) -> Self:
        """Learn the map.

        Parameters
        ----------
        X : array-like of shape (rows, columns)
        y : array-like of shape (rows,)
            The classes.
        """
        # SciPy has a BLAS of its own, which must be loaded before it can be limited.
        import scipy.optimize  # noqa: F401
        from threadpoolctl import threadpool_limits

        self._check_parameters()
        random = as_random_state(self.random_state)
        rows = np.ascontiguousarray(as_rows(X, "X"), np.float64)
        if len(rows) < 2:
            raise ValueError(f"X has {len(rows)} sample(s), and a row needs another to pick.")
        labels = single_output(y, rows, self)
        began = time.perf_counter()
        with _ONE_FIT, threadpool_limits(1, "blas"):  # With one thread, BLAS adds in one order.
            start = self._start(rows, labels, random)
            result = self._optimise(start, rows, labels.codes)
        self._record_columns(X, rows.shape)
        self.components_: Array = result.x.reshape(start.shape)
        self.n_iter_, self.random_state_ = int(result.nit) + 1, random
        if self.verbose and not result.success:
            message = f"[{type(self).__name__}] NCA did not converge: {result.message}"
            warnings.warn(ConvergenceWarning(message), stacklevel=2)
        self._say(f" Training took {time.perf_counter() - began:8.2f}s.")
        return self

    def _start(self, rows: Array, labels: Labels, random: "np.random.RandomState") -> Array:
        n_rows, width = rows.shape
        if self.warm_start and hasattr(self, "components_"):
            return _given_map(self.components_, "With warm_start, the last fit's map", width, None)
        count = self.n_components or width
        if count > width:
            raise ValueError(f"n_components is {count}, but X has only {width} feature(s).")
        if isinstance(self.init, np.ndarray):
            return _given_map(as_rows(self.init, "init"), "init", width, self.n_components)

        init, n_classes = self.init, len(labels.classes)
        if init == "auto":
            init = "lda" if count < n_classes else "pca" if count < min(rows.shape) else "identity"
        if init == "identity":
            return np.eye(count, width)
        if init == "random":
            return random.standard_normal((count, width))
        if count > (most := n_rows if init == "pca" else n_classes - 1):
            raise ValueError(
                f"init={init!r} gives at most {most} components for {n_rows} rows of {n_classes} "
                f"classes, not {count}. Lower n_components, or use init='auto'."
            )
        began = time.perf_counter()
        axes = (
            principal_axes(rows, count) if init == "pca" else discriminant_axes(rows, labels, count)
        )
        if self.verbose:
            kind = "principal" if init == "pca" else "most discriminative"
            print(f"Finding {kind} components... done in {time.perf_counter() - began:5.2f}s")
        return axes

    def _optimise(self, start: Array, rows: Array, codes: Array) -> Any:
        from scipy.optimize import minimize

        from nearkin.estimators._components._objective import objective

        iteration = 1

        def loss_and_gradient(flat: Array) -> tuple[float, Array]:
            began = time.perf_counter()
            loss, gradient = evaluate(flat.reshape(start.shape))
            self._say(f" {iteration:>10} {-loss:>20.6e} {time.perf_counter() - began:>10.2f}")
            return loss, gradient.ravel()

        def after_iteration(flat: Array) -> None:
            nonlocal iteration
            if self.callback is not None:
                self.callback(flat, iteration)
            iteration += 1

        heading = f"{'Iteration':>10} {'Objective Value':>20} {'Time(s)':>10}"
        for line in "", f" {heading}", f" {'-' * len(heading)}":
            self._say(line)
        with objective(rows, codes) as evaluate:
            return minimize(
                loss_and_gradient,
                start.ravel(),
                method="L-BFGS-B",
                jac=True,
                tol=self.tol,
                callback=after_iteration,
                options={"maxiter": self.max_iter},
            )

    def _say(self, line: str) -> None:
        if self.verbose:
            print(f"[{type(self).__name__}]{line}", flush=True)

    def transform(self, X: Any) -> Any:
        """Return X times the map, as float64. A row's result has the same bits in any batch."""
        self._require_fitted()
        rows = as_rows(X, "X", check_finite=False)
        self._check_columns(X, rows.shape)
        refuse_nonfinite(rows, "X")
        # BLAS would round a row by its place in the batch, and so set copies of a row apart.
        return np.einsum("ij,kj->ik", np.ascontiguousarray(rows, np.float64), self.components_)

    def _n_new_columns(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


def _given_map(matrix: Array, name: str, width: int, count: int | None) -> Array:
    if matrix.shape[1] != width:
        raise ValueError(f"{name} has {matrix.shape[1]} columns, but X has {width}.")
    if not 0 < len(matrix) <= width:
        raise ValueError(
            f"{name} has {len(matrix)} rows, and needs from 1 to {width}: one per component."
        )
    if count not in (None, len(matrix)):
        raise ValueError(f"{name} has {len(matrix)} rows, but n_components is {count}.")
    return matrix.astype(np.float64)
