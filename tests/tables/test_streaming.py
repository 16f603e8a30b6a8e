"""Reading in batches, and writing."""

import csv

import numpy as np
import pyarrow.parquet as pq
import pytest

from nearkin.tables import Column, Table, _table, read_batches, read_table, write_table


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(_table, "BATCH_CELLS", 1000)


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("n_rows", [99, 100, 101, 120, 121, 1200])
def test_batches_add_up_to_the_table(tmp_path, n_rows):
    lines = [f"{i};{i},5;{'é' if i > 110 else 'e'};;;,\n" for i in range(n_rows)]
    (path := tmp_path / "long.csv").write_text(
        "id;x;kind;blank;;,,\n" + "".join(lines) + "Total;7;;;;\n", "utf-8"
    )
    batches, whole = list(read_batches(path)), read_table(path)
    assert max(map(len, batches)) <= 100
    assert all(batch.names == ["id", "x", "kind", "blank"] for batch in batches)
    assert whole.column("x").numbers().values.tolist() == [i + 0.5 for i in range(n_rows)]
    for name in whole.names:
        cells = [cell for batch in batches for cell in batch.column(name).text]
        assert cells == whole.column(name).text.tolist()
    assert sum("Total" in note for batch in batches for note in batch.notes) == 1


@pytest.mark.usefixtures("small_batches")
def test_batches_come_before_the_file_is_read_to_its_end(tmp_path):
    (path := tmp_path / "long.csv").write_text("x,y\n" + "1,2\n" * 5000 + "1,2,3\n")
    batches = read_batches(path)
    assert len(next(batches)) == 100
    with pytest.raises(ValueError, match="line 5,002"):
        list(batches)


@pytest.mark.usefixtures("small_batches")
def test_a_late_cell_in_a_column_that_was_left_out_is_not_lost_silently(tmp_path):
    (path := tmp_path / "long.csv").write_text("x,,y\n" + "1,,2\n" * 500 + "1,late,2\n")
    with pytest.raises(ValueError, match="column2"):
        list(read_batches(path))


@pytest.mark.usefixtures("small_batches")
@pytest.mark.parametrize("name", ["out.csv", "out.tsv", "out.csv.gz", "it's out.parquet"])
def test_what_is_written_reads_back(tmp_path, name):
    rng = np.random.default_rng(0)
    table = Table(
        [
            Column('x"; --', rng.normal(size=900)),
            Column("n", np.ma.masked_less(np.arange(900) % 800, 2)),
            Column("text", [""] * 450 + ["01", 'a,"b"\nc', "é"] * 150),
        ]
    )
    write_table(tmp_path / name, read_batches(table))
    back = read_table(tmp_path / name)
    assert back.names == table.names
    for written, read in zip(table.columns, back.columns, strict=True):
        assert read.text.tolist() == written.text.tolist()
    assert [path.name for path in tmp_path.iterdir()] == [name]


def test_parquet_keeps_types(tmp_path):
    columns = [Column("n", [1, 2]), Column("ok", [True, False]), Column("text", ["=1", ""])]
    write_table(tmp_path / "out.parquet", [Table(columns)])
    assert pq.read_table(tmp_path / "out.parquet").to_pylist() == [
        {"n": 1, "ok": True, "text": "=1"},
        {"n": 2, "ok": False, "text": None},
    ]


def test_text_cannot_become_a_formula(capsys):
    formulas = ["=1+1", "+A1", "-1+1", "@SUM(A1)", "\t=1", "\uff1d1"]
    harmless = ["-1.5", "-1,5", "+1e-3", "-", "a=b"]
    write_table(None, [Table([Column("=name", [*formulas, *harmless, "a\r=1"])])])
    cells = [row[0] for row in csv.reader(capsys.readouterr().out.splitlines(True))]
    assert cells == ["'=name", *("'" + cell for cell in formulas), *harmless, "a\r=1"]


def test_text_cannot_command_a_terminal(capsys, monkeypatch):
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    write_table(None, [Table([Column("x", ["\x1b[2J"])])])
    assert capsys.readouterr().out == "x\n\\x1b[2J\n"


@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_failure_while_writing_leaves_the_old_file(tmp_path, name):
    def failing():
        yield Table([Column("x", [1])])
        raise ValueError("a bad row")

    (tmp_path / name).write_text("old")
    with pytest.raises(ValueError, match="a bad row"):
        write_table(tmp_path / name, failing())
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_a_format_that_is_not_written_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.csv, \.tsv or \.parquet"):
        write_table(tmp_path / "out.xlsx", [])
