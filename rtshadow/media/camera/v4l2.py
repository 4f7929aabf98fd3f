"""Cameras on Linux."""

import errno
import mmap
import os
import re
import select
import time
from collections.abc import Iterator
from contextlib import ExitStack
from ctypes import c_int
from typing import cast

import av
from av.video.reformatter import ColorRange

from rtshadow.errors import DeviceError
from rtshadow.media.camera import ioctl as v4l2
from rtshadow.media.camera.decoder import Decoder
from rtshadow.media.camera.modes import COMPRESSED, choose_mode, lighter_modes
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
FORMATS = {v4l2.fourcc(name): name for name in (*RAW, *COMPRESSED)}
#: The kernel cuts a name at 31 letters, which can leave only the I of "IR Camera".
_INFRARED = re.compile(r"\bIR\b|: .* I$")
_BUFFERS = 4
_FLAG_DAMAGED = 0x40


def list_cameras() -> list[CameraInfo]:
    """Leaves out metadata nodes and a webcam's infrared sensor. Others that seem infrared come last."""
    nodes = [
        node
        for node in v4l2.nodes()
        if node.capabilities is None or (node.capabilities & v4l2.CAPTURE and FORMATS.keys() & node.formats)
    ]
    cameras = []
    for node in sorted(nodes, key=lambda node: bool(_INFRARED.search(node.name))):
        twins = [other for other in nodes if (other.name, other.place) == (node.name, node.place)]
        # An infrared sensor can offer YUYV under its webcam's name and port, but its picture is smaller.
        twins = [twin for twin in twins if twin.pixels == max(other.pixels for other in twins)]
        if node in twins:
            place = node.place if node == twins[0] else f"{node.place}, input {twins.index(node) + 1}"
            cameras.append(CameraInfo(node.number, node.name, node.path, place, node.loopback))
    return cameras


def _offered(fd: int, wanted: Mode) -> Iterator[Mode]:
    """Where a driver gives a range or nothing, the wanted value stands in and the driver rounds it."""
    formats = v4l2.capture_formats(fd)
    for code in (code for code in FORMATS if code in formats):
        for width, height in v4l2.frame_sizes(fd, code) or [wanted[:2]]:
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
        self._offered: list[Mode] = []
        try:
            while not self._open(wanted):
                pass
        except OSError as error:
            raise self._explain(error) from error

    def _open(self, wanted: Mode) -> bool:
        """False if the USB has no room for the best mode that is left, and there are lighter ones to try."""
        with ExitStack() as stack:
            self._fd = v4l2.open_device(self._info.address)
            stack.callback(os.close, self._fd)
            self._offered = self._offered or list(_offered(self._fd, wanted))
            if not self._offered:
                raise self._no_format()
            mode = choose_mode(self._offered, wanted)
            self._negotiate(mode)
            try:
                self._start(stack)
            except OSError as error:
                self._offered = lighter_modes(self._offered, mode)
                if error.errno == errno.ENOSPC and self._offered:
                    return False
                raise
            self._stack = stack.pop_all()
        return True

    def _no_format(self) -> DeviceError:
        return DeviceError(f"camera {self._info.name!r} offers none of {', '.join(FORMATS.values())}")

    def _negotiate(self, mode: Mode) -> None:
        code = v4l2.fourcc(mode.format)
        pix = v4l2.set_format(self._fd, v4l2.CAPTURE, width=mode.width, height=mode.height, pixelformat=code)
        if pix.pixelformat not in FORMATS:
            raise self._no_format()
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
        elif error.errno == errno.ENOSPC:
            cause, fix = "gets too little USB bandwidth", "plug it into another port, with no hub"
        else:
            cause = f"failed: {error.strerror}"
        return DeviceError(f"camera {self._info.name!r} ({self._info.address}) {cause}", fix)
