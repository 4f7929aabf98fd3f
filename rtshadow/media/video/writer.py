"""Write a video that differs from its source only in the frames that it is given."""

from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Self

import av
from av.codec.context import Flags, ThreadType
from av.sidedata.sidedata import Type as SideData
from av.stream import Disposition
from av.video.frame import PictureType
from av.video.reformatter import Colorspace, VideoReformatter

from rtshadow.errors import InputError
from rtshadow.media.video import boxes, encoders
from rtshadow.media.video.picture import BT709, FULL_RANGE, depth, has_alpha, turned
from rtshadow.media.video.reader import RAW_STREAMS, VideoFile
from rtshadow.media.video.tracks import ISO_MUXERS, Tracks, carries_boxes, copy_labels, without_stale_tags

_LIMITED_RANGE, _UNSPECIFIED = 1, 2


class SizeChangedError(Exception):
    """A frame has another size than the first. Start again, with a `VideoFile` that has a `size`."""


class VideoWriter:
    """Give each frame to `write`, and the other tracks' packets to `tracks.write`.

    The file is complete when the `with` block ends without an error. `notices` names what is changed.
    With `double`, frames are twice as wide as the source's, as shown. `codec` overrides the source's.
    """

    def __init__(
        self,
        path: Path,
        video: VideoFile,
        muxer: str,
        quality: int | None,
        double: bool,
        codec: str | None = None,
    ) -> None:
        if SideData.DOVI_METADATA in video.side_data and video.first.color_trc == _UNSPECIFIED:
            raise InputError("Dolby Vision profile 5 has no standard picture under it", "export HDR10 or HLG")
        self.notices: list[str] = []
        #: The indices of the source's tracks that are in the file.
        self.written: list[int] = []
        self._path, self._video, self._muxer, self._double = path, video, muxer, double
        self._carries_boxes = carries_boxes(video, muxer)
        self._encoding = encoders.choose(video, muxer, codec)
        self._reformatter = VideoReformatter()
        self._durations: dict[int, int] = {}
        self._last: int | None = None
        #: How many frames were written.
        self.count = 0
        self._time_base = video.stream.time_base or 1 / video.rate
        # AVI stores an entry for every tick of its clock, and a raw stream plays a frame at every tick.
        if muxer == "avi" != video.muxer or muxer in RAW_STREAMS:
            self._time_base = 1 / (video.stream.guessed_rate or video.rate)
        # Containers with no display matrix get their pixels turned.
        self._turn = muxer not in (*ISO_MUXERS, "matroska", "webm") and video.orientation.exif != 1
        tags = without_stale_tags(video.container.metadata)
        if self._carries_boxes:  # They hold all tags but those of the file's header.
            tags = {key: value for key, value in tags.items() if key in ("creation_time", "timecode")}
        self._output = av.open(
            f"file:{path.absolute()}",
            "w",
            format=muxer,
            container_options=self._container_options(tags),
        )
        self._output.metadata.update(tags)
        self._output.set_chapters(video.container.chapters())
        self.tracks = Tracks(video, self._output, muxer, self.notices)
        for source in video.container.streams:
            if source.index == video.stream.index:
                self._stream = self._add_video(quality or encoders.DEFAULT_QUALITY, double)
            elif not self.tracks.add(source):
                continue
            self.written.append(source.index)
        self._note_changes()

    def _container_options(self, tags: dict[str, str]) -> dict[str, str]:
        if self._muxer not in ISO_MUXERS:
            return {}
        # Phones name their tags (place, device) like com.apple.quicktime.make, which needs its own box.
        keyed = any("." in key for key in tags)
        return {
            "movflags": "faststart" + "+use_metadata_tags" * keyed,
            # The start of each track is stored on this clock, by default to the millisecond.
            "movie_timescale": str(max(self._time_base.denominator, 1000)),
        }

    def _add_video(self, quality: int, double: bool) -> av.VideoStream:
        video, encoding, first = self._video, self._encoding, self._video.first
        options = encoders.options(video, encoding.codec, self._muxer, quality, encoding.pixel_format)
        # Encoders budget their bits by this rate, and SVT-AV1 takes none above 240.
        rate = min(video.rate, Fraction(240)).limit_denominator(100_000)
        stream = self._output.add_stream(encoding.encoder, rate, options, time_base=self._time_base)
        assert isinstance(stream, av.VideoStream)
        copy_labels(video.stream, stream)
        for track in video.container.streams.data:
            if "reel_name" in track.metadata:  # The muxer makes the time code's track from this one's tags.
                stream.metadata["reel_name"] = track.metadata["reel_name"]
        context = stream.codec_context
        width, height, aspect = first.width, first.height, video.pixel_aspect
        if double:
            width, height = (width, 2 * height) if video.orientation.swap else (2 * width, height)
        if self._turn and video.orientation.swap:
            width, height, aspect = height, width, 1 / aspect
        if not self._turn:
            stream.set_display_matrix(video.display_matrix)
        if aspect != 1 and not encoding.keeps_aspect:
            width, height = (round(width * aspect), height) if aspect > 1 else (width, round(height / aspect))
            self.notices.append(f"the pixels are made square, {width}×{height}, to keep the picture's shape")
        elif video.stream.sample_aspect_ratio:
            context.sample_aspect_ratio = aspect
        context.width, context.height, context.pix_fmt = width, height, encoding.pixel_format
        context.color_primaries, context.color_trc = first.color_primaries, first.color_trc
        self._to_yuv = first.format.is_rgb and not av.VideoFormat(encoding.pixel_format).is_rgb
        context.colorspace = BT709 if self._to_yuv else first.colorspace
        context.color_range = _LIMITED_RANGE if self._to_yuv else first.color_range
        if first.format.name.startswith("yuvj"):
            context.color_range = FULL_RANGE
        if first.interlaced_frame and encoding.codec in ("h264", "prores", "ffv1"):
            context.flags |= Flags.interlaced_dct
            context.field_order = video.stream.codec_context.field_order
        if encoding.codec == "hevc" and self._muxer in ISO_MUXERS:
            context.codec_tag = "hvc1"  # Apple's players refuse the default, hev1.
        context.thread_type = ThreadType.AUTO
        return stream

    def _note_changes(self) -> None:
        before, after = self._video.first.format, av.VideoFormat(self._encoding.pixel_format)
        codec = encoders.source_codec(self._video)
        if codec != self._encoding.codec:
            self.notices.append(f"{codec} video becomes {self._encoding.codec}")
        if depth(after) < depth(before):
            self.notices.append(f"{depth(before)}-bit video becomes {depth(after)}-bit")
        if any(self._video.crop):
            self.notices.append("the crop is applied, so the pixels that it hid are left out")
        if has_alpha(before) and not has_alpha(after):
            self.notices.append("the transparency is left out")

    def write(self, frame: av.VideoFrame) -> None:
        context = self._stream.codec_context
        assert frame.pts is not None and frame.time_base is not None
        ticks = frame.time_base / self._time_base
        time, duration = round(frame.pts * ticks), round(frame.duration * ticks)
        if not self.count:
            self._size = frame.width, frame.height
        elif (frame.width, frame.height) != self._size:
            raise SizeChangedError
        if self._turn:
            frame = turned(frame, self._video.orientation)
        if (frame.width, frame.height, frame.format.name) != (context.width, context.height, context.pix_fmt):
            frame = self._reformatter.reformat(
                frame,
                context.width,
                context.height,
                context.pix_fmt,
                dst_colorspace=Colorspace.ITU709 if self._to_yuv else None,
                dst_color_range=context.color_range,
                interpolation="BICUBIC",
            )
        self._last = time = time if self._last is None else max(time, self._last + 1)
        frame.pts, frame.time_base = time, self._time_base
        frame.pict_type = PictureType.NONE  # Else the encoder has to repeat the source's choice.
        self._durations[time] = duration
        self.count += 1
        self._mux(self._stream.encode(frame))

    def _mux(self, packets: list[av.Packet]) -> None:
        for packet in packets:
            # Encoders drop durations, and the last frame's decides where the video ends.
            packet.duration = self._durations.pop(packet.pts or 0, 0)
            self._output.mux(packet)

    def _flush(self) -> list[av.Packet]:
        packets = self._stream.encode(None)
        if self.count < 3:  # x265 leaves the decoding times unset until it has seen a third frame.
            for packet in packets:
                packet.dts = packet.pts
        return packets

    def _carry_boxes(self) -> None:
        streams = (self._video.container.streams[index] for index in self.written)
        tracks = [stream.id for stream in streams if not stream.disposition & Disposition.attached_pic]
        # A track's boxes can describe the picture, as for 360°, which two pictures side by side are not.
        boxes.carry_over(self._video.path, self._path, [] if self._double else tracks)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        try:
            if kind is None:
                self._mux(self._flush())
                self._output.close()
                if self._carries_boxes:
                    self._carry_boxes()
        finally:
            with suppress(av.FFmpegError):  # A second failure would hide the first.
                self._output.close()
