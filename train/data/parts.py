"""What each pixel of a portrait shows. The classes are those of the parts network."""

from pathlib import Path

import cv2
import numpy as np

from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cpu import ops as cpu
from rtshadow.errors import InputError
from rtshadow.face.mesh import Face
from rtshadow.models import open_model
from rtshadow.pipeline.geometry import Array, Box

#: OTHER is the background, clothes and any thing. FACE includes the ears, the neck and clear glasses.
OTHER, FACE, HAIR, BEARD, HAT, SUNGLASSES, HAND = range(7)
CLASSES = 7
#: A pixel that no loss should count.
UNSURE = 255
#: A person wears a hat if that class covers this share of the crop.
WORN_HAT = 0.03
#: The probability from which a predicted label counts.
_SURE = 0.65


def label_file(folder: Path, picture: Path) -> Path:
    """Where the labels of a picture in `folder` are, if it has any."""
    return (folder.parent / "parts" / folder.name / picture.relative_to(folder)).with_suffix(".png")


def read(path: Path, shape: tuple[int, ...], box: Box, side: int) -> Array:
    """The labels of a picture of `shape`, cropped to `box`: side×side, with the picture's edge repeated."""
    labels = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    if labels is None or ((labels >= CLASSES) & (labels != UNSURE)).any():
        raise InputError(f"{path} must be a grey picture of the values 0 to {CLASSES - 1} and {UNSURE}")
    scale = np.array(labels.shape[::-1]) / shape[1::-1]
    return _resampled(labels, box.matrix(side) * scale[:, None], side)


def predict(picture: Array, face: Face, box: Box, side: int) -> Array:
    """As `read`, with the labels that the shipped parts network gives."""
    model = open_model("live")
    assert model.parts
    head = face.head(model.margin)
    (odds,) = onnxruntime.load(model.parts.path)(cpu.crop(picture, head, model.parts.size))
    odds = cv2.resize(odds[0].transpose(1, 2, 0), (side, side))
    labels = np.where(odds.max(2) > _SURE, odds.argmax(2), UNSURE).astype(np.uint8)
    within = Box(side / 2, side / 2, side * box.size / head.size)
    return _resampled(labels, within.matrix(side), side)


def _resampled(labels: Array, matrix: Array, side: int) -> Array:
    """side×side labels. The 2×3 `matrix` takes a position in the result to one in `labels`."""
    matrix = np.c_[matrix[:, :2], matrix @ (0.5, 0.5, 1) - 0.5]  # OpenCV counts from the pixels' centres
    flags = cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(labels, matrix, (side, side), None, flags, cv2.BORDER_REPLICATE)


def cover(labels: Array) -> Array:
    """The share of the picture that each class takes."""
    return np.bincount(labels.ravel(), minlength=CLASSES)[:CLASSES] / labels.size
