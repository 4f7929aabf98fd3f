"""What `analyse` returns: corrections that a caller can apply to pixels of its own."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from rtshadow.backends.cpu import ops as cpu
from rtshadow.errors import InputError
from rtshadow.person.lighting import LampState
from rtshadow.pipeline import frames
from rtshadow.pipeline.geometry import Array, Box, Picture, Rect, clipped, slices
from rtshadow.pipeline.light import Light
from rtshadow.pipeline.reference import white


class BaseCorrection(ABC):
    """A change to one part of a frame."""

    #: Only these pixels can change.
    rect: Rect

    def apply(self, pixels: Array, origin: tuple[int, int] = (0, 0)) -> None:
        """Correct h×w×3 sRGB `pixels` in place. `origin` is the (x, y) of their corner in the frame.

        Integers are rounded and clipped; float32 (on 0 to 1) is not.
        """
        if not (isinstance(pixels, np.ndarray) and pixels.flags.writeable):
            raise InputError("pixels must be a writable NumPy array")
        if pixels.size:
            frames.check_picture(pixels)
        self._apply(pixels, origin)

    def visible_rect(self, white: int) -> Rect:
        """A part of `rect`, outside which rounding undoes the change to values that run from 0 to `white`."""
        return self.rect

    @abstractmethod
    def preview(self, samples: Array, origin: tuple[int, int], step: int) -> None:
        """As `apply`, for every `step`-th pixel from `origin` on. It takes out no noise."""

    @abstractmethod
    def _apply(self, pixels: Array, origin: tuple[int, int]) -> None: ...


@dataclass(frozen=True)
class Correction(BaseCorrection):
    """A and B for one head. `change` is 6 square planes over `box`."""

    box: Box
    change: Array
    rect: Rect

    def visible_rect(self, white: int) -> Rect:
        return clipped(cpu.changed_rect(self.change, self.box, white), self.rect)

    def preview(self, samples: Array, origin: tuple[int, int], step: int) -> None:
        x, y = _among_samples(self.box.x, self.box.y, origin, step)
        replace(self, box=Box(x, y, self.box.size / step)).apply(samples)

    def _apply(self, pixels: Array, origin: tuple[int, int]) -> None:
        cpu.composite(pixels, self.change, self.box.moved(-origin[0], -origin[1]))


class LightCorrection(BaseCorrection):
    """The light on the people in one part of a frame. It goes on after their heads' corrections."""

    def __init__(self, light: Light, off: Array | None = None) -> None:
        """In a stream, `off` is how far the pixels in `rect` are from their history: 3×h×w on 0 to 65535."""
        self.rect, self._light, self._off = light.rect, light, off

    @classmethod
    def in_stream(cls, picture: Picture, heads: list[Correction], lamp: LampState) -> "LightCorrection":
        """Also takes the frame into the lamp's history, as `Enhancer.process` would."""
        rect = lamp.light.rect
        pixels, history = picture[slices(rect)].copy(), lamp.history[:, *slices(rect, lamp.grid.region)]
        for head in heads:
            head.apply(pixels, rect[:2])
        # Unlike the history itself, this also fits a caller's pixels that are finer than the picture's.
        off = _planes(pixels)
        off -= history
        cpu.relight(pixels, lamp.light.moved(-rect[0], -rect[1]), history)
        return cls(lamp.light, off)

    def preview(self, samples: Array, origin: tuple[int, int], step: int) -> None:
        left, top = _among_samples(self._light.left, self._light.top, origin, step)
        cpu.relight(samples, self._light._replace(left=left, top=top, step=self._light.step / step), None)

    def _apply(self, pixels: Array, origin: tuple[int, int]) -> None:
        x, y = origin
        part = clipped(self.rect, (x, y, x + pixels.shape[1], y + pixels.shape[0]))
        pixels, history = pixels[slices(part, origin)], None
        if self._off is not None and pixels.size:
            planes = _planes(pixels)
            planes -= self._off[:, *slices(part, self.rect)]
            history = planes.clip(0, 65535, out=planes).astype(np.uint16)
        cpu.relight(pixels, self._light.moved(-part[0], -part[1]), history)


def _planes(pixels: Array) -> Array:
    """h×w×3 pixels as 3×h×w float32 on a history's scale."""
    planes = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
    planes *= np.float32(65535 / white(pixels.dtype))
    return planes


def _among_samples(x: float, y: float, origin: tuple[int, int], step: int) -> tuple[float, float]:
    """Each sample is the first pixel of its step, not the middle one."""
    return (x - origin[0] - 0.5) / step + 0.5, (y - origin[1] - 0.5) / step + 0.5
