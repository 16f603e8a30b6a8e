import csv
import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from nearkin.cli import main
from nearkin.model import Model, load, train
from nearkin.search import Index

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"
PINS = {"k": 5, "p": 2, "weights": "uniform", "scaler": "standard"}
QUICK = [f"--{name}={value}" for name, value in PINS.items()] + ["--no-select"]


@pytest.fixture
def run(capsys):
    def call(*arguments, status=0):
        with pytest.raises(SystemExit) as end:
            main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert end.value.code == status, err
        return out, err

    return call


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "penguins.kin"
    train(PENGUINS, "species", select=False, **PINS).save(path)
    return path


def test_train_prints_decisions_and_scores_and_notes_apart(run):
    out, err = run("train", PENGUINS, "--target", "species", *QUICK)
    for text in ("344 rows x 8", "one-hot", "k = 5", "Baseline: 0.442", "Recall", "Confusion"):
        assert text in out
    assert "separated by commas" not in err
    assert "Note" not in out
    assert "separated by commas" in run("train", PENGUINS, "--target", 1, "-v", *QUICK)[1]
    assert "separated by commas" in run("inspect", PENGUINS)[1]


def test_update_replaces_the_file_only_if_all_goes_well(run, model, tmp_path, monkeypatch):
    path, new = tmp_path / "m.kin", tmp_path / "new.csv"
    path.write_bytes(before := model.read_bytes())
    rows = pd.read_csv(PENGUINS).dropna()[::30].eval("body_mass_g = body_mass_g + 1")
    rows.assign(species="Emperor").to_csv(new, index=False)
    assert "Nothing was added" in run("update", path, "--remove", 1, "--add", new, status=1)[1]
    assert "--add FILE, --remove ID" in run("update", path, status=1)[1]
    rows.to_csv(new, index=False)
    assert "twice" in run("update", path, "--add", new, "-o", new, status=1)[1]
    out, err = run("update", path, "--remove", "1,2", "-o", tmp_path / "fewer.kin")
    assert "0 rows added, 2 removed" in out
    assert "learned with the removed rows" in err
    assert path.read_bytes() == before
    result = json.loads(run("update", path, "--add", new, "--remove", 5, "--json")[0])
    assert result["score"] == load(model).evaluate(new)["score"]
    assert result["updates"] == load(path).summary["updates"]
    assert "12 rows added, 1 removed" in run("inspect", path)[0]
    monkeypatch.setattr(Model, "remove", lambda *_: load(model).save(path))  # Another update.
    assert "changed meanwhile" in run("update", path, "--remove", 6, status=1)[1]
    assert path.read_bytes() == before


def test_rules_and_segments(run, model, tmp_path):
    columns = json.loads(run("predict", model, PENGUINS, "--same", "island", "--json")[0])
    assert set(columns["comparables"]) == {5}
    assert "Only rows with the same island" in run("explain", model, "--same", "island")[0]
    out, _ = run("evaluate", model, PENGUINS, "--by", "sex", "--report", tmp_path / "r.html")
    assert "(blank)" in out
    assert "By sex" in (tmp_path / "r.html").read_text()


def test_json_is_the_summary_of_the_saved_model(run, model, tmp_path):
    out, _ = run("train", PENGUINS, "--target", 1, "--json", "-o", tmp_path / "m.kin", *QUICK)
    assert json.loads(out) == load(model).summary
    assert (tmp_path / "m.kin").read_bytes() == model.read_bytes()


def test_reading_options_reach_the_reader(run):
    out, _ = run("inspect", PENGUINS, "--no-header", "--delimiter", ",", "--json")
    assert json.loads(out)["rows"] == 345
    out, _ = run("inspect", PENGUINS, "--missing", "year=2007", "--missing", "Dream")
    assert "110 gaps" in out
    assert "124 gaps" in out


def test_predict_writes_the_same_to_a_file_and_to_the_screen(run, model, tmp_path):
    out, _ = run("predict", model, PENGUINS, "--coverage", 0.9)
    counts, _ = run(
        "predict", model, PENGUINS, "--coverage=0.9", "--json", "-o", tmp_path / "out.csv"
    )
    assert json.loads(counts) == {"rows": 344, "far": 0}
    assert out == (tmp_path / "out.csv").read_text()
    rows = list(csv.DictReader(out.splitlines()))
    assert list(rows[0])[7:10] == ["year", "prediction", "probability_Adelie"]
    as_json = json.loads(run("predict", model, PENGUINS, "--json")[0])
    assert as_json["prediction"] == [row["prediction"] for row in rows]


def test_evaluate_explain_and_inspect(run, model, tmp_path):
    out, err = run("evaluate", model, PENGUINS)
    assert "on 344 rows" in out
    assert "(344 training rows, each predicted without itself)" in out
    assert not err
    out, _ = run("explain", model, PENGUINS, "--row", 200)
    assert "Row 200: species is likely Gentoo (100%). 5 of the 5 most similar rows are" in out
    assert "What moves it most" in out
    assert "contains 344 training rows" in run("inspect", model)[0]
    Index([[1.0, 2.0]]).save(tmp_path / "index.kin")
    assert "An index of 1 row x 2 columns" in run("inspect", tmp_path / "index.kin")[0]


def test_training_rows_are_predicted_from_the_others(run, model, tmp_path):
    run("train", PENGUINS, "--target", 1, "--predictions", tmp_path / "each.csv", *QUICK)
    each = pd.read_csv(tmp_path / "each.csv")
    assert list(each)[:3] == ["row", "species", "prediction"]
    assert each.row.tolist() == list(range(1, 345))
    assert each.species.equals(pd.read_csv(PENGUINS).species)
    assert "train --predictions FILE predicts each" in run("predict", model, PENGUINS)[1]
    out, err = run("explain", model, "--row", 200, "--columns", "sex,year")
    assert "predicted from the others" in out
    assert "Vote  sex   year" in out
    assert err == ""


def test_reasons_neighbors_and_coverage_are_passed_on(run, model):
    out, _ = run("predict", model, PENGUINS, "--reasons", 2, "--neighbors", 1)
    assert out.splitlines()[0].endswith("far,reason_1,reason_2,neighbor_1")
    out, _ = run("evaluate", model, PENGUINS, "--coverage", 0.9)
    assert "the 90% label sets hold the truth for" in out


def test_warnings_are_sentences(run, model, tmp_path):
    (tmp_path / "new.csv").write_text(PENGUINS.read_text().replace("Dream", "Atlantis"))
    assert (
        'Warning: Column "island" has categories' in run("predict", model, tmp_path / "new.csv")[1]
    )


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["train", "absent.csv", "-o", "old"], "no file"),
        (["train", PENGUINS, "--target", "specie", "-o", "old"], 'Closest: "species"'),
        (["train", PENGUINS, "--report", "old", "-o", "nowhere/m.kin"], "no folder nowhere"),
        (["train", PENGUINS, "--report", "old", "-o", "old"], "given twice"),
        (["train", "old", "-o", "old"], "given twice"),
        (["predict", PENGUINS, "old"], "not a file that nearkin saved"),
        (["predict", "absent.kin", PENGUINS], "absent.kin"),
        (["predict", "MODEL", "other.csv", "-o", "old"], "which the model needs"),
        (["predict", "MODEL", PENGUINS, "--coverage", 2, "-o", "old"], "between 0 and 1"),
        (["predict", "MODEL", PENGUINS, "--scheduler", "local"], "Name it with -o"),
        (["explain", "MODEL", PENGUINS, "--row", 999], "no row 999"),
        (["explain", "MODEL", "--row", 999], "no row 999"),
        (["explain", "MODEL", "--id", "x"], "no id column. Choose the row with --row"),
        (["explain", "MODEL", "--columns", "iland"], 'Closest: "island"'),
        (["predict", "MODEL", PENGUINS, "--reasons", 11, "-o", "old"], "--reasons 11 is too many"),
        (["predict", "MODEL", PENGUINS, "--neighbors", 6, "-o", "old"], "nearest 5 only"),
        (["train", PENGUINS, "--group", "year", "--no-group"], "not both"),
        (["train", "other.csv", "--predictions", "other.csv"], "given twice"),
        (["train", PENGUINS, "-o", "other.csv"], "holds a table"),
        (["train", PENGUINS, "--report", "other.csv"], "holds a table"),
        (["predict", "absent.kin", PENGUINS, "-o", "MODEL"], "holds a model"),
        (["train", PENGUINS, "--p", "1e-9"], "--p 1e-09 is too small"),
        (["train", PENGUINS, "--sheet", "1"], "Leave out --sheet."),
    ],
)
def test_bad_input_gets_one_message_and_changes_no_file(
    run, model, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    Path("old").write_text("precious")
    Path("other.csv").write_text("a,b\n1,2\n")
    out, err = run(*(model if each == "MODEL" else each for each in arguments), status=1)
    assert out == ""
    assert err.count("Error: ") == 1
    assert message in err.splitlines()[-1]
    assert Path("old").read_text() == "precious"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["old", "other.csv"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs symbolic links")
def test_a_link_to_itself_is_refused_as_an_output(run, model, tmp_path):
    (loop := tmp_path / "loop").symlink_to("loop")
    out, err = run("predict", model, PENGUINS, "-o", loop, status=1)
    assert (out, err.count("Error: ")) == ("", 1)
    assert "symbolic links" in err.splitlines()[-1]
    assert list(tmp_path.iterdir()) == [loop]


def test_text_from_the_table_stays_text(run, tmp_path):
    labels = ["=1+1", "\x1b[2J[bold]"]
    table, saved = tmp_path / "table.csv", tmp_path / "m.kin"
    pd.DataFrame({"x\x1b]0;": [i / 7 for i in range(40)], "y": sorted(labels * 20)}).to_csv(
        table, index=False
    )
    shown = [*run("train", table, "-o", saved, *QUICK), *run("explain", saved, table)]
    assert "\x1b" not in "".join(shown)
    assert "\\x1b[2J[bold]" in shown[0]
    run("predict", saved, table, "-o", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["prediction"].iloc[-1] == "'=1+1"


def test_closed_pipe_ends_quietly(model, tmp_path):
    pd.concat([pd.read_csv(PENGUINS)] * 10).to_csv(tmp_path / "long.csv", index=False)
    command = [sys.executable, "-m", "nearkin", "predict", model, tmp_path / "long.csv"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"species,")
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
