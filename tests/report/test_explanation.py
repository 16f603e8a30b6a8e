import re

import numpy as np
import pandas as pd
import pytest
from rich.cells import cell_len

from nearkin.model import train
from nearkin.report._explanation import evidence, headline, reasons
from nearkin.report._terminal import explanation_text

PINS = {"p": 2, "weights": "uniform", "scaler": "standard", "select": False, "folds": 2}


@pytest.fixture(autouse=True)
def _wide_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")


@pytest.mark.parametrize("row", [1, 2, 3])
def test_an_explanation_fits_one_screen_and_counts_what_it_leaves_out(awkward_model, row):
    result = awkward_model.explain(row=row)
    text = explanation_text(result)
    lines = text.splitlines()
    assert len(lines) <= 30
    assert max(map(cell_len, lines)) <= 100
    headers = [line for line in lines if line.startswith("the_customer")]
    shown = [int(j) for line in headers for j in re.findall(r"  (\d+)", line)]
    wanted = [int(re.match(r"\d+", each["column"])[0]) for each in result["reasons"]]
    assert shown
    assert shown == wanted[: len(shown)]
    assert f"Not shown: {len(result['cells']) - 2 - len(shown)} more columns" in text


def test_chosen_columns_are_all_shown(awkward_model):
    names = [each["name"] for each in awkward_model.summary["decisions"]][1:19]
    text = explanation_text(awkward_model.explain(columns=names))
    headers = " ".join(line for line in text.splitlines() if line.startswith("the_customer"))
    assert re.findall(r"  (\d+)", headers) == list(map(str, range(18)))
    assert "Not shown" not in text


@pytest.mark.parametrize(
    ("votes", "expected"),
    [
        ([0.25] * 4, "2 of the 4 most similar rows are Yes, against 26% of all rows."),
        ([0.6, 0.3, 0.06, 0.04], "2 of the 2 most similar rows, which hold 90% of the vote, are"),
        ([0.85, 0.05, 0.05, 0.05], "The most similar row, which holds 85% of the vote, is Yes"),
    ],
)
def test_the_count_of_neighbours_is_true_to_their_votes(votes, expected):
    neighbors = [{"vote": vote, "agrees": i < 2} for i, vote in enumerate(votes)]
    result = {"probabilities": {}, "label": "Yes", "overall": 0.26, "class_weighted": False}
    assert evidence({**result, "neighbors": neighbors}).startswith(expected)


def test_the_strongest_reason_comes_first_even_if_it_is_against_the_prediction():
    found = [
        {"column": column, "kind": "category", "value": "x", "typical": None, "effect": effect}
        for column, effect in (("tenure", -0.26), ("plan", 0.06))
    ]
    assert reasons({"probabilities": {}, "reasons": found}) == [
        "What moves it most is against it: tenure x.",
        "For it: plan x.",
    ]


def test_a_close_call_is_not_called_likely():
    result = {"id": "17", "id_column": "key", "target": "y", "label": "b"}
    text = headline({**result, "probabilities": {"a": 0.4, "b": 0.4, "c": 0.2}})
    assert text == "key 17: y is perhaps b (40%; a has 40%)."


def test_comparables_show_their_value_adjustment_and_result():
    x = np.random.default_rng(0).permutation(40) + 0.5
    result = train(pd.DataFrame({"x": x, "y": 1000 * x}), k=7, **PINS).explain({"x": 10.4})
    assert "Adjust" not in explanation_text(result)
    for each in result["neighbors"]:
        each.update(adjustment=10_400 - each["adjusted"], adjusted=10_400)
    text = explanation_text(result)
    assert re.search(r"y +Adjustment +Adjusted +Vote", text)
    assert re.search(r" 9500 +\+900 +10,400 +14.3%", text)
    assert "2 farther ones: 29% of the vote, averaging 10,400" in text
