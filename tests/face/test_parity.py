import os

import numpy as np
import pytest
from PIL import Image

from benchmarks.baseline import mediapipe
from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cpu import ops as cpu
from rtshadow.face import mesh
from rtshadow.face.finder import Finder, still_passes


def test_faces_and_landmarks_agree_with_mediapipe(data):
    """Every tenth FairFace portrait, or all of them with RTSHADOW_ALL=1."""
    paths = sorted((data / "faces" / "fairface").glob("*.jpg"))[
        :: 1 if os.environ.get("RTSHADOW_ALL") else 10
    ]
    finder, errors, theirs = Finder(onnxruntime.load, cpu), [], 0
    with mediapipe() as reference:
        for path in paths:
            if (expected := reference.landmarks(path)) is None:
                continue
            theirs += 1
            picture, expected = np.asarray(Image.open(path).convert("RGB")), np.array(expected)
            faces = finder.find(picture, still_passes(picture.shape))
            distances = [np.linalg.norm(face.landmarks[:, :2] - expected, axis=1).mean() for face in faces]
            if faces:
                errors.append(min(distances) / np.ptp(expected[:, 0]))
    print(
        f"found {len(errors)} of MediaPipe's {theirs}; mean error {np.mean(errors):.3%} of the face's width"
    )
    assert theirs > 0.9 * len(paths)
    assert len(errors) >= 0.98 * theirs
    assert np.mean(errors) <= 0.01


def test_partners_are_the_canonical_meshs_mirror_images(data):
    lines = (data / "head" / "canonical_face_model.obj").read_text().splitlines()
    vertices = np.array([line.split()[1:] for line in lines if line.startswith("v ")], float)
    assert vertices[mesh.PARTNERS] == pytest.approx(vertices * (-1, 1, 1), abs=1e-3)
