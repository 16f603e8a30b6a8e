import lzma
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline

import nearkin


def test_distances_are_those_of_the_definition(houses, by_definition):
    fitted, new = houses(80).dropna(), houses(30, 1)
    new.loc[0, "town"] = "Derby"
    encoder = pickle.loads(pickle.dumps(nearkin.TableEncoder(weight={"area": 2}).fit(fitted)))
    with pytest.warns(UserWarning, match="unseen in the fitted table"):
        points = encoder.transform(new[new.columns[::-1]])
    expected = by_definition(new, fitted, area=2)
    np.testing.assert_allclose(cdist(points, encoder.transform(fitted)), expected, atol=1e-5)


def test_text_is_sparse_and_gives_the_same_points_when_dense(houses):
    frame = houses(200).assign(owner=lambda f: "Mr " + f.house_id)
    points = nearkin.TableEncoder().fit_transform(frame)
    assert (
        points.toarray() == nearkin.TableEncoder(sparse_output=False).fit_transform(frame)
    ).all()


def test_it_serves_in_a_pipeline_and_names_its_output(houses):
    frame = houses(80)
    y = frame["area"] + 50 * (frame["style"] == "villa")
    pipeline = clone(make_pipeline(nearkin.TableEncoder(), Ridge(0.01)))
    assert pipeline.fit(frame, y).score(frame, y) > 0.999
    encoded = nearkin.TableEncoder().set_output(transform="pandas").fit_transform(frame)
    assert (encoded["style=villa"] > 0).equals(frame["style"] == "villa")
    assert (encoded["rooms is blank"] > 0).equals(frame["rooms"].isna())
    with pytest.raises(ValueError, match='no column "area"'):
        pipeline.predict(frame.drop(columns="area"))
    with pytest.raises(nearkin.NotFittedError):
        nearkin.TableEncoder().transform(frame)


def test_a_pickle_of_format_version_2_opens():
    """The fixture, which is never regenerated, holds an encoder, two rows and their points."""
    encoder, rows, points = pickle.loads((Path(__file__).parent / "encoder-2.pickle").read_bytes())
    assert encoder.transform(pd.DataFrame(rows)).tolist() == points


def test_one_that_had_been_used_opens_too_and_new_pickles_name_no_private_class():
    with lzma.open(Path(__file__).parent / "encoder-2-used.pickle.xz") as file:
        encoder, rows, points, names = pickle.load(file)
    again = pickle.dumps(encoder)
    assert re.findall(rb"nearkin\.[a-z_.]+", again) == [b"nearkin.base._public"]
    for each in encoder, pickle.loads(again):
        assert each.transform(pd.DataFrame(rows)).tolist() == points
        assert each.get_feature_names_out().tolist() == names
