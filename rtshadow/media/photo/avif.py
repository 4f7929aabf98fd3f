"""AVIF. Pillow handles its metadata but only 8 bits; imagecodecs handles 12 bits but no metadata.

So a still is encoded by imagecodecs and set into a file that Pillow wrote around a blank picture.
"""

import struct
from collections.abc import Iterator
from dataclasses import replace

import imagecodecs
from PIL import Image

from rtshadow.errors import InputError
from rtshadow.media.photo.boxes import box_parts, extras, find_boxes, with_extras
from rtshadow.media.photo.metadata import metadata_parts
from rtshadow.media.photo.page import Page, Photo, make_page, samples
from rtshadow.media.photo.pillow import encode, metadata, open_image, read_frames, tags, timing, to_image

_QUALITY, _SPEED = 85, 8
#: Bytes in libavif's `iloc` box before its first item, and for each item.
_ILOC_HEADER, _ILOC_ITEM = 8, 14


def read(data: bytes) -> Photo:
    image = open_image(data, "AVIF")
    boxes = find_boxes(data)
    flags = data[boxes[b"av1C"][0]][2] if boxes[b"av1C"] else 0
    bits = 12 if flags & 0x20 else 10 if flags & 0x40 else 8
    if getattr(image, "is_animated", False):
        if bits > 8:
            raise InputError(f"animated {bits}-bit AVIF is not supported")
        return replace(read_frames(image), trailer=extras(data))
    page = make_page(imagecodecs.avif_decode(data), bits, **metadata(image))
    page.native = {"pixelformat": "yuv420" if flags & 0x04 else "yuv422" if flags & 0x08 else "yuv444"}
    if boxes[b"nclx"]:
        primaries, transfer = struct.unpack_from(">HH", data[boxes[b"nclx"][0]], 4)
        page.cicp = primaries, transfer
    return Photo([page], trailer=extras(data))


def parts(data: bytes) -> Iterator[str]:
    info = open_image(data, "AVIF").info
    yield from metadata_parts(info.get("exif"), info.get("xmp"))
    yield from box_parts(data)
    if find_boxes(data)[b"clap"]:  # libavif gives the whole picture, where libheif crops it.
        yield "the crop"


def write(photo: Photo, quality: int | None) -> bytes:
    return with_extras(_encode(photo, quality), photo.trailer)


def _encode(photo: Photo, quality: int | None) -> bytes:
    page = photo.pages[0]
    if photo.animated:
        images = [to_image(page) for page in photo.pages]
        return encode(
            images, "AVIF", quality=quality or _QUALITY, speed=_SPEED, **tags(page), **timing(photo)
        )
    if page.colours == 1 and page.alpha:  # Pillow could not write the file around it.
        page = replace(page, pixels=page.pixels[..., [0, 0, 0, 1]], colours=3, icc=None)
    blank = Image.new("L" if page.colours == 1 else "RGBA" if page.alpha else "RGB", (8, 8))
    return _replace_picture(
        encode([blank], "AVIF", **tags(page)), _encode_pixels(page, quality), 1 + page.alpha
    )


def _encode_pixels(page: Page, quality: int | None) -> bytes:
    bits = 8 if page.bits <= 8 else 10 if page.bits <= 10 else 12
    primaries, transfer = page.cicp or ((2, 2) if page.icc else (1, 13))
    encoded = imagecodecs.avif_encode(
        samples(page, bits),
        quality or _QUALITY,
        speed=_SPEED,
        bitspersample=bits,
        primaries=primaries,
        transfer=transfer,
        matrix=None if quality == 100 else 9 if primaries == 9 else 6,
        numthreads=4,
        **(page.native if page.native and page.colours == 3 and quality != 100 else {}),
    )
    return bytes(encoded)


def _replace_picture(frame: bytes, picture: bytes, items: int) -> bytes:
    """`frame` with the first `items` items (colour, alpha) of `picture`, and all that describes them.

    libavif wrote both with the same channels, so their boxes match in order and size.
    """
    file = bytearray(frame)
    into, source = find_boxes(frame), find_boxes(picture)
    for kind in (b"ispe", b"pixi", b"av1C", b"nclx"):
        for target, box in zip(into[kind], source[kind], strict=True):
            memoryview(file)[target] = picture[box]
    # The blank's claim to a small profile of AV1 need not hold for the picture.
    brands = into[b"ftyp"][0]
    file[brands] = frame[brands].replace(b"MA1B", b"miaf")
    for item in range(items):
        extent = _ILOC_HEADER + item * _ILOC_ITEM + 6
        start, size = struct.unpack_from(">II", picture, source[b"iloc"][0].start + extent)
        struct.pack_into(">II", file, into[b"iloc"][0].start + extent, len(file), size)
        file += picture[start : start + size]
    last = into[b"mdat"][0].start - 8
    struct.pack_into(">I", file, last, len(file) - last)
    return bytes(file)
