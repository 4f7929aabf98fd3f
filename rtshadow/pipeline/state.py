"""What passes from one frame of a head to the next, and the constants that govern it.

`T` is a backend's tensor: a NumPy array on the CPU, a buffer on the GPU. S is the model's size,
and F that of its fine stage.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from rtshadow.models import FACIAL_KNOBS, PARTS_SHAPE, Model
from rtshadow.pipeline.geometry import Array

#: Seconds over which the maps are averaged where the picture stands still.
STEADY_SECONDS = 0.3
#: A pixel counts as still while its relative change of brightness is below STILL. From MOVED on, it takes
#: the new maps with no averaging.
STILL, MOVED = 0.012, 0.05

#: The most frames in a row that reuse the facial maps. With more, too few runs of the network are averaged,
#: and noise flickers.
MAX_REUSES = 3
#: The maps are reused only while the crop has changed by less than this, weighted by how much they do at
#: each pixel. They are then off by under one 8-bit step, as a root mean square.
REUSE_TOLERANCE = 0.06 / 255
#: That weight where the maps do nothing, so that a change of light is noticed there too.
IDLE_WEIGHT = 0.01

#: The most frames in a row that skip the foreign network, and with it the parts network.
MAX_SKIPS = 7
#: It is skipped only while its last maps do less than this to the crop, as a root mean square. So it runs
#: in every frame under a cast shadow.
IDLE_CHANGE = 0.04 / 255
#: It is also not skipped once the light has changed. The crop is compared in this many cells a side. A cell
#: counts by as much as its relative change is over LIGHT_NOISE, and the mean must stay below NEW_LIGHT.
CELLS, LIGHT_NOISE, NEW_LIGHT = 64, 0.04, 0.0004


class MapCache[T](NamedTuple):
    """The facial network's last maps, and the inputs that they were made from."""

    #: A and B, 1×3×S×S each.
    scale: T
    offset: T
    #: The corrected crop, 1×3×S×S, and the knobs, 1×3.
    crop: T
    knobs: T
    #: A scalar: how many frames in a row have reused these maps.
    reuses: T


class ForeignCache[T](NamedTuple):
    """The foreign network's last maps, and the inputs that they were made from."""

    #: 1×3×S×S each.
    scale: T
    offset: T
    crop: T
    #: The output of the parts network, or zeros if the foreign network does not take it.
    parts: T
    #: A scalar: how many frames in a row have skipped the network.
    skips: T


class HeadState[T](NamedTuple):
    """The recurrent state of one head. Each frame takes one and returns the next."""

    #: 7×S×S: the running average of the change (6 planes), and of the crop's brightness.
    average: T
    #: 7×F×F: the same with the fine stage's maps. It is all 0 while that stage does not run.
    fine_average: T
    foreign: ForeignCache[T]
    facial: MapCache[T]

    def tensors(self) -> list[T]:
        return [self.average, self.fine_average, *self.foreign, *self.facial]


def state_from[T](tensors: Sequence[T]) -> HeadState[T]:
    """The inverse of `HeadState.tensors`."""
    return HeadState(tensors[0], tensors[1], ForeignCache(*tensors[2:7]), MapCache(*tensors[7:]))


def blank_state[T](model: Model, put: Callable[[Array], T]) -> HeadState[T]:
    """The state before a head's first frame. `put` turns a NumPy array into a backend's tensor."""
    sides = model.size, model.fine.size if model.fine else 1
    averages = [np.zeros((7, side, side), np.float32) for side in sides]
    maps = np.zeros((1, 3, model.size, model.size), np.float32)
    # No knob is ever negative, so these maps are never reused.
    knobs, reuses = np.full((1, len(FACIAL_KNOBS)), -1, np.float32), np.zeros((), np.float32)
    foreign = maps, maps, maps, np.zeros(PARTS_SHAPE, np.float32), np.array(MAX_SKIPS, np.float32)
    return state_from([put(array) for array in (*averages, *foreign, maps, maps, maps, knobs, reuses)])
