"""Training rows given to their own model, and rows chosen by their ids."""

import warnings
from datetime import date

import numpy as np
import pandas as pd
import pytest

from nearkin.tables import _read


def named(frame, first=0):
    return frame.assign(customer_id=[f"C-{first + i}" for i in range(len(frame))])


def survey(n, seed):
    """Make a table with eight distinct rows."""
    frame = pd.DataFrame(np.random.default_rng(seed).integers(2, size=(n, 3)), columns=list("abc"))
    return frame.assign(y=frame.a)


@pytest.fixture
def customers(quick, blobs):
    frame = named(blobs())
    return frame, quick(frame, "y")


def test_training_rows_are_warned_of_once_and_counted(customers, blobs, tmp_path, monkeypatch):
    old, model = customers
    monkeypatch.setattr(_read, "batch_rows", lambda n_columns: 64)
    mixed = pd.concat([named(blobs(seed=1), 1000), old[:30]])
    for use, message in (
        (lambda: model.predict(old), "All 200 rows are training rows.*out_of_fold"),
        (lambda: model.predict(old[["b", "a"]][::-2]), "All 100 rows"),
        (lambda: model.predict(old.iloc[7].to_dict()), "This row is a training row"),
        (lambda: model.write_predictions(mixed, tmp_path / "out.csv"), "30 of the 230 rows"),
        (lambda: model.explain(old, 100), "Row 100 is a training row"),
    ):
        with pytest.warns(UserWarning, match=message) as caught:
            use()
        assert len(caught) == 1


@pytest.mark.parametrize(
    "prepare",
    [
        lambda frame: frame,
        named,
        lambda frame: pd.concat([frame, frame[:40]]),
        lambda frame: frame.assign(a=(frame.a * 4).round(), b=(frame.b * 4).round()),
    ],
    ids=["plain", "named", "with copies", "few values"],
)
def test_evaluate_scores_training_rows_by_answers_in_which_they_had_no_part(quick, blobs, prepare):
    noise = prepare(blobs(300, gap=0))
    model = quick(noise, "y", k=1)
    with warnings.catch_warnings(action="error"):
        whole = model.evaluate(noise)
        assert (whole["score"], whole["training_rows"]) == (model.summary["score"], len(noise))
        assert model.evaluate(noise.sample(200, random_state=0))["score"] < 0.6


def test_evaluate_tells_training_rows_from_new_ones(quick, blobs):
    old, new = blobs(gap=0), blobs(100, seed=1, gap=0)
    model = quick(old, k=1)
    both = model.evaluate(pd.concat([new, old]))
    assert (both["rows"], both["training_rows"]) == (300, 200)
    expected = (model.evaluate(new)["score"] + 2 * model.summary["score"]) / 3
    assert both["score"] == pytest.approx(expected)


def test_evaluate_leaves_out_training_rows_that_were_never_set_aside(quick, blobs):
    table = blobs(gap=0).assign(day=range(200))
    model = quick(table, "y", time="day")
    with pytest.warns(UserWarning, match="Left out 100 training rows"):
        assert model.evaluate(table)["score"] == model.summary["score"]


def test_the_same_cells_under_another_id_are_a_new_row(customers):
    old, model = customers
    with warnings.catch_warnings(action="error"):
        assert len(model.predict(named(old, 1000))["far"]) == 200


@pytest.mark.parametrize(
    "prepare",
    [
        lambda frame: frame,
        lambda frame: frame.assign(id=range(len(frame))),
        lambda frame: frame.sort_values(list("abc")),
        lambda frame: frame.sort_values(list("abc")).assign(id=range(len(frame))),
    ],
    ids=["plain", "numbered", "sorted", "sorted and numbered"],
)
def test_rows_that_repeat_by_nature_are_not_taken_for_training_rows(quick, prepare):
    old, new = prepare(survey(400, 0)), prepare(survey(400, 1))
    model = quick(old, "y")
    with warnings.catch_warnings(action="error"):
        model.predict(new)
        model.evaluate(new)
        for row in range(1, 20):
            model.explain(new, row)
    with pytest.warns(UserWarning, match="All 400 rows"):
        model.predict(old)


def test_ids_tell_training_rows_among_rows_that_repeat(quick):
    old = named(survey(400, 0), 1000)
    model = quick(old, "y")
    with pytest.warns(UserWarning, match="All 40 rows"):
        model.predict(old.sample(40, random_state=0))
    with pytest.warns(UserWarning, match="Row 8 is a training row"):
        model.explain(old, id="C-1007")


def test_out_of_fold_finds_planted_wrong_labels(quick, blobs):
    frame = named(blobs(gap=12))
    wrong = list(range(10, 200, 20))
    frame.loc[wrong, "y"] = np.where(frame.y[wrong] == "yes", "no", "yes")
    frame.loc[3, "y"] = None
    with pytest.warns(UserWarning, match="1 row"):
        model = quick(frame, "y", weights="distance", k=15)
    found = pd.DataFrame(model.out_of_fold())
    assert list(found)[:4] == ["row", "customer_id", "y", "prediction"]
    kept = frame.drop(3)
    assert found.row.tolist() == (kept.index + 1).tolist()
    assert found.customer_id.tolist() == kept.customer_id.tolist()
    assert found.y.tolist() == kept.y.tolist()
    doubted = set(found.row[found.y != found.prediction] - 1)
    assert set(wrong) <= doubted
    assert len(doubted) < 15
    with pytest.raises(ValueError, match="Row 4 of the training table has no target"):
        model.explain(row=4)


def test_out_of_fold_keeps_a_target_named_like_its_own_columns(quick, blobs):
    model = quick(blobs().rename(columns={"a": "row"}), "row")
    assert list(model.out_of_fold()) == ["row", "row_input", "prediction", "far"]


def test_a_training_row_is_explained_from_the_others(customers):
    _, model = customers
    result = model.explain(id="c-41", columns="B")
    assert (result["row"], result["id"], result["left_out"]) == (42, "C-41", True)
    assert "C-41" not in [each["id"] for each in result["neighbors"]]
    assert list(result["cells"]) == list(result["neighbors"][0]["cells"]) == ["b"]
    assert model.explain(row=42, columns=["b"]) == result


def test_a_new_row_is_chosen_by_its_id(customers, blobs, monkeypatch):
    _, model = customers
    new = named(blobs(seed=1), 1000)
    monkeypatch.setattr(_read, "batch_rows", lambda n_columns: 64)
    new.loc[[5, 70], "customer_id"] = "c-1150"
    result = model.explain(new, id="C-1150")
    assert result == model.explain(new, 151)
    assert model.predict(new, neighbors=1)["neighbor_1"][150] == result["neighbors"][0]["id"]
    for frame, options, message in (
        (new, {"id": "c-1150"}, "2 rows of the data frame have .* rows 6, 71"),
        (new, {"id": 7}, 'No row of the data frame has "7" in column "customer_id"'),
        (new, {"id": "C-1150", "row": 1}, "not both"),
        (new[["a", "b"]], {"id": "C-1150"}, "which holds the ids"),
    ):
        with pytest.raises(ValueError, match=message):
            model.explain(frame, **options)


def test_a_dict_is_one_row(quick, blobs):
    days = pd.to_datetime("2024-01-01") + pd.to_timedelta(np.arange(200) * 37 % 101, "D")
    model = quick(blobs().assign(day=days.strftime("%d/%m/%Y")), "a", weights="distance")
    frame = pd.DataFrame({"b": [0.5], "y": ["no"], "day": pd.to_datetime(["2024-02-03"])})
    for day in date(2024, 2, 3), "03/02/2024", frame.day[0]:
        found = model.predict({"B": "0.5", "y": "no", "day": day})
        assert found["prediction"] == model.predict(frame)["prediction"]
    with pytest.warns(UserWarning, match='"b" is missing'):
        model.predict({"b": pd.NA, "y": "no", "day": day})
    with pytest.raises(ValueError, match=r'no column "\w+".* It also lacks "day"'):
        model.predict({"y": "no"})
    with pytest.raises(TypeError, match='"y" holds str'):
        model.predict({"b": [1, 2], "y": "no"})


@pytest.mark.parametrize("target", ["y", "a"])
def test_evaluate_checks_the_coverage_that_predict_gives(quick, blobs, target):
    model, new = quick(blobs(500), target, k=15), blobs(500, seed=1)
    with warnings.catch_warnings(action="error"):
        found = model.evaluate(new, coverage=0.9)["coverage"]
    each = pd.DataFrame(model.predict(new, coverage=0.9))
    if target == "y":
        held = [label in labels for label, labels in zip(new.y, each.prediction_set, strict=True)]
        sizes = each.prediction_set.map(len)
    else:
        held, sizes = new.a.between(each.lower, each.upper), each.upper - each.lower
    expected = {"asked": 0.9, "covered": np.mean(held), "mean_size": sizes.mean()}
    assert found == pytest.approx(expected)
    with pytest.warns(UserWarning, match="hold the truth for only"):
        model.evaluate(new.assign(a=new.a + 4), coverage=0.9)
