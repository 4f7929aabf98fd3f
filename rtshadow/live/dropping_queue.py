"""The hand-over between two threads that run at different speeds."""

import threading
from collections import deque
from collections.abc import Iterator
from typing import Generic, TypeVar

T = TypeVar("T")


class Newest(Generic[T]):
    """Keeps the last `depth` items, so that the giver never waits and the taker never lags."""

    def __init__(self, depth: int = 1) -> None:
        self._items: deque[T] = deque(maxlen=depth)
        self._changed = threading.Condition()
        self._closed = False

    def put(self, item: T) -> None:
        with self._changed:
            self._items.append(item)
            self._changed.notify()

    def close(self) -> None:
        """The taker still gets what is waiting."""
        with self._changed:
            self._closed = True
            self._changed.notify()

    def __iter__(self) -> Iterator[T]:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._items or self._closed)
                if not self._items:
                    return
                taken = [self._items.popleft()]
            # No name of ours keeps the item alive while the next one is awaited; a frame is megabytes.
            yield taken.pop()
