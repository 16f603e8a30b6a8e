"""The ``nearkin`` command: parse the arguments, call the library, print the result."""

from nearkin.cli._commands import main

__all__ = ["main"]
