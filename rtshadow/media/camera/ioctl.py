"""The part of Linux's V4L2 interface (linux/videodev2.h) that cameras and virtual cameras need.

FFmpeg's own V4L2 device is not used: its read blocks for good on a stalled camera, it hands over the
oldest queued picture, and it does not pass on the colour matrix or tell when a loopback device is read.
"""

import ctypes
import errno
import itertools
import os
from collections.abc import Iterator
from contextlib import suppress
from ctypes import Structure, Union, c_char, c_long, c_uint8, c_uint32, c_uint64, c_ulong, c_void_p
from pathlib import Path
from typing import Any, NamedTuple

from rtshadow.media.camera.deadline import call_within
from rtshadow.media.camera.types import printable

#: Both the buffer types and the capability bits.
CAPTURE, OUTPUT = 1, 2
MEMORY_MMAP = 1
DISCRETE = 1
SYSFS = Path("/sys/class/video4linux")
#: Seconds that a device may take to say what it is.
DESCRIBE_TIMEOUT = 5.0
PERMISSION_FIX = "run `sudo usermod -aG video $USER` and log in again"


def _words(names: str) -> list[tuple[str, Any]]:
    return [(name, c_uint32) for name in names.split()]


class Capability(Structure):
    _fields_ = (
        ("driver", c_char * 16),
        ("card", c_char * 32),
        ("bus_info", c_char * 32),
        *_words("version capabilities device_caps"),
        ("reserved", c_uint32 * 3),
    )


class FormatDescription(Structure):
    _fields_ = (
        *_words("index type flags"),
        ("description", c_char * 32),
        ("pixelformat", c_uint32),
        ("reserved", c_uint32 * 4),
    )


class FrameSize(Structure):
    """`values` is width and height, or the least, most and step of the width and then of the height."""

    _fields_ = (*_words("index pixelformat type"), ("values", c_uint32 * 6), ("reserved", c_uint32 * 2))


class FrameInterval(Structure):
    """`values` is a fraction of a second, or the least, most and step as three fractions."""

    _fields_ = (
        *_words("index pixelformat width height type"),
        ("values", c_uint32 * 6),
        ("reserved", c_uint32 * 2),
    )


class PixelFormat(Structure):
    _fields_ = _words(
        "width height pixelformat field bytesperline sizeimage colorspace priv flags ycbcr_enc quantization"
    )


class _FormatBody(Union):
    _fields_ = (("pix", PixelFormat), ("raw", c_uint8 * 200), ("alignment", c_void_p))


class Format(Structure):
    _anonymous_ = ("body",)
    _fields_ = (("type", c_uint32), ("body", _FormatBody))


class Parameters(Structure):
    _fields_ = (*_words("type capability mode numerator denominator"), ("rest", c_uint8 * 184))


class BufferRequest(Structure):
    _fields_ = _words("count type memory capabilities flags")


class _Location(Union):
    _fields_ = (("offset", c_uint32), ("userptr", c_ulong))


class Buffer(Structure):
    _fields_ = (
        *_words("index type bytesused flags field"),
        ("seconds", c_long),
        ("microseconds", c_long),
        ("timecode", c_uint32 * 4),
        *_words("sequence memory"),
        ("location", _Location),
        *_words("length reserved request_fd"),
    )


class Control(Structure):
    _fields_ = _words("id value")


class Subscription(Structure):
    _fields_ = (*_words("type id flags"), ("reserved", c_uint32 * 5))


class Event(Structure):
    _fields_ = (
        ("type", c_uint32),
        ("payload", c_uint64 * 8),
        *_words("pending sequence"),
        ("timestamp", c_long * 2),
        ("rest", c_uint32 * 9),
    )


# A request is its direction (1 in, 2 out, 3 both) and its number.
QUERYCAP, ENUM_FMT, S_FMT, REQBUFS, QUERYBUF = (2, 0), (3, 2), (3, 5), (3, 8), (3, 9)
QBUF, DQBUF, STREAMON, G_PARM, S_PARM, G_CTRL = (3, 15), (3, 17), (1, 18), (3, 21), (3, 22), (3, 27)
ENUM_FRAMESIZES, ENUM_FRAMEINTERVALS, DQEVENT, SUBSCRIBE_EVENT = (3, 74), (3, 75), (2, 89), (1, 90)


def request_code(request: tuple[int, int], argument: Any) -> int:
    direction, number = request
    return direction << 30 | ctypes.sizeof(argument) << 16 | ord("V") << 8 | number


def ioctl(fd: int, request: tuple[int, int], argument: Any) -> Any:
    """Returns `argument` as the driver has filled it in."""
    import fcntl  # Windows has none.

    fcntl.ioctl(fd, request_code(request, argument), argument)
    return argument


def entries(fd: int, request: tuple[int, int], kind: type[Structure], **fields: int) -> Iterator[Any]:
    """Every answer to one of the ENUM requests."""
    for index in itertools.count():
        try:
            yield ioctl(fd, request, kind(index=index, **fields))
        except OSError as error:
            if error.errno in (errno.EINVAL, errno.ENOTTY):
                return
            raise


def fourcc(name: str) -> int:
    return int.from_bytes(name.encode(), "little")


def open_device(path: str) -> int:
    return os.open(path, os.O_RDWR | os.O_NONBLOCK)


def capture_formats(fd: int) -> tuple[int, ...]:
    return tuple(entry.pixelformat for entry in entries(fd, ENUM_FMT, FormatDescription, type=CAPTURE))


def frame_sizes(fd: int, code: int) -> list[tuple[int, int]]:
    """The widths and heights of a format. Empty if the driver gives a range or nothing."""
    sizes = entries(fd, ENUM_FRAMESIZES, FrameSize, pixelformat=code)
    return [(size.values[0], size.values[1]) for size in sizes if size.type == DISCRETE]


def set_format(fd: int, kind: int, **fields: int) -> PixelFormat:
    """Asks for a progressive format and returns the one granted."""
    # The magic number tells the kernel that we know the colour fields behind it.
    asked = Format(type=kind, pix=PixelFormat(field=1, priv=0xFEEDCAFE, **fields))
    return ioctl(fd, S_FMT, asked).pix


def set_rate(fd: int, kind: int, fps: float) -> float:
    """Asks for a rate and returns the one granted. A driver need not know of rates at all."""
    with suppress(OSError):
        ioctl(fd, S_PARM, Parameters(type=kind, numerator=1000, denominator=round(fps * 1000)))
    with suppress(OSError):
        granted = ioctl(fd, G_PARM, Parameters(type=kind))
        if granted.numerator and granted.denominator:
            return granted.denominator / granted.numerator
    return fps


class Node(NamedTuple):
    """One /dev/videoN. `capabilities` is None if we may not open it."""

    number: int
    path: str
    name: str
    place: str
    loopback: bool
    capabilities: int | None
    formats: tuple[int, ...] = ()
    #: In the largest picture that it lists.
    pixels: int = 0


def nodes() -> list[Node]:
    """Every video device, in the order of their numbers. Asking starts no camera."""
    found = []
    for folder in SYSFS.glob("video*"):
        # A device can be unplugged at any step, and one that hangs must not hide the others.
        with suppress(OSError):
            found.append(call_within(DESCRIBE_TIMEOUT, _describe, folder))
    return sorted(found)


def _describe(folder: Path) -> Node:
    path = f"/dev/{folder.name}"
    name = printable((folder / "name").read_text("utf-8", "replace"))
    node = Node(int(folder.name[5:]), path, name, path, (folder / "max_openers").exists(), None)
    try:
        fd = open_device(path)
    except PermissionError:
        return node
    try:
        about = ioctl(fd, QUERYCAP, Capability())
        formats = capture_formats(fd)
        pixels = max((w * h for code in formats for w, h in frame_sizes(fd, code)), default=0)
    finally:
        os.close(fd)
    place = printable(about.bus_info.decode(errors="replace"))
    return node._replace(place=place, capabilities=about.device_caps, formats=formats, pixels=pixels)


def holders(path: str) -> list[str]:
    """The names of the other programs that have `path` open, as far as we may see them."""
    names = set()
    for process in Path("/proc").glob("[0-9]*"):
        if process.name == str(os.getpid()):
            continue
        with suppress(OSError):
            for link in (process / "fd").iterdir():
                with suppress(FileNotFoundError):
                    if str(link.readlink()) == path:
                        names.add(printable((process / "comm").read_text("utf-8", "replace")))
    return sorted(names)


def busy(path: str) -> str:
    """The part of an error message that says which programs use the device."""
    return f"is in use by {', '.join(holders(path)) or 'another program'}"
