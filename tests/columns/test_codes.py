"""Well-known codes for "missing" count as missing, and real values that resemble them don't."""

import warnings

import numpy as np
import pandas as pd
import pytest

import nearkin
from nearkin.columns import Date, Number
from nearkin.tables import Column

RANDOM = np.random.default_rng(0)
PINS = {"k": 5, "p": 2, "scaler": "standard", "select": False}


@pytest.mark.parametrize(
    ("usual", "odd", "codes"),
    [
        (RANDOM.normal(50, 10, 99), [-999] * 8, [-999]),
        (RANDOM.normal(50, 10, 99), [-999, -999, 9999, 9999], [-999, 9999]),
        (RANDOM.normal(0, 10, 99), [-9999], [-9999]),
        (RANDOM.normal(15, 9, 99), [-99.9] * 3, [-99.9]),
        (RANDOM.uniform(2e4, 2e5, 99), [-99] * 3, [-99]),
        (RANDOM.integers(1, 6, 99), [99] * 4, [99]),
        (RANDOM.integers(18, 90, 99), [99] * 4, []),
        (RANDOM.normal(0, 500, 99), [-999] * 3, []),
        (RANDOM.normal(50, 10, 99), [999], []),
        (RANDOM.normal(50, 10, 99), [700] * 5, []),
        ([199, 299, 349] * 9, [999] * 5, []),
        ([0] * 90 + [3000, 7000, 15000, 27000], [99999] * 3, []),
    ],
)
def test_numbers(usual, odd, codes):
    cells = np.r_[usual, odd]
    feature, values, notes = Number.fit(Column("x", cells))
    assert list(feature.codes) == codes
    np.testing.assert_array_equal(values, np.where(np.isin(cells, codes), np.nan, cells))
    assert len(notes) == bool(codes)


@pytest.mark.parametrize(
    ("start", "odd", "is_code"),
    [
        ("2020", "9999-12-31", True),
        ("2020", "9999-12-31 23:59:59", True),
        ("2020", "1753-01-01", True),
        ("2020", "1970-01-01", True),
        ("1969", "1970-01-01", False),
        ("2020", "1912-04-15", False),
    ],
)
def test_dates(start, odd, is_code):
    cells = [*pd.date_range(start, periods=90, freq="5D").strftime("%Y-%m-%d"), *[odd] * 10]
    assert np.isnan(Date.fit(Column("x", cells))[1]).sum() == 10 * is_code


def coded(code):
    a, b = np.random.default_rng(1).normal(50, 5, (2, 300))
    table = pd.DataFrame({"a": a, "b": b, "c": a - b + 50, "y": (a + b) / 2})
    return table.mask(np.random.default_rng(2).random(table.shape) < 0.08, code)


@pytest.mark.parametrize("code", [-999, 9999, -200])
def test_a_code_is_missing_in_the_target_and_in_new_rows_unless_it_is_said_to_be_real(code):
    table = coded(code)
    with pytest.warns(UserWarning, match=f"not_missing=.*{code}"):
        model = nearkin.train(table, **PINS)
    assert model.summary["training_rows"] == (table.y != code).sum()
    with warnings.catch_warnings(action="ignore"):
        marked, blank = (model.predict({"a": a, "b": 51, "c": 50}) for a in (code, None))
    assert 45 < marked["prediction"] == blank["prediction"] < 55
    with warnings.catch_warnings(action="error"):
        assert nearkin.train(table, not_missing=code, **PINS).summary["training_rows"] == 300


@pytest.mark.parametrize("code", [-999, 9999])
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_no_blank_is_filled_with_a_code(code):
    table = coded(code)
    table.loc[:40, "b"] = None
    assert pd.DataFrame(nearkin.fill(table)).stack().between(20, 80).all()


def test_zeros_far_from_the_rest_stay_and_get_a_hint():
    notes = " ".join(nearkin.model.inspect(coded(0))["notes"])
    assert "0 recurs far" in notes
    assert "--missing a=0" in notes
