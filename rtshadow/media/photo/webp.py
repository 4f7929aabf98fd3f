"""WebP, lossy or lossless, still or animated."""

from collections.abc import Iterator
from dataclasses import replace

from rtshadow.media.photo.metadata import metadata_parts, trailer_parts
from rtshadow.media.photo.page import Photo
from rtshadow.media.photo.pillow import encode, open_image, read_frames, tags, timing, to_image

_QUALITY = 95
_KNOWN_CHUNKS = (b"VP8 ", b"VP8L", b"VP8X", b"ALPH", b"ANIM", b"ANMF", b"ICCP", b"EXIF", b"XMP ")


def read(data: bytes) -> Photo:
    chunks = list(_chunks(data))
    native = {
        "lossless": any(chunk.startswith(b"VP8L") for chunk in chunks),  # Pillow does not say.
        "unknown": b"".join(chunk for chunk in chunks if not chunk.startswith(_KNOWN_CHUNKS)),
    }
    return replace(read_frames(open_image(data, "WEBP")), native=native, trailer=data[_end(data) :])


def parts(data: bytes) -> Iterator[str]:
    chunks = {chunk[:4]: chunk[8:] for chunk in _chunks(data)}
    yield from metadata_parts(chunks.get(b"EXIF"), chunks.get(b"XMP "))
    yield from (f"the {kind.decode('latin-1')} chunk" for kind in chunks if kind not in _KNOWN_CHUNKS)
    yield from trailer_parts(data[_end(data) :])


def write(photo: Photo, quality: int | None) -> bytes:
    lossless = quality == 100 if quality else bool(photo.native and photo.native["lossless"])
    # When lossless, Pillow's `quality` is the effort.
    settings = {"lossless": True, "exact": True} if lossless else {"quality": quality or _QUALITY}
    images = [to_image(page) for page in photo.pages]
    data = encode(images, "WEBP", **settings, **tags(photo.pages[0]), **timing(photo))
    body = data[8:] + (photo.native["unknown"] if photo.native else b"")
    return b"RIFF" + len(body).to_bytes(4, "little") + body + photo.trailer


def _end(data: bytes) -> int:
    return min(8 + int.from_bytes(data[4:8], "little"), len(data))


def _chunks(data: bytes) -> Iterator[bytes]:
    """Each chunk with its header. A frame of an animation is followed by the chunks that it holds."""
    start = 12
    while start + 8 <= _end(data):
        kind, size = data[start : start + 4], int.from_bytes(data[start + 4 : start + 8], "little")
        stop = start + 8 + (16 if kind == b"ANMF" else size + size % 2)
        yield data[start:stop]
        start = stop
