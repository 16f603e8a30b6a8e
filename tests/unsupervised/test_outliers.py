import numpy as np
import pandas as pd
import pytest

import nearkin


def test_the_score_is_the_relative_mean_distance(houses, by_definition):
    frame = houses(150)
    means = np.sort(by_definition(frame, frame), axis=1)[:, 1:8].mean(axis=1)
    found = nearkin.outliers(frame, 7)
    np.testing.assert_allclose(found["score"], means / means.mean(), rtol=1e-5)
    assert found["row"].tolist() == list(range(1, 151))
    assert found["house_id"].tolist() == frame["house_id"].tolist()


@pytest.mark.parametrize("with_text", [False, True])
def test_an_odd_row_comes_first_with_its_cell(houses, with_text):
    frame = houses(150)
    frame.loc[17, "area"] = 900
    if with_text:
        frame["owner"] = "Mr " + frame["house_id"]
    found = nearkin.outliers(frame)
    assert found["score"].argmax() == 17
    assert (found["reason_1"][17], found["reason_2"][17]) == ("area = 900", None)
    assert set(found["reason_1"][found["score"] <= 1]) == {None}


def test_rows_that_all_have_copies_score_0():
    assert not nearkin.outliers(pd.DataFrame({"kind": ["a", "b"] * 20}))["score"].any()


def customers(n=6000):
    random = np.random.default_rng(0)
    tenure, monthly = random.integers(1, 73, n), random.uniform(20, 120, n).round(2)
    total = (tenure * monthly * random.normal(1, 0.03, n)).round(2)
    others = {f"service_{i}": random.choice(["yes", "no", "none"], n) for i in range(12)}
    others |= {f"usage_{i}": random.lognormal(0, 0.5, n) for i in range(3)}
    return pd.DataFrame({"tenure": tenure, "monthly": monthly, "total_charges": total, **others})


@pytest.mark.parametrize("blanks", [0, 0.2])
@pytest.mark.parametrize(("tenure", "total"), [(2, 7000), (70, 150)])
def test_cells_that_contradict_each_other_are_found(tenure, total, blanks):
    frame = customers()
    frame = frame.mask(np.random.default_rng(1).random(frame.shape) < blanks)
    frame.loc[17, ["tenure", "monthly", "total_charges"]] = tenure, 100, total
    found = nearkin.outliers(frame)
    assert found["score"].argmax() == 17
    reasons = [found[f"reason_{place}"][17] or "" for place in (1, 2, 3)]
    (reason,) = (each for each in reasons if each.startswith(f"total_charges = {total} (expected"))
    assert float(reason.split()[-1][:-1]) == pytest.approx(tenure * 100, rel=0.1, abs=120)


def test_rows_that_keep_the_rule_contradict_nothing():
    found = nearkin.outliers(customers(2000))
    assert not [reason for reason in found["reason_1"] if "expected" in (reason or "")]


def test_several_rows_may_share_a_contradiction_among_dates():
    random = np.random.default_rng(0)
    ordered = np.datetime64("2020-01-01") + random.integers(1000, size=500)
    shipped = ordered + random.integers(1, 6, 500)
    ordered[:4], shipped[:4] = np.datetime64("2022-01-01"), np.datetime64("2021-01-03")
    noise = {f"x{i}": random.normal(size=500) for i in range(10)}
    found = nearkin.outliers(pd.DataFrame({"ordered": ordered, "shipped": shipped, **noise}))
    assert set(np.argsort(-found["score"])[:4]) == {0, 1, 2, 3}
    assert "(expected about 202" in found["reason_1"][0]
