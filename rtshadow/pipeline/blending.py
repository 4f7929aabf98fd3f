"""How much of a head's correction applies where: it fades at the crop's edge and toward other heads."""

from functools import cache

import numpy as np

from rtshadow.pipeline.geometry import Array, Box

#: The share of the crop's side over which a correction fades to nothing. Below, where the neck goes
#: on, the fade starts at the chin so as to leave no seam.
_BORDER, _NECK = 0.1, 0.18


def _ramp(offset: Array, far: float = _BORDER) -> Array:
    """1 in the middle of a crop and 0 at its edge, for offsets from its centre in sides."""
    t = np.minimum((0.495 + offset) / _BORDER, (0.495 - offset) / far).clip(0, 1)
    return t * t * (3 - 2 * t)


def _offsets(side: int) -> Array:
    return (np.arange(side, dtype=np.float32) + 0.5) / side - 0.5


@cache
def _window(side: int) -> Array:
    return np.outer(_ramp(_offsets(side), _NECK), _ramp(_offsets(side)))


def weight(box: Box, others: list[Box], side: int) -> Array:
    """How much of a head's correction applies across its crop, S×S on 0 to 1.

    It fades to 0 at the edge. Where crops overlap, a pixel goes to the nearer head, and the weights of all
    heads add up to at most 1, so nothing is corrected twice.
    """
    others = [o for o in others if max(abs(o.x - box.x), abs(o.y - box.y)) < (o.size + box.size) / 2]
    if not others:
        return _window(side)

    def claim(head: Box) -> Array:
        x = (_offsets(side) * box.size + (box.x - head.x)) / head.size
        y = (_offsets(side) * box.size + (box.y - head.y)) / head.size
        return np.outer(_ramp(y, _NECK) * np.exp(-40 * y * y), _ramp(x) * np.exp(-40 * x * x))

    own = claim(box)
    return (_window(side) * own / (own + sum(map(claim, others)) + 1e-30)).astype(np.float32)
