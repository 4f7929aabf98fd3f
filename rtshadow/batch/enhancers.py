"""The enhancers that a batch's threads use."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager

from rtshadow.enhancer import Enhancer


class EnhancerPool:
    """Lends an enhancer to one thread at a time.

    On the CPU, there is one for each thread that needs one. On the GPU, the threads take turns with a single
    one, since each would load its own engines and they would still share the same GPU.
    """

    def __init__(self, make: Callable[..., Enhancer]) -> None:
        """`make` takes `Enhancer`'s keywords. It is first called when an enhancer is needed."""
        self._make = make
        self._first: Enhancer | None = None
        self._idle: list[Enhancer] = []
        self._returned, self._stack = threading.Condition(), ExitStack()

    @contextmanager
    def borrow(self) -> Iterator[Enhancer]:
        with self._returned:
            self._returned.wait_for(lambda: self._idle or not self._first or self._first.device == "cpu")
            enhancer = self._idle.pop() if self._idle else self._new()
        try:
            yield enhancer
        finally:
            with self._returned:
                self._idle.append(enhancer)
                self._returned.notify_all()

    def close(self) -> None:
        self._stack.close()

    def _new(self) -> Enhancer:
        # Only the first tries the GPU.
        enhancer = self._stack.enter_context(self._make(device="cpu") if self._first else self._make())
        self._first = self._first or enhancer
        return enhancer
