"""Choosing photos by their light. Only the source, its labels and its landmarks count, never the result."""

import numpy as np

from benchmarks.quality.measures import lightness, step
from benchmarks.quality.photos import Photo
from benchmarks.quality.pictures import inside, lab
from train.data import parts

#: The face mesh's vertices on the bridge of the nose, and just above its tip.
_BRIDGE, _TIP = 6, 5
#: Skin with a mean L* below this counts as dark. That mixes skin tone with exposure.
DARK_SKIN = 40
#: How many evenly lit faces are chosen with dark skin, and with lighter skin.
_EVEN = {True: 24, False: 32}


def under_brim(photo: Photo) -> bool:
    """Whether there is a hat, and L* + 16 is 1.7 times as high on the lit lower face as on the upper."""
    if not photo.face or photo.labelled(parts.HAT).mean() < 0.03:
        return False
    hull, rows = inside(photo.face, photo.source.shape), np.arange(len(photo.source))[:, None]
    bridge, tip = photo.face.landmarks[[_BRIDGE, _TIP], 1]
    upper, lower = (photo.skin & hull & half for half in (rows < bridge, rows > tip))
    if min(upper.sum(), lower.sum()) < 0.05 * hull.sum():
        return False
    level = lab(photo.source)[..., 0] + 16
    return bool(np.percentile(level[lower], 75) > 1.7 * np.median(level[upper]))


def dark_skinned(photo: Photo) -> bool:
    return lightness(photo.source, photo.skin) < DARK_SKIN


def evenly_lit(photos: list[Photo]) -> list[Photo]:
    """The bare faces with the smallest step from light to shade. Dark ones compete only with each other."""
    ranked = sorted(filter(_bare, photos), key=lambda photo: step(photo.source, photo.source, photo.labels))
    return [
        photo
        for dark, count in _EVEN.items()
        for photo in [one for one in ranked if dark_skinned(one) == dark][:count]
    ]


def _bare(photo: Photo) -> bool:
    """Whether the face is nearly all skin, with no hat, sunglasses or hand in the picture."""
    if not photo.face or np.isin(photo.labels, (parts.HAT, parts.SUNGLASSES, parts.HAND)).mean() > 0.02:
        return False
    return bool(photo.skin[inside(photo.face, photo.source.shape)].mean() > 0.85)
