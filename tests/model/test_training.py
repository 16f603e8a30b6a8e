import json

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from nearkin.model import train
from nearkin.model._tuning import _splits, _trials


def notes(model):
    return " ".join(model.summary["notes"])


def noise(n, n_columns, seed=0):
    values = np.random.default_rng(seed).normal(size=(n, n_columns))
    return pd.DataFrame(values).add_prefix("noise")


def test_penguins_with_everything_tuned(penguins_path):
    summary = train(penguins_path, "species").summary
    assert (summary["rows"], summary["columns"], summary["task"]) == (344, 8, "classification")
    assert summary["score"] > 0.96
    assert summary["baseline"] == pytest.approx(152 / 344)
    confusion = np.array(summary["metrics"]["confusion"])
    assert confusion.sum(axis=1).tolist() == [152, 68, 124]
    assert summary["score"] == pytest.approx(confusion.trace() / 344)
    assert json.loads(json.dumps(summary, allow_nan=False)) == summary


@pytest.mark.parametrize(("p", "weights"), [(1, "uniform"), (2, "distance")])
def test_pinned_model_is_scikit_learns_pipeline(plain, blobs, p, weights):
    old, new = blobs(), blobs(50, seed=1)
    model = plain(old, p=p, weights=weights)
    peer = make_pipeline(StandardScaler(), KNeighborsClassifier(5, p=p, weights=weights))
    expected = peer.fit(old[["a", "b"]], old.y).predict_proba(new[["a", "b"]])
    np.testing.assert_allclose(model.predict(new)["probability_yes"], expected[:, 1], atol=1e-4)

    model = plain(old, "b", drop="y", p=p, weights=weights)
    peer = make_pipeline(StandardScaler(), KNeighborsRegressor(5, p=p, weights=weights))
    expected = peer.fit(old[["a"]], old.b).predict(new[["a"]])
    np.testing.assert_allclose(model.predict(new)["prediction"], expected, atol=1e-3)


def test_file_and_frames_give_one_model(quick, species, penguins):
    arrow = pa.Table.from_pandas(penguins)
    for frame in (penguins, arrow, pl.from_arrow(arrow)):
        assert quick(frame, "species").summary["metrics"] == species.summary["metrics"]


def test_seed_decides_everything(blobs):
    first, again, other = (train(blobs(80), seed=seed).summary for seed in (1, 1, 2))
    assert first == again
    assert first["metrics"] != other["metrics"]


def test_default_target_is_the_last_column_and_says_so(quick, blobs):
    assert 'The target is the last column, "y"' in notes(quick(blobs()))


def test_tied_vote_goes_to_the_nearest_class(plain):
    table = pd.DataFrame({"x": np.arange(12) * 10.5, "y": ["b", "a"] * 6})
    model = plain(table, k=2)
    assert model.predict(pd.DataFrame({"x": [1, 9]}))["prediction"].tolist() == ["b", "a"]


def test_duplicates_share_a_fold(quick, blobs):
    model = quick(pd.concat([blobs(gap=0)] * 2), k=1)
    assert model.summary["score"] < 0.62  # 0.9 if copies could vote.
    assert "200 duplicate rows" in notes(model)


def test_repeats_among_a_few_categories_are_fair_and_row_order_is_no_bias(quick):
    random = np.random.default_rng(0)
    a, b = random.integers(3, size=(2, 600))
    y = ((a + b) % 2 == 1) ^ (random.random(600) < 0.1)
    table = pd.DataFrame({"a": np.array(list("pqr"))[a], "b": np.array(list("xyz"))[b], "y": y})
    model = quick(table.sort_values("y"))
    assert "nature of this table" in notes(model)
    assert model.summary["score"] > 0.85


@pytest.mark.parametrize("size", [5, 40])
def test_groups_share_a_fold_in_scoring_and_in_tuning(plain, size):
    random = np.random.default_rng(0)
    patient = np.repeat(np.arange(60), size)
    table = noise(60, 3).iloc[patient] + random.normal(0, 0.01, (len(patient), 3))
    table = table.assign(patient=patient, y=random.integers(2, size=60)[patient])
    assert plain(table, drop="patient", group=False, k=1).summary["score"] > 0.95
    summary = plain(table, group="patient", k=1).summary
    assert summary["score"] < 0.7
    assert summary["curve"]["scores"]["uniform"][0] < 0.7
    assert summary["dropped"] == ["patient"]


def test_k_widens_when_the_best_is_at_the_edge(plain):
    table = noise(1500, 2)
    table["y"] = table.noise0 + np.random.default_rng(1).normal(0, 3, 1500)
    summary = plain(table, k=None).summary
    assert 31 < summary["params"]["k"] < summary["curve"]["k"][-1]


def test_poor_recall_gets_advice_that_works(quick, blobs):
    table = blobs(600, share=0.1, gap=1.5)
    plain = quick(table, k=None)
    assert "--scoring balanced_accuracy" in notes(plain)
    for scoring in ("balanced_accuracy", "f1"):
        weighted = quick(table, k=None, scoring=scoring).summary
        assert weighted["params"]["class_weight"] is not None
        recalls = [s["metrics"]["classes"][1]["recall"] for s in (plain.summary, weighted)]
        assert recalls[1] > recalls[0] + 0.15
    assert weighted["score"] == weighted["metrics"]["classes"][1]["f1"]


@pytest.mark.parametrize(
    ("target", "scoring", "measure", "sign"),
    [
        ("sex", "roc_auc", "auc", 1),
        ("species", "balanced_accuracy", "balanced_accuracy", 1),
        ("body_mass_g", "neg_mean_absolute_error", "mae", -1),
        ("body_mass_g", "neg_root_mean_squared_error", "rmse", -1),
    ],
)
def test_scorings(quick, penguins_path, target, scoring, measure, sign):
    summary = quick(penguins_path, target, scoring=scoring).summary
    assert summary["score"] == pytest.approx(sign * summary["metrics"][measure])
    assert summary["score"] > summary["baseline"]


@pytest.mark.parametrize("scaler", ["minmax", "maxabs", "robust", "quantile", "power", "none"])
def test_scalers_cope_with_a_large_offset(plain, blobs, scaler):
    table = blobs().assign(a=lambda t: t.a + 1.7e9)
    assert plain(table, scaler=scaler, p=float("inf")).summary["score"] > 0.68


def test_selection_finds_iris_among_noise(plain):
    table = pd.concat([noise(150, 20), load_iris(as_frame=True).frame], axis=1)
    selected = plain(table, select=True, k=None, keep="noise0").summary
    assert selected["score"] > 0.9 > 0.85 > plain(table, k=None).summary["score"]
    best = max(selected["decisions"], key=lambda each: each.get("importance", 0))
    assert best["name"].startswith("petal")
    assert len(selected["dropped"]) >= 12
    assert "noise0" not in selected["dropped"]


def test_a_small_table_of_mostly_noise_is_still_learned():
    table = pd.concat([noise(150, 20), load_iris(as_frame=True).frame], axis=1)
    summary = train(table, folds=2).summary
    assert summary["score"] > 0.92
    assert sum(d["importance"] for d in summary["decisions"] if "noise" in d["name"]) < 0.25


def test_selection_finds_columns_that_matter_only_together(plain):
    table = noise(400, 10)
    table["y"] = table.noise0 * table.noise1 > 0
    assert plain(table, select=True).summary["score"] > 0.88


def test_pure_noise_scores_at_chance():
    model = train(noise(200, 15).assign(y=np.arange(200) % 2))
    assert model.summary["score"] < 0.58
    assert "does not clearly beat the baseline" in notes(model)


def test_large_table_gets_a_hold_out_and_a_sample(plain, blobs, monkeypatch):
    monkeypatch.setattr(_splits, "_MOST_FOLDED_ROWS", 300)
    monkeypatch.setattr(_splits, "_HOLD_OUT_ROWS", 300)
    monkeypatch.setattr(_trials, "_MOST_PLAIN_ROWS", 500)
    model = plain(blobs(2000), k=None)
    assert model.summary["validation"] == "a hold-out of 300 rows"
    assert "Tuned on a sample" in notes(model)
    assert model.summary["training_rows"] == 2000
    assert 0.78 < model.summary["score"] < 0.9
    assert model.summary["spread"] > 0


def test_folds_and_repeats(quick, blobs):
    summary = quick(blobs(), folds=3, repeats=2).summary
    assert summary["validation"] == "3 nested folds, 2 times"
    assert np.sum(summary["metrics"]["confusion"]) == 400


@pytest.mark.parametrize("y", [list("aabb"), list("aaaaabbbc"), [0.5, 1.5, 2.5, 4.5, 9.5]])
def test_tiny_tables_train_with_a_caution(y):
    assert "rough guide" in notes(train(noise(len(y), 2).assign(y=y)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "specie"}, 'no column "specie". Closest: "species"'),
        ({"target": 9}, "positions run from 1 to 8"),
        ({"drop": "species"}, "is the target"),
        ({"drop": "sex", "keep": "sex"}, "both dropped and to be used"),
        ({"drop": range(2, 9)}, "no column to learn from"),
        ({"task": "regression"}, "doesn't hold numbers"),
        ({"scoring": "r2"}, "must be one of accuracy"),
        ({"k": 300}, "k = 300 is more than"),
        ({"k": 0}, "'k'"),
        ({"p": float("nan")}, "'p'"),
        ({"weights": "cubic"}, "'weights'"),
        ({"folds": 400}, "fewer folds"),
        ({"group": "island"}, "at least 4 distinct rows .or groups"),
    ],
)
def test_bad_options_are_refused(quick, penguins_path, options, message):
    with pytest.raises(ValueError, match=message):
        quick(penguins_path, **{"target": "species", **options})


@pytest.mark.parametrize(
    ("y", "message"), [(["a"] * 30, "nothing to learn"), ([f"n{i}" for i in range(30)], "repeat")]
)
def test_unlearnable_targets_are_refused(quick, y, message):
    with pytest.raises(ValueError, match=message):
        quick(noise(30, 2).assign(y=y))
