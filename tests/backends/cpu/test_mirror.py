import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cpu import ops as cpu
from rtshadow.face.finder import Finder, still_passes
from rtshadow.face.mesh import PARTNERS
from rtshadow.pipeline import reference

CHEEK = 50


@pytest.fixture(params=[0, -30, 30], ids=["frontal", "turned left", "turned right"])
def points(request, portrait):
    """A real face's landmarks in a crop of 128, turned about the vertical axis and tilted."""
    face = Finder(onnxruntime.load, cpu).find(portrait, still_passes(portrait.shape))[0]
    centred = (face.landmarks - face.landmarks.mean(0)) * (80 / face.box.size)
    yaw, tilt = (
        cv2.Rodrigues(np.radians(request.param) * np.array(axis))[0] for axis in ([0, 1.0, 0], [0, 0, 0.4])
    )
    return ((centred @ yaw @ tilt)[:, :2] + 64).astype(np.float32)


@pytest.fixture
def inside(points):
    return cv2.fillConvexPoly(np.zeros((128, 128), np.uint8), cv2.convexHull(points.astype(np.int32)), 1) > 0


def test_fast_field_is_the_papers_inside_the_face(points, inside):
    paper = reference.mirror_field(points, PARTNERS, 128, own_weight=0)
    assert np.hypot(*(cpu.mirror_field(points, PARTNERS, 128) - paper))[inside].max() < 0.01


def test_a_mark_on_one_cheek_is_found_on_the_other(points, inside):
    image = np.zeros((1, 3, 128, 128), np.float32)
    (x, y), (u, v) = points[[CHEEK, PARTNERS[CHEEK]]].astype(int)
    cv2.circle(image[0, 0], (x, y), 4, 1.0, -1)
    marked = inside & (cpu.mirror(image, points, PARTNERS)[0, 0] > 0.5)
    rows, columns = np.nonzero(marked)
    # Within a tenth of the face: on a far cheek, equation 6 also averages the vertices hidden behind it.
    assert np.hypot(columns.mean() - u, rows.mean() - v) < 8
    assert not marked[y, x]


@given(
    st.integers(0, 99),
    st.integers(5, 40),
    st.sampled_from([0, 0.3, 5, 60]),
    st.sampled_from([0, 20, -300, 5000]),
)
def test_field_matches_and_is_finite_for_any_landmarks(seed, side, spread, centre):
    points = np.random.default_rng(seed).normal(centre, spread, (468, 2)).astype(np.float32)
    field = cpu.mirror_field(points, PARTNERS, side)
    np.testing.assert_allclose(field, reference.mirror_field(points, PARTNERS, side), atol=0.25)
    assert np.isfinite(reference.mirror_field(points, PARTNERS, side, own_weight=0)).all()


def test_mirrored_crop_matches_the_reference(points, portrait):
    image = cpu.resize(portrait.transpose(2, 0, 1)[None] / np.float32(255), 128)
    np.testing.assert_allclose(
        cpu.mirror(image, points, PARTNERS), reference.mirror(image, points, PARTNERS), atol=0.03
    )
