"""Under ``same`` and ``before``, only some training rows vote."""

import numpy as np
import pandas as pd
import pytest

RULES = {"same": "district", "before": "sold"}


def test_the_voters_are_the_nearest_that_the_rules_allow(plain, sales):
    old, new = sales(), sales(40, 1, 1000)
    model = plain(old, "price", drop=[], show=["district", "sold"], scaler="none")
    new = new[new.sold > "2020-04"]
    result = model.predict(new, neighbors=5, **RULES).to_frame()
    for label, row in new.iterrows():
        allowed = old[(old.district == row.district) & (old.sold < row.sold)]
        seconds = (pd.to_datetime(allowed.sold) - pd.Timestamp(row.sold)).dt.total_seconds()
        distances = np.hypot(allowed.area - row.area, seconds)
        voters = old.set_index("sale_id").loc[result.loc[label].filter(like="neighbor_")]
        assert set(voters.index) <= set(allowed.sale_id)
        assert result.prediction[label] == pytest.approx(voters.price.mean())
        farthest = distances[allowed.sale_id.isin(voters.index)].max()
        assert farthest == pytest.approx(distances.nsmallest(5).max())


def test_explain_shows_the_vote_that_predict_counts(prices, sales):
    new = sales(5, 1, 1000).assign(sold="2021-01-15")
    result = prices.predict(new, reasons=1, coverage=0.9, **RULES)
    for place, row in new.iterrows():
        explanation = prices.explain(new, place + 1, **RULES)
        cells = pd.DataFrame([each["cells"] for each in explanation["neighbors"]])
        assert (cells.district == row.district).all()
        assert (cells.sold < row.sold).all()
        assert len(cells) == result["comparables"][place]
        assert explanation["prediction"] == result["prediction"][place]
        assert result["reason_1"][place].startswith(explanation["reasons"][0]["column"])
    usual = prices.predict(new, coverage=0.9)
    assert (result["lower"] <= np.minimum(usual["lower"], result["prediction"])).all()
    assert (result["upper"] >= np.maximum(usual["upper"], result["prediction"])).all()


def test_a_training_row_is_explained_under_the_rules(prices, sales):
    row = sales().sort_values("sold").iloc[150]
    neighbors = prices.explain(id=row.sale_id, **RULES)["neighbors"]
    assert {each["cells"]["district"] for each in neighbors} == {row.district}
    assert max(each["cells"]["sold"] for each in neighbors) < row.sold


@pytest.mark.filterwarnings("ignore:.*unseen")
def test_a_row_with_too_few_says_so(prices, sales, tmp_path):
    early = sales().query("district == 'north'").sold.sort_values().unique()[2]
    new = sales(4, 1, 1000).assign(
        district=["north", "north", "west", None], sold=[early, *["2022-01-01"] * 3]
    )
    options = {"coverage": 0.9, "reasons": 1, "neighbors": 3, **RULES}
    with pytest.warns(UserWarning, match="3 rows have fewer than 5 comparables.*2 with none"):
        result = prices.predict(new, **options)
    assert result["comparables"][[0, 2, 3]].tolist() == [2, 0, 0]
    assert np.isnan(result["prediction"]).tolist() == [False, False, True, True]
    assert np.isnan(result["lower"][2])
    assert result["far"][2:].all()
    assert result["neighbor_3"][0] is result["neighbor_1"][2] is result["reason_1"][2] is None
    assert "just 2, too few" in repr(prices.explain(new, **RULES)).replace("\n", " ")
    with pytest.raises(
        ValueError, match=r'Row 3 has no comparable.*same "district" and an earlier'
    ):
        prices.explain(new, 3, **RULES)
    for name, read in ("out.csv", pd.read_csv), ("out.parquet", pd.read_parquet):
        with pytest.warns(UserWarning, match="comparables"):
            prices.write_predictions(new, tmp_path / name, **options)
        np.testing.assert_allclose(read(tmp_path / name).prediction, result["prediction"])


@pytest.mark.parametrize("labels", [(0, 1), ("no", "yes")])
def test_classes_by_a_column_that_is_only_shown(plain, blobs, tmp_path, labels):
    table = blobs(60).assign(shop_id=np.arange(60) // 2)
    table["y"] = np.where(table.y == "yes", labels[1], labels[0])
    model = plain(table, "y", group=False, id="shop_id")
    new = blobs(2, 1).assign(shop_id=[3, 77])
    with pytest.warns(UserWarning, match="comparables"):
        result = model.predict(new, same="shop_id", coverage=0.9)
    assert result[f"probability_{labels[1]}"][0] == (table.y[6:8] == labels[1]).mean()
    assert result["prediction"][1] is result["prediction_set"][1] is None
    with pytest.warns(UserWarning, match="comparables"):
        model.write_predictions(new, tmp_path / "out.csv", same="shop_id", coverage=0.9)
    assert (tmp_path / "out.csv").read_text().endswith(",,,,,True,0\n")


def test_an_added_district_has_comparables(prices, sales):
    with pytest.warns(UserWarning, match="unseen|drifted"):
        prices.add(sales(6, 1, 1000).assign(district="west"))
    row = sales(1, 2, 2000).assign(district="West")
    assert prices.predict(row, same="district", neighbors=1)["neighbor_1"][0].startswith("S-100")


def test_rules_that_cannot_be_followed(plain, sales):
    model, new = plain(sales(60), "price", drop="sold"), sales(3, 1)
    with pytest.raises(ValueError, match=r'doesn\'t hold it.*show="sold"'):
        model.predict(new, before="sold")
    with pytest.raises(ValueError, match="holds no numbers or dates"):
        model.predict(new, before="district")
    with pytest.raises(ValueError, match="target"):
        model.predict(new, same="price")
    with pytest.raises(ValueError, match='Closest: "district"'):
        model.predict(new, same="distrct")
