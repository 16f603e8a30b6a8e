import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from nearkin.tables import ReadOptions, read_table


@pytest.mark.parametrize("source", ["pandas", "list", "large list", "fixed"])
def test_long_lists_are_spelled_as_short_ones(source):
    random = np.random.default_rng(0)
    rows = random.normal(size=(600, 70)) * 10.0 ** random.integers(-9, 22, (600, 70))
    rows[0, :4] = 0.0, -0.0, 3.0, np.inf
    cells = rows.tolist()
    cells[550] = None
    kinds = {"large list": pa.large_list(pa.float64()), "fixed": pa.list_(pa.float64(), 70)}
    table = pa.table({"vector": pa.array(cells, kinds.get(source))})
    table = pd.DataFrame({"vector": cells}) if source == "pandas" else table
    text = read_table(table, ReadOptions()).column("vector").text
    assert text.tolist() == [str(cell or "") for cell in cells]
