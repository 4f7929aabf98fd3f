"""Pieces of a drawn thing: their outlines, materials and shading. Positions are in stored pixels."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from rtshadow.pipeline.geometry import Array
from train.data import parts
from train.data.portraits import SIDE
from train.data.surface import blur, unit

#: OpenCV draws with this many bits of a pixel.
_SHIFT = 3


class Layer(NamedTuple):
    #: S×S×3 display values, and S×S opacity, both on 0 to 1.
    rgb: Array
    alpha: Array
    normals: Array
    #: Its class in `data.parts`: one for all, or S×S.
    part: int | Array = parts.OTHER


def _fixed(points: Array) -> Array:
    return ((points[:, :2] - 0.5) * 2**_SHIFT).round().astype(np.int32)


def polygon(points: Array) -> Array:
    """The mask of a polygon, S×S on 0 to 1."""
    mask = cv2.fillPoly(np.zeros((SIDE, SIDE), np.uint8), [_fixed(points)], (255,), cv2.LINE_AA, _SHIFT)
    return mask / np.float32(255)


def stroke(points: Array, width: float) -> Array:
    """The mask of a line through the points."""
    mask = np.zeros((SIDE, SIDE), np.uint8)
    cv2.polylines(mask, [_fixed(points)], False, (255,), max(round(width), 1), cv2.LINE_AA, _SHIFT)
    return mask / np.float32(255)


def oval(x: float, y: float, half_width: float, half_height: float, squareness: float = 2.0) -> Array:
    """Points around an ellipse, or with more `squareness` around a rounded rectangle."""
    angles = np.linspace(0, 2 * np.pi, 40)
    circle = np.c_[np.cos(angles), np.sin(angles)]
    return np.sign(circle) * np.abs(circle) ** (2 / squareness) * (half_width, half_height) + (x, y)


def colour(rng: Generator, dark: float = 0.4) -> Array:
    """A thing's colour. The share `dark` are nearly black, since those are what looks like a shadow."""
    if rng.random() < dark:
        return rng.uniform(0.02, 0.24) * np.exp(rng.normal(0, rng.choice([0.03, 0.1, 0.3]), 3))
    white = rng.uniform(0.75, 1) * np.exp(rng.normal(0, 0.025, 3))
    grey = rng.uniform(0.2, 0.75) * np.exp(rng.normal(0, 0.08, 3))
    brown = rng.uniform(0.25, 0.85) * np.array([1, rng.uniform(0.8, 0.98), rng.uniform(0.5, 0.8)])
    vivid = rng.random(3) ** 1.5 * rng.uniform(0.4, 1)
    return [white, white, grey, brown, vivid, vivid][rng.integers(6)].clip(0, 1)


def noise(rng: Generator, across: int, down: int) -> Array:
    """S×S smooth noise of about unit spread, with so many cells along each axis."""
    cells = rng.standard_normal((down, across), np.float32)
    return cv2.resize(cells, (SIDE, SIDE), None, 0, 0, cv2.INTER_CUBIC)


def material(rng: Generator, base: Array) -> Array:
    """S×S×3 of a colour: plain, or with folds, grain, a pattern or lettering."""
    folds = noise(rng, *rng.integers(3, 14, 2)) * max(rng.uniform(-0.06, 0.16), 0)
    grain = noise(rng, *rng.integers(20, 150, 2)) * max(rng.uniform(-0.08, 0.12), 0)
    image = (np.exp(folds + grain)[..., None] * base).astype(np.float32)
    if rng.random() < 0.18:
        image[noise(rng, *rng.choice([1, 8, 16, 40], 2)) > rng.uniform(0, 1.2)] = colour(rng)
    if rng.random() < 0.4:
        ink, size = np.zeros((SIDE, SIDE), np.uint8), rng.uniform(0.3, 1.1)
        for top in range(rng.integers(10, 45), SIDE, rng.integers(45, 110)):
            word = "".join(map(chr, rng.integers(65, 91, rng.integers(1, 7))))
            corner = (int(rng.normal(SIDE / 2, 15) - 10 * size * len(word)), top)
            cv2.putText(ink, word, corner, int(rng.integers(8)), size, (255,), int(rng.integers(1, 4)))
        image[ink > 127] = colour(rng, dark=0.2)
    return image


def shaded(rng: Generator, rgb: Array, normals: Array, gloss: float) -> Array:
    """The colours under a soft light from somewhere in front, as a portrait's own colours are."""
    toward = unit(np.array([rng.normal(0, 0.5), rng.normal(-0.4, 0.4), 1]))
    facing = (normals @ toward).clip(0)[..., None]
    glint = gloss * rng.random() ** 2 * facing ** rng.uniform(6, 60)
    return (rgb * (1 + max(rng.uniform(-0.15, 0.65), 0) * (facing - 0.9)) + glint).clip(0, 1)


def solid(rng: Generator, mask: Array, base: Array, part: int = parts.OTHER, gloss: float = 0.3) -> Layer:
    """A thing with this outline, rounded toward its edge."""
    inside = cv2.distanceTransform((mask > 0.5).astype(np.uint8), cv2.DIST_L2, 3).clip(0, SIDE)
    radius = max(inside.max(), 1) * rng.uniform(0.2, 1)
    inside = inside.clip(0, radius)
    down, across = np.gradient(blur(np.sqrt(inside * (2 * radius - inside)), 1.5))
    normals = unit(np.dstack([-across, -down, np.ones_like(down)]))
    return Layer(shaded(rng, material(rng, base), normals, gloss), mask, normals, part)
