"""PNG and APNG. Pillow or libpng encodes the pixels; the source's other chunks go around them."""

import struct
import zlib
from collections.abc import Iterator

import imagecodecs
from PIL.PngImagePlugin import MAX_TEXT_CHUNK

from rtshadow.errors import InputError
from rtshadow.media.photo.metadata import metadata_parts, resolution_parts, trailer_parts
from rtshadow.media.photo.page import Page, Photo, make_page, samples
from rtshadow.media.photo.palette import indexed_image
from rtshadow.media.photo.pillow import encode, metadata, open_image, read_frames, timing, to_image
from rtshadow.media.photo.thumbnails import EXIF_HEADER, clean_exif

Chunk = tuple[bytes, bytes]

#: The signature and IHDR, and where in them the bit depth and the interlace flag are.
_HEADER, _DEPTH, _INTERLACE = 33, 24, 28
#: Chunks that PNG marks as unsafe to copy, but that hold for the edited pixels too.
_KEPT_CHUNKS = (b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"cICP", b"mDCV", b"cLLI", b"tIME", b"sCAL")
_XMP, _HEX_EXIF = b"XML:com.adobe.xmp\0", b"Raw profile type exif\0"
#: Chunks about the pixels, their colours and their timing, and Apple's index of the pixels.
_PICTURE_CHUNKS = (b"PLTE", b"tRNS", b"iCCP", b"sRGB", b"cICP", b"pHYs", b"acTL", b"fcTL", b"iDOT", b"IEND")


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
    photo.pages[0].exif = photo.pages[0].exif or clean_exif(_hex_exif(chunks))
    photo.trailer = dict(chunks).get(b"IEND", b"")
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


def parts(data: bytes) -> Iterator[str]:
    chunks = list(_chunks(data))
    yield from metadata_parts(dict(chunks).get(b"eXIf") or _hex_exif(chunks), None)
    for kind, body in chunks:
        if kind in (b"tEXt", b"zTXt", b"iTXt") and not body.startswith(_HEX_EXIF):
            keyword = body.partition(b"\0")[0].decode("latin-1")
            yield "XMP" if body.startswith(_XMP) else f"tag {keyword}"
        elif kind not in (*_PICTURE_CHUNKS, b"eXIf") and not body.startswith(_HEX_EXIF):
            yield f"the {kind.decode('latin-1')} chunk"
    yield from resolution_parts(open_image(data, "PNG").info.get("dpi"))
    yield from ["the interlace flag"] * data[_INTERLACE]
    yield from trailer_parts(dict(chunks).get(b"IEND", b""))


def _hex_exif(chunks: list[Chunk]) -> bytes | None:
    """EXIF as ImageMagick stores it: as hexadecimal text after three lines."""
    for kind, body in chunks:
        if body.startswith(_HEX_EXIF):
            text = body[len(_HEX_EXIF) :]
            if kind == b"zTXt" or (kind == b"iTXt" and text[0]):
                packed = text[1:] if kind == b"zTXt" else text[2:].split(b"\0", 2)[2]
                text = zlib.decompressobj().decompress(packed, MAX_TEXT_CHUNK)
            return bytes.fromhex(text.split(b"\n", 3)[3].decode())
    return None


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
    return b"".join([data[:_HEADER], *packed, data[_HEADER:], photo.trailer])


def _chunks(data: bytes) -> Iterator[Chunk]:
    """All after IHDR, but for the pixels. In place of IEND's contents comes whatever follows it."""
    start = _HEADER
    while start + 12 <= len(data):
        size, kind = struct.unpack_from(">I4s", data, start)
        if kind == b"IEND":
            yield kind, data[start + 12 :]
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
