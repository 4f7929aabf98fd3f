"""The cells over a lamp's region. Each is represented by the one pixel in its middle."""

import math
from typing import NamedTuple

import numpy as np

from rtshadow.pipeline.geometry import Array, Box, Picture, Rect
from rtshadow.pipeline.reference import white

#: The cells along a region's longer side, the fewest across a face, and the most along any side.
_CELLS, _FACE_CELLS, _MOST_CELLS = 256, 24, 1536


class Grid(NamedTuple):
    region: Rect
    #: The side of a cell, in pixels.
    step: int

    @classmethod
    def over(cls, region: Rect, face_size: float) -> "Grid":
        shorter, longer = sorted((region[2] - region[0], region[3] - region[1]))
        step = max(min(longer / _CELLS, face_size / _FACE_CELLS), longer / _MOST_CELLS)
        return cls(region, min(math.ceil(step), shorter))

    @property
    def corner(self) -> tuple[float, float]:
        """Where the first cell begins, in the frame."""
        shift = self.step // 2 + 0.5 - self.step / 2
        return self.region[0] + shift, self.region[1] + shift

    def samples(self, picture: Picture) -> Array:
        """3×h×w float32 on 0 to 1. They are not averaged, so they are as noisy as the picture."""
        (x0, y0, x1, y1), step = self.region, self.step
        pixels = picture[y0 + step // 2 : y1 : step, x0 + step // 2 : x1 : step]
        planes = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
        planes *= np.float32(1 / white(pixels.dtype))
        return planes

    def to_cells(self, points: Array) -> Array:
        """N×2 positions in the frame, as positions among the cells."""
        return (points - self.corner) / self.step

    def box(self, box: Box) -> Box:
        """A box in the frame, as a box among the cells."""
        left, top = self.corner
        return Box((box.x - left) / self.step, (box.y - top) / self.step, box.size / self.step)
