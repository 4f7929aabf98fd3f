"""WebP, lossy or lossless, still or animated."""

from dataclasses import replace

from rtshadow.media.photo.page import Photo
from rtshadow.media.photo.pillow import encode, open_image, read_frames, tags, timing, to_image

_QUALITY = 95


def read(data: bytes) -> Photo:
    return replace(read_frames(open_image(data, "WEBP")), native={"lossless": _has_lossless(data)})


def write(photo: Photo, quality: int | None) -> bytes:
    lossless = quality == 100 if quality else bool(photo.native and photo.native["lossless"])
    # When lossless, Pillow's `quality` is the effort.
    settings = {"lossless": True, "exact": True} if lossless else {"quality": quality or _QUALITY}
    images = [to_image(page) for page in photo.pages]
    return encode(images, "WEBP", **settings, **tags(photo.pages[0]), **timing(photo))


def _has_lossless(data: bytes) -> bool:
    """Whether any frame is lossless, which Pillow does not say."""
    start = 12
    while start < len(data):
        kind, size = data[start : start + 4], int.from_bytes(data[start + 4 : start + 8], "little")
        if kind == b"VP8L":
            return True
        start += 8 + (16 if kind == b"ANMF" else size + size % 2)  # A frame holds chunks of its own.
    return False
