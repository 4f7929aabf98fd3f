"""Convert a photo for another format, with a notice for everything that its pixels lose."""

from dataclasses import replace

import numpy as np
from pillow_heif import set_orientation

from rtshadow.media.colour.spaces import SRGB, to_codes, to_values
from rtshadow.media.orientation import Orientation
from rtshadow.media.photo.formats import PhotoFormat
from rtshadow.media.photo.metadata import without_claims
from rtshadow.media.photo.page import Page, Photo, rescaled


def converted(photo: Photo, target: PhotoFormat) -> Photo:
    """The photo, upright, with only what `target` can hold and nothing of its old format."""
    notices = list(photo.notices)
    pages, primary = photo.pages, photo.primary
    several = "pages" in target.holds or (photo.animated and "animation" in target.holds)
    if len(pages) > 1 and not several:
        notices.append(f"only one of its {len(pages)} frames or pages is written to {target.name}")
        pages, primary = [pages[primary]], 0
    animated = photo.animated and "animation" in target.holds
    if photo.animated and several and not animated:
        notices.append("the frames become pages, without their timing")
    if animated:
        target = replace(target, bits=8, holds=target.holds - {"cicp"})
    pages = [_converted(_upright(page), target, notices) for page in pages]
    return Photo(pages, animated, photo.plays, primary, None, list(dict.fromkeys(notices)))


def _upright(page: Page) -> Page:
    # Many viewers ignore the orientation in PNG and WebP, and BMP and GIF have none.
    tags = {"exif": page.exif, "xmp": page.xmp}
    set_orientation(tags)
    return replace(
        page,
        pixels=page.orientation.upright(page.pixels),
        orientation=Orientation(),
        exif=tags["exif"],
        xmp=without_claims(tags["xmp"]),
        dpi=page.dpi and (page.dpi[::-1] if page.orientation.swap else page.dpi),
        native=None,
    )


def _converted(page: Page, target: PhotoFormat, notices: list[str]) -> Page:
    colours, alpha = page.pixels[..., : page.colours], page.pixels[..., page.colours :][..., : page.alpha]
    if page.pixels.shape[2] > page.colours + page.alpha:
        notices.append("the extra channels are left out")
    if page.premultiplied:
        colours = to_codes(to_values(colours) / np.maximum(to_values(alpha), 1e-6), colours.dtype)
    page = replace(page, premultiplied=False)
    if not _holds_colours(page, target):
        if page.space is not SRGB:
            notices.append(f"the colours become sRGB, since {target.name} cannot describe them")
        view = page.space.view(colours)
        colours = rescaled(view, 8 * view.itemsize, 8 * colours.itemsize)
        page = replace(page, colours=3, icc=None, cicp=None)
    if page.alpha and "alpha" not in target.holds:
        if alpha.min() < np.iinfo(alpha.dtype).max:
            notices.append(f"the transparency becomes white, since {target.name} has none")
            paper = float(page.colours < 4)
            colours = to_codes(paper + (to_values(colours) - paper) * to_values(alpha), colours.dtype)
        page, alpha = replace(page, alpha=False), alpha[..., :0]
    pixels = np.concatenate([colours, alpha], axis=2)
    if page.bits > target.bits:
        notices.append(f"{page.bits} bits become {target.bits}")
        pixels = rescaled(pixels, 16, 8) if target.bits == 8 else pixels
    # A palette would only cost quality here. GIF's writer makes its own.
    return replace(page, pixels=pixels, bits=min(page.bits, target.bits), indexed=False)


def _holds_colours(page: Page, target: PhotoFormat) -> bool:
    needs = {"cmyk"} if page.colours == 4 else {"grey"} if page.colours == 1 else set()
    if page.icc or page.cicp:
        needs.add("icc" if page.icc else "cicp")
    return needs <= target.holds
