"""Backgrounds of overlapping random shapes, whose edges and contrast are much like a real scene's."""

import cv2
import numpy as np
from numpy.random import Generator

from rtshadow.pipeline.geometry import Array
from train.data.portraits import SIDE


def _scene(rng: Generator) -> Array:
    hues = np.exp(rng.normal(0, rng.uniform(0.03, 0.45), (rng.integers(1, 6), 3)))
    smallest, contrast, boxy = np.exp(rng.uniform(0.5, 4)), rng.uniform(0.1, 0.8), rng.random() < 0.5
    count = int(min(2.5 * SIDE**2 / smallest**2 / 12, 900)) + 3
    radii = np.minimum(smallest / rng.random(count) ** 0.6, SIDE)
    colours = 110 * hues[rng.integers(len(hues), size=count)] * np.exp(rng.normal(0, contrast, (count, 1)))
    image = np.empty((SIDE, SIDE, 3), np.uint8)
    image[:] = colours[0].clip(0, 255)
    for radius, colour, (x, y, stretch, turn) in zip(
        radii, colours.tolist(), rng.random((count, 4)), strict=True
    ):
        shape = ((x * SIDE, y * SIDE), (2 * radius, 2 * radius * (0.15 + stretch)), 180 * turn)
        if boxy:
            corners = cv2.boxPoints((*shape[:2], 90 * round(turn) + 4 * stretch))
            cv2.fillConvexPoly(image, corners.astype(np.int32), colour, cv2.LINE_AA)
        else:
            cv2.ellipse(image, shape, colour, -1, cv2.LINE_AA)
    return cv2.GaussianBlur(image, (0, 0), np.exp(rng.uniform(-1.2, 1.2))).transpose(2, 0, 1)


def bank(count: int, validate: bool) -> Array:
    """N×3×S×S, uint8."""
    rng = np.random.default_rng(int(validate))
    return np.stack([_scene(rng) for _ in range(count)])
