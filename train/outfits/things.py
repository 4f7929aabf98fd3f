"""Things on or in front of a face, as flat outlines. Lengths are centimetres."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from rtshadow.pipeline.geometry import Array
from train.data import parts
from train.outfits.layers import Layer, colour, noise, oval, polygon, solid, stroke
from train.outfits.pose import Pose


def _held(rng: Generator, pose: Pose, lean: float) -> Callable[[Array | list[list[float]]], Array]:
    """From a thing's own x and y (down from its top) to pixels, for a thing held near the mouth."""
    top = pose.at((rng.normal(0, 3.2), rng.uniform(-10, -1.5), 9))[:2]
    angle, scale = rng.normal(0, lean), pose.centimetre * rng.uniform(0.8, 1.35)
    axes = scale * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return lambda points: np.asarray(points) @ axes + top


def cup(rng: Generator, pose: Pose) -> list[Layer]:
    """A mug, a paper cup or a can."""
    at, base = _held(rng, pose, 0.2), colour(rng)
    top, height, rim = rng.uniform(2.6, 4.6), rng.uniform(6, 14), rng.uniform(0.05, 1.4)
    foot = top * rng.uniform(0.65, 1)
    body = polygon(at([[-top, 0], [top, 0], [foot, height], [-foot, height]]))
    body = np.maximum(body, polygon(at(oval(0, height, foot, rim))))
    if rng.random() < 0.4:
        handle = oval(float(rng.choice([-top, top])), height / 2, 2.6, height / 3.5)
        body = np.maximum(body, stroke(at(handle), pose.centimetre))
    lid = polygon(at(oval(0, 0, top * rng.uniform(0.95, 1.1), rim, rng.uniform(2, 4))))
    return [solid(rng, body, base), solid(rng, lid, base if rng.random() < 0.5 else colour(rng))]


def microphone(rng: Generator, pose: Pose) -> list[Layer]:
    at, radius, base = _held(rng, pose, 0.6), rng.uniform(1.6, 3.8), colour(rng, dark=0.65)
    length = radius * rng.uniform(1, 1.8)
    shaft = stroke(at([[0, length], [0, 40]]), pose.centimetre * radius * rng.uniform(0.3, 1.4))
    head = polygon(at(oval(0, length, radius, length, rng.uniform(2, 3.5))))
    return [solid(rng, shaft, colour(rng, dark=0.7)), solid(rng, head, base, gloss=0.15)]


def slab(rng: Generator, pose: Pose) -> list[Layer]:
    """A phone, a book, a pen or a raised collar."""
    at, (width, height) = _held(rng, pose, 1.0), np.exp(rng.uniform((-1, 1), (2.2, 2.2)))
    return [solid(rng, polygon(at(oval(0, height, width, height, rng.uniform(2, 12)))), colour(rng))]


def headset(rng: Generator, pose: Pose) -> list[Layer]:
    base, side, centimetre = colour(rng, dark=0.7), rng.choice([-1, 1]), pose.centimetre
    arc = np.linspace(0, np.pi, 20)
    band = pose.at(np.c_[9.6 * np.cos(arc), rng.uniform(11, 14) * np.sin(arc), 0 * arc])
    mask, pad = stroke(band, centimetre * rng.uniform(0.7, 2.2)), rng.uniform((1.4, 2.8), (2.8, 5))
    for x in (-9.2, 9.2):
        if (ear := pose.at((x, -0.5, -1)))[2] > pose.origin[2] - 4 * centimetre:
            mask = np.maximum(
                mask, polygon(oval(ear[0], ear[1], pad[0] * centimetre, pad[1] * centimetre, 2.6))
            )
    if rng.random() < 0.7:
        tip = [side * rng.uniform(1, 5), rng.uniform(-8, -4), 8.5]
        boom = pose.at(np.array([[side * 9, -2, 0], [side * 7.5, tip[1] + 1, 5], tip]))
        foam = oval(boom[2, 0], boom[2, 1], *(rng.uniform(0.6, 1.7, 2) * centimetre))
        mask = np.maximum.reduce([mask, stroke(boom, centimetre * rng.uniform(0.2, 0.8)), polygon(foam)])
    return [solid(rng, mask, base)]


def face_mask(rng: Generator, pose: Pose) -> list[Layer]:
    """A medical mask or a scarf, over the nose or pulled down."""
    top, bottom = rng.choice([0.5, 0.5, -3, -7]) + rng.normal(0, 0.6), rng.choice([-11, -11, -22])
    half = np.array([[0, top, 8.5], [3.5, top - 0.9, 6.5], [7.4, top - 1.2, 2], [6.5, -8, 2], [3, bottom, 6]])
    mask = polygon(pose.at(np.r_[half, half[::-1] * (-1, 1, 1)]))
    for x in (-1, 1):
        strap = pose.at(np.array([[7 * x, top - 1.4, 2], [8 * x, 1, -1]]))
        mask = np.maximum(mask, stroke(strap, 0.3 * pose.centimetre))
    return [solid(rng, mask, colour(rng), gloss=0.03)]


def sunglasses(rng: Generator, pose: Pose) -> list[Layer]:
    width, height, y = rng.uniform(2.5, 3.5), rng.uniform(1.5, 2.8), rng.normal(1.5, 0.35)
    lens = oval(width + rng.uniform(0.2, 0.8), y, width, height, rng.uniform(2, 4.5))
    lens[:, 1] -= rng.uniform(0, 0.25) * (lens[:, 0] - width) * (lens[:, 1] < y)
    outline, thickness = np.c_[lens, 8.2 - 0.04 * lens[:, 0] ** 2], pose.centimetre * rng.uniform(0.1, 0.8)
    lenses = [pose.at(outline * (x, 1, 1)) for x in (-1, 1)]
    outer, high = lens[:, 0].max(), y + height / 2
    bars = [[[-1, high, 8.2], [1, high, 8.2]], *([[outer * x, high, 6], [8 * x, 2, 0]] for x in (-1, 1))]
    frame = np.maximum.reduce([stroke(line, thickness) for line in (*lenses, *pose.at(np.array(bars)))])
    glass = solid(rng, np.maximum(*map(polygon, lenses)), colour(rng, dark=0.88), parts.SUNGLASSES)
    reflection = (noise(rng, 24, 24) - 0.6).clip(0)[..., None] * max(rng.uniform(-0.2, 0.3), 0)
    glass = glass._replace(rgb=glass.rgb + reflection, alpha=glass.alpha * min(rng.uniform(0.7, 1.4), 1))
    return [glass, solid(rng, frame, colour(rng, dark=0.7), parts.SUNGLASSES)]
