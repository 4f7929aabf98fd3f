"""Windows bitmaps."""

import struct

import imagecodecs
import numpy as np

from rtshadow.media.photo.metadata import resolution_parts, trailer_parts
from rtshadow.media.photo.page import Photo
from rtshadow.media.photo.palette import indexed_image
from rtshadow.media.photo.pillow import encode, open_image, read_page, to_image

_FILE_HEADER, _V5_HEADER = 14, 124


def read(data: bytes) -> Photo:
    page = read_page(open_image(data, "BMP"))
    # Pillow skips the profile that a version 5 header can point to.
    if data[_FILE_HEADER] == _V5_HEADER and data.startswith(b"DEBM", _FILE_HEADER + 56):
        offset, size = struct.unpack_from("<II", data, _FILE_HEADER + 112)
        page.icc = data[_FILE_HEADER + offset :][:size]
    return Photo([page])


def parts(data: bytes) -> list[str]:
    size, start = struct.unpack_from("<I4xI", data, 2)
    image = open_image(data, "BMP")
    (bits,) = struct.unpack_from("<H", data, 24 if data[_FILE_HEADER] == 12 else 28)
    # Some programs state too small a size, so the end of the pixels counts too.
    end = max(size, start + (image.width * bits + 31) // 32 * 4 * image.height)
    return resolution_parts(image.info.get("dpi")) + trailer_parts(data[end:])


def write(photo: Photo, quality: int | None) -> bytes:
    page = photo.pages[0]
    if page.alpha:  # Pillow writes a header that calls alpha padding.
        density = page.dpi and round(page.dpi[0] / 0.0254)
        return bytes(imagecodecs.bmp_encode(np.asarray(to_image(page).convert("RGBA")), ppm=density or None))
    return encode([indexed_image(page) if page.indexed else to_image(page)], "BMP", dpi=page.dpi)
