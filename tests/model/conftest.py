from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest

from nearkin.model import train
from nearkin.model._fitting import _descent

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="session")
def penguins_path():
    return ROOT / "examples" / "penguins.csv"


@pytest.fixture
def penguins(penguins_path):
    return pd.read_csv(penguins_path)


@pytest.fixture(scope="session")
def quick():
    """`train` with its defaults, but two folds and a short descent."""

    def shortened(table, target=None, **options):
        with mock.patch.multiple(_descent, _STEPS=30, _FEW_ROWS=0):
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
