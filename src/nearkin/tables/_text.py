"""Cells as text: how they are compared, and which ones mean "missing"."""

import re
import unicodedata

from nearkin.tables._formulas import unguarded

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
_WHOLE = re.compile(r"(-?\d+)[.,]0{1,2}")
_PADDED = re.compile(r"(-?)0*(\d+)")
_MOMENT = re.compile(r"(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d)(:\d\d)?(?:\.0+)?)?")
_WORD_BREAK = re.compile(r"[ _]+|(?<=\w)[-.](?=\w)")


def is_gap(cell: str) -> bool:
    """Whether the cell says "no value" in a column of numbers or dates."""
    return cell in MISSING or _GAP.fullmatch(cell) is not None


def is_prose(cell: str) -> bool:
    """Whether the cell reads as a title or a footnote does."""
    return len(cell.split()) > 3 or ": " in cell


def filled(cells: list[str]) -> list[str]:
    """Return the cells that hold more than stray separators."""
    return [cell for cell in cells if cell.strip(",; \t")]


def normalized(text: str) -> str:
    """Return text without outer and repeated spaces, or Unicode's alternative spellings."""
    return " ".join(unicodedata.normalize("NFKC", text).replace("\u2019", "'").split())


def name_key(text: str) -> str:
    """Return the form in which names are compared: normalised, and without letter case."""
    return normalized(text).casefold()


def spelling(text: str) -> str:
    """Return a cell without what saving a file may change: spaces, 1.0 for 1, a time of 00:00."""
    text = normalized(unguarded(text))
    if whole := _WHOLE.fullmatch(text):
        return whole[1]
    if moment := _MOMENT.fullmatch(text):
        return f"{moment[1]} {moment[2] or '00:00'}{moment[3] or ':00'}"
    return text


def folded(text: str) -> str:
    """Return a spelling without letter case or leading zeros, which people type either way."""
    text = spelling(text)
    padded = _PADDED.fullmatch(text)
    return padded[1] + padded[2] if padded else text.casefold()


def loose_key(name: str) -> str:
    """Return what bill_length, Bill Length and billLength share. x1_1 and x11 still differ."""
    return re.sub(r"(?<!\d) | (?!\d)", "", _WORD_BREAK.sub(" ", name_key(name)))


def name_words(name: str) -> list[str]:
    """Return the words of a name, be it in camelCase, snake_case or plain words."""
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def last_word(name: str) -> str:
    """Return the word that ends a name."""
    return "".join(name_words(name)[-1:])
