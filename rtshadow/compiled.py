"""Loops that Numba compiles on first use and keeps on disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _Cache(FunctionCache):
    """Loads cached machine code without loading the compiler and SciPy, as Numba's own cache would.

    That saves 0.6 s and 20 MB at every start. It uses Numba's internals, so pyproject.toml pins its version.
    """

    def load_overload(self, sig: object, target_context: object) -> object:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(sig, target_context)

    def save_overload(self, sig: object, data: object) -> None:
        with suppress(OSError):  # a full disk only costs the next start its time
            super().save_overload(sig, data)


def compiled[**P, R](function: Callable[P, R], fastmath: bool = True) -> Callable[P, R]:
    """The function, running without the GIL and with no checks of bounds or of division.

    It must take as arguments any constants from other files: the cache notices changes only in its own.
    With `fastmath`, the compiler assumes that no value is NaN or infinite.
    """
    loop: Any = numba.njit(function, nogil=True, fastmath=fastmath, error_model="numpy")
    with suppress(RuntimeError):  # no folder is writable, as in some containers
        loop._cache = _Cache(function)
    return loop


def compiled_for_nan[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """`compiled`, for a function that has to notice NaN and infinity."""
    return compiled(function, fastmath=False)
