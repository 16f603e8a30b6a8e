"""Whatever a command can do, Python can."""

import inspect
import json
import shutil
from dataclasses import fields
from pathlib import Path

import pandas as pd
import pytest
import typer.main

import nearkin
from nearkin.cli import main
from nearkin.cli._commands import app
from nearkin.tables import ReadOptions

COMMANDS = typer.main.get_command(app).commands
READING = {each.name for each in fields(ReadOptions)}
METHODS = {
    "predict": nearkin.Model.write_predictions,
    "evaluate": nearkin.Model.evaluate,
    "explain": nearkin.Model.explain,
    "update": nearkin.Model.add,
}
# The options that are not the argument of the same name, in any command or in one.
OTHER_FORMS = {
    "--json": "result.to_json()",
    "--verbose": 'logging.getLogger("nearkin").setLevel("DEBUG")',
    "train --no-group": "group=False",
    "train --no-time": "time=False",
    "predict --output": "model.write_predictions(table, path)",
    "update --add": "model.add(table)",
    "update --remove": "model.remove(ids)",
    "update --output": "model.save(path)",
}
QUICK = {"target": "species", "k": 3, "p": 2, "scaler": "standard", "weights": "uniform"}

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(Path(__file__).parents[2] / "examples" / "iris.csv", "iris.csv")
    return tmp_path


def run(*arguments):
    with pytest.raises(SystemExit) as end:
        main(list(arguments))
    assert end.value.code == 0


def test_each_option_is_the_argument_of_the_same_name_or_has_a_listed_form():
    others = set()
    for name, command in COMMANDS.items():
        parameters = set(inspect.signature(METHODS.get(name) or getattr(nearkin, name)).parameters)
        parameters |= READING if "reading" in parameters else set()
        for flag in (flag for each in command.params for flag in each.opts if flag[:2] == "--"):
            if flag[2:].replace("-", "_") not in parameters:
                others.add(flag if flag in OTHER_FORMS else f"{name} {flag}")
    assert others == set(OTHER_FORMS)


def test_train_writes_the_files_that_the_command_does(folder):
    outputs = {"output": "m.kin", "report": "r.html", "predictions": "p.csv"}
    model = nearkin.train("iris.csv", **QUICK, **outputs)
    assert nearkin.load("m.kin").summary == model.summary
    assert pd.read_csv("p.csv")["prediction"].tolist() == model.out_of_fold()["prediction"].tolist()
    written = {name: Path(name).read_bytes() for name in ("r.html", "p.csv")}
    for name in outputs.values():
        Path(name).unlink()
    run("train", "iris.csv", *(f"--{name}={value}" for name, value in (QUICK | outputs).items()))
    assert written == {name: Path(name).read_bytes() for name in written}


@pytest.mark.parametrize("name", ["similar", "link", "outliers", "fill"])
def test_an_output_gets_what_the_command_prints(folder, capsys, name):
    counts = getattr(nearkin, name)("iris.csv", output="result.csv")
    assert counts == {"rows": len(pd.read_csv("result.csv"))}
    run(name, "iris.csv")
    assert capsys.readouterr().out == Path("result.csv").read_text()


@pytest.mark.parametrize(
    ("name", "option"),
    [
        *(("train", option) for option in ("output", "report", "predictions")),
        *((name, "output") for name in ("similar", "link", "outliers", "fill")),
        ("link", "report"),
    ],
)
def test_an_output_is_checked_before_the_table_is_read(folder, name, option):
    Path("empty.csv").touch()  # Reading it would fail in other words.
    with pytest.raises(ValueError, match="given twice"):
        getattr(nearkin, name)("empty.csv", **{option: folder / "empty.csv"})
    with pytest.raises(FileNotFoundError, match="there is no folder"):
        getattr(nearkin, name)("empty.csv", **{option: "nowhere/result"})


def test_a_model_never_writes_over_the_table_that_it_reads(folder):
    model, before = nearkin.train("iris.csv", **QUICK), Path("iris.csv").read_bytes()
    with pytest.raises(ValueError, match="given twice"):
        model.write_predictions("iris.csv", "iris.csv")
    with pytest.raises(ValueError, match="given twice"):
        model.evaluate("iris.csv", report="iris.csv")
    assert Path("iris.csv").read_bytes() == before


@pytest.mark.parametrize(
    ("file", "shown", "n_lines"),
    [("iris.csv", "150 rows", 5), ("m.kin", "150 training rows", 5), ("i.kin", "An index", 1)],
)
def test_inspect_gives_what_the_command_prints(folder, capsys, file, shown, n_lines):
    nearkin.train("iris.csv", **QUICK, output="m.kin")
    nearkin.Index([[0, 1], [2, 3]]).save("i.kin")
    result = nearkin.inspect(file)
    run("inspect", file, "--json")
    assert json.loads(capsys.readouterr().out) == json.loads(result.to_json())
    assert shown in result._repr_html_()
    assert len(result.to_frame()) == n_lines
