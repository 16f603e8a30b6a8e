import os
import re

import pandas as pd
import pytest

from nearkin import link
from nearkin.cli import main


def run(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["link", *map(str, arguments)])
    return stop.value.code


def test_the_command_writes_what_the_function_returns(people, mistyped, tmp_path):
    first, other, known, result = (tmp_path / f"{name}.csv" for name in "abcd")
    people(90).to_csv(first, index=False)
    mistyped(people(90)).rename(columns={"town": "city"}).to_csv(other, index=False)
    known.write_text("row,neighbor_row,same\n1,2,yes\n")
    assert run(first, other, "--pair", "town=city", "--confirmed", known, "-o", result) == 0
    expected = link(first, other, pair={"town": "city"}, confirmed=known)
    assert pd.read_csv(result)["entity"].tolist() == expected["entity"].tolist()
    assert expected["entity"][0] == expected["entity"][91]
    assert run(first, "--confirmed", known, "-o", known) == 1
    assert run(first, other, "--pair", "town") == 1


def test_the_report_shows_doubtful_pairs_as_text_and_no_unused_cell(with_duplicates, tmp_path):
    table, page = tmp_path / "people.csv", tmp_path / "page.html"
    frame = with_duplicates.assign(town="<b>" + with_duplicates["town"], secret="hush")
    frame.to_csv(table, index=False)
    table.chmod(0o600)
    found = link(table, drop="secret", report=page).to_frame()
    text = page.read_text("utf-8")
    assert f"600 rows make {found['entity'].max()} entities" in text
    doubtful = found.loc[(found["probability"] - 0.5).abs().idxmin()]
    rows = sorted(map(int, doubtful[["row", "neighbor_row"]]))
    assert re.search(r"<code>(\d+),(\d+),yes", text).groups() == tuple(map(str, rows))
    assert frame["surname"].iloc[rows[0] - 1] in text
    assert "&lt;b&gt;" in text
    assert "hush" not in text
    assert os.name == "nt" or page.stat().st_mode & 0o777 == 0o600
