"""Fast conversion to sRGB through lookup tables, since whole pictures are searched for faces."""

import numpy as np

from rtshadow.compiled import compiled

#: Entries of an output table from black to white.
STEPS = 8192


def view(codes: np.ndarray, light: np.ndarray, matrix: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """h×w×3 uint8 for h×w×3 `codes`: each through the table `light`, the 3×3 `matrix`, the table `shown`."""
    out = np.empty(codes.shape, np.uint8)
    pixels = np.ascontiguousarray(codes).reshape(-1)
    _view(pixels, light, (matrix * STEPS).astype(np.float32), shown, out.reshape(-1))
    return out


@compiled
def _view(
    codes: np.ndarray, light: np.ndarray, matrix: np.ndarray, shown: np.ndarray, out: np.ndarray
) -> None:
    last, zero = np.float32(len(shown) - 1), np.float32(0)
    (a, b, c), (d, e, f), (g, h, i) = matrix
    for pixel in range(len(codes) // 3):
        at = 3 * pixel
        red, green, blue = light[codes[at]], light[codes[at + 1]], light[codes[at + 2]]
        out[at] = shown[np.uint32(min(max(a * red + b * green + c * blue, zero), last))]
        out[at + 1] = shown[np.uint32(min(max(d * red + e * green + f * blue, zero), last))]
        out[at + 2] = shown[np.uint32(min(max(g * red + h * green + i * blue, zero), last))]
