"""Gradient-boosted trees, which find sharp thresholds and columns that matter only together.

The trees start small and grow from round to round. A noisy table stops while they are still
small, and an intricate one goes on to large trees, so no size has to be tuned.
"""

from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

import nearkin._core as core
from nearkin.base._validation import Array
from nearkin.model._fitting._task import Stopping, Task
from nearkin.spaces import Place, Ramps, Sparse, Terms, Trees, project

_ROUNDS = 520
_MOST_WORK = 7e8  # For a member, in about nanoseconds.
_MOST_LEAF_VALUES = 700_000
_FIRST_RATE, _LAST_RATE, _RISING_ROUNDS = 0.05, 0.11, 280
_FIRST_LEAVES, _MOST_LEAVES, _DOUBLING_ROUNDS, _ROWS_A_LEAF = 4, 127, 45, 40
_COLUMN_SHARE, _COLUMNS_A_TREE = 0.8, 64
_MOST_COLUMNS, _MOST_SCREENED = 256, 48
_SIGNIFICANT = 4.5  # In standard errors, which noise seldom reaches even among thousands of terms.
_MOST_LEVELS, _MOST_EDGES, _PRIOR_ROWS = 128, 1023, 20
_PATIENCE = 2  # Checks with no gain. Each comes after an eighth more rounds.
_BLANK = -1e30
_BEARINGS = np.radians([30, 60, 120, 150])


class Boosted(NamedTuple):
    """The trees, each row's score by the member that left it out, and each group of terms' gain."""

    trees: Trees
    scores: Array
    gains: Array


class _Column(NamedTuple):
    """A weighted sum of terms for trees to split on, whose gain is credited to some ``groups``."""

    groups: list[int]
    terms: Array
    weights: Array
    has_levels: bool = False
    fold: int | None = None  # The one member that uses it, if it was made from the targets.


def boost(
    terms: Terms, sparse: Sparse, places: list[Place], task: Task, seed: int, pool: Executor
) -> Boosted:
    """Grow every member's trees, and keep as many rounds as are best for the rows left out."""
    columns = _columns(terms, sparse, places, task)
    matrix = np.zeros((len(terms.owners), len(columns)), np.float32)
    for line, column in zip(matrix.T, columns, strict=True):
        line[column.terms] = column.weights
    numbers = project(sparse, matrix)
    each, bins = list(map(_edges, numbers.T)), np.empty(numbers.shape, np.uint16)
    edges = np.concatenate(each), np.cumsum([0, *map(len, each)])
    core.bin_columns(edges, numbers, bins)
    has_levels = np.array([column.has_levels for column in columns])
    members = []
    for fold, split in enumerate(task.splits):
        own = np.flatnonzero([column.fold in (None, fold) for column in columns])
        members.append(_Member(bins, has_levels, own, task, split, [seed, fold]))
    n_rounds, scores = _grow(members, task, len(own), pool)
    nodes, sizes, leaves, gains = map(
        np.concatenate, zip(*(member.first(n_rounds) for member in members), strict=True)
    )
    by_group = np.zeros(len(terms.groups))
    for column, gain in zip(columns, np.bincount(nodes[:, 0], gains, len(columns)), strict=True):
        by_group[column.groups] += gain / len(column.groups)
    return Boosted(Trees(matrix, *edges, nodes, np.r_[0, sizes.cumsum()], leaves), scores, by_group)


class _Member:
    """One sequence of trees, which follows the scores of the rows that it leaves out."""

    def __init__(
        self,
        bins: Array,
        has_levels: Array,
        columns: Array,
        task: Task,
        split: tuple[Array, Array],
        seed: list[int],
    ) -> None:
        (training, self.held), self._task, self._columns = split, task, columns
        scores = np.tile(task.start.astype(np.float32), (len(bins), 1))
        self.scores = scores[len(training) :]
        state = int(np.random.default_rng(seed).integers(2**63))
        own = bins.take(columns, axis=1)[np.concatenate(split)]
        self._booster = core.Booster(
            own, has_levels[columns], task.for_core(training), scores, state
        )

    def advance(self, n_rounds: int, rate: float, leaves: int, column_share: float) -> float:
        self._booster.add_trees(n_rounds, rate, leaves, column_share)
        return self._task.total_loss(self.scores, self.held)

    def first(self, n_rounds: int) -> tuple[Array, Array, Array, Array]:
        """Return some trees' nodes, sizes, leaves and gains. The first tree adds the start."""
        nodes, starts, leaves, gains = map(np.frombuffer, self._booster.trees(), "Hqff")
        end, start = starts[n_rounds], self._task.start
        leaves = leaves.reshape(-1, len(start))[: (end + n_rounds) // 2].copy()
        leaves[: (starts[1] + 1) // 2] += start
        nodes = nodes.reshape(-1, 4)[:end].copy()
        nodes[:, 0] = self._columns[nodes[:, 0]]
        return nodes, np.diff(starts[: n_rounds + 1]), leaves, gains[:end]


def _grow(members: list[_Member], task: Task, n_columns: int, pool: Executor) -> tuple[int, Array]:
    """Return the best number of rounds, and the scores of the rows left out after so many."""
    n_rows, n_scores = len(task.targets), len(task.start)
    share = min(_COLUMN_SHARE, _COLUMNS_A_TREE / n_columns)
    most = min(_ROUNDS, int(_MOST_WORK / (n_rows * (10 + 3 * n_scores + share * n_columns / 2))))
    most_leaves = min(_MOST_LEAVES, n_rows // _ROWS_A_LEAF, _MOST_LEAF_VALUES // (most * n_scores))
    scores = np.empty((n_rows, n_scores), np.float32)
    stopping, done, best = Stopping(_PATIENCE, n_rows), 0, 0
    while done < most and not stopping.has_stalled:
        n = min(max(10, done // 8), most - done)
        age = (done + n / 2) * _ROUNDS / most
        rate = float(np.interp(age, [0, _RISING_ROUNDS], [_FIRST_RATE, _LAST_RATE]))
        rate *= min(_ROUNDS / most, 4) ** 0.5  # Fewer rounds must each go further.
        leaves = max(_FIRST_LEAVES, min(most_leaves, _FIRST_LEAVES * 2 ** (age / _DOUBLING_ROUNDS)))
        jobs = [pool.submit(each.advance, n, rate, int(leaves), share) for each in members]
        done += n
        if stopping.is_best(sum(job.result() for job in jobs)):
            best = done
            for member in members:
                scores[member.held] = member.scores
    return best, scores


def _edges(numbers: Array) -> Array:
    """Return an edge above the blanks, and then some midway between the numbers."""
    numbers = np.sort(numbers[numbers > _BLANK / 2])
    rises = np.flatnonzero(np.diff(numbers))
    if len(rises) > _MOST_EDGES:
        quantiles = np.linspace(0, rises[-1], _MOST_EDGES)
        rises = np.unique(rises[np.searchsorted(rises, quantiles)])
    return np.append(np.float32(_BLANK / 2), (numbers[rises] + numbers[rises + 1]) / 2)


def _columns(terms: Terms, sparse: Sparse, places: list[Place], task: Task) -> list[_Column]:
    """Return each number and category, and the tokens and vectors' axes that plainly tell.

    A place is also seen along several bearings, since a coast seldom runs due north.
    """
    firsts, association = terms.firsts, _association(sparse, len(terms.owners), task)
    association[association < _SIGNIFICANT] = 0
    blanks = {g.feature: at for at, g in enumerate(terms.groups) if g.part == "blank"}
    numbered = {group.feature for group in terms.groups if isinstance(group, Ramps)}
    usual, screened = list[_Column](), list[_Column]()
    for at, group in enumerate(terms.groups):
        own = np.arange(firsts[at], firsts[at + 1])
        if group.part == "tokens" or terms.is_vector[own[0]]:
            screened += [_Column([at], one, np.ones(1)) for one in own[association[own] > 0, None]]
        elif isinstance(group, Ramps):
            blank = [firsts[blanks[group.feature]]] if group.feature in blanks else []
            usual.append(_Column([at], np.array([own[0], *blank]), np.r_[1, [_BLANK] * len(blank)]))
        elif group.part != "blank" or group.feature not in numbered:
            usual.append(_Column([at], own, np.ones(len(own)), has_levels=True))
    for place in places:
        own = np.flatnonzero(place.kilometres.any(axis=1))
        lines = place.kilometres[own] @ [np.cos(_BEARINGS), np.sin(_BEARINGS)]
        usual += [_Column(place.groups, own, line) for line in lines.T]

    def strongest(columns: list[_Column], n: int) -> list[_Column]:
        def strength(column: _Column) -> float:
            return float(association[firsts[column.groups[0]] : firsts[column.groups[0] + 1]].max())

        return columns if len(columns) <= n else sorted(columns, key=strength, reverse=True)[:n]

    screened.sort(key=lambda column: -association[column.terms[0]])
    nothing = [_Column([0], np.zeros(1, np.intp), np.zeros(1))]
    chosen = strongest(usual, _MOST_COLUMNS) + screened[:_MOST_SCREENED] or nothing
    return _with_levels_in_order(chosen, sparse, len(terms.owners), task)


def _with_levels_in_order(
    columns: list[_Column], sparse: Sparse, n_terms: int, task: Task
) -> list[_Column]:
    """Number each category's levels by their mean target, so that a threshold parts them well.

    Each member gets an order from its own rows. Rare levels keep close to the mean of all.
    """
    y, rows, means = _series(task)[0], sparse.rows, []
    for fold in range(task.folds.max() + 1):
        is_own = task.folds != fold
        sums, counts = (
            np.bincount(sparse.indices, w[rows], n_terms)
            for w in (is_own * (y - y[is_own].mean()), is_own)
        )
        means.append(sums / (counts + _PRIOR_ROWS))
    ordered = []
    for column in columns:
        if not column.has_levels or len(column.terms) < 3:
            ordered.append(
                column._replace(weights=column.weights.cumsum()) if column.has_levels else column
            )
            continue
        for fold, own in enumerate(means):
            ranks = np.argsort(np.argsort(np.r_[0, own[column.terms]], kind="stable"))
            ranks = ranks * min(len(ranks), _MOST_LEVELS) // len(ranks)
            ordered.append(column._replace(weights=ranks[1:] - ranks[0], fold=fold))
    return ordered


def _series(task: Task) -> list[Array]:
    """Return the amounts' ranks, or whether rows are of each of the commonest classes."""
    y = task.targets
    if task.loss != "log":
        return [np.searchsorted(np.sort(y), y)]
    return [y == code for code in np.argsort(-np.bincount(y.astype(np.intp)), kind="stable")[:8]]


def _association(sparse: Sparse, n_terms: int, task: Task) -> Array:
    """Return by how many standard errors each term goes with the amounts' ranks or some class."""
    n = len(task.targets)
    rows, indices, values = sparse.rows, sparse.indices, sparse.values
    sums, squares = (np.bincount(indices, values**power, n_terms) for power in (1, 2))
    spreads = np.sqrt(np.maximum(squares - sums**2 / n, 1e-9))
    covariances = (
        np.bincount(indices, values * ((each - each.mean()) / (each.std() or 1))[rows], n_terms)
        for each in _series(task)
    )
    return np.asarray(np.max([np.abs(each) for each in covariances], axis=0) / spreads)
