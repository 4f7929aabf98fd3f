"""The faults of a day at the desk, on a scripted camera. test_devices.py repeats them on real devices."""

import threading
from types import SimpleNamespace

import numpy as np
import pytest

from rtshadow.errors import DeviceError
from rtshadow.live import capture, effect, meter, session, stream
from rtshadow.live.effect import Effect
from rtshadow.live.meter import Meter
from rtshadow.live.pictures import PLACEHOLDER_COLOUR, crop_to, letterbox
from rtshadow.live.sinks import VirtualSink
from rtshadow.media.camera.types import Mode
from tests.live.support import (
    LIFTED,
    SCENE,
    Collector,
    Lifter,
    ScriptedCamera,
    eventually,
    make_stream,
    running,
)


@pytest.fixture
def desk(monkeypatch):
    """A stream that is running and has shown a picture."""
    monkeypatch.setattr(stream, "LINGER", 0.1)
    monkeypatch.setattr(effect, "RETRY_AFTER", 0.1)
    camera, sink = ScriptedCamera(), Collector()
    with running(make_stream(camera, sink)) as started:
        eventually(lambda: sink.shows(LIFTED))
        yield SimpleNamespace(stream=started, camera=camera, sink=sink, enhancer=started.effect.enhancer)


def only_placeholders_follow(sink):
    eventually(lambda: sink.shows(PLACEHOLDER_COLOUR))
    count = len(sink.frames)
    eventually(lambda: len(sink.frames) > count + 2)
    return all(frame.is_placeholder for frame in sink.frames[count:])


@pytest.mark.parametrize(("fault", "words"), [("plugged", "is unplugged"), ("stalled", "sends no pictures")])
def test_a_lost_camera_gives_placeholders_and_comes_back(desk, caplog, fault, words):
    setattr(desk.camera, fault, not getattr(desk.camera, fault))
    eventually(lambda: words in "".join(desk.stream.notices))
    assert only_placeholders_follow(desk.sink)
    assert caplog.text.count(words) == 1
    setattr(desk.camera, fault, not getattr(desk.camera, fault))
    eventually(lambda: desk.sink.shows(LIFTED) and not desk.stream.notices)
    assert desk.camera.opened > 1


@pytest.mark.parametrize("part", ["camera", "enhancer"])
def test_a_part_that_hangs_freezes_no_face(desk, monkeypatch, part):
    monkeypatch.setattr(stream, "HANG_TIMEOUT", 0.2)
    entered, freed = threading.Event(), threading.Event()
    getattr(desk, part).before_each = lambda: (entered.set(), freed.wait())
    entered.wait()
    eventually(lambda: desk.stream.notices or not desk.stream.capture.flowing)
    eventually(lambda: only_placeholders_follow(desk.sink))
    freed.set()
    eventually(lambda: desk.sink.shows(LIFTED))


@pytest.mark.parametrize("call", ["before_open", "before_each", "before_close"])
def test_a_camera_that_never_returns_is_left_behind(desk, monkeypatch, call):
    monkeypatch.setattr(session, "_CLOSE_TIMEOUT", 0.05)
    stuck, entered, freed = ScriptedCamera("Stuck"), threading.Event(), threading.Event()
    setattr(stuck, call, lambda: (entered.set(), freed.wait()))
    desk.stream.capture.source = stuck
    eventually(lambda: entered.is_set() or stuck.lit)
    desk.stream.capture.source = desk.camera
    eventually(lambda: entered.is_set() and desk.camera.opened == 2 and desk.stream.capture.flowing)
    freed.set()
    eventually(lambda: stuck.opened and not stuck.lit)


@pytest.mark.parametrize("call", ["before_open", "before_each"])
def test_a_camera_is_opened_again_while_its_last_call_still_hangs(monkeypatch, call):
    monkeypatch.setattr(session, "_CLOSE_TIMEOUT", 0.05)
    for name in ("OPEN_TIMEOUT", "FIRST_FRAME_TIMEOUT"):
        monkeypatch.setattr(capture, name, 0.2)
    camera, freed = ScriptedCamera(), threading.Event()
    hangs = iter([freed.wait])
    setattr(camera, call, lambda: next(hangs, int)())
    with running(make_stream(camera, sink := Collector())) as started:
        eventually(lambda: sink.shows(LIFTED) and not started.notices)
    freed.set()


@pytest.mark.parametrize(
    ("call", "words"), [("before_open", "not answering"), ("before_each", "no pictures")]
)
def test_a_silent_camera_freezes_neither_the_start_nor_doctor(monkeypatch, call, words):
    for name in ("OPEN_TIMEOUT", "FIRST_FRAME_TIMEOUT", "_CLOSE_TIMEOUT"):
        monkeypatch.setattr(session, name, 0.2)
    camera, freed = ScriptedCamera(), threading.Event()
    setattr(camera, call, freed.wait)
    with pytest.raises(DeviceError, match=words):
        session.try_camera(camera, picture=True)
    assert session.try_camera(camera, until=lambda: True, picture=True) is None
    freed.set()


def test_pause_releases_the_camera_and_holds_back_the_picture_on_its_way(desk):
    entered, freed = threading.Event(), threading.Event()
    desk.enhancer.before_each = lambda: (entered.set(), freed.wait())
    entered.wait()
    desk.stream.paused = True
    eventually(lambda: not desk.camera.lit and desk.sink.shows(PLACEHOLDER_COLOUR))
    shown = desk.stream.stats()["frames_out"]
    freed.set()
    assert only_placeholders_follow(desk.sink) and desk.stream.stats()["frames_out"] == shown
    desk.stream.paused = False
    eventually(lambda: desk.sink.shows(LIFTED))


def test_the_camera_is_on_only_while_someone_watches(desk):
    desk.sink.watching = False
    eventually(lambda: not desk.camera.lit)
    assert only_placeholders_follow(desk.sink)
    desk.sink.watching = True
    eventually(lambda: desk.sink.shows(LIFTED))


def test_always_on_needs_no_watcher():
    sink = Collector()
    sink.watching = False
    with running(make_stream(ScriptedCamera(), sink, always_on=True)):
        assert eventually(lambda: sink.shows(LIFTED))


def test_a_failing_enhancer_lets_the_plain_picture_through_and_says_so(desk, caplog):
    desk.enhancer.before_each = lambda: 1 / 0
    eventually(lambda: desk.sink.shows(SCENE))
    assert "the effect failed" in desk.stream.notices[0]
    desk.enhancer.before_each = lambda: None
    eventually(lambda: desk.sink.shows(LIFTED) and not desk.stream.notices)
    assert caplog.text.count("ZeroDivisionError") == 1


def test_a_slow_sink_drops_only_its_own_frames():
    slow, quick, freed = Collector(), Collector(), threading.Event()
    slow.before_each = freed.wait
    with running(make_stream(ScriptedCamera(), slow, quick)):
        eventually(lambda: quick.meter.frames > 10)
        assert not slow.frames
        newest = quick.frames[-1].captured
        freed.set()
        eventually(lambda: len(slow.frames) > 1)
    assert slow.frames[1].captured >= newest


def test_a_slow_enhancer_takes_the_newest_frame_and_counts_the_rest(desk):
    freed = threading.Event()
    desk.enhancer.before_each = freed.wait
    eventually(lambda: desk.stream.stats()["dropped"] > 10)
    count = desk.stream.stats()["frames_out"]
    freed.set()
    eventually(lambda: desk.stream.stats()["frames_out"] > count + 5)
    assert desk.stream.stats()["dropped"] >= 9


def test_a_sink_that_fails_does_not_end_the_call():
    broken, call = Collector(), Collector()
    broken.before_each = lambda: open("/")  # noqa: PTH123, SIM115
    with running(make_stream(ScriptedCamera(), broken, call)) as started:
        eventually(lambda: started.notices and call.meter.frames > 5)
        assert started.notices[0].startswith("collector has stopped")


def test_the_virtual_camera_keeps_its_size_and_ends_on_a_placeholder():
    sent, camera = [], ScriptedCamera()
    device = SimpleNamespace(
        name="x",
        mode=Mode(160, 90, 30),
        send=sent.append,
        watched=lambda: True,
        close=lambda: sent.append(None),
    )
    with running(make_stream(camera, VirtualSink(device))):
        eventually(lambda: sent and sent[-1][45, 0] > 100)
        camera.mode = Mode(91, 161, 30)
        eventually(lambda: sent[-1][45, 0] == 16 and sent[-1][45, 80] > 100)
    assert sent.pop() is None
    assert {picture.shape for picture in sent} == {(135, 160)}
    assert 40 < sent[-1][0, 0] < 50


def test_the_effect_forgets_its_faces_after_a_break():
    switch, rgb = Effect(Lifter()), np.zeros((2, 2, 3), np.uint8)
    for seconds in (0, 0.03, 0.03, 0.06):
        switch.apply(rgb, seconds)
    assert switch.enhancer.resets == 1
    switch.enabled = False
    assert switch.apply(rgb, 1) is rgb and switch.face is None
    switch.enabled = True
    assert switch.apply(rgb, 3600).min() == 40 and switch.enhancer.resets == 2


def test_a_portrait_size_is_cut_from_the_middle_and_bars_distort_nothing():
    rgb = np.zeros((90, 160, 3), np.uint8)
    rgb[:, 50:110] = 200
    assert (crop_to(rgb, 36, 64) == np.full((64, 36, 3), 200)).all()
    boxed = letterbox(rgb, 80, 80)
    assert boxed.shape == (80, 80, 3) and (boxed[..., 0] == 200).sum() == 45 * 30


def test_the_meter_gives_percentiles_and_leaves_breaks_out_of_the_rate(monkeypatch):
    clock = SimpleNamespace(now=0.0)
    monkeypatch.setattr(meter, "time", SimpleNamespace(perf_counter=lambda: clock.now))
    gauge = Meter()
    assert gauge.latency_ms == {"p50": None, "p99": None} and gauge.recent() is None
    for index in range(1000):
        clock.now += 600 if index == 500 else 0.04
        gauge.count(clock.now - (index % 100 + 1) / 1000)
    assert gauge.fps == 25 and gauge.recent()[0] == pytest.approx(25)
    assert gauge.latency_ms == pytest.approx({"p50": 50, "p99": 99}, rel=0.011)
