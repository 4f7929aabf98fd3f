from itertools import pairwise

import cv2
import numpy as np
import pytest

from benchmarks.quality.streams import frames
from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cpu import ops as cpu
from rtshadow.face.detector import make_pyramid
from rtshadow.face.finder import Finder, still_passes

LAYOUTS = {
    "plain": lambda rgb: rgb,
    "16 bits": lambda rgb: rgb * np.uint16(257),
    "view of BGR": lambda rgb: rgb[..., ::-1].copy()[..., ::-1],
    "view of RGBA": lambda rgb: np.dstack([rgb, rgb[..., 0]])[..., :3],
}


@pytest.mark.parametrize("layout", LAYOUTS.values(), ids=LAYOUTS)
def test_a_large_photo_gives_each_face_of_every_size_once(portrait, layout):
    picture, centres = np.full((2001, 3003, 3), 110, np.uint8), []
    for zoom, x, y in ((6.0, 0, 0), (1.8, 1900, 100), (0.8, 2100, 1000), (0.42, 2877, 1875)):
        head = cv2.resize(portrait[:300, 75:375], None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        picture[y : y + len(head), x : x + len(head)] = head
        centres.append((x + 150 * zoom, y + 122 * zoom, zoom))
    faces = Finder(onnxruntime.load, cpu).find(layout(picture), still_passes(picture.shape))
    assert len(faces) == len(centres)
    for face, (x, y, zoom) in zip(faces, centres, strict=True):
        assert face.box[:2] == pytest.approx((x, y), abs=8 * zoom)


@pytest.mark.parametrize("shape", [(1, 2000), (2000, 3), (1001, 777)])
def test_each_copy_in_a_pyramid_averages_the_one_before(shape):
    pyramid = make_pyramid(np.random.default_rng(0).integers(0, 256, (*shape, 3), np.uint8))
    assert max(pyramid[-1].shape) < 400 or min(pyramid[-1].shape) == 1
    for whole, half in pairwise(pyramid):
        height, width = half.shape[:2]
        means = whole[: 2 * height, : 2 * width].reshape(height, 2, width, 2, 3).mean((1, 3))
        assert np.abs(half - means).max() <= 0.5


def test_a_hand_at_the_chin_does_not_become_part_of_the_face(data):
    finder, clip = Finder(onnxruntime.load, cpu), frames(data / "video" / "sign_thanks.mkv", 22)
    sizes = [finder.find(frame, still_passes(frame.shape))[0].box.size for frame in clip[13:]]
    assert max(sizes) < 1.1 * min(sizes)
