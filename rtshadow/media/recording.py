"""Records a stream as a fragmented file, which plays even if the process is killed."""

import os
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter

from rtshadow.errors import InputError
from rtshadow.media.camera.types import Mode

# A plain MP4 has its index at the end. These layouts close a piece every half second and need none.
_FRAGMENTS = {"movflags": "frag_keyframe+empty_moov+default_base_moof", "frag_duration": "500000"}
CONTAINERS = {
    ".mp4": ("mp4", _FRAGMENTS),
    ".mov": ("mov", _FRAGMENTS),
    ".mkv": ("matroska", {"cluster_time_limit": "500"}),
}
_TICK = Fraction(1, 30000)


class Recording:
    """H.264 without sound, in a new file. The size is that of `mode`, rounded down to even."""

    def __init__(self, path: Path, mode: Mode) -> None:
        container, options = CONTAINERS[path.suffix.lower()]
        self.path = path
        self.mode = Mode(mode.width // 2 * 2, mode.height // 2 * 2, mode.fps)
        try:
            # Opened here, so that nothing is overwritten and FFmpeg never takes the name for an address.
            self._file = path.open("xb")
        except FileExistsError as error:
            raise InputError(f"{path} exists, and a recording overwrites nothing") from error
        except OSError as error:
            raise InputError(f"cannot record to {path}: {error.strerror}") from error
        self._container = av.open(self._file, "w", container, options | {"flush_packets": "1"})
        self._stream = self._add_stream()
        self._reformatter = VideoReformatter()
        self._start: float | None = None
        self._pts = -1
        #: Bytes up to the end of the header, and of the last whole piece.
        self._header = self._whole = 0
        self._failed = False

    def _add_stream(self) -> av.VideoStream:
        # No look-ahead and no B-frames: little memory, and nothing held back when the process is killed.
        options = {"preset": "ultrafast", "tune": "zerolatency", "crf": "21"}
        stream = self._container.add_stream(
            "libx264", Fraction(self.mode.fps).limit_denominator(1001), options
        )
        codec = stream.codec_context
        codec.width, codec.height, codec.pix_fmt = self.mode.width, self.mode.height, "yuv420p"
        stream.time_base = codec.time_base = _TICK
        codec.thread_count = 1
        codec.gop_size = max(1, round(2 * self.mode.fps))
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        return stream

    def write(self, rgb: np.ndarray, seconds: float) -> None:
        """`rgb` is H×W×3 uint8 at the recording's size. Raises OSError, as when the disk is full."""
        if self._start is None:
            self._start = seconds
        frame = self._reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(rgb), "rgb24"),
            format="yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )
        # At least a millisecond on, which is Matroska's step.
        self._pts = max(round((seconds - self._start) / _TICK), self._pts + 30 if self._pts >= 0 else 0)
        frame.pts, frame.time_base = self._pts, _TICK
        try:
            for packet in self._stream.encode(frame):
                packet.duration = round(1 / self.mode.fps / _TICK)
                self._container.mux(packet)
            self._file.flush()
        except OSError:
            self._failed = True
            raise
        self._whole = self._file.tell()
        self._header = self._header or self._whole

    def close(self) -> None:
        """Removes a file with no picture. Raises OSError if the end cannot be written."""
        if self._failed or self._start is None:
            self._salvage()
            return
        try:
            self._container.close()
            self._file.close()
        except OSError:
            self._salvage()
            raise

    def _salvage(self) -> None:
        """Keeps the pieces that are whole, if there are any."""
        for opened in (self._container, self._file):
            with suppress(OSError, av.FFmpegError):
                opened.close()
        if self._whole > self._header:
            os.truncate(self.path, self._whole)
        else:
            self.path.unlink()
