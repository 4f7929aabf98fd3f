"""HEIC. libheif turns the pixels upright as it decodes them."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
import pillow_heif

from rtshadow.media.photo.boxes import box_parts, extras, with_extras
from rtshadow.media.photo.metadata import metadata_parts
from rtshadow.media.photo.page import Page, Photo, check_size, check_total, make_page, samples
from rtshadow.media.photo.thumbnails import clean_exif, clean_xmp

#: About 49 dB, at twice the size of a phone's own file.
_QUALITY = 60
_LOSSLESS = -1
_NCLX = ("color_primaries", "transfer_characteristics", "matrix_coefficients", "full_range_flag")


def read(data: bytes) -> Photo:
    file = pillow_heif.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False, hdr_to_16bit=False)
    for image in file:
        check_size(*image.size)
    check_total(sum(image.size[0] * image.size[1] for image in file))
    return Photo([_read_page(image) for image in file], primary=file.primary_index, trailer=extras(data))


def parts(data: bytes) -> Iterator[str]:
    for image in pillow_heif.open_heif(io.BytesIO(data)):
        info: dict[str, Any] = dict(image.info)
        yield from metadata_parts(info.get("exif"), info.get("xmp"))
        yield from (f"the metadata {block['content_type'] or block['type']}" for block in info["metadata"])
    yield from box_parts(data)


def _read_page(image: pillow_heif.HeifImage) -> Page:
    pixels = np.array(image)
    info: dict[str, Any] = dict(image.info)
    pillow_heif.set_orientation(info)
    nclx = info.get("nclx_profile")
    return make_page(
        pixels[:, : image.size[0]],
        info["bit_depth"],
        premultiplied=image.premultiplied_alpha,
        icc=info.get("icc_profile"),
        cicp=(nclx[_NCLX[0]], nclx[_NCLX[1]]) if nclx else None,
        exif=clean_exif(info.get("exif")),
        xmp=clean_xmp(info.get("xmp")),
        native=info,
    )


def write(photo: Photo, quality: int | None) -> bytes:
    file = pillow_heif.HeifFile()
    for page in photo.pages:
        bits = 8 if page.bits <= 8 else 10 if page.bits <= 10 else 12
        mode = ("L" if page.colours == 1 else "RGB") + ("a" if page.premultiplied else "A" * page.alpha)
        image: Any = file.add_frombytes(
            mode if bits == 8 else f"{mode};{bits}", page.pixels.shape[1::-1], samples(page, bits).tobytes()
        )
        image.info = _info(page) | {"bit_depth": bits}
    output = io.BytesIO()
    file.save(
        output,
        quality=_LOSSLESS if quality == 100 else quality or _QUALITY,
        chroma=max(page.native.get("chroma", 420) if page.native else 420 for page in photo.pages),
        primary_index=photo.primary,
        enc_params={"preset": "fast"},
    )
    return with_extras(output.getvalue(), photo.trailer)


def _info(page: Page) -> dict[str, Any]:
    """pillow-heif's `info` for a page. It lists only thumbnails' sizes, so libheif makes them anew."""
    info: dict[str, Any] = (page.native or {}) | {"icc_profile": page.icc, "exif": page.exif, "xmp": page.xmp}
    if page.cicp:
        nclx = info.get("nclx_profile") or dict(zip(_NCLX, (*page.cicp, 6, 1), strict=True))
        info |= {name: nclx[name] for name in _NCLX}
    elif page.icc:
        info["save_nclx_profile"] = False  # It would call the pixels sRGB.
    return info
