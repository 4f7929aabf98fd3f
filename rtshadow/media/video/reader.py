"""Read a local video file. Playlists and references to other files or URLs are never followed."""

import struct
from collections.abc import Callable, Iterator
from fractions import Fraction
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Self

import av
import numpy as np
from av.sidedata.sidedata import Type as SideData
from av.stream import Disposition, Stream

from rtshadow.errors import InputError
from rtshadow.media.orientation import Orientation
from rtshadow.media.video.joins import Timeline, has_hole
from rtshadow.media.video.picture import FramePicture, fitted, planar
from rtshadow.media.video.truncation import is_truncated

#: The longest side of a frame, in pixels.
MAX_SIDE = 8192

#: Demuxers that read one self-contained file. Playlists (HLS, DASH, concat) are not among them.
_DEMUXERS = "mov,matroska,avi,mpegts,mpeg,flv,asf,ogg,mxf,dv,gif,yuv4mpegpipe,h264,hevc"
#: Streams with no container, whose only clock is the codec's own frame rate.
RAW_STREAMS = ("h264", "hevc")
#: Keeps the decoders that probe a stream from allocating more than the limit, with its padding.
_DECODER_LIMIT = {"max_pixels": str((MAX_SIDE + 128) ** 2)}
#: FFmpeg's own VP8 and VP9 decoders skip the alpha plane.
_ALPHA_DECODERS = {"vp8": "libvpx", "vp9": "libvpx-vp9"}


class VideoFile:
    """A video opened for one pass. Every fault of the file is an `InputError` that leaves its name out.

    with VideoFile(path) as video:
        for seconds, rgb in video.pictures():
            ...
    """

    def __init__(self, path: Path, size: tuple[int, int] | None = None) -> None:
        """With a `size` (width, height), every frame is fitted into it."""
        self.path, self._size = path, size
        if not path.is_file():
            raise InputError("not a regular file" if path.exists() else "no such file")
        try:
            self.container = av.open(
                f"file:{path.absolute()}",
                options=_DECODER_LIMIT,
                container_options={"format_whitelist": _DEMUXERS, "protocol_whitelist": "file"},
            )
        except av.error.PermissionError as error:
            raise InputError("permission denied") from error
        except av.FFmpegError as error:
            cause = "the file is truncated" if _is_cut_mp4(path) else "not a known format, or damaged"
            raise InputError(cause) from error
        try:
            self._start(path)
        except BaseException:
            self.close()
            raise

    def _start(self, path: Path) -> None:
        self.demuxer = self.container.format.name.partition(",")[0]
        if is_truncated(path, self.demuxer):
            raise InputError("the file is truncated")
        #: FFmpeg's name for what writes this kind of file.
        self.muxer = self._muxer(path)
        self.stream = self._main_stream()
        #: Frames a second. Either estimate can be just the clock's rate, so the lower one counts.
        self.rate = min(map(_fraction, filter(None, self._rates())), default=Fraction(30))
        crop = self.stream.codec_context.coded_side_data.get("frame_cropping", bytes(16))
        #: Pixels that players hide at the top, bottom, left and right. Frames come without them.
        self.crop = struct.unpack("<4I", crop)
        #: How much wider the pixels of the last decoded frame are than those of the first.
        self._stretch = 1.0
        #: In seconds; 0 where the file does not say.
        self.duration = (self.container.duration or 0) / av.time_base
        self._items = self._read()
        self._ahead: list[av.Packet | av.VideoFrame] = []
        for item in self._items:
            self._ahead.append(item)
            if isinstance(item, av.VideoFrame):
                #: The first frame. Its size, format and colour tags are taken for the whole video.
                self.first = item
                break
        else:
            raise InputError("the video has no frames")
        matrix = self.side_data.get(SideData.DISPLAYMATRIX)
        self.display_matrix = struct.unpack("9i", matrix) if matrix else None
        self.orientation = Orientation.from_matrix(self.display_matrix or (1, 0, 0, 0, 1))
        #: Width over height of a stored pixel.
        self.pixel_aspect = _fraction(self.stream.sample_aspect_ratio) or Fraction(1)

    def _rates(self) -> list[av.AVRational]:
        return [self.stream.guessed_rate] + [self.stream.average_rate] * (self.demuxer not in RAW_STREAMS)

    @cached_property
    def _has_hole(self) -> bool:
        return self.demuxer != "mpegts" or has_hole(self.path)

    def _muxer(self, path: Path) -> str:
        if self.demuxer == "mov":
            brand = self.container.metadata.get("major_brand", "qt")
            return "mov" if brand.startswith("qt") else "3gp" if brand.startswith("3g") else "mp4"
        if self.demuxer == "matroska":
            with path.open("rb") as file:
                return "webm" if b"webm" in file.read(64) else "matroska"
        return self.demuxer

    def _main_stream(self) -> av.VideoStream:
        streams = [s for s in self.container.streams.video if not s.disposition & Disposition.attached_pic]
        if not streams:
            raise InputError("audio only, no video" if self.container.streams.audio else "no video in it")
        stream = max(streams, key=lambda s: s.codec_context.width if s.codec_context else -1)
        if stream.codec_context is None:
            raise InputError("no decoder for its video codec")
        _check_size(stream.codec_context.width, stream.codec_context.height)
        return stream

    def _decoder(self) -> av.VideoCodecContext:
        decoder = self.stream.codec_context
        tags = {key.lower(): value for key, value in self.stream.metadata.items()}
        if tags.get("alpha_mode") == "1" and decoder.name in _ALPHA_DECODERS:
            decoder = av.VideoCodecContext.create(_ALPHA_DECODERS[decoder.name], "r")  # type: ignore[assignment]
        decoder.options = dict(_DECODER_LIMIT)
        decoder.thread_type = av.codec.context.ThreadType.AUTO
        return decoder

    def _read(self) -> Iterator[av.Packet | av.VideoFrame]:
        decoder = self._decoder()
        period = max(1, round(1 / (self.rate * (self.stream.time_base or 1))))
        last: int | None = None
        delay, end = 0, 0.0
        timeline = Timeline() if self.demuxer in ("mpegts", "mpeg") else None
        try:
            for packet in self.container.demux():
                if packet.is_corrupt and self._has_hole:
                    raise _damaged(end)
                if timeline:
                    timeline.place(packet)
                if (start := packet.dts if packet.pts is None else packet.pts) is not None:
                    end = max(end, float((start + (packet.duration or 0)) * packet.time_base))
                if packet.stream_index != self.stream.index:
                    yield packet
                    continue
                # An empty packet with a time repeats a frame; a decoder would take it for the end.
                for frame in decoder.decode(packet) if packet.size or packet.dts is None else ():
                    if frame.is_corrupt:
                        raise _damaged(end)
                    _check_size(frame.width, frame.height)
                    aspect = _fraction(decoder.sample_aspect_ratio) or 1
                    if last is None:
                        self.side_data = {kind: bytes(data) for kind, data in frame.side_data.items()}
                        first_aspect = aspect
                    self._stretch = float(aspect / first_aspect)
                    time = frame.best_effort_timestamp
                    # AVI stores no time of display, so its frames come late by as many as the decoder holds
                    # back, and the last of them with no time at all.
                    if last is None and self.demuxer == "avi":
                        delay = (time or 0) - (self.stream.start_time or 0)
                    time = time - delay if time is not None else 0 if last is None else last + period
                    frame.pts = last = time if last is None else max(time, last + 1)
                    yield self._as_shown(planar(frame))
        except av.FFmpegError as error:
            raise _damaged(end) from error
        # These demuxers skip what they cannot parse, such as the zeros of an unfinished download.
        lengths = dict.fromkeys(("matroska", "asf", "flv"), self.duration)
        lengths["avi"] = float(self.stream.frames * (self.stream.time_base or 0))
        if end < (length := lengths.get(self.demuxer, 0)) - max(0.5, 2 / float(self.rate)):
            raise InputError(f"the file is truncated: it ends at {end:.1f} of {length:.1f} s")

    def _as_shown(self, frame: av.VideoFrame) -> av.VideoFrame:
        top, bottom, left, right = self.crop
        if any(self.crop) and top + bottom < frame.height and left + right < frame.width:
            frame.crop_top, frame.crop_bottom, frame.crop_left, frame.crop_right = self.crop
            frame.apply_cropping(unaligned=True)
        return fitted(frame, *self._size, self._stretch) if self._size else frame

    def largest_size(self) -> tuple[int, int]:
        """The least width and height that hold every frame without shrinking it. Reads the whole video."""
        sizes = {(round(frame.width * self._stretch), frame.height) for frame in self.frames()}
        width, height = (max(sides) for sides in zip(*sizes, strict=True))
        return width + width % 2, height + height % 2

    def frames(self, others: Callable[[av.Packet], object] | None = None) -> Iterator[av.VideoFrame]:
        """The decoder's planar frames, with rising times. `others` gets the other streams' packets."""
        ahead, self._ahead = self._ahead, []
        for item in chain(ahead, self._items):
            if isinstance(item, av.VideoFrame):
                yield item
            elif others:
                others(item)

    def cover(self, stream: Stream) -> bytes:
        """The file of an attached picture, whose one packet comes before all others. Call before `frames`."""
        return b"".join(bytes(p) for p in self._ahead if isinstance(p, av.Packet) and p.stream is stream)

    def pictures(self) -> Iterator[tuple[float, np.ndarray]]:
        """Seconds from the first frame, and each frame's `picture` as contiguous H×W×3 uint8 sRGB."""
        start = time_of(self.first)
        for frame in self.frames():
            yield time_of(frame) - start, np.ascontiguousarray(self.picture(frame)[:, :])

    def picture(self, frame: av.VideoFrame) -> FramePicture:
        """One of `frames`, upright with square pixels."""
        square = frame.reformat(width=round(frame.width * self.pixel_aspect))
        return FramePicture(square, self.orientation)

    def close(self) -> None:
        self.container.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def time_of(frame: av.VideoFrame) -> float:
    """When one of `VideoFile.frames` is shown, in seconds."""
    assert frame.time is not None
    return frame.time


def _fraction(ratio: av.AVRational) -> Fraction:
    """0 where the file does not say."""
    return Fraction(ratio.num, ratio.den) if ratio else Fraction(0)


def _is_cut_mp4(path: Path) -> bool:
    """Cameras write an MP4's index last, so one that was cut short does not open at all."""
    with path.open("rb") as file:
        return file.read(8)[4:] == b"ftyp" and is_truncated(path, "mov")


def _check_size(width: int, height: int) -> None:
    if max(width, height) > MAX_SIDE:
        raise InputError(f"{width}×{height} is over the limit of {MAX_SIDE} pixels a side for video")


def _damaged(seconds: float) -> InputError:
    return InputError(f"the video is damaged or truncated near {seconds:.1f} s")
