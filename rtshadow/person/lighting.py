"""From a lamp and a frame to the light on its people, with the state that passes to the next frame."""

import math
from typing import Any, NamedTuple

import cv2
import numpy as np

from rtshadow.person import edges
from rtshadow.person.grid import Grid
from rtshadow.person.lamps import Lamp
from rtshadow.person.noise import Noise, follow_noise
from rtshadow.person.segmenter import Segmenter
from rtshadow.person.selection import select
from rtshadow.pipeline.geometry import Array, Picture, Rect, clipped
from rtshadow.pipeline.light import Light, gain_and_tint

#: Added to the brightness, so that a change in the dark counts for little.
_FLOOR = 0.1
#: A cell has changed if its brightness differs by this share. It follows the new mask from half of that on.
_CHANGED = 0.06
#: The segmenter runs again once this many cells have changed, for each cell of a face's width. Those deep
#: inside a person do not count. The fitted mask follows smaller movements by itself, by colour.
_CHANGED_CELLS = 6.0
#: It also runs after this many seconds.
_OLDEST = 0.5
#: A new mask's share of the running average, where the picture stands still.
_RATE = 0.2
#: Glare is taken to be this share of the brightness of a person's darkest hundredth, up to this much. The
#: light follows it over these seconds.
_GLARE, _MOST_GLARE, _GLARE_SECONDS = 0.75, 0.2, 2.0
#: The most of a pixel's history that is kept.
_MOST_KEPT = 0.85


class Mask(NamedTuple):
    """The people in a region, as of the segmenter's last run."""

    #: 4×h×w: the mask, fitted to the picture's edges and averaged over time.
    fitted: Array
    #: The pixels in which `fitted` can be above 0.
    rect: Rect
    #: h×w: the brightness that the mask belongs to, and whether a change of it can move the outline.
    grey: Array
    watched: Array
    #: For each subject, whether its face was hidden.
    hidden: list[bool]
    #: As in `Light`, but of that frame alone.
    glare: float


class LampState(NamedTuple):
    """What a lamp keeps from one frame. It serves the next only if the region stays the same."""

    grid: Grid
    mask: Mask
    #: Seconds since the segmenter ran.
    age: float
    noise: Noise
    light: Light
    #: The running average of the region's pixels, 3×H×W uint16, which `relight` changes in place. Whoever
    #: runs that makes it, in the memory that it needs.
    history: Any


def light_people(segmenter: Segmenter, picture: Picture, lamp: Lamp, before: LampState | None) -> LampState:
    """One frame of one lamp. It changes no pixel."""
    face_size = min(subject.box.size for subject in lamp.subjects)
    grid = before.grid if before else Grid.over(lamp.region, face_size)
    samples = grid.samples(picture)
    grey = (samples[0] + samples[1] + samples[2]) * np.float32(1 / 3) + _FLOOR
    mask, age = (before.mask, before.age + lamp.elapsed) if before else (None, 0.0)
    if mask is None or age >= _OLDEST or _outdated(mask, grey, lamp, face_size / grid.step):
        found = segmenter(samples, [grid.box(subject.box) for subject in lamp.subjects])
        cells = select(found, lamp, grid, picture.shape)
        mask, age = _next_mask(mask, samples, grey, cells, grid, lamp), 0.0
    noise = follow_noise(before.noise if before else None, grey)
    # The more the light raises the noise, the longer the average.
    kept = _MOST_KEPT * -math.expm1(-3 * lamp.knobs.brighten * lamp.strength)
    maps = np.concatenate([mask.fitted, kept * noise.still[None]])
    glare = mask.glare
    if before:
        glare += (before.light.glare - glare) * math.exp(-lamp.elapsed / _GLARE_SECONDS)
    gain, tint = gain_and_tint(lamp.knobs, lamp.strength)
    light = Light(maps, *grid.corner, grid.step, mask.rect, gain, tint, noise.limit, glare)
    return LampState(grid, mask, age, noise, light, before and before.history)


def history_shape(lamp: LampState) -> tuple[int, int, int]:
    x0, y0, x1, y1 = lamp.grid.region
    return 3, y1 - y0, x1 - x0


def with_history(lamp: LampState) -> LampState:
    """The state with a history on the host, which is new unless it has one there."""
    if isinstance(lamp.history, np.ndarray):
        return lamp
    return lamp._replace(history=np.zeros(history_shape(lamp), np.uint16))


def _hidden(lamp: Lamp) -> list[bool]:
    return [subject.points is None for subject in lamp.subjects]


def _change(mask: Mask, grey: Array) -> Array:
    """How far each cell's surroundings have changed since the mask was made, in units of `_CHANGED`."""
    return np.abs(cv2.blur((grey - mask.grey) / (grey + mask.grey), (3, 3))) * (2 / _CHANGED)


def _outdated(mask: Mask, grey: Array, lamp: Lamp, face_cells: float) -> bool:
    if mask.hidden != _hidden(lamp):
        return True
    return int(np.count_nonzero((_change(mask, grey) > 1) & mask.watched)) > _CHANGED_CELLS * face_cells


def _next_mask(
    before: Mask | None, samples: Array, grey: Array, cells: Array, grid: Grid, lamp: Lamp
) -> Mask:
    """`cells` is the new h×w mask. The running average follows it at once near a change, and else slowly."""
    fitted = edges.fit(samples, cells)
    if before:
        moved = (2 * cv2.dilate(_change(before, grey), np.ones((7, 7), np.uint8)) - 1).clip(0, 1)
        fitted += (1 - _RATE) * (1 - moved) * (before.fitted - fitted)
        # What decays toward 0 would end as denormal numbers, which are very slow on some processors.
        fitted += 1
        fitted -= 1
    x, y, width, height = cv2.boundingRect((fitted[3] + np.maximum(fitted[:3], 0).sum(0) > 0).view(np.uint8))
    (left, top, _, _), step = grid.region, grid.step
    x0, y0 = left + (x - 1) * step, top + (y - 1) * step
    rect = clipped((x0, y0, x0 + (width + 2) * step, y0 + (height + 2) * step), grid.region)
    watched = cv2.erode(cells, np.ones((5, 5), np.uint8)) < 0.9
    levels = np.sort(grey[~watched])
    glare = (
        min(_GLARE * max(float(levels[len(levels) // 100]) - _FLOOR, 0), _MOST_GLARE) if len(levels) else 0
    )
    return Mask(fitted, rect, grey, watched, _hidden(lamp), glare)
