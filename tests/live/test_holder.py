"""The switch "Hold my brightness" as the flags, the settings file and the panel set it."""

import itertools

import pytest

import rtshadow
from benchmarks.quality.shadows import expose
from rtshadow.live.panel.controls import Controls
from rtshadow.live.run import Request, _add_holder
from rtshadow.live.saver import Saver
from rtshadow.live.settings import load_settings, save_settings
from tests.live.support import ScriptedCamera, make_stream


@pytest.fixture
def scene(portrait):
    """A dim picture and its faces."""
    dim = expose(portrait[:256, 100:356], 0.25)
    with rtshadow.Enhancer(device="cpu") as enhancer:
        enhancer.analyse_still(dim)
        return dim, enhancer.last_faces


class Run:
    """A run of `live` whose frames the test hands over, ten to a second."""

    def __init__(self, scene, camera="Desk", hold=False, **knobs):
        self.stream, saver = make_stream(ScriptedCamera(camera)), Saver()
        self.enhancer, stored = self.stream.effect.enhancer, load_settings()
        self._dim, self.enhancer.last_faces = scene
        self.enhancer.glare = 0.0
        self.enhancer.brighten = (stored | knobs).get("brighten", 0)
        holder = _add_holder(self.stream, saver, Request(hold_brightness=hold, enhancer=knobs), stored)
        self.controls = Controls(self.stream, self.stream.capture.mode, set(), saver, holder)
        self._tenths = itertools.count()

    def play(self, seconds, stops=0):
        """`brighten` after this long in a room that is so many stops lighter."""
        frame = expose(self._dim, 2**stops)
        for _ in range(round(seconds * 10)):
            self.stream.effect.apply(frame, next(self._tenths) / 10)
        assert not self.stream.notices
        self.controls.saver.save()
        return self.enhancer.brighten


def about(stops):
    return pytest.approx(stops, abs=0.12)


def test_the_switch_holds_what_the_user_set_and_a_restart_keeps_the_level(scene):
    run = Run(scene)
    run.controls.change("brighten", 0.5)
    assert run.play(3, -1) == 0.5 == run.play(1)
    run.controls.change("hold_brightness", True)
    assert run.play(1) == 0.5 and run.play(5, -1) == about(1.5)
    assert load_settings()["brighten"] == 0.5
    assert Run(scene).play(6, -0.5) == about(1)

    run.controls.change("brighten", 1.0)
    assert run.play(2, -1) == 1 and Run(scene).play(6, -1.5) == about(1.5)
    left = run.play(4, -0.5)
    run.controls.change("hold_brightness", False)
    assert run.play(2, -1) == left == about(0.5) and Run(scene).play(3, -1) == left


def test_each_camera_has_its_own_level_and_a_clip_stores_none(scene):
    Run(scene, "Laptop", hold=True, brighten=1.5).play(2)
    run = Run(scene, "Desk", hold=True, brighten=0.5)
    assert run.play(2) == 0.5
    run.stream.capture.source = ScriptedCamera("Laptop")
    assert run.play(6) == about(1.5)
    run.stream.capture.source = clip = ScriptedCamera("talk.mp4")
    clip.is_camera = False
    assert run.play(2) == about(1.5) and run.play(5, 1) < 0.6
    assert sorted(load_settings()["levels"]) == ["Desk", "Laptop"]


def test_the_level_is_not_taken_while_the_camera_finds_its_exposure(scene):
    run = Run(scene, hold=True, brighten=1.0)
    assert run.play(1, -1) == 1 == run.play(4)


def test_brighten_set_during_a_pause_replaces_the_stored_level(scene):
    save_settings({"hold_brightness": True, "levels": {"Desk": 20}})
    paused = Run(scene)
    paused.controls.change("brighten", 1.0)
    paused.play(0)
    assert Run(scene).play(4) == 1


@pytest.mark.parametrize(
    ("stored", "flags", "end"),
    [(True, {}, 2), (False, {"hold": True}, 2), (False, {}, 0), (True, {"brighten": 1.0}, 1)],
)
def test_a_flag_overrides_the_stored_switch_for_one_run(scene, stored, flags, end):
    settings = {"hold_brightness": stored, "levels": {"Desk": 95}}
    save_settings(settings)
    assert Run(scene, **flags).play(7) == pytest.approx(end, abs=0.03)
    assert load_settings() == settings
