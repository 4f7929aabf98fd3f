"""A cached bank of outfits. An outfit is a portrait with things drawn on it, and the labels of those."""

from pathlib import Path

import numpy as np
from numpy.random import Generator

from rtshadow.pipeline.geometry import Array
from train.data import parts, store
from train.data.portraits import RECORD, SIDE, whole
from train.data.surface import blur
from train.outfits import hats, things
from train.outfits.cutouts import Cutouts
from train.outfits.layers import Layer
from train.outfits.pose import Pose

#: Raise this when the outfits change.
_VERSION = 1
#: The fields of a portrait that an outfit replaces.
REPLACED = ["rgb", "normals", "person", "parts", "cover"]
OUTFIT = np.dtype(
    [
        *((name, RECORD[name]) for name in REPLACED),
        ("drawn", "?", (1, SIDE // 2, SIDE // 2)),  # where the head's own shadows must not show
        ("portrait", "i8"),  # the number of its record
    ]
)
_IN_FRONT = [*[things.cup, things.microphone] * 3, things.slab, things.slab, things.headset, things.face_mask]


def load(records: Array) -> Array:
    """As many outfits as there are `records`, which come from `portraits.load`. Cached beside those."""
    source = Path(records.filename)  # type: ignore[attr-defined]
    return store.cached(source.with_stem(f"{source.stem}-outfits-{_VERSION}"), lambda: _dress_all(records))


def _dress_all(records: Array) -> Array:
    # Nothing is lent across the validation split.
    cutouts = {side: Cutouts(records, records["held_out"] == side) for side in (False, True)}
    bare = records["cover"][:, [parts.HAT, parts.SUNGLASSES]].sum(1) < 0.01
    odds = whole(records["frame"]).astype(float) ** 2 * (1e-3 + (bare & ~records["shadowed"]))
    wearers = np.sort(np.random.default_rng(0).choice(len(records), len(records), p=odds / odds.sum()))
    outfits = np.zeros(len(records), OUTFIT)
    outfits["portrait"] = wearers

    def fill(number: int) -> None:
        rng, record = np.random.default_rng(number), records[wearers[number]]
        _dress(rng, record, _layers(rng, record, cutouts[bool(record["held_out"])]), outfits[number])

    store.in_threads(fill, range(len(outfits)), "outfits")
    return outfits


def _layers(rng: Generator, record: Array, cutouts: Cutouts) -> list[Layer]:
    """One or more things, from the back to the front."""
    pose, layers = Pose.of(record["landmarks"]), list[Layer]()
    while not layers:
        if rng.random() < 0.16:
            real = rng.random() < 0.4
            layers += cutouts.worn(rng, pose, parts.SUNGLASSES) if real else things.sunglasses(rng, pose)
        if rng.random() < 0.45:
            masks, real = (record["person"][0] / 255, record["face"][0] / 255), rng.random() < 0.18
            layers += cutouts.worn(rng, pose, parts.HAT) if real else hats.hat(rng, pose, *masks)
        if rng.random() < 0.07:
            layers += cutouts.neighbour(rng, pose)
        if rng.random() < 0.36:
            layers += _IN_FRONT[rng.integers(len(_IN_FRONT))](rng, pose)
        if rng.random() < 0.06:
            layers += cutouts.hand(rng, pose, record["colour"])
    return layers


def _dress(rng: Generator, record: Array, layers: list[Layer], outfit: Array) -> None:
    """Fill in `outfit`: the record with the layers over it, all as sharp or soft as one another."""
    rgb, normals = (record[name].transpose(1, 2, 0).astype(np.float32) for name in ("rgb", "normals"))
    labels, covered, softness = record["parts"][0], np.zeros((SIDE, SIDE), np.float32), rng.uniform(0.3, 1.1)
    for layer in layers:
        alpha = blur(layer.alpha, softness)
        rgb += blur(layer.rgb * layer.alpha[..., None], softness) * 255 - rgb * alpha[..., None]
        normals += alpha[..., None] * ((layer.normals + 1) * 127.5 - normals)
        covered += alpha * (1 - covered)
        labels = np.where(alpha > 0.4, layer.part, labels)
    outfit["rgb"], outfit["normals"] = (x.round().clip(0, 255).transpose(2, 0, 1) for x in (rgb, normals))
    outfit["person"] = np.maximum(record["person"], covered.clip(0, 1) * 255)
    outfit["parts"], outfit["cover"] = labels, parts.cover(labels)
    outfit["drawn"] = covered[::2, ::2] > 0.5
