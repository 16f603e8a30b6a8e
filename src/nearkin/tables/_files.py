"""From a path to lines of text: formats by their first bytes, compression and encoding."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import IO, Any

from nearkin.base._messages import Option, Routine, listed

MAX_LINE = 1 << 24

_ENCODINGS = ["utf-8", "utf-8-sig", "cp1252", "gb18030", "big5hkscs"]
_HEAD_LINES = 1000
_HEAD_CHARACTERS = 1 << 20
_SAMPLE_BYTES = 1 << 16
_SAMPLE_CHUNKS = 16
_ZIP = b"PK\3\4"
_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, b"\xfd7zXZ": lzma}
_DAMAGED = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile)
_BINARY = re.compile(r"[\x01-\x08\x0e-\x19]")
_OTHER_FORMATS = {
    r"%PDF": "a PDF",
    r"(?i)<(!doctype|html|table|\?xml)": "HTML or XML",
    r'(\[\s*)?\{\s*"|\[\s*\[': "JSON",
    r"version https://git-lfs": "a Git LFS pointer (fetch the file with git lfs pull)",
}


@dataclass
class Text:
    """An open text file."""

    name: str
    encoding: str
    head: list[str]  # The first lines, to look at.
    lines: Iterator[str]  # Every line, from the first.

    def note(self, form: str) -> str:
        """Say how the file is read. Unicode is sure, and any other encoding is worth a look."""
        note = f"Read {self.name} as {form}."
        return Routine(note) if self.encoding.startswith("utf") else note


def is_parquet(path: Path) -> bool:
    """Whether the file starts as Parquet does, and not just with a column called PAR1."""
    return re.match(rb"PAR1[\x00-\x08\x15-\x1f]", _start(path)) is not None


def is_workbook(path: Path) -> bool:
    """Whether the file is an Excel or OpenDocument workbook."""
    start = _start(path)
    if start.startswith(_ZIP) and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            return any(n.startswith("xl/") or n == "content.xml" for n in archive.namelist())
    return start.startswith(b"\xd0\xcf\x11\xe0")


@contextmanager
def open_text(path: Path, name: str, encoding: str | None, usual: str | None) -> Iterator[Text]:
    """Open a file of text that may be compressed, with errors that name the remedy.

    Without an ``encoding``, a file that isn't Unicode has the ``usual`` one, if that is known.
    """
    try:
        encoding = codecs.lookup(encoding or _encoding(path, name, usual)).name
        with io.TextIOWrapper(_open_bytes(path, name), encoding) as file:
            lines = _lines(file, name)
            head = _head(lines)
            _refuse_other_formats("".join(head)[:4096], name)
            yield Text(name, encoding, head, chain(head, lines))
    except UnicodeError as error:
        raise ValueError(
            f"{name} is not all {encoding} text ({error}). Give its encoding with "
            f"{Option('encoding')}."
        ) from None
    except _DAMAGED as error:
        raise ValueError(f"{name} is damaged or cut short ({error}).") from error


def _start(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(8)


def _open_bytes(path: Path, name: str) -> IO[bytes]:
    start = _start(path)
    for magic, module in _COMPRESSED.items():
        if re.match(magic, start):
            file: IO[bytes] = module.open(path)
            return file
    if not start.startswith(_ZIP):
        return path.open("rb")
    with zipfile.ZipFile(path) as archive:
        members = [
            member
            for member in archive.infolist()
            if not member.is_dir() and not member.filename.startswith("__MACOSX/")
        ]
        if len(members) != 1 or members[0].flag_bits & 1:  # The bit marks encryption.
            names = listed([member.filename for member in members], 4)
            raise ValueError(f"{name} is a zip archive of {names}. Unpack it and give one table.")
        try:
            return archive.open(members[0])
        except NotImplementedError:
            raise ValueError(
                f"{name} is a zip archive with a compression that Python can't undo, such as "
                "Deflate64. Unpack it and give the table."
            ) from None


def _encoding(path: Path, name: str, usual: str | None) -> str:
    # Only cells that go beyond ASCII tell encodings apart, and the first may come late in the file.
    # Each is taken once, as a repeated word looks like no language.
    cells: dict[bytes, None] = {}
    with _open_bytes(path, name) as file:
        n_chunks = 0
        while n_chunks < _SAMPLE_CHUNKS and (chunk := file.read(_SAMPLE_BYTES)):
            if not cells and chunk.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                return "utf-16"  # Whose bytes can't be split into cells.
            chunk += file.readline(MAX_LINE)  # So as not to end within a character.
            if not chunk.isascii():
                n_chunks += 1
                cells |= dict.fromkeys(
                    c for c in re.split(rb"[,;\t\r\n]", chunk) if not c.isascii()
                )
    if not cells:
        return "utf-8"
    import chardet

    sample = b" ".join(cells)
    found = chardet.detect(sample, include_encodings=_ENCODINGS, compat_names=False)["encoding"]
    if usual and not usual.startswith("utf") and not str(found).startswith("utf"):
        return usual
    if found is None:
        raise ValueError(
            f"{name} is not a table, or its encoding is an unusual one: give it with "
            f"{Option('encoding')}."
        )
    return found


def _lines(file: IO[str], name: str) -> Iterator[str]:
    while line := file.readline(MAX_LINE):
        if len(line) == MAX_LINE:
            raise ValueError(f"{name} has a line over the limit of {MAX_LINE:,} characters.")
        yield line.lstrip("\ufeff\x1a")  # A byte-order mark, or the end-of-file mark of DOS.


def _head(lines: Iterator[str]) -> list[str]:
    head, size = [], 0
    for line in lines:
        head.append(line)
        size += len(line)
        if len(head) == _HEAD_LINES or (size > _HEAD_CHARACTERS and len(head) >= 10):
            break
    return head


def _refuse_other_formats(start: str, name: str) -> None:
    found = [kind for pattern, kind in _OTHER_FORMATS.items() if re.match(pattern, start.lstrip())]
    if len(_BINARY.findall(start)) > len(start) // 50 + 1:
        found.append("binary data")
    if start.count("\0") > len(start) // 3:
        remedy = Option("encoding", "utf-16-le")
        found.append(f"binary data, or UTF-16 with no byte-order mark ({remedy})")
    if found:
        raise ValueError(
            f"{name} looks like {found[0]}. nearkin reads delimited text, Excel, Parquet and ARFF."
        )
