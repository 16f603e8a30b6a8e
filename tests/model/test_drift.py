"""Batches that no longer look like the training rows are named, and others are not."""

import warnings

import numpy as np
import pandas as pd
import pytest

from nearkin.model._predict._drift import Sample


def customers(n, seed):
    random = np.random.default_rng(seed)
    return pd.DataFrame(
        {
            "tenure": random.integers(1, 73, n),
            "charges": random.uniform(20, 110, n).round(2),
            "spent": np.where(random.random(n) < 0.05, np.nan, random.lognormal(5, 1, n)),
            "plan": random.choice(["basic", "plus", "max"], n, p=[0.6, 0.3, 0.1]),
            "y": random.choice(["stays", "leaves"], n),
        }
    )


def warnings_of(model, table):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        model.predict(table)
    return [str(each.message) for each in caught if "drifted" in str(each.message)]


@pytest.fixture(scope="module")
def model(plain):
    return plain(customers(1500, 0), "y")


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("tenure", lambda t: t.tenure / 12, r"is typically 3\.\d+, against 3\d"),
        ("charges", lambda t: t.charges * 1.3, r"is typically 79.05, against 62.26"),
        ("plan", lambda t: t.plan.replace("basic", "max"), 'typically "max", against "basic"'),
        ("spent", lambda t: t.spent.where(t.index % 2 == 0), r"blank in 5\d% of the rows"),
        ("charges", lambda t: t.charges.where(t.index % 6 > 0, 5000), r"above \d+"),
    ],
)
def test_the_changed_column_is_named(model, column, change, words):
    new = customers(200, 1)
    new[column] = change(new)
    with pytest.warns(UserWarning, match=f'"{column}" .*{words}'):
        whole = model.predict(new)
    with pytest.warns(UserWarning, match="drifted"):
        (drift,) = model.evaluate(new)["drift"]
    assert drift["column"] == column
    if column != "plan":
        assert drift["typical"] == new[column].median()
        assert drift["typical_in_training"] == customers(1500, 0)[column].median()
    alone = model.predict(new.iloc[1].to_dict())
    assert alone["probability_stays"][0] == whole["probability_stays"][1]


@pytest.mark.parametrize("n", [10, 100, 1000])
def test_rows_of_the_same_kind_pass(model, n):
    assert sum(bool(warnings_of(model, customers(n, seed))) for seed in range(1, 41)) <= 2


def test_new_people_with_many_rows_each_pass(plain):
    def visits(n, seed):
        people = customers(n, seed).assign(patient_id=[f"P{seed}-{i}" for i in range(n)])
        rows = people.loc[people.index.repeat(12)]
        return rows.assign(dose=np.random.default_rng(seed).normal(size=len(rows)))

    model = plain(visits(100, 0), "y")
    assert sum(bool(warnings_of(model, visits(15, seed))) for seed in range(1, 21)) <= 1
    assert warnings_of(model, visits(15, 1).eval("tenure = tenure / 12"))


def test_a_season_is_no_drift(plain):
    random, day = np.random.default_rng(0), np.arange(1000)
    heat = 15 + 10 * np.sin(day / 58) + random.normal(size=1000)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
    table = pd.DataFrame({"date": dates, "heat": heat, "load": random.normal(5, 1, 1000)})
    table["y"] = table.heat + table.load
    model = plain(table[:800], "y", time="date")
    assert [warnings_of(model, table[at : at + 40]) for at in range(800, 1000, 40)] == [[]] * 5
    (warning,) = warnings_of(model, table[800:840].eval("load = load * 2"))
    assert '"load"' in warning
    assert '"heat"' not in warning


def test_the_sample_is_bounded_even_and_the_same_in_any_batches():
    rows, samples = np.arange(30_000.0)[:, None], []
    for size in 1500, 30_000:
        sample = Sample()
        for start in range(0, len(rows), size):
            sample.add(rows[start : start + size])
        samples.append(np.sort(sample.values[:, 0]))
    np.testing.assert_array_equal(*samples)
    assert len(samples[0]) == 4000
    assert np.ptp(np.bincount(samples[0].astype(int) % 24)) < 20
    assert np.ptp(np.bincount(samples[0].astype(int) // 3000)) < 20
