"""MediaPipe's 468-point face mesh: the crop that it takes, and how to decode its outputs."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from rtshadow.pipeline.geometry import Array, Box

SIDE = 192
#: The mesh sees a square this many times the face's longer side, turned so that the eyes are level.
MARGIN = 1.5
_OUTER_EYE_CORNERS = [33, 263]
_MIDLINE = [0, 1, 2, 4, 5, 6, *range(8, 20), 94, 151, 152, 164, 168, 175, 195, 197, 199, 200]


def _partners() -> Array:
    # The mesh numbers the midline and one side first, and then the other side in the same order.
    partners = np.arange(468, dtype=np.int32)
    one_side = np.setdiff1d(partners[:248], _MIDLINE)
    partners[one_side], partners[248:] = np.arange(248, 468), one_side
    return partners


#: The vertex on the other side of the face from each vertex.
PARTNERS = _partners()


@dataclass(frozen=True, eq=False)
class Face:
    """A face in a frame."""

    #: 468×3: x and y in the frame's pixels, and depth away from the camera on the same scale.
    landmarks: Array
    #: The upright square around the landmarks.
    box: Box

    @cached_property
    def view(self) -> Box:
        """The turned square that the mesh takes as its input for this face."""
        (x0, y0, _), (x1, y1, _) = self.landmarks[_OUTER_EYE_CORNERS].tolist()
        return Box(self.box.x, self.box.y, self.box.size * MARGIN, math.atan2(y1 - y0, x1 - x0))

    def head(self, margin: float) -> Box:
        """The crop that the shadow networks see."""
        return self.box._replace(size=self.box.size * margin)


def read(landmarks: Array, score: Array, view: Box, min_logit: float = 0.0) -> Face | None:
    """Decode the mesh's two outputs for the crop `view`. None if it saw no face there, or gave NaN."""
    if not score.item() > min_logit or not np.isfinite(landmarks).all():
        return None
    matrix = view.matrix(SIDE)
    raw = landmarks.reshape(468, 3).T
    points = np.vstack([matrix[:, :2] @ raw[:2] + matrix[:, 2:], raw[2] * (view.size / SIDE)])
    (x0, y0), (x1, y1) = points[:2].min(1).tolist(), points[:2].max(1).tolist()
    return Face(points.T, Box((x0 + x1) / 2, (y0 + y1) / 2, max(x1 - x0, y1 - y0)))
