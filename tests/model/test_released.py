"""Files and pickles of each format version, which are never regenerated, answer as they did."""

import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nearkin.model import load

FIXTURES = Path(__file__).parent / "fixtures"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def opened(folder, name, form, tmp_path):
    if form == "pickle":
        (path,) = folder.glob(f"{name}.pickle*")
        return pickle.loads((lzma.open if path.suffix == ".xz" else open)(path, "rb").read())
    if form == "saved again":
        load(folder / f"{name}.kin").save(tmp_path / f"{name}.kin")
        folder = tmp_path
    return load(folder / f"{name}.kin")


@pytest.mark.parametrize("form", ["kin", "pickle", "saved again"])
@pytest.mark.parametrize("name", ["size", "price"])
def test_version_1(name, form, tmp_path):
    """The tables had decimal commas, units, thousands as K, day-first dates and gaps of -200."""
    folder = FIXTURES / "version1"
    model, new = opened(folder, name, form, tmp_path), folder / "new.csv"
    expected = json.loads((folder / "expected.json").read_text())[name]
    predicted = model.predict(new, coverage=0.8)
    assert {key: values.tolist() for key, values in predicted.items()} == expected["predict"]
    neighbors = model.explain(new, 2)["neighbors"]
    assert [[n["row"], n["distance"], n["vote"]] for n in neighbors] == expected["neighbors"]
    assert model.evaluate(new)["score"] == expected["score"]


@pytest.mark.parametrize("form", ["kin", "saved again"])
@pytest.mark.parametrize("unit", ["ms", "s", "us", "ns"])
def test_version_1_reads_durations_of_any_unit(unit, form, tmp_path):
    """The table was Parquet, in milliseconds, and a wait of over an hour was "long"."""
    model = opened(FIXTURES / "version1", "waits", form, tmp_path)
    waits = np.array([300, 1500, 5500, 7000], "m8[s]").astype(f"m8[{unit}]")
    new = pd.DataFrame({"wait": waits, "x": 0.0})
    new.to_parquet(tmp_path / "new.parquet")
    for table in new, tmp_path / "new.parquet":
        result = model.predict(table)
        assert result["prediction"].tolist() == ["short", "short", "long", "long"]
        assert not result["far"].any()


@pytest.mark.parametrize("form", ["kin", "pickle", "saved again"])
@pytest.mark.parametrize(
    ("version", "name"), [(2, "size"), (2, "price"), (3, "size"), (3, "price"), (3, "town")]
)
def test_later_versions(version, name, form, tmp_path):
    """The size has a plain distance that selects columns, and the others have learned ones."""
    folder = FIXTURES / f"version{version}"
    model, new = opened(folder, name, form, tmp_path), FIXTURES / "version2" / "new.csv"
    expected = json.loads((folder / "expected.json").read_text())[name]

    def close(values):  # A learned distance's sums differ between instruction sets.
        return pytest.approx(values, rel=1e-5) if isinstance(values[0], float) else values

    for key, values in model.predict(new, coverage=0.8, reasons=2, neighbors=1).items():
        assert values.tolist() == close(expected["predict"][key])
    for key, result in ("neighbors", model.explain(new, 2)), ("own", model.explain(row=3)):
        wanted = zip(*expected[key], strict=True)
        for field, values in zip(("row", "distance", "vote", "id"), wanted, strict=True):
            assert [each[field] for each in result["neighbors"]] == close(list(values))
    assert result["cells"] == expected["cells"]
    assert model.evaluate(new)["score"] == pytest.approx(expected["score"])
    assert model.out_of_fold()["prediction"].tolist() == close(expected["out_of_fold"])
