from contextlib import ExitStack, suppress
from fractions import Fraction
from types import SimpleNamespace

import av
import numpy as np
import pytest

from rtshadow.errors import DeviceError, InputError
from rtshadow.live import sources
from rtshadow.live.sources import CameraSource, ClipSource, open_source
from rtshadow.media.camera import discovery
from rtshadow.media.camera.discovery import DEFAULT_MODE
from rtshadow.media.camera.types import CameraInfo
from tests.live.support import ROOT, played


@pytest.fixture
def clock(monkeypatch):
    """Time that passes only by sleeping."""
    clock = SimpleNamespace(now=100.0, perf_counter=lambda: clock.now)
    clock.sleep = lambda seconds: setattr(clock, "now", clock.now + seconds)
    monkeypatch.setattr(sources, "time", clock)
    return clock


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


def clip(folder, milliseconds):
    with av.open(folder / "clip.mkv", "w") as container:
        stream = container.add_stream("ffv1", 25, width=32, height=16)
        for pts in milliseconds:
            (packet,) = stream.encode(av.VideoFrame(32, 16))
            packet.time_base, packet.pts, packet.dts = Fraction(1, 1000), pts, pts
            container.mux(packet)
    return folder / "clip.mkv"


def times(source, most=1000):
    found = []
    with suppress(EOFError):
        while len(found) < most:
            if frame := source.read(0.1):
                found.append(frame.captured)
    return np.array(found)


def test_a_clip_plays_at_its_own_times_through_repeats_and_jumps(tmp_path, clock, stack):
    source = ClipSource(clip(tmp_path, [0, 40, 340, 340, 380, 90_000, 90_040]), stack)
    assert np.diff(times(source.open())) == pytest.approx([0.04, 0.3, 0.04, 0.04, 0.04, 0.04], abs=0.002)


@pytest.mark.parametrize("fps", [5, 10, 24, 25, 60])
def test_fps_is_a_ceiling_and_a_loop_goes_on(tmp_path, clock, stack, fps):
    source = ClipSource(clip(tmp_path, range(0, 400, 40)), stack, loop=True, fps=fps)
    assert 1 / np.diff(times(source.open(), 100)).mean() == pytest.approx(min(fps, 25), rel=0.02)


def test_a_clip_does_not_race_after_the_machine_has_slept(tmp_path, clock, stack):
    source = ClipSource(clip(tmp_path, range(0, 400, 40)), stack).open()
    times(source, 3)
    clock.now += 3600
    assert times(source) - 3700.08 == pytest.approx(np.arange(7) * 0.04, abs=1e-6)


def test_a_late_clip_catches_up_and_counts_what_it_passes_over(tmp_path, clock, stack):
    source = ClipSource(clip(tmp_path, range(0, 400, 40)), stack).open()
    source.read(0.1)
    clock.now += 0.17
    frame = next(filter(None, (source.read(0.1) for _ in range(9))))
    assert (frame.captured, frame.skipped) == (pytest.approx(100.16), 3)
    clock.now += 1
    assert times(source)[-1] == pytest.approx(100.36)


def test_the_demo_is_small_and_its_shadow_moves():
    path = ROOT / "rtshadow/live/demo.mp4"
    assert path.stat().st_size < 500_000
    cheek = [frame.to_ndarray()[230:250, 350:360].mean() for frame in played(path)]
    assert min(cheek) < 0.75 * max(cheek)


@pytest.fixture
def plugged(monkeypatch):
    """The list of cameras. Opening one gives its address."""
    cameras = []
    monkeypatch.setattr(discovery, "_list_cameras", lambda: cameras)
    monkeypatch.setattr(sources, "open_camera", lambda info, wanted: info.address)
    return cameras


def test_a_camera_is_found_under_a_new_number_and_no_other_stands_in(plugged):
    plugged += [CameraInfo(0, "C920", "/dev/video0", "usb-1"), CameraInfo(2, "C920", "/dev/video2", "usb-2")]
    source = CameraSource("C920 (usb-2)", DEFAULT_MODE)
    assert source.open() == "/dev/video2"
    plugged[1] = CameraInfo(2, "Bedroom", "/dev/video2", "usb-2")
    with pytest.raises(DeviceError, match="unplugged"):
        source.open()
    plugged.append(CameraInfo(4, "C920", "/dev/video4", "usb-3"))
    assert source.open() == "/dev/video4"


def test_the_source_is_a_number_a_name_or_a_file(plugged, stack):
    def source(name):
        return open_source(name, DEFAULT_MODE, stack, loop=False, fps=None)

    with pytest.raises(DeviceError, match="no camera found"):
        CameraSource(None, DEFAULT_MODE)
    plugged += [
        CameraInfo(0, "OBS", "/dev/video0", "a", True),
        CameraInfo(3, "USB2.0 Cam", "/dev/video3", "b"),
    ]
    assert (
        CameraSource(None, DEFAULT_MODE).label
        == source("3").label
        == source("USB2.0 Cam").label
        == "USB2.0 Cam"
    )
    assert source("OBS").is_camera and not source("demo").is_camera
    with pytest.raises(InputError, match=r"gone\.mp4: no such file"):
        source("gone.mp4")
    with pytest.raises(DeviceError, match="'7' not found; give --source one of 'OBS'"):
        source("7")
