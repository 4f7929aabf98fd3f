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
