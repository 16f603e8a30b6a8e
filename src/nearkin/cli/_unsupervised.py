"""The commands that need no target."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from nearkin.cli._console import check_outputs
from nearkin.cli._options import Json, OutputTable, TableFile, column_option

if TYPE_CHECKING:
    from nearkin.tables import Table
    from nearkin.unsupervised import Choice

Names = list[str] | None
Columns = Annotated[Names, column_option("Use only these. Repeat it, or join names with commas.")]
Drop = Annotated[Names, column_option("Leave it out. Repeat for more.")]
Weight = Annotated[Names, column_option("Multiply its differences by W.", "COLUMN=W")]
Categorical = Annotated[Names, column_option("Treat its values as categories.")]
Show = Annotated[Names, column_option("Add its cells to the result.")]


def _candidates(*names: str, help: str, metavar: str | None = None) -> Any:
    return Option(*names, help=help, metavar=metavar, rich_help_panel="Candidates")


def similar(
    reading: dict[str, Any],
    file: TableFile,
    other: Annotated[
        Path | None, Argument(metavar="[OTHER]", help="The table to search; by default, FILE.")
    ] = None,
    k: Annotated[int | None, Option("--k", "-k", help="Neighbours for each row (5).")] = None,
    output: OutputTable = None,
    columns: Columns = None,
    drop: Drop = None,
    weight: Weight = None,
    categorical: Categorical = None,
    location: Annotated[
        tuple[str, str] | None, column_option("Take degrees, and give kilometres.", "LAT LON")
    ] = None,
    model: Annotated[Path | None, column_option("Use this model's distance.", "FILE")] = None,
    show: Show = None,
    same: Annotated[
        Names, _candidates(help="Only rows with the same value here.", metavar="COLUMN")
    ] = None,
    before: Annotated[
        str | None, _candidates(help="Only rows that are strictly earlier here.", metavar="COLUMN")
    ] = None,
    within: Annotated[
        float | None, _candidates(help="Only rows at most this far away.", metavar="D")
    ] = None,
    one_to_one: Annotated[
        bool, _candidates("--one-to-one", help="Pair the two tables' rows, using none twice.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Find each row's most similar rows, in the same table or in another."""
    from nearkin.unsupervised import Question, similar_tables

    check_outputs([path for path in (file, other, model) if path], table=output)
    choice = _choice(columns, drop, weight, categorical)
    question = Question(k, choice, model, location, same or (), before, within, one_to_one)
    tables = similar_tables(file, other, question, show or (), _shows_progress(output), reading)
    _write(tables, output, as_json)


def link(
    reading: dict[str, Any],
    file: TableFile,
    other: Annotated[
        Path | None, Argument(metavar="[OTHER]", help="A second table, to link with FILE.")
    ] = None,
    output: OutputTable = None,
    columns: Columns = None,
    drop: Drop = None,
    pair: Annotated[
        Names, column_option("Compare FILE's column A with OTHER's column B.", "A=B")
    ] = None,
    show: Show = None,
    many: Annotated[
        bool, Option("--many", help="With two tables, let a row have several partners.")
    ] = False,
    confirmed: Annotated[
        Path | None, Option(metavar="FILE", help="Pairs to obey: row, neighbor_row, same (yes/no).")
    ] = None,
    explain: Annotated[
        bool, Option("--explain", help="Add what each column counts for in each link.")
    ] = False,
    report: Annotated[
        Path | None, Option(metavar="FILE", help="Write an HTML page, with pairs to review.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Say which rows are the same thing, in one table or across two."""
    from nearkin.unsupervised import LinkChoice, link_table

    check_outputs([path for path in (file, other, confirmed) if path], table=output, report=report)
    pairs: dict[str | int, str | int] = {}
    for setting in pair or ():
        own, _, theirs = setting.partition("=")
        if not (own and theirs):
            raise ValueError(f'Give --pair as name=title, not "{setting}".')
        pairs[own] = theirs
    sources = [path for path in (file, other) if path]
    choice, progress = (
        LinkChoice(columns or None, drop or (), pairs, show or ()),
        _shows_progress(output),
    )
    table = link_table(sources, choice, many, confirmed, explain, report, progress, reading)
    _write([table], output, as_json)


def outliers(
    reading: dict[str, Any],
    file: TableFile,
    k: Annotated[int, Option("--k", "-k", help="Neighbours to compare each row with.")] = 10,
    output: OutputTable = None,
    columns: Columns = None,
    drop: Drop = None,
    weight: Weight = None,
    categorical: Categorical = None,
    show: Show = None,
    as_json: Json = False,
) -> None:
    """Score how unlike the others each row is, and name the cells that make it so."""
    from nearkin.unsupervised import outlier_table

    check_outputs([file], table=output)
    choice = _choice(columns, drop, weight, categorical)
    table = outlier_table(file, k, choice, show or (), _shows_progress(output), reading)
    _write([table], output, as_json)


def fill(
    reading: dict[str, Any],
    file: TableFile,
    k: Annotated[int, Option("--k", "-k", help="Neighbours to fill each cell from.")] = 10,
    output: OutputTable = None,
    columns: Columns = None,
    drop: Drop = None,
    weight: Weight = None,
    categorical: Categorical = None,
    mark: Annotated[
        bool, Option("--mark", help="Add a column that names each row's filled cells.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Fill missing numbers and categories from the nearest rows."""
    from nearkin.unsupervised import filled_table

    check_outputs([file], table=output)
    choice = _choice(columns, drop, weight, categorical)
    _write([filled_table(file, k, choice, mark, _shows_progress(output), reading)], output, as_json)


COMMANDS = similar, link, outliers, fill


def _choice(columns: Names, drop: Names, weight: Names, categorical: Names) -> "Choice":
    from nearkin.unsupervised import Choice

    weights: dict[str | int, float] = {}
    for setting in weight or ():
        name, _, value = setting.rpartition("=")
        try:
            weights[name] = float(value if name else "")
        except ValueError:
            raise ValueError(f'Give --weight as COLUMN=3, not "{setting}".') from None
    return Choice(columns or None, drop or (), weights, categorical or ())


def _shows_progress(output: Path | None) -> bool:
    """A bar would be drawn over rows that go to the same screen."""
    return sys.stderr.isatty() and (output is not None or not sys.stdout.isatty())


def _write(tables: Iterable["Table"], output: Path | None, as_json: bool) -> None:
    from nearkin.tables import as_columns, write_table

    if as_json and output is None:
        print(as_columns(tables).to_json())
        return
    sizes = []

    def counted(table: "Table") -> "Table":
        sizes.append(len(table))
        return table

    write_table(output, map(counted, tables))
    if as_json:
        print(json.dumps({"rows": sum(sizes)}))
