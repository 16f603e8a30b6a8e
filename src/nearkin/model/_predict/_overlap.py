"""Notice the training rows among the rows that a model is given.

A row that equals a training row may still be new, as rows with few distinct values repeat by
nature. So equal rows count only if there are clearly more than the training rows have among
themselves, or if they are the whole training table.
"""

import numpy as np

from nearkin.base._validation import Array
from nearkin.columns import Batch
from nearkin.model._state import State

_MIXER = np.uint64(0x9E3779B97F4A7C15)
_BLOCK_CELLS = 50_000


class Fingerprints:
    """Hashes of rows: of the columns that a model uses, and perhaps of their ids and targets."""

    def __init__(self, state: State) -> None:
        self.state = state
        self._used = np.flatnonzero(state.settings.column_weights)
        self._salts = np.arange(1, len(self._used) + 2, dtype=np.uint64) * _MIXER
        self._kept: dict[tuple[bool, bool], tuple[Array, Array, float]] = {}

    def of(self, values: Array, y: Array | None, names: Array | None) -> Array:
        keys, step = np.zeros(len(values), np.uint64), 1 + _BLOCK_CELLS // len(self._salts)
        if names is not None:
            keys = np.fromiter(map(hash, names.tolist()), np.int64, len(names)).view(np.uint64)
        for start in range(0, len(values), step):
            block = slice(start, start + step)
            cells = values[block].take(self._used, axis=1)
            cells = cells if y is None else np.column_stack([cells, y[block]])
            bits = np.where(np.isnan(cells), np.inf, cells + 0.0).view(np.uint64)
            # Parsers differ in a number's last bits.
            bits = (((bits + 2048) >> 12) ^ self._salts[: bits.shape[1]]) * _MIXER
            bits = (bits ^ bits >> 32) * _MIXER
            keys[block] += (bits ^ bits >> 32).sum(axis=1)
        return keys

    def known(self, labelled: bool, named: bool) -> tuple[Array, Array, float]:
        """Return the training rows' sorted hashes, their places, and a new row's chance of one."""
        if (labelled, named) not in self._kept:
            self._kept[labelled, named] = self._known(labelled, named)
        return self._kept[labelled, named]

    def _known(self, labelled: bool, named: bool) -> tuple[Array, Array, float]:
        rows, names = self.state.rows, self.state.names if named else None
        y = rows.y if labelled else None
        keys = self.of(rows.values, y, names)
        places = rows.by_id[np.argsort(keys[rows.by_id], kind="stable")]
        # Ids that count from 0 or 1 in every file tell no row from another file's.
        are_counted = names is not None and str(names[rows.by_id[0]]) in ("0", "1")
        sizes = np.unique(
            self.of(rows.values, y, None) if are_counted else keys, return_counts=True
        )[1]
        return keys[places], places, float(sizes[sizes > 1].sum() / len(rows))


class Overlap:
    """Counts the training rows in one table, a batch at a time."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        self._prints = fingerprints
        self.n_rows = self._n_matched = self._total = 0

    def add(self, batch: Batch, y: Array | None = None) -> Array:
        """Take in some rows, but for any that lack their ``y``, and return their hashes."""
        ids = batch.columns.get(self._prints.state.id_column or "")
        keys = self._prints.of(batch.values, y, None if ids is None else ids.text)
        keys = keys if y is None else keys[~np.isnan(y)]
        self._known, self._places, self._chance = self._prints.known(y is not None, ids is not None)
        self.n_rows += len(keys)
        self._n_matched += int(
            np.count_nonzero(self._known.take(self._known.searchsorted(keys), mode="clip") == keys)
        )
        self._total = (self._total + int(keys.sum())) % 2**64
        return keys

    @property
    def n_training_rows(self) -> int:
        """How many of the rows are training rows, or 0 if chance explains the matches."""
        if not self._n_matched:
            return 0
        n, chance = self.n_rows, self._chance
        is_whole = n == len(self._known) and self._total == int(self._known.sum())
        error = np.sqrt(chance * (1 - chance) * (1 / n + 2 / len(self._known)))
        return self._n_matched if is_whole or self._n_matched / n > chance + 3 * error else 0

    def places(self, keys: Array) -> Array:
        """Return each hash's place among the training rows, or -1. Copies pair off in order."""
        first, end = self._known.searchsorted(keys), self._known.searchsorted(keys, "right")
        order, earlier = np.argsort(keys, kind="stable"), np.empty(len(keys), np.intp)
        earlier[order] = np.arange(len(keys)) - keys[order].searchsorted(keys[order])
        places = self._places[np.minimum(first + earlier, end - 1)]
        return np.where((end > first) & bool(self.n_training_rows), places, -1)
