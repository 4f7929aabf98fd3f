"""Loops that Numba compiles on first use and keeps on disk."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys


class _Cache(FunctionCache):
    """Numba's own cache first loads the whole compiler, and SciPy if that is installed.

    Cached machine code needs only the runtime, and a miss loads the compiler by itself.
    """

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        with suppress(AttributeError, TypeError, OSError):  # these are Numba's internals, which can change
            rtsys.initialize(target_context)
            return self._load_overload(sig, target_context)
        return super().load_overload(sig, target_context)


def compiled(function: Callable[..., Any]) -> Any:
    """The function, running without the GIL and with no checks of bounds or of division."""
    loop: Any = numba.njit(function, nogil=True, fastmath=True, error_model="numpy")
    with suppress(RuntimeError):  # no folder is writable, as in some containers
        loop._cache = _Cache(function)
    return loop
