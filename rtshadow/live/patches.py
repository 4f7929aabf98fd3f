"""Puts corrections on a camera's picture, converting only the rectangles that they change."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rtshadow.media.camera.picture import CameraPicture, Patch
from rtshadow.pipeline.geometry import area, merged, slices

if TYPE_CHECKING:
    from rtshadow.correction import BaseCorrection


def corrected(picture: CameraPicture, corrections: list[BaseCorrection]) -> CameraPicture:
    """A new picture. `picture` stays as it is."""
    rects = filter(area, (correction.visible_rect(255) for correction in corrections))
    patches = []
    for rect in merged([(x0 - x0 % 2, y0 - y0 % 2, x1 + x1 % 2, y1 + y1 % 2) for x0, y0, x1, y1 in rects]):
        before = picture[slices(rect)]
        after = before.copy()
        for correction in corrections:
            correction.apply(after, rect[:2])
        patches.append(Patch(*rect[:2], before, after))
    return picture.patched(patches)
