"""Where pictures go. Each sink has a thread of its own, so a slow one drops only its own frames."""

import threading
import time
from typing import NamedTuple, Protocol

import numpy as np

from rtshadow.live.dropping_queue import DroppingQueue
from rtshadow.live.meter import Meter
from rtshadow.live.notice import Notice
from rtshadow.live.pictures import letterbox, placeholder
from rtshadow.media.camera.picture import Pixels, to_i420
from rtshadow.media.camera.virtual import VirtualCamera
from rtshadow.media.recording import Recording

WAITING = "Waiting for the camera"


class Frame(NamedTuple):
    """A frame before and after the effect, H×W×3 uint8 and read-only. With no effect, they are the same."""

    before: Pixels
    after: Pixels
    #: On the clock of `time.perf_counter`.
    captured: float
    is_placeholder: bool = False


def placeholder_frame(text: str, width: int, height: int) -> Frame:
    picture = placeholder(text, width, height)
    return Frame(picture, picture, time.perf_counter(), is_placeholder=True)


class Sink(Protocol):
    """A destination for frames: a virtual camera, a recording or the preview."""

    name: str
    meter: Meter
    #: Has text once the sink has failed for good.
    failure: Notice

    def offer(self, frame: Frame) -> None:
        """Hand over a frame without blocking. The sink may drop it."""

    def watched(self) -> bool:
        """Whether pictures sent now would be seen or kept."""


class ThreadedSink:
    """The base of the sinks that write to something that may be slow."""

    def __init__(self, name: str, depth: int = 1) -> None:
        self.name = name
        self.meter = Meter()
        self.failure = Notice()
        self._frames: DroppingQueue[Frame] = DroppingQueue(depth)
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def write(self, frame: Frame) -> None:
        raise NotImplementedError

    def finish(self) -> None:
        """Called once, after the last `write`."""

    def watched(self) -> bool:
        return not self.failure.text

    def offer(self, frame: Frame) -> None:
        if not self.failure.text:
            self._frames.put(frame)

    def close(self) -> None:
        self._frames.close()
        self._thread.join(10)
        if self._thread.is_alive():
            self.failure.show(f"{self.name} does not answer")

    def _run(self) -> None:
        try:
            try:
                for frame in self._frames:
                    self.write(frame)
                    if not frame.is_placeholder:
                        self.meter.count(frame.captured)
            finally:
                self.finish()
        except Exception as error:
            self.failure.show(f"{self.name} has stopped: {getattr(error, 'strerror', None) or error}")


class VirtualSink(ThreadedSink):
    def __init__(self, camera: VirtualCamera) -> None:
        self._camera = camera
        super().__init__(f"virtual camera {camera.name!r}")
        # Programs list a loopback device only from its first picture on.
        self.offer(placeholder_frame(WAITING, *camera.mode[:2]))

    def write(self, frame: Frame) -> None:
        self._camera.send(to_i420(letterbox(frame.after, *self._camera.mode[:2])))

    def watched(self) -> bool:
        return super().watched() and self._camera.watched()

    def finish(self) -> None:
        try:
            # A call keeps showing the last picture that it got.
            self.write(placeholder_frame("Camera off", *self._camera.mode[:2]))
        finally:
            self._camera.close()


class RecordingSink(ThreadedSink):
    def __init__(self, recording: Recording) -> None:
        self._recording = recording
        # A queue of a few frames covers the encoder's start and a short stall of the disk.
        super().__init__(f"recording to {recording.path}", depth=4)

    def write(self, frame: Frame) -> None:
        # The file begins with the first picture, not with the wait for it.
        if self.meter.frames or not frame.is_placeholder:
            rgb = np.asarray(letterbox(frame.after, *self._recording.mode[:2]))
            self._recording.write(rgb, frame.captured)

    def finish(self) -> None:
        self._recording.close()
