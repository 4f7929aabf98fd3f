"""Places in a frame. Pixel (i, j) covers [i, i + 1) × [j, j + 1), so its centre is at i + 0.5."""

import math
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
#: x0, y0, x1, y1 in whole pixels, the ends excluded.
Rect = tuple[int, int, int, int]


class Picture(Protocol):
    """An H×W×3 sRGB array, or anything that converts a rectangle to one when it is sliced."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, key: tuple[slice, slice], /) -> Array: ...


class Box(NamedTuple):
    """A square: its centre and side in pixels, and its clockwise turn in radians."""

    x: float
    y: float
    size: float
    angle: float = 0.0

    def moved(self, dx: float, dy: float) -> "Box":
        return Box(self.x + dx, self.y + dy, self.size, self.angle)

    def matrix(self, side: int) -> Array:
        """The 2×3 map from a `side`×`side` crop of the box to the frame."""
        cos, sin = (f(self.angle) * self.size / side for f in (math.cos, math.sin))
        half = side / 2
        return np.array([[cos, -sin, self.x - half * (cos - sin)], [sin, cos, self.y - half * (sin + cos)]])

    def to_crop(self, points: Array, side: int) -> Array:
        """N×2 frame positions as positions in a `side`×`side` crop of the upright box."""
        return ((points - (self.x, self.y)) * (side / self.size) + side / 2).astype(np.float32)

    def rect(self, shape: tuple[int, ...]) -> Rect:
        """The pixels that a crop of the box can read in a frame of `shape`. Never empty."""
        reach = self.size / 2 * (abs(math.cos(self.angle)) + abs(math.sin(self.angle))) + 1
        x0, x1 = _span(self.x, reach, shape[1])
        y0, y1 = _span(self.y, reach, shape[0])
        return x0, y0, x1, y1

    def holds(self, other: "Box", share: float) -> bool:
        """Whether the other box's centre lies within `share` of this box's side from its centre."""
        return math.hypot(self.x - other.x, self.y - other.y) < share * self.size


def _span(centre: float, reach: float, length: int) -> tuple[int, int]:
    start = min(max(math.floor(centre - reach), 0), length - 1)
    return start, min(max(math.ceil(centre + reach), start + 1), length)


def cut(picture: Picture, box: Box) -> tuple[Array, Box]:
    """The pixels that a crop of `box` needs, and the box among them."""
    x0, y0, x1, y1 = box.rect(picture.shape)
    return picture[y0:y1, x0:x1], box.moved(-x0, -y0)


def area(rect: Rect) -> int:
    return (rect[2] - rect[0]) * (rect[3] - rect[1])


def clipped(rect: Rect, bounds: Rect) -> Rect:
    """The part of `rect` within `bounds`. It can be empty."""
    x0, x1 = (min(max(x, bounds[0]), bounds[2]) for x in rect[::2])
    y0, y1 = (min(max(y, bounds[1]), bounds[3]) for y in rect[1::2])
    return x0, y0, x1, y1


def contains(outer: Rect, inner: Rect) -> bool:
    return clipped(inner, outer) == inner


def slices(rect: Rect, origin: tuple[int, ...] = (0, 0)) -> tuple[slice, slice]:
    """The rows and columns of `rect` in an array whose corner is at `origin`, (x, y)."""
    x, y = origin[:2]
    return slice(rect[1] - y, rect[3] - y), slice(rect[0] - x, rect[2] - x)


def overlap(one: Rect, other: Rect) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def merged(rects: list[Rect]) -> list[Rect]:
    """Rectangles that share no pixel, each holding whole those of `rects` that it touches."""
    apart: list[Rect] = []
    for rect in rects:
        while touched := [other for other in apart if overlap(rect, other)]:
            apart = [other for other in apart if other not in touched]
            x0, y0, x1, y1 = zip(rect, *touched, strict=True)
            rect = (min(x0), min(y0), max(x1), max(y1))
        apart.append(rect)
    return apart
