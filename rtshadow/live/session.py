"""One spell of a camera's use, from opening to closing, on a thread of its own."""

import threading
import time
from collections.abc import Callable
from contextlib import closing

from rtshadow.errors import DeviceError
from rtshadow.live.sources import Source
from rtshadow.media.camera.types import FIRST_FRAME_TIMEOUT, CapturedFrame, Mode

#: Seconds between checks for a stop.
POLL = 0.1
#: Seconds after which a camera that is still opening counts as not answering.
OPEN_TIMEOUT = 15.0
#: Seconds that `close` waits for the camera to be released.
_CLOSE_TIMEOUT = 1.0


class Session:
    """Opens `source` and hands its frames to `deliver`.

    A driver's open, read or close may never return. Then only this thread waits, and it is left behind.
    """

    def __init__(self, source: Source, deliver: Callable[[CapturedFrame], object]) -> None:
        self.source = source
        #: Set once the source is open.
        self.mode: Mode | None = None
        #: What ended the session: EOFError at the end of a clip.
        self.error: Exception | None = None
        #: When a call to the source last returned, on the clock of `time.perf_counter`.
        self.answered = time.perf_counter()
        #: When it was opened, and when its last frame came.
        self.opened = self.answered
        self.last_frame: float | None = None
        self._deliver = deliver
        self._closed = False
        self._thread = threading.Thread(target=self._run, name="capture", daemon=True)
        self._thread.start()

    @property
    def running(self) -> bool:
        return self._thread.is_alive()

    def wait(self, seconds: float = POLL) -> None:
        """Sleeps, but returns at once when the session ends."""
        self._thread.join(seconds)

    def close(self) -> None:
        """No frame is delivered afterwards, even if a call that hangs now returns later."""
        self._closed = True
        self.wait(_CLOSE_TIMEOUT)

    def _run(self) -> None:
        try:
            with closing(self.source.open()) as camera:
                self.opened = self.answered = time.perf_counter()
                self.mode = camera.mode
                while not self._closed:
                    frame = camera.read(POLL)
                    self.answered = time.perf_counter()
                    if frame is not None and not self._closed:
                        self._deliver(frame)
                        self.last_frame = self.answered
                    del frame
        except Exception as error:
            self.error = error


def not_answering(source: Source) -> DeviceError:
    if source.is_camera:
        return DeviceError(f"camera {source.label!r} is not answering", "plug it in again")
    return DeviceError(f"{source.label} is not answering", "check the disk or the network that it is on")


def no_pictures(source: Source) -> DeviceError:
    return DeviceError(f"camera {source.label!r} sends no pictures", "plug it in again")


def try_camera(source: Source, until: Callable[[], bool] = bool, *, picture: bool = False) -> Mode | None:
    """Opens a camera for a moment, or with `picture` until its first frame, and returns its mode.

    Returns None if `until()` holds first. Raises DeviceError.
    """
    with closing(Session(source, lambda frame: None)) as session:
        while session.mode is None or (picture and session.last_frame is None):
            if session.error:
                raise session.error
            if until():
                return None
            waited = time.perf_counter() - session.opened
            if session.mode is None and waited > OPEN_TIMEOUT:
                raise not_answering(source)
            if session.mode is not None and waited > FIRST_FRAME_TIMEOUT:
                raise no_pictures(source)
            session.wait(0.01)
        return session.mode
