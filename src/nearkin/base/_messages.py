"""What the user is told, and how loudly.

A note is a sentence. A `Routine` one is shown only on request, a `Caution` is also a warning, and
any other is advice. An `Option` is named as its reader would type it.
"""

import json
import logging
import os
import re
import shlex
import sys
import warnings
from collections.abc import Iterable, Sequence
from contextvars import ContextVar
from types import FrameType
from typing import NamedTuple, Self

logger = logging.getLogger("nearkin")
on_command_line = ContextVar("on_command_line", default=False)

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


class Option(NamedTuple):
    """A keyword argument, with or without a value. On the command line, it prints as its flag."""

    name: str
    value: object = None

    @property
    def flag(self) -> str:
        name = self.name.replace("_", "-")
        if self.value is None or isinstance(self.value, bool):
            return f"--no-{name}" if self.value is False else f"--{name}"
        value = str(self.value)
        if value.startswith("-"):
            return f"--{name}={shlex.quote(value)}"
        return f'--{name} "{value}"' if value in ".," else f"--{name} {shlex.quote(value)}"

    def __str__(self) -> str:
        if on_command_line.get():
            return self.flag
        if self.value is None:
            return f"the {self.name} argument"
        if isinstance(self.value, str):
            return f"{self.name}={json.dumps(self.value, ensure_ascii=False)}"
        return f"{self.name}={self.value}"


class Routine(str):
    """A note that nearly every table gets, such as its encoding."""


class Caution(str):
    """A note that data was left out or changed, or that a result is not what it seems.

    Notes are saved with a model, so the text has the flag of its ``remedy`` whoever asked.
    """

    remedy: Option | None

    def __new__(cls, text: str, remedy: Option | None = None) -> Self:
        note = super().__new__(cls, text)
        note.remedy = remedy
        return note


def spelled(note: str) -> str:
    """Return a note with its remedy as the caller would type it."""
    if isinstance(note, Caution) and note.remedy is not None:
        return str(note.remedy).join(note.rsplit(note.remedy.flag, 1))
    return str(note)


def warn(message: str) -> None:
    """Issue a warning from the line of the program that called nearkin."""
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code.co_filename.startswith(_PACKAGE):
        frame, level = frame.f_back, level + 1
    warnings.warn(spelled(message), stacklevel=level)


def warn_of(notes: Iterable[str]) -> list[str]:
    """Warn of the cautions among some notes, and return them as plain text."""
    cautions = [note for note in notes if isinstance(note, Caution)]
    for note in cautions:
        warn(note)
    return list(map(str, cautions))


def announce(notes: Iterable[str]) -> None:
    """Warn of the cautions, and log the other notes."""
    for note in notes:
        if isinstance(note, Caution):
            warn(note)
        else:
            logger.log(logging.DEBUG if isinstance(note, Routine) else logging.INFO, "%s", note)


def printable(text: str) -> str:
    """Spell out the characters that a terminal would obey."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)


def shortened(text: str, limit: int) -> str:
    return text if len(text) <= limit else text[: limit - 3] + "..."


def quoted(text: str, limit: int = 60) -> str:
    """Show a user's text in a message."""
    return f'"{printable(shortened(text, limit))}"'


def count(n: int, noun: str, plural: str | None = None) -> str:
    """Spell a number of things."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def listed(texts: Sequence[str], limit: int = 10) -> str:
    """Show the first few of several texts in a message."""
    more = f" and {len(texts) - limit} more" if len(texts) > limit else ""
    return ", ".join(map(quoted, texts[:limit])) + more
