"""Where pictures come from: a camera, or a clip that plays as a camera would."""

import time
from collections.abc import Generator
from contextlib import ExitStack, suppress
from importlib import resources
from pathlib import Path
from typing import Protocol

import av

from rtshadow.errors import DeviceError, InputError
from rtshadow.media.camera.decoder import to_rgb
from rtshadow.media.camera.discovery import find_camera, list_cameras, open_camera
from rtshadow.media.camera.types import Camera, CameraInfo, CapturedFrame, Mode, printable
from rtshadow.media.video.reader import VideoFile, time_of

#: A longer step between a clip's timestamps, or a longer delay in playing it, is a jump, in seconds.
_JUMP = 2.0
#: The most frames in a row that are skipped when playing falls behind.
_MOST_SKIPPED = 4


class Source(Protocol):
    label: str
    #: A camera is closed while nobody watches, and can stall. A clip plays whether or not anyone watches.
    is_camera: bool

    def open(self) -> Camera:
        """Start it. A DeviceError means that a retry may work. `read` raises EOFError at a clip's end."""


class CameraSource:
    """One camera, found again wherever it is plugged in. It never switches to another camera."""

    is_camera = True

    def __init__(self, camera: str | None, wanted: Mode) -> None:
        """`camera` is a number, a device path or a name; None takes the first."""
        cameras = list_cameras()
        self.info = find_camera(camera, cameras)
        self.label = next(label for label, info in cameras.items() if info == self.info)
        self._others = {(info.name, info.place) for info in cameras.values()} - {
            (self.info.name, self.info.place)
        }
        self._wanted = wanted

    def open(self) -> Camera:
        self.info = self._locate()
        return open_camera(self.info, self._wanted)

    def _locate(self) -> CameraInfo:
        candidates = [
            info
            for info in list_cameras().values()
            if info.name == self.info.name and (info.name, info.place) not in self._others
        ]
        if not candidates:
            raise DeviceError(f"camera {self.label!r} is unplugged", "plug it in, or choose another")
        return min(
            candidates, key=lambda info: (info.place != self.info.place, info.address != self.info.address)
        )


class ClipSource:
    """Plays a video file at its own rate, or at most `fps`. It is both the `Source` and its `Camera`."""

    is_camera = False

    def __init__(self, path: Path, stack: ExitStack, *, loop: bool = False, fps: float | None = None) -> None:
        """`stack` closes the file."""
        self.label = printable(path.name)
        self._path = path
        self._frames = self._decode(loop)
        stack.callback(self._close_file)
        self._next: tuple[float, av.VideoFrame] | None = next(self._frames)
        height, width = self._video.picture(self._next[1]).shape[:2]
        rate = float(self._video.rate)
        self.mode = Mode(width, height, min(rate, fps or rate))
        self._least_step = 1 / fps if fps and fps < rate else 0.0
        self._due = self._allowed = float("-inf")
        self._skipped = 0

    def _decode(self, loop: bool) -> Generator[tuple[float, av.VideoFrame], None, None]:
        """Each frame with the seconds since the one before."""
        try:
            while True:
                with VideoFile(self._path) as self._video:
                    period, before = 1 / float(self._video.rate), float("-inf")
                    for frame in self._video.frames():
                        step, before = time_of(frame) - before, time_of(frame)
                        yield (step if period / 8 < step <= max(_JUMP, period) else period), frame
                if not loop:
                    return
                # A closed file keeps its decoder's threads and frames, which the next round can use.
                del self._video
        except InputError as error:
            raise error.within(str(self._path)) from error

    def _close_file(self) -> None:
        # A generator cannot be closed while a read hangs inside it.
        with suppress(ValueError):
            self._frames.close()

    def open(self) -> Camera:
        self._due = float("-inf")
        return self

    def read(self, timeout: float) -> CapturedFrame | None:
        self._next = self._next or next(self._frames, None)
        if self._next is None:
            raise EOFError
        step, frame = self._next
        now = time.perf_counter()
        due = self._due + step if now - self._due - step < _JUMP else now
        time.sleep(max(0, min(due - now, timeout)))
        if due - now > timeout:
            return None
        self._due, self._next = due, None
        if due < self._allowed - step / 2:
            return None
        self._allowed = max(self._allowed, due - step / 2) + self._least_step
        # Behind time, we catch up by converting only some frames. The last one is never passed over.
        if now - due > step and self._skipped < _MOST_SKIPPED:
            self._next = next(self._frames, None)
            if self._next:
                self._skipped += 1
                return None
        skipped, self._skipped = self._skipped, 0
        return CapturedFrame(to_rgb(self._video.picture(frame)), due, skipped)

    def close(self) -> None:
        """Does nothing: the caller's ExitStack closes the file."""


def open_source(name: str, wanted: Mode, stack: ExitStack, *, loop: bool, fps: float | None) -> Source:
    """What `--source` names: 'demo', a video file, or a camera's number, device path or name."""
    if name == "demo":
        demo = stack.enter_context(resources.as_file(resources.files(__package__) / "demo.mp4"))
        return ClipSource(demo, stack, loop=True, fps=fps)
    try:
        if _is_file(name):
            return ClipSource(Path(name), stack, loop=loop, fps=fps)
    except OSError as error:
        raise InputError(f"{name}: {error.strerror}") from error
    return CameraSource(name, wanted)


def _is_file(name: str) -> bool:
    if not name or name.isdecimal() or name.startswith("/dev/v"):
        return False
    if Path(name).exists():
        return True
    # A dot suggests a file that is missing, but a camera may be called "USB2.0 Camera".
    return "." in name and all(name not in (label, info.name) for label, info in list_cameras().items())
