"""With no option, the score is what new rows will get: in time, among people, and without leaks."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer, load_iris

from nearkin.model import train
from nearkin.model._tuning._splits import late_periods
from nearkin.model._tuning._trials import Trials
from nearkin.model._voting import Voter


def visits(n_people=30, each=4, **ids):
    """People with features and a coin's toss of their own. Each id is spelt from their number."""
    random = np.random.default_rng(0)
    person = random.permutation(np.repeat(np.arange(n_people), each))
    own = random.normal(size=(n_people, 3))[person]
    table = pd.DataFrame(own + random.normal(0, 0.01, own.shape)).add_prefix("x")
    ids = {name: list(map(spell, person)) for name, spell in ids.items()}
    return table.assign(**ids, y=random.permutation(n_people)[person] % 2)


@pytest.mark.parametrize(
    ("name", "spell", "n_people"),
    [
        ("customer_id", int, 30),
        ("patient_id", int, 18),
        ("Patient No", int, 30),
        ("subject", lambda i: 300 + i, 18),
        ("ref", lambda i: f"C-{1000 + i}", 60),
        ("email", "user{}@example.org".format, 30),
        ("contact", "user{}@example.org".format, 30),
        ("customer_name", lambda i: f"Name {chr(65 + i % 26)}{'x' * (i // 26)}", 30),
        ("Kunde", lambda i: f"K {chr(65 + i % 26)}{'x' * (i // 26)}", 30),
    ],
)
def test_each_person_stays_in_one_fold(quick, name, spell, n_people):
    table = visits(n_people, **{name: spell})
    summary = quick(table).summary
    assert summary["score"] < 0.75
    assert summary["groups"] == [name] == summary["dropped"][-1:]
    assert f'The id "{name}" repeats' in summary["caveat"]
    assert "--no-group" in summary["caveat"]


def test_a_dropped_id_still_groups_and_no_group_overrules_it(plain):
    table = visits(100, 6, email="user{}@example.org".format)
    assert plain(table, drop="email").summary["score"] < 0.65
    summary = plain(table, group=False).summary
    assert (summary["groups"], summary["dropped"]) == ([], ["email"])
    assert summary["score"] > 0.95


@pytest.mark.parametrize("name", ["region", "store_id", "State", "colour"])
def test_a_plain_category_is_no_person(plain, name):
    random = np.random.default_rng(0)
    place = random.integers(18, size=300)
    y = (place % 2 == 0) ^ (random.random(300) < 0.1)
    table = pd.DataFrame({name: [f"P{each}" for each in place], "x": random.random(300), "y": y})
    summary = plain(table).summary
    assert (summary["groups"], summary["dropped"], summary["caveat"]) == ([], [], None)
    assert summary["score"] > 0.8


@pytest.mark.parametrize(
    ("owner", "n_owners", "n_others"), [("patient", 40, 28), ("nurse", 28, 40)]
)
def test_of_two_ids_the_one_that_tells_the_target_groups(plain, owner, n_owners, n_others):
    table = visits(n_owners, 6, **{f"{owner}_id": int})
    table.insert(0, "other_id", np.random.default_rng(1).integers(n_others, size=len(table)))
    summary = plain(table, k=1).summary
    assert summary["groups"] == [f"{owner}_id"]
    assert summary["score"] < 0.7


def test_ids_that_nest_group_by_the_wider(plain):
    table = visits(50, 6, household_id=int)
    table.insert(0, "patient_id", 2 * table.household_id + np.arange(len(table)) % 2)
    assert plain(table, k=1).summary["score"] < 0.7


def walks(n=400, seed=0):
    """Unrelated random walks, which their neighbours in time give away and nothing forecasts."""
    steps = np.random.default_rng(seed).normal(size=(n, 4))
    table = pd.DataFrame(steps.cumsum(axis=0), columns=list("abcy"))
    return table.assign(day=pd.date_range("2020-01-01", periods=n))[["day", *"abcy"]]


@pytest.mark.parametrize(
    "prepare",
    [
        lambda table: table,
        lambda table: table.sample(frac=1, random_state=0),
        lambda table: table.assign(day=np.arange(len(table))).sample(frac=1, random_state=0),
        lambda table: table.assign(day=table.day.dt.strftime("%d %b %Y")),
    ],
    ids=["in order", "shuffled", "counted", "as text"],
)
def test_drifting_rows_are_scored_as_time_scores_them(quick, prepare):
    table = prepare(walks())
    found, asked = quick(table).summary, quick(table, time="day").summary
    assert found["score"] == asked["score"] < 0.6
    assert (found["time"], asked["caveat"]) == ("day", None)
    assert "--no-time" in found["caveat"]
    assert quick(table, time=False).summary["score"] > 0.8


def test_a_dropped_date_or_one_with_gaps_still_orders_the_rows_and_loses_none(plain):
    table = walks()
    table.loc[::20, "day"] = None
    for options in {}, {"drop": "day"}, {"repeats": 2}:
        summary = plain(table, **options).summary
        assert (summary["time"], summary["training_rows"]) == ("day", 400)


def dated(n=800):
    random = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.sort(random.integers(200, size=n)), "D")
    return pd.DataFrame({"day": days, "x": random.normal(size=n), "y": random.normal(size=n)})


@pytest.mark.parametrize(
    "effect",
    [lambda t, late: 3 * t.x * (2 * late - 1), lambda t, late: t.y * 6 * late + 3 * t.x],
    ids=["a slope turns", "the noise grows"],
)
def test_drift_in_a_slope_or_in_the_noise_is_noticed(plain, effect):
    table = dated()
    assert plain(table.assign(y=table.y + effect(table, np.linspace(0, 1, 800)))).summary["time"]


@pytest.mark.parametrize("weekend", [0, 3])
def test_a_date_along_which_nothing_drifts_changes_nothing(quick, weekend):
    table = dated()
    table["y"] += table.x + weekend * (table.day.dt.weekday > 4)
    assert quick(table).summary == quick(table, time=False).summary


@pytest.mark.parametrize(("name", "years"), [("date_of_birth", 10), ("DOB", 60), ("d", 60)])
def test_a_birth_date_is_no_time(plain, name, years):
    days = np.random.default_rng(0).integers(years * 365, size=400)
    table = dated(400).drop(columns="day").assign(y=lambda t: t.y + 10 * days / days.max())
    table.insert(0, name, pd.Timestamp("1940-01-01") + pd.to_timedelta(days, "D"))
    summary = plain(table).summary
    assert summary["time"] is None
    assert summary["score"] > 0.75


def test_years_in_order_within_each_place_are_a_time_and_a_cars_year_is_not(plain):
    table = dated(120).drop(columns="day").assign(year=np.tile(np.arange(2000, 2020), 6))
    table["y"] += table.year / 2
    assert plain(table, "y").summary["time"] == "year"
    assert plain(table.sample(90, random_state=0), "y").summary["time"] is None


def test_people_who_recur_in_drifting_rows_are_scored_as_new_and_later(plain):
    table = visits(30, 20, customer_id=int).assign(day=walks(600).day)
    table["y"] = 20 * table.y + np.arange(600) / 20
    summary = plain(table, "y", drop="day").summary
    assert (summary["time"], summary["groups"]) == ("day", ["customer_id"])
    assert summary["score"] < 0.2 < plain(table, "y", group=False).summary["score"]


def test_nothing_is_answered_from_its_own_time_or_a_later_one(quick, monkeypatch):
    """The target is the time itself, so each vote shows where its neighbours are from."""
    table = pd.DataFrame({"t": np.repeat(np.arange(30), 4), "x": np.arange(120) % 7})
    search, answer, gaps = Trials.search_among, Voter.answer, []

    def searching(self, *arguments, **keywords):
        neighbors = search(self, *arguments, **keywords)
        gaps.append((self.truth[:, None] - neighbors.targets).min())
        return neighbors

    def answering(self, values):
        gaps.append(values[:, 0].min() + 0.5 - self.rows.y.max())
        return answer(self, values)

    monkeypatch.setattr(Trials, "search_among", searching)
    monkeypatch.setattr(Voter, "answer", answering)
    quick(table.assign(y=table.t + 0.5), time="t")
    assert len(gaps) >= 5
    assert min(gaps) == 1


def test_a_training_row_is_explained_by_earlier_rows_only(quick):
    model = quick(walks(100), time="day")
    for row in 2, 7, 60:
        result = model.explain(row=row)
        assert 0 < max(each["row"] for each in result["neighbors"]) < row
        assert sum(each["vote"] for each in result["neighbors"]) == pytest.approx(1)
    assert model.explain()["row"] == 2
    with pytest.raises(ValueError, match=r"Row 1 .* no earlier row"):
        model.explain(row=1)


def test_a_training_row_is_not_explained_by_its_own_person(quick):
    result = quick(visits(customer_id=int)).explain(row=1)
    assert result["id"] not in [each["id"] for each in result["neighbors"]]


@pytest.mark.parametrize("times", [[1] * 90 + [2, 3, 4], [1, 2, 3] + [4] * 90, list(range(40))])
def test_periods_keep_equal_times_together_and_leave_early_rows(quick, times):
    periods = late_periods(np.array(times), 5, 2)
    assert (np.diff(periods) >= 0).all()
    assert set(periods) == set(range(periods.max() + 1)) != {0}
    assert len(set(np.array(times)[periods == 0])) >= 2
    assert len(set(zip(times, periods, strict=True))) == len(set(times))
    table = pd.DataFrame({"t": times, "x": np.sin(np.arange(len(times)))})
    assert np.isfinite(quick(table.assign(y=table.x**2), time="t").summary["score"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "island"}, "neither dates nor numbers"),
        ({"time": "year"}, "at least 4 distinct times"),
        ({"time": "body_mass_g", "repeats": 2}, "one order"),
        ({"time": "species"}, "is the target"),
    ],
)
@pytest.mark.filterwarnings("ignore:Left out 2 rows with no time")
def test_bad_times_are_refused(penguins_path, options, message):
    with pytest.raises(ValueError, match=message):
        train(penguins_path, "species", **options)


def reasons(left, usual):
    drawn = np.random.default_rng(0).choice(["price", "moved", "service"], len(left))
    return np.where(left, drawn, usual)


@pytest.mark.parametrize(
    "leak",
    [
        lambda left: reasons(left, None),
        lambda left: reasons(left, "not cancelled"),
        lambda left: reasons(left, np.array([None, "not cancelled"] * 100)),
        lambda left: reasons(left & (np.arange(200) % 10 > 0), "not cancelled"),
        lambda left: reasons(~left, None),
        lambda left: pd.Series(pd.date_range("2020", periods=200)).where(left).to_numpy(),
        lambda left: left * np.linspace(5.5, 90, 200),
        lambda left: left * 7,
    ],
)
def test_a_column_that_gives_the_class_away_is_left_out_unless_kept(quick, blobs, leak):
    table = blobs(share=0.3, gap=0)
    table["after"] = leak((table.y == "yes").to_numpy())
    with pytest.warns(UserWarning, match='"after" gives the target away.* keep="after"'):
        summary = quick(table, "y").summary
    assert "after" in summary["dropped"]
    assert summary["score"] < 0.75
    assert "after" not in quick(table, "y", keep="after").summary["dropped"]


@pytest.mark.parametrize(
    "leak", [lambda y: (y * 1.19).round(2), np.log, lambda y: pd.qcut(y, 4, list("abcd"))]
)
def test_an_amount_in_other_units_or_in_bands_is_left_out(quick, blobs, leak):
    table = blobs().assign(y=np.random.default_rng(0).lognormal(8, 1, 200))
    with pytest.warns(UserWarning, match="in other words or units"):
        assert quick(table.assign(after=leak(table.y)), "y").summary["score"] < 0.2


def test_strong_honest_columns_stay(plain, blobs):
    iris, table = load_iris(as_frame=True).frame, blobs(share=0.3)
    with warnings.catch_warnings(action="error"):
        for honest in (
            iris,
            iris.assign(target=iris.target == 0),
            load_breast_cancer(as_frame=True).frame,
            table.assign(c=table.b.where(table.a > 1) ** 2)[["a", "c", "y"]],
            table.assign(y=3 * table.a + table.b / 10),
            table.assign(y=table.a > 0),
        ):
            assert plain(honest).summary["dropped"] == []
