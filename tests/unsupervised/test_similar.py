import numpy as np
import pandas as pd
import pytest
from scipy.optimize import linear_sum_assignment
from sklearn.metrics.pairwise import haversine_distances

import nearkin
from nearkin.tables import _table
from nearkin.unsupervised import _assignment, _candidates

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def assert_nearest(found, distances, k):
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
    rows, ranks = np.nonzero(np.isfinite(np.take_along_axis(distances, nearest, 1)))
    assert found["row"].tolist() == (rows + 1).tolist()
    assert found["rank"].tolist() == (ranks + 1).tolist()
    assert found["neighbor_row"].tolist() == (nearest[rows, ranks] + 1).tolist()
    np.testing.assert_allclose(found["distance"], distances[rows, nearest[rows, ranks]], atol=1e-5)


def allowed(first, searched, same=(), before=None):
    mask = np.ones((len(first), len(searched)), bool)
    for name in same:
        a, b = first[name].fillna("a").to_numpy(str), searched[name].fillna("b").to_numpy(str)
        mask &= a[:, None] == b
    if before:
        mask &= first[before].to_numpy()[:, None] > searched[before].to_numpy()
    return mask


@pytest.mark.parametrize("alone", [True, False])
@pytest.mark.parametrize(
    "limits",
    [{}, {"same": ["town", "style"]}, {"before": "sold"}, {"same": ["town"], "before": "sold"}],
)
def test_neighbours_are_those_of_brute_force(houses, by_definition, monkeypatch, alone, limits):
    monkeypatch.setattr(_candidates, "_LEAST_STEP", 70)
    searched = houses(200)
    first = searched if alone else houses(90, 1)
    distances = by_definition(first, searched, 0.05, rooms=3)
    distances[~allowed(first, searched, **limits) | (distances > 1.9)] = np.inf
    if alone:
        np.fill_diagonal(distances, np.inf)
    other = None if alone else searched
    found = nearkin.similar(first, other, 4, weight={"rooms": 3}, within=1.9, **limits)
    assert_nearest(found, distances, 4)
    assert (found["house_id"] == first["house_id"].to_numpy()[found["row"] - 1]).all()
    assert (found["neighbor_house_id"] == [f"H0-{row - 1}" for row in found["neighbor_row"]]).all()


def test_ties_go_to_the_earlier_row_and_copies_are_not_the_row_itself():
    day = np.random.default_rng(0).integers(0, 9, 60)
    frame = pd.DataFrame({"kind": ["a", "b"] * 30, "day": day})
    distances = 1.0 * (np.arange(60)[:, None] % 2 != np.arange(60) % 2)
    np.fill_diagonal(distances, np.inf)
    assert_nearest(nearkin.similar(frame, columns="kind"), distances, 5)
    assert_nearest(nearkin.similar(frame, k=99, columns="kind"), distances, 99)
    distances[day[:, None] <= day] = np.inf
    assert_nearest(nearkin.similar(frame, columns="kind", before="day"), distances, 5)


def test_an_answer_depends_on_neither_the_batch_nor_the_threads(houses, monkeypatch):
    first, searched = (houses(n, n).assign(owner=lambda f: "Mr " + f.house_id) for n in (250, 80))
    whole = pd.DataFrame(nearkin.similar(first, searched, same="style"))
    one = nearkin.similar(first.iloc[[249]], searched, same="style")
    assert one["distance"].tolist() == whole["distance"][-5:].tolist()
    monkeypatch.setattr(_table, "BATCH_CELLS", 1)
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert whole.equals(pd.DataFrame(nearkin.similar(first, searched, same="style")))


def test_names_tolerate_typos():
    names = ["Margaret", "Jonathan", "Christopher", "Elizabeth", "Mohammed", "---"]
    typed = ["Margret", "jonathon", "Cristopher", "Elisabeth", "Muhammed", "---"]
    found = nearkin.similar(pd.DataFrame({"name": typed}), pd.DataFrame({"name": names}), 1)
    assert found["neighbor_name"].tolist() == names
    # Margret has 8 tokens and Margaret 9, and they share 5.
    assert found["distance"][[0, 5]] == pytest.approx([(1 - 5 / 72**0.5) ** 0.5, 0])


def test_what_is_left_out_is_warned_of(houses):
    first, searched = houses(30, 1).assign(garden=1.5), houses(40)
    first.loc[3, "town"] = "Derby"
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        found = nearkin.similar(first.drop(columns="rooms"), searched, same="town")
    said = " ".join(str(each.message) for each in caught)
    for text in '"rooms"', '"garden"', '"Derby" (row 4)', "Found no candidate", "no neighbour":
        assert text in said
    assert 4 not in found["row"]


def test_rows_of_blanks_are_no_duplicates():
    frame = pd.DataFrame({"id": [7, 3, 9, 4], "size": [1.5, None, 2.5, None]})
    with pytest.warns(UserWarning, match="rows 2, 4"):
        found = nearkin.similar(frame)
    assert (found["row"].tolist(), found["neighbor_row"].tolist()) == ([1, 3], [3, 1])


def test_a_column_that_is_constant_only_in_the_searched_table_counts():
    searched = pd.DataFrame({"size": [1.0, 2.5], "year": [2020, 2020]})
    assert nearkin.similar({"size": 1, "year": 1999}, searched, 1)["distance"] == pytest.approx([1])


def test_location_gives_kilometres():
    rng = np.random.default_rng(0)
    homes, shops = (pd.DataFrame(rng.uniform(-80, 80, (n, 2)), columns=["y", "x"]) for n in (40, 9))
    distances = 6371.0088 * haversine_distances(np.radians(homes), np.radians(shops))
    homes.loc[0, "x"] = shops.loc[2, "y"] = None
    distances[0] = distances[:, 2] = distances[distances > 5000] = np.inf
    assert_nearest(nearkin.similar(homes, shops, 3, location=("y", "x"), within=5000), distances, 3)


@pytest.mark.parametrize("distance", ["plain", "learned"])
def test_a_model_gives_its_own_neighbours(houses, distance):
    searched, first = houses(120), houses(5, 1).drop(columns="area")
    pins = {"p": 1, "scaler": "robust", "select": False} if distance == "plain" else {}
    model = nearkin.train(searched, "area", distance=distance, k=3, folds=2, **pins)
    found = nearkin.similar(first, searched, 3, model=model)
    explained = model.explain(first, 2)["neighbors"]
    assert found["distance"][3:6].tolist() == [each["distance"] for each in explained]


@pytest.mark.parametrize(
    ("n", "m", "same", "within"),
    [(60, 60, [], np.inf), (40, 90, ["town"], np.inf), (90, 30, [], np.inf), (70, 70, [], 0.9)],
)
def test_one_to_one_pairs_the_most_rows_at_the_least_distance(
    houses, by_definition, n, m, same, within
):
    first, searched = houses(n, 1), houses(m)
    first = pd.concat([first, first[:5]])
    distances = by_definition(first, searched, 0.05)
    distances[~allowed(first, searched, same) | (distances > within)] = 1e6
    best = distances[linear_sum_assignment(distances)]
    found = nearkin.similar(first, searched, one_to_one=True, same=same, within=within)
    assert len({*found["row"]}) == len({*found["neighbor_row"]}) == len(found["row"])
    assert len(found["row"]) == np.count_nonzero(best < 1e6)
    assert found["distance"].sum() == pytest.approx(best[best < 1e6].sum())
    paired = distances[found["row"] - 1, found["neighbor_row"] - 1]
    np.testing.assert_allclose(found["distance"], paired, atol=1e-5)


def test_one_to_one_refuses_too_many_pairs(houses, monkeypatch):
    monkeypatch.setattr(_assignment, "MAX_PAIRS", 100)
    with pytest.raises(ValueError, match="Narrow the choice with the same argument"):
        nearkin.similar(houses(50, 1), houses(50), one_to_one=True)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"k": 0}, "'k'"),
        ({"within": -1}, "0 or more"),
        ({"within": np.nan}, "0 or more"),
        ({"weight": {"area": -1}}, "must be a number from 0"),
        ({"same": "twon"}, 'Closest: "town"'),
        ({"show": "nothing"}, 'no column "nothing"'),
        ({"before": "town"}, "holds no numbers or dates"),
        ({"same": "sold", "before": "sold"}, "both the same and earlier"),
        ({"columns": "area", "drop": "area"}, "both dropped and to be used"),
        ({"location": ("area", "rooms")}, "latitudes from -90 to 90"),
        ({"location": ("area", "rooms"), "columns": "town"}, "Leave out the columns argument"),
        ({"one_to_one": True}, "two tables"),
        ({"other": pd.DataFrame({"z": [1.5, 2.5]})}, "none of the columns"),
    ],
)
def test_bad_arguments_are_refused(houses, arguments, message):
    with pytest.raises(ValueError, match=message):
        nearkin.similar(houses(20), **arguments)
