"""GIF, still or animated."""

from dataclasses import replace

import numpy as np

from rtshadow.media.photo.page import Page, Photo
from rtshadow.media.photo.palette import indexed_image
from rtshadow.media.photo.pillow import encode, open_image, read_frames, timing


def read(data: bytes) -> Photo:
    image = open_image(data, "GIF")
    comment, repeats = image.info.get("comment"), image.info.get("loop")
    # A GIF counts the plays after the first, and has no count if it plays once.
    plays = 1 if repeats is None else repeats and repeats + 1
    return replace(read_frames(image), plays=plays, native=comment)


def write(photo: Photo, quality: int | None) -> bytes:
    pages = [_binary_alpha(page) for page in photo.pages]
    options = timing(photo) | {"loop": None if photo.plays == 1 else max(photo.plays - 1, 0)}
    if not photo.animated:
        del options["loop"]
    elif any(page.alpha and not page.pixels[..., -1].all() for page in pages):
        options["disposal"] = 2  # Else the frame before would show through.
    return encode([indexed_image(page) for page in pages], "GIF", comment=photo.native, **options)


def _binary_alpha(page: Page) -> Page:
    if not page.alpha:
        return page
    opacity = np.where(page.pixels[..., -1:] < 128, np.uint8(0), np.uint8(255))
    return replace(page, pixels=np.concatenate([page.pixels[..., :-1], opacity], axis=2))
