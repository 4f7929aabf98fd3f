"""Resizes pictures, and draws the placeholders. All are H×W×3 uint8 RGB."""

from functools import lru_cache

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from rtshadow.media.camera.picture import Pixels

PLACEHOLDER_COLOUR = (32, 34, 38)


def _resize(rgb: np.ndarray, width: int, height: int) -> np.ndarray:
    if rgb.shape[:2] == (height, width):
        return rgb
    # Bilinear is five times as fast, and skips no pixel down to half the size.
    method = cv2.INTER_LINEAR if 2 * width >= rgb.shape[1] else cv2.INTER_AREA
    return cv2.resize(rgb, (width, height), interpolation=method)


def crop_to(rgb: Pixels, width: int, height: int) -> Pixels:
    """The middle of the picture, filling the size."""
    rows, columns = rgb.shape[:2]
    if (columns, rows) == (width, height):
        return rgb
    scale = min(columns / width, rows / height)
    w, h = max(1, round(width * scale)), max(1, round(height * scale))
    left, top = (columns - w) // 2, (rows - h) // 2
    return _resize(rgb[top : top + h, left : left + w], width, height)


def shrink(rgb: Pixels, side: int) -> np.ndarray:
    """The whole picture with no side longer than `side`."""
    scale = min(1, side / max(rgb.shape[:2]))
    return _resize(np.asarray(rgb), *(max(1, round(length * scale)) for length in rgb.shape[1::-1]))


def letterbox(rgb: Pixels, width: int, height: int) -> Pixels:
    """The whole picture at the size, between black bars where the shapes differ."""
    rows, columns = rgb.shape[:2]
    if (columns, rows) == (width, height):
        return rgb
    # An odd side loses a line, which is better than scaling every pixel.
    if 0 <= columns - width <= 1 and 0 <= rows - height <= 1:
        return rgb[:height, :width]
    scale = min(width / columns, height / rows)
    w, h = max(1, round(columns * scale)), max(1, round(rows * scale))
    left, top = (width - w) // 2, (height - h) // 2
    bars = (top, height - h - top, left, width - w - left)
    return cv2.copyMakeBorder(_resize(np.asarray(rgb), w, h), *bars, cv2.BORDER_CONSTANT)


@lru_cache(maxsize=1)
def placeholder(text: str, width: int, height: int) -> np.ndarray:
    """A plain picture with `text`, sent in place of the camera's. Others see it, so name no device in it."""
    image = Image.new("RGB", (width, height), PLACEHOLDER_COLOUR)
    font = ImageFont.load_default(max(6, min(width, height) / 18))
    ImageDraw.Draw(image).text((width / 2, height / 2), text, (170, 174, 182), font, anchor="mm")
    return np.asarray(image)
