"""Turns a camera's packets into pictures."""

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from rtshadow.media.camera.mjpeg import tidy_header
from rtshadow.media.camera.picture import CameraPicture, Pixels
from rtshadow.media.orientation import Orientation
from rtshadow.media.video.picture import FramePicture, depth

_PLANAR = {"yuyv422": "yuv422p", "uyvy422": "yuv422p", "nv12": "yuv420p"}
_BAND = 120


def to_rgb(picture: FramePicture) -> Pixels:
    """The whole picture. One of 8 bits is converted only as it is read."""
    if depth(picture.frame.format) == 8:
        return CameraPicture(picture)
    # A deeper picture is converted in several steps. In bands, they need a third of the memory.
    rgb = np.empty(picture.shape, np.uint8)
    for top in range(0, len(rgb), _BAND):
        rgb[top : top + _BAND] = picture[top : top + _BAND, :]
    return rgb


class Decoder:
    def __init__(self, codec: av.VideoCodecContext, width: int | None = None) -> None:
        """`width` cuts off the padding of rows, where the codec was told to take it for picture."""
        codec.thread_count = 1
        if codec.name == "mjpeg":
            codec.options = {"err_detect": "explode"}
        self._codec = codec
        self._width = width
        self._reformatter = VideoReformatter()

    def __call__(self, packet: av.Packet) -> Pixels | None:
        """The picture, or None for a damaged picture, which USB cameras send now and then."""
        if self._codec.name == "mjpeg":
            packet = av.Packet(tidy_header(bytes(packet)))
        try:
            # An empty packet would tell the codec that the stream has ended.
            frames = self._codec.decode(packet) if packet.size else []
        except av.FFmpegError:
            return None
        if not frames:
            return None
        # FFmpeg only unpacks: its quick conversion to RGB turns white into 253, and its exact one is slow.
        frame = self._reformatter.reformat(frames[-1], format=_PLANAR.get(frames[-1].format.name), threads=1)
        rgb = to_rgb(FramePicture(frame, Orientation()))
        return rgb if self._width in (None, frame.width) else rgb[:, : self._width]
