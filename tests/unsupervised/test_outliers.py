import numpy as np
import pandas as pd
import pytest

import nearkin


def test_the_score_is_the_relative_mean_distance(houses, by_definition):
    frame = houses(150)
    means = np.sort(by_definition(frame, frame), axis=1)[:, 1:8].mean(axis=1)
    found = nearkin.outliers(frame, 7)
    np.testing.assert_allclose(found["score"], means / means.mean(), rtol=1e-5)
    assert found["row"].tolist() == list(range(1, 151))
    assert found["house_id"].tolist() == frame["house_id"].tolist()


@pytest.mark.parametrize("with_text", [False, True])
def test_an_odd_row_comes_first_with_its_cell(houses, with_text):
    frame = houses(150)
    frame.loc[17, "area"] = 900
    if with_text:
        frame["owner"] = "Mr " + frame["house_id"]
    found = nearkin.outliers(frame)
    assert found["score"].argmax() == 17
    assert (found["reason_1"][17], found["reason_2"][17]) == ("area = 900", None)
    assert set(found["reason_1"][found["score"] <= 1]) == {None}


def test_rows_that_all_have_copies_score_0():
    assert not nearkin.outliers(pd.DataFrame({"kind": ["a", "b"] * 20}))["score"].any()
