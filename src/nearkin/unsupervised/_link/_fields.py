"""Columns as they are linked: each distinct cell in one spelling, with its tokens."""

import re
import zlib
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse

from nearkin.base._validation import Array
from nearkin.columns import Date, Number, kind_of, words_of
from nearkin.tables import Column

_LONGEST = 400  # Only so many characters of a cell are compared.
_RUN_BITS, _WORD_BITS = 20, 24
_BLOCK_CELLS = 100_000
_LEAST_CODE = 1000
_FEW_VALUES = 50


@dataclass(frozen=True)
class Field:
    """One column of all the rows. ``codes`` has each row's place in ``cells``, or -1 for a blank.

    A column of amounts, which are never misspelt, also has each cell's value in ``amounts``.
    """

    name: str
    cells: Array
    codes: Array
    amounts: Array | None = None

    @cached_property
    def sizes(self) -> Array:
        return np.bincount(self.codes[self.codes >= 0], minlength=len(self.cells))

    @cached_property
    def lengths(self) -> Array:
        return np.fromiter(map(len, self.cells), np.int32, len(self.cells))

    @cached_property
    def squeezed(self) -> Array:
        """The cells without their spaces, as DVD-LS83 and DVDLS83 are one thing."""
        return np.array([cell.replace(" ", "") for cell in self.cells], object)

    @cached_property
    def n_words(self) -> float:
        """How many words an average cell has, besides those that start with a digit."""
        if self.amounts is not None or not len(self.cells):
            return 0
        step = 1 + len(self.cells) // 5000
        counts = [sum(word[0] > "9" for word in cell.split()) for cell in self.cells[::step]]
        return float(np.average(counts, weights=self.sizes[::step] + 1e-9))

    @property
    def is_varied(self) -> bool:
        """Whether it has too many values to be a category."""
        return len(self.cells) > min(_FEW_VALUES, self.sizes.sum() / 4)

    @property
    def has_phrases(self) -> bool:
        return self.n_words > 2.5 and self.is_varied

    @cached_property
    def runs(self) -> Any:
        """A sparse line of ones for each cell, at the hashes of its runs of three characters."""
        if self.amounts is not None:
            return self._hashed(lambda cell: [cell], _RUN_BITS)
        blocks = range(0, len(self.cells), _BLOCK_CELLS)
        return sparse.vstack([_runs(self.squeezed[at : at + _BLOCK_CELLS]) for at in blocks], "csr")

    def words(self) -> Any:
        """Return such lines for each cell's words, and for the whole of it."""
        return self._hashed(lambda cell: [cell.replace(" ", ""), *cell.split()], _WORD_BITS)

    def numbers(self) -> Any:
        """Return such lines for the numbers in each cell."""
        return self._hashed(re.compile(r"[1-9][0-9]*").findall, _RUN_BITS)

    def _hashed(self, tokens_of: Callable[[str], Iterable[str]], bits: int) -> Any:
        found = (
            owner << 32 | zlib.crc32(token.encode(errors="replace"))
            for owner, cell in enumerate(self.cells)
            for token in tokens_of(cell)
        )
        both = np.fromiter(found, np.uint64)
        return _lines(both >> 32, both & 0xFFFFFFFF, len(self.cells), bits)

    def of_rows(self, lines: Any) -> Any:
        """Return each row's line, of a matrix that has one for each cell."""
        blank = sparse.csr_array((1, lines.shape[1]), dtype=np.float32)
        return sparse.vstack([lines, blank], "csr")[self.codes]


def field_of(columns: list[Column]) -> Field:
    """Join one column of each table. Each table may write its dates and numbers in its own way."""
    read = [(column, *_values(column)) for column in columns]
    numbers = np.concatenate([values[~np.isnan(values)] for _, _, values in read])
    are_amounts = all(kind is Number for _, kind, _ in read) and bool(
        (numbers % 1).any() or (numbers < _LEAST_CODE).sum() > len(numbers) / 2
    )
    places, codes, amounts = {"": -1}, [], []
    for column, kind, values in read:
        labels, own = column.categories()
        each = np.full(len(labels), np.nan)
        each[own[own >= 0]] = values[own >= 0]
        spelt = _spelt(labels, each, kind is Date)
        if not are_amounts:
            spelt = [" ".join(words_of(cell[:_LONGEST])) or cell[:_LONGEST] for cell in spelt]
        found = [places.setdefault(cell, len(places) - 1) for cell in spelt]
        codes.append(np.array([*found, -1], np.int32)[own])
        amounts.append(values)
    joined, by_cell = np.concatenate(codes), np.full(len(places), np.nan)
    by_cell[joined] = np.concatenate(amounts)
    cells = np.array(list(places)[1:], object)
    return Field(columns[0].name, cells, joined, by_cell[:-1] if are_amounts else None)


def _values(column: Column) -> tuple[type | None, Array]:
    with suppress(ValueError):  # Cells with two readings are compared as they are written.
        if not column.missing.all() and (kind := kind_of(column)) and kind in (Date, Number):
            return kind, kind.fit(column)[1]
    return None, np.full(len(column), np.nan)


def _spelt(labels: list[str], values: Array, are_dates: bool) -> list[str]:
    """Return the cells, with those that have a value in one form."""
    spelt, known = np.array(labels, object), np.abs(values) < 1e15  # Floats would round the rest.
    if are_dates:
        moments = np.datetime_as_string(values[known].astype(np.int64).astype("M8[s]")).tolist()
        spelt[known] = [moment.removesuffix("T00:00:00").replace("T", " ") for moment in moments]
    else:
        spelt[known] = [f"{value:.15g}" for value in values[known].tolist()]
    return list(spelt)


def _runs(cells: Array) -> Any:
    text = "".join(f" {cell} " for cell in cells)
    letters = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32).astype(np.uint64)
    middle = np.flatnonzero(letters != ord(" "))
    runs = letters[middle - 1] << 42 | letters[middle] << 21 | letters[middle + 1]
    owners = np.repeat(np.arange(len(cells)), list(map(len, cells)))
    return _lines(owners, runs, len(cells), _RUN_BITS)


def _lines(owners: Array, tokens: Array, n: int, bits: int) -> Any:
    places = tokens * np.uint64(0x9E3779B97F4A7C15) >> np.uint64(64 - bits)
    where = owners.astype(np.int32), places.astype(np.int32)
    lines = sparse.csr_array((np.ones(len(places), np.float32), where), (n, 1 << bits))
    lines.data[:] = 1
    return lines
