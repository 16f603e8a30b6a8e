"""Notice when the rows given to a model are its own training rows.

A row that equals a training row may still be new, as rows with few distinct values repeat by
nature. How often the training rows equal each other says how often that happens, and only a count
well beyond it is taken as evidence.
"""

import math
import re
from typing import NamedTuple

import numpy as np

from nearkin.base._validation import Array
from nearkin.model._predict._ids import Ids
from nearkin.model._state import State
from nearkin.tables import Column

_EVIDENCE = math.log(30)  # Chance must give so many matches less than once in 30 times.
_FIRST_ID = re.compile(rb"(?<!\d)0*[01]\0")
_MIXER = np.uint64(0x9E3779B97F4A7C15)


class _Keys(NamedTuple):
    """The training rows' hashes, and the share of new rows that would match one by chance.

    ``by_row`` is in the table's order, and ``shares`` says how common each row is, its id apart.
    """

    by_row: Array
    shares: Array
    distinct: Array
    chance: float


class Fingerprints:
    """Hashes of the training rows, over whichever columns a new table has."""

    def __init__(self, state: State, ids: Ids) -> None:
        self.state, self.ids = state, ids
        self.order = np.argsort(state.row_numbers)
        self.numbers = state.row_numbers[self.order]
        self._known: dict[tuple[tuple[int, ...], bool], _Keys] = {}

    def keys(self, features: tuple[int, ...], with_ids: bool) -> _Keys:
        if (features, with_ids) not in self._known:
            keys, chance = _hashes(self.state.rows.values, features)[self.order], 0.0
            _, which, counts = np.unique(keys, return_inverse=True, return_counts=True)
            shares = counts[which] / len(keys)
            if with_ids:
                # Ids that count from 1 in every file only pair each new row with some old one.
                if _FIRST_ID.search(self.state.cells[self.ids.required()].tobytes()):
                    chance = float(max(shares.mean(), np.mean(keys[1:] == keys[:-1])))
                keys = _with_ids(keys, self.ids.cells[self.order])
            distinct, counts = np.unique(keys, return_counts=True)
            repeats = counts[counts > 1].sum()
            chance = max(chance, (repeats + 3 * math.sqrt(2 * repeats) + 0.2) / len(keys))
            self._known[features, with_ids] = _Keys(keys, shares, distinct, float(chance))
        return self._known[features, with_ids]


class Overlap:
    """Counts the training rows in one table, a batch at a time."""

    def __init__(self, fingerprints: Fingerprints) -> None:
        self._fingerprints = fingerprints
        self.n_rows = self._n_matched = self._n_in_place = 0
        self._chance, self._surprise, self._in_order = 1.0, 0.0, True

    def add(self, columns: dict[str, Column], values: Array, first_row: int) -> None:
        """Take in consecutive rows: the model's columns as they were found, and as floats."""
        prints = self._fingerprints
        features = tuple(j for j, f in enumerate(prints.state.rows.features) if f.name in columns)
        ids = columns.get(prints.ids.column or "")
        known, keys = prints.keys(features, ids is not None), _hashes(values, features)
        if ids is not None:
            keys = _with_ids(keys, ids.text)
        self.n_rows += len(keys)
        self._n_matched += int(_find(known.distinct, keys)[1].sum())
        self._chance = known.chance
        # However often rows repeat, a new table doesn't repeat them in the training table's order.
        same_number, exists = _find(prints.numbers, first_row + np.arange(len(keys)))
        self._in_order &= bool((known.by_row[same_number] == keys)[exists].all())
        if self._in_order:
            self._n_in_place += int(exists.sum())
            shares = known.shares[
                same_number[exists][np.unique(keys[exists], return_index=True)[1]]
            ]
            self._surprise -= float(np.log(shares).sum())

    @property
    def n_training_rows(self) -> int:
        """How many of the rows are training rows, or 0 if chance explains the matches."""
        share, chance = self._n_matched / max(self.n_rows, 1), self._chance
        if share > chance:  # Chernoff's bound on the binomial tail.
            divergence = share * math.log(share / chance)
            if share < 1:
                divergence += (1 - share) * math.log((1 - share) / (1 - chance))
            if self.n_rows * divergence > _EVIDENCE:
                return self._n_matched
        is_whole = self._n_in_place == len(self._fingerprints.numbers)
        if self._in_order and (is_whole or self._surprise > 1.5 * _EVIDENCE):
            return self._n_in_place
        return 0

    def sentence(self) -> str:
        """Say how many of the rows are training rows."""
        n = self.n_training_rows
        if self.n_rows == 1:
            return "This row is a training row"
        which = f"All {n:,}" if n == self.n_rows else f"{n:,} of the {self.n_rows:,}"
        return f"{which} rows {'is a training row' if n == 1 else 'are training rows'}"


def _find(ordered: Array, wanted: Array) -> tuple[Array, Array]:
    places = np.minimum(np.searchsorted(ordered, wanted), len(ordered) - 1)
    return places, ordered[places] == wanted


def _hashes(values: Array, features: tuple[int, ...]) -> Array:
    keys = np.zeros(len(values), np.uint64)
    for j in features:
        bits = np.where(np.isnan(values[:, j]), np.inf, values[:, j] + 0.0).view(np.uint64)
        keys = _mixed(keys, (bits + 2048) >> 12)  # Parsers differ in a number's last bits.
    return keys


def _with_ids(keys: Array, ids: Array) -> Array:
    return _mixed(keys, np.fromiter(map(hash, ids.tolist()), np.int64, len(ids)).view(np.uint64))


def _mixed(keys: Array, more: Array) -> Array:
    mixed: Array = (keys ^ more) * _MIXER
    mixed ^= mixed >> 32
    return mixed * _MIXER
