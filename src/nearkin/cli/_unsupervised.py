"""The commands that need no target."""

import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nearkin.cli._options import Json, OutputTable, TableFile, column_option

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
    _run("similar", **locals())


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
    _run("link", **locals())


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
    _run("outliers", **locals())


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
    _run("fill", **locals())


COMMANDS = similar, link, outliers, fill


def _run(
    name: str, reading: dict[str, Any], file: Path, output: Path | None, as_json: bool, **given: Any
) -> None:
    """Call the function of this name. Each option is its argument of the same name."""
    from nearkin import unsupervised

    options = {option: value for option, value in given.items() if value not in (None, [])}
    for option, parse in ("weight", _weight), ("pair", _pair):
        if option in options:
            options[option] = dict(map(parse, options[option]))
    # A bar would be drawn over rows that go to the same screen.
    progress = sys.stderr.isatty() and (output is not None or not sys.stdout.isatty())
    place = output or (None if as_json else "-")
    result = getattr(unsupervised, name)(
        file, output=place, progress=progress, **options, **reading
    )
    if as_json:
        print(result.to_json())


def _weight(setting: str) -> tuple[str, float]:
    name, _, value = setting.rpartition("=")
    try:
        return name, float(value if name else "")
    except ValueError:
        raise ValueError(f'Give --weight as COLUMN=3, not "{setting}".') from None


def _pair(setting: str) -> tuple[str, str]:
    own, _, theirs = setting.partition("=")
    if not (own and theirs):
        raise ValueError(f'Give --pair as name=title, not "{setting}".')
    return own, theirs
