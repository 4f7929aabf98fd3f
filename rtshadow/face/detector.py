"""MediaPipe's two BlazeFace detectors."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from rtshadow.face import mesh
from rtshadow.models import face_model
from rtshadow.pipeline.geometry import Array, Box, Picture, cut
from rtshadow.pipeline.ops import HostCrops, Loader


class DetectorSpec(NamedTuple):
    """One detector: the name of its ONNX file, its input's side in pixels, and how to decode its output."""

    name: str
    side: int
    #: For each grid of anchors: its cells along a side, and the anchors in a cell.
    grids: tuple[tuple[int, int], ...]
    min_score: float


#: For a face that takes a sixth of the picture or more.
NEAR = DetectorSpec("detector_near", 128, ((16, 2), (8, 6)), 0.5)
#: For faces down to a sixteenth of the picture.
FAR = DetectorSpec("detector_far", 192, ((48, 1),), 0.3)

#: A level of the pyramid is used only if it has at least this many pixels for each pixel of the detector.
_MIN_STEP = 1.5
#: Rows of a half-sized copy that are made at a time.
_STRIP = 64

#: `map`, or a thread pool's.
Map = Callable[..., Iterable[Any]]


class Detection(NamedTuple):
    #: The crop to give the mesh.
    view: Box
    score: float


def make_pyramid(picture: Picture, map_jobs: Map = map) -> list[Picture]:
    """The picture, and copies of a half, a quarter and so on of its size, down to what a detector can use."""
    pyramid = [picture]
    while max(shape := pyramid[-1].shape[:2]) >= 2 * _MIN_STEP * NEAR.side and min(shape) > 1:
        pyramid.append(_halved(pyramid[-1], map_jobs))
    return pyramid


def _halved(picture: Picture, map_jobs: Map) -> Array:
    """The picture at half its size. Made in strips, because slicing a `Picture` can allocate a copy."""
    height, width = (length // 2 for length in picture.shape[:2])
    half = np.empty((height, width, 3), picture[:1, :1].dtype)

    def fill(top: int) -> None:
        rows = half[top : top + _STRIP]
        source = picture[2 * top : 2 * (top + len(rows)), : 2 * width]
        cv2.resize(source, (width, len(rows)), rows, interpolation=cv2.INTER_AREA)

    list(map_jobs(fill, range(0, height, _STRIP)))
    return half


class Detector:
    """Runs one detector on a part of a picture."""

    def __init__(self, spec: DetectorSpec, load: Loader[Array], ops: HostCrops) -> None:
        self._spec, self._ops = spec, ops
        self._run = load(face_model(spec.name))
        self._anchors = np.concatenate(
            [
                np.repeat((np.indices((cells, cells))[::-1].reshape(2, -1).T + 0.5) / cells, count, 0)
                for cells, count in spec.grids
            ]
        )

    def __call__(
        self, pyramid: Sequence[Picture], area: Box, brighten: bool = False, fast: bool = False
    ) -> list[Detection]:
        """The faces in an upright `area` of a picture, best first.

        `pyramid` is from `make_pyramid`, or holds the picture alone. `brighten` lifts the dark parts first.
        With `fast`, the crop skips antialiasing, and so misses the smallest faces more often.
        """
        side = self._spec.side
        image = self._crop(pyramid, area, fast)
        boxes, logits = self._run((np.sqrt(image) if brighten else image) * 2 - 1)
        least = self._spec.min_score
        (found,) = np.nonzero(logits.ravel() >= math.log(least / (1 - least)))
        scores = 1 / (1 + np.exp(-logits.ravel()[found]))
        # A row holds centre, size and the two eyes.
        rows = boxes[0, found, :8].reshape(-1, 4, 2) * (area.size / side)
        rows[:, [0, 2, 3]] += (self._anchors[found, None] - 0.5) * area.size + (area.x, area.y)
        return _weighted_nms(rows, scores)

    def _crop(self, pyramid: Sequence[Picture], area: Box, fast: bool) -> Array:
        """The area, black outside the picture."""
        side = self._spec.side
        level = sum(area.size / side >= _MIN_STEP * 2**level for level in range(1, len(pyramid)))
        picture, area = pyramid[level], Box(*(value / 2**level for value in area[:3]))
        height, width = picture.shape[:2]
        if level or (fast and isinstance(picture, np.ndarray)):
            # A copy is averaged already. Averaging again would blur the smallest faces away.
            image = self._ops.warp(*cut(picture, area), side)
        elif area.size >= max(height, width):
            # Two samples for each of the detector's pixels are enough, and spare reading the rest.
            skip = max(int(area.size / side / 2), 1)
            x, y = ((centre - 0.5) / skip + 0.5 for centre in (area.x, area.y))
            image = self._ops.crop(picture[::skip, ::skip], Box(x, y, area.size / skip), side)
        else:
            image = self._ops.crop(*cut(picture, area), side)
        offsets = ((np.arange(side) + 0.5) / side - 0.5) * area.size
        image[:, :, np.abs(area.y + offsets - height / 2) > height / 2] = 0
        image[:, :, :, np.abs(area.x + offsets - width / 2) > width / 2] = 0
        return image


def _weighted_nms(rows: Array, scores: Array) -> list[Detection]:
    """Weighted non-maximum suppression: average the boxes that overlap the best one, then repeat."""
    detections = []
    valid = (rows[:, 1] > 0).all(1) & np.isfinite(rows).all((1, 2))
    rows, scores = rows[valid], scores[valid]
    while len(scores):
        best = scores.argmax()
        low, high, area = rows[:, 0] - rows[:, 1] / 2, rows[:, 0] + rows[:, 1] / 2, rows[:, 1].prod(1)
        shared = (np.minimum(high, high[best]) - np.maximum(low, low[best])).clip(0).prod(1)
        same = shared > 0.3 * (area + area[best] - shared)
        same[best] = True
        (x, y), size, (x0, y0), (x1, y1) = np.average(rows[same], 0, scores[same]).tolist()
        view = Box(x, y, max(size) * mesh.MARGIN, math.atan2(y1 - y0, x1 - x0))
        detections.append(Detection(view, float(scores[best])))
        rows, scores = rows[~same], scores[~same]
    return detections
