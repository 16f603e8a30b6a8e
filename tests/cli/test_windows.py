"""What differs on Windows: files in use, names, the console and its Ctrl-C."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from nearkin import Index
from nearkin.base._atomic import atomic_path
from nearkin.cli import main
from nearkin.tables import read_table

pytestmark = pytest.mark.skipif(sys.platform != "win32", reason="needs Windows")

ROWS = np.random.default_rng(0).random((50, 3))
TABLE = "?,y\n" + "".join(f"{i / 7},{'Zoë' if i < 20 else '北京'}\n" for i in range(40))
TRAIN = ["train", "a.csv", "--k=1", "--p=2", "--scaler=standard", "--weights=uniform"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.csv").write_text(TABLE, "utf-8")


def in_a_console(script):
    """Run Python in a console of its own, so that its Ctrl-C reaches no other process."""
    return subprocess.run(
        [sys.executable, "-c", script],
        creationflags=subprocess.CREATE_NO_WINDOW,
        capture_output=True,
        timeout=120,
    )


def test_a_file_that_stays_open_is_left_whole():
    refusal = pytest.raises(PermissionError, match=r"Can't write a\.csv: .* open in a program")
    with open("a.csv"), refusal, atomic_path("a.csv") as temporary:
        temporary.write_text("new")
    assert (os.listdir(), Path("a.csv").read_text("utf-8")) == (["a.csv"], TABLE)


def test_a_file_that_is_open_for_a_moment_is_replaced():
    with open("a.csv") as scanned, atomic_path("a.csv") as temporary:
        temporary.write_text("new")
        threading.Timer(0.02, scanned.close).start()
    assert Path("a.csv").read_text() == "new"


def test_a_file_that_excel_has_locked_is_refused_before_any_work():
    import _winapi

    shares_reading = 1
    handle = _winapi.CreateFile(
        "a.csv", _winapi.GENERIC_WRITE, shares_reading, 0, _winapi.OPEN_EXISTING, 0, 0
    )
    with pytest.raises(PermissionError, match="Excel"), atomic_path("a.csv"):
        pytest.fail("The work began.")
    _winapi.CloseHandle(handle)


def test_the_file_of_a_mapped_index_is_replaced_only_once_the_index_is_gone():
    Index(ROWS).save("index.kin")
    mapped = Index.load("index.kin", mmap=True)
    with pytest.raises(PermissionError, match="mapped by an index"):
        Index(ROWS[:9]).save("index.kin")
    assert_array_equal(mapped.query(ROWS, 1)[1].ravel(), range(50))
    del mapped
    Index(ROWS[:9]).save("index.kin")
    assert len(Index.load("index.kin").rows) == 9
    assert sorted(os.listdir()) == ["a.csv", "index.kin"]


def test_a_table_is_let_go_once_it_is_read():
    assert len(read_table("a.csv")) == 40
    os.remove("a.csv")


@pytest.mark.parametrize("name", ["at 12:30.kin", "why?.kin"])
def test_a_name_that_windows_forbids_is_refused(name):
    with pytest.raises(OSError, match=r"Windows allows no [:?] in"):
        Index(ROWS).save(name)
    assert os.listdir() == ["a.csv"]


def test_names_that_differ_in_case_are_one_file(capsys):
    with pytest.raises(SystemExit):
        main([*TRAIN, "-o", "out", "--report", "OUT"])
    assert "given twice" in capsys.readouterr().err


def test_a_pipe_gets_utf_8_and_an_argument_is_no_pattern_of_files():
    Path("z").touch()
    command = [sys.executable, "-m", "nearkin", *TRAIN, "-o", "NUL", "--predictions", "NUL"]
    assert "北京" in subprocess.check_output([*command, "--keep", "?"], encoding="utf-8")


INTERRUPTED = """
import ctypes, os, signal, threading, numpy as np
from nearkin import Index
from nearkin.base._atomic import atomic_path
ctypes.windll.kernel32.SetConsoleCtrlHandler(None, False)  # A parent may have turned Ctrl-C off.
rows = np.random.default_rng(0).random((60_000, 40))
try:
    with atomic_path("a.csv"):
        threading.Timer(0.4, lambda: {stop}).start()
        Index(rows, p=2.7, n_jobs=2).query(rows)
        print("finished")
except KeyboardInterrupt:
    print("interrupted")
"""


@pytest.mark.parametrize(
    ("stop", "expected"),
    [
        ("os.kill(0, signal.CTRL_C_EVENT)", (0, b"interrupted")),
        ("signal.raise_signal(signal.SIGBREAK)", (3, b"")),  # Wine's console can't send this one.
    ],
)
def test_the_keyboard_stops_a_search_and_leaves_no_file(stop, expected):
    result = in_a_console(INTERRUPTED.format(stop=stop))
    assert (result.returncode, result.stdout.strip(), result.stderr) == (*expected, b"")
    assert (os.listdir(), Path("a.csv").read_text("utf-8")) == (["a.csv"], TABLE)
