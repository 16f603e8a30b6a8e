"""The learned distance: what it gains, which columns it reads, and that it keeps the contract."""

import pickle
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from nearkin.base._archive import read_archive, write_archive
from nearkin.model import load, train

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
