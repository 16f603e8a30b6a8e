"""A kind of column that is added in one file is used by every command."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import nearkin
from nearkin.columns import KINDS

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(autouse=True)
def colours():
    runpy.run_path(Path(__file__).with_name("colour_kind.py"))
    yield
    del KINDS["colour"]


@pytest.fixture
def paints():
    """No two colours are equal, so only their parts can make them alike."""
    random = np.random.default_rng(0)
    is_red = np.arange(120) % 2 == 0
    rgb = random.integers(40, size=(120, 3)) + np.where(is_red[:, None], [200, 0, 0], [0, 0, 200])
    table = pd.DataFrame({"paint": ["#{:02x}{:02x}{:02x}".format(*each) for each in rgb]})
    return table.assign(noise=random.random(120), warm=is_red ^ (np.arange(120) % 40 == 1))


@pytest.mark.parametrize("distance", ["plain", "learned"])
def test_train_uses_it_and_saves_it(paints, tmp_path, distance):
    nearkin.train(paints, distance=distance, folds=2).save(tmp_path / "model.kin")
    model = nearkin.load(tmp_path / "model.kin")
    assert model.summary["decisions"][0]["kind"] == "colour"
    new = pd.DataFrame({"paint": ["#ff0000", "#0000ff"], "noise": 0.5})
    assert model.predict(new)["prediction"].tolist() == [True, False]
    assert model.explain(new)["reasons"][0]["column"] == "paint"


def test_similar_and_outliers_use_it(paints):
    found = nearkin.similar(paints, columns="paint")
    assert ((found["row"] - found["neighbor_row"]) % 2 == 0).all()
    paints.loc[7, "paint"] = "#00ff00"
    odd = nearkin.outliers(paints)
    assert (odd["score"].argmax(), odd["reason_1"][7]) == (7, "paint = #00ff00")


def test_fill_uses_it_and_fills_it(paints):
    paints = paints.astype({"warm": object})
    paints.loc[10, "paint"] = paints.loc[20, "warm"] = paints.loc[23, "warm"] = None
    filled = nearkin.fill(paints)
    assert int(filled["paint"][10][1:3], 16) >= 200
    assert [filled["warm"][20], filled["warm"][23]] == [True, False]
