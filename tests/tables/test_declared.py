"""What a source types or declares is never overruled by a guess."""

import pickle
import zipfile
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from nearkin.tables import ReadOptions, read_batches, read_table, with_answers, write_table


def rows(table):
    return [list(row) for row in zip(*(column.text for column in table.columns), strict=True)]


def workbook(path, rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    book.save(path / "book.xlsx")
    return path / "book.xlsx"


def parquet(path, table):
    pq.write_table(table, path / "table.parquet")
    return path / "table.parquet"


@pytest.mark.parametrize("decimal", [None, ","])
@pytest.mark.parametrize("last", ["3,5", 3.5])
def test_typed_numbers_keep_their_value(tmp_path, read, decimal, last):
    cells = [1.234, 2.345, 4.125, last]
    sources = [workbook(tmp_path, [["x"], *zip(cells)]), pd.DataFrame({"x": cells})]
    if last == 3.5:
        exact = pa.table({"x": [Decimal(str(cell)) for cell in cells]})
        (tmp_path / "a.arff").write_text(
            "@relation r\n@attribute x real\n@data\n1.234\n2.345\n4.125\n3.5"
        )
        sources += [exact, parquet(tmp_path, exact), tmp_path / "a.arff"]
    for source in sources:
        column = read_table(source, ReadOptions(decimal=decimal)).column("x")
        assert column.numbers().values.tolist() == [1.234, 2.345, 4.125, 3.5]


def test_arff_is_read_as_declared(read):
    table = read(
        "@relation r % a comment\n"
        '@attribute day date "yy-MM-dd" % it\'s odd\n'
        "@attribute at date \"dd MMM yyyy 'at' HH:mm\"\n"
        "@attribute region {EU,NA,'?',50%} % the regions\n"
        "@attribute code {1,2}\n"
        "@data\n"
        "24-01-02,'02 Jan 2024 at 00:00',NA,1 % first\n"
        "?,?,?,2%second one\n"
        "24-01-02,'02 Jan 2024 at 00:00','?',1\n"
        "24-01-02,'02 Jan 2024 at 00:00',50%,1\n"
    )
    seconds = datetime(2024, 1, 2, tzinfo=UTC).timestamp()
    for name in ("day", "at"):
        assert_array_equal(table.column(name).dates().values, [seconds, np.nan, seconds, seconds])
    labels, codes = table.column("region").categories()
    assert (labels, codes.tolist()) == (["50%", "?", "NA"], [2, -1, 1, 0])
    assert (table.column("code").kind, table.column("code").categories()[0]) == (
        "category",
        ["1", "2"],
    )


def test_a_duration_is_its_seconds(tmp_path):
    spans = [timedelta(minutes=90), None, timedelta(days=2, milliseconds=500)]
    frame = pd.DataFrame({"x": spans, "n": [1, 2, 3]})
    sources = [frame, frame.astype(object), pl.from_pandas(frame), pa.table(frame)]
    sources.append(workbook(tmp_path, [["x", "n"], *zip(spans, [1, 2, 3], strict=True)]))
    for unit in ("ms", "us", "ns"):
        pl.from_pandas(frame).cast({"x": pl.Duration(unit)}).write_parquet(tmp_path / unit)
        sources.append(tmp_path / unit)
    sources.append(parquet(tmp_path, pa.table(frame)))
    for source in [*sources, Path(__file__).parent / "interval.parquet"]:
        assert_array_equal(
            read_table(source).column("x").numbers().values, [5400, np.nan, 172800.5]
        )


@pytest.mark.parametrize(("unit", "ticks"), [("s", 1), ("ms", 10**3), ("ns", 10**9)])
def test_the_unit_of_a_duration_is_declared(tmp_path, unit, ticks):
    table = pa.table({"x": pa.array([1, 2], pa.duration(unit)), "n": [1, 2]})
    for source in table, table.to_pandas(), parquet(tmp_path, table):
        assert [c.declared.ticks_per_second for c in read_table(source).columns] == [ticks, None]


def test_dates_and_zoned_times_are_written_to_csv_as_they_are_meant(tmp_path, capsys):
    times = pd.to_datetime(["2024-01-01 10:00", "2024-07-01 10:00"]).tz_localize("America/New_York")
    frame = pd.DataFrame({"day": times.date, "at": times, "clock": times.time})
    for source in frame, pl.from_pandas(frame), parquet(tmp_path, pa.table(frame)):
        write_table(None, read_batches(source))
        assert capsys.readouterr().out.split()[1:] == [
            "2024-01-01,2024-01-01T10:00:00-05:00,10:00:00",
            "2024-07-01,2024-07-01T10:00:00-04:00,10:00:00",
        ]


@pytest.mark.parametrize("index", [[7, 3, 5], pd.Index(list("abc"), name="key"), range(4, 7)])
def test_the_index_and_types_of_pandas_survive_beside_answers(tmp_path, index):
    frame = pd.DataFrame({0: pd.array([1, None, 3], "Int8"), 1: [0.5, 1, 2]}, index=index)
    frame.to_parquet(tmp_path / "in.parquet")
    write_table(tmp_path / "out.parquet", read_batches(tmp_path / "in.parquet"))
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "out.parquet"), frame)
    table = with_answers(read_table(tmp_path / "in.parquet"), {"0": np.array(list("xyz"))})
    write_table(tmp_path / "out.parquet", [table])
    written = pd.read_parquet(tmp_path / "out.parquet")
    assert written.index.equals(frame.index)
    assert (list(written), written["0"].tolist()) == (["0_input", "1", "0"], list("xyz"))


def test_a_type_that_parquet_lacks_is_written_as_text(tmp_path):
    frame = pd.DataFrame({"bin": pd.cut([1, 5], [0, 2, 9]), "mixed": ["a", 1]})
    write_table(tmp_path / "out.parquet", read_batches(frame))
    written = pq.read_table(tmp_path / "out.parquet").to_pydict()
    assert written == {"bin": ["(0, 2]", "(2, 9]"], "mixed": ["a", "1"]}


def test_arrays_in_a_frame_read_as_from_parquet(tmp_path):
    frame = pd.DataFrame(
        {"n": [np.array([1, 2]), None], "x": [np.array([1.0, 2.5])] * 2, "s": [["a", "b"], []]}
    )
    tables = [read_table(s) for s in (frame, pa.table(frame), parquet(tmp_path, pa.table(frame)))]
    for table in tables:
        assert rows(table) == [
            ["[1, 2]", "[1.0, 2.5]", "[a, b]"],
            ["", "[1.0, 2.5]", "[]"],
        ]


def test_labels_and_categories_of_typed_sources_stand(tmp_path):
    frame = pd.DataFrame({"region": ["NA", None, "EU"], "code": pd.Categorical([1, 2, 1])})
    polars = pl.from_pandas(frame.astype({"code": str}).astype({"code": "category"}))
    for source in frame, polars, parquet(tmp_path, pa.table(frame)):
        region, code = read_table(source).columns
        assert (region.missing.tolist(), code.kind) == ([False, True, False], "category")


def test_newer_arrow_types_and_names_that_differ_in_case(tmp_path):
    columns = {
        "a": pa.array(["x", None], pa.string_view()),
        "A": pa.array(np.array([0.5, 3], np.float16)),
        "inner": [{"a": 1}, {"a": 2}],
        "wide": pa.array([Decimal("1.25"), None], pa.decimal256(50, 2)),
    }
    for source in pa.table(columns), pa.record_batch(columns), parquet(tmp_path, pa.table(columns)):
        table = read_table(source)
        assert table.names == list(columns)
        assert table.column("a").text.tolist() == ["x", ""]
        assert table.column("A").numbers().values.tolist() == [0.5, 3]
        assert_array_equal(table.column("wide").numbers().values, [1.25, np.nan])
        write_table(tmp_path / "out.parquet", [table.take([1, 0])])
        assert pq.read_table(tmp_path / "out.parquet").to_pylist()[::-1] == (
            pa.table(columns).to_pylist()
        )


def test_a_cell_merged_in_opendocument_belongs_to_each_row(tmp_path):
    def cell(text, spans=""):
        inner = f"<text:p>{text}</text:p>"
        return f'<table:table-cell office:value-type="string" {spans}>{inner}</table:table-cell>'

    covered = "<table:covered-table-cell/>"
    rows = [cell("n") + cell("kind"), cell(1) + cell("a", 'table:number-rows-spanned="3"')]
    rows += [cell(2) + covered, cell(3) + covered, cell(4) + cell("b")]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            '<table:table table:name="S">'
            + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
            + "</table:table></office:spreadsheet></office:body></office:document-content>",
        )
    assert read_table(tmp_path / "book.ods").column("kind").text.tolist() == list("aaab")


def test_a_newer_spreadsheet_error_is_a_gap(tmp_path):
    path = workbook(tmp_path, [["x", "y"], [1, 2], ["#N/A", 3], [4, 5]])
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "new.xlsx", "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b"#N/A", b"#SPILL!"))
    assert read_table(tmp_path / "new.xlsx").column("x").missing.tolist() == [False, True, False]


@pytest.mark.parametrize("step", ["1D", "1h", "1500ms"])
def test_times_are_written_in_one_form(tmp_path, monkeypatch, step):
    monkeypatch.setattr("nearkin.tables._table.BATCH_CELLS", 1000)
    times = pd.date_range("2024-01-01", periods=3, freq=step)
    frame = pd.DataFrame({"at": times[[0] * 500 + [1, 2]], "n": 1})
    sources = [frame, parquet(tmp_path, pa.table(frame))]
    if step != "1500ms":
        sources.append(workbook(tmp_path, [["at", "n"], *frame.itertuples(index=False)]))
    for source in sources:
        write_table(tmp_path / "out.csv", read_batches(source))
        written = pd.read_csv(tmp_path / "out.csv")["at"]
        assert written.str.len().nunique() == 1
        assert (pd.to_datetime(written) == frame["at"]).all()


def test_a_released_pickle_of_a_table_opens():
    table, options = pickle.loads((Path(__file__).parent / "table-1.pickle").read_bytes())
    assert (len(table), options.decimal) == (12, ",")
    length = read_table(table, options).column("length")
    assert np.isnan(length.numbers().values).tolist() == [i == 5 for i in range(12)]
