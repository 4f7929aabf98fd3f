"""The loop behind `cpu.ops.relight`. It takes its frames as the loops in `kernels` do."""

import numpy as np
from numpy import float32 as f32

from rtshadow.compiled import compiled
from rtshadow.pipeline.geometry import Array

#: Loops over scratch rows run on to a multiple of this many pixels, which leaves them no slow remainder.
_VECTOR = 32


@compiled
def _rounded_up(count: int) -> int:
    return (count + _VECTOR - 1) // _VECTOR * _VECTOR


@compiled
def _scratch(width: int) -> Array:
    """Five rows with room for that, each starting on a cache line."""
    pitch = _rounded_up(width) + _VECTOR
    flat = np.zeros(5 * pitch + 16, f32)
    start = (64 - np.int64(flat.ctypes.data) % 64) // 4
    return flat[start : start + 5 * pitch].reshape(5, pitch)


@compiled
def _lit_cells(maps: Array, row: int) -> tuple[int, int]:
    """The range of a row's cells in which some colour would get a mask above 0. It can be reversed."""
    first, last = maps.shape[2], -1
    for j in range(maps.shape[2]):
        most = maps[3, row, j]
        for c in range(3):
            most += max(maps[c, row, j], f32(0))
        if most > 0:
            first, last = min(first, j), j
    return first, last + 1


@compiled
def _widen(maps: Array, row: int, starts: Array, shares: Array, first: int, last: int, out: Array) -> None:
    """A row of the maps at the frame's resolution, from the middle of cell `first` to that of `last`."""
    for j in range(first, last):
        x0, x1, after = np.uint64(starts[j]), np.uint64(starts[j + 1]), min(j + 1, maps.shape[2] - 1)
        a, b, c, d, e = maps[0, row, j], maps[1, row, j], maps[2, row, j], maps[3, row, j], maps[4, row, j]
        da, db, dc = maps[0, row, after] - a, maps[1, row, after] - b, maps[2, row, after] - c
        dd, de = maps[3, row, after] - d, maps[4, row, after] - e
        for x in range(x0, x1):
            share = shares[x]
            out[0, x], out[1, x], out[2, x] = a + share * da, b + share * db, c + share * dc
            out[3, x], out[4, x] = d + share * dd, e + share * de


@compiled
def relight(
    flat: Array,
    pitch: int,
    height: int,
    width: int,
    history: Array,
    history_start: int,
    history_plane: int,
    history_pitch: int,
    maps: Array,
    left: float,
    top: float,
    step: float,
    white: float,
    constants: Array,
) -> None:
    """`constants` are the gain, the tint, the noise limit, the five of `tone`, and the glare."""
    rows, cells = maps.shape[1:]
    # The pixels from starts[j] on lie between the middles of cells j and j + 1.
    starts, shares = np.full(cells + 1, width), np.empty(width, f32)
    for x in range(width - 1, -1, -1):
        position = min(max((x + 0.5 - left) / step - 0.5, 0.0), cells - 1.0)
        starts[int(position)], shares[x] = x, position - int(position)
    for j in range(cells - 1, -1, -1):
        starts[j] = min(starts[j], starts[j + 1])
    above, below, work = _scratch(width), _scratch(width), _scratch(width)
    held, x0, x1, wide0, wide1 = -2, 0, 0, 0, 0
    for y in range(height):
        position = min(max((y + 0.5 - top) / step - 0.5, 0.0), rows - 1.0)
        upper = int(position)
        if upper != held:
            lower = min(upper + 1, rows - 1)
            (first, last), (first2, last2) = _lit_cells(maps, upper), _lit_cells(maps, lower)
            first, last = max(min(first, first2) - 1, 0), max(last, last2)
            if upper == held + 1:
                above, below = below, above
                _widen(maps, upper, starts, shares, first, min(wide0, last), above)
                _widen(maps, upper, starts, shares, max(wide1, first), last, above)
            else:
                _widen(maps, upper, starts, shares, first, last, above)
            _widen(maps, lower, starts, shares, first, last, below)
            held, x0, x1, wide0, wide1 = upper, starts[first], starts[last], first, last
        if x0 < x1:
            line, at = flat[y * pitch + 3 * x0 :], history_start + y * history_pitch + x0
            count, whole = x1 - x0, _rounded_up(x1 - x0)
            _unpack(line, count, f32(1 / white), work)
            _masks(above, below, np.uint64(x0), whole, f32(position - upper), work)
            reds, greens, blues = (
                history[at:],
                history[at + history_plane :],
                history[at + 2 * history_plane :],
            )
            _denoise(reds, greens, blues, count, constants[4], work)
            _tone(whole, constants, work)
            _pack(work, count, f32(white), line)


@compiled
def _unpack(line: Array, count: int, unit: np.float32, work: Array) -> None:
    for x in range(count):
        for c in range(3):
            work[c, x] = f32(line[3 * x + c]) * unit


@compiled
def _masks(above: Array, below: Array, x0: np.uint64, count: int, down: np.float32, work: Array) -> None:
    for x in range(np.uint64(count)):
        at = x + x0
        mask = above[3, at] + down * (below[3, at] - above[3, at])
        for c in range(3):
            mask += (above[c, at] + down * (below[c, at] - above[c, at])) * work[c, x]
        work[3, x] = min(max(mask, f32(0)), f32(1))
        work[4, x] = above[4, at] + down * (below[4, at] - above[4, at])


@compiled
def _denoise(reds: Array, greens: Array, blues: Array, count: int, limit: np.float32, work: Array) -> None:
    unit, most, steep = f32(1 / 65535), f32(65535), f32(2) / (f32(3) * limit * limit)
    for x in range(count):
        r, g, b, mask = work[0, x], work[1, x], work[2, x], work[3, x]
        dr, dg, db = r - f32(reds[x]) * unit, g - f32(greens[x]) * unit, b - f32(blues[x]) * unit
        kept = work[4, x] * min(max(f32(2) - (dr * dr + dg * dg + db * db) * steep, f32(0)), f32(1))
        reds[x] = np.int32(min(max((r - kept * dr) * most, f32(0)), most) + f32(0.5))
        greens[x] = np.int32(min(max((g - kept * dg) * most, f32(0)), most) + f32(0.5))
        blues[x] = np.int32(min(max((b - kept * db) * most, f32(0)), most) + f32(0.5))
        kept *= mask
        work[0, x], work[1, x], work[2, x] = r - kept * dr, g - kept * dg, b - kept * db


@compiled
def _tone(count: int, constants: Array, work: Array) -> None:
    one = f32(1)
    gain, red, green, blue = constants[0] - one, constants[1] - one, constants[2] - one, constants[3] - one
    unit, paling, glare = one / constants[5], constants[6], constants[10]
    middle, steep, garish_paling = constants[7], one / constants[8], constants[9]
    for x in range(count):
        mask = work[3, x]
        r, g, b = (
            work[0, x] * (one + mask * red),
            work[1, x] * (one + mask * green),
            work[2, x] * (one + mask * blue),
        )
        largest, smallest = max(r, max(g, b)), max(min(r, min(g, b)), f32(0))
        high, low = min(max(largest * unit, f32(0)), one), min(smallest * unit, one)
        added = mask * gain
        shoulder = one / (one + added * high * high)
        scale = np.sqrt((one + added) * shoulder)
        garish = one - abs(smallest / max(largest, f32(1e-6)) - middle) * steep
        pale = max(paling * high * low * shoulder, garish_paling * garish / (one + added))
        chroma = scale * (one - added * pale)
        offset = (scale - chroma) * largest - (scale - one) * min(smallest, glare)
        # The square root may be approximate, and would then move a pixel outside the mask by a last bit.
        chroma, offset = (chroma, offset) if mask > 0 else (one, f32(0))
        work[0, x], work[1, x], work[2, x] = r * chroma + offset, g * chroma + offset, b * chroma + offset


@compiled
def _pack(work: Array, count: int, white: np.float32, line: Array) -> None:
    if white > 1:
        for x in range(count):
            for c in range(3):
                line[3 * x + c] = np.int32(min(work[c, x], f32(1)) * white + f32(0.5))
    else:
        for x in range(count):
            for c in range(3):
                line[3 * x + c] = work[c, x]
