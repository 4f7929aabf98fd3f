"""Each kernel against `reference`, on the host and on a GPU."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from rtshadow.backends.cuda.lights import describe_light
from rtshadow.backends.cuda.memory import Buffer, describe
from rtshadow.backends.cuda.ops import Program
from rtshadow.pipeline import reference
from rtshadow.pipeline.geometry import Box
from rtshadow.pipeline.state import MAX_REUSES, ForeignCache, MapCache
from tests.backends.cuda.gpus import HOST_AND_GPU, make_gpu
from tests.backends.lights import assert_relit, random_light
from tests.backends.skips import skip_arguments

rngs = st.integers(0, 2**32 - 1).map(np.random.default_rng)
sides = st.integers(1, 41)
shares = st.floats(0, 1, width=32)
#: From inside a frame of up to 50 pixels, across its edges, to wholly outside it. float32 holds them exactly.
places = st.integers(-40 * 64, 90 * 64).map(lambda n: n / 64)
boxes = st.builds(Box, places, places, st.integers(64, 120 * 64).map(lambda n: n / 64), st.just(0.0))
LAYOUTS = {
    "packed": lambda a: a,
    "bgr": lambda a: a[..., ::-1],
    "upside down": lambda a: a[::-1],
    "every other column": lambda a: a[:, ::2],
    "turned": lambda a: a.transpose(1, 0, 2),
}
layouts = st.sampled_from(list(LAYOUTS)).map(LAYOUTS.get)


@st.composite
def pictures(draw):
    dtype = np.dtype(draw(st.sampled_from(["uint8", "uint16", "float32"])))
    shape = draw(st.integers(1, 50)), draw(st.integers(1, 50)), 3
    return (draw(rngs).random(shape) * reference.white(dtype)).astype(dtype)


@pytest.fixture(scope="module", params=HOST_AND_GPU)
def gpu(request):
    gpu = make_gpu(request.param)
    with gpu.active():
        yield gpu


def run(gpu, operation, *arguments):
    """One operation as a captured graph. Whole numbers and buffers go in as they are."""
    program = Program(gpu)

    def put(value):
        if isinstance(value, MapCache | ForeignCache):
            return type(value)(*map(put, value))
        is_array = isinstance(value, np.ndarray)
        return program.put(value if is_array else np.array(value, np.float32, ndmin=1))

    result = getattr(program, operation)(*(a if isinstance(a, int | Buffer) else put(a) for a in arguments))
    gpu.capture(program)()
    gpu.wait()
    return result and gpu.fetch(result.owner)


def uniform(rng, low, high, *shape):
    return rng.uniform(low, high, shape).astype(np.float32)


@given(pictures(), layouts, boxes, sides)
def test_crop(gpu, picture, layout, box, side):
    frame = layout(gpu.xp.array(picture))
    result = run(gpu, "crop", np.array(describe(frame)), box, side)
    assert_allclose(result, reference.crop(layout(picture), box, side), atol=1e-4)


@given(pictures(), layouts, boxes, st.floats(-4, 4, width=32), sides)
def test_warp(gpu, picture, layout, box, angle, side):
    frame, box = layout(gpu.xp.array(picture)), box._replace(angle=angle)
    result = run(gpu, "warp", np.array(describe(frame)), box, side)
    assert_allclose(result, reference.warp(layout(picture), box, side), atol=1e-4)


@given(rngs, sides, sides)
def test_resize(gpu, rng, before, after):
    image = uniform(rng, -1, 3, 1, 3, before, before)
    assert_allclose(run(gpu, "resize", image, after), reference.resize(image, after), atol=1e-4)


@given(rngs, sides, shares)
def test_correct(gpu, rng, side, strength):
    arguments = (*uniform(rng, -0.5, 2, 3, 1, 3, side, side), strength)
    assert_allclose(run(gpu, "correct", *arguments), reference.correct(*arguments), atol=1e-5)


@given(rngs, sides, shares)
def test_join(gpu, rng, side, strength):
    maps = uniform(rng, -0.5, 3, 4, 1, 3, side, side)
    arguments = (*maps[:2], strength, *maps[2:])
    assert_allclose(run(gpu, "join", *arguments), reference.join(*arguments), atol=1e-5)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
def test_a_network_that_overflows_changes_nothing(gpu, bad):
    good, broken = np.ones((1, 3, 5, 5), np.float32), np.full((1, 3, 5, 5), bad, np.float32)
    assert_array_equal(run(gpu, "join", good, good, 1.0, broken, broken), 0)


@given(rngs, st.integers(8, 41), st.integers(4, 60), st.sampled_from([0.0, 0.02, 0.5, 3.0]))
def test_mirror(gpu, rng, side, count, spread):
    """From landmarks that all coincide to ones far outside the crop."""
    image = uniform(rng, 0, 1, 1, 3, side, side)
    points = side * (0.5 + uniform(rng, -spread, spread, count, 2))
    partners = rng.permutation(count).astype(np.int32)
    result = run(gpu, "mirror", image, points, partners)
    assert_allclose(result, reference.mirror(image, points, partners), atol=2e-3)


@pytest.mark.parametrize("degrees", [0, 25])
def test_mirror_of_a_real_face_is_the_papers_to_half_a_pixel(gpu, portrait, degrees):
    import cv2

    from rtshadow import Enhancer
    from rtshadow.face.mesh import PARTNERS

    with Enhancer(device="cpu") as enhancer:
        enhancer.analyse_still(
            cv2.warpAffine(portrait, cv2.getRotationMatrix2D((225, 120), degrees, 1), (512, 512))
        )
    face = enhancer.last_faces[0]
    points = face.head(1.6).to_crop(face.landmarks[:, :2], 128)
    # A picture whose values are their own positions comes out as the warp itself.
    y, x = np.mgrid[:128, :128].astype(np.float32) + 0.5
    field = run(gpu, "mirror", np.stack([x, y, x])[None], points, PARTNERS)[0, :2]
    inside = cv2.fillConvexPoly(np.zeros((128, 128)), cv2.convexHull(points.astype(np.int32)), 1) > 0
    paper = reference.mirror_field(points, PARTNERS, 128, own_weight=0)
    assert np.hypot(*(field - paper))[inside].max() < 0.01
    left_cheek, right_cheek = points[[50, 280]]
    assert_allclose(field[:, int(left_cheek[1]), int(left_cheek[0])], right_cheek, atol=2)


@given(rngs, sides, shares, st.sampled_from([0.0, 0.05, 0.5]))
def test_steady(gpu, rng, side, rate, motion):
    average, change = uniform(rng, 0.5, 1, 7, side, side), uniform(rng, -1, 1, 6, side, side)
    arguments = average, change, average[6] + uniform(rng, -motion, motion, 1, 3, side, side), rate
    assert_allclose(run(gpu, "steady", *arguments), reference.steady(*arguments), atol=1e-4)


@given(rngs, sides)
def test_fade(gpu, rng, side):
    arguments = uniform(rng, -1, 1, 7, side, side), uniform(rng, 0, 1, side, side)
    assert_allclose(run(gpu, "fade", *arguments), reference.fade(*arguments), atol=1e-6)


@given(rngs, sides, sides, shares)
def test_fade_fine(gpu, rng, side, finer, share):
    averages = uniform(rng, -1, 1, 7, side, side), uniform(rng, -1, 1, 7, finer, finer)
    arguments = *averages, share, uniform(rng, 0, 1, side, side)
    assert_allclose(run(gpu, "fade_fine", *arguments), reference.fade_fine(*arguments), atol=1e-4)


@given(rngs, sides, st.floats(0, 0.08), st.sampled_from([1.0, np.nan, np.inf]))
def test_fine_share(gpu, rng, side, most, corner):
    image, scale = uniform(rng, 0.1, 1, 1, 3, side, side), uniform(rng, 1, 1 + most, 1, 3, side, side)
    scale[..., 0, 0] = corner
    arguments = image, scale, uniform(rng, -0.005, 0.005, *image.shape)
    assert_allclose(run(gpu, "fine_share", *arguments), reference.fine_share(*arguments), atol=1e-3)


@pytest.mark.parametrize("reuses", [0, MAX_REUSES - 1, MAX_REUSES])
@pytest.mark.parametrize("knob_change", [0, 0.1])
@pytest.mark.parametrize("motion", [0, 0.0015, 0.0025, np.nan])
def test_count_reuses(gpu, reuses, knob_change, motion):
    """The two motions lie on either side of the tolerance."""
    rng = np.random.default_rng(0)
    (scale, offset, crop), knobs = uniform(rng, 0.5, 1, 3, 1, 3, 23, 23), uniform(rng, 0, 1, 1, 3)
    cache = MapCache(scale, offset, crop, knobs, np.array(reuses, np.float32))
    arguments = (
        cache,
        crop + motion * uniform(rng, -1, 1, *crop.shape),
        knobs + np.float32([0, 0, knob_change]),
    )
    assert run(gpu, "count_reuses", *arguments) == reference.count_reuses(*arguments)


@settings(max_examples=100)
@given(skip_arguments())
def test_count_skips(gpu, arguments):
    assert run(gpu, "count_skips", *arguments) == reference.count_skips(*arguments)


@given(rngs, sides, st.sampled_from([0.0, 1.0, 3.0]))
def test_choose(gpu, rng, side, scalar):
    arguments = scalar, *uniform(rng, 0, 1, 2, 3, side, side)
    assert_array_equal(run(gpu, "choose", *arguments), reference.choose(*arguments))


@given(rngs, sides)
def test_a_state_is_stored_and_loaded_through_its_address(gpu, rng, side):
    values, program = uniform(rng, 0, 1, 7, side, side), Program(gpu)
    state = program.put(0 * values)
    address = program.put(np.array([state.address]))
    program.store(program.put(values), address)
    loaded = program.load(address, values.shape)
    program()
    assert_array_equal(gpu.fetch(state.owner), values)
    assert_array_equal(gpu.fetch(loaded.owner), values)


@settings(max_examples=100)
@given(pictures(), layouts, boxes, rngs, sides)
def test_composite(gpu, picture, layout, box, rng, side):
    whole, change = gpu.xp.array(picture), uniform(rng, -0.6, 0.6, 6, side, side)
    run(gpu, "composite", np.array(describe(layout(whole))), change, box)
    expected = picture.copy()
    reference.composite(layout(expected), change, box)
    tolerance = {1: 1, 2: 4, 4: 1e-4}[picture.itemsize]
    assert_allclose(gpu.fetch(whole).astype(float), expected, atol=tolerance)


@given(pictures(), boxes, sides)
def test_no_change_leaves_every_bit(gpu, picture, box, side):
    frame = gpu.xp.array(picture)
    run(gpu, "composite", np.array(describe(frame)), np.zeros((6, side, side), np.float32), box)
    assert_array_equal(gpu.fetch(frame), picture)


def test_composite_rounds_to_the_nearest_level(gpu):
    frame, change = gpu.xp.zeros((1, 1, 3), np.uint8), np.zeros((6, 1, 1), np.float32)
    change[3:, 0, 0] = np.array([0.4, 0.6, 300]) / 255
    run(gpu, "composite", np.array(describe(frame)), change, Box(0.5, 0.5, 1))
    assert gpu.fetch(frame).ravel().tolist() == [0, 1, 255]


@given(pictures(), layouts, rngs)
def test_relight(gpu, picture, layout, rng):
    frame = layout(gpu.xp.array(picture))
    light, before = random_light(rng, layout(picture))
    history = gpu.xp.array(np.pad(before, ((0, 0), (1, 0), (3, 0))))
    run(
        gpu, "relight", np.array(describe(frame)), describe_light(light), light.maps, Buffer.of(history), 3, 1
    )
    assert_relit(gpu.fetch(frame), gpu.fetch(history)[:, 1:, 3:], layout(picture), light, before)
