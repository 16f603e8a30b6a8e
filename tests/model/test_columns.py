import numpy as np
import pandas as pd
import pytest

from nearkin.model import inspect

N = 200
RANDOM = np.random.default_rng(0)
DAYS = pd.date_range("2020-01-01", periods=N).strftime("%Y-%m-%d").to_numpy()
AMOUNTS = RANDOM.normal(50, 10, N).round(2)


def replaced(values, **cells):
    values = [str(value) for value in values]
    for text, rows in cells.items():
        for row in rows:
            values[row] = text.replace("blank", "").replace("_", " ")
    return values


@pytest.mark.parametrize(
    ("name", "values", "kind", "used"),
    [
        ("x", AMOUNTS, "number", True),
        ("x", replaced(AMOUNTS, blank=range(5), oops=[9]), "number", True),
        ("x", replaced(AMOUNTS, not_taken=range(90)), "number", True),
        ("x", replaced(AMOUNTS, blank=range(180)), "number", True),
        ("rating", replaced(np.arange(N) % 5, oops=[3]), "number", True),
        ("price", RANDOM.integers(50_000, 900_000, N), "number", True),
        ("price", np.sort(RANDOM.lognormal(12, 0.5, N).round()), "number", True),
        ("x", np.sort(RANDOM.choice(5 * N, N, replace=False)), "id", False),
        ("column1", RANDOM.integers(10**4, 10**8, N), "id", False),
        ("body mass index", RANDOM.integers(15, 45, N), "number", True),
        ("paid", RANDOM.integers(0, 10**6, N), "number", True),
        ("year", np.repeat(np.arange(2000, 2020), 10), "number", True),
        ("x", np.arange(N), "id", False),
        ("x", pd.Categorical(np.arange(N) % 7), "category", True),
        ("x", RANDOM.choice(["1", "2", "3", "3B"], N), "category", True),
        ("x", RANDOM.choice(["950", "1.2K", "15K", "1.3M"], N), "number", True),
        ("x", RANDOM.permutation(N) + 1, "id", False),
        ("x", np.r_[np.arange(N - 15), np.arange(15)], "id", False),
        ("x", 10**6 + np.cumsum(RANDOM.integers(1, 900, N)), "id", False),
        ("customerID", RANDOM.integers(0, 10**6, N), "id", False),
        ("patient_id", np.arange(N) // 4, "id", False),
        ("Account no.", RANDOM.integers(0, 10**6, N), "id", False),
        ("x", [f"A-{i:x}" for i in range(N)], "id", False),
        ("store_id", np.arange(N) % 4, "category", True),
        ("x", RANDOM.choice(["01234", "09876", "55555"], N), "category", True),
        ("x", RANDOM.choice(["0", "1", "2", "3+"], N), "category", True),
        ("x", RANDOM.choice(["1", ""], N), "category", True),
        ("x", RANDOM.random(N) < 0.5, "category", True),
        ("x", [f"remark number {i % 150}" for i in range(N)], "free text", True),
        ("x", [f"a long remark {i % 150} " * 30 for i in range(N)], "free text", False),
        ("ZIP Code", RANDOM.choice([94720, 90210, 10001], N), "category", True),
        ("customer", np.arange(N) % 60, "id", False),
        ("x", [f"C-{1000 + i % 60}" for i in range(N)], "id", False),
        ("x", RANDOM.permutation(DAYS), "date", True),
        ("x", DAYS, "date", True),
        ("x", [7] * N, "constant", False),
        ("x", ["Same"] + ["same"] * (N - 1), "constant", False),
        ("x", [np.inf] * N, "empty", False),
    ],
)
def test_kind_of_column(name, values, kind, used):
    decision = inspect(pd.DataFrame({name: values, "other": AMOUNTS}))["decisions"][0]
    assert (decision["kind"], decision["used"]) == (kind, used)


def test_cells_that_dont_parse_are_named():
    notes = inspect(pd.DataFrame({"x": replaced(AMOUNTS, blank=[0], oops=[9])}))["notes"]
    assert any('1 other cell counted as missing: "oops" (row 10)' in note for note in notes)


def test_row_number_of_a_sorted_table_is_not_learned_from(plain, blobs):
    table = blobs(gap=0).sort_values("y")
    table.insert(0, "n", range(len(table)))
    honest, kept = plain(table).summary, plain(table, keep="n").summary
    assert honest["dropped"] == ["n"]
    assert honest["score"] < 0.62
    assert kept["dropped"] == []
    assert kept["score"] > 0.85


def test_overrides_take_names_in_any_case_positions_and_lists(quick, penguins_path):
    summary = quick(penguins_path, 1, drop=["SEX,2", 3], categorical="year").summary
    assert summary["target"] == "species"
    assert summary["dropped"] == ["island", "bill_length_mm", "sex"]
    assert summary["decisions"][-1]["kind"] == "category"


def test_integer_names_come_before_positions(quick):
    table = pd.DataFrame({0: AMOUNTS, 1: AMOUNTS[::-1], 2: AMOUNTS > 50})
    summary = quick(table, 2, drop=1).summary
    assert (summary["target"], summary["dropped"]) == ("2", ["1"])


def test_spellings_of_a_category_or_a_class_are_merged_and_said(quick, penguins):
    penguins.loc[:9, ["species", "sex"]] = ["ADELIE", "Male"]
    summary = quick(penguins, "species").summary
    assert len(summary["metrics"]["classes"]) == 3
    assert '"ADELIE" counts as "Adelie"' in " ".join(summary["notes"])
    assert '"Male" counts as "male"' in " ".join(summary["notes"])


@pytest.mark.parametrize(
    ("y", "options", "task"),
    [
        (np.arange(N) % 3, {}, "classification"),
        (np.arange(N) % 2 / 2, {}, "classification"),
        (np.arange(N) % 3, {"task": "regression"}, "regression"),
        (np.arange(N) % 25, {}, "regression"),
        (np.arange(N) % 25, {"categorical": "y"}, "classification"),
        (AMOUNTS[::-1], {}, "regression"),
    ],
)
def test_task_follows_the_target(quick, y, options, task):
    assert quick(pd.DataFrame({"x": AMOUNTS, "y": y}), **options).summary["task"] == task
