"""Real hats, sunglasses, hands and neighbours, cut out of other portraits by their labels."""

import cv2
import numpy as np
from numpy.random import Generator

from rtshadow.pipeline.geometry import Array
from train.data import parts
from train.data.portraits import FACE, SIDE, whole
from train.data.surface import blur, unit
from train.outfits.layers import Layer, colour
from train.outfits.pose import Pose

#: A portrait can lend a part that covers this share of it.
_LEAST_COVER = 0.025
#: Of this many portraits that have the part, the one whose head is turned most alike lends it.
_CANDIDATES = 6


class Cutouts:
    """Lends parts of some of the `records`. Each method gives no layer where none of them has the part."""

    def __init__(self, records: Array, chosen: Array) -> None:
        self._records = records
        has, uncropped = records["cover"] > _LEAST_COVER, whole(records["frame"]) > 0.85
        has[:, [parts.HAT, parts.HAIR]] &= uncropped[:, None]
        self._owners = [np.flatnonzero(column & chosen) for column in has.T]

    def worn(self, rng: Generator, pose: Pose, part: int) -> list[Layer]:
        """A hat or sunglasses, where their owner wears them. Half of the hats get another colour."""
        layers = self._cut(rng, pose, part, np.zeros(2))
        if part == parts.HAT and rng.random() < 0.5:
            return [_tinted(layer, colour(rng, dark=0.6)) for layer in layers]
        return layers

    def hand(self, rng: Generator, pose: Pose, skin: Array) -> list[Layer]:
        """A hand near the face, of about the colour `skin`."""
        layers = self._cut(rng, pose, parts.HAND, rng.normal(0, 0.08 * FACE, 2))
        return [_tinted(layer, skin * rng.uniform(0.8, 1.3)) for layer in layers]

    def neighbour(self, rng: Generator, pose: Pose) -> list[Layer]:
        """Somebody whose hair reaches in from the side or from below."""
        angle = rng.uniform(-0.3, np.pi + 0.3)
        shift = FACE * rng.uniform(0.85, 1.15) * np.array([np.cos(angle), 1.3 * np.sin(angle)])
        return self._cut(rng, pose, parts.HAIR, shift)

    def _cut(self, rng: Generator, pose: Pose, part: int, shift: Array) -> list[Layer]:
        if not len(self._owners[part]):
            return []
        owners = rng.choice(self._owners[part], _CANDIDATES)
        poses = [Pose.of(self._records["landmarks"][owner]) for owner in owners]
        best = np.argmax([one.axes[2] @ pose.axes[2] / one.centimetre for one in poses])
        record, anchors = self._records[owners[best]], np.array([[-7, 3, 3], [7, 3, 3], [0, 4, 7]])
        matrix, _ = cv2.estimateAffinePartial2D(
            poses[best].at(anchors)[:, :2].copy(), pose.at(anchors)[:, :2] + shift, method=cv2.LMEDS
        )

        def moved(image: Array) -> Array:
            return cv2.warpAffine(image.astype(np.float32), matrix, (SIDE, SIDE))

        labels, label = record["parts"][0], part
        mask = (blur(labels == part, 1.2) * 3 - 1).clip(0, 1)
        if part == parts.HAIR:
            # Their skin is skin too, so no loss says what becomes of it.
            mask = record["person"][0] / 255
            label = np.where(moved(labels == parts.FACE) > 0.2, parts.UNSURE, parts.OTHER)  # type: ignore[assignment]
        rgb, normals = (moved(record[name].transpose(1, 2, 0)) for name in ("rgb", "normals"))
        return [Layer(rgb / 255, moved(mask), unit(normals - 127.5), label)]


def _tinted(layer: Layer, mean: Array) -> Layer:
    """The layer with another mean colour."""
    own = np.average(layer.rgb, (0, 1), layer.alpha + 1e-9)
    return layer._replace(rgb=((layer.rgb + 0.04) * (mean / (own + 0.04))).clip(0, 1))
