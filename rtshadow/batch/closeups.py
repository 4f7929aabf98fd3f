"""Small pictures of a face before and after its correction, and how much the two differ."""

from dataclasses import dataclass

import cv2
import numpy as np

from rtshadow.correction import BaseCorrection, Correction
from rtshadow.pipeline.geometry import Picture, Rect

#: The longest side of a close-up, in pixels. It is sampled at up to twice that.
_SIDE = 256
#: A change below this many levels of 255, everywhere, is less than encoding the photo again would make.
_LEAST_VISIBLE = 2


@dataclass(frozen=True)
class CloseUp:
    #: The mean change over the head, in levels of 255.
    change: float
    #: JPEG files.
    before: bytes
    after: bytes


def is_visible(picture: Picture, correction: BaseCorrection) -> bool:
    """Whether a correction that is not yet applied would change the picture enough to see."""
    before, after = _sampled(picture, correction.rect, [correction], _SIDE // 2)
    return bool(np.abs(after - before).max(initial=0) * 255 >= _LEAST_VISIBLE)


def close_ups(picture: Picture, corrections: list[BaseCorrection]) -> list[CloseUp]:
    """For corrections that are not yet applied: each head in its light, or else the people who are lit."""
    heads = [one for one in corrections if isinstance(one, Correction)]
    lights = [one for one in corrections if not isinstance(one, Correction)]
    shown = [[head, *lights] for head in heads] or [[light] for light in lights]
    pairs = (_sampled(picture, group[0].rect, group, 2 * _SIDE) for group in shown)
    return [
        CloseUp(float(np.abs(after - before).mean() * 255), _jpeg(before), _jpeg(after))
        for before, after in pairs
        if before.size
    ]


def _sampled(
    picture: Picture, rect: Rect, corrections: list[BaseCorrection], side: int
) -> tuple[np.ndarray, np.ndarray]:
    """A rectangle before and after, as float32 on 0 to 1, with at most `side` pixels a side."""
    x0, y0, x1, y1 = rect
    step = max(x1 - x0, y1 - y0, 0) // side + 1
    codes = picture[y0:y1:step, x0:x1:step]
    before = np.ascontiguousarray(codes / np.float32(np.iinfo(codes.dtype).max))
    after = before.copy()
    for correction in corrections:
        correction.preview(after, (x0, y0), step)
    return before, after


def _jpeg(pixels: np.ndarray) -> bytes:
    scale = min(_SIDE / max(pixels.shape), 1)
    size = [max(round(length * scale), 1) for length in pixels.shape[1::-1]]
    small = cv2.resize(pixels.clip(0, 1), size, interpolation=cv2.INTER_AREA)
    codes = cv2.convertScaleAbs(cv2.cvtColor(small, cv2.COLOR_RGB2BGR), alpha=255)
    return cv2.imencode(".jpg", codes, [cv2.IMWRITE_JPEG_QUALITY, 85])[1].tobytes()
