"""The photo formats: how each is recognised, what it can hold, and which module handles it."""

import re
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING

from rtshadow.errors import Error, InputError, one_line

if TYPE_CHECKING:
    from rtshadow.media.photo.page import Photo

#: The cause and the fix of the error for a RAW file.
RAW_REFUSAL = "RAW files are not supported", "export a 16-bit TIFF from your RAW developer"
_RAW_NAMES = "3fr arw cr2 cr3 crw dng erf iiq kdc mrw nef nrw orf pef raf rw2 rwl sr2 srf srw x3f"
RAW_SUFFIXES = tuple(f".{name}" for name in _RAW_NAMES.split())
_RAW = re.compile(
    rb"II\*\0....CR|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD|....ftypcrx |\0MRM|FOVb|II....HEAP", re.DOTALL
)
#: How much of a file's start `identify` needs.
HEAD = 64


@dataclass(frozen=True)
class PhotoFormat:
    name: str
    module: str
    suffixes: tuple[str, ...]
    signature: bytes
    #: The most bits of a sample.
    bits: int
    #: What it can store, out of alpha, animation, cicp, cmyk, grey, icc and pages.
    holds: set[str]

    def read(self, data: bytes) -> "Photo":
        try:
            photo: Photo = import_module(f"rtshadow.media.photo.{self.module}").read(data)
        except (Error, ImportError, MemoryError):
            raise
        except Exception as error:  # Each decoder has its own ways to say this, down to IndexError.
            detail = re.sub(r" <.*>", "", one_line(error))
            raise InputError(f"damaged or unsupported {self.name} file ({detail})") from error
        if not photo.pages:
            raise InputError(f"no picture in this {self.name} file")
        return photo

    def write(self, photo: "Photo", quality: int | None = None) -> bytes:
        """`quality` is from 1 to 100. By default it is the source's, or one that shows no loss."""
        data: bytes = import_module(f"rtshadow.media.photo.{self.module}").write(photo, quality)
        if photo.animated:
            from rtshadow.media.photo.pillow import count_frames

            if merged := len(photo.pages) - count_frames(data):
                photo.notices.append(f"{merged} repeated frames are merged; the timing is the same")
        return data

    def parts(self, data: bytes) -> list[str]:
        """What a file holds besides pixels and colours. A part has the same name in every format."""
        return list(import_module(f"rtshadow.media.photo.{self.module}").parts(data))


_COMMON = {"alpha", "grey", "icc"}
#: AVIF comes before HEIC, since both can have the brand `mif1`.
FORMATS = (
    PhotoFormat(
        "JPEG",
        "jpeg",
        (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
        rb"\xff\xd8\xff",
        8,
        _COMMON - {"alpha"} | {"cmyk"},
    ),
    PhotoFormat("PNG", "png", (".png", ".apng"), rb"\x89PNG", 16, _COMMON | {"animation", "cicp"}),
    PhotoFormat("WebP", "webp", (".webp",), rb"RIFF....WEBP", 8, _COMMON - {"grey"} | {"animation"}),
    PhotoFormat("TIFF", "tiff", (".tif", ".tiff"), rb"II[*+]\0|MM\0[*+]", 16, _COMMON | {"cmyk", "pages"}),
    PhotoFormat(
        "AVIF", "avif", (".avif",), rb"....ftyp(....){0,8}?avi[fs]", 12, _COMMON | {"animation", "cicp"}
    ),
    PhotoFormat(
        "HEIC",
        "heif",
        (".heic", ".heif", ".hif"),
        rb"....ftyp(he[iv][cxms]|m[is]f1)",
        12,
        _COMMON | {"cicp", "pages"},
    ),
    PhotoFormat("BMP", "bmp", (".bmp", ".dib"), rb"BM.{12}[\x0c-\x7c]\0\0\0", 8, {"alpha", "grey"}),
    PhotoFormat("GIF", "gif", (".gif",), rb"GIF8[79]a", 8, {"alpha", "animation", "grey"}),
)
BY_SUFFIX = {suffix: kind for kind in FORMATS for suffix in kind.suffixes}


def identify(path: Path, head: bytes) -> PhotoFormat | None:
    """The format of a file by its first bytes, or None if it is no photo. RAW is an `InputError`."""
    kind = next((kind for kind in FORMATS if re.match(kind.signature, head, re.DOTALL)), None)
    # Most RAW files are TIFF to look at, with a thumbnail as their first page.
    if _RAW.match(head) or (path.suffix.lower() in RAW_SUFFIXES and (kind is None or kind.name == "TIFF")):
        raise InputError(*RAW_REFUSAL)
    return kind
