"""The capture thread: opens the camera while it is wanted, closes it when not, and reconnects it."""

import logging
import threading
import time
from contextlib import closing

from rtshadow.errors import DeviceError
from rtshadow.live.dropping_queue import DroppingQueue
from rtshadow.live.notice import Notice
from rtshadow.live.sources import Source
from rtshadow.media.camera.types import FIRST_FRAME_TIMEOUT, Camera, CapturedFrame, Mode

log = logging.getLogger(__name__)

#: Seconds between checks for a stop, and between attempts to open a camera that is gone.
_POLL, _RETRY = 0.1, 0.25
#: Seconds without a picture after which a camera counts as stalled, unless its rate is very low.
_STALL_TIMEOUT = 0.5


class Capture:
    """Reads frames from `source` into `queue` while `wanted` is true. Both can be set from any thread."""

    def __init__(self, source: Source, mode: Mode) -> None:
        self.source = source
        self.wanted = False
        self.mode = mode
        self.queue: DroppingQueue[CapturedFrame] = DroppingQueue()
        self.notice = Notice()
        self.frames = 0
        #: Whether the camera is open now.
        self.open = False
        #: Why the thread has ended by itself: EOFError at the end of a clip.
        self.end: Exception | None = None
        self._last = float("-inf")
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="capture", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        # A driver that hangs must not keep the recording from being finished.
        self._thread.join(2)
        self.queue.close()

    @property
    def _stall_timeout(self) -> float:
        return max(_STALL_TIMEOUT, 3 / self.mode.fps)

    @property
    def flowing(self) -> bool:
        """Whether frames are arriving. It goes by the clock, so it is right even if the driver hangs."""
        if not self.source.is_camera:
            return self.wanted
        return self.open and time.perf_counter() - self._last < self._stall_timeout

    def _run(self) -> None:
        while not self._stopping:
            source = self.source
            if not self.wanted:
                self.notice.clear()
                time.sleep(_POLL)
                continue
            try:
                with closing(source.open()) as camera:
                    self.open = True
                    self._read(source, camera)
            except DeviceError as error:
                self.notice.show(str(error))
                self.open = False
                time.sleep(_RETRY)
            except Exception as error:
                self.end = error
                return
            self.open = False

    def _read(self, source: Source, camera: Camera) -> None:
        if camera.mode != self.mode:
            self.mode = camera.mode
            log.info("%s: %s", source.label, camera.mode)
        deadline = time.perf_counter() + FIRST_FRAME_TIMEOUT
        while self.wanted and self.source is source and not self._stopping:
            frame = camera.read(_POLL)
            now = time.perf_counter()
            if frame is not None:
                self.frames += 1 + frame.skipped
                self._last = now
                # Some cameras come back by themselves, and others only when they are opened again.
                deadline = now + 2 * self._stall_timeout
                self.queue.put(frame)
                self.notice.clear(f"{source.label} is back")
                del frame
            elif source.is_camera and now > deadline:
                raise DeviceError(f"camera {source.label!r} sends no pictures")
