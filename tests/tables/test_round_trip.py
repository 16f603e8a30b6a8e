"""Random tables of every kind of column come through `fill` with only their blanks changed."""

import csv
import gzip
import io
import json
import random
from datetime import date, time, timedelta
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import nearkin
from nearkin.cli import main
from nearkin.tables import _table

pytestmark = [
    pytest.mark.filterwarnings("ignore::UserWarning"),
    pytest.mark.parametrize("seed", range(2)),
]

N_ROWS = 120
TEXTS = {
    "amount": ["1.50", "-2", "3e2", "007.5", " 4", "+5.25 ", "0.1000000000000000055"],
    "price": ["$1,200.50", "$3", "($4.00)"],
    "heat": ["-3.8 C", "12 C", "+4.5 C"],
    "rate": ["51.6#", "12.0*", "3"],
    "zip": ["01234", "20095", "00501"],
    "serial": [str(2**63 + 1), "9007199254740993"],
    "day": ["31/01/2024", "1/2/2024", "28/02/2023"],
    "when": ["2024-01-01 10:00:00", "2024-07-01T10:00:00.123456789-04:00"],
    "phone": ["020 7946 0000", "+44 20 7946 0001", "+1 (555) 010-0100"],
    "region": ["NA", "EU", "APAC"],
    "test": ["'-ve", "'+ve", "None", " Yes", "yes ", "TRUE"],
    "note": ['say "hi", then; go', "two\nlines", "a\ttab", "two  spaces", "Łódź 北京", "it's 50%"],
}
LINE_ENDS = ["one\r\ntwo", "one\rtwo", " ends, in a space "]
TYPED = {
    "int8": (pa.int8(), [-128, 3, 127]),
    "int64": (pa.int64(), [2**60 + 1, -7, 2**53 + 1]),
    "uint64": (pa.uint64(), [2**64 - 1, 1]),
    "float32": (pa.float32(), [0.1, -0.0, 3.5]),
    "float64": (pa.float64(), [0.1, 2.0, float("nan"), -1e-300]),
    "flag": (pa.bool_(), [True, False]),
    "text": (pa.large_string(), [" a ", "", "NA", "=1+1", "'=1", "é\r\n"]),
    "binary": (pa.large_binary(), [b"\xff\0", b"", b"abc"]),
    "decimal": (pa.decimal128(30, 9), [Decimal("1.500000000"), Decimal(f"{10**20}.000000001")]),
    "date": (pa.date32(), [date(2024, 1, 1), date(1900, 2, 28)]),
    "clock": (pa.time64("ns"), [time(10), time(23, 59, 59, 5)]),
    "naive": (pa.timestamp("ms"), [0, 86_400_000]),
    "nanos": (pa.timestamp("ns"), [1, 1_700_000_000_123_456_789]),
    "zoned": (pa.timestamp("ns", "America/New_York"), [1, 1_720_000_000 * 10**9]),
    "span": (pa.duration("us"), [timedelta(days=2, microseconds=1), timedelta(minutes=-90)]),
    "list": (pa.large_list(pa.float32()), [[0.5, 1.0], [], [2.0]]),
    "struct": (pa.struct({"a": pa.int32(), "b": pa.bool_()}), [{"a": 1, "b": True}, {"a": 2}]),
    "kind": (pa.dictionary(pa.int32(), pa.string()), ["u", "v", "NA"]),
}


@pytest.fixture(autouse=True)
def several_batches(monkeypatch):
    monkeypatch.setattr(_table, "BATCH_CELLS", 1)
    monkeypatch.setattr("nearkin.tables._parquet.batch_rows", lambda n_columns: 20)


def command(*arguments):
    with pytest.raises(SystemExit) as end:
        main(["fill", *map(str, arguments)])
    assert end.value.code == 0


def draw(rng, values, blank):
    share = rng.choice([0, 0.1])
    return [blank if rng.random() < share else rng.choice(values) for _ in range(N_ROWS)]


def text_columns(seed, more=()):
    rng = random.Random(seed)
    kinds = {**TEXTS, "note": [*TEXTS["note"], *more]}
    columns = {name: draw(rng, kinds[name], "") for name in rng.sample(list(kinds), len(kinds))}
    return {**columns, "x": [str(i) if i % 7 else "" for i in rng.sample(range(900), N_ROWS)]}


def typed_table(seed):
    rng = random.Random(seed)
    columns = {
        name: pa.array(draw(rng, cells, None), kind) for name, (kind, cells) in TYPED.items()
    }
    columns["x"] = pa.array([i / 8 if i % 7 else None for i in rng.sample(range(900), N_ROWS)])
    return pa.table({name: columns[name] for name in rng.sample(list(columns), len(columns))})


def save_text(path, columns):
    rows = [list(columns), *zip(*columns.values(), strict=True)]
    if path.suffix == ".xlsx":
        book = openpyxl.Workbook()
        for row in rows:
            book.active.append([cell or None for cell in row])
        book.save(path)
    elif path.suffix == ".arff":
        lines = ["@relation r", *(f"@attribute {name} string" for name in columns), "@data"]
        for row in rows[1:]:
            lines.append(",".join(json.dumps(c, ensure_ascii=False) if c else "?" for c in row))
        path.write_text("\n".join(lines), "utf-8")
    else:
        delimiter = {".tsv": "\t", ".txt": ";"}.get(path.suffix, ",")
        csv.writer(text := io.StringIO(), delimiter=delimiter).writerows(rows)
        content = text.getvalue().encode()
        path.write_bytes(gzip.compress(content) if path.suffix == ".gz" else content)


def assert_only_blanks_changed(before, after, blanks):
    """Each blank stays as it was, or becomes a cell of its column. Those of x all do."""
    assert list(after) == list(before)
    for name in before:
        known = {cell for cell in before[name] if cell not in blanks}
        for old, new in zip(before[name], after[name], strict=True):
            assert new == old or (old in blanks and new in known), name
    assert blanks.isdisjoint(after["x"])


def assert_arrow_kept(before, after):
    def spelt(table):
        return {name: list(map(repr, table[name].to_pylist())) for name in table.column_names}

    assert_only_blanks_changed(spelt(before), spelt(after), {"None", "nan", "''", "b''"})
    for old, new in zip(before.schema.types, after.schema.types, strict=True):
        assert new == old or (old, new) == (pa.large_string(), pa.string())


@pytest.mark.parametrize("ending", ["csv", "tsv", "txt", "csv.gz", "xlsx", "arff"])
def test_text_comes_back(tmp_path, seed, ending):
    columns = text_columns(seed, LINE_ENDS if ending != "xlsx" else ())
    save_text(path := tmp_path / f"in.{ending}", columns)
    blank = "?" if ending == "arff" else ""
    filled = {name: [c or "" for c in cells] for name, cells in nearkin.fill(path).items()}
    assert_only_blanks_changed(columns, filled, {""})
    output = ["out.csv", "out.tsv"][seed]
    command(path, "-o", tmp_path / output)
    with (tmp_path / output).open(newline="", encoding="utf-8") as file:
        written = zip(*csv.reader(file, delimiter=",\t"[seed]), strict=True)
    assert {n: [c * (c != blank) for c in cells] for n, *cells in written} == filled


def test_parquet_comes_back(tmp_path, capsys, seed):
    pq.write_table(typed_table(seed), path := tmp_path / "in.parquet", row_group_size=50)
    command(path, "-o", tmp_path / "out.parquet")
    before, after = pq.read_table(path), pq.read_table(tmp_path / "out.parquet")
    assert after.schema == before.schema
    assert_arrow_kept(before, after)
    filled = nearkin.fill(path)
    assert_arrow_kept(before, pa.table(filled))
    frame = pd.DataFrame(filled)
    assert frame["zoned"].equals(after["zoned"].to_pandas())
    assert frame["int64"].tolist() == after["int64"].to_pylist()
    command(path, "--json")
    spelt = json.loads(capsys.readouterr().out)
    for name in "nanos", "date", "decimal":
        assert spelt[name] == [None if c is None else str(c) for c in after[name].to_pylist()]


def test_an_arrow_table_comes_back(seed):
    table = typed_table(seed)
    table = table.append_column("view", table["text"].cast(pa.string_view()))
    filled = nearkin.fill(table)
    assert list(filled.pop("view")) == list(filled["text"])
    assert_arrow_kept(table.drop_columns("view"), pa.table(filled))


def test_a_polars_frame_comes_back(seed):
    frame = pl.from_arrow(typed_table(seed))
    frame = frame.with_columns(
        size=pl.col("kind").cast(pl.String).cast(pl.Enum(["v", "NA", "w", "u"]))
    )
    filled = pl.DataFrame(nearkin.fill(frame))
    assert filled.schema == frame.schema
    assert_arrow_kept(frame.to_arrow(), filled.to_arrow())


@pytest.mark.parametrize("types", [None, pd.ArrowDtype])
def test_a_pandas_frame_comes_back(seed, types):
    rng = random.Random(seed)
    frame = typed_table(seed).to_pandas(types_mapper=types)
    sizes = pd.CategoricalDtype(["small", "unused", "large"], ordered=True)
    for name, values, dtype in [
        ("size", ["large", "small"], sizes),
        ("grade", [1, 2], "category"),
        ("nullable", [2**60 + 1, 3], "Int64"),
        ("ticked", [True, False], "boolean"),
        ("month", ["2024-01", "2023-12"], "period[M]"),
        ("objects", ["a ", "b"], object),
        ("mixed", ["a", 1, 2.5], object),
        (0, [1.5, 2.5], "float32"),
    ]:
        frame[name] = pd.Series(draw(rng, values, None), dtype=dtype)
    result = nearkin.fill(frame)
    assert isinstance(result[0], np.ndarray)
    filled = pd.DataFrame(result)
    assert filled.dtypes.equals(frame.dtypes)
    assert filled["x"].notna().all()
    for name, column in frame.items():
        kept = [cell is not None and str(cell) not in ("", "b''", "nan") for cell in column]
        kept = np.array(kept) & column.notna()
        pd.testing.assert_series_equal(filled[name][kept], column[kept], check_exact=True)
