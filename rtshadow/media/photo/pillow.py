"""Pages from and to Pillow, for the formats that it reads or writes."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from PIL import ExifTags, Image, ImageSequence

from rtshadow.media.orientation import Orientation
from rtshadow.media.photo.page import Page, Photo, check_size, make_page, samples
from rtshadow.media.photo.thumbnails import clean_exif, clean_xmp


@contextmanager
def without_pillows_size_limit() -> Iterator[None]:
    """Lift Pillow's limit, which is below what phones take, for a block. `check_size` is the limit then.

    Pillow has only one for the whole process, so enter this once, around all threads that read photos.
    """
    before, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = before


def open_image(data: bytes, kind: str) -> Image.Image:
    """Read the header of a file in this Pillow format, and check its size."""
    image = Image.open(io.BytesIO(data), formats=[kind])
    check_size(*image.size)
    return image


def metadata(image: Image.Image) -> dict[str, Any]:
    """The fields of a `Page` that do not come from its pixels."""
    try:
        # The base class's method, because PNG's decodes the pixels.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
    except (SyntaxError, ValueError):  # Viewers show a photo with damaged EXIF as it is stored.
        orientation = None
    return {
        "orientation": Orientation.from_exif(orientation),
        "icc": image.info.get("icc_profile") or None,
        "exif": clean_exif(image.info.get("exif")),
        "xmp": clean_xmp(image.info.get("xmp")),
        "dpi": image.info.get("dpi"),
        "duration": image.info.get("duration", 0),
    }


def read_page(image: Image.Image) -> Page:
    """The current frame, with a palette or a colour key turned into colours and alpha."""
    image.load()
    fields = metadata(image) | {"indexed": image.mode in ("P", "PA")}
    if image.mode == "CMYK":
        return make_page(np.array(image), colours=4, alpha=False, **fields)
    mode = ("L" if image.mode in ("1", "L", "LA") else "RGB") + "A" * image.has_transparency_data
    return make_page(np.array(image if image.mode == mode else image.convert(mode)), **fields)


def read_frames(image: Image.Image) -> Photo:
    """Every frame of an animation, whole as it is shown; or the one picture of a still."""
    count = getattr(image, "n_frames", 1)
    check_size(*image.size, count)
    pages = []
    for frame in ImageSequence.Iterator(image):
        check_size(*frame.size, count)  # A GIF's frames can outgrow its header.
        pages.append(read_page(frame))
    return Photo(pages, animated=count > 1, plays=image.info.get("loop", 0))


def count_frames(data: bytes) -> int:
    return int(getattr(Image.open(io.BytesIO(data)), "n_frames", 1))


def to_image(page: Page) -> Image.Image:
    """The page's pixels with 8 bits."""
    pixels = samples(page, 8)
    return Image.fromarray(pixels, "CMYK") if page.colours == 4 else Image.fromarray(pixels)


def encode(images: list[Image.Image], kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    if len(images) > 1:
        options |= {"save_all": True, "append_images": images[1:]}
    images[0].save(file, kind, **{name: value for name, value in options.items() if value is not None})
    return file.getvalue()


def tags(page: Page) -> dict[str, Any]:
    """The page's metadata as options of `encode`."""
    return {"icc_profile": page.icc, "exif": page.exif, "xmp": page.xmp, "dpi": page.dpi}


def timing(photo: Photo) -> dict[str, Any]:
    """An animation's timing as options of `encode`."""
    durations = [round(page.duration) for page in photo.pages]
    return {"duration": durations, "loop": photo.plays} if photo.animated else {}
