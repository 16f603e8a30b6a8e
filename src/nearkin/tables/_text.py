"""Cells as text: how they are compared, which ones mean "missing", and how messages show them."""

import re
import unicodedata
from collections.abc import Sequence

# Missing in any column. Case matters: "Na" is sodium, and "Nan" is a name.
MISSING = frozenset(
    {"", "?", "NA", "N/A", "n/a", "N/a", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null"}
    | {"\\N", "#N/A", "#NULL!", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!"}
    | {"#SPILL!", "#CALC!"}
)

# Missing among numbers or dates, but possibly a category elsewhere ("None", or a class "-").
_GAP = re.compile(
    r"[-\u2013\u2014.?*_]+|none|null|nil|nan|n[./]?[ad]\.?|missing|unknown|not available",
    re.IGNORECASE,
)
_WORD_BREAK = re.compile(r"[ _]+|(?<=\w)[-.](?=\w)")
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def is_gap(cell: str) -> bool:
    """Whether the cell says "no value" in a column of numbers or dates."""
    return cell in MISSING or _GAP.fullmatch(cell) is not None


def normalized(text: str) -> str:
    """Return text without outer and repeated spaces, or Unicode's alternative spellings."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\u2019", "'").split())


def name_key(text: str) -> str:
    """Return the form in which names are compared: normalised, and without letter case."""
    return normalized(text).casefold()


def loose_key(name: str) -> str:
    """Return what bill_length, Bill Length and billLength share. x1_1 and x11 still differ."""
    return re.sub(r"(?<!\d) | (?!\d)", "", _WORD_BREAK.sub(" ", name_key(name)))


def name_words(name: str) -> list[str]:
    """Return the words of a name, be it in camelCase, snake_case or plain words."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def last_word(name: str) -> str:
    """Return the word that ends a name."""
    return "".join(name_words(name)[-1:])


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def quoted(text: str, limit: int = 60) -> str:
    """Show a user's text in a message."""
    return f'"{printable(text if len(text) <= limit else text[: limit - 3] + "...")}"'


def count(n: int, noun: str, plural: str | None = None) -> str:
    """Spell a number of things."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listed(texts: Sequence[str], limit: int = 10) -> str:
    """Show the first few of several texts in a message."""
    more = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(map(quoted, texts[:limit])) + more
