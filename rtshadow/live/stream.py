"""The loop of `live`: sends the newest frame through the effect to every sink, or else a placeholder."""

import threading
import time
from collections.abc import Callable
from typing import Any, Literal

from rtshadow.live.capture import Capture
from rtshadow.live.effect import Effect
from rtshadow.live.meter import Meter
from rtshadow.live.notice import Notice
from rtshadow.live.pictures import crop_to
from rtshadow.live.sinks import WAITING, Frame, Sink, ThreadedSink, placeholder_frame
from rtshadow.media.camera.picture import warm_up

#: Seconds between checks of the camera and the sinks, and so between placeholders.
_TICK = 0.1
#: Seconds that the camera stays on after its last watcher: calls close and reopen it as they start.
LINGER = 2.0
#: Seconds on one picture after which the effect counts as hung.
HANG_TIMEOUT = 2.0


class Stream:
    """Frames pass through two threads, capture and effect.

    The thread that calls `run` is a watchdog: it sends a placeholder if either of the two is stuck.
    """

    def __init__(
        self,
        capture: Capture,
        effect: Effect,
        *,
        size: tuple[int, int] | None = None,
        always_on: bool = False,
    ) -> None:
        """`size` is a width and height to crop and scale to; None keeps what the source gives."""
        self.capture, self.effect = capture, effect
        self.sinks: list[Sink] = []
        self.paused = False
        self._size = size
        self._always_on = always_on
        self._meter = Meter()
        self._hang = Notice()
        self._publishing = threading.Lock()
        self._busy_since: float | None = None
        self._watched = float("-inf")
        #: The width and height of the frames that go out.
        self.shape = size or capture.mode[:2]
        self._fault: Exception | None = None
        self._worker = threading.Thread(target=self._work, name="effect", daemon=True)

    def run(self, until: Callable[[], bool]) -> None:
        """Returns when `until()` holds, a clip ends, or every sink has failed."""
        warm_up()  # or the watchdogs would take the compiler for a hang
        self._worker.start()
        self.capture.start()
        try:
            while not (until() or self.end or all(s.failure.text for s in self.sinks)):
                self._tick()
                time.sleep(_TICK)
        finally:
            self.capture.stop()
            self._worker.join(HANG_TIMEOUT)
        if self.end and not isinstance(self.end, EOFError):
            raise self.end

    @property
    def end(self) -> Exception | None:
        """Why the stream has ended by itself: EOFError at the end of a clip."""
        return self._fault or self.capture.end

    @property
    def status(self) -> Literal["paused", "hung", "waiting", "live"]:
        """Anything but "live" sends a placeholder."""
        if self.paused:
            return "paused"
        if self._hang.text or self.capture.hung:
            return "hung"
        return "live" if self.capture.flowing else "waiting"

    @property
    def stuck(self) -> bool:
        """After `run`: whether the effect is still at work on a picture."""
        return self._worker.is_alive()

    def _tick(self) -> None:
        now = time.perf_counter()
        if any(sink.watched() for sink in self.sinks) or self._always_on or not self.capture.source.is_camera:
            self._watched = now
        self.capture.wanted = not self.paused and now - self._watched < LINGER
        if now - (self._busy_since or now) > HANG_TIMEOUT:
            self._hang.show("the effect is not answering; restart rtshadow if this lasts")
        else:
            self._hang.clear()
        if self.status != "live":
            self._publish(placeholder_frame("Camera paused" if self.paused else WAITING, *self.shape))

    def _work(self) -> None:
        try:
            for frame in self.capture.queue:
                self._busy_since = time.perf_counter()
                before = crop_to(frame.rgb, *self._size) if self._size else frame.rgb
                self.shape = (before.shape[1], before.shape[0])
                self._publish(Frame(before, self.effect.apply(before, frame.captured), frame.captured))
                self._busy_since = None
                del frame, before
        except Exception as error:
            self._fault = error

    def _publish(self, frame: Frame) -> None:
        with self._publishing:
            if not frame.is_placeholder:
                # A picture that was on its way must not follow the placeholder.
                if self.paused:
                    return
                self._meter.count(frame.captured)
            for sink in self.sinks:
                sink.offer(frame)

    @property
    def meter(self) -> Meter:
        """The meter of the first working virtual camera or recording, or else that of the effect's output."""
        writers = (s.meter for s in self.sinks if isinstance(s, ThreadedSink) and not s.failure.text)
        return next(writers, self._meter)

    @property
    def notices(self) -> list[str]:
        notices = (
            self.capture.notice,
            self.effect.notice,
            self._hang,
            *(sink.failure for sink in self.sinks),
        )
        return [notice.text for notice in notices if notice.text]

    def stats(self) -> dict[str, Any]:
        """What `--stats` writes. Placeholders are not counted."""
        return {
            "version": 1,
            "frames_in": self.capture.frames,
            "frames_out": self._meter.frames,
            "dropped": self.capture.frames - self._meter.frames,
            "fps": self._meter.fps,
            "latency_ms": self.meter.latency_ms,
            "sinks": {
                sink.name: {"frames": sink.meter.frames, "latency_ms": sink.meter.latency_ms}
                for sink in self.sinks
            },
        }
