"""AVIF. Pillow handles its metadata but only 8 bits; imagecodecs handles 12 bits but no metadata.

So a still is encoded by imagecodecs and set into a file that Pillow wrote around a blank picture.
"""

import struct
from collections import defaultdict
from dataclasses import replace

import imagecodecs
from PIL import Image

from rtshadow.errors import InputError
from rtshadow.media.photo.page import Page, Photo, make_page, samples
from rtshadow.media.photo.pillow import encode, metadata, open_image, read_frames, tags, timing, to_image

_QUALITY, _SPEED = 85, 8
#: Boxes that hold the ones of interest, and the bytes that come before their children.
_PARENTS = {b"meta": 4, b"iprp": 0, b"ipco": 0}
_LOST = {b"clap": "the crop is left out", b"tmap": "the HDR gain map is left out, so the photo shows as SDR"}
#: Bytes in libavif's `iloc` box before its first item, and for each item.
_ILOC_HEADER, _ILOC_ITEM = 8, 14


def read(data: bytes) -> Photo:
    image = open_image(data, "AVIF")
    boxes = _boxes(data)
    flags = data[boxes[b"av1C"][0]][2] if boxes[b"av1C"] else 0
    bits = 12 if flags & 0x20 else 10 if flags & 0x40 else 8
    if getattr(image, "is_animated", False):
        if bits > 8:
            raise InputError(f"animated {bits}-bit AVIF is not supported")
        return read_frames(image)
    page = make_page(imagecodecs.avif_decode(data), bits, **metadata(image))
    page.native = {"pixelformat": "yuv420" if flags & 0x04 else "yuv422" if flags & 0x08 else "yuv444"}
    if boxes[b"nclx"]:
        primaries, transfer = struct.unpack_from(">HH", data[boxes[b"nclx"][0]], 4)
        page.cicp = primaries, transfer
    brands = data[boxes[b"ftyp"][0]]
    return Photo([page], notices=[text for kind, text in _LOST.items() if boxes[kind] or kind in brands])


def write(photo: Photo, quality: int | None) -> bytes:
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
    into, source = _boxes(frame), _boxes(picture)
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


def _boxes(data: bytes) -> dict[bytes, list[slice]]:
    """Where the contents of each kind of box are. A colour box goes by its type, such as `nclx`."""
    boxes = defaultdict(list)
    start = 0
    while start + 8 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, start)
        if size < 8:  # To the end of the file, or over 4 GB: the pixels, which come last.
            break
        name = data[start + 8 : start + 12] if kind == b"colr" else kind
        boxes[name].append(slice(start + 8, start + size))
        start += 8 + _PARENTS[kind] if kind in _PARENTS else size
    return boxes
