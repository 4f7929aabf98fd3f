"""`brighten` and `warmth`, through the library."""

from unittest.mock import patch

import cv2
import numpy as np
import pytest
from numpy.testing import assert_array_equal

import rtshadow
from rtshadow.backends.cpu import onnxruntime
from rtshadow.knobs import DEFAULTS, LOOKS
from rtshadow.person.segmenter import Segmenter

ALONE = {"remove": 0, "soften": 0, "fill": 0, "device": "cpu"}
FACE, CHEST, WALL = np.s_[90:160, 195:255], np.s_[270:330, 120:280], np.s_[:140, 330:]


@pytest.fixture
def dim(portrait):
    return portrait // 2


def gain(out, picture, part):
    return out[part].mean() / picture[part].mean()


def noisy(picture, seed):
    return (picture + np.random.default_rng(seed).normal(0, 3, picture.shape)).clip(0, 255).astype(np.uint8)


def test_face_and_body_are_lit_and_the_wall_is_not(dim):
    out = rtshadow.enhance(dim, **ALONE, brighten=1.5)
    assert gain(out, dim, FACE) > 1.35 and gain(out, dim, CHEST) > 1.35
    assert_array_equal(out[WALL], dim[WALL])


def test_two_stops_clip_nothing(portrait):
    out = rtshadow.enhance(portrait, **ALONE, brighten=2)
    assert gain(out, portrait, FACE) > 1.1 and (out.max(2) >= 250).sum() == (portrait.max(2) >= 250).sum()


@pytest.mark.parametrize("warmth", [-1, 1])
def test_warmth_colours_the_person_and_keeps_the_brightness(dim, warmth):
    out = rtshadow.enhance(dim, **ALONE, warmth=warmth)
    red, green, blue = out[FACE].mean((0, 1)) / dim[FACE].mean((0, 1))
    assert warmth * (red - blue) > 0.15 and abs(green - 1) < 0.05
    assert_array_equal(out[WALL], dim[WALL])


def test_the_segmenter_is_loaded_only_once_a_knob_needs_it(dim):
    with (
        patch.object(onnxruntime, "load", wraps=onnxruntime.load) as load,
        rtshadow.Enhancer(device="cpu") as e,
    ):
        for e.brighten in (0, 1):
            e.warm_up()
            e.process(dim)
            assert ("person" in [call.args[0].stem for call in load.call_args_list]) == bool(e.brighten)


def test_with_no_face_nobody_is_lit(dim):
    assert_array_equal(rtshadow.enhance(dim[230:], brighten=2), dim[230:])


@pytest.mark.parametrize("as_stream", [False, True])
def test_faces_leaves_out_a_neighbour_who_touches_the_subject(dim, as_stream):
    both = np.hstack([dim[:400, :330], cv2.resize(dim[:500, 120:370], (200, 400))])
    neighbour = np.s_[75:125, 395:435]
    for faces, lit in ((None, True), (1, False)):
        with rtshadow.Enhancer(**ALONE, brighten=1.5, faces=faces) as enhancer:
            out = (
                enhancer.process(both)
                if as_stream
                else rtshadow.enhance(both, **ALONE, brighten=1.5, faces=faces)
            )
        assert gain(out, both, FACE) > 1.35
        assert gain(out, both, neighbour) > 1.35 if lit else gain(out, both, neighbour) < 1.01


@pytest.mark.parametrize("places", [[100, 1500], [100, 500, 900, 1300]], ids=["apart", "in a row"])
def test_small_people_in_a_large_photo_are_each_lit(dim, places):
    photo, small = (
        np.full((700, 1900, 3), 60, np.uint8),
        cv2.resize(dim, (256, 256), None, 0, 0, cv2.INTER_AREA),
    )
    for x in places:
        photo[444:, x : x + 256] = small
    out = rtshadow.enhance(photo, **ALONE, brighten=1.5)
    for x in places:
        assert gain(out[444:, x:], small, np.s_[45:80, 98:128]) > 1.35
        assert gain(out[444:, x:], small, np.s_[135:165, 60:140]) > 1.3
    assert_array_equal(out[:420], photo[:420])


def test_a_still_stream_has_less_noise_than_its_input_and_rests_the_segmenter(dim):
    frames = [noisy(dim, seed) for seed in range(20)]
    with (
        patch.object(Segmenter, "__call__", autospec=True, side_effect=Segmenter.__call__) as segmenter,
        rtshadow.Enhancer(**ALONE, brighten=1) as enhancer,
    ):
        outs = [enhancer.process(frame) for frame in frames]
    before, after = (np.std([frame[FACE] for frame in side[12:]], 0).mean() for side in (frames, outs))
    assert after < before and segmenter.call_count <= 3


def test_what_moves_leaves_no_trail_and_takes_its_light_along(dim):
    with rtshadow.Enhancer(**ALONE, brighten=1) as enhancer:
        first = enhancer.process(dim)
        for shift in range(8, 49, 8):
            out = np.roll(enhancer.process(np.roll(dim, shift, 1)), -shift, 1)
    assert np.abs(out[FACE].astype(int) - first[FACE]).mean() < 0.7
    assert gain(out, dim, np.s_[40:130, 110:145]) < 1.01


def test_the_light_stays_on_while_the_face_is_hidden_and_then_fades(dim):
    hidden = dim.copy()
    hidden[70:180, 175:280] = dim[FACE].mean((0, 1))
    with rtshadow.Enhancer(**ALONE, brighten=1.5) as enhancer:
        enhancer.process(dim, 0)
        gains = [gain(enhancer.process(hidden, tenth / 10), dim, CHEST) for tenth in range(1, 35)]
        assert not enhancer.last_faces
    assert min(gains[:24]) > 1.3 and gains[-1] == 1 and np.diff(gains).min() > -0.2


def test_analyse_gives_what_process_does_even_strip_by_strip(shadowed):
    knobs = {"brighten": 1, "warmth": -0.5, "device": "cpu"}
    with rtshadow.Enhancer(**knobs) as processing, rtshadow.Enhancer(**knobs) as analysing:
        for seed in range(6):
            frame = noisy(shadowed // 2, seed)
            expected, fine = processing.process(frame), frame / np.float32(255)
            for correction in analysing.analyse(frame):
                for y in range(0, 512, 100):
                    correction.apply(frame[y : y + 100], (0, y))
                correction.apply(fine)
            assert np.abs(frame.astype(int) - expected).max() <= 1
            assert np.abs(fine * 255 - expected).mean() < 0.3


def test_depth_and_layout_give_the_same_light(dim):
    def lit(frame):
        with rtshadow.Enhancer(**ALONE, brighten=1, warmth=1) as enhancer:
            enhancer.process(frame)
            return enhancer.process(frame, out=frame)

    plain = lit(dim.copy())
    assert np.abs(lit(dim * np.uint16(257)) / 257 - plain).mean() < 0.2
    assert np.abs(lit(dim[..., ::-1].copy()[..., ::-1]).astype(int) - plain).max() <= 1


def test_the_looks_differ_and_the_first_is_the_defaults():
    assert list(LOOKS) == ["Natural", "Side light", "Dim room", "Window behind me"]
    assert LOOKS["Natural"] == DEFAULTS and len(set(LOOKS.values())) == 4
