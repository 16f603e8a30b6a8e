"""Intervals cover what they claim in the next period, and for cheap and dear rows alike."""

import numpy as np
import pandas as pd
import pytest


def held(model, new):
    result = pd.DataFrame(model.predict(new, coverage=0.9))
    return new.y.reset_index(drop=True).between(result.lower, result.upper), result.prediction


@pytest.mark.parametrize(
    "target",
    [
        lambda day, x, noise: 100 * 1.015**day * np.exp(0.2 * x + 0.05 * noise),
        lambda day, x, noise: 100 * 1.015**day + 10 * x + 5 * noise,
        lambda day, x, noise: 3 * x + np.exp(day / 50) * noise,
        lambda day, x, noise: 3 * x + noise,
    ],
    ids=["growth", "added growth", "growing noise", "steady"],
)
def test_the_next_period_is_covered(plain, target):
    day, shares = np.repeat(np.arange(165), 4), []
    for seed in range(8):
        x, noise = np.random.default_rng(seed).normal(size=(2, len(day)))
        table = pd.DataFrame({"day": day, "x": x, "y": target(day, x, noise)})
        shares.append(held(plain(table[day < 150], time="day"), table[day >= 150])[0].mean())
    assert 0.85 <= np.mean(shares) < 0.99


@pytest.mark.parametrize("time", ["day", False])
def test_each_fifth_of_the_predictions_is_covered(quick, time):
    random, n = np.random.default_rng(0), 8000
    table = pd.DataFrame({"day": np.arange(n) // 8, "area": random.lognormal(5, 0.4, n)})
    table["grade"] = random.integers(1, 6, n)
    table["y"] = table.area * 1000 * 1.3**table.grade * random.lognormal(0, 0.2, n)
    table["day"] = random.permutation(table.day) if not time else table.day
    inside, predicted = held(quick(table[:4000], time=time, folds=3), table[4000:])
    assert inside.groupby(pd.qcut(predicted, 5)).mean().between(0.85, 0.95).all()


def test_a_target_that_is_mostly_hit_exactly_gets_finite_intervals(plain):
    x = np.arange(300) % 10
    table = pd.DataFrame({"day": range(300), "x": x, "y": np.where(np.arange(300) == 250, 7, x**2)})
    result = plain(table, task="regression", time="day", drop="day").predict({"x": 3}, coverage=0.9)
    assert result["lower"] == result["upper"] == 9
