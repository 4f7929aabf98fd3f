"""Stand-ins for the parts around the stream, and ways to run it and wait for it."""

import dataclasses
import io
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import av
import numpy as np
from PIL import Image

from rtshadow.correction import Correction
from rtshadow.errors import DeviceError, InputError
from rtshadow.knobs import LIMITS, Knobs
from rtshadow.live.capture import Capture
from rtshadow.live.effect import Effect
from rtshadow.live.panel.controls import Controls
from rtshadow.live.panel.launch import open_preview
from rtshadow.live.sinks import ThreadedSink
from rtshadow.live.stream import Stream
from rtshadow.media.camera.types import CapturedFrame, Mode
from rtshadow.pipeline.geometry import Box

ROOT = Path(__file__).parents[2]
#: Seconds that a test waits for something. The scripts for QEMU and Wine give it more.
PATIENCE = float(os.environ.get("RTSHADOW_PATIENCE", 60))
#: What the scripted camera sees, and what the stand-in enhancer makes of it.
SCENE, LIFTED = (140, 90, 60), (180, 130, 100)


#: A `setup` for `live` with the stand-in enhancer, which starts sooner than the real one.
LIFTER = "import rtshadow.enhancer, tests.live.support as s; rtshadow.enhancer.Enhancer = s.Lifter"


def eventually(condition, seconds=PATIENCE):
    """The first true value of `condition()`. The limit only keeps a failing test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never came true"
        time.sleep(0.01)
    return value


class Lifter:
    """Stands in for the enhancer: adds 40 times `remove` to every pixel."""

    device = "cpu"

    def __init__(self, **_):
        self.knobs = Knobs()
        self.last_faces = ("a face",)
        self.resets = 0
        self.before_each = lambda: None

    @property
    def brighten(self):
        return self.knobs.brighten

    def __setattr__(self, name, value):
        if name in LIMITS:
            name, value = "knobs", dataclasses.replace(self.knobs, **{name: value})
        super().__setattr__(name, value)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def warm_up(self):
        pass

    def reset(self):
        self.resets += 1

    def analyse(self, picture, timestamp):
        self.before_each()
        (height, width, _), change = picture.shape, np.zeros((6, 1, 1), np.float32)
        change[3:] = 40 * self.knobs.remove / 255
        return [Correction(Box(width / 2, height / 2, max(width, height)), change, (0, 0, width, height))]

    def process(self, rgb, timestamp):
        self.before_each()
        return rgb + np.uint8(40 * self.knobs.remove)


class ScriptedCamera:
    """A source whose faults a test switches on and off."""

    is_camera = True

    def __init__(self, label="Desk camera", size=(160, 90), period=0.02):
        self.label, self._period = label, period
        self.mode = Mode(*size, 30)
        self.plugged = True
        self.stalled = False
        self.lit = False
        self.opened = 0
        self.before_each = self.before_open = self.before_close = lambda: None

    def open(self):
        self.before_open()
        if not self.plugged:
            raise DeviceError(f"camera {self.label!r} is unplugged")
        self.lit = True
        self.opened += 1
        return self

    def read(self, timeout):
        self.before_each()
        time.sleep(self._period)
        if not self.plugged:
            raise DeviceError(f"camera {self.label!r} is unplugged")
        if self.stalled:
            return None
        return CapturedFrame(
            np.full((self.mode.height, self.mode.width, 3), SCENE, np.uint8), time.perf_counter()
        )

    def close(self):
        self.before_close()
        self.lit = False


class Collector(ThreadedSink):
    def __init__(self):
        self.frames = []
        self.watching = True
        self.before_each = lambda: None
        super().__init__("collector")

    def write(self, frame):
        self.before_each()
        self.frames.append(frame)

    def watched(self):
        return self.watching

    def shows(self, colour):
        """Whether the last frame has this colour in its corner."""
        return bool(self.frames) and tuple(self.frames[-1].after[0, 0]) == colour


def make_stream(source, *sinks, **options):
    stream = Stream(Capture(source, getattr(source, "mode", Mode(16, 16, 30))), Effect(Lifter()), **options)
    stream.sinks += sinks
    return stream


@contextmanager
def running(stream, each_tick=lambda: None, close=True):
    """Runs `stream` in the background, and with `close` closes its sinks when it ends."""
    stop = threading.Event()

    def run():
        try:
            # The command prints this error. A test finds it in `stream.end`.
            with suppress(InputError):
                stream.run(lambda: each_tick() or stop.is_set())
        finally:
            for sink in stream.sinks if close else ():
                sink.close()

    thread = threading.Thread(target=run)
    thread.start()
    try:
        yield stream
    finally:
        stop.set()
        thread.join()


@contextmanager
def one_run():
    """A scripted camera with the preview that the command would open."""
    stream = make_stream(ScriptedCamera(size=(640, 360), period=0.1))
    with ExitStack() as stack:
        controls = Controls(stream, stream.capture.mode, set())
        preview = open_preview(controls, None, stack)
        stream.sinks.append(preview)
        with running(stream, controls.saver.save_if_due, close=False):
            yield preview


@contextmanager
def live(*args, prefix=(), setup="", **popen):
    """`rtshadow live` as a process of its own, which first runs the Python code in `setup`."""
    start = ("-c", f"{setup}\nimport rtshadow.cli; rtshadow.cli.main()") if setup else ("-m", "rtshadow")
    command = [*prefix, sys.executable, *start, "live", *map(str, args)]
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment, **popen) as process:
        try:
            yield process
        finally:
            process.kill()


def panel_address(process):
    said = []
    for line in process.stderr:
        if match := re.match(r"Panel: (\S+)", line):
            return match[1]
        said.append(line)
    raise AssertionError("".join(said))


@contextmanager
def taken_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def free_port():
    with taken_port() as port:
        return port


def shows(page, selector, *colours):
    """Whether the screen has these colours at a quarter and three quarters of the element's width."""
    image = Image.open(io.BytesIO(page.locator(selector).screenshot())).convert("RGB")
    return near([image.getpixel((image.width * k // 4, image.height // 3)) for k in (1, 3)], colours, 6)


def played(path):
    """The frames of a file, which must decode to its end without a fault."""
    with av.open(str(path)) as container:
        container.streams.video[0].codec_context.options = {"err_detect": "explode"}
        frames = list(container.decode(video=0))
    assert not any(frame.is_corrupt for frame in frames)
    return frames


def near(pixel, colour, tolerance=4):
    return np.abs(np.subtract(pixel, colour, dtype=int)).max() <= tolerance
