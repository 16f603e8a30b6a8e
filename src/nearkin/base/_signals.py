"""Let ``finally`` blocks run when the process is told to stop."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

# Windows sends SIGBREAK for Ctrl-Break.
_STOPS = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP", "SIGBREAK")]


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Unwind the block on a signal that would end the process at once, and then end it.

    A signal that the program handles itself is left to it, and only the main thread can do this.
    """
    received: list[int] = []

    def unwind(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # A second one must not cut the cleaning short.
            raise SystemExit(128 + number)

    taken = []
    if threading.current_thread() is threading.main_thread():
        taken = [number for number in _STOPS if signal.getsignal(number) == signal.SIG_DFL]
    try:
        for number in taken:
            signal.signal(number, unwind)
        yield
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)
        if received:
            signal.raise_signal(received[0])
