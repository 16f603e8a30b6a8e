import hashlib
import io
import json
import os
import signal
import subprocess
import sys
import zipfile

import numpy as np
import pytest

from nearkin.base import _archive
from nearkin.base._archive import archive_kind, read_archive, write_archive

MANIFEST = {"p": 0.1, "labels": ["é", None]}
ARRAYS = {
    "rows": np.arange(12, dtype="<f4").reshape(3, 4).T,
    "mask": np.array([True, False]),
    "empty": np.zeros((0, 3), "<i8"),
    "scalar": np.array(7, "u1"),
}
posix = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals, limits and links")


@pytest.fixture
def path(tmp_path):
    write_archive(tmp_path / "saved.kin", "model", MANIFEST, ARRAYS)
    return tmp_path / "saved.kin"


def repack(path, changes, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | changes
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def manifest(**changes):
    head = {"format": "nearkin", "format_version": 1, "kind": "model", "content": MANIFEST}
    return {"manifest.json": json.dumps(head | changes)}


def npy(array=None, **header):
    buffer = io.BytesIO()
    if array is None:
        np.lib.format.write_array_header_1_0(buffer, {"fortran_order": False, **header})
    else:
        np.save(buffer, array)
    return {"rows.npy": buffer.getvalue()}


def assert_is_what_was_saved(content, arrays):
    assert content == MANIFEST
    assert arrays.keys() == ARRAYS.keys()
    for name, array in ARRAYS.items():
        np.testing.assert_array_equal(arrays[name], array, strict=True)


def test_what_is_saved_comes_back(path):
    assert_is_what_was_saved(*read_archive(path, "model"))
    np.testing.assert_array_equal(np.load(path)["rows"], ARRAYS["rows"])


def test_the_same_content_always_gives_the_same_bytes(path):
    assert hashlib.sha256(path.read_bytes()).hexdigest()[:16] == "5b00ec6899a7b23e"


def test_the_kind_is_told_and_checked(path, tmp_path):
    np.savez(other := tmp_path / "other.npz", x=[1])
    assert (archive_kind(path), archive_kind(other), archive_kind(__file__)) == (
        "model",
        None,
        None,
    )
    with pytest.raises(ValueError, match=r"holds a model .*nearkin\.load"):
        read_archive(path, "index")
    for foreign in other, __file__:
        with pytest.raises(ValueError, match="not a file that nearkin saved"):
            read_archive(foreign, "model")


def test_every_truncation_is_refused(path):
    whole = path.read_bytes()
    for length in range(50, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match="cut short"):
            read_archive(path, "model")


def test_no_changed_byte_changes_what_is_read(path):
    whole, refused = path.read_bytes(), 0
    for position in range(len(whole)):
        path.write_bytes(whole[:position] + bytes([whole[position] ^ 1]) + whole[position + 1 :])
        try:
            loaded = read_archive(path, "model")
        except ValueError:
            refused += 1
        else:  # Zip has fields, such as dates, that carry none of the content.
            assert_is_what_was_saved(*loaded)
    assert refused > len(whole) / 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (manifest(format_version=4), "newer .* Upgrade nearkin"),
        (manifest(content={"p": 2}), "checksum"),
        (npy(np.zeros((4, 3), "<f4")), "checksum"),
        (npy(np.array([None], object)), "not a plain array"),
        (npy(descr="<f8", shape=(10**6, 10**6)), "not of the size that it claims"),
        ({"manifest.json": "[" * 100_000}, "damaged"),
    ],
)
def test_an_altered_file_is_refused(path, changes, message):
    repack(path, changes)
    with pytest.raises(ValueError, match=message):
        read_archive(path, "model")


def test_nothing_is_inflated(path):
    repack(path, npy(np.zeros(10**6)), zipfile.ZIP_DEFLATED)
    with pytest.raises(ValueError, match="compressed"):
        read_archive(path, "model")


def test_limits_of_size_hold_for_reading_and_writing(path, monkeypatch):
    monkeypatch.setattr(_archive, "_memory_bytes", lambda: 100)
    with pytest.raises(ValueError, match="more than this machine has"):
        read_archive(path, "model")
    monkeypatch.setattr(_archive, "MAX_MANIFEST_BYTES", 10)
    with pytest.raises(ValueError, match="too large: its manifest"):
        read_archive(path, "model")
    with pytest.raises(ValueError, match="the limit is"):
        write_archive(path, "model", MANIFEST, {})


def save_with_little_room(path, when_full):
    """Save in a process whose files can't pass 64 KiB: it is killed there, or its writes fail."""
    script = f"""
import os, resource, signal, sys, numpy as np
from nearkin.base._archive import write_archive
signal.signal(signal.SIGXFSZ, {when_full})
resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 16, 1 << 16))
write_archive(sys.argv[1], "model", {{}}, {{"rows": np.zeros(1 << 16)}})
"""
    return subprocess.run([sys.executable, "-c", script, path], capture_output=True, text=True)


@posix
def test_a_kill_during_a_save_leaves_the_old_file(path):
    result = save_with_little_room(path, "lambda *_: os.kill(os.getpid(), signal.SIGKILL)")
    assert result.returncode == -signal.SIGKILL
    assert_is_what_was_saved(*read_archive(path, "model"))


@posix
def test_a_full_disk_leaves_the_old_file_and_nothing_else(path):
    result = save_with_little_room(path, "signal.SIG_IGN")
    assert f"Can't write {path}" in result.stderr.splitlines()[-1]
    assert list(path.parent.iterdir()) == [path]
    assert_is_what_was_saved(*read_archive(path, "model"))


@posix
def test_saving_keeps_a_link_and_the_permissions(path):
    path.chmod(0o600)
    (link := path.with_name("link.kin")).symlink_to(path)
    write_archive(link, "index", {}, {})
    assert (link.is_symlink(), path.stat().st_mode & 0o777) == (True, 0o600)
    assert archive_kind(path) == "index"


def test_a_missing_folder_is_reported_under_the_given_name(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"Can't write .*absent.saved\.kin"):
        write_archive(tmp_path / "absent" / "saved.kin", "model", {}, {})
