"""Replace a file all at once, or not at all."""

import errno
import os
import re
import secrets
import shutil
import stat
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from pathlib import Path

from nearkin.base._signals import unwinding_on_signals

_DESCRIPTOR = re.compile(r"/(?:dev|proc/\d+)/fd/(\d+)")

# Windows replaces no file that is open, and a virus scanner opens each new one for a moment.
_PAUSES = (0, 0.01, 0.03, 0.1, 0.3, 1)
_IN_USE = (
    "it is read-only, or open in a program such as Excel, or mapped by an index. Close it, or use "
    "another name"
)
# With a colon, as in a time of day, Windows would write to a hidden stream of another file.
_NOT_IN_NAMES = re.compile(r'[<>:"|?*]')


@contextmanager
def atomic_path(path: str | os.PathLike[str], mode: int = 0o666) -> Iterator[Path]:
    """Yield a temporary path, which is synced and renamed to `path` if the block succeeds.

    An error, a full disk or a kill leaves whatever was at `path` whole. A name for one of the
    process's own streams, such as /dev/stdout, is written to where the stream stands. The file
    is closed to the group, and to others, unless ``mode`` lets them read.
    """
    given = check_writable(path)
    writing: AbstractContextManager[Path]
    if given.exists() and not given.is_file():
        writing = nullcontext(given)  # A pipe or a device must not be replaced.
    elif (descriptor := stream_number(given)) is not None:
        writing = _appending(descriptor)
    else:
        writing = _replacing(given.resolve(), mode)
    with unwinding_on_signals(), _naming(given), writing as temporary:
        yield temporary


def check_writable(path: str | os.PathLike[str]) -> Path:
    """Refuse a path that names a folder, lies in none, is a link to itself, or is locked."""
    given = Path(path)
    if sys.platform == "win32" and (found := _NOT_IN_NAMES.search(given.name)):
        raise OSError(f"Can't write {given}: Windows allows no {found[0]} in the name of a file.")
    with _naming(given), suppress(FileNotFoundError):
        if stat.S_ISDIR(mode := given.stat().st_mode):
            raise IsADirectoryError(f"Can't write {given}: it is a folder. Give a file name.")
        if sys.platform == "win32" and stat.S_ISREG(mode):
            _once_free(lambda: given.open("r+b").close())
        return given
    if not (folder := given.resolve().parent).is_dir():
        missing = folder if given.is_symlink() else given.parent
        raise FileNotFoundError(f"Can't write {given}: there is no folder {missing}.")
    return given


def stream_number(path: Path) -> int | None:
    """Return the file descriptor that a path such as /dev/stdout leads to, if any."""
    while True:
        path = path.parent.resolve() / path.name
        if match := _DESCRIPTOR.fullmatch(path.as_posix()):
            return int(match[1])
        if not path.is_symlink():
            return None
        path = path.parent / path.readlink()


@contextmanager
def _appending(descriptor: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory() as folder:
        temporary = Path(folder, "output")
        yield temporary
        sys.stdout.flush()
        with temporary.open("rb") as source, open(descriptor, "wb", closefd=False) as stream:
            shutil.copyfileobj(source, stream)


@contextmanager
def _replacing(target: Path, mode: int) -> Iterator[Path]:
    temporary = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.tmp")
    try:
        allowed = 0o7700 | 0o070 * bool(mode & stat.S_IRGRP) | 0o007 * bool(mode & stat.S_IROTH)
        temporary.touch(0o666 & allowed, exist_ok=False)
        if target.exists():
            _copy_access(target, temporary, allowed)
        yield temporary
        _sync(temporary, os.O_RDWR)
        _once_free(lambda: temporary.replace(target))
    finally:
        with suppress(PermissionError):  # It must not hide the error that stopped the writing.
            _once_free(lambda: temporary.unlink(missing_ok=True))
    # The rename outlasts a power cut only once the folder is on disk too. Not every folder can be
    # opened, and the file is whole either way.
    with suppress(OSError):
        _sync(target.parent, os.O_RDONLY)


def _once_free(action: Callable[[], object]) -> None:
    """Act on a file, waiting a moment if Windows says that another program has it."""
    if sys.platform != "win32":
        action()
        return
    for pause in _PAUSES:
        time.sleep(pause)
        with suppress(PermissionError):
            action()
            return
    raise PermissionError(errno.EACCES, _IN_USE)


def _copy_access(old: Path, new: Path, allowed: int) -> None:
    """Give the new file the old one's mode, and its group and owner as far as this user may."""
    status = old.stat()
    if hasattr(os, "chown"):
        with suppress(OSError):
            os.chown(new, -1, status.st_gid)
        with suppress(OSError):
            os.chown(new, status.st_uid, -1)
    new.chmod(status.st_mode & allowed)


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Report the system's errors under the name that the user gave, not the temporary one."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"Can't write {path}: {error.strerror}") from error


def _sync(path: Path, flags: int) -> None:
    descriptor = os.open(path, flags)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
