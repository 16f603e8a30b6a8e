"""The arguments and options that several commands share."""

import functools
import inspect
import logging
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nearkin.base._messages import logger

TableFile = Annotated[
    Path, Argument(metavar="FILE", help="Delimited text, a workbook, Parquet or ARFF.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file from `nearkin train -o`.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]
OutputTable = Annotated[
    Path | None,
    Option("--output", "-o", help="A .csv, .tsv or .parquet file; by default, the screen."),
]
Same = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="Let only rows with the same value here vote.")
]
Before = Annotated[
    str | None, Option(metavar="COLUMN", help="Let only rows that are strictly earlier here vote.")
]
CheckedCoverage = Annotated[
    float | None, Option(help="Check the label sets or intervals of this coverage (0.9).")
]


def column_option(help: str, metavar: str = "COLUMN", *names: str) -> Any:
    """Return an option that names columns."""
    return Option(*names, help=help, metavar=metavar, rich_help_panel="Columns")


def _reading(kind: Any, help: str, *names: str, metavar: str | None = None) -> Any:
    option = Option(*names, help=help, metavar=metavar, rich_help_panel="Reading the table")
    return Annotated[kind | None, option]


_READING = {
    "encoding": _reading(str, "The text's encoding, such as cp1252."),
    "delimiter": _reading(str, "One character, or tab, space, comma, semicolon or pipe."),
    "header": _reading(bool, "Whether the first row names the columns.", "--header/--no-header"),
    "skip_lines": _reading(str, "Leave out so many lines at the top, or these: 2-3.", metavar="N"),
    "sheet": _reading(str, "A workbook's sheet, by name or position."),
    "missing": _reading(
        list[str], 'A value that means "missing". Repeat for more.', metavar="[COLUMN=]VALUE"
    ),
    "not_missing": _reading(
        list[str], 'A value such as NA that doesn\'t mean "missing".', metavar="[COLUMN=]VALUE"
    ),
    "decimal": _reading(str, 'The decimal mark in 1,234: "." or ",".'),
    "date_order": _reading(str, "The order in 01/02/2024: dmy or mdy."),
    "verbose": _reading(bool, "Also give the routine notes on how it was read.", "--verbose", "-v"),
}


def reads_a_table(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the reading options. Its first parameter gets those that the user gave."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        given = {name: arguments.pop(name) for name in _READING}
        if given.pop("verbose"):
            logger.setLevel(logging.DEBUG)
        command({name: value for name, value in given.items() if value is not None}, **arguments)

    own = list(inspect.signature(command).parameters.values())[1:]
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        for name, annotation in _READING.items()
    ]
    run.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
    return run
