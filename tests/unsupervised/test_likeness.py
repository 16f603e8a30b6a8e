"""Rows that are alike come out near."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy.spatial.distance import cdist

import nearkin
from nearkin.columns import Text, upgraded_feature
from nearkin.columns._tokens import words_of
from nearkin.spaces import _mixed
from nearkin.tables import Column

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

_LETTERS = np.random.default_rng(0).choice(list("bcdfghlmprtvwaeiou"), (60, 2, 6))
NAMES = [" ".join(map("".join, words)).title() for words in _LETTERS]
SIZES = ["small", "medium", "large", "huge"]


def nearest(cell, cells, name="name", k=1):
    found = nearkin.similar({name: [cell]}, {name: cells}, k)
    return [cells[row - 1] for row in found["neighbor_row"]], found["distance"]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("O'Neil_2nd, JR.", "o neil 2nd jr"),
        ("José Nu\u0301n\u0303ez_Ñ", "jose nunez n"),
        ("Søren Łódź Straße Đức", "soren lodz strasse duc"),
        ("Ёлка Άλφα", "елка αλφα"),
        ("माला, தமிழ் น้ำ", "माला தமிழ் น้\u0e4d\u0e32"),
        ("co\u00adop \uff21\uff11", "coop a1"),
    ],
)
def test_words(text, words):
    assert words_of(text) == words.split()


def test_vowel_signs_count_and_accents_do_not():
    assert nearest("माला", [*NAMES, "लीमा"])[1] > 0.8
    found, distance = nearest("José Núñez", [*NAMES, "José Ortiz", "Jose Nunez"])
    assert (found, distance) == (["Jose Nunez"], 0)


def test_a_text_of_format_version_2_keeps_its_tokens():
    column = Column("name", ["माला", "लीमा", "snake_case 4-b"])
    old = Text.from_json(upgraded_feature({"kind": "text", "name": "name"})).read(column).values
    new = Text.fit(column)[1]
    assert (old == new).all(axis=1).tolist() == [False, False, True]


def test_common_words_count_for_little():
    firms = [f"{name.split()[0]} Trading Company Limited" for name in NAMES] + ["Kesh Trading"]
    assert nearest("Kesh Trading Company Limited", firms)[0] == ["Kesh Trading"]


@pytest.mark.parametrize(
    ("one", "other", "distance"),
    [
        *(("Norvane", typed, 0.05**0.5) for typed in ("Norvane.", "NOR-VANE", "Nörvane")),
        ("U.K.", "UK", 0.05**0.5),
        *((*pair, 1) for pair in [("C", "C++"), ("Type A", "Type A-"), ("1.5 litre", "15 litre")]),
        *(
            (*pair, 1)
            for pair in [("<5 years", ">5 years"), ("-1000x", "1000x"), ("मालाएं", "मेलाएं")]
        ),
    ],
)
def test_labels_that_differ_only_in_stops_or_accents_are_nearly_the_same(one, other, distance):
    assert nearest(other, [one, other, "else"] * 9, k=10)[1][-1] == pytest.approx(distance)
    assert nearest(other, [one, "else"] * 9)[1] == pytest.approx(distance // 1)


@pytest.mark.parametrize("name", ["phone", "Mobile No", "contact"])
@pytest.mark.parametrize("spelt", [int, lambda n: f"({str(n)[:3]}) {str(n)[3:6]}-{str(n)[6:]}"])
def test_codes_are_compared_by_their_digits(name, spelt):
    others = np.random.default_rng(0).integers(2 * 10**9, 10**10, 60).tolist()
    cells = list(map(spelt, [*others, 9195550102, 6175550178]))
    found = nearkin.similar({name: [9175550178]}, {name: cells}, 1, columns=name)
    assert found["neighbor_row"] == 62


def test_what_is_taken_for_a_code():
    random = np.random.default_rng(0)
    digits = np.c_[np.full(60, 4), random.integers(0, 10, (60, 6))]
    digits = np.c_[digits, -(digits @ [3, 1, 3, 1, 3, 1, 3]) % 10]
    codes = {
        "item": digits @ 10 ** np.arange(7, -1, -1),
        "phone_number": random.integers(10**6, 10**7, 60),
        "fax": [f"917-555-{n:04}" for n in random.permutation(9999)[:60]],
    }
    amounts = {
        "seen": random.integers(16 * 10**8, 17 * 10**8, 60),
        "revenue": random.lognormal(22, 1, 60).astype(int),
        "price": random.integers(10**7, 10**8, 60),
        "mobile": random.integers(0, 900, 60),
        "phone_sales": random.integers(10**6, 10**7, 60),
    }
    kinds = nearkin.TableEncoder().fit(pd.DataFrame(codes | amounts)).kinds_
    assert kinds == dict.fromkeys(codes, "code") | dict.fromkeys(amounts, "number")


@pytest.mark.parametrize(
    "frame",
    [
        lambda cells: pd.DataFrame({"size": pd.Categorical(cells, SIZES, ordered=True)}),
        lambda cells: pa.table({"size": pa.array(pd.Categorical(cells, SIZES, ordered=True))}),
        lambda cells: pl.DataFrame({"size": pl.Series(cells, dtype=pl.Enum(SIZES))}),
    ],
)
def test_an_ordered_category_keeps_its_order(frame):
    searched = frame(["medium", "small", "large"])
    found = nearkin.similar({"size": ["huge"]}, searched)
    assert found["neighbor_row"].tolist() == [3, 1, 2]
    assert found["distance"] == pytest.approx(np.array([1, 2, 3]) * 0.75**0.5)
    encoder = pickle.loads(pickle.dumps(nearkin.TableEncoder().fit(searched)))
    distances = cdist(encoder.transform(frame(["huge"])), encoder.transform(searched))
    assert np.sort(distances[0]) == pytest.approx(found["distance"])
    unordered = nearkin.similar({"size": ["huge"]}, searched, categorical="size")
    assert unordered["distance"] == pytest.approx([1, 1, 1])


def test_bins_of_pandas_are_ordered():
    frame = pd.DataFrame({"age": pd.cut([5, 95, 45, 15], range(0, 101, 10))})
    assert nearkin.similar(frame)["neighbor_row"][:3].tolist() == [4, 3, 2]


@pytest.mark.parametrize("cells", [np.arange(60.0) ** 3, NAMES[::-1], ["a", "b", "c"] * 20])
def test_a_blank_is_no_evidence_of_likeness(cells):
    frame = pd.DataFrame({"name": NAMES, "one": cells, "two": cells})
    gapped = pd.DataFrame({"name": [NAMES[-1], "Ann Stranger", "Bo Copy", "Bo Copy"]})
    found = nearkin.similar(pd.concat([frame, gapped]), k=1)
    assert found["neighbor_row"][[60, 62]].tolist() == [60, 64]
    assert found["distance"][[60, 62]] == pytest.approx([0.1**0.5, 0])


def test_a_copy_comes_before_a_row_with_more_cells():
    frame = pd.DataFrame({"a": [1.5, 1.5, 1.5, 4], "b": [2.5, None, None, 7]})
    assert nearkin.similar(frame, within=0)["row"].tolist() == [2, 3]


def test_an_unticked_box_is_a_value():
    frame = pd.DataFrame({"size": [1.5, 1.5, 1.6, 9], "sale": [None, "x", None, "x"]})
    assert nearkin.similar(frame, k=1)["neighbor_row"][0] == 3


def test_fill_goes_by_the_cells_that_both_rows_have():
    random = np.random.default_rng(0)
    level = np.r_[95, random.uniform(10, 20, 20), random.uniform(0, 100, 300)]
    frame = pd.DataFrame(level[:, None] + random.normal(0, 0.5, (321, 12))).add_prefix("x")
    frame.iloc[:21, 2:] = None
    assert nearkin.fill(frame)["x1"][0] == frame["x1"][0]
    assert nearkin.fill(frame)["x5"][0] == pytest.approx(95, abs=3)
    frame.iloc[0, 1] = None
    assert nearkin.fill(frame)["x1"][0] == pytest.approx(95, abs=3)


def test_a_row_that_shares_no_cell_gets_the_median_or_the_commonest():
    frame = pd.DataFrame(
        {
            "size": [*np.arange(31) + 0.5, None, None, None],
            "kind": ["a"] * 12 + ["b"] * 19 + [None] * 3,
            "apart": [None] * 32 + [1.5, 2.5],
        }
    )
    filled = nearkin.fill(frame)
    assert (filled["size"][31:].tolist(), filled["kind"][31:].tolist()) == ([15.5] * 3, ["b"] * 3)


@pytest.mark.parametrize("most_dense", [0, 30])
def test_dense_and_sparse_rows_with_blanks_are_searched_exactly(
    houses, by_definition, monkeypatch, most_dense
):
    monkeypatch.setattr(_mixed, "_MOST_DENSE_AXES", most_dense)
    first, searched = houses(60, 1).assign(area=np.nan, sold=pd.NaT), houses(300)
    distances = by_definition(first, searched, 0.05, area=3)
    found = nearkin.similar(first, searched, 4, weight={"area": 3})
    unshared = searched[["rooms", "town", "sold"]].notna().to_numpy()
    unshared = first[["rooms", "town", "sold"]].isna().to_numpy() * 1 @ unshared.T
    best = np.lexsort([unshared, distances.round(6)])[:, :4]
    assert found["neighbor_row"].tolist() == (best.ravel() + 1).tolist()
    assert found["distance"] == pytest.approx(np.take_along_axis(distances, best, 1).ravel(), 1e-5)
