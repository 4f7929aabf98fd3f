"""What DirectShow and AVFoundation say of their cameras. FFmpeg gives most of it only as lines in its log."""

import re
import threading
from contextlib import suppress

import av

from rtshadow.media.camera.types import CameraInfo, Mode, printable

_VIRTUAL = ("OBS Virtual Camera", "Unity Video Capture")
_DSHOW_DEVICE = re.compile(r'^"(.*)" \(([\w, ]+)\)\n  Alternative name "(.*)"$', re.MULTILINE)
_AVFOUNDATION_DEVICE = re.compile(r"^\[(\d+)\] (.*?)(?:  \[uid:(.*?)\](?: \[serial:.*\])?)?$", re.MULTILINE)
_AVFOUNDATION_MODE = re.compile(r"(\d+)x(\d+)@\[[\d.]+ ([\d.]+)\]fps")
#: The log's level belongs to the whole process.
_logging = threading.Lock()


def logged(device: str, address: str, options: dict[str, str]) -> str:
    """What FFmpeg logs when it is opened with options that make it list something and give up."""
    with _logging:
        before = av.logging.get_level()
        av.logging.set_level(av.logging.INFO)
        try:
            with av.logging.Capture() as lines, suppress(av.FFmpegError):
                av.open(address, "r", device, container_options=options).close()
        finally:
            av.logging.set_level(before)
    return "".join(text for _, _, text in lines)


def dshow_cameras(log: str) -> list[CameraInfo]:
    """From the log of `list_devices`. FFmpeg's own list fails on a computer that has no microphone."""
    cameras = [(name, path) for name, kinds, path in _DSHOW_DEVICE.findall(log) if "video" in kinds]
    return [
        CameraInfo(number, printable(name), f"video={path}", path, name in _VIRTUAL)
        for number, (name, path) in enumerate(cameras)
    ]


def avfoundation_cameras(log: str) -> list[CameraInfo]:
    """From the log of `list_devices`. The index changes as cameras come and go, but the unique ID stays."""
    return [
        CameraInfo(int(index), printable(name), f"{index}:none", uid or index, name in _VIRTUAL)
        for index, name, uid in _AVFOUNDATION_DEVICE.findall(log.partition("AVFoundation audio devices:")[0])
        # The screens are listed among the cameras, and nobody wants theirs sent by mistake.
        if not re.match(r"Capture screen \d", name)
    ]


def avfoundation_modes(log: str) -> list[Mode]:
    """From the log of a refused size. Of each range of rates, FFmpeg accepts only the highest."""
    return [
        Mode(int(width), int(height), float(fps)) for width, height, fps in _AVFOUNDATION_MODE.findall(log)
    ]
