"""Which cells show a person, by MediaPipe's selfie segmenter."""

from functools import cached_property

import cv2
import numpy as np

from rtshadow.models import face_model
from rtshadow.person.lamps import reach
from rtshadow.pipeline.geometry import Array, Box, Rect, contains
from rtshadow.pipeline.ops import Loader, Runner

SIDE = 256
#: One run serves all faces while the picture is at most this many face sizes long.
_WIDEST_VIEW = 18
#: A dim picture is lifted until this share of it is below white, by at most this factor. The network was made
#: for well-exposed pictures, and takes more of a dim room for the person.
_BELOW_WHITE, _MOST_LIFT = 0.98, 4.0


class Segmenter:
    """Loads its network when it is first called."""

    def __init__(self, load: Loader[Array]) -> None:
        self._load = load

    @cached_property
    def _run(self) -> Runner[Array]:
        return self._load(face_model("person"))

    def __call__(self, samples: Array, faces: list[Box]) -> Array:
        """The probability of a person, h×w, for 3×h×w samples that hold these faces."""
        shape = samples.shape[1:]
        found = np.zeros(shape, np.float32)
        for x0, y0, x1, y1 in _views(faces, shape):
            part = found[y0:y1, x0:x1]
            if part.size:
                np.maximum(part, self._segment(samples[:, y0:y1, x0:x1]), out=part)
        return found

    def _segment(self, samples: Array) -> Array:
        image = np.empty((1, 3, SIDE, SIDE), np.float32)
        levels = np.sort(samples[:, ::4, ::4].max(0), None)
        white = max(float(levels[int(_BELOW_WHITE * len(levels))]), 1 / _MOST_LIFT)
        for plane, target in zip(samples, image[0], strict=True):
            cv2.resize((plane * (1 / white)).clip(0, 1), (SIDE, SIDE), target)
        mask = self._run(image)[0][0, 0]
        # NaN would stay in the running average for ever.
        return cv2.resize(np.fmax(mask, 0), samples.shape[:0:-1])


def _views(faces: list[Box], shape: tuple[int, ...]) -> list[Rect]:
    """The whole picture. In a crowd each person would be too small in that, so they get closer views."""
    if max(shape) <= _WIDEST_VIEW * min(face.size for face in faces):
        return [(0, 0, shape[1], shape[0])]
    views: list[Rect] = []
    for face in sorted(faces, key=lambda face: face.size):
        if not any(contains(view, reach(face, shape, room=-1.5)) for view in views):
            views.append(reach(face, shape))
    return views
