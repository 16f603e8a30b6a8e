"""Learn a distance from training rows, and choose how its neighbours vote."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._fitting._adjustment import Adjuster
from nearkin.model._fitting._descent import Task, fit_maps
from nearkin.model._tuning._sweep import Choice, Pins, sweep
from nearkin.model._tuning._trials import Neighbors, Trials
from nearkin.model._voting import Settings
from nearkin.search._machine import thread_count
from nearkin.spaces import LearnedSpace, Sparse, Terms, project

_MEMBERS = 6
_KS = (8, 16, 32, 64, 128, 256)
_TEMPERATURES = (1.0, 0.7, 0.5, 0.35, 1.4, 2.0)
_ADJUSTMENTS = (0.75, 0.5, 0.25, 0.0, 1.0)
_EXPLAINED = 0.6  # The share of the regression that is taken from the amounts before learning.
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
        adjuster, targets = None, rows.y
        if not rows.n_classes:
            adjuster = Adjuster(terms, sparse, rows.y)
            targets = adjuster.standardised - _EXPLAINED * adjuster.left_out()
            targets /= targets.std() or 1
        task = Task(
            targets, trials.groups, classes=adjuster is None, periods=rows.times is not None
        )
        maps = fit_maps(terms, sparse, task, splits, seed, pool)
        ks = [pins.k] if pins.k else sorted({min(k, trials.most) for k in _KS})

        def neighbors_of(split: tuple[Array, Array], matrix: Array) -> tuple[Array, Neighbors]:
            expected = adjuster.regression(split[0]).of(sparse) if adjuster else None
            return trials.search_among(project(sparse, matrix), ks[-1], split[1], expected)

        by_split = [_joined(maps[i :: len(splits)]) for i in range(len(splits))]
        neighbors = trials.in_order(list(pool.map(neighbors_of, splits, by_split)))
        matrix = _principal(_joined(maps), sparse, n_rows)
        space = LearnedSpace(terms, matrix, adjuster.regression() if adjuster else None)
    start = Settings(
        "none",
        2.0,
        (1.0,) * len(rows.features),
        ks[max(len(ks) - 2, 0)],
        pins.weights or "exponential",
        distance="learned",
        adjustment=_ADJUSTMENTS[0] if adjuster else 0.0,
        log_target=bool(adjuster and adjuster.is_log),
    )
    choice = sweep(trials, _kernel(trials, start, neighbors), neighbors, ks, (start.weights,))
    return choice, space, _importance(space, rows.values[:_SAMPLE_ROWS], choice.settings)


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


def _joined(maps: list[Array]) -> Array:
    """Return the map whose squared distances are the mean of these maps'."""
    return np.asarray(np.hstack(maps) / np.sqrt(len(maps)))


def _principal(matrix: Array, sparse: Sparse, n_rows: int) -> Array:
    """Turn a map to its points' principal axes, and leave out those that hardly vary."""
    points = project(sparse.first(_SAMPLE_ROWS), matrix).astype(np.float64)
    points -= points.mean(axis=0)
    variances, axes = np.linalg.eigh(points.T @ points)
    n_axes = 1 + int(np.searchsorted(variances[::-1].cumsum(), _KEPT_VARIANCE * variances.sum()))
    n_axes = min(n_axes, _MOST_AXES, max(16, _MOST_POINT_CELLS // n_rows))
    return np.asarray(matrix @ axes[:, ::-1][:, :n_axes], np.float32)


def _importance(space: LearnedSpace, values: Array, settings: Settings) -> Array:
    """Return each column's share of how the points, and the adjustments, vary between rows."""

    def shares(matrix: Array) -> Array:
        moves = space.terms.by_feature(values, matrix)
        variances = np.array([each.var(axis=0, dtype=np.float64).sum() for each in moves])
        return np.asarray(variances / (variances.sum() or 1))

    total = shares(space.matrix)
    if space.regression is not None:
        total += 2 * settings.adjustment * shares(space.regression.slopes[:, None])
    return total / total.sum() if total.any() else np.full(len(total), 1 / len(total))
