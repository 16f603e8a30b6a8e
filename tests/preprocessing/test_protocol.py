"""Every transformer works wherever scikit-learn's does."""

import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.utils import estimator_checks as checks

from nearkin import preprocessing

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(params=preprocessing.__all__)
def transformer(request):
    return getattr(preprocessing, request.param)()


def dense(transformer):
    if "sparse_output" in transformer.get_params():
        transformer.set_params(sparse_output=False)
    return transformer


def test_passes_check_estimator(transformer):
    checks.check_estimator(transformer, on_skip=None)


@pytest.mark.parametrize(
    "check",
    [
        checks.check_dataframe_column_names_consistency,
        checks.check_get_feature_names_out_error,
        checks.check_transformer_get_feature_names_out,
        checks.check_transformer_get_feature_names_out_pandas,
        checks.check_set_output_transform,
        checks.check_set_output_transform_pandas,
        checks.check_global_output_transform_pandas,
        checks.check_set_output_transform_polars,
    ],
)
def test_names_its_columns_and_returns_frames(transformer, check):
    check(type(transformer).__name__, dense(transformer))


def test_keeps_names_and_index_through_a_scikit_learn_pipeline(transformer):
    frame = pd.DataFrame({"a": [1.0, 2, np.nan], "b": [5.0, 3, 5]}, index=[7, 8, 9])
    pipeline = make_pipeline(preprocessing.SimpleImputer(), dense(transformer))
    result = pipeline.set_output(transform="pandas").fit_transform(frame)
    assert list(result.index) == [7, 8, 9]
    assert list(result.columns) == list(pipeline.get_feature_names_out())
    assert {name[0] for name in result.columns} == {"a", "b"}
