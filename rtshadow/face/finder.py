"""Finding faces in one picture, with no help from earlier frames."""

import math
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, groupby
from typing import NamedTuple

import cv2
import numpy as np

from rtshadow.face import mesh
from rtshadow.face.detector import FAR, NEAR, Detection, Detector, DetectorSpec, Map, make_pyramid
from rtshadow.face.mesh import Face
from rtshadow.models import face_model
from rtshadow.pipeline.geometry import Array, Box, Picture, cut
from rtshadow.pipeline.ops import HostCrops, Loader

#: In a tile this wide, the far detector finds a face of 40 pixels.
_SMALLEST_TILE = 600
#: Neighbouring tiles overlap by this share. A face that is too small for the next larger tiles then has
#: four fifths of its width in one tile, which is enough to find it.
_OVERLAP = 0.12
_TILE_RATIO = 3.0
#: A small, shadowed face scores as low with the far detector as clutter does. So below _HIGH_SCORE, the near
#: detector checks a close-up, _CLOSE_UP_SIZE times the mesh's crop, and must reach _CLOSE_UP_SCORE.
_HIGH_SCORE, _CLOSE_UP_SIZE, _CLOSE_UP_SCORE = 0.8, 2.0, 0.6
#: The logit that the mesh must give a face of which the detector is not sure. A coffee cup can get 1.
_MESH_LOGIT = 2.5
#: Light counts as uneven over this many of the mesh's pixels, an eighth of its crop.
_LIGHT_BLUR = 24


class DetectorPass(NamedTuple):
    """One run of a detector: which one, on what square of the picture, and whether brightened."""

    spec: DetectorSpec
    area: Box
    brighten: bool = False


class Search(NamedTuple):
    """A search for new faces in one frame of a stream."""

    detector_pass: DetectorPass
    #: The faces that are tracked already.
    known: list[Box]


def _whole_picture_passes(shape: tuple[int, ...]) -> list[DetectorPass]:
    whole = Box(shape[1] / 2, shape[0] / 2, max(shape[:2]))
    return [DetectorPass(NEAR, whole), DetectorPass(FAR, whole), DetectorPass(NEAR, whole, brighten=True)]


def _tiles(shape: tuple[int, ...], size: float) -> Iterator[DetectorPass]:
    def centres(length: int) -> list[float]:
        count = math.ceil((length - size) / (size * (1 - _OVERLAP))) + 1
        return np.linspace(size / 2, length - size / 2, count).tolist() if length > size else [length / 2]

    for y in centres(shape[0]):
        for x in centres(shape[1]):
            yield DetectorPass(FAR, Box(x, y, size))


def stream_passes(shape: tuple[int, ...]) -> list[DetectorPass]:
    """The passes that a stream cycles through, at most one in a frame."""
    longer = max(shape[:2])
    halves = _tiles(shape, longer * 0.6) if longer > _SMALLEST_TILE else []
    return [*_whole_picture_passes(shape), *halves]


def still_passes(shape: tuple[int, ...]) -> list[DetectorPass]:
    """The passes that together find every face of 40 pixels or more."""
    longer = max(shape[:2])
    passes = _whole_picture_passes(shape)
    size = min(_SMALLEST_TILE, longer * 0.6) if longer > _SMALLEST_TILE else math.inf
    while size < longer:
        passes += _tiles(shape, size)
        size *= _TILE_RATIO
    return passes


class Finder:
    """Finds faces with the detectors and confirms them with the mesh. Its crops are made on the CPU."""

    def __init__(self, load: Loader[Array], ops: HostCrops) -> None:
        self._ops = ops
        self._detectors = {spec: Detector(spec, load, ops) for spec in (NEAR, FAR)}
        self._mesh = load(face_model("mesh"))

    def detect(
        self, picture: Picture, detector_pass: DetectorPass, known: Sequence[Box] = ()
    ) -> list[Detection]:
        """What one pass finds besides the `known` faces. If there are any, its crop skips antialiasing."""
        return self._detect([picture], detector_pass, known, fast=bool(known))

    def _detect(
        self, pyramid: list[Picture], detector_pass: DetectorPass, known: Sequence[Box], fast: bool = False
    ) -> list[Detection]:
        spec, area, brighten = detector_pass
        detections = self._detectors[spec](pyramid, area, brighten, fast)
        detections = [one for one in detections if not _among(one.view, known)]
        if spec is NEAR:
            return detections
        checked = (
            one if one.score >= _HIGH_SCORE else self._close_up(pyramid, one.view) for one in detections
        )
        return [one for one in checked if one]

    def _close_up(self, pyramid: list[Picture], view: Box) -> Detection | None:
        area = Box(view.x, view.y, view.size * _CLOSE_UP_SIZE)
        for one in self._detectors[NEAR](pyramid, area, brighten=True):
            if one.score >= _CLOSE_UP_SCORE and one.view.holds(view, 0.35):
                return one
        return None

    def landmarks(self, picture: Picture, view: Box, min_logit: float = 0.0) -> Face | None:
        """The face that the mesh sees in `view`, if its score is above `min_logit`."""
        image = self._ops.warp(*cut(picture, view), mesh.SIDE)
        landmarks, score = self._mesh(image)
        if 0 < score.item() <= min_logit:
            # The mesh is less sure of a dim or shadowed face than of the same face evenly lit.
            light = cv2.GaussianBlur(image[0].mean(0), (0, 0), _LIGHT_BLUR)
            landmarks, score = self._mesh((image * (0.5 / (light + 0.03))).clip(0, 1))
        return mesh.read(landmarks, score, view, min_logit)

    def confirm(
        self, picture: Picture, detections: Iterable[Detection], known: Iterable[Box] = ()
    ) -> list[Face]:
        """The faces that the mesh sees in the detections, each once and none of `known`, largest first."""
        faces, taken = [], list(known)
        # The surest goes first. A doubtful one can span a face and a hand, and the mesh then fits both.
        for view, score in sorted(detections, key=lambda one: -one.score):
            if _among(view, taken):
                continue
            face = self.landmarks(picture, view, 0.0 if score >= _HIGH_SCORE else _MESH_LOGIT)
            if face and not any(same_place(face.box, box) for box in taken):
                faces.append(face)
                taken.append(face.box)
        return sorted(faces, key=lambda face: -face.box.size)

    def search(self, picture: Picture, search: Search | None) -> list[Face]:
        """The new faces that a search finds, largest first. With None, there are none."""
        return self.confirm(picture, self.detect(picture, *search), search.known) if search else []

    def find(self, picture: Picture, passes: list[DetectorPass], map_jobs: Map = map) -> list[Face]:
        """The faces that `passes` find, largest first. `map_jobs` can be a thread pool's `map`."""
        pyramid = make_pyramid(picture, map_jobs)
        faces: list[Face] = []
        # Large passes go first, so that the parts of a large face get no close-up in the small ones.
        for _, alike in groupby(sorted(passes, key=lambda one: -one.area.size), lambda one: one.area.size):
            known = [face.box for face in faces]
            found = map_jobs(partial(self._detect, pyramid, known=known), alike)
            faces += self.confirm(picture, chain.from_iterable(found), known)
        return sorted(faces, key=lambda face: -face.box.size)


def _among(view: Box, faces: Iterable[Box]) -> bool:
    """Whether the mesh's crop `view` is on one of these faces."""
    return any(same_place(view._replace(size=view.size / mesh.MARGIN), box) for box in faces)


def same_place(one: Box, other: Box) -> bool:
    """Whether two faces' boxes are too close to be two faces."""
    return one.holds(other, 0.4) or other.holds(one, 0.4)
