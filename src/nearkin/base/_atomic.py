"""Replace a file all at once, or not at all."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def atomic_path(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a temporary path, which is synced and renamed to `path` if the block succeeds.

    An error, a full disk or a kill leaves whatever was at `path` whole.
    """
    given = Path(path)
    if given.is_dir():
        raise IsADirectoryError(f"Can't write {given}: it is a folder. Give a file name.")
    if given.exists() and not given.is_file():
        yield given  # A pipe or a device has no content to protect, and must not be replaced.
        return
    target = given.resolve()
    temporary = target.with_name(f".{target.name[:40]}.{secrets.token_hex(6)}.tmp")
    with _naming(given):
        temporary.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, temporary)
            yield temporary
            _sync(temporary, os.O_RDWR)
            temporary.replace(target)
        finally:
            temporary.unlink(missing_ok=True)
        if os.name == "posix":  # The rename lasts only once the folder is on disk too.
            _sync(target.parent, os.O_RDONLY)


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
