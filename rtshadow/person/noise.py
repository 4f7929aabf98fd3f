"""Tells a camera's noise from movement, so that only what stands still is averaged over time."""

from typing import NamedTuple

import cv2
import numpy as np

from rtshadow.pipeline.geometry import Array

#: Two measures say how far a place is from its running average. The root mean square shows a texture that
#: moves, and the mean a faint shape. Noise alone is taken to keep each between these, on 0 to 1.
_LEAST, _MOST = np.array([1.2, 0.4]) / 255, np.array([5, 1.5]) / 255
#: A place stands still while both are under these multiples of their noise, and has moved from the second on.
_STILL, _MOVED = np.array([1.6, 3.0]), np.array([2.6, 6.0])
#: A single pixel keeps nothing of a history that is off by this many times the noise.
_PIXEL_MOVED = 6.0
#: One frame's share of the running average, and of the estimate of the noise.
_RATE, _NOISE_RATE = 0.3, 0.1


class Noise(NamedTuple):
    #: h×w: the running average of the cells' brightness.
    average: Array
    #: h×w: 1 where the picture stands still, and 0 where it moves.
    still: Array
    #: The usual values of the two measures.
    levels: Array

    @property
    def limit(self) -> float:
        """A `Light`'s `noise_limit`."""
        return _PIXEL_MOVED * float(self.levels[0])


def follow_noise(before: Noise | None, grey: Array) -> Noise:
    """Take in the next frame's h×w brightness. Nothing stands still in the first."""
    if before is None:
        return Noise(grey, np.zeros_like(grey), _LEAST)
    off = grey - before.average
    measures = np.abs([cv2.blur(off * off, (5, 5)), cv2.blur(off, (3, 3))])
    np.sqrt(measures[0], out=measures[0])
    sparse = measures[:, ::5, ::5].reshape(2, -1)
    usual = np.sort(sparse)[:, sparse.shape[1] // 2].clip(_LEAST, _MOST)
    levels = before.levels + _NOISE_RATE * (usual - before.levels)
    for measure, low, high in zip(measures, _STILL * levels, _MOVED * levels, strict=True):
        measure -= float(high)
        measure *= float(1 / (low - high))
    still = np.minimum(*measures).clip(0, 1)
    return Noise(grey - (1 - _RATE) * still * off, still, levels)
