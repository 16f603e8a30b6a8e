"""The command as a process: where its output goes, and what a signal leaves behind."""

import gzip
import os
import signal
import subprocess
import sys

import pandas as pd
import pytest

from nearkin.base._atomic import atomic_path
from nearkin.model import load, train
from nearkin.report import write_report

TABLE = pd.DataFrame({"x": [i / 7 for i in range(40)], "y": ["Zoë"] * 20 + ["北京"] * 20})


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("a.csv", index=False)
    train("a.csv", k=1, p=2, scaler="standard", weights="uniform").save("m.kin")
    return tmp_path


def nearkin(*arguments):
    return [sys.executable, "-m", "nearkin", *arguments]


@pytest.mark.parametrize("output", [[], ["-o", "/dev/stdout"]] if os.name == "posix" else [[]])
def test_standard_output_is_appended_to_in_utf_8_whatever_the_locale(folder, output):
    (folder / "log").write_text("earlier\n")
    ascii_only = {**os.environ, "LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    with open("log", "ab") as log:
        command = nearkin("predict", "m.kin", "a.csv", *output)
        subprocess.run(command, stdout=log, env=ascii_only, check=True, stderr=subprocess.DEVNULL)
    lines = (folder / "log").read_text("utf-8").splitlines()
    assert (lines[0], len(lines)) == ("earlier", 42)
    assert lines[2].startswith("0.0,Zoë,Zoë")


def test_a_file_is_never_replaced_by_one_of_another_kind(folder):
    model = load("m.kin")
    (folder / "iris.data").write_text("1,2,a\n3,4,b\n")
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for name in ("a.csv", "iris.data"):
        with pytest.raises(ValueError, match="holds a table"):
            model.save(name)
    with pytest.raises(ValueError, match="holds a model"):
        model.write_predictions("a.csv", "m.kin")
    with pytest.raises(ValueError, match="holds a model"):
        write_report(model, "m.kin")
    assert before == {path: path.read_bytes() for path in folder.iterdir()}
    model.save("m.kin")


def test_compressed_output_is_the_same_on_every_run(folder):
    model = load("m.kin")
    for name in ("one.csv.gz", "two.csv.gz"):
        model.write_predictions("a.csv", name)
    packed = (folder / "one.csv.gz").read_bytes()
    assert packed == (folder / "two.csv.gz").read_bytes()
    assert packed[4:8] == bytes(4)  # The time.
    assert gzip.decompress(packed).startswith(b"x,y,prediction")


WRITER = """
import time
from nearkin.tables import Column, Table, write_table
def batches():
    yield Table([Column("x", [1])])
    print(flush=True)
    time.sleep(100)
try:
    write_table("out.parquet", batches())
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("name", ["SIGTERM", "SIGINT"])
def test_a_signal_while_writing_parquet_leaves_no_file(tmp_path, name):
    with subprocess.Popen(
        [sys.executable, "-c", WRITER],
        cwd=tmp_path,
        env={**os.environ, "TMPDIR": str(tmp_path)},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        process.stdout.readline()
        assert len(list(tmp_path.iterdir())) == 1
        process.send_signal(getattr(signal, name))
        out, err = process.communicate(timeout=60)
    expected = (b"interrupted\n", 0) if name == "SIGINT" else (b"", -signal.SIGTERM)
    assert (out, process.returncode, err) == (*expected, b"")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(getattr(os, "geteuid", lambda: 1)() != 0, reason="only root gives files away")
def test_a_replaced_file_keeps_its_owner(tmp_path):
    (path := tmp_path / "theirs").write_text("old")
    os.chown(path, 1234, 5678)
    with atomic_path(path) as temporary:
        temporary.write_text("new")
    assert (path.read_text(), path.stat().st_uid, path.stat().st_gid) == ("new", 1234, 5678)


def test_a_folder_that_cannot_be_listed_can_be_written_to(tmp_path, monkeypatch):
    def refusing_folders(path, flags, *mode, opener=os.open):
        if os.path.isdir(path):
            raise PermissionError(13, "Permission denied")
        return opener(path, flags, *mode)

    with monkeypatch.context() as patch:
        patch.setattr(os, "open", refusing_folders)  # Root may list any folder.
        with atomic_path(tmp_path / "out") as temporary:
            temporary.write_text("new")
    assert (tmp_path / "out").read_text() == "new"
