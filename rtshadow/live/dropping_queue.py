"""A queue between two threads that run at different speeds."""

import threading
from collections import deque
from collections.abc import Iterator


class DroppingQueue[T]:
    """Keeps only the last `depth` items, so the producer never waits and the consumer never lags."""

    def __init__(self, depth: int = 1) -> None:
        self._items: deque[T] = deque(maxlen=depth)
        self._changed = threading.Condition()
        self._closed = False

    def put(self, item: T) -> None:
        with self._changed:
            self._items.append(item)
            self._changed.notify()

    def close(self) -> None:
        """End the iteration, once the consumer has taken the items that are left."""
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
            # Keep no reference to the item while waiting for the next one: a frame is megabytes.
            yield taken.pop()
