"""What a user may say about a file, where the reader would otherwise work it out."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass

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

    Parameters
    ----------
    encoding : str, optional
        A text file's encoding, by any name that Python knows.
    delimiter : str, optional
        One character, or "tab", "space", "comma", "semicolon" or "pipe".
    header : bool, optional
        Whether the table starts with a row of column names.
    sheet : str or int, optional
        A workbook's sheet, by name or by position from 1.
    missing : sequence of str
        Further values that mean "missing": ``"-200"`` everywhere, ``"Glucose=0"`` in one column.
    decimal : {".", ","}, optional
        The decimal mark, for columns that could be read either way (``1,234``).
    date_order : {"dmy", "mdy"}, optional
        Day or month first, for columns that could be read either way (``01/02/2024``).
    known_names : sequence of str
        Columns that the caller expects. They identify the header and the sheet, and are kept
        even when all their cells are blank.
    """

    encoding: str | None = None
    delimiter: str | None = None
    header: bool | None = None
    sheet: str | int | None = None
    missing: Sequence[str] = ()
    decimal: str | None = None
    date_order: str | None = None
    known_names: Sequence[str] = ()

    def __post_init__(self) -> None:
        missing = [self.missing] if isinstance(self.missing, str | int | float) else self.missing
        object.__setattr__(self, "missing", tuple(map(str, missing)))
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
