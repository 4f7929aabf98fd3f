"""The light that `brighten` and `warmth` put on a person, as the operation `relight` takes it."""

import math
from typing import NamedTuple

import numpy as np

from rtshadow.knobs import Knobs
from rtshadow.pipeline.geometry import Array, Rect

#: The tone curve lifts nothing above this share of white, so it clips nothing.
CEILING = 0.96
#: How far colours pale as they near the ceiling. At 0 a bright face looks painted, and at 1 chalky.
PALING = 0.6
#: Skin under a warm lamp would turn orange, so it pales by up to GARISH_PALING at any brightness. Such a
#: colour's smallest channel is GARISH of its largest, give or take GARISH_RANGE.
GARISH, GARISH_RANGE, GARISH_PALING = 0.25, 0.25, 0.4
#: What is left of sRGB's red, green and blue at `warmth` 1 and −1.
_WARM, _COOL = (1.0, 0.905, 0.77), (0.82, 0.9, 1.0)
#: The shares of red, green and blue in the luminance of skin.
_LUMINANCE = (0.33, 0.62, 0.05)


class Light(NamedTuple):
    """The light on the people in one part of a frame."""

    #: 5×h×w. A pixel's mask is its red, green and blue (on 0 to 1) times the first three planes, plus the
    #: fourth, clipped to 0 to 1. The fifth is the share of the pixel's history that is kept.
    maps: Array
    #: The maps' corner in the frame, and the side of one of their cells, in pixels.
    left: float
    top: float
    step: float
    #: The mask is 0 outside these pixels.
    rect: Rect
    #: The factor on linear light, from 1 up, before the highlights roll off.
    gain: float
    #: The factors on red, green and blue, each at most 1.
    tint: tuple[float, float, float]
    #: A pixel that is this far from its history, on 0 to 1, keeps none of it.
    noise_limit: float
    #: This much of a colour, on 0 to 1, is taken for glare in the lens, which a lamp would not make brighter.
    glare: float

    def moved(self, dx: int, dy: int) -> "Light":
        x0, y0, x1, y1 = self.rect
        return self._replace(
            left=self.left + dx, top=self.top + dy, rect=(x0 + dx, y0 + dy, x1 + dx, y1 + dy)
        )


def gain_and_tint(knobs: Knobs, strength: float = 1.0) -> tuple[float, tuple[float, float, float]]:
    """For a share of the knobs. The gain also makes up for the light that the tint takes away."""
    colour = _WARM if knobs.warmth > 0 else _COOL
    red, green, blue = (share ** (abs(knobs.warmth) * strength) for share in colour)
    left = np.dot(_LUMINANCE, np.square([red, green, blue])) / math.fsum(_LUMINANCE)
    return max(float(2 ** (knobs.brighten * strength) / left), 1.0), (red, green, blue)
