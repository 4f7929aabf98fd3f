"""Cameras on Linux."""

import errno
import mmap
import os
import select
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from ctypes import c_int
from typing import cast

import av
from av.video.reformatter import ColorRange

from rtshadow.errors import DeviceError
from rtshadow.media.camera import ioctl as v4l2
from rtshadow.media.camera.decoder import Decoder
from rtshadow.media.camera.types import CameraInfo, CapturedFrame, Mode
from rtshadow.media.video.picture import BT601, BT709

#: V4L2's name: FFmpeg's name and the bytes a pixel in the first plane. The better format comes first.
RAW = {
    "YUYV": ("yuyv422", 2),
    "UYVY": ("uyvy422", 2),
    "NV12": ("nv12", 1),
    "YU12": ("yuv420p", 1),
    "RGB3": ("rgb24", 3),
    "BGR3": ("bgr24", 3),
}
FORMATS = {v4l2.fourcc(name): name for name in (*RAW, "MJPG", "JPEG")}
_BUFFERS = 4
_FLAG_DAMAGED = 0x40


def list_cameras() -> list[CameraInfo]:
    """Leaves out metadata nodes and infrared sensors, which offer no colour format."""
    return [
        CameraInfo(node.number, node.name, node.path, node.place, node.loopback)
        for node in v4l2.nodes()
        if node.capabilities is None or (node.capabilities & v4l2.CAPTURE and FORMATS.keys() & node.formats)
    ]


def choose_mode(offered: Iterable[Mode], wanted: Mode) -> Mode:
    """The smallest mode that covers the wanted size at the wanted rate; MJPEG only where raw is slower."""
    modes = list(offered)
    reachable = min(wanted.fps, max(mode.fps for mode in modes))

    def cost(mode: Mode) -> tuple[float, ...]:
        return (
            # 25 fps at full size beats 30 at a smaller one; 15 does not.
            mode.fps < 0.8 * reachable,
            -min(1, mode.width / wanted.width, mode.height / wanted.height),
            max(0, round(wanted.fps - mode.fps)),
            mode.width * mode.height,
            abs(round(mode.fps - wanted.fps)),
            list(FORMATS.values()).index(mode.format),
        )

    return min(modes, key=cost)


def _offered(fd: int, wanted: Mode) -> Iterator[Mode]:
    """Where a driver gives a range or nothing, the wanted value stands in and the driver rounds it."""
    for entry in v4l2.entries(fd, v4l2.ENUM_FMT, v4l2.FormatDescription, type=v4l2.CAPTURE):
        if (code := entry.pixelformat) not in FORMATS:
            continue
        sizes = v4l2.entries(fd, v4l2.ENUM_FRAMESIZES, v4l2.FrameSize, pixelformat=code)
        for width, height in [s.values[:2] for s in sizes if s.type == v4l2.DISCRETE] or [wanted[:2]]:
            intervals = v4l2.entries(
                fd, v4l2.ENUM_FRAMEINTERVALS, v4l2.FrameInterval, pixelformat=code, width=width, height=height
            )
            rates = [i.values[1] / i.values[0] for i in intervals if i.type == v4l2.DISCRETE and i.values[0]]
            for fps in rates or [wanted.fps]:
                yield Mode(width, height, fps, FORMATS[code])


def decoder_for(pix: v4l2.PixelFormat) -> Decoder:
    """Raw pictures get the matrix and range that the driver names; a JPEG has its own."""
    if (raw := RAW.get(FORMATS[pix.pixelformat])) is None:
        return Decoder(av.CodecContext.create("mjpeg", "r"))
    codec = cast(av.VideoCodecContext, av.CodecContext.create("rawvideo", "r"))
    codec.pix_fmt, codec.width, codec.height = raw[0], pix.bytesperline // raw[1] or pix.width, pix.height
    if not av.VideoFormat(raw[0]).is_rgb:
        # A 0 in either field means the default of the colour space, where 3 is Rec. 709 and 7 is JPEG.
        rec709 = pix.ycbcr_enc in (2, 4) or (pix.ycbcr_enc == 0 and pix.colorspace == 3)
        full = pix.quantization == 1 or (pix.quantization == 0 and pix.colorspace == 7)
        codec.colorspace = BT709 if rec709 else BT601
        codec.color_range = ColorRange.JPEG if full else ColorRange.MPEG
    return Decoder(codec, pix.width)


class V4l2Camera:
    def __init__(self, info: CameraInfo, wanted: Mode) -> None:
        self._info = info
        try:
            with ExitStack() as stack:
                self._fd = v4l2.open_device(info.address)
                stack.callback(os.close, self._fd)
                self._negotiate(wanted)
                self._start(stack)
                self._stack = stack.pop_all()
        except OSError as error:
            raise self._explain(error) from error

    def _negotiate(self, wanted: Mode) -> None:
        if offered := list(_offered(self._fd, wanted)):
            mode = choose_mode(offered, wanted)
            code = v4l2.fourcc(mode.format)
            pix = v4l2.set_format(
                self._fd, v4l2.CAPTURE, width=mode.width, height=mode.height, pixelformat=code
            )
        if not offered or pix.pixelformat not in FORMATS:
            raise DeviceError(f"camera {self._info.name!r} offers none of {', '.join(FORMATS.values())}")
        # The rate of a loopback device belongs to its writer, and a reader that set it would change it.
        fps = mode.fps if self._info.virtual else v4l2.set_rate(self._fd, v4l2.CAPTURE, mode.fps)
        self.mode = Mode(pix.width, pix.height, fps, FORMATS[pix.pixelformat])
        self._decode = decoder_for(pix)

    def _start(self, stack: ExitStack) -> None:
        kind = {"type": v4l2.CAPTURE, "memory": v4l2.MEMORY_MMAP}
        self._maps = []
        for index in range(v4l2.ioctl(self._fd, v4l2.REQBUFS, v4l2.BufferRequest(_BUFFERS, **kind)).count):
            buffer = v4l2.ioctl(self._fd, v4l2.QUERYBUF, v4l2.Buffer(index, **kind))
            memory = mmap.mmap(self._fd, buffer.length, prot=mmap.PROT_READ, offset=buffer.location.offset)
            self._maps.append(stack.enter_context(memory))
            v4l2.ioctl(self._fd, v4l2.QBUF, buffer)
        v4l2.ioctl(self._fd, v4l2.STREAMON, c_int(v4l2.CAPTURE))
        self._poll = select.poll()
        self._poll.register(self._fd, select.POLLIN)

    def read(self, timeout: float) -> CapturedFrame | None:
        if not self._poll.poll(timeout * 1000):
            return None
        try:
            ready = self._dequeue()
            if not ready:
                # Woken with nothing to read: do not spin on a driver that keeps doing so.
                time.sleep(0.005)
                return None
            newest = ready[-1]
            data = b"" if newest.flags & _FLAG_DAMAGED else self._maps[newest.index][: newest.bytesused]
            taken = newest.seconds + newest.microseconds / 1e6
            for buffer in ready:
                v4l2.ioctl(self._fd, v4l2.QBUF, buffer)
        except OSError as error:
            raise self._explain(error) from error
        # The driver's clock is ours, but some drivers stamp zeros, repeats or another clock's time.
        now = time.perf_counter()
        captured = taken if 0 <= now - taken < 0.5 else now
        rgb = self._decode(av.Packet(data))
        return None if rgb is None else CapturedFrame(rgb, captured, len(ready) - 1)

    def _dequeue(self) -> list[v4l2.Buffer]:
        ready = []
        for _ in self._maps:
            try:
                buffer = v4l2.Buffer(type=v4l2.CAPTURE, memory=v4l2.MEMORY_MMAP)
                ready.append(v4l2.ioctl(self._fd, v4l2.DQBUF, buffer))
            except BlockingIOError:
                break
        return ready

    def close(self) -> None:
        self._stack.close()

    def _explain(self, error: OSError) -> DeviceError:
        fix = ""
        if error.errno == errno.EBUSY:
            cause, fix = v4l2.busy(self._info.address), "close it there, or choose the virtual camera in it"
        elif isinstance(error, PermissionError):
            cause, fix = "may not be opened by this user", v4l2.PERMISSION_FIX
        elif error.errno in (errno.ENODEV, errno.ENOENT, errno.ENXIO):
            cause = "is unplugged"
        else:
            cause = f"failed: {error.strerror}"
        return DeviceError(f"camera {self._info.name!r} ({self._info.address}) {cause}", fix)
