"""`rtshadow live` as a user runs it, with the real enhancer."""

import json
import logging
import os
import signal
import subprocess
import sys
import time
import urllib.request
import webbrowser
from contextlib import nullcontext

import numpy as np
import pytest

import rtshadow.enhancer
from rtshadow.cli import main
from rtshadow.live import holder, run, stream
from rtshadow.live.panel import launch
from rtshadow.live.settings import load_settings, save_settings
from rtshadow.media.camera import discovery
from rtshadow.media.camera.types import CameraInfo, CapturedFrame, Mode
from rtshadow.media.recording import Recording
from tests.live.support import (
    PATIENCE,
    ROOT,
    Lifter,
    ScriptedCamera,
    eventually,
    free_port,
    live,
    panel_address,
    played,
    taken_port,
)

posix = pytest.mark.skipif(os.name != "posix", reason="POSIX signals and limits")


@pytest.fixture
def call(monkeypatch, tmp_path):
    """Runs the command in this process, in an empty folder and with no camera. Gives what it exits with."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(discovery, "_list_cameras", list)
    monkeypatch.setattr(logging, "basicConfig", lambda **_: None)
    # On a busy machine a slow frame must not count as hung, which would end this whole process.
    monkeypatch.setattr(stream, "HANG_TIMEOUT", 600)

    def call(*args):
        monkeypatch.setattr(sys, "argv", ["rtshadow", "live", *map(str, args)])
        with pytest.raises(SystemExit) as caught:
            main()
        return caught.value.code

    return call


def clip(path, rgb, frames=10):
    recording = Recording(path, Mode(rgb.shape[1], rgb.shape[0], 30))
    for index in range(frames):
        recording.write(rgb, index / 30)
    recording.close()
    return path


def test_a_file_is_enhanced_to_its_end_and_flags_override_the_settings(call, tmp_path, shadowed):
    def change_of_face(name, *flags):
        assert call("--source", source, "--to", name, "--stats", "stats.json", *flags) == 0
        frames, stats = played(tmp_path / name), json.loads((tmp_path / "stats.json").read_text())
        assert stats["frames_in"] == 10 == stats["frames_out"] + stats["dropped"]
        assert stats["sinks"][f"recording to {name}"]["frames"] == len(frames)
        assert 0 < stats["latency_ms"]["p50"] <= stats["latency_ms"]["p99"]
        return np.abs(frames[-1].to_ndarray(format="rgb24") - shadowed.astype(int))[90:150, 195:255].mean()

    source = clip(tmp_path / "in.mp4", shadowed)
    save_settings({"remove": 0, "soften": 0, "fill": 0})
    plain = change_of_face("plain.mp4")
    assert plain < 5
    assert change_of_face("lit.mkv", "--remove", 1) > plain + 1
    assert json.loads((tmp_path / "config/settings.json").read_text())["remove"] == 0


def test_the_flags_for_warmth_and_a_held_brightness_reach_the_stream(call, monkeypatch, shadowed):
    camera, enhancers = ScriptedCamera(size=shadowed.shape[1::-1]), []
    camera.read = lambda _: time.sleep(0.05) or CapturedFrame(shadowed, time.perf_counter())
    monkeypatch.setattr(run, "_default_camera", lambda *_: camera)
    monkeypatch.setattr(holder, "SETTLING", 0)
    monkeypatch.setattr(run, "_report", lambda stream, _: enhancers.append(stream.effect.enhancer))
    monkeypatch.setattr(run, "stop_requests", lambda: nullcontext(lambda: "levels" in load_settings()))
    flags = ("--hold-brightness", "--brighten", 0.5, "--warmth", -0.25, "--seconds", PATIENCE)
    assert call("--to", "call.mp4", *flags) == 0
    assert list(load_settings()) == ["levels"] and 20 < load_settings()["levels"][camera.label] < 90
    assert (enhancers[0].brighten, enhancers[0].warmth) == (0.5, -0.25)


def test_the_panel_finds_the_light_ready_and_the_knobs_as_they_were(call, monkeypatch):
    warmed = []
    monkeypatch.setattr(rtshadow.enhancer, "Enhancer", Lifter)
    monkeypatch.setattr(Lifter, "warm_up", lambda self: warmed.append((self, self.knobs.light)))
    assert call("--source", "demo", "--seconds", 0.1, "--port", 0) == 0
    assert [(enhancer.knobs.light, light) for enhancer, light in warmed] == [(False, True)]


def test_no_face_gives_a_notice_and_a_portrait_size_is_kept(call, tmp_path, caplog):
    source = clip(tmp_path / "wall.mp4", np.full((90, 160, 3), 120, np.uint8))
    assert call("--source", source, "--size", "72x128", "--to", "out.mov") == 0
    assert "no face was found" in caplog.text
    assert {(frame.width, frame.height) for frame in played(tmp_path / "out.mov")} == {(72, 128)}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("", "no camera found"),
        ("--source /dev/video63", "not found"),
        ("--source gone.mp4", "no such file"),
        ("--source kept.mp4", "not a known format"),
        ("--source demo --to kept.mp4", "overwrites nothing"),
        ("--source demo --to new.mp4 --to nowhere/new.mp4", "cannot record"),
        ("--source demo --to new.mp4 --model nowhere", "nowhere"),
        ("--source demo --to virtual:kept.mp4", "virtual camera"),
        ("--source demo --stats kept.json", "exists"),
        ("--source demo --stats nowhere/stats.json", "no such folder"),
    ],
)
def test_a_failure_is_one_line_and_leaves_the_folder_as_it_was(call, tmp_path, args, words):
    kept = {tmp_path / name: "{}" for name in ("kept.mp4", "kept.json")}
    for path, text in kept.items():
        path.write_text(text)
    message = call(*args.split())
    assert words in message and "\n" not in message
    assert {path: path.read_text() for path in tmp_path.iterdir()} == kept


@pytest.mark.parametrize(
    "args", ["--to veiw", "--to a.gif", "--size 720", "--fps nan", "--seconds 0", "--stats a.mp4", "--fill 2"]
)
def test_a_wrong_call_exits_with_2(call, args):
    assert call("--source", "demo", *args.split()) == 2


def test_a_stored_camera_that_is_missing_is_not_replaced(call, monkeypatch):
    monkeypatch.setattr(discovery, "_list_cameras", lambda: [CameraInfo(0, "Bedroom", "nowhere", "")])
    save_settings({"camera": "Desk"})
    message = call()
    assert "'Desk' not found" in message and "'Bedroom'" in message and "settings.json" in message


def test_a_broken_settings_file_stops_the_start(call, config):
    config.mkdir()
    (config / "settings.json").write_text('{\n"remove": yes}')
    assert f"{config / 'settings.json'}, line 2" in call("--source", "demo")


def test_a_taken_port_is_an_error_only_if_it_was_asked_for(call, monkeypatch, caplog):
    with taken_port() as port:
        assert f"port {port} is taken" in call("--source", "demo", "--port", port)
        monkeypatch.setattr(launch, "DEFAULT_PORT", port)
        assert call("--source", "demo", "--seconds", 0.1) == 0
    assert "for this run only" in caplog.text


@pytest.mark.parametrize(
    ("terminal", "desktop", "flags", "opens"),
    [
        (True, True, [], True),
        (True, True, ["--no-browser"], False),
        (False, True, [], False),
        (True, False, [], False),
    ],
)
def test_the_panel_opens_from_a_terminal_on_a_desktop(call, monkeypatch, terminal, desktop, flags, opens):
    opened, port = [], free_port()
    monkeypatch.setattr(rtshadow.enhancer, "Enhancer", Lifter)
    monkeypatch.setattr(webbrowser, "open", opened.append)
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    for name in ("DISPLAY", "WAYLAND_DISPLAY", "SSH_CONNECTION"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DISPLAY" if desktop else "SSH_CONNECTION", "set")
    assert call("--source", "demo", "--seconds", 0.1, "--port", port, *flags) == 0
    assert (eventually(lambda: opened) if opens else opened) == [f"http://127.0.0.1:{port}/"] * opens


@posix
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_leaves_a_whole_recording(tmp_path, config, name):
    path, stats = tmp_path / "call.mp4", tmp_path / "stats.json"
    with live("--source", "demo", "--to", path, "--to", "preview", "--port", 0, "--stats", stats) as process:
        address = panel_address(process)
        with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address) as response:
            assert b"divider" in response.read()
        assert address in (config / "panel.html").read_text()
        assert (config / "panel.html").stat().st_mode & 0o077 == 0
        eventually(lambda: path.stat().st_size > 5000)
        process.send_signal(getattr(signal, name))
        assert process.wait() == 0 and "Traceback" not in process.stderr.read()
    assert len(played(path)) == json.loads(stats.read_text())["sinks"][f"recording to {path}"]["frames"]


HANGS = """
import threading, rtshadow.cli, rtshadow.enhancer as module
def analyse(self, picture, timestamp, frames=iter(range(1))):
    return threading.Event().wait() if next(frames, None) is None else []
module.Enhancer.analyse = analyse
module.Enhancer.close = lambda self: threading.Event().wait()
module.Enhancer.warm_up = lambda self: None
rtshadow.cli.main()
"""


def test_an_enhancer_that_hangs_lets_the_command_end_with_status_1(tmp_path):
    args = ["live", "--source", "demo", "--seconds", "1.5", "--to", tmp_path / "call.mp4"]
    assert subprocess.run([sys.executable, "-c", HANGS, *args], cwd=ROOT, timeout=120).returncode == 1
    assert played(tmp_path / "call.mp4")


@pytest.mark.skipif(sys.platform != "linux", reason="prlimit")
def test_a_full_disk_ends_a_lone_recording_with_status_1(tmp_path):
    import resource

    path = tmp_path / "call.mp4"
    with live("--source", "demo", "--size", "160x120", "--to", path) as process:
        size = eventually(lambda: path.exists() and path.stat().st_size > 2000 and path.stat().st_size)
        resource.prlimit(process.pid, resource.RLIMIT_FSIZE, (size + 100, size + 100))
        assert process.wait() == 1
        said = process.stderr.read()
    assert "has stopped: File too large" in said and "Traceback" not in said
    assert played(path)
