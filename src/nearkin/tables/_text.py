"""Cells as text: how they are compared, which ones mean "missing", and how messages show them."""

import re
import unicodedata
from collections.abc import Sequence

# Missing in any column. Case matters: "Na" is sodium, and "Nan" is a name.
MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null"}
    | {"\\N", "#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
)

# Missing among numbers or dates, but possibly a category elsewhere ("None", or a class "-").
_GAP = re.compile(
    r"[-\u2013\u2014.?*_]+|none|null|nil|nan|n[./]?[ad]\.?|missing|unknown|not available",
    re.IGNORECASE,
)
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def is_gap(cell: str) -> bool:
    """Whether the cell says "no value" in a column of numbers or dates."""
    return cell in MISSING or _GAP.fullmatch(cell) is not None


def name_key(text: str) -> str:
    """Return the form in which names and categories are compared.

    It ignores letter case, outer and repeated spaces, and Unicode's alternative spellings.
    """
    return " ".join(unicodedata.normalize("NFKC", text).replace("\u2019", "'").casefold().split())


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def quoted(text: str, limit: int = 60) -> str:
    """Show a user's text in a message."""
    return f'"{printable(text if len(text) <= limit else text[: limit - 3] + "...")}"'


def listed(texts: Sequence[str], limit: int = 10) -> str:
    """Show the first few of several texts in a message."""
    more = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(map(quoted, texts[:limit])) + more
