"""JPEG, with the further pictures that cameras append (MPO, gain maps, previews, motion clips).

Pixels are encoded with the source's own tables, which changes little outside the edits, and every
segment of metadata is put back as it was.
"""

import io
import struct
from dataclasses import dataclass
from typing import Any

import cv2
import imagecodecs
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile, get_sampling
from PIL.TiffImagePlugin import ImageFileDirectory_v2

from rtshadow.media.photo.page import Page, Photo, check_total, make_page, samples
from rtshadow.media.photo.pillow import encode, metadata, open_image, read_page, tags, to_image
from rtshadow.media.photo.thumbnails import EXIF_HEADER, clean_exif, clean_photoshop, clean_xmp

#: A marker's second byte, and the segment's contents.
Segment = tuple[int, bytes]

_QUALITY = 95
_APP0, _APP14, _SCAN = 0xE0, 0xEE, 0xDA
_MAX_SEGMENT = 65533
_XMP, _PHOTOSHOP, _MPF = b"http://ns.adobe.com/xap/1.0/\0", b"Photoshop 3.0\0", b"MPF\0"
#: The tag that lists a file's pictures, and the classes of picture in it (CIPA DC-007).
_MP_ENTRIES, _PREVIEW, _VIEW = 0xB002, 1, 2
_GAIN_MAP_MARKS = (b"hdrgm", b"HDRGainMap", b"iso:ts:21496")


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
    if any(b"ftyp" in part.data for part in photo.native if part.entry is None):
        photo.notices.append("the motion clip in it is not enhanced")
    return photo


def write(photo: Photo, quality: int | None) -> bytes:
    first = photo.pages[0]
    if photo.native is None:
        options = tags(first) | {"quality": quality or _QUALITY, "subsampling": 0}
        for name, value, room in (("EXIF", first.exif, _MAX_SEGMENT), ("XMP", first.xmp, _MAX_SEGMENT - 29)):
            if value and len(value) > room:
                photo.notices.append(f"the {name} data is left out: it is too long for JPEG")
                del options[name.lower()]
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
    # Pillow's own memory would have to be copied twice on its way to an array. It does notice an early
    # end, though, and it knows which CMYK files are inverted.
    if image.mode == "CMYK" or not data.endswith(b"\xff\xd9", 0, _end(data)):
        page = read_page(image)
    else:
        page = make_page(imagecodecs.jpeg8_decode(data), **metadata(image))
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
    segments = [(marker, body) for marker, body, _ in _segments(data) if marker >= _APP0]
    return _Stream(_without_previews(segments), options, image.size)


def _without_previews(segments: list[Segment]) -> list[Segment]:
    kept = []
    resources = b"".join(body[len(_PHOTOSHOP) :] for _, body in segments if body.startswith(_PHOTOSHOP))
    resources = clean_photoshop(resources)
    for marker, body in segments:
        if marker == _APP14 or body.startswith((b"JFXX\0", b"FPXR\0")):
            continue  # The encoder says itself how it stored the colours. The other two hold previews.
        if body.startswith(b"JFIF\0"):
            body = body[:12] + bytes(2)
        elif body.startswith(EXIF_HEADER):
            body = clean_exif(body) or body
        elif body.startswith(_XMP):
            body = clean_xmp(body) or body
        elif body.startswith(_PHOTOSHOP):  # One block of resources can span several segments.
            room = _MAX_SEGMENT - len(_PHOTOSHOP)
            if not resources:
                continue
            body, resources = _PHOTOSHOP + resources[:room], resources[room:]
        kept.append((marker, body))
    return kept


def _encode(image: Image.Image, stream: _Stream, quality: int | None) -> bytes:
    options = stream.options | ({"qtables": None, "quality": quality} if quality else {})
    data = encode([image], "JPEG", **options)
    marker, _, end = _segments(data)[0]
    packed = (struct.pack(">BBH", 0xFF, marker, len(body) + 2) + body for marker, body in stream.segments)
    return b"".join([data[:2], *packed, memoryview(data)[end if marker == _APP0 else 2 :]])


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


def _end(data: bytes) -> int:
    """Where the first picture ends. Within a scan, 0xFF is never followed by 0xD9."""
    end = data.find(b"\xff\xd9", _segments(data)[-1][2])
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
