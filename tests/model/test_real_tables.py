"""Decisions on public tables as their owners saved them. benchmarks/quality.py has the scores."""

import re

import pytest


@pytest.mark.parametrize(
    ("name", "target", "dropped", "note"),
    [
        ("iris.data", 5, [], "duplicate"),
        ("wdbc-kaggle-data.csv", "diagnosis", ["id"], ""),
        ("titanic.csv", "Survived", ["PassengerId", "Name", "Ticket", "Cabin"], "duplicate"),
        ("pima-diabetes.csv", "Outcome", [], "--missing Glucose=0"),
        ("winequality-red.csv", "quality", [], "240 duplicate rows"),
        ("credit-g.arff", "class", [], 'Recall is poor for "bad"'),
        ("watermelon-gbk.csv", "好瓜", [], "rough guide"),
    ],
)
def test_decisions(plain, real_table, name, target, dropped, note):
    summary = plain(real_table(name), target).summary
    assert summary["dropped"] == dropped
    assert note in " ".join(summary["notes"])


def test_wine_is_not_scored_on_its_duplicates(quick, real_table):
    model = quick(real_table("winequality-red.csv"), k=25, weights="distance")
    assert 0.55 < model.summary["score"] < 0.62


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("iris.data", 5),
        ("penguins.csv", "species"),
        ("seeds_dataset.txt", 8),
        ("wdbc-kaggle-data.csv", "diagnosis"),
        ("titanic.csv", "Survived"),
        ("pima-diabetes.csv", "Outcome"),
        ("winequality-red.csv", "quality"),
        ("adult.test", 15),
        ("credit-g.arff", "class"),
        ("Bank_Personal_Loan_Modelling.xlsx", "Personal Loan"),
    ],
)
def test_an_ordinary_table_has_no_drift_people_leak_or_code(plain, real_table, name, target):
    summary = plain(real_table(name), target, folds=2).summary
    assert (summary["time"], summary["groups"]) == (None, [])
    assert not re.search("gives the target away|usual code|far below", " ".join(summary["notes"]))


def test_hourly_readings_drift_and_their_code_is_missing(plain, real_table):
    summary = plain(real_table("AirQualityUCI.csv"), "CO(GT)", folds=2).summary
    assert (summary["time"], summary["training_rows"]) == ("Date", 7674)
