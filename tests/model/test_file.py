import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nearkin.base._archive import read_archive, write_archive
from nearkin.model import inspect, load, train

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize(
    ("target", "options"),
    [("sex", {"scoring": "f1", "scaler": "quantile"}), ("body_mass_g", {"p": float("inf")})],
)
def test_loaded_model_predicts_the_same_bits(penguins, tmp_path, target, options):
    model = train(penguins[::2], target, folds=2, **options)
    model.save(tmp_path / "model.kin")
    expected = model.predict(penguins, coverage=0.8)
    for copy in (load(tmp_path / "model.kin"), pickle.loads(pickle.dumps(model))):
        assert copy.summary == model.summary
        assert copy.explain(penguins, 2) == model.explain(penguins, 2)
        for name, values in copy.predict(penguins, coverage=0.8).items():
            assert values.tolist() == expected[name].tolist()
    assert inspect(tmp_path / "model.kin") == {"kind": "model", **model.summary}


def test_format_version_1_still_loads():
    """The fixture holds x = 0.5, 1.5, ..., 11.5, "low" below 6, with k = 3 and uniform votes."""
    model = load(FIXTURES / "version1.kin")
    new = pd.DataFrame({"x": [1, 10, 99], "colour": "red", "when": "2024-01-01"})
    result = model.predict(new, coverage=0.5)
    assert result["prediction"].tolist() == ["low", "high", "high"]
    assert result["far"].tolist() == [False, False, True]
    assert model.explain(new, 3)["neighbors"][0]["cells"]["x"] == "11.5"


@pytest.mark.parametrize(
    "alter",
    [
        lambda manifest, arrays: manifest["schema"].pop("features"),
        lambda manifest, arrays: manifest["settings"].update(k=10**9),
        lambda manifest, arrays: manifest["settings"].update(scaler="eval"),
        lambda manifest, arrays: manifest["schema"]["features"][0].update(n_encoded=10**9),
        lambda manifest, arrays: arrays["rows.y"].fill(5),
        lambda manifest, arrays: arrays.update({"rows.values": arrays["rows.values"][1:]}),
        lambda manifest, arrays: arrays.update({"cells.1": np.zeros(3, np.uint8)}),
        lambda manifest, arrays: arrays["scored.ids"].fill(999),
        lambda manifest, arrays: manifest.update(id_column="nothing"),
    ],
)
def test_parts_that_dont_fit_are_refused(species, tmp_path, alter):
    path = tmp_path / "model.kin"
    species.save(path)
    manifest, arrays = read_archive(path, "model")
    alter(manifest, arrays)
    write_archive(path, "model", manifest, arrays)
    with pytest.raises(ValueError, match="is damaged"):
        load(path)


def test_truncated_file_and_table_are_refused(species, penguins_path, tmp_path):
    path = tmp_path / "model.kin"
    species.save(path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(ValueError, match="is damaged"):
        load(path)
    with pytest.raises(ValueError, match="not a file that nearkin saved"):
        load(penguins_path)
