"""How a table was written, and what that lets a reader expect of the next one."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from nearkin.tables._dates import is_date
from nearkin.tables._text import folded, is_gap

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
    """The table that a model was trained on. By it, each row of a new one is judged alone.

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

    def shows_data(self, row: Mapping[str, str]) -> bool:
        """Whether a row has a number, a date or a known category in the right place."""
        return any(
            (name in self.quantities and (_NUMBER_START.match(cell) or is_date(cell)))
            or (name in self.categories and folded(cell) in self.categories[name])
            for name, cell in row.items()
        )

    def misplaced(self, row: Mapping[str, str]) -> list[str]:
        """Return the cells of a row that shows no data, where numbers and dates belong."""
        if self.shows_data(row):
            return []
        return [cell for name, cell in row.items() if name in self.quantities and not is_gap(cell)]
