"""Take the previews out of metadata, since they would go on showing the old picture."""

import io
import re
import struct
from collections.abc import Iterator

from PIL.TiffImagePlugin import ImageFileDirectory_v2

EXIF_HEADER = b"Exif\0\0"

_JPEG = re.compile(rb"\xff\xd8\xff[\xc0\xc4\xdb\xe0\xe1\xfe].*?\xff\xda.*?\xff\xd9", re.DOTALL)
_XMP_PREVIEWS = re.compile(rb"<((?:xmp|xap):Thumbnails|GImage:Data)\b(?:[^>]*/>|.*?</\1>)", re.DOTALL)
PHOTOSHOP_PREVIEWS = (0x0409, 0x040C)
_STRIP_OFFSETS, _STRIP_BYTE_COUNTS = 273, 279


def clean_exif(exif: bytes | None) -> bytes | None:
    """EXIF, with its header and without previews. Nothing moves, as maker notes hold offsets."""
    if not exif:
        return None
    tiff = bytearray(exif.removeprefix(EXIF_HEADER))
    spans = [match.span() for match in _JPEG.finditer(tiff)]
    order = "<" if tiff.startswith(b"II") else ">"
    try:
        (first,) = struct.unpack_from(order + "I", tiff, 4)
        link = first + 2 + 12 * struct.unpack_from(order + "H", tiff, first)[0]
        (second,) = struct.unpack_from(order + "I", tiff, link)
        spans.append((link, link + 4))
        if second:
            spans += _strips(bytes(tiff), second)
    except (struct.error, SyntaxError):
        pass  # Damaged EXIF is carried over as it came.
    for start, stop in spans:
        tiff[start:stop] = bytes(len(tiff[start:stop]))
    return EXIF_HEADER + tiff


def _strips(tiff: bytes, offset: int) -> list[tuple[int, int]]:
    """Where the pixels of an uncompressed thumbnail lie."""
    directory, file = ImageFileDirectory_v2(tiff[:8]), io.BytesIO(tiff)
    file.seek(offset)
    directory.load(file)
    strips = zip(directory.get(_STRIP_OFFSETS, ()), directory.get(_STRIP_BYTE_COUNTS, ()), strict=False)
    return [(start, start + size) for start, size in strips]


def clean_xmp(xmp: bytes | str | None) -> bytes | None:
    if not xmp:
        return None
    return _XMP_PREVIEWS.sub(b"", xmp.encode() if isinstance(xmp, str) else xmp)


def photoshop_resources(resources: bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """The number, contents and whole bytes of each of Photoshop's image resources."""
    start = 0
    while resources.startswith(b"8BIM", start) and start + 12 <= len(resources):
        body = start + 10 + (resources[start + 6] + 2 & ~1)
        size = int.from_bytes(resources[body - 4 : body])
        stop = body + size + size % 2
        yield (
            int.from_bytes(resources[start + 4 : start + 6]),
            resources[body : body + size],
            resources[start:stop],
        )
        start = stop


def clean_photoshop(resources: bytes) -> bytes:
    """Photoshop's image resources, which also hold IPTC captions and paths, without previews."""
    for number, _, whole in photoshop_resources(resources):
        if number in PHOTOSHOP_PREVIEWS:
            resources = resources.replace(whole, b"")
    return resources
