import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rtshadow.backends.cpu import ops as cpu
from rtshadow.pipeline import reference
from rtshadow.pipeline.geometry import Box, clipped, slices
from rtshadow.pipeline.state import MAX_REUSES, MapCache
from tests.backends.lights import assert_relit, random_light
from tests.backends.skips import skip_arguments

LAYOUTS = {
    "plain": lambda a: a,
    "bgr": lambda a: a[..., ::-1].copy()[..., ::-1],
    "padded rows": lambda a: np.pad(a, ((0, 0), (2, 3), (0, 0)))[:, 2:-3],
    "rgba": lambda a: np.pad(a, ((0, 0), (0, 0), (0, 1)))[..., :3],
    "bottom up": lambda a: a[::-1].copy()[::-1],
    "fortran": np.asfortranarray,
}


@st.composite
def frames(draw):
    rng = np.random.default_rng(draw(st.integers(0, 99)))
    dtype = np.dtype(draw(st.sampled_from([np.uint8, np.uint16, np.float32])))
    values = rng.random((draw(st.integers(1, 70)), draw(st.integers(1, 70)), 3)) * reference.white(dtype)
    return LAYOUTS[draw(st.sampled_from(list(LAYOUTS)))](values.astype(dtype))


# Odd fractions keep a box's edge off pixel centres, where rounding may fall either way.
places = st.integers(-40, 110).map(lambda n: n + 0.137)
boxes = st.builds(Box, places, places, st.integers(2, 150).map(lambda n: n + 0.31), st.just(0))
sides = st.integers(1, 40)


def noise(seed, *shape):
    return np.random.default_rng(seed).random(shape, np.float32)


@given(frames(), boxes, sides)
def test_crop(frame, box, side):
    np.testing.assert_allclose(cpu.crop(frame, box, side), reference.crop(frame, box, side), atol=1e-5)


@given(frames(), boxes, st.floats(-4, 4), sides)
def test_warp(frame, box, angle, side):
    box = box._replace(angle=angle)
    np.testing.assert_allclose(cpu.warp(frame, box, side), reference.warp(frame, box, side), atol=1e-4)


@given(frames(), boxes, sides)
def test_composite(frame, box, side):
    change, expected = noise(side, 6, side, side) - 0.5, frame.copy()
    reference.composite(expected, change, box)
    cpu.composite(frame, change, box)
    np.testing.assert_allclose(frame.astype(float), expected, atol=1e-5 if frame.dtype.kind == "f" else 1)


@given(frames(), boxes, sides, st.sampled_from([0, 0.3, 1.2]))
def test_composite_of_a_change_in_a_few_places(frame, box, side, faint):
    """Elsewhere the change is `faint` levels of the frame's type at most."""
    white, before, expected = reference.white(frame.dtype), frame.copy(), frame.copy()
    strength = np.where(noise(1, side, side) < 0.02, 1, faint / white if white > 1 else 0).astype(np.float32)
    change = (noise(side, 6, side, side) - 0.5) * strength
    reference.composite(expected, change, box)
    cpu.composite(frame, change, box)
    np.testing.assert_allclose(frame.astype(float), expected, atol=1e-5 if frame.dtype.kind == "f" else 1)
    rect = clipped(cpu.changed_rect(change, box, white), (0, 0, *frame.shape[1::-1]))
    expected[slices(rect)] = before[slices(rect)]
    assert np.array_equal(expected, before)


@given(frames(), boxes)
def test_composite_of_no_change_is_exact(frame, box):
    before = frame.copy()
    cpu.composite(frame, np.zeros((6, 8, 8), np.float32), box)
    assert np.array_equal(frame, before)


@given(frames(), boxes)
def test_composite_stays_in_the_boxs_rectangle(frame, box):
    before = frame.copy()
    cpu.composite(frame, np.ones((6, 8, 8), np.float32), box)
    x0, y0, x1, y1 = box.rect(frame.shape)
    frame[y0:y1, x0:x1] = before[y0:y1, x0:x1]
    assert np.array_equal(frame, before)


@given(sides, st.floats(0, 1))
def test_correct_and_join(side, strength):
    image, a1, b1, a2, b2 = noise(side, 5, 1, 3, side, side)
    for name, arguments in {"correct": (image, a1, b1, strength), "join": (a1, b1, strength, a2, b2)}.items():
        np.testing.assert_allclose(
            getattr(cpu, name)(*arguments), getattr(reference, name)(*arguments), atol=1e-6
        )


def test_joined_stages_equal_one_after_the_other():
    image, a1, b1, a2, b2 = noise(0, 5, 1, 3, 9, 9) / 2
    change = reference.join(a1, b1, 0.7, a2, b2)
    in_turn = reference.correct(reference.correct(image, a1, b1, 0.7), a2, b2, 1)
    np.testing.assert_allclose(image[0] * (1 + change[:3]) + change[3:], in_turn[0], atol=1e-6)


@given(sides, st.floats(0, 1))
def test_steady(side, rate):
    average, change = noise(1, 7, side, side), noise(2, 6, side, side)
    arguments = average, change, average[None, [6, 6, 6]] + 0.2 * noise(3, 1, 3, side, side), rate
    np.testing.assert_allclose(cpu.steady(*arguments), reference.steady(*arguments), atol=1e-4)


def test_steady_follows_only_where_the_picture_moved():
    average, image = np.zeros((7, 16, 16), np.float32), np.full((1, 3, 16, 16), 0.5, np.float32)
    average[6], image[..., 8:] = 0.5, 0.25
    average = cpu.steady(average, np.ones((6, 16, 16), np.float32), image, 0.1)
    assert average[:6, :, :6] == pytest.approx(0.1)
    assert average[:6, :, 8:] == pytest.approx(1.0)


@given(sides, sides, st.floats(0, 1))
def test_fade_fine(side, finer, share):
    arguments = noise(1, 7, side, side), noise(2, 7, finer, finer), np.float32(share), noise(3, side, side)
    np.testing.assert_allclose(cpu.fade_fine(*arguments), reference.fade_fine(*arguments), atol=1e-5)


@given(sides)
def test_fade(side):
    arguments = noise(1, 7, side, side), noise(2, side, side)
    np.testing.assert_allclose(cpu.fade(*arguments), reference.fade(*arguments), atol=1e-6)


@given(sides, st.floats(0, 0.08), st.sampled_from([1.0, np.nan, np.inf]))
def test_fine_share(side, most, corner):
    image, scale, offset = noise(side, 3, 1, 3, side, side)
    scale = 1 + most * scale
    scale[..., 0, 0] = corner
    arguments = image, scale, offset / 200
    np.testing.assert_allclose(cpu.fine_share(*arguments), reference.fine_share(*arguments), atol=1e-3)


@pytest.mark.parametrize("reuses", [0, MAX_REUSES])
@pytest.mark.parametrize("knob_change", [0, 0.1])
@pytest.mark.parametrize("motion", [0, 0.0007, 0.0012, np.nan])
def test_count_reuses(reuses, knob_change, motion):
    """The two motions lie on either side of the tolerance."""
    (scale, offset, crop, change), knobs = noise(0, 4, 1, 3, 23, 23), noise(1, 1, 3)
    cache = MapCache(scale, offset, crop, knobs, np.array(reuses, np.float32))
    arguments = cache, crop + motion * change, knobs + knob_change
    assert cpu.count_reuses(*arguments) == reference.count_reuses(*arguments)


@settings(max_examples=100)
@given(skip_arguments())
def test_count_skips(arguments):
    assert cpu.count_skips(*arguments) == reference.count_skips(*arguments)


@given(sides, sides)
def test_resize(before, after):
    image = noise(0, 1, 3, before, before)
    np.testing.assert_allclose(cpu.resize(image, after), reference.resize(image, after), atol=1e-5)


@given(frames(), st.integers(0, 999), st.booleans())
def test_relight(frame, seed, in_stream):
    before = frame.copy()
    light, history_before = random_light(np.random.default_rng(seed), frame)
    padded = np.pad(history_before, ((0, 0), (1, 2), (3, 1)))
    history = padded[:, 1:-2, 3:-1] if in_stream else None
    cpu.relight(frame, light, history)
    assert_relit(frame, history, before, light, history_before)
    padded[:, 1:-2, 3:-1] = 0
    assert not padded.any()


@given(frames(), st.integers(0, 999))
def test_relight_leaves_what_is_outside_the_mask(frame, seed):
    before = frame.copy()
    light, history = random_light(np.random.default_rng(seed), frame)
    light.maps[:4] = np.reshape([1, 0, 0, -0.5], (4, 1, 1))
    cpu.relight(frame, light, history)
    outside = before[..., 0] < 0.499 * reference.white(frame.dtype)
    assert np.array_equal(frame[outside], before[outside])
