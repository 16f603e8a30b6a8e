"""Files and pickles of format version 1, which are never regenerated, predict as they did."""

import json
import pickle
from pathlib import Path

import pytest

from nearkin.model import load

FOLDER = Path(__file__).parent / "fixtures" / "version1"
NEW = FOLDER / "new.csv"


@pytest.mark.parametrize("form", ["kin", "pickle", "saved again"])
@pytest.mark.parametrize("name", ["size", "price"])
def test_a_model_predicts_as_it_did(name, form, tmp_path):
    """The tables had decimal commas, units, thousands as K, day-first dates and gaps of -200."""
    model = load(FOLDER / f"{name}.kin")
    if form == "pickle":  # That of "price" had already predicted, and so holds an index.
        model = pickle.loads((FOLDER / f"{name}.pickle").read_bytes())
    elif form == "saved again":
        model.save(tmp_path / "model.kin")
        model = load(tmp_path / "model.kin")
    expected = json.loads((FOLDER / "expected.json").read_text())[name]
    predicted = model.predict(NEW, coverage=0.8)
    assert {key: values.tolist() for key, values in predicted.items()} == expected["predict"]
    neighbors = model.explain(NEW, 2)["neighbors"]
    assert [[n["row"], n["distance"], n["vote"]] for n in neighbors] == expected["neighbors"]
    assert model.evaluate(NEW)["score"] == expected["score"]
