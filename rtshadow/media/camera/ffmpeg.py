"""Cameras on Windows (DirectShow) and macOS (AVFoundation), through FFmpeg's devices."""

import re
import sys
import time

import av
from av.container import Flags, InputContainer

from rtshadow.errors import DeviceError
from rtshadow.media.camera.decoder import Decoder
from rtshadow.media.camera.types import FIRST_FRAME_TIMEOUT, CameraInfo, CapturedFrame, Mode, printable

DEVICE = "dshow" if sys.platform == "win32" else "avfoundation"
#: FFmpeg reports a camera that is busy and one that is forbidden with the same error.
_ADVICE = {
    "dshow": "close other programs that use it, and allow desktop apps in Settings > Privacy > Camera",
    "avfoundation": "allow this terminal in System Settings > Privacy & Security > Camera",
}
_VIRTUAL = ("OBS Virtual Camera", "Unity Video Capture")


def list_cameras(device: str = DEVICE) -> list[CameraInfo]:
    try:
        found = av.enumerate_input_devices(device)
    except av.FFmpegError:
        # DirectShow's answer when there is no device at all.
        return []
    # AVFoundation lists the screens among the cameras, and nobody wants theirs sent by mistake.
    cameras = [
        d for d in found if "video" in d.media_types and not re.match(r"Capture screen \d", d.description)
    ]
    return [
        CameraInfo(
            number,
            printable(camera.description),
            f"video={camera.name}" if device == "dshow" else f"{camera.name}:none",
            camera.name,
            camera.description in _VIRTUAL,
        )
        for number, camera in enumerate(cameras)
    ]


def _attempts(wanted: Mode) -> list[dict[str, str]]:
    """Options to try in order, from the wanted mode down, since FFmpeg refuses a mode that is lacking.

    DirectShow takes the first format that reaches the size and the rate, which is MJPEG where raw is slow.
    """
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
        # A read that blocked could not be given up when the camera stalls.
        self._container.flags |= Flags.non_block.value
        stream = self._container.streams.video[0]
        codec = stream.codec_context
        # AVFoundation states no rate, but opens only at the one asked for.
        fps = float(stream.average_rate or options.get("framerate", wanted.fps))
        kind = codec.pix_fmt if codec.name == "rawvideo" else codec.name
        self.mode = Mode(codec.width, codec.height, fps, str(kind).upper())
        self._decode = Decoder(codec)

    @staticmethod
    def _open(info: CameraInfo, wanted: Mode, device: str) -> tuple[InputContainer, dict[str, str]]:
        # Without these FFmpeg studies seconds of video first, and its queue holds under two raw pictures.
        always = {"probesize": "32", "fpsprobesize": "0", "rtbufsize": "32M"}
        for options in _attempts(wanted):
            try:
                asked, timeout = options | always, (FIRST_FRAME_TIMEOUT, None)
                return av.open(info.address, "r", device, container_options=asked, timeout=timeout), options
            except av.FFmpegError as error:
                cause = error.strerror
                if isinstance(error, av.ExitError):
                    break
        advice = _ADVICE.get(device, "check it in another program")
        raise DeviceError(f"camera {info.name!r} is busy or not permitted ({cause})", advice)

    def read(self, timeout: float) -> CapturedFrame | None:
        deadline = time.perf_counter() + timeout
        while (packet := self._packet()) is None:
            if time.perf_counter() > deadline:
                return None
            time.sleep(0.003)
        captured = time.perf_counter()
        rgb = self._decode(packet)
        return None if rgb is None else CapturedFrame(rgb, captured)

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
