"""Learn a distance from training rows, and choose how its neighbours vote."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._space._descent import fit_maps
from nearkin.model._space._learned import LearnedSpace, project
from nearkin.model._space._ridge import Fit, Ridge
from nearkin.model._space._terms import Sparse, Terms
from nearkin.model._space._voter import Settings
from nearkin.model._tuning._sweep import Choice, Pins, sweep
from nearkin.model._tuning._trials import Neighbors, Trials
from nearkin.search._machine import thread_count

_MEMBERS = 6
_KS = (8, 16, 32, 64, 128, 256)
_TEMPERATURES = (1.0, 0.7, 0.5, 0.35, 1.4, 2.0)
_ADJUSTMENTS = (0.75, 0.5, 0.25, 0.0, 1.0)
_EXPLAINED = 0.5  # The share of the regression that is taken from the amounts before learning.
_SKEWED = 0.75
_LOG_SLACK = 1.1
_MOST_AXES = 64
_MOST_POINT_CELLS = 32_000_000
_KEPT_VARIANCE = 0.999
_SAMPLE_ROWS = 2000


def learn(trials: Trials, pins: Pins, seed: int, n_rows: int) -> tuple[Choice, LearnedSpace, Array]:
    """Return the best vote, the space for a table of ``n_rows``, and each column's importance.

    Every scored row is answered in a map, and by a regression, that never saw it.
    """
    from threadpoolctl import threadpool_limits

    rows, splits = trials.rows, trials.splits(_MEMBERS)
    terms = Terms.fit(rows.features, rows.values)
    sparse = terms.of(rows.values)
    # With one thread, BLAS adds in one order.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(thread_count(None)) as pool:
        regression = None if rows.n_classes else _Regression(sparse, terms, rows.y)
        maps = fit_maps(
            sparse,
            terms.is_linear,
            regression.remainders if regression else rows.y,
            trials.groups,
            splits,
            classes=regression is None,
            periods=trials.is_timed,
            seed=seed,
            pool=pool,
        )
        ks = [pins.k] if pins.k else sorted({min(k, trials.most) for k in _KS})

        def neighbors_of(member: int) -> tuple[Array, Neighbors]:
            training, held = splits[member]
            fitted = None
            if regression:
                fitted = regression.fitted(np.setdiff1d(np.arange(len(rows)), training))
            return trials.search_among(
                project(sparse, maps[member]), ks[-1], held, training, fitted
            )

        neighbors = trials.in_order(list(pool.map(neighbors_of, range(len(splits)))))
        matrix = _principal(np.hstack(maps) / np.sqrt(len(maps)), sparse, n_rows)
        slopes = regression.slopes() if regression else np.zeros(len(matrix), np.float32)
        space = LearnedSpace(terms, matrix, slopes, regression.scale if regression else 1.0)
    start = Settings(
        "none",
        2.0,
        (1.0,) * len(rows.features),
        ks[max(len(ks) - 2, 0)],
        pins.weights or "exponential",
        distance="learned",
        adjustment=_ADJUSTMENTS[0] if regression else 0.0,
        log_target=bool(regression and regression.is_log),
    )
    choice = sweep(trials, _kernel(trials, start, neighbors), neighbors, ks, (start.weights,))
    return choice, space, _importance(space, rows.values, regression, choice.settings)


class _Regression:
    """The ridge regression of the amounts or, if they are skewed and it fits better, their logs."""

    def __init__(self, sparse: Sparse, terms: Terms, y: Array) -> None:
        self._sparse, self._ridge = sparse, Ridge(sparse, terms.is_linear)
        self.is_log = False
        self._fit = self._standardise(y)
        z, first = self._z, y[: self._ridge.n_rows]
        if y.min() > 0 and np.mean(z**3) > _SKEWED:
            error = np.mean((z[: len(first)] - self._fit.left_out) ** 2)
            fit = self._standardise(np.log(y))
            ratios = np.exp(np.clip(fit.left_out * self.scale, -30, 30))
            predicted = np.minimum(ratios * np.mean(first / ratios), y.max())
            self.is_log = bool(np.mean(((first - predicted) / y.std()) ** 2) < _LOG_SLACK * error)
            self._fit = fit if self.is_log else self._standardise(y)
        fitted = self.fitted() / self.scale
        fitted[: len(first)] = self._fit.left_out + fitted[: len(first)].mean()
        remainders = self._z - _EXPLAINED * fitted
        self.remainders: Array = remainders / (remainders.std() or 1)

    def _standardise(self, y: Array) -> Fit:
        self.scale = float(y.std()) or 1.0
        self._z = (y - y.mean()) / self.scale
        return self._ridge.choose(self._z)

    def slopes(self, without: Array | None = None) -> Array:
        """Return the slopes for standardised amounts."""
        return self._ridge.slopes(self._fit, self._z, without)

    def fitted(self, without: Array | None = None) -> Array:
        """Return each row's value, up to a constant."""
        values = project(self._sparse, self.slopes(without)[:, None])[:, 0]
        return self.scale * values.astype(np.float64)


def _kernel(trials: Trials, best: Settings, neighbors: Neighbors) -> Settings:
    """Choose the temperature and the adjustment in turn.

    For classes, the measure is the Brier score whatever is tuned for, so that the shares of the
    vote are calibrated probabilities.
    """

    def loss(settings: Settings) -> float:
        answers = trials.answers(settings, neighbors, in_full=bool(trials.rows.n_classes))
        if trials.rows.n_classes:
            return trials.scorer.brier(trials.truth, answers)
        return -trials.scorer(trials.truth, answers)

    if best.weights == "exponential":
        best = min((replace(best, temperature=each) for each in _TEMPERATURES), key=loss)
    if not trials.rows.n_classes:
        best = min((replace(best, adjustment=each) for each in _ADJUSTMENTS), key=loss)
    return best


def _principal(matrix: Array, sparse: Sparse, n_rows: int) -> Array:
    """Turn a map to its points' principal axes, and leave out those that hardly vary."""
    end = min(_SAMPLE_ROWS, len(sparse.starts) - 1)
    first = Sparse(sparse.starts[: end + 1], *(part[: sparse.starts[end]] for part in sparse[1:]))
    points = project(first, matrix).astype(np.float64)
    points -= points.mean(axis=0)
    variances, axes = np.linalg.eigh(points.T @ points)
    n_axes = 1 + int(np.searchsorted(variances[::-1].cumsum(), _KEPT_VARIANCE * variances.sum()))
    n_axes = min(n_axes, _MOST_AXES, max(16, _MOST_POINT_CELLS // n_rows))
    return np.asarray(matrix @ axes[:, ::-1][:, :n_axes], np.float32)


def _importance(
    space: LearnedSpace, values: Array, regression: _Regression | None, settings: Settings
) -> Array:
    """Return each column's share of how the points, and the adjustments, vary between rows."""
    starts, indices, heights = space.terms.of(values[:_SAMPLE_ROWS])
    n_rows, owners = len(starts) - 1, space.terms.owners[indices]
    rows = np.repeat(np.arange(n_rows), np.diff(starts))
    order = np.argsort(owners, kind="stable")
    n_features = len(space.terms.features)
    variances = np.zeros((n_features, space.matrix.shape[1] + 1))
    joined = np.column_stack([space.matrix, space.slopes])
    ends = np.bincount(owners, minlength=n_features).cumsum()
    for j, own in enumerate(np.split(order, ends[:-1])):
        used, places = np.unique(indices[own], return_inverse=True)
        own_starts = np.searchsorted(rows[own], np.arange(n_rows + 1))
        moves = project(Sparse(own_starts, places.astype(np.int32), heights[own]), joined[used])
        variances[j] = moves.var(axis=0, dtype=np.float64)
    shares = variances[:, :-1].sum(axis=1) / (variances[:, :-1].sum() or 1)
    if regression:
        shares += settings.adjustment * variances[:, -1] / (variances[:, -1].sum() or 1)
    return shares / shares.sum() if shares.any() else np.full(n_features, 1 / n_features)
