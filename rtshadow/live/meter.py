"""Frame rate and latency, in memory that does not grow."""

import time
from collections import deque

import numpy as np

#: Upper edges of the latency bins in milliseconds, 1% apart.
_EDGES = np.geomspace(0.01, 60_000, 1570)
#: A longer wait between frames, in seconds, is a break and not a low rate.
_BREAK = 2.0


class Meter:
    """Written by one thread and read by any."""

    def __init__(self) -> None:
        self.frames = 0
        self._bins = np.zeros(len(_EDGES), np.int64)
        self._recent: deque[tuple[float, float]] = deque(maxlen=60)
        self._intervals = 0
        self._running = 0.0

    def count(self, captured: float) -> None:
        """A frame taken at `captured`, on the clock of `time.perf_counter`, has just arrived."""
        now = time.perf_counter()
        if self._recent and (interval := now - self._recent[-1][0]) < _BREAK:
            self._intervals += 1
            self._running += interval
        latency = (now - captured) * 1000
        self._bins[min(int(_EDGES.searchsorted(latency)), len(_EDGES) - 1)] += 1
        self._recent.append((now, latency))
        self.frames += 1

    def recent(self) -> tuple[float, float] | None:
        """Frames a second and the median latency in milliseconds over the last moments, if frames came."""
        since = time.perf_counter() - _BREAK
        recent = np.array([entry for entry in self._recent.copy() if entry[0] > since])
        if len(recent) < 2:
            return None
        return (len(recent) - 1) / float(np.ptp(recent[:, 0])), float(np.median(recent[:, 1]))

    @property
    def fps(self) -> float:
        return round(self._intervals / self._running, 2) if self._running else 0.0

    @property
    def latency_ms(self) -> dict[str, float | None]:
        """Percentiles of the whole run, rounded up by at most 1%."""
        totals = self._bins.cumsum()
        return {
            f"p{p}": round(float(_EDGES[totals.searchsorted(totals[-1] * p / 100)]), 2)
            if totals[-1]
            else None
            for p in (50, 99)
        }
