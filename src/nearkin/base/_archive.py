"""The file format of saved indexes and models: a zip archive that runs no code when read.

Members, in this order and uncompressed:

- ``manifest.json``: ``{"format": "nearkin", "format_version", "kind", "content"}``;
- ``<name>.npy`` for each array, sorted by name: booleans or numbers, in C order;
- ``checksum.txt``: the SHA-256, in hex, of each earlier member's name followed by its bytes.

Nothing is compressed, so reading never needs more memory than the file's size. An array's
zip header has an extra field that aligns its values to 64 bytes, so that it can be memory-mapped.
"""

import hashlib
import io
import itertools
import json
import math
import mmap
import os
import struct
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nearkin.base._atomic import atomic_path

FORMAT_VERSION = 3
MAX_MANIFEST_BYTES = 64 << 20

_MANIFEST = "manifest.json"
_CHECKSUM = "checksum.txt"
_PLAIN_KINDS = "biuf"
_CHUNK_BYTES = 1 << 22
_ALIGNMENT, _ALIGNMENT_FIELD = 64, 0xD935
_HEADER_BYTES, _ZIP64_BYTES = 30, 20  # before a zip member's name, and in its field for large sizes
_DESCRIPTIONS = {
    "index": "an index (open it with nearkin.Index.load)",
    "model": "a model (open it with nearkin.load)",
}


class _Refusal(Exception):
    """The end of a sentence that starts with the file's name."""


class Blocks(NamedTuple):
    """An array that is saved a few rows at a time, and is never in memory as a whole."""

    shape: tuple[int, ...]
    dtype: np.dtype[Any]
    blocks: Iterable[NDArray[Any]]


def write_archive(
    path: str | os.PathLike[str],
    kind: str,
    manifest: Mapping[str, Any],
    arrays: Mapping[str, NDArray[Any] | Blocks],
    mode: int = 0o666,
) -> None:
    """Save JSON settings and arrays atomically. The same content gives the same bytes."""
    head = {"format": "nearkin", "format_version": FORMAT_VERSION, "kind": kind}
    text = json.dumps({**head, "content": manifest}, indent=1).encode()
    if len(text) > MAX_MANIFEST_BYTES:
        raise ValueError(
            f"Can't save {path}: its settings and labels take {len(text) >> 20} MiB, "
            f"and the limit is {MAX_MANIFEST_BYTES >> 20} MiB."
        )
    digest = hashlib.sha256()
    with atomic_path(path, mode) as temporary, zipfile.ZipFile(temporary, "w") as archive:

        def add(name: str, size: int, parts: Iterable[bytes | memoryview]) -> None:
            info = zipfile.ZipInfo(name)  # Dated 1980, so that the bytes don't follow the clock.
            info.create_system, info.external_attr = 3, 0o644 << 16
            info.file_size = size
            digest.update(name.encode())
            is_large = info.file_size > 1 << 30
            if name.endswith(".npy"):  # NumPy pads its own header to the same alignment.
                used = _HEADER_BYTES + len(name.encode()) + _ZIP64_BYTES * is_large + 6
                gap = -(archive.start_dir + used) % _ALIGNMENT
                info.extra = struct.pack(f"<3H{gap}x", _ALIGNMENT_FIELD, 2 + gap, _ALIGNMENT)
            with archive.open(info, "w", force_zip64=is_large) as member:
                for part in parts:
                    digest.update(part)
                    member.write(part)

        add(_MANIFEST, len(text), [text])
        for name in sorted(arrays):
            add(f"{name}.npy", *_npy_parts(name, arrays[name]))
        add(_CHECKSUM, 2 * digest.digest_size, [digest.hexdigest().encode()])


def read_archive(
    path: str | os.PathLike[str], kind: str, mapped: Collection[str] = ()
) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    """Return what `write_archive` saved, or raise a ValueError that says what is wrong.

    The arrays named in ``mapped`` are checked like the rest, but stay in the file if it has them
    aligned, as format 1 mostly doesn't.
    """
    mapped = [f"{name}.npy" for name in mapped]
    with _opened(path) as archive:
        head, text = _read_manifest(archive)
        if head["format_version"] > FORMAT_VERSION:
            raise _Refusal(
                f"has format version {head['format_version']}, which is newer than this nearkin "
                f"reads ({FORMAT_VERSION}). Upgrade nearkin"
            )
        if head["kind"] != kind:
            raise _Refusal(f"holds {_DESCRIPTIONS[head['kind']]}, and no {kind}")
        _check_sizes(archive, os.path.getsize(path), mapped)
        digest = hashlib.sha256(_MANIFEST.encode() + text)
        arrays = {}
        for name in archive.namelist():
            if name not in (_MANIFEST, _CHECKSUM):
                digest.update(name.encode())
                arrays[name.removesuffix(".npy")] = _read_array(
                    archive, name, digest, name in mapped
                )
        if archive.read(_CHECKSUM) != digest.hexdigest().encode():
            raise ValueError("its checksum doesn't match")
        return head["content"], arrays


def archive_kind(path: str | os.PathLike[str]) -> str | None:
    """Return "index" or "model", or None for any other file. A damaged archive is an error."""
    if not os.path.isfile(path) or not _starts_as_archive(path):
        return None
    with _opened(path) as archive:
        return str(_read_manifest(archive)[0]["kind"])


def _npy_parts(name: str, array: NDArray[Any] | Blocks) -> tuple[int, Iterable[bytes | memoryview]]:
    """Return the size of an array's member, and its bytes."""
    if array.dtype.kind not in _PLAIN_KINDS:
        raise TypeError(f"Array {name!r} is of {array.dtype}; archives hold numbers and booleans.")
    shape, dtype, blocks = (
        array if isinstance(array, Blocks) else (array.shape, array.dtype, [array])
    )
    header = io.BytesIO()
    fields = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(header, fields)
    values = (_bytes_of(np.asarray(block, dtype, order="C")) for block in blocks)
    size = header.tell() + math.prod(shape) * dtype.itemsize
    return size, itertools.chain([header.getvalue()], values)


def _bytes_of(array: NDArray[Any]) -> memoryview:
    return array.reshape(-1).view(np.uint8).data


def _starts_as_archive(path: str | os.PathLike[str]) -> bool:
    with open(path, "rb") as file:
        start = file.read(_HEADER_BYTES + len(_MANIFEST))
    return start.startswith(b"PK\3\4") and start.endswith(_MANIFEST.encode())


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[zipfile.ZipFile]:
    """Open the archive, turning each way in which its bytes can be wrong into one ValueError."""
    if not _starts_as_archive(path) and not zipfile.is_zipfile(path):
        raise ValueError(f"{path} is not a file that nearkin saved.")
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except _Refusal as refusal:
        raise ValueError(f"{path} {refusal}.") from None
    except MemoryError:
        raise ValueError(f"{path} is too large for the memory that is free.") from None
    except Exception as error:  # zipfile, zlib, json and NumPy raise a dozen types between them.
        cause = "its zip directory is lost" if "not a zip" in str(error) else repr(str(error)[:200])
        raise ValueError(
            f"{path} is damaged: it was cut short or altered after it was saved ({cause}). "
            "Copy it or save it again."
        ) from error


def _read_manifest(archive: zipfile.ZipFile) -> tuple[dict[str, Any], bytes]:
    if _MANIFEST not in archive.namelist():
        raise _Refusal("is not a file that nearkin saved")
    info = archive.getinfo(_MANIFEST)
    if info.file_size > MAX_MANIFEST_BYTES:
        raise _Refusal(f"is too large: its manifest is over {MAX_MANIFEST_BYTES >> 20} MiB")
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it has been compressed")  # Other codecs inflate without a bound.
    with archive.open(info) as member:
        text = member.read(info.file_size + 1)
    head = json.loads(text)
    if not isinstance(head, dict) or head.get("format") != "nearkin":
        raise _Refusal("is not a file that nearkin saved")
    return head, text


def _check_sizes(archive: zipfile.ZipFile, file_bytes: int, mapped: Collection[str]) -> None:
    members = archive.infolist()
    if any(member.compress_type != zipfile.ZIP_STORED for member in members):
        raise ValueError("it has been compressed")
    needed = sum(member.file_size for member in members)
    if needed > file_bytes:
        raise ValueError("its members claim more bytes than it has")
    needed -= sum(member.file_size for member in members if member.filename in mapped)
    if needed > _memory_bytes():
        raise _Refusal(f"is too large: it needs {needed / 1e9:.1f} GB, more than this machine has")


def _memory_bytes() -> float:
    if not hasattr(os, "sysconf"):
        return math.inf
    return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")


def _read_array(
    archive: zipfile.ZipFile, name: str, digest: "hashlib._Hash", mapped: bool
) -> NDArray[Any]:
    with archive.open(name) as member:
        np.lib.format.read_magic(member)
        shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.kind not in _PLAIN_KINDS or fortran_order:
            raise ValueError(f"{name} is not a plain array of numbers")
        header_bytes = member.tell()
        if header_bytes + math.prod(shape) * dtype.itemsize != archive.getinfo(name).file_size:
            raise ValueError(f"{name} is not of the size that it claims")
        member.seek(0)
        digest.update(member.read(header_bytes))
        if (
            mapped
            and (array := _map_array(archive, name, header_bytes, shape, dtype)).flags.aligned
        ):
            while chunk := member.read(_CHUNK_BYTES):
                digest.update(chunk)
            return array
        array = np.empty(shape, dtype)
        target = _bytes_of(array)
        for start in range(0, len(target), _CHUNK_BYTES):
            target[start : start + _CHUNK_BYTES] = member.read(_CHUNK_BYTES)
        digest.update(target)
    return array


def _map_array(
    archive: zipfile.ZipFile, name: str, header_bytes: int, shape: tuple[int, ...], dtype: Any
) -> NDArray[Any]:
    """Map the file that is being checked, which its path may no longer name."""
    assert archive.fp is not None
    descriptor = archive.fp.fileno()
    position = os.lseek(descriptor, 0, os.SEEK_CUR)
    mapping = mmap.mmap(descriptor, 0, access=mmap.ACCESS_READ)
    os.lseek(descriptor, position, os.SEEK_SET)  # On Windows, mapping a file rewinds it.
    start = archive.getinfo(name).header_offset + _HEADER_BYTES
    start += sum(struct.unpack_from("<2H", mapping, start - 4))  # the name and the extra fields
    return np.ndarray(shape, dtype, mapping, start + header_bytes)
