"""Text that a spreadsheet would run as a formula, and the apostrophe that stops it."""

import re

_STARTS = "=+-@\uff1d\uff0b\uff0d\uff20"
# With no operator, call or reference to a cell, text such as "-3.8 C" and "-ve" computes nothing.
_WORDS = r"[-+@]+(?!.*\b[a-z]{1,3}\$?\d+\b)(?:[\w\s.,:'%°$€£]|/(?=[^\W\d])|(?<=\de)[-+])*"
_DIGITS = r"[-+][\d\s().-]*"  # As in a telephone number.
_FORMULA = re.compile(
    rf"[\s\0]*+(?!(?:{_WORDS}|{_DIGITS}|=)\Z)[{re.escape(_STARTS)}]", re.IGNORECASE | re.DOTALL
)


def guarded(cells: list[str]) -> list[str]:
    """Put an apostrophe in front of each formula."""
    joined = "".join(cells)
    if not (joined.strip("-.0123456789") and any(start in joined for start in _STARTS)):
        return cells
    return ["'" + cell if _FORMULA.match(cell) else cell for cell in cells]


def unguarded(cell: str) -> str:
    """Take off the apostrophe that `guarded` puts on."""
    return cell[1:].lstrip() if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
