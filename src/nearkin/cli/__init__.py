"""The ``nearkin`` command: parse the arguments, call `nearkin.model`, print the result."""

from nearkin.cli._commands import main

__all__ = ["main"]
