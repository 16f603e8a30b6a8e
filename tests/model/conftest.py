import copy
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from nearkin.model import train
from nearkin.model._fitting import _boosting, _network

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def penguins_path():
    return ROOT / "examples" / "penguins.csv"


@pytest.fixture
def penguins(penguins_path):
    return pd.read_csv(penguins_path)


@pytest.fixture(scope="session")
def quick():
    """`train` with its defaults, but two folds and few trees and steps."""

    def shortened(table, target=None, **options):
        with (
            mock.patch.object(_boosting, "_ROUNDS", 60),
            mock.patch.object(_network, "_MOST_EPOCHS", 8),
        ):
            return train(table, target, **{"folds": 2, **options})

    return shortened


@pytest.fixture(scope="session")
def plain():
    """`train` with a plain distance, and little left to tune."""
    pins = {"k": 5, "p": 2, "weights": "uniform", "scaler": "standard", "select": False}
    return lambda table, target=None, **options: train(table, target, **{**pins, **options})


@pytest.fixture(scope="session")
def species(quick, penguins_path):
    return quick(penguins_path, "species")


@pytest.fixture(scope="session")
def mass(quick, penguins_path):
    return quick(penguins_path, "body_mass_g", weights="distance")


@pytest.fixture
def blobs():
    """Make two overlapping classes in columns a and b."""

    def make(n=200, seed=0, share=0.5, gap=2.0):
        random = np.random.default_rng(seed)
        y = random.random(n) < share
        a, b = random.normal(size=(2, n)) + gap * y / np.sqrt(2)
        return pd.DataFrame({"a": a, "b": b, "y": np.where(y, "yes", "no")})

    return make


@pytest.fixture
def real_table():
    def find(name):
        path = ROOT.parent / "shared" / "tables" / name
        if not path.exists():
            pytest.skip("the real tables are not beside the checkout")
        return path

    return find


@pytest.fixture(scope="session")
def sales():
    """Make house sales, whose prices follow the area and the district."""

    def make(n=300, seed=0, first=0):
        random = np.random.default_rng(seed)
        district = random.choice(["north", "south", "east"], n)
        area = random.uniform(50, 200, n).round(1)
        rate = pd.Series(district).map({"north": 1, "south": 2, "east": 3}).to_numpy()
        days = pd.to_timedelta(random.integers(700, size=n), "D")
        return pd.DataFrame(
            {
                "sale_id": [f"S-{first + i:04}" for i in range(n)],
                "district": district,
                "area": area,
                "sold": (pd.Timestamp("2020-01-01") + days).strftime("%Y-%m-%d"),
                "price": (1000 * area * rate * random.lognormal(0, 0.05, n)).round(),
            }
        )

    return make


@pytest.fixture(scope="session")
def _learned_prices(quick, sales):
    return quick(sales(), "price", distance="learned", show="sold")


@pytest.fixture(params=["plain", "learned"])
def prices(request, plain, sales):
    """A model of the sales, which a test may change."""
    if request.param == "plain":
        return plain(sales(), "price")
    return copy.copy(request.getfixturevalue("_learned_prices"))
