"""Scores by segment, and the page of an evaluation."""

import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="module")
def model(plain, sales):
    return plain(sales(), "price", drop="sold")


def test_each_segment_scores_as_its_rows_do(model, sales):
    new = sales(120, 1, 1000).assign(agent=["Ames", "Bell", None] * 40)
    new.loc[5, "price"] = None
    with pytest.warns(UserWarning, match="Left out 1 row"):
        result = model.evaluate(new, by=["agent", "district"], coverage=0.9)
    new = new.join(model.predict(new, coverage=0.9).to_frame()).dropna(subset="price")
    new = new.fillna({"agent": "(blank)"})
    assert len(result["segments"]) == 6
    for each in result["segments"]:
        rows = new[new[each["column"]] == each["value"]]
        errors = rows.prediction - rows.price
        assert each["rows"] == len(rows)
        assert each["metrics"]["mae"] == pytest.approx(errors.abs().mean())
        assert each["bias"] == pytest.approx(errors.mean())
        percent = 100 * (errors / rows.price).abs()
        assert each["percent_errors"]["median"] == pytest.approx(percent.median())
        assert each["coverage"]["covered"] == rows.price.between(rows.lower, rows.upper).mean()
    assert result.to_frame().rows.tolist() == [119, *(each["rows"] for each in result["segments"])]


@pytest.mark.parametrize(
    ("cells", "first", "n"),
    [
        (np.arange(100), "0 to 19", 5),
        (np.arange(100) % 3, "0", 3),
        (pd.date_range("2024-01-01", periods=100, freq="5min"), "2024-01-01 00:00", 9),
        (pd.date_range("2024-01-01", periods=100, freq="2h"), "2024-01-01", 9),
        (pd.date_range("2024-01-03", periods=100), "week of 2024-01-01", 15),
        (pd.date_range("2024-01-01", periods=100, freq="3D"), "2024-01", 10),
        (pd.date_range("2024-02-01", periods=100, freq="W"), "quarter from 2024-01", 8),
        (pd.date_range("2024-01-01", periods=100, freq="MS"), "2024", 9),
        ([None] * 100, "(blank)", 1),
    ],
)
def test_numbers_go_by_fifths_and_dates_by_period(model, sales, cells, first, n):
    segments = model.evaluate(sales(100, 1, 1000).assign(x=cells), by="x")["segments"]
    assert (segments[0]["value"], len(segments)) == (first, n)
    assert sum(each["rows"] for each in segments) == 100


def test_too_many_segments_and_no_such_column(model, sales):
    with pytest.raises(ValueError, match="1,100 values"):
        model.evaluate(sales(1100, 1, 1000), by="sale_id")
    with pytest.raises(ValueError, match='no column "agent"'):
        model.evaluate(sales(5, 1, 1000), by="agent")


def test_the_page_of_amounts(model, sales, tmp_path):
    new = sales(80, 1, 1000).assign(agent="<script>x</script>")
    new["lat"], new["long"] = np.random.default_rng(0).normal([47, -122], 0.1, (80, 2)).T
    model.evaluate(new, by="agent", report=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    for part in (
        "Errors in percent",
        "Errors on the map",
        "quarter from 2021-01",
        "By agent",
        "S-10",
    ):
        assert part in page
    assert "<script>" not in page
    model.evaluate(new.drop(columns=["lat", "sold"])[:1], report=tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "on the map" not in page
    assert "By period" not in page


def test_the_page_of_classes_with_an_unknown_one(plain, blobs, tmp_path):
    new = blobs(40, 1).assign(shop=["a", "b"] * 20)
    new.loc[0, "y"] = "perhaps"
    with pytest.warns(UserWarning, match="unknown"):
        result = plain(blobs(), "y").evaluate(new, by="shop", report=tmp_path / "page.html")
    assert np.mean([each["score"] for each in result["segments"]]) == pytest.approx(result["score"])
    assert "Calibration" in (tmp_path / "page.html").read_text()
