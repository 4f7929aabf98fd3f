"""The facial maps change slowly, so the CPU runs their network only when it has to."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rtshadow.pipeline.geometry import Array

#: The most frames that maps serve after their own. With more, too few runs are averaged, and noise flickers.
_LONGEST = 3
#: The most that the crop may have changed, weighted by what the maps do there. Old maps are then off by
#: under one 8-bit step, as a root mean square.
_TOLERANCE = 0.06 / 255
#: The weight where the maps do nothing, so that a change of light is noticed there too.
_IDLE = 0.01


class _Run(NamedTuple):
    green: Array
    knobs: Array
    maps: list[Array]
    weight: Array

    def fits(self, green: Array, knobs: Array) -> bool:
        change = np.abs(green - self.green) * self.weight
        return np.array_equal(knobs, self.knobs) and change.mean() < _TOLERANCE


class Held:
    """The last facial maps of one head. A `stages.Recall`."""

    def __init__(self) -> None:
        self._last: _Run | None = None
        self._age = 0

    def __call__(self, image: Array, knobs: Array, run: Callable[[], list[Array]]) -> list[Array]:
        self._age += 1
        if self._last is None or self._age > _LONGEST or not self._last.fits(image[0, 1], knobs):
            maps = run()
            self._last, self._age = _Run(image[0, 1], knobs, maps, np.abs(maps[0][0, 1] - 1) + _IDLE), 0
        return self._last.maps
