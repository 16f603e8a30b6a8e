"""Weka's ARFF format, dense and sparse."""

import re
from collections.abc import Iterator
from itertools import islice

from nearkin.tables._column import Column
from nearkin.tables._files import Text
from nearkin.tables._options import ReadOptions
from nearkin.tables._table import Table, batch_rows, column_names
from nearkin.tables._text import quoted

_QUOTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\""""
_ATTRIBUTE = re.compile(rf"@attribute\s+({_QUOTED}|[^\s{{]+)\s*(.+)", re.IGNORECASE)
_VALUE = re.compile(rf"\s*((?:\d+\s+)?(?:{_QUOTED})\s*|[^,]*)(?:,|$)")
_WORD = re.compile(rf"{_QUOTED}|\S+")
_WEIGHT = re.compile(r",\s*\{[\d.eE+-]+\}$")
_ESCAPES = {"n": "\n", "t": "\t", "r": "\r"}

_Lines = Iterator[tuple[int, str]]


def is_arff(head: list[str]) -> bool:
    """Whether the first line that is no comment declares a relation."""
    first = next(_statements(iter(head)), None)
    if first is None:
        return any(line.startswith("%") for line in head)
    return first[1].lower().startswith("@relation")


def arff_batches(text: Text, options: ReadOptions) -> Iterator[Table]:
    """Yield an ARFF file's rows in batches."""
    lines = _statements(text.lines)
    notes = [f"Read {text.name} as ARFF, in {text.encoding}."]
    declared, zeros = _attributes(lines, text.name)
    names = column_names(declared, text.name, notes)
    rows = (_row(line, number, zeros, text.name) for number, line in lines)
    while batch := list(islice(rows, batch_rows(len(names)))):
        columns = [
            Column(name, cells, date_order=options.date_order)
            for name, cells in zip(names, zip(*batch, strict=True), strict=True)
        ]
        yield Table(columns, text.name, notes)
        notes = []


def _statements(lines: Iterator[str]) -> _Lines:
    for number, line in enumerate(lines, 1):
        if (line := line.strip()) and not line.startswith("%"):
            yield number, line


def _attributes(lines: _Lines, source: str) -> tuple[list[str], list[str]]:
    """Return the attributes' names, and the value that each has when a sparse row omits it."""
    names: list[str] = []
    zeros: list[str] = []
    for number, line in lines:
        if line.lower().startswith("@data") and names:
            return names, zeros
        if match := _ATTRIBUTE.match(line):
            name, kind = match.groups()
            if kind.lower().startswith("relational"):
                raise ValueError(f"{source}, line {number}: relational attributes aren't a table.")
            names.append(_unquoted(name))
            nominal = kind.startswith("{")
            zeros.append(_unquoted(_values(kind[1:].rstrip("}"))[0]) if nominal else "0")
    raise ValueError(f"{source} starts as ARFF does, but lacks @attribute lines or @data.")


def _row(line: str, number: int, zeros: list[str], source: str) -> list[str]:
    line = _WEIGHT.sub("", line)
    if line.startswith("{"):
        cells = zeros.copy()
        for entry in filter(str.strip, _values(line[1:].removesuffix("}"))):
            position, *value = entry.split(maxsplit=1)
            if not (value and position.isdecimal() and int(position) < len(cells)):
                raise ValueError(
                    f"{source}, line {number}: {quoted(entry)} is not an attribute's position "
                    "and its value."
                )
            cells[int(position)] = _unquoted(value[0])
        return cells
    cells = _values(line.rstrip(","))
    if len(cells) == 1:
        cells = _WORD.findall(line)
    elif len(cells) > len(zeros):  # Weka reads a doubled comma as one.
        cells = list(filter(str.strip, cells))
    if len(cells) != len(zeros):
        raise ValueError(
            f"{source}, line {number} has {len(cells)} values for {len(zeros)} attributes."
        )
    return list(map(_unquoted, cells))


def _values(line: str) -> list[str]:
    if "'" in line or '"' in line:
        return _VALUE.findall(line)[:-1]  # The pattern also matches once at the very end.
    return line.split(",")


def _unquoted(value: str) -> str:
    value = value.strip()
    if len(value) < 2 or value[0] not in "'\"" or value[-1] != value[0]:
        return value
    return re.sub(r"\\(.)", lambda match: _ESCAPES.get(match[1], match[1]), value[1:-1])
