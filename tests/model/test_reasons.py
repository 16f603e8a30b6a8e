"""Reasons, on tables whose true causes are known."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest

from nearkin.model import train
from nearkin.tables import _read

NOISE = {"n1": 1.5, "n2": -1.5}


def table(rule, n=1500, seed=0):
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(n, 4)), columns=["a", "b", "n1", "n2"])
    return frame.assign(y=rule(frame))


def effects(model, **cells):
    return Counter({each["column"]: each["effect"] for each in model.explain(cells)["reasons"]})


@pytest.mark.parametrize(
    "rule",
    [
        lambda t: (t.a > 0) & (t.b > 0),
        lambda t: (t.a > 0.5) | (t.b > 0.5),
        lambda t: (t.a > 0) == (t.b > 0),
    ],
    ids=["both needed", "either enough", "only together"],
)
def test_both_causes_lead_and_noise_is_far_behind(quick, rule):
    found = effects(quick(table(rule), k=15), a=1.5, b=1.5, **NOISE)
    assert min(found["a"], found["b"]) > max(0.15, 3 * abs(found["n1"]), 3 * abs(found["n2"]))


def test_effects_on_an_amount_have_the_true_sign_and_about_the_true_size(quick):
    model = quick(table(lambda t: 30 * t.a - 10 * t.b), k=10)
    found = effects(model, a=1, b=1, n1=0.5, n2=-0.5)
    assert list(found)[:2] == ["a", "b"]
    assert [found[name] for name in ("a", "b", "n1", "n2")] == pytest.approx([30, -10, 0, 0], abs=4)


def test_columns_that_say_the_same_share_the_effect(plain):
    frame = table(lambda t: t.a > 0.5).assign(b=lambda t: t.a + t.b / 20)
    found = effects(plain(frame, k=15), a=2, b=2, **NOISE)
    assert min(found["a"], found["b"]) > max(0.15, 3 * abs(found["n1"]), 3 * abs(found["n2"]))


def test_the_commonest_category_and_a_blank_can_be_reasons(quick):
    frame = table(lambda t: 0).drop(columns="y")
    frame["a"] = np.where(frame.a < 0.2, "monthly", "yearly")
    frame["b"] = np.where(frame.b < 0.5, "card", None)
    model = quick(frame.assign(y=(frame.a == "monthly") & frame.b.isna()))
    first, second, *_ = model.explain({"a": "monthly", "b": None, **NOISE})["reasons"]
    assert (first["column"], first["value"], first["typical"]) == ("b", "", "card")
    assert (second["column"], second["value"], second["typical"]) == ("a", "monthly", "monthly")


def test_causes_that_act_only_together_are_found_among_many_columns(quick):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(random.integers(2, size=(3000, 13))).add_prefix("x")
    model = quick(frame.assign(y=frame.x11 != frame.x12), k=15, folds=2)
    new = pd.DataFrame(random.integers(2, size=(50, 13))).add_prefix("x")
    found = pd.DataFrame(model.predict(new, reasons=2))[["reason_1", "reason_2"]]
    names = found.map(lambda text: text.split(" = ")[0])
    assert names.isin(["x11", "x12"]).to_numpy().mean() > 0.9


def test_reasons_are_the_same_alone_in_any_batch_and_in_explain(quick, monkeypatch):
    model = quick(table(lambda t: t.a + t.b > 0, 300), weights="distance")
    new = table(lambda t: 0, 40, seed=1)
    whole = pd.DataFrame(model.predict(new, reasons=3, neighbors=2))
    monkeypatch.setattr(_read, "batch_rows", lambda n_columns: 7)
    assert pd.DataFrame(model.predict(new, reasons=3, neighbors=2)).equals(whole)
    alone = model.predict(new.iloc[20].to_dict(), reasons=3, neighbors=2)
    assert {name: cells[0] for name, cells in alone.items()} == whole.iloc[20].to_dict()
    result = model.explain(new, 21)
    assert whole.reason_1[20] == "{column} = {value} ({effect:+.2f})".format(**result["reasons"][0])
    assert whole.neighbor_2[20] == result["neighbors"][1]["row"]


def test_a_learned_distance_gives_reasons_and_adjustments_that_add_up():
    frame = table(lambda t: 30 * t.a - 10 * t.b, 200)
    model = train(frame, distance="learned", folds=2)
    row = {"a": 1, "b": 1, **NOISE}
    found, result = effects(model, **row), model.explain(row)
    assert [found[name] for name in row] == pytest.approx([30, -10, 0, 0], abs=4)
    each = pd.DataFrame(result["neighbors"])
    assert each.adjustment.abs().min() > 0
    np.testing.assert_allclose(each.target.astype(float) + each.adjustment, each.adjusted)
    assert each.vote @ each.adjusted == pytest.approx(result["prediction"])


def test_words_and_weekdays_can_be_reasons():
    random = np.random.default_rng(0)
    words = np.array(["late", "parcel", "phone", "price", "great", "box", "slow", "fine", "shop"])
    notes = [" ".join(random.choice(words, 4)) for _ in range(400)]
    days = pd.to_datetime("2023-01-01") + pd.to_timedelta(random.integers(700, size=400), "D")
    frame = pd.DataFrame({"note": notes, "day": days, "n1": random.normal(size=400)})
    frame["y"] = 10 * frame.note.str.contains("late") - 6 * (days.weekday > 4) + frame.n1 / 100
    model = train(frame, distance="learned", folds=2)
    found = effects(model, note="late box shop fine", day="2023-06-03", n1=1)
    assert found["note"] > 3
    assert found["day"] < -2
    assert abs(found["n1"]) < 1
