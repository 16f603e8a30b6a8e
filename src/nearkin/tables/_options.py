"""What a user may say about a file, where the reader would otherwise work it out."""

import codecs
import difflib
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

from nearkin.tables._expected import Expected
from nearkin.tables._text import loose_key

_DELIMITER_WORDS = {
    "\\t": "\t",
    "tab": "\t",
    "space": " ",
    "comma": ",",
    "semicolon": ";",
    "pipe": "|",
}


@dataclass(frozen=True)
class ReadOptions:
    """How to read a table. Whatever is left at None is worked out from the file.

    `train` describes the options. ``expected`` is no option: a schema's reader sets it.
    """

    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    missing: Sequence[str] = ()
    decimal: str | None = None
    date_order: str | None = None
    not_missing: Sequence[str] = ()
    skip_lines: int | str | Sequence[int] = 0
    expected: Expected | None = field(default=None, repr=False, kw_only=True)

    def __post_init__(self) -> None:
        for name in ("missing", "not_missing"):
            given = getattr(self, name)
            values = [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, name, tuple(map(str, values)))
        if self.delimiter is not None:
            delimiter = _DELIMITER_WORDS.get(self.delimiter.lower(), self.delimiter)
            if len(delimiter) != 1 or delimiter in '"\r\n':
                raise ValueError(
                    "The delimiter must be one character other than a quote, or one of tab, "
                    f"space, comma, semicolon and pipe; got {self.delimiter!r}."
                )
            object.__setattr__(self, "delimiter", delimiter)
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except LookupError:
                raise ValueError(
                    f"Unknown encoding {self.encoding!r}. Usual ones are utf-8, utf-16, cp1252, "
                    "cp1251, gb18030 and shift_jis."
                ) from None
        if self.decimal not in (None, ".", ","):
            raise ValueError(f'The decimal mark must be "." or ","; got {self.decimal!r}.')
        if self.date_order not in (None, "dmy", "mdy"):
            raise ValueError(f'The date order must be "dmy" or "mdy"; got {self.date_order!r}.')
        self.skips(1)

    @classmethod
    def from_keywords(cls, keywords: Mapping[str, Any], own: Sequence[str] = ()) -> Self:
        """Take a function's ``**reading``, naming a misspelt keyword among these and its own."""
        names = [each.name for each in fields(cls) if not each.kw_only]
        for name in keywords:
            if name not in names:
                close = difflib.get_close_matches(name, [*names, *own], n=1)
                hint = f" Did you mean {close[0]!r}?" if close else ""
                raise TypeError(f"There is no argument {name!r}.{hint}")
        return cls(**keywords)

    @property
    def known_names(self) -> set[str]:
        """The expected columns, by `loose_key`."""
        return set(map(loose_key, self.expected.names if self.expected else ()))

    def skips(self, line: int) -> bool:
        """Whether `skip_lines` leaves out this line of a file, or row of a sheet."""
        return any(line in lines for lines in self._skipped)

    @cached_property
    def _skipped(self) -> list[range]:
        given = self.skip_lines
        if isinstance(given, str) or not hasattr(given, "__iter__"):
            if str(given).strip().isdecimal():
                return [range(1, int(str(given)) + 1)]
            given = str(given).split(",")  # type: ignore[assignment]
        ranges = []
        for part in map(str, given):  # type: ignore[arg-type]
            match = re.fullmatch(r"\s*(\d+)(?:-(\d+))?\s*", part)
            if not (match and 1 <= int(match[1]) <= int(match[2] or match[1])):
                raise ValueError(
                    "The lines to skip are a count, such as 3, or line numbers from 1, such as "
                    f"2-3; got {self.skip_lines!r}."
                )
            ranges.append(range(int(match[1]), int(match[2] or match[1]) + 1))
        return ranges
