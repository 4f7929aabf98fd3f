"""Prepares a camera's JPEG for a strict decoder.

Only with `err_detect=explode` does FFmpeg refuse a picture that has lost data, which it would fill with
green. That also refuses two harmless habits of cameras, which are mended here.
"""

_START, _QUANTISATION, _SCAN = b"\xff\xd8", 0xDB, 0xDA
_APPLICATION = range(0xE0, 0xF0)
#: The bytes of an application segment that has a marker, a length and a four-letter name.
_NAMED = 8


def tidy_header(jpeg: bytes) -> bytes:
    """Drops application segments that have no name, and raises quantisers of 0 to 1."""
    if not jpeg.startswith(_START):
        return jpeg
    segments, at = [_START], len(_START)
    while at + 4 <= len(jpeg) and jpeg[at] == 0xFF and (marker := jpeg[at + 1]) not in (_SCAN, 0xFF):
        segment = jpeg[at : at + 2 + int.from_bytes(jpeg[at + 2 : at + 4], "big")]
        at += len(segment)
        if marker == _QUANTISATION:
            segments.append(_without_zeros(segment))
        elif marker not in _APPLICATION or len(segment) >= _NAMED:
            segments.append(segment)
    return b"".join(segments) + jpeg[at:]


def _without_zeros(segment: bytes) -> bytes:
    """Each table is a byte with its precision and number, and then 64 values. Cameras use 8 bits."""
    mended = bytearray(segment)
    for at in range(4, len(segment), 65):
        if segment[at] >= 0x10:
            break
        mended[at + 1 : at + 65] = segment[at + 1 : at + 65].replace(b"\0", b"\1")
    return bytes(mended)
