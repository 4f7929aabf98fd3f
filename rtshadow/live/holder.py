"""The switch "Hold my brightness", and each camera's level. hold.py turns the knob."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

import numpy as np

from rtshadow.live.capture import Capture
from rtshadow.live.hold import BrightnessHold
from rtshadow.live.saver import Saver
from rtshadow.live.sources import Source
from rtshadow.media.camera.picture import Pixels

if TYPE_CHECKING:
    from rtshadow.enhancer import Enhancer

#: Seconds that a camera gets to find its exposure, after it was opened.
SETTLING = 1.5
#: A longer gap between frames, in seconds, means that the camera or the effect was off.
_BREAK = 1.0


class Holder:
    """`update` runs on the effect's thread. The other methods can be called from any."""

    def __init__(self, capture: Capture, saver: Saver, levels: dict[str, float] | None = None) -> None:
        """`levels` are the stored ones, by the camera's label."""
        self.on = False
        self._capture, self._saver = capture, saver
        self._levels = dict(levels or {})
        self._lock = threading.Lock()
        self._hold: BrightnessHold | None = None
        self._source: Source | None = None
        self._last = self._settled = float("-inf")

    def switch(self, on: bool) -> None:
        """Switching on holds the face as it is now."""
        if on and not self.on:
            self.take_new_level()
        self.on = on

    def take_new_level(self) -> None:
        """The next face, lit by `brighten` as it then stands, gives this camera's level."""
        with self._lock:
            self._hold = None
            self._keep(self._capture.source, None)

    def update(self, enhancer: Enhancer, rgb: Pixels, seconds: float) -> None:
        """Call it after each `enhancer.process`, with the picture as the camera gave it."""
        source = self._capture.source
        with self._lock:
            if source is not self._source or seconds - self._last > _BREAK:
                self._hold, self._source, self._settled = None, source, seconds + SETTLING
            self._last = seconds
            if self.on and seconds >= self._settled:
                self._hold = self._hold or BrightnessHold(self._levels.get(source.label))
                self._hold.update(enhancer, np.asarray(rgb), seconds)
                self._keep(source, self._hold.level)

    def _keep(self, source: Source, level: float | None) -> None:
        if level == self._levels.get(source.label):
            return
        if level is None:
            del self._levels[source.label]
        else:
            self._levels[source.label] = level
        if source.is_camera:
            self._saver.put_level(source.label, level if level is None else round(level, 1))
