"""Fast conversions of 8-bit planes of luma and chroma, since every frame of a call takes them."""

import numpy as np
from numpy import int16, int32, uint16

from rtshadow.compiled import compiled

#: Sums are in 16 bits, of which these many lie after the point. That is faster than floats.
_FRACTION = 5


def fixed_point(matrix: np.ndarray) -> np.ndarray:
    """The 3×4 affine map from the planes' values to RGB on 0 to 255, as `to_rgb` takes it."""
    # The loop takes 128 from each value. Adding 2 makes up for the bits that it drops.
    factors = np.rint(matrix[:, :3] * (256 << _FRACTION))
    offsets = (matrix @ (128, 128, 128, 1) + 0.5) * (1 << _FRACTION) + 2
    return np.column_stack([factors, offsets]).astype(int16, order="C")


@compiled
def _widen(row: np.ndarray, left: int, across: int, count: int, out: np.ndarray) -> None:
    """The chroma of `count` pixels from `left` on, where `across` pixels share a sample."""
    if across == 2:
        out[0] = row[left // 2]
        source, target = row[(left + 1) // 2 :], out[left % 2 :]
        for x in range((count + 1 - left % 2) // 2):
            target[2 * x] = target[2 * x + 1] = source[x]
    elif across == 1:
        source = row[left:]
        for x in range(count):
            out[x] = source[x]
    else:
        for x in range(count):
            out[x] = row[(left + x) // across]


@compiled
def _times(code: np.uint8, factor: np.int16) -> np.int16:
    """Written so that it compiles to the processor's multiplication that keeps the high 16 bits."""
    return int16(int32(int32(int16((code - 128) << 8)) * int32(factor)) >> 16)


@compiled
def _channel(
    lumas: np.ndarray, blues: np.ndarray, reds: np.ndarray, fixed: np.ndarray, out: np.ndarray
) -> None:
    luma, blue, red, offset = fixed[0], fixed[1], fixed[2], fixed[3]
    for x in range(out.size):
        total = int16(_times(lumas[x], luma) + _times(blues[x], blue) + _times(reds[x], red) + offset)
        out[x] = min(max(int16(total >> _FRACTION), int16(0)), int16(255))


@compiled
def to_rgb(
    planes: tuple[np.ndarray, ...],
    block: tuple[int, int],
    left: int,
    top: int,
    fixed: np.ndarray,
    out: np.ndarray,
) -> None:
    """Fill `out`, h×w×3, with the pixels from (`left`, `top`) on. All arrays are contiguous.

    `block` is the luma samples to one chroma sample, down and across. `fixed` is from `fixed_point`.
    """
    (height, width, _), (down, across) = out.shape, block
    lines = out.reshape(height, 3 * width)
    # Loops run on to whole vectors where the planes are wide enough, which leaves them no slow remainder.
    whole = min((width + 63) // 64 * 64, planes[0].shape[1] - left, planes[1].shape[1] * across - left)
    blues, reds = np.empty(whole + 1, np.uint8), np.empty(whole + 1, np.uint8)
    channels = np.empty((3, whole), np.uint8)
    for i in range(height):
        if i == 0 or (top + i) % down == 0:
            _widen(planes[1][(top + i) // down], left, across, whole, blues)
            _widen(planes[2][(top + i) // down], left, across, whole, reds)
        for c in range(3):
            _channel(planes[0][top + i][left:], blues, reds, fixed[c], channels[c])
        line = lines[i]
        for x in range(width):
            line[3 * x], line[3 * x + 1], line[3 * x + 2] = channels[0, x], channels[1, x], channels[2, x]


@compiled
def rescale(plane: np.ndarray, rows: int, factor: float, offset: float, out: np.ndarray) -> None:
    """Fill `out` with `factor` times the mean of each `rows` (1 or 2) rows, plus `offset`.

    Both are contiguous, and the plane can be wider. The results must lie within 0 to 255.
    """
    gain, bias = uint16(min(factor * 65536 + 0.5, 65535)), uint16((offset + 0.5) * 128 + 0.5)
    for i in range(len(out)):
        upper, lower, line = plane[rows * i], plane[rows * i + rows - 1], out[i]
        for x in range(line.size):
            both = uint16((upper[x] + lower[x]) << 6)
            line[x] = uint16(uint16(np.uint32(np.uint32(both) * np.uint32(gain)) >> 16) + bias) >> 7
