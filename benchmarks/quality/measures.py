"""The measures for pictures with no ground truth. Pictures are H×W×3 uint8, and masks H×W bool."""

from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.quality.pictures import lab, resized
from rtshadow.pipeline.geometry import Array
from train.data import parts

#: Harm and the step are defined on pictures whose longer side has this many pixels.
_SIDE = 224
#: A picture is harmed if `harm` is over this, in percent.
HARMED = 1.0
#: A face swings if `swing` is over this, in L*.
SWINGS = 3.0


def _blurred_lab(picture: Array, sigma: float) -> Array:
    """L*a*b* at the standard size, blurred by `sigma` pixels."""
    shape = tuple(round(length * _SIDE / max(picture.shape[:2])) for length in picture.shape[:2])
    return cv2.GaussianBlur(lab(resized(picture, shape)), (0, 0), sigma)


def lightness(picture: Array, mask: Array) -> float:
    """The mean L* in a mask that is not empty."""
    return float(lab(picture[None, mask])[..., 0].mean())


def lift(source: Array, result: Array, mask: Array) -> float:
    """The mean change of L* in the mask, or 0 if that is empty."""
    return lightness(result, mask) - lightness(source, mask) if mask.any() else 0.0


def harm(source: Array, result: Array, labels: Array) -> float:
    """The percentage of the picture that is surely not face, and moves by over 8 in L*a*b*."""
    moved = np.linalg.norm(_blurred_lab(result, 2) - _blurred_lab(source, 2), axis=-1) > 8
    other = ~np.isin(labels, (parts.FACE, parts.UNSURE))
    surely = cv2.erode(other.astype(np.uint8), np.ones((5, 5), np.uint8))
    return 100 * float(np.mean(moved & (resized(surely, moved.shape, cv2.INTER_NEAREST_EXACT) > 0)))


def step(source: Array, picture: Array, labels: Array) -> float:
    """The log ratio of L* + 16 in `picture` between the lit and the shaded face.

    Those are the brightest tenth and the darkest 35% of the face in `source`.
    """
    before, after = (_blurred_lab(one, 3)[..., 0] + 16 for one in (source, picture))
    face = resized(labels, before.shape, cv2.INTER_NEAREST_EXACT) == parts.FACE
    dark, bright = np.percentile(before[face], (35, 90))
    return float(np.log(after[face & (before >= bright)].mean() / after[face & (before <= dark)].mean()))


def step_removed(source: Array, result: Array, labels: Array) -> float:
    """The percentage of the source's step that is gone from the result."""
    return 100 * (1 - step(source, result, labels) / step(source, source, labels))


class Swing(NamedTuple):
    #: In L*.
    range: float
    #: The source, and the results of the copies that were lifted least and most.
    pictures: list[Array]


def swing(source: Array, result: Array, face: Array, enhance: Callable[[Array], Array]) -> Swing:
    """The range of the lift in the mask `face` over the source and two copies of it.

    One copy is 3 px right and down with values 5% higher, and one 3 px left and up with values 5% lower.
    What leaves on one side comes back on the other, so the picture's edge changes too.
    """
    lifted = [(lift(source, result, face), result)]
    for sign in (1, -1):
        copy = cv2.convertScaleAbs(np.roll(source, 3 * sign, (0, 1)), alpha=1 + 0.05 * sign)
        enhanced = enhance(copy)
        lifted.append((lift(copy, enhanced, np.roll(face, 3 * sign, (0, 1))), enhanced))
    (least, darkest), _, (most, lightest) = sorted(lifted, key=lambda one: one[0])
    return Swing(most - least, [source, darkest, lightest])


def colour(picture: Array) -> int:
    """The largest difference between two channels of one pixel, in levels. It is 0 for a grey picture."""
    red, green, blue = picture.transpose(2, 0, 1)
    return int((np.maximum(np.maximum(red, green), blue) - np.minimum(np.minimum(red, green), blue)).max())
