"""The ways in which a user or the system asks `live` to stop."""

import ctypes
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

#: Windows' console events for a closed window, a log-off and a shutdown.
_CLOSING_EVENTS = (2, 5, 6)


@contextmanager
def stop_requests() -> Iterator[Callable[[], bool]]:
    """Gives a function that tells whether we were asked to stop. A second signal stops at once."""
    received = []

    def note(number: int, _frame: object) -> None:
        received.append(number)
        signal.signal(number, signal.SIG_DFL)

    numbers = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGBREAK") if hasattr(signal, name)]
    # A closed terminal ends the recording properly too, unless nohup has said otherwise.
    if hasattr(signal, "SIGHUP") and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, note) for number in numbers}
    try:
        with _console_closing(received.append):
            yield lambda: bool(received)
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def _console_closing(note: Callable[[int], None]) -> Iterator[None]:
    """Windows kills the process as soon as its console handler returns, so ours waits for the block's end."""
    if sys.platform == "win32":
        finished = threading.Event()

        @ctypes.WINFUNCTYPE(ctypes.c_int, ctypes.c_uint)
        def handler(event: int) -> bool:
            if event not in _CLOSING_EVENTS:
                return False
            note(event)
            return finished.wait()

        ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, True)
        try:
            yield
        finally:
            # In this order: Windows holds a lock while a handler runs, which removing it needs too.
            finished.set()
            ctypes.windll.kernel32.SetConsoleCtrlHandler(handler, False)
    else:
        yield
