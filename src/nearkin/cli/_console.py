"""Results to standard output; notes, warnings and the one error message to standard error."""

import json
import logging
import os
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any


def say(kind: str, message: str) -> None:
    """Print a line on standard error, after whatever has gone to standard output."""
    from nearkin.tables._text import printable

    sys.stdout.flush()
    print(f"{kind}: {printable(message)}", file=sys.stderr)


def show(result: dict[str, Any], as_json: bool, layout: Callable[[dict[str, Any]], Any]) -> None:
    """Print a result as JSON or laid out as text, and then its notes."""
    from nearkin.report._terminal import as_text

    print(json.dumps(result) if as_json else as_text(layout(result)))
    for note in result.get("notes", ()):
        say("Note", note)


def check_outputs(inputs: list[Path], outputs: list[Path | None]) -> None:
    """Refuse, before any work, outputs that can't be written or that would replace an input."""
    taken = {path.resolve() for path in inputs}
    for path in filter(None, outputs):
        target = path.resolve()
        if target in taken and (target.is_file() or not target.exists()):
            raise ValueError(f"{path} is given twice, and would be overwritten. Use another name.")
        if target.is_dir():
            raise ValueError(f"Can't write {path}: it is a folder. Give a file name.")
        if not target.parent.is_dir():
            raise ValueError(f"Can't write {path}: there is no folder {path.parent}.")
        taken.add(target)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say("Note", record.getMessage())


@contextmanager
def plain_messages() -> Iterator[None]:
    """Print the library's notes and warnings as sentences, and end on bad input with one."""
    logger, handler = logging.getLogger("nearkin"), _Notes()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: say("Warning", str(message))
            yield
    except BrokenPipeError:  # As under `| head`. Python would complain again when it flushes.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except (ValueError, OSError, ImportError, MemoryError) as error:
        say("Error", _describe(error))
        sys.exit(1)
    finally:
        logger.removeHandler(handler)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error) or "There is not enough memory for this table."
