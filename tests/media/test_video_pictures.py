import av
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtshadow.media.orientation import Orientation
from rtshadow.media.video.picture import FramePicture, planes

LAYOUTS = [
    "yuv420p",
    "yuvj420p",
    "yuv422p10le",
    "yuv444p",
    "yuv411p",
    "yuva420p",
    "gbrp",
    "gray",
    "nv12",
    "bgra",
]
sides = st.integers(1, 41)
orientations = st.integers(1, 8).map(Orientation.from_exif)
slices = st.builds(slice, st.integers(0, 42), st.integers(0, 42), st.integers(1, 5))


def noisy(height, width, layout):
    rgb = np.random.default_rng([height, width]).integers(60, 160, (height, width, 3), np.uint8)
    return av.VideoFrame.from_ndarray(rgb).reformat(format=layout)


@given(sides, sides, st.sampled_from(LAYOUTS), orientations, slices, slices)
def test_a_slice_is_that_of_the_whole(height, width, layout, orientation, rows, columns):
    frame = noisy(height, width, layout)
    whole = orientation.upright(FramePicture(frame, Orientation())[:, :]).astype(int)
    part = FramePicture(frame, orientation)[rows, columns]
    assert part.shape == whole[rows, columns].shape
    assert np.abs(part - whole[rows, columns]).max(initial=0) <= 1


@settings(max_examples=100)
@given(sides, sides, st.sampled_from(LAYOUTS), orientations, st.data())
def test_an_edit_stays_inside_its_rectangle_at_any_edge(height, width, layout, orientation, data):
    picture = FramePicture(noisy(height, width, layout), orientation)
    before, luma = picture[:, :].astype(int), planes(picture.frame)[0].copy()
    (y0, y1), (x0, x1) = (
        sorted(data.draw(st.tuples(*[st.integers(0, side)] * 2))) for side in picture.shape[:2]
    )
    picture.edit((x0, y0, x1, y1), lambda pixels, _: np.add(pixels, 20 / 255, out=pixels))
    inside = np.zeros(picture.shape[:2], bool)
    inside[y0:y1, x0:x1] = True
    assert np.array_equal(orientation.upright(planes(picture.frame)[0] != luma), inside)
    assert np.abs(picture[:, :] - before - 20 * inside[..., None]).max() <= 2


@pytest.mark.parametrize("matrix", ["itu601", "itu709", "bt2020"])
@pytest.mark.parametrize("levels", ["MPEG", "JPEG"])
@pytest.mark.parametrize("layout", ["yuv444p", "yuv444p10le"])
def test_the_matrix_and_range_are_those_of_the_tags(portrait, matrix, levels, layout):
    frame = av.VideoFrame.from_ndarray(portrait).reformat(
        format=layout, dst_colorspace=matrix, dst_color_range=levels
    )
    assert np.abs(FramePicture(frame, Orientation())[:, :] - portrait.astype(int)).max() <= 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_strips_meet_without_a_seam_in_chroma(orientation):
    frame = av.VideoFrame.from_ndarray(np.full((601, 599, 3), 100, np.uint8)).reformat(format="yuv420p")
    picture = FramePicture(frame, Orientation.from_exif(orientation))
    picture.edit((0, 0, *picture.shape[1::-1]), lambda pixels, _: np.add(pixels, [0.2, 0, 0], out=pixels))
    assert np.abs(picture[:, :] - np.array([151, 100, 100])).max() <= 2
