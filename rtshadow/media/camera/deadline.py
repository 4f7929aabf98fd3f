"""Calls into a driver that may never return."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any

#: The calls that are under way, each with its deadline on the clock of `time.monotonic`.
_pending: dict[Hashable, tuple[Future[Any], float]] = {}
_lock = threading.Lock()


def call_within[T](seconds: float, function: Callable[..., T], *args: Hashable) -> T:
    """`function(*args)`, on a thread that is left behind if it takes too long. Then raises TimeoutError.

    The same call is never under way twice, so a driver that hangs costs one thread and one wait.
    """
    key = (function, args)
    with _lock:
        if key not in _pending:
            _pending[key] = (Future(), time.monotonic() + seconds)
            threading.Thread(target=_run, args=(_pending[key][0], function, args), daemon=True).start()
        future, deadline = _pending[key]
    return future.result(max(0, deadline - time.monotonic()))


def _run(future: Future[Any], function: Callable[..., object], args: tuple[Hashable, ...]) -> None:
    try:
        try:
            result = function(*args)
        finally:
            with _lock:
                del _pending[function, args]
        future.set_result(result)
    except Exception as error:
        future.set_exception(error)
