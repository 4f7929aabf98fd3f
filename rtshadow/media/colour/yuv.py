"""Fast conversion from 8-bit planes of luma and chroma to RGB, since every frame of a call takes it."""

import numpy as np
from numpy import int16, int32

from rtshadow.compiled import compiled

#: Sums are in 16 bits, of which these many lie after the point. That is three times as fast as floats.
_FRACTION = 5


def to_rgb(
    planes: list[np.ndarray], block: tuple[int, int], rows: range, columns: range, matrix: np.ndarray
) -> np.ndarray:
    """h×w×3 uint8 for adjacent rows and columns of three contiguous uint8 planes.

    `block` is the luma samples to one chroma sample, down and across. `matrix` is the 3×4 affine map from the
    planes' values to RGB on 0 to 255, with factors below 4.
    """
    out = np.empty((len(rows), len(columns), 3), np.uint8)
    # The loop takes 128 from each value. Adding 2 makes up for the bits that are dropped.
    factors = np.rint(matrix[:, :3] * (256 << _FRACTION))
    offsets = (matrix @ (128, 128, 128, 1) + 0.5) * (1 << _FRACTION) + 2
    fixed = np.column_stack([factors, offsets]).astype(int16, order="C")
    _to_rgb(planes[0], planes[1], planes[2], *block, columns.start, rows.start, fixed, out.reshape(len(rows), -1))
    return out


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
def _channel(lumas: np.ndarray, blues: np.ndarray, reds: np.ndarray, fixed: np.ndarray, out: np.ndarray) -> None:
    luma, blue, red, offset = fixed[0], fixed[1], fixed[2], fixed[3]
    for x in range(out.size):
        total = int16(_times(lumas[x], luma) + _times(blues[x], blue) + _times(reds[x], red) + offset)
        out[x] = min(max(int16(total >> _FRACTION), int16(0)), int16(255))


@compiled
def _to_rgb(
    luma: np.ndarray,
    blue: np.ndarray,
    red: np.ndarray,
    down: int,
    across: int,
    left: int,
    top: int,
    fixed: np.ndarray,
    out: np.ndarray,
) -> None:
    width = out.shape[1] // 3
    blues, reds = np.empty(width + 1, np.uint8), np.empty(width + 1, np.uint8)
    channels = np.empty((3, width), np.uint8)
    for i in range(len(out)):
        if i == 0 or (top + i) % down == 0:
            _widen(blue[(top + i) // down], left, across, width, blues)
            _widen(red[(top + i) // down], left, across, width, reds)
        for c in range(3):
            _channel(luma[top + i][left:], blues, reds, fixed[c], channels[c])
        line = out[i]
        for x in range(width):
            line[3 * x], line[3 * x + 1], line[3 * x + 2] = channels[0, x], channels[1, x], channels[2, x]
