"""Evidence in a column's name and values that it holds ids, codes or times."""

import re
from collections.abc import Iterable

import numpy as np

from nearkin.base._validation import Array
from nearkin.tables import last_word, name_words

_FEW = 12
_MANY = 50
_ID_WORDS = {"id", "uuid", "guid", "identifier", "编号", "序号"}
# These also end the names of measurements, so the values have to agree.
_SERIAL_WORDS = {"no", "nr", "num", "number", "key", "code", "serial", "idx", "rownames", "#"}
_PARTY = re.compile("customer|client|patient|subject|participant|user|account|household")
_POSTAL = re.compile(r"(\w+ )?(zip|zip ?code|postal|post(al)? ?code|plz|pin ?code)")
_CODE = re.compile(r"[A-Za-z]{1,5}[-_ ]?\d{3,}|[\da-f]{8}[-\da-f]{8,}")
_CODE_NAME = re.compile(
    r"(.* )?(\w*phone|tel|tele?fon\w*|tel[eé]fono|mobile?|cell|fax|msisdn|whatsapp|bar ?code|ean"
    r"|upc|gtin|is[bs]n|imei|ssn|iban|sku|npi|passport|(card|account|tracking|vat) (no|nr|number))"
    r"( (no|nr|num|number|code|#|home|work|office))? ?\d*"
)
_DIGITS = re.compile(r"([A-Za-z]{2}|\+)?[\d ()./-]+[Xx]?")
_PHONE = re.compile(r"\+\d[\d ()./-]{8,}|\(\d{2,5}\) ?[\d .-]{6,}|\d{3}([-. ])\d{3}\1\d{4}")
# Counts of seconds or their thousandths since 1970, and dates with the time run on.
_MOMENT = re.compile(r"1\d{9}(\d{3})*|(19|20)\d\d[01]\d[0-3]\d(\d\d){1,3}")
_TIME = re.compile("date|time|timestamp|year|yr|month|week|day|period|quarter")
_TITLE = re.compile(r"\w*(name|naam|navn|namn)\d*|(pr[eé])?nom|nombre|nome|first|given|title|titel")


def is_named_id(name: str) -> bool:
    """Say whether the name alone marks an id."""
    return last_word(name) in _ID_WORDS or name.casefold().startswith(("id_", "id ", "unnamed:"))


def is_named_party(name: str, n_distinct: int) -> bool:
    """Say whether a column's many values each stand for a customer, a patient or the like."""
    words = name_words(name)
    if words and words[-1] in _SERIAL_WORDS:
        words.pop()
    return n_distinct > 2 * _FEW and bool(words and _PARTY.fullmatch(words[-1]))


def are_codes(levels: list[str]) -> bool:
    """Say whether many values all look like C-1042, or like hashes."""
    return len(levels) > _MANY and all(map(_CODE.fullmatch, levels))


def is_named_code(name: str) -> bool:
    """Say whether the name suggests phone numbers, barcodes or the like."""
    return _CODE_NAME.fullmatch(" ".join(name_words(name))) is not None


def are_digit_codes(name: str, cells: list[str]) -> bool:
    """Say whether some distinct cells are strings of digits whose size means nothing."""

    def mostly(signs: Iterable[object]) -> bool:
        return sum(map(bool, signs)) >= 0.8 * len(cells)

    if is_named_code(name):
        digits = (c for c in cells if _DIGITS.fullmatch(c) and not re.fullmatch(r"-?\d*\.\d*", c))
        return mostly(sum(map(str.isdigit, cell)) >= 7 for cell in digits)
    if len(cells) < _FEW or is_named_time(name):
        return False
    if mostly(_PHONE.fullmatch(cell) and not re.fullmatch(r"\+[\d.]+", cell) for cell in cells):
        return True
    whole = [cell for cell in cells if cell.isdecimal() and len(cell) >= 8]
    if mostly(map(_has_check_digit, whole)):
        return True
    # Amounts so large vary in length, or are rounded.
    is_even = len({*map(len, whole)}) == 1 and len({cell[-1] for cell in whole}) > 2
    return (
        is_even
        and mostly(len(c) >= 10 for c in whole)
        and not mostly(map(_MOMENT.fullmatch, whole))
    )


def _has_check_digit(digits: str) -> bool:
    """Say whether the last digit is the one that a barcode would have."""
    return sum(int(d) * (1, 3)[place % 2] for place, d in enumerate(reversed(digits))) % 10 == 0


def is_named_postal(name: str) -> bool:
    """Say whether the name marks postal codes, which are labels however they look."""
    return _POSTAL.fullmatch(" ".join(name_words(name)[-3:])) is not None


def is_named_time(name: str) -> bool:
    """Say whether the name marks a number as a point in time, such as a year."""
    return _TIME.fullmatch(last_word(name)) is not None


def is_named_title(name: str) -> bool:
    """Say whether the name marks a column that holds what each row is called."""
    return any(map(_TITLE.fullmatch, name_words(name)))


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
