"""Caps, hats, beanies and visors: meshes that sit on the head and turn with it. Lengths are centimetres."""

from functools import cache

import numpy as np
from numpy.random import Generator

from rtshadow.pipeline.geometry import Array
from train.data import parts
from train.data.head import rasterise
from train.data.portraits import SIDE
from train.data.surface import blur
from train.outfits.layers import Layer, colour, material, shaded
from train.outfits.pose import Pose

#: The angles around the head at which a mesh has vertices. 0 is the front.
_AROUND = np.linspace(-np.pi, np.pi, 41)
_RINGS = 9
#: Half the width and half the length of a hat's band.
_BAND = np.array([8.7, 10.0])


def _surface(radius: Array, height: Array, reach: Array | float = 0.0) -> Array:
    """Rings×angles×3 vertices: the band scaled by `radius`, pushed out by `reach`, and raised by `height`."""
    x, z = (_BAND[0] * radius + reach) * np.sin(_AROUND), (_BAND[1] * radius + reach) * np.cos(_AROUND)
    return np.stack(np.broadcast_arrays(x, height, z), -1)


def _crown(rng: Generator, height: float, squareness: float) -> Array:
    angles = np.linspace(0, np.pi / 2 - 0.01, _RINGS)[:, None]
    bulge = 1 + rng.uniform(-0.08, 0.16) * np.sin(2 * angles)
    return _surface(np.cos(angles) ** (2 / squareness) * bulge, height * np.sin(angles) ** (2 / squareness))


def _peak(rng: Generator) -> Array:
    """A cap's brim, which points forward and bends down at its sides."""
    out = np.linspace(0, 1, _RINGS)[:, None]
    front = (np.cos(_AROUND) * 1.15 - 0.15).clip(0) ** rng.uniform(0.3, 0.8)
    vertices = _surface(1 + 0 * out, 0 * out)
    vertices[..., 2] += out * front * rng.uniform(4.5, 8.5)
    sides = (vertices[..., 0] / _BAND[0]) ** 2
    vertices[..., 1] -= out * front * (rng.uniform(-0.5, 2.5) + rng.uniform(0, 4) * sides)
    return vertices


def _brim(rng: Generator) -> Array:
    """All around: flat, hanging as a bucket hat's, or curled up at the sides."""
    out, width = np.linspace(0, 1, _RINGS)[:, None], rng.uniform(3, 10)
    curl = max(rng.uniform(-4, 5), 0) * out**2 * np.sin(_AROUND) ** 2
    waves = rng.uniform(0, 0.5) * out * np.sin(rng.integers(2, 7) * _AROUND + rng.uniform(0, 6))
    return _surface(1 + 0 * out, curl + waves - out * rng.uniform(-0.5, 3.5), out * width)


@cache
def _triangles() -> Array:
    grid = np.arange(_RINGS * len(_AROUND), dtype=np.int32).reshape(_RINGS, -1)
    a, b, c, d = grid[:-1, :-1], grid[:-1, 1:], grid[1:, :-1], grid[1:, 1:]
    return np.stack([a, b, c, b, d, c], -1).reshape(-1, 3)


def _render(vertices: Array) -> tuple[Array, Array]:
    """Depth and normals of a surface that is seen from both sides."""
    flat = vertices.reshape(-1, 3)
    return rasterise(np.r_[flat, flat], np.r_[_triangles(), _triangles()[:, ::-1] + len(flat)], SIDE)


def hat(rng: Generator, pose: Pose, person: Array, face: Array) -> list[Layer]:
    """One hat, from pushed back to low over the eyes. `person` and `face` are masks that hide its back."""
    shapes = [
        [_crown(rng, rng.uniform(7.5, 11), rng.uniform(2, 3.2)), _peak(rng)],
        [_crown(rng, rng.uniform(8, 13), rng.uniform(2.2, 6)), _brim(rng)],
        [_crown(rng, rng.uniform(9, 14), rng.uniform(1.8, 3))],
        [_surface(np.ones((_RINGS, 1)), np.linspace(0, 3.5, _RINGS)[:, None]), _peak(rng)],
    ][rng.choice(4, p=[0.55, 0.26, 0.15, 0.04])]
    tilt, lean, turn = rng.normal(0.14, 0.14), rng.normal(0, 0.06), rng.normal(0, 0.15)
    rotation = np.array([[1, lean, -turn], [-lean, 1, -tilt], [turn, tilt, 1]])
    # The band's front lies between the brows and the hairline, whatever the tilt.
    centre = np.array([0, rng.uniform(4.2, 8.6) - tilt * _BAND[1], -1.6])
    size, base = rng.uniform(0.97, 1.15), colour(rng, dark=0.5)
    nearest, layers = np.full((SIDE, SIDE), -np.inf), []
    for vertices in shapes:
        depth, normals = _render(pose.at(size * vertices @ rotation + centre))
        # What lies behind the ears is hidden by the face, and what lies behind the skull by the hair too.
        behind = (pose.at(centre)[2] - depth) / pose.centimetre
        seen = (depth > nearest) & ~((behind > -2) & (face > 0.5)) & ~((behind > 4) & (person > 0.5))
        nearest = np.where(seen, depth, nearest)
        underside = 1 - rng.uniform(0, 0.7) * (2 * normals[..., 1:2] - 0.6).clip(0, 1)
        rgb = shaded(rng, material(rng, base), normals, 0.12) * underside
        layers.append(Layer(rgb, blur(seen, 0.5), normals, parts.HAT))
        base = base * rng.uniform(0.7, 1.2) if rng.random() < 0.7 else colour(rng)
    return layers
