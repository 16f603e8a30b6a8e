"""A column of lists of numbers is one vector."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.datasets import load_digits

import nearkin
from nearkin.columns import role_of
from nearkin.tables import Column

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
VECTORS = np.random.default_rng(0).normal(size=(120, 12)) * np.geomspace(0.1, 10, 12) + 50


@pytest.fixture
def notes():
    random = np.random.default_rng(0)
    topic = np.arange(160) % 2
    vectors = random.normal(size=(160, 40)) + 1.5 * topic[:, None]
    columns = {"embedding": vectors.tolist(), "age": random.normal(size=160)}
    return pd.DataFrame(columns | {"topic": np.array(["cats", "dogs"])[topic]})


@pytest.mark.parametrize("source", ["pandas", "polars", "arrow", "parquet", "csv", "numpy csv"])
def test_similar_ranks_by_euclidean_distance(source, tmp_path):
    table = frame = pd.DataFrame({"embedding": list(VECTORS), "other": 1})
    if source == "polars":
        table = pl.DataFrame({"embedding": VECTORS})
    elif source == "arrow":
        table = pa.table({"embedding": VECTORS.tolist()})
    elif source == "parquet":
        frame.to_parquet(table := tmp_path / "rows.parquet")
    elif source.endswith("csv"):
        frame = frame.assign(embedding=VECTORS.tolist()) if source == "csv" else frame
        frame.to_csv(table := tmp_path / "rows.csv", index=False)
    found = nearkin.similar(table, k=3)
    distances, rows = nearkin.Index(VECTORS).query(None, 3)
    assert found["neighbor_row"].tolist() == (rows.ravel() + 1).tolist()
    unrelated = np.sqrt(2 * VECTORS.var(axis=0).sum())
    np.testing.assert_allclose(found["distance"], distances.ravel() / unrelated, rtol=1e-4)


def test_digits_are_learned():
    digits = load_digits()
    table = pd.DataFrame({"image": digits.data.tolist(), "digit": digits.target.astype(str)})
    model = nearkin.train(table[::2], "digit", task="classification")
    predicted = np.array(model.predict(table[1::2])["prediction"].tolist(), str)
    assert np.mean(predicted == table["digit"][1::2]) > 0.96


@pytest.mark.parametrize("distance", ["plain", "learned"])
def test_a_model_does_everything_with_it(notes, tmp_path, distance):
    notes.at[3, "embedding"] = None
    trained = nearkin.train(notes[:120], distance=distance, folds=2)
    trained.save(tmp_path / "model.kin")
    model, new = nearkin.load(tmp_path / "model.kin"), notes[120:]
    assert model.summary["decisions"][0]["kind"] == "vector"
    assert model.predict(new)["prediction"].tolist() == new["topic"].tolist()
    assert model.evaluate(new) == trained.evaluate(new)
    records = new.drop(columns="topic").to_dict("records")
    assert model.predict(records)["prediction"].tolist() == new["topic"].tolist()
    assert model.predict(records[1])["prediction"].tolist() == ["dogs"]
    explained = model.explain(new)
    assert explained["reasons"][0]["column"] == "embedding"
    assert explained["neighbors"][0]["cells"]["embedding"].endswith(", ...]")
    ids = model.add(new)["ids"]
    assert model.explain(new)["neighbors"][0]["distance"] == 0
    model.remove(ids)
    assert model.explain(new)["neighbors"] == explained["neighbors"]
    with pytest.warns(UserWarning, match="holds lists of 40 numbers, so these count as missing"):
        model.predict({"embedding": [1.0, 2.0], "age": 0})
    with pytest.raises(ValueError, match="holds lists of 40 numbers, but has"):
        model.add({"embedding": [1.0, 2.0], "age": 0, "topic": "cats"})
    with pytest.raises(ValueError, match="holds vectors"):
        model.predict(new, same="embedding")


def test_an_amount_is_learned(notes):
    table = notes[["embedding", "age"]].assign(price=[sum(v[:3]) for v in notes["embedding"]])
    predicted = nearkin.train(table[:120], folds=2).predict(table[120:])["prediction"]
    assert np.corrcoef(predicted, table["price"][120:])[0, 1] > 0.9


def test_fill_and_outliers_use_it(notes):
    notes.at[5, "embedding"] = [9.0] * 40
    found = nearkin.outliers(notes)
    assert found["score"].argmax() == 5
    assert found["reason_1"][5].startswith("embedding = [9.0, 9.0")
    notes.loc[[10, 11], "topic"] = notes.at[12, "embedding"] = None
    filled = nearkin.fill(notes)
    assert filled["topic"].tolist()[10:12] == ["cats", "dogs"]
    assert [v and list(v) for v in filled["embedding"].tolist()] == notes["embedding"].tolist()


def test_odd_cells_are_missing():
    cells = [str(row) for row in VECTORS.tolist()]
    cells[:5] = "", "[]", "[1.0, 2.0]", str([float("nan")] * 12), "pending"
    role = role_of(Column("embedding", cells))
    assert np.flatnonzero(np.isnan(role.firsts)).tolist() == [0, 1, 2, 3, 4]
    (note,) = role.notes
    assert "lists of 12 numbers, so 3 other cells count as missing" in note


@pytest.mark.parametrize(
    "cells", [["[18, 25]", "[26, 40]"], ["[1, 2, 3]", "[4]", "[5, 6]"], ["[a, b]", "[c, d]"]]
)
def test_other_lists_are_labels(cells):
    assert role_of(Column("tags", cells * 20)).kind == "category"
