"""One frame in, one frame out: follows the faces, and tells a device what to do with each frame."""

import dataclasses
import logging
import math
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from numbers import Integral
from typing import Any, Self

from rtshadow.backends.base import FramePlan, Head
from rtshadow.backends.selector import BackendSelector, Maker, announce, on_cpu
from rtshadow.backends.self_test import trial
from rtshadow.cores import cores
from rtshadow.correction import Correction
from rtshadow.errors import InputError
from rtshadow.face.finder import still_passes, stream_passes
from rtshadow.face.mesh import Face
from rtshadow.face.tracker import Track, Tracker
from rtshadow.knobs import DEFAULTS, Knobs
from rtshadow.models import open_model
from rtshadow.pipeline import frames
from rtshadow.pipeline.blending import weight
from rtshadow.pipeline.geometry import Array, Box, Picture
from rtshadow.pipeline.stages import StageSettings

log = logging.getLogger(__name__)

#: Seconds between frames, where timestamps do not say; and the most that one frame counts for.
_USUAL_STEP, _LONGEST_STEP = 1 / 30, 0.5
#: Seconds between looks for more faces while one is followed.
_LOOK_EVERY = 1 / 3
#: Seconds over which the maps are averaged where the picture stands still.
_STEADY = 0.3


def _knob(name: str) -> Any:
    def put(self: "Enhancer", value: float) -> None:
        with self._knob_lock:
            self.knobs = dataclasses.replace(self.knobs, **{name: value})

    return property(lambda self: getattr(self.knobs, name), put, doc="Can be set from any thread.")


class Enhancer:
    """Corrects the frames of one stream, following its faces from frame to frame.

    `remove`, `soften` and `fill` run from 0 to 1, and `brighten` from 0 to 2 stops. `faces` is the most
    faces to treat, largest first. `device` is "auto", "cpu" or "cuda". `model` is "live" or a model folder.
    With `wait` False, "auto" starts on the CPU at once and moves to the GPU when that is ready.
    """

    remove, soften, fill, brighten = _knob("remove"), _knob("soften"), _knob("fill"), _knob("brighten")

    def __init__(
        self,
        *,
        remove: float = DEFAULTS.remove,
        soften: float = DEFAULTS.soften,
        fill: float = DEFAULTS.fill,
        brighten: float = DEFAULTS.brighten,
        faces: int | None = None,
        device: str | Maker = "auto",
        model: str | os.PathLike[str] = "live",
        wait: bool = True,
    ) -> None:
        if faces is not None and (not isinstance(faces, Integral) or faces < 1):
            raise InputError(f"faces must be a whole number from 1 up, or None for all, not {faces!r}")
        self.knobs = Knobs(remove, soften, fill, brighten)
        self._knob_lock = threading.Lock()
        self._most = faces
        self._model = open_model(model)
        self._choice = BackendSelector(device, self._model, wait)
        self._device = self._choice.device
        self.reset()

    @property
    def device(self) -> str:
        """Where the next frame runs: "cpu" or "cuda"."""
        return self._choice.device.name

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._choice.close()

    def reset(self) -> None:
        """Forget the faces, as at a cut. The next frame gets the whole effect at once."""
        #: The faces of the last frame, largest first.
        self.last_faces: tuple[Face, ...] = ()
        self._tracker = Tracker(self._most)
        self._shape: tuple[int, ...] | None = None
        self._timestamp: float | None = None
        self._looks_taken, self._since_look = 0, 0.0

    def warm_up(self) -> None:
        """Compile and load now what the first frame with a face would have to wait for."""
        trial(self._device, self._model)

    def process(self, rgb: Any, timestamp: float | None = None, out: Any = None) -> Any:
        """The next frame, corrected: H×W×3, uint8 or uint16. `rgb` changes only if it is also `out`.

        `timestamp` is in seconds; without it, frames are taken to come 30 a second.
        On the GPU, `rgb` and `out` can both be there too (DLPack); a new result is then a CuPy array.
        """
        self._follow_choice()
        picture, target = self._device.accept(rgb, out)
        self._next_frame(picture, timestamp, target)
        return target if out is None else out

    def analyse(self, picture: Picture, timestamp: float | None = None) -> list[Correction]:
        """What `process` would do to the next frame, for the caller to apply."""
        self._follow_choice()
        return self._next_frame(picture, timestamp, None)

    def analyse_still(self, picture: Picture) -> list[Correction]:
        """The corrections of a photo, which is searched for every face of 40 pixels or more."""
        self._follow_choice()
        settings, looks = StageSettings.of(self.knobs, self._model), still_passes(picture.shape)
        with ThreadPoolExecutor(min(cores(), 8)) as pool:
            self.last_faces = tuple(self._device.finder.find(picture, looks, pool.map)[: self._most])
        heads = self._heads([Track(face, opacity=1.0) for face in self.last_faces], settings, _USUAL_STEP)
        return self._device.run(picture, None, FramePlan([], heads, settings), lambda: None).corrections

    def _follow_choice(self) -> None:
        """Change device between two frames. The tracks carry on, but their memories stay behind."""
        if self._choice.closed:
            raise InputError("this enhancer is closed")
        if self._device is not self._choice.device:
            self._device = self._choice.device
            for track in self._tracker.tracks:
                track.memory = None

    def _next_frame(self, picture: Picture, timestamp: float | None, out: Any) -> list[Correction]:
        settings = StageSettings.of(self.knobs, self._model)
        if picture.shape != self._shape:
            self.reset()
            self._shape = picture.shape
            self._tracker.offer(self._device.finder.find(picture, stream_passes(picture.shape)), opacity=1.0)
        elapsed = self._tick(timestamp)
        tracks, known = self._tracker.tracks, [track.box for track in self._tracker.seen]
        work = FramePlan([track.view for track in tracks], self._heads(tracks, settings, elapsed), settings)
        found: list[Face] = []
        answer = self._device.run(
            picture, out, work, lambda: found.extend(self._look(picture, known, elapsed))
        )
        for track, face in zip(tracks, answer.faces, strict=True):
            track.update(face, elapsed)
        self._tracker.advance(elapsed)
        self._tracker.offer(found, opacity=0.0)
        self.last_faces = tuple(track.face for track in self._tracker.seen)
        return answer.corrections

    def _heads(self, tracks: list[Track], settings: StageSettings, elapsed: float) -> list[Head]:
        """The heads that get some of the effect. The others lose their memory."""
        shown = []
        for track in tracks:
            if track.opacity and (settings.foreign or settings.facial):
                shown.append(track)
            else:
                track.memory = None
        boxes = [track.box._replace(size=track.box.size * self._model.margin) for track in shown]
        heads = []
        for index, (track, box) in enumerate(zip(shown, boxes, strict=True)):
            rate = -math.expm1(-elapsed / _STEADY)
            if track.memory is None:
                track.memory, rate = self._device.memory(), 1.0
            points = Box(0, 0, box.size).to_crop(track.points, self._model.facial.size)
            share = track.opacity * weight(box, boxes[:index] + boxes[index + 1 :], self._model.size)
            # With no face to go by, the networks would paint on whatever is there. At no strength, what
            # is left of the correction goes at once where the picture changes, and fades elsewhere.
            strength = 0.0 if track.missing and not track.leaving else 1.0
            heads.append(Head(box, points, share, track.memory, rate, strength))
        return heads

    def _tick(self, timestamp: float | None) -> float:
        """Seconds since the last frame."""
        before, self._timestamp = self._timestamp, timestamp
        if before is None or timestamp is None or not timestamp > before:
            return _USUAL_STEP
        return min(float(timestamp - before), _LONGEST_STEP)

    def _look(self, picture: Picture, known: list[Box], elapsed: float) -> list[Face]:
        """Faces other than `known`, if it is time to look for them."""
        self._since_look += elapsed
        if known and self._since_look < _LOOK_EVERY:
            return []
        looks = stream_passes(picture.shape)
        self._looks_taken, self._since_look = self._looks_taken + 1, 0.0
        detections = self._device.finder.detect(picture, looks[self._looks_taken % len(looks)], known)
        return self._device.finder.confirm(picture, detections, known)


def enhance(rgb: Array, *, out: Array | None = None, **settings: Any) -> Array:
    """One picture with every face corrected: H×W×3, uint8 or uint16. Takes `Enhancer`'s keywords."""
    frames.check(rgb, out)
    if settings.get("device", "auto") == "auto":
        announce(on_cpu("one picture is done before a GPU would have started"))
        settings["device"] = "cpu"
    with Enhancer(**settings) as enhancer:
        corrections = enhancer.analyse_still(rgb)
        if not enhancer.last_faces:
            log.warning("no face found; the picture is unchanged")
    rgb, out = frames.separate(rgb, out)
    frames.copy(rgb, out)
    for correction in corrections:
        correction.apply(out)
    return out
