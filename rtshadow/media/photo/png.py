"""PNG and APNG. Pillow or libpng encodes the pixels; the source's other chunks go around them."""

import struct
import zlib
from collections.abc import Iterator

import imagecodecs

from rtshadow.errors import InputError
from rtshadow.media.photo.page import Page, Photo, make_page, samples
from rtshadow.media.photo.palette import indexed_image
from rtshadow.media.photo.pillow import encode, metadata, open_image, read_frames, timing, to_image
from rtshadow.media.photo.thumbnails import EXIF_HEADER, clean_exif

Chunk = tuple[bytes, bytes]

#: The signature and IHDR, and where in them the bit depth is.
_HEADER, _DEPTH = 33, 24
#: Chunks that PNG marks as unsafe to copy, but that hold for the edited pixels too.
_KEPT_CHUNKS = (b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP", b"mDCV", b"cLLI", b"tIME", b"sCAL")
_XMP, _HEX_EXIF = b"XML:com.adobe.xmp\0", b"Raw profile type exif\0"


def read(data: bytes) -> Photo:
    image = open_image(data, "PNG")
    chunks = list(_chunks(data))
    if data[_DEPTH] < 16:
        photo = read_frames(image)
    elif getattr(image, "is_animated", False):
        raise InputError("animated 16-bit PNG is not supported")
    else:  # Pillow would drop the low byte.
        image.load()  # For the metadata that follows the pixels.
        photo = Photo([make_page(imagecodecs.png_decode(data), **metadata(image))])
    if hexadecimal := image.info.get(_HEX_EXIF[:-1].decode()):  # ImageMagick's way to store EXIF.
        photo.pages[0].exif = photo.pages[0].exif or clean_exif(bytes.fromhex(hexadecimal.split("\n", 3)[3]))
    for kind, body in chunks:
        if kind == b"cICP":
            for page in photo.pages:
                page.cicp, page.icc = (body[0], body[1]), None
    kept = [
        (kind, body)
        for kind, body in chunks
        if (kind in _KEPT_CHUNKS or kind[3:].islower()) and kind != b"eXIf"
        if not body.startswith((_XMP, _HEX_EXIF))
    ]
    photo.native = {"chunks": kept, "default_image": image.info.get("default_image")}
    return photo


def write(photo: Photo, quality: int | None) -> bytes:
    page = photo.pages[0]
    if photo.animated:
        alpha = "A" * any(page.alpha for page in photo.pages)
        mode = ("L" if all(page.colours == 1 for page in photo.pages) else "RGB") + alpha
        options = timing(photo)
        if photo.native and photo.native["default_image"]:  # A still that is no part of the animation.
            options |= {"default_image": True, "duration": options["duration"][1:]}
        data = encode([to_image(page).convert(mode) for page in photo.pages], "PNG", **options)
    elif page.bits > 8:
        data = bytes(imagecodecs.png_encode(samples(page, 16)))
    else:
        data = encode([indexed_image(page) if page.indexed else to_image(page)], "PNG")
    chunks = photo.native["chunks"] if photo.native else list(_colour_and_density(page))
    if page.exif:
        chunks = [*chunks, (b"eXIf", page.exif.removeprefix(EXIF_HEADER))]
    if page.xmp:
        chunks = [*chunks, (b"iTXt", _XMP + bytes(4) + page.xmp)]
    packed = (struct.pack(">I", len(b)) + k + b + struct.pack(">I", zlib.crc32(k + b)) for k, b in chunks)
    return b"".join([data[:_HEADER], *packed, data[_HEADER:]])


def _chunks(data: bytes) -> Iterator[Chunk]:
    """All that lie between IHDR and IEND, but for the pixels."""
    start = _HEADER
    while start + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, start)
        if kind == b"IEND":
            return
        if kind not in (b"IDAT", b"fdAT"):
            yield kind, data[start + 8 : start + 8 + size]
        start += size + 12


def _colour_and_density(page: Page) -> Iterator[Chunk]:
    if page.icc:
        yield b"iCCP", b"ICC profile\0\0" + zlib.compress(page.icc)
    if page.cicp:
        yield b"cICP", bytes([*page.cicp, 0, 1])
    if page.dpi:
        yield b"pHYs", struct.pack(">IIB", *(round(dots / 0.0254) for dots in page.dpi), 1)
