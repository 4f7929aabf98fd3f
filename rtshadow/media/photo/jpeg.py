"""JPEG, with the further pictures that cameras append (MPO, gain maps, previews, motion clips).

Pixels are encoded with the source's own tables, which changes little outside the edits, and every
segment of metadata is put back as it was.
"""

import io
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import cv2
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile, get_sampling
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from rtshadow.media.photo import jpeg_damage
from rtshadow.media.photo.metadata import (
    IPTC_RESOURCE,
    metadata_parts,
    photoshop_parts,
    read_iptc,
    resolution_parts,
    trailer_parts,
)
from rtshadow.media.photo.page import Page, Photo, check_total, make_page, samples
from rtshadow.media.photo.pillow import encode, metadata, open_image, read_page, tags, to_image
from rtshadow.media.photo.thumbnails import EXIF_HEADER, clean_exif, clean_photoshop, clean_xmp

#: A marker's second byte, and the segment's contents.
Segment = tuple[int, bytes]

_QUALITY = 95
_APP0, _APP13, _APP14, _COMMENT, _HUFFMAN, _SCAN = 0xE0, 0xED, 0xEE, 0xFE, 0xC4, 0xDA
_END = b"\xff\xd9"
_MAX_SEGMENT = 65533
_XMP, _PHOTOSHOP, _MPF = b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0", b"MPF\0"
#: The tag that lists a file's pictures, and the classes of picture in it (CIPA DC-007).
_MP_ENTRIES, _PREVIEW, _VIEW = 0xB002, 1, 2
_GAIN_MAP_MARKS = (b"hdrgm", b"HDRGainMap", b"iso:ts:21496")
#: Segments that describe the pixels, hold previews, or are listed by their contents.
_ORDINARY = (b"JFIF\0", b"JFXX\0", b"ICC_PROFILE\0", b"Adobe", _MPF, _PHOTOSHOP)


@dataclass
class _Stream:
    """What it takes to encode one JPEG stream as it was."""

    segments: list[Segment]
    options: dict[str, Any]
    size: tuple[int, int]


@dataclass
class _Part:
    """Bytes after the first picture: a page, a preview to make anew, or `data` to keep."""

    data: bytes
    #: Its number in the file's list of pictures.
    entry: int | None = None
    page: int | None = None
    preview: _Stream | None = None


def read(data: bytes) -> Photo:
    data = _with_end_marker(data)
    image = _open(data)
    first = _read_page(image, data)
    photo = Photo([first], native=[])
    position = _end(data)
    for entry, kind, start, size in _further_pictures(data, first.native.segments, position):
        photo.native.append(_Part(data[position:start]))
        position = start + size
        part = _Part(data[start:position], entry)
        photo.native.append(part)
        other = _open(part.data)
        # Gain maps and depth maps have no class. Neither have the views that some programs write.
        alike = (other.size, other.mode) == (image.size, image.mode)
        if kind == _PREVIEW:
            part.preview = _stream(other, part.data)
        elif kind == _VIEW or (alike and not any(mark in part.data for mark in _GAIN_MAP_MARKS)):
            check_total(sum(page.pixels[..., 0].size for page in photo.pages) + other.width * other.height)
            part.page = len(photo.pages)
            photo.pages.append(_read_page(other, part.data))
            photo.pages[-1].orientation = first.orientation
    photo.native.append(_Part(data[position:]))
    return photo


def parts(data: bytes) -> Iterator[str]:
    data = _with_end_marker(data)
    segments = _metadata_segments(data)
    for marker, body in segments:
        if body.startswith((EXIF_HEADER, _XMP)):
            yield from metadata_parts(body, None) if body.startswith(EXIF_HEADER) else ["XMP"]
        elif marker == _COMMENT:
            yield "the comment"
        elif not body.startswith(_ORDINARY):
            name = re.split(rb"[^ -~]", body[:40])[0].decode()
            yield f"the APP{marker - _APP0} segment {name}".strip()
    yield from resolution_parts(_open(data).info.get("dpi"))
    yield from photoshop_parts(_resources(segments))
    position = _end(data)
    for number, kind, start, size in _further_pictures(data, segments, position):
        yield from trailer_parts(data[position:start])
        position = start + size
        if any(mark in data[start:position] for mark in _GAIN_MAP_MARKS):
            yield "the HDR gain map"
        elif kind != _PREVIEW:
            yield f"the appended picture {number}"
    yield from trailer_parts(data[position:])


def write(photo: Photo, quality: int | None) -> bytes:
    first = photo.pages[0]
    if photo.native is None:
        options: dict[str, Any] = tags(first) | {"quality": quality or _QUALITY, "subsampling": 0}
        for name, room in (("exif", _MAX_SEGMENT), ("xmp", _MAX_SEGMENT - len(_XMP))):
            if len(options[name] or b"") > room:
                del options[name]
        if first.iptc:
            resource = struct.pack(">4sHHI", b"8BIM", IPTC_RESOURCE, 0, len(first.iptc)) + first.iptc
            options["extra"] = _packed(_photoshop_segments(resource + bytes(len(resource) % 2)))
        return encode([_to_image(first)], "JPEG", **options)
    image = _to_image(first)
    file = bytearray(_encode(image, first.native, quality))
    places = {0: (0, len(file))}
    for part in photo.native:
        data = part.data
        if part.page is not None:
            page = photo.pages[part.page]
            data = _encode(_to_image(page), page.native, quality)
        elif part.preview:
            data = _encode(image.resize(part.preview.size, reducing_gap=3), part.preview, None)
        if part.entry is not None:
            places[part.entry] = len(file), len(data)
        file += data
    if len(places) > 1:
        base, order, entries = _picture_list(bytes(file[: places[0][1]]), first.native.segments)
        for entry, (start, size) in places.items():
            struct.pack_into(order + "II", file, entries[entry] + 4, size, start and start - base)
    return bytes(file)


def _open(data: bytes) -> JpegImageFile:
    image = open_image(data, "JPEG")
    assert isinstance(image, JpegImageFile)
    return image


def _read_page(image: JpegImageFile, data: bytes) -> Page:
    headers = _segments(data)
    tables = b"".join(body for marker, body, _ in headers if marker == _HUFFMAN)
    pixels = jpeg_damage.decode(
        data, tables, headers[-1][2], _end(data), image.mode, "progressive" in image.info
    )
    # Pillow's own memory has to be copied twice on its way to an array, but it knows which CMYK is inverted.
    page = (
        read_page(image) if pixels is None or image.mode == "CMYK" else make_page(pixels, **metadata(image))
    )
    page.iptc = read_iptc(_resources(_metadata_segments(data)))
    page.native = _stream(image, data)
    return page


def _to_image(page: Page) -> Image.Image:
    if page.pixels.shape[2] != 3:
        return to_image(page)
    # Pillow encodes four bytes a pixel where they lie. Its own copy of three takes as long as encoding.
    height, width = page.pixels.shape[:2]
    return Image.frombuffer("RGBX", (width, height), cv2.cvtColor(samples(page, 8), cv2.COLOR_RGB2RGBA))


def _stream(image: JpegImageFile, data: bytes) -> _Stream:
    # Pillow writes CMYK inks as they are, so none of them can take the coarser table of chroma.
    numbers = [layer[3] for layer in image.layer[: 1 if image.mode == "CMYK" else None]]
    if numbers[1:] and numbers[-1] == numbers[-2]:
        numbers.pop()  # The last table serves the rest.
    options = {
        "qtables": [image.quantization[number] for number in numbers],
        "subsampling": max(get_sampling(image), 0),
        "progressive": "progressive" in image.info,
        "keep_rgb": image.mode == "RGB" and image.info.get("adobe_transform") == 0,
    }
    return _Stream(_without_previews(_metadata_segments(data)), options, image.size)


def _metadata_segments(data: bytes) -> list[Segment]:
    return [(marker, body) for marker, body, _ in _segments(data) if marker >= _APP0]


def _resources(segments: list[Segment]) -> bytes:
    """Photoshop's image resources. One block of them can span several segments."""
    return b"".join(body[len(_PHOTOSHOP) :] for _, body in segments if body.startswith(_PHOTOSHOP))


def _photoshop_segments(resources: bytes) -> list[Segment]:
    room = _MAX_SEGMENT - len(_PHOTOSHOP)
    return [
        (_APP13, _PHOTOSHOP + resources[start : start + room]) for start in range(0, len(resources), room)
    ]


def _packed(segments: list[Segment]) -> bytes:
    return b"".join(struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body for marker, body in segments)


def _without_previews(segments: list[Segment]) -> list[Segment]:
    kept = []
    resources = _photoshop_segments(clean_photoshop(_resources(segments)))
    for marker, body in segments:
        if marker == _APP14 or body.startswith((b"JFXX\0", b"FPXR\0")):
            continue  # The encoder says itself how it stored the colours. The other two hold previews.
        if body.startswith(b"JFIF\0"):
            body = body[:12] + bytes(2)
        elif body.startswith(EXIF_HEADER):
            body = clean_exif(body) or body
        elif body.startswith(_XMP):
            body = clean_xmp(body) or body
        elif body.startswith(_PHOTOSHOP):
            if not resources:
                continue
            _, body = resources.pop(0)
        kept.append((marker, body))
    return kept


def _encode(image: Image.Image, stream: _Stream, quality: int | None) -> bytes:
    options = stream.options | ({"qtables": None, "quality": quality} if quality else {})
    data = encode([image], "JPEG", **options)
    marker, _, end = _segments(data)[0]
    return b"".join([data[:2], _packed(stream.segments), memoryview(data)[end if marker == _APP0 else 2 :]])


def _segments(data: bytes) -> list[tuple[int, bytes, int]]:
    """The marker, contents and end of each segment, down to the header of the first scan."""
    segments, start = [], 2
    while True:
        start = data.index(b"\xff", start)
        marker = data[start + 1]
        if marker in (0x00, 0xFF):  # Padding, which decoders skip.
            start += 1
            continue
        end = start + 2 + int.from_bytes(data[start + 2 : start + 4])
        segments.append((marker, data[start + 4 : end], end))
        if marker == _SCAN:
            return segments
        start = end


def _with_end_marker(data: bytes) -> bytes:
    """Samsung's panoramas have none before their trailer, whose index says where that starts."""
    index = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    if not (data.endswith(b"SEFT") and index > 0 and data.startswith(b"SEFH", index)):
        return data
    entries = data[index + 12 : -8]
    distances = [distance for (distance,) in struct.iter_unpack("<4xI4x", entries[: len(entries) // 12 * 12])]
    start = index - max(distances, default=0)
    return data if start <= 0 or _end(data) <= start else data[:start] + _END + data[start:]


def _end(data: bytes) -> int:
    """Where the first picture ends. Within a scan, 0xFF is never followed by 0xD9."""
    end = data.find(_END, _segments(data)[-1][2])
    return len(data) if end < 0 else end + 2


def _picture_list(data: bytes, segments: list[Segment]) -> tuple[int, str, range]:
    """What the list of pictures counts its offsets from, its byte order, and where its entries are."""
    body = next(body for _, body in segments if body.startswith(_MPF))
    tiff = body[len(_MPF) :]
    directory, file = ImageFileDirectory_v2(tiff[:8]), io.BytesIO(tiff)
    file.seek(directory.next)
    directory.load(file)
    base, entries = data.index(body) + len(_MPF), directory[_MP_ENTRIES]
    start = base + tiff.index(entries)
    return base, "<" if tiff.startswith(b"II") else ">", range(start, start + len(entries) - 15, 16)


def _further_pictures(data: bytes, segments: list[Segment], position: int) -> list[tuple[int, int, int, int]]:
    """The number, class, start and size of each listed picture that lies after `position`, in order."""
    try:
        base, order, entries = _picture_list(data, segments)
    except (StopIteration, KeyError, SyntaxError, TypeError, ValueError, struct.error):
        return []
    pictures = []
    listed = [(number, *struct.unpack_from(order + "III", data, at)) for number, at in enumerate(entries)]
    for number, attributes, size, offset in sorted(listed[1:], key=lambda entry: entry[3]):
        # Editors often keep the list and drop the pictures.
        if base + offset >= position and data.startswith(b"\xff\xd8\xff", base + offset):
            size = min(size, _end(data[base + offset :]))  # Some writers overstate it.
            pictures.append((number, attributes >> 16 & 0xFF, base + offset, size))
            position = base + offset + size
    return pictures
