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


def without_stale_tags(tags: dict[str, str]) -> dict[str, str]:
    return {
        key: value
        for key, value in tags.items()
        if key.lower() not in _STALE_TAGS and not key.lower().startswith(_STALE_PREFIXES)
    }


def copy_labels(source: Stream, target: Stream) -> None:
    """Language, title and flags such as `default` and `forced`."""
    target.metadata.update(without_stale_tags(source.metadata))
    target.disposition = source.disposition


class Tracks:
    """Copies each track that the container can hold, encodes sound again, and adds a notice for the rest."""

    def __init__(self, video: VideoFile, output: OutputContainer, muxer: str, notices: list[str]) -> None:
        self._video, self._output, self._muxer, self._notices = video, output, muxer, notices
        self._writers: dict[int, Callable[[av.Packet], None]] = {}

    def add(self, source: Stream) -> None:
        codec = source.codec_context.codec.canonical_name if source.codec_context else None
        if source.type == "data" and self._is_rebuilt(source):
            return
        if source.disposition & Disposition.attached_pic and self._muxer == self._video.muxer == "matroska":
            tags = source.metadata
            self._output.add_attachment(tags["filename"], tags["mimetype"], self._video.cover(source))
            return
        if self._can_hold(source):
            target = self._output.add_stream_from_template(source, opaque=True)
            self._writers[source.index] = lambda packet: self._copy(packet, target)
            if source.type == "video" and not source.disposition & Disposition.attached_pic:
                self._notices.append(f"video track {source.index} is copied without enhancement")
        elif isinstance(source, av.AudioStream) and codec:
            target = sound = self._add_sound(source)
            self._writers[source.index] = lambda packet: self._encode(packet, sound)
            new = sound.codec_context.codec.canonical_name
            self._notices.append(f"{codec} audio is encoded again as {new}, to fit in {self._muxer}")
        else:
            kind = "cover picture" if source.disposition & Disposition.attached_pic else source.type
            label = codec or source.metadata.get("filename") or source.metadata.get("handler_name")
            name = f"{kind} track {source.index}" + (f" ({label})" if label else "")
            self._notices.append(f"{name} is left out: it cannot be written to {self._muxer}")
            return
        copy_labels(source, target)

    def write(self, packet: av.Packet) -> None:
        """Takes the source's packets, down to the empty one that ends each track."""
        if writer := self._writers.get(packet.stream_index):
            writer(packet)

    def _is_rebuilt(self, source: Stream) -> bool:
        """MP4 and MOV show their chapters and time code as tracks too. The muxer makes those anew."""
        chapters = self._video.container.chapters() and getattr(source, "name", None) == "bin_data"
        return bool(chapters and source.frames == len(self._video.container.chapters())) or (
            "timecode" in source.metadata and "timecode" in self._video.stream.metadata
        )

    def _can_hold(self, source: Stream) -> bool:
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

    def _copy(self, packet: av.Packet, target: Stream) -> None:
        if packet.size:
            packet.stream = target
            self._output.mux(packet)

    def _encode(self, packet: av.Packet, target: av.AudioStream) -> None:
        for frame in packet.decode():
            self._output.mux(target.encode(frame))
        if not packet.size:
            self._output.mux(target.encode(None))
