"""How noisy a face is, judged from one picture. Lifting a shadow brings its noise up with its texture."""

from typing import Any

import cv2
import numpy as np

from rtshadow.pipeline.geometry import Box, Picture, cut
from rtshadow.pipeline.reference import white

#: The square that is measured: its share of the face's size, and its largest side in pixels.
_SHARE, _LARGEST = 0.6, 160
#: The side of a cell, in pixels, and the share of the cells that are taken to be smooth skin.
_CELL, _SMOOTH = 8, 0.25
#: Across and down, this leaves nothing of a slope or an upright edge, and noise as it is (Immerkær, 1996).
_CURVATURE = np.array([1, -2, 1], np.float32) / np.sqrt(np.float32(6))
#: Pores alone give a grain of up to about the first value. From the second, there is more noise than texture.
_CLEAN, _NOISY = 0.8 / 255, 1.7 / 255
#: The least `noisiness` of a stream. Compression leaves noise that is too coarse to measure, and it moves.
LEAST_IN_STREAM = 0.375
#: The share of its `noisiness` that counts in a photo. Sharp pores can pass for noise.
SHARE_IN_PHOTO = 0.5


def grain(picture: Picture, face: Box) -> np.floating:
    """The standard deviation of the finest detail in the brightness of smooth skin, on 0 to 1."""
    pixels, _ = cut(picture, Box(face.x, face.y, min(face.size * _SHARE, _LARGEST)))
    grey = cv2.cvtColor(pixels.astype(np.float32), cv2.COLOR_RGB2GRAY)
    fine = cv2.sepFilter2D(grey, -1, _CURVATURE, _CURVATURE)
    cells = np.sort(cv2.blur(fine * fine, (_CELL, _CELL))[::_CELL, ::_CELL], axis=None)
    return np.sqrt(cells[int(cells.size * _SMOOTH)].clip(0)) / white(pixels.dtype)


def noisiness(deviation: Any) -> Any:
    """From a `grain` to the fine network's input `noise`, on 0 to 1. A NumPy value or a tensor."""
    return ((deviation - _CLEAN) / (_NOISY - _CLEAN)).clip(0, 1)
