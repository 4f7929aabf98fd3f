from types import SimpleNamespace

import cv2
import numpy as np
import pytest

import rtshadow
from benchmarks.quality.measures import lightness
from benchmarks.quality.pictures import inside
from benchmarks.quality.shadows import expose
from rtshadow.live.hold import BrightnessHold

ALONE = {"remove": 0, "soften": 0, "fill": 0, "device": "cpu"}


@pytest.fixture
def dim(portrait):
    return expose(portrait[:256, 100:356], 0.25)


@pytest.fixture
def knob(dim):
    """All that a hold reads and sets of an enhancer, with a face that stays put."""
    with rtshadow.Enhancer(**ALONE) as enhancer:
        enhancer.process(dim)
        return SimpleNamespace(brighten=0.6, glare=0.0, last_faces=enhancer.last_faces)


def play(hold, knob, frames, start=0):
    """The knob after each of the frames, at ten a second."""
    return np.array(
        [hold.update(knob, frame, start + i / 10) or knob.brighten for i, frame in enumerate(frames)]
    )


def test_the_face_keeps_its_level_while_the_room_dims_by_a_stop(dim):
    hold, levels = BrightnessHold(), []
    with rtshadow.Enhancer(**ALONE, brighten=0.6) as enhancer:
        for tenth in range(75):
            frame = expose(dim, 2 ** np.interp(tenth, [5, 55], [0, -1]))
            out = enhancer.process(frame, tenth / 10)
            hold.update(enhancer, frame, tenth / 10)
            levels.append(lightness(out, inside(enhancer.last_faces[0], out.shape)))
    off = np.array(levels) - levels[0]
    assert off.min() > -3 and off.max() < 0.7 and abs(off[-1]) < 1


@pytest.mark.parametrize(
    "colour", [(8, 8, 8), (240, 240, 240), (130, 100, 85)], ids=["dark", "white", "hand"]
)
@pytest.mark.parametrize("top", [130, 95])
def test_something_before_the_face_moves_nothing(dim, knob, colour, top):
    covered = cv2.rectangle(dim.copy(), (85, top), (160, 220), colour, -1)
    assert (play(BrightnessHold(), knob, [dim] * 3 + [covered] * 80 + [dim] * 10) == 0.6).all()


@pytest.mark.parametrize(
    ("light", "tenths", "turns"), [(0.9, 80, False), (0.78, 10, False), (0.78, 80, True)]
)
def test_a_change_of_the_face_alone_counts_only_if_it_is_large_and_lasts(dim, knob, light, tenths, turns):
    shaded = dim.copy()
    shaded[60:180, 70:180] = expose(dim[60:180, 70:180], light)
    assert (play(BrightnessHold(), knob, [dim] * 3 + [shaded] * tenths)[-1] > 0.6) == turns
    knob.brighten = 0.6
    assert play(BrightnessHold(), knob, [dim] * 3 + [expose(dim, light)] * tenths)[-1] > 0.6


@pytest.mark.parametrize(("light", "end"), [(0.15, 2), (4, 0)])
def test_a_sudden_change_is_followed_slowly_one_way_and_within_range(dim, knob, light, end):
    steps = np.diff(play(BrightnessHold(), knob, [dim] + [expose(dim, light)] * 70))
    assert np.abs(steps).max() <= 0.0501 and (steps * (end - 1) >= 0).all()
    assert knob.brighten == pytest.approx(end, abs=0.001 * end)


def test_the_level_is_the_users_own_and_comes_back_from_storage(dim, knob):
    hold, darker = BrightnessHold(), BrightnessHold()
    assert (play(darker, knob, [dim // 2] * 10) == 0.6).all() and (play(hold, knob, [dim] * 10) == 0.6).all()
    first, knob.brighten = hold.level, 1.2
    assert (play(hold, knob, [dim] * 10, start=1) == 1.2).all() and hold.level > first > darker.level
    knob.brighten = 0
    assert play(BrightnessHold(hold.level), knob, [dim] * 60)[-1] == pytest.approx(1.2, abs=0.03)


def test_with_no_face_the_knob_stays(dim, knob):
    knob.last_faces = ()
    assert (play(BrightnessHold(80), knob, [dim] * 5) == 0.6).all()


@pytest.mark.parametrize("level", [-1, 101, float("nan"), "50", True, [50]])
def test_a_wrong_level_is_refused(level):
    with pytest.raises(rtshadow.Error, match="from 0 to 100"):
        BrightnessHold(level)
