"""The loops behind `cpu.ops`, compiled by Numba on first use and cached on disk.

A frame comes as a flat array with `pitch` values from row to row, so that inner loops run over adjacent
memory and vectorise. Rows are sliced before a loop for the same reason: the index is then never negative.
"""

import math

import numpy as np
from numpy import float32 as f32

from rtshadow.compiled import compiled, compiled_for_nan
from rtshadow.pipeline.geometry import Array

#: A vertex's weight counts down to exp(-_REACH) along each axis, which is far below a pixel's own weight.
_REACH = 38.0


@compiled
def _between(position: float, length: int) -> tuple[np.uint64, np.uint64, np.float32]:
    """The two pixels around a position, and the second one's share."""
    position = min(max(position - 0.5, 0.0), length - 1.0)
    first = int(position)
    return np.uint64(first), np.uint64(min(first + 1, length - 1)), f32(position - first)


@compiled
def _footprints(start: float, step: float, side: int, length: int) -> tuple[Array, Array]:
    """For each crop pixel along an axis: the frame pixels under it, and their weights."""
    span = max(step, 1.0)
    taps = math.ceil(span) + 1
    places, weights = np.empty((side, taps), np.uint32), np.empty((side, taps), f32)
    for i in range(side):
        low = start + (i + 0.5) * step - span / 2
        for tap in range(taps):
            place = math.floor(low) + tap
            places[i, tap] = min(max(place, 0), length - 1)
            weights[i, tap] = max(min(place + 1, low + span) - max(place, low), 0.0) / span
    return places, weights


@compiled
def crop(
    flat: Array,
    pitch: int,
    height: int,
    width: int,
    left: float,
    top: float,
    step: float,
    unit: float,
    out: Array,
) -> None:
    side = out.shape[1]
    rows, row_weights = _footprints(top, step, side, height)
    columns, column_weights = _footprints(left, step, side, width)
    line = np.empty(width * 3, f32)
    for i in range(side):
        line[:] = 0
        for tap in range(rows.shape[1]):
            source, weight = flat[rows[i, tap] * pitch :], f32(row_weights[i, tap] * unit)
            if weight > 0:
                for k in range(width * 3):
                    line[k] += weight * f32(source[k])
        for j in range(side):
            red = green = blue = f32(0)
            for tap in range(columns.shape[1]):
                at, weight = np.int64(columns[j, tap]) * 3, column_weights[j, tap]
                red += weight * line[at]
                green += weight * line[at + 1]
                blue += weight * line[at + 2]
            out[0, i, j], out[1, i, j], out[2, i, j] = red, green, blue


@compiled
def warp(flat: Array, pitch: int, height: int, width: int, matrix: Array, unit: float, out: Array) -> None:
    (xx, xy, x0), (yx, yy, y0) = matrix
    side, last_x, last_y = out.shape[2], max(width - 2.0, 0.0), max(height - 2.0, 0.0)
    right, below = np.uint64(3 if width > 1 else 0), np.uint64(pitch if height > 1 else 0)
    # Fetching a row's corners is a loop of its own, so that the loops before and after it vectorise.
    places, shares = np.empty(side, np.int64), np.empty((2, side), f32)
    corners = np.empty((4, 3, side), flat.dtype)
    for i in range(out.shape[1]):
        for j in range(side):
            x = min(max(xx * (j + 0.5) + xy * (i + 0.5) + x0 - 0.5, 0.0), width - 1.0)
            y = min(max(yx * (j + 0.5) + yy * (i + 0.5) + y0 - 0.5, 0.0), height - 1.0)
            column, row = min(np.floor(x), last_x), min(np.floor(y), last_y)
            places[j], shares[0, j], shares[1, j] = np.int64(row * pitch + column * 3), x - column, y - row
        for j in range(side):
            for c in range(3):
                at = np.uint64(places[j] + c)
                corners[0, c, j], corners[1, c, j] = flat[at], flat[at + right]
                corners[2, c, j], corners[3, c, j] = flat[at + below], flat[at + below + right]
        for c in range(3):
            for j in range(side):
                a, b = f32(corners[0, c, j]), f32(corners[2, c, j])
                upper = a + shares[0, j] * (f32(corners[1, c, j]) - a)
                lower = b + shares[0, j] * (f32(corners[3, c, j]) - b)
                out[c, i, j] = (upper + shares[1, j] * (lower - upper)) * f32(unit)


@compiled_for_nan
def correct(image: Array, scale: Array, offset: Array, strength: np.float32, out: Array) -> None:
    for k in range(out.size):
        value = image[k] + strength * (image[k] * (scale[k] - f32(1)) + offset[k])
        out[k] = min(value, f32(1)) if value > 0 else f32(0)


@compiled_for_nan
def _finite_or_zero(value: np.float32) -> np.float32:
    return value if abs(value) < f32(1e30) else f32(0)


@compiled_for_nan
def join(
    scale1: Array, offset1: Array, strength: np.float32, scale2: Array, offset2: Array, out: Array
) -> None:
    for k in range(scale1.size):
        out[0, k] = _finite_or_zero(scale2[k] * (f32(1) + strength * (scale1[k] - f32(1))) - f32(1))
        out[1, k] = _finite_or_zero(scale2[k] * strength * offset1[k] + offset2[k])


@compiled
def fade(average: Array, weight: Array, out: Array) -> None:
    for c in range(len(out)):
        for k in range(weight.size):
            out[c, k] = average[c, k] * weight[k]


@compiled
def _sigmas(x: Array, y: Array, least: float) -> Array:
    """Equation 7: every vertex keeps its four smallest distances in order as the others go by."""
    first, second = np.full(x.size, 1e30, f32), np.full(x.size, 1e30, f32)
    third, fourth = first.copy(), first.copy()
    for other in range(x.size):
        u, v = x[other], y[other]
        for j in range(x.size):
            apart = (x[j] - u) * (x[j] - u) + (y[j] - v) * (y[j] - v)
            fourth[j] = min(fourth[j], max(third[j], apart))
            third[j] = min(third[j], max(second[j], apart))
            second[j] = min(second[j], max(first[j], apart))
            first[j] = min(first[j], apart)
    for j in range(x.size):
        fourth[j] = max(fourth[j], f32(least))
    return fourth


@compiled
def _gaussian(centre: float, sigma: float, out: Array) -> tuple[int, int]:
    """Fill `out` with exp(−d²/σ) where that counts, and return that range."""
    reach = math.sqrt(_REACH * sigma)
    start, stop = max(math.ceil(centre - reach - 0.5), 0), min(math.floor(centre + reach + 0.5), out.size)
    if start < stop:
        # The ratio of neighbouring values of a Gaussian changes by a constant factor.
        d = start + 0.5 - centre
        value, ratio, factor = math.exp(-d * d / sigma), math.exp(-(2 * d + 1) / sigma), math.exp(-2 / sigma)
        for i in range(start, stop):
            out[i] = value
            value *= ratio
            ratio *= factor
    return start, stop


@compiled
def mirror_field(
    x: Array, y: Array, partners: Array, least_sigma: float, own_weight: float, out: Array
) -> None:
    """Equations 5 to 8. A Gaussian is a product of a row and a column, so each vertex adds a small patch."""
    side = out.shape[1]
    sigmas = _sigmas(x, y, least_sigma)
    total = np.full((side, side), own_weight, f32)
    for i in range(side):
        for j in range(side):
            out[0, i, j], out[1, i, j] = own_weight * (j + 0.5), own_weight * (i + 0.5)
    across, down = np.empty(side, f32), np.empty(side, f32)
    for vertex in range(x.size):
        across[:] = 0
        left, right = _gaussian(x[vertex], sigmas[vertex], across)
        top, bottom = _gaussian(y[vertex], sigmas[vertex], down)
        # Whole vectors of 16 leave the inner loop no remainder.
        first, last = (
            np.uint64(min(left, side) // 16 * 16),
            np.uint64(min(max(right + 15, 0) // 16 * 16, side)),
        )
        u, v = x[partners[vertex]], y[partners[vertex]]
        for i in range(np.uint64(top), np.uint64(max(bottom, top))):
            row = down[i]
            for j in range(first, last):
                weight = row * across[j]
                total[i, j] += weight
                out[0, i, j] += weight * u
                out[1, i, j] += weight * v
    for axis in range(2):
        for i in range(side):
            for j in range(side):
                out[axis, i, j] /= total[i, j]


@compiled
def remap(image: Array, field: Array, out: Array) -> None:
    side = out.shape[1]
    for i in range(side):
        for j in range(side):
            left, right, across = _between(field[0, i, j], side)
            upper, lower, down = _between(field[1, i, j], side)
            for c in range(3):
                above = image[c, upper, left] + across * (image[c, upper, right] - image[c, upper, left])
                below = image[c, lower, left] + across * (image[c, lower, right] - image[c, lower, left])
                out[c, i, j] = above + down * (below - above)


@compiled
def steady(
    average: Array, change: Array, image: Array, rate: np.float32, still: float, moving: float, out: Array
) -> None:
    side, floor, gain = image.shape[1], f32(still), f32(1 / (moving - still))
    brightness, moved = np.empty((side, side), f32), np.empty((side, side), f32)
    for i in range(side):
        for j in range(side):
            now = (image[0, i, j] + image[1, i, j] + image[2, i, j]) * f32(1 / 3)
            brightness[i, j] = now
            moved[i, j] = (now - average[6, i, j]) / (now + average[6, i, j] + f32(0.3))
    summed, follow = np.empty(side + 2, f32), np.empty(side, f32)
    for i in range(side):
        above, here, below = moved[max(i - 1, 0)], moved[i], moved[min(i + 1, side - 1)]
        for j in range(side):
            summed[j + 1] = above[j] + here[j] + below[j]
        summed[0], summed[side + 1] = summed[1], summed[side]
        for j in range(side):
            mean = abs(summed[j] + summed[j + 1] + summed[j + 2]) * f32(1 / 9)
            most = max(mean, abs(here[j]) * f32(1 / 3))
            share = min(max((most - floor) * gain, f32(0)), f32(1))
            follow[j] = rate + (f32(1) - rate) * share
        for c in range(7):
            kept, result = average[c, i], out[c, i]
            new = change[c, i] if c < 6 else brightness[i]
            for j in range(side):
                value = kept[j] + follow[j] * (new[j] - kept[j])
                # What decays toward 0 would end as denormal numbers, which are very slow on some processors.
                result[j] = value if abs(value) > f32(1e-12) else f32(0)


@compiled
def active_spans(change: Array, least: float) -> Array:
    """For each row of a change: the range of its texels that can move a value on 0 to 1 by `least` or more.

    The range of a row with none is reversed.
    """
    side = change.shape[1]
    spans, most = np.empty((side, 2), np.int64), np.empty(side, f32)
    for i in range(side):
        most[:] = 0
        for c in range(3):
            scale, offset = change[c, i], change[c + 3, i]
            for j in range(side):
                most[j] = max(most[j], abs(scale[j]) + abs(offset[j]))
        first, last = 0, side
        while first < side and most[first] < least:
            first += 1
        while last > first and most[last - 1] < least:
            last -= 1
        spans[i, 0], spans[i, 1] = first, last if first < side else 0
    return spans


@compiled
def _upsample_row(
    change: Array, row: int, starts: Array, shares: Array, first: int, last: int, top: float, out: Array
) -> None:
    """A row of the maps from the middle of texel `first` to that of `last`, laid out as a row of the frame.

    A goes into out[0], and B into out[1].
    """
    one, white, three = f32(1), f32(top), np.uint64(3)
    for j in range(first, last):
        after = min(j + 1, change.shape[2] - 1)
        a, b, c = change[0, row, j], change[1, row, j], change[2, row, j]
        d, e, f = change[3, row, j], change[4, row, j], change[5, row, j]
        da, db, dc = change[0, row, after] - a, change[1, row, after] - b, change[2, row, after] - c
        dd, de, df = change[3, row, after] - d, change[4, row, after] - e, change[5, row, after] - f
        for x in range(np.uint64(starts[j]), np.uint64(starts[j + 1])):
            share, red = shares[x], three * x
            green, blue = red + np.uint64(1), red + np.uint64(2)
            out[0, red], out[1, red] = one + a + share * da, white * (d + share * dd)
            out[0, green], out[1, green] = one + b + share * db, white * (e + share * de)
            out[0, blue], out[1, blue] = one + c + share * dc, white * (f + share * df)


@compiled
def composite(
    flat: Array,
    pitch: int,
    height: int,
    width: int,
    left: float,
    top: float,
    step: float,
    white: float,
    change: Array,
    spans: Array,
) -> None:
    """`left` and `top` are where the maps begin. It passes over what lies outside `active_spans`."""
    side, most = change.shape[1], f32(white)
    # The pixels from starts[j] on lie between the middles of texels j and j + 1.
    starts, shares = np.full(side + 1, width), np.empty(width, f32)
    for x in range(width - 1, -1, -1):
        texel, _, shares[x] = _between((x + 0.5 - left) / step, side)
        starts[texel] = x
    for j in range(side - 1, -1, -1):
        starts[j] = min(starts[j], starts[j + 1])
    # Each row of the maps is widened once, and then serves all the frame's rows beside it.
    above, below = np.empty((2, width * 3), f32), np.empty((2, width * 3), f32)
    held, first, last = -2, 0, 0
    for y in range(height):
        row, _, down = _between((y + 0.5 - top) / step, side)
        upper = int(np.int64(row))
        if upper != held:
            lower, wide0, wide1 = min(upper + 1, side - 1), first, last
            first = max(min(spans[upper, 0], spans[lower, 0]) - 1, 0)
            last = max(spans[upper, 1], spans[lower, 1])
            if upper == held + 1:
                above, below = below, above
                _upsample_row(change, upper, starts, shares, first, min(wide0, last), white, above)
                _upsample_row(change, upper, starts, shares, max(wide1, first), last, white, above)
            else:
                _upsample_row(change, upper, starts, shares, first, last, white, above)
            _upsample_row(change, lower, starts, shares, first, last, white, below)
            held = upper
        line = flat[y * pitch :]
        for k in range(np.uint64(3 * starts[first]), np.uint64(3 * starts[last])):
            scale = above[0, k] + down * (below[0, k] - above[0, k])
            offset = above[1, k] + down * (below[1, k] - above[1, k])
            value = f32(line[k]) * scale + offset
            if most > 1:
                line[k] = np.int32(min(max(value, f32(0)), most) + f32(0.5))
            else:
                line[k] = value
