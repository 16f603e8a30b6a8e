"""The arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option


def _reading(*names: str, help: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help, metavar=metavar, rich_help_panel="Reading the table")


TableFile = Annotated[
    Path, Argument(metavar="FILE", help="Delimited text, a workbook, Parquet or ARFF.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A file from `nearkin train -o`.")]
Json = Annotated[bool, Option("--json", help="Print the result as JSON.")]

Encoding = Annotated[str | None, _reading(help="The text's encoding, such as cp1252.")]
Delimiter = Annotated[str | None, _reading(help="One character, or tab or space.")]
Header = Annotated[
    bool | None, _reading("--header/--no-header", help="Whether the first row names the columns.")
]
Sheet = Annotated[str | None, _reading(help="A workbook's sheet, by name or position.")]
Missing = Annotated[
    list[str] | None,
    _reading(help='A value that means "missing". Repeat for more.', metavar="[COLUMN=]VALUE"),
]
Decimal = Annotated[str | None, _reading(help='The decimal mark in 1,234: "." or ",".')]
DateOrder = Annotated[str | None, _reading(help="The order in 01/02/2024: dmy or mdy.")]

_READING = ("encoding", "delimiter", "header", "sheet", "missing", "decimal", "date_order")


def reading(params: dict[str, Any]) -> dict[str, Any]:
    """Pick the reading options that were given out of a command's parameters."""
    return {name: params[name] for name in _READING if params[name] is not None}
