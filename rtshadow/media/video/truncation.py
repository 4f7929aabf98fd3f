"""Tell whether a video file stops before its container says that it should.

FFmpeg treats an early end as the end, so a half-downloaded file would pass for a short one.
"""

import struct
from collections.abc import Callable
from pathlib import Path

from rtshadow.media.video.joins import TS_PACKETS, TS_SYNC

#: The length of an element, from its first 24 bytes and the number left in the file. None ends the walk:
#: the element states no end, or what follows is no part of the container, as some programs append.
_Step = Callable[[bytes, int], int | None]
_SEGMENT = b"\x18\x53\x80\x67"
#: The starts of the GUIDs of ASF's header, data and index.
_ASF_OBJECTS = (b"\x30\x26\xb2\x75", b"\x36\x26\xb2\x75", b"\x90\x08\x00\x33")


def _box(head: bytes, left: int) -> int | None:
    size, kind, large = struct.unpack_from(">I4sQ", head)
    size = large if size == 1 else size
    return size if size >= 8 and (size <= left or kind in (b"mdat", b"moov", b"moof", b"mfra")) else None


def _riff(head: bytes, left: int) -> int | None:
    kind, size = struct.unpack_from("<4sI", head)
    return 8 + size if kind == b"RIFF" and size != 0xFFFFFFFF else None


def _ebml(head: bytes, left: int) -> int | None:
    name = 9 - head[0].bit_length()
    width = 9 - head[name].bit_length()
    if name > 4 or width > 8:
        return None
    unknown = (1 << 7 * width) - 1
    size = int.from_bytes(head[name : name + width]) & unknown
    if head.startswith(_SEGMENT) and size != unknown and name + width + size <= left:
        return None
    # Recorders leave the sizes of the segment and its clusters open: go on with what is inside.
    return name + width + (0 if size == unknown else size)


def _asf(head: bytes, left: int) -> int | None:
    size = int.from_bytes(head[16:24], "little")
    return size if head.startswith(_ASF_OBJECTS) and size >= 24 else None


def _flv(head: bytes, left: int) -> int | None:
    if head.startswith(b"FLV"):
        return max(int.from_bytes(head[5:9]), 9) + 4
    return 15 + int.from_bytes(head[1:4]) if head[0] in (8, 9, 18) else None  # Sound, video, script.


_STEPS: dict[str, _Step] = {"mov": _box, "avi": _riff, "matroska": _ebml, "asf": _asf, "flv": _flv}


def is_truncated(path: Path, demuxer: str) -> bool:
    size = path.stat().st_size
    if demuxer == "mpegts":
        with path.open("rb") as file:
            file.seek(max(size - max(TS_PACKETS), 0))
            tail = file.read()
        # The last packet is whole, and is not the zeros of an unfinished download.
        return all(size % length or tail[start - length] != TS_SYNC for length, start in TS_PACKETS.items())
    if demuxer not in _STEPS:
        return False
    position = 0
    with path.open("rb") as file:
        while position < size:
            file.seek(position)
            step = _STEPS[demuxer](file.read(24).ljust(24, b"\0"), size - position)
            if step is None:
                return False
            position += step
    return position > size
