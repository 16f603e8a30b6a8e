"""Training loses no real value, and says so wherever it leaves one out or changes it."""

import warnings

import numpy as np
import pandas as pd
import pytest

from nearkin.model import inspect, train

RANDOM = np.random.default_rng(0)


@pytest.fixture
def csv(tmp_path):
    def save(frame):
        frame.to_csv(tmp_path / "table.csv", index=False)
        return tmp_path / "table.csv"

    return save


def labelled(labels, n=20):
    """A table whose column x tells the labels apart."""
    x = np.repeat(np.arange(len(labels)) * 10, n) + RANDOM.random(n * len(labels))
    return pd.DataFrame({"x": x, "y": np.repeat(labels, n)})


def classes(model):
    return [each["label"] for each in model.summary["metrics"]["classes"]]


def test_a_class_called_na_is_kept_among_codes_and_pointed_out_among_words(quick, csv):
    table = labelled(["EU", "NA", "SA"])
    with warnings.catch_warnings(action="error"):
        for model in quick(csv(table)), quick(table):
            assert classes(model) == ["EU", "NA", "SA"]
            assert model.evaluate(csv(table.assign(x=table.x + 0.1)))["rows"] == 60
    table = labelled(["no", "NA", "yes"])
    table["x"] = table.x.astype(object).mask(table.index == 0, "NA")
    with pytest.warns(UserWarning, match='Left out 20 rows .* read "NA".* not_missing="NA"'):
        assert classes(quick(csv(table))) == ["no", "yes"]
    assert classes(quick(csv(table), not_missing="y=NA")) == ["NA", "no", "yes"]


@pytest.mark.parametrize("labels", [["AA", "Aa", "aa"], ["A", "B", "a", "b"], ["01", "1", "x"]])
def test_spellings_that_are_each_common_stay_apart(quick, csv, labels):
    table = labelled(labels)
    model = quick(csv(table), "y")
    assert (classes(model), model.summary["score"]) == (labels, 1)
    assert model.evaluate(table.assign(x=table.x + 0.1))["score"] == 1
    assert quick(csv(table), "x", categorical="y").summary["score"] > 0.9


def test_case_is_forgiven_where_only_one_level_fits(quick):
    model = quick(labelled(["AA", "Aa", "aa", "Bb"]), "x")
    with pytest.warns(UserWarning, match=r'unseen .*: "aA" \(row 2\)\. '):
        assert 30 < model.predict(pd.DataFrame({"y": ["BB", "aA"]}))["prediction"][0] < 31


def test_a_short_run_of_shuffled_numbers_is_no_id():
    table = pd.DataFrame({"age": RANDOM.permutation(np.arange(24, 38)), "y": ["a", "b"] * 7})
    assert inspect(table)["decisions"][0]["used"]


@pytest.mark.parametrize(
    ("name", "cells", "doubt"),
    [
        ("Remarks", ["late", "paid"] * 4 + [""] * 32, '"Remarks", which is blank in 80%'),
        ("", ["a", "b"] * 20, '"column3", which has no name'),
        ("Remarks", [""] * 40, '"y", which is last only because "Remarks" is empty'),
    ],
)
def test_a_doubtful_default_target_is_warned_of(quick, csv, name, cells, doubt):
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        quick(csv(labelled(["a", "b"]).assign(**{name: cells})))
    assert f"{doubt}" in str(caught[0].message)
    assert "the target argument" in str(caught[0].message)


def test_an_error_about_the_default_target_says_that_it_is_one(quick, csv):
    with pytest.raises(ValueError, match=r'(?s)last column.*"Remarks".*target argument'):
        quick(csv(labelled(["a", "b"]).assign(Remarks=["late"] + [""] * 39)))


@pytest.mark.parametrize("cell", ["", "NA"])
def test_an_empty_target_is_called_empty(quick, csv, cell):
    with pytest.raises(ValueError, match='"z" is empty'):
        quick(csv(labelled(["a", "b"]).assign(z=cell)), "z")


@pytest.mark.parametrize("target", ["x", "rating"])
def test_a_wild_value_is_named(quick, target):
    table = pd.DataFrame({"x": RANDOM.random(100), "rating": np.arange(100) % 5 + 1})
    table.loc[41, "rating"] = 600_000_000
    notes = " ".join(quick(table, target, task="regression").summary["notes"])
    assert 'runs from 1 to 5, but for "600000000" (row 42)' in notes


@pytest.mark.parametrize("slip", ["Biscoe.", "Bisoce", "Torgerson"])
def test_a_likely_misspelling_is_named(penguins, slip):
    assert "misspelling" not in " ".join(inspect(penguins)["notes"])
    penguins.loc[30, "island"] = slip
    assert f'"{slip}" is rare, and may be a misspelling' in " ".join(inspect(penguins)["notes"])


@pytest.mark.parametrize(
    ("cell", "warning"),
    [
        ("oops", 'counted as missing: "oops"'),
        ("€7", 'mixes "\\$", "€"'),
        ("$2,5", "decimal commas"),
    ],
)
def test_a_cell_that_is_changed_is_warned_of(quick, cell, warning):
    table = labelled(["a", "b"]).assign(x=lambda t: t.x.map("${:.2f}".format))
    table.loc[3, "x"] = cell
    with pytest.warns(UserWarning, match=warning):
        quick(table)


def test_a_clean_table_gives_no_warning_and_its_routine_notes_are_apart(quick, penguins_path):
    with warnings.catch_warnings(action="error"):
        summary = quick(penguins_path, "species").summary
    assert "utf-8" in summary["reading"][0]
    assert "utf-8" not in " ".join(summary["notes"])


def test_a_misspelt_argument_is_named(species, penguins_path):
    with pytest.raises(TypeError, match=r"no argument 'taget'\. Did you mean 'target'"):
        train(penguins_path, taget="species")
    with pytest.raises(TypeError, match="Did you mean 'coverage'"):
        species.predict(penguins_path, coverge=0.9)


def test_a_power_too_small_to_compute_is_refused_with_one_that_works(plain, penguins_path):
    with pytest.raises(ValueError, match="p=1e-09 is too small") as error:
        plain(penguins_path, "species", p=1e-9)
    least = float(str(error.value).split()[-1].rstrip("."))
    assert plain(penguins_path, "species", p=least, weights="distance").summary["score"] > 0.5
