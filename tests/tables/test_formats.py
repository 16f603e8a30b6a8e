"""Workbooks, ARFF, Parquet, data frames and the real files."""

import os
import threading
from datetime import date
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from nearkin.tables import Dialect, Expected, ReadOptions, read_table

REAL = Path(__file__).parents[3] / "shared" / "tables"
SHAPES = {
    "iris.data": (150, 5),
    "penguins.csv": (344, 8),
    "seeds_dataset.txt": (210, 8),
    "wdbc-kaggle-data.csv": (569, 32),
    "titanic.csv": (891, 12),
    "pima-diabetes.csv": (768, 9),
    "winequality-red.csv": (1599, 12),
    "adult.test": (3861, 15),
    "credit-g.arff": (1000, 21),
    "Bank_Personal_Loan_Modelling.xlsx": (5000, 14),
    "AirQualityUCI.csv": (9357, 15),
    "watermelon-gbk.csv": (17, 9),
}


def rows(table):
    return [list(row) for row in zip(*(column.text for column in table.columns), strict=True)]


@pytest.mark.skipif(not REAL.is_dir(), reason="the real tables are not beside the checkout")
@pytest.mark.parametrize("name", SHAPES)
def test_real_files_read_to_their_true_shape(name):
    table = read_table(REAL / name)
    assert (len(table), len(table.columns)) == SHAPES[name]


@pytest.fixture
def workbook(tmp_path):
    book = openpyxl.Workbook()
    book.active.title = "Notes"
    for line in range(30):
        book.active.append([f"Remark {line}"])
    data = book.create_sheet("Data")
    data["B2"] = "Survey"
    data.append([])
    for row in [
        ["zip", "mass", "day", "ok"],
        ["01234", 1.234, date(2024, 1, 2), True],
        ["20095", 3, date(2024, 3, 4), False],
        ["80331", "#N/A", date(2024, 5, 6), True],
        ["Total", 4.234],
    ]:
        data.append([None, *row])
    small = book.create_sheet("New")
    small.append(["p", "q"])
    small.append([7, 9])
    book.create_sheet("Blank")
    book.save(tmp_path / "book.csv")  # The content tells the format, whatever the name.
    return tmp_path / "book.csv"


def test_a_workbook_is_read_from_the_sheet_with_the_data(workbook):
    table = read_table(workbook)
    assert table.names == ["zip", "mass", "day", "ok"]
    assert rows(table)[0] == ["01234", "1.234", "2024-01-02", "True"]
    assert_array_equal(table.column("mass").numbers().values, [1.234, 3, np.nan])
    assert 'sheet "Data"' in table.notes[0]
    assert '"Notes", "New"' in table.notes[1]
    assert 'row 2 ("Survey")' in table.notes[2]


EXPECTED = Expected(["p", "q"], "", True, Dialect(), {"p", "q"}, {})


@pytest.mark.parametrize("options", [{"sheet": "new"}, {"sheet": 3}, {"expected": EXPECTED}])
def test_another_sheet_can_be_chosen(workbook, options):
    assert rows(read_table(workbook, ReadOptions(**options)))[0] == ["7", "9"]


@pytest.mark.parametrize(("sheet", "message"), [("Old", 'It has "Notes", "Data"'), (4, "is empty")])
def test_a_wrong_sheet_is_explained(workbook, sheet, message):
    with pytest.raises(ValueError, match=message):
        read_table(workbook, ReadOptions(sheet=sheet))


def test_a_cell_merged_over_rows_belongs_to_each(tmp_path):
    book = openpyxl.Workbook()
    for row in ["kind", "size"], [None, "x", "y"], ["a", 1.234, "1,5"], [None, 2.345, "2,5"]:
        book.active.append([None, *row])
    for cells in "B1:B2", "C1:D1", "B3:B4":
        book.active.merge_cells(cells)
    book.save(tmp_path / "book.xlsx")
    table = read_table(tmp_path / "book.xlsx")
    assert (table.names, rows(table)[1][0]) == (["kind", "x", "y"], "a")
    assert [column.numbers().values[0] for column in table.columns[1:]] == [1.234, 1.5]


ARFF = """% A comment
@RELATION test
@attribute 'body mass' NUMERIC
@attribute kind{ 'a, b', c}
@attribute\tnote string

@DATA
1.5, 'a, b', "it's"
% Another
?,c,'it\\'s',{2}
{0 3, 2 'x y'}
2 c z
"""


def test_arff_with_quotes_weights_and_sparse_rows(read):
    table = read(ARFF)
    assert table.names == ["body mass", "kind", "note"]
    assert rows(table) == [
        ["1.5", "a, b", "it's"],
        ["?", "c", "it's"],
        ["3", "a, b", "x y"],
        ["2", "c", "z"],
    ]


@pytest.mark.parametrize("line", ["1,c", "{7 1}"])
def test_a_bad_arff_row_is_named(read, line):
    with pytest.raises(ValueError, match="line 13"):
        read(ARFF + line)


FRAME = pd.DataFrame(
    {
        "id": pd.array([2**60 + 1, None, 3], "Int64"),
        "mass": [0.1, np.nan, 2],
        'a "name"; --': ["é", None, "01"],
        "kind": pd.Categorical(["u", None, "v"]),
        "ok": pd.array([True, None, False], "boolean"),
        "at": pd.to_datetime(["1970-01-01 01:01", None, "1970-01-02 01:00"]).tz_localize("CET"),
        "price": [Decimal("1.50"), None, Decimal("2.25")],
        "blank": [None] * 3,
    }
)


@pytest.mark.parametrize("kind", ["pandas", "polars", "lazy", "arrow", "parquet"])
def test_typed_sources_read_alike(kind, tmp_path):
    path = tmp_path / "part=1" / "it's [1].parquet"
    path.parent.mkdir()
    FRAME.set_axis([7, 3, 5]).to_parquet(path)
    source = {
        "pandas": FRAME,
        "polars": pl.from_pandas(FRAME),
        "lazy": pl.from_pandas(FRAME).lazy(),
        "arrow": pa.Table.from_pandas(FRAME),
        "parquet": path,
    }[kind]
    table = read_table(source)
    assert table.names == list(FRAME)[:-1]
    assert rows(table)[0][:5] == [str(2**60 + 1), "0.1", "é", "u", "True"]
    assert all(column.missing.tolist() == [False, True, False] for column in table.columns)
    assert_array_equal(table.column("at").dates().values, [60, np.nan, 86400])
    assert_array_equal(table.column("price").numbers().values, [1.5, np.nan, 2.25])


def test_pandas_names_may_be_numbers_or_repeat_and_cells_may_be_mixed():
    table = read_table(pd.DataFrame([[1, "a", 2.0], [2, 5, pd.NA]], columns=[0, "x", "x"]))
    assert table.names == ["0", "x", "x_2"]
    assert rows(table) == [["1", "a", "2"], ["2", "5", ""]]


def test_what_is_no_table_is_refused():
    with pytest.raises(TypeError, match="got ndarray"):
        read_table(np.eye(2))


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_read(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_text, args=["x,y\n1,2\n"], daemon=True).start()
    assert rows(read_table(pipe))[0] == ["1", "2"]
