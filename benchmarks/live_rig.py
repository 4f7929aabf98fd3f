"""A simulated webcam and virtual camera around the real stream, with a number drawn into every frame.

Decoding, the enhancer, the threads, the conversion and the preview are the product's own. Only the two
drivers are left out, and with them the sensor's exposure and the USB transfer.
"""

import asyncio
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import cycle, islice
from pathlib import Path

import aiohttp
import av
import cv2
import numpy as np

from rtshadow import Enhancer
from rtshadow.live.capture import Capture
from rtshadow.live.effect import Effect
from rtshadow.live.panel.controls import Controls
from rtshadow.live.panel.server import Preview
from rtshadow.live.pictures import crop_to
from rtshadow.live.settings import new_token
from rtshadow.live.sinks import VirtualSink
from rtshadow.live.stream import Stream
from rtshadow.media.camera.decoder import Decoder
from rtshadow.media.camera.types import CapturedFrame, Mode
from rtshadow.media.video.reader import VideoFile

DEMO = Path(__file__).parents[1] / "rtshadow/live/demo.mp4"
#: The number is eight black or white squares in the top left corner, and a ninth that a placeholder lacks.
NUMBERS, _SQUARE = 256, 8


def draw_number(rgb: np.ndarray, number: int) -> np.ndarray:
    bits = (number | NUMBERS) >> np.arange(9) & 1
    rgb = rgb.copy()
    rgb[:_SQUARE, : 9 * _SQUARE] = (255 * bits).repeat(_SQUARE)[:, None]
    return rgb


def read_number(luma: np.ndarray) -> int | None:
    bits = luma[_SQUARE // 2, _SQUARE // 2 : 9 * _SQUARE : _SQUARE] > 128
    return int(bits[:8] @ (1 << np.arange(8))) if bits[8] else None


def pictures_of(clip: Path, mode: Mode) -> Iterator[np.ndarray]:
    """Forward and back, so that the loop has no cut."""
    with VideoFile(clip) as video:
        pictures = [np.asarray(crop_to(rgb, *mode[:2])) for _, rgb in islice(video.pictures(), NUMBERS // 2)]
    return islice(cycle(pictures + pictures[::-1]), NUMBERS)


class NumberedCamera:
    """Sends MJPEG in a loop, as a webcam does at 720p. `wait` returns when the next picture is taken."""

    label = "simulated camera"
    is_camera = True

    def __init__(self, pictures: Iterator[np.ndarray], mode: Mode, wait: Callable[[], float]) -> None:
        self.mode = mode
        self.taken = np.zeros(NUMBERS)
        self._wait = wait
        coding = [
            cv2.IMWRITE_JPEG_QUALITY,
            85,
            cv2.IMWRITE_JPEG_SAMPLING_FACTOR,
            cv2.IMWRITE_JPEG_SAMPLING_FACTOR_422,
        ]
        jpegs = [
            cv2.imencode(".jpg", draw_number(rgb, n)[..., ::-1], coding)[1].tobytes()
            for n, rgb in enumerate(pictures)
        ]
        self._jpegs = cycle(enumerate(jpegs))

    def open(self) -> "NumberedCamera":
        self._decode = Decoder(av.CodecContext.create("mjpeg", "r"))
        return self

    def read(self, timeout: float) -> CapturedFrame | None:
        number, jpeg = next(self._jpegs)
        self.taken[number] = taken = self._wait()
        rgb = self._decode(av.Packet(jpeg))
        return None if rgb is None else CapturedFrame(rgb, taken)

    def close(self) -> None:
        pass


class NumberReader:
    """Stands for the virtual camera. Tells `arrived` each frame's milliseconds since it was taken."""

    name = address = "simulated"

    def __init__(self, camera: NumberedCamera, arrived: Callable[[float], object]) -> None:
        self.mode = camera.mode
        self._camera = camera
        self._arrived = arrived

    def send(self, i420: np.ndarray) -> None:
        # The driver copies the frame too.
        if (number := read_number(i420.copy())) is not None:
            self._arrived(1000 * (time.perf_counter() - self._camera.taken[number]))

    def watched(self) -> bool:
        return True

    def close(self) -> None:
        pass


@contextmanager
def rig(camera: NumberedCamera, arrived: Callable[[float], object]) -> Iterator[tuple[Stream, Preview]]:
    """What `rtshadow live --device cpu` puts together, ready to run."""
    cv2.setNumThreads(1)
    with Enhancer(faces=1, device="cpu") as enhancer:
        enhancer.warm_up()
        stream = Stream(Capture(camera, camera.mode), Effect(enhancer))
        with (
            closing(VirtualSink(NumberReader(camera, arrived))) as virtual,
            closing(Preview(Controls(stream, camera.mode, set()), new_token(), 0)) as preview,
        ):
            stream.sinks += [virtual, preview]
            yield stream, preview


def watch(url: str, until: Callable[[], bool]) -> None:
    """Takes a page's pictures as fast as they come, and decodes none."""

    async def take() -> None:
        async with aiohttp.ClientSession() as client, client.ws_connect(url + "socket") as socket:
            async for message in socket:
                if until():
                    return
                if message.type == aiohttp.WSMsgType.BINARY:
                    await socket.send_str("next")

    asyncio.run(take())
