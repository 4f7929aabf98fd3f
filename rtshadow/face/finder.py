"""Finding faces with no help from earlier frames."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from rtshadow.face import mesh
from rtshadow.face.detector import FAR, NEAR, Detection, Detector, Each, Kind, make_pyramid
from rtshadow.face.mesh import Face
from rtshadow.models import face_model
from rtshadow.pipeline.geometry import Box, Picture, cut
from rtshadow.pipeline.ops import HostCrops
from rtshadow.pipeline.runner import Loader

#: In a tile this wide, the far detector finds a face of 40 pixels.
_SMALLEST_TILE = 600
#: Each tile shares this much with the next. A face too small for the next larger tiles then has four fifths
#: of its width in one, which is enough.
_OVERLAP = 0.12
_TILE_RATIO = 3.0
#: A small, shadowed face scores as low with the far detector as clutter does. Below _SURE, the near one
#: takes a closer look, at _CLOSER times the mesh's view, and must reach _CONFIRMED.
_SURE, _CLOSER, _CONFIRMED = 0.8, 2.0, 0.6
#: The logit that the mesh must give a face of which the detector is not sure. A coffee cup can get 1.
_CONVINCED = 2.5
#: A face whose brightest parts stay below this is dim.
_DIM = 0.45


class Look(NamedTuple):
    """One run of a detector."""

    kind: Kind
    area: Box
    lift: bool = False


def _whole_looks(shape: tuple[int, ...]) -> list[Look]:
    whole = Box(shape[1] / 2, shape[0] / 2, max(shape[:2]))
    return [Look(NEAR, whole), Look(FAR, whole), Look(NEAR, whole, lift=True)]


def _tiles(shape: tuple[int, ...], size: float) -> Iterator[Look]:
    def centres(length: int) -> list[float]:
        count = math.ceil((length - size) / (size * (1 - _OVERLAP))) + 1
        return np.linspace(size / 2, length - size / 2, count).tolist() if length > size else [length / 2]

    for y in centres(shape[0]):
        for x in centres(shape[1]):
            yield Look(FAR, Box(x, y, size))


def stream_passes(shape: tuple[int, ...]) -> list[Look]:
    """The looks that a stream takes in turn, one a frame."""
    longer = max(shape[:2])
    halves = _tiles(shape, longer * 0.6) if longer > _SMALLEST_TILE else []
    return [*_whole_looks(shape), *halves]


def still_passes(shape: tuple[int, ...]) -> list[Look]:
    """The looks that between them find every face of 40 pixels or more."""
    longer = max(shape[:2])
    looks = _whole_looks(shape)
    size = min(_SMALLEST_TILE, longer * 0.6) if longer > _SMALLEST_TILE else math.inf
    while size < longer:
        looks += _tiles(shape, size)
        size *= _TILE_RATIO
    return looks


class Finder:
    """Runs the detectors and the mesh on the host's pixels."""

    def __init__(self, load: Loader, ops: HostCrops) -> None:
        self._ops = ops
        self._detectors = {kind: Detector(kind, load, ops) for kind in (NEAR, FAR)}
        self._mesh = load(face_model("mesh"))

    def detect(self, picture: Picture, look: Look, known: Sequence[Box] = ()) -> list[Detection]:
        """What one look finds, other than the `known` faces. A stream that has some takes it quickly."""
        return self._detect([picture], look, known, quick=bool(known))

    def _detect(
        self, pyramid: list[Picture], look: Look, known: Sequence[Box], quick: bool = False
    ) -> list[Detection]:
        detections = self._detectors[look.kind](pyramid, look.area, look.lift, quick)
        detections = [one for one in detections if not _among(one.view, known)]
        if look.kind is NEAR:
            return detections
        checked = (one if one.score >= _SURE else self._closer(pyramid, one.view) for one in detections)
        return [one for one in checked if one]

    def _closer(self, pyramid: list[Picture], view: Box) -> Detection | None:
        for one in self._detectors[NEAR](pyramid, Box(view.x, view.y, view.size * _CLOSER), lift=True):
            if one.score >= _CONFIRMED and one.view.holds(view, 0.35):
                return one
        return None

    def landmarks(self, picture: Picture, view: Box, least_logit: float = 0.0) -> Face | None:
        image = self._ops.warp(*cut(picture, view), mesh.SIDE)
        landmarks, score = self._mesh(image)
        if 0 < score.item() <= least_logit:
            # The mesh is less sure of a dim face than of the same face well exposed.
            middle = slice(mesh.SIDE // 4, -mesh.SIDE // 4, 4)
            if 0 < (brightest := float(np.percentile(image[..., middle, middle], 95))) < _DIM:
                landmarks, score = self._mesh((image * (0.85 / brightest)).clip(0, 1))
        return mesh.read(landmarks, score, view, least_logit)

    def confirm(
        self, picture: Picture, detections: Iterable[Detection], known: Iterable[Box] = ()
    ) -> list[Face]:
        """The faces that the mesh sees in the detections, each once and none of `known`, largest first."""
        faces, taken = [], list(known)
        for view, score in detections:
            if _among(view, taken):
                continue
            face = self.landmarks(picture, view, 0.0 if score >= _SURE else _CONVINCED)
            if face and not any(same_place(face.box, box) for box in taken):
                faces.append(face)
                taken.append(face.box)
        return sorted(faces, key=lambda face: -face.box.size)

    def find(self, picture: Picture, looks: list[Look], each: Each = map) -> list[Face]:
        """The faces that `looks` find, largest first. `each` can be a thread pool's `map`."""
        pyramid = make_pyramid(picture, each)
        faces: list[Face] = []
        # Large looks go first, so that the parts of a large face get no closer look in the small ones.
        for _, alike in groupby(sorted(looks, key=lambda look: -look.area.size), lambda look: look.area.size):
            known = [face.box for face in faces]
            found = each(partial(self._detect, pyramid, known=known), alike)
            faces += self.confirm(picture, chain.from_iterable(found), known)
        return sorted(faces, key=lambda face: -face.box.size)


def _among(view: Box, faces: Iterable[Box]) -> bool:
    return any(same_place(view._replace(size=view.size / mesh.MARGIN), box) for box in faces)


def same_place(one: Box, other: Box) -> bool:
    """Whether two faces' boxes are too close to be two faces."""
    return one.holds(other, 0.4) or other.holds(one, 0.4)
