import csv
import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest

from nearkin.tables import _read


@contextmanager
def recorded():
    """Collect the warnings, but for the one that these are the training rows."""
    with warnings.catch_warnings(record=True, action="always") as caught:
        warnings.filterwarnings("ignore", ".*training row")
        yield caught


def same(first, second):
    return list(first) == list(second) and all(np.array_equal(first[c], second[c]) for c in first)


def test_columns_match_by_name_in_any_order_case_and_spacing(species, penguins):
    changed = penguins.drop(columns="species").iloc[:, ::-1].assign(extra=1)
    changed["sex"] = " " + changed["sex"].str.title()
    changed.columns = [f" {name.upper()}" for name in changed.columns]
    with recorded() as caught:
        assert same(species.predict(changed), species.predict(penguins))
    assert not caught


def test_a_row_alone_gets_the_answer_that_it_gets_among_others(mass, penguins):
    alone = mass.predict(penguins.iloc[[20]])["prediction"]
    assert alone == mass.predict(penguins)["prediction"][20]


def test_missing_column_is_named_with_the_closest(species, penguins):
    message = r'no column "body_mass_g", which the model needs. Closest: "body mass \(g\)"'
    with pytest.raises(ValueError, match=message):
        species.predict(penguins.rename(columns={"body_mass_g": "body mass (g)"}))


def test_unseen_category_and_bad_number_are_warned_of(species, penguins):
    penguins = penguins.astype({"year": str})
    penguins.loc[4, ["island", "year"]] = ["Atlantis", "soon"]
    with recorded() as caught:
        assert species.predict(penguins)["prediction"][4] == "Adelie"
    assert len(caught) == 2
    for each, cell in zip(caught, ["Atlantis", "soon"], strict=True):
        assert f'"{cell}" (row 5)' in str(each.message)


def test_codes_match_however_they_are_spelled(quick, penguins):
    model = quick(penguins, "species", categorical="year")
    with recorded() as caught:
        respelled = model.predict(penguins.assign(year=penguins.year.astype(str) + ".0"))
    assert not caught
    assert same(respelled, model.predict(penguins))


def test_missing_markers_are_remembered(quick, blobs):
    model = quick(blobs(), missing="a=-200")
    marked, blank = (model.predict(blobs(9).assign(a=[a] * 8 + [1])) for a in (-200, np.nan))
    assert same(marked, blank)


def test_headerless_tables_match_by_position(quick, penguins, tmp_path):
    def write(frame, name):
        frame.to_csv(tmp_path / name, header=False, index=False)
        return tmp_path / name

    model = quick(write(penguins, "all.csv"), 1)
    expected = model.predict(tmp_path / "all.csv")
    assert same(model.predict(write(penguins.iloc[:, 1:], "new.csv")), expected)
    assert model.predict(write(penguins.iloc[[200], 1:], "one.csv"))["prediction"] == ["Gentoo"]
    with pytest.warns(UserWarning, match="by position"):
        assert same(model.predict(penguins), expected)
    with pytest.raises(ValueError, match="has 6 columns"):
        model.predict(write(penguins.iloc[:, 2:], "short.csv"))


@pytest.mark.parametrize("labels", [[2, 10], [False, True], [0.5, 1.5], ["01", "x"]])
def test_labels_keep_their_type(quick, blobs, labels):
    table = blobs(gap=9)
    table["y"] = [labels[is_yes] for is_yes in table.y == "yes"]
    predicted = quick(table).predict(table)["prediction"].tolist()
    assert predicted == table.y.tolist()
    assert type(predicted[0]) is type(labels[0])


@pytest.mark.parametrize("scaler", ["standard", "quantile"])
def test_far_rows_are_flagged(plain, penguins, scaler):
    shuffled = penguins.sample(frac=1, random_state=0)
    model = plain(shuffled[:200], "species", scaler=scaler)
    assert model.predict(shuffled[200:].dropna())["far"].mean() < 0.03
    odd = penguins.iloc[:3].copy()
    odd.loc[0, "body_mass_g"] = 375_000
    odd.loc[1, "bill_length_mm"] = 1e300
    assert model.predict(odd)["far"].tolist() == [True, True, False]


def test_unselected_column_may_be_absent_but_is_still_checked(plain):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 4)), columns=list("abcd"))
    model = plain(table.assign(y=table.a > 0), select=True)
    assert model.summary["dropped"] == ["b", "c", "d"]
    assert same(model.predict(table[["a"]]), model.predict(table))
    assert model.predict(table[:2].assign(b=[0, 1000]))["far"].tolist() == [False, True]


def test_unheard_of_combination_of_usual_values_is_far(plain, blobs):
    table = blobs().assign(b=lambda t: t.a + t.b / 100)
    new = pd.DataFrame({"a": [2, 2, None], "b": [2, -1, None], "note": "x"})
    assert plain(table).predict(new)["far"].tolist() == [False, True, True]


@pytest.mark.parametrize("coverage", [0.8, 0.95])
def test_label_sets_cover_fresh_rows(quick, blobs, coverage):
    fresh = blobs(4000, seed=1, gap=1)
    model = quick(blobs(1000, gap=1), k=None, weights="gaussian")
    sets = model.predict(fresh, coverage=coverage)["prediction_set"]
    covered = np.mean([label in labels for label, labels in zip(fresh.y, sets, strict=True)])
    assert coverage - 0.025 < covered < coverage + 0.04


@pytest.mark.parametrize("coverage", [0.5, 0.9])
def test_intervals_cover_fresh_rows_and_widen_with_the_noise(quick, coverage):
    random = np.random.default_rng(0)
    x = random.random(5000)
    table = pd.DataFrame({"x": x, "y": 3 * x + x * random.normal(size=5000)})
    result = quick(table[:1000], k=25).predict(table[1000:], coverage=coverage)
    x, y = table[1000:].to_numpy().T
    assert np.mean((result["lower"] <= y) & (y <= result["upper"])) == pytest.approx(
        coverage, abs=0.035
    )
    width = result["upper"] - result["lower"]
    assert width[x > 0.8].mean() > 2 * width[x < 0.2].mean()


@pytest.mark.parametrize(("coverage", "message"), [(90, "between 0 and 1"), (0.999, "344 rows")])
def test_impossible_coverage_is_refused(species, penguins, coverage, message):
    with pytest.raises(ValueError, match=message):
        species.predict(penguins, coverage=coverage)


def test_batches_change_nothing_and_warn_once(species, penguins, tmp_path, monkeypatch):
    penguins.loc[[150, 300], "island"] = "Atlantis"
    with pytest.warns(UserWarning, match="unseen"):
        species.write_predictions(penguins, tmp_path / "whole.csv", coverage=0.9)
    monkeypatch.setattr(_read, "batch_rows", lambda n_columns: 100)
    with recorded() as caught:
        species.write_predictions(penguins, tmp_path / "parts.csv", coverage=0.9)
    assert len(caught) == 1
    assert "(row 151)" in str(caught[0].message)
    assert (tmp_path / "whole.csv").read_text() == (tmp_path / "parts.csv").read_text()
    assert species.explain(penguins, 250)["neighbors"][0]["row"] == 250


def test_written_columns_follow_the_input_and_never_clash(mass, penguins, tmp_path):
    mass.write_predictions(penguins.assign(far="no"), tmp_path / "out.csv", coverage=0.9)
    header = next(csv.reader((tmp_path / "out.csv").read_text().splitlines()))
    assert header == [*penguins, "far_input", "prediction", "lower", "upper", "far"]


def test_evaluate_agrees_with_predict(quick, blobs):
    model, new = quick(blobs()), blobs(seed=1)
    result = model.evaluate(new)
    assert result["rows"] == 200
    assert result["score"] == np.mean(model.predict(new)["prediction"] == new.y)


def test_evaluate_leaves_out_rows_without_a_target(mass, penguins):
    with pytest.warns(UserWarning, match="Left out 2 rows"):
        assert mass.evaluate(penguins)["rows"] == 342
    with pytest.raises(ValueError, match='no column "body_mass_g"'):
        mass.evaluate(penguins.drop(columns="body_mass_g"))


def test_unknown_labels_are_said_with_both_sets(species, penguins):
    with pytest.raises(ValueError, match=r'unknown to the model.*"Adelie\.".*model has "Adelie",'):
        species.evaluate(penguins.assign(species=penguins.species + "."))
    penguins.loc[:171, "species"] = "Emperor"
    with pytest.warns(UserWarning, match="In 172 rows.*count as wrong"):
        assert 0.45 < species.evaluate(penguins)["score"] <= 0.5


@pytest.mark.parametrize("options", [{"weights": "triangular"}, {"scoring": "f1", "k": 25}])
def test_explanation_adds_up_to_the_prediction(plain, blobs, options):
    old, new = blobs(share=0.2), pd.DataFrame({"a": [0, 0.9], "b": [0, 0.8]})
    model = plain(old, **options)
    result, predicted = model.explain(new, row=2), model.predict(new)
    assert result["prediction"] == predicted["prediction"][1]
    yes = sum(each["vote"] for each in result["neighbors"] if each["target"] == "yes")
    assert 0 < yes == pytest.approx(predicted["probability_yes"][1])
    for each in result["neighbors"]:
        row = old.iloc[each["row"] - 1]
        assert each["cells"] == {"a": str(row.a), "b": str(row.b), "y": row.y}
        squares = ((row[["a", "b"]] - new.iloc[1]) / old[["a", "b"]].std(ddof=0)) ** 2
        assert each["distance"] == pytest.approx(squares.sum() ** 0.5, abs=1e-5)
        assert each["shares"]["a"] == pytest.approx(squares.a / squares.sum(), abs=1e-4)


@pytest.mark.parametrize("row", [0, 345])
def test_explaining_an_absent_row_is_refused(species, penguins, row):
    with pytest.raises(ValueError, match=f"no row {row}"):
        species.explain(penguins, row)
