"""A pickle names private modules and attributes, so renaming them needs a migration."""

import pickle
from pathlib import Path


def test_a_pipeline_pickled_by_the_first_release_predicts():
    model = pickle.loads(Path(__file__).with_name("pipeline-1.pickle").read_bytes())
    assert model.predict([[1, 12], [7, 75]]).tolist() == ["a", "b"]
