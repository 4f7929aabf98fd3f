"""Cameras on Windows (DirectShow) and macOS (AVFoundation), through FFmpeg's devices."""

import sys
import time

import av
from av.container import Flags, InputContainer

from rtshadow.errors import DeviceError
from rtshadow.media.camera import ffmpeg_listings as listings
from rtshadow.media.camera.deadline import call_within
from rtshadow.media.camera.decoder import Decoder
from rtshadow.media.camera.modes import choose_mode
from rtshadow.media.camera.types import FIRST_FRAME_TIMEOUT, CameraInfo, CapturedFrame, Mode

DEVICE = "dshow" if sys.platform == "win32" else "avfoundation"
#: FFmpeg reports a camera that is busy and one that is forbidden with the same error.
_ADVICE = {
    "dshow": "close other programs that use it, and allow desktop apps in Settings > Privacy > Camera",
    "avfoundation": "allow this terminal in System Settings > Privacy & Security > Camera",
}
#: Seconds that the system may take to list its cameras.
LIST_TIMEOUT = 10.0
_ALWAYS = {
    # Without these FFmpeg studies seconds of video first, and its queue holds under two raw pictures.
    "probesize": "32",
    "fpsprobesize": "0",
    "rtbufsize": "32M",
    # Without this the open waits for a first picture past any timeout. The flag has no name as an option.
    "fflags": f"+{Flags.non_block.value}",
}


def list_cameras(device: str = DEVICE) -> list[CameraInfo]:
    """Raises DeviceError if the system does not answer."""
    try:
        return call_within(LIST_TIMEOUT, _list_cameras, device)
    except TimeoutError as error:
        raise DeviceError("a camera's driver is not answering", "unplug that camera") from error


def _list_cameras(device: str) -> list[CameraInfo]:
    parse = listings.dshow_cameras if device == "dshow" else listings.avfoundation_cameras
    return parse(listings.logged(device, "", {"list_devices": "1"}))


def _attempts(info: CameraInfo, wanted: Mode, device: str) -> list[dict[str, str]]:
    """Options to try in order, from the wanted mode down, since FFmpeg refuses a mode that is lacking.

    DirectShow takes the first format that reaches the size and the rate, which is MJPEG where raw is slow.
    """
    # AVFoundation wants the exact rate, such as 29.97, and lists its modes when it refuses a size.
    if device == "avfoundation" and (
        offered := listings.avfoundation_modes(listings.logged(device, info.address, {"video_size": "2x2"}))
    ):
        mode = choose_mode(offered, wanted)
        return [{"video_size": f"{mode.width}x{mode.height}", "framerate": f"{mode.fps:g}"}]
    sizes = [f"{wanted.width}x{wanted.height}", "1280x720", "640x480"]
    if wanted.height > wanted.width:
        sizes.insert(1, "1920x1080")
    rates = dict.fromkeys([f"{wanted.fps:g}", "30", "25"])
    modes = [{"video_size": size, "framerate": rate} for size in dict.fromkeys(sizes) for rate in rates]
    return [*modes, {"framerate": "30"}, {}]


class FfmpegCamera:
    def __init__(self, info: CameraInfo, wanted: Mode, device: str = DEVICE) -> None:
        self._name = info.name
        self._container, options = self._open(info, wanted, device)
        # DirectShow queues seconds of pictures. AVFoundation keeps only the newest, and its read blocks.
        self._queues = device == "dshow"
        stream = self._container.streams.video[0]
        codec = stream.codec_context
        # AVFoundation states no rate, but opens only at the one asked for.
        fps = float(stream.average_rate or options.get("framerate", wanted.fps))
        self._raw = codec.name == "rawvideo"
        kind = codec.pix_fmt if self._raw else codec.name
        self.mode = Mode(codec.width, codec.height, fps, str(kind).upper())
        self._decode = Decoder(codec)

    @staticmethod
    def _open(info: CameraInfo, wanted: Mode, device: str) -> tuple[InputContainer, dict[str, str]]:
        advice = _ADVICE.get(device, "check it in another program")
        for options in _attempts(info, wanted, device):
            try:
                asked, timeout = options | _ALWAYS, (FIRST_FRAME_TIMEOUT, None)
                return av.open(info.address, "r", device, container_options=asked, timeout=timeout), options
            except av.ExitError as error:
                raise DeviceError(f"camera {info.name!r} sends no pictures", advice) from error
            except av.FFmpegError as error:
                cause = error.strerror
        raise DeviceError(f"camera {info.name!r} is busy or not permitted ({cause})", advice)

    def read(self, timeout: float) -> CapturedFrame | None:
        deadline = time.perf_counter() + timeout
        while (packet := self._packet()) is None:
            if time.perf_counter() > deadline:
                return None
            time.sleep(0.003)
        skipped = 0
        while self._queues and (newer := self._packet()) is not None:
            packet, skipped = newer, skipped + 1
        captured = time.perf_counter()
        # A raw picture stays in its packet, which can be the device's own memory, and it is read later.
        rgb = self._decode(av.Packet(bytes(packet)) if self._raw else packet)
        return None if rgb is None else CapturedFrame(rgb, captured, skipped)

    def _packet(self) -> av.Packet | None:
        try:
            packet = next(self._container.demux(video=0))
        except av.BlockingIOError:
            return None
        except av.FFmpegError as error:
            raise DeviceError(f"camera {self._name!r} is unplugged or failed: {error.strerror}") from error
        if not packet.size:
            raise DeviceError(f"camera {self._name!r} is unplugged")
        return packet

    def close(self) -> None:
        self._container.close()
