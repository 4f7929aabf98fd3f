"""A camera's frame whose heads alone are converted gives what the whole frame in RGB would."""

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from rtshadow import Enhancer
from rtshadow.live.effect import Effect
from rtshadow.live.pictures import crop_to, letterbox, shrink
from rtshadow.media.camera.picture import CameraPicture, Patch, to_i420
from rtshadow.media.orientation import Orientation
from rtshadow.media.video.picture import FramePicture, planes

halves = st.integers(1, 70)


def source(rgb, layout="yuvj422p", **options):
    options |= {"format": layout, "dst_color_range": "JPEG" if "j" in layout else "MPEG"}
    return FramePicture(av.VideoFrame.from_ndarray(rgb).reformat(**options), Orientation())


def noisy(height, width, layout):
    """Every value occurs in every plane."""
    picture, rng = source(np.zeros((height, width, 3), np.uint8), layout), np.random.default_rng(height)
    for plane in planes(picture.frame):
        plane[...] = rng.integers(0, 256, plane.shape)
    return picture


@given(
    st.integers(1, 9),
    st.integers(1, 150),
    st.sampled_from(["yuvj422p", "yuv420p", "yuv411p", "gbrp"]),
    halves,
)
def test_the_fast_conversion_to_rgb_is_the_exact_one_to_within_rounding(height, width, layout, left):
    picture, columns = noisy(height, width, layout), range(min(left, width - 1), width)
    exact = (255 * picture._values(picture._samples(range(height), columns))).clip(0, 255)
    assert np.abs(picture[:, columns.start :] - exact).max() < 0.6


@given(halves, halves, st.sampled_from(["yuvj422p", "yuvj420p", "yuv422p", "yuv420p"]))
def test_i420_holds_the_planes_in_limited_range(rows, columns, layout):
    picture = noisy(2 * rows, 2 * columns, layout)
    assert picture.fits_i420
    luma, *chroma = (plane.astype(float) for plane in planes(picture.frame))
    chroma = np.reshape(chroma, (2, rows, -1, columns)).mean(2)
    if "j" in layout:
        luma, chroma = 16 + luma * 219 / 255, 128 + (chroma - 128) * 224 / 255
    assert np.abs(to_i420(CameraPicture(picture)).ravel() - np.r_[luma.ravel(), chroma.ravel()]).max() < 0.52


def test_other_frames_do_not_fit():
    rgb = np.zeros((4, 4, 3), np.uint8)
    others = [
        source(rgb[:3]),
        source(rgb, dst_colorspace="itu709"),
        *(source(rgb, n) for n in ("gray", "gbrp")),
    ]
    assert not any(picture.fits_i420 for picture in others)
    assert np.array_equal(to_i420(CameraPicture(others[1])), to_i420(others[1][:, :]))


def test_a_patch_adds_only_its_difference():
    plain = CameraPicture(source(np.full((8, 12, 3), (200, 120, 60), np.uint8)))
    before = plain[2:6, 4:10]
    after = before.copy()
    after[:2, :2] = (90, 160, 140)
    patched = plain.patched([Patch(4, 2, before, after)])
    assert np.array_equal(patched[2:6, 4:10], after) and np.array_equal(plain[2:6, 4:10], before)
    assert np.count_nonzero(to_i420(patched) != to_i420(plain)) == 4 + 2
    assert np.abs(to_i420(patched).astype(int) - to_i420(np.asarray(patched))).max() <= 1


@pytest.mark.parametrize("brighten", [0, 1])
def test_the_effect_is_the_same_as_on_an_array(shadowed, brighten):
    picture = CameraPicture(source(np.hstack([shadowed[40:260, 160:290]] * 2)))
    results = []
    for given_as in (picture, picture[:, :]):
        with Enhancer(device="cpu", brighten=brighten) as enhancer:
            effect = Effect(enhancer)
            results.append([effect.apply(given_as, index / 30) for index in range(3)][-1])
            assert len(enhancer.last_faces) == 2 and not effect.notice.text
    assert isinstance(results[0], CameraPicture) == (not brighten)
    assert np.abs(np.asarray(results[0]).astype(int) - results[1]).max() <= 1
    assert np.abs(results[1].astype(int) - picture[:, :]).max() > 20


@pytest.mark.parametrize("size", [(12, 8), (6, 6), (20, 10)])
def test_it_is_resized_as_an_array_is(size):
    picture = CameraPicture(noisy(8, 12, "yuvj422p"))
    for resize in (crop_to, letterbox, lambda rgb, side, _: shrink(rgb, side)):
        assert np.array_equal(resize(picture, *size), resize(picture[:, :], *size))
