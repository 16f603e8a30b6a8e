"""Partial dependence: how the predictions for training rows move as one column is varied."""

from dataclasses import dataclass

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._predict._predictor import Predictor
from nearkin.model._rows import TrainingSet
from nearkin.model._voting import Answers

_QUERIES = 20_000  # For all columns together, so a wide table gets fewer background rows.
_BACKGROUND_ROWS = (6, 96)
_MOST_LEVELS = 32
_TYPICAL_LEVELS = 4
_NINTHS = (np.arange(9) + 0.5) / 9
_THIRDS = _NINTHS[1::3]
_TAILS = np.array([0, 0.01, 0.99, 1])


@dataclass(frozen=True)
class Grid:
    """The values that a column is given, each by a training row that holds it.

    ``donors`` are those rows, sorted by ``values`` with a gap last. ``shares`` says how much of the
    table each stands for, and ``typical`` does the same with only a few of them. ``middle`` is the
    row with the median, or with the commonest category.
    """

    donors: Array
    values: Array
    shares: Array
    typical: Array
    middle: int
    is_continuous: bool


@dataclass(frozen=True)
class Dependence:
    """One column's effect on the outputs: each class's probability, or the amount.

    ``effects`` has a row for each value of the grid, and averages to 0 over the table.
    ``interaction`` is how much single rows depart from it, and ``strength`` how far a row's outputs
    move in all, on average.
    """

    feature: int
    grid: Grid
    effects: Array
    interaction: Array
    strength: float

    def at(self, cells: Array, outputs: Array) -> Array:
        """Return each cell's effect on one output, or NaN where the grid doesn't tell."""
        values = self.grid.values
        place = np.minimum(np.searchsorted(values, cells), len(values) - 1)
        effects = np.where(same(values[place], cells), self.effects[place, outputs], np.nan)
        if self.grid.is_continuous:
            known = ~np.isnan(values)
            for output in np.unique(outputs):
                rows = (outputs == output) & ~np.isnan(cells)
                effects[rows] = np.interp(cells[rows], values[known], self.effects[known, output])
        return effects


def same(first: Array, second: Array) -> Array:
    """Compare cells, with one gap equal to another."""
    return np.asarray((first == second) | (np.isnan(first) & np.isnan(second)))


def outputs_of(answers: Answers) -> Array:
    """Return a column for each class's probability, or one for the amount."""
    return answers.uncertainty if answers.uncertainty.ndim == 2 else answers.predicted[:, None]


def with_cells(rows: TrainingSet, values: Array, feature: int, donors: Array | int) -> Array:
    """Return a copy of some rows in which one feature's cells are those of training rows."""
    changed, slots = values.copy(), rows.features.slots[feature]
    changed[:, slots] = rows.values[np.reshape(donors, (-1, 1)), slots]
    return changed


def measure_dependence(predictor: Predictor) -> list[Dependence]:
    """Vary each used column over its grid, in training rows that don't vote for themselves."""
    rows = predictor.state.rows
    grids = {j: _grid(rows, j) for j in np.flatnonzero(predictor.used).tolist()}
    n_values = sum(len(grid.donors) for grid in grids.values())
    background, weights = _background(rows, int(np.clip(_QUERIES // n_values, *_BACKGROUND_ROWS)))
    found = []
    for j, grid in grids.items():
        own = np.repeat(background, len(grid.donors))
        varied = with_cells(rows, rows.values[own], j, np.tile(grid.donors, len(background)))
        outputs = outputs_of(predictor.voter.answer(varied, rows.voters_for(own)).answers)
        moves = outputs.reshape(len(background), len(grid.donors), -1)
        moves = moves - np.average(moves, 1, grid.shares)[:, None]
        effects = np.average(moves, 0, weights)
        interaction = np.average(np.abs(moves - effects).mean(axis=0), 0, grid.shares)
        sizes = np.average(np.abs(moves).max(axis=2), 1, grid.shares)
        found.append(Dependence(j, grid, effects, interaction, float(sizes @ weights)))
    return found


def _background(rows: TrainingSet, n: int) -> tuple[Array, Array]:
    """Spread rows evenly over the amounts or the classes, with weights that undo the evenness."""
    order = np.argsort(rows.y, kind="stable")
    if rows.times is not None:  # Early rows have few before them.
        order = order[rows.times[order] >= np.median(rows.times)]
    sizes = np.bincount(rows.y)[rows.y[order]] if rows.n_classes else np.ones(len(order))
    reach = np.cumsum(1 / sizes)
    places = np.searchsorted(reach, (np.arange(n) + 0.5) / n * reach[-1])
    chosen, which = np.unique(order[places], return_inverse=True)
    weights = np.bincount(which, sizes[places])
    return chosen, weights / weights.sum()


def _grid(rows: TrainingSet, j: int) -> Grid:
    feature = rows.features[j]
    values, donors, counts = np.unique(rows.values[:, j], return_index=True, return_counts=True)
    sizes = np.where(np.isnan(values), 0, counts)
    reach = np.cumsum(sizes)

    def shares_at(quantiles: Array) -> Array:
        places = np.searchsorted(reach, np.maximum(quantiles * reach[-1], 0.5))
        hits = np.bincount(np.minimum(places, len(values) - 1), minlength=len(values))
        return np.where(sizes, hits * reach[-1] / len(quantiles), counts)

    is_level = feature.kind == "category" or len(values) <= _TYPICAL_LEVELS
    if is_level:
        rank = np.argsort(np.argsort(-counts, kind="stable"))
        kept, shares, typical = rank < _MOST_LEVELS, counts, counts * (rank < _TYPICAL_LEVELS)
    else:
        shares = typical = shares_at(_NINTHS)
        kept = shares > 0
        if feature.kind == "number":  # Dates and texts have no smooth curve that three would trace.
            kept, typical = kept | (shares_at(_TAILS) > 0), shares_at(_THIRDS)
    middle = (
        counts.argmax() if feature.kind == "category" else np.searchsorted(reach, reach[-1] / 2)
    )
    return Grid(
        donors[kept],
        values[kept],
        shares[kept] / shares[kept].sum(),
        typical[kept] / typical[kept].sum(),
        int(donors[middle]),
        feature.kind == "number" and not is_level,
    )
