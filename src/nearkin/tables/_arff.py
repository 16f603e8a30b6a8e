"""Weka's ARFF format, dense and sparse."""

import re
from collections.abc import Iterator
from itertools import count, islice
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.base._messages import Caution, quoted
from nearkin.tables._cells import TypedNumber
from nearkin.tables._column import Declared
from nearkin.tables._expected import Dialect
from nearkin.tables._files import Text
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import Table, batch_rows, typed_table

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_VALUE = re.compile(rf"\s*((?:\d+\s+)?(?:{_QUOTED})\s*|[^,]*)(?:,|$)")
_WORD = re.compile(rf"{_QUOTED}|\S+")
_WEIGHT = re.compile(r",\s*\{[\d.eE+-]+\}$")
# Weka would take the sign in 50% for a comment too, but files that it never read have such labels.
_QUOTED_OR_COMMENT = re.compile(rf"(?<![^\s,{{])(?:{_QUOTED})|(%(?<!\d%)(?!,).*|%\s*\w.*)")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}
# Java's letters for the parts of a date, and Python's, by how often the letter is repeated.
_DATE_PARTS = {
    "y": "YyY",
    "M": "mmbB",
    "E": "aaaA",
    **dict(zip("dDHhmsSaZXz", "djHIMSfpzzZ", strict=True)),
}

_Lines = Iterator[tuple[int, str]]


class _Attribute(NamedTuple):
    name: str
    declared: Declared
    zero: str = "0"  # Its value where a sparse row omits it.


def is_arff(head: list[str]) -> bool:
    """Whether the first line that is no comment declares a relation."""
    first = next(_statements(iter(head)), None)
    if first is None:
        return any(line.startswith("%") for line in head)
    return first[1].lower().startswith("@relation")


def arff_batches(text: Text, options: ReadOptions) -> Iterator[Table]:
    """Yield an ARFF file's rows in batches."""
    lines = _statements(text.lines)
    attributes = _attributes(lines, text.name)
    is_weighted = False
    for start in count():
        if not (batch := list(islice(lines, batch_rows(len(attributes))))):
            return
        rows = [_row(line, f"{text.name}, line {number}", attributes) for number, line in batch]
        pairs = zip(attributes, zip(*rows, strict=True), strict=True)
        columns = [(a.name, (_cells(values, a.declared), a.declared)) for a, values in pairs]
        table = typed_table(columns, text.name, options)
        table.dialect = Dialect(text.encoding)
        table.notes = [] if start else [text.note(f"ARFF, in {text.encoding}"), *table.notes]
        if not is_weighted and any(_WEIGHT.search(line) for _, line in batch):
            is_weighted = True
            table.notes.append(Caution(f"The rows of {text.name} have weights, which are ignored."))
        yield table


def _cells(values: tuple[str, ...], declared: Declared) -> NDArray[Any]:
    """Read values as they stand in the file. Only a bare ``?`` is missing."""
    cells = list(map(_unquoted, values))
    if declared.kind == "number":
        cells = [TypedNumber(cell) if _NUMBER.fullmatch(cell) else cell for cell in cells]
    return np.ma.MaskedArray(np.array(cells, object), [value == "?" for value in values])


def _statements(lines: Iterator[str]) -> _Lines:
    for number, line in enumerate(lines, 1):
        if "%" in line and not line.lstrip().startswith("%"):
            line = _QUOTED_OR_COMMENT.sub(lambda match: "" if match[1] else match[0], line)
        if (line := line.strip()) and not line.startswith("%"):
            yield number, line


def _attributes(lines: _Lines, source: str) -> list[_Attribute]:
    attributes: list[_Attribute] = []
    for number, line in lines:
        if line.lower().startswith("@data") and attributes:
            return attributes
        if match := _ATTRIBUTE.match(line):
            attributes.append(_attribute(_unquoted(match[1]), match[2], f"{source}, line {number}"))
    raise ValueError(f"{source} starts as ARFF does, but lacks @attribute lines or @data.")


def _attribute(name: str, declaration: str, place: str) -> _Attribute:
    if declaration.startswith("{"):
        first = _values(declaration[1:].rstrip("}"))[0].strip()
        return _Attribute(name, Declared("category", nulls=True), first)
    kind, *rest = declaration.split(maxsplit=1)
    kind = kind.lower()
    if kind == "relational":
        raise ValueError(f"{place}: relational attributes aren't a table.")
    if kind == "date":
        pattern = _date_pattern(_unquoted(rest[0]), place) if rest else None
        return _Attribute(name, Declared("date", True, pattern))
    return _Attribute(name, Declared(None if kind == "string" else "number", nulls=True))


def _date_pattern(java: str, place: str) -> str:
    """Translate a pattern of Java's SimpleDateFormat for `datetime.strptime`."""

    def translate(match: re.Match[str]) -> str:
        if match[1]:
            letters = _DATE_PARTS.get(match[1], "?")
            return "%" + letters[min(len(match[0]), len(letters)) - 1]
        return (match[0].strip("'") or "'").replace("%", "%%")

    pattern = re.sub(r"([A-Za-z])\1*|'[^']*'|%", translate, java)
    if "%?" in pattern:
        raise ValueError(f"{place}: dates of the form {quoted(java)} can't be read.")
    return pattern


def _row(line: str, place: str, attributes: list[_Attribute]) -> list[str]:
    line = _WEIGHT.sub("", line)
    if line.startswith("{"):
        cells = [attribute.zero for attribute in attributes]
        for entry in filter(str.strip, _values(line[1:].removesuffix("}"))):
            position, *value = entry.split(maxsplit=1)
            if not (value and position.isdecimal() and int(position) < len(cells)):
                raise ValueError(
                    f"{place}: {quoted(entry)} is not an attribute's position and its value."
                )
            cells[int(position)] = value[0].strip()
        return cells
    cells = _values(line.rstrip(","))
    if len(cells) == 1:
        cells = _WORD.findall(line)
    elif len(cells) > len(attributes):  # Weka reads a doubled comma as one.
        cells = list(filter(str.strip, cells))
    if len(cells) != len(attributes):
        raise ValueError(f"{place} has {len(cells)} values for {len(attributes)} attributes.")
    return list(map(str.strip, cells))


def _values(line: str) -> list[str]:
    if "'" in line or '"' in line:
        return _VALUE.findall(line)[:-1]  # The pattern also matches once at the very end.
    return line.split(",")


def _unquoted(value: str) -> str:
    value = value.strip()
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return value
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])
