"""A photo in memory, whatever its format, with all that is needed to write it again."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rtshadow.errors import InputError
from rtshadow.media.colour.spaces import HLG, PQ, SRGB, Space, coded_space, to_codes, to_values
from rtshadow.media.orientation import Orientation
from rtshadow.media.strips import Apply, Rect, strips

#: The most pixels in one picture, and in all frames or pages of a file.
MAX_PIXELS, MAX_TOTAL_PIXELS = 250_000_000, 1_000_000_000


def check_size(width: int, height: int, pages: float = 1) -> None:
    """Call with a header's figures, before decoding."""
    if width * height > MAX_PIXELS:
        raise InputError(f"{width}×{height} is over the limit of {MAX_PIXELS // 10**6} megapixels")
    check_total(width * height * pages)


def check_total(pixels: float) -> None:
    if pixels > MAX_TOTAL_PIXELS:
        raise InputError(f"its frames together are over the limit of {MAX_TOTAL_PIXELS // 10**6} megapixels")


@dataclass
class Page:
    """One picture, frame or page."""

    #: As stored, H×W×C, over the whole range of uint8 or uint16: the colours, then alpha, then any others.
    pixels: np.ndarray
    #: 1 for grey, 3 for RGB, 4 for CMYK.
    colours: int
    #: Of a sample in the file.
    bits: int = 8
    alpha: bool = False
    premultiplied: bool = False
    #: Whether the file holds indices into a palette.
    indexed: bool = False
    orientation: Orientation = field(default_factory=Orientation)
    icc: bytes | None = None
    #: Primaries and transfer characteristics, numbered as in ITU-T H.273.
    cicp: tuple[int, int] | None = None
    #: Starts with b"Exif\0\0".
    exif: bytes | None = None
    xmp: bytes | None = None
    #: IPTC's records: caption, keywords, copyright.
    iptc: bytes | None = None
    dpi: tuple[float, float] | None = None
    #: How long a frame of an animation is shown, in milliseconds.
    duration: float = 0
    #: Private data that the format's reader keeps for its writer. None after a change of format.
    native: Any = None
    #: The upright rectangles that were edited.
    edits: list[Rect] = field(default_factory=list)

    @property
    def space(self) -> Space:
        """The page's colour space. Keep the result: for HDR, each call measures the exposure again."""
        if self.cicp and (self.cicp[1] in (PQ, HLG) or not self.icc):
            step = max(self.pixels.shape[:2]) // 64 + 1
            sparse = self.pixels[::step, ::step, : self.colours]
            return coded_space(*self.cicp).exposed(lambda: to_values(sparse))
        if self.icc or self.colours == 4:
            from rtshadow.media.colour.icc import profile_space  # Slow to import, and often not needed.

            return profile_space(self.icc, self.colours)
        return SRGB


class PagePicture:
    """Slices like an upright H×W×3 sRGB array. `edit` changes the page's own pixels."""

    def __init__(self, page: Page) -> None:
        self._page, self._space = page, page.space
        self._upright = page.orientation.upright(page.pixels)
        self.shape = (*self._upright.shape[:2], 3)

    def __getitem__(self, key: tuple[slice, slice]) -> np.ndarray:
        page = self._page
        # Converted in stored order, where the memory is in rows.
        rows, columns = page.orientation.stored(key, *page.pixels.shape[:2])
        stored = page.pixels[rows.start : rows.stop : rows.step, columns.start : columns.stop : columns.step]
        space = self._space if stored.size else SRGB  # The libraries take no empty picture.
        return page.orientation.turned(space.view(stored[..., : page.colours])[..., :3])

    def edit(self, rect: Rect, apply: Apply) -> None:
        """Let `apply` change the view of (x0, y0, x1, y1). What it leaves alone keeps its exact value."""
        page = self._page
        for x0, y0, x1, y1 in strips(rect):
            page.edits.append((x0, y0, x1, y1))
            strip = self._upright[y0:y1, x0:x1]
            codes = strip[..., : page.colours]
            if self._space is SRGB and page.colours == 3:
                apply(codes, (x0, y0))
            else:
                values = self._space.edited(to_values(codes), lambda view: apply(view, (x0, y0)))  # noqa: B023
                codes[...] = to_codes(values, codes.dtype)
            if page.premultiplied:
                np.minimum(codes, strip[..., page.colours, None], out=codes)


@dataclass
class Photo:
    pages: list[Page]
    #: Whether the pages are the frames of an animation.
    animated: bool = False
    #: How often an animation plays; 0 is without end.
    plays: int = 0
    #: The page that viewers show.
    primary: int = 0
    #: Private data that the format's reader keeps for its writer. None after a change of format.
    native: Any = None
    #: How a new file differs, in words for the user. Parts that it lacks are found by comparing the files.
    notices: list[str] = field(default_factory=list)
    #: Bytes that follow the picture in its file, and can follow it again in the same format.
    trailer: bytes = b""


def make_page(pixels: np.ndarray, bits: int | None = None, **fields: Any) -> Page:
    """A page from H×W(×C) grey or RGB samples of `bits` bits, with or without alpha."""
    pixels = np.atleast_3d(pixels)
    bits = bits or 8 * pixels.itemsize
    channels = pixels.shape[2]
    fields = {"colours": 1 if channels < 3 else 3, "alpha": channels in (2, 4)} | fields
    return Page(rescaled(pixels, bits, 8 if bits <= 8 else 16), bits=bits, **fields)


def rescaled(samples: np.ndarray, bits: int, new_bits: int) -> np.ndarray:
    """Samples on 0..2^bits − 1 as the nearest on 0..2^new_bits − 1. More bits and back is exact."""
    if bits == new_bits:
        return samples
    table = np.linspace(0, 2**new_bits - 1, 2**bits).round().astype(np.uint8 if new_bits <= 8 else np.uint16)
    result = np.empty(samples.shape, table.dtype)
    for row, source in zip(result, samples, strict=True):  # Indexing all at once takes 8 bytes a sample.
        table.take(source, out=row, mode="clip")
    return result


def samples(page: Page, bits: int) -> np.ndarray:
    """The page's pixels with this many bits, contiguous; H×W where there is one channel."""
    pixels = np.ascontiguousarray(rescaled(page.pixels, 8 * page.pixels.itemsize, bits))
    return pixels[..., 0] if pixels.shape[2] == 1 else pixels
