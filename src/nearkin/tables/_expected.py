"""How a table was written, and what that lets a reader expect of the next one."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from nearkin.tables._dates import is_date
from nearkin.tables._text import filled, folded, is_gap

_NUMBER_START = re.compile(r"\W*\d")


@dataclass(frozen=True)
class Dialect:
    """What reading a table settled. Whatever the source doesn't have or show is None.

    Attributes
    ----------
    encoding : str or None
    delimiter : str or None
        Empty for runs of space.
    decimal : {".", ",", None}
        The mark that was given, or that the file's numbers show.
    captions : tuple of str
        The rows above the data that are no header, such as titles and units, by `caption_key`.
    """

    encoding: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    captions: tuple[str, ...] = ()


def caption_key(cells: Sequence[str]) -> str:
    """Return a row's words, which are the same however its line is split."""
    return " ".join(re.findall(r'[^\s,;|"]+', " ".join(cells)))


@dataclass(frozen=True)
class Expected:
    """A table that was read before. By it, each row of a new one is judged alone.

    Attributes
    ----------
    names : list of str
    target : str
        The column that may be absent, even from a table with no header.
    has_header : bool
    dialect : Dialect
    quantities : collection of str
        The columns of numbers and dates.
    categories : mapping
        For each column of categories, the known ones, as `folded` spells them.
    """

    names: list[str]
    target: str
    has_header: bool
    dialect: Dialect
    quantities: Collection[str]
    categories: Mapping[str, Collection[str]]

    def by_position(self, width: int) -> list[str] | None:
        """Return the names of so many columns, with or without the target."""
        names = [name for name in self.names if name != self.target or width == len(self.names)]
        return names if len(names) == width else None

    def fits(self, cells: list[str]) -> bool:
        """Whether a row has the table's length, and shows data by position."""
        return self.shows_data(self.by_position(len(cells)) or [], cells)

    def shows_data(self, names: list[str], cells: list[str]) -> bool:
        """Whether a row has a number, a date or a known category under the right name."""
        return any(
            (name in self.quantities and (_NUMBER_START.match(cell) or is_date(cell)))
            or (name in self.categories and folded(cell) in self.categories[name])
            for name, cell in zip(names, cells, strict=False)
        )

    def misplaced(self, names: list[str], cells: list[str]) -> list[str]:
        """Return the cells of a row that shows no data, where numbers and dates belong."""
        if self.shows_data(names, cells):
            return []
        pairs = zip(names, cells, strict=False)
        return [cell for name, cell in pairs if name in self.quantities and not is_gap(cell)]

    def is_header(self, names: list[str], cells: list[str]) -> bool:
        """Whether a row has a different word wherever numbers and dates belong."""
        if n_quantities := sum(name in self.quantities for name in names):
            return len(set(self.misplaced(names, cells))) == n_quantities
        return self.has_header and not self.shows_data(names, cells)

    def is_caption(self, names: list[str], cells: list[str]) -> bool:
        """Whether a row under the header gives units: as before, in brackets, or as words."""
        if caption_key(cells) in self.dialect.captions:
            return not self.shows_data(names, cells)
        words = self.misplaced(names, cells)
        several = len(set(words)) > 2 or (len(set(words)) > 1 and len(words) == len(filled(cells)))
        return several or (bool(words) and all(word[0] in "([" for word in words))
