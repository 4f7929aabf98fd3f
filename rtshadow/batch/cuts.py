"""Follow the faces of a video, and reset the tracking at each cut."""

import numpy as np

from rtshadow.correction import BaseCorrection
from rtshadow.enhancer import Enhancer
from rtshadow.pipeline.geometry import Picture

#: A cut changes the picture by at least this share of its range, on average...
_LEAST_CHANGE = 0.05
#: ...and by this many times what the frames before it did, which tells it from a fast pan.
_JUMP = 3.0


class CutDetector:
    def __init__(self) -> None:
        self._last: np.ndarray | None = None
        self._usual: float | None = None

    def starts_shot(self, picture: Picture) -> bool:
        """Whether the next picture, which slices like H×W×3 integers, is the first of its shot."""
        step = max(picture.shape[:2]) // 48 + 1
        codes = picture[::step, ::step]
        last, self._last = self._last, codes / np.iinfo(codes.dtype).max
        if last is None or last.shape != codes.shape:
            return True
        change = float(np.abs(self._last - last).mean())
        usual = change if self._usual is None else self._usual
        self._usual = usual + 0.3 * (change - usual)
        return change > max(_LEAST_CHANGE, _JUMP * usual)


class VideoAnalyser:
    """Gives the corrections for the frames of one video, in order."""

    def __init__(self, enhancer: Enhancer) -> None:
        self._enhancer, self._cuts = enhancer, CutDetector()

    def analyse(self, picture: Picture, seconds: float) -> list[BaseCorrection]:
        if self._cuts.starts_shot(picture):
            self._enhancer.reset()
        return self._enhancer.analyse(picture, seconds)
