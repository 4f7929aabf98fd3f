"""Fits a coarse mask to a picture's edges: the fast guided filter of He and Sun (2015), in colour."""

import cv2
import numpy as np

from rtshadow.compiled import compiled
from rtshadow.pipeline.geometry import Array

#: In cells: the side of the window in which the mask is taken to be a linear function of the colour, and
#: of the one over which those functions are averaged.
_WINDOW, _BLEND = 7, 3
#: Colours that vary by less than the root of this within a window make no edge.
_FLAT = 0.03**2
#: The fitted mask is stretched so that these become 0 and 1. They lie above a half on average, because a
#: rim that stays unlit looks like shading, and a lit rim of background like a halo.
_OUTSIDE, _INSIDE = 0.45, 0.95


def fit(samples: Array, mask: Array) -> Array:
    """The first four planes of a `Light`'s maps, for 3×h×w samples and their h×w mask."""
    maps = np.zeros((4, *mask.shape), np.float32)
    cv2.blur(mask, (_WINDOW, _WINDOW), maps[3])
    _regress(samples, mask, maps)
    for plane in maps:
        cv2.blur(plane, (_BLEND, _BLEND), plane)
    maps[3] -= _OUTSIDE
    maps *= 1 / (_INSIDE - _OUTSIDE)
    return maps


@compiled
def _regress(samples: Array, mask: Array, maps: Array) -> None:
    """Least squares in each cell's window, but only where `maps[3]`, the mask's mean, shows an edge."""
    height, width = mask.shape
    # The sums down each column of a window of rows: of the colour and the mask, and of their products.
    columns, mean, reach = np.empty((13, width), np.float32), np.empty(13), _WINDOW // 2
    for i in range(height):
        top, bottom = max(i - reach, 0), min(i + reach + 1, height)
        columns[:] = 0
        for y in range(top, bottom):
            for c in range(3):
                plane, other = samples[c, y], samples[(c + 1) % 3, y]
                for x in range(width):
                    columns[c, x] += plane[x]
                    columns[3 + c, x] += plane[x] * plane[x]
                    columns[6 + c, x] += plane[x] * other[x]
                    columns[9 + c, x] += plane[x] * mask[y, x]
            for x in range(width):
                columns[12, x] += mask[y, x]
        for j in range(width):
            if 0.01 < maps[3, i, j] < 0.99:
                left, right = max(j - reach, 0), min(j + reach + 1, width)
                mean[:] = 0
                for x in range(left, right):
                    for k in range(13):
                        mean[k] += columns[k, x] / ((bottom - top) * (right - left))
                maps[0, i, j], maps[1, i, j], maps[2, i, j], maps[3, i, j] = _solve(mean)


@compiled
def _solve(mean: Array) -> tuple[float, float, float, float]:
    """The slopes and the intercept for one window's 13 means, by Cramer's rule."""
    r, g, b, mask = mean[0], mean[1], mean[2], mean[12]
    rr, gg, bb = mean[3] - r * r + _FLAT, mean[4] - g * g + _FLAT, mean[5] - b * b + _FLAT
    rg, gb, br = mean[6] - r * g, mean[7] - g * b, mean[8] - b * r
    rm, gm, bm = mean[9] - r * mask, mean[10] - g * mask, mean[11] - b * mask
    xx, yy, zz = gg * bb - gb * gb, rr * bb - br * br, rr * gg - rg * rg
    xy, yz, zx = gb * br - rg * bb, rg * br - rr * gb, rg * gb - gg * br
    determinant = rr * xx + rg * xy + br * zx
    red = (xx * rm + xy * gm + zx * bm) / determinant
    green = (xy * rm + yy * gm + yz * bm) / determinant
    blue = (zx * rm + yz * gm + zz * bm) / determinant
    return red, green, blue, mask - red * r - green * g - blue * b
