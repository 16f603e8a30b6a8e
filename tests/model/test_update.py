"""A model learns and forgets rows without being trained again."""

import pickle
import shutil
import threading
import weakref
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import nearkin

FIXTURES = Path(__file__).parent / "fixtures"
pytestmark = pytest.mark.filterwarnings("ignore:.*training row")


def saved(model, path):
    model.save(path)
    return path.read_bytes()


def test_an_updated_model_is_knn_over_the_rows_that_it_holds(plain):
    random = np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(260, 3)), columns=["a", "b", "y"])
    model = plain(table[:100], "y", scaler="none")
    assert model.add(table[100:180])["ids"] == list(range(101, 181))
    assert model.remove(["3, 4", 150]) == 3
    model.add(table[180:200].to_dict("records"))
    held, new = table[:200].drop([2, 3, 149]), table[200:]
    reference = KNeighborsRegressor(5).fit(held[["a", "b"]], held.y)
    np.testing.assert_allclose(model.predict(new)["prediction"], reference.predict(new[["a", "b"]]))
    assert model.out_of_fold()["row"].tolist() == (held.index + 1).tolist()


def test_added_rows_are_scored_first_and_then_vote(prices, sales):
    new = sales(60, 1, 1000)
    before = prices.evaluate(new, coverage=0.8)
    result = prices.add(new, coverage=0.8)
    assert {key: result[key] for key in before} == before
    assert result["updates"] == prices.summary["updates"]
    assert result["updates"]["score"] == before["score"]
    assert prices.predict(new, neighbors=1)["neighbor_1"].tolist() == new.sale_id.tolist()
    assert prices.evaluate(new)["training_rows"] == 60
    assert "S-1000" not in [each["id"] for each in prices.explain(id="S-1000")["neighbors"]]


def test_the_saved_model_answers_as_the_updated_one(prices, sales, tmp_path):
    prices.add(sales(40, 1, 1000).assign(district="west"))
    prices.remove(["S-0001", "S-1001"])
    prices.save(tmp_path / "m.kin")
    options = {"coverage": 0.9, "reasons": 2, "neighbors": 2}
    expected = prices.predict(sales(20, 2, 2000), **options).to_json()
    for other in nearkin.load(tmp_path / "m.kin"), pickle.loads(pickle.dumps(prices)):
        assert other.predict(sales(20, 2, 2000), **options).to_json() == expected
    nearkin.report.write_report(prices, tmp_path / "m.html")
    assert "S-0001" not in (tmp_path / "m.html").read_text()


def test_an_update_frees_the_rows_that_it_replaces_at_once(prices, sales):
    prices.predict(sales(20, 2, 2000), reasons=1, same="district")
    old = weakref.ref(prices._state.rows)
    prices.add(sales(1, 1, 1000))
    assert old() is None


def test_new_rows_win_ties(plain):
    model = plain(pd.DataFrame({"colour": ["red", "blue"] * 30, "y": ["a", "b"] * 30}), "y")
    model.add({"colour": ["red"] * 4, "y": ["b"] * 4})
    assert model.predict({"colour": "red"})["prediction"].tolist() == ["b"]


def test_a_forgotten_row_leaves_no_cell(quick, sales, tmp_path):
    table = sales(120).astype({"area": object}).assign(agent="Okoro")
    table.loc[7] = ["S-SECRET", "Hidden Vale", "ask Quentin", "2021-03-09", 987654.0, "Zebedee"]
    with pytest.warns(UserWarning, match="Quentin"):
        model = quick(table, "price", distance="learned", show="agent")
    model.add(sales(1, 1, 500).assign(district="Outer Reach", agent="Yolanda", email="a@b.org"))
    cells = [b"S-SECRET", b"Hidden Vale", b"Quentin", b"987654", b"Zebedee"]
    cells += [np.float64(987654).tobytes(), b"Outer Reach", b"Yolanda", b"S-0500"]
    content = saved(model, tmp_path / "m.kin")
    assert all(cell in content for cell in cells)
    assert b"a@b.org" not in content
    model.remove(["S-SECRET", "S-0500"])
    for content in saved(model, tmp_path / "m.kin"), pickle.dumps(model):
        assert [cell for cell in cells if cell in content] == []
    with pytest.warns(UserWarning, match="unseen"):
        explanation = model.explain(table.loc[7].drop("area").to_dict() | {"area": 80})
    assert 8 not in [each["row"] for each in explanation["neighbors"]]
    with pytest.raises(ValueError, match="was removed"):
        model.explain(row=8)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.drop(columns="price"), 'no column "price"'),
        (lambda t: t.drop(columns="area"), 'no column "area"'),
        (lambda t: t.assign(price=t.price.where(t.index != 4)), "row 5 .* no value"),
        (lambda t: t.assign(price=1e200), "beyond"),
        (lambda t: t.assign(area=[*t.area[:-1], "large"]), r'"large" \(row 10\)'),
        (lambda t: t.assign(sale_id="S-9"), "several rows have"),
        (lambda t: t.assign(sale_id=[*t.sale_id[:-1], "S-0005"]), '"S-0005" already'),
        (lambda t: t[:0], "no rows"),
    ],
)
def test_bad_rows_change_nothing(plain, sales, tmp_path, change, message):
    model = plain(sales(60), "price")
    before = saved(model, tmp_path / "m.kin")
    with pytest.raises(ValueError, match=message):
        model.add(change(sales(10, 1, 1000)))
    assert saved(model, tmp_path / "m.kin") == before


def test_other_refusals(plain, blobs):
    model, new = plain(blobs(40), "y"), blobs(20, 1)
    with pytest.raises(ValueError, match=r'"maybe" .* new class'):
        model.add(new.assign(y="maybe"))
    model.add(new)
    with pytest.raises(ValueError, match="has 20 of these 20 rows already"):
        model.add(new)
    with pytest.raises(ValueError, match='no row of the model has "61" as its number'):
        model.remove([1, 61])
    with pytest.raises(ValueError, match="too few"):
        model.remove(range(1, 60))
    assert model.remove([]) == 0
    assert model.summary["training_rows"] == 60
    model.remove(range(1, 58))
    assert len(model.explain(new)["neighbors"]) == model.summary["params"]["k"] == 3


def test_a_row_without_an_id_gets_one(plain, sales):
    model = plain(sales(60), "price")
    assert model.add(sales(1, 1).drop(columns="sale_id"))["ids"] == ["row 61"]
    assert model.remove("row 61") == 1
    assert model.add(sales(1, 1).drop(columns="sale_id"))["ids"] == ["row 62"]


def test_intervals_follow_the_added_rows(plain):
    def rows(n, seed, noise):
        random = np.random.default_rng(seed)
        x = random.uniform(0, 10, n)
        return {"x": x, "y": x + random.normal(0, noise, n)}

    def covered(noise):
        return model.evaluate(rows(2000, 99, noise), coverage=0.9)["coverage"]["covered"]

    model = plain(rows(1500, 0, 0.5), "y")
    model.add(rows(1, 1, 0.5))
    assert covered(0.5) == pytest.approx(0.9, abs=0.03)
    with pytest.warns(UserWarning, match="hold the truth for only"):
        assert covered(2) < 0.6
    for seed in range(2, 12):
        model.add(rows(100, seed, 2))
    assert covered(2) == pytest.approx(0.9, abs=0.04)
    assert np.isfinite(model.predict({"x": 1}, coverage=0.999)["upper"]).all()


def test_updating_beats_the_frozen_model_where_rows_drift(plain):
    random = np.random.default_rng(0)
    day, x = np.arange(600), random.normal(size=600)
    table = pd.DataFrame({"day": day, "x": x, "y": x + day / 60 + random.normal(0, 0.2, 600)})
    model = plain(table[:300], "y", time="day")
    frozen = model.evaluate(table[300:])["metrics"]["mae"]
    updated = [model.add(table[at : at + 20])["metrics"]["mae"] for at in range(300, 600, 20)]
    assert np.mean(updated) < frozen / 2


def test_a_known_person_is_scored_as_a_new_one(plain):
    def visits(seed):
        people = np.repeat(np.arange(40), 3)
        x, y = np.random.default_rng(0).normal(size=(2, 40))[:, people]
        noise = np.random.default_rng(seed).normal(0, 1e-3, 120)
        return pd.DataFrame({"patient_id": [f"P{n}" for n in people], "x": x + noise, "y": y})

    model = plain(visits(1), "y", k=1)
    assert model.add(visits(2))["score"] < 0.2
    assert model.remove("P3") == 6


def test_threads_predict_while_another_adds(prices, sales):
    new, row = sales(40, 1, 1000).to_dict("records"), sales(1, 2, 2000).iloc[0].to_dict()

    def answer(model):
        return model.predict(row, coverage=0.9, neighbors=1).to_json()

    alone = pickle.loads(pickle.dumps(prices))
    valid, seen, done = {answer(alone)}, [], threading.Event()
    for each in new:
        alone.add(each)
        valid.add(answer(alone))

    def serve():
        while not done.is_set():
            try:
                seen.append(answer(prices))
            except Exception as error:
                seen.append(error)

    threads = [threading.Thread(target=serve) for _ in range(2)]
    for thread in threads:
        thread.start()
    try:
        for each in new:
            prices.add(each)
    finally:
        done.set()
        for thread in threads:
            thread.join()
    assert seen
    assert set(seen) <= valid
    assert answer(prices) == answer(alone)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    "path", sorted(FIXTURES.rglob("*.kin")), ids=lambda p: "/".join(p.parts[-2:])
)
def test_models_of_every_version_can_be_updated(path, tmp_path):
    model = nearkin.load(shutil.copy(path, tmp_path))
    first, n_rows = model.explain(), model.summary["training_rows"]
    n_removed = model.remove(first["id"] or first["row"])
    model.add(first["cells"])
    model.save(tmp_path / "updated.kin")
    updated = nearkin.load(tmp_path / "updated.kin")
    assert updated.summary["training_rows"] == n_rows - n_removed + 1
    rows = [each["row"] for each in updated.explain(first["cells"])["neighbors"]]
    assert rows[0] > n_rows
    assert first["row"] not in rows
