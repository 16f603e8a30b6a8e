"""Two things that Parquet has no type for, which its writers note in an Arrow schema beside it.

DuckDB doesn't read that schema, and Arrow's own library is larger than all the others together.
The schema is a FlatBuffer: a table starts with the way back to a list of its fields' offsets.
"""

import base64
import struct
from typing import NamedTuple

_DURATION = 18
_TICKS_PER_SECOND = (1, 10**3, 10**6, 10**9)


class DamagedSchema(ValueError):
    """The schema's bytes make no schema."""


class ArrowField(NamedTuple):
    """A column's name, whether it is categorical and, for a duration, its unit."""

    name: str
    is_categorical: bool
    ticks_per_second: int | None


def arrow_fields(encoded: bytes) -> list[ArrowField]:
    """Read the value of the key ARROW:schema."""

    def number(form: str, position: int) -> int:
        return int(struct.unpack_from("<" + form, data, position)[0])

    def follow(position: int) -> int:
        return position + number("I", position)

    def slot(table: int, index: int) -> int:
        """Return where a table holds a field, or 0 if the field has its default."""
        offsets = table - number("i", table)
        is_listed = 4 + 2 * index < number("H", offsets)
        offset = number("H", offsets + 4 + 2 * index) if is_listed else 0
        return offset and table + offset

    def read_field(table: int) -> ArrowField:
        name, ticks = "", None
        if slot(table, 0):
            text = follow(slot(table, 0))
            name = data[text + 4 : text + 4 + number("I", text)].decode()
        if slot(table, 2) and number("B", slot(table, 2)) == _DURATION:
            unit = slot(follow(slot(table, 3)), 0)
            ticks = _TICKS_PER_SECOND[number("H", unit) if unit else 1]
        return ArrowField(name, bool(slot(table, 4)), ticks)

    try:
        data = base64.b64decode(encoded)
        message = follow(8 if data.startswith(b"\xff" * 4) else 4)
        listing = follow(slot(follow(slot(message, 2)), 1))
        return [read_field(follow(listing + 4 + 4 * i)) for i in range(number("I", listing))]
    except (struct.error, IndexError, ValueError) as error:
        raise DamagedSchema("its Arrow schema can't be read") from error
