"""Learn how much each column should count in the distance.

A row's target is guessed from other rows, each with a weight of exp(-distance). That guess is a
smooth function of the columns' weights in an L1 distance, so they can follow its gradient, which
judges all columns together: one that matters only beside another is found too. Each step looks at
a small random batch, so the effort doesn't grow with the rows.
"""

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._rows import TrainingSet

_STEPS = 120
_QUERIES = 64
_REFERENCES = 400
_BATCH_CELLS = 2_000_000
_RATE = 0.1
_SHRINKAGE = 0.1
_SELDOM = 0.1
_VECTOR_AXES = 64


def learn_column_weights(
    rows: TrainingSet, groups: Array, points: Array, owners: Array, seed: int
) -> tuple[Array, Array]:
    """Return each column's share of a well-chosen distance, and the usual size of its part.

    ``points`` are the rows in the model's space, and ``owners`` the column of each of its axes.
    """
    random = np.random.default_rng(seed)
    n_columns = len(rows.features)
    differences = _Differences(rows, points, owners)
    parts = differences.owners
    n_references = min(_REFERENCES, len(rows))
    n_queries = min(_QUERIES, len(rows), max(4, _BATCH_CELLS // (len(parts) * n_references)))
    y = rows.y if rows.n_classes else (rows.y - rows.y.mean()) / (rows.y.std() or 1)
    # A useless column's gradient is noise that falls with the root of the rows.
    penalty = _SHRINKAGE / np.sqrt(min(len(rows), n_queries * _STEPS))

    weights = np.full(n_columns, min(1, 2 / np.sqrt(n_columns)), np.float32)
    momentum, energy, total = np.zeros((3, n_columns))
    for step in range(1, _STEPS + 1):
        queries = random.choice(len(rows), n_queries, replace=False)
        references = random.choice(len(rows), n_references, replace=False)
        gaps = differences(queries, references)
        distances = np.einsum("c,cqr->qr", weights[parts], gaps)
        distances[groups[queries, None] == groups[references]] = 1e9
        # The floor keeps the arithmetic out of slow subnormal numbers.
        shares = np.exp(np.maximum(distances.min(axis=1, keepdims=True) - distances, -40))
        shares /= shares.sum(axis=1, keepdims=True)
        pull = _pull(shares, y[queries], y[references], rows.n_classes > 0)
        slopes = np.bincount(parts, np.einsum("cqr,qr->c", gaps, pull), n_columns)
        gradient = slopes.astype(np.float32) / n_queries + penalty
        # Adam, with one step size for all columns, so that noise doesn't move as fast as signal.
        momentum += 0.2 * (gradient - momentum)
        energy += (gradient**2 - energy) / min(step, 20)
        scale = np.sqrt(energy + energy.mean())
        weights = np.maximum(weights - _RATE * (0.5 + weights) * momentum / scale, 0)
        weights = weights.astype(np.float32)
        if step > _STEPS // 2:
            total += weights
    total[differences.is_constant] = 0
    if not total.any():
        total += 1
    return total / total.sum(), differences.sizes


def _pull(shares: Array, truth: Array, targets: Array, classify: bool) -> Array:
    """Return the gradient of the negative log likelihood with respect to each distance."""
    if classify:
        agrees = truth[:, None] == targets
        right = (shares * agrees).sum(axis=1, keepdims=True)
        pull: Array = shares * (agrees - right) / (right + np.float32(0.05))
        return pull
    guess = (shares * targets).sum(axis=1, keepdims=True)
    error = truth[:, None] - guess
    pull = shares * (targets - guess) * (error / (np.mean(error**2) + 0.01))
    return np.asarray(pull, np.float32)


class _Differences:
    """Each part's share of the L1 distance between rows, in units of its column's usual size."""

    def __init__(self, rows: TrainingSet, points: Array, owners: Array) -> None:
        features = rows.features
        parts = [(j, part) for j, part in features.parts if j in owners]
        numbers, columns = iter(points.T), list[tuple[int, bool, Array]]()
        for j, part in parts:
            if part.scale == "vector":  # Some of its axes stand for all.
                axes = np.flatnonzero(owners == j)[:: 1 + part.n_encoded // _VECTOR_AXES]
                columns += [(j, False, points[:, at] * (part.n_encoded / len(axes))) for at in axes]
            elif part.scale == "level":
                codes = np.nan_to_num(features.measure(rows.values, j, part), nan=-1)
                columns.append((j, True, codes))
            else:
                columns.append((j, False, next(numbers)))
        self.owners = np.array([j for j, _, _ in columns])
        self._is_category = np.array([is_category for _, is_category, _ in columns])
        self._columns = np.array([column for _, _, column in columns], np.float32)
        # The rows are shuffled, so each and the next are a random pair.
        per_axis = np.abs(np.diff(points, axis=0)).mean(axis=0, dtype=np.float64)
        usual = np.bincount(owners, per_axis, len(features))
        self.is_constant = usual == 0
        # A column that seldom differs has a tiny mean difference, and dividing by that would let it
        # take over the distance wherever it does.
        differing = np.full(len(features), 1e-9)
        np.maximum.at(differing, self.owners, (np.diff(self._columns, axis=1) != 0).mean(axis=1))
        usual *= np.maximum(_SELDOM / differing, 1)
        self.sizes = np.where(self.is_constant, 1, usual).astype(np.float32)
        sizes = self.sizes[self.owners]
        self._columns[~self._is_category] /= sizes[~self._is_category, None]
        # Two categories differ on two axes or none: spread the codes, then cap their differences.
        self._caps = 2 / sizes[self._is_category]
        self._columns[self._is_category] *= self._caps[:, None]

    def __call__(self, queries: Array, references: Array) -> Array:
        """Return the differences in shape (parts, queries, references)."""
        left, right = self._columns.take(queries, axis=1), self._columns.take(references, axis=1)
        gaps: Array = left[:, :, None] - right[:, None, :]
        np.abs(gaps, out=gaps)
        for column, cap in zip(np.flatnonzero(self._is_category), self._caps, strict=True):
            np.minimum(gaps[column], cap, out=gaps[column])
        return gaps
