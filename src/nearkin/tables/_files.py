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

from nearkin.base._messages import Option, Routine, listed, quoted

MAX_LINE = 1 << 24

_HEAD_LINES = 1000
_HEAD_CHARACTERS = 1 << 20
_START_BYTES = 1 << 24  # What the encoding is told from.
_ZIP = b"PK\3\4"
_COMPRESSED: dict[bytes, Any] = {b"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, b"\xfd7zXZ": lzma}
_DAMAGED = (EOFError, zlib.error, lzma.LZMAError, gzip.BadGzipFile, zipfile.BadZipFile)
_BINARY = re.compile(r"[\x01-\x08\x0e-\x19]")
_STATISTICS_FORMATS = {
    rb"\$FL[23]@|(?s:.{0,200})SPSS PORT FILE": "an SPSS",
    rb"<stata_dta>|[n-s][\x01\x02]\x01\0": "a Stata",
    rb"\0{12}\xc2\xea\x81\x60|HEADER RECORD\*{7}LIB": "a SAS",
}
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
    word: str  # The first with a character beyond ASCII, unless the file is UTF-8.
    head: list[str]  # The first lines, to look at.
    lines: Iterator[str]  # Every line, from the first, with its own line end.

    def note(self, form: str) -> str:
        """Say how the file is read, with a word by which to check its encoding."""
        note = f"Read {self.name} as {form}."
        if not self.word:
            return Routine(note)
        return f"{note} If {quoted(self.word)} is garbled, give {Option('encoding').flag}."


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
        with _open_bytes(path, name) as binary:
            start = binary.read(_START_BYTES)
        for magic, kind in _STATISTICS_FORMATS.items():
            if re.match(magic, start):
                raise ValueError(f"{name} is {kind} file. Export it as CSV or Parquet.")
        encoding = codecs.lookup(encoding or _encoding(start, usual)).name
        _refuse_other_formats(start[:4096].decode(encoding, "replace").lstrip("\ufeff"), name)
        word = "" if encoding.startswith("utf-8") else _first_word(start.decode(encoding, "ignore"))
        del start
        with io.TextIOWrapper(_open_bytes(path, name), encoding, newline="") as file:
            lines = _lines(file, name)
            head = _head(lines)
            yield Text(name, encoding, word, head, chain(head, lines))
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


def _encoding(start: bytes, usual: str | None) -> str:
    found = None
    if not start.isascii() or b"\0" in start:  # chardet takes some plain ASCII for UTF-7.
        import chardet

        found = chardet.detect(start, max_bytes=_START_BYTES, compat_names=False)["encoding"]
    if usual and not usual.startswith("utf") and not str(found).startswith("utf"):
        return usual
    return found or "utf-8"


def _first_word(text: str) -> str:
    if letter := re.search(r"[^\0-\x7f\ufeff]", text):
        near = text[max(0, letter.start() - 20) : letter.end() + 20]
        return str(re.findall(r"\w*[^\0-\x7f\ufeff]+\w*", near)[0])
    return ""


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
    if len(_BINARY.findall(start)) > len(start) // 50 + 1 or start.count("\0") > len(start) // 3:
        found.append("binary data")
    if found:
        raise ValueError(
            f"{name} looks like {found[0]}. nearkin reads delimited text, Excel, Parquet and ARFF."
        )
