"""The definition of each pixel operation, in plain NumPy. Every backend is tested against it.

Frames are H×W×3: uint8, uint16, or float32 on 0 to 1. Crops are 1×3×S×S float32 on 0 to 1, and
`scale` and `offset` (A and B) have the same shape. A `change` is 6×S×S: A − 1, then B, so 0 is no change.
"""

from typing import TYPE_CHECKING, Any

import numpy as np

from rtshadow.pipeline import state
from rtshadow.pipeline.geometry import Array, Box
from rtshadow.pipeline.light import CEILING, GARISH, GARISH_PALING, GARISH_RANGE, PALING, Light
from rtshadow.pipeline.state import ForeignCache, MapCache

#: Equation 7's K. The vertex itself counts, at distance 0.
NEIGHBOUR = 4
#: Least σ in crop pixels², for landmarks that coincide.
LEAST_SIGMA = 0.25
#: A pixel's own weight in the mirror warp. It tells only far from the face, where all others vanish.
OWN_WEIGHT = 1e-13
#: A pixel counts as shadowed by as much as its relative lift is over LEAST_LIFT. The fine stage starts where
#: the mean of that over the crop reaches FAINT_SHADOW, and has its whole effect from CLEAR_SHADOW.
LEAST_LIFT, FAINT_SHADOW, CLEAR_SHADOW = 0.05, 0.0002, 0.001


def white(dtype: np.dtype) -> float:
    """The value of full brightness in a frame of this type."""
    return 1.0 if dtype.kind == "f" else float(np.iinfo(dtype).max)


def put(array: Array) -> Array:
    """A NumPy array as the backend's tensor."""
    return array


def sample(image: Array, x: Array, y: Array) -> Array:
    """Bilinear samples of C×H×W `image` at positions (x, y), with its edge repeated."""
    height, width = image.shape[1:]
    x, y = np.clip(x - 0.5, 0, width - 1), np.clip(y - 0.5, 0, height - 1)
    x0, y0 = x.astype(int), y.astype(int)
    x1, y1 = np.minimum(x0 + 1, width - 1), np.minimum(y0 + 1, height - 1)
    top = image[:, y0, x0] * (1 - (x - x0)) + image[:, y0, x1] * (x - x0)
    bottom = image[:, y1, x0] * (1 - (x - x0)) + image[:, y1, x1] * (x - x0)
    return top * (1 - (y - y0)) + bottom * (y - y0)


def _centres(height: int, width: int) -> tuple[Array, Array]:
    y, x = np.mgrid[:height, :width] + 0.5
    return x, y


def warp(frame: Array, box: Box, side: int) -> Array:
    """The bilinear crop of a turned box, as the face mesh was trained to see it."""
    x, y = _centres(side, side)
    u, v = np.tensordot(box.matrix(side), [x, y, np.ones_like(x)], 1)
    return (sample(frame.transpose(2, 0, 1), u, v)[None] / white(frame.dtype)).astype(np.float32)


def footprints(centres: Any, span: Any, edges: Any) -> Any:
    """The share of each pixel (between two `edges`) in windows `span` wide. Arrays or tensors, broadcast."""
    covered = edges.clip(centres - span / 2, centres + span / 2)
    return (covered[..., 1:] - covered[..., :-1]) / span


def crop(frame: Array, box: Box, side: int) -> Array:
    """The crop of an upright box: each pixel is the mean of its footprint, at least one frame pixel wide."""
    step = box.size / side

    def weights(centre: float, length: int) -> Array:
        edges = np.r_[-np.inf, np.arange(1, length), np.inf]  # the edge pixels reach out for ever
        return footprints(centre + (np.arange(side)[:, None] + 0.5 - side / 2) * step, max(step, 1.0), edges)

    rows, columns = weights(box.y, frame.shape[0]), weights(box.x, frame.shape[1])
    return ((rows @ frame.transpose(2, 0, 1) @ columns.T)[None] / white(frame.dtype)).astype(np.float32)


def resize(image: Array, side: int) -> Array:
    """A crop or a map at another size, for stages that were trained at different sizes."""
    half = image.shape[-1] / 2
    return crop(image[0].transpose(1, 2, 0), Box(half, half, 2 * half), side)


def correct(image: Array, scale: Array, offset: Array, strength: Array | float) -> Array:
    """The crop with a share of equation 1 applied, clipped to 0 to 1. NaN becomes 0."""
    corrected = image + strength * (image * (scale - 1) + offset)
    return np.nan_to_num(corrected).clip(0, 1).astype(np.float32)


def mirror_field(points: Array, partners: Array, side: int, own_weight: float = OWN_WEIGHT) -> Array:
    """Where each pixel's mirror image lies, 2×S×S (equations 5 to 8; exactly so with `own_weight` 0).

    `points` are N×2 landmarks in crop pixels, and `partners` holds each one's mirror vertex.
    """
    points = points.astype(np.float64)
    apart = ((points[:, None] - points) ** 2).sum(-1)
    sigma = np.maximum(np.sort(apart)[:, NEIGHBOUR - 1], LEAST_SIGMA)
    pixels = np.stack(_centres(side, side), -1)
    exponent = -((pixels[:, :, None] - points) ** 2).sum(-1) / sigma
    with np.errstate(divide="ignore"):
        own = np.log(own_weight)
    largest = np.maximum(exponent.max(-1, keepdims=True), own)
    weights, own = np.exp(exponent - largest), np.exp(own - largest)
    field = (weights @ points[partners] + own * pixels) / (weights.sum(-1, keepdims=True) + own)
    return field.transpose(2, 0, 1)


def mirror(image: Array, points: Array, partners: Array) -> Array:
    """The crop with the two sides of the face swapped."""
    return sample(image[0], *mirror_field(points, partners, image.shape[-1]))[None].astype(np.float32)


def count_reuses(cache: MapCache[Array], image: Array, knobs: Array) -> Array:
    """The cache's next `reuses`: one more if its maps can serve this crop and these knobs, and else 0."""
    if cache.reuses >= state.MAX_REUSES or not np.array_equal(knobs, cache.knobs):
        return np.array(0, np.float32)
    weight = np.abs(cache.scale[0, 1] - 1) + state.IDLE_WEIGHT
    fits = (np.abs(image[0, 1] - cache.crop[0, 1]) * weight).mean() < state.REUSE_TOLERANCE
    return np.array(cache.reuses + 1 if fits else 0, np.float32)


def cell_side(side: int) -> int:
    """The side, in pixels, of the cells that `count_skips` compares in a crop of `side`."""
    return max(side // state.CELLS, 1)


def count_skips(cache: ForeignCache[Array], image: Array, weight: Array) -> Array:
    """The cache's next `skips`: one more if its maps do next to nothing and the light is as it was, else 0.

    A cell of the green plane has changed by as much as it is darker or brighter than all nine cells around
    its place in the cached crop. So a shadow counts at once, and a movement of up to a cell does not.
    Everything counts by `weight`, S×S.
    """
    cell = cell_side(len(weight))
    count = len(weight) // cell

    def cells(plane: Array) -> Array:
        return plane[: count * cell, : count * cell].reshape(count, cell, count, cell).mean((1, 3))

    before, now = cells(cache.crop[0, 1]), cells(image[0, 1])
    around = np.lib.stride_tricks.sliding_window_view(np.pad(before, 1, mode="edge"), (3, 3))
    beyond = np.maximum(around.min((2, 3)) - now, now - around.max((2, 3)))
    light = np.maximum(beyond / (np.minimum(before, now) + 0.1) - state.LIGHT_NOISE, 0) * cells(weight)
    done = cells(((image[0, 1] * (cache.scale[0, 1] - 1) + cache.offset[0, 1]) * weight) ** 2)
    idle = light.mean() < state.NEW_LIGHT and done.mean() < state.IDLE_CHANGE**2
    return np.array(cache.skips + 1 if idle and cache.skips < state.MAX_SKIPS else 0, np.float32)


def is_known_nonzero(scalar: Array) -> bool:
    """Whether the scalar is not 0. A backend that cannot read it yet answers False, and skips no work."""
    return bool(scalar)


def is_known_zero(scalar: Array) -> bool:
    """Whether the scalar is 0. A backend that cannot read it yet answers False, and skips no work."""
    return not scalar


def fine_share(image: Array, scale: Array, offset: Array) -> Array:
    """How much of the fine stage's effect applies, from how far the foreign stage's maps lift the crop.

    It is 0 for a face with no cast shadow. A pixel whose maps are not finite counts for nothing.
    """
    green = image[0, 1]
    lift = (green * (scale[0, 1] - 1) + offset[0, 1]) / (green + np.float32(0.1)) - np.float32(LEAST_LIFT)
    return share_for(lift.sum(where=(lift > 0) & (lift < 1e30)) / lift.size)


def share_for(shadow: float) -> Array:
    """The result of `fine_share` for a crop's mean lift."""
    return np.array(min(max((shadow - FAINT_SHADOW) / (CLEAR_SHADOW - FAINT_SHADOW), 0), 1), np.float32)


def choose(scalar: Array, if_nonzero: Array, if_zero: Array) -> Array:
    """One of two tensors of the same shape."""
    return if_nonzero if scalar else if_zero


def join(scale1: Array, offset1: Array, strength: Array | float, scale2: Array, offset2: Array) -> Array:
    """The change made by a share of the first stage and then all of the second.

    Where a network gave NaN or infinity there is no change, or the running average would keep it for ever.
    """
    scale = scale2 * (1 + strength * (scale1 - 1))
    offset = scale2 * strength * offset1 + offset2
    change = np.concatenate([scale[0] - 1, offset[0]]).astype(np.float32)
    return np.where(np.abs(change) < 1e30, change, 0)


def steady(average: Array, change: Array, image: Array, rate: Array | float) -> Array:
    """The next running average: moved toward this frame by `rate` where the crop is still, else wholly.

    `average` is 7×S×S: the change, then the brightness that it belongs to. This is a motion-adaptive
    temporal filter: it takes out flicker, and does not lag behind a moving shadow.
    """
    brightness = image[0].mean(0)
    own = (brightness - average[6]) / (brightness + average[6] + 0.3)
    around = np.lib.stride_tricks.sliding_window_view(np.pad(own, 1, mode="edge"), (3, 3)).mean((2, 3))
    # Opposite changes cancel in the mean of nine. A third of the pixel's own holds no more noise than that.
    moved = np.maximum(np.abs(around), np.abs(own) / 3)
    follow = rate + (1 - rate) * np.clip((moved - state.STILL) / (state.MOVED - state.STILL), 0, 1)
    return average + follow * (np.concatenate([change, brightness[None]]) - average)


def fade(average: Array, weight: Array) -> Array:
    """The change that a running average holds, 6×S×S, times `weight`, S×S."""
    return average[:6] * weight


def fade_fine(average: Array, fine_average: Array, share: Array | float, weight: Array) -> Array:
    """As `fade`, at the size of `fine_average`, of which it takes `share`. The rest comes from `average`."""
    x, y = (axis * len(weight) / len(axis) for axis in _centres(*fine_average.shape[1:]))
    coarse = sample(average[:6], x, y)
    return ((coarse + share * (fine_average[:6] - coarse)) * sample(weight[None], x, y)).astype(np.float32)


def composite(frame: Array, change: Array, box: Box) -> None:
    """Equation 1 in place, with `change` upsampled over the pixels whose centres lie in the upright box."""
    side = change.shape[-1]
    x, y = _centres(*frame.shape[:2])
    u, v = ((x - box.x) / box.size + 0.5) * side, ((y - box.y) / box.size + 0.5) * side
    inside = (u >= 0) & (u < side) & (v >= 0) & (v < side)
    maps = sample(change, u[inside], v[inside]).T
    result = frame[inside] * (1 + maps[:, :3]) + maps[:, 3:] * white(frame.dtype)
    frame[inside] = _stored(result, frame.dtype)


def _stored(values: Array, dtype: np.dtype) -> Array:
    """Integers are rounded and clipped, and floats are not."""
    return values if dtype.kind == "f" else np.floor(np.clip(values, 0, white(dtype)) + 0.5)


def tone(colours: Array, gain: Array | float, glare: float) -> Array:
    """3×… sRGB colours on 0 to 1, with `gain` times the light and a shoulder that ends at CEILING.

    The curve is Reinhard's, on the square of the largest channel, which stands for linear light. All three
    channels get the same scale and offset, so the hue stays and grey stays grey.
    """
    largest, smallest = colours.max(0), colours.min(0)
    high, low = (np.clip(channel / CEILING, 0, 1) for channel in (largest, smallest))
    shoulder = 1 / (1 + (gain - 1) * high**2)
    scale = np.sqrt(gain * shoulder)
    garish = 1 - np.abs(np.maximum(smallest, 0) / np.maximum(largest, 1e-6) - GARISH) / GARISH_RANGE
    pale = np.maximum(PALING * high * low * shoulder, GARISH_PALING * garish / gain)
    chroma = scale * (1 - (gain - 1) * pale)
    return scale * largest - chroma * (largest - colours) - (scale - 1) * np.clip(smallest, 0, glare)


def relight(frame: Array, light: Light, history: Array | None) -> None:
    """Put the light on a frame, in place, with its maps upsampled.

    `history` is the running average of the frame, 3×H×W uint16. It is updated in place, and takes out noise.
    What it holds afterwards where the mask is 0 is not defined.
    """
    x, y = _centres(*frame.shape[:2])
    maps = sample(light.maps, (x - light.left) / light.step, (y - light.top) / light.step)
    colours = frame.transpose(2, 0, 1) / white(frame.dtype)
    mask = np.clip((maps[:3] * colours).sum(0) + maps[3], 0, 1)
    if history is not None:
        off = colours - history / 65535
        noise = off * maps[4] * np.clip(2 - 2 * (off**2).mean(0) / light.noise_limit**2, 0, 1)
        history[...] = _stored((colours - noise) * 65535, history.dtype)
        colours = colours - mask * noise
    tinted = colours * (1 + mask * (np.reshape(light.tint, (3, 1, 1)) - 1))
    lit = tone(tinted, 1 + mask * (light.gain - 1), light.glare)
    frame[...] = _stored(lit.transpose(1, 2, 0) * white(frame.dtype), frame.dtype)


if TYPE_CHECKING:
    from rtshadow.pipeline import reference as _this_module
    from rtshadow.pipeline.ops import Ops

    _: Ops[Array, Array, Box] = _this_module
