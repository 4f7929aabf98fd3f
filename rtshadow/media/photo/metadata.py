"""Name the metadata that several photo formats share, so that it has the same name in each."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

from PIL import ExifTags, Image

from rtshadow.media.photo.thumbnails import PHOTOSHOP_PREVIEWS, photoshop_resources

#: IPTC's number among Photoshop's image resources.
IPTC_RESOURCE = 0x0404
MOTION_CLIP = "the motion clip"

#: Tags that lay out pixels or point at other tags. Each format has its own way to say those things.
_LAYOUT_TAGS = {*range(254, 267), 273, 274, *range(277, 285), 288, 289, 292, 293, 296, 317, *range(320, 326)}
_LAYOUT_TAGS |= {330, 332, *range(338, 342), 347, *range(512, 533), 700, 33723, 34377, 34665, 34675, 34853}
#: XMP that tells a viewer to look for a clip or a gain map after the picture, or for more XMP.
_CLAIMS = (
    rb"(?:G?Camera:(?:MotionPhoto|MicroVideo)\w*|G?Container:Directory|hdrgm:\w+|xmpNote:HasExtendedXMP)"
)
_CLAIM = re.compile(
    rb"""\s%b\s*=\s*(?:"[^"]*"|'[^']*')|<(%b)\b(?:[^>]*/>|.*?</\1>)""" % (_CLAIMS, _CLAIMS), re.DOTALL
)


def tag_parts(codes: Iterable[int]) -> Iterator[str]:
    """For the tags in the main directory of EXIF or TIFF."""
    return (f"tag {ExifTags.TAGS.get(code, code)}" for code in codes if code not in _LAYOUT_TAGS)


def metadata_parts(exif: bytes | None, xmp: bytes | str | None) -> Iterator[str]:
    if xmp:
        yield "XMP"
    # Pillow raises nearly anything for damaged EXIF, which must not fail a photo.
    with suppress(Exception):
        tags = Image.Exif()
        tags.load(exif or b"")
        yield from tag_parts(tags)
        yield from resolution_parts([tags.get(ExifTags.Base.XResolution, 0)])
        yield from ["the camera's EXIF data"] * (ExifTags.IFD.Exif in tags)
        yield from ["the GPS data"] * bool(tags.get_ifd(ExifTags.IFD.GPSInfo))


def resolution_parts(dpi: Sequence[float] | None) -> list[str]:
    """Up to 96 dots an inch is what programs write when nobody chose a size for print."""
    return ["the print resolution"] * bool(dpi and dpi[0] > 97)


def photoshop_parts(resources: bytes) -> Iterator[str]:
    for number, _, _ in photoshop_resources(resources):
        if number not in PHOTOSHOP_PREVIEWS:
            yield "IPTC" if number == IPTC_RESOURCE else "Photoshop's data (paths, guides, settings)"


def trailer_parts(trailer: bytes) -> list[str]:
    """For the bytes after the end of a picture. Zeros are only padding."""
    return [MOTION_CLIP if b"ftyp" in trailer else "the trailer"] * bool(trailer.strip(b"\0"))


def read_iptc(resources: bytes) -> bytes | None:
    return next((body for number, body, _ in photoshop_resources(resources) if number == IPTC_RESOURCE), None)


def without_claims(xmp: bytes | None) -> bytes | None:
    """XMP for a file that has nothing after its picture."""
    return xmp and _CLAIM.sub(b"", xmp)
