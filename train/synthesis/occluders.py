"""Things that cast shadows, as signed distance fields: any penumbra is then one smooth step."""

from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from PIL import Image

from rtshadow.errors import InputError
from rtshadow.pipeline.geometry import Array

#: A field spans EXTENT face sizes around the face. Its values are in face sizes, positive in the shadow.
EXTENT = 2.6
_SIDE = 256
_UNIT = _SIDE / EXTENT


def _blank() -> Array:
    return np.zeros((_SIDE, _SIDE), np.uint8)


def _at(point: Array) -> tuple[int, int]:
    return round(point[0] * _UNIT + _SIDE / 2), round(point[1] * _UNIT + _SIDE / 2)


def _toward(angle: float) -> Array:
    return np.array([np.cos(angle), np.sin(angle)])


def _rod(mask: Array, start: Array, end: Array, width: float) -> None:
    cv2.line(mask, _at(start), _at(end), (255,), max(round(width * _UNIT), 1))


def _oval(mask: Array, centre: Array, radii: Array, angle: float) -> None:
    axes = (round(radii[0] * _UNIT), round(radii[1] * _UNIT))
    cv2.ellipse(mask, _at(centre), axes, np.degrees(angle), 0, 360, (255,), -1)


def _noise(rng: Generator, cells: int, persistence: float, octaves: int) -> Array:
    layers = (rng.standard_normal((cells * 2**k,) * 2, np.float32) * persistence**k for k in range(octaves))
    return np.sum([cv2.resize(layer, (_SIDE, _SIDE), None, 0, 0, cv2.INTER_CUBIC) for layer in layers], 0)


def _brim(rng: Generator) -> Array:
    """A cap, a hat or somebody's head: one curved edge, most often from above."""
    mask, radii = _blank(), rng.uniform(0.45, 1.8, 2)
    angle = rng.normal(-np.pi / 2, 0.3) if rng.random() < 0.5 else rng.uniform(0, 2 * np.pi)
    _oval(mask, _toward(angle) * (radii[0] + rng.uniform(-0.4, 0.4)), radii, angle)
    return mask


def own_brim(rng: Generator) -> Array:
    """The brim of the person's own hat. Its edge runs through the middle of the field."""
    mask, radii = _blank(), np.array([rng.uniform(0.42, 1.3), rng.uniform(0.45, 1.0)])
    across = rng.normal(0, 0.15)
    if rng.random() < 0.25:  # a bent peak, whose sides hang lower than its middle
        _oval(mask, np.array([across, radii[1]]), radii * (1.3, 1), 0)
        mask[_at(np.array([0, 0.3]))[1] :] = 255
        return 255 - mask
    _oval(mask, np.array([across, -radii[1]]), radii, 0)
    mask[: _at(np.array([0, -0.5]))[1]] = 255
    return mask


def _slab(rng: Generator) -> Array:
    """A phone, a book or a wall."""
    mask, size = _blank(), np.exp(rng.uniform(-1.1, 1.1, 2))
    centre = _toward(rng.uniform(0, 2 * np.pi)) * rng.uniform(0, 0.4 + size.min() / 2)
    corners = cv2.boxPoints((_at(centre), tuple(size * _UNIT), rng.uniform(0, 180)))
    return cv2.fillConvexPoly(mask, corners.astype(np.int32), (255,))


def _hand(rng: Generator) -> Array:
    mask, angle, size = _blank(), rng.uniform(0, 2 * np.pi), rng.uniform(0.8, 1.3)
    along, across = _toward(angle) * size, _toward(angle + np.pi / 2) * size * rng.uniform(0.55, 1.0)
    palm = rng.normal(0, 0.25, 2) - along * rng.uniform(0, 0.6)
    _oval(mask, palm, np.array([0.3 * size, 0.25 * np.hypot(*across)]), angle)
    _rod(mask, palm, palm - 3 * _toward(angle + rng.normal(0, 0.3)), 0.32 * size)
    spread, curled = rng.uniform(0, 0.3), rng.choice([0, 0, 0.5])
    for place, length in ((-1.5, 0.36), (-0.5, 0.46), (0.5, 0.5), (1.5, 0.44)):
        knuckle = palm + 0.2 * along + 0.115 * place * across
        reach = size * length * (0.2 if rng.random() < curled else 1)
        _rod(mask, knuckle, knuckle + reach * _toward(angle + place * spread), size * rng.uniform(0.08, 0.11))
    _rod(mask, palm, palm + 0.5 * size * _toward(angle + rng.uniform(0.5, 1.2)), 0.12 * size)
    return mask


def _bars(rng: Generator) -> Array:
    """Poles, window frames, cables or twigs."""
    mask = _blank()
    for _ in range(rng.integers(1, 4)):
        centre, along = rng.normal(0, 0.28, 2), _toward(rng.uniform(0, 2 * np.pi))
        _rod(mask, centre - 2 * along, centre + rng.choice([0.2, 2]) * along, np.exp(rng.uniform(-4.3, -0.8)))
    return mask


def _twigs(rng: Generator) -> Array:
    """Branches that fork and thin out, some with leaves."""
    mask, leaf = _blank(), rng.uniform(0.03, 0.1) * rng.integers(2)

    def grow(root: Array, angle: float, width: float, forks: int) -> None:
        tip = root + rng.uniform(0.15, 0.5) * _toward(angle)
        _rod(mask, root, tip, width)
        if not forks:
            _oval(mask, tip, leaf * np.array([1, 0.5]), angle)
        for _ in range(rng.integers(1, 3) if forks else 0):
            grow(tip, angle + rng.normal(0, 0.45), width * rng.uniform(0.65, 0.95), forks - 1)

    angle = rng.uniform(0, 2 * np.pi)
    grow(rng.normal(0, 0.2, 2) - 0.9 * _toward(angle), angle, rng.uniform(0.03, 0.1), 4)
    return mask


def _blinds(rng: Generator) -> Array:
    mask, period, duty = _blank(), rng.uniform(0.12, 0.55), rng.uniform(0.25, 0.75)
    angle = rng.choice([0, 0, np.pi / 2]) + rng.normal(0, 0.35)
    for offset in np.arange(-2, 2, period) + rng.uniform(0, period):
        centre = offset * _toward(angle + np.pi / 2)
        _rod(mask, centre - 2 * _toward(angle), centre + 2 * _toward(angle), period * duty)
    return mask


def _wires(rng: Generator) -> Array:
    """A fence, a net or cables: thin lines across the whole face."""
    mask, width, angle = _blank(), rng.uniform(0.02, 0.075), rng.uniform(0, np.pi)
    for turn in (0, rng.uniform(0.9, 2.2))[: 1 + (rng.random() < 0.3)]:
        period, along = rng.uniform(0.18, 0.6), _toward(angle + turn)
        for offset in np.arange(-2, 2, period) + rng.uniform(0, period):
            centre = offset * _toward(angle + turn + np.pi / 2)
            _rod(mask, centre - 2 * along, centre + 2 * along, width)
    return mask


def _leaves(rng: Generator) -> Array:
    mask, size, middle = _blank(), np.exp(rng.uniform(-2.6, -1.2)), rng.normal(0, 0.35, 2)
    for _ in range(int(rng.uniform(0.1, 0.9) / size**2) + 1):
        radii = size * rng.uniform(0.6, 1.3) * np.array([1, rng.uniform(0.25, 0.7)])
        _oval(mask, middle + rng.normal(0, 0.5, 2), radii, rng.uniform(0, np.pi))
    return 255 - mask if rng.random() < 0.25 else mask


def _blotches(rng: Generator) -> Array:
    noise = _noise(rng, int(rng.integers(3, 9)), rng.uniform(0, 0.7), 4)
    return (noise > rng.normal(0.1, 0.5)).astype(np.uint8) * 255


def _silhouette(rng: Generator, shape: Array) -> Array:
    tiled = rng.random() < 0.35
    scale = (rng.uniform(0.6, 1.3) if tiled else rng.uniform(1.0, 2.8)) * _UNIT / max(shape.shape)
    middle = np.array(shape.shape[::-1]) / 2
    place = cv2.getRotationMatrix2D(tuple(middle), rng.uniform(0, 360), scale)
    place[:, 2] += _at(rng.normal(0, 0.4, 2)) - middle
    return cv2.warpAffine(shape, place, (_SIDE, _SIDE), borderMode=cv2.BORDER_WRAP * tiled)


def _hair(rng: Generator) -> Array:
    """A fringe: strands that hang from above the forehead."""
    mask, lean = _blank(), rng.normal(np.pi / 2, 0.4)
    for root in rng.normal((rng.normal(0, 0.2), -0.65), (0.25, 0.05), (rng.integers(4, 30), 2)):
        _rod(
            mask, root, root + rng.uniform(0.2, 0.8) * _toward(rng.normal(lean, 0.2)), rng.uniform(0.01, 0.08)
        )
    return mask


#: Draws one occluder, white on black.
Kind = Callable[[Generator], Array]
EVERYDAY: list[Kind] = [_brim, _brim, _slab, _slab, _hand, _hand, _hand, _bars, _twigs, _blinds, _leaves]
EVERYDAY += [_wires, _wires]
THIN: list[Kind] = [_bars, _twigs, _blinds, _hair]
#: What a person has with them.
WORN: list[Kind] = [_hair, _brim, _hand]


def shapes(silhouettes: Path, validate: bool) -> list[Array]:
    """The folder's silhouettes. One in ten is kept for validation."""
    files = sorted(silhouettes.glob("*.png"))
    if len(files) < 2:
        raise InputError(f"{silhouettes} must hold silhouettes: PNG files, white on black")
    return [np.asarray(Image.open(f).convert("L")) for i, f in enumerate(files) if (i % 10 == 0) == validate]


def published(outlines: list[Array]) -> list[Kind]:
    """The two kinds of Portrait Shadow Manipulation: noise and silhouettes."""
    return [_blotches, lambda rng: _silhouette(rng, outlines[rng.integers(len(outlines))])]


def bank(kinds: Sequence[Kind], count: int, validate: bool) -> Array:
    """`count` fields, N×1×S×S, float16."""
    rng = np.random.default_rng(int(validate))
    face = _blank()
    _oval(face, np.zeros(2), np.array([0.4, 0.5]), 0)
    fields: list[Array] = []
    while len(fields) < count:
        mask: Array = (kinds[int(rng.integers(len(kinds)))](rng) > 127).astype(np.uint8)
        if 0.03 < mask[face > 0].mean() < 0.9:
            inside, outside = (cv2.distanceTransform(m, cv2.DIST_L2, 5) for m in (mask, 1 - mask))
            field = cv2.GaussianBlur(inside - outside - mask + 0.5, (0, 0), 0.8)
            fields.append((field / _UNIT).astype(np.float16))
    return np.stack(fields)[:, None]
