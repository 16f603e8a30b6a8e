"""Results to standard output; notes, warnings and the one error message to standard error."""

import errno
import json
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from nearkin.base._messages import logger, on_command_line, printable
from nearkin.base._signals import unwinding_on_signals


def say(kind: str, message: str) -> None:
    """Print a line on standard error, after whatever has gone to standard output."""
    sys.stdout.flush()
    print(f"{kind}: {printable(message)}", file=sys.stderr)


def print_result(command: str, result: dict[str, Any], as_json: bool) -> None:
    """Print a result as JSON or laid out as text, and then its notes."""
    from nearkin.report import result_text

    print(json.dumps(result) if as_json else result_text(command, result))
    for note in result.get("reading", ()):
        logger.debug("%s", note)
    # Those of a saved model were not given in this run.
    given = [] if result.get("kind") == "model" else list(result.get("warnings", ()))
    if not as_json:
        given.append(result.get("caveat"))  # It stands beside the score.
    for note in result.get("notes", ()):
        if note not in given:
            say("Note", note)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say("Note", record.getMessage())


@contextmanager
def plain_messages() -> Iterator[None]:
    """Print the library's notes and warnings as sentences, and end on bad input with one."""
    handler, level, spelling = _Notes(), logger.level, on_command_line.set(True)
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with unwinding_on_signals(), warnings.catch_warnings():
            warnings.filterwarnings("always", category=UserWarning)
            warnings.showwarning = lambda message, *_, **__: say("Warning", str(message))
            yield
    except (ValueError, OSError, ImportError, MemoryError) as error:
        if _is_closed_pipe(error):  # As under `| head`. Python would complain again on its way out.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        else:
            say("Error", _describe(error))
        sys.exit(1)
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
        on_command_line.reset(spelling)


def _is_closed_pipe(error: Exception) -> bool:
    if sys.platform == "win32" and isinstance(error, OSError) and error.filename is None:
        # Windows calls it an invalid argument. Errors of files carry a name, or words of our own.
        return error.errno == errno.EPIPE or error.strerror == os.strerror(errno.EINVAL)
    return isinstance(error, BrokenPipeError)


def _describe(error: Exception) -> str:
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    return str(error) or "There is not enough memory for this table."
