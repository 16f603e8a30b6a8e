"""A column of lists is taken for rows."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from nearkin import Index

ROWS = np.random.default_rng(0).normal(size=(30, 3))
COLUMNS = {
    "pandas": pd.Series,
    "pandas arrays": lambda rows: pd.Series([row and np.array(row) for row in rows]),
    "pandas arrow": lambda rows: pd.Series(rows, dtype=pd.ArrowDtype(pa.list_(pa.float64()))),
    "polars": pl.Series,
    "arrow": pa.array,
    "arrow chunks": lambda rows: pa.chunked_array([rows[:2], rows[2:]]),
}
FIXED = {
    "polars array": lambda rows: pl.Series(rows, dtype=pl.Array(pl.Float64, 3)),
    "arrow fixed": lambda rows: pa.array(rows, pa.list_(pa.float64(), 3)),
}


@pytest.mark.parametrize("kind", COLUMNS | FIXED)
def test_lists_are_rows(kind):
    column = (COLUMNS | FIXED)[kind]
    index = Index(column(ROWS[:20].tolist()))
    index.add(column(ROWS[20:].tolist()))
    found = index.query(column(ROWS.tolist())[5:], 3)
    np.testing.assert_array_equal(found, Index(ROWS).query(ROWS[5:], 3))


@pytest.mark.parametrize("kind", COLUMNS | FIXED)
def test_nulls_are_refused(kind):
    column = (COLUMNS | FIXED)[kind]
    with pytest.raises(ValueError, match="row 1 is null"):
        Index(column([[1.0, 2.0, 3.0], None, [4.0, 5.0, 6.0]]))
    with pytest.raises(ValueError, match="row 1, column 2"):
        Index(column([[1.0, 2.0, 3.0], [1.0, 2.0, None], [4.0, 5.0, 6.0]]))


@pytest.mark.parametrize("kind", COLUMNS)
def test_ragged_lists_are_refused(kind):
    with pytest.raises(ValueError, match="row 0 has 2 values and row 2 has 1"):
        Index(COLUMNS[kind]([[1.0, 2.0], [3.0, 4.0], [5.0]]))
