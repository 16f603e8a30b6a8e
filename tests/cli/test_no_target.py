import json
from pathlib import Path

import pandas as pd
import pytest

import nearkin
from nearkin.cli import main

PENGUINS = Path(__file__).parents[2] / "examples" / "penguins.csv"


def status(*arguments):
    with pytest.raises(SystemExit) as end:
        main(list(map(str, arguments)))
    return end.value.code


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_similar_writes_what_python_returns(tmp_path, capsys):
    flags = "--same", "island", "--before", "year", "--weight", "sex=3", "--show", "species"
    assert status("similar", PENGUINS, "-k", 2, *flags, "-o", tmp_path / "pairs.parquet") == 0
    assert "Warning: Found no candidate for 110 of the 344 rows" in capsys.readouterr().err
    options = {"same": "island", "before": "year", "weight": {"sex": 3}, "show": "species"}
    expected = pd.DataFrame(nearkin.similar(PENGUINS, k=2, **options, progress=True))
    assert pd.read_parquet(tmp_path / "pairs.parquet").equals(expected)


def test_outliers_and_fill_print_their_tables(capsys):
    assert status("outliers", PENGUINS, "--json") == 0
    assert len(json.loads(capsys.readouterr().out)["score"]) == 344
    assert status("fill", PENGUINS) == 0
    out, err = capsys.readouterr()
    assert 'Note: Filled 11 cells of "sex"' in err
    for new, old in zip(out.splitlines(), PENGUINS.read_text().splitlines(), strict=True):
        assert "NA" not in new
        assert new == old or "NA" in old


@pytest.mark.parametrize("command", ["similar", "outliers", "fill"])
def test_a_failure_leaves_files_as_they_were(command, tmp_path, capsys):
    path = tmp_path / "table.csv"
    path.write_bytes(PENGUINS.read_bytes())
    assert status(command, path, "-o", path) == 1
    assert status(command, PENGUINS, "--weight", "sex", "-o", path) == 1
    assert status(command, PENGUINS, "--columns", "sx", "-o", path) == 1
    assert capsys.readouterr().err.count("Error: ") == 3
    assert path.read_bytes() == PENGUINS.read_bytes()
