"""Ids that repeat, rows in time and columns that leak don't flatter the score unannounced."""

import warnings

import numpy as np
import pandas as pd
import pytest

from nearkin.model import train
from nearkin.model._voting import Voter
from nearkin.model._tuning._splits import late_periods
from nearkin.model._tuning._trials import Trials


def visits(name="customer_id", spell=int):
    random = np.random.default_rng(0)
    customer = np.repeat(np.arange(100), 6)
    table = pd.DataFrame(random.normal(size=(100, 3))[customer] + random.normal(0, 0.01, (600, 3)))
    ids = [spell(1000 + each) for each in customer]
    return table.add_prefix("x").assign(**{name: ids}, y=random.integers(2, size=100)[customer])


@pytest.mark.parametrize(
    ("name", "spell", "options"),
    [
        ("customer_id", int, {}),
        ("customer_id", int, {"drop": "customer_id"}),
        ("Patient No", int, {}),
        ("ref", "C-{}".format, {}),
    ],
)
def test_an_id_that_repeats_groups_the_folds(quick, name, spell, options):
    summary = quick(visits(name, spell), **options).summary
    assert summary["score"] < 0.65
    assert f'The id "{name}" repeats' in " ".join(summary["notes"])
    assert quick(visits(name, spell), group=False, **options).summary["score"] > 0.95


def test_a_learned_distance_keeps_groups_together_too():
    assert train(visits(), distance="learned", folds=2).summary["score"] < 0.65


def walk(n=400):
    """A random walk, which its neighbours in time give away and nothing forecasts."""
    random = np.random.default_rng(0)
    days = pd.date_range("2020-01-01", periods=n)
    return pd.DataFrame({"day": days, "x": random.random(n), "y": random.normal(size=n).cumsum()})


@pytest.mark.parametrize("options", [{"p": 2, "k": 5}, {"distance": "learned", "folds": 2}])
def test_time_scores_each_period_from_earlier_rows(options):
    with pytest.warns(UserWarning, match='in the order of "day".* time="day"'):
        flattered = train(walk(), keep="day", **options)
    with warnings.catch_warnings(action="error"):
        honest = train(walk().sample(frac=1, random_state=0), time="day", **options)
    assert "--time day" in flattered.summary["caveat"]
    assert honest.summary["caveat"] is None
    assert "later periods" in honest.summary["validation"]
    errors = [each.summary["metrics"]["rmse"] for each in (flattered, honest)]
    assert errors[1] > 2 * errors[0]
    new = pd.DataFrame({"day": ["2021-03-01"], "x": 0.5})
    widths = [
        (r := each.predict(new, coverage=0.9))["upper"] - r["lower"] for each in (flattered, honest)
    ]
    assert widths[1] > 2 * widths[0]


def test_nothing_is_answered_from_its_own_time_or_a_later_one(monkeypatch):
    """The target is the time itself, so each vote shows where its neighbours are from."""
    table = pd.DataFrame({"t": np.repeat(np.arange(30), 4), "x": np.arange(120) % 7})
    search, answers, gaps = Trials.search_among, Voter.answers, []

    def searching(self, *arguments, **keywords):
        held, neighbors = search(self, *arguments, **keywords)
        gaps.append((self.rows.y[held, None] - neighbors.targets).min())
        return held, neighbors

    def answering(self, values):
        gaps.append(values[:, 0].min() + 0.5 - self.rows.y.max())
        return answers(self, values)

    monkeypatch.setattr(Trials, "search_among", searching)
    monkeypatch.setattr(Voter, "answers", answering)
    with pytest.warns(UserWarning, match="gives the target away"):
        train(table.assign(y=table.t + 0.5), time="t", folds=2)
    assert len(gaps) > 20
    assert min(gaps) == 1


@pytest.mark.parametrize("times", [[1] * 90 + [2, 3, 4], [1, 2, 3] + [4] * 90, list(range(40))])
def test_periods_keep_equal_times_together_and_leave_early_rows(times):
    periods = late_periods(np.array(times), 5, 2)
    assert (np.diff(periods) >= 0).all()
    assert set(periods) == set(range(periods.max() + 1)) != {0}
    assert len(set(np.array(times)[periods == 0])) >= 2
    assert len(set(zip(times, periods, strict=True))) == len(set(times))
    table = pd.DataFrame({"t": times, "x": np.sin(np.arange(len(times)))})
    assert np.isfinite(train(table.assign(y=table.x**2), time="t", folds=2).summary["score"])


def test_years_in_order_within_each_place_get_the_caveat(quick):
    table = (
        walk(120).drop(columns="day").assign(year=np.tile(np.repeat(np.arange(2000, 2020), 2), 3))
    )
    with pytest.warns(UserWarning, match='time="year"'):
        quick(table, "y")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "island"}, "neither dates nor numbers"),
        ({"time": "year"}, "at least 4 distinct times"),
        ({"time": "year", "group": "island"}, "Give one of them"),
        ({"time": "body_mass_g", "repeats": 2}, "one order"),
        ({"time": "species"}, "is the target"),
    ],
)
@pytest.mark.filterwarnings("ignore:Left out 2 rows with no time")
def test_bad_times_are_refused(quick, penguins_path, options, message):
    with pytest.raises(ValueError, match=message):
        quick(penguins_path, "species", **options)


def test_a_column_whose_blanks_give_the_target_away_is_warned_of(quick, blobs):
    table = blobs(share=0.3)
    dates = pd.Series(np.random.default_rng(0).permutation(pd.date_range("2020", periods=200)))
    with pytest.warns(
        UserWarning, match='"cancel_date" gives the target away, by where it is blank'
    ):
        quick(table.assign(cancel_date=dates.where(table.y == "yes")), "y")
    with warnings.catch_warnings(action="error"):
        quick(table.assign(cancel_date=dates.where(table.a > 1)), "y")
