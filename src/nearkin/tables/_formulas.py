"""Text that a spreadsheet would run as a formula, and the apostrophe that stops it."""

import re

_STARTS = "=+-@\uff1d\uff0b\uff0d\uff20"
# A signed number is no formula, and nor is one that a unit or a telephone number's digits follow.
_NUMBER = r"[$€£]?[\d.,\s]*([eE][-+]?\d+)?[%€]?\s*"
_WORDED = r"[\d.,]+( ?(?:[^\W\d]|°)(?:[^\W\d]|[ /.])*| [\d(][\d ()-]*)"
_FORMULA = re.compile(rf"[\s\0]*+(?![-+](?:{_NUMBER}|{_WORDED})\Z)[{re.escape(_STARTS)}]")


def guarded(cells: list[str]) -> list[str]:
    """Put an apostrophe in front of each formula."""
    joined = "".join(cells)
    if not (joined.strip("-.0123456789") and any(start in joined for start in _STARTS)):
        return cells
    return ["'" + cell if _FORMULA.match(cell) else cell for cell in cells]


def unguarded(cell: str) -> str:
    """Take off the apostrophe that `guarded` puts on."""
    return cell[1:].lstrip() if cell.startswith("'") and _FORMULA.match(cell, 1) else cell
