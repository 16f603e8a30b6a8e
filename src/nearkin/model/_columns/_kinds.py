"""Evidence on what a column holds: numbers, dates, codes, or a number that only names its row."""

import re

import numpy as np

from nearkin.base._validation import Array
from nearkin.tables import Column, last_word, name_words

_SAMPLE = 1000
_FEW = 12
_MANY = 50
_ID_WORDS = {"id", "uuid", "guid", "identifier", "编号", "序号"}
# These also end the names of measurements, so the values have to agree.
_SERIAL_WORDS = {"no", "nr", "num", "number", "key", "code", "serial", "idx", "rownames", "#"}
_PARTIES = {
    "customer",
    "client",
    "patient",
    "subject",
    "participant",
    "user",
    "account",
    "household",
}
_POSTAL = re.compile(r"(\w+ )?(zip|zip ?code|postal|post(al)? ?code|plz|pin ?code)")
_CODE = re.compile(r"[A-Za-z]{1,5}[-_ ]?\d{3,}|[\da-f]{8}[-\da-f]{8,}")
_TIME_WORDS = {
    "date",
    "time",
    "timestamp",
    "year",
    "yr",
    "month",
    "week",
    "day",
    "period",
    "quarter",
}


def cell_kind(column: Column) -> str:
    """Say whether the cells are a "number", a "date" or "text", unless their source does."""
    if column.kind is not None:
        return "text" if column.kind == "category" else column.kind
    if column.is_plain and column.number_format().decimal:
        return "number"
    present = np.flatnonzero(~column.missing)
    # Either reading of 1,234 or 01/02/2024 serves to tell the kind.
    sample = column.take(present[:: len(present) // _SAMPLE + 1]).with_conventions(".", "dmy")
    cells = sample.text
    if _are_padded_codes(cells):
        return "text"
    if column.is_plain:
        return "number"
    for kind, read in (("number", sample.numbers), ("date", sample.dates)):
        parsed = read()
        if _mostly(cells[~np.isnan(parsed.values)], cells[parsed.bad]):
            return kind
    return "text"


def _are_padded_codes(cells: Array) -> bool:
    """Digits of one width, some with leading zeros, are labels such as postal codes."""
    if len(cells[0]) < 4 or not np.strings.isdecimal(cells).all():
        return False
    return bool(np.ptp(np.strings.str_len(cells)) == 0 and np.strings.startswith(cells, "0").any())


def _mostly(good: Array, bad: Array) -> bool:
    """Say whether the cells that don't parse are slips, and not categories like the others."""
    if len(bad) == 0 or len(good) == 0:
        return len(good) > 0
    n_good, n_bad = len(set(good.tolist())), len(set(bad.tolist()))
    share = len(good) / (len(good) + len(bad))
    if n_good + n_bad <= _FEW and len(bad) > 2 * n_bad:  # 0, 1, 2, "3+"
        return share >= 0.98
    return share >= 0.8 or n_good >= 6 * n_bad


def is_named_id(name: str) -> bool:
    """Say whether the name alone marks an id."""
    return last_word(name) in _ID_WORDS or name.casefold().startswith(("id_", "id ", "unnamed:"))


def is_named_party(name: str, n_distinct: int) -> bool:
    """Say whether a column's many values each stand for a customer, a patient or the like."""
    words = name_words(name)
    if words and words[-1] in _SERIAL_WORDS:
        words.pop()
    return n_distinct > 2 * _FEW and bool(words) and words[-1] in _PARTIES


def are_codes(levels: list[str]) -> bool:
    """Say whether many values all look like C-1042, or like hashes."""
    return len(levels) > _MANY and all(map(_CODE.fullmatch, levels))


def is_named_postal(name: str) -> bool:
    """Say whether the name marks postal codes, which are labels however they look."""
    return _POSTAL.fullmatch(" ".join(name_words(name)[-3:])) is not None


def is_named_time(name: str) -> bool:
    """Say whether the name marks a number as a point in time, such as a year."""
    return last_word(name) in _TIME_WORDS


def runs_in_order(values: Array) -> bool:
    """Say whether values rise, or fall, almost all the way down the table."""
    steps = np.sign(np.diff(values))
    steps = steps[steps != 0]
    # A shuffled column's mean step is 0, give or take 0.6 / sqrt(steps).
    return len(steps) >= 5 and bool(abs(steps.mean()) >= min(1, 0.7 + 1 / len(steps) ** 0.5))


def serial_evidence(name: str, values: Array, n_distinct: int) -> str | None:
    """Say why these present values only number their rows, or return None if they measure."""
    if n_distinct < max(5, 0.8 * len(values)) or (values != values.round()).any():
        return None
    density = n_distinct / (np.ptp(values) + 1)
    in_order = runs_in_order(values)
    # Out of order, a short run may as well be ages or years, and as an id it would do no harm.
    if density >= 0.9 and (in_order or n_distinct > 2 * _MANY):
        return "it numbers the rows"
    if last_word(name) in _SERIAL_WORDS or name.casefold() in ("index", "row"):
        return "a serial number, by its name and its distinct values"
    if name == "column1" and n_distinct > _MANY and values.min() >= 1000:
        return "long, distinct whole numbers in an unnamed first column"
    if in_order and n_distinct > _MANY and not _is_sorted_measure(values):
        return "distinct whole numbers that follow the order of the rows"
    return None


def _is_sorted_measure(values: Array) -> bool:
    """Ids rise at an even pace or keep their leading digits. A sorted quantity does neither."""
    low, high = np.quantile(values, [0.25, 0.75])
    evenness = abs(np.corrcoef(values, np.arange(len(values)))[0, 1])
    return bool(evenness < 0.99 and high > 1.2 * low)
