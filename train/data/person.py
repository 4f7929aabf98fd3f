"""Which pixels of a portrait are the person, by MediaPipe's selfie segmenter."""

import cv2
import numpy as np

from rtshadow.backends.cpu import onnxruntime
from rtshadow.models import face_model
from rtshadow.pipeline.geometry import Array, Box


def covered(picture: Array, box: Box, side: int) -> Array:
    """The rectangle of a crop that the picture covers: x0, y0, x1, y1."""
    height, width = picture.shape[:2]
    return box.to_crop(np.array([[0, 0], [width, height]]), side).round().clip(0, side).astype(int).ravel()


class Segmenter:
    def __init__(self) -> None:
        self._run = onnxruntime.load(face_model("person"))

    def __call__(self, rgb: Array, frame: Array) -> Array:
        """The mask of a square uint8 crop, on 0 to 1. Beyond the rectangle `frame` it repeats its edge."""
        (x0, y0, x1, y1), side = frame, len(rgb)
        image = cv2.resize(rgb[y0:y1, x0:x1], (256, 256)).transpose(2, 0, 1)[None] / np.float32(255)
        mask = cv2.resize(self._run(image)[0][0, 0], (x1 - x0, y1 - y0))
        return np.pad(mask, ((y0, side - y1), (x0, side - x1)), mode="edge")
