"""Drawn cups and microphones, made apart from the training synthesis so that they test more than recall."""

from collections.abc import Callable

import cv2
import numpy as np

from rtshadow.face.mesh import Face
from rtshadow.pipeline.geometry import Array

#: The face mesh's vertex on the lower lip.
_LIP = 17
#: Given x and y in face sizes from the thing's top, with y down: its mask, and its shading, which is near 1.
Shape = Callable[[Array, Array], tuple[Array, Array]]


def cup(x: Array, y: Array) -> tuple[Array, Array]:
    """A mug that narrows toward its foot, seen from a little above, with a handle."""
    across = x / (0.25 - 0.08 * y.clip(0, 1))
    curve = 0.05 * np.sqrt(1 - across.clip(-1, 1) ** 2)
    body = (np.abs(across) < 1) & (y > 0.05 - curve) & (y < 0.6 + curve)
    handle = (np.abs(np.hypot(x - 0.22, 0.85 * (y - 0.3)) - 0.13) < 0.03) & (x > 0.2)
    wall = 1 - 0.12 * (across.clip(-1, 1) + 0.3) ** 2
    return body | handle, np.where(body, np.where(y < 0.04 + curve, 0.78, wall), 0.88)


def microphone(x: Array, y: Array) -> tuple[Array, Array]:
    """A ball of wire mesh on a long grip."""
    ball = np.hypot(x, y - 0.17) < 0.17
    grip = (y > 0.17) & (y < 1.3) & (np.abs(x) < 0.095 - 0.03 * y)
    mesh = 1 - 2.5 * (x + 0.05) ** 2 - 2.5 * (y - 0.1) ** 2 + 0.08 * np.sin(130 * x) * np.sin(130 * y)
    return ball | grip, np.where(ball, mesh, 0.95 - 20 * (x + 0.02) ** 2)


def hold(rgb: Array, face: Face, shape: Shape, level: float, rng: np.random.Generator) -> tuple[Array, Array]:
    """The picture with a thing of about the grey `level` (0 to 255) before the mouth, and its cover (0 to 1).

    Its place, size, tilt and tint vary a little.
    """
    left, top = face.landmarks[_LIP, :2] + face.box.size * rng.uniform((-0.15, -0.2), (0.15, -0.1))
    size, tilt = face.box.size * rng.uniform(1.1, 1.4), rng.uniform(-0.3, 0.3)
    rows, columns = np.indices(rgb.shape[:2], np.float32)
    x, y = (columns - left) / size, (rows - top) / size
    mask, shading = shape(x * np.cos(tilt) + y * np.sin(tilt), y * np.cos(tilt) - x * np.sin(tilt))
    paint = shading[mask, None] * level * rng.uniform(0.96, 1.04, 3) + rng.normal(0, 1.5, (mask.sum(), 3))
    layer = np.zeros((*mask.shape, 4), np.float32)
    layer[mask] = np.c_[paint.clip(0, 255), np.ones(len(paint))]
    soft = cv2.GaussianBlur(layer, (0, 0), 0.7)
    return (rgb * (1 - soft[..., 3:]) + soft[..., :3]).round().clip(0, 255).astype(np.uint8), soft[..., 3]
