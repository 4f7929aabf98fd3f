"""The pixel operations on the CPU. This module is an `Ops`.

`reference` defines what each one computes.
"""

import math

import cv2
import numpy as np
from numpy.lib.stride_tricks import as_strided

from rtshadow.backends.cpu import kernels, measures
from rtshadow.backends.cpu.relight import relight as relight_rows
from rtshadow.pipeline import reference, state
from rtshadow.pipeline.frames import is_bgr
from rtshadow.pipeline.geometry import Array, Box, Picture, Rect, cut
from rtshadow.pipeline.light import CEILING, GARISH, GARISH_PALING, GARISH_RANGE, PALING, Light
from rtshadow.pipeline.reference import white
from rtshadow.pipeline.state import ForeignCache, MapCache

_SWAP_RED_AND_BLUE = [2, 1, 0, 5, 4, 3]

# These are fast enough in NumPy.
put, choose = reference.put, reference.choose
is_known_nonzero, is_known_zero = reference.is_known_nonzero, reference.is_known_zero


def _packed(frame: Array) -> bool:
    """Whether each row is contiguous in memory, as the kernels need."""
    size = frame.itemsize
    return frame.strides[1:] == (3 * size, size) and frame.strides[0] > 0 and frame.flags.aligned


def _rows(frame: Array, writeable: bool) -> tuple[Array, int, int, int]:
    """A packed frame as the kernels take it: flat values, pitch, height and width."""
    height, width = frame.shape[:2]
    pitch = frame.strides[0] // frame.itemsize
    flat = as_strided(frame, ((height - 1) * pitch + 3 * width,), (frame.itemsize,), writeable=writeable)
    return flat, pitch, height, width


def _readable(frame: Array) -> tuple[Array, int, int, int]:
    frame = frame[..., ::-1] if is_bgr(frame) else frame
    return _rows(frame if _packed(frame) else frame.copy(), writeable=False)


def _as_rgb(image: Array, frame: Array) -> Array:
    return (image[::-1].copy() if is_bgr(frame) else image)[None]


def warp(frame: Picture, box: Box, side: int) -> Array:
    pixels, box = cut(frame, box)
    out = np.empty((3, side, side), np.float32)
    kernels.warp(*_readable(pixels), box.matrix(side), 1 / white(pixels.dtype), out)
    return _as_rgb(out, pixels)


def crop(frame: Picture, box: Box, side: int) -> Array:
    pixels, box = cut(frame, box)
    out = np.empty((3, side, side), np.float32)
    left, top = box.x - box.size / 2, box.y - box.size / 2
    kernels.crop(*_readable(pixels), left, top, box.size / side, 1 / white(pixels.dtype), out)
    return _as_rgb(out, pixels)


def _enlarged(planes: Array, side: int) -> Array:
    """C×S×S planes, interpolated to a larger side."""
    out = np.empty((len(planes), side, side), np.float32)
    for plane, target in zip(planes, out, strict=True):
        cv2.resize(plane, (side, side), target)
    return out


def resize(image: Array, side: int) -> Array:
    if side > image.shape[-1]:
        return _enlarged(image[0], side)[None]
    half = image.shape[-1] / 2
    return crop(image[0].transpose(1, 2, 0), Box(half, half, 2 * half), side)


def correct(image: Array, scale: Array, offset: Array, strength: Array | float) -> Array:
    out = np.empty(image.shape, np.float32)
    kernels.correct(image.ravel(), scale.ravel(), offset.ravel(), np.float32(strength), out.ravel())
    return out


def mirror_field(points: Array, partners: Array, side: int) -> Array:
    field = np.empty((2, side, side), np.float32)
    x, y = np.ascontiguousarray(points.T, np.float32)
    kernels.mirror_field(x, y, partners, reference.LEAST_SIGMA, reference.OWN_WEIGHT, field)
    return field


def mirror(image: Array, points: Array, partners: Array) -> Array:
    out = np.empty(image.shape, np.float32)
    kernels.remap(image[0], mirror_field(points, partners, image.shape[-1]), out[0])
    return out


def count_reuses(cache: MapCache[Array], image: Array, knobs: Array) -> Array:
    change = measures.weighted_difference(image[0, 1], cache.crop[0, 1], cache.scale[0, 1], state.IDLE_WEIGHT)
    fits = change < state.REUSE_TOLERANCE and knobs.tolist() == cache.knobs.tolist()
    return np.array(cache.reuses + 1 if fits and cache.reuses < state.MAX_REUSES else 0, np.float32)


def fine_share(image: Array, scale: Array, offset: Array) -> Array:
    return reference.share_for(
        measures.mean_lift(image[0, 1], scale[0, 1], offset[0, 1], reference.LEAST_LIFT)
    )


def count_skips(cache: ForeignCache[Array], image: Array, weight: Array) -> Array:
    green, cell = image[0, 1], reference.cell_side(len(weight))
    maps, side = (cache.scale[0, 1], cache.offset[0, 1]), len(weight) // cell * cell
    # Both loops always run, so that the first frame compiles them.
    done = measures.squared_change(green, *maps, weight, side)
    light = measures.new_light(cache.crop[0, 1], green, weight, cell, state.LIGHT_NOISE)
    idle = light < state.NEW_LIGHT and done < state.IDLE_CHANGE**2
    return np.array(cache.skips + 1 if idle and cache.skips < state.MAX_SKIPS else 0, np.float32)


def join(scale1: Array, offset1: Array, strength: Array | float, scale2: Array, offset2: Array) -> Array:
    out = np.empty((6, *scale1.shape[2:]), np.float32)
    first, second = (scale1.ravel(), offset1.ravel()), (scale2.ravel(), offset2.ravel())
    kernels.join(*first, np.float32(strength), *second, out.reshape(2, -1))
    return out


def steady(average: Array, change: Array, image: Array, rate: Array | float) -> Array:
    out = np.empty(average.shape, np.float32)
    kernels.steady(average, change, image[0], np.float32(rate), state.STILL, state.MOVED, out)
    return out


def fade(average: Array, weight: Array) -> Array:
    out = np.empty((6, *weight.shape), np.float32)
    kernels.fade(average.reshape(7, -1), weight.ravel(), out.reshape(6, -1))
    return out


def fade_fine(average: Array, fine_average: Array, share: Array | float, weight: Array) -> Array:
    side, change = fine_average.shape[-1], fine_average[:6]
    if share < 1:
        change = share * change + _enlarged((1 - share) * average[:6], side)
    return change * _enlarged(weight[None], side)


def _least_change(white: float) -> float:
    """A smaller change, on 0 to 1, leaves a value from 0 to `white` as it is. 1 is the white of floats."""
    return 0.45 / white if white > 1 else 1e-9


def changed_rect(change: Array, box: Box, white: float) -> Rect:
    """The pixels that `composite` can change in a frame of this `white`. It can be empty, or overhang."""
    spans = kernels.active_spans(change, _least_change(white))
    (rows,) = np.nonzero(spans[:, 1])
    if not rows.size:
        return 0, 0, 0, 0
    step, left, top = box.size / len(spans), box.x - box.size / 2, box.y - box.size / 2
    # A texel reaches as far as the middles of its neighbours.
    x0, x1 = left + step * (spans[:, 0].min() - 0.5), left + step * (spans[:, 1].max() + 0.5)
    y0, y1 = top + step * (rows[0] - 0.5), top + step * (rows[-1] + 1.5)
    return math.floor(x0), math.floor(y0), math.ceil(x1), math.ceil(y1)


def composite(frame: Picture, change: Array, box: Box) -> None:
    """A slice of `frame` must be a writable view of it, as that of an array is."""
    left, top = box.x - box.size / 2, box.y - box.size / 2
    x0, x1, y0, y1 = (max(math.ceil(edge - 0.5), 0) for edge in (left, left + box.size, top, top + box.size))
    region = frame[y0:y1, x0:x1]
    if region.size == 0:
        return
    if is_bgr(region):
        region, change = region[..., ::-1], change[_SWAP_RED_AND_BLUE]
    packed = region if _packed(region) else region.copy()
    step, most = box.size / change.shape[-1], white(region.dtype)
    spans = kernels.active_spans(change, _least_change(most))
    kernels.composite(*_rows(packed, writeable=True), left - x0, top - y0, step, most, change, spans)
    if packed is not region:
        region[...] = packed


def relight(frame: Array, light: Light, history: Array | None) -> None:
    """The values in each row of `history` must be adjacent in memory, and its strides positive."""
    if frame.size == 0:
        return
    maps, tint = light.maps, light.tint
    if history is None:
        # One scratch row stands in for all, and with this limit no pixel keeps anything of it.
        flat, plane, pitch, limit = np.zeros(3 * frame.shape[1], np.uint16), frame.shape[1], 0, 1e-9
    else:
        (plane, pitch, _), limit = (stride // 2 for stride in history.strides), light.noise_limit
        flat = as_strided(history, (2 * plane + (len(frame) - 1) * pitch + frame.shape[1],), (2,))
    start = 0
    if is_bgr(frame):
        frame, maps, tint, start, plane = (
            frame[..., ::-1],
            maps[[2, 1, 0, 3, 4]],
            tint[::-1],
            2 * plane,
            -plane,
        )
    packed = frame if _packed(frame) else frame.copy()
    place = float(light.left), float(light.top), float(light.step)
    constants = np.array(
        [light.gain, *tint, limit, CEILING, PALING, GARISH, GARISH_RANGE, GARISH_PALING, light.glare],
        np.float32,
    )
    rows = _rows(packed, writeable=True)
    relight_rows(*rows, flat, start, plane, pitch, maps, *place, white(frame.dtype), constants)
    if packed is not frame:
        frame[...] = packed
