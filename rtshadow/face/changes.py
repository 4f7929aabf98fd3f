"""Skips a detector pass while its part of the picture is as it was when the pass last found nothing."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from rtshadow.face.finder import DetectorPass, Search
from rtshadow.pipeline.geometry import Array, Picture
from rtshadow.pipeline.reference import white

#: Samples along a pass's square. The smallest face that a pass finds is four of them wide.
_SAMPLES = 64
#: A sample has changed if it differs by this share of its brightness, to which _FLOOR is added.
_CHANGED, _FLOOR = 0.06, 0.1
#: Changes do not count within a square of this many face sizes around a tracked face.
_HEAD = 1.6
#: Seconds after which a pass runs anyway, since noise gives a doubtful face another chance. They are longer
#: while a face is tracked, when each pass is due only every few seconds.
_RETRY, _RETRY_WHILE_TRACKING = 1.0, 5.0


class _Seen(NamedTuple):
    #: The green of the samples, on 0 to 1, plus _FLOOR.
    green: Array
    time: float


class ChangeWatch:
    """Remembers what each detector pass saw. Times are in seconds."""

    def __init__(self) -> None:
        self._seen: dict[DetectorPass, _Seen] = {}

    def is_needed(self, picture: Picture, search: Search, now: float) -> bool:
        """Whether the search could find something new. If so, the caller must run it."""
        area = search.detector_pass.area
        (x0, y0, x1, y1), step = area.rect(picture.shape), math.ceil(area.size / _SAMPLES)
        pixels = picture[y0:y1:step, x0:x1:step]
        green = pixels[..., 1] * np.float32(1 / white(pixels.dtype)) + np.float32(_FLOOR)
        before = self._seen.get(search.detector_pass)
        if before and now - before.time < (_RETRY_WHILE_TRACKING if search.known else _RETRY):
            changed = np.abs(green - before.green) > _CHANGED * np.minimum(green, before.green)
            for face in search.known:
                reach = face.size * _HEAD / 2
                left, right = (max(round((face.x + way * reach - x0) / step), 0) for way in (-1, 1))
                top, bottom = (max(round((face.y + way * reach - y0) / step), 0) for way in (-1, 1))
                changed[top:bottom, left:right] = False
            # Noise, and an edge that moves a little, change no square of 2×2 samples.
            if not cv2.erode(changed.view(np.uint8), np.ones((2, 2), np.uint8)).any():
                return False
        self._seen[search.detector_pass] = _Seen(green, now)
        return True

    def forget(self, detector_pass: DetectorPass) -> None:
        """Let a pass run whenever it is next due, because it has found a face."""
        self._seen.pop(detector_pass, None)
