"""Reading in batches, and writing."""

import csv
import subprocess
import sys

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


def test_text_cannot_become_a_formula_and_reads_back_as_it_was(tmp_path):
    formulas = ["=1+1", "+A1", "-1+1", "@SUM(A1)", "\t=1", "\uff1d1", "-cmd|x!y", "-f(2)", "-$A$1"]
    formulas += ["-ve", "-2+3 m", "+1-555-0100", "@ann"]
    harmless = ["-1.5", "-1,5", "+1e-3", "-", "a=b", "-3.8 C", "-2 m/s", "+1 (555) 010-0100"]
    harmless += ["'-1'", "a\r=1"]
    column = Column("=name", formulas + harmless)
    write_table(path := tmp_path / "out.csv", [Table([column, Column("n", range(len(column)))])])
    with path.open(newline="", encoding="utf-8") as file:
        cells = [row[0] for row in csv.reader(file)]
    assert cells == ["'=name", *("'" + cell for cell in formulas), *harmless]
    assert read_table(path).column("=name").text.tolist() == column.text.tolist()
    write_table(tmp_path / "again.csv", read_batches(path))
    assert (tmp_path / "again.csv").read_bytes() == path.read_bytes()


@pytest.mark.parametrize(
    "content", [b',x, x ,x,"a\nb"\n0,1,2,3,4\n1,5,6,7,9\n', b"1,a\n2,b\n3,a\n"]
)
def test_the_header_is_written_as_it_was_read(tmp_path, content):
    (tmp_path / "in.csv").write_bytes(content)
    write_table(tmp_path / "out.csv", read_batches(tmp_path / "in.csv"))
    assert (tmp_path / "out.csv").read_bytes() == content


def test_text_is_read_and_written_without_pyarrow(tmp_path):
    (tmp_path / "in.csv").write_text("x,y\n1,a\n2,b\n")
    program = (
        "import sys, nearkin.tables as t; t.write_table(None, t.read_batches('in.csv'));"
        "t.read_table({'x': 1}); sys.exit('pyarrow' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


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
