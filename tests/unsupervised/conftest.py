import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def houses():
    """Make a table of numbers, categories, a date and blanks."""

    def make(n, seed=0):
        rng = np.random.default_rng(seed)
        frame = pd.DataFrame(
            {
                "house_id": [f"H{seed}-{row}" for row in range(n)],
                "area": rng.normal(120, 30, n),
                "rooms": rng.integers(1, 6, n).astype(float),
                "town": rng.choice(["Ayr", "Bath", "Cork"], n, p=[0.7, 0.2, 0.1]),
                "style": rng.choice(["flat", "villa"], n),
                "sold": np.datetime64("2020-01-01") + rng.integers(0, 60, n),
            }
        )
        for name in "rooms", "town", "sold":
            frame.loc[rng.random(n) < 0.05, name] = None
        return frame

    return make


@pytest.fixture
def by_definition():
    """Compute every distance between two tables of houses, as the manual defines it.

    A blank in the first table adds ``own_blank``, or with None is a cell like any other.
    """

    def distances(first, searched, own_blank=None, **weights):
        total, is_copy = 0, True
        for name in "area", "rooms", "town", "style", "sold":
            a, b = first[name], searched[name]
            if name in ("town", "style"):
                squares = a.fillna("").to_numpy(str)[:, None] != b.fillna("").to_numpy(str)
            else:
                if name == "sold":
                    a, b = ((each - pd.Timestamp(0)).dt.days for each in (a, b))
                x, y = (each.fillna(b.median()).to_numpy() for each in (a, b))
                one_blank = a.isna().to_numpy()[:, None] != b.isna().to_numpy()
                squares = (((x[:, None] - y) / y.std()) ** 2 + one_blank) / 2
            is_copy &= squares == 0
            if own_blank is not None:
                squares = np.where(a.isna().to_numpy()[:, None], own_blank, squares)
            total = total + weights.get(name, 1) ** 2 * squares
        return np.sqrt(total) * ~is_copy

    return distances
