"""Keeps the camera open while it is wanted, closes it when not, and reconnects it."""

import logging
import threading
import time

from rtshadow.errors import DeviceError
from rtshadow.live.dropping_queue import DroppingQueue
from rtshadow.live.notice import Notice
from rtshadow.live.session import OPEN_TIMEOUT, POLL, Session, no_pictures, not_answering
from rtshadow.live.sources import Source
from rtshadow.media.camera.types import FIRST_FRAME_TIMEOUT, CapturedFrame, Mode

log = logging.getLogger(__name__)

#: Seconds between attempts to open a camera that is gone.
_RETRY = 0.25
#: Seconds without a picture after which a camera counts as stalled, unless its rate is very low.
_STALL_TIMEOUT = 0.5
#: Seconds in one read after which a clip counts as stalled.
CLIP_TIMEOUT = 2.0


class Capture:
    """Reads frames from `source` into `queue` while `wanted` is true. Both can be set from any thread.

    Its own thread only watches a `Session`, so no driver can hold it up.
    """

    def __init__(self, source: Source, mode: Mode) -> None:
        self.source = source
        self.wanted = False
        self.mode = mode
        self.queue: DroppingQueue[CapturedFrame] = DroppingQueue()
        self.notice = Notice()
        self.frames = 0
        #: Whether the camera is open now.
        self.open = False
        #: Whether a call to the source is overdue.
        self.hung = False
        #: Why the thread has ended by itself: EOFError at the end of a clip.
        self.end: Exception | None = None
        self._last = float("-inf")
        self._open_timeout = OPEN_TIMEOUT
        self._clip_session: Session | None = None
        self._stopping = False
        self._thread = threading.Thread(target=self._run, name="camera watchdog", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        self._thread.join()
        self.queue.close()

    @property
    def _stall_timeout(self) -> float:
        return max(_STALL_TIMEOUT, 3 / self.mode.fps)

    @property
    def flowing(self) -> bool:
        """Whether frames are arriving. It goes by the clock, so it is right even if the driver hangs."""
        if not self.source.is_camera:
            return self.wanted and not self.hung
        return self.open and time.perf_counter() - self._last < self._stall_timeout

    def _deliver(self, frame: CapturedFrame) -> None:
        self.frames += 1 + frame.skipped
        self._last, self.open = time.perf_counter(), True
        self.queue.put(frame)

    def _run(self) -> None:
        while not self._stopping:
            source = self.source
            if not self.wanted:
                self.notice.clear()
                self.hung = False
                time.sleep(POLL)
            elif not source.is_camera and self._clip_session and self._clip_session.running:
                # A clip has one decoder, so a read that hangs has to return before another can start.
                self._show_hang(source)
                time.sleep(POLL)
            else:
                try:
                    self._use(source)
                except DeviceError as error:
                    self._show(error)
                    time.sleep(_RETRY)
                except Exception as error:
                    self.end = error
                    return

    def _use(self, source: Source) -> None:
        """Returns when `source` is no longer wanted. Raises what ends it before that."""
        session = Session(source, self._deliver)
        if not source.is_camera:
            self._clip_session = session
        try:
            while self.wanted and self.source is source and not self._stopping:
                session.wait()
                self._check(session)
        finally:
            session.close()
            self.open = False

    def _check(self, session: Session) -> None:
        source, now = session.source, time.perf_counter()
        if session.error:
            self.hung = False
            raise session.error
        if session.mode is None:
            self._check_opening(source, now - session.opened)
            return
        self.open, self._open_timeout = True, OPEN_TIMEOUT
        if session.mode != self.mode:
            self.mode = session.mode
            log.info("%s: %s", source.label, session.mode)
        if not source.is_camera and now - session.answered > CLIP_TIMEOUT:
            self._show_hang(source)
            return
        self.hung = False
        if session.last_frame is None:
            if source.is_camera and now - session.opened > FIRST_FRAME_TIMEOUT:
                raise no_pictures(source)
        # Some cameras come back by themselves, and others only when they are opened again.
        elif source.is_camera and now - session.last_frame > 2 * self._stall_timeout:
            raise no_pictures(source)
        else:
            self.notice.clear(f"{source.label} is back")

    def _check_opening(self, source: Source, waited: float) -> None:
        if waited > OPEN_TIMEOUT:
            self._show_hang(source)
        if waited > self._open_timeout:
            # Each open that is given up leaves a thread behind, so the next one gets twice as long.
            self._open_timeout *= 2
            raise not_answering(source)

    def _show_hang(self, source: Source) -> None:
        self.hung = True
        self._show(not_answering(source))

    def _show(self, error: DeviceError) -> None:
        self.notice.show(f"{error}. rtshadow keeps trying")
