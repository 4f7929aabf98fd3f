"""The boxes that HEIC and AVIF files are made of."""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator

from rtshadow.media.photo.metadata import MOTION_CLIP, trailer_parts

#: Boxes that hold the ones of interest, and the bytes that come before their children.
_PARENTS = {b"meta": 4, b"iprp": 0, b"ipco": 0, b"grpl": 0}
#: The boxes at the top of a file that hold its pictures, or only fill space.
_PICTURE_BOXES = (b"ftyp", b"meta", b"mdat", b"moov", b"free", b"skip")
#: Boxes and items that store the picture itself, or metadata that is listed by its contents.
_ORDINARY = {
    *_PICTURE_BOXES,
    *_PARENTS,
    b"hdlr",
    b"dinf",
    b"pitm",
    b"iloc",
    b"iinf",
    b"iref",
    b"idat",
    b"ipma",
}
_ORDINARY |= {
    b"ispe",
    b"pixi",
    b"hvcC",
    b"av1C",
    b"nclx",
    b"prof",
    b"rICC",
    b"irot",
    b"imir",
    b"auxC",
    b"clap",
}
_ORDINARY |= {b"hvc1", b"av01", b"grid", b"Exif", b"mime", b"a1op", b"a1lx", b"lsel", b"altr"}
_NAMES = {b"mpvd": MOTION_CLIP, b"tmap": "the HDR gain map", b"sefd": "Samsung's trailer"}
#: Further pictures, by a word in the name of their type. Alpha is part of the pixels.
_AUXILIARY = {b"gainmap": "the HDR gain map", b"depth": "the depth map", b"auxid:2": "the depth map"}
_ALPHA = (b"auxid:1", b"alpha")


def _walk(data: bytes, parents: dict[bytes, int]) -> Iterator[tuple[bytes, int, slice]]:
    """The type, start and contents of each whole box, and of those inside `parents`."""
    start = 0
    while start + 8 <= len(data):
        size, kind, large = struct.unpack(">I4sQ", data[start : start + 16].ljust(16, b"\0"))
        header, size = (16, large) if size == 1 else (8, size or len(data) - start)
        if not header <= size <= len(data) - start or not any(kind):
            return
        yield kind, start, slice(start + header, start + size)
        start += header + parents[kind] if kind in parents else size


def find_boxes(data: bytes) -> dict[bytes, list[slice]]:
    """Where the contents of each kind of box are. A colour box goes by its type, such as `nclx`."""
    boxes = defaultdict(list)
    for kind, _, contents in _walk(data, _PARENTS):
        boxes[data[contents][:4] if kind == b"colr" else kind].append(contents)
    return boxes


def extras(data: bytes) -> bytes:
    """All that a file holds beside its pictures: further boxes, such as a motion clip, and a trailer."""
    kept, end = [], 0
    for kind, start, contents in _walk(data, {}):
        end = contents.stop
        if kind not in _PICTURE_BOXES:
            kept.append(data[start:end])
    return b"".join(kept) + data[end:]


def with_extras(file: bytes, extras: bytes) -> bytes:
    """Append `extras`. Samsung's trailer says where in the file the clip is, so that is corrected."""
    boxes = find_boxes(extras)
    for clip in boxes[b"mpvd"]:
        size = struct.pack(">I", clip.stop - clip.start)
        pointer = re.compile(b"mpv2...." + re.escape(size), re.DOTALL)
        for match in pointer.finditer(extras, clip.stop):
            extras = (
                extras[: match.start() + 4]
                + struct.pack(">I", len(file) + clip.start)
                + extras[match.end() - 4 :]
            )
    return file + extras


def box_parts(data: bytes) -> Iterator[str]:
    """A name for each box, item and auxiliary picture that is not the picture itself."""
    boxes = find_boxes(data)
    kinds = list(boxes)
    for items in boxes[b"iinf"]:
        kinds += re.findall(rb"infe(?:\x02.{7}|\x03.{9})(.{4})", data[items], re.DOTALL)
    yield from (
        _NAMES.get(kind, f"the {kind.decode('latin-1')} box") for kind in kinds if kind not in _ORDINARY
    )
    for box in boxes[b"auxC"]:
        urn = data[box][4:].partition(b"\0")[0]
        if not urn.endswith(_ALPHA):
            other = f"the auxiliary picture {urn.rpartition(b':')[2].decode('latin-1')}"
            yield next((name for word, name in _AUXILIARY.items() if word in urn), other)
    yield from trailer_parts(data[max((contents.stop for _, _, contents in _walk(data, {})), default=0) :])
