"""The correction of one head, which a caller can apply to pixels of its own."""

from dataclasses import dataclass

import numpy as np

from rtshadow.backends.cpu import ops as cpu
from rtshadow.errors import InputError
from rtshadow.pipeline import frames
from rtshadow.pipeline.geometry import Array, Box, Rect


@dataclass(frozen=True)
class Correction:
    """A and B for one head. `change` is 6 square planes over `box`; only pixels in `rect` can change."""

    box: Box
    change: Array
    rect: Rect

    def apply(self, pixels: Array, origin: tuple[int, int] = (0, 0)) -> None:
        """Correct h×w×3 sRGB `pixels` in place. `origin` is the (x, y) of their corner in the frame.

        Integers are rounded and clipped; float32 (on 0 to 1) is not.
        """
        if not (isinstance(pixels, np.ndarray) and pixels.flags.writeable):
            raise InputError("pixels must be a writable NumPy array")
        if pixels.size:
            frames.check_picture(pixels)
        cpu.composite(pixels, self.change, self.box.moved(-origin[0], -origin[1]))
