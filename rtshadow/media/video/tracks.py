"""Carry a video's other tracks (sound, subtitles, attachments) into a new file."""

import io
from collections.abc import Callable

import av
from av.container import OutputContainer
from av.stream import Disposition, Stream

from rtshadow.media.video.reader import VideoFile

#: Tags that describe the old encoding or container, which the new ones would contradict.
_STALE_TAGS = ("encoder", "major_brand", "minor_version", "compatible_brands", "alpha_mode", "vendor_id")
_STALE_PREFIXES = ("bps", "duration", "number_of_", "_statistics_")
#: Containers with an edit list, which can tell a player to skip the start of a track.
ISO_MUXERS = ("mp4", "mov", "3gp")
#: The most samples that a sound encoder puts before the start, to warm a decoder up. More is a trim.
_PRIMING = 2700


def without_stale_tags(tags: dict[str, str]) -> dict[str, str]:
    return {
        key: value
        for key, value in tags.items()
        if key.lower() not in _STALE_TAGS and not key.lower().startswith(_STALE_PREFIXES)
    }


def copy_labels(source: Stream, target: Stream) -> None:
    """Language, title and flags such as `default` and `forced`."""
    target.metadata.update(without_stale_tags(source.metadata))
    if "name" in source.metadata:  # FFmpeg reads the title of a track in MP4 under this key.
        target.metadata.setdefault("title", target.metadata.pop("name"))
    target.disposition = source.disposition


def carries_boxes(video: VideoFile, muxer: str) -> bool:
    """Whether the tags and the cover picture reach the new file in the source's own boxes."""
    return video.demuxer == "mov" and muxer in ISO_MUXERS


def is_rebuilt(video: VideoFile, source: Stream) -> bool:
    """MP4 and MOV show their chapters and time code as tracks too. The muxer makes those anew."""
    if source.type != "data":
        return False
    chapters = video.container.chapters() and getattr(source, "name", None) == "bin_data"
    return bool(chapters and source.frames == len(video.container.chapters())) or (
        "timecode" in source.metadata and "timecode" in video.stream.metadata
    )


class Tracks:
    """Copies each track that the container can hold, and encodes other sound again."""

    def __init__(self, video: VideoFile, output: OutputContainer, muxer: str, notices: list[str]) -> None:
        self._video, self._output, self._muxer, self._notices = video, output, muxer, notices
        self._writers: dict[int, Callable[[av.Packet], None]] = {}
        self._last_times: dict[int, int] = {}

    def add(self, source: Stream) -> bool:
        """Whether the track will be in the file."""
        codec = source.codec_context.codec.canonical_name if source.codec_context else None
        if is_rebuilt(self._video, source):
            return False
        if source.disposition & Disposition.attached_pic and self._muxer == self._video.muxer == "matroska":
            tags = source.metadata
            self._output.add_attachment(tags["filename"], tags["mimetype"], self._video.cover(source))
            return True
        if source.disposition & Disposition.attached_pic and carries_boxes(self._video, self._muxer):
            return True
        if self._can_hold(source):
            target = self._output.add_stream_from_template(source, opaque=True)
            lead_in = self._lead_in(source)
            if self._video.demuxer == "mov" and target.codec_context and not lead_in:
                # FFmpeg counts the trimmed sound as padding, and players would skip as much again.
                target.codec_context.initial_padding = 0
            self._writers[source.index] = lambda packet: self._copy(packet, target, lead_in)
            if source.type == "video" and not source.disposition & Disposition.attached_pic:
                self._notices.append(f"video track {source.index} is copied without enhancement")
        elif isinstance(source, av.AudioStream) and codec:
            target = sound = self._add_sound(source)
            self._writers[source.index] = lambda packet: self._encode(packet, sound)
            new = sound.codec_context.codec.canonical_name
            self._notices.append(f"{codec} audio is encoded again as {new}, to fit in {self._muxer}")
        else:
            return False
        copy_labels(source, target)
        return True

    def write(self, packet: av.Packet) -> None:
        """Takes the source's packets, down to the empty one that ends each track."""
        if writer := self._writers.get(packet.stream_index):
            writer(packet)

    def _lead_in(self, source: Stream) -> range:
        """The times before 0 whose packets are copied, though an edit list hides them: decoders need them."""
        entries = source.index_entries
        start = min(entries[0].timestamp, 0) if len(entries) else 0
        if not isinstance(source, av.AudioStream) or not source.codec_context:
            return range(start * (source.type == "video"), 0)
        priming = round(_PRIMING / (source.codec_context.sample_rate or 48000) / float(source.time_base))
        # Without an edit list of its own, the new file would play what was trimmed off.
        return range(-priming * (self._muxer in ISO_MUXERS or start >= -priming), 0)

    def _would_show_trimmed_frames(self, source: Stream) -> bool:
        """Copied frames depend on hidden ones, which only an edit list at the start can hide again."""
        hidden = [entry.is_discard for entry in source.index_entries]
        while hidden and hidden[-1]:
            hidden.pop()
        return any(hidden) and (self._muxer not in ISO_MUXERS or hidden != sorted(hidden, reverse=True))

    def _can_hold(self, source: Stream) -> bool:
        if source.type == "video" and self._would_show_trimmed_frames(source):
            return False
        if source.type == "attachment":
            return self._muxer == "matroska"
        if source.disposition & Disposition.attached_pic and self._muxer != "mp4":
            return False
        if source.type == "data" and (not getattr(source, "name", None) or self._muxer != self._video.muxer):
            return False
        if self._muxer == "mpegts":  # Takes anything, as a private stream that no player knows.
            known = source.codec_context and source.codec_context.name in ("aac", "ac3", "eac3", "mp3float")
            return bool(known) or (self._video.muxer == "mpegts" and source.codec_context is not None)
        # Muxers refuse more than their tables of codecs say, so let one try.
        try:
            with av.open(io.BytesIO(), "w", format=self._muxer) as trial:
                trial.add_stream_from_template(source, opaque=True)
                trial.start_encoding()
        except (ValueError, av.FFmpegError):
            return False
        return True

    def _add_sound(self, source: av.AudioStream) -> av.AudioStream:
        encoder = "libopus" if self._muxer == "webm" else "aac"
        given = source.codec_context
        rate = given.sample_rate if given.sample_rate in (av.Codec(encoder, "w").audio_rates or ()) else 48000
        # By their count, as encoders take only the usual layouts, and PCM often names none.
        channels = min(given.channels, 8)
        layout = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")[channels - 1]
        sound = self._output.add_stream(encoder, rate, layout=layout, bit_rate=96_000 * channels)
        assert isinstance(sound, av.AudioStream)
        return sound

    def _copy(self, packet: av.Packet, target: Stream, lead_in: range) -> None:
        last = self._last_times.get(target.index)
        if not packet.size:
            return
        if self._video.demuxer == "mov" and packet.pts is not None and packet.dts is not None:
            hidden = packet.is_discard or (packet.pts < 0 and target.type == "audio")
            # The hidden packets of a later edit go back in time, and can reach into the lead-in.
            if hidden and (packet.pts not in lead_in or (last is not None and packet.dts <= last)):
                return
        if packet.dts is not None:
            if last is not None and packet.dts <= last and self._video.demuxer.startswith("mpeg"):
                return  # Two joined segments overlap here.
            self._last_times[target.index] = packet.dts
        packet.stream = target
        self._output.mux(packet)

    def _encode(self, packet: av.Packet, target: av.AudioStream) -> None:
        for frame in packet.decode():
            self._output.mux(target.encode(frame))
        if not packet.size:
            self._output.mux(target.encode(None))
