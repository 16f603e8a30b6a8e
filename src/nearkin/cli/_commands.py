"""The commands of a model. Each imports what it calls, so that ``--help`` is quick."""

import io
import sys
from inspect import signature
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

from nearkin.base._messages import count
from nearkin.cli import _options as shared
from nearkin.cli import _unsupervised
from nearkin.cli._console import plain_messages, print_result, say
from nearkin.cli._options import column_option

app = typer.Typer(
    name="nearkin",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _tuning(*names: str, help: str) -> Any:
    return Option(*names, help=help, rich_help_panel="Tuning (what you leave out is tuned)")


def _refusal(name: str, help: str) -> Any:
    return Option(f"--no-{name}", help=help, rich_help_panel="Columns")


def _version(asked: bool) -> None:
    if asked:
        from nearkin import __version__

        print(f"nearkin {__version__}")
        raise typer.Exit


@app.callback()
def _nearkin(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Predict a column of a table from its nearest neighbours, or find duplicates and odd rows.

    A COLUMN is a name, or a position from 1.
    """


@app.command()
@shared.reads_a_table
def train(
    reading: dict[str, Any],
    file: shared.TableFile,
    target: Annotated[
        str | None, column_option("The column to predict; by default the last.")
    ] = None,
    output: Annotated[Path | None, Option("--output", "-o", help="Save the model here.")] = None,
    report: Annotated[Path | None, Option(help="Write an HTML report here.")] = None,
    predictions: Annotated[
        Path | None,
        Option(help="Write each training row's prediction from the other rows to this table."),
    ] = None,
    as_json: shared.Json = False,
    drop: Annotated[list[str] | None, column_option("Leave it out. Repeat for more.")] = None,
    keep: Annotated[list[str] | None, column_option("Use it, whatever it looks like.")] = None,
    categorical: Annotated[
        list[str] | None, column_option("Treat its values as categories.")
    ] = None,
    group: Annotated[
        str | None, column_option("Keep rows that share its value in one fold.")
    ] = None,
    no_group: Annotated[
        bool, _refusal("group", "Score for the same people, not new ones.")
    ] = False,
    time: Annotated[
        str | None, column_option("Predict each of its periods from earlier ones.")
    ] = None,
    no_time: Annotated[
        bool, _refusal("time", "Score in random folds, even if rows drift.")
    ] = False,
    id: Annotated[
        str | None, column_option("Call the rows by it, in the model and report.", "COLUMN", "--id")
    ] = None,
    show: Annotated[list[str] | None, column_option("Hold it for explain, though unused.")] = None,
    distance: Annotated[str | None, _tuning(help="plain or learned.")] = None,
    select: Annotated[bool, _tuning(help="Weigh and drop columns where that helps.")] = True,
    task: Annotated[str | None, _tuning(help="classification or regression.")] = None,
    k: Annotated[int | None, _tuning("--k", "-k", help="The number of neighbours.")] = None,
    p: Annotated[float | None, _tuning("--p", "-p", help="1 is Manhattan, 2 Euclidean.")] = None,
    weights: Annotated[
        str | None, _tuning(help="uniform, distance, triangular, epanechnikov or gaussian.")
    ] = None,
    scaler: Annotated[
        str | None, _tuning(help="standard, minmax, maxabs, robust, quantile, power or none.")
    ] = None,
    scoring: Annotated[
        str | None,
        _tuning(
            help="The score to tune for: accuracy, balanced_accuracy, f1, f1_macro or roc_auc; "
            "r2, neg_mean_absolute_error or neg_root_mean_squared_error."
        ),
    ] = None,
    folds: Annotated[int | None, _tuning(help="Folds to score on: 5, or a hold-out.")] = None,
    repeats: Annotated[int, _tuning(help="Sets of folds to score on.")] = 1,
    seed: Annotated[int, _tuning(help="Seeds the folds and the samples.")] = 0,
) -> None:
    """Tune a model of one column, and score it on rows that tuning never saw."""
    given = locals()
    from nearkin import model

    # Each option is the argument of the same name.
    names = signature(model.train).parameters.keys() & given.keys() - {"reading"}
    options = {name: given[name] for name in names if given[name] is not None}
    for name, is_refused in ("group", no_group), ("time", no_time):
        if is_refused and options.setdefault(name, False):
            raise ValueError(f"Give --{name} or --no-{name}, not both.")
    trained = model.train(file, progress=sys.stderr.isatty(), **options, **reading)
    print_result("train", trained.summary, as_json)
    if predictions is not None:
        say("Note", f"Each row's prediction from the other rows is in {predictions}.")
    if report is not None:
        say("Note", f"The report is in {report}.")
    if output is not None:
        say("Note", f"The model is in {output}, with the columns that it uses of each row.")


@app.command()
@shared.reads_a_table
def predict(
    reading: dict[str, Any],
    model: shared.ModelFile,
    file: shared.TableFile,
    output: shared.OutputTable = None,
    coverage: Annotated[
        float | None, Option(help="Add label sets or intervals that are right this often (0.9).")
    ] = None,
    reasons: Annotated[
        int, Option(metavar="N", help="Add the N cells that move each prediction most.")
    ] = 0,
    neighbors: Annotated[int, Option(metavar="N", help="Add the ids of the N nearest rows.")] = 0,
    same: shared.Same = None,
    before: shared.Before = None,
    scheduler: Annotated[
        str | None,
        Option(
            metavar="ADDRESS",
            help="Spread files over a Dask cluster ('local' starts one). FILE is then a quoted "
            "pattern, and -o a folder.",
        ),
    ] = None,
    as_json: shared.Json = False,
) -> None:
    """Write the table with predictions, probabilities and a flag for far rows."""
    from nearkin.model import load
    from nearkin.tables import check_outputs

    options = {**reading, "coverage": coverage, "reasons": reasons, "neighbors": neighbors}
    options |= {"same": same or (), "before": before}
    if as_json and output is None and scheduler is None:
        print(load(model).predict(file, **options).to_json())
        return
    check_outputs([model], table=None if scheduler else output)  # A large model is slow to load.
    counts = load(model).write_predictions(file, output, scheduler=scheduler, **options)
    if as_json:
        print(counts.to_json())
    far = f"; {counts['far']:,} flagged as far from all training rows" if counts["far"] else ""
    say("Note", f"Predicted {count(counts['rows'], 'row')}{far}.")


@app.command()
@shared.reads_a_table
def evaluate(
    reading: dict[str, Any],
    model: shared.ModelFile,
    file: shared.TableFile,
    coverage: shared.CheckedCoverage = None,
    by: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Also score each of its labels, fifths or periods."),
    ] = None,
    report: Annotated[Path | None, Option(help="Write an HTML report here.")] = None,
    as_json: shared.Json = False,
) -> None:
    """Score a model on a table that has the target."""
    from nearkin.model import load

    result = load(model).evaluate(file, coverage=coverage, by=by or (), report=report, **reading)
    print_result("evaluate", result, as_json)
    if report is not None:
        say("Note", f"The report is in {report}.")


@app.command()
@shared.reads_a_table
def update(
    reading: dict[str, Any],
    model: shared.ModelFile,
    add: Annotated[
        Path | None, Option(metavar="FILE", help="Predict this table's rows, and then learn them.")
    ] = None,
    remove: Annotated[
        list[str] | None,
        Option(metavar="ID", help="First forget its rows. Repeat it, or join ids with commas."),
    ] = None,
    output: Annotated[
        Path | None, Option("--output", "-o", help="Save the model here; by default, over MODEL.")
    ] = None,
    coverage: shared.CheckedCoverage = None,
    as_json: shared.Json = False,
) -> None:
    """Add rows to a model, or have it forget some, without training again."""
    from nearkin.model import load
    from nearkin.tables import check_outputs

    if add is None and not remove:
        raise ValueError("Give --add FILE, --remove ID or both.")
    output = output or model
    check_outputs([add], model=output)
    version = _version_of(model)
    updated = load(model)
    n_removed = updated.remove(remove) if remove else 0
    result = {} if add is None else updated.add(add, coverage=coverage, **reading)
    if _version_of(model) != version:
        raise ValueError(f"{model} was changed meanwhile, so nothing was saved. Run this again.")
    updated.save(output)
    summary = updated.summary
    print_result("update", {**result, **{k: summary[k] for k in ("scoring", "updates")}}, as_json)
    now = f"The model is in {output}, with {count(summary['training_rows'], 'row')}."
    still = " Until you train again, its distance is one that was learned with the removed rows."
    say("Note", now + still * bool(n_removed))


def _version_of(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_ino, status.st_mtime_ns


@app.command()
@shared.reads_a_table
def explain(
    reading: dict[str, Any],
    model: shared.ModelFile,
    file: Annotated[
        Path | None,
        Argument(metavar="[FILE]", help="Without it, a training row is explained from the others."),
    ] = None,
    row: Annotated[
        int | None, Option(help="The row to explain, from 1 (the default), without the header.")
    ] = None,
    id: Annotated[
        str | None, Option("--id", metavar="VALUE", help="Choose the row by its id instead.")
    ] = None,
    columns: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="Show these columns. Repeat it, or join names with commas."),
    ] = None,
    same: shared.Same = None,
    before: shared.Before = None,
    as_json: shared.Json = False,
) -> None:
    """Give the reasons for one row's prediction, and the neighbours behind it."""
    from nearkin.model import load

    options = {**reading, "columns": columns or None, "same": same or (), "before": before}
    result = load(model).explain(file, row, id=id, **options)
    print_result("explain", result, as_json)


@app.command()
@shared.reads_a_table
def inspect(
    reading: dict[str, Any],
    file: Annotated[Path, Argument(metavar="FILE_OR_MODEL", help="A table, or a saved model.")],
    as_json: shared.Json = False,
) -> None:
    """Show how a table reads and what its columns are, or what a model holds."""
    from nearkin import model

    print_result("inspect", model.inspect(file, **reading), as_json)


for command in _unsupervised.COMMANDS:
    app.command()(shared.reads_a_table(command))


def main(arguments: list[str] | None = None) -> None:
    """Run the ``nearkin`` command on these arguments, or on those of the process."""
    # Windows gives a file or a pipe an old code page, which holds the letters of few languages.
    encoding = "utf-8" if sys.platform == "win32" else None
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    with plain_messages():
        # On Windows, Typer would take a column called "?" or "cost [%]" for a pattern of files.
        app(arguments, prog_name="nearkin", windows_expand_args=False)
