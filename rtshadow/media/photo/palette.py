"""Bring an edited page back to 256 colours, keeping the colours outside the edits where there is room."""

import cv2
import numpy as np
from PIL import Image

from rtshadow.media.photo.page import Page
from rtshadow.media.photo.pillow import to_image

_COLOURS = 256
#: The RMS error of the edited pixels, in levels of 255, above which the whole palette is chosen again.
_MAX_ERROR = 6.0


def to_indexed(page: Page) -> tuple[np.ndarray, np.ndarray]:
    """H×W uint8 indices, and their palette of N×4 RGBA."""
    rgba = np.array(to_image(page).convert("RGBA"))
    rgba[rgba[..., 3] == 0] = 0
    packed = rgba.view(np.uint32)[..., 0]
    colours, inverse = np.unique(packed, return_inverse=True)
    if len(colours) <= _COLOURS:
        return inverse.reshape(packed.shape).astype(np.uint8), _unpacked(colours)
    edited = np.zeros(packed.shape, bool)
    for x0, y0, x1, y1 in page.edits:
        page.orientation.upright(edited)[y0:y1, x0:x1] = True
    # Transparency always keeps an entry of its own.
    for chosen in (edited & (packed != 0), packed != 0):
        kept = _unpacked(np.unique(packed[~chosen]))
        if len(kept) > _COLOURS:
            continue
        palette = np.concatenate([kept, _best_colours(rgba[chosen], _COLOURS - len(kept))])
        indices = _nearest(_unpacked(colours), palette)[inverse.reshape(packed.shape)]
        if np.mean((palette[indices[chosen]] - rgba[chosen].astype(np.float32)) ** 2) <= _MAX_ERROR**2:
            break
    return indices, palette


def indexed_image(page: Page) -> Image.Image:
    indices, palette = to_indexed(page)
    image = Image.fromarray(indices)
    image.putpalette(palette[:, :3].tobytes())
    (clear,) = np.nonzero(palette[:, 3] < 255)
    if len(clear):  # GIF takes only the first form: one index, which is wholly transparent.
        single = len(clear) == 1 and palette[clear[0], 3] == 0
        image.info["transparency"] = int(clear[0]) if single else palette[:, 3].tobytes()
    return image


def _unpacked(colours: np.ndarray) -> np.ndarray:
    return colours.view(np.uint8).reshape(-1, 4)


def _best_colours(rgba: np.ndarray, count: int) -> np.ndarray:
    if not count:
        return rgba[:0]
    opaque = (rgba[:, 3] == 255).all()
    # Pillow's better method, the median cut, takes no alpha.
    method = Image.Quantize.MEDIANCUT if opaque else Image.Quantize.FASTOCTREE
    image = Image.fromarray(rgba[None, :, :3] if opaque else rgba[None]).quantize(count, method)
    return np.array(image.getpalette("RGBA"), np.uint8).reshape(-1, 4)[:count]


def _nearest(colours: np.ndarray, palette: np.ndarray) -> np.ndarray:
    weights = np.array([1, 1, 1, 4], np.float32)  # A wrong opacity shows more than a wrong colour.
    _, nearest = cv2.batchDistance(colours * weights, palette * weights, cv2.CV_32F, K=1)
    return nearest[:, 0].astype(np.uint8)
