"""Rows as Python holds them go in, and results come out as JSON, frames, text and HTML."""

import datetime
import json
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import nearkin
from nearkin.columns import Reader
from nearkin.model import space_of

pytestmark = pytest.mark.filterwarnings("ignore:.*training row")


@pytest.fixture(scope="module")
def model(plain, sales):
    return plain(sales(), "price")


@pytest.mark.parametrize(
    "convert",
    [
        lambda t: t.to_dict("records"),
        lambda t: t.to_dict("list"),
        lambda t: json.loads(t.to_json(orient="records", date_format="iso")),
        lambda t: [row.dropna().to_dict() for _, row in t.iterrows()],
        lambda t: {name: column.to_numpy() for name, column in t.items()},
        lambda t: dict(t.items()),
        lambda t: pl.from_pandas(t).to_dict(),
        lambda t: pa.table(t).to_pylist(),
        lambda t: nearkin.fill(pa.table(t), columns="price"),
    ],
)
def test_every_form_of_rows_gives_the_same(model, sales, convert):
    new = sales(6, 1, 1000).astype({"sold": "M8[s]"})
    new.loc[1, "area"] = new.loc[2, "district"] = new.loc[3, "sold"] = None
    expected = model.predict(new)["prediction"]
    np.testing.assert_array_equal(model.predict(convert(new))["prediction"], expected)
    assert model.predict(new.iloc[4]).to_frame().prediction.to_dict() == {4: expected[4]}


@pytest.mark.parametrize(
    ("rows", "error", "message"),
    [
        ([[1, 2]], TypeError, "item 1 is list"),
        ({"area": [1], "district": "north"}, TypeError, '"district" holds str'),
        ({"area": {0: 1}}, TypeError, '"area" holds dict'),
        ([{"area": [1, 2]}], TypeError, '"area" has a list'),
        ({"area": [1], "district": ["a", "b"]}, ValueError, "differ in length"),
        ([], ValueError, "no rows"),
    ],
)
def test_what_is_no_table(model, rows, error, message):
    with pytest.raises(error, match=message):
        model.predict(rows)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("decimal", ".,")
def test_a_single_row_reads_as_it_does_among_others(plain, tmp_path, decimal):
    random = np.random.default_rng(0)
    table = pd.DataFrame({"x": random.normal(size=40), "n": random.integers(0, 50, 40)})
    table["label"] = random.choice(["1", "NA", "Yes", "a b", "007"], 40)
    table["day"] = [f"{1 + i % 28:02}/{1 + i % 12:02}/2020" for i in range(40)]
    table.loc[:1, "n"] = -999
    table.assign(y=range(40, 0, -1)).to_csv(
        tmp_path / "t.csv", sep=";", decimal=decimal, index=False
    )
    schema = space_of(plain(tmp_path / "t.csv", "y", keep=list(table), time=False))[0]
    cells = [1, 7, -0.0, 2.5, -999, "-999", "1.250", "1,250", "12", "1", "007", "NA", "yes", "Yes"]
    cells += [" 3", "", None, True, 10**30, np.inf, np.float32(0.1), "é", "a b", "1e3", "2021-02"]
    cells += ["2021-02-03", "2021-02-30", "2021-13-01", "2021-02-03T04:05:06", "2021-02-03 24:00"]
    cells += ["03/02/2021", datetime.date(2021, 2, 3), datetime.datetime(2021, 2, 3, 4, 5, 6, 7)]

    def first(rows):
        try:
            return next(Reader(schema, {}).batches(rows)).values[0].tolist()
        except ValueError as error:
            return str(error).replace("the list", "the dict")

    picks = [[at] * 4 for at in range(len(cells))] + random.integers(
        len(cells), size=(150, 4)
    ).tolist()
    for pick in picks:
        row = {name: cells[at] for name, at in zip(table, pick, strict=True)}
        np.testing.assert_equal(first(row), first([row, row]), err_msg=str(row))


def test_a_named_index_is_the_id(plain, sales):
    old, new = (
        t.rename(columns={"sale_id": "lot"}).set_index("lot") for t in (sales(), sales(9, 1, 900))
    )
    old.index = pd.Index(np.random.default_rng(0).permutation(300) * 7 % 1000, name="lot")
    model = plain(old)
    assert (model.summary["target"], model.summary["dropped"]) == ("price", ["lot"])
    assert model.out_of_fold()["lot"].tolist() == old.index.astype(str).tolist()
    assert model.explain(new, id="S-0903")["row"] == 4
    assert model.add(new)["ids"] == new.index.tolist()
    assert model.remove(old.index[:2]) == 2
    assert nearkin.outliers(new)["lot"].tolist() == new.index.tolist()
    found = nearkin.similar(new, old, 2)
    assert found["neighbor_lot"].tolist() == old.index[found["neighbor_row"] - 1].tolist()
    assert found.to_frame().index.tolist() == found["lot"].tolist() == new.index.repeat(2).tolist()
    pd.testing.assert_frame_equal(nearkin.fill(new).to_frame(), new)


def test_an_index_of_addresses_is_not_kept(plain, sales):
    table = sales(60).drop(columns="sale_id")
    table.index = pd.Index([f"u{n}@example.org" for n in range(60)], name="who")
    assert b"example.org" not in pickle.dumps(plain(table))


def test_every_result_turns_into_json_and_a_frame(plain, blobs):
    new = blobs(12, 1).set_axis(pd.MultiIndex.from_product([[1, 2], list("abcdef")]))
    model = plain(blobs(), "y")
    gappy = new.assign(a=new.a.where(new.a > 0), when=pd.to_datetime([None, *["2024-05-06"] * 11]))
    by_row = [
        model.predict(new, coverage=0.9, reasons=1),
        nearkin.outliers(new),
        nearkin.fill(gappy),
    ]
    for result in by_row:
        assert result.to_frame().index.equals(new.index)
    assert json.loads(by_row[2].to_json())["when"][:2] == [None, "2024-05-06T00:00:00.000000"]
    others = [model.summary, model.out_of_fold(), model.explain(new), model.evaluate(new, by="y")]
    for result in *by_row, *others, nearkin.similar(new), model.add(new):
        assert isinstance(result, nearkin.Result)
        assert list(json.loads(result.to_json(), parse_constant=pytest.fail)) == list(result)
        assert len(result.to_frame()) >= 1
        again = pickle.loads(pickle.dumps(result))
        assert (type(again), again.to_json()) == (type(result), result.to_json())


def test_displays_are_short_and_text_stays_text(plain):
    random, evil = np.random.default_rng(0), "<img src=x onerror=1>\x1b[2J"
    table = pd.DataFrame(random.normal(size=(200, 60))).add_prefix("<b>")
    table[f"y{evil}"] = np.where(table["<b>0"] + table["<b>1"] > 0, evil, "$a$")
    model = plain(table, k=60)
    explanation = model.explain(row=1)
    for each in model, explanation, model.summary, model.evaluate(table, by="<b>0"):
        page = each._repr_html_()
        assert len(page) < 10_000
        assert "&lt;img" in page
        assert not any(part in page for part in ("<img", "<b>", "\x1b"))
    for text in repr(model), repr(explanation):
        assert len(text) < 3000
        assert "\x1b" not in text
