"""A folder of portraits as arrays: each face cropped once, with its shape, and cached."""

import os
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from rtshadow.backends.cpu import onnxruntime
from rtshadow.backends.cpu import ops as cpu
from rtshadow.errors import InputError
from rtshadow.face import mesh
from rtshadow.face.finder import Finder
from rtshadow.pipeline.geometry import Array
from train.data import parts, store, surface
from train.data.head import Head
from train.data.person import Segmenter, covered

#: A stored portrait is SIDE pixels wide, and MARGIN times its face. It is finer than the networks'
#: crop, so that the loss can be taken after upsampling, as the product applies the maps.
SIDE, MARGIN = 192, 1.7
FACE = SIDE / MARGIN
#: Raise this when the stored arrays change.
_VERSION = 2

#: Skin counts as free of cast shadows while the logarithm of its brightness varies by less than this, and
#: under a hat, while the upper face is darker than the lower by less than the second.
_STEEPEST, _STEEPEST_UNDER_BRIM = 1.1, 0.2
#: From this step under a hat, the brim's shadow is taken to be there.
_BRIM_SHADOW = 0.45
_EYE_CORNERS = [33, 263]

#: Images are channels-first. Every uint8 field spans its range with 0 to 255.
RECORD = np.dtype(
    [
        ("rgb", "u1", (3, SIDE, SIDE)),
        ("normals", "u1", (3, SIDE, SIDE)),  # −1 to 1
        ("depth", "u1", (1, SIDE, SIDE)),  # −1 to 0.5 face sizes
        ("person", "u1", (1, SIDE, SIDE)),
        ("face", "u1", (1, SIDE, SIDE)),
        ("parts", "u1", (1, SIDE, SIDE)),  # the classes of `data.parts`
        ("horizons", "u1", (surface.AZIMUTHS, SIDE // 2, SIDE // 2)),  # −π/2 to π/2
        ("mirror", "f2", (2, SIDE // 2, SIDE // 2)),  # the mirror warp's field, in stored pixels
        ("landmarks", "f4", (468, 3)),  # in stored pixels
        ("frame", "f4", 4),  # the rectangle that the original picture covers
        ("light", "f4", 3),  # see `surface.own_light`
        ("colour", "f4", 3),  # the skin's mean, 0 to 1
        ("asymmetry", "f4"),
        ("cover", "f4", parts.CLASSES),  # the share of the portrait that each class takes
        ("shadowed", "?"),  # whether its skin may hold a real cast shadow
        ("brim_shadow", "?"),  # whether it very likely holds that of its hat
        ("held_out", "?"),
    ],
    align=True,  # PyTorch can then view each field where it lies
)


def load(folders: Sequence[Path], head: Path, cache: Path) -> Array:
    """One record for each usable portrait under `folders`. Unreadable and faceless files are skipped.

    The shipped parts network labels the portraits that have no label file.
    """
    wanted = {path: parts.label_file(folder, path) for folder in folders for path in store.pictures(folder)}
    labels = {path: file for path, file in wanted.items() if file.is_file()}
    version = (_VERSION, [store.stamp(file) for file in labels.values()])
    return store.records("portraits", version, folders, cache, lambda: _Preparer(head, labels))


def whole(frames: Any) -> Any:
    """The share of each portrait that its picture covers, from the field `frame`. Arrays or tensors."""
    return (frames[:, 2] - frames[:, 0]) * (frames[:, 3] - frames[:, 1]) / SIDE**2


def _bytes(values: Array, low: float = 0.0, high: float = 1.0) -> Array:
    return ((values - low) * (255 / (high - low))).round().clip(0, 255)


class _Preparer:
    def __init__(self, head: Path, labels: dict[Path, Path]) -> None:
        """`labels` holds the label file of each picture that has one."""
        if not head.is_file():
            raise InputError(f"the head model {head} is missing")
        self._labels = labels
        self._segment = Segmenter()
        self._finder = Finder(onnxruntime.load, cpu)
        self._head = Head(head, self._finder)

    def __call__(self, path: Path) -> Array | None:
        picture = store.read(path)
        if not (face := store.largest_face(self._finder, picture)):
            return None
        assert picture is not None
        box, landmarks = face.head(MARGIN), face.landmarks
        frame = covered(picture, box, SIDE)
        image = cpu.crop(picture, box, SIDE)
        points = np.c_[box.to_crop(landmarks[:, :2], SIDE), landmarks[:, 2] * SIDE / box.size]
        rgb: Array = _bytes(image[0].transpose(1, 2, 0)).astype(np.uint8)
        file = self._labels.get(path)
        labels = (
            parts.read(file, picture.shape, box, SIDE) if file else parts.predict(picture, face, box, SIDE)
        )
        if (frame[2:] - frame[:2]).min() > 0.92 * SIDE:
            # Portraits are mostly upright, and people at a desk are not.
            degrees = np.random.default_rng(zlib.crc32(os.fsencode(path.name))).normal(0, 11)
            turn = cv2.getRotationMatrix2D((SIDE / 2 - 0.5, SIDE / 2 - 0.5), degrees, 1)
            rgb = cv2.warpAffine(rgb, turn, (SIDE, SIDE), None, cv2.INTER_LANCZOS4, cv2.BORDER_REPLICATE)
            labels = cv2.warpAffine(labels, turn, (SIDE, SIDE), None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE)
            points[:, :2] = (points[:, :2] - 0.5) @ turn[:, :2].T + turn[:, 2] + 0.5
        record = self._describe(rgb, labels, points, frame)
        record["frame"], record["held_out"] = frame, store.held_out(path)
        return record

    def _describe(self, rgb: Array, labels: Array, points: Array, frame: Array) -> Array:
        hull = cv2.convexHull(points[:, :2].astype(np.int32))
        face = surface.blur(cv2.fillConvexPoly(np.zeros((SIDE, SIDE), np.uint8), hull, (1,)), 1.0)
        inner = (surface.blur(face, 2.5) * 2 - 1).clip(0)
        depth, normals = self._head.render(points, SIDE)
        # The segmenter can miss part of a tightly cropped head, which the fitted one supplies.
        skull = (surface.blur(depth > np.median(depth[face > 0.5]) - 0.45 * FACE, 4) * 5 - 4).clip(0)
        worn = (surface.blur(np.isin(labels, (parts.HAT, parts.SUNGLASSES, parts.HAND)), 2) * 3 - 2).clip(0)
        person = np.maximum(
            surface.snap(np.maximum.reduce([self._segment(rgb, frame), face, skull, worn]), rgb), inner
        )
        labels = np.where((person < 0.1) & np.isin(labels, (parts.FACE, parts.UNSURE)), parts.OTHER, labels)
        depth, normals = surface.complete(depth, normals, person, face, FACE)

        grey, skin = rgb.mean(-1, dtype=np.float32) / 255, inner > 0.9
        if (bare := skin & (labels == parts.FACE)).sum() > 0.1 * skin.sum():
            skin = bare
        mirrored = cpu.mirror(np.stack([grey] * 3)[None], points[:, :2], mesh.PARTNERS)[0, 0]
        record = np.zeros((), RECORD)
        record["rgb"] = rgb.transpose(2, 0, 1)
        record["normals"] = _bytes(surface.roughen(normals, grey), -1, 1).transpose(2, 0, 1)
        record["depth"] = _bytes(surface.blur(depth, 0.8) / FACE, -1, 0.5)
        record["person"], record["face"] = _bytes(person), _bytes(face)
        record["parts"], record["landmarks"] = labels, points
        record["horizons"] = _bytes(surface.horizons(depth), -np.pi / 2, np.pi / 2)
        record["mirror"] = cpu.mirror_field(points[:, :2] / 2, mesh.PARTNERS, SIDE // 2) * 2
        record["light"] = surface.own_light(grey, normals, skin)
        record["colour"] = rgb[skin].mean(0) / 255
        record["asymmetry"] = surface.asymmetry(grey, mirrored, skin, FACE)
        _judge(record)
        return record


def _judge(record: Array) -> None:
    """Take back the labels that are often wrong, and fill in the fields from `cover` to `brim_shadow`."""
    labels, face, landmarks = record["parts"][0], record["face"][0], record["landmarks"]
    above_chin = np.arange(SIDE)[:, None] < landmarks[:, 1].max() - 0.1 * FACE
    # Hair beside the face is often labelled as some other thing.
    labels[(labels == parts.OTHER) & (record["person"][0] > 127) & (face < 127) & above_chin] = parts.UNSURE
    record["cover"] = parts.cover(labels)
    skin = (labels == parts.FACE) & (face > 250)
    upper = np.arange(SIDE)[:, None] < landmarks[_EYE_CORNERS, 1].mean() + 0.04 * FACE
    log = np.log(surface.blur_within(record["rgb"].mean(0) / 255, skin, 3) + 0.1)
    if not (skin & upper).any() or not (skin & ~upper).any():
        record["shadowed"] = True
        return
    darkest, brightest = np.percentile(log[skin], [17, 95])
    under_brim = np.percentile(log[skin & ~upper], 75) - np.median(log[skin & upper])
    hatted = record["cover"][parts.HAT] > parts.WORN_HAT
    record["shadowed"] = brightest - darkest > _STEEPEST or (hatted and under_brim > _STEEPEST_UNDER_BRIM)
    record["brim_shadow"] = hatted and under_brim > _BRIM_SHADOW
