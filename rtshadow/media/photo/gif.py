"""GIF, still or animated."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from rtshadow.media.photo.metadata import trailer_parts
from rtshadow.media.photo.page import Page, Photo
from rtshadow.media.photo.palette import indexed_image
from rtshadow.media.photo.pillow import encode, open_image, read_frames, timing

_IMAGE, _EXTENSION, _END, _COMMENT, _APPLICATION, _TIMING = b",", b"!", b";", b"\xfe", b"\xff", b"\xf9"
_NAMES = {b"XMP DataXMP": "XMP", b"ICCRGBG1012": "the colour profile"}


def read(data: bytes) -> Photo:
    image = open_image(data, "GIF")
    repeats = image.info.get("loop")
    blocks, trailer = _extensions(data)
    # A GIF counts the plays after the first, and has no count if it plays once.
    plays = 1 if repeats is None else repeats and repeats + 1
    return replace(read_frames(image), plays=plays, native=b"".join(blocks), trailer=trailer)


def parts(data: bytes) -> Iterator[str]:
    blocks, trailer = _extensions(data)
    for block in blocks:
        name = block[3:14] if block[1:2] == _APPLICATION else b"text"
        yield (
            "the comment"
            if block[1:2] == _COMMENT
            else _NAMES.get(name, f"the {name.decode('latin-1')} block")
        )
    yield from trailer_parts(trailer)


def _extensions(data: bytes) -> tuple[list[bytes], bytes]:
    """Each extension block but those that time the frames, and the bytes after the end of the file."""

    def palette(flags: bytes) -> int:
        return 6 << (flags[0] & 7) if flags >= b"\x80" else 0

    blocks, position = [], 13 + palette(data[10:11])
    while (kind := data[position : position + 1]) not in (_END, b""):
        start = position
        position += (
            11 + palette(data[start + 9 : start + 10]) if kind == _IMAGE else 2 if kind == _EXTENSION else 1
        )
        if kind in (_IMAGE, _EXTENSION):  # Decoders skip any other byte.
            while position < len(data) and data[position]:
                position += 1 + data[position]
            position += 1
        if kind == _EXTENSION and not data.startswith((_TIMING, b"\xff\x0bNETSCAPE2.0"), start + 1):
            blocks.append(data[start:position])
    return blocks, data[position + 1 :]


def write(photo: Photo, quality: int | None) -> bytes:
    pages = [_binary_alpha(page) for page in photo.pages]
    options = timing(photo) | {"loop": None if photo.plays == 1 else max(photo.plays - 1, 0)}
    if not photo.animated:
        del options["loop"]
    elif any(page.alpha and not page.pixels[..., -1].all() for page in pages):
        options["disposal"] = 2  # Else the frame before would show through.
    data = encode([indexed_image(page) for page in pages], "GIF", **options)
    if photo.native:  # Extensions came with the later of GIF's two versions.
        data = b"GIF89a" + data[6:-1] + photo.native + _END
    return data + photo.trailer


def _binary_alpha(page: Page) -> Page:
    if not page.alpha:
        return page
    opacity = np.where(page.pixels[..., -1:] < 128, np.uint8(0), np.uint8(255))
    return replace(page, pixels=np.concatenate([page.pixels[..., :-1], opacity], axis=2))
