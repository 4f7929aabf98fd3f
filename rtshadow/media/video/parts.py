"""List what a video holds besides its pixels, so that an output can be compared with its source."""

import re
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import av
from av.stream import Disposition, Stream

from rtshadow.media.video import boxes
from rtshadow.media.video.reader import VideoFile
from rtshadow.media.video.tracks import is_rebuilt, without_stale_tags

#: Side data, by FFmpeg's name for it on a frame or a track. Any other is reported by that name.
_SIDE_DATA = {
    "a53_cc": "the closed-caption data",
    "dynamic_hdr_plus": "HDR10+ scene data",
    "icc_profile": "the ICC profile",
    "spherical": "the 360° tag",
    **dict.fromkeys(("stereo3d", "stereo_3d"), "the stereo 3D tag"),
    **dict.fromkeys(("dovi_conf", "dovi_metadata", "dovi_rpu_buffer"), "Dolby Vision's own layer"),
}
#: Side data that is applied to the pixels, or only describes the old encoding.
_USED_UP = {"displaymatrix", "display_matrix", "frame_cropping", "film_grain_params", "palette"}
_USED_UP |= {"sei_unregistered", "cpb_properties", "panscan", "gop_timecode"}
#: Tags that say nothing, or that muxers fill in by themselves.
_AUTOMATIC_TAG = re.compile(
    r"[^=]*=|language=und|creation_time=1970-01-01T00:00:00.*|software=Lavf.*|service_\w+=(FFmpeg|Service01)"
    r"|handler_name=.*(Handle|Core Media|ISO Media).*"
)
#: Boxes that FFmpeg reads as tags or chapters, which are listed one by one.
_TAG_BOXES = re.compile(
    r"the (meta|name|loci|chpl|©(swr|too|xyz|nam|ART|alb|cmt|cpy|day|des|gen|mak|mod)) box"
)
_PLAIN_DISPOSITIONS = Disposition.default | Disposition.attached_pic


def parts(video: VideoFile, written: Collection[int] | None = None) -> list[tuple[str, object]]:
    """Each part's name for the user, and a value that is the same wherever the part is stored.

    `written` has the indices of the tracks that a writer took. The others match nothing in its output.
    """
    found: list[tuple[str, object]] = []
    counts: Counter[str] = Counter()
    tags = list(video.container.metadata.items())
    for stream in video.container.streams:
        kind = "cover picture" if stream.disposition & Disposition.attached_pic else stream.type
        if is_rebuilt(video, stream):
            tags += [(key, value) for key, value in stream.metadata.items() if key != "language"]
        elif written is None or stream.index in written:
            counts[kind] += 1
            found.append((_track_name(kind, stream), (kind, counts[kind])))
            tags += stream.metadata.items()
            for flag in stream.disposition & ~_PLAIN_DISPOSITIONS:
                found.append((f"tag {flag.name}", (kind, counts[kind], flag)))
        else:
            found.append((_track_name(kind, stream), object()))
    for key, value in tags:
        name = key.lower().removesuffix("-eng")
        if without_stale_tags({key: value}) and not _AUTOMATIC_TAG.fullmatch(f"{name}={value}"):
            # Containers name the same tag differently, so its value is what counts. MP4 rounds a location.
            found.append((f"tag {name}", name if name == "location" else value))
    names = ["the list of chapters"] * bool(video.container.chapters())
    names += ["the interlace flag"] * video.first.interlaced_frame
    side_data = {kind.name.lower() for kind in video.side_data} | {
        *video.stream.codec_context.coded_side_data
    }
    names += [_SIDE_DATA.get(name, f"the side data {name}") for name in sorted(side_data - _USED_UP)]
    if video.demuxer == "mov":
        found += [box for box in boxes.metadata(video.path) if not _TAG_BOXES.fullmatch(box[0])]
    return found + [(name, name) for name in names]


def count_frames(path: Path, track: int) -> int:
    """Of a file that `VideoWriter` wrote, where each frame is one packet."""
    with av.open(f"file:{path.absolute()}") as file:
        return sum(packet.size > 0 for packet in file.demux(track))


def _track_name(kind: str, stream: Stream) -> str:
    codec = stream.codec_context and stream.codec_context.codec.canonical_name
    label = codec or stream.metadata.get("filename") or stream.metadata.get("handler_name")
    return f"{kind} track {stream.index}" + (f" ({label})" if label else "")
