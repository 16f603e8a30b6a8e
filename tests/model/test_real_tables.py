"""Decisions on public tables as their owners saved them. benchmarks/quality.py has the scores."""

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
