"""From all that the segmenter takes for a person to the people who are to be lit. Sizes are in cells."""

import cv2
import numpy as np

from rtshadow.person.grid import Grid
from rtshadow.person.lamps import Lamp
from rtshadow.pipeline.geometry import Array, Box

#: The share of a face's outline that is lit even where the segmenter misses it.
_SURELY_FACE = 0.9
#: Cells with more than this in the mask join into shapes.
_FAINT = 0.1
#: A shape with no face that comes in from the picture's edge is a hand, up to this many squared face sizes.
_LARGEST_HAND = 2.0
#: A bystander's face that is nearer to a subject's than this many of its sizes is behind the subject.
_BEHIND = 1.0
#: The cells over which the light fades where a region ends inside the picture.
_BORDER = 12


def select(found: Array, lamp: Lamp, grid: Grid, shape: tuple[int, ...]) -> Array:
    """The mask of the lamp's subjects, from the segmenter's result `found`. `shape` is the frame's."""
    # Stretched, so that what the segmenter is fairly sure of gets all the light or none.
    faces, mask = [grid.box(subject.box) for subject in lamp.subjects], (2 * found - 0.6).clip(0, 1)
    for subject, face in zip(lamp.subjects, faces, strict=True):
        if subject.points is not None:
            points = face[:2] + (grid.to_cells(subject.points) - face[:2]) * _SURELY_FACE
            cv2.fillConvexPoly(mask, cv2.convexHull(points.astype(np.int32)), (1.0,))
    mask *= _joined(mask, faces)
    others = [
        other
        for other in map(grid.box, lamp.bystanders)
        if _around(mask, other).max(initial=0) > 0.5 and not any(f.holds(other, _BEHIND) for f in faces)
    ]
    if others:
        own = _claim(faces, mask.shape)
        mask *= own / (own + _claim(others, mask.shape))
    x0, y0, x1, y1 = grid.region
    for edge_first, inside in (
        (mask, y0),
        (mask[::-1], shape[0] - y1),
        (mask.T, x0),
        (mask.T[::-1], shape[1] - x1),
    ):
        if inside:
            border = edge_first[:_BORDER]
            border *= np.arange(len(border), dtype=np.float32)[:, None] / _BORDER
    return mask


def _around(plane: Array, face: Box) -> Array:
    """The cells in the middle of a face."""
    x0, x1, y0, y1 = (max(round(at + face.size * way / 4), 0) for at in face[:2] for way in (-1, 1))
    return plane[y0 : y1 + 1, x0 : x1 + 1]


def _joined(mask: Array, faces: list[Box]) -> Array:
    """1 on the shapes that hold one of the faces or could be a hand, and else 0."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats((mask > _FAINT).view(np.uint8))
    x, y, width, height, size = stats.T
    at_edge = (x == 0) | (x + width == mask.shape[1]) | (y + height == mask.shape[0])
    kept = at_edge & (size < _LARGEST_HAND * max(face.size for face in faces) ** 2)
    for face in faces:
        kept[_around(labels, face)] = True
    kept[0] = False
    return kept.astype(np.float32).take(labels)


def _claim(faces: list[Box], shape: tuple[int, ...]) -> Array:
    """Falls steeply with the distance from the nearest face, but less so downward, where its body is."""
    y, x = np.ogrid[: shape[0], : shape[1]]
    squared = [((x - f.x) ** 2 + np.maximum(f.y - y, (y - f.y) / 3) ** 2) / f.size**2 for f in faces]
    return (np.min(squared, 0) + 0.1) ** -4
