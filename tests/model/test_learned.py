"""The learned distance: what it gains, which columns it reads, and that it keeps the contract."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nearkin.base._archive import read_archive, write_archive
from nearkin.model import load, train
from nearkin.model._fitting import _ensemble, _task
from nearkin.model._tuning import _splits, _trials

FIXTURE = Path(__file__).parent / "fixtures" / "version2.kin"


def learned(table, target="y", **options):
    return train(table, target, **{"distance": "learned", "folds": 2, **options})


def houses(n, seed=0):
    """Prices that multiply: by the area, the district, a word in the notes and a weekend sale."""
    random = np.random.default_rng(seed)
    table = pd.DataFrame(random.normal(size=(n, 3))).add_prefix("noise")
    table["area"] = random.uniform(40, 200, n).round()
    table["district"] = random.choice(list("NESW"), n)
    table["sold"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.integers(900, size=n), "D")
    is_ruin = random.random(n) < 0.3
    table["notes"] = [
        f"lot {random.integers(10**6)} {'needs repair' if ruin else 'well kept'}"
        for ruin in is_ruin
    ]
    factor = table.district.map({"N": 1, "E": 1.5, "S": 2, "W": 4}) * np.where(is_ruin, 0.6, 1)
    factor *= np.where(table.sold.dt.weekday >= 5, 1.3, 1) * random.lognormal(0, 0.05, n)
    return table.assign(y=(1000 * table.area * factor).round())


@pytest.fixture(scope="module")
def prices():
    return learned(houses(400))


def importances(model):
    return {each["name"]: each.get("importance") for each in model.summary["decisions"]}


def test_it_uses_words_weekdays_and_a_log_scale_and_answers_in_the_targets_units(prices):
    new = houses(300, seed=1)
    assert prices.summary["params"]["log_target"]
    assert np.median(abs(prices.predict(new)["prediction"] / new.y - 1)) < 0.08
    assert (
        prices.evaluate(new)["score"]
        > 0.96
        > 0.85
        > learned(houses(400), distance="plain").summary["score"]
    )
    shares = importances(prices)
    assert min(shares[name] for name in ("area", "district", "notes", "sold")) > shares["noise0"]


def test_a_prediction_is_the_vote_of_its_adjusted_neighbours(prices):
    new = houses(5, seed=1)
    result = prices.explain(new, 3)
    neighbors = pd.DataFrame(result["neighbors"])
    assert result["prediction"] == prices.predict(new)["prediction"][2]
    assert (neighbors.vote @ neighbors.adjusted) == pytest.approx(result["prediction"])
    np.testing.assert_allclose(
        neighbors.adjusted - neighbors.adjustment, houses(400).y[neighbors.row - 1]
    )
    weights = np.exp(-neighbors.distance / prices.summary["params"]["temperature"])
    np.testing.assert_allclose(neighbors.vote, weights / weights.sum())


def test_a_row_has_the_same_bits_alone_and_from_a_file_or_a_pickle(prices, tmp_path):
    new = houses(40, seed=1)
    new.loc[3, ["area", "district", "sold", "notes"]] = None
    whole = prices.predict(new, coverage=0.9)
    prices.save(tmp_path / "model.kin")
    for model in load(tmp_path / "model.kin"), pickle.loads(pickle.dumps(prices)):
        with warnings.catch_warnings(action="ignore"):
            alone = [model.predict(new[i : i + 1], coverage=0.9) for i in range(len(new))]
        for name, values in whole.items():
            assert values.tolist() == [each[name][0] for each in alone]


def test_the_file_is_the_same_on_any_number_of_threads(prices, tmp_path, monkeypatch):
    prices.save(tmp_path / "all.kin")
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    learned(houses(400)).save(tmp_path / "one.kin")
    assert (tmp_path / "all.kin").read_bytes() == (tmp_path / "one.kin").read_bytes()


def test_intervals_keep_their_coverage(prices):
    assert prices.evaluate(houses(2000, seed=1), coverage=0.9)["coverage"]["covered"] > 0.87


def test_format_version_2_loads():
    """The fixture was trained on 60 rows of `houses`, and is never regenerated."""
    row = {"noise0": 0, "noise1": 0, "noise2": 0, "area": 100, "district": "W"}
    row |= {"sold": "2021-03-06", "notes": "needs repair"}
    for model in load(FIXTURE), pickle.loads(FIXTURE.with_suffix(".pickle").read_bytes()):
        assert model.predict(row)["prediction"][0] == pytest.approx(288967.14073622937, rel=1e-12)


@pytest.mark.parametrize(
    "alter",
    [
        lambda manifest, arrays: arrays.update({"space.matrix": arrays["space.matrix"][1:]}),
        lambda manifest, arrays: arrays["space.slopes"].fill(np.nan),
        lambda manifest, arrays: manifest["space"]["terms"][0].update(feature=99),
        lambda manifest, arrays: manifest["settings"].update(temperature=0),
        lambda manifest, arrays: arrays.update(tested=arrays["tested"] + 1),
    ],
)
def test_parts_that_dont_fit_are_refused(alter, tmp_path):
    manifest, arrays = read_archive(FIXTURE, "model")
    alter(manifest, arrays)
    write_archive(tmp_path / "model.kin", "model", manifest, arrays)
    with pytest.raises(ValueError, match="is damaged"):
        load(tmp_path / "model.kin")


@pytest.mark.parametrize("distance", ["plain", "learned"])
def test_a_nearly_constant_column_does_not_take_over(distance):
    table = houses(600)[["area", "district", "y"]].assign(utilities="all", pool=0)
    table.loc[table.y.nsmallest(3).index, ["utilities", "pool"]] = ["none", 1]
    model = learned(table, distance=distance)
    usual = pd.DataFrame({"area": [150], "district": "W", "utilities": "all", "pool": 0})
    changed = pd.concat([usual, usual.assign(utilities="none"), usual.assign(pool=1)])
    # Standardising, which is what a plain distance is asked for, makes a rare number large.
    predicted = model.predict(changed[: 2 + (distance == "learned")])["prediction"]
    assert predicted.min() > 0.75 * predicted[0]


def test_probabilities_are_calibrated_and_noise_columns_cost_little():
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(3000, 12))).add_prefix("x")
    chance = 1 / (1 + np.exp(-2 * (table.x0 + table.x1**2 - 1)))
    table["y"] = random.random(3000) < chance
    model = train(table[:1000], folds=2)
    assert model.summary["params"]["distance"] == "learned"
    found, chance = model.predict(table[1000:])["probability_True"], chance[1000:].to_numpy()
    assert np.mean(abs(found - chance)) < 0.09
    for fifth in np.array_split(np.argsort(found), 5):
        assert found[fifth].mean() == pytest.approx(chance[fifth].mean(), abs=0.06)


def test_a_blank_and_a_postal_code_can_tell():
    random = np.random.default_rng(0)
    codes, is_blank = random.integers(10_000, 99_999, 30), random.random(400) < 0.85
    place = random.integers(30, size=400)
    table = pd.DataFrame({"zip": codes[place], "x": np.where(is_blank, np.nan, random.random(400))})
    assert (
        learned(table.assign(y=random.normal(size=30)[place] + 3 * is_blank)).summary["score"] > 0.9
    )


def test_it_finds_sharp_thresholds_that_matter_only_together():
    table = pd.DataFrame(np.random.default_rng(0).random((3000, 6))).add_prefix("x")
    table["y"] = (table.x0 > 0.37) ^ (table.x1 > 0.61) ^ (abs(table.x2 - 0.5) < 0.03)
    assert learned(table[:2000]).evaluate(table[2000:])["score"] > 0.96


def test_the_nearest_rows_look_like_the_row_and_do_not_merely_share_its_score(quick):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(2200, 6))).add_prefix("x")
    table["y"] = table.x0 + table.x1 + table.pop("x5") > 0
    found = quick(table[:2000]).predict(table[2000:], neighbors=5)
    rows = np.column_stack([found[f"neighbor_{n}"] for n in range(1, 6)]) - 1
    along = (table.x0 - table.x1).to_numpy()  # The score is the same all along this.
    assert abs(along[rows] - along[2000:, None]).mean() < 0.25 * abs(np.diff(along)).mean()


@pytest.mark.parametrize("names", [("lat", "long"), ("Pickup Latitude", "Pickup Longitude")])
def test_comparables_are_near_on_the_map(quick, names):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(2200, 6))).add_prefix("x")
    north, east = random.uniform(0, 50, (2, 2200))
    table["y"] = table.sum(axis=1) + north / 10 + random.normal(0, 0.3, 2200)
    table[list(names)] = np.c_[60 + north / 111.2, -122 + east / 55.6]

    def offsets(table):
        found = quick(table[:2000], "y").predict(table[2000:], neighbors=5)
        rows = np.column_stack([found[f"neighbor_{n}"] for n in range(1, 6)]) - 1
        return [np.median(abs(each[rows] - each[2000:, None])) for each in (north, east)]

    assert max(offsets(table)) < 4
    assert np.divide(*offsets(table)) == pytest.approx(1, abs=0.25)
    assert offsets(table.rename(columns={names[1]: "width"}))[1] > 8


@pytest.mark.parametrize("classes", [False, True])
def test_a_training_row_is_placed_by_the_member_that_never_saw_it(classes, monkeypatch):
    """The ensemble is made to learn noise by heart."""
    monkeypatch.setattr(_task.Stopping, "is_best", lambda self, loss: True)
    monkeypatch.setattr(_ensemble, "_blend", lambda task, scores: [1, 0, 0][: len(scores)])
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 6))).add_prefix("x")
    table["y"] = table.pop("x5") > 0 if classes else table.pop("x5")
    model = learned(table)
    state = model._state
    seen = state.space.scores(state.rows.values)[:, -1]
    assert np.corrcoef(seen, state.rows.y)[0, 1] > 0.8
    assert np.corrcoef(state.rows.scores[:, -1], state.rows.y)[0, 1] < 0.25
    explained = [model.explain(row=row)["prediction"] for row in range(1, 61)]
    assert np.corrcoef(explained, table.y[:60])[0, 1] < 0.4
    assert model.summary["score"] < (0.62 if classes else 0.05)


def test_the_scored_rows_have_no_part_in_their_own_predictions(quick, monkeypatch):
    monkeypatch.setattr(_splits, "_MOST_FOLDED_ROWS", 100)
    table = houses(300).drop(columns=["sold", "notes"])
    scored = quick(table, folds=None)._state.scored
    table.loc[scored.ids - 1, "y"] = table.y[scored.ids - 1].to_numpy()[::-1]
    again = quick(table, folds=None)._state.scored
    assert again.answers.predicted.tolist() == scored.answers.predicted.tolist()


@pytest.mark.parametrize("most", [250, 500, 1000])
def test_after_a_hold_out_it_learns_from_all_rows_or_a_full_sample(quick, blobs, most, monkeypatch):
    monkeypatch.setattr(_splits, "_MOST_FOLDED_ROWS", 100)
    monkeypatch.setattr(_trials, "_MOST_LEARNED_ROWS", most)
    model = quick(blobs(600), folds=None)
    assert model.summary["validation"] == "a hold-out of 150 rows"
    assert any("Tuned on a sample" in note for note in model.summary["notes"]) == (most < 600)
    assert model.evaluate(blobs(2000, seed=1))["score"] > 0.81
    rows = model._state.rows
    np.testing.assert_allclose(
        rows.scores, model._state.space.scores(rows.values, rows.folds), 1e-6
    )


def test_many_classes_share_a_few_axes(quick):
    random = np.random.default_rng(0)
    codes = random.integers(40, size=900)
    table = pd.DataFrame(random.normal(size=(40, 5))[codes] + random.normal(0, 0.1, (900, 5)))
    table = table.add_prefix("x").assign(y=[f"class {code}" for code in codes])
    model = quick(table[:700])
    assert model._state.rows.scores.shape == (700, 32)
    assert model.evaluate(table[700:])["score"] > 0.95


@pytest.mark.parametrize(
    ("name", "alter"),
    [
        ("space.nodes", lambda nodes: nodes + 1),
        ("space.leaves", lambda leaves: leaves[1:]),
        ("space.edge_starts", lambda starts: starts + 1),
        ("space.weights", lambda weights: weights[:, 16:]),
        ("space.weights", lambda weights: weights[1:]),
        ("space.weights", lambda weights: weights * np.nan),
        ("rows.folds", lambda folds: folds + 1),
        ("rows.scores", lambda scores: np.hstack([scores, scores])),
    ],
)
def test_an_ensemble_that_doesnt_fit_is_refused(name, alter, tmp_path):
    manifest, arrays = read_archive(FIXTURE.parent / "version3" / "price.kin", "model")
    write_archive(tmp_path / "model.kin", "model", manifest, arrays | {name: alter(arrays[name])})
    with pytest.raises(ValueError, match="is damaged"):
        load(tmp_path / "model.kin")


def test_pure_noise_loses_nothing():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 11))).add_prefix("x")
    assert -0.08 < train(table, folds=2).summary["score"] < 0.03


def test_extreme_and_constant_columns_give_finite_answers():
    random = np.random.default_rng(0)
    x = random.normal(size=60)
    table = pd.DataFrame(
        {"huge": x * 4e307, "tiny": x * 1e-310, "same": 1, "y": 1e140 * np.exp(2 * x)}
    )
    new = pd.DataFrame({"huge": [-1.7e308, 0], "tiny": [1e300, 0], "same": 2})
    assert np.isfinite(learned(table, keep="same").predict(new)["prediction"]).all()
    assert np.isfinite(learned(table[["same", "y"]], keep="same").predict(new)["prediction"]).all()


def test_amounts_that_grow_over_a_hundred_decades_give_finite_answers(quick):
    table = pd.DataFrame({"t": np.arange(200), "x": np.arange(200) % 7})
    model = quick(table.assign(y=10.0 ** (table.t / 2 - 50)), time="t")
    assert np.isfinite(model.predict({"t": 210, "x": 1})["prediction"]).all()


@pytest.mark.parametrize("options", [{"p": 2}, {"scaler": "standard"}, {"select": False}])
def test_the_options_of_a_plain_distance_mean_one(options):
    table = houses(60)
    summary = train(table, folds=2, k=3, weights="uniform", **options).summary
    assert summary["params"]["distance"] == "plain"
    assert "notes" in summary["dropped"]
    with pytest.raises(ValueError, match=f"can't be combined with .*{next(iter(options))}"):
        learned(table, **options)


@pytest.mark.parametrize("options", [{"k": 4, "weights": "triangular"}, {"scoring": "f1"}])
def test_the_other_options_hold(blobs, options):
    summary = learned(blobs(100, share=0.2), **options).summary
    assert options.items() <= {**summary, **summary["params"]}.items()
    assert summary["score"] > summary["baseline"]


def test_progress_names_the_stages(blobs, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    learned(blobs(60), progress=True)
    assert "Trained" in capsys.readouterr().err
