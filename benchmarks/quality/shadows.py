"""A plain drawn shadow, made apart from the training synthesis so that it tests more than recall."""

import cv2
import numpy as np

from rtshadow.pipeline.geometry import Array, Box

#: The share of each colour's light that is left in the shade.
_SHADE = np.array([0.24, 0.26, 0.31], np.float32)


def expose(rgb: Array, gain: Array | float) -> Array:
    """The picture with its linear light multiplied by `gain`."""
    return (rgb * np.float32(gain) ** (1 / 2.2)).round().clip(0, 255).astype(np.uint8)


def band(rgb: Array, face: Box, offset: float, angle: float = 0.5, blur: float = 0.012) -> Array:
    """A band of shade, a third of the face wide and `offset` face sizes from its centre, over the head.

    `blur` is the σ of its edge, in face sizes.
    """
    x0, y0, x1, y1 = face._replace(size=face.size * 1.3).rect(rgb.shape)
    y, x = (np.mgrid[y0:y1, x0:x1] - np.array([face.y, face.x])[:, None, None]) / face.size
    mask = (np.abs(x * np.cos(angle) + y * np.sin(angle) - offset) < 1 / 6) & (
        np.hypot(x / 0.42, y / 0.6) < 1
    )
    soft = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), blur * face.size)[..., None]
    out = rgb.copy()
    out[y0:y1, x0:x1] = expose(rgb[y0:y1, x0:x1], 1 + soft * (_SHADE - 1))
    return out


def bars(rgb: Array, face: Box, angle: float, width: float = 0.16) -> tuple[Array, Array]:
    """The picture under bars of shade, `width` face sizes wide, and their mask on 0 to 1.

    The σ of their edge is 0.7% of the face.
    """
    y, x = (np.mgrid[: rgb.shape[0], : rgb.shape[1]] - np.array([face.y, face.x])[:, None, None]) / face.size
    mask = (x * np.cos(angle) + y * np.sin(angle)) % 0.4 < width
    soft = cv2.GaussianBlur(mask.astype(np.float32), (0, 0), 0.007 * face.size)
    return expose(rgb, 1 + soft[..., None] * (_SHADE - 1)), soft
