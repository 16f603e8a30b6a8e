import numpy as np
import pandas as pd
import pytest

from nearkin.model import train
from nearkin.report import Findings
from nearkin.report._figures import spaced
from nearkin.report._findings import calibration, direction, gains, misses, verdict

PINS = {"k": 15, "p": 2, "weights": "uniform", "scaler": "standard", "select": False, "folds": 2}


def test_gains_and_calibration_count_tied_rows_together():
    said = np.repeat([0.1, 0.8], [80, 20])
    truth = np.repeat([0, 1, 1, 0], [76, 4, 16, 4])
    shares = np.c_[1 - said, said]
    findings = Findings("y", ["no", "yes"], 1, truth, said > 0.5, shares, None, [])
    np.testing.assert_allclose(gains(findings)[1], [[0, 0.2, 1], [0, 0.8, 1]])
    np.testing.assert_allclose(calibration(findings), [[0.1, 0.8], [0.05, 0.8], [80, 20]])


@pytest.fixture
def table():
    values = np.random.default_rng(0).uniform(-1, 1, (2000, 3))
    return pd.DataFrame(values, columns=list("abc"))


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (lambda t: t.a - t.b, ["Higher values raise the prediction", "Higher values lower"]),
        (lambda t: t.a * t.b, ["No direction of its own", "No direction of its own"]),
        (lambda t: (t.b > 0) - t.a**2, ["The prediction is highest at", "Higher values raise"]),
        (
            lambda t: (t.a > 0.3) & (t.b < 0),
            ["raise the chance of y = True", "lower the chance of"],
        ),
    ],
)
def test_what_matters_has_the_true_direction(table, rule, expected):
    findings = train(table.assign(y=rule(table)), **PINS)._findings()
    assert findings.influences[-1].name == "c"
    said = {each.name: direction(each, findings) for each in findings.influences}
    assert expected[0] in said["a"]
    assert expected[1] in said["b"]


def test_the_worst_miss_is_the_planted_one(table):
    y = 100 * table.a
    y[41] += 5000
    assert misses(train(table.assign(y=y), **PINS)._findings()).rows[0][0] == "42"


def test_a_model_of_noise_is_not_praised(table):
    model = train(table.assign(c=table.c > 0), **PINS)
    assert "does not clearly beat" in verdict(model.summary, model._findings())[0]


def test_labels_of_k_keep_apart_and_include_the_choice():
    ticks = spaced([165, 1, 2, 3, *range(5, 402, 4)])
    assert 165 in ticks
    assert np.diff(np.log(ticks)).min() > np.log(401) / 8
